//! `proposals share`: a user's consent to send a proposal's samples to the language model.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::abbreviate_hash,
    error::Error,
};
use adam_governance::{
    audit::PendingAuditEntry,
    proposal::lifecycle::{ProposalRecord, ProposalStatus, SampleConsent},
};
use adam_render::{Block, format::format_list};
use clap::Args;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    services::{
        lifecycle::{
            records::find_proposal,
            visible_proposal::{VisibleProposal, load_visible_proposal},
        },
        llm::load_llm_settings,
        transaction::{get_actor, run_transaction},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ShareSamplesArgs {
    #[arg(value_name = "PROPOSAL")]
    pub id: String,
    /// The files whose copies may be sent, as `proposals show` names them
    #[arg(value_name = "SAMPLE", required = true)]
    pub samples: Vec<String>,
    /// The language model's host, with its port if its URL has one
    #[arg(long, value_name = "HOST")]
    pub host: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ShareSamplesOutput {
    pub proposal: VisibleProposal,
    #[serde(skip)]
    sample_names: Vec<String>,
    #[serde(skip)]
    host: String,
}

pub(super) fn execute(
    context: &CommandContext,
    args: ShareSamplesArgs,
) -> Result<ShareSamplesOutput, Error> {
    let settings = load_llm_settings(&context.engine)?.ok_or_else(|| {
        Diagnostic::new("no language model is configured").with_hint("Set ADAM_LLM_URL first.")
    })?;
    let host = settings.format_host();
    if !args.host.eq_ignore_ascii_case(&host) {
        return Err(Diagnostic::new(format!(
            "--host is {}, but the language model is at {host}",
            quote_text(&args.host)
        ))
        .into());
    }
    let record = record_consent(context, &args, &host)?;
    Ok(ShareSamplesOutput {
        proposal: load_visible_proposal(context, record)?,
        sample_names: args.samples,
        host,
    })
}

pub(super) fn render(output: &ShareSamplesOutput) -> Vec<Block> {
    let record = &output.proposal.details.record;
    let subcommand = match record.status {
        ProposalStatus::PendingReview => "approve",
        _ => "retry",
    };
    vec![Block::new_text(format!(
        "{} will be sent to {} when the code is written: `proposals {subcommand} {}`.",
        format_list(&output.sample_names, usize::MAX),
        output.host,
        abbreviate_hash(&record.proposal.id.to_string())
    ))]
}

fn record_consent(
    context: &CommandContext,
    args: &ShareSamplesArgs,
    host: &str,
) -> Result<ProposalRecord, Error> {
    run_transaction(context, |transaction| {
        let mut record = find_proposal(&context.engine, &args.id)?;
        let status = record.status;
        if !status.is_open() {
            return Err(Diagnostic::new(format!(
                "the proposal is {status}, so no code will be written for it"
            ))
            .into());
        }
        for name in &args.samples {
            for sample in find_samples(&record, name)? {
                record.consents.insert(SampleConsent {
                    sample,
                    host: host.to_owned(),
                });
            }
        }
        let audit_entry = PendingAuditEntry::new(
            get_actor(&context.engine),
            "samples.shared",
            record.proposal.id,
            format!("{} with {host}", args.samples.join(", ")),
        );
        transaction.set_proposal_status(&mut record, status, audit_entry)?;
        Ok(record)
    })
}

/// Returns the hashes of the samples called `name`. A file that changed between failures has
/// several.
fn find_samples(record: &ProposalRecord, name: &str) -> Result<Vec<String>, Diagnostic> {
    let evidence_items = record.evidence.iter();
    let hashes: Vec<String> = evidence_items
        .clone()
        .filter(|evidence_item| evidence_item.get_sample_name() == Some(name))
        .filter_map(|evidence_item| evidence_item.sample.clone())
        .collect();
    if hashes.is_empty() {
        let names: IndexSet<&str> = evidence_items
            .filter_map(|evidence_item| evidence_item.get_sample_name())
            .collect();
        let hint = match names.is_empty() {
            true => "It has no samples.".to_owned(),
            false => format!("Its samples are {}.", format_list(names, usize::MAX)),
        };
        return Err(
            Diagnostic::new(format!("the proposal has no sample {}", quote_text(name)))
                .with_hint(hint),
        );
    }
    Ok(hashes)
}
