//! The data of the review pane, independent of what is reviewed: pages, a hash, and the command
//! that records the decision.

use std::ops::ControlFlow;

use adam_core::error::Error;
use adam_governance::proposal::lifecycle::{ProposalStatus, ProposalSummary};
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    services::{
        approvals::{find_approval_request, list_pending_approvals},
        incidents::actions::find_executed_action,
        lifecycle::records::{find_proposal, list_oldest_proposals, load_review_data},
        risk_model::promotion::find_version_objection,
        transaction::load_log_state,
    },
    store_keys,
    views::proposal::{self, ReviewPage},
};

/// Maximum number of items loaded per status.
const MAX_QUEUE_LENGTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewItem {
    /// The command whose `approve` and `reject` take its ID.
    pub command: String,
    pub id: String,
    pub title: String,
    pub status: String,
    pub awaits_decision: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReviewDetail {
    pub item: ReviewItem,
    /// The hash that a decision is bound to.
    pub hash: String,
    /// What would be approved, such as "the code of RouteAgent".
    pub question: String,
    pub status_text: String,
    /// Why approval requires `--override` and a reason, if it does.
    pub objection: Option<String>,
    pub pages: Vec<ReviewPage>,
    /// The title of the page to show first, or empty for the first page.
    pub initial_page: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReviewQueue {
    pub pending_count: u64,
    /// The items awaiting a decision, oldest first, then those being built. Always includes the
    /// selected item.
    pub items: Vec<ReviewItem>,
    pub selected: Option<ReviewDetail>,
}

impl From<ProposalSummary> for ReviewItem {
    fn from(summary: ProposalSummary) -> Self {
        Self {
            command: "proposals".to_owned(),
            id: summary.proposal_id.to_string(),
            title: summary.agent_id,
            status: summary.status.to_string(),
            awaits_decision: ProposalStatus::REVIEWABLE.contains(&summary.status),
        }
    }
}

/// Loads the queue and selects the item whose ID starts with `focus`, or else the first.
pub fn load_review_queue(engine: &Engine, focus: Option<&str>) -> Result<ReviewQueue, Error> {
    let mut items = list_pending_approvals(&engine.store, MAX_QUEUE_LENGTH)?;
    for status in ProposalStatus::REVIEWABLE
        .into_iter()
        .rev()
        .chain(ProposalStatus::BUILDING)
    {
        items.extend(
            list_oldest_proposals(&engine.store, status, MAX_QUEUE_LENGTH)?
                .into_iter()
                .map(ReviewItem::from),
        );
    }
    let selected = focus
        .or(items.first().map(|item| item.id.as_str()))
        .map(|id| load_review_detail(engine, id))
        .transpose()?;
    if let Some(selected) = selected
        .as_ref()
        .filter(|selected| items.iter().all(|item| item.id != selected.item.id))
    {
        items.insert(0, selected.item.clone());
    }
    Ok(ReviewQueue {
        pending_count: load_log_state(&engine.store)?.awaiting_count,
        items,
        selected,
    })
}

fn load_review_detail(engine: &Engine, id: &str) -> Result<ReviewDetail, Error> {
    if let Some(request) = find_approval_request(&engine.store, id)? {
        let mut item = request.to_review_item();
        let mut status_text = request.describe_status();
        if let Some(action) = find_executed_action(&engine.store, &request.id)? {
            item.status = action.status.get_label().to_owned();
            status_text = format!("{}\n{status_text}", action.changes.join(" "));
        }
        let objection = match request.command.as_str() {
            "model" => find_version_objection(&engine.store, &request.id)?,
            _ => None,
        };
        return Ok(ReviewDetail {
            objection,
            item,
            hash: request.compute_hash(),
            status_text,
            question: request.question,
            pages: request.pages,
            initial_page: "",
        });
    }
    let details = load_review_data(engine, find_proposal(engine, id)?)?;
    let status = details.record.status;
    let agent = &details.record.proposal.agent.agent_id;
    Ok(ReviewDetail {
        item: details.record.to_summary().into(),
        hash: details.compute_hash(),
        question: format!(
            "the {} {agent}",
            if status == ProposalStatus::PendingCodeReview {
                "code of"
            } else {
                "proposal for"
            }
        ),
        status_text: proposal::describe_status(&details.record),
        objection: None,
        pages: proposal::build_review_pages(&details),
        initial_page: match status {
            ProposalStatus::PendingReview
            | ProposalStatus::Rejected
            | ProposalStatus::Withdrawn => "Proposal",
            ProposalStatus::PendingCodeReview => "Code",
            _ => "Tests",
        },
    })
}

/// Calls `on_change` with the number of items awaiting review now, and again whenever any
/// process changes one, until it returns `Break`.
pub fn watch_reviews(
    engine: &Engine,
    mut on_change: impl FnMut(u64) -> ControlFlow<()>,
) -> Result<(), Error> {
    engine
        .store
        .subscribe_to_prefix(&store_keys::LOG_STATE.to_prefix(), || {
            Ok(on_change(load_log_state(&engine.store)?.awaiting_count))
        })
}
