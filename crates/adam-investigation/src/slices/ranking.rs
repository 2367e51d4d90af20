//! Ranks the slices, and groups those that overlap into candidate causes.

use super::SliceSearch;
use crate::{SIGNIFICANT_CONFIDENCE, study::MIN_PLACEBOS};

/// A slice is ranked by excess / size^`SIZE_EXPONENT`, so that a narrower slice wins if it has
/// nearly all of the excess. The value is a heuristic.
const SIZE_EXPONENT: f64 = 0.15;
/// Added to a slice's relative size, so that a tiny slice's score is bounded; a heuristic.
const SIZE_OFFSET: f64 = 0.01;
/// Fraction of its parent's excess that a core slice must exceed; a heuristic.
const MIN_CORE_EXCESS_FRACTION: f64 = 0.6;
/// Bound on the relative change of a parent's remainder, as a fraction of the core's; a heuristic.
const MAX_REMAINDER_RATIO: f64 = 0.2;
/// Top-ranked slices considered as candidates or alternatives; a heuristic bound on cost.
const MAX_RANKED_SLICES: usize = 40;
/// Fraction of excess shared with a candidate above which a slice is its alternative; a heuristic.
const OVERLAP_THRESHOLD: f64 = 0.3;
/// Fraction of the total excess that an insignificant candidate must explain; a heuristic.
const MIN_EXCESS_FRACTION: f64 = 0.1;

pub struct CandidateSlice {
    pub slice: usize,
    /// Overlapping slices that explain much of the same excess.
    pub alternatives: Vec<usize>,
}

struct RankedSlice {
    slice: usize,
    is_significant: bool,
    score: f64,
}

impl SliceSearch<'_> {
    /// Returns up to `max_count` candidates, best first.
    pub fn rank_candidates(&self, max_count: usize) -> Vec<CandidateSlice> {
        let metric = &self.statistics[0];
        let mut candidates: Vec<CandidateSlice> = Vec::new();
        let mut candidate_by_leaf: Vec<Option<usize>> = vec![None; self.effects.len()];
        for RankedSlice {
            slice,
            is_significant,
            ..
        } in self.rank_slices()
        {
            let leaves = self.collect_leaves(slice);
            let excess = metric[slice].effect.excess;
            let has_overlap = |&candidate: &usize| {
                let shared_leaves = leaves
                    .iter()
                    .filter(|&&leaf| candidate_by_leaf[leaf] == Some(candidate));
                let shared_excess: f64 = shared_leaves.map(|&leaf| self.effects[leaf].excess).sum();
                shared_excess / excess > OVERLAP_THRESHOLD
            };
            let is_material =
                is_significant || (excess / metric[0].effect.excess).abs() >= MIN_EXCESS_FRACTION;
            if let Some(index) = (0..candidates.len()).find(has_overlap) {
                let candidate = &mut candidates[index];
                if is_significant && self.is_core(slice, &leaves, candidate.slice) {
                    candidate.alternatives.insert(0, candidate.slice);
                    candidate.slice = slice;
                } else {
                    candidate.alternatives.push(slice);
                }
            } else if candidates.is_empty() || candidates.len() < max_count && is_material {
                for leaf in leaves {
                    candidate_by_leaf[leaf].get_or_insert(candidates.len());
                }
                candidates.push(CandidateSlice {
                    slice,
                    alternatives: Vec::new(),
                });
            }
        }
        candidates
    }

    /// Returns up to `MAX_RANKED_SLICES` slices, best first.
    fn rank_slices(&self) -> Vec<RankedSlice> {
        let metric = &self.statistics[0];
        let mut ranked: Vec<RankedSlice> = (1..metric.len())
            .filter(|&slice| metric[slice].effect.excess.abs() > 1e-9 * metric[0].effect.size)
            .map(|slice| self.score_slice(slice))
            .filter(|ranked| ranked.score > 0.0)
            .collect();
        // Rounding to `f32` keeps the summation order from breaking ties between slices with the
        // same leaves.
        ranked.sort_by(|a, b| {
            b.is_significant
                .cmp(&a.is_significant)
                .then((b.score as f32).total_cmp(&(a.score as f32)))
                .then(a.slice.cmp(&b.slice))
        });
        ranked.truncate(MAX_RANKED_SLICES);
        ranked
    }

    /// With a noise estimate, a significant slice is scored regardless of sign, and any other is
    /// weighted by confidence, so that a small, nearly significant slice outranks a large, noisy one.
    fn score_slice(&self, slice: usize) -> RankedSlice {
        let effect = self.statistics[0][slice].effect;
        let total = self.statistics[0][0].effect;
        let confidence = self.confidences[slice];
        let has_noise_estimate = self.study.count_baseline_periods() >= MIN_PLACEBOS;
        let is_significant = has_noise_estimate && confidence >= SIGNIFICANT_CONFIDENCE;
        let relative_size = effect.size / total.size.max(f64::MIN_POSITIVE);
        let signed_score = effect.excess / (relative_size + SIZE_OFFSET).powf(SIZE_EXPONENT);
        let score = if is_significant {
            signed_score.abs()
        } else if self.study.has_history {
            signed_score.abs() * confidence.powi(3)
        } else {
            signed_score * total.excess.signum()
        };
        RankedSlice {
            slice,
            is_significant,
            score,
        }
    }

    /// Returns whether `slice` is contained in `parent` and has most of its excess, while the
    /// remainder of `parent` changed comparatively little.
    fn is_core(&self, slice: usize, leaves: &[usize], parent: usize) -> bool {
        let family = self.get_family(parent);
        let [slice_effect, parent_effect] =
            [slice, parent].map(|index| self.statistics[0][index].effect);
        let remainder_change =
            (parent_effect.excess - slice_effect.excess) / (parent_effect.size - slice_effect.size);
        leaves.iter().all(|&leaf| family.get_slice(leaf) == parent)
            && slice_effect.excess / parent_effect.excess > MIN_CORE_EXCESS_FRACTION
            && remainder_change.abs()
                < MAX_REMAINDER_RATIO * (slice_effect.excess / slice_effect.size).abs()
    }
}
