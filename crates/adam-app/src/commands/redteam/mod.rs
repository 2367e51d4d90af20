//! `redteam`: evaluates a candidate risk model against the baseline, on a scenario that the
//! candidate was not trained on.

pub mod decision;
pub mod list;
mod pages;
pub mod run;
pub mod show;

use adam_core::{error::Error, read_options::ReadOptions};
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    decision::ReportDecision, list::ReportSummary, run::RedteamRunArgs, show::ReviewedReport,
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::{DecisionArgs, PageOptions},
    services::{
        lifecycle::queue::resume_queued_work,
        option_check::{TableInputs, list_scenario_tables},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct RedteamArgs {
    #[command(subcommand)]
    pub action: Option<RedteamAction>,
    #[command(flatten)]
    #[serde(rename = "exercise")]
    pub evaluation: RedteamRunArgs,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RedteamAction {
    /// Evaluate a version of the risk model against the baseline, on an out-of-sample scenario
    Run(Box<RedteamRunArgs>),
    /// List the red team's reports
    List(PageOptions),
    /// Show a red team's report, with both transcripts
    Show {
        /// Such as r1
        #[arg(value_name = "REPORT")]
        id: String,
    },
    /// Approve a report
    Approve(DecisionArgs),
    /// Reject a report
    Reject(DecisionArgs),
}

impl RedteamArgs {
    /// Returns the evaluation's arguments, with or without an explicit `run` subcommand.
    fn get_run_args(&self) -> &RedteamRunArgs {
        match &self.action {
            Some(RedteamAction::Run(args)) => args,
            _ => &self.evaluation,
        }
    }
}

impl CommandArgs for RedteamArgs {
    fn get_effect(&self) -> CommandEffect {
        match self.action {
            Some(RedteamAction::List(_) | RedteamAction::Show { .. }) => CommandEffect::Read,
            None | Some(RedteamAction::Run(_)) => CommandEffect::Simulate,
            Some(RedteamAction::Approve(_) | RedteamAction::Reject(_)) => CommandEffect::Approve,
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.get_run_args().scenario_options.read_options)
    }

    fn list_table_inputs(&self, workspace: &Workspace) -> TableInputs {
        let args = self.get_run_args();
        list_scenario_tables(workspace, &args.scenario_options).with_holdings(&args.holdings)
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match &mut self.action {
            Some(RedteamAction::List(page)) => Some(page),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RedteamOutput {
    Run(ReviewedReport),
    List(Page<ReportSummary>),
    Show(ReviewedReport),
    Decision(ReportDecision),
}

impl CommandOutput for RedteamOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::List(page) => page.next_cursor.clone(),
            _ => None,
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: RedteamArgs) -> Result<RedteamOutput, Error> {
    use {RedteamAction as Action, RedteamOutput as Output};

    resume_queued_work(context)?;
    let store = &context.engine.store;
    Ok(match &args.action {
        None | Some(Action::Run(_)) => Output::Run(run::execute(context, args.get_run_args())?),
        Some(Action::List(page)) => Output::List(list::execute(store, *page)?),
        Some(Action::Show { id }) => Output::Show(show::execute(store, id)?),
        Some(Action::Approve(args)) => Output::Decision(decision::execute(context, args, true)?),
        Some(Action::Reject(args)) => Output::Decision(decision::execute(context, args, false)?),
    })
}

pub fn render(output: &RedteamOutput) -> Vec<Block> {
    match output {
        RedteamOutput::Run(output) => run::render(output),
        RedteamOutput::List(output) => list::render(output),
        RedteamOutput::Show(output) => show::render(output),
        RedteamOutput::Decision(output) => decision::render(output),
    }
}
