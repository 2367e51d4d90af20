//! `agents call`: calls one capability of a deployed agent.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::{Error, RefusalKind},
    limits,
};
use adam_governance::proposal::{directory::AgentListing, event, gap::RequiredCapability};
use adam_import::files::{expand_home, read_text};
use adam_render::Block;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    context::CommandContext,
    options::{InputFile, JsonArgument},
    sandbox::AgentCallError,
    services::{
        consent::require_user_data,
        json_file::read_json,
        lifecycle::{
            agent_directory::find_agent,
            call::{build_reader_input, call_agent},
            monitor::{build_failure, report_failure},
        },
    },
};

/// Lines of an agent's output that are rendered; a heuristic bound on terminal output.
const MAX_OUTPUT_LINES: usize = 200;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AgentCallArgs {
    /// The agent's ID
    #[arg(value_name = "AGENT")]
    pub agent: String,
    /// The capability to call; required if the agent has several
    #[arg(value_name = "CAPABILITY")]
    pub capability: Option<String>,
    /// The input, as JSON
    #[arg(long, value_name = "JSON")]
    pub input: Option<JsonArgument>,
    /// Read the input from a JSON file; for a reader, the file to read
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "input")]
    pub file: Option<InputFile>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentCallOutput {
    pub agent_id: String,
    pub version: usize,
    pub capability: String,
    /// Valid against the capability's output schema.
    pub output: Value,
}

pub(super) fn execute(
    context: &CommandContext,
    args: AgentCallArgs,
) -> Result<AgentCallOutput, Error> {
    let listing = find_agent(&context.engine.store, &args.agent)?;
    let capability = args
        .capability
        .map_or_else(|| get_only_capability(&listing), Ok)?;
    let requirement = RequiredCapability::from_capability_name(&capability);
    if requirement == Some(RequiredCapability::Mapping) {
        require_user_data(
            context,
            "an agent that was written for the portfolio's holdings",
        )?;
    }
    let input = match (args.input, args.file) {
        (Some(input), _) => input.0,
        (None, Some(file)) if matches!(requirement, Some(RequiredCapability::Reader(_))) => {
            build_reader_input(&read_text(
                &expand_home(&file.0),
                limits::AGENT_INPUT_BYTES,
            )?)
        }
        (None, Some(file)) => read_json(&file, limits::AGENT_INPUT_BYTES)?,
        (None, None) => Value::Object(Map::new()),
    };
    let agent = &listing.agent_id;
    match call_agent(context, &listing, &capability, &input, 0)? {
        Ok(output) => Ok(AgentCallOutput {
            agent_id: listing.agent_id,
            version: listing.version,
            capability,
            output,
        }),
        Err(AgentCallError::Refused(reason)) => {
            Err(Diagnostic::new(format!("{agent} refused the input: {reason}")).into())
        }
        Err(AgentCallError::DependencyFailed(reason)) => Err(Error::Refused(
            RefusalKind::AgentFailed,
            Diagnostic::new(format!("a dependency of {agent} failed: {reason}")),
        )),
        Err(AgentCallError::Failed(reason)) => Err(Error::Refused(
            RefusalKind::AgentFailed,
            report_agent_failure(context, agent, capability, &input, &reason)?,
        )),
    }
}

pub(super) fn render(output: &AgentCallOutput) -> Vec<Block> {
    let text = format!("{:#}\n", output.output);
    vec![Block::Verbatim(
        match text.match_indices('\n').nth(MAX_OUTPUT_LINES) {
            Some((end, _)) => format!(
                "{}\n… truncated; --json prints the full output.\n",
                &text[..end]
            ),
            None => text,
        },
    )]
}

fn get_only_capability(listing: &AgentListing) -> Result<String, Diagnostic> {
    match &listing.get_active_version().capabilities[..] {
        [only] => Ok(only.clone()),
        available => Err(
            Diagnostic::new(format!("{} has several capabilities", listing.agent_id))
                .with_hint(format!("Name one of {}.", available.join(", "))),
        ),
    }
}

/// Reports a failed call to the capability monitor, and returns the diagnostic for the caller.
fn report_agent_failure(
    context: &CommandContext,
    agent: &str,
    capability: String,
    input: &Value,
    reason: &str,
) -> Result<Diagnostic, Error> {
    let failure = build_failure(
        &context.engine.workspace,
        RequiredCapability::Repair {
            agent: agent.to_owned(),
            capability,
        },
        &quote_text(&input.to_string()),
        reason,
        Some(input),
    )?;
    Ok(Diagnostic {
        hint: report_failure(context, event::TASK_FAILED, &failure)?,
        ..Diagnostic::new(format!("{agent} failed: {reason}"))
    })
}
