//! Agent Forge: generates a valid proposal for a capability gap. It infers a draft from the
//! samples, which a language model may refine if no sample is confidential.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::proposal::{
    AgentCapability, AgentDefinition, BUILT_IN_AGENTS, CollaborationProtocol, PROPOSAL_SCHEMA,
    Proposal,
    event::GAP_DETECTED,
    example_generator::infer_schema,
    gap::{CapabilityGap, RequiredCapability, to_camel_case},
    redaction::SAMPLE_FIELD_PREFIX,
};
use adam_render::format::capitalize_first;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Agent, AgentContext, AgentSkill, PromptedModel, extract_code_block};
use crate::llm::{ChatPrompt, LlmSession, truncate_to_tokens};

const MAX_ATTEMPTS: usize = 3;
/// The context window divided by this is the unit in which the prompt is budgeted: three units for
/// the draft, and one for each other part. A heuristic.
const CONTEXT_DIVISOR: usize = 10;
// Limits on the user's text that is copied into a proposal.
const MAX_NAME_CHARS: usize = 100;
const MAX_TASK_CHARS: usize = 900;
const MAX_FIELD_NAME_BYTES: usize = 200;

pub struct Forge<'a> {
    /// Its system prompt is `prompts/forge.md`.
    pub model: Option<PromptedModel<'a>>,
    pub context: AgentContext,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ProposalRequest {
    #[schemars(with = "Value")]
    pub gap: CapabilityGap,
    /// The inputs that failed.
    pub inputs: Vec<Value>,
    /// What the outputs should be like, if that is known.
    pub outputs: Vec<Value>,
    /// The proposals behind the deployed agents.
    #[schemars(with = "Vec<Value>")]
    pub existing: Vec<Proposal>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GeneratedProposal {
    #[schemars(with = "Value")]
    pub proposal: Proposal,
    /// How it was arrived at.
    pub method: String,
}

impl Agent for Forge<'_> {
    type Input = ProposalRequest;
    type Output = GeneratedProposal;

    const NAME: &'static str = "AgentForge";
    const DESCRIPTION: &'static str = "Turns a capability gap into a proposal for an agent.";

    fn list_skills() -> Vec<AgentSkill> {
        vec![AgentSkill::new::<ProposalRequest, GeneratedProposal>(
            "propose_agent",
            "Writes a proposal from the evidence of a gap.",
        )]
    }

    fn set_context(&mut self, context: AgentContext) {
        self.context = context;
    }

    fn get_context(&self) -> &AgentContext {
        &self.context
    }

    fn execute_skill(
        &self,
        proposal_request: &ProposalRequest,
    ) -> Result<GeneratedProposal, Error> {
        let build_output = |specification: Value, method: String| {
            Ok(GeneratedProposal {
                proposal: self.build_proposal(specification, &proposal_request.gap)?,
                method,
            })
        };
        if let Some(responsible_agent) = proposal_request.find_responsible_agent() {
            return build_output(
                responsible_agent.to_specification(),
                "a new version of the agent that fails".to_owned(),
            );
        }
        let draft = proposal_request.draft_specification();
        let inference_method = if proposal_request.inputs.is_empty() {
            "made from the request alone"
        } else {
            "inferred from the samples"
        };
        match self.model.as_ref().map(
            |PromptedModel {
                 session,
                 system_prompt,
             }| {
                (
                    session,
                    self.refine_with_model(session, system_prompt, proposal_request, &draft),
                )
            },
        ) {
            None => build_output(draft, inference_method.to_owned()),
            Some((session, Ok(proposal))) => Ok(GeneratedProposal {
                proposal,
                method: format!("written by {}", session.settings.model),
            }),
            Some((_, Err(Error::Cancelled))) => Err(Error::Cancelled),
            Some((_, Err(error))) => {
                build_output(draft, format!("{inference_method}, since {error}"))
            }
        }
    }

    fn validate_output(&self, generated: &GeneratedProposal) -> Result<(), Diagnostic> {
        Proposal::validate_document(generated.proposal.get_document().clone())
            .map(drop)
            .map_err(|diagnostics| Diagnostic::new(Error::Input(diagnostics).to_string()))
    }
}

impl Forge<'_> {
    /// Adds the provenance metadata, which the model may not write, to `specification` and
    /// validates the result.
    fn build_proposal(
        &self,
        specification: Value,
        gap: &CapabilityGap,
    ) -> Result<Proposal, Vec<Diagnostic>> {
        let trigger = json!({
            "eventId": gap.gap_id,
            "eventType": GAP_DETECTED,
            "need": gap.requirement,
            "failures": gap.evidence.len(),
        });
        let mut document = json!({
            "$schema": PROPOSAL_SCHEMA["$schema"],
            "$id": PROPOSAL_SCHEMA["$id"],
            "proposalMetadata": {
                "proposalID": gap.gap_id,
                "timestamp": self.context.timestamp,
                "originatingAgent": Self::NAME,
                "triggeringEvent": trigger,
            },
            "collaborationProtocol": {},
        });
        for section in [
            "agentDefinition",
            "capabilityManifest",
            "collaborationProtocol",
            "dataRequirements",
        ] {
            specification
                .get(section)
                .inspect(|&value| document[section] = value.clone());
        }
        Proposal::validate_document(document)
    }

    fn refine_with_model(
        &self,
        session: &LlmSession,
        system_prompt: &str,
        proposal_request: &ProposalRequest,
        draft: &Value,
    ) -> Result<Proposal, Error> {
        let token_budget = session.settings.context_tokens / CONTEXT_DIVISOR;
        let join_truncated =
            |lines: Vec<String>| truncate_to_tokens(&lines.join("\n"), token_budget);
        let request = format!(
            "The task: {}.\n\nEvidence:\n{}\n\nSamples:\n{}\n\nExisting agents:\n{}\n\nDraft:\n{}",
            proposal_request.gap.requirement.describe_task(),
            join_truncated(
                proposal_request
                    .gap
                    .evidence
                    .iter()
                    .filter(|failure| !failure.is_confidential())
                    .map(|failure| format!("{}: {}", failure.subject, failure.error))
                    .collect()
            ),
            join_truncated(
                proposal_request
                    .inputs
                    .iter()
                    .map(Value::to_string)
                    .collect()
            ),
            join_truncated(
                proposal_request
                    .existing
                    .iter()
                    .map(|other| format!("{}: {}", other.agent.agent_id, other.agent.description))
                    .collect()
            ),
            truncate_to_tokens(&draft.to_string(), 3 * token_budget),
        );
        let mut prompt = ChatPrompt::new(system_prompt.to_owned(), &request);
        for _ in 0..MAX_ATTEMPTS {
            let reply = session.request_completion(&prompt, &mut |_| {})?;
            match self.parse_model_proposal(
                extract_code_block(&reply.text),
                proposal_request,
                draft,
            ) {
                Ok(proposal) => return Ok(proposal),
                Err(diagnostics) => {
                    prompt.add_reply(&reply);
                    prompt.add_user_message(&format!(
                        "That has errors. Reply with the complete corrected JSON.\n{}",
                        truncate_to_tokens(&Error::Input(diagnostics).to_string(), token_budget)
                    ));
                }
            }
        }
        Err(session.build_error(&format!("none of its {MAX_ATTEMPTS} proposals was valid")))
    }

    fn parse_model_proposal(
        &self,
        reply: &str,
        proposal_request: &ProposalRequest,
        draft: &Value,
    ) -> Result<Proposal, Vec<Diagnostic>> {
        let mut specification: Value = serde_json::from_str(reply)
            .map_err(|error| vec![Diagnostic::new(format!("this is not JSON: {error}"))])?;
        // Adam calls this capability itself, so the draft's definition overrides the model's.
        if let (Some(manifest), false) = (
            specification
                .get_mut("capabilityManifest")
                .and_then(Value::as_array_mut),
            matches!(
                proposal_request.gap.requirement,
                RequiredCapability::Other(_)
            ),
        ) {
            let required_capability = &draft["capabilityManifest"][0];
            manifest.retain(|capability| {
                capability["capabilityName"] != required_capability["capabilityName"]
            });
            manifest.insert(0, required_capability.clone());
        }
        let proposal = self.build_proposal(specification, &proposal_request.gap)?;
        match proposal_request.is_agent_id_taken(&proposal.agent.agent_id) {
            true => Err(vec![Diagnostic::new(
                "`agentId` is that of an existing agent",
            )]),
            false => Ok(proposal),
        }
    }
}

impl ProposalRequest {
    /// Returns the proposal of the deployed agent that already covers the gap's requirement.
    pub fn find_responsible_agent(&self) -> Option<&Proposal> {
        self.existing
            .iter()
            .find(|proposal| match &self.gap.requirement {
                RequiredCapability::Repair { agent, .. } => proposal.agent.agent_id == *agent,
                RequiredCapability::Other(_) => false,
                need => proposal
                    .find_capability(&need.to_capability_name())
                    .is_some(),
            })
    }

    fn is_agent_id_taken(&self, agent_id: &str) -> bool {
        BUILT_IN_AGENTS.contains(&agent_id)
            || self
                .existing
                .iter()
                .any(|other| other.agent.agent_id.eq_ignore_ascii_case(agent_id))
    }

    fn draft_specification(&self) -> Value {
        let need = &self.gap.requirement;
        let task = self.gap.requirement.describe_task();
        let build_string_schema = |key: &str| {
            json!({
                "type": "object",
                "properties": { key: { "type": "string" } },
                "required": [key],
            })
        };
        let infer_schema_or = |values: &[Value], default_schema: Value| {
            if values.is_empty() {
                default_schema
            } else {
                infer_schema(&values.iter().collect::<Vec<_>>())
            }
        };
        let (stem, use_condition, rules, input_schema, output_schema) = match need {
            RequiredCapability::Reader(media) => (
                format!("{media:?}Reader"),
                format!("a table is given as {}", media.get_media_type()),
                "Give one flat record for each row, in order, with every value as it is in the \
                 file. Other files will have other fields. Name in leftOut anything that is not \
                 in the records.",
                build_string_schema("text"),
                self.build_table_schema(),
            ),
            RequiredCapability::Mapping => (
                "HoldingMapper".to_owned(),
                "a portfolio has holdings that Adam cannot price".to_owned(),
                "Give a record for each holding that you are sure of, with one of the given \
                 variables. Leave the others out.",
                infer_schema_or(&self.inputs, json!({ "type": "object" })),
                infer_schema_or(
                    &[json!({ "records": [{ "name": "", "variable": "" }] })],
                    Value::Null,
                ),
            ),
            RequiredCapability::Answer(topic) => (
                to_camel_case(topic),
                "Adam does not understand such a request".to_owned(),
                "Answer in a sentence or two, with every figure computed.",
                build_string_schema("request"),
                build_string_schema("answer"),
            ),
            RequiredCapability::Other(subject)
            | RequiredCapability::Repair { agent: subject, .. } => (
                to_camel_case(subject),
                "that is asked for".to_owned(),
                "Compute the output from the input.",
                infer_schema_or(&self.inputs, build_string_schema("request")),
                infer_schema_or(&self.outputs, build_string_schema("answer")),
            ),
        };
        let stem = if stem.starts_with(|c: char| c.is_ascii_uppercase()) {
            stem
        } else {
            format!("Task{stem}")
        };
        let ids = (1..).map(|number| {
            if number == 1 {
                format!("{stem}Agent")
            } else {
                format!("{stem}{number}Agent")
            }
        });
        let agent = AgentDefinition {
            agent_id: ids
                .into_iter()
                .find(|id| !self.is_agent_id_taken(id))
                .unwrap_or_default(),
            agent_name: match need {
                RequiredCapability::Reader(media) => format!("{} reader", media.get_label()),
                _ => capitalize_first(&task.chars().take(MAX_NAME_CHARS).collect::<String>()),
            },
            description: format!(
                "An agent to {}.",
                task.chars().take(MAX_TASK_CHARS).collect::<String>()
            ),
            instructions: format!(
                "{}. {rules} Invent nothing, and refuse an unusable input with the reason.",
                capitalize_first(&task)
            ),
        };
        let capability = AgentCapability {
            name: need.to_capability_name(),
            description: format!("Tool to {task}. Use when {use_condition}."),
            input_schema,
            output_schema,
        };
        json!({
            "agentDefinition": agent,
            "capabilityManifest": [capability],
            "collaborationProtocol": CollaborationProtocol::default(),
        })
    }

    /// Builds a reader's output schema. The samples' fields are described but not required, so that
    /// other files of the same format also validate.
    fn build_table_schema(&self) -> Value {
        const MAX_DESCRIBED_FIELDS: usize = 40;
        /// Records per output used for type inference; a heuristic bound on inference time.
        const MAX_SAMPLED_RECORDS: usize = 1000;
        let records: Vec<&Value> = self
            .outputs
            .iter()
            .filter_map(|output| output["records"].as_array())
            .flat_map(|records| records.iter().take(MAX_SAMPLED_RECORDS))
            .collect();
        let cell = json!({ "$ref": "#/$defs/cell" });
        let describe_field = |(name, field_schema): (&String, &Value)| {
            (
                name.clone(),
                json!({
                    "$ref": cell["$ref"],
                    "description": format!("{SAMPLE_FIELD_PREFIX}{}", field_schema["type"]).replace('"', ""),
                }),
            )
        };
        let fields: Value = infer_schema(&records)["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| name.len() <= MAX_FIELD_NAME_BYTES)
            .take(MAX_DESCRIBED_FIELDS)
            .map(describe_field)
            .collect();
        json!({
            "type": "object",
            "properties": {
                "records": {
                    "type": "array",
                    "minItems": 1,
                    "items": {
                        "type": "object",
                        "properties": fields,
                        "additionalProperties": cell,
                    },
                },
                "leftOut": { "type": "array", "items": { "type": "string" } },
            },
            "required": ["records"],
            "$defs": {
                "cell": { "title": "cell", "type": ["string", "number", "boolean", "null"] },
            },
        })
    }
}
