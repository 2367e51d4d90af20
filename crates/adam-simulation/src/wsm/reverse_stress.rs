//! Reverse stress testing: finds the minimum-norm, and therefore most likely, noise that produces a
//! target loss at the last step.
//!
//! At that design point the noise is parallel to the loss gradient (Hasofer and Lind). Each
//! iteration computes the gradient by the adjoint method and runs a line search along it in the
//! full model. Volatility factors and gates are constants in the gradient. In a linear world the
//! first iteration is exact.

use std::array::from_fn;

use adam_core::{
    linear_algebra::compute_dot_product,
    progress::{Cancelled, Progress},
    simd::{LANES, LaneRow},
};
use adam_model::world::{VariableId, VariableScale};
use adam_portfolio::{BlockValuator, Exposure};
use rayon::prelude::*;

use super::{
    Simulation,
    block::{PathBlock, ProgressMeter},
    factor::FrozenFactors,
    linear::{LinearMap, OutputTerm},
    noise::NormalRow,
};

/// Noise fractions of the variables that seed an alternative design point. A heuristic that
/// excludes negligible and already dominant variables.
const SECONDARY_FRACTION_RANGE: std::ops::Range<f64> = 1e-3..0.6;
/// Design points whose directions have at least this cosine are duplicates. A heuristic (about
/// 11°).
const DUPLICATE_COSINE: f64 = 0.98;
/// The search stops when 1 − cosine of successive directions is below this; above f64 rounding
/// error.
const DIRECTION_TOLERANCE: f64 = 1e-10;
/// The search stops when the sort key changes by less than this; about the precision of f32 noise.
const CONVERGENCE_TOLERANCE: f64 = 1e-7;
/// An earlier point is kept only if its sort key is lower by this margin; above f32 rounding error.
const IMPROVEMENT_MARGIN: f64 = 1e-6;
/// The last iteration that takes an undamped step. A heuristic that trades speed for stability.
const LAST_UNDAMPED_ITERATION: usize = 3;
/// Relative step of the central difference; about the cube root of f64 epsilon.
const RELATIVE_DIFFERENCE_STEP: f64 = 1e-5;
/// Lower bound on the magnitude that scales that step. A heuristic for variables near zero.
const MIN_VARIABLE_MAGNITUDE: f64 = 1e-3;
/// Sort key offset that ranks a point below the target loss after every plausible distance.
const UNREACHED_PENALTY: f64 = 1e3;

/// An alternative moves this part of the other variables' loss to its variable; a heuristic.
const TRANSFERRED_FRACTION: f64 = 0.4;

/// Requires the noise of `variable` to cause `fraction` of the loss.
#[derive(Clone, Copy)]
struct LossConstraint {
    variable: usize,
    fraction: f64,
}

/// The result of simulating one multiple of a noise vector in each lane.
struct ScaledPaths {
    /// Each variable's final values.
    values: Vec<LaneRow>,
    losses: LaneRow,
    /// Those of lane 0.
    factors: FrozenFactors,
}

pub struct ReverseStressSearch<'a> {
    /// The baseline simulation, which has no events.
    pub simulation: Simulation<'a>,
    pub exposure: &'a Exposure,
    pub target_loss: f64,
    /// The largest plausible distance, in standard deviations.
    pub max_distance: f64,
    pub progress: &'a dyn Progress,
}

#[derive(Clone, Debug)]
pub struct DesignPoint {
    /// The Euclidean norm of the noise, in standard deviations. In a linear Gaussian world it is
    /// the Mahalanobis distance.
    pub distance: f64,
    pub is_reached: bool,
    pub loss: f64,
    /// Every variable's value at the last step.
    pub values: Vec<f64>,
    /// Each variable's idiosyncratic noise, as a fraction of the squared distance.
    pub noise_fractions: Vec<f64>,
    /// A unit vector with one component per step and variable.
    direction: Vec<f64>,
}

fn normalize_vector(mut noise: Vec<f64>) -> Option<Vec<f64>> {
    let norm = Some(compute_dot_product(&noise, &noise).sqrt()).filter(|norm| norm.is_normal())?;
    noise.iter_mut().for_each(|component| *component /= norm);
    Some(noise)
}

impl ReverseStressSearch<'_> {
    fn count_variables(&self) -> usize {
        self.simulation.plan.slots.len()
    }

    /// Returns the point at which all noise is zero.
    pub fn simulate_without_noise(&self) -> Result<DesignPoint, Cancelled> {
        let ScaledPaths { values, losses, .. } = self.simulate_scaled_noise(&[], [0.0; LANES])?;
        Ok(DesignPoint {
            distance: 0.0,
            is_reached: losses[0] >= self.target_loss,
            loss: losses[0],
            values: values.iter().map(|row| row[0]).collect(),
            noise_fractions: vec![0.0; self.count_variables()],
            direction: Vec::new(),
        })
    }

    /// Returns up to `max_count` distinct design points, most likely first. One alternative starts
    /// from the opposite direction, for a portfolio that loses in both. Each of the others gives
    /// one secondary variable a larger fraction of the loss. If none reaches `target_loss`, only
    /// the closest is returned.
    pub fn find_design_points(&self, max_count: usize) -> Result<Vec<DesignPoint>, Cancelled> {
        const MAX_ALTERNATIVES: usize = 7;
        let Some(best) = self.refine_design_point(Vec::new(), None)? else {
            return Ok(vec![self.simulate_without_noise()?]);
        };
        let mut secondary_variables: Vec<usize> = (0..self.count_variables())
            .filter(|&id| SECONDARY_FRACTION_RANGE.contains(&best.noise_fractions[id]))
            .collect();
        secondary_variables
            .sort_by(|&a, &b| best.noise_fractions[b].total_cmp(&best.noise_fractions[a]));
        let constraints = secondary_variables
            .into_iter()
            .take(MAX_ALTERNATIVES)
            .map(|variable| {
                Some(LossConstraint {
                    variable,
                    fraction: TRANSFERRED_FRACTION
                        + (1.0 - TRANSFERRED_FRACTION) * best.noise_fractions[variable],
                })
            });
        let starts: Vec<_> = [None]
            .into_iter()
            .chain(constraints.filter(|_| max_count > 1 && best.is_reached))
            .collect();
        let refine_alternative = |constraint: Option<_>| {
            self.refine_design_point(
                best.direction
                    .iter()
                    .map(|component| {
                        component
                            * if constraint.is_some() {
                                best.distance
                            } else {
                                -best.distance
                            }
                    })
                    .collect(),
                constraint,
            )
        };
        let mut candidates: Vec<DesignPoint> = starts
            .into_par_iter()
            .filter_map(|constraint| refine_alternative(constraint).transpose())
            .collect::<Result<_, _>>()?;
        candidates.insert(0, best.clone());
        candidates.sort_by(|a, b| a.compute_sort_key().total_cmp(&b.compute_sort_key()));
        let mut design_points: Vec<DesignPoint> = Vec::new();
        for candidate in candidates {
            if design_points.is_empty()
                || candidate.is_reached
                    && design_points.len() < max_count
                    && design_points.iter().all(|other| {
                        compute_dot_product(&other.direction, &candidate.direction)
                            < DUPLICATE_COSINE
                    })
            {
                design_points.push(candidate);
            }
        }
        Ok(design_points)
    }

    /// Iterates from `noise` to a design point.
    fn refine_design_point(
        &self,
        mut noise: Vec<f64>,
        constraint: Option<LossConstraint>,
    ) -> Result<Option<DesignPoint>, Cancelled> {
        const MAX_ITERATIONS: usize = 25;
        let mut best: Option<DesignPoint> = None;
        let mut previous_direction: Vec<f64> = Vec::new();
        for iteration in 0..MAX_ITERATIONS {
            let Some(mut direction) = normalize_vector(
                self.reweight_gradient(self.compute_gradient(&noise)?, constraint),
            ) else {
                break;
            };
            if compute_dot_product(&direction, &previous_direction) > 1.0 - DIRECTION_TOLERANCE {
                break;
            }
            // Damp the step: full steps oscillate when the loss has high curvature.
            if iteration > LAST_UNDAMPED_ITERATION {
                direction = normalize_vector(
                    direction
                        .iter()
                        .zip(&previous_direction)
                        .map(|(new, old)| new + old)
                        .collect(),
                )
                .unwrap_or(direction);
            }
            let point = self.run_line_search(direction)?;
            noise = point
                .direction
                .iter()
                .map(|component| component * point.distance)
                .collect();
            previous_direction.clone_from(&point.direction);
            let has_converged = best.as_ref().is_some_and(|best| {
                (best.compute_sort_key() - point.compute_sort_key()).abs() < CONVERGENCE_TOLERANCE
            });
            // A constraint is satisfied only at convergence, so earlier iterates are discarded.
            best = Some(
                best.filter(|best| {
                    constraint.is_none()
                        && best.compute_sort_key() < point.compute_sort_key() - IMPROVEMENT_MARGIN
                })
                .unwrap_or(point),
            );
            if has_converged {
                break;
            }
        }
        Ok(best)
    }

    /// Simulates `noise` times each of `scales`.
    fn simulate_scaled_noise(
        &self,
        noise: &[f64],
        scales: LaneRow,
    ) -> Result<ScaledPaths, Cancelled> {
        let plan = self.simulation.plan;
        let meter = ProgressMeter::new(self.progress, self.simulation, 1).to_uncounted();
        let mut block = PathBlock::with_fixed_noise(
            self.simulation,
            noise
                .iter()
                .map(|component| NormalRow(scales.map(|scale| (component * scale) as f32)))
                .collect(),
        );
        let compute_factors = |step| {
            block
                .advance_to_step(step, meter)
                .map(|()| block.get_factors().iter().map(|row| row[0]).collect())
        };
        let frozen = FrozenFactors {
            steps: (1..=plan.calendar.get_last_step())
                .map(compute_factors)
                .collect::<Result<_, _>>()?,
        };
        let mut values = vec![[0.0; LANES]; self.count_variables()];
        block.write_values(&mut values);
        let losses = self.compute_losses(&values);
        Ok(ScaledPaths {
            values,
            losses,
            factors: frozen,
        })
    }

    fn compute_losses(&self, values: &[LaneRow]) -> LaneRow {
        let calendar = &self.simulation.plan.calendar;
        BlockValuator::without_specific_risk(self.exposure, self.simulation.simd_level)
            .compute_losses(calendar.get_elapsed_years(calendar.get_last_step()), values)
    }

    /// Returns the gradient of the loss with respect to the noise of every step and variable.
    fn compute_gradient(&self, noise: &[f64]) -> Result<Vec<f64>, Cancelled> {
        let mut plan = self.simulation.plan.clone();
        let mut output_terms = Vec::new();
        let step_count = plan.calendar.get_last_step() as usize;
        let ScaledPaths {
            mut values,
            factors,
            ..
        } = self.simulate_scaled_noise(noise, [1.0; LANES])?;
        plan.frozen_factors = factors;
        // Central differences: each pair of lanes perturbs one variable down and up.
        for first_variable in (0..self.count_variables()).step_by(LANES / 2) {
            let mut perturbations = Vec::new();
            for (pair, id) in (first_variable..self.count_variables())
                .take(LANES / 2)
                .enumerate()
            {
                let transform = plan.slots[id].transform;
                let value = values[id][0];
                let step_size = RELATIVE_DIFFERENCE_STEP
                    * if transform.scale == VariableScale::Log {
                        1.0
                    } else {
                        value
                            .abs()
                            .max(transform.initial.abs())
                            .max(MIN_VARIABLE_MAGNITUDE)
                    };
                [values[id][2 * pair], values[id][2 * pair + 1]] = [-step_size, step_size]
                    .map(|offset| transform.to_value(transform.to_state(value) + offset));
                perturbations.push((id, value, step_size));
            }
            let losses = self.compute_losses(&values);
            for (pair, (id, value, step_size)) in perturbations.into_iter().enumerate() {
                output_terms.push(OutputTerm {
                    variable: VariableId(id),
                    output: 0,
                    weight: (losses[2 * pair + 1] - losses[2 * pair]) / (2.0 * step_size),
                });
                values[id] = [value; LANES];
            }
        }
        let mut map = LinearMap {
            output_count: 1,
            output_terms: vec![Vec::new(); step_count],
            pins: vec![Vec::new(); step_count + 1],
        };
        map.output_terms.push(output_terms);
        let mut gradient = vec![0.0; step_count * self.count_variables()];
        map.apply_transpose(
            Simulation {
                plan: &plan,
                ..self.simulation
            },
            &[[1.0; LANES]],
            |step, rows| {
                gradient[(step as usize - 1) * rows.len()..]
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(component, row)| *component = row[0]);
            },
        );
        Ok(gradient)
    }

    /// Returns the sum of the squared components of `noise` for each variable.
    fn sum_squares_by_variable(&self, noise: &[f64]) -> Vec<f64> {
        (0..self.count_variables())
            .map(|id| {
                noise
                    .iter()
                    .skip(id)
                    .step_by(self.count_variables())
                    .map(|component| component * component)
                    .sum()
            })
            .collect()
    }

    /// Returns the minimum-norm direction in which the constrained variable causes its fraction of
    /// a linear loss. The gradients of that variable and of the rest are each divided by their
    /// squared norm.
    fn reweight_gradient(
        &self,
        mut gradient: Vec<f64>,
        constraint: Option<LossConstraint>,
    ) -> Vec<f64> {
        if let Some(LossConstraint {
            variable: id,
            fraction,
        }) = constraint
        {
            let squares = self.sum_squares_by_variable(&gradient);
            let boost =
                fraction / (1.0 - fraction) * (squares.iter().sum::<f64>() / squares[id] - 1.0);
            gradient
                .iter_mut()
                .skip(id)
                .step_by(self.count_variables())
                .for_each(|component| *component *= boost.max(1.0));
        }
        gradient
    }

    /// Returns the first point along `direction` that reaches `target_loss`, or else the largest
    /// loss within `max_distance`. Each lane evaluates one distance.
    fn run_line_search(&self, direction: Vec<f64>) -> Result<DesignPoint, Cancelled> {
        let build_grid = |from: f64, to: f64| {
            from_fn(|lane| from + (to - from) * lane as f64 / (LANES - 1) as f64)
        };
        let find_crossing_lane = |losses: &LaneRow| {
            losses
                .iter()
                .position(|&loss| loss >= self.target_loss)
                .map(|lane| lane.max(1))
        };
        let mut scales: LaneRow = build_grid(0.0, self.max_distance);
        let ScaledPaths {
            mut values,
            mut losses,
            ..
        } = self.simulate_scaled_noise(&direction, scales)?;
        let is_reached = find_crossing_lane(&losses).is_some();
        let (lane, overshoot) = match find_crossing_lane(&losses) {
            Some(lane) => {
                scales = build_grid(scales[lane - 1], scales[lane]);
                ScaledPaths { values, losses, .. } =
                    self.simulate_scaled_noise(&direction, scales)?;
                let lane = find_crossing_lane(&losses).unwrap_or(LANES - 1);
                (
                    lane,
                    ((losses[lane] - self.target_loss) / (losses[lane] - losses[lane - 1]))
                        .clamp(0.0, 1.0),
                )
            }
            None => (
                (1..LANES)
                    .filter(|&lane| losses[lane].is_finite())
                    .max_by(|&a, &b| losses[a].total_cmp(&losses[b]))
                    .unwrap_or(1),
                0.0,
            ),
        };
        let interpolate = |row: &LaneRow| row[lane] - overshoot * (row[lane] - row[lane - 1]);
        Ok(DesignPoint {
            distance: interpolate(&scales),
            is_reached,
            loss: interpolate(&losses),
            values: values.iter().map(interpolate).collect(),
            noise_fractions: self.sum_squares_by_variable(&direction),
            direction,
        })
    }
}

impl DesignPoint {
    /// Returns an ascending sort key: points that reach the target loss by distance, then the
    /// others by decreasing loss.
    fn compute_sort_key(&self) -> f64 {
        if self.is_reached {
            self.distance
        } else {
            UNREACHED_PENALTY - self.loss.signum() * libm::log1p(self.loss.abs())
        }
    }
}
