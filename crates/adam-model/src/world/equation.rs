//! A variable's equation over one step, which the simulator compiles and backtests evaluate.
//!
//! With z the variable's state, θ its long-run state, and x and ξ those of a cause at the link's
//! lag:
//!
//! ```text
//! z[t] − z[t−1] = drift − reversion_fraction · (z[t−1] − θ)
//!               + Σ (change · (x[t] − x[t−1]) + distance · (x[t−1] − ξ) + state · x[t])
//!               + noise
//! ```
//!
//! The sum is omitted unless every gate is open at `x[t−1]`.

use adam_core::time::Step;

use super::{Link, LinkWeights, StepCoefficients, VariableId, World};

#[derive(Clone, Debug)]
pub struct StepEquation<'a> {
    world: &'a World,
    pub variable: VariableId,
    pub coefficients: StepCoefficients,
    /// The change of state that the drift causes within the step.
    pub drift: f64,
    /// One for each incoming link, in the world's order.
    pub terms: Vec<EquationTerm<'a>>,
}

/// A link over one step. The weights of a gate are zero.
#[derive(Clone, Copy, Debug)]
pub struct EquationTerm<'a> {
    pub link: &'a Link,
    pub lag_steps: Step,
    pub weights: LinkWeights,
}

impl<'a> StepEquation<'a> {
    /// Builds the equation of `variable` for a step of `step_fraction` times `period_years`. Lags
    /// are counted in whole periods.
    pub fn new(
        world: &'a World,
        variable: VariableId,
        period_years: f64,
        step_fraction: f64,
    ) -> Self {
        let coefficients = world[variable].compute_step_coefficients(period_years * step_fraction);
        let build_term = |link| EquationTerm {
            link,
            lag_steps: Link::count_lag_steps(link, period_years),
            weights: coefficients.compute_link_weights(link.mechanism),
        };
        Self {
            world,
            variable,
            coefficients,
            drift: coefficients.period_adjustment * world[variable].drift * coefficients.years,
            terms: world
                .get_incoming_links(variable)
                .iter()
                .map(build_term)
                .collect(),
        }
    }

    /// Returns the signed standard deviation of `multiplier` times the step's noise.
    pub fn compute_noise_scale(&self, multiplier: f64) -> f64 {
        multiplier * self.world[self.variable].volatility * self.coefficients.noise_scale
    }

    /// Returns the terms, or none if a gate is closed. `get_value` returns a variable's value a
    /// given number of steps before the end of this step.
    pub fn get_active_terms(
        &self,
        get_value: impl Fn(VariableId, Step) -> f64,
    ) -> &[EquationTerm<'a>] {
        let is_open = |&EquationTerm {
                           link, lag_steps, ..
                       }: &EquationTerm| {
            link.mechanism.get_weight().is_some()
                || link
                    .mechanism
                    .is_open(get_value(link.cause, lag_steps.saturating_add(1)))
        };
        if self.terms.iter().all(is_open) {
            &self.terms
        } else {
            &[]
        }
    }

    /// Returns the change of state without noise, given the `active_terms`. `get_state` returns a
    /// variable's state a given number of steps before the end of this step.
    pub fn compute_mean_change(
        &self,
        active_terms: &[EquationTerm],
        get_state: impl Fn(VariableId, Step) -> f64,
    ) -> f64 {
        let mut change = self.drift
            - self.coefficients.get_reversion_fraction()
                * (get_state(self.variable, 1) - self.world[self.variable].get_long_run_state());
        for &EquationTerm {
            link,
            lag_steps,
            weights,
        } in active_terms
        {
            let previous = get_state(link.cause, lag_steps.saturating_add(1));
            let current = get_state(link.cause, lag_steps);
            change += weights.change * (current - previous)
                + weights.distance * (previous - self.world[link.cause].get_long_run_state())
                + weights.state * current;
        }
        change
    }
}
