//! `hedge`: minimizes expected shortfall, by trading against stored runs or by allocating over a
//! table of returns.

mod allocation;
mod trades;
mod view;

use adam_core::{error::Error, number::parse_count, read_options::ReadOptions};
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    allocation::AllocationOutput,
    trades::{HedgedRun, TradesOutput},
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{AmountOrFraction, InputFile, parse_fraction, parse_spread},
    services::option_check::TableInputs,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HedgeArgs {
    /// The runs to protect against, whose largest expected shortfall is minimised [default: last]
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// A price that may be bought or sold forward; may be repeated
    #[arg(long, value_name = "VARIABLE")]
    pub with: Vec<String>,
    /// Allowed hedges, listed as a portfolio, each at its maximum size
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub hedges: Option<InputFile>,
    /// Store a run of the hedged portfolio in each scenario, to compare and report on
    #[arg(long, conflicts_with = "returns")]
    #[serde(default)]
    pub keep: bool,
    /// Instead of hedging runs, optimise a long-only allocation over this table's columns of
    /// returns
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["runs", "with", "hedges", "max_turnover", "max_short", "max_cost", "paths", "spread"])]
    pub returns: Option<InputFile>,
    /// The confidence level of the expected shortfall
    #[arg(long, value_name = "LEVEL", default_value = "0.95", value_parser = parse_confidence_level)]
    pub level: f64,
    /// The maximum total of purchases and sales [default: 20%]
    #[arg(long, value_name = "AMOUNT")]
    pub max_turnover: Option<AmountOrFraction>,
    /// The maximum size of any position after the trades
    #[arg(long, value_name = "AMOUNT")]
    pub max_position: Option<AmountOrFraction>,
    /// The maximum total of new short positions; without it, no holding is sold short
    #[arg(long, value_name = "AMOUNT")]
    pub max_short: Option<AmountOrFraction>,
    /// The maximum total of transaction costs and option premiums
    #[arg(long, value_name = "AMOUNT")]
    pub max_cost: Option<AmountOrFraction>,
    /// The minimum mean return: in the baseline over the run's horizon, or per row of --returns
    #[arg(long, value_name = "R", value_parser = parse_fraction, allow_hyphen_values = true)]
    pub min_return: Option<f64>,
    /// Transaction costs, as a fraction of the amount traded [default: 10bp]
    #[arg(long, value_name = "COST", value_parser = parse_spread)]
    pub spread: Option<f64>,
    /// The number of training paths, and of out-of-sample evaluation paths [default: 20000]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub paths: Option<u64>,
    #[command(flatten)]
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

impl CommandArgs for HedgeArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.read_options)
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        TableInputs::new(self.returns.iter().chain(&self.hedges))
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum HedgeOutput {
    Trades(Box<TradesOutput>),
    Allocation(AllocationOutput),
}

impl CommandOutput for HedgeOutput {}

pub(crate) fn execute(context: &CommandContext, args: HedgeArgs) -> Result<HedgeOutput, Error> {
    Ok(match &args.returns {
        Some(file) => HedgeOutput::Allocation(allocation::execute(context, file, &args)?),
        None => HedgeOutput::Trades(Box::new(trades::execute(context, &args)?)),
    })
}

pub fn render(output: &HedgeOutput) -> Vec<Block> {
    match output {
        HedgeOutput::Trades(output) => view::render_trades(output),
        HedgeOutput::Allocation(output) => allocation::render(output),
    }
}

fn parse_confidence_level(text: &str) -> Result<f64, String> {
    parse_fraction(text)
        .ok()
        .filter(|level| (0.5..1.0).contains(level))
        .ok_or_else(|| "write a level from 0.5 up to 1, such as 0.95 or 99%".to_owned())
}
