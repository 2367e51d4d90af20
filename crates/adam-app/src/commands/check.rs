//! `check`: validates and compiles a scenario without simulating it.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_render::{
    Block, TextStyle,
    format::{format_count, format_date},
};
use adam_storage::workspace::Workspace;
use clap::Args;
use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::{CommandContext, Validated},
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::ScenarioOptions,
    services::{
        inputs::{compilation::CompiledScenario, prepare_inputs},
        option_check::{TableInputs, list_scenario_tables},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct CheckArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub scenario_options: ScenarioOptions,
}

impl CommandArgs for CheckArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.scenario_options.read_options)
    }

    fn list_table_inputs(&self, workspace: &Workspace) -> TableInputs {
        list_scenario_tables(workspace, &self.scenario_options)
    }
}

/// A valid scenario's size. An invalid scenario gives an error instead.
#[derive(Serialize, JsonSchema)]
pub struct CheckOutput {
    /// Always true.
    pub ok: bool,
    pub scenario: String,
    #[serde(rename = "events")]
    pub event_count: u64,
    #[serde(rename = "steps")]
    pub step_count: u64,
    #[serde(rename = "paths")]
    pub path_count: u64,
    pub warnings: Vec<Diagnostic>,
    #[serde(skip)]
    start: DateTime,
}

impl CommandOutput for CheckOutput {}

pub(crate) fn execute(context: &CommandContext, args: CheckArgs) -> Result<CheckOutput, Error> {
    let mut diagnostics = Diagnostics::default();
    let mut prepared = prepare_inputs(context, &args.scenario_options, &mut diagnostics)?;
    let compiled = prepared.compile_scenarios(
        &args.scenario_options.read_options,
        context,
        &mut diagnostics,
    );
    let Validated {
        value: CompiledScenario { scenario, plan },
        warnings,
    } = context.report_diagnostics(diagnostics, compiled)?;
    plan.validate_path_count(scenario.path_count)?;
    Ok(CheckOutput {
        ok: true,
        scenario: scenario.name,
        event_count: scenario.events.len() as u64,
        step_count: plan.get_calendar().get_report_points().len() as u64 - 1,
        path_count: scenario.path_count,
        warnings,
        start: scenario.span.start,
    })
}

pub fn render(output: &CheckOutput) -> Vec<Block> {
    let summary = format!(
        "{} has {} over {} from {}, on {}.",
        output.scenario,
        format_count(output.event_count, "event"),
        format_count(output.step_count, "step"),
        format_date(output.start),
        format_count(output.path_count, "path")
    );
    vec![Block::new_prefixed_text(
        TextStyle::Strong,
        "No errors.",
        summary,
    )]
}
