//! A run's result as charts, tables and notes.

mod summary;

use std::collections::HashMap;

use adam_render::{
    AxisUnits, Block, FanChart, LossScale, Table,
    format::{
        format_count, format_date, format_error_estimate, format_frequency, format_level,
        format_list, format_money, format_percent, format_thousands, get_file_name,
    },
    stressed_labels,
};
use adam_simulation::{
    results::{
        EventResult, PeakDeviation, PositionResult, RunResult, RunSeries, TriggerResult,
        VariableResult, VariableRole,
    },
    risk::LossSummary,
};

pub use self::summary::RunSummary;

/// The maximum number of holding or variable rows shown.
const MAX_TABLE_ROWS: usize = 12;

pub fn render_heading(id: &str, run: &RunResult) -> Block {
    Block::new_heading(&run.scenario, format_subtitle(id, run))
}

pub fn format_subtitle(id: &str, run: &RunResult) -> String {
    format!(
        "{} ({}) · {} · seed {} · run {id}",
        get_file_name(&run.portfolio.name),
        format_money(run.portfolio.value),
        format_count(run.path_count, "path"),
        run.seed
    )
}

pub fn render_portfolio_chart(run: &RunResult, traces: &RunSeries) -> Block {
    Block::from(build_portfolio_fan(run, traces))
}

pub(crate) fn build_portfolio_fan(run: &RunResult, traces: &RunSeries) -> FanChart {
    let scale = LossScale::new(run.portfolio.get_net_value());
    FanChart::new(
        "Portfolio gain or loss",
        scale.select_units(AxisUnits::Change),
        &traces.dates,
        &traces.loss,
        scale.scale_amount(-1.0),
    )
}

pub fn render_variable_chart(name: &str, run: &RunResult, traces: &RunSeries) -> Block {
    let variable = &run.variables[name];
    let units = if variable.is_rate {
        AxisUnits::Percent
    } else {
        AxisUnits::Number
    };
    Block::from(FanChart::new(
        &variable.label,
        units,
        &traces.dates,
        &traces.variables[name],
        1.0,
    ))
}

/// Renders the loss table and the note that labels its VaR and ES.
pub fn render_losses(run: &RunResult) -> [Block; 2] {
    let portfolio = &run.portfolio;
    let build_row = |label: String, loss: &LossSummary| {
        let format_with_error = |value: f64, error: f64| {
            format!("{} ±{}", format_money(value), format_error_estimate(error))
        };
        let LossSummary {
            mean,
            mean_error,
            at95,
            at99,
            ..
        } = *loss;
        [
            label,
            format_with_error(mean, mean_error),
            format_with_error(at95.var, at95.var_error),
            format_with_error(at99.var, at99.var_error),
            format_with_error(at99.es, at99.es_error),
        ]
    };
    let format_baseline_label = || "  baseline, no events".to_owned();
    let mut table = Table::new(["Loss (gain if negative)"]).with_numeric_columns([
        "Mean",
        stressed_labels::VAR_95_TITLE,
        stressed_labels::VAR_99_TITLE,
        stressed_labels::ES_99_TITLE,
    ]);
    if portfolio.peak_date != run.end {
        let label = format!("Peak, {}", format_date(portfolio.peak_date.0));
        table = table.with_rows([
            build_row(label, &portfolio.peak),
            build_row(format_baseline_label(), &portfolio.baseline_peak),
        ]);
    }
    let table = Block::Table(table.with_rows([
        build_row(
            format!("End, {}", format_date(run.end.0)),
            &portfolio.horizon,
        ),
        build_row(format_baseline_label(), &portfolio.baseline_horizon),
        build_row("Per-path peak loss".to_owned(), &portfolio.path_peak_loss),
    ]));
    [table, stressed_labels::render_table_note(&run.scenario)]
}

/// Returns whether `event` is a table of prescribed paths, which is named after its file and has no
/// description.
pub fn is_path_table(run: &RunResult, event: &EventResult) -> bool {
    matches!(event.trigger, TriggerResult::OnDate(timestamp) if timestamp == run.start)
        && event.observed
        && event.description.is_empty()
}

pub(crate) fn format_trigger(event: &EventResult) -> String {
    match &event.trigger {
        TriggerResult::OnDate(timestamp) if event.observed => {
            format!("observed from {}", format_date(timestamp.0))
        }
        TriggerResult::OnDate(timestamp) => format!("on {}", format_date(timestamp.0)),
        TriggerResult::OnCondition(condition) => format!("if {condition}"),
        TriggerResult::AfterEvent(predecessor) => format!("after {predecessor}"),
    }
}

pub fn render_events(run: &RunResult) -> Option<Block> {
    let rows = run.events.iter().map(|(id, event)| {
        let format_loss = |loss: Option<f64>| loss.map_or("-".to_owned(), format_money);
        [
            id.clone(),
            format_trigger(event),
            format_frequency(event.trigger_probability),
            format_loss(event.peak_loss_if_triggered),
            format_loss(event.mean_loss_if_triggered),
        ]
    });
    let table = Table::new(["Event", "Trigger"])
        .with_numeric_columns([
            "Triggered",
            "Peak loss\nif triggered",
            "End loss\nif triggered",
        ])
        .with_rows(rows);
    (!run.events.is_empty()).then_some(Block::Table(table))
}

pub fn render_positions(run: &RunResult) -> Option<Block> {
    let mut positions: Vec<_> = run.portfolio.positions.iter().collect();
    positions.sort_by(|a, b| b.peak_loss.abs().total_cmp(&a.peak_loss.abs()));
    let others = if positions.len() > MAX_TABLE_ROWS {
        positions.split_off(MAX_TABLE_ROWS - 1)
    } else {
        Vec::new()
    };
    let build_row = |name: String, group: &[&PositionResult]| {
        let format_sum = |get_amount: fn(&PositionResult) -> f64| {
            format_money(group.iter().copied().map(get_amount).sum())
        };
        [
            name,
            format_sum(|position| position.value),
            format_sum(|position| position.peak_loss),
            format_sum(|position| position.mean_loss),
        ]
    };
    let remainder_row = (!others.is_empty()).then(|| {
        build_row(
            format!("{} others", format_thousands(others.len() as u64)),
            &others,
        )
    });
    let rows = positions
        .iter()
        .map(|&position| build_row(position.name.clone(), &[position]))
        .chain(remainder_row);
    let table = Table::new(["Holding"])
        .with_numeric_columns(["Value", "Loss at peak", "Loss at end"])
        .with_rows(rows);
    run.portfolio.has_risk().then_some(Block::Table(table))
}

/// Scores how far the scenario moves `variable`, to rank it among variables of the same role.
///
/// A prescribed variable may have zero variance, so one percentage point of a rate is scored like a
/// 10% relative change in any other variable.
fn compute_rank_score(variable: &VariableResult) -> f64 {
    let PeakDeviation {
        mean,
        baseline_mean,
        standardized_deviation,
        ..
    } = variable.peak_deviation;
    let size = mean.abs().max(baseline_mean.abs()).max(f64::MIN_POSITIVE);
    match variable.role {
        VariableRole::Shocked if variable.is_rate => (mean - baseline_mean).abs(),
        VariableRole::Shocked => 10.0 * (mean - baseline_mean).abs() / size,
        VariableRole::Propagated | VariableRole::Unaffected => standardized_deviation,
    }
}

/// Orders variables: first those with the largest position losses, then those that the scenario
/// sets or moves most.
pub(crate) fn rank_variables(run: &RunResult) -> Vec<(&String, &VariableResult)> {
    let mut peak_loss_by_variable: HashMap<&String, f64> = HashMap::new();
    for position in &run.portfolio.positions {
        position.variable.iter().for_each(|name| {
            *peak_loss_by_variable.entry(name).or_default() += position.peak_loss.abs()
        });
    }
    let mut variables: Vec<(&String, &VariableResult)> = run.variables.iter().collect();
    let get_weight = |name: &String| peak_loss_by_variable.get(name).copied().unwrap_or(-1.0);
    variables.sort_by(|(a, _), (b, _)| get_weight(b).total_cmp(&get_weight(a)));
    variables[peak_loss_by_variable.len().min(MAX_TABLE_ROWS / 3)..].sort_by(|(_, a), (_, b)| {
        (a.role as u8)
            .cmp(&(b.role as u8))
            .then(compute_rank_score(b).total_cmp(&compute_rank_score(a)))
    });
    variables
}

pub fn render_variables(run: &RunResult) -> Block {
    let mut variables = rank_variables(run);
    let hidden = if variables.len() > MAX_TABLE_ROWS + 4 {
        variables.split_off(MAX_TABLE_ROWS)
    } else {
        Vec::new()
    };
    let rows = variables.into_iter().map(|(_, variable)| {
        let values = [
            variable.start,
            variable.peak_mean,
            variable.last.p5,
            variable.last.p50,
            variable.last.p95,
        ];
        [variable.label.clone(), variable.role.to_string()]
            .into_iter()
            .chain(values.map(|x| format_level(x, variable.is_rate)))
            .collect::<Vec<_>>()
    });
    let mut table = Table::new(["Variable", ""])
        .with_numeric_columns(["Start", "At peak", "End 5%", "50%", "95%"])
        .with_rows(rows);
    for role in [
        VariableRole::Shocked,
        VariableRole::Propagated,
        VariableRole::Unaffected,
    ] {
        let count = hidden
            .iter()
            .filter(|(_, variable)| variable.role == role)
            .count() as u64;
        if count > 0 {
            table = table.with_row(
                [
                    vec![format_count(count, "other"), role.to_string()],
                    vec![String::new(); 5],
                ]
                .concat(),
            );
        }
    }
    Block::Table(table)
}

/// Renders the warnings, assumptions and methodology notes of a run.
pub fn render_notes(run: &RunResult) -> Vec<Block> {
    let mut notes = render_clamp_warnings(run);
    notes.extend(render_unmapped_warning(run));
    notes.push(Block::new_dim_text(format_world_note(run)));
    if run.portfolio.assumed_fraction > 0.0 {
        let percentage = format_frequency(run.portfolio.assumed_fraction);
        notes.push(Block::new_dim_text(format!(
            "The pricing of {percentage} of the portfolio rests on assumptions, which `portfolio \
             show` lists."
        )));
    }
    notes.push(Block::new_dim_text(format_method_note(run)));
    notes
}

pub(crate) fn render_clamp_warnings(run: &RunResult) -> Vec<Block> {
    let events = run
        .events
        .iter()
        .filter(|(_, event)| event.clamped_count > 0);
    let build_warning = |(id, event): (_, &EventResult)| {
        Block::new_warning(format!(
            "{id} drew a fall of 100% or more on {}, where it was clamped.",
            format_count(event.clamped_count, "path")
        ))
    };
    events.map(build_warning).collect()
}

pub(crate) fn format_world_note(run: &RunResult) -> String {
    let as_of = run
        .world_as_of
        .map(|timestamp| format!(", as of {}", format_date(timestamp.0)))
        .unwrap_or_default();
    let mut world = format!("World: {}{as_of}.", run.world);
    let list_matching = |predicate: fn(&VariableResult) -> bool| {
        format_list(
            run.variables
                .values()
                .filter(|v| predicate(v))
                .map(|v| &v.label),
            4,
        )
    };
    for (label, names) in [
        ("Proxied", list_matching(|v| v.proxy.is_some())),
        (
            "Older starting values",
            list_matching(|v| v.value_date.is_some()),
        ),
    ] {
        if !names.is_empty() {
            world += &format!(" {label}: {names}.");
        }
    }
    world
}

pub(crate) fn format_method_note(run: &RunResult) -> String {
    let omitted = match &run.portfolio.omitted_risks[..] {
        [] => String::new(),
        omitted => format!(", without {}", format_list(omitted, omitted.len())),
    };
    let mut method = format!(
        "Losses are on prices only, from the starting value{omitted}; ± is the Monte Carlo error."
    );
    if run.path_count > run.sample_path_count {
        method += &format!(
            " Charts, the choice of peak date, per-path peaks and baseline figures use the \
             first {}.",
            format_count(run.sample_path_count, "path")
        );
    }
    method
}

pub fn render_unmapped_warning(run: &RunResult) -> Option<Block> {
    let names = format_list(
        run.portfolio.unmapped.iter().map(|holding| &holding.name),
        5,
    );
    let percentage = format_percent(run.portfolio.compute_unmapped_fraction());
    (!names.is_empty()).then(|| {
        Block::new_warning(format!(
            "The world cannot price {names} ({percentage} of the portfolio), so no loss here includes \
             them."
        ))
    })
}
