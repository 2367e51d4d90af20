//! The output of every subcommand that changes a proposal's status.

use adam_core::error::Error;
use adam_governance::proposal::lifecycle::ProposalRecord;
use adam_render::Block;
use schemars::JsonSchema;
use serde::Serialize;

use super::withheld_samples::{WithheldSamples, find_withheld_samples};
use crate::{
    context::CommandContext,
    services::lifecycle::{
        queue::{drain_queues, has_background_workers},
        records::load_proposal_record,
        samples::release_samples,
        visible_proposal::{VisibleProposal, load_visible_proposal},
    },
    views::proposal::describe_status,
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ProposalChangeOutput {
    /// The proposal immediately after the change.
    pub proposal: VisibleProposal,
    /// The proposal after any build that the command ran.
    #[serde(skip)]
    latest_record: ProposalRecord,
    #[serde(skip)]
    withheld_samples: Option<WithheldSamples>,
}

/// Completes a change to `record`. Without background workers, the resulting build runs to
/// completion first.
pub(crate) fn finish_change(
    context: &CommandContext,
    record: ProposalRecord,
) -> Result<ProposalChangeOutput, Error> {
    release_samples(&context.engine, &record);
    let mut proposal = load_visible_proposal(context, record.clone())?;
    if let Err(error) = drain_queues(context) {
        context.emit_notice(Block::new_warning(format!(
            "The change is saved, but its queued work is deferred: {error}"
        )));
    }
    let mut latest_record = record;
    if !has_background_workers(&context.engine) {
        let id = latest_record.proposal.id;
        latest_record = load_proposal_record(&context.engine.store, id)?.unwrap_or(latest_record);
        proposal.latest_status = Some(latest_record.status);
    }
    Ok(ProposalChangeOutput {
        proposal,
        withheld_samples: find_withheld_samples(context, &latest_record),
        latest_record,
    })
}

pub(crate) fn render(output: &ProposalChangeOutput) -> Vec<Block> {
    let mut blocks = vec![Block::new_text(describe_status(&output.latest_record))];
    blocks.extend(
        output
            .withheld_samples
            .iter()
            .map(WithheldSamples::render_note),
    );
    blocks
}
