//! `agents`: lists, calls, requests and deploys agents.

pub mod call;
pub mod deploy;
mod events;
pub mod list;
mod listing;
pub mod report;
pub mod request;

use adam_core::error::Error;
use adam_governance::proposal::{directory::AgentListing, event::LifecycleEvent};
use adam_render::Block;
use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    call::{AgentCallArgs, AgentCallOutput},
    deploy::AgentDeployArgs,
    list::AgentEntry,
    report::{FailureReportArgs, FailureReportOutput},
    request::{AgentRequestArgs, AgentRequestOutput},
};
use crate::{
    commands::proposals::change::{self, ProposalChangeOutput},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::{PageOptions, TokenRole},
    services::lifecycle::queue::resume_queued_work,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AgentsArgs {
    #[command(subcommand)]
    pub action: Option<AgentsAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AgentsAction {
    /// List the agents and their skills
    List,
    /// Call a deployed agent
    Call(AgentCallArgs),
    /// Request a new agent
    Request(AgentRequestArgs),
    /// Report an external failure to the capability monitor
    Report(FailureReportArgs),
    /// Deploy an agent that has passed its tests
    Deploy(AgentDeployArgs),
    /// Disable an agent
    Disable {
        #[arg(value_name = "AGENT")]
        agent: String,
    },
    /// Enable a disabled agent
    Enable {
        #[arg(value_name = "AGENT")]
        agent: String,
    },
    /// Activate an earlier version of an agent
    Rollback {
        #[arg(value_name = "AGENT")]
        agent: String,
        /// The version [default: the one before the active version]
        #[arg(long, value_name = "N")]
        to: Option<u64>,
    },
    /// List events, newest first
    Events(PageOptions),
}

impl AgentsAction {
    pub fn get_effect(&self) -> CommandEffect {
        match self {
            Self::List | Self::Events(_) => CommandEffect::Read,
            Self::Call(_) => CommandEffect::Simulate,
            Self::Request(_) | Self::Report(_) | Self::Disable { .. } => CommandEffect::Change,
            Self::Deploy(_) | Self::Enable { .. } | Self::Rollback { .. } => CommandEffect::Approve,
        }
    }
}

impl CommandArgs for AgentsArgs {
    fn get_effect(&self) -> CommandEffect {
        self.action
            .as_ref()
            .map_or(CommandEffect::Read, AgentsAction::get_effect)
    }

    fn get_required_role(&self) -> TokenRole {
        match self.action {
            Some(AgentsAction::Call(_) | AgentsAction::Deploy(_) | AgentsAction::Report(_)) => {
                TokenRole::Agent
            }
            _ => self.get_effect().get_default_role(),
        }
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match &mut self.action {
            Some(AgentsAction::Events(page)) => Some(page),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AgentsOutput {
    List(Vec<AgentEntry>),
    Call(AgentCallOutput),
    Request(Box<AgentRequestOutput>),
    Report(FailureReportOutput),
    Deploy(Box<ProposalChangeOutput>),
    /// The listing after `enable`, `disable` or `rollback`.
    Listing(AgentListing),
    Events(Page<LifecycleEvent>),
}

impl CommandOutput for AgentsOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::Events(page) => page.next_cursor.clone(),
            _ => None,
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: AgentsArgs) -> Result<AgentsOutput, Error> {
    resume_queued_work(context)?;
    Ok(match args.action.unwrap_or(AgentsAction::List) {
        AgentsAction::List => AgentsOutput::List(list::execute(context)?),
        AgentsAction::Call(args) => AgentsOutput::Call(call::execute(context, args)?),
        AgentsAction::Request(args) => {
            AgentsOutput::Request(request::execute(context, args)?.into())
        }
        AgentsAction::Report(args) => AgentsOutput::Report(report::execute(context, &args)?),
        AgentsAction::Deploy(args) => AgentsOutput::Deploy(deploy::execute(context, &args)?.into()),
        AgentsAction::Disable { agent } => {
            AgentsOutput::Listing(listing::set_enabled(context, &agent, false)?)
        }
        AgentsAction::Enable { agent } => {
            AgentsOutput::Listing(listing::set_enabled(context, &agent, true)?)
        }
        AgentsAction::Rollback { agent, to } => {
            AgentsOutput::Listing(listing::roll_back_version(context, &agent, to)?)
        }
        AgentsAction::Events(page) => AgentsOutput::Events(events::execute(context, page)?),
    })
}

pub(crate) fn render(output: &AgentsOutput) -> Vec<Block> {
    match output {
        AgentsOutput::List(agents) => list::render(agents),
        AgentsOutput::Call(output) => call::render(output),
        AgentsOutput::Request(output) => request::render(output),
        AgentsOutput::Report(output) => report::render(output),
        AgentsOutput::Deploy(output) => change::render(output),
        AgentsOutput::Listing(listing) => listing::render(listing),
        AgentsOutput::Events(page) => events::render(page),
    }
}
