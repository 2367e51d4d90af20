//! `reverse`: finds the most likely ways to reach a loss, converts each to a scenario and runs it.

mod bssds;
mod scenario;
mod view;

use std::ops::RangeInclusive;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    limits,
    read_options::ReadOptions,
};
use adam_portfolio::NetValue;
use adam_render::format::{format_money, format_percent};
use adam_simulation::{
    results::IsoDateTime,
    reverse_explanation::DesignPointExplainer,
    wsm::{ReverseStressSearch, Simulation},
};
use adam_storage::workspace::Workspace;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::scenario::LossScenarioRunner;
pub use self::{
    scenario::{LossScenario, ShockContribution},
    view::render,
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    llm::LlmObserver,
    options::{AmountOrFraction, InputFile, PortfolioOptions, ScenarioOptions},
    services::{
        inputs::{
            PreparedInputs,
            compilation::{build_baseline_scenario, compile_plan},
            prepare_inputs,
        },
        option_check::TableInputs,
        portfolio::{PricedPortfolio, load_validated_portfolio},
    },
};

/// Accepted values of `--max-sigma`. A heuristic range, wider than any plausible setting.
const MAX_SIGMA_RANGE: RangeInclusive<f64> = 0.1..=30.0;

/// Baseline paths simulated to estimate how often the loss occurs; a heuristic trading run time
/// against sampling error.
const BASELINE_PATHS: u64 = 20_000;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReverseArgs {
    /// The loss to explain, as 20% or 2.5M
    #[arg(long, value_name = "AMOUNT")]
    pub loss: AmountOrFraction,
    /// When it is to be reached, as 3M
    #[arg(long, value_name = "PERIOD", default_value = "1Y")]
    pub horizon: String,
    /// The maximum number of scenarios to find
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=8))]
    pub routes: u64,
    /// The maximum plausible distance, in standard deviations
    #[arg(long, value_name = "N", default_value_t = 5.0, value_parser = parse_max_sigma)]
    pub max_sigma: f64,
    #[command(flatten)]
    pub holdings: PortfolioOptions,
    /// The world's name or Turtle file
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
    /// A table or directory to take the starting levels from; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub history: Vec<InputFile>,
    #[command(flatten)]
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

impl ReverseArgs {
    fn to_scenario_options(&self) -> ScenarioOptions {
        ScenarioOptions {
            world: self.world.clone(),
            history: self.history.clone(),
            read_options: self.read_options.clone(),
            ..ScenarioOptions::default()
        }
    }
}

impl CommandArgs for ReverseArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.read_options)
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        TableInputs::new(&self.history).with_holdings(&self.holdings)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReverseOutput {
    pub portfolio: String,
    #[serde(rename = "capital")]
    #[schemars(with = "f64")]
    pub net_value: NetValue,
    pub loss: f64,
    pub date: IsoDateTime,
    pub max_sigma: f64,
    #[serde(rename = "plausible")]
    pub is_plausible: bool,
    /// The maximum loss within `max_sigma`, if it is below the target `loss`.
    pub worst_plausible_loss: Option<f64>,
    /// The number of baseline paths, out of `paths`, that lose at least `loss`.
    #[serde(rename = "reached")]
    pub exceedance_count: u64,
    pub paths: u64,
    #[serde(rename = "routes")]
    pub scenarios: Vec<LossScenario>,
}

impl CommandOutput for ReverseOutput {}

pub(crate) fn execute(context: &CommandContext, args: ReverseArgs) -> Result<ReverseOutput, Error> {
    let mut diagnostics = Diagnostics::default();
    let PreparedInputs { world, .. } =
        prepare_inputs(context, &args.to_scenario_options(), &mut diagnostics)?;
    let PricedPortfolio {
        portfolio,
        exposure,
    } = load_validated_portfolio(
        context,
        &args.holdings,
        &args.read_options,
        &world,
        diagnostics,
    )?;
    let net_value = portfolio.get_net_value();
    let loss = args.loss.to_amount(net_value, "--loss")?;
    let scenario = build_baseline_scenario(&world, args.horizon.parse()?)?;
    let plan = compile_plan(&world, &scenario)?;
    let last_step = plan.get_calendar().get_last_step();
    limits::REVERSE_STRESS_VALUES
        .check_amount(u64::from(last_step) * world.variables.len() as u64)?;
    if loss <= 0.0 {
        return Err(Diagnostic::new("--loss must be greater than 0")
            .with_hint("Give a loss such as 20% or 2.5M.")
            .into());
    }

    context.report_status("Searching".to_owned());
    let simulation = Simulation::new(&plan, context.engine.workspace.load_config()?.run.seed);
    let search = ReverseStressSearch {
        simulation,
        exposure: &exposure,
        target_loss: loss,
        max_distance: args.max_sigma,
        progress: context,
    };
    let baseline = search.simulate_without_noise()?;
    let design_points = if baseline.is_reached {
        Vec::new()
    } else {
        search.find_design_points(args.routes as usize)?
    };
    let baseline_losses = simulation.simulate_losses(
        last_step,
        0..BASELINE_PATHS,
        &[&exposure],
        &context.start_stage("Simulating".to_owned()),
    )?;
    let exceedances = baseline_losses[0]
        .iter()
        .filter(|&&path_loss| path_loss >= loss);
    let unreached_optimum = design_points.first().filter(|best| !best.is_reached);

    let runner = LossScenarioRunner {
        args: &args,
        world: &world,
        explainer: DesignPointExplainer::new(&world, &exposure, &baseline),
        span: scenario.span,
        loss_label: net_value
            .to_fraction(loss)
            .map_or_else(|| format_money(loss), format_percent),
    };
    // The most likely scenario is run last, so that `last` refers to it.
    let mut scenarios = design_points
        .iter()
        .rev()
        .filter(|design_point| design_point.is_reached)
        .map(|design_point| runner.run_design_point(context, design_point))
        .collect::<Result<Vec<_>, _>>()?;
    scenarios.reverse();
    Ok(ReverseOutput {
        portfolio: portfolio.name,
        net_value,
        loss,
        date: IsoDateTime(scenario.span.end),
        max_sigma: args.max_sigma,
        is_plausible: unreached_optimum.is_none(),
        worst_plausible_loss: unreached_optimum.map(|best| best.loss),
        exceedance_count: exceedances.count() as u64,
        paths: BASELINE_PATHS,
        scenarios,
    })
}

fn parse_max_sigma(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|sigmas| MAX_SIGMA_RANGE.contains(sigmas))
        .ok_or_else(|| "write a number from 0.1 to 30".to_owned())
}
