//! `doctor`: health checks of the workspace and the language model.

mod language_model;

use adam_core::{diagnostic::Diagnostic, error::Error, progress::Progress};
use adam_render::{
    Block, Table,
    format::{format_count, format_thousands},
};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::language_model::check_language_model;
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    llm::LlmSession,
    services::{
        inputs::{LoadedWorld, load_world},
        llm::load_llm_settings,
        narration::{load_phrasebook, load_system_prompt},
        run_index::list_recent_runs,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct DoctorArgs {}

impl CommandArgs for DoctorArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DoctorOutput {
    /// Always true, since a failed check is returned as an error.
    pub ok: bool,
    pub checks: Vec<HealthCheck>,
}

#[derive(Serialize, JsonSchema)]
pub struct HealthCheck {
    #[serde(rename = "check")]
    pub name: &'static str,
    pub status: CheckStatus,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Ok,
    /// Adam works, with a limitation.
    Note,
    Failed,
}

impl CheckStatus {
    fn get_label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Failed => "failed",
        }
    }
}

impl HealthCheck {
    fn from_result(name: &'static str, result: Result<String, Error>) -> Self {
        let (status, detail) = match result {
            Ok(detail) => (CheckStatus::Ok, detail),
            Err(error) => (CheckStatus::Failed, error.to_string()),
        };
        Self {
            name,
            status,
            detail,
        }
    }

    fn new_note(name: &'static str, detail: &str) -> Self {
        Self {
            name,
            status: CheckStatus::Note,
            detail: detail.to_owned(),
        }
    }
}

impl CommandOutput for DoctorOutput {}

pub(crate) fn execute(context: &CommandContext, _: DoctorArgs) -> Result<DoctorOutput, Error> {
    let mut checks = check_workspace(context);
    match load_llm_settings(&context.engine) {
        Ok(None) => checks.push(HealthCheck::new_note(
            "model",
            "None is configured, so no data leaves this machine. Set ADAM_LLM_URL or config.toml.",
        )),
        Ok(Some(settings)) => {
            checks.extend(check_language_model(&LlmSession::new(settings, context)?))
        }
        Err(diagnostic) => checks.push(HealthCheck::from_result("model", Err(diagnostic.into()))),
    }
    context.check_cancelled()?;
    if let Some(failed) = checks
        .iter()
        .find(|check| check.status == CheckStatus::Failed)
    {
        context.emit_notice(render_checks(&checks));
        return Err(Error::Failed(Diagnostic::new(format!(
            "the {} check failed: {}",
            failed.name, failed.detail
        ))));
    }
    Ok(DoctorOutput { ok: true, checks })
}

pub fn render(output: &DoctorOutput) -> Vec<Block> {
    vec![render_checks(&output.checks)]
}

fn render_checks(checks: &[HealthCheck]) -> Block {
    let build_row = |check: &HealthCheck| {
        [check.name, check.status.get_label(), &check.detail].map(String::from)
    };
    Block::Table(Table::new(["", "", ""]).with_rows(checks.iter().map(build_row)))
}

fn check_workspace(context: &CommandContext) -> Vec<HealthCheck> {
    let engine = &context.engine;
    vec![
        HealthCheck::from_result(
            "workspace",
            list_recent_runs(&engine.store, 1)
                .map(|_| engine.workspace.get_root().display().to_string()),
        ),
        HealthCheck::from_result("runs", verify_stored_runs(context)),
        HealthCheck::from_result(
            "world",
            load_world(engine, None).map(|LoadedWorld { world, .. }| {
                format!(
                    "{}, with {}",
                    world.label,
                    format_count(world.variables.len() as u64, "variable")
                )
            }),
        ),
        HealthCheck::from_result(
            "prompts",
            load_phrasebook(&engine.workspace)
                .and(load_system_prompt(&engine.workspace))
                .map(|_| "readable".to_owned())
                .map_err(Error::from),
        ),
    ]
}

fn verify_stored_runs(context: &CommandContext) -> Result<String, Error> {
    let lake = &context.engine.lake;
    let runs = lake.list_runs()?;
    let stage = context.start_stage(format!(
        "Reading {}",
        format_count(runs.len() as u64, "run")
    ));
    for run in &runs {
        stage.report_progress(1.0 / runs.len() as f64)?;
        lake.check_traces(&lake.read_metadata(run)?)?;
        lake.count_archived_rows(run)?;
    }
    Ok(format!("{} verified", format_thousands(runs.len() as u64)))
}
