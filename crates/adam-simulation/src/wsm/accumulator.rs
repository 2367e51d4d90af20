//! Accumulates every path's losses at two checkpoints, with moments and histograms of its
//! variables.
//!
//! Merging is order-independent to the last bit, so the result does not depend on which thread,
//! process or machine simulated which block.

use std::{
    ops::Range,
    sync::{Mutex, PoisonError},
};

use adam_core::{
    progress::Cancelled,
    simd::{LANES, LaneRow},
    time::Step,
};
use adam_portfolio::Exposure;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Simulation,
    block::{PathBlock, ProgressMeter},
};
use crate::risk::{LossAccumulator, LossDistribution, MomentAccumulator, QuantileHistogram};

/// One value for each step at which every path is valued: the peak, then the horizon.
pub type PerCheckpoint<T> = [T; 2];

#[derive(Clone, Serialize, Deserialize)]
pub struct PathAccumulator {
    /// A hash of the pilot sample that set the units and edges. Accumulators merge only if it is
    /// equal.
    #[serde(rename = "frame")]
    pub(super) pilot_hash: u64,
    /// The wrapping sum of each path's hash.
    pub(super) digest: u64,
    /// Indexed by variable.
    pub(super) moments: PerCheckpoint<Vec<MomentAccumulator>>,
    /// Indexed by exposure term.
    pub(super) terms: PerCheckpoint<Vec<MomentAccumulator>>,
    #[serde(rename = "last_values")]
    pub(super) horizon_histograms: Vec<QuantileHistogram>,
    pub(super) events: Vec<EventAccumulator>,
    pub(super) losses: PerCheckpoint<LossAccumulator>,
    /// The loss distribution at the peak step.
    pub(super) distribution: LossDistribution,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EventAccumulator {
    #[serde(rename = "bounded")]
    pub clamped_count: u64,
    /// The loss on the paths where the event was triggered at any step.
    pub losses: PerCheckpoint<MomentAccumulator>,
}

impl PathAccumulator {
    /// Accumulates `paths` into copies of this empty accumulator and merges them. `paths.start`
    /// must be a multiple of [`LANES`].
    pub(super) fn accumulate_paths(
        &self,
        simulation: Simulation,
        exposure: &Exposure,
        steps: PerCheckpoint<Step>,
        paths: Range<u64>,
        meter: ProgressMeter,
    ) -> Result<Self, Cancelled> {
        let partial_totals = distribute_blocks(paths, |blocks| {
            let mut accumulator = self.clone();
            let mut block = PathBlock::new(simulation, 0);
            let mut values = vec![[0.0; LANES]; simulation.plan.slots.len()];
            for (first_path, lane_count) in blocks {
                block.reset_paths(first_path);
                let mut valuation = simulation.build_valuation(exposure, first_path);
                let mut losses = [[0.0; LANES]; 2];
                for (checkpoint, step) in steps.into_iter().enumerate() {
                    block.advance_to_step(step, meter)?;
                    block.write_values(&mut values);
                    losses[checkpoint] = valuation
                        .compute_losses(simulation.plan.calendar.get_elapsed_years(step), &values);
                    accumulator.losses[checkpoint].add_losses(&losses[checkpoint][..lane_count]);
                    let terms = accumulator.terms[checkpoint]
                        .iter_mut()
                        .zip(valuation.get_term_gains());
                    for (moments, row) in accumulator.moments[checkpoint]
                        .iter_mut()
                        .zip(&values)
                        .chain(terms)
                    {
                        moments.add_values(&row[..lane_count]);
                    }
                }
                accumulator.add_horizon_values(
                    &block,
                    first_path,
                    &values,
                    losses.each_ref().map(|row| &row[..lane_count]),
                );
            }
            Ok(accumulator)
        });
        partial_totals
            .into_iter()
            .try_fold(self.clone(), |total, partial_total| {
                Ok(total.merge_accumulator(partial_total?))
            })
    }

    /// Returns the number of accumulated paths.
    pub fn get_path_count(&self) -> u64 {
        self.losses[0].get_moments().get_count()
    }

    /// Returns whether both accumulators derive from the same pilot sample.
    pub fn has_same_pilot(&self, other: &Self) -> bool {
        self.pilot_hash == other.pilot_hash
    }

    /// Adds a block that has reached the last step, where its variables have `values`.
    fn add_horizon_values(
        &mut self,
        block: &PathBlock,
        first_path: u64,
        values: &[LaneRow],
        losses: PerCheckpoint<&[f64]>,
    ) {
        let path_count = losses[0].len();
        for (histogram, row) in self.horizon_histograms.iter_mut().zip(values) {
            histogram.add_values(&row[..path_count]);
        }
        self.distribution.add_losses(losses[0]);
        let mut triggered_losses = Vec::with_capacity(path_count);
        for (event, event_state) in self.events.iter_mut().zip(block.get_event_states()) {
            event.clamped_count += event_state
                .clamped
                .iter_lanes()
                .filter(|&lane| lane < path_count)
                .count() as u64;
            for (moments, losses) in event.losses.iter_mut().zip(losses) {
                triggered_losses.clear();
                triggered_losses.extend(
                    (0..path_count)
                        .filter(|&lane| event_state.get_start_step(lane).is_some())
                        .map(|lane| losses[lane]),
                );
                moments.add_values(&triggered_losses);
            }
        }
        self.digest = self
            .digest
            .wrapping_add(compute_digest(block, first_path, values, path_count));
    }

    #[must_use]
    pub fn merge_accumulator(mut self, other: Self) -> Self {
        self.digest = self.digest.wrapping_add(other.digest);
        let totals = self.moments.iter_mut().chain(&mut self.terms).flatten();
        for (total, other) in totals.zip(other.moments.iter().chain(&other.terms).flatten()) {
            total.merge_moments(other);
        }
        for (total, other) in self
            .horizon_histograms
            .iter_mut()
            .zip(&other.horizon_histograms)
        {
            total.merge_histogram(other);
        }
        for (total, other) in self.events.iter_mut().zip(&other.events) {
            total.clamped_count += other.clamped_count;
            total
                .losses
                .iter_mut()
                .zip(&other.losses)
                .for_each(|(total, other)| total.merge_moments(other));
        }
        self.distribution.merge_counts(&other.distribution);
        for (total, other) in self.losses.iter_mut().zip(other.losses) {
            total.merge_losses(other);
        }
        self
    }
}

/// Runs `process_blocks` on every thread over a shared queue of the blocks of `paths`. Each item is
/// a block's first path and path count.
pub(super) fn distribute_blocks<T: Send>(
    paths: Range<u64>,
    process_blocks: impl Fn(&mut dyn Iterator<Item = (u64, usize)>) -> T + Sync,
) -> Vec<T> {
    let end = paths.end;
    let queue = Mutex::new(paths.step_by(LANES));
    let take_block = || {
        let first_path = queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()?;
        Some((first_path, (end - first_path).min(LANES as u64) as usize))
    };
    rayon::broadcast(|_| process_blocks(&mut std::iter::from_fn(take_block)))
}

/// Returns the wrapping sum of the hashes of a block's first `path_count` paths, whose final values
/// are `values`.
pub(super) fn compute_digest(
    block: &PathBlock,
    first_path: u64,
    values: &[LaneRow],
    path_count: usize,
) -> u64 {
    let mut words = Vec::new();
    let hash_path = |lane: usize| {
        words.clear();
        words.push((first_path + lane as u64).to_le_bytes());
        words.extend(values.iter().map(|row| row[lane].to_le_bytes()));
        // A shock may have no effect on the final values, so it is hashed too.
        for event_state in block.get_event_states() {
            if let Some(start) = event_state.get_start_step(lane) {
                words.push(u64::from(start).to_le_bytes());
                words.extend(event_state.iter_targets(lane).map(f64::to_le_bytes));
            }
        }
        xxh3_64(words.as_flattened())
    };
    (0..path_count).map(hash_path).fold(0, u64::wrapping_add)
}
