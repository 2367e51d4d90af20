//! Deploys a tested artefact to the agent directory.

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{
        directory::{AgentListing, AgentVersion},
        event,
        lifecycle::{ProposalRecord, ProposalStatus},
    },
};
use adam_storage::{
    store::Store,
    workspace::{BlobKind, Config},
};

use crate::{
    context::CommandContext,
    services::{
        lifecycle::{agent_directory::load_agent_listing, build::create_sandbox},
        transaction::run_transaction,
    },
};

/// URI prefix of an artefact that runs in the embedded sandbox. The hash of the agent's code
/// follows it.
pub const EMBEDDED_URI_PREFIX: &str = "embedded@sha256:";

pub const ORCHESTRATOR_NAME: &str = "AgentOrchestrator";

/// Returns the status of a proposal whose code needs no further approval.
pub(crate) fn get_post_approval_status(config: &Config) -> ProposalStatus {
    match config.agents.deploy {
        true => ProposalStatus::Deploying,
        false => ProposalStatus::Tested,
    }
}

pub(crate) fn deploy_agent(
    context: &CommandContext,
    record: &ProposalRecord,
    config: &Config,
) -> Result<(), Error> {
    let artefact = record
        .artefact
        .clone()
        .ok_or_else(|| Diagnostic::new("the proposal has no artefact that passed the tests"))?;
    match artefact.strip_prefix(EMBEDDED_URI_PREFIX) {
        Some(hash) => context
            .engine
            .workspace
            .load_blob(BlobKind::Code, hash)
            .map(drop)?,
        None => create_sandbox(&context.engine, config)
            .get_container_client()
            .pull_image(&artefact, context)?,
    }
    run_transaction(context, |transaction| {
        let mut record = record.clone();
        let actor = AuditActor::from_agent(ORCHESTRATOR_NAME);
        let listing = build_updated_listing(
            &context.engine.store,
            &record,
            AgentVersion::new(&record.proposal, artefact.clone(), transaction.now),
        )?;
        transaction.put_agent_listing(&listing)?;
        transaction.publish_proposal_event(event::DEPLOYED, &record, &actor)?;
        let audit_entry = PendingAuditEntry::new(
            actor,
            "agent.deployed",
            record.proposal.id,
            format!(
                "{} version {}, {artefact}",
                listing.agent_id, listing.version
            ),
        );
        transaction.set_proposal_status(&mut record, ProposalStatus::Deployed, audit_entry)
    })
}

/// Returns the agent's listing with `version` appended. Fails if that would replace a version other
/// than the one that the reviewer approved replacing.
pub(crate) fn build_updated_listing(
    store: &Store,
    record: &ProposalRecord,
    version: AgentVersion,
) -> Result<AgentListing, Error> {
    let agent = &record.proposal.agent.agent_id;
    let build_conflict_error = || {
        Error::Refused(
            RefusalKind::Conflict,
            Diagnostic::new(format!(
                "{agent} has a deployed version that this proposal was not approved to replace"
            ))
            .with_hint("Submit the proposal again."),
        )
    };
    AgentListing::append_version(load_agent_listing(store, agent)?, record, version)
        .ok_or_else(build_conflict_error)
}
