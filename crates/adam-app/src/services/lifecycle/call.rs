//! Calls to deployed agents, with input and output validated against their schemas.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::{Error, RefusalKind},
    limits, names,
};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{Proposal, directory::AgentListing},
};
use adam_storage::workspace::BlobKind;
use serde_json::{Value, json};

use crate::{
    context::CommandContext,
    sandbox::{AgentCallError, CodeLocation},
    services::{
        lifecycle::{
            access::{AgentAccess, AgentEffects},
            agent_directory::{load_agent_listing, load_deployed_proposal},
            build::create_sandbox,
            deployment::EMBEDDED_URI_PREFIX,
            queue::{EventDelivery, discard_delivery},
        },
        transaction::run_transaction,
    },
};

/// Maximum length of an agent's error message; a heuristic bound on the size of stored records.
const MAX_ERROR_CHARS: usize = 1000;

/// Calls `capability` of a deployed agent. The outer error is a caller or host error; the inner
/// error is the agent's.
pub(crate) fn call_agent(
    context: &CommandContext,
    listing: &AgentListing,
    capability: &str,
    input: &Value,
    depth: u64,
) -> Result<Result<Value, AgentCallError>, Error> {
    limits::AGENT_CHAIN_DEPTH.check_amount(depth)?;
    if !listing.enabled {
        return Err(Error::Refused(
            RefusalKind::Conflict,
            Diagnostic::new(format!("{} is disabled", listing.agent_id))
                .with_hint("Enable it with `agents enable`."),
        ));
    }
    let proposal = load_deployed_proposal(&context.engine.store, listing)?.proposal;
    let build_unknown_error = || {
        let hint = names::suggest_name(
            capability,
            proposal
                .capabilities
                .iter()
                .map(|declared| declared.name.as_str()),
        );
        Error::Refused(
            RefusalKind::NotFound,
            Diagnostic::new(format!(
                "{} has no capability {}",
                listing.agent_id,
                quote_text(capability)
            ))
            .with_hint(hint),
        )
    };
    let validators = proposal
        .find_capability(capability)
        .ok_or_else(build_unknown_error)?
        .build_validators()?;
    validators.input.validate_value(input, "the input")?;
    let Invocation {
        result,
        mut effects,
    } = invoke_in_sandbox(context, listing, &proposal, capability, input, depth)?;
    let result =
        result.and_then(
            |output| match validators.output.validate_value(&output, "its output") {
                Ok(()) => Ok(output),
                Err(diagnostics) => Err(AgentCallError::Failed(diagnostics[0].message.clone())),
            },
        );
    // Events emitted by a failed call are discarded.
    effects.events.retain(|_| result.is_ok());
    if !effects.is_empty() {
        run_transaction(context, |transaction| {
            effects.persist_effects(transaction, &listing.agent_id, depth)
        })?;
    }
    Ok(result)
}

/// Builds the input of a capability that reads a file as a table.
pub(crate) fn build_reader_input(text: &str) -> Value {
    json!({ "text": text })
}

/// The result of one function call in the sandbox, and its side effects.
struct Invocation {
    result: Result<Value, AgentCallError>,
    effects: AgentEffects,
}

fn invoke_in_sandbox(
    context: &CommandContext,
    listing: &AgentListing,
    proposal: &Proposal,
    function: &str,
    input: &Value,
    depth: u64,
) -> Result<Invocation, Error> {
    let config = context.engine.workspace.load_config()?;
    let artefact = &listing.get_active_version().image_uri;
    let code = artefact
        .strip_prefix(EMBEDDED_URI_PREFIX)
        .map(|hash| context.engine.workspace.load_blob(BlobKind::Code, hash))
        .transpose()?;
    let mut access = AgentAccess::new(context, &config, proposal, depth);
    let mut result = create_sandbox(&context.engine, &config).call_function(
        code.as_deref()
            .map_or(CodeLocation::Image(artefact), CodeLocation::Embedded),
        function,
        input,
        &mut access,
        context,
    )?;
    match &mut result {
        Ok(output) => access.redact_secrets_in_json(output),
        Err(call_error @ AgentCallError::Failed(_)) if access.host_error.is_some() => {
            *call_error =
                AgentCallError::DependencyFailed(access.host_error.take().unwrap_or_default())
        }
        Err(
            AgentCallError::Refused(reason)
            | AgentCallError::Failed(reason)
            | AgentCallError::DependencyFailed(reason),
        ) => {
            *reason = access
                .redact_secrets(reason)
                .chars()
                .take(MAX_ERROR_CHARS)
                .collect()
        }
    }
    Ok(Invocation {
        result,
        effects: access.effects,
    })
}

/// Delivers an event to a subscribed agent. A failure is recorded in the audit log, and the
/// delivery is not retried.
pub(crate) fn deliver_to_subscriber(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    let agent = &delivery.agent;
    let event = &delivery.event;
    let Some(listing) = load_agent_listing(&context.engine.store, agent)?.filter(|listing| {
        listing.enabled
            && listing
                .get_active_version()
                .subscribed_events
                .contains(&event.event_type)
    }) else {
        return discard_delivery(context, delivery);
    };
    let proposal = load_deployed_proposal(&context.engine.store, &listing)?.proposal;
    let (failure, mut effects) = match invoke_in_sandbox(
        context,
        &listing,
        &proposal,
        "on_event",
        &json!(event),
        event.depth + 1,
    ) {
        Ok(Invocation { result, effects }) => (
            result.err().map(|call_error| call_error.to_string()),
            effects,
        ),
        Err(error @ (Error::Cancelled | Error::Input(_))) => return Err(error),
        Err(error) => (Some(error.to_string()), AgentEffects::default()),
    };
    effects.events.retain(|_| failure.is_none());
    run_transaction(context, |transaction| {
        transaction.acknowledge_delivery(delivery);
        effects.persist_effects(transaction, agent, event.depth + 1)?;
        failure.iter().try_for_each(|reason| {
            transaction.append_audit_entry(PendingAuditEntry::new(
                AuditActor::from_agent(agent),
                "event.failed",
                agent,
                format!("event {}: {reason}", event.number),
            ))
        })
    })
}
