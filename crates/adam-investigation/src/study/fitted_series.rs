//! The actual and expected metric of a slice, and the onset of their difference.

use std::ops::Range;

use super::{WindowStudy, placebos::MIN_PLACEBOS};
use crate::{compute_median, measure::FittedPoint};

/// Median absolute deviations that a partial step before the onset must exceed; a heuristic.
const PARTIAL_STEP_THRESHOLD: f64 = 8.0;
/// Fraction of the full step that a partial step must exceed; a heuristic.
const MIN_PARTIAL_STEP_FRACTION: f64 = 0.1;
/// The longest history in a fitted series, in window lengths; a heuristic.
const MAX_HISTORY_WINDOWS: usize = 4;
/// The shortest window length used for that bound, in periods; a heuristic.
const MIN_HISTORY_WINDOW_PERIODS: usize = 30;

/// The metric over a window.
#[derive(Clone, Copy, Debug)]
pub struct MetricLevels {
    pub actual: f64,
    pub expected: f64,
}

impl WindowStudy<'_> {
    /// Returns the actual and expected metric over `leaves` in the window.
    pub fn compute_levels(&self, leaves: &[usize]) -> MetricLevels {
        let measure = &self.measures[0];
        let compute_level = |periods: &[Range<usize>], scale: f64| {
            let totals = self.cube.compute_totals(periods);
            let sum_leaves = |sum_index: usize| {
                leaves
                    .iter()
                    .map(|leaf| totals[leaf * self.cube.stride + sum_index])
                    .sum::<f64>()
            };
            measure
                .denominator
                .map_or(scale * sum_leaves(measure.numerator), |denominator| {
                    sum_leaves(measure.numerator) / sum_leaves(denominator)
                })
        };
        MetricLevels {
            actual: compute_level(std::slice::from_ref(&self.actual.window), 1.0),
            expected: compute_level(
                &self.actual.reference,
                self.compute_reference_scale(&self.actual),
            ),
        }
    }

    /// Returns a point for each included period from the start of the
    /// reference to the end of the window.
    pub fn build_fitted_series(&self, leaves: &[usize]) -> Vec<FittedPoint> {
        let values = self.measures[0].compute_series(self.cube, leaves);
        let expected = self.compute_levels(leaves).expected;
        let window = &self.actual.window;
        let exposure = self
            .seasonality
            .compute_exposure(std::slice::from_ref(window), true);
        let is_included = |&period: &usize| {
            values[period].is_finite()
                && self.seasonality.get_factor(period) > 0.0
                && (window.contains(&period) || self.seasonality.has_rows(period))
        };
        let build_point = |period: usize| FittedPoint {
            period,
            actual: values[period],
            expected: if self.measures[0].denominator.is_some() {
                expected
            } else {
                expected * self.seasonality.get_factor(period) / exposure
            },
        };
        let reference_start = self
            .actual
            .reference
            .first()
            .map_or(0, |periods| periods.start);
        let max_history = MAX_HISTORY_WINDOWS * window.len().max(MIN_HISTORY_WINDOW_PERIODS);
        (reference_start.max(window.start.saturating_sub(max_history))..window.end)
            .filter(is_included)
            .map(build_point)
            .collect()
    }

    /// Returns the period at which a single step best fits the residuals of `leaves`.
    pub fn find_onset(&self, leaves: &[usize]) -> usize {
        let series = self.build_fitted_series(leaves);
        let count: f64 = series.len() as f64;
        let total: f64 = series.iter().map(FittedPoint::compute_residual).sum();
        let before = series.iter().scan(0.0, |sum, point| {
            Some(std::mem::replace(sum, *sum + point.actual - point.expected))
        });
        let levels = self.compute_levels(leaves);
        let direction = (levels.actual - levels.expected).signum();
        let score_step = |index: usize, before: f64| {
            direction * (total * index as f64 / count - before)
                / (index as f64 * (count - index as f64)).sqrt()
        };
        let scores = before
            .enumerate()
            .skip(1)
            .map(|(index, before)| (index, score_step(index, before)));
        let Some((mut onset_index, _)) = scores.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return self.actual.window.start;
        };
        // The change may have begun late in the previous period, which then shows a partial step.
        let get_excess = |index: usize| direction * series[index].compute_residual();
        let typical = compute_median((0..onset_index - 1).map(get_excess));
        let noise =
            compute_median((0..onset_index - 1).map(|index| (get_excess(index) - typical).abs()));
        let threshold = (PARTIAL_STEP_THRESHOLD * noise)
            .max(MIN_PARTIAL_STEP_FRACTION * (get_excess(onset_index) - typical));
        onset_index -= usize::from(
            onset_index > MIN_PLACEBOS && get_excess(onset_index - 1) - typical > threshold,
        );
        series[onset_index].period
    }
}
