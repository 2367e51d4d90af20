//! `redteam show`: a report, with its review status.

use adam_core::error::Error;
use adam_governance::proposal::lifecycle::ReviewDecision;
use adam_render::Block;
use adam_storage::store::Store;
use schemars::JsonSchema;
use serde::Serialize;

use crate::services::{
    approvals::ApprovalRequest,
    risk_model::evaluations::{RedTeamReport, load_redteam_report, load_report_approval},
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReviewedReport {
    #[serde(flatten)]
    pub report: Box<RedTeamReport>,
    /// `pending_review`, `approved` or `rejected`.
    pub status: &'static str,
    pub decision: Option<ReviewDecision>,
    /// The hash of the content that a reviewer is shown.
    pub hash: String,
    #[serde(skip)]
    pub(super) approval: ApprovalRequest,
}

pub(super) fn execute(store: &Store, id: &str) -> Result<ReviewedReport, Error> {
    let report = load_redteam_report(store, id)?;
    let approval = load_report_approval(store, &report)?;
    Ok(ReviewedReport {
        report: Box::new(report),
        status: approval.get_status(),
        decision: approval.decision.clone(),
        hash: approval.compute_hash(),
        approval,
    })
}

pub(super) fn render(output: &ReviewedReport) -> Vec<Block> {
    output.approval.render_blocks()
}
