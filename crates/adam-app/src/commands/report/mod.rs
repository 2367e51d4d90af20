//! `report`: a run, a comparison, an investigation, an evaluation or a conversation as one file.

mod conversation;
mod evaluation;
mod investigation;
mod runs;

use std::path::{Path, PathBuf};

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{Block, DocumentFormat};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    conversation::build_conversation_report,
    evaluation::build_evaluation_report,
    runs::{build_comparison_report, build_run_report},
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::Engine,
    services::{
        destination::{OutputDestination, render_confirmation, write_document},
        incidents::investigations::get_last_investigation_time,
        memory::find_session_last_run,
        option_check::reject_option,
        output_check::{FileUsage, RECENT_RUNS},
        risk_model::evaluations::find_latest_report,
        run_index::{find_run, list_recent_runs},
    },
    views::report::RenderedReport,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(override_usage = "report [OPTIONS] [RUN]... [FILE]")]
pub struct ReportArgs {
    /// A run, several to compare, an investigation (i1 or `investigation`), a red team's evaluation
    /// (r1 or `redteam`), or `conversation` [default: the newest result]. Then an .html or .md
    /// file, or `html` or `md` for a new one in this directory [default: html]
    #[arg(value_name = "RUN")]
    #[serde(default)]
    pub words: Vec<String>,
    /// Split a run's loss by event even if that takes long, or draw every chart of a conversation
    #[arg(long)]
    #[serde(default)]
    pub full: bool,
}

impl ReportArgs {
    /// Returns the last argument if it is a document file or format. Any other, such as a scenario
    /// file, names a run.
    pub fn get_output_file(&self) -> Option<&Path> {
        let last = Path::new(self.words.last()?);
        let extension = last
            .extension()
            .unwrap_or(last.as_os_str())
            .to_ascii_lowercase();
        let is_document =
            ["html", "htm", "md", "markdown", "pdf", "docx"].contains(&extension.to_str()?);
        is_document.then_some(last)
    }

    pub fn get_subjects(&self) -> &[String] {
        &self.words[..self.words.len() - usize::from(self.get_output_file().is_some())]
    }
}

impl CommandArgs for ReportArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.outputs.extend(self.get_output_file());
        usage.results = self.get_subjects().iter().map(String::as_str).collect();
        // Whichever default subject applies is one of these.
        usage.results.extend(RECENT_RUNS);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ReportOutput {
    pub file: PathBuf,
    /// What the report is on, such as "run ce0f2962d6".
    pub subject: String,
    /// Whether an existing file was overwritten.
    pub replaced: bool,
}

impl CommandOutput for ReportOutput {}

pub(crate) fn execute(context: &CommandContext, args: ReportArgs) -> Result<ReportOutput, Error> {
    let subjects = args.get_subjects();
    let requested_path = args.get_output_file().unwrap_or(Path::new("html"));
    DocumentFormat::from_path(&OutputDestination::resolve_extension(requested_path))?;
    // A last argument that contains a dot and names no run is treated as a file name, to report
    // its unsupported extension.
    if let ([_, .., last], None) = (subjects, args.get_output_file())
        && last.contains('.')
        && find_run(&context.engine.store, last).is_err()
    {
        DocumentFormat::from_path(Path::new(last))?;
    }
    let report = match subjects {
        [] => build_report(context, &[find_latest_result(&context.engine)?], args.full),
        _ => build_report(context, subjects, args.full),
    }?;
    let destination = OutputDestination::new(requested_path, &report.name);
    context.check_cancelled()?;
    write_document(
        &destination.path,
        &report.document,
        destination.is_overwrite,
    )?;
    Ok(ReportOutput {
        file: destination.path,
        subject: report.subject,
        replaced: destination.is_overwrite,
    })
}

pub fn render(output: &ReportOutput) -> Vec<Block> {
    let description = format!("a report on {}", output.subject);
    vec![render_confirmation(
        &description,
        &output.file,
        output.replaced,
    )]
}

fn build_report(
    context: &CommandContext,
    subjects: &[String],
    is_full: bool,
) -> Result<RenderedReport, Error> {
    let is_id = |name: &str, letter: char| {
        name.strip_prefix(letter)
            .is_some_and(|number| number.parse::<u64>().is_ok())
    };
    let first = subjects[0].to_lowercase();
    let is_abridged = match (first.as_str(), &subjects[1..]) {
        ("conversation", _) => true,
        ("investigation" | "redteam" | "comparison", _) => false,
        (id, others) => others.is_empty() && !is_id(id, 'i') && !is_id(id, 'r'),
    };
    if is_full && !is_abridged {
        let reason = "only a report on one run or on a conversation is abridged";
        return Err(reject_option("--full", reason).into());
    }
    match (first.as_str(), &subjects[1..]) {
        ("conversation", []) => build_conversation_report(context, None, is_full),
        ("conversation", [number]) => {
            let to_number_error = |_| {
                Diagnostic::new("a conversation is named by its number")
                    .with_hint("/resume lists them in the chat.")
            };
            build_conversation_report(
                context,
                Some(number.parse().map_err(to_number_error)?),
                is_full,
            )
        }
        ("investigation", []) => {
            investigation::build_investigation_report(&context.engine.store, "last")
        }
        ("redteam", []) => {
            let build_no_evaluation_error = || {
                Diagnostic::new("the red team has made no evaluation")
                    .with_hint("`redteam SCENARIO` makes one.")
            };
            build_evaluation_report(
                &context.engine.store,
                &find_latest_report(&context.engine.store)?
                    .ok_or_else(build_no_evaluation_error)?
                    .id,
            )
        }
        ("comparison", runs) => build_comparison_report(context, runs),
        (id, []) if is_id(id, 'i') => {
            investigation::build_investigation_report(&context.engine.store, id)
        }
        (id, []) if is_id(id, 'r') => build_evaluation_report(&context.engine.store, id),
        (_, []) => build_run_report(context, &subjects[0], is_full),
        _ => build_comparison_report(context, subjects),
    }
}

/// Returns the subject name of the most recent run, investigation or evaluation.
fn find_latest_result(engine: &Engine) -> Result<String, Error> {
    let run = match list_recent_runs(&engine.store, 1)?.pop() {
        Some(newest) => Some((newest.created, find_session_last_run(engine)?.to_string())),
        None => None,
    };
    let investigation = get_last_investigation_time(&engine.store)?
        .map(|created| (created, "investigation".to_owned()));
    let evaluation = find_latest_report(&engine.store)?.map(|report| (report.created, report.id));
    let newest = [run, investigation, evaluation].into_iter().flatten().max();
    Ok(newest.map_or("last".to_owned(), |(_, name)| name))
}
