//! `redteam approve` and `reject`: record a reviewer's decision on a report.

use adam_core::error::Error;
use adam_render::Block;
use schemars::JsonSchema;
use serde::Serialize;

use super::show::{self, ReviewedReport};
use crate::{
    context::CommandContext,
    options::DecisionArgs,
    services::{
        approvals::decide_approval_request,
        risk_model::registry::{find_risk_version, get_risk_version_status},
    },
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ReportDecision {
    pub reviewed: ReviewedReport,
    /// Whether the report was rejected while its candidate is the current risk model.
    #[serde(skip)]
    rejects_current_model: bool,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &DecisionArgs,
    is_approved: bool,
) -> Result<ReportDecision, Error> {
    let store = &context.engine.store;
    let action = if is_approved {
        "redteam.signed"
    } else {
        "redteam.rejected"
    };
    let approval =
        decide_approval_request(context, "redteam", action, args, is_approved, |_, _| Ok(()))?;
    let reviewed = show::execute(store, &approval.id)?;
    let candidate = find_risk_version(store, &reviewed.report.candidate_version)?;
    Ok(ReportDecision {
        rejects_current_model: !is_approved
            && get_risk_version_status(store, &candidate)? == "current",
        reviewed,
    })
}

pub(super) fn render(output: &ReportDecision) -> Vec<Block> {
    let mut blocks = vec![Block::new_text(output.reviewed.approval.describe_status())];
    if output.rejects_current_model {
        blocks.push(Block::new_warning(format!(
            "{} is still the current risk model. `model rollback` replaces it.",
            output.reviewed.report.candidate_version
        )));
    }
    blocks
}
