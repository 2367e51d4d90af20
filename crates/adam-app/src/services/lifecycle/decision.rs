//! A reviewer's decision, on a proposal or on its code.

use adam_core::{
    diagnostic::Diagnostic,
    digest::abbreviate_hash,
    error::{Error, RefusalKind},
    limits,
};
use adam_governance::{
    audit::{ActorKind, AuditActor},
    proposal::{
        event,
        lifecycle::{ProposalRecord, ProposalStatus, ReviewDecision},
    },
};
use adam_storage::workspace::Config;

use crate::{
    context::CommandContext,
    options::DecisionArgs,
    services::{
        consent::require_user_data,
        lifecycle::{
            deployment::get_post_approval_status,
            records::{find_proposal, load_review_data},
        },
        transaction::{get_actor, run_transaction},
    },
};

/// Shortest accepted hash prefix, in hex digits (32 bits); a heuristic balance of typing and
/// collisions.
const MIN_HASH_PREFIX_LEN: usize = 8;

/// Records a reviewer's decision. It runs in one transaction, so the second of two concurrent
/// reviewers gets an error.
pub(crate) fn review_proposal(
    context: &CommandContext,
    args: &DecisionArgs,
    approved: bool,
) -> Result<ProposalRecord, Error> {
    let actor = get_actor(&context.engine);
    let config = context.engine.workspace.load_config()?;
    let reason = parse_review_reason(args)?;
    run_transaction(context, |transaction| {
        let details = load_review_data(&context.engine, find_proposal(&context.engine, &args.id)?)?;
        let hash = details.compute_hash();
        let mut record = details.record;
        let is_code_review = record.status == ProposalStatus::PendingCodeReview;
        check_reviewable(&record, args.hash.as_deref(), &hash)?;
        if is_code_review && record.has_confidential_samples() {
            require_user_data(context, "code that was written for the user's files")?;
        }
        let self_approval = approved && record.is_authored_by(&actor);
        authorize_reviewer(&actor, self_approval)?;
        let transition = select_transition(is_code_review, approved, &config);
        if !approved {
            record.artefact = None;
            record.stop_reason =
                is_code_review.then(|| format!("{actor} rejected the previous code."));
        }
        record.replaces = details.latest_version.map(|version| version.proposal_id);
        let decision = ReviewDecision {
            is_code_review,
            approved,
            reviewer: actor.clone(),
            time: transaction.now,
            reason: reason.clone(),
            hash,
            self_approval,
        };
        let audit_entry = decision.to_audit_entry(transition.audit_action, record.proposal.id);
        record.decisions.push(decision);
        transaction.set_proposal_status(&mut record, transition.status, audit_entry)?;
        if let Some(event_type) = transition.event_type {
            transaction.publish_proposal_event(event_type, &record, &actor)?;
        }
        Ok(record)
    })
}

/// What a decision does to a proposal.
struct Transition {
    status: ProposalStatus,
    audit_action: &'static str,
    event_type: Option<&'static str>,
}

fn select_transition(is_code_review: bool, approved: bool, config: &Config) -> Transition {
    match (is_code_review, approved) {
        (false, true) => Transition {
            status: ProposalStatus::Approved,
            audit_action: "proposal.approved",
            event_type: Some(event::PROPOSAL_APPROVED),
        },
        (false, false) => Transition {
            status: ProposalStatus::Rejected,
            audit_action: "proposal.rejected",
            event_type: Some(event::PROPOSAL_REJECTED),
        },
        (true, true) => Transition {
            status: get_post_approval_status(config),
            audit_action: "code.approved",
            event_type: None,
        },
        (true, false) => Transition {
            status: ProposalStatus::AwaitingCode,
            audit_action: "code.rejected",
            event_type: None,
        },
    }
}

/// Checks that `record` awaits review. A proposal is immutable, so its ID identifies what was
/// reviewed; code can be replaced, so a code review requires `supplied_hash`.
fn check_reviewable(
    record: &ProposalRecord,
    supplied_hash: Option<&str>,
    hash: &str,
) -> Result<(), Diagnostic> {
    let show_hint = format!(
        "Read it with `proposals show {}`, which gives the hash.",
        abbreviate_hash(&record.proposal.id.to_string())
    );
    match (record.status, supplied_hash) {
        (ProposalStatus::PendingCodeReview, None) => Err(Diagnostic::new(
            "the proposal is already approved, and a decision on its code requires the `hash` of the reviewed content",
        )
        .with_hint(show_hint)),
        (ProposalStatus::PendingReview | ProposalStatus::PendingCodeReview, _) => {
            check_hash(supplied_hash, hash).map_err(|diagnostic| diagnostic.with_hint(show_hint))
        }
        (status, _) => {
            let last_decision = record.decisions.last().map(|last_decision| {
                format!(
                    ", since {} {} it",
                    last_decision.reviewer,
                    if last_decision.approved {
                        "approved"
                    } else {
                        "rejected"
                    }
                )
            });
            Err(Diagnostic::new(format!(
                "the proposal awaits no decision: its status is {status}{}",
                last_decision.unwrap_or_default()
            )))
        }
    }
}

pub(crate) fn parse_review_reason(args: &DecisionArgs) -> Result<Option<String>, Diagnostic> {
    let reason = args
        .reason
        .as_deref()
        .map(str::trim)
        .filter(|reason| !reason.is_empty());
    limits::DESCRIPTION_BYTES
        .check_amount(reason.map_or(0, str::len) as u64)
        .map(|()| reason.map(str::to_owned))
}

pub(crate) fn check_hash(supplied_hash: Option<&str>, hash: &str) -> Result<(), Diagnostic> {
    match supplied_hash.is_none_or(|supplied_hash| {
        supplied_hash.len() >= MIN_HASH_PREFIX_LEN
            && hash.starts_with(&supplied_hash.to_lowercase())
    }) {
        true => Ok(()),
        false => Err(Diagnostic::new(
            "`hash` does not match the content under review, which may have changed since you read it",
        )),
    }
}

/// Rejects self-approval by an API token. A local user may approve their own work, which the audit
/// log marks.
pub(crate) fn authorize_reviewer(actor: &AuditActor, self_approval: bool) -> Result<(), Error> {
    match self_approval && actor.kind == ActorKind::Token {
        true => Err(Error::Refused(
            RefusalKind::Forbidden,
            Diagnostic::new("a token cannot approve its own submission")
                .with_hint("Ask another reviewer."),
        )),
        false => Ok(()),
    }
}
