//! The `Agent` trait, which every built-in agent implements.

pub mod alchemist;
pub mod assistant;
pub mod drafter;
pub mod echo;
pub mod forge;
pub mod orion;
pub mod risk_assessor;

use adam_core::{diagnostic::Diagnostic, error::Error};
use jiff::Timestamp;
use schemars::{JsonSchema, Schema, schema_for};
use serde::{Serialize, de::DeserializeOwned};

use crate::llm::LlmSession;

/// A language model, and the system prompt that an agent sends to it.
pub struct PromptedModel<'a> {
    pub session: &'a LlmSession<'a>,
    pub system_prompt: String,
}

/// Request metadata passed to an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentContext {
    /// Correlates the log entries of one request.
    pub trace_id: String,
    /// The user's request, verbatim.
    pub objective: Option<String>,
    pub simulation_id: Option<String>,
    pub timestamp: Option<Timestamp>,
}

/// An agent's self-description, published to other agents and to users.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SkillSchema {
    pub name: &'static str,
    pub description: &'static str,
    pub skills: Vec<AgentSkill>,
    /// The commands that the agent may call.
    pub tools: &'static [&'static str],
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AgentSkill {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Schema,
    pub returns: Schema,
}

impl AgentSkill {
    fn new<Input: JsonSchema, Output: JsonSchema>(
        name: &'static str,
        description: &'static str,
    ) -> Self {
        Self {
            name,
            description,
            parameters: schema_for!(Input),
            returns: schema_for!(Output),
        }
    }
}

/// Agents are synchronous: the engine runs them on a job's thread.
pub trait Agent {
    type Input: JsonSchema + DeserializeOwned;
    type Output: JsonSchema + Serialize;

    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const TOOLS: &'static [&'static str] = &[];

    /// Returns the skills that [`Agent::execute_skill`] supports.
    fn list_skills() -> Vec<AgentSkill>;

    fn set_context(&mut self, context: AgentContext);

    fn get_context(&self) -> &AgentContext;

    fn execute_skill(&self, input: &Self::Input) -> Result<Self::Output, Error>;

    fn validate_output(&self, output: &Self::Output) -> Result<(), Diagnostic>;

    fn build_skill_schema() -> SkillSchema {
        SkillSchema {
            name: Self::NAME,
            description: Self::DESCRIPTION,
            skills: Self::list_skills(),
            tools: Self::TOOLS,
        }
    }

    /// Runs `execute_skill` and returns its output only if `validate_output` accepts it.
    fn execute_validated(&self, input: &Self::Input) -> Result<Self::Output, Error> {
        let context = self.get_context();
        tracing::info!(
            agent = Self::NAME,
            trace = context.trace_id,
            run = context.simulation_id,
            "executing"
        );
        let output = self.execute_skill(input)?;
        self.validate_output(&output)?;
        Ok(output)
    }
}

/// Returns the first fenced code block in `reply`, or all of `reply` if it has none.
fn extract_code_block(reply: &str) -> &str {
    reply
        .split("```")
        .nth(1)
        .and_then(|block| block.split_once('\n'))
        .map_or(reply, |(_language, code)| code)
}
