//! A plan with frozen factors as a linear map G from noise to weighted sums of states, and its
//! transpose.

use adam_core::{
    simd::{LANES, LaneRow, SimdRow},
    time::Step,
};
use adam_model::world::VariableId;
use fearless_simd::{Simd, dispatch};

use super::{Simulation, equation::Equation, history::StateHistory};

/// One term of an output: `weight` times a variable's state at a step.
#[derive(Clone, Copy, Debug)]
pub struct OutputTerm {
    pub variable: VariableId,
    pub output: usize,
    pub weight: f64,
}

/// An intervention at one step: the state is `carry` times the state at `anchor_step`, plus a term
/// that is independent of the noise.
#[derive(Clone, Copy, Debug)]
pub struct InterventionPin {
    pub variable: VariableId,
    pub anchor_step: Step,
    pub carry: f64,
}

#[derive(Clone, Debug)]
pub struct LinearMap {
    pub output_count: usize,
    /// Indexed by step, from 0.
    pub output_terms: Vec<Vec<OutputTerm>>,
    /// The pinned variables, indexed by step from 0.
    pub pins: Vec<Vec<InterventionPin>>,
}

impl LinearMap {
    fn find_pin(&self, step: Step, equation: &Equation) -> Option<InterventionPin> {
        self.pins[step as usize]
            .iter()
            .rfind(|pin| pin.variable.0 == equation.variable as usize)
            .copied()
    }

    /// Calls `emit_step` with each step's part of Gᵀ·`weights`, with a row per variable and a lane
    /// per weight vector. This is the minimum-norm noise that shifts the outputs by G·Gᵀ·`weights`.
    pub fn apply_transpose(
        &self,
        simulation: Simulation,
        weights: &[LaneRow],
        mut emit_step: impl FnMut(Step, &[LaneRow]),
    ) {
        dispatch!(simulation.simd_level, simd => {
            self.apply_transpose_simd(simd, simulation, weights, &mut emit_step)
        });
    }

    /// Evaluates the equations in reverse, with each ring buffer holding the adjoints of its
    /// states.
    #[inline(always)]
    fn apply_transpose_simd<S: Simd>(
        &self,
        simd: S,
        simulation: Simulation,
        weights: &[LaneRow],
        emit_step: &mut impl FnMut(Step, &[LaneRow]),
    ) {
        let plan = simulation.plan;
        let mut adjoints = StateHistory::new(&plan.slots, simulation.simd_level);
        let mut anchor_adjoints: Vec<(Step, usize, LaneRow)> = Vec::new();
        // Emit a whole step at once, because scattered writes would each miss the cache.
        let mut noise = vec![[0.0; LANES]; plan.slots.len()];
        for step in (1..=plan.frozen_factors.get_last_step()).rev() {
            let factors = plan.frozen_factors.get_factors(step).unwrap_or_default();
            for term in &self.output_terms[step as usize] {
                adjoints.add_scaled_row(
                    simd,
                    plan.slots[term.variable.0].ring,
                    step,
                    0,
                    term.weight,
                    SimdRow::from_row(simd, &weights[term.output]),
                );
            }
            for (_, variable, row) in
                anchor_adjoints.extract_if(.., |(anchor_step, ..)| *anchor_step == step)
            {
                adjoints.add_scaled_row(
                    simd,
                    plan.slots[variable].ring,
                    step,
                    0,
                    1.0,
                    SimdRow::from_row(simd, &row),
                );
            }
            for equation in plan.get_equations(step).iter().rev() {
                let adjoint = equation.take_adjoint(simd, step, &mut adjoints);
                let row = &mut noise[equation.variable as usize];
                match self.find_pin(step, equation) {
                    Some(InterventionPin {
                        anchor_step, carry, ..
                    }) => {
                        adjoint.mul_scalar(carry).store_row(row);
                        anchor_adjoints.push((
                            anchor_step,
                            equation.variable as usize,
                            std::mem::take(row),
                        ));
                    }
                    None => equation
                        .propagate_adjoint(simd, step, &mut adjoints, adjoint, factors)
                        .store_row(row),
                }
            }
            emit_step(step, &noise);
        }
    }

    /// Returns the outputs G·`noise`, where `noise` has a row for every variable and every step
    /// from 1.
    pub fn apply_forward(&self, simulation: Simulation, noise: &[LaneRow]) -> Vec<LaneRow> {
        dispatch!(simulation.simd_level, simd => self.apply_forward_simd(simd, simulation, noise))
    }

    #[inline(always)]
    fn apply_forward_simd<S: Simd>(
        &self,
        simd: S,
        simulation: Simulation,
        noise: &[LaneRow],
    ) -> Vec<LaneRow> {
        let plan = simulation.plan;
        let mut perturbations = StateHistory::new(&plan.slots, simulation.simd_level);
        let mut outputs = vec![[0.0; LANES]; self.output_count];
        let mut anchor_states = std::collections::BTreeMap::new();
        for pins in &self.pins {
            anchor_states.extend(
                pins.iter()
                    .map(|pin| ((pin.anchor_step, pin.variable.0), [0.0; LANES])),
            );
        }
        for (step, noise) in (1..).zip(noise.chunks(plan.slots.len())) {
            let factors = plan.frozen_factors.get_factors(step).unwrap_or_default();
            for equation in plan.get_equations(step) {
                let variable = equation.variable as usize;
                let states = match self.find_pin(step, equation) {
                    Some(InterventionPin {
                        anchor_step, carry, ..
                    }) => SimdRow::from_row(simd, &anchor_states[&(anchor_step, variable)])
                        .mul_scalar(carry),
                    None => equation.compute_linear_response(
                        simd,
                        step,
                        &perturbations,
                        SimdRow::from_row(simd, &noise[variable]),
                        factors,
                    ),
                };
                equation.store_states(simd, step, &mut perturbations, states);
            }
            for (&(_, variable), row) in anchor_states.range_mut((step, 0)..(step + 1, 0)) {
                *row = *perturbations.get_states(plan.slots[variable].ring, step, 0);
            }
            for term in &self.output_terms[step as usize] {
                let states = SimdRow::from_row(
                    simd,
                    perturbations.get_states(plan.slots[term.variable.0].ring, step, 0),
                );
                SimdRow::from_row(simd, &outputs[term.output])
                    .add_scaled(term.weight, states)
                    .store_row(&mut outputs[term.output]);
            }
        }
        outputs
    }
}
