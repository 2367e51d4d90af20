//! Retention of the sample inputs recorded with failures.

use std::{collections::HashSet, time::Duration};

use adam_core::error::Error;
use adam_governance::proposal::{
    gap::{CapabilityGap, FailureEvidence, GapMonitor, RequiredCapability, TaskFailure},
    lifecycle::ProposalRecord,
};
use adam_render::Block;
use adam_storage::{store::Store, workspace::SampleFile};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    context::CommandContext,
    engine::Engine,
    services::lifecycle::queue::{QueueConsumer, list_deliveries},
    store_keys,
};

/// How long a sample is kept while its event or proposal may still be uncommitted.
const GRACE_PERIOD: Duration = Duration::from_hours(1);

const SECONDS_PER_HOUR: f64 = 3600.0;

fn list_hashes(evidence: Vec<FailureEvidence>) -> impl Iterator<Item = String> {
    evidence
        .into_iter()
        .filter_map(|evidence_item| evidence_item.sample)
}

/// Returns the hashes of the samples that test an open or deployed proposal, or one that is
/// being generated.
pub(crate) fn find_needed_samples(store: &Store) -> Result<HashSet<String>, Error> {
    // A gap leaves the queue in the commit that stores its proposal, so the queue is read first.
    let queued = list_deliveries(store, QueueConsumer::Forge)?;
    let gaps = queued
        .iter()
        .filter_map(|delivery| CapabilityGap::deserialize(&delivery.event.data).ok());
    let records: Vec<ProposalRecord> = store.scan_records(store_keys::PROPOSALS.scan_all())?;
    let active_records = records
        .into_iter()
        .filter(|record| record.status.is_open() || record.artefact.is_some());
    let evidence = gaps
        .map(|gap| gap.evidence)
        .chain(active_records.map(|record| record.evidence));
    Ok(evidence.flat_map(list_hashes).collect())
}

/// Deletes the samples that are selected, unless a proposal needs them.
pub(crate) fn delete_samples(
    engine: &Engine,
    is_selected: impl Fn(&SampleFile) -> bool,
) -> Result<usize, Error> {
    let mut samples = engine.workspace.list_samples();
    samples.retain(is_selected);
    if samples.is_empty() {
        return Ok(0);
    }
    let needed = find_needed_samples(&engine.store)?;
    // Renewing the needed samples saves later commands from repeating this scan of every
    // proposal.
    let unneeded = samples.iter().filter(|sample| {
        let is_needed = needed.contains(&sample.hash);
        if is_needed {
            engine.workspace.renew_sample(&sample.hash);
        }
        !is_needed
    });
    let deleted = unneeded.map(|sample| engine.workspace.delete_sample(&sample.hash));
    Ok(deleted.collect::<Result<Vec<()>, _>>()?.len())
}

/// Deletes the samples of a proposal that is rejected or withdrawn.
pub(crate) fn release_samples(engine: &Engine, record: &ProposalRecord) {
    if record.status.is_open() || record.artefact.is_some() {
        return;
    }
    let hashes: HashSet<String> = list_hashes(record.evidence.clone()).collect();
    if let Err(error) = delete_samples(engine, |sample| hashes.contains(&sample.hash)) {
        tracing::warn!(%error, "a closed proposal's samples were not deleted");
    }
}

/// Deletes the samples that can no longer count towards a gap. The store is not read unless
/// there are any samples.
pub(crate) fn delete_expired_samples(engine: &Engine) -> Result<(), Error> {
    if engine.workspace.list_samples().is_empty() {
        return Ok(());
    }
    let monitor = engine.workspace.load_config()?.monitor;
    let failure_histories: Vec<GapMonitor> = engine
        .store
        .scan_records(store_keys::GAP_MONITORS.scan_all())?;
    let now = Timestamp::now();
    let is_expired = |sample: &SampleFile| {
        let mut evidence_items = failure_histories
            .iter()
            .flat_map(GapMonitor::get_recent_failures)
            .filter(|evidence_item| evidence_item.sample.as_ref() == Some(&sample.hash))
            .peekable();
        if evidence_items.peek().is_none() {
            return sample.age > GRACE_PERIOD;
        }
        evidence_items.all(|evidence_item| {
            let age = now
                .duration_since(evidence_item.time)
                .unsigned_abs()
                .max(sample.age);
            age.as_secs_f64() > SECONDS_PER_HOUR * monitor.get_rule(&evidence_item.event_type).hours
        })
    };
    delete_samples(engine, is_expired).map(drop)
}

/// Tells the user that the input of a failure has been copied, and until when.
pub(crate) fn disclose_sample(
    context: &CommandContext,
    event_type: &str,
    failure: &TaskFailure,
) -> Result<(), Error> {
    if failure.sample.is_some() {
        let rule = context
            .engine
            .workspace
            .load_config()?
            .monitor
            .get_rule(event_type);
        context.emit_notice(Block::new_dim_text(format!(
            "A copy of {} is kept in the workspace's samples/, to test a future agent. Unless \
                 a proposal needs it, it expires within {} h, or on `prune`.",
            match failure.requirement {
                RequiredCapability::Reader(_) => &failure.subject,
                RequiredCapability::Mapping => "the unpriced holdings' names",
                _ => "the input",
            },
            rule.hours.max(1.0),
        )));
    }
    Ok(())
}
