//! One variable of a world, with the parameters of its own equation.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{CalibrationHints, VariableId, WhatIfMetadata};

/// The scale on which a variable's equation is linear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum VariableScale {
    Level,
    Log,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub label: String,
    pub comment: Option<String>,
    pub aliases: Vec<String>,
    pub unit: Option<String>,
    pub scale: VariableScale,
    pub initial: f64,
    pub long_run: f64,
    pub drift: f64,
    pub reversion: f64,
    pub volatility: f64,
    pub floor: Option<f64>,
    pub cap: Option<f64>,
    pub tails: Option<TailMixture>,
    pub volatility_driver: Option<VolatilityDriver>,
    /// The period, in years, of the data that the equation was fitted on.
    pub fitted_period: Option<f64>,
    pub source: Option<String>,
    /// The proxy series, if the variable has no data of its own.
    pub proxy: Option<String>,
    /// The date of the initial value, if that is not the world's.
    pub value_date: Option<Date>,
    pub calibration_hints: CalibrationHints,
    pub what_if: WhatIfMetadata,
}

/// Fat tails as a mixture of two normals: with `probability` per step, the noise is `scale` times
/// as wide and is centred `shift` standard deviations from zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TailMixture {
    pub probability: f64,
    pub scale: f64,
    pub shift: f64,
}

/// One normal distribution of a mixture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MixtureComponent {
    pub probability: f64,
    pub mean: f64,
    pub standard_deviation: f64,
}

/// Multiplies a variable's noise by min(`cap`, (x − `offset`) / (`reference` − `offset`)), where x
/// is the driver's previous value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VolatilityDriver {
    pub variable: VariableId,
    pub reference: f64,
    pub offset: f64,
    pub cap: f64,
}

impl VariableScale {
    /// Transforms `value` to the state on this scale.
    pub fn to_state(self, value: f64) -> f64 {
        match self {
            Self::Level => value,
            Self::Log => libm::log(value),
        }
    }

    pub fn to_value(self, state: f64) -> f64 {
        match self {
            Self::Level => state,
            Self::Log => libm::exp(state),
        }
    }
}

impl TailMixture {
    /// Returns the components, the body first. The mixture has mean zero and variance one.
    pub fn compute_components(self) -> [MixtureComponent; 2] {
        let Self {
            probability,
            scale,
            shift,
        } = self;
        let body_mean = -probability * shift / (1.0 - probability);
        let body_deviation = (1.0 + body_mean * shift).sqrt()
            / (1.0 - probability + probability * scale * scale).sqrt();
        [
            MixtureComponent {
                probability: 1.0 - probability,
                mean: body_mean,
                standard_deviation: body_deviation,
            },
            MixtureComponent {
                probability,
                mean: shift,
                standard_deviation: body_deviation * scale,
            },
        ]
    }
}

impl VolatilityDriver {
    /// Returns the noise multiplier for the step after one at which the driver had the value
    /// `driver`.
    #[inline(always)]
    pub fn compute_multiplier(self, driver: f64) -> f64 {
        ((driver - self.offset) * (1.0 / (self.reference - self.offset))).clamp(0.0, self.cap)
    }
}

impl Variable {
    /// Whether the variable is a rate or a spread, whose changes are expressed in percentage
    /// points.
    pub fn is_rate(&self) -> bool {
        self.unit
            .as_deref()
            .is_some_and(|unit| unit.eq_ignore_ascii_case("percent"))
    }

    /// Returns the long-run value on the variable's scale.
    pub fn get_long_run_state(&self) -> f64 {
        self.scale.to_state(self.long_run)
    }

    /// Clamps `value` to the floor and cap.
    pub fn clamp_value(&self, value: f64) -> f64 {
        value
            .max(self.floor.unwrap_or(f64::MIN))
            .min(self.cap.unwrap_or(f64::MAX))
    }

    /// Iterates over the variable's name, label and aliases.
    pub fn iter_names(&self) -> impl Iterator<Item = &str> {
        [&self.name, &self.label]
            .into_iter()
            .chain(&self.aliases)
            .map(String::as_str)
    }
}
