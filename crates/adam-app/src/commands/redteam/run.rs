//! `redteam run`: compares two versions on a scenario, and submits the report for review.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, quote_text},
    error::Error,
    limits,
    number::parse_count,
};
use adam_model::{scenario::Scenario, world::World};
use adam_portfolio::{Exposure, Portfolio};
use adam_render::{Block, format::format_count};
use adam_simulation::{
    regimes::{comparison::ModelTrial, similarity::ScenarioFingerprint},
    wsm::{Simulation, SimulationPlan},
};
use adam_storage::{lake::RunId, store::Store};
use clap::Args;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    pages::build_review_pages,
    show::{self, ReviewedReport},
};
use crate::{
    context::CommandContext,
    options::{AmountOrFraction, PortfolioOptions, ScenarioOptions, parse_spread},
    services::{
        inputs::{compilation::CompiledScenario, compilation::LoadedRun, prepare_inputs},
        portfolio::load_validated_portfolio,
        risk_model::{
            evaluations::{RedTeamReport, submit_redteam_report},
            registry::{
                RiskModelVersion, find_risk_version, list_risk_versions, load_risk_model,
                resolve_risk_budget,
            },
            training::ensure_baseline_version,
        },
        run_index::load_run_metadata,
    },
};

/// Smallest `--paths` that leaves 10 paths in the 5% tail.
const MIN_PATH_COUNT: u64 = 200;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RedteamRunArgs {
    /// The version to evaluate [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub candidate: Option<String>,
    /// The version to compare with [default: the one trained without events]
    #[arg(long, value_name = "VERSION")]
    pub baseline: Option<String>,
    /// Both versions' expected shortfall budget [default: the baseline model's mean prediction]
    #[arg(long, value_name = "AMOUNT")]
    pub budget: Option<AmountOrFraction>,
    /// Transaction costs, as a fraction of the amount traded
    #[arg(long, value_name = "COST", default_value = "10bp", value_parser = parse_spread)]
    pub spread: f64,
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = parse_count)]
    pub paths: u64,
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub holdings: PortfolioOptions,
    #[command(flatten)]
    #[serde(rename = "stage")]
    pub scenario_options: ScenarioOptions,
}

struct EvaluationInputs {
    world: World,
    scenario: Scenario,
    plan: SimulationPlan,
    portfolio: Portfolio,
}

struct ComparedVersions {
    candidate: RiskModelVersion,
    baseline: RiskModelVersion,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &RedteamRunArgs,
) -> Result<ReviewedReport, Error> {
    let workspace = &context.engine.workspace;
    limits::FITTED_PATHS.check_amount(args.paths)?;
    let inputs = load_inputs(context, args)?;
    let EvaluationInputs {
        world, portfolio, ..
    } = &inputs;
    inputs.plan.validate_path_count(args.paths)?;
    check_tail_size(args.paths)?;
    let ComparedVersions {
        candidate,
        baseline,
    } = select_versions(context, args, &inputs)?;
    let candidate_model = load_risk_model(workspace, &candidate)?;
    let baseline_model = load_risk_model(workspace, &baseline)?;
    candidate_model.validate_for_world(world)?;
    baseline_model.validate_for_world(world)?;

    let exposure = Exposure::new(portfolio, world);
    let seed = args.seed.unwrap_or(workspace.load_config()?.run.seed);
    let budget = resolve_risk_budget(context, args.budget, world, portfolio, &exposure)?;
    let trial = ModelTrial {
        simulation: Simulation::new(&inputs.plan, seed),
        path_count: args.paths,
        world,
        portfolio,
        exposure: &exposure,
        budget,
        spread: args.spread,
    };
    let stage_name = format!(
        "Evaluating both versions on {}",
        format_count(args.paths, "path")
    );
    let comparison = trial.compare_models(
        [&candidate_model, &baseline_model],
        &context.start_stage(stage_name),
    )?;
    let report = RedTeamReport {
        id: String::new(),
        created: Timestamp::now(),
        scenario: inputs.scenario.name.clone(),
        portfolio: portfolio.name.clone(),
        candidate_version: candidate.format_id(),
        baseline_version: baseline.format_id(),
        seed,
        paths: args.paths,
        budget,
        comparison,
    };
    let pages = build_review_pages(&report, &candidate_model, &baseline_model, world, portfolio);
    let id = submit_redteam_report(context, report, &pages)?;
    show::execute(&context.engine.store, &id)
}

/// Renders the first review page, which has the findings.
pub(super) fn render(output: &ReviewedReport) -> Vec<Block> {
    let approval = &output.approval;
    let mut blocks = approval.pages[0].blocks.clone();
    blocks.push(Block::new_dim_text(format!(
        "`redteam show {}` has both transcripts. {}",
        approval.id,
        approval.describe_status()
    )));
    blocks
}

fn check_tail_size(path_count: u64) -> Result<(), Diagnostic> {
    if path_count < MIN_PATH_COUNT {
        return Err(Diagnostic::new(format!(
            "--paths {path_count} leaves fewer than 10 paths in the 5% tail"
        ))
        .with_hint(format!("Use at least {MIN_PATH_COUNT}.")));
    }
    Ok(())
}

/// Loads the inputs of an evaluation. A run ID selects that run's scenario, world and portfolio.
fn load_inputs(context: &CommandContext, args: &RedteamRunArgs) -> Result<EvaluationInputs, Error> {
    let options = &args.scenario_options;
    let load_portfolio = |world: &World| -> Result<Portfolio, Error> {
        let diagnostics = Diagnostics::default();
        Ok(load_validated_portfolio(
            context,
            &args.holdings,
            &options.read_options,
            world,
            diagnostics,
        )?
        .portfolio)
    };
    if let [name] = &options.scenarios[..]
        && RunId::parse(&name.0).is_some()
        && options.what_if.shock.is_empty()
    {
        let run = LoadedRun::new(load_run_metadata(&context.engine, &name.0)?)?;
        return Ok(EvaluationInputs {
            portfolio: match args.holdings.portfolio {
                Some(_) => load_portfolio(&run.world)?,
                None => run.metadata.inputs.portfolio,
            },
            world: run.world,
            scenario: run.scenario,
            plan: run.plan,
        });
    }
    let mut diagnostics = Diagnostics::default();
    let mut inputs = prepare_inputs(context, options, &mut diagnostics)?;
    let compiled = inputs.compile_scenarios(&options.read_options, context, &mut diagnostics);
    let CompiledScenario { scenario, plan } =
        context.report_diagnostics(diagnostics, compiled)?.value;
    Ok(EvaluationInputs {
        portfolio: load_portfolio(&inputs.world)?,
        world: inputs.world,
        scenario,
        plan,
    })
}

fn select_versions(
    context: &CommandContext,
    args: &RedteamRunArgs,
    inputs: &EvaluationInputs,
) -> Result<ComparedVersions, Error> {
    let store = &context.engine.store;
    let default_baseline = ensure_baseline_version(context, &inputs.world, &inputs.portfolio)?;
    let candidate = match &args.candidate {
        Some(name) => find_risk_version(store, name)?,
        None => find_newest_candidate(store, &default_baseline.world)?,
    };
    let baseline = match &args.baseline {
        Some(name) => find_risk_version(store, name)?,
        None => default_baseline,
    };
    check_out_of_sample(&candidate, inputs)?;
    Ok(ComparedVersions {
        candidate,
        baseline,
    })
}

fn find_newest_candidate(store: &Store, world_signature: &str) -> Result<RiskModelVersion, Error> {
    list_risk_versions(store)?
        .into_iter()
        .rfind(|version| version.world == world_signature && !version.is_baseline)
        .ok_or_else(|| {
            Diagnostic::new("this world has no candidate version to evaluate")
                .with_hint("`run SCENARIO --retrain` trains one.")
                .into()
        })
}

/// Fails if `candidate` was trained on a dataset whose shocks are similar to the scenario's.
fn check_out_of_sample(
    candidate: &RiskModelVersion,
    inputs: &EvaluationInputs,
) -> Result<(), Diagnostic> {
    let fingerprint = ScenarioFingerprint::from_scenario(&inputs.scenario, &inputs.world);
    let mut datasets = candidate.lineage.iter();
    let Some(dataset) = datasets.find(|dataset| dataset.shock_profile.is_similar_to(&fingerprint))
    else {
        return Ok(());
    };
    Err(Diagnostic::new(format!(
        "{} was trained on run {}, {}, whose shocks are similar to this scenario's",
        candidate.format_id(),
        dataset.run_id,
        quote_text(&dataset.scenario)
    ))
    .with_hint("Use an out-of-sample scenario. `reverse` finds some."))
}
