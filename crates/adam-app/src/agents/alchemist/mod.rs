//! Code Alchemist: generates tested code for an approved proposal.

pub mod templates;
pub mod test_suite;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::proposal::{
    Proposal,
    lifecycle::{AgentTestResult, BuildAttempt},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Agent, AgentContext, AgentSkill, PromptedModel, extract_code_block};
use crate::llm::{ChatPrompt, LlmSession, truncate_to_tokens};

/// The context window divided by this is the unit in which the prompt is budgeted: three units for
/// the proposal, two for the previous code, and one each for samples and failures. A heuristic.
const CONTEXT_DIVISOR: usize = 12;
const MAX_PROMPT_SAMPLES: usize = 2;

/// Tests candidate code and records each attempt.
pub trait TestHarness {
    fn test_code(&self, origin: &str, code: &str) -> Result<BuildAttempt, Error>;
}

pub struct Alchemist<'a> {
    /// Its system prompt is `prompts/alchemist.md`.
    pub model: Option<PromptedModel<'a>>,
    pub harness: &'a dyn TestHarness,
    pub context: AgentContext,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct CodeRequest {
    #[schemars(with = "Value")]
    pub proposal: Proposal,
    pub samples: Vec<test_suite::InputSample>,
    /// How many times the model may try.
    #[serde(rename = "attempts")]
    pub max_attempts: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CodeOutcome {
    Passed(BuildAttempt),
    /// Why a person must write it.
    #[serde(rename = "unwritten")]
    NeedsManualCode(String),
}

impl Agent for Alchemist<'_> {
    type Input = CodeRequest;
    type Output = CodeOutcome;

    const NAME: &'static str = "CodeAlchemist";
    const DESCRIPTION: &'static str =
        "Writes an approved agent in typed Python, and tests it in the sandbox.";

    fn list_skills() -> Vec<AgentSkill> {
        vec![AgentSkill::new::<CodeRequest, CodeOutcome>(
            "write_agent",
            "Writes, tests and repairs the code for a proposal.",
        )]
    }

    fn set_context(&mut self, context: AgentContext) {
        self.context = context;
    }

    fn get_context(&self) -> &AgentContext {
        &self.context
    }

    fn execute_skill(&self, request: &CodeRequest) -> Result<CodeOutcome, Error> {
        let reason = match &self.model {
            Some(PromptedModel {
                session,
                system_prompt,
            }) => match self.generate_with_model(session, system_prompt, request)? {
                CodeOutcome::NeedsManualCode(reason) => reason,
                passed => return Ok(passed),
            },
            None => "There is no language model to write it.".to_owned(),
        };
        Ok(
            match templates::generate_reader_code(&request.proposal)
                .map(|code| self.harness.test_code(templates::BUILT_IN_ORIGIN, &code))
                .transpose()?
            {
                Some(attempt) if attempt.has_passed() => CodeOutcome::Passed(attempt),
                Some(_) => CodeOutcome::NeedsManualCode(format!(
                    "{reason} Adam's own reader failed the tests."
                )),
                None => CodeOutcome::NeedsManualCode(reason),
            },
        )
    }

    fn validate_output(&self, outcome: &CodeOutcome) -> Result<(), Diagnostic> {
        match outcome {
            CodeOutcome::Passed(attempt)
                if attempt.test_results.is_empty() || !attempt.has_passed() =>
            {
                Err(Diagnostic::new("the code has not passed its tests"))
            }
            _ => Ok(()),
        }
    }
}

impl CodeRequest {
    /// Formats a failed test for the language model, omitting the detail if it may quote a
    /// confidential sample.
    fn describe_failure(&self, test_result: &AgentTestResult) -> String {
        let is_withheld =
            |sample: &&test_suite::InputSample| !sample.can_send && sample.is_input_of(test_result);
        match self.samples.iter().find(is_withheld) {
            Some(sample) => format!(
                "- {} failed on a real input that you cannot be shown. Handle more layouts, find \
                 every record, and raise ValueError only for an unusable input.",
                sample.capability
            ),
            None => format!("- {}: {}", test_result.name, test_result.detail),
        }
    }
}

impl Alchemist<'_> {
    /// Asks the model for code up to `max_attempts` times. Each retry uses a new prompt with only
    /// the previous code and its failures, so that the prompt does not grow.
    fn generate_with_model(
        &self,
        session: &LlmSession,
        system_prompt: &str,
        request: &CodeRequest,
    ) -> Result<CodeOutcome, Error> {
        let token_budget = session.settings.context_tokens / CONTEXT_DIVISOR;
        let samples: Vec<String> = request
            .samples
            .iter()
            .filter(|sample| sample.can_send)
            .take(MAX_PROMPT_SAMPLES)
            .map(|sample| {
                truncate_to_tokens(&sample.input.to_string(), token_budget / MAX_PROMPT_SAMPLES)
            })
            .collect();
        let task = format!(
            "Proposal:\n{}\n\nSample inputs:\n{}",
            truncate_to_tokens(
                &request.proposal.to_specification().to_string(),
                3 * token_budget
            ),
            samples.join("\n")
        );
        let mut starting_code = format!(
            "Outline:\n```python\n{}```",
            templates::generate_skeleton(&request.proposal)
        );
        for _ in 0..request.max_attempts {
            let reply = match session.request_completion(
                &ChatPrompt::new(
                    system_prompt.to_owned(),
                    &format!("{task}\n\n{starting_code}"),
                ),
                &mut |_| {},
            ) {
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => {
                    return Ok(CodeOutcome::NeedsManualCode(
                        adam_render::format::capitalize_first(&error.to_string()),
                    ));
                }
                Ok(reply) => reply,
            };
            let code = extract_code_block(&reply.text);
            let attempt = self.harness.test_code(&session.settings.model, code)?;
            if attempt.has_passed() {
                return Ok(CodeOutcome::Passed(attempt));
            }
            let failures: Vec<String> = attempt
                .iter_failures()
                .map(|test_result| request.describe_failure(test_result))
                .collect();
            starting_code = format!(
                "Your code:\n```python\n{}```\nIt failed these tests. Fix it.\n{}",
                truncate_to_tokens(code, 2 * token_budget),
                truncate_to_tokens(&failures.join("\n"), token_budget)
            );
        }
        Ok(CodeOutcome::NeedsManualCode(format!(
            "None of the model's {} attempts passed the tests.",
            request.max_attempts
        )))
    }
}
