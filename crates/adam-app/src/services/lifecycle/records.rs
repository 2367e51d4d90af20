//! Proposals in the store, with an index for each status.

use std::collections::BTreeSet;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::abbreviate_hash,
    error::{Error, RefusalKind},
};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{
        Proposal, event,
        gap::FailureEvidence,
        lifecycle::{ProposalDetails, ProposalRecord, ProposalStatus, ProposalSummary},
    },
};
use adam_storage::{store::Store, workspace::BlobKind};
use serde_json::json;
use uuid::Uuid;

use crate::{
    engine::Engine,
    options::PageOptions,
    services::{lifecycle::agent_directory::load_agent_listing, transaction::Transaction},
    store_keys,
    views::proposal::describe_status,
};

pub(crate) fn generate_id() -> Uuid {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid()
}

pub(crate) fn load_proposal_record(
    store: &Store,
    id: Uuid,
) -> Result<Option<ProposalRecord>, Error> {
    store.get(&store_keys::PROPOSALS.build_key(id))
}

/// Finds a proposal by its ID. A local user may give a unique prefix; an API caller must give
/// the full ID.
pub(crate) fn find_proposal(engine: &Engine, id: &str) -> Result<ProposalRecord, Error> {
    /// Shortest ID prefix accepted from a local user; a heuristic against accidental matches.
    const MIN_ID_PREFIX_LEN: usize = 4;
    let min_prefix_len = if engine.bearer.is_some() {
        uuid::fmt::Hyphenated::LENGTH
    } else {
        MIN_ID_PREFIX_LEN
    };
    let mut matching_records: Vec<ProposalRecord> = if id.len() < min_prefix_len {
        Vec::new()
    } else {
        engine.store.scan_records(
            store_keys::PROPOSALS
                .build_prefix(id.to_lowercase())
                .scan_ascending(2),
        )?
    };
    match (matching_records.pop(), matching_records.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => Err(Diagnostic::new(format!(
            "the proposal ID prefix {} is ambiguous",
            quote_text(id)
        ))
        .with_hint("Use a longer prefix; `proposals list --json` shows the full IDs.")
        .into()),
        (None, _) => Err(Error::Refused(
            RefusalKind::NotFound,
            Diagnostic::new(format!("there is no proposal {}", quote_text(id))).with_hint(
                if engine.bearer.is_some() {
                    "Use the full `proposalID`."
                } else {
                    "`proposals list` shows their IDs."
                },
            ),
        )),
    }
}

/// Fetches `page` of the proposals in any of `statuses`, where `None` matches every status.
pub(crate) fn list_newest_proposals(
    store: &Store,
    statuses: &[Option<ProposalStatus>],
    page: PageOptions,
) -> Result<Vec<ProposalSummary>, Error> {
    let fetch_count = page.get_fetch_count()?;
    let mut summaries = Vec::<ProposalSummary>::new();
    for prefix in statuses
        .iter()
        .copied()
        .map(store_keys::build_proposal_index)
    {
        summaries.extend(store.scan_records(prefix.scan_page(page.before, fetch_count))?);
    }
    summaries.sort_by_key(|summary| std::cmp::Reverse(summary.number));
    summaries.truncate(fetch_count);
    Ok(summaries)
}

/// Returns the newest proposals' short IDs, for completion.
pub fn list_proposal_ids(engine: &Engine) -> Result<Vec<(String, String)>, Error> {
    let to_completion = |summary: ProposalSummary| {
        (
            abbreviate_hash(&summary.proposal_id.to_string()).to_owned(),
            format!("{}, {}", summary.agent_id, summary.status),
        )
    };
    Ok(
        list_newest_proposals(&engine.store, &[None], PageOptions::default())?
            .into_iter()
            .map(to_completion)
            .collect(),
    )
}

pub(crate) fn list_oldest_proposals(
    store: &Store,
    status: ProposalStatus,
    max_count: usize,
) -> Result<Vec<ProposalSummary>, Error> {
    store.scan_records(store_keys::build_proposal_index(Some(status)).scan_ascending(max_count))
}

pub(crate) fn load_review_data(
    engine: &Engine,
    record: ProposalRecord,
) -> Result<ProposalDetails, Error> {
    let newest_version = load_agent_listing(&engine.store, &record.proposal.agent.agent_id)?
        .map(|listing| listing.get_latest_version());
    let code = record
        .attempts
        .last()
        .map(|attempt| engine.workspace.load_blob(BlobKind::Code, &attempt.code));
    Ok(ProposalDetails {
        latest_version: newest_version.filter(|_| record.status.is_open()),
        // Code that was modified on disk must not be approved. In any other status, the error
        // is shown in place of the code.
        code: if record.status == ProposalStatus::PendingCodeReview {
            code.transpose()?
        } else {
            code.map(|code| code.unwrap_or_else(|error| format!("# {error}")))
        },
        record,
    })
}

/// Returns `record` if it is approved and blocked until a user acts.
pub(crate) fn require_idle_status(record: ProposalRecord) -> Result<ProposalRecord, Diagnostic> {
    match record.status.is_awaiting_user() {
        true => Ok(record),
        false => Err(Diagnostic::new(
            "this command requires an approved proposal that is neither being built nor deployed",
        )
        .with_hint(describe_status(&record))),
    }
}

impl Transaction<'_> {
    /// Stores a new proposal for review, assigning a new ID if its ID is already in use.
    pub(crate) fn submit_proposal(
        &mut self,
        proposal: &Proposal,
        evidence: Vec<FailureEvidence>,
        actor: AuditActor,
        method: &str,
    ) -> Result<ProposalRecord, Error> {
        let id = if load_proposal_record(&self.context.engine.store, proposal.id)?.is_some() {
            generate_id()
        } else {
            proposal.id
        };
        self.log_state.proposal_count += 1;
        let record = ProposalRecord {
            number: self.log_state.proposal_count,
            proposal: proposal.clone().with_id(id),
            status: ProposalStatus::PendingReview,
            submitter: actor.clone(),
            submitted: self.now,
            evidence,
            replaces: None,
            decisions: Vec::new(),
            attempts: Vec::new(),
            artefact: None,
            stop_reason: None,
            consents: BTreeSet::new(),
        };
        self.put_proposal_record(&record, None)?;
        self.append_audit_entry(PendingAuditEntry::new(
            actor,
            "proposal.submitted",
            id,
            format!("{}{method}", proposal.agent.agent_id),
        ))?;
        Ok(record)
    }

    /// Stores `record` with `status`, which may equal its current status, and appends
    /// `audit_entry`.
    pub(crate) fn set_proposal_status(
        &mut self,
        record: &mut ProposalRecord,
        status: ProposalStatus,
        audit_entry: PendingAuditEntry,
    ) -> Result<(), Error> {
        let previous_status = std::mem::replace(&mut record.status, status);
        self.put_proposal_record(record, Some(previous_status))?;
        if status == ProposalStatus::Deploying && previous_status != status {
            self.publish_proposal_event(event::DEPLOY_REQUESTED, record, &audit_entry.actor)?;
        }
        self.append_audit_entry(audit_entry)
    }

    pub(crate) fn publish_proposal_event(
        &mut self,
        event_type: &str,
        record: &ProposalRecord,
        actor: &AuditActor,
    ) -> Result<(), Error> {
        self.publish_event(
            event_type,
            &actor.name,
            0,
            json!({ "proposalID": record.proposal.id, "agentId": record.proposal.agent.agent_id }),
        )
    }

    fn put_proposal_record(
        &mut self,
        record: &ProposalRecord,
        previous_status: Option<ProposalStatus>,
    ) -> Result<(), Error> {
        let count_awaiting = |status: Option<ProposalStatus>| {
            u64::from(status.is_some_and(|status| ProposalStatus::REVIEWABLE.contains(&status)))
        };
        self.log_state.awaiting_count = (self.log_state.awaiting_count
            + count_awaiting(Some(record.status)))
        .saturating_sub(count_awaiting(previous_status));
        if previous_status.is_some() {
            self.remove_record(
                &store_keys::build_proposal_index(previous_status)
                    .build_numbered_key(record.number),
            );
        }
        for status in [None, Some(record.status)] {
            self.put_record(
                &store_keys::build_proposal_index(status).build_numbered_key(record.number),
                &record.to_summary(),
            )?;
        }
        self.put_record(&store_keys::PROPOSALS.build_key(record.proposal.id), record)
    }
}
