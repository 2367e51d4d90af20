//! Generates a proposal from a capability gap or a user's request.

use adam_core::error::Error;
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{
        Proposal,
        gap::{CapabilityGap, FailureEvidence, RequiredCapability},
        lifecycle::ProposalRecord,
    },
};
use adam_storage::workspace::Config;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    agents::{
        Agent, PromptedModel,
        alchemist::templates,
        forge::{Forge, GeneratedProposal, ProposalRequest},
    },
    context::CommandContext,
    llm::LlmObserver,
    sandbox::CodeLocation,
    services::{
        lifecycle::{
            agent_directory::{load_agent_listings, load_deployed_proposal},
            build::create_sandbox,
            monitor::load_sample_inputs,
            queue::EventDelivery,
        },
        llm::open_llm_session,
        transaction::{Transaction, run_transaction},
    },
};

pub(crate) fn handle_gap_event(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    let gap = CapabilityGap::deserialize(&delivery.event.data)
        .map_err(|cause| Error::from_cause("the stored capability gap is corrupt", cause))?;
    let requirement = gap.requirement.clone();
    let id = gap.gap_id;
    let generated = generate_proposal(context, gap, Vec::new());
    run_transaction(context, |transaction| {
        transaction.acknowledge_delivery(delivery);
        match &generated {
            Ok(draft) => draft
                .submit_for_review(transaction, AuditActor::from_agent(Forge::NAME))
                .map(drop),
            // Retrying evidence that yields no valid proposal cannot succeed, and would block
            // the queue.
            Err(error @ Error::Input(_)) => {
                transaction.set_gap(&requirement, None)?;
                transaction.append_audit_entry(PendingAuditEntry::new(
                    AuditActor::from_agent(Forge::NAME),
                    "gap.dropped",
                    id,
                    error,
                ))
            }
            Err(error) => Err(error.clone()),
        }
    })
}

/// A generated proposal that has not been submitted yet.
pub(crate) struct ProposalDraft {
    pub proposal: Proposal,
    /// How the proposal was generated.
    pub method: String,
    /// For a new version of an agent, includes the previous version's, as regression tests.
    pub evidence: Vec<FailureEvidence>,
}

impl ProposalDraft {
    pub fn submit_for_review(
        &self,
        transaction: &mut Transaction,
        actor: AuditActor,
    ) -> Result<ProposalRecord, Error> {
        let method = format!(", {}", self.method);
        transaction.submit_proposal(&self.proposal, self.evidence.clone(), actor, &method)
    }
}

/// Runs the built-in reader for `requirement`, if there is one, and returns its successful outputs.
fn compute_reader_outputs(
    context: &CommandContext,
    config: &Config,
    requirement: &RequiredCapability,
    inputs: &[Value],
) -> Result<Vec<Value>, Error> {
    let mut outputs = Vec::new();
    if let RequiredCapability::Reader(media) = *requirement
        && let Some(code) = templates::get_reader_source(media)
    {
        for input in inputs {
            let result = create_sandbox(&context.engine, config).call_without_access(
                CodeLocation::Embedded(&code),
                &requirement.to_capability_name(),
                input,
                context,
            )?;
            outputs.extend(result.ok());
        }
    }
    Ok(outputs)
}

/// Has the Forge write a proposal for `gap`. `outputs` are examples of the expected output.
pub(crate) fn generate_proposal(
    context: &CommandContext,
    gap: CapabilityGap,
    mut outputs: Vec<Value>,
) -> Result<ProposalDraft, Error> {
    context.report_status(format!("{} is writing a proposal", Forge::NAME));
    let config = context
        .engine
        .workspace
        .load_config()
        .map_err(Error::Failed)?;
    let inputs: Vec<Value> = load_sample_inputs(&context.engine.workspace, &gap.evidence)
        .into_iter()
        .map(|sample| sample.input)
        .collect();
    outputs.extend(compute_reader_outputs(
        context,
        &config,
        &gap.requirement,
        &inputs,
    )?);
    let deployed = load_agent_listings(&context.engine.store)?
        .iter()
        .map(|listing| load_deployed_proposal(&context.engine.store, listing))
        .collect::<Result<Vec<_>, _>>()?;
    let forge_request = ProposalRequest {
        gap,
        inputs,
        outputs,
        existing: deployed
            .iter()
            .map(|record| record.proposal.clone())
            .collect(),
    };
    let previous_evidence = deployed
        .into_iter()
        .filter(|record| Some(&record.proposal) == forge_request.find_responsible_agent())
        .flat_map(|record| record.evidence);
    let evidence = previous_evidence
        .chain(forge_request.gap.evidence.clone())
        .collect();
    // The draft is inferred from the samples, so a language model cannot improve it without
    // receiving them.
    let is_confidential = forge_request
        .gap
        .evidence
        .iter()
        .any(FailureEvidence::has_confidential_sample);
    let session = if is_confidential {
        None
    } else {
        open_llm_session(context)?
    };
    let model = session
        .as_ref()
        .zip(Some(
            context
                .engine
                .workspace
                .load_prompt_text("forge.md")
                .map_err(Error::Failed)?,
        ))
        .map(|(session, system_prompt)| PromptedModel {
            session,
            system_prompt,
        });
    let forge = Forge {
        model,
        context: context.build_agent_context(&forge_request.gap.requirement.describe_task()),
    };
    let GeneratedProposal { proposal, method } = forge.execute_validated(&forge_request)?;
    Ok(ProposalDraft {
        proposal,
        method,
        evidence,
    })
}
