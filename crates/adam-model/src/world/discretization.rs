//! Converts annual parameters to per-step coefficients. The simulator, calibration and backtests
//! all use these conversions.

use super::{Mechanism, Variable};

/// A variable's own coefficients over a step.
#[derive(Clone, Copy, Debug)]
pub struct StepCoefficients {
    pub years: f64,
    /// The fraction of the distance from the long-run value that remains after the step: e^(−κh).
    pub persistence: f64,
    /// φ(κh) / φ(κΔ), which rescales drift, impacts and pulls from the fitted period Δ to the step
    /// h.
    pub period_adjustment: f64,
    /// The standard deviation of the step's noise, for a volatility of one.
    pub noise_scale: f64,
}

/// A link's contribution to its effect per unit of each lagged quantity of the cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkWeights {
    /// The cause's change over the step.
    pub change: f64,
    /// Its distance from its long-run value as the step begins.
    pub distance: f64,
    /// Its state as the step ends.
    pub state: f64,
}

/// Returns φ(x) = (1 − e^(−x)) / x, the fraction of a constant input that remains under exponential
/// decay over the same interval.
fn compute_decay_factor(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { -libm::expm1(-x) / x }
}

impl LinkWeights {
    /// Returns the weights of `mechanism` over a step of `years`, in which `reversion_fraction` of
    /// the effect's distance from its long-run value decays. `period_adjustment` is that of
    /// [`StepCoefficients`].
    pub fn new(
        mechanism: Mechanism,
        years: f64,
        reversion_fraction: f64,
        period_adjustment: f64,
    ) -> Self {
        let zero = Self::default();
        match mechanism {
            Mechanism::Impact(impact) => Self {
                change: period_adjustment * impact,
                ..zero
            },
            Mechanism::Pull(pull) => Self {
                distance: period_adjustment * pull * years,
                ..zero
            },
            Mechanism::Anchor(weight) => Self {
                change: weight,
                distance: weight * reversion_fraction,
                ..zero
            },
            Mechanism::Accrual(rate) => Self {
                state: rate * years,
                ..zero
            },
            Mechanism::Enables(_) | Mechanism::Prevents(_) => zero,
        }
    }
}

impl StepCoefficients {
    pub fn new(years: f64, reversion: f64, fitted_period: Option<f64>) -> Self {
        let compute_adjustment = |period| {
            compute_decay_factor(reversion * years) / compute_decay_factor(reversion * period)
        };
        Self {
            years,
            persistence: libm::exp(-reversion * years),
            period_adjustment: fitted_period.map_or(1.0, compute_adjustment),
            noise_scale: (years * compute_decay_factor(2.0 * reversion * years)).sqrt(),
        }
    }

    /// Returns the fraction of the distance from the long-run value that decays within the step.
    pub fn get_reversion_fraction(self) -> f64 {
        1.0 - self.persistence
    }

    pub fn compute_link_weights(self, mechanism: Mechanism) -> LinkWeights {
        LinkWeights::new(
            mechanism,
            self.years,
            self.get_reversion_fraction(),
            self.period_adjustment,
        )
    }
}

impl Variable {
    pub fn compute_step_coefficients(&self, years: f64) -> StepCoefficients {
        StepCoefficients::new(years, self.reversion, self.fitted_period)
    }
}
