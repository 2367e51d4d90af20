//! The scenario sections of a report: the event timeline and the shocks.

use adam_core::time_series::TimeSeries;
use adam_model::{
    scenario::{EventMode, Scenario, ScenarioEvent, Shock, ShockFunction, ShockTransform},
    world::{Variable, VariableScale, World},
};
use adam_render::{
    Block, Table,
    format::{
        capitalize_first, format_count, format_date, format_frequency, format_level,
        format_market_move, format_money,
    },
};
use adam_simulation::results::{EventResult, IsoDateTime, RunResult};
use jiff::civil::DateTime;

use crate::views::run::{format_trigger, is_path_table};

/// The maximum number of events, and of shocks, that are listed.
const MAX_LISTED_ROWS: usize = 40;

/// The 95th percentile of the standard normal distribution.
const Z_SCORE_95: f64 = 1.645;

/// Returns events by typical date, with those that never fired last. Path tables are excluded.
pub fn sort_events_by_date(run: &RunResult) -> Vec<(&String, &EventResult)> {
    let mut events: Vec<_> = run.events.iter().collect();
    events.retain(|(_, event)| !is_path_table(run, event));
    events.sort_by_key(|(_, event)| (event.median_date.is_none(), event.median_date));
    events
}

fn render_truncation_note(total_count: usize, noun: &str) -> Option<Block> {
    (total_count > MAX_LISTED_ROWS).then(|| {
        Block::new_dim_text(format!(
            "These are the first {MAX_LISTED_ROWS} of {}.",
            format_count(total_count as u64, noun)
        ))
    })
}

pub fn render_timeline(run: &RunResult) -> Vec<Block> {
    let build_row = |(id, event): (&String, &EventResult)| {
        [
            event
                .median_date
                .map_or("-".to_owned(), |IsoDateTime(day)| format_date(day)),
            match event.description.trim() {
                "" => id.clone(),
                description => format!("{id}:\n{description}"),
            },
            format_trigger(event),
            format_frequency(event.trigger_probability),
            event
                .peak_loss_if_triggered
                .map_or("-".to_owned(), format_money),
        ]
    };
    let events = sort_events_by_date(run);
    if events.is_empty() {
        return Vec::new();
    }
    let table = Table::new(["Typically", "Event", "Trigger"])
        .with_numeric_columns(["Paths", "Loss if triggered"])
        .with_rows(events.iter().copied().take(MAX_LISTED_ROWS).map(build_row));
    let note = Block::new_dim_text(
        "An event happens on the share of paths that is shown, and the loss is their mean on the \
         peak date.",
    );
    [Block::Table(table), note]
        .into_iter()
        .chain(render_truncation_note(events.len(), "event"))
        .collect()
}

/// Returns the shock's series if it is a column of a path table.
fn find_table_series<'a>(
    run: &RunResult,
    event: &ScenarioEvent,
    shock: &'a Shock,
) -> Option<&'a TimeSeries> {
    let is_table = run
        .events
        .get(&event.id)
        .is_some_and(|event| is_path_table(run, event));
    match &shock.function {
        ShockFunction::Override(series) if is_table => Some(series),
        _ => None,
    }
}

fn iter_shocks(scenario: &Scenario) -> impl Iterator<Item = (&ScenarioEvent, &Shock)> {
    let events = scenario.events.iter();
    events.flat_map(|event| event.shocks.iter().map(move |shock| (event, shock)))
}

/// Renders the paths that the scenario's tables prescribe, one variable per row.
pub fn render_prescribed_paths(run: &RunResult, scenario: &Scenario, world: &World) -> Vec<Block> {
    let build_row = |(event, shock): (&ScenarioEvent, &Shock)| {
        let series = find_table_series(run, event, shock)?;
        let variable = &world[shock.variable];
        let format_value = |value: f64| format_level(value, variable.is_rate());
        let (day, value) = find_extreme_point(series, variable)?;
        Some([
            capitalize_first(&variable.label),
            format_value(variable.initial),
            format_value(value),
            format_date(day),
            format_value(series.0.last()?.1),
        ])
    };
    let mut rows: Vec<_> = iter_shocks(scenario).filter_map(build_row).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    rows.sort_by_cached_key(|row| row[0].to_lowercase());
    let truncation_note = render_truncation_note(rows.len(), "variable");
    let table = Table::new(["Set by the scenario"])
        .with_numeric_columns(["Start", "Peak or trough", "On", "Last"])
        .with_rows(rows.into_iter().take(MAX_LISTED_ROWS));
    [Block::Table(table)]
        .into_iter()
        .chain(truncation_note)
        .collect()
}

/// Renders all shocks except the columns of path tables.
pub fn render_shocks(run: &RunResult, scenario: &Scenario, world: &World) -> Vec<Block> {
    let event_shocks: Vec<(&ScenarioEvent, &Shock)> = iter_shocks(scenario)
        .filter(|(event, shock)| find_table_series(run, event, shock).is_none())
        .collect();
    if event_shocks.is_empty() {
        return Vec::new();
    }
    let build_row = |(index, &(event, shock)): (usize, &(&ScenarioEvent, &Shock))| {
        let is_first = index == 0 || event_shocks[index - 1].0.id != event.id;
        let variable = &world[shock.variable];
        [
            if is_first {
                describe_event_mode(event)
            } else {
                String::new()
            },
            capitalize_first(&variable.label),
            describe_shock(shock, variable),
        ]
    };
    let rows = event_shocks
        .iter()
        .enumerate()
        .take(MAX_LISTED_ROWS)
        .map(build_row);
    let mut note = "An imposed shock moves only a variable's effects, and an observed one its \
                    causes too."
        .to_owned();
    let is_random = |shock: &Shock| match &shock.function {
        ShockFunction::Parametric(_, sizes) => !sizes.is_fixed(),
        ShockFunction::Override(_) => false,
    };
    if event_shocks.iter().any(|(_, shock)| is_random(shock)) {
        note += " Where a size is drawn at random, the range in brackets holds nine draws in ten.";
    }
    let table = Table::new(["Event", "Variable", "Shock"]).with_rows(rows);
    [Block::Table(table), Block::new_dim_text(note)]
        .into_iter()
        .chain(render_truncation_note(event_shocks.len(), "shock"))
        .collect()
}

fn describe_shock(shock: &Shock, variable: &Variable) -> String {
    let size = match &shock.function {
        ShockFunction::Override(series) => describe_series(series, variable).unwrap_or_default(),
        ShockFunction::Parametric(shift, sizes) => {
            let [low, high] = [-Z_SCORE_95, Z_SCORE_95]
                .map(|score| format_shock_size(*shift, sizes.compute_quantile(score), variable));
            let range = (!sizes.is_fixed()).then(|| format!(" ({low} to {high})"));
            let to = if *shift == ShockTransform::AbsoluteValue {
                "to "
            } else {
                ""
            };
            let typical = format_shock_size(*shift, sizes.get_center(), variable);
            format!("{to}{typical}{}", range.unwrap_or_default())
        }
    };
    match shock.ramp.filter(|ramp| !ramp.is_zero()) {
        Some(ramp) => format!("{size}, over {}", ramp.format_long()),
        None => size,
    }
}

fn describe_event_mode(event: &ScenarioEvent) -> String {
    let mode = match event.mode {
        EventMode::Intervene if event.is_overlay => "imposed as an overlay",
        EventMode::Observe if event.is_overlay => "observed as an overlay",
        EventMode::Intervene => "imposed",
        EventMode::Observe => "observed",
    };
    let is_sized = |shock: &Shock| matches!(shock.function, ShockFunction::Parametric(..));
    if event.shocks.iter().any(is_sized) && !event.duration.is_zero() {
        format!("{}, {mode} for {}", event.id, event.duration.format_long())
    } else {
        format!("{}, {mode}", event.id)
    }
}

fn format_shock_size(shift: ShockTransform, size: f64, variable: &Variable) -> String {
    match shift {
        ShockTransform::PercentageChange => format_market_move(1.0, 1.0 + size, false, true),
        ShockTransform::AbsoluteChange => format_market_move(0.0, size, variable.is_rate(), false),
        ShockTransform::AbsoluteValue => format_level(size, variable.is_rate()),
    }
}

/// Returns the earliest point with the maximum distance from the variable's initial value.
fn find_extreme_point(
    TimeSeries(points): &TimeSeries,
    variable: &Variable,
) -> Option<(DateTime, f64)> {
    let compute_distance = |value: f64| match variable.scale {
        VariableScale::Log => (value / variable.initial).ln().abs(),
        VariableScale::Level => (value - variable.initial).abs(),
    };
    let points = points.iter().rev().copied();
    points.max_by(|a, b| compute_distance(a.1).total_cmp(&compute_distance(b.1)))
}

/// Describes a prescribed series by its extreme and final values.
fn describe_series(series: &TimeSeries, variable: &Variable) -> Option<String> {
    let format_value = |value: f64| format_level(value, variable.is_rate());
    let (day, value) = find_extreme_point(series, variable)?;
    let last = series.0.last()?.1;
    let end = (last != value).then(|| format!(", ending at {}", format_value(last)));
    Some(format!(
        "to {} on {}{}",
        format_value(value),
        format_date(day),
        end.unwrap_or_default()
    ))
}
