//! Report documents, and the sections of a run's report that the chat omits.

mod portfolio_sections;
pub(crate) mod provenance;
mod scenario_sections;

pub use self::{
    portfolio_sections::{render_positions, render_unmapped},
    scenario_sections::{render_prescribed_paths, render_shocks, render_timeline},
};
use adam_model::causal::transmission::TransmissionPath;
use adam_portfolio::Portfolio;
use adam_render::{
    Block, ChainDiagram, ChainStep, Document, EventMarker, Histogram, HistogramMarker, KeyFigure,
    format::{
        capitalize_first, format_count, format_date, format_frequency, format_market_move,
        format_money, format_percent,
    },
    stressed_labels,
};
use adam_simulation::{
    attribution::LossAttribution,
    results::{IsoDateTime, RunResult, RunSeries, VariableRole},
};

use super::{
    loss_explanation::{WHOLE_MOVE_FRACTION, render_event_chart, render_method_note, render_total},
    run::{
        build_portfolio_fan, format_method_note, format_trigger, format_world_note, is_path_table,
        rank_variables, render_clamp_warnings, render_unmapped_warning, render_variable_chart,
        render_variables,
    },
};

/// The number of variable charts: the default, and the limit if the scenario prescribes at least
/// that many variables.
const DEFAULT_CHART_COUNT: usize = 6;
const MAX_CHART_COUNT: usize = 12;
/// The maximum number of events marked on a chart.
const MAX_EVENT_MARKERS: usize = 8;

/// A report that has not been written to a file yet.
pub(crate) struct RenderedReport {
    /// The default file stem.
    pub name: String,
    /// The report's subject, as in "run ce0f2962d6".
    pub subject: String,
    pub document: Document,
}

pub fn build_key_figures(run: &RunResult) -> Vec<KeyFigure> {
    let portfolio = &run.portfolio;
    let build_figure = |label: String, amount: f64, date: IsoDateTime| {
        let date = format_date(date.0);
        KeyFigure {
            label,
            value: format_money(amount),
            note: match portfolio.get_net_value().to_fraction(amount) {
                Some(fraction) => format!("{} on {date}", format_percent(fraction)),
                None => format!("on {date}"),
            },
        }
    };
    let build_mean_figure = |loss: f64, period: &str, date| {
        let direction = if loss < 0.0 { "gain" } else { "loss" };
        build_figure(
            format!("Mean {direction} at the {period}"),
            loss.abs(),
            date,
        )
    };
    let build_stressed_figure = |measure, amount| {
        let label = stressed_labels::format_label(measure, portfolio.peak_date.0);
        build_figure(capitalize_first(&label), amount, portfolio.peak_date)
    };
    vec![
        build_mean_figure(portfolio.peak_loss, "peak", portfolio.peak_date),
        build_stressed_figure("VaR", portfolio.peak_var99),
        build_stressed_figure("ES", portfolio.peak_es99),
        build_mean_figure(portfolio.mean_loss, "end", run.end),
    ]
}

/// Renders the warnings that qualify the headline.
pub fn render_warnings(run: &RunResult) -> Vec<Block> {
    /// Leaves 10 paths beyond the 99% VaR.
    const MIN_RELIABLE_PATHS: u64 = 1_000;
    let path_count_warning = (run.path_count < MIN_RELIABLE_PATHS).then(|| {
        Block::new_warning(format!(
            "With only {}, fewer than ten lie beyond the stressed VaR, so neither the tail's figures \
             nor the errors are reliable.",
            format_count(run.path_count, "path")
        ))
    });
    path_count_warning
        .into_iter()
        .chain(render_unmapped_warning(run))
        .collect()
}

/// Renders the portfolio's fan chart, with the earliest events marked at their typical dates.
pub fn render_portfolio_timeline(run: &RunResult, traces: &RunSeries) -> Option<Block> {
    let events = scenario_sections::sort_events_by_date(run)
        .into_iter()
        .take(MAX_EVENT_MARKERS);
    let events = events.filter_map(|(id, event)| {
        Some(EventMarker {
            date: event.median_date?.0,
            name: id.clone(),
        })
    });
    run.portfolio
        .has_risk()
        .then(|| Block::from(build_portfolio_fan(run, traces).with_events(events.collect())))
}

/// Returns the names of the highest-ranked variables that the scenario affects.
pub fn select_charted_variables(run: &RunResult) -> Vec<&str> {
    let affected = rank_variables(run)
        .into_iter()
        .filter(|(_, variable)| variable.role != VariableRole::Unaffected);
    let prescribed = run
        .variables
        .values()
        .filter(|variable| variable.role == VariableRole::Shocked);
    let max_charts = if prescribed.count() < DEFAULT_CHART_COUNT {
        DEFAULT_CHART_COUNT
    } else {
        MAX_CHART_COUNT
    };
    affected
        .take(max_charts)
        .map(|(name, _)| name.as_str())
        .collect()
}

/// Renders a chart of each traced variable, followed by the table of variables.
pub fn render_markets(run: &RunResult, traces: &RunSeries) -> Vec<Block> {
    let render_fan = |name: &String| {
        let mut chart = render_variable_chart(name, run, traces);
        chart
            .get_chart_title_mut()
            .into_iter()
            .for_each(|title| *title = capitalize_first(title));
        chart
    };
    let legend = Block::new_dim_text(
        "The scenario sets those marked as given, and the model moves those marked as followed. \
         The last three columns are percentiles at the end.",
    );
    traces
        .variables
        .keys()
        .map(render_fan)
        .chain([render_variables(run), legend])
        .collect()
}

pub fn render_distribution(run: &RunResult) -> Option<Block> {
    let portfolio = &run.portfolio;
    let bins = &run.portfolio.distribution;
    let build_marker = |amount, name: &str| HistogramMarker {
        amount,
        name: name.to_owned(),
    };
    let mut markers = vec![
        build_marker(portfolio.peak_loss, "mean"),
        build_marker(portfolio.peak.at95.var, "stressed VaR 95%"),
        build_marker(portfolio.peak_var99, "stressed VaR 99%"),
        build_marker(portfolio.peak_es99, "stressed ES 99%"),
    ];
    markers.sort_by(|a, b| a.amount.total_cmp(&b.amount));
    let has_multiple_bins = bins.counts.iter().filter(|&&count| count > 0).count() > 1;
    has_multiple_bins.then(|| {
        Block::from(Histogram {
            title: format!(
                "Distribution of the loss on {}, over {}",
                format_date(portfolio.peak_date.0),
                format_count(bins.counts.iter().sum(), "path")
            ),
            from: bins.from,
            width: bins.width,
            counts: bins.counts.clone(),
            markers,
        })
    })
}

pub fn render_loss_by_variable(run: &RunResult) -> Option<Block> {
    run.portfolio
        .has_risk()
        .then(|| portfolio_sections::render_variable_waterfall(run))
}

pub fn render_loss_by_event(attribution: &LossAttribution, run: &RunResult) -> Vec<Block> {
    if attribution.by_event.values().all(|&loss| loss == 0.0) {
        return vec![Block::new_text(
            "No event has moved the portfolio by the peak date.",
        )];
    }
    vec![
        render_total(attribution, run),
        render_event_chart(attribution),
        render_method_note(attribution, run),
    ]
}

/// Renders each causal path from an event to a held variable, with mean changes up to the peak-loss
/// date.
pub fn render_causal_chains(run: &RunResult) -> Vec<Block> {
    let build_step = |name: &String| {
        let variable = &run.variables[name];
        ChainStep {
            name: capitalize_first(&variable.label),
            detail: format_market_move(
                variable.start,
                variable.peak_mean,
                variable.is_rate,
                variable.is_price,
            ),
        }
    };
    let build_chain = |causal_path: &TransmissionPath| {
        let event = &run.events[&causal_path.event];
        let origin = if is_path_table(run, event) {
            ChainStep {
                name: "The scenario".to_owned(),
                detail: String::new(),
            }
        } else {
            ChainStep {
                name: causal_path.event.clone(),
                detail: format_trigger(event),
            }
        };
        let note = match causal_path.fraction {
            _ if causal_path.inferred => {
                "The scenario does not set the last of these, so its move \
                 is inferred from the one before."
                    .to_owned()
            }
            fraction @ ..WHOLE_MOVE_FRACTION => format!(
                "This causal path carries {} of the last move.",
                format_frequency(fraction)
            ),
            _ => String::new(),
        };
        let steps = [origin]
            .into_iter()
            .chain(causal_path.variables.iter().map(build_step));
        Block::from(ChainDiagram {
            steps: steps.collect(),
            note,
        })
    };
    let detail = format!(
        "Each move is the mean, from the start to {}.",
        format_date(run.portfolio.peak_date.0)
    );
    let heading =
        (!run.causal_paths.is_empty()).then(|| Block::new_heading("The causal chain", detail));
    heading
        .into_iter()
        .chain(run.causal_paths.iter().map(build_chain))
        .collect()
}

pub fn render_assumptions(run: &RunResult, portfolio: &Portfolio) -> Vec<Block> {
    let mut blocks = vec![
        Block::new_text(format_method_note(run)),
        Block::new_text(format_world_note(run)),
    ];
    blocks.extend(portfolio_sections::render_pricing_assumptions(portfolio));
    blocks.extend(portfolio_sections::render_omitted_rows(portfolio));
    blocks.extend(
        render_clamp_warnings(run)
            .into_iter()
            .take(MAX_EVENT_MARKERS),
    );
    blocks.push(Block::new_dim_text(
        "Stressed value at risk (VaR) at 99% is the loss that one path in a hundred exceeds if \
         the scenario happens, and stressed expected shortfall (ES) is the mean loss of those \
         paths. Neither is ordinary VaR or ES. The worst date is the one with the greatest mean \
         loss, or the last if that loss is negligible.",
    ));
    blocks
}
