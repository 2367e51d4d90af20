//! Typed, labelled values from a run. A value formats its own direction, so the direction cannot be
//! misstated.

use std::fmt;

use adam_render::format::{
    format_date, format_fixed, format_frequency, format_level, format_money, format_percent,
    format_significant, format_thousands,
};
use adam_simulation::results::{IsoDateTime, VariableResult};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RunFact {
    /// Such as `portfolio.peakLoss`.
    pub id: String,
    pub label: String,
    #[serde(flatten)]
    pub value: FactValue,
    /// The fields of the run's result that it was read or worked out from.
    pub source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "unit", rename_all = "camelCase")]
pub enum FactValue {
    /// Money lost, or gained if negative, and its share of what was held.
    Loss {
        value: f64,
        #[serde(rename = "share")]
        fraction: Option<f64>,
    },
    Money {
        value: f64,
        #[serde(rename = "share")]
        fraction: Option<f64>,
    },
    #[serde(rename = "share")]
    Fraction {
        value: f64,
    },
    Count {
        value: u64,
    },
    /// A variable's value in its own units.
    Level {
        value: f64,
    },
    /// The value of a variable that is in percent.
    Percent {
        value: f64,
    },
    RelativeMove {
        value: f64,
    },
    BasisPoints {
        value: f64,
    },
    Move {
        value: f64,
    },
    Date {
        value: IsoDateTime,
    },
    Name {
        value: String,
    },
}

impl RunFact {
    /// Creates a fact whose source is the field `id` of the run result.
    pub fn new(id: impl Into<String>, label: impl Into<String>, value: FactValue) -> Self {
        let id = id.into();
        Self {
            source: id.clone(),
            id,
            label: label.into(),
            value,
        }
    }

    #[must_use]
    pub fn with_source(self, source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            ..self
        }
    }
}

impl FactValue {
    pub fn from_name(value: impl Into<String>) -> Self {
        Self::Name {
            value: value.into(),
        }
    }

    pub fn from_level(variable: &VariableResult, value: f64) -> Self {
        if variable.is_rate {
            Self::Percent { value }
        } else {
            Self::Level { value }
        }
    }

    /// Returns the change from `variable.start` to `value` in the market's quoting convention.
    pub fn from_move(variable: &VariableResult, value: f64) -> Self {
        match variable {
            VariableResult {
                is_rate: true,
                start,
                ..
            } => Self::BasisPoints {
                value: 100.0 * (value - start),
            },
            VariableResult {
                is_price: true,
                start,
                ..
            } => Self::RelativeMove {
                value: value / start - 1.0,
            },
            VariableResult { start, .. } => Self::Move {
                value: value - start,
            },
        }
    }

    /// Formats the value without its direction, for a sentence that already states the direction.
    pub fn format_magnitude(&self) -> String {
        let formatted = self.to_string();
        let magnitude = ["a loss of ", "a gain of ", "up ", "down "]
            .into_iter()
            .find_map(|prefix| formatted.strip_prefix(prefix));
        magnitude
            .filter(|_| !matches!(self, Self::Name { .. }))
            .unwrap_or(&formatted)
            .to_owned()
    }

    pub fn is_finite(&self) -> bool {
        match self {
            Self::Loss { value, .. }
            | Self::Money { value, .. }
            | Self::Fraction { value }
            | Self::Level { value }
            | Self::Percent { value }
            | Self::RelativeMove { value }
            | Self::BasisPoints { value }
            | Self::Move { value } => value.is_finite(),
            Self::Count { .. } | Self::Date { .. } | Self::Name { .. } => true,
        }
    }
}

impl fmt::Display for FactValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_direction = |value: f64| if value < 0.0 { "down" } else { "up" };
        f.write_str(&match *self {
            Self::Loss { value, .. } if format_money(value) == "0" => "no change".to_owned(),
            Self::Loss { value, fraction } => {
                let magnitude = Self::Money {
                    value: value.abs(),
                    fraction: fraction.map(f64::abs),
                };
                format!(
                    "a {} of {magnitude}",
                    if value < 0.0 { "gain" } else { "loss" }
                )
            }
            Self::Money {
                value,
                fraction: Some(fraction),
            } => format!("{} ({})", format_money(value), format_percent(fraction)),
            Self::Money {
                value,
                fraction: None,
            } => format_money(value),
            Self::Fraction { value } => format_frequency(value),
            Self::Count { value } => format_thousands(value),
            Self::Level { value } => format_level(value, false),
            Self::Percent { value } => format_level(value, true),
            Self::RelativeMove { value } => format!(
                "{} {}",
                format_direction(value),
                format_percent(value.abs())
            ),
            Self::BasisPoints { value } => format!(
                "{} {} bp",
                format_direction(value),
                format_fixed(value.abs(), 0)
            ),
            Self::Move { value } => format!(
                "{} {}",
                format_direction(value),
                format_significant(value.abs(), 3)
            ),
            Self::Date { value } => format_date(value.0),
            Self::Name { ref value } => value.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_value_with_direction() {
        let values = [
            FactValue::Loss {
                value: 489_400.0,
                fraction: Some(0.04894),
            },
            FactValue::Loss {
                value: -52_000.0,
                fraction: Some(-0.0052),
            },
            FactValue::RelativeMove { value: -0.063 },
            FactValue::BasisPoints { value: 45.2 },
        ];
        assert_eq!(
            values.map(|value| value.to_string()),
            [
                "a loss of 489k (4.9%)",
                "a gain of 52.0k (0.5%)",
                "down 6.3%",
                "up 45 bp"
            ]
        );
    }
}
