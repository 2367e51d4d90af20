//! Executes and rolls back actions. An approval is consumed in the commit that stores its effect.

use std::path::PathBuf;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::audit::{AuditActor, PendingAuditEntry};
use adam_render::format::format_thousands;
use adam_storage::workspace::{Workspace, write_atomically};
use serde_json::Value;

use super::webhook::{Webhook, build_notification, resolve_webhook};
use crate::{
    agents::{
        Agent,
        orion::action::{ActionAgent, ActionRequest, get_quantity_label},
    },
    context::CommandContext,
    sandbox::{EndpointRequest, call_endpoint},
    services::{
        approvals::find_approval_request,
        incidents::actions::{ACTIONS, ActionRecord, ActionStatus},
        transaction::{Transaction, get_actor, run_transaction},
    },
};

/// Executes the action `id` under the approval of the action `approval_id`.
pub(super) fn execute_approved_action(
    context: &CommandContext,
    id: &str,
    approval_id: &str,
) -> Result<ActionRecord, Error> {
    let store = &context.engine.store;
    let webhook = resolve_webhook(
        &context.engine.workspace,
        &ACTIONS.find_record(store, id)?.action,
    )?;
    let mut record = run_transaction(context, |transaction| {
        let mut record = ACTIONS.find_record(store, id)?;
        let agent = ActionAgent {
            context: context.build_agent_context(&record.title),
        };
        let outcome = agent.execute_validated(&ActionRequest {
            action_id: record.id.clone(),
            action: record.action.clone(),
            webhook: webhook.as_ref().map(|webhook| webhook.label.clone()),
            approved: find_approval_request(store, approval_id)?
                .filter(|request| {
                    request
                        .decision
                        .as_ref()
                        .is_some_and(|decision| decision.approved)
                })
                .map(|request| request.subject_hash),
            is_used: record.status != ActionStatus::Approved,
            level: record.load_level(store)?,
        })?;
        let mut change = outcome.change;
        if let Some(level) = outcome.level {
            transaction.put_record(&record.build_level_key(), &level)?;
        } else {
            let file = write_notification(&context.engine.workspace, &record)?;
            change = format!("{change} The file is {}.", file.display());
        }
        record.status = match webhook {
            Some(_) => ActionStatus::Partial,
            None => ActionStatus::Success,
        };
        record.changes = vec![change.clone()];
        put_audited_action(transaction, &record, "action.executed", &change)?;
        Ok(record)
    })?;
    // The approval is consumed before sending, so delivery is at most once: a crash may lose a
    // message but never duplicates it.
    if let Some(webhook) = webhook {
        send_notification(context, &mut record, webhook)?;
    }
    Ok(record)
}

pub(super) fn roll_back_action(context: &CommandContext, id: &str) -> Result<ActionRecord, Error> {
    run_transaction(context, |transaction| {
        let mut record = ACTIONS.find_record(&context.engine.store, id)?;
        let Some(quantity_name) = get_quantity_label(record.action.kind)
            .filter(|_| record.status == ActionStatus::Success)
        else {
            return Err(
                Diagnostic::new(format!("{} cannot be rolled back", record.id))
                    .with_hint("Only an executed, simulated action can be rolled back.")
                    .into(),
            );
        };
        let level = record.load_level(&context.engine.store)? - record.action.amount;
        record.status = ActionStatus::RolledBack;
        record.changes.push(format!(
            "Rolled back: the {quantity_name} for {} is {} again.",
            record.action.target,
            format_thousands(level as u64)
        ));
        transaction.put_record(&record.build_level_key(), &level)?;
        transaction.put_action(&record)?;
        transaction
            .append_audit_entry(PendingAuditEntry::new(
                get_actor(&context.engine),
                "action.rolled_back",
                &record.id,
                "",
            ))
            .map(|()| record)
    })
}

fn write_notification(workspace: &Workspace, record: &ActionRecord) -> Result<PathBuf, Error> {
    let file = workspace
        .get_root()
        .join(format!("notifications/{}.json", record.id));
    write_atomically(&file, format!("{:#}\n", build_notification(record)), true)?;
    Ok(file)
}

/// Posts the notification, and stores whether it was delivered.
fn send_notification(
    context: &CommandContext,
    record: &mut ActionRecord,
    Webhook { url, label }: Webhook,
) -> Result<(), Error> {
    let request = EndpointRequest {
        body: &build_notification(record),
        query: &Value::Null,
        headers: &Value::Null,
    };
    let change = match call_endpoint(url, request, context) {
        Ok(_) => {
            record.status = ActionStatus::Success;
            format!("It was sent to {label}.")
        }
        Err(reason) => format!("It could not be sent to {label}: {reason}."),
    };
    record.changes.push(change.clone());
    run_transaction(context, |transaction| {
        put_audited_action(transaction, record, "action.sent", &change)
    })
}

/// Stores `record` with an audit entry whose actor is the Action Agent.
fn put_audited_action(
    transaction: &mut Transaction,
    record: &ActionRecord,
    audit_action: &'static str,
    change: &str,
) -> Result<(), Error> {
    transaction.put_action(record)?;
    transaction.append_audit_entry(PendingAuditEntry::new(
        AuditActor::from_agent(ActionAgent::NAME),
        audit_action,
        &record.id,
        change,
    ))
}
