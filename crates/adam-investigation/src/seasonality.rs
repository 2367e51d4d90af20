//! Multiplicative daily, weekly or yearly seasonality.

use std::ops::Range;

use super::{
    compute_median, compute_quantile,
    cube::{Cube, CubeQuery, LastPeriodStatus},
    measure::Measure,
    time_scale::{SECONDS_PER_DAY, TimeScale},
};

/// Seasonal factors outside this range are replaced by 1; a heuristic against unstable ratios.
const PLAUSIBLE_FACTORS: Range<f64> = 0.02..50.0;
/// Fraction of the typical row count below which a period is incomplete; a heuristic.
const PARTIAL_ROW_FRACTION: f64 = 0.6;
/// The smallest typical row count for that test; a heuristic, since smaller counts are too noisy.
const MIN_TYPICAL_ROWS: f64 = 10.0;
/// Earlier cycles that give the typical row count; a heuristic.
const COMPARED_CYCLES: usize = 4;

/// The seasonal factor for each phase of a daily, weekly or yearly cycle.
#[derive(Clone, Debug)]
pub struct Seasonality {
    pub cycle_length: usize,
    /// The factors average about 1. Zero marks a phase in which the business is closed.
    factors: Vec<f64>,
    row_counts: Vec<f64>,
}

impl Seasonality {
    /// Estimates seasonality from the first `period_count` periods, if they contain at least two
    /// cycles.
    pub fn from_cube(cube: &Cube, measure: &Measure, period_count: usize) -> Self {
        let is_monthly = cube.width.is_none()
            && cube
                .periods
                .windows(2)
                .all(|pair| (28.0..=31.0).contains(&((pair[1] - pair[0]) / SECONDS_PER_DAY)));
        let cycle_lengths: &[usize] = match cube.width {
            _ if cube.time_scale != TimeScale::Dates => &[],
            Some(SECONDS_PER_DAY) => &[7],
            Some(3600.0) => &[168, 24],
            _ if is_monthly => &[12],
            _ => &[],
        };
        let cycle_length = cycle_lengths
            .iter()
            .copied()
            .find(|&cycle_length| period_count >= 2 * cycle_length)
            .unwrap_or(1);
        let row_counts = cube.compute_series(cube.get_leaf_range(), CubeQuery::ROW_COUNT_INDEX);
        let values = measure.compute_series(cube, &cube.get_leaf_range().collect::<Vec<_>>());
        // Each period is divided by the mean of the surrounding cycle, which removes the trend.
        let compute_ratio = |period: usize| {
            let cycle_values = values[period
                .saturating_sub(cycle_length / 2)
                .min(period_count - cycle_length)..][..cycle_length]
                .iter()
                .filter(|value| value.is_finite());
            values[period] * cycle_values.clone().count() as f64 / cycle_values.sum::<f64>()
        };
        // Multiplicative factors are undefined for a series that changes sign.
        let has_constant_sign = compute_quantile(values[..period_count].iter().copied(), 0.05)
            * compute_quantile(values[..period_count].iter().copied(), 0.95)
            >= 0.0;
        // A cycle without rows is missing data, not evidence that the business is closed.
        let is_covered = |&period: &usize| {
            row_counts[period - period % cycle_length..period_count]
                .iter()
                .take(cycle_length)
                .any(|&row_count| row_count > 0.0)
        };
        let compute_factor = |phase: usize| match (phase..period_count)
            .step_by(cycle_length)
            .filter(is_covered)
        {
            _ if cycle_length == 1 => 1.0,
            phase_periods
                if compute_median(phase_periods.clone().map(|period| row_counts[period]))
                    == 0.0 =>
            {
                0.0
            }
            phase_periods => Some(compute_median(phase_periods.map(compute_ratio)))
                .filter(|factor| PLAUSIBLE_FACTORS.contains(factor) && has_constant_sign)
                .unwrap_or(1.0),
        };
        Self {
            cycle_length,
            factors: (0..cycle_length).map(compute_factor).collect(),
            row_counts,
        }
    }

    pub fn get_factor(&self, period: usize) -> f64 {
        self.factors[period % self.cycle_length]
    }

    pub fn has_rows(&self, period: usize) -> bool {
        self.row_counts[period] > 0.0
    }

    /// Returns whether the last period is incomplete: its rows end early, or it has far fewer rows
    /// than the same phase of earlier cycles.
    pub fn is_last_period_partial(&self, cube: &Cube) -> bool {
        let last = cube.periods.len() - 1;
        let phase_row_counts: Vec<f64> = (1..=COMPARED_CYCLES)
            .filter_map(|lag| last.checked_sub(lag * self.cycle_length))
            .map(|period| self.row_counts[period])
            .collect();
        let is_sparse = |period: usize| {
            self.row_counts[period]
                < PARTIAL_ROW_FRACTION * compute_median(phase_row_counts.iter().copied())
        };
        cube.last_period_status == LastPeriodStatus::Partial
            || cube.last_period_status == LastPeriodStatus::Unknown
                && phase_row_counts.len() == COMPARED_CYCLES
                && compute_median(phase_row_counts.iter().copied()) >= MIN_TYPICAL_ROWS
                && is_sparse(last)
                && (1..=2).any(|lag| !is_sparse(last - lag))
    }

    /// Returns the sum of the seasonal factors over `periods`. Periods without rows count only if
    /// `includes_empty`: they are holidays in a reference, but losses in the window under test.
    pub fn compute_exposure(&self, periods: &[Range<usize>], includes_empty: bool) -> f64 {
        periods
            .iter()
            .cloned()
            .flatten()
            .filter(|&period| includes_empty || self.has_rows(period))
            .map(|period| self.get_factor(period))
            .sum()
    }
}
