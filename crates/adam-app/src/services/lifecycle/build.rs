//! Builds an approved proposal into a tested artefact.

use std::cell::RefCell;

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::lifecycle::{AgentTestOutcome, BuildAttempt, ProposalRecord, ProposalStatus},
};
use adam_storage::workspace::{AgentRuntime, BlobKind, Config};
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    agents::{
        Agent, PromptedModel,
        alchemist::{
            Alchemist, CodeOutcome, CodeRequest, TestHarness,
            test_suite::{AgentTestSuite, InputSample, SignatureCheck},
        },
    },
    context::CommandContext,
    engine::Engine,
    llm::LlmObserver,
    sandbox::{CodeLocation, Sandbox},
    services::{
        lifecycle::{
            deployment::{
                EMBEDDED_URI_PREFIX, ORCHESTRATOR_NAME, deploy_agent, get_post_approval_status,
            },
            monitor::{SampleInput, load_sample_inputs},
            queue::{EventDelivery, discard_delivery},
            records::{find_proposal, load_proposal_record, require_idle_status},
        },
        llm::open_llm_session,
        transaction::{Transaction, get_actor, run_transaction},
    },
};

/// Tests code for one proposal, in the runtime that `agents.runtime` configures.
struct BuildHarness<'a> {
    context: &'a CommandContext,
    config: &'a Config,
    record: &'a ProposalRecord,
    samples: Vec<InputSample>,
    /// The user who supplied the code, or `None` if the Alchemist generated it.
    supplier: Option<AuditActor>,
    /// The artefact built from the last code that passed the tests.
    artefact: RefCell<Option<String>>,
}

impl<'a> BuildHarness<'a> {
    fn new(
        context: &'a CommandContext,
        config: &'a Config,
        record: &'a ProposalRecord,
        supplier: Option<AuditActor>,
        model_host: Option<&str>,
    ) -> Self {
        let inputs = load_sample_inputs(&context.engine.workspace, &record.evidence).into_iter();
        // The language model may have renamed the single capability that the samples belong to.
        let resolve_capability = |name: &str| {
            record
                .proposal
                .find_capability(name)
                .unwrap_or(&record.proposal.capabilities[0])
                .name
                .clone()
        };
        let samples = inputs
            .map(|SampleInput { evidence, input }| InputSample {
                name: evidence.subject.clone(),
                capability: resolve_capability(&evidence.capability),
                input,
                expected: evidence.expected.clone(),
                can_send: model_host.is_some_and(|host| record.can_send_sample(evidence, host)),
            })
            .collect();
        Self {
            context,
            config,
            record,
            samples,
            supplier,
            artefact: RefCell::default(),
        }
    }

    /// Tests `code` without storing the attempt.
    fn run_tests(&self, origin: &str, code: &str) -> Result<BuildAttempt, Error> {
        let context = self.context;
        let proposal = &self.record.proposal;
        limits::CODE_BYTES.check_amount(code.len() as u64)?;
        context.report_status(format!("Testing {}", proposal.agent.agent_id));
        let sandbox = create_sandbox(&context.engine, self.config);
        let hash = context.engine.workspace.store_blob(BlobKind::Code, code)?;
        let test_suite = AgentTestSuite {
            sandbox: &sandbox,
            proposal,
            samples: &self.samples,
            progress: context,
        };
        let SignatureCheck {
            test_result: inspection,
            has_examples,
        } = test_suite.check_signatures(code)?;
        let mut attempt = BuildAttempt {
            origin: origin.to_owned(),
            supplier: self.supplier.clone(),
            code: hash,
            test_results: vec![inspection],
        };
        if attempt.test_results[0].outcome == AgentTestOutcome::Passed {
            let image = (self.config.agents.runtime != AgentRuntime::Embedded)
                .then(|| sandbox.get_container_client().build_image(code, context))
                .transpose()?;
            attempt.test_results.extend(
                test_suite.run_tests(
                    image
                        .as_deref()
                        .map_or(CodeLocation::Embedded(code), CodeLocation::Image),
                    has_examples,
                )?,
            );
            self.artefact.replace(match image {
                _ if !attempt.has_passed() => None,
                Some(image) => Some(sandbox.get_container_client().push_image(
                    &image,
                    &proposal.agent.agent_id,
                    context,
                )?),
                None => Some(format!("{EMBEDDED_URI_PREFIX}{}", attempt.code)),
            });
        }
        Ok(attempt)
    }

    /// Records `attempt`, and advances the proposal's status if it passed.
    fn record_attempt(
        &self,
        transaction: &mut Transaction,
        mut record: ProposalRecord,
        attempt: &BuildAttempt,
    ) -> Result<ProposalRecord, Error> {
        let (status, action) = match attempt.has_passed() {
            true if record.proposal.has_access() => {
                (ProposalStatus::PendingCodeReview, "code.passed")
            }
            true => (get_post_approval_status(self.config), "code.passed"),
            false if self.supplier.is_some() => (ProposalStatus::AwaitingCode, "code.failed"),
            false => (record.status, "code.failed"),
        };
        record.add_attempt(attempt.clone());
        record.artefact = self
            .artefact
            .borrow()
            .clone()
            .filter(|_| attempt.has_passed());
        record.stop_reason = None;
        let actor = self
            .supplier
            .clone()
            .unwrap_or(AuditActor::from_agent(Alchemist::NAME));
        let audit_entry = PendingAuditEntry::new(
            actor,
            action,
            record.proposal.id,
            format!(
                "by {}, as {}",
                attempt.origin,
                record.artefact.as_ref().unwrap_or(&attempt.code)
            ),
        );
        transaction
            .set_proposal_status(&mut record, status, audit_entry)
            .map(|()| record)
    }
}

impl TestHarness for BuildHarness<'_> {
    /// Tests `code` and stores the attempt at once, so that a reviewer can follow the build.
    fn test_code(&self, origin: &str, code: &str) -> Result<BuildAttempt, Error> {
        let attempt = self.run_tests(origin, code)?;
        run_transaction(self.context, |transaction| {
            self.record_attempt(
                transaction,
                reload_proposal(&self.context.engine, self.record)?,
                &attempt,
            )
        })?;
        Ok(attempt)
    }
}

pub(crate) fn create_sandbox<'a>(engine: &'a Engine, config: &'a Config) -> Sandbox<'a> {
    Sandbox {
        program: &engine.program,
        config,
    }
}

fn reload_proposal(engine: &Engine, record: &ProposalRecord) -> Result<ProposalRecord, Error> {
    find_proposal(engine, &record.proposal.id.to_string())
}

/// Runs the step that the proposal's status requires. Only the holder of the builder's lock
/// advances a proposal from `approved` or `deploying`, so an interrupted step is safely
/// repeated.
pub(crate) fn handle_build_event(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    let config = context.engine.workspace.load_config()?;
    let record = Uuid::deserialize(&delivery.event.data["proposalID"])
        .ok()
        .map(|id| load_proposal_record(&context.engine.store, id))
        .transpose()?
        .flatten();
    let Some(record) = record.filter(|record| {
        matches!(
            record.status,
            ProposalStatus::Approved | ProposalStatus::Deploying
        )
    }) else {
        return discard_delivery(context, delivery);
    };
    let (actor, outcome) = match record.status {
        ProposalStatus::Approved => (
            Alchemist::NAME,
            generate_agent_code(context, &record, &config),
        ),
        _ => (
            ORCHESTRATOR_NAME,
            deploy_agent(context, &record, &config).map(|()| None),
        ),
    };
    let (status, action, reason) = match outcome {
        Ok(None) => return discard_delivery(context, delivery),
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Ok(Some(reason)) => (ProposalStatus::AwaitingCode, "code.awaited", reason),
        Err(error) => (ProposalStatus::Failed, "build.failed", error.to_string()),
    };
    run_transaction(context, |transaction| {
        let mut record = ProposalRecord {
            stop_reason: Some(reason.clone()),
            ..reload_proposal(&context.engine, &record)?
        };
        transaction.acknowledge_delivery(delivery);
        let audit_entry = PendingAuditEntry::new(
            AuditActor::from_agent(actor),
            action,
            record.proposal.id,
            &reason,
        );
        transaction.set_proposal_status(&mut record, status, audit_entry)
    })
}

/// Has the Alchemist generate the code. Returns the reason if it must be written manually
/// instead.
fn generate_agent_code(
    context: &CommandContext,
    record: &ProposalRecord,
    config: &Config,
) -> Result<Option<String>, Error> {
    context.report_status(format!(
        "{} is writing {}",
        Alchemist::NAME,
        record.proposal.agent.agent_id
    ));
    let session = open_llm_session(context)?;
    let host = session
        .as_ref()
        .map(|session| session.settings.format_host());
    let harness = BuildHarness::new(context, config, record, None, host.as_deref());
    // The proposal names the fields of every sample, including samples that have been deleted.
    let can_send_all = host.is_some_and(|host| {
        record
            .evidence
            .iter()
            .all(|evidence| record.can_send_sample(evidence, &host))
    });
    let proposal = record.proposal.clone();
    let alchemist = Alchemist {
        model: session
            .as_ref()
            .zip(Some(
                context.engine.workspace.load_prompt_text("alchemist.md")?,
            ))
            .map(|(session, system_prompt)| PromptedModel {
                session,
                system_prompt,
            }),
        harness: &harness,
        context: context.build_agent_context(&record.proposal.agent.description),
    };
    Ok(
        match alchemist.execute_validated(&CodeRequest {
            proposal: if can_send_all {
                proposal
            } else {
                proposal.redact_user_data()
            },
            samples: harness.samples.clone(),
            max_attempts: config.agents.attempts,
        })? {
            CodeOutcome::Passed(_) => None,
            CodeOutcome::NeedsManualCode(reason) => Some(reason),
        },
    )
}

/// Runs user-supplied `code` through the same tests as the Alchemist's.
pub(crate) fn submit_agent_code(
    context: &CommandContext,
    id: &str,
    code: &str,
) -> Result<ProposalRecord, Error> {
    let config = context.engine.workspace.load_config()?;
    let record = require_idle_status(find_proposal(&context.engine, id)?)?;
    let actor = get_actor(&context.engine);
    let harness = BuildHarness::new(context, &config, &record, Some(actor.clone()), None);
    let attempt = harness.run_tests(&actor.name, code)?;
    let record = run_transaction(context, |transaction| {
        harness.record_attempt(
            transaction,
            require_idle_status(reload_proposal(&context.engine, &record)?)?,
            &attempt,
        )
    })?;
    let failures: Vec<Diagnostic> = attempt
        .iter_failures()
        .map(|test_result| {
            Diagnostic::new(format!(
                "the test \"{}\" failed: {}",
                test_result.name, test_result.detail
            ))
        })
        .collect();
    if failures.is_empty() {
        Ok(record)
    } else {
        Err(failures.into())
    }
}
