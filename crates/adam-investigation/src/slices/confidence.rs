//! Calibrates each slice's confidence against the placebos, allowing for multiple testing.

use std::f64::consts::LN_2;

use rayon::prelude::*;

use super::{
    family::{SliceFamily, sum_effects},
    statistics::{NoiseModel, SliceStatistic, compute_deviation},
};
use crate::{
    MAX_CONFIDENCE, compute_confidence, compute_inverse_p_value, compute_median,
    study::{SliceEffect, WindowComparison, WindowStudy},
};

/// Floor on the null scale; a heuristic against false positives after unusually stable placebos.
const MIN_NULL_SCALE: f64 = 0.7;
/// The part of a family's multiple-testing weight that is allocated by slice size; a heuristic.
const SIZE_WEIGHT: f64 = 0.8;
/// The remainder, which is allocated equally.
const UNIFORM_WEIGHT: f64 = 0.2;
/// The upper bound on confidence, indexed by the number of baseline periods; a heuristic.
const SHORT_BASELINE_CONFIDENCE: [f64; 6] = [0.6, 0.6, 0.7, 0.8, 0.85, 0.9];

pub(super) struct SliceTests {
    /// Indexed by measure, then by slice.
    pub statistics: Vec<Vec<SliceStatistic>>,
    pub confidences: Vec<f64>,
}

/// Tests every slice. `actual` holds the window's effects, by measure and slice.
pub(super) fn test_slices(
    study: &WindowStudy,
    families: &[SliceFamily],
    actual: &[Vec<SliceEffect>],
) -> SliceTests {
    let deviations = compute_placebo_deviations(study, families, actual);
    let weights = compute_weights(study, families, actual);
    let mut statistics = vec![Vec::new(); actual.len()];
    let mut confidences = Vec::new();
    for family in families {
        let slices = family.get_slice_range();
        let mut maxima = vec![0.0_f64; deviations.len()];
        for (measure, actual) in actual.iter().enumerate() {
            let placebos: Vec<&[f32]> = deviations
                .iter()
                .map(|placebo| &placebo[measure][slices.clone()])
                .collect();
            let noise = NoiseModel::new(
                &study.measures[measure],
                &actual[slices.clone()],
                actual[0],
                &placebos,
            );
            statistics[measure]
                .extend((0..slices.len()).map(|slice| noise.compute_statistic(slice)));
            let measure_maxima = noise.compute_placebo_maxima(&weights[measure][slices.clone()]);
            for (maximum, measure_maximum) in maxima.iter_mut().zip(measure_maxima) {
                *maximum = maximum.max(measure_maximum);
            }
        }
        let null_scale = estimate_null_scale(study, maxima, families.len());
        confidences.extend(slices.map(|slice| {
            let by_measure = statistics
                .iter()
                .zip(&weights)
                .map(|(statistics, weights)| {
                    let inverse_p_value = compute_inverse_p_value(statistics[slice].z);
                    compute_confidence(weights[slice] * inverse_p_value, null_scale)
                });
            by_measure
                .fold(0.0, f64::max)
                .min(get_max_confidence(study))
        }));
    }
    SliceTests {
        statistics,
        confidences,
    }
}

/// The largest inverse p-value is below s with probability exp(-null_scale / s). Each family has its
/// own scale, so that a noisy dimension does not mask a cause in a stable one.
fn estimate_null_scale(study: &WindowStudy, placebo_maxima: Vec<f64>, family_count: usize) -> f64 {
    if study.has_history {
        (LN_2 * compute_median(placebo_maxima) * (family_count - 1).max(1) as f64)
            .max(MIN_NULL_SCALE)
    } else {
        study.measures.len() as f64
    }
}

/// Returns the deviations by placebo, measure and slice, rescaled to the actual window.
fn compute_placebo_deviations(
    study: &WindowStudy,
    families: &[SliceFamily],
    actual: &[Vec<SliceEffect>],
) -> Vec<Vec<Vec<f32>>> {
    let rescale_measure = |measure: usize, leaf_effects: &[SliceEffect]| -> Vec<f32> {
        let effects = sum_effects(families, leaf_effects);
        let total = effects[0];
        let actual_size = actual[measure][0].size;
        let size_ratio = if total.size > 0.0 && actual_size > 0.0 {
            actual_size / total.size
        } else {
            1.0
        };
        let scale = study.noise_scale * size_ratio;
        let rescale_effect =
            |effect| (scale * compute_deviation(&study.measures[measure], effect, total)) as f32;
        effects.into_iter().map(rescale_effect).collect()
    };
    let rescale_placebo = |placebo: &WindowComparison| {
        let by_measure = study.compute_effects(placebo).into_iter().enumerate();
        by_measure
            .map(|(measure, effects)| rescale_measure(measure, &effects))
            .collect()
    };
    study.placebos.par_iter().map(rescale_placebo).collect()
}

/// Returns multiple-testing weights by measure and slice. They sum to one and favour large slices.
fn compute_weights(
    study: &WindowStudy,
    families: &[SliceFamily],
    actual: &[Vec<SliceEffect>],
) -> Vec<Vec<f64>> {
    let compute_measure_weights = |actual: &Vec<SliceEffect>| -> Vec<f64> {
        let compute_fraction = |slice: usize| {
            Some(actual[slice].size / actual[0].size)
                .filter(|fraction| fraction.is_finite())
                .unwrap_or(0.0)
        };
        families
            .iter()
            .flat_map(|family| {
                let slice_count = family.get_slice_range().len() as f64;
                family.get_slice_range().map(move |slice| {
                    (SIZE_WEIGHT * compute_fraction(slice) + UNIFORM_WEIGHT / slice_count)
                        / families.len() as f64
                })
            })
            .collect()
    };
    let mut weights: Vec<Vec<f64>> = actual.iter().map(compute_measure_weights).collect();
    // A wrong price in one slice also moves the table's typical price, so the table-wide slice gets
    // no weight for a factor.
    for (weights, measure) in weights.iter_mut().zip(study.measures).skip(1) {
        if measure.denominator.is_some() && weights.len() > 1 {
            weights[0] = 0.0;
        }
    }
    weights
}

/// Returns the upper bound on confidence for the number of baseline periods.
pub fn get_max_confidence(study: &WindowStudy) -> f64 {
    SHORT_BASELINE_CONFIDENCE
        .get(study.count_baseline_periods())
        .copied()
        .unwrap_or(MAX_CONFIDENCE)
}
