//! `agents deploy`: requests the deployment of a tested artefact.

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
};
use adam_governance::{
    audit::PendingAuditEntry,
    proposal::{
        directory::AgentVersion,
        lifecycle::{ProposalRecord, ProposalStatus},
    },
};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    commands::proposals::change::{ProposalChangeOutput, finish_change},
    context::CommandContext,
    services::{
        lifecycle::{deployment::build_updated_listing, records::find_proposal},
        transaction::{get_actor, run_transaction},
    },
    views::proposal::describe_status,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentDeployArgs {
    #[arg(value_name = "PROPOSAL")]
    pub proposal_id: String,
    /// Fail unless this is the proposal's agent
    #[arg(long = "agent", value_name = "AGENT")]
    pub agent_id: Option<String>,
    /// Fail unless this is the artefact that passed the tests
    #[arg(long = "image", value_name = "URI")]
    pub image_uri: Option<String>,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &AgentDeployArgs,
) -> Result<ProposalChangeOutput, Error> {
    let record = run_transaction(context, |transaction| {
        // The ID is in the request body, so an unknown one is an input error, not a missing
        // resource.
        let mut record = match find_proposal(&context.engine, &args.proposal_id) {
            Err(Error::Refused(_, diagnostic)) => return Err(diagnostic.into()),
            result => result?,
        };
        let artefact = resolve_artefact(&record, args)?;
        if record.status != ProposalStatus::Tested {
            let diagnostic = Diagnostic::new(describe_status(&record));
            return Err(Error::Refused(RefusalKind::Conflict, diagnostic));
        }
        // Detects a conflict now, so that it is reported to the caller.
        let version = AgentVersion::new(&record.proposal, artefact.clone(), transaction.now);
        build_updated_listing(&context.engine.store, &record, version)?;
        let audit_entry = PendingAuditEntry::new(
            get_actor(&context.engine),
            "deployment.requested",
            record.proposal.id,
            artefact,
        );
        transaction.set_proposal_status(&mut record, ProposalStatus::Deploying, audit_entry)?;
        Ok(record)
    })?;
    finish_change(context, record)
}

/// Returns the tested and approved artefact of `record`, if it is the one that `args` expects.
fn resolve_artefact(record: &ProposalRecord, args: &AgentDeployArgs) -> Result<String, Diagnostic> {
    let agent = &record.proposal.agent.agent_id;
    if args
        .agent_id
        .as_ref()
        .is_some_and(|expected| expected != agent)
    {
        return Err(Diagnostic::new(format!(
            "`agentId` is not the proposal's, which is {agent}"
        )));
    }
    let is_ready = matches!(
        record.status,
        ProposalStatus::Tested | ProposalStatus::Deploying | ProposalStatus::Deployed
    );
    let artefact = record
        .artefact
        .clone()
        .filter(|_| is_ready)
        .ok_or_else(|| {
            Diagnostic::new("the proposal has no artefact that is tested and approved")
                .with_hint(describe_status(record))
        })?;
    if args
        .image_uri
        .as_ref()
        .is_some_and(|expected| *expected != artefact)
    {
        return Err(
            Diagnostic::new("`imageUri` is not the artefact that passed the tests")
                .with_hint("Give the proposal's own `imageUri`."),
        );
    }
    Ok(artefact)
}
