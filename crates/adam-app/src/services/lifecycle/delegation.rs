//! Tasks that Adam delegates to a deployed agent automatically. A task that no agent handles is
//! reported to the monitor as a failure.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    limits,
    media::MediaFormat,
};
use adam_governance::proposal::{event, gap::RequiredCapability};
use adam_import::tables::{Grid, TableTranslator};
use adam_model::world::{VariableScale, World};
use adam_portfolio::{Exposure, Portfolio};
use adam_render::format::{format_count, format_list};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    context::CommandContext,
    sandbox::AgentCallError,
    services::lifecycle::{
        agent_directory::load_agent_listings,
        call::{build_reader_input, call_agent},
        monitor::{build_failure, report_failure},
    },
};

/// Fraction of a portfolio above which writing a mapping manually counts as a failure. A heuristic
/// that avoids proposing an agent for a few small holdings.
const MAX_UNPRICED_WEIGHT: f64 = 0.1;

/// The result of delegating a task.
pub(crate) enum DelegationOutcome {
    Completed {
        agent_id: String,
        output: Value,
    },
    /// `reason` is set if an agent exists but did not complete the task; `proposal_notice` is set
    /// if an agent has been proposed for it.
    Unhandled {
        reason: Option<String>,
        proposal_notice: Option<String>,
    },
}

/// Calls the newest agent that meets `requirement`. If there is none, `missing_agent_error` is
/// reported as a failure; `None` reports nothing.
fn delegate_to_agent(
    context: &CommandContext,
    requirement: RequiredCapability,
    event_type: &str,
    subject: &str,
    missing_agent_error: Option<&str>,
    input: &Value,
) -> Result<DelegationOutcome, Error> {
    let capability = requirement.to_capability_name();
    let capable_agents = load_agent_listings(&context.engine.store)?
        .into_iter()
        .filter(|listing| {
            listing
                .get_active_version()
                .capabilities
                .contains(&capability)
        });
    let reason = match capable_agents
        .max_by_key(|listing| (listing.enabled, listing.get_active_version().deployed_at))
    {
        Some(listing) if !listing.enabled => {
            return Ok(DelegationOutcome::Unhandled {
                reason: Some(format!("{} is disabled", listing.agent_id)),
                proposal_notice: None,
            });
        }
        Some(listing) => match call_agent(context, &listing, &capability, input, 0)? {
            Ok(output) => {
                return Ok(DelegationOutcome::Completed {
                    agent_id: listing.agent_id,
                    output,
                });
            }
            Err(AgentCallError::Refused(reason) | AgentCallError::DependencyFailed(reason)) => {
                return Ok(DelegationOutcome::Unhandled {
                    reason: Some(format!("{} says that {reason}", listing.agent_id)),
                    proposal_notice: None,
                });
            }
            Err(AgentCallError::Failed(reason)) => {
                Some(format!("{} failed: {reason}", listing.agent_id))
            }
        },
        None => None,
    };
    let is_monitored = context
        .engine
        .workspace
        .load_config()?
        .monitor
        .get_rule(event_type)
        .failures
        > 0;
    let sample = is_monitored.then_some(input);
    let failure = reason.as_deref().or(missing_agent_error).map(|error| {
        build_failure(
            &context.engine.workspace,
            requirement,
            subject,
            error,
            sample,
        )
    });
    // An error in reporting the failure is only logged, so that it does not mask the user's
    // error.
    let proposal_notice = failure.and_then(|failure| {
        failure
            .and_then(|failure| report_failure(context, event_type, &failure))
            .inspect_err(|error| tracing::warn!(%error, "cannot record the failure"))
            .ok()?
    });
    Ok(DelegationOutcome::Unhandled {
        reason,
        proposal_notice,
    })
}

/// The result of delegating a sentence.
pub(crate) enum AgentAnswer {
    Answered {
        agent_id: String,
        text: String,
    },
    /// `remark` is any detail to add to the "not understood" reply.
    Unanswered {
        remark: Option<String>,
    },
}

/// Delegates a sentence that the intent parser did not recognize.
pub(crate) fn answer_by_agent(
    context: &CommandContext,
    sentence: &str,
    topic: &str,
    is_failure: bool,
) -> Result<AgentAnswer, Error> {
    let missing_agent_error = is_failure.then_some("Adam did not understand it.");
    Ok(
        match delegate_to_agent(
            context,
            RequiredCapability::Answer(topic.to_owned()),
            event::TASK_FAILED,
            sentence,
            missing_agent_error,
            &json!({ "request": sentence }),
        )? {
            DelegationOutcome::Completed { agent_id, output } => AgentAnswer::Answered {
                agent_id,
                text: output["answer"]
                    .as_str()
                    .map_or_else(|| output.to_string(), str::to_owned),
            },
            DelegationOutcome::Unhandled {
                reason,
                proposal_notice,
            } => AgentAnswer::Unanswered {
                remark: proposal_notice.or(reason),
            },
        },
    )
}

/// Asks an agent for a mapping of the holdings that could not be priced. Without such an agent,
/// unpriced holdings above `MAX_UNPRICED_WEIGHT` are reported as a failure.
pub(crate) fn suggest_mapping(
    context: &CommandContext,
    portfolio: &Portfolio,
    exposure: &Exposure,
    world: &World,
    diagnostics: &mut Diagnostics,
) -> Option<Grid> {
    let unpriced: Vec<_> = portfolio
        .holdings
        .iter()
        .zip(portfolio.iter_size_fractions())
        .zip(exposure.get_positions())
        .filter(|(_, position)| position.is_err())
        .map(|(holding, _)| holding)
        .collect();
    let names: Vec<&str> = unpriced
        .iter()
        .map(|(holding, _)| holding.name.as_str())
        .collect();
    let weight: f64 = unpriced.iter().map(|(_, weight)| weight.abs()).sum();
    if names.is_empty() {
        return None;
    }
    let price_variables: Vec<&str> = world
        .variables
        .iter()
        .filter(|variable| variable.scale == VariableScale::Log)
        .map(|variable| variable.name.as_str())
        .collect();
    let missing_agent_error = format!(
        "{} could not be priced without a mapping.",
        format_list(&names, 3)
    );
    let outcome = delegate_to_agent(
        context,
        RequiredCapability::Mapping,
        event::MANUAL_INTERVENTION_REQUIRED,
        &portfolio.name,
        (weight > MAX_UNPRICED_WEIGHT).then_some(&missing_agent_error),
        &json!({ "holdings": names, "variables": price_variables }),
    );
    let mut emit_warning = |message: String| {
        diagnostics
            .add_warning(SourceLocation::from_file(&portfolio.name).build_diagnostic(message))
    };
    match outcome {
        Ok(DelegationOutcome::Completed { agent_id, output }) => {
            let mappings = select_mappings(&output, &names, &price_variables);
            if mappings.is_empty() {
                return None;
            }
            let assignments = mappings
                .iter()
                .map(|mapping| format!("{} as {}", mapping.name, mapping.variable));
            emit_warning(format!(
                "{agent_id} priced {}: {}",
                format_count(mappings.len() as u64, "holding"),
                format_list(assignments, 5)
            ));
            Grid::from_records(&agent_id, &json!({ "records": mappings })).ok()
        }
        Ok(DelegationOutcome::Unhandled { reason, .. }) => reason.map(emit_warning).and(None),
        Err(error) => {
            emit_warning(error.to_string());
            None
        }
    }
}

/// The price variable that an agent chose for a holding.
#[derive(Serialize)]
struct HoldingMapping<'a> {
    name: &'a str,
    variable: &'a str,
}

/// Returns the records of an agent's `output` that map one of `holdings` to one of `variables`.
fn select_mappings<'a>(
    output: &'a Value,
    holdings: &[&str],
    variables: &[&str],
) -> Vec<HoldingMapping<'a>> {
    let records = output["records"].as_array().into_iter().flatten();
    records
        .filter_map(|record| {
            Some(HoldingMapping {
                name: record["name"].as_str()?,
                variable: record["variable"].as_str()?,
            })
        })
        .filter(|mapping| holdings.contains(&mapping.name) && variables.contains(&mapping.variable))
        .collect()
}

impl TableTranslator for CommandContext {
    fn translate_to_grid(
        &self,
        file: &str,
        media: MediaFormat,
        text: &str,
    ) -> Result<Grid, Diagnostic> {
        let missing_agent_error = format!(
            "the file is {}, which Adam does not read",
            media.get_label()
        );
        limits::AGENT_INPUT_BYTES.check_amount(text.len() as u64)?;
        match delegate_to_agent(
            self,
            RequiredCapability::Reader(media),
            event::DATA_PARSING_ERROR,
            file,
            Some(&missing_agent_error),
            &build_reader_input(text),
        ) {
            Ok(DelegationOutcome::Completed { output, .. }) => Grid::from_records(file, &output),
            Ok(DelegationOutcome::Unhandled {
                reason: Some(reason),
                proposal_notice,
            }) => Err(
                Diagnostic::new(format!("the file is {}, and {reason}", media.get_label()))
                    .with_hint(
                        proposal_notice
                            .unwrap_or("Fix the file, or save the table as CSV.".to_owned()),
                    ),
            ),
            Ok(DelegationOutcome::Unhandled {
                reason: None,
                proposal_notice,
            }) => Err(Diagnostic::new(missing_agent_error).with_hint(
                proposal_notice.unwrap_or(
                    "Save the table as CSV, or ask for a reader with `agents request --file FILE`."
                        .to_owned(),
                ),
            )),
            Err(error) => Err(Diagnostic::new(error.to_string())),
        }
    }
}
