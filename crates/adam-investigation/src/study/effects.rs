//! The deviation of each leaf from its expected value.

use std::{ops::AddAssign, slice};

use super::{WindowComparison, WindowStudy};
use crate::measure::Measure;

/// The fewest reference periods that give a factor's mean; a heuristic.
const MIN_FACTOR_REFERENCE_PERIODS: f64 = 3.0;

/// The deviation of a leaf or a slice from its expected value in a window.
#[derive(Clone, Copy, Debug, Default)]
pub struct SliceEffect {
    /// Actual minus expected, in the units of the measure's numerator.
    pub excess: f64,
    /// The part of a ratio's excess that is due to a change in the leaf's weight rather than in its
    /// rate.
    pub mix: f64,
    /// The absolute expected numerator.
    pub size: f64,
}

impl AddAssign for SliceEffect {
    fn add_assign(&mut self, other: Self) {
        self.excess += other.excess;
        self.mix += other.mix;
        self.size += other.size;
    }
}

/// Each leaf's sums over a window and over its reference, in leaf-major order.
struct LeafTotals {
    window: Vec<f64>,
    reference: Vec<f64>,
    stride: usize,
}

impl LeafTotals {
    /// Maps each leaf's window and reference sums to an effect.
    fn map_leaves(
        &self,
        compute_effect: impl Fn(&[f64], &[f64]) -> SliceEffect,
    ) -> Vec<SliceEffect> {
        let leaves = self
            .window
            .chunks(self.stride)
            .zip(self.reference.chunks(self.stride));
        leaves
            .map(|(actual, before)| compute_effect(actual, before))
            .collect()
    }

    /// `reference_scale` converts a sum over the reference to the expected sum in the window.
    fn compute_sum_effects(&self, sum_index: usize, reference_scale: f64) -> Vec<SliceEffect> {
        self.map_leaves(|actual, before| {
            let expected = reference_scale * before[sum_index];
            SliceEffect {
                excess: actual[sum_index] - expected,
                mix: 0.0,
                size: expected.abs(),
            }
        })
    }

    /// The excesses sum to the ratio's change times its denominator.
    fn compute_ratio_effects(&self, numerator: usize, denominator: usize) -> Vec<SliceEffect> {
        let sum_leaves = |sums: &[f64], sum_index: usize| {
            sums.iter()
                .skip(sum_index)
                .step_by(self.stride)
                .sum::<f64>()
        };
        let reference_volume = sum_leaves(&self.reference, denominator);
        let overall_rate = sum_leaves(&self.reference, numerator) / reference_volume;
        let volume_ratio = sum_leaves(&self.window, denominator) / reference_volume;
        self.map_leaves(|actual, before| {
            if !overall_rate.is_finite() {
                return SliceEffect::default();
            }
            let rate = if before[denominator] == 0.0 {
                overall_rate
            } else {
                before[numerator] / before[denominator]
            };
            let rate_effect = actual[numerator] - actual[denominator] * rate;
            let mix =
                (actual[denominator] - volume_ratio * before[denominator]) * (rate - overall_rate);
            SliceEffect {
                excess: rate_effect + mix,
                mix,
                size: (actual[denominator] * rate).abs(),
            }
        })
    }
}

impl WindowStudy<'_> {
    /// Returns the relative change of the entire table.
    pub fn compute_relative_change(&self, comparison: &WindowComparison) -> f64 {
        let mut total = SliceEffect::default();
        self.compute_effects(comparison)
            .remove(0)
            .into_iter()
            .for_each(|effect| total += effect);
        total.excess / total.size
    }

    /// Returns the effects by measure and leaf.
    pub fn compute_effects(&self, comparison: &WindowComparison) -> Vec<Vec<SliceEffect>> {
        let totals = LeafTotals {
            window: self
                .cube
                .compute_totals(slice::from_ref(&comparison.window)),
            reference: self.cube.compute_totals(&comparison.reference),
            stride: self.cube.stride,
        };
        let reference_scale = self.compute_reference_scale(comparison);
        let compute_measure_effects = |measure: &Measure| match measure.denominator {
            None => totals.compute_sum_effects(measure.numerator, reference_scale),
            Some(denominator) if measure.aspect.is_none() => {
                totals.compute_ratio_effects(measure.numerator, denominator)
            }
            Some(denominator) => self
                .cube
                .get_leaf_range()
                .map(|leaf| {
                    self.compute_factor_drift(leaf, comparison, measure.numerator, denominator)
                })
                .collect(),
        };
        self.measures.iter().map(compute_measure_effects).collect()
    }

    /// Returns the change in a factor's mean log magnitude in `leaf`. Rows within a period are
    /// correlated, so the effective sample size is n * m / (n + m) for n window and m reference
    /// periods.
    fn compute_factor_drift(
        &self,
        leaf: usize,
        comparison: &WindowComparison,
        numerator: usize,
        denominator: usize,
    ) -> SliceEffect {
        let compute_mean = |periods| {
            self.cube
                .compute_mean_ratio(leaf, periods, numerator, denominator)
        };
        let window = compute_mean(slice::from_ref(&comparison.window));
        let reference = compute_mean(&comparison.reference);
        let size = window.period_count * reference.period_count
            / (window.period_count + reference.period_count);
        if size > 0.0 && reference.period_count >= MIN_FACTOR_REFERENCE_PERIODS {
            SliceEffect {
                excess: (window.mean - reference.mean) * size,
                mix: 0.0,
                size,
            }
        } else {
            SliceEffect::default()
        }
    }
}
