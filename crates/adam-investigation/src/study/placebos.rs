//! Selects the reference periods and the placebo windows.

use std::ops::Range;

use super::{WindowComparison, WindowStudy};
use crate::{compute_median, seasonality::Seasonality};

/// The fewest placebo windows that give a noise estimate; a heuristic.
pub const MIN_PLACEBOS: usize = 6;
/// The most placebo windows used: a year of weeks.
const MAX_PLACEBOS: usize = 52;
/// The fewest seasonal cycles in a reference; a heuristic.
const MIN_REFERENCE_CYCLES: usize = 4;
/// The fewest periods in a reference; a heuristic.
const MIN_REFERENCE_PERIODS: usize = 12;
/// Placebo windows that start within one window length, where seasonality allows; a heuristic.
const PLACEBOS_PER_WINDOW: usize = 3;
/// Fraction of the window's change beyond which a baseline period is part of the incident; a
/// heuristic.
const INCIDENT_FRACTION: f64 = 0.25;
/// Median absolute deviations by which the placebos' median change must differ from zero to count
/// as a trend; a heuristic.
const TREND_THRESHOLD: f64 = 1.5;

pub(super) struct ComparisonPlan {
    pub actual: WindowComparison,
    /// Earlier windows of the same length and seasonal phase, latest first.
    pub placebos: Vec<WindowComparison>,
    /// Whether there are enough placebos, and enough rows in the reference, for a noise estimate.
    pub has_history: bool,
}

pub(super) fn plan_comparisons(seasonality: &Seasonality, window: Range<usize>) -> ComparisonPlan {
    let Range { start, end } = window;
    let length = end - start;
    let cycle = seasonality.cycle_length;
    let reference_length = length
        .max(MIN_REFERENCE_CYCLES * cycle)
        .max(MIN_REFERENCE_PERIODS)
        .next_multiple_of(cycle);
    let build_comparison = |end: usize| WindowComparison {
        window: end - length..end,
        reference: Vec::from_iter(Some(
            (end - length).saturating_sub(reference_length)..end - length,
        )),
    };
    let shifts = (length.next_multiple_of(cycle)..)
        .step_by(
            (length / PLACEBOS_PER_WINDOW)
                .max(1)
                .next_multiple_of(cycle),
        )
        .take_while(|shift| shift + reference_length / 2 <= start);
    let is_covered = |periods: &Range<usize>| {
        let periods = std::slice::from_ref(periods);
        2.0 * seasonality.compute_exposure(periods, false)
            > seasonality.compute_exposure(periods, true)
    };
    let placebos: Vec<WindowComparison> = shifts
        .map(|shift| build_comparison(end - shift))
        .filter(|placebo| is_covered(&placebo.window) && is_covered(&placebo.reference[0]))
        .take(MAX_PLACEBOS)
        .collect();
    let has_history =
        placebos.len() >= MIN_PLACEBOS && is_covered(&build_comparison(end).reference[0]);
    ComparisonPlan {
        actual: build_comparison(end),
        placebos,
        has_history,
    }
}

impl WindowStudy<'_> {
    /// For a short baseline, uses each period as a placebo window, with the others as its
    /// reference. If there are too few for a noise estimate, a period that has moved more than
    /// `INCIDENT_FRACTION` of the way to the window's level is excluded as part of the incident.
    pub(super) fn use_single_period_placebos(&mut self) {
        let window = self.actual.window.clone();
        let values = self.measures[0]
            .compute_series(self.cube, &self.cube.get_leaf_range().collect::<Vec<_>>());
        let mut baseline_periods: Vec<usize> = (0..window.start)
            .filter(|&period| self.seasonality.has_rows(period))
            .collect();
        let typical = compute_median(baseline_periods.iter().map(|&period| values[period]));
        let window_level = compute_median(values[window.clone()].iter().copied());
        if baseline_periods.len() < MIN_PLACEBOS && window_level != typical {
            baseline_periods.retain(|&period| {
                values[period].is_nan()
                    || (values[period] - typical) / (window_level - typical) <= INCIDENT_FRACTION
            });
        }
        let build_reference = |excluded: Option<usize>| {
            let included: Vec<usize> = baseline_periods
                .iter()
                .copied()
                .filter(|&period| Some(period) != excluded)
                .collect();
            included
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| run[0]..run[run.len() - 1] + 1)
                .collect()
        };
        let count = baseline_periods.len() as f64;
        let length = window.len() as f64;
        self.actual.reference = build_reference(None);
        self.placebos = baseline_periods
            .iter()
            .rev()
            .take(MAX_PLACEBOS)
            .filter(|_| count > 1.0)
            .map(|&period| WindowComparison {
                window: period..period + 1,
                reference: build_reference(Some(period)),
            })
            .collect();
        self.noise_scale = ((1.0 / length + 1.0 / count) / (1.0 + 1.0 / (count - 1.0))).sqrt();
    }

    /// Returns 1 plus the median relative change of the placebos if that change is consistent, and
    /// otherwise 1.
    pub(super) fn estimate_growth_factor(&self) -> f64 {
        let changes: Vec<f64> = self
            .placebos
            .iter()
            .map(|placebo| self.compute_relative_change(placebo))
            .collect();
        let typical = compute_median(changes.iter().copied());
        if typical.abs()
            > TREND_THRESHOLD
                * compute_median(changes.iter().map(|change| (change - typical).abs()))
        {
            1.0 + typical
        } else {
            1.0
        }
    }
}
