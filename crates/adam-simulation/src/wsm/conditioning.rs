//! `mode: observe`: conditions each path's noise on the observed values (Matheron's rule).
//!
//! A path is first simulated unconditionally. With G the linear map from noise to the observed
//! states, the minimum-norm noise correction that removes the residuals m is Gᵀ·(G·Gᵀ)⁻¹·m, and the
//! path is simulated again with that correction. Unlike an intervention, this also changes the
//! noise of the observed variable's causes.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
    linear_algebra::{Cholesky, SummationOrder},
    progress::{Cancelled, NoProgress},
    simd::{LANES, LaneRow},
    statistics::compute_mean,
    time::{Step, format_iso},
};
use adam_model::scenario::{EventMode, Scenario};
use rayon::prelude::*;

use super::{
    Simulation, SimulationPlan,
    block::{PathBlock, ProgressMeter},
    event::EventStart,
    factor::FrozenFactors,
    linear::{InterventionPin, LinearMap, OutputTerm},
    noise::NormalRow,
};

#[derive(Clone, Copy, Debug)]
struct ObservedShock {
    step: Step,
    event: usize,
    shock: usize,
}

#[derive(Clone, Debug)]
pub struct Conditioning {
    /// The plan with frozen factors and dated interventions, without observed or conditional
    /// events.
    unconditioned_plan: SimulationPlan,
    /// Sorted by step.
    observations: Vec<ObservedShock>,
    map: LinearMap,
    covariance: Cholesky,
}

impl Conditioning {
    /// Returns `None` if `plan` has no observed shock.
    pub fn from_plan(
        plan: &SimulationPlan,
        scenario: &Scenario,
    ) -> Result<Option<Self>, Diagnostic> {
        /// Fixed-point iterations between the mean path and the frozen factors. A heuristic: each
        /// costs one factorization.
        const LINEARIZATION_ITERATIONS: usize = 2;
        let Some(ObservationSystem { observations, map }) = collect_observations(plan) else {
            return Ok(None);
        };
        let last_observed_step = map.output_terms.len() - 1;
        limits::OBSERVATIONS.check_amount(observations.len() as u64)?;
        limits::OBSERVED_SPAN.check_amount((last_observed_step * plan.slots.len()) as u64)?;
        let mut unconditioned_plan = plan.to_unconditioned();
        unconditioned_plan.frozen_factors = FrozenFactors {
            steps: vec![vec![1.0; plan.factors.len()]; last_observed_step],
        };
        let mut conditioning = Self {
            unconditioned_plan,
            observations,
            map,
            covariance: Cholesky::default(),
        };
        for _ in 0..if plan.factors.is_empty() {
            0
        } else {
            LINEARIZATION_ITERATIONS
        } {
            conditioning.factorize_covariance();
            conditioning.unconditioned_plan.frozen_factors =
                conditioning.compute_mean_path_factors();
        }
        let columns = conditioning.factorize_covariance();
        conditioning.validate_consistency(&columns, scenario)?;
        Ok(Some(conditioning))
    }

    pub fn get_frozen_factors(&self) -> &FrozenFactors {
        &self.unconditioned_plan.frozen_factors
    }

    /// Replaces `corrections` with those of the block that starts at `first_path`.
    pub fn compute_corrections(
        &self,
        simulation: Simulation,
        first_path: u64,
        meter: ProgressMeter,
        corrections: &mut Vec<NormalRow>,
    ) -> Result<(), Cancelled> {
        let mut block = PathBlock::new(
            Simulation {
                plan: &self.unconditioned_plan,
                ..simulation
            },
            first_path,
        );
        let residuals = self.compute_residuals(&mut block, meter.to_uncounted())?;
        self.solve_corrections(simulation, residuals, corrections);
        Ok(())
    }

    /// Advances `block` from step 0 and returns its residual at each observation.
    fn compute_residuals(
        &self,
        block: &mut PathBlock,
        meter: ProgressMeter,
    ) -> Result<Vec<LaneRow>, Cancelled> {
        let compute_residual = |&ObservedShock { step, event, shock }: &ObservedShock| {
            block
                .advance_to_step(step, meter)
                .map(|()| block.compute_residual(event, shock))
        };
        self.observations.iter().map(compute_residual).collect()
    }

    fn solve_corrections(
        &self,
        simulation: Simulation,
        mut residuals: Vec<LaneRow>,
        corrections: &mut Vec<NormalRow>,
    ) {
        let variable_count = self.unconditioned_plan.slots.len();
        self.covariance
            .solve_in_place(simulation.simd_level, &mut residuals);
        corrections.resize(
            self.get_frozen_factors().get_last_step() as usize * variable_count,
            NormalRow([0.0; LANES]),
        );
        self.map.apply_transpose(
            Simulation {
                plan: &self.unconditioned_plan,
                ..simulation
            },
            &residuals,
            #[inline(always)]
            |step, noise| {
                for (corrections, row) in corrections[(step - 1) as usize * variable_count..]
                    .iter_mut()
                    .zip(noise)
                {
                    corrections.assign_from_f64(row);
                }
            },
        );
    }

    /// Computes G·Gᵀ in blocks of [`LANES`] columns, factorizes it and returns the blocks.
    fn factorize_covariance(&mut self) -> Vec<Vec<LaneRow>> {
        /// Relative pivot below which an observation is linearly dependent; a round value above f64
        /// rounding error.
        const PIVOT_TOLERANCE: f64 = 1e-11;
        let simulation = Simulation::new(&self.unconditioned_plan, 0);
        let variable_count = self.unconditioned_plan.slots.len();
        let observation_count = self.observations.len();
        let compute_column_block = |noise: &mut Vec<LaneRow>, first_column: usize| {
            let unit_vectors: Vec<LaneRow> = (0..observation_count)
                .map(|row| std::array::from_fn(|lane| f64::from(row == first_column + lane)))
                .collect();
            self.map
                .apply_transpose(simulation, &unit_vectors, |step, rows| {
                    noise[(step - 1) as usize * variable_count..][..variable_count]
                        .copy_from_slice(rows)
                });
            self.map.apply_forward(simulation, noise)
        };
        let allocate_noise = || {
            vec![[0.0; LANES]; self.get_frozen_factors().get_last_step() as usize * variable_count]
        };
        let columns: Vec<Vec<LaneRow>> = (0..observation_count)
            .into_par_iter()
            .step_by(LANES)
            .with_min_len(3)
            .map_init(allocate_noise, compute_column_block)
            .collect();
        self.covariance = Cholesky::new(
            observation_count,
            |i, j| columns[j / LANES][i][j % LANES],
            PIVOT_TOLERANCE,
            SummationOrder::Interleaved,
        );
        columns
    }

    /// Builds a block whose only noise is its corrections. Its lanes differ only in sampled shock
    /// sizes.
    pub fn build_mean_path(&self) -> PathBlock<'_> {
        let simulation = Simulation::new(&self.unconditioned_plan, 0);
        let residuals = self.compute_residuals(
            &mut PathBlock::with_fixed_noise(simulation, Vec::new()),
            ProgressMeter::new(&NoProgress, simulation, 1),
        );
        let mut corrections = Vec::new();
        self.solve_corrections(simulation, residuals.unwrap_or_default(), &mut corrections);
        PathBlock::with_fixed_noise(simulation, corrections)
    }

    fn compute_mean_path_factors(&self) -> FrozenFactors {
        let mut block = self.build_mean_path();
        let meter =
            ProgressMeter::new(&NoProgress, Simulation::new(&self.unconditioned_plan, 0), 1);
        let compute_factors = |step| {
            block.advance_to_step(step, meter).map(|()| {
                block
                    .compute_next_factors()
                    .iter()
                    .map(|row| compute_mean(row))
                    .collect()
            })
        };
        FrozenFactors {
            steps: (0..self.get_frozen_factors().get_last_step())
                .flat_map(compute_factors)
                .collect(),
        }
    }

    /// Returns an error unless every observation that is linearly dependent on others, or
    /// independent of the noise, is already satisfied.
    fn validate_consistency(
        &self,
        columns: &[Vec<LaneRow>],
        scenario: &Scenario,
    ) -> Result<(), Diagnostic> {
        /// Largest residual that counts as satisfied; a round value above the error of f32 noise.
        const RESIDUAL_TOLERANCE: f64 = 1e-5;
        /// Smallest dependency weight that is reported as a conflict; a heuristic above rounding
        /// error.
        const MIN_DEPENDENCY_WEIGHT: f64 = 1e-6;
        if self.covariance.iter_dependent_rows().next().is_none() {
            return Ok(());
        }
        let simulation = Simulation::new(&self.unconditioned_plan, 0);
        let residuals = self
            .compute_residuals(
                &mut self.build_mean_path(),
                ProgressMeter::new(&NoProgress, simulation, 1),
            )
            .unwrap_or_default();
        let Some(violated) = self.covariance.iter_dependent_rows().find(|&i| {
            residuals[i]
                .iter()
                .any(|residual| residual.abs() > RESIDUAL_TOLERANCE)
        }) else {
            return Ok(());
        };
        let mut dependency_weights: Vec<LaneRow> = columns[violated / LANES]
            .iter()
            .map(|row| [row[violated % LANES]; LANES])
            .collect();
        self.covariance
            .solve_in_place(simulation.simd_level, &mut dependency_weights);
        let mut conflicting: Vec<usize> = (0..dependency_weights.len())
            .filter(|&i| dependency_weights[i][0].abs() > MIN_DEPENDENCY_WEIGHT)
            .collect();
        conflicting.sort_by(|&a, &b| {
            dependency_weights[b][0]
                .abs()
                .total_cmp(&dependency_weights[a][0].abs())
        });

        let describe_observation = |&index: &usize| {
            let ObservedShock { step, event, shock } = self.observations[index];
            let name = &self.unconditioned_plan.variable_names[self.unconditioned_plan.events
                [event]
                .shocks[shock]
                .variable
                .0];
            format!(
                "{name} on {} in {}",
                format_iso(self.unconditioned_plan.calendar.get_date(step)),
                quote_text(&scenario.events[event].id)
            )
        };
        let ObservedShock { event, shock, .. } = self.observations[violated];
        let location = &scenario.events[event].shocks[shock].location;
        let violated = describe_observation(&violated);
        if conflicting.is_empty() {
            let diagnostic = location.build_diagnostic(format!(
                "the observation of {violated} is infeasible: no noise affects the \
                 variable, or an intervention fixes its value"
            ));
            return Err(diagnostic.with_hint(
                "Give the variable a positive wsm:volatility, or use `mode: intervene`.",
            ));
        }
        let conflicting: Vec<String> = conflicting
            .iter()
            .take(3)
            .map(describe_observation)
            .collect();
        let diagnostic = location.build_diagnostic(format!(
            "the observation of {violated} contradicts that of {}",
            conflicting.join(" and ")
        ));
        Err(diagnostic
            .with_hint("Remove one observation, or give each variable a positive wsm:volatility."))
    }
}

/// The observed shocks of a plan and the linear map from noise to them.
struct ObservationSystem {
    observations: Vec<ObservedShock>,
    map: LinearMap,
}

/// Collects the observations and builds the linear map from noise to them. Each observes `z[t] −
/// carry · z[anchor]`, because a relative shock is measured from the step before its event.
fn collect_observations(plan: &SimulationPlan) -> Option<ObservationSystem> {
    let mut pinned = Vec::new();
    for (event, planned) in plan.events.iter().enumerate() {
        let EventStart::At(start) = planned.start else {
            continue;
        };
        for step in start
            ..start
                .saturating_add(planned.duration_steps)
                .min(plan.calendar.get_last_step() + 1)
        {
            for (shock, planned_shock) in planned.shocks.iter().enumerate() {
                let pin = planned_shock
                    .compute_carry(start, step)
                    .map(|carry| InterventionPin {
                        variable: planned_shock.variable,
                        anchor_step: start - 1,
                        carry,
                    });
                pinned.extend(
                    pin.map(|pin| (ObservedShock { step, event, shock }, planned.mode, pin)),
                );
            }
        }
    }
    pinned.sort_by_key(|(observation, ..)| observation.step);
    let last_observed_step = pinned
        .iter()
        .rfind(|(_, mode, ..)| *mode == EventMode::Observe)?
        .0
        .step;
    let mut observations = Vec::new();
    let mut map = LinearMap {
        output_count: 0,
        output_terms: vec![Vec::new(); last_observed_step as usize + 1],
        pins: vec![Vec::new(); last_observed_step as usize + 1],
    };
    for (observation, mode, pin) in pinned
        .into_iter()
        .take_while(|(observation, ..)| observation.step <= last_observed_step)
    {
        match mode {
            EventMode::Intervene => map.pins[observation.step as usize].push(pin),
            EventMode::Observe => {
                for (step, weight) in [(observation.step, 1.0), (pin.anchor_step, -pin.carry)] {
                    map.output_terms[step as usize].push(OutputTerm {
                        variable: pin.variable,
                        output: observations.len(),
                        weight,
                    });
                }
                observations.push(observation);
            }
        }
    }
    map.output_count = observations.len();
    Some(ObservationSystem { observations, map })
}
