//! `actions propose`: submits a recommendation for review.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::audit::PendingAuditEntry;
use adam_investigation::findings::{BusinessAction, Recommendation};
use adam_render::format::format_thousands;
use serde_json::json;

use super::webhook::resolve_webhook;
use crate::{
    agents::orion::action::{get_quantity_label, hash_action},
    context::CommandContext,
    services::{
        approvals::{ApprovalRequest, find_approval_request},
        incidents::{
            actions::{ACTIONS, ActionRecord, ActionStatus},
            investigations::Investigation,
        },
        transaction::{Transaction, get_actor, run_transaction},
    },
    store_keys,
    views::incident,
};

pub(super) fn propose_action(
    context: &CommandContext,
    investigation: &Investigation,
    number: u64,
) -> Result<ActionRecord, Error> {
    let store = &context.engine.store;
    let recommendation = find_recommendation(investigation, number)?;
    let action = &recommendation.action;
    let webhook = resolve_webhook(&context.engine.workspace, action)?;
    let webhook_label = webhook.as_ref().map(|webhook| webhook.label.as_str());
    let pages = incident::build_action_pages(
        &investigation.id,
        recommendation,
        describe_effect(action, webhook_label),
        &investigation.findings,
    );
    let key = store_keys::build_proposed_action_key(&investigation.id, number);
    run_transaction(context, |transaction| {
        let id = ACTIONS.format_id(ACTIONS.get_next_number(store)?);
        if let Some(previous_id) = store.get(&key)? {
            supersede_action(
                transaction,
                ACTIONS.find_record(store, &previous_id)?,
                &id,
                webhook_label,
            )?;
        }
        let record = ActionRecord {
            id: id.clone(),
            investigation_id: investigation.id.clone(),
            title: recommendation.title.clone(),
            action: action.clone(),
            is_simulated: get_quantity_label(action.kind).is_some(),
            status: ActionStatus::PendingReview,
            changes: Vec::new(),
        };
        transaction.put_record(&key, &id)?;
        transaction.put_action(&record)?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "action.proposed",
            &id,
            json!(action),
        ))?;
        transaction.submit_approval_request(&ApprovalRequest {
            command: "actions".to_owned(),
            title: recommendation.title.clone(),
            question: format!("carrying out {id}"),
            submitter: get_actor(&context.engine),
            pages: pages.clone(),
            subject_hash: hash_action(&id, action, webhook_label),
            id,
            decision: None,
        })?;
        Ok(record)
    })
}

fn find_recommendation(
    investigation: &Investigation,
    number: u64,
) -> Result<&Recommendation, Diagnostic> {
    let recommendations = &investigation.findings.recommendations;
    recommendations
        .iter()
        .find(|recommendation| recommendation.priority as u64 == number)
        .ok_or_else(|| {
            Diagnostic::new(format!(
                "{} has no recommendation {number}",
                investigation.id
            ))
            .with_hint(format!(
                "The number of recommendations is {}.",
                recommendations.len()
            ))
        })
}

/// Describes exactly what `action` will do, for its reviewer.
fn describe_effect(action: &BusinessAction, webhook_label: Option<&str>) -> String {
    match get_quantity_label(action.kind) {
        Some(quantity_name) => format!(
            "It is simulated: it adds {} to the {quantity_name} that Adam stores for {}.",
            format_thousands(action.amount as u64),
            action.target
        ),
        None => format!(
            "It writes this notification{}: {}",
            webhook_label
                .map(|host| format!(", and sends it to {host}"))
                .unwrap_or_default(),
            action.message
        ),
    }
}

/// Ensures that `previous` and its successor cannot both take effect. Fails unless `previous` was
/// rejected or rolled back, or was approved for another webhook, in which case it is cancelled.
fn supersede_action(
    transaction: &mut Transaction,
    mut previous: ActionRecord,
    successor_id: &str,
    webhook_label: Option<&str>,
) -> Result<(), Error> {
    let engine = &transaction.context.engine;
    let duplicate = Diagnostic::new(format!(
        "this recommendation was already proposed as {} (status: {})",
        previous.id,
        previous.status.get_label()
    ));
    match previous.status {
        ActionStatus::Rejected | ActionStatus::RolledBack => Ok(()),
        ActionStatus::PendingReview | ActionStatus::Success | ActionStatus::Partial => {
            Err(duplicate.into())
        }
        ActionStatus::Approved => {
            let current_hash = hash_action(&previous.id, &previous.action, webhook_label);
            let request = find_approval_request(&engine.store, &previous.id)?;
            if request.is_some_and(|request| request.subject_hash == current_hash) {
                let hint = format!("`actions run {}` executes it.", previous.id);
                return Err(duplicate.with_hint(hint).into());
            }
            let change = format!("Superseded by {successor_id}, because the webhook changed.");
            transaction.append_audit_entry(PendingAuditEntry::new(
                get_actor(engine),
                "action.superseded",
                &previous.id,
                &change,
            ))?;
            previous.status = ActionStatus::Rejected;
            previous.changes.push(change);
            transaction.put_action(&previous)
        }
    }
}
