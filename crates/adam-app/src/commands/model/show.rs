//! `model show`: a version of the risk model, with the pages that a reviewer sees.

use adam_core::error::Error;
use adam_render::Block;
use adam_storage::store::Store;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    load_default_portfolio,
    summary::{RiskModelSummary, summarize_version},
};
use crate::{
    context::CommandContext,
    services::{
        approvals::{ApprovalRequest, find_approval_request},
        inputs::load_world,
        risk_model::{
            evaluations::find_rejected_reports,
            promotion::format_objection,
            registry::{
                RiskModelVersion, find_risk_version, format_benchmark_label, load_baseline_pages,
                resolve_risk_version,
            },
        },
    },
    views::proposal::{ReviewPage, format_timestamp},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ModelShowArgs {
    /// Such as v2 [default: the current one]
    #[arg(value_name = "VERSION")]
    pub version: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelShowOutput {
    #[serde(flatten)]
    pub summary: RiskModelSummary,
    /// The IDs of the rejected red-team reports on this model.
    pub rejected_reports: Vec<String>,
    #[serde(skip)]
    approval: Option<ApprovalRequest>,
    /// The stored pages of a baseline, which has no approval request.
    #[serde(skip)]
    baseline_pages: Vec<ReviewPage>,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &ModelShowArgs,
) -> Result<ModelShowOutput, Error> {
    let store = &context.engine.store;
    let version = match &args.version {
        Some(name) => find_risk_version(store, name)?,
        None => {
            let world = load_world(&context.engine, None)?.world;
            let portfolio = load_default_portfolio(context, &world)?;
            resolve_risk_version(context, None, &world, &portfolio)?
        }
    };
    load_version_details(store, version)
}

pub(super) fn load_version_details(
    store: &Store,
    version: RiskModelVersion,
) -> Result<ModelShowOutput, Error> {
    Ok(ModelShowOutput {
        rejected_reports: find_rejected_reports(store, &version)?,
        approval: find_approval_request(store, &version.format_id())?,
        baseline_pages: load_baseline_pages(store, &version)?,
        summary: summarize_version(store, version)?,
    })
}

pub(super) fn render(output: &ModelShowOutput) -> Vec<Block> {
    let summary = &output.summary;
    let mut blocks = vec![Block::new_heading(
        format!("Risk model {}", summary.id),
        format!(
            "{} · {} UTC",
            summary.status,
            format_timestamp(summary.created)
        ),
    )];
    if let Some(objection) = format_objection(&summary.id, &output.rejected_reports) {
        blocks.push(Block::new_warning(format!("{objection}.")));
    }
    match &output.approval {
        Some(approval) => blocks.extend(approval.render_blocks()),
        None => blocks.extend(
            output
                .baseline_pages
                .iter()
                .flat_map(|page| page.blocks.clone()),
        ),
    }
    blocks.iter_mut().for_each(relabel_benchmark);
    blocks
}

/// Replaces the stored label "Current (v1)", which was true only when the page was written. Stored
/// pages are hashed, so the label is corrected on display.
fn relabel_benchmark(block: &mut Block) {
    let Block::Table(table) = block else { return };
    for label in table.rows.iter_mut().filter_map(|row| row.first_mut()) {
        if let Some(id) = label.strip_circumfix("Current (", ")") {
            *label = format_benchmark_label(id);
        }
    }
}
