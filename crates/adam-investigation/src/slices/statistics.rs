//! The z-score of each slice in one family, against the noise of its placebos.

use std::f64::consts::LN_10;

use rayon::prelude::*;

use crate::{
    compute_inverse_p_value, compute_median, compute_quantile, measure::Measure, study::SliceEffect,
};

/// The 95th percentile of Student's t with 12 degrees of freedom, for about as many independent
/// windows in a year.
const T_CRITICAL_VALUE: f64 = 1.78;
/// Placebo deviations are winsorized at this multiple of their upper quartile; a heuristic.
const WINSOR_MULTIPLE: f64 = 3.0;
/// Noise floor for a sum, as a fraction of the table's total; a heuristic.
const SUM_NOISE_FLOOR: f64 = 0.002;
/// Noise floor for a ratio, as a fraction of the table's total; a heuristic for constant series.
const RATIO_NOISE_FLOOR: f64 = 1e-6;
/// Floor on the variance per unit size of a factor's log magnitude; a heuristic.
const MIN_FACTOR_DISPERSION: f64 = 0.2;
/// Without placebos, the noise is this fraction of the slice's size; a heuristic.
const DEFAULT_SLICE_NOISE: f64 = 0.2;
/// Without placebos, this fraction of the table's total is added to the noise; a heuristic.
const DEFAULT_TABLE_NOISE: f64 = 0.01;
/// The weight of the prior variance for a slice's size; a heuristic.
const PRIOR_WEIGHT: f64 = 0.5;

/// The test statistic of one slice for one measure.
#[derive(Clone, Copy, Debug, Default)]
pub struct SliceStatistic {
    pub effect: SliceEffect,
    /// In standard errors.
    pub z: f64,
    /// Half the width of the excess's 90% interval, if the noise is known.
    pub margin: Option<f64>,
}

/// Returns the quantity tested for a slice and `measure`. For the metric, it is the excess. For the
/// row count, it is the symmetric relative change, so that halving and doubling have equal
/// magnitude, minus half that of the rest of the table, as common variation. For a factor, the log
/// change is clamped to tenfold, so that one outlying row cannot be significant.
pub(super) fn compute_deviation(
    measure: &Measure,
    slice_effect: SliceEffect,
    total: SliceEffect,
) -> f64 {
    let compute_relative_change = |excess: f64, size: f64| {
        Some(excess / (size + excess / 2.0))
            .filter(|change| change.is_finite() && size > 1e-9 * total.size)
            .unwrap_or(0.0)
    };
    match (&measure.aspect, measure.denominator) {
        (Some(_), None) => {
            slice_effect.size
                * (compute_relative_change(slice_effect.excess, slice_effect.size)
                    - compute_relative_change(
                        total.excess - slice_effect.excess,
                        total.size - slice_effect.size,
                    ) / 2.0)
        }
        (Some(_), Some(_)) => slice_effect
            .excess
            .clamp(-LN_10 * slice_effect.size, LN_10 * slice_effect.size),
        (None, _) => slice_effect.excess,
    }
}

/// The magnitudes of one slice's deviations in the placebos.
struct NoiseSummary {
    winsor_cap: f64,
    winsorized_sum_of_squares: f64,
    sum_of_squares: f64,
}

impl NoiseSummary {
    fn from_placebos(placebos: &[&[f32]], slice: usize) -> Self {
        let iter_magnitudes = || {
            placebos
                .iter()
                .map(|placebo| f64::from(placebo[slice].abs()))
        };
        let winsor_cap = WINSOR_MULTIPLE * compute_quantile(iter_magnitudes(), 0.75);
        Self {
            winsor_cap,
            winsorized_sum_of_squares: iter_magnitudes()
                .map(|magnitude| magnitude.min(winsor_cap).powi(2))
                .sum(),
            sum_of_squares: iter_magnitudes()
                .map(|magnitude| magnitude * magnitude)
                .sum(),
        }
    }
}

/// The noise of one measure in one family's slices, which are indexed from zero.
///
/// A slice's variance is the winsorized variance of its placebos plus a prior for a slice of its
/// size. Without the prior, a slice with low variance by chance would give a false positive at its
/// first large order.
pub(super) struct NoiseModel<'a> {
    measure: &'a Measure,
    actual: &'a [SliceEffect],
    /// The effect in the entire table.
    total: SliceEffect,
    /// The deviations, by placebo and slice.
    placebos: &'a [&'a [f32]],
    summaries: Vec<NoiseSummary>,
    /// The typical variance per unit of size.
    dispersion: f64,
    /// A fraction of the table's total.
    noise_floor: f64,
}

impl<'a> NoiseModel<'a> {
    pub fn new(
        measure: &'a Measure,
        actual: &'a [SliceEffect],
        total: SliceEffect,
        placebos: &'a [&'a [f32]],
    ) -> Self {
        let placebo_count = placebos.len() as f64;
        let summaries: Vec<NoiseSummary> = (0..actual.len())
            .into_par_iter()
            .map(|slice| NoiseSummary::from_placebos(placebos, slice))
            .collect();
        let dispersion = compute_median(
            summaries
                .iter()
                .zip(actual)
                .filter(|(summary, actual)| actual.size > 0.0 && summary.sum_of_squares > 0.0)
                .map(|(summary, actual)| summary.sum_of_squares / placebo_count / actual.size),
        );
        let is_ratio = measure.denominator.is_some();
        let is_factor = is_ratio && measure.aspect.is_some();
        Self {
            measure,
            actual,
            total,
            placebos,
            summaries,
            // The floor allows for ordinary changes to a price that has been constant.
            dispersion: if is_factor {
                dispersion.max(MIN_FACTOR_DISPERSION)
            } else {
                dispersion
            },
            // For a sum, the floor keeps a negligible slice from being significant.
            noise_floor: if is_ratio {
                RATIO_NOISE_FLOOR
            } else {
                SUM_NOISE_FLOOR
            },
        }
    }

    fn compute_prior_variance(&self, slice: usize) -> f64 {
        let Self {
            dispersion, total, ..
        } = *self;
        let size = self.actual[slice].size;
        let size_variance = if self.placebos.is_empty() {
            (DEFAULT_SLICE_NOISE * size + DEFAULT_TABLE_NOISE * total.size).powi(2)
        } else {
            PRIOR_WEIGHT * dispersion * (size + dispersion) * (1.0 - size / total.size).max(0.0)
        };
        size_variance + (self.noise_floor * total.size).powi(2) + f64::MIN_POSITIVE
    }

    pub fn compute_statistic(&self, slice: usize) -> SliceStatistic {
        let placebo_count = self.placebos.len() as f64;
        let summary = &self.summaries[slice];
        let variance = summary.winsorized_sum_of_squares / placebo_count.max(1.0)
            + self.compute_prior_variance(slice);
        SliceStatistic {
            effect: self.actual[slice],
            z: compute_deviation(self.measure, self.actual[slice], self.total) / variance.sqrt(),
            margin: (placebo_count > 1.0)
                .then(|| T_CRITICAL_VALUE * (summary.sum_of_squares / placebo_count).sqrt()),
        }
    }

    /// Returns the z-score of a placebo's deviation of `magnitude`, against the other placebos.
    fn compute_leave_one_out_z(&self, slice: usize, magnitude: f64) -> f64 {
        let summary = &self.summaries[slice];
        let sum_of_squares = (summary.winsorized_sum_of_squares
            - magnitude.min(summary.winsor_cap).powi(2))
        .max(0.0);
        let other_count = (self.placebos.len() as f64 - 1.0).max(1.0);
        magnitude / (sum_of_squares / other_count + self.compute_prior_variance(slice)).sqrt()
    }

    /// Returns each placebo's largest inverse p-value, with the slices weighted by `weights`.
    pub fn compute_placebo_maxima(&self, weights: &[f64]) -> Vec<f64> {
        let compute_maximum = |placebo: &&[f32]| {
            let weighted = placebo.iter().enumerate().map(|(slice, deviation)| {
                let z = self.compute_leave_one_out_z(slice, f64::from(deviation.abs()));
                weights[slice] * compute_inverse_p_value(z)
            });
            weighted.fold(0.0, f64::max)
        };
        self.placebos.par_iter().map(compute_maximum).collect()
    }
}
