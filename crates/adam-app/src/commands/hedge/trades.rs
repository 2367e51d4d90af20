//! Optimizes trades against stored runs on one set of paths, and evaluates them out of sample.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    error::Error,
    limits,
    progress::ScaledProgress,
};
use adam_model::world::{VariableScale, World};
use adam_portfolio::{Exposure, Holding, NetValue, Portfolio};
use adam_simulation::{
    hedging::{
        FrontierPoint, HedgeEffect, HedgeProblem, StressScenario, compute_baseline_gains,
        trades::{Trade, TradeLimits, TradeUniverse},
    },
    results::IsoDateTime,
    wsm::Simulation,
};
use adam_storage::{
    bundle::Bundle,
    lake::{RunId, RunInputs, RunMetadata},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::HedgeArgs;
use crate::{
    context::CommandContext,
    engine::Engine,
    options::{AmountOrFraction, PortfolioOptions},
    services::{
        experiment::{Experiment, RetentionPolicy, simulate_experiment, store_run},
        inputs::compilation::{LoadedRun, compile_plan},
        memory::find_session_last_run,
        portfolio::{PricedPortfolio, load_validated_portfolio},
        run_index::find_run,
        thread_pool::build_thread_pool,
    },
};

/// Default `--paths`; a heuristic trading run time against sampling error in the tail.
const DEFAULT_FIT_PATHS: u64 = 20_000;

/// Fewest tail paths accepted; a heuristic below which expected shortfall is mostly noise.
const MIN_TAIL_PATHS: f64 = 10.0;

/// Default `--max-turnover`, as a fraction of capital; a heuristic.
const DEFAULT_MAX_TURNOVER: f64 = 0.2;

/// Default `--spread` (10 bp); a heuristic transaction cost.
const DEFAULT_SPREAD: f64 = 0.001;

/// The size of a `--with` forward, as a multiple of capital; a heuristic large enough that the
/// other limits bind first.
const MAX_FORWARD_LEVERAGE: f64 = 100.0;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TradesOutput {
    pub portfolio: String,
    /// The amount that `limits` are fractions of.
    pub capital: f64,
    #[serde(skip)]
    pub net_value: NetValue,
    pub level: f64,
    /// The path count of the training sample, and of the evaluation sample.
    pub paths: u64,
    pub limits: TradeLimits,
    /// The maximum ES over the runs, on out-of-sample paths.
    pub es_before: f64,
    pub es: f64,
    pub turnover: f64,
    pub cost: f64,
    /// The mean baseline gain over the first run's horizon.
    #[serde(rename = "usualGainBefore")]
    pub baseline_gain_before: f64,
    #[serde(rename = "usualGain")]
    pub baseline_gain: f64,
    pub trades: Vec<Trade>,
    pub runs: Vec<HedgedRun>,
    #[serde(rename = "curve")]
    pub frontier: Vec<FrontierPoint>,
    /// With `--keep`, the stored run of the hedged portfolio for each of `runs`.
    #[serde(rename = "hedgedRuns", default, skip_serializing_if = "Vec::is_empty")]
    pub stored_run_ids: Vec<RunId>,
    /// Whether `--with` or `--hedges` offered instruments, and none is traded.
    #[serde(skip)]
    pub are_candidates_unused: bool,
}

/// The effect of the trades on one run, at its peak loss.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HedgedRun {
    pub run_id: RunId,
    pub scenario: String,
    pub date: IsoDateTime,
    #[serde(flatten)]
    pub effect: HedgeEffect,
}

pub(super) fn execute(context: &CommandContext, args: &HedgeArgs) -> Result<TradesOutput, Error> {
    let path_count = args.paths.unwrap_or(DEFAULT_FIT_PATHS);
    validate_problem_size(args, path_count)?;
    let runs = load_runs_to_hedge(&context.engine, &args.runs)?;
    let portfolio = &runs[0].metadata.inputs.portfolio;
    let limits = resolve_limits(args, portfolio)?;
    let universe = build_universe(context, args, &runs[0], limits)?;

    let stage = context.start_stage("Simulating".to_owned());
    let progress = ScaledProgress(&stage, 1.0 / (runs.len() + 1) as f64);
    let baseline_plan = compile_plan(&runs[0].world, &runs[0].scenario.select_events(&[]))?;
    let problem = HedgeProblem {
        portfolio,
        universe: &universe,
        baseline_gains: compute_baseline_gains(
            Simulation::new(&baseline_plan, runs[0].metadata.result.seed),
            &Exposure::new(&universe.portfolio, &runs[0].world),
            &progress,
        )?,
        scenarios: runs.iter().map(build_stress_scenario).collect(),
        path_count,
        level: args.level,
    };
    let program = problem.sample_program(&progress)?;
    drop(stage);
    let hedges = problem.compute_frontier(
        &program,
        &context.start_stage("Optimising trades".to_owned()),
    )?;
    let evaluation = problem.evaluate_frontier(
        &hedges,
        &context.start_stage("Evaluating out of sample".to_owned()),
    )?;

    let optimum = &hedges[hedges.len() - 1];
    let optimum_point = evaluation.points[hedges.len() - 1];
    let candidate_multiples = &optimum.added_multiples[portfolio.holdings.len()..];
    let stored_run_ids = (runs.iter().filter(|_| args.keep))
        .map(|run| store_hedged_run(context, &run.metadata, &optimum.portfolio))
        .collect::<Result<_, _>>()?;
    let hedged_runs = runs.iter().zip(evaluation.effects);
    Ok(TradesOutput {
        portfolio: portfolio.name.clone(),
        capital: universe.capital,
        net_value: portfolio.get_net_value(),
        level: args.level,
        paths: path_count,
        limits,
        es_before: evaluation.es_before,
        es: optimum_point.es,
        turnover: optimum.trades.iter().map(|trade| trade.amount.abs()).sum(),
        cost: optimum_point.cost,
        baseline_gain_before: evaluation.baseline_gain_before,
        baseline_gain: optimum_point.baseline_gain,
        trades: optimum.trades.clone(),
        runs: hedged_runs
            .map(|(run, effect)| HedgedRun::new(&run.metadata, effect))
            .collect(),
        frontier: evaluation.points,
        stored_run_ids,
        are_candidates_unused: !candidate_multiples.is_empty()
            && candidate_multiples.iter().all(|&multiple| multiple == 0.0),
    })
}

impl HedgedRun {
    fn new(run: &RunMetadata, effect: HedgeEffect) -> Self {
        Self {
            run_id: run.run_id.clone(),
            scenario: run.result.scenario.clone(),
            date: run.result.portfolio.peak_date,
            effect,
        }
    }
}

fn validate_problem_size(args: &HedgeArgs, path_count: u64) -> Result<(), Error> {
    limits::FITTED_PATHS.check_amount(path_count)?;
    limits::HEDGED_RUNS.check_amount(args.runs.len() as u64)?;
    let tail_paths = path_count as f64 * (1.0 - args.level);
    if tail_paths < MIN_TAIL_PATHS {
        let message = format!(
            "--paths {path_count} at --level {} leaves fewer than the required {MIN_TAIL_PATHS} \
             tail paths",
            args.level
        );
        return Err(Diagnostic::new(message)
            .with_hint("Raise --paths, or lower --level.")
            .into());
    }
    Ok(())
}

/// Loads the runs in `names`, or the last run if it is empty. Fails unless all have the same
/// portfolio.
fn load_runs_to_hedge(engine: &Engine, names: &[String]) -> Result<Vec<LoadedRun>, Error> {
    let ids = match names {
        [] => vec![find_session_last_run(engine)?],
        _ => names
            .iter()
            .map(|name| find_run(&engine.store, name))
            .collect::<Result<_, _>>()?,
    };
    let load_run = |id| LoadedRun::new(engine.lake.read_metadata(id)?);
    let runs: Vec<LoadedRun> = ids.iter().map(load_run).collect::<Result<_, _>>()?;
    let get_holdings = |index: usize| &runs[index].metadata.inputs.portfolio.holdings;
    if let Some(other) = (1..runs.len()).find(|&index| get_holdings(index) != get_holdings(0)) {
        let message = format!(
            "runs {} and {} are of different portfolios",
            ids[0], ids[other]
        );
        let hint = "Run each scenario on the portfolio to be hedged.";
        return Err(Diagnostic::new(message).with_hint(hint).into());
    }
    Ok(runs)
}

/// Returns the command's limits as fractions of the portfolio's capital.
fn resolve_limits(args: &HedgeArgs, portfolio: &Portfolio) -> Result<TradeLimits, Diagnostic> {
    let resolve_fraction = |limit: Option<AmountOrFraction>, option: &str| {
        let Some(limit) = limit else { return Ok(None) };
        let amount = limit.to_amount(portfolio.get_net_value(), option)?;
        Ok::<_, Diagnostic>(Some(amount / portfolio.compute_capital()))
    };
    Ok(TradeLimits {
        turnover: resolve_fraction(args.max_turnover, "--max-turnover")?
            .unwrap_or(DEFAULT_MAX_TURNOVER),
        position: resolve_fraction(args.max_position, "--max-position")?,
        short: resolve_fraction(args.max_short, "--max-short")?,
        cost: resolve_fraction(args.max_cost, "--max-cost")?,
        min_return: resolve_fraction(
            args.min_return.map(AmountOrFraction::Fraction),
            "--min-return",
        )?,
        spread: args.spread.unwrap_or(DEFAULT_SPREAD),
    })
}

/// Returns the holdings of `run` and the candidate hedges. Fails if none can be traded.
fn build_universe(
    context: &CommandContext,
    args: &HedgeArgs,
    run: &LoadedRun,
    limits: TradeLimits,
) -> Result<TradeUniverse, Error> {
    let portfolio = &run.metadata.inputs.portfolio;
    let max_exposure = MAX_FORWARD_LEVERAGE * portfolio.compute_capital();
    let candidates = build_hedge_candidates(context, args, &run.world, max_exposure)?;
    let universe = TradeUniverse::new(portfolio, candidates, limits, |instruments| {
        Exposure::new(instruments, &run.world)
    });
    if !universe.can_trade() {
        return Err(
            Diagnostic::new("the portfolio has no priced holding that can be traded").into(),
        );
    }
    Ok(universe)
}

/// Returns the instruments from `--with` and `--hedges`. Each forward is offered long and
/// short, up to `max_exposure`.
fn build_hedge_candidates(
    context: &CommandContext,
    args: &HedgeArgs,
    world: &World,
    max_exposure: f64,
) -> Result<Vec<Holding>, Error> {
    let mut candidates = Vec::new();
    for name in &args.with {
        let variable = &world[world.resolve_variable(name)?];
        if variable.scale != VariableScale::Log && variable.is_rate() {
            return Err(Diagnostic::new(format!(
                "{} is a rate, and has no price to trade",
                variable.label
            ))
            .with_hint("Name a bond index, or list a future with --hedges.")
            .into());
        }
        candidates.extend([max_exposure, -max_exposure].map(|exposure| Holding {
            value: 0.0,
            ..Holding::from_variable(
                &format!("{}, forward", variable.label),
                &variable.name,
                exposure,
            )
        }));
    }
    if let Some(file) = &args.hedges {
        let PricedPortfolio {
            portfolio: hedge_list,
            exposure,
        } = load_validated_portfolio(
            context,
            &PortfolioOptions {
                portfolio: Some(file.clone()),
                ..PortfolioOptions::default()
            },
            &args.read_options,
            world,
            Diagnostics::default(),
        )?;
        let unpriced = hedge_list
            .holdings
            .iter()
            .zip(exposure.get_positions())
            .find_map(|(holding, position)| Some((holding, position.as_ref().err()?)));
        if let Some((holding, reason)) = unpriced {
            return Err(SourceLocation::from_line(&hedge_list.name, holding.line)
                .build_diagnostic(format!(
                    "{} cannot be priced: {reason}",
                    quote_text(&holding.name)
                ))
                .with_hint("Give it a `variable`, or remove it.")
                .into());
        }
        candidates.extend(hedge_list.holdings);
    }
    Ok(candidates)
}

fn build_stress_scenario(run: &LoadedRun) -> StressScenario<'_> {
    StressScenario {
        world: &run.world,
        simulation: run.create_simulation(),
        peak_step: run.find_peak_step(),
    }
}

/// Repeats `run` with the `hedged` portfolio and stores it. Its losses exclude transaction
/// costs.
fn store_hedged_run(
    context: &CommandContext,
    run: &RunMetadata,
    hedged: &Portfolio,
) -> Result<RunId, Error> {
    let portfolio = Portfolio {
        name: format!("{}, hedged", hedged.name),
        ..hedged.clone()
    };
    let experiment = Experiment::new(Bundle::new(
        RunInputs {
            portfolio,
            ..run.inputs.clone()
        },
        run.result.seed,
        run.result.path_count,
    ))?;
    let simulated = simulate_experiment(
        context,
        &experiment,
        None,
        RetentionPolicy::NO_PATHS,
        &build_thread_pool(context.engine.workspace.load_config()?.run.threads)?,
    )?;
    Ok(store_run(
        context,
        RunId::generate_random(),
        (experiment.bundle, simulated),
        None,
        None,
    )?
    .metadata
    .run_id)
}
