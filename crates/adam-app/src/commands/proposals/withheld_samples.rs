//! The samples of a proposal that the language model will not receive without `proposals share`.

use adam_core::digest::abbreviate_hash;
use adam_governance::proposal::lifecycle::{ProposalRecord, ProposalStatus};
use adam_render::{Block, format::format_command_line};
use indexmap::IndexSet;
use uuid::Uuid;

use crate::{
    context::CommandContext,
    services::{consent::can_see_user_data, llm::load_llm_settings},
};

#[derive(Debug)]
pub(crate) struct WithheldSamples {
    proposal_id: Uuid,
    /// The host of the configured language model.
    host: String,
    names: IndexSet<String>,
}

/// Returns the withheld samples, if there are any and the code has not been written yet.
pub(crate) fn find_withheld_samples(
    context: &CommandContext,
    record: &ProposalRecord,
) -> Option<WithheldSamples> {
    let is_unwritten = matches!(
        record.status,
        ProposalStatus::PendingReview | ProposalStatus::AwaitingCode
    );
    let settings = load_llm_settings(&context.engine).ok()?;
    let host = settings
        .filter(|_| is_unwritten && can_see_user_data(context))?
        .format_host();
    let names: IndexSet<String> = record
        .evidence
        .iter()
        .filter(|evidence| !record.can_send_sample(evidence, &host))
        .filter_map(|evidence| evidence.get_sample_name().map(str::to_owned))
        .collect();
    (!names.is_empty()).then_some(WithheldSamples {
        proposal_id: record.proposal.id,
        host,
        names,
    })
}

impl WithheldSamples {
    /// Renders the `proposals share` command that would send the samples.
    pub fn render_note(&self) -> Block {
        let id = self.proposal_id.to_string();
        let words: Vec<String> = ["proposals", "share", abbreviate_hash(&id)]
            .into_iter()
            .chain(self.names.iter().map(String::as_str))
            .chain(["--host", &self.host])
            .map(str::to_owned)
            .collect();
        Block::new_dim_text(format!(
            "The language model writes the code without seeing the samples. To send them to {}: \
             `{}`.",
            self.host,
            format_command_line(&words)
        ))
    }
}
