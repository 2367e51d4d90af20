//! `sweep`: simulates one scenario under varied assumptions, with common random numbers.

mod grid;
mod ranking;
mod runner;

use adam_core::{
    diagnostic::Diagnostic, error::Error, number::parse_count, read_options::ReadOptions,
};
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{grid::GridOutput, ranking::RankingOutput};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{PortfolioOptions, ScenarioOptions, SweepRange},
    services::option_check::{TableInputs, list_scenario_tables},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[command(mut_arg("scenarios", |scenarios| scenarios.required_unless_present_any(["shock", "vary"])))]
pub struct SweepArgs {
    /// One or two of 'oil=80..150', 'equities=-10%..-40%', 'severity=0.5..2',
    /// 'EVENT.duration=30..180' or 'CAUSE->EFFECT=0..2' [default: rank every assumption]
    #[arg(long, value_name = "RANGE")]
    pub vary: Vec<SweepRange>,
    /// How many points each range has [default: about 7, evenly spaced at round values]
    #[arg(long, value_name = "N", requires = "vary", value_parser = clap::value_parser!(u64).range(2..=41))]
    pub steps: Option<u64>,
    /// How many paths each point has [default: 2048, or 512 in a ranking]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub paths: Option<u64>,
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub holdings: PortfolioOptions,
    #[command(flatten)]
    #[serde(rename = "stage")]
    pub scenario_options: ScenarioOptions,
}

impl CommandArgs for SweepArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.scenario_options.read_options)
    }

    fn list_table_inputs(&self, workspace: &Workspace) -> TableInputs {
        list_scenario_tables(workspace, &self.scenario_options).with_holdings(&self.holdings)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum SweepOutput {
    Grid(GridOutput),
    Ranking(RankingOutput),
}

impl CommandOutput for SweepOutput {}

pub(crate) fn execute(context: &CommandContext, args: SweepArgs) -> Result<SweepOutput, Error> {
    match args.vary.len() {
        0 => ranking::execute(context, &args).map(SweepOutput::Ranking),
        1 | 2 => grid::execute(context, &args).map(SweepOutput::Grid),
        count => Err(Diagnostic::new(format!(
            "--vary is given {count} times; at most 2 are allowed"
        ))
        .with_hint("Omit --vary to rank every assumption.")
        .into()),
    }
}

pub fn render(output: &SweepOutput) -> Vec<Block> {
    match output {
        SweepOutput::Grid(output) => grid::render(output),
        SweepOutput::Ranking(output) => ranking::render(output),
    }
}
