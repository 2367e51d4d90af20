//! Renders the attribution of a run's loss, for `why` and for reports.

use adam_render::{
    Block, WaterfallBar, WaterfallChart,
    format::{format_amount_and_share, format_count},
};
use adam_simulation::{attribution::LossAttribution, results::RunResult};

/// The maximum number of bars in a waterfall chart.
const MAX_BARS: usize = 10;

/// A causal path with at least this fraction of a move rounds to 100%, so no fraction is shown.
pub(crate) const WHOLE_MOVE_FRACTION: f64 = 0.995;

pub(crate) fn format_gain_or_loss(loss: f64, run: &RunResult) -> String {
    format!(
        "{} of {}",
        if loss < 0.0 { "a gain" } else { "a loss" },
        format_amount_and_share(loss.abs(), run.portfolio.get_net_value())
    )
}

pub(crate) fn render_total(attribution: &LossAttribution, run: &RunResult) -> Block {
    Block::new_text(format!(
        "The events cause {} relative to the baseline on that date.",
        format_gain_or_loss(attribution.total, run)
    ))
}

pub(crate) fn render_event_chart(attribution: &LossAttribution) -> Block {
    render_waterfall(
        "By event",
        attribution.by_event.clone(),
        attribution.total,
        BarOrder::Given,
    )
}

pub(crate) fn render_method_note(attribution: &LossAttribution, run: &RunResult) -> Block {
    Block::new_dim_text(format!(
        "Events have {}, on the same {} and random numbers, so an event that only triggers \
         another gets part of its loss.",
        attribution.method,
        format_count(run.sample_path_count, "path")
    ))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BarOrder {
    /// The order of the entries, unless there are more than [`MAX_BARS`].
    Given,
    DescendingMagnitude,
}

/// Charts the losses in `entries` by label. Those beyond [`MAX_BARS`] are summed into one bar.
pub(crate) fn render_waterfall(
    title: &str,
    entries: impl IntoIterator<Item = (String, f64)>,
    total: f64,
    order: BarOrder,
) -> Block {
    let mut bars = Vec::from_iter(entries);
    if order == BarOrder::DescendingMagnitude || bars.len() > MAX_BARS {
        bars.sort_by(|(_, a), (_, b)| b.abs().total_cmp(&a.abs()));
    }
    if bars.len() > MAX_BARS {
        let others = bars.split_off(MAX_BARS - 1);
        bars.push((
            format_count(others.len() as u64, "other"),
            others.iter().map(|(_, loss)| loss).sum(),
        ));
    }
    Block::from(WaterfallChart {
        title: title.to_owned(),
        bars: bars
            .into_iter()
            .map(|(name, amount)| WaterfallBar { name, amount })
            .collect(),
        total,
    })
}
