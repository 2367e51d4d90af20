//! `kg response`: the impulse response of one variable to a shock in another.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    time::Period,
};
use adam_model::{
    scenario::{
        EventMode, GaussianCopula, Scenario, ScenarioEvent, ScenarioSpan, Shock, ShockDistribution,
        ShockFunction, Trigger,
    },
    world::{Variable, VariableId, VariableScale, World},
};
use adam_portfolio::Exposure;
use adam_render::{
    AxisUnits, Block, FanChart, Table,
    format::{format_date, format_level, format_market_move},
};
use adam_simulation::{
    results::IsoDateTime,
    wsm::{BandSeries, SAMPLE_PATHS, Simulation, SimulationOutcome, SimulationPlan},
};
use clap::Args;
use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CauseEffectArgs;
use crate::{
    context::CommandContext,
    options::{InputFile, Shift, ShockSize},
    services::{
        inputs::{LoadedWorld, load_world},
        model_versions::warn_implicit_draft,
    },
};

/// The seed is fixed, so that a model always gives the same response.
const SEED: u64 = 1;

/// Days after the shock at which the table has a row: a day, a week, 1, 3 and 6 months, and 1, 2 and
/// 5 years.
const TABLE_DAYS: [i64; 8] = [1, 7, 30, 91, 182, 365, 730, 1825];

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ResponseArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub pair: CauseEffectArgs,
    /// The change, as 10%, -50bp or 2 [default: 10% of a price, or else 1]
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub by: Option<ShockSize>,
    /// How long the change is held, after which the cause is free [default: one step]
    #[arg(long, value_name = "PERIOD")]
    pub hold: Option<String>,
    /// How long to simulate the response [default: 2Y]
    #[arg(long, value_name = "PERIOD")]
    pub horizon: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ResponseOutput {
    pub cause: String,
    pub effect: String,
    /// The size of the shock.
    #[serde(rename = "by")]
    pub size: String,
    pub path: Vec<ResponsePoint>,
    #[serde(skip)]
    cause_label: String,
    #[serde(skip)]
    effect_variable: Variable,
    #[serde(skip)]
    hold: Option<String>,
    #[serde(skip)]
    has_causal_path: bool,
    #[serde(skip)]
    series: BandSeries,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ResponsePoint {
    pub date: IsoDateTime,
    pub mean: f64,
    /// The effect's level without the shock.
    pub baseline: f64,
    /// `mean` minus `baseline`.
    pub response: f64,
}

pub(super) fn execute(
    context: &CommandContext,
    model_name: Option<&InputFile>,
    args: ResponseArgs,
) -> Result<ResponseOutput, Error> {
    let LoadedWorld { world, source } = load_world(&context.engine, model_name)?;
    warn_implicit_draft(context, model_name, &source);
    let cause = world.resolve_variable(&args.pair.cause)?;
    let effect = world.resolve_variable(&args.pair.effect)?;
    let size = args.by.unwrap_or(match world[cause].scale {
        VariableScale::Log => ShockSize::Percent(10.0),
        VariableScale::Level => ShockSize::Points(1.0),
    });
    let scenario = build_impulse_scenario(&world, cause, size, &args)?;
    let mut outcome = simulate_scenario(context, &world, &scenario)?;
    let series = outcome.variables.swap_remove(effect.0);
    let build_point = |(index, &date): (usize, &DateTime)| {
        let mean = series.bands[index].mean;
        let baseline = series.baseline[index];
        ResponsePoint {
            date: IsoDateTime(date),
            mean,
            baseline,
            response: mean - baseline,
        }
    };
    Ok(ResponseOutput {
        cause: world[cause].name.clone(),
        effect: world[effect].name.clone(),
        size: size.to_string(),
        path: outcome.dates.iter().enumerate().map(build_point).collect(),
        cause_label: world[cause].label.clone(),
        effect_variable: world[effect].clone(),
        hold: args.hold,
        has_causal_path: world.mark_descendants([cause])[effect.0],
        series,
    })
}

pub(super) fn render(output: &ResponseOutput) -> Vec<Block> {
    let effect = &output.effect_variable;
    let dates: Vec<DateTime> = output.path.iter().map(|point| point.date.0).collect();
    let units = match effect.scale {
        VariableScale::Log => AxisUnits::Change,
        VariableScale::Level => AxisUnits::Number,
    };
    let title = format!("{}, relative to the baseline", effect.label);
    let rows = select_table_indices(&dates).into_iter().map(|index| {
        let point = &output.path[index];
        [
            format_date(point.date.0),
            format_response(point, effect),
            format_level(point.mean, effect.is_rate()),
            format_level(point.baseline, effect.is_rate()),
        ]
    });
    vec![
        Block::new_text(format_headline(output)),
        Block::from(FanChart::from_baseline_difference(
            title,
            units,
            &dates,
            &output.series,
        )),
        Block::Table(
            Table::new(["Date"])
                .with_numeric_columns(["Response", "Mean", "Baseline"])
                .with_rows(rows),
        ),
    ]
}

fn format_headline(output: &ResponseOutput) -> String {
    let cause = &output.cause_label;
    let effect = &output.effect_variable;
    if !output.has_causal_path {
        return format!(
            "No causal path leads from {cause} to {}, so it does not respond.",
            effect.label
        );
    }
    // `max_by` returns the last of equal elements, so the reversal selects the earliest peak.
    let peak = output.path[1..]
        .iter()
        .rev()
        .max_by(|a, b| a.response.abs().total_cmp(&b.response.abs()))
        .unwrap_or(&output.path[0]);
    let hold_text = output
        .hold
        .as_ref()
        .map_or_default(|hold| format!(", held for {hold},"));
    format!(
        "A change of {} in {cause}{hold_text} moves {} most on {}, by {}.",
        output.size,
        effect.label,
        format_date(peak.date.0),
        format_response(peak, effect)
    )
}

fn format_response(point: &ResponsePoint, effect: &Variable) -> String {
    let is_price = effect.scale == VariableScale::Log;
    format_market_move(point.baseline, point.mean, effect.is_rate(), is_price)
}

/// Returns the index of the first of `dates` on or after each of [`TABLE_DAYS`], and the last index.
fn select_table_indices(dates: &[DateTime]) -> Vec<usize> {
    let last_index = dates.len() - 1;
    let find_index = |days: i64| {
        dates
            .partition_point(|&date| dates[0].duration_until(date).as_hours() < 24 * days)
            .clamp(1, last_index)
    };
    let mut indices = TABLE_DAYS.map(find_index).to_vec();
    indices.push(last_index);
    indices.dedup();
    indices
}

fn simulate_scenario(
    context: &CommandContext,
    world: &World,
    scenario: &Scenario,
) -> Result<SimulationOutcome, Error> {
    let mut diagnostics = Diagnostics::default();
    let plan = SimulationPlan::compile_scenario(world, scenario, &mut diagnostics);
    let plan = context.report_diagnostics(diagnostics, plan)?.value;
    plan.validate_path_count(SAMPLE_PATHS)?;
    let progress = context.start_stage("Simulating".to_owned());
    Ok(Simulation::new(&plan, SEED).simulate_portfolio(
        SAMPLE_PATHS,
        &Exposure::default(),
        &progress,
    )?)
}

/// Builds a scenario whose only event shocks `cause` by `size` on the world's first day.
fn build_impulse_scenario(
    world: &World,
    cause: VariableId,
    size: ShockSize,
    args: &ResponseArgs,
) -> Result<Scenario, Diagnostic> {
    let Shift {
        transform: shift,
        size: amount,
    } = size.to_shift(&world[cause])?;
    let parse_period = |text: &Option<String>, default_text: &str| {
        text.as_deref().unwrap_or(default_text).parse::<Period>()
    };
    let start = world
        .as_of
        .unwrap_or(jiff::civil::date(2025, 12, 31))
        .into();
    let end = parse_period(&args.horizon, "2Y")?
        .add_to_datetime(start, 1)
        .ok_or_else(|| {
            Diagnostic::new("--horizon ends after the last supported date")
                .with_hint("Use a shorter horizon.")
        })?;
    let shock = Shock {
        variable: cause,
        function: ShockFunction::Parametric(shift, ShockDistribution::Fixed(amount)),
        ramp: None,
        location: SourceLocation::default(),
    };
    let event = ScenarioEvent {
        id: "Change".to_owned(),
        description: String::new(),
        trigger: Trigger::OnDate(start),
        mode: EventMode::Intervene,
        is_overlay: false,
        duration: parse_period(&args.hold, "0D")?,
        shocks: vec![shock],
        copula: GaussianCopula::default(),
        location: SourceLocation::default(),
    };
    let timestep = world.step.unwrap_or(Period::DAY);
    Ok(Scenario {
        path_count: SAMPLE_PATHS,
        events: vec![event],
        ..Scenario::build_baseline(ScenarioSpan {
            start,
            end,
            timestep,
        })
    })
}
