//! `batch`: simulates each scenario once, and values every portfolio on its paths.

mod cells;
mod labels;
mod limits;
mod outputs;
mod portfolios;
mod scenarios;
mod simulation;
mod view;

use std::path::PathBuf;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::{Error, ExitStatus},
    limits::{BATCH_CELLS, BATCH_LOSSES},
    number::parse_count,
    read_options::ReadOptions,
};
use adam_simulation::risk::loss_limit::LossLimit;
use adam_storage::workspace::Workspace;
use clap::{Args, ValueHint, builder::Resettable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::view::render;
use self::{
    cells::{BatchCell, build_cells},
    limits::BatchLimits,
    outputs::OutputDestination,
    portfolios::{BatchPortfolios, resolve_portfolio_files},
    scenarios::{BatchScenario, CompiledScenarios, compile_scenarios, expand_scenario_options},
    simulation::simulate_batch_scenarios,
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{InputFile, OutputFile, PricingOptions, ScenarioOptions},
    services::{
        limit_check::LimitCheck,
        option_check::{TableInputs, list_scenario_tables},
        output_check::{FileUsage, RECENT_RUNS},
        thread_pool::build_thread_pool,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(
    mut_arg("scenarios", |arg| arg
        .required_unless_present(Resettable::Reset)
        .help("Scenarios' names, files or directories, each run on its own [default: all that `scenarios` lists]")),
    mut_arg("value", |arg| arg.help("The total value of each portfolio that gives only weights, such as 10M")),
    mut_arg("shock", |arg| arg.help("A move, as 'equities -20%', run as a scenario of its own; may be repeated"))
)]
pub struct BatchArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub scenario_options: ScenarioOptions,
    /// Portfolios' files, or directories of them [default: the default portfolio]
    #[arg(long, alias = "portfolios", value_name = "FILE", num_args = 1.., value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub portfolio: Vec<InputFile>,
    #[command(flatten)]
    #[serde(flatten)]
    pub pricing: PricingOptions,
    /// How many paths to simulate [default: each scenario's]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub paths: Option<u64>,
    /// Equal inputs and seed give equal results
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Changes the time taken, never the result [default: every core]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub threads: Option<u64>,
    /// The limit on any portfolio's peak or final loss, as 15%, 2.5M or es99=25%; may be repeated
    #[arg(long, value_name = "LIMIT")]
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub limit: Vec<LossLimit>,
    /// A table of each portfolio's own limits
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub limits: Option<InputFile>,
    /// The sheet of the --limits workbook [default: the fullest visible one]
    #[arg(
        long,
        value_name = "NAME",
        requires = "limits",
        help_heading = "Tables"
    )]
    pub limits_sheet: Option<String>,
    /// Also write the result to a .csv, .xlsx, .parquet, .html or .md file; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub out: Vec<OutputFile>,
}

impl CommandArgs for BatchArgs {
    fn get_effect(&self) -> CommandEffect {
        if self.out.is_empty() {
            CommandEffect::Simulate
        } else {
            CommandEffect::Change
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.scenario_options.read_options)
    }

    fn list_table_inputs(&self, workspace: &Workspace) -> TableInputs {
        list_scenario_tables(workspace, &self.scenario_options)
            .with_portfolios(&self.portfolio, &self.pricing)
            .with_auxiliary_table(self.limits.as_ref())
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs(&self.out);
        usage.results.extend(RECENT_RUNS);
        usage.inputs.extend(self.scenario_options.list_files());
        usage.inputs.extend(&self.portfolio);
        usage.inputs.extend(&self.pricing.mapping);
        usage.inputs.extend(&self.limits);
        usage
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BatchOutput {
    seed: u64,
    /// The number of scenarios resumed from an interrupted batch.
    #[serde(rename = "resumed")]
    resumed_count: usize,
    #[serde(rename = "breached")]
    is_breached: bool,
    scenarios: Vec<BatchScenarioSummary>,
    /// One cell per scenario and portfolio, in scenario-major order.
    cells: Vec<BatchCell>,
    warnings: Vec<Diagnostic>,
    #[serde(skip)]
    has_limits: bool,
    #[serde(skip)]
    written_paths: Vec<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct BatchScenarioSummary {
    name: String,
    title: String,
    #[serde(rename = "paths")]
    path_count: u64,
    /// Equal to the digest of a standalone run of the scenario.
    digest: String,
}

impl CommandOutput for BatchOutput {
    fn get_exit_status(&self) -> ExitStatus {
        if self.is_breached {
            ExitStatus::LimitBreached
        } else {
            ExitStatus::Success
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: BatchArgs) -> Result<BatchOutput, Error> {
    let config = context.engine.workspace.load_config()?.run;
    let seed = args.seed.unwrap_or(config.seed);
    let pool = build_thread_pool(args.threads.unwrap_or(config.threads))?;
    let scenario_options = expand_scenario_options(context, &args.scenario_options)?;
    let portfolio_files = resolve_portfolio_files(&args.portfolio)?;
    BATCH_CELLS.check_amount((scenario_options.len() * portfolio_files.len()) as u64)?;
    let destinations: Vec<_> = args
        .out
        .iter()
        .map(OutputDestination::open)
        .collect::<Result<_, _>>()?;

    // Every input is checked before any is simulated.
    let mut diagnostics = Diagnostics::default();
    let CompiledScenarios { scenarios, worlds } =
        compile_scenarios(context, scenario_options, args.paths, &mut diagnostics)?;
    let portfolios: Vec<BatchPortfolios> = pool.install(|| {
        (worlds.iter())
            .map(|world| {
                BatchPortfolios::load_all(context, &portfolio_files, &args, world, &mut diagnostics)
            })
            .collect::<Result<_, _>>()
    })?;
    let warnings = context.report_diagnostics(diagnostics, Some(()))?.warnings;
    portfolios[0].check_value_option(args.pricing.value)?;
    let scenario_names: Vec<&str> = scenarios.iter().map(|scenario| &*scenario.name).collect();
    let limits =
        BatchLimits::from_args(context, &args, &scenario_names, &portfolios[0].list_names())?;
    let limit_checks = resolve_limit_checks(&limits, &scenarios, &portfolios)?;

    let simulated = simulate_batch_scenarios(context, &scenarios, &portfolios, seed, &pool)?;
    let cells = build_cells(&scenarios, &portfolios, &simulated.results, &limit_checks);
    let summaries = scenarios
        .into_iter()
        .zip(&simulated.results)
        .map(|(scenario, result)| BatchScenarioSummary {
            name: scenario.name,
            title: scenario.title,
            path_count: scenario.path_count,
            digest: format!("{:016x}", result.digest),
        });
    let mut output = BatchOutput {
        seed,
        resumed_count: simulated.resumed_count,
        is_breached: cells.iter().any(|cell| !cell.breaches.is_empty()),
        scenarios: summaries.collect(),
        cells,
        warnings,
        has_limits: limits.has_limits(),
        written_paths: Vec::new(),
    };
    for destination in destinations {
        output
            .written_paths
            .push(destination.write_output(&output)?);
    }
    simulated.checkpoint_directory.remove_directory();
    Ok(output)
}

/// Validates each scenario's path count, and returns the limits of each cell, indexed by scenario
/// and then by portfolio.
fn resolve_limit_checks(
    limits: &BatchLimits,
    scenarios: &[BatchScenario],
    portfolios: &[BatchPortfolios],
) -> Result<Vec<Vec<LimitCheck>>, Error> {
    let mut limit_checks = Vec::new();
    for (scenario_index, scenario) in scenarios.iter().enumerate() {
        let summaries = &portfolios[scenario.initial_state_index].summaries;
        scenario.plan.validate_path_count(scenario.path_count)?;
        BATCH_LOSSES.check_amount(scenario.path_count * summaries.len() as u64)?;
        let checks = summaries
            .iter()
            .enumerate()
            .map(|(portfolio_index, summary)| {
                summary
                    .limit_basis
                    .resolve_limits(limits.select_limits(scenario_index, portfolio_index))
            });
        limit_checks.push(checks.collect::<Result<_, _>>()?);
    }
    Ok(limit_checks)
}
