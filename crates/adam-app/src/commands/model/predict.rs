//! `model predict`: forecasts the next two weeks' tail loss, and recommends trades.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_model::world::World;
use adam_portfolio::{Exposure, NetValue, Portfolio};
use adam_render::{
    Block, Table,
    format::{add_plus_sign, format_amount_and_share, format_date, format_money, format_percent},
};
use adam_simulation::regimes::HORIZON_WEEKS;
use clap::{Args, ValueHint};
use jiff::{ToSpan, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::{
        Agent,
        risk_assessor::{MarketState, RiskAssessment, RiskAssessor},
    },
    context::CommandContext,
    options::{AmountOrFraction, InputFile, PortfolioOptions, ScenarioOptions},
    services::{
        inputs::{load_starting_levels, load_world},
        portfolio::load_validated_portfolio,
        risk_model::registry::{
            get_risk_version_status, load_risk_model, resolve_risk_budget, resolve_risk_version,
        },
        run_index::load_run_metadata,
        traces::load_all_traces,
        what_if::get_start_date,
    },
};

/// Maximum number of trades in the table; a heuristic.
const MAX_DISPLAYED_TRADES: usize = 10;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PredictArgs {
    /// Take market levels from this run's mean path [default: the world's starting levels]
    #[arg(long, value_name = "RUN", conflicts_with_all = ["history", "world"])]
    pub run: Option<String>,
    /// Take market levels from the end of this table or directory; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub history: Vec<InputFile>,
    /// The date to predict from [default: the history's last, or that of the run's peak loss]
    #[arg(long, value_name = "DATE")]
    #[schemars(with = "Option<String>")]
    pub on: Option<Date>,
    /// [default: the current one]
    #[arg(long = "use", value_name = "VERSION")]
    pub version: Option<String>,
    /// The expected shortfall budget [default: the baseline model's mean prediction]
    #[arg(long, value_name = "AMOUNT")]
    pub budget: Option<AmountOrFraction>,
    #[command(flatten)]
    pub holdings: PortfolioOptions,
    /// The world's name or Turtle file
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
    #[command(flatten)]
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PredictOutput {
    #[serde(flatten)]
    pub assessment: RiskAssessment,
    /// The version of the risk model that made the prediction.
    pub version: String,
    /// The date from which the prediction is made.
    #[schemars(with = "String")]
    pub date: Date,
    #[serde(skip)]
    version_status: &'static str,
    #[serde(skip)]
    portfolio_name: String,
    #[serde(skip)]
    total_value: f64,
    #[serde(skip)]
    net_value: NetValue,
    /// Whether no data was given for the lookback period, so that no change over it is assumed.
    #[serde(skip)]
    assumes_flat_market: bool,
}

/// The market state from which a prediction is made.
struct PredictionInputs {
    world: World,
    /// The stored run's portfolio, unless `--portfolio` overrides it.
    run_portfolio: Option<Portfolio>,
    day: Date,
    /// Every variable's level [`HORIZON_WEEKS`] weeks before `day`.
    lookback_levels: Vec<f64>,
    /// Every variable's level on `day`.
    levels: Vec<f64>,
}

pub(super) fn execute(
    context: &CommandContext,
    args: &PredictArgs,
) -> Result<PredictOutput, Error> {
    let mut diagnostics = Diagnostics::default();
    let inputs = load_inputs(context, args, &mut diagnostics)?;
    let world = &inputs.world;
    let portfolio = match inputs.run_portfolio {
        Some(portfolio) => portfolio,
        None => {
            load_validated_portfolio(
                context,
                &args.holdings,
                &args.read_options,
                world,
                diagnostics,
            )?
            .portfolio
        }
    };
    let exposure = Exposure::new(&portfolio, world);
    let version = resolve_risk_version(context, args.version.as_deref(), world, &portfolio)?;
    let model = load_risk_model(&context.engine.workspace, &version)?;
    let budget = resolve_risk_budget(context, args.budget, world, &portfolio, &exposure)?;
    model.validate_for_world(world)?;
    let assessor = RiskAssessor {
        model: &model,
        world,
        portfolio: &portfolio,
        exposure: &exposure,
        context: context.build_agent_context("predict the tail loss"),
    };
    let market = MarketState {
        before: inputs.lookback_levels,
        now: inputs.levels,
        budget,
    };
    Ok(PredictOutput {
        assessment: assessor.execute_validated(&market)?,
        version: version.format_id(),
        date: inputs.day,
        version_status: get_risk_version_status(&context.engine.store, &version)?,
        total_value: portfolio.compute_total_value(),
        net_value: portfolio.get_net_value(),
        portfolio_name: portfolio.name,
        assumes_flat_market: args.run.is_none() && args.history.is_empty(),
    })
}

pub(super) fn render(output: &PredictOutput) -> Vec<Block> {
    let assessment = &output.assessment;
    let mut blocks = vec![
        Block::new_heading(
            format!("The two weeks from {}", format_date(output.date.into())),
            format!(
                "{} ({}) · risk model {}, {}",
                output.portfolio_name,
                format_money(output.total_value),
                output.version,
                output.version_status
            ),
        ),
        Block::new_text(format!(
            "The 95% VaR is {}, and the expected shortfall {}. The regime is: {}.",
            format_amount_and_share(assessment.outlook.var, output.net_value),
            format_amount_and_share(assessment.outlook.es, output.net_value),
            assessment.regime
        )),
    ];
    blocks.extend(render_recommendation(assessment, output.net_value));
    if output.assumes_flat_market {
        blocks.push(Block::new_dim_text(
            "This assumes no market change over the last two weeks. --history FILE supplies the \
             observed levels.",
        ));
    }
    blocks
}

fn render_recommendation(assessment: &RiskAssessment, net_value: NetValue) -> Vec<Block> {
    let budget = format_amount_and_share(assessment.budget, net_value);
    let trades = &assessment.adjustments;
    if trades.is_empty() {
        return vec![Block::new_text(format!(
            "That is within the budget of {budget}, so it advises no change."
        ))];
    }
    let rows = trades.iter().take(MAX_DISPLAYED_TRADES).map(|trade| {
        [
            trade.name.clone(),
            add_plus_sign(format_money(trade.amount)),
        ]
    });
    let mut blocks = vec![
        Block::new_text(format!(
            "To keep within the budget of {budget}, it advises moving {} of every holding into \
             cash.",
            format_percent(1.0 - assessment.retained_fraction)
        )),
        Block::Table(
            Table::new(["Holding"])
                .with_numeric_columns(["Trade"])
                .with_rows(rows),
        ),
    ];
    blocks.extend(Block::new_truncation_note(
        MAX_DISPLAYED_TRADES,
        trades.len(),
        "trades",
    ));
    blocks
}

fn load_inputs(
    context: &CommandContext,
    args: &PredictArgs,
    diagnostics: &mut Diagnostics,
) -> Result<PredictionInputs, Error> {
    if let Some(run) = &args.run {
        return load_inputs_from_run(context, run, args);
    }
    if !args.history.is_empty() {
        return load_inputs_from_history(context, args, diagnostics);
    }
    if args.on.is_some() {
        return Err(Diagnostic::new("--on needs --history or --run").into());
    }
    let world = load_world(&context.engine, args.world.as_ref())?.world;
    Ok(PredictionInputs {
        run_portfolio: None,
        day: get_start_date(&world),
        lookback_levels: collect_initial_levels(&world),
        levels: collect_initial_levels(&world),
        world,
    })
}

fn load_inputs_from_run(
    context: &CommandContext,
    run: &str,
    args: &PredictArgs,
) -> Result<PredictionInputs, Error> {
    let metadata = load_run_metadata(&context.engine, run)?;
    let result = &metadata.result;
    let day = args.on.unwrap_or(result.portfolio.peak_date.0.date());
    let start = result.start.0.date();
    let end = result.end.0.date();
    if !(start..=end).contains(&day) {
        let diagnostic = Diagnostic::new(format!("{day} is outside the run"));
        return Err(diagnostic
            .with_hint(format!("Pass --on with a date from {start} to {end}."))
            .into());
    }
    let traces = load_all_traces(context, &metadata)?;
    let inputs = metadata.inputs;
    let get_levels_on = |day: Date| {
        let report_index = traces
            .dates
            .partition_point(|date| date.date() <= day)
            .saturating_sub(1);
        traces
            .variables
            .values()
            .map(|trace| trace.bands[report_index].mean)
            .collect()
    };
    Ok(PredictionInputs {
        world: inputs.load_world()?,
        run_portfolio: args
            .holdings
            .portfolio
            .is_none()
            .then_some(inputs.portfolio),
        day,
        lookback_levels: get_levels_on(compute_lookback_date(day)),
        levels: get_levels_on(day),
    })
}

fn load_inputs_from_history(
    context: &CommandContext,
    args: &PredictArgs,
    diagnostics: &mut Diagnostics,
) -> Result<PredictionInputs, Error> {
    let options = ScenarioOptions {
        history: args.history.clone(),
        read_options: args.read_options.clone(),
        ..ScenarioOptions::default()
    };
    let mut world = load_world(&context.engine, args.world.as_ref())?.world;
    let start = load_starting_levels(
        context,
        &world,
        &options,
        args.on.unwrap_or(Date::MAX),
        diagnostics,
    )?;
    let lookback = load_starting_levels(
        &context.to_quiet_context(),
        &world,
        &options,
        compute_lookback_date(start.date),
        &mut Diagnostics::default(),
    )?;
    if lookback.date >= start.date {
        let diagnostic = Diagnostic::new(format!(
            "--history has no observation two weeks or more before {}",
            start.date
        ));
        return Err(diagnostic
            .with_hint("Use a longer history, or a later --on.")
            .into());
    }
    let mut lookback_world = world.clone();
    lookback_world.restate_initial_values(&lookback);
    world.restate_initial_values(&start);
    Ok(PredictionInputs {
        run_portfolio: None,
        day: start.date,
        lookback_levels: collect_initial_levels(&lookback_world),
        levels: collect_initial_levels(&world),
        world,
    })
}

fn compute_lookback_date(day: Date) -> Date {
    day.saturating_sub((HORIZON_WEEKS as i64).weeks())
}

fn collect_initial_levels(world: &World) -> Vec<f64> {
    world
        .variables
        .iter()
        .map(|variable| variable.initial)
        .collect()
}
