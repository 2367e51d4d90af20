//! `agents report`: reports an external failure to the capability monitor.

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_governance::proposal::{event::FAILURE_EVENTS, gap::RequiredCapability};
use adam_render::Block;
use clap::{Args, builder::PossibleValuesParser};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    options::JsonArgument,
    services::lifecycle::monitor::{build_failure, report_failure},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "FailureReport")]
pub struct FailureReportArgs {
    #[arg(value_name = "TYPE", value_parser = PossibleValuesParser::new(FAILURE_EVENTS))]
    #[schemars(extend("enum" = FAILURE_EVENTS))]
    pub event_type: String,
    /// A short name for the task, identical for each of its failures
    #[arg(value_name = "SUBJECT")]
    #[schemars(length(min = 1, max = limits::DESCRIPTION_BYTES.max))]
    pub subject: String,
    /// The error message
    #[arg(long, value_name = "TEXT")]
    pub error: Option<String>,
    /// The input that caused the failure, which becomes a test
    #[arg(long, value_name = "JSON")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub input: Option<JsonArgument>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureReportOutput {
    pub event_type: &'static str,
    pub subject: String,
    /// The status of the open proposal for this task, if there is one.
    #[serde(rename = "proposal")]
    pub proposal_notice: Option<String>,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &FailureReportArgs,
) -> Result<FailureReportOutput, Error> {
    limits::DESCRIPTION_BYTES.check_amount(args.subject.len() as u64)?;
    let subject = args.subject.trim();
    let event_type = FAILURE_EVENTS
        .into_iter()
        .find(|event_type| event_type.eq_ignore_ascii_case(&args.event_type))
        .filter(|_| !subject.is_empty())
        .ok_or_else(|| {
            Diagnostic::new("a report requires a non-empty `subject` and a failure `eventType`")
                .with_hint(format!(
                    "The failure event types are {}.",
                    FAILURE_EVENTS.join(", ")
                ))
        })?;
    let failure = build_failure(
        &context.engine.workspace,
        RequiredCapability::Other(subject.to_owned()),
        subject,
        args.error.as_deref().unwrap_or("No cause was given."),
        args.input.as_ref().map(|input| &input.0),
    )?;
    Ok(FailureReportOutput {
        event_type,
        subject: subject.to_owned(),
        proposal_notice: report_failure(context, event_type, &failure)?,
    })
}

pub(super) fn render(output: &FailureReportOutput) -> Vec<Block> {
    let notice = output.proposal_notice.as_deref();
    vec![Block::new_text(notice.unwrap_or(
        "The capability monitor has recorded the failure.",
    ))]
}
