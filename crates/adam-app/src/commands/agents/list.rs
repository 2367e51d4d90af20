//! `agents list`: the built-in agents, then the deployed ones, with their skills.

use adam_core::error::Error;
use adam_governance::proposal::{
    AgentCapability,
    directory::{AgentListing, AgentVersion},
};
use adam_render::{Block, Table};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    agents::{
        Agent, SkillSchema, alchemist::Alchemist, echo::EchoAgent, forge::Forge, orion,
        risk_assessor::RiskAssessor,
    },
    context::CommandContext,
    services::{
        consent::can_see_user_data,
        lifecycle::agent_directory::{load_agent_listings, load_deployed_proposal},
    },
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AgentEntry {
    BuiltIn(SkillSchema),
    Deployed(DeployedAgent),
}

/// Has the fields of a built-in agent, and its deployment state.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeployedAgent {
    /// Equal to `agentId`.
    pub name: String,
    pub agent_id: String,
    pub description: String,
    pub skills: Vec<DeployedSkill>,
    /// Always empty: a deployed agent cannot call commands.
    pub tools: Vec<String>,
    pub enabled: bool,
    /// The active version, 1-based.
    pub version: usize,
    pub versions: Vec<AgentVersion>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DeployedSkill {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the input.
    pub parameters: Value,
    /// The JSON Schema of the output.
    pub returns: Value,
    #[serde(skip)]
    signature: String,
}

impl From<AgentCapability> for DeployedSkill {
    fn from(capability: AgentCapability) -> Self {
        Self {
            signature: capability.format_signature(),
            name: capability.name,
            description: capability.description,
            parameters: capability.input_schema,
            returns: capability.output_schema,
        }
    }
}

pub(super) fn execute(context: &CommandContext) -> Result<Vec<AgentEntry>, Error> {
    let mut agents: Vec<AgentEntry> = [
        EchoAgent::build_skill_schema(),
        RiskAssessor::build_skill_schema(),
        Forge::build_skill_schema(),
        Alchemist::build_skill_schema(),
    ]
    .into_iter()
    .chain(orion::list_skill_schemas())
    .map(AgentEntry::BuiltIn)
    .collect();
    for listing in load_agent_listings(&context.engine.store)? {
        agents.push(AgentEntry::Deployed(load_deployed_agent(context, listing)?));
    }
    Ok(agents)
}

pub(super) fn render(agents: &[AgentEntry]) -> Vec<Block> {
    let mut built_in_rows = Vec::new();
    let mut deployed_blocks = Vec::new();
    for agent in agents {
        match agent {
            AgentEntry::BuiltIn(agent) => built_in_rows.extend(
                agent
                    .skills
                    .iter()
                    .map(|skill| [agent.name, skill.name, skill.description].map(String::from)),
            ),
            AgentEntry::Deployed(agent) => deployed_blocks.extend(render_deployed_agent(agent)),
        }
    }
    let table = Table::new(["Built in", "Skill", "What it does"]).with_rows(built_in_rows);
    let mut blocks = vec![Block::Table(table)];
    blocks.extend(deployed_blocks);
    blocks.push(Block::new_dim_text(
        "`agents call AGENT --input JSON` calls a deployed agent, and `agents request TASK` asks \
         for a new one.",
    ));
    blocks
}

fn load_deployed_agent(
    context: &CommandContext,
    listing: AgentListing,
) -> Result<DeployedAgent, Error> {
    let mut proposal = load_deployed_proposal(&context.engine.store, &listing)?.proposal;
    if !can_see_user_data(context) {
        proposal = proposal.redact_user_data();
    }
    Ok(DeployedAgent {
        name: listing.agent_id.clone(),
        agent_id: listing.agent_id,
        description: proposal.agent.description,
        skills: proposal
            .capabilities
            .into_iter()
            .map(DeployedSkill::from)
            .collect(),
        tools: Vec::new(),
        enabled: listing.enabled,
        version: listing.version,
        versions: listing.versions,
    })
}

fn render_deployed_agent(agent: &DeployedAgent) -> Vec<Block> {
    let subtitle = format!(
        "Version {} of {}{} · {}",
        agent.version,
        agent.versions.len(),
        if agent.enabled { "" } else { " · disabled" },
        agent.description
    );
    let mut blocks = vec![Block::new_heading(&agent.agent_id, subtitle)];
    blocks.extend(
        agent
            .skills
            .iter()
            .map(|skill| Block::new_text(&skill.signature)),
    );
    blocks
}
