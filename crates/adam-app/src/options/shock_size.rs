//! The size of a shock, in market units.

use std::{fmt, str::FromStr};

use adam_core::diagnostic::Diagnostic;
use adam_model::{
    scenario::ShockTransform,
    world::{Variable, VariableScale},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Exclusive bound on a size's magnitude. A heuristic that also rejects infinity and NaN.
const MAX_MAGNITUDE: f64 = 1e30;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ShockSize {
    Percent(f64),
    BasisPoints(f64),
    /// In the variable's own units, which for a rate are percentage points.
    Points(f64),
    /// The multiple of its value that it goes to.
    Times(f64),
    /// The value that it goes to.
    Level(f64),
}

/// A shock size in the terms of a transform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub transform: ShockTransform,
    pub size: f64,
}

impl Shift {
    /// Returns `value` after the shift.
    pub fn apply_to(self, value: f64) -> f64 {
        self.transform.apply_size(value, self.size)
    }
}

impl ShockSize {
    pub fn get_value(self) -> f64 {
        let (Self::Percent(value)
        | Self::BasisPoints(value)
        | Self::Points(value)
        | Self::Times(value)
        | Self::Level(value)) = self;
        value
    }

    /// Returns `new_value` in the same unit.
    #[must_use]
    pub fn with_value(mut self, new_value: f64) -> Self {
        let (Self::Percent(value)
        | Self::BasisPoints(value)
        | Self::Points(value)
        | Self::Times(value)
        | Self::Level(value)) = &mut self;
        *value = new_value;
        self
    }

    /// Converts to a shift of `variable`. By market convention, 1% of a rate is one percentage
    /// point, and 1bp of a price is a relative change of 0.01%.
    pub fn to_shift(self, variable: &Variable) -> Result<Shift, Diagnostic> {
        let (transform, size) = match (self, variable.is_rate()) {
            (Self::Points(points), _) | (Self::Percent(points), true) => {
                (ShockTransform::AbsoluteChange, points)
            }
            (Self::BasisPoints(points), true) => (ShockTransform::AbsoluteChange, points / 100.0),
            (Self::Percent(percent), false) => (ShockTransform::PercentageChange, percent / 100.0),
            (Self::BasisPoints(points), false) => (ShockTransform::PercentageChange, points / 1e4),
            (Self::Times(factor), _) => (ShockTransform::PercentageChange, factor - 1.0),
            (Self::Level(level), _) => (ShockTransform::AbsoluteValue, level),
        };
        let shift = Shift { transform, size };
        if variable.scale == VariableScale::Log && shift.apply_to(variable.initial) <= 0.0 {
            return Err(Diagnostic::new(format!(
                "{} is always above zero, so it cannot make the move {self}",
                variable.label
            ))
            .with_hint("Choose a smaller move."));
        }
        Ok(shift)
    }
}

impl FromStr for ShockSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let parse_number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|x: &f64| x.abs() < MAX_MAGNITUDE)
        };
        if let Some(level) = text
            .strip_prefix('=')
            .filter(|level| !level.starts_with('='))
        {
            return match level.parse()? {
                Self::BasisPoints(points) => Ok(Self::Level(points / 100.0)),
                Self::Percent(level) | Self::Points(level) => Ok(Self::Level(level)),
                Self::Times(_) | Self::Level(_) => Err("write a level such as =150".to_owned()),
            };
        }
        if let Some(factor) = text.strip_prefix('x').and_then(parse_number) {
            return Ok(Self::Times(factor));
        }
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        match (parse_number(digits), &text[digits.len()..]) {
            (Some(size), "%") => Ok(Self::Percent(size)),
            (Some(size), "bp" | "bps") => Ok(Self::BasisPoints(size)),
            (Some(size), "" | "pt" | "pts" | "pp") => Ok(Self::Points(size)),
            _ => Err("write a size such as -10%, +50bp, +2, x2 or =150".to_owned()),
        }
    }
}

impl fmt::Display for ShockSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(size) => write!(f, "{size:+}%"),
            Self::BasisPoints(size) => write!(f, "{size:+}bp"),
            Self::Points(size) => write!(f, "{size:+}"),
            Self::Times(factor) => write!(f, "x{factor}"),
            Self::Level(level) => write!(f, "={level}"),
        }
    }
}
