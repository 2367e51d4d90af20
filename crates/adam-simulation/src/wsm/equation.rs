//! A [`StepEquation`] compiled for the kernel: linear terms on its causes' states and changes, with
//! factors and bounds stored separately.
//!
//! ```text
//! z[t] = constant + factor · noise_scale · ε + persistence · z[t−1]
//! + factor · Σ weight · cause[t − lag_steps]
//! ```

use adam_core::{
    simd::{LaneRow, SimdRow},
    time::{Calendar, Step},
};
use adam_model::world::{EquationTerm, LinkWeights, Mechanism, StepEquation, VariableId, World};
use fearless_simd::{Simd, prelude::*};

use super::{
    event::PlannedEvent,
    factor::{LinkGate, StateFactor},
    history::{RingBuffer, StateHistory, VariableSlot},
    noise::NormalRow,
};

/// Kept small so that all equations and their rows fit in the L1 cache.
#[derive(Clone, Debug)]
pub struct Equation {
    pub variable: u32,
    ring: RingBuffer,
    changes: Option<RingBuffer>,
    constant: f64,
    persistence: f64,
    noise_scale: f64,
    terms: Box<[LinkTerm]>,
    pub nonlinear: Option<Box<NonlinearTerms>>,
}

/// The factors, bounds and event pins of an equation. Most equations have none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NonlinearTerms {
    /// Indices into the plan's factors.
    noise_factor: Option<usize>,
    link_factor: Option<usize>,
    /// The links' part of the constant, if they have a factor.
    link_constant: f64,
    pub bounds: Option<StateBounds>,
    /// The shocks that can pin this variable, in timeline order.
    pub pins: Vec<ShockIndex>,
}

/// A variable's floor and cap, as states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StateBounds {
    pub floor: f64,
    pub cap: f64,
}

/// The index of an event in a plan, and of a shock in that event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShockIndex {
    pub event: usize,
    pub shock: usize,
}

#[derive(Clone, Copy, Debug)]
struct LinkTerm {
    ring: RingBuffer,
    lag_steps: Step,
    weight: f64,
}

/// Caps `lag_steps` at the last step, because states before the start are constant.
pub fn cap_lag_steps(lag_steps: Step, calendar: &Calendar) -> Step {
    lag_steps.min(calendar.get_last_step())
}

#[derive(Default)]
struct CompiledLinks {
    terms: Vec<LinkTerm>,
    gates: Vec<LinkGate>,
    constant: f64,
}

/// The shared inputs from which a plan's equations are compiled.
pub struct EquationCompiler<'a> {
    pub world: &'a World,
    pub calendar: &'a Calendar,
    pub slots: &'a [VariableSlot],
    /// The distinct factors of the equations compiled so far.
    pub factors: Vec<StateFactor>,
    pub events: &'a [PlannedEvent],
}

impl EquationCompiler<'_> {
    /// Compiles the equation of `id` for a step of `step_fraction` times the calendar's period.
    pub fn compile_equation(&mut self, id: VariableId, step_fraction: f64) -> Equation {
        let slot = self.slots[id.0];
        let period_years = self.calendar.get_period().get_years();
        let equation = StepEquation::new(self.world, id, period_years, step_fraction);
        let CompiledLinks {
            terms,
            gates,
            constant: mut link_constant,
        } = self.compile_links(&equation);

        let mut nonlinear = self.build_nonlinear_terms(id);
        if !gates.is_empty() {
            nonlinear.link_factor = Some(self.intern_factor(StateFactor::Gates(gates)));
            nonlinear.link_constant = std::mem::take(&mut link_constant);
        }

        Equation {
            variable: id.0 as u32,
            ring: slot.ring,
            changes: slot.changes,
            constant: equation.drift
                + equation.coefficients.get_reversion_fraction()
                    * slot.transform.to_state(self.world[id].long_run)
                + link_constant,
            persistence: equation.coefficients.persistence,
            noise_scale: equation.compute_noise_scale(1.0),
            terms: terms.into(),
            nonlinear: (nonlinear != NonlinearTerms::default()).then(|| Box::new(nonlinear)),
        }
    }

    /// Expands the links into weights on stored rows, and a constant.
    fn compile_links(&self, equation: &StepEquation) -> CompiledLinks {
        let mut links = CompiledLinks::default();
        for &EquationTerm {
            link,
            lag_steps,
            weights,
        } in &equation.terms
        {
            let VariableSlot {
                ring,
                changes,
                transform,
                ..
            } = self.slots[link.cause.0];
            let lag_steps = cap_lag_steps(lag_steps, self.calendar);
            let build_gate = |value, is_open_above| LinkGate {
                variable: link.cause,
                ring,
                lag_steps: lag_steps + 1,
                threshold: transform.to_state(value),
                is_open_above,
            };
            let LinkWeights {
                change,
                distance,
                state,
            } = weights;
            match link.mechanism {
                Mechanism::Impact(_) => links.terms.extend(changes.map(|ring| LinkTerm {
                    ring,
                    lag_steps,
                    weight: change,
                })),
                Mechanism::Pull(_) | Mechanism::Anchor(_) | Mechanism::Accrual(_) => {
                    let terms = [
                        LinkTerm {
                            ring,
                            lag_steps,
                            weight: change + state,
                        },
                        LinkTerm {
                            ring,
                            lag_steps: lag_steps + 1,
                            weight: distance - change,
                        },
                    ];
                    links
                        .terms
                        .extend(terms.into_iter().filter(|term| term.weight != 0.0));
                    links.constant -=
                        distance * transform.to_state(self.world[link.cause].long_run);
                    links.constant += state * transform.get_origin();
                }
                Mechanism::Enables(threshold) => links.gates.push(build_gate(threshold, true)),
                Mechanism::Prevents(threshold) => links.gates.push(build_gate(threshold, false)),
            }
        }
        links
    }

    fn intern_factor(&mut self, factor: StateFactor) -> usize {
        self.factors
            .iter()
            .position(|existing| *existing == factor)
            .unwrap_or_else(|| {
                self.factors.push(factor);
                self.factors.len() - 1
            })
    }

    fn build_nonlinear_terms(&mut self, id: VariableId) -> NonlinearTerms {
        let variable = &self.world[id];
        let to_state = |bound: Option<f64>, default| {
            bound.map_or(default, |value| self.slots[id.0].transform.to_state(value))
        };
        let bounds = StateBounds {
            floor: to_state(variable.floor, f64::NEG_INFINITY),
            cap: to_state(variable.cap, f64::INFINITY),
        };
        let find_pin = |(index, event): (usize, &PlannedEvent)| {
            Some(ShockIndex {
                event: index,
                shock: event.shocks.iter().position(|shock| shock.variable == id)?,
            })
        };
        NonlinearTerms {
            noise_factor: variable.volatility_driver.map(|driver| {
                self.intern_factor(StateFactor::Volatility(
                    self.slots[driver.variable.0],
                    driver,
                ))
            }),
            bounds: variable.floor.or(variable.cap).map(|_| bounds),
            pins: self
                .events
                .iter()
                .enumerate()
                .filter_map(find_pin)
                .collect(),
            ..NonlinearTerms::default()
        }
    }
}

impl Equation {
    /// Returns the states at `step` of an equation without nonlinear terms. The states of its
    /// causes must already be in `history`.
    #[inline(always)]
    pub fn evaluate_linear<S: Simd>(
        &self,
        simd: S,
        step: Step,
        history: &StateHistory,
        noise: &NormalRow,
    ) -> SimdRow<S> {
        self.add_terms(
            simd,
            self.compute_autoregression(simd, step, history, SimdRow::from_f32_row(simd, &noise.0)),
            step,
            history,
        )
    }

    /// Returns the states at `step` with `factors` applied, before bounds and event pins.
    #[inline(always)]
    pub fn evaluate_nonlinear<S: Simd>(
        &self,
        nonlinear: &NonlinearTerms,
        simd: S,
        step: Step,
        history: &StateHistory,
        noise: &NormalRow,
        factors: &[LaneRow],
    ) -> SimdRow<S> {
        let mut noise = SimdRow::from_f32_row(simd, &noise.0);
        if let Some(index) = nonlinear.noise_factor {
            noise = noise.mul_row(SimdRow::from_row(simd, &factors[index]));
        }
        let autoregression = self.compute_autoregression(simd, step, history, noise);
        match nonlinear.link_factor {
            None => self.add_terms(simd, autoregression, step, history),
            Some(index) => {
                let links = self.add_terms(
                    simd,
                    SimdRow::from_scalar(simd, nonlinear.link_constant),
                    step,
                    history,
                );
                autoregression
                    .add_scaled(1.0, links.mul_row(SimdRow::from_row(simd, &factors[index])))
            }
        }
    }

    /// Writes the variable's states at `step`, and its change if any link reads that.
    #[inline(always)]
    pub fn store_states<S: Simd>(
        &self,
        simd: S,
        step: Step,
        history: &mut StateHistory,
        states: SimdRow<S>,
    ) {
        if let Some(changes) = self.changes {
            let previous = SimdRow::from_row(simd, history.get_states(self.ring, step, 1));
            states
                .zip_map(
                    previous,
                    #[inline(always)]
                    |current, previous| current - previous,
                )
                .store_row(history.get_states_mut(changes, step));
        }
        states.store_row(history.get_states_mut(self.ring, step));
    }

    #[inline(always)]
    fn compute_autoregression<S: Simd>(
        &self,
        simd: S,
        step: Step,
        history: &StateHistory,
        noise: SimdRow<S>,
    ) -> SimdRow<S> {
        let previous = SimdRow::from_row(simd, history.get_states(self.ring, step, 1));
        SimdRow::from_scalar(simd, self.constant)
            .add_scaled(self.noise_scale, noise)
            .add_scaled(self.persistence, previous)
    }

    #[inline(always)]
    fn add_terms<S: Simd>(
        &self,
        simd: S,
        mut sum: SimdRow<S>,
        step: Step,
        history: &StateHistory,
    ) -> SimdRow<S> {
        for term in &self.terms {
            sum = sum.add_scaled(
                term.weight,
                SimdRow::from_row(simd, history.get_states(term.ring, step, term.lag_steps)),
            );
        }
        sum
    }
}

impl NonlinearTerms {
    #[inline(always)]
    pub fn clamp_states<S: Simd>(&self, simd: S, states: SimdRow<S>) -> SimdRow<S> {
        let Some(StateBounds { floor, cap }) = self.bounds else {
            return states;
        };
        let states = states.zip_map(
            SimdRow::from_scalar(simd, floor),
            #[inline(always)]
            |state, floor| state.simd_lt(floor).select(floor, state),
        );
        states.zip_map(
            SimdRow::from_scalar(simd, cap),
            #[inline(always)]
            |state, cap| state.simd_gt(cap).select(cap, state),
        )
    }
}

/// The linearized equation (frozen factors, no constants) and its transpose.
impl Equation {
    /// Returns the value in `factors` of the factor that `get_index` selects, or 1 if there is none.
    fn get_frozen_factor(
        &self,
        factors: &[f64],
        get_index: impl Fn(&NonlinearTerms) -> Option<usize>,
    ) -> f64 {
        self.nonlinear
            .as_deref()
            .and_then(get_index)
            .map_or(1.0, |index| factors[index])
    }

    /// Returns the perturbation of the states at `step` caused by `noise` and by the perturbations
    /// in `history`.
    #[inline(always)]
    pub fn compute_linear_response<S: Simd>(
        &self,
        simd: S,
        step: Step,
        history: &StateHistory,
        noise: SimdRow<S>,
        factors: &[f64],
    ) -> SimdRow<S> {
        let noise_factor = self.get_frozen_factor(factors, |terms| terms.noise_factor);
        let link_factor = self.get_frozen_factor(factors, |terms| terms.link_factor);
        let links = self
            .add_terms(simd, SimdRow::from_scalar(simd, 0.0), step, history)
            .mul_scalar(link_factor);
        links
            .add_scaled(noise_factor * self.noise_scale, noise)
            .add_scaled(
                self.persistence,
                SimdRow::from_row(simd, history.get_states(self.ring, step, 1)),
            )
    }

    /// Returns the adjoint of the states at `step`, including that of their change. This is the
    /// transpose of [`Equation::store_states`].
    #[inline(always)]
    pub fn take_adjoint<S: Simd>(
        &self,
        simd: S,
        step: Step,
        adjoints: &mut StateHistory,
    ) -> SimdRow<S> {
        let adjoint = adjoints.take_row(simd, self.ring, step);
        let Some(changes) = self.changes else {
            return adjoint;
        };
        let change = adjoints.take_row(simd, changes, step);
        adjoints.add_scaled_row(simd, self.ring, step, 1, -1.0, change);
        adjoint.add_scaled(1.0, change)
    }

    /// Propagates `adjoint` to the equation's inputs and returns the adjoint of the noise. This is
    /// the transpose of [`Equation::compute_linear_response`].
    #[inline(always)]
    pub fn propagate_adjoint<S: Simd>(
        &self,
        simd: S,
        step: Step,
        adjoints: &mut StateHistory,
        adjoint: SimdRow<S>,
        factors: &[f64],
    ) -> SimdRow<S> {
        let noise_factor = self.get_frozen_factor(factors, |terms| terms.noise_factor);
        let link_factor = self.get_frozen_factor(factors, |terms| terms.link_factor);
        adjoints.add_scaled_row(simd, self.ring, step, 1, self.persistence, adjoint);
        for term in &self.terms {
            adjoints.add_scaled_row(
                simd,
                term.ring,
                step,
                term.lag_steps,
                link_factor * term.weight,
                adjoint,
            );
        }
        adjoint.mul_scalar(noise_factor * self.noise_scale)
    }
}
