//! The capability monitor, which turns repeated failures into a capability gap.

use std::collections::HashSet;

use adam_core::{error::Error, limits};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{
        event,
        gap::{CapabilityGap, FailureEvidence, GapMonitor, RequiredCapability, TaskFailure},
    },
};
use adam_render::format::format_count;
use adam_storage::{
    store::Store,
    workspace::{BlobKind, Workspace},
};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    context::CommandContext,
    services::{
        lifecycle::{
            queue::{
                EventDelivery, QueueConsumer, discard_delivery, drain_queue, has_background_workers,
            },
            records::{generate_id, load_proposal_record},
            samples::disclose_sample,
        },
        llm::load_llm_settings,
        transaction::{Transaction, get_actor, run_transaction},
    },
    store_keys,
    views::proposal::describe_status,
};

const MONITOR_NAME: &str = "CapabilityMonitor";

/// Maximum length of a failure's subject and error; a heuristic bound on the size of stored
/// records.
const MAX_FAILURE_TEXT_CHARS: usize = 300;

/// Samples loaded per proposal; a heuristic balance of test coverage against build time.
const MAX_SAMPLE_COUNT: usize = 12;

fn load_failure_history(
    store: &Store,
    requirement: &RequiredCapability,
) -> Result<GapMonitor, Error> {
    Ok(store
        .get(&store_keys::build_gap_monitor_key(requirement))?
        .unwrap_or_default())
}

/// Builds a failure record, and stores `input` as a sample unless it exceeds the agent input
/// limit.
pub(crate) fn build_failure(
    workspace: &Workspace,
    requirement: RequiredCapability,
    subject: &str,
    error: &str,
    input: Option<&Value>,
) -> Result<TaskFailure, Error> {
    let text = input.map(Value::to_string).filter(|text| {
        limits::AGENT_INPUT_BYTES
            .check_amount(text.len() as u64)
            .is_ok()
    });
    let truncate = |text: &str| text.chars().take(MAX_FAILURE_TEXT_CHARS).collect();
    Ok(TaskFailure {
        requirement,
        subject: truncate(subject),
        error: truncate(error),
        sample: text
            .map(|text| workspace.store_blob(BlobKind::Sample, &text))
            .transpose()?,
    })
}

/// A stored sample, and the failure that it was recorded with.
pub(crate) struct SampleInput<'a> {
    pub evidence: &'a FailureEvidence,
    pub input: Value,
}

/// Loads up to `MAX_SAMPLE_COUNT` distinct inputs of `evidence`, newest first. Deleted samples
/// are skipped.
pub(crate) fn load_sample_inputs<'a>(
    workspace: &Workspace,
    evidence: &'a [FailureEvidence],
) -> Vec<SampleInput<'a>> {
    let mut seen_hashes = HashSet::new();
    let load_sample = |evidence_item: &'a FailureEvidence| {
        let hash = evidence_item
            .sample
            .as_ref()
            .filter(|&hash| seen_hashes.insert(hash))?;
        Some(SampleInput {
            evidence: evidence_item,
            input: serde_json::from_str(&workspace.load_blob(BlobKind::Sample, hash).ok()?).ok()?,
        })
    };
    evidence
        .iter()
        .rev()
        .filter_map(load_sample)
        .take(MAX_SAMPLE_COUNT)
        .collect()
}

impl Transaction<'_> {
    /// Sets the ID of the gap or proposal that tracks `requirement`.
    pub(crate) fn set_gap(
        &mut self,
        requirement: &RequiredCapability,
        gap: Option<Uuid>,
    ) -> Result<(), Error> {
        let mut failure_history = load_failure_history(&self.context.engine.store, requirement)?;
        failure_history.gap = gap;
        self.put_record(
            &store_keys::build_gap_monitor_key(requirement),
            &failure_history,
        )
    }

    pub(crate) fn publish_failure(
        &mut self,
        event_type: &str,
        source: &str,
        depth: u64,
        failure: &TaskFailure,
    ) -> Result<(), Error> {
        self.publish_event(event_type, source, depth, json!(failure))
    }
}

/// Reports `failure` to the monitor. Returns a notice for the user if a proposal for it is
/// open.
pub(crate) fn report_failure(
    context: &CommandContext,
    event_type: &str,
    failure: &TaskFailure,
) -> Result<Option<String>, Error> {
    run_transaction(context, |transaction| {
        transaction.publish_failure(event_type, &get_actor(&context.engine).name, 0, failure)
    })?;
    disclose_sample(context, event_type, failure)?;
    // A language model may take minutes to write a proposal, so that is left to the background
    // workers if there are any.
    if !has_background_workers(&context.engine) || load_llm_settings(&context.engine)?.is_none() {
        [QueueConsumer::Monitor, QueueConsumer::Forge]
            .into_iter()
            .try_for_each(|consumer| drain_queue(context, consumer, true))?;
    }
    let gap = load_failure_history(&context.engine.store, &failure.requirement)?.gap;
    let record = gap
        .map(|id| load_proposal_record(&context.engine.store, id))
        .transpose()?
        .flatten();
    Ok(record
        .filter(|record| record.status.is_open())
        .map(|record| {
            format!(
                "Adam has proposed an agent for this. {}",
                describe_status(&record)
            )
        }))
}

pub(crate) fn handle_failure_event(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    let event = &delivery.event;
    let config = context.engine.workspace.load_config()?;
    let Ok(TaskFailure {
        requirement,
        subject,
        error,
        sample,
    }) = TaskFailure::deserialize(&event.data)
    else {
        return discard_delivery(context, delivery);
    };
    let evidence_item = FailureEvidence {
        event_type: event.event_type.clone(),
        capability: requirement.to_capability_name(),
        time: event.time,
        trace_id: event.trace_id.clone(),
        subject,
        error,
        sample,
        expected: None,
    };
    run_transaction(context, |transaction| {
        transaction.acknowledge_delivery(delivery);
        let mut failure_history = load_failure_history(&context.engine.store, &requirement)?;
        // A gap without a proposal is still queued for the Forge.
        if failure_history
            .gap
            .map(|id| load_proposal_record(&context.engine.store, id))
            .transpose()?
            .is_some_and(|record| record.is_none_or(|record| record.status.is_open()))
        {
            return Ok(());
        }
        if let Some(evidence) = failure_history.record_failure(
            evidence_item.clone(),
            config.monitor.get_rule(&event.event_type),
        ) {
            let gap = CapabilityGap {
                gap_id: generate_id(),
                requirement: requirement.clone(),
                evidence,
            };
            failure_history.gap = Some(gap.gap_id);
            transaction.append_audit_entry(PendingAuditEntry::new(
                AuditActor::from_agent(MONITOR_NAME),
                "gap.detected",
                gap.gap_id,
                format!(
                    "{} to {}",
                    format_count(gap.evidence.len() as u64, "failure"),
                    requirement.describe_task()
                ),
            ))?;
            transaction.publish_event(
                event::GAP_DETECTED,
                MONITOR_NAME,
                event.depth,
                json!(gap),
            )?;
        }
        transaction.put_record(
            &store_keys::build_gap_monitor_key(&requirement),
            &failure_history,
        )
    })
}
