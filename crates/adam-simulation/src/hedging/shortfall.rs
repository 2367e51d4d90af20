//! Minimizes ES = min over α of α + E[(loss − α)⁺] / (1 − q), a linear program with a row per path.
//!
//! Paths on the same side of VaR can be averaged into one row without changing the optimum, and any
//! grouping gives a lower bound. The program is therefore solved with groups, and those that
//! straddle VaR are split until the bound is attained. The solution for half of the paths
//! determines the initial groups.

use std::ops::Range;

use adam_core::{diagnostic::Diagnostic, linear_algebra::compute_dot_product, progress::Progress};
use rayon::prelude::*;

use super::{ConstraintKind, LinearProgram, active_set::ActiveSet};
use crate::{risk::compute_var_and_es, wsm::SimulationError};

/// The accepted gap between the solution and the minimum shortfall, relative to that shortfall.
const RELATIVE_TOLERANCE: f64 = 1e-4;
/// Lower bound on the scaled shortfall that the tolerance is relative to. A heuristic for values
/// near zero.
const MIN_SHORTFALL_SCALE: f64 = 0.01;
/// Added to the rank margin. A heuristic that keeps some paths ungrouped in a small sample.
const MIN_RANK_MARGIN: usize = 8;

/// Paths whose loss is `base_losses` minus the dot product of `gains` and the program's
/// `variables`.
pub struct LossSample {
    pub variables: Range<usize>,
    pub base_losses: Vec<f64>,
    /// In path-major order.
    pub gains: Vec<f64>,
}

/// The indices of the paths that are averaged into one row.
type PathGroup = Vec<u32>;

impl LossSample {
    fn get_path_gains(&self, path: u32) -> &[f64] {
        &self.gains[path as usize * self.variables.len()..][..self.variables.len()]
    }

    fn compute_losses(&self, path_count: usize, variables: &[f64]) -> Vec<f64> {
        /// Keeps scheduling overhead small relative to the work per task; a heuristic.
        const MIN_PATHS_PER_TASK: usize = 4096;
        let amounts = &variables[self.variables.clone()];
        let compute_loss = |path: usize| {
            self.base_losses[path] - compute_dot_product(self.get_path_gains(path as u32), amounts)
        };
        (0..path_count)
            .into_par_iter()
            .with_min_len(MIN_PATHS_PER_TASK)
            .map(compute_loss)
            .collect()
    }

    /// Estimates how many paths cross VaR when a solution from half of the paths is refined.
    fn estimate_rank_margin(&self, path_count: usize, level: f64, active_set: &ActiveSet) -> usize {
        ((self.variables.len() - active_set.count_inactive()) as f64
            * path_count as f64
            * (1.0 - level))
            .sqrt() as usize
            + MIN_RANK_MARGIN
    }

    /// Returns a singleton group for each path near VaR, and one group each for the paths below and
    /// above.
    fn build_groups(&self, losses: &[f64], level: f64, active_set: &ActiveSet) -> Vec<PathGroup> {
        let mut order: PathGroup = (0..losses.len() as u32).collect();
        order.par_sort_unstable_by(|&a, &b| {
            losses[a as usize]
                .total_cmp(&losses[b as usize])
                .then(a.cmp(&b))
        });
        let var_index = (level * order.len() as f64) as usize;
        let margin = self.estimate_rank_margin(order.len(), level, active_set);
        let low = var_index.saturating_sub(margin);
        let high = order.len().min(var_index + margin);
        let singletons = order[low..high].iter().map(|&path| vec![path]);
        singletons
            .chain([order[..low].to_vec(), order[high..].to_vec()])
            .filter(|group| !group.is_empty())
            .collect()
    }

    /// Adds this sample's shortfall as a lower bound on the variable `max_shortfall`, and returns
    /// the index of its VaR variable.
    fn add_shortfall_constraints(
        &self,
        program: &mut LinearProgram,
        groups: &[PathGroup],
        max_shortfall: usize,
        level: f64,
        unit: f64,
    ) -> usize {
        let var = program.add_variables(1).start;
        let excesses = program.add_variables(groups.len());
        let tail_count = groups.iter().map(Vec::len).sum::<usize>() as f64 * (1.0 - level);
        let weights = excesses
            .clone()
            .zip(groups)
            .map(|(excess, group)| (excess, group.len() as f64 / tail_count));
        program.add_inequality(
            ConstraintKind::Structural,
            [(max_shortfall, -1.0), (var, 1.0)]
                .into_iter()
                .chain(weights),
            0.0,
        );
        for (excess, group) in excesses.zip(groups) {
            let mut gains = vec![0.0; self.variables.len()];
            let mut base_loss = 0.0;
            let scale = -1.0 / (unit * group.len() as f64);
            for &path in group {
                gains
                    .iter_mut()
                    .zip(self.get_path_gains(path))
                    .for_each(|(sum, gain)| *sum += gain);
                base_loss += self.base_losses[path as usize];
            }
            program.add_inequality(
                ConstraintKind::Structural,
                self.variables
                    .clone()
                    .zip(gains.iter().map(|gain| gain * scale))
                    .chain([(var, -1.0), (excess, -1.0)]),
                base_loss * scale,
            );
            program.add_inequality(ConstraintKind::Structural, [(excess, -1.0)], 0.0);
        }
        var
    }
}

/// Splits each group at `var`, and divides the smaller side into at most `max_subgroups` groups.
fn split_groups(groups: &mut Vec<PathGroup>, losses: &[f64], var: f64, max_subgroups: usize) {
    for group in std::mem::take(groups) {
        let (above, below): (PathGroup, PathGroup) = group
            .into_iter()
            .partition(|&path| losses[path as usize] > var);
        let (smaller, larger) = if above.len() < below.len() {
            (above, below)
        } else {
            (below, above)
        };
        groups.extend(
            smaller
                .chunks(smaller.len().div_ceil(max_subgroups).max(1))
                .map(<[u32]>::to_vec)
                .chain([larger]),
        );
    }
}

/// Returns the variables that minimize the program's cost plus the largest shortfall of `samples`,
/// which must have equal sizes. `warm_start` is the solution of a similar program.
pub fn minimize_shortfall(
    program: &LinearProgram,
    samples: &[LossSample],
    level: f64,
    warm_start: Option<&[f64]>,
    progress: &dyn Progress,
) -> Result<Vec<f64>, SimulationError> {
    ShortfallMinimizer::new(program, samples, level, ActiveSet::default())
        .find_minimum(warm_start, progress)
}

pub(super) struct ShortfallMinimizer<'a> {
    program: &'a LinearProgram,
    samples: &'a [LossSample],
    level: f64,
    active_set: ActiveSet,
    /// The mean absolute gain, which scales the solver's coefficients to about one.
    unit: f64,
}

impl<'a> ShortfallMinimizer<'a> {
    pub fn new(
        program: &'a LinearProgram,
        samples: &'a [LossSample],
        level: f64,
        active_set: ActiveSet,
    ) -> Self {
        let gains = &samples[0].gains;
        let magnitudes = gains
            .iter()
            .step_by(gains.len() / 10_000 + 1)
            .map(|gain| gain.abs());
        let mean_magnitude = magnitudes.clone().sum::<f64>() / magnitudes.count() as f64;
        Self {
            program,
            samples,
            level,
            active_set,
            unit: if mean_magnitude > 0.0 {
                mean_magnitude
            } else {
                1.0
            },
        }
    }

    pub fn find_minimum(
        mut self,
        warm_start: Option<&[f64]>,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>, SimulationError> {
        self.program.check_feasibility(progress)?;
        let first_sample = &self.samples[0];
        let variable_count = self.program.costs.len();
        let halve_sample = |&path_count: &usize| {
            let min_path_count = variable_count.max(
                2 * first_sample.estimate_rank_margin(path_count, self.level, &self.active_set),
            );
            (warm_start.is_none() && path_count > min_path_count).then_some(path_count / 2)
        };
        let sample_sizes: Vec<usize> =
            std::iter::successors(Some(first_sample.base_losses.len()), halve_sample).collect();
        let mut variables = warm_start.map_or_else(
            || vec![1.0 / variable_count as f64; variable_count],
            <[f64]>::to_vec,
        );
        for &path_count in sample_sizes.iter().rev() {
            let tolerance = if path_count == sample_sizes[0] {
                RELATIVE_TOLERANCE
            } else {
                100.0 * RELATIVE_TOLERANCE
            };
            variables = self.solve_subsample(path_count, &variables, tolerance, progress)?;
            progress
                .report_progress(path_count as f64 / sample_sizes.iter().sum::<usize>() as f64)?;
        }
        variables.truncate(variable_count);
        Ok(variables)
    }

    /// Solves the program for the first `path_count` paths.
    fn solve_subsample(
        &mut self,
        path_count: usize,
        warm_start: &[f64],
        tolerance: f64,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>, SimulationError> {
        let Self {
            samples,
            level,
            unit,
            ..
        } = *self;
        self.active_set.reset_statuses();
        let group_sample = |sample: &LossSample| {
            sample.build_groups(
                &sample.compute_losses(path_count, warm_start),
                level,
                &self.active_set,
            )
        };
        let mut groups: Vec<Vec<PathGroup>> = samples.iter().map(group_sample).collect();
        loop {
            progress.report_progress(0.0)?;
            let mut relaxed = self.program.clone();
            relaxed.costs.iter_mut().for_each(|cost| *cost /= unit);
            let max_shortfall = relaxed.add_variables(1).start;
            relaxed.costs[max_shortfall] = 1.0;
            let add_constraints = |(sample, groups): (&LossSample, &Vec<PathGroup>)| {
                sample.add_shortfall_constraints(&mut relaxed, groups, max_shortfall, level, unit)
            };
            let var_variables: Vec<usize> =
                samples.iter().zip(&groups).map(add_constraints).collect();
            let solution = relaxed
                .solve_restricted(|variable| self.active_set.is_inactive(variable), progress)?;
            let Some(variables) = &solution.variables else {
                if self.active_set.activate_columns(&solution, 0.0) {
                    continue;
                }
                let diagnostic = Diagnostic::new("the constraints are nearly infeasible");
                return Err(diagnostic.with_hint("Relax one of the constraints.").into());
            };

            let row_count = groups.iter().map(Vec::len).sum::<usize>();
            let mut actual_shortfall = f64::MIN;
            for ((sample, groups), var) in samples.iter().zip(&mut groups).zip(var_variables) {
                let losses = sample.compute_losses(path_count, variables);
                actual_shortfall =
                    actual_shortfall.max(compute_var_and_es(&losses, level).es / unit);
                let max_subgroups =
                    sample.estimate_rank_margin(path_count, level, &self.active_set) / 4 + 1;
                split_groups(groups, &losses, unit * variables[var], max_subgroups);
            }
            let absolute_tolerance = tolerance * actual_shortfall.abs().max(MIN_SHORTFALL_SCALE);
            let has_converged = actual_shortfall - variables[max_shortfall] <= absolute_tolerance
                || row_count == groups.iter().map(Vec::len).sum::<usize>();
            if !self
                .active_set
                .activate_columns(&solution, absolute_tolerance)
                && has_converged
            {
                return Ok(variables.clone());
            }
        }
    }
}
