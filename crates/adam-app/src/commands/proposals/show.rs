//! `proposals show`: a proposal with its evidence, risks, code and test results.

use adam_core::{digest::abbreviate_hash, error::Error};
use adam_governance::proposal::lifecycle::ProposalStatus;
use adam_render::Block;
use schemars::JsonSchema;
use serde::Serialize;

use super::withheld_samples::{WithheldSamples, find_withheld_samples};
use crate::{
    context::CommandContext,
    services::lifecycle::{
        records::find_proposal,
        visible_proposal::{VisibleProposal, load_visible_proposal},
    },
    views::proposal::{build_review_pages, describe_status, join_review_pages},
};

/// Hex digits of the hash in the suggested commands; a heuristic balance of typing and collisions.
const SHOWN_HASH_DIGITS: usize = 16;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ProposalShowOutput {
    pub proposal: VisibleProposal,
    #[serde(skip)]
    withheld_samples: Option<WithheldSamples>,
}

pub(super) fn execute(context: &CommandContext, id: &str) -> Result<ProposalShowOutput, Error> {
    let proposal = load_visible_proposal(context, find_proposal(&context.engine, id)?)?;
    Ok(ProposalShowOutput {
        withheld_samples: find_withheld_samples(context, &proposal.details.record),
        proposal,
    })
}

pub(super) fn render(output: &ProposalShowOutput) -> Vec<Block> {
    let mut blocks = join_review_pages(build_review_pages(&output.proposal.details));
    blocks.push(Block::new_text(describe_next_step(&output.proposal)));
    blocks.extend(
        output
            .withheld_samples
            .iter()
            .map(WithheldSamples::render_note),
    );
    blocks
}

fn describe_next_step(proposal: &VisibleProposal) -> String {
    let record = &proposal.details.record;
    if !ProposalStatus::REVIEWABLE.contains(&record.status) {
        return describe_status(record);
    }
    let arguments = format!(
        "{} --hash {}",
        abbreviate_hash(&record.proposal.id.to_string()),
        &proposal.hash[..SHOWN_HASH_DIGITS]
    );
    format!(
        "To decide on this version: `proposals approve {arguments}`, or `proposals reject \
         {arguments} --reason TEXT`."
    )
}
