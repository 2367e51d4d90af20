//! `proposals list`: one page of proposals, newest first.

use adam_core::{digest::abbreviate_hash, error::Error};
use adam_governance::proposal::lifecycle::{ProposalStatus, ProposalSummary};
use adam_render::{Block, Table, format::format_thousands};
use adam_storage::store::Store;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    dispatch::Page,
    options::PageOptions,
    services::{
        approvals::list_pending_approvals, lifecycle::records::list_newest_proposals,
        review::ReviewItem, transaction::load_log_state,
    },
    views::proposal::format_timestamp,
};

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ProposalListArgs {
    #[arg(long, value_enum, value_name = "STATUS")]
    pub status: Option<ProposalStatus>,
    /// List only proposals that await a decision, on the proposal or on its code
    #[arg(long, conflicts_with = "status")]
    pub awaiting: bool,
    #[command(flatten)]
    pub page: PageOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ProposalListOutput {
    pub page: Page<ProposalSummary>,
    #[serde(skip)]
    filter: ProposalListArgs,
    /// With `--awaiting`, the pending requests of other commands.
    #[serde(skip)]
    approval_requests: Vec<ReviewItem>,
    #[serde(skip)]
    awaiting_count: u64,
}

pub(super) fn execute(store: &Store, args: ProposalListArgs) -> Result<ProposalListOutput, Error> {
    let statuses: &[_] = if args.awaiting {
        &ProposalStatus::REVIEWABLE.map(Some)
    } else {
        &[args.status]
    };
    let mut items = list_newest_proposals(store, statuses, args.page)?;
    let next_cursor = args
        .page
        .truncate_items(&mut items)?
        .map(|summary| summary.number.to_string());
    Ok(ProposalListOutput {
        page: Page { items, next_cursor },
        awaiting_count: load_log_state(store)?.awaiting_count,
        approval_requests: if args.awaiting {
            list_pending_approvals(store, usize::MAX)?
        } else {
            Vec::new()
        },
        filter: args,
    })
}

pub(super) fn render(output: &ProposalListOutput) -> Vec<Block> {
    let mut blocks = Vec::new();
    if !output.page.items.is_empty() {
        blocks.push(render_summaries(&output.page.items));
    }
    if !output.approval_requests.is_empty() {
        blocks.push(render_approval_requests(&output.approval_requests));
    }
    if blocks.is_empty() {
        blocks.push(match output.filter.status {
            _ if output.filter.awaiting => Block::new_text("Nothing awaits review."),
            Some(status) => Block::new_text(format!("No proposal is {status}.")),
            None => Block::new_text("There are no proposals. `agents request` asks for an agent."),
        });
    }
    if output.awaiting_count > 0 {
        blocks.push(Block::new_dim_text(format!(
            "{} to review: /review in the chat, or `proposals show ID`.",
            format_thousands(output.awaiting_count)
        )));
    }
    blocks.extend(output.page.render_truncation_note("proposals list"));
    blocks
}

fn render_summaries(summaries: &[ProposalSummary]) -> Block {
    let build_row = |summary: &ProposalSummary| {
        [
            abbreviate_hash(&summary.proposal_id.to_string()).to_owned(),
            summary.agent_id.clone(),
            summary.status.to_string(),
            summary.submitted_by.clone(),
            format_timestamp(summary.submitted_at),
        ]
    };
    Block::Table(
        Table::new(["ID", "Agent", "Status", "From", "When (UTC)"])
            .with_rows(summaries.iter().map(build_row)),
    )
}

fn render_approval_requests(requests: &[ReviewItem]) -> Block {
    let build_row = |item: &ReviewItem| {
        [
            item.id.clone(),
            item.title.clone(),
            format!("{} show {}", item.command, item.id),
        ]
    };
    Block::Table(Table::new(["ID", "Title", "Command"]).with_rows(requests.iter().map(build_row)))
}
