//! `sweep --vary`: simulates a grid of one or two assumptions, rendered as a curve or a heat map.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    progress::ScaledProgress,
};
use adam_model::{scenario::Scenario, sensitivity::SweepParameter, world::World};
use adam_render::{
    AxisUnits, Block, CurveChart, CurvePoint, CurveSeries, Heatmap, HeatmapRow, LossScale, Table,
    format::{format_amount_and_share, format_count, format_date, format_significant},
    stressed_labels,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    SweepArgs,
    runner::{SweepPoint, SweepRunner, SweepSettings},
};
use crate::{
    context::CommandContext,
    options::{ShockSize, ShockSpec, SweepRange},
    what_if::{is_yield_curve_name, round_float_noise},
};

/// Default `--paths`; a heuristic trading run time against sampling error.
const DEFAULT_PATHS: u64 = 2048;

// The bounds of the default `--steps`; heuristics trading run time against resolution.
const MIN_DEFAULT_STEPS: u64 = 5;
const MAX_DEFAULT_CURVE_STEPS: u64 = 11;
const MAX_DEFAULT_HEAT_MAP_STEPS: u64 = 7;

#[derive(Serialize, JsonSchema)]
pub struct GridOutput {
    /// The name of each axis.
    varied: Vec<String>,
    #[serde(skip)]
    axes: Vec<Vec<ShockSize>>,
    #[serde(flatten)]
    settings: SweepSettings,
    /// In row-major order.
    points: Vec<SweepPoint>,
}

/// The inputs of the simulation at one grid point.
struct PointInputs {
    scenario: Scenario,
    world: World,
}

pub(super) fn execute(context: &CommandContext, args: &SweepArgs) -> Result<GridOutput, Error> {
    let runner = SweepRunner::new(context, args, DEFAULT_PATHS)?;
    let ranges = &args.vary;
    let max_steps = match ranges.len() {
        1 => MAX_DEFAULT_CURVE_STEPS,
        _ => MAX_DEFAULT_HEAT_MAP_STEPS,
    };
    let axes: Vec<Vec<ShockSize>> = ranges
        .iter()
        .map(|range| build_axis(range, args.steps, max_steps))
        .collect();
    let grid = axes.iter().fold(vec![Vec::new()], |grid, axis| {
        grid.iter()
            .flat_map(|sizes| axis.iter().map(|&size| [&sizes[..], &[size]].concat()))
            .collect()
    });
    let base_scenario = runner.build_scenario(Vec::new())?;
    let stage = context.start_stage(format!(
        "Simulating {}",
        format_count(grid.len() as u64, "point")
    ));
    let build_inputs =
        |sizes: &[ShockSize]| build_point_inputs(&runner, ranges, sizes, base_scenario.as_ref());
    // Reports an invalid range before the parallel loop, whose first error is not deterministic.
    build_inputs(&grid[0])?;
    let progress = ScaledProgress(&stage, 1.0 / grid.len() as f64);
    let points = grid
        .par_iter()
        .map(|sizes| {
            let PointInputs { scenario, world } = build_inputs(sizes)?;
            let coordinates = sizes.iter().map(|size| size.get_value()).collect();
            runner.evaluate_point(&scenario, &world, coordinates, &progress)
        })
        .collect::<Result<_, Error>>()?;
    let scenario_name = base_scenario.map_or("What if".to_owned(), |scenario| scenario.name);
    Ok(GridOutput {
        varied: ranges.iter().map(|range| range.name.clone()).collect(),
        axes,
        settings: runner.into_settings(scenario_name),
        points,
    })
}

pub(super) fn render(output: &GridOutput) -> Vec<Block> {
    let heading = output.settings.render_heading("Sensitivity");
    match output.axes.len() {
        1 => vec![
            heading,
            render_curve(output),
            render_point_table(output),
            stressed_labels::render_table_note(&output.settings.scenario_name),
        ],
        _ => vec![heading, render_heat_map(output)],
    }
}

/// Returns the scenario and world at one grid point. A variable that `base_scenario` does not
/// shock is shocked as a what-if, which also moves neighbouring tenors of the yield curve.
fn build_point_inputs(
    runner: &SweepRunner,
    ranges: &[SweepRange],
    sizes: &[ShockSize],
    base_scenario: Option<&Scenario>,
) -> Result<PointInputs, Error> {
    let mut shocks = runner.options.what_if.shock.clone();
    let mut adjustments = Vec::new();
    let world = &runner.world;
    let resolve_target = |name: &str| {
        if is_yield_curve_name(name, world) {
            Some(None)
        } else {
            world.lookup_variable(name).map(Some)
        }
    };
    for (range, &size) in ranges.iter().zip(sizes) {
        let is_what_if = match resolve_target(&range.name) {
            Some(Some(_)) => base_scenario
                .map(|base_scenario| SweepParameter::from_name(&range.name, base_scenario, world))
                .transpose()?
                .flatten()
                .is_none(),
            other => other.is_some(),
        };
        match shocks.iter_mut().find(|shock| {
            resolve_target(&range.name).is_some()
                && resolve_target(&shock.variable) == resolve_target(&range.name)
        }) {
            Some(shock) => shock.size = size,
            None if is_what_if => shocks.push(ShockSpec::new(&range.name, size)),
            None => adjustments.push((range, size)),
        }
    }
    let build_unknown_error = || {
        Diagnostic::new(format!(
            "there is no variable {}, and no scenario for it to be part of",
            quote_text(&ranges[0].name)
        ))
        .with_hint("`variables` lists them.")
    };
    let mut scenario = runner
        .build_scenario(shocks)?
        .ok_or_else(build_unknown_error)?;
    let mut world = world.clone();
    for (range, size) in adjustments {
        let parameter = SweepParameter::from_name(&range.name, &scenario, &world)?
            .ok_or_else(build_unknown_error)?;
        let value = convert_size(&range.name, size, parameter, &scenario, &world)?;
        parameter.apply_value(value, &mut scenario, &mut world)?;
    }
    Ok(PointInputs { scenario, world })
}

/// Converts `size` to a value of `parameter`, which the user called `name`.
fn convert_size(
    name: &str,
    size: ShockSize,
    parameter: SweepParameter,
    scenario: &Scenario,
    world: &World,
) -> Result<f64, Error> {
    Ok(match (parameter, size) {
        (SweepParameter::Size(event, shock), _) => {
            let variable = &world[scenario.events[event].shocks[shock].variable];
            size.to_shift(variable)?.apply_to(variable.initial)
        }
        (_, ShockSize::Level(number) | ShockSize::Points(number) | ShockSize::Times(number)) => {
            number
        }
        _ => {
            return Err(
                Diagnostic::new(format!("{} takes plain numbers", quote_text(name)))
                    .with_hint("A severity or a link is a multiple, and a duration is in days.")
                    .into(),
            );
        }
    })
}

/// Returns `steps` evenly spaced sizes. By default, uses the count from [`MIN_DEFAULT_STEPS`] to
/// `max_steps` whose spacing has the fewest significant digits.
fn build_axis(range: &SweepRange, steps: Option<u64>, max_steps: u64) -> Vec<ShockSize> {
    let compute_spacing =
        |steps: u64| (range.to.get_value() - range.from.get_value()) / (steps - 1) as f64;
    let count_digits =
        |&steps: &u64| format!("{:e}", round_float_noise(compute_spacing(steps))).find('e');
    let steps = steps
        .or((MIN_DEFAULT_STEPS..=max_steps)
            .rev()
            .min_by_key(count_digits))
        .unwrap_or(max_steps);
    let compute_size =
        |step| round_float_noise(range.from.get_value() + compute_spacing(steps) * step as f64);
    (0..steps)
        .map(|step| range.from.with_value(compute_size(step)))
        .collect()
}

fn scale_losses(
    scale: &LossScale,
    points: &[SweepPoint],
    get_loss: fn(&SweepPoint) -> f64,
) -> Vec<f32> {
    points
        .iter()
        .map(|point| scale.scale_amount(get_loss(point)) as f32)
        .collect()
}

fn render_heat_map(output: &GridOutput) -> Block {
    let scale = LossScale::new(output.settings.net_value);
    let columns = &output.axes[1];
    let rows = output.axes[0]
        .iter()
        .zip(output.points.chunks(columns.len()));
    Block::from(Heatmap {
        title: format!(
            "Mean peak loss, in {}, by {} (down) and {} (across)",
            scale.describe_unit(),
            output.varied[0],
            output.varied[1]
        ),
        columns: columns.iter().map(format_label).collect(),
        rows: rows
            .map(|(size, points)| HeatmapRow {
                label: format_label(size),
                values: scale_losses(&scale, points, |point| point.peak_loss),
            })
            .collect(),
    })
}

fn render_curve(output: &GridOutput) -> Block {
    let scale = LossScale::new(output.settings.net_value);
    let build_line = |title: &str, get_loss| CurveSeries {
        name: title.to_owned(),
        values: scale_losses(&scale, &output.points, get_loss),
    };
    Block::from(CurveChart {
        title: format!("Peak loss, by {}", output.varied[0]),
        units: scale.select_units(AxisUnits::Percent),
        markers: Vec::new(),
        points: output.axes[0]
            .iter()
            .map(|size| CurvePoint {
                x: size.get_value() as f32,
                label: format_label(size),
            })
            .collect(),
        lines: vec![
            build_line("mean", |point| point.peak_loss),
            build_line("stressed ES 99%", |point| point.peak_es99),
        ],
    })
}

fn render_point_table(output: &GridOutput) -> Block {
    let format_loss = |amount: f64| format_amount_and_share(amount, output.settings.net_value);
    let rows = output.axes[0]
        .iter()
        .zip(&output.points)
        .map(|(size, point)| {
            [
                format_label(size),
                format_date(point.peak_date.0),
                format_loss(point.peak_loss),
                format_loss(point.peak_var99),
                format_loss(point.peak_es99),
            ]
        });
    let table = Table::new([output.varied[0].as_str()]).with_numeric_columns([
        "Peak date",
        "Mean loss",
        stressed_labels::VAR_99_TITLE,
        stressed_labels::ES_99_TITLE,
    ]);
    Block::Table(table.with_rows(rows))
}

fn format_label(size: &ShockSize) -> String {
    let rounded = format_significant(size.get_value(), 3)
        .replace(',', "")
        .parse();
    let text = size
        .with_value(rounded.unwrap_or(size.get_value()))
        .to_string();
    text.trim_start_matches('=').to_owned()
}
