//! A run's result as tables of exact values. Column names match the JSON field names.

use adam_render::sheet::{
    Sheet,
    SheetCell::{self, Count, Date, Empty, Fraction, Money, Number},
};
use adam_simulation::{
    results::{EventResult, IsoDateTime, RunResult, VariableResult},
    risk::LossSummary,
};

use crate::views::{
    report::provenance::ProvenanceRow,
    run::{format_method_note, format_trigger, format_world_note},
};

/// Builds the sheet of headline figures, followed by the run's `provenance`.
pub(super) fn build_overview_sheet(run: &RunResult, provenance: Vec<ProvenanceRow>) -> Sheet {
    let portfolio = &run.portfolio;
    let build_row = |label: &str, value: SheetCell| vec![label.into(), value];
    let build_loss_row = |label: &str, amount: f64| {
        let fraction = portfolio.get_net_value().to_fraction(amount);
        vec![
            label.into(),
            Money(amount),
            fraction.map_or(SheetCell::Empty, Fraction),
        ]
    };
    let unmapped = portfolio
        .unmapped
        .iter()
        .fold(0.0, |sum, holding| sum + holding.value);
    let figures = [
        build_row("Title", run.scenario.as_str().into()),
        build_row("Starting value", Money(portfolio.value)),
        build_row("Start", Date(run.start.0)),
        build_row("Peak date", Date(portfolio.peak_date.0)),
        build_loss_row("Mean loss at peak", portfolio.peak_loss),
        build_loss_row("Stressed VaR 99% at peak", portfolio.peak_var99),
        build_loss_row("Stressed ES 99% at peak", portfolio.peak_es99),
        build_row("End", Date(run.end.0)),
        build_loss_row("Mean loss at end", portfolio.mean_loss),
        build_loss_row("Stressed VaR 99% at end", portfolio.var99),
        build_loss_row("Stressed ES 99% at end", portfolio.es99),
        vec![
            "Unmapped, and in no loss".into(),
            Money(unmapped),
            Fraction(portfolio.compute_unmapped_fraction()),
        ],
    ];
    let notes = [
        ProvenanceRow::new("Starting levels", format_world_note(run)),
        ProvenanceRow::new("Method", format_method_note(run)),
    ];
    let provenance = provenance
        .into_iter()
        .chain(notes)
        .map(|row| build_row(row.label, row.value));
    Sheet::new(
        "Overview",
        ["Item", "Value", "Share"],
        figures.into_iter().chain(provenance),
    )
}

pub(super) fn build_risk_sheet(run: &RunResult) -> Sheet {
    let portfolio = &run.portfolio;
    let peak = Some(portfolio.peak_date);
    let end = Some(run.end);
    let build_row = |label: &str, timestamp: Option<IsoDateTime>, loss: LossSummary| {
        let tails =
            [loss.at95, loss.at99].map(|tail| [tail.var, tail.var_error, tail.es, tail.es_error]);
        let amounts = [loss.mean, loss.mean_error, loss.sd]
            .into_iter()
            .chain(tails.into_iter().flatten());
        [
            label.into(),
            timestamp.map(|timestamp| Date(timestamp.0)).into(),
        ]
        .into_iter()
        .chain(amounts.map(Money))
        .collect::<Vec<_>>()
    };
    let rows = [
        build_row("Peak", peak, portfolio.peak),
        build_row("Peak, baseline", peak, portfolio.baseline_peak),
        build_row("End", end, portfolio.horizon),
        build_row("End, baseline", end, portfolio.baseline_horizon),
        build_row("Per-path peak loss", None, portfolio.path_peak_loss),
    ];
    let columns = [
        "loss",
        "date",
        "mean",
        "meanError",
        "sd",
        "var95",
        "var95Error",
        "es95",
        "es95Error",
        "var99",
        "var99Error",
        "es99",
        "es99Error",
    ];
    Sheet::new("Risk", columns, rows)
}

/// Lists holdings in portfolio file order. An unmapped holding's losses are empty, not zero.
pub(super) fn build_positions_sheet(run: &RunResult) -> Sheet {
    let priced = run.portfolio.positions.iter().map(|position| {
        let cells = [
            position.name.as_str().into(),
            Count(position.line),
            position.variable.as_deref().into(),
            Money(position.value),
            Money(position.peak_loss),
            Money(position.mean_loss),
            Empty,
        ];
        (position.line, cells)
    });
    let unmapped = run.portfolio.unmapped.iter().map(|holding| {
        let cells = [
            holding.name.as_str().into(),
            Count(holding.line),
            Empty,
            Money(holding.value),
            Empty,
            Empty,
            holding.reason.as_str().into(),
        ];
        (holding.line, cells)
    });
    let mut rows: Vec<_> = priced.chain(unmapped).collect();
    rows.sort_by_key(|&(line, _)| line);
    let rows = rows.into_iter().map(|(_, cells)| cells);
    Sheet::new(
        "Positions",
        [
            "name", "line", "variable", "value", "peakLoss", "meanLoss", "unmapped",
        ],
        rows,
    )
}

pub(super) fn build_events_sheet(run: &RunResult) -> Sheet {
    let build_row = |(id, event): (&String, &EventResult)| {
        [
            id.as_str().into(),
            format_trigger(event).into(),
            Fraction(event.trigger_probability),
            event.median_date.map(|timestamp| Date(timestamp.0)).into(),
            event.peak_loss_if_triggered.map(Money).into(),
            event.mean_loss_if_triggered.map(Money).into(),
            event.description.as_str().into(),
        ]
    };
    let columns = [
        "event",
        "trigger",
        "fired",
        "typicalDate",
        "peakLossIfFired",
        "meanLossIfFired",
        "description",
    ];
    Sheet::new("Events", columns, run.events.iter().map(build_row))
}

pub(super) fn build_variables_sheet(run: &RunResult) -> Sheet {
    let build_row = |(name, variable): (&String, &VariableResult)| {
        let names = [
            name.clone(),
            variable.label.clone(),
            variable.role.to_string(),
        ];
        let last = variable.last;
        let levels = [
            variable.start,
            variable.peak_mean,
            last.mean,
            last.p5,
            last.p50,
            last.p95,
            variable.baseline_mean,
        ];
        let proxy = variable.proxy.clone().into();
        names
            .map(SheetCell::from)
            .into_iter()
            .chain(levels.map(Number))
            .chain([proxy])
            .collect::<Vec<_>>()
    };
    let columns = [
        "variable",
        "label",
        "role",
        "start",
        "peakMean",
        "mean",
        "p5",
        "p50",
        "p95",
        "baselineMean",
        "proxy",
    ];
    Sheet::new("Variables", columns, run.variables.iter().map(build_row))
}

/// Builds the loss histogram. The first and last bins are unbounded, so their outer edges are
/// empty.
pub(super) fn build_distribution_sheet(run: &RunResult) -> Sheet {
    let bins = &run.portfolio.distribution;
    let get_edge = |index: usize| {
        let is_inner = (1..bins.counts.len()).contains(&index);
        SheetCell::from(is_inner.then_some(Money(bins.from + index as f64 * bins.width)))
    };
    let rows = bins
        .counts
        .iter()
        .enumerate()
        .map(|(index, &count)| [get_edge(index), get_edge(index + 1), Count(count)]);
    Sheet::new("Distribution", ["from", "to", "paths"], rows)
}
