//! Causal links: their mechanisms and supporting evidence.

use adam_core::time::{Step, count_steps};

use super::{StepCoefficients, VariableId, WeightPrior};

/// One mechanism by which a cause acts on an effect.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub effect: VariableId,
    pub cause: VariableId,
    /// The delay in years.
    pub lag: f64,
    pub mechanism: Mechanism,
    /// Feedback always acts at least one step later, and so may close a loop.
    pub is_feedback: bool,
    pub evidence: LinkEvidence,
    pub prior: WeightPrior,
}

/// The justification for a link. It does not enter the equation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkEvidence {
    pub reason: Option<String>,
    pub source: Option<String>,
    pub standard_error: Option<f64>,
    /// From 0 to 1.
    pub confidence: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Mechanism {
    /// The cause's change moves the effect.
    Impact(f64),
    /// The cause's distance from its long-run value moves the effect, per year.
    Pull(f64),
    /// The effect follows this multiple of the cause, and what reverts is its gap from that.
    Anchor(f64),
    /// The cause's value accumulates in the effect, per year, as a growth rate does in a level.
    Accrual(f64),
    /// The effect's links act only while the cause is above this value.
    Enables(f64),
    /// The effect's links act only while the cause is not above this value.
    Prevents(f64),
}

impl Link {
    /// Returns the lag in steps of `step_years`. Feedback takes at least one step.
    pub fn count_lag_steps(&self, step_years: f64) -> Step {
        count_steps(self.lag, step_years).max(self.is_feedback.into())
    }
}

impl Mechanism {
    /// Returns the weight, or `None` for a gate.
    pub fn get_weight(self) -> Option<f64> {
        (!matches!(self, Self::Enables(_) | Self::Prevents(_))).then(|| self.get_coefficient())
    }

    /// Returns the weight, or the threshold of a gate.
    pub fn get_coefficient(self) -> f64 {
        let (Self::Impact(coefficient)
        | Self::Pull(coefficient)
        | Self::Anchor(coefficient)
        | Self::Accrual(coefficient)
        | Self::Enables(coefficient)
        | Self::Prevents(coefficient)) = self;
        coefficient
    }

    /// Returns the same mechanism with a new weight. A gate is unchanged.
    #[must_use]
    pub fn with_weight(self, weight: f64) -> Self {
        match self {
            Self::Impact(_) => Self::Impact(weight),
            Self::Pull(_) => Self::Pull(weight),
            Self::Anchor(_) => Self::Anchor(weight),
            Self::Accrual(_) => Self::Accrual(weight),
            gate => gate,
        }
    }

    /// Returns the response of an effect with this `reversion` to a unit change in the cause:
    /// immediate for an impact, and over one year for a pull or an accrual.
    pub fn compute_gain(self, reversion: f64) -> Option<f64> {
        match self {
            Self::Pull(rate) | Self::Accrual(rate) => {
                Some(rate * StepCoefficients::new(1.0, reversion, Some(0.0)).period_adjustment)
            }
            other => other.get_weight(),
        }
    }

    /// Returns the local name of the RDF property that holds the coefficient.
    pub fn get_property_name(self) -> &'static str {
        match self {
            Self::Impact(_) => "impact",
            Self::Pull(_) => "pull",
            Self::Anchor(_) => "anchor",
            Self::Accrual(_) => "accrual",
            Self::Enables(_) | Self::Prevents(_) => "threshold",
        }
    }

    /// Whether the effect's other links act while the cause has this value.
    pub fn is_open(self, cause: f64) -> bool {
        match self {
            Self::Enables(threshold) => cause > threshold,
            Self::Prevents(threshold) => cause <= threshold,
            _ => true,
        }
    }
}
