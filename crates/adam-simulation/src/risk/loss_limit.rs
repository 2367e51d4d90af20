//! Limits on a portfolio's loss at its peak step and at the horizon.

use std::{fmt, str::FromStr};

use adam_core::{names::normalize_name, number::parse_amount};
use serde::{Deserialize, Serialize};

use crate::risk::LossSummary;

/// Written `15%`, `2.5M` or `es99=25%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LossLimit {
    pub statistic: LossStatistic,
    pub threshold: LossLimitValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LossStatistic {
    Loss,
    Var95,
    Var99,
    Es95,
    Es99,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossLimitValue {
    Percent(f64),
    Amount(f64),
}

impl LossStatistic {
    const ALL: [Self; 5] = [Self::Loss, Self::Var95, Self::Var99, Self::Es95, Self::Es99];

    pub fn from_name(name: &str) -> Option<Self> {
        let name = normalize_name(name);
        Self::ALL.into_iter().find(|statistic| {
            [statistic.get_key(), &normalize_name(statistic.get_label())].contains(&name.as_str())
        })
    }

    pub fn get_value(self, loss: &LossSummary) -> f64 {
        match self {
            Self::Loss => loss.mean,
            Self::Var95 => loss.at95.var,
            Self::Var99 => loss.at99.var,
            Self::Es95 => loss.at95.es,
            Self::Es99 => loss.at99.es,
        }
    }

    pub fn get_key(self) -> &'static str {
        ["loss", "var95", "var99", "es95", "es99"][self as usize]
    }

    /// Returns the label used in results, where VaR and ES are always conditional on a scenario.
    pub fn format_stressed_label(self) -> String {
        match self {
            Self::Loss => self.get_label().to_owned(),
            _ => format!("Stressed {}", self.get_label()),
        }
    }

    fn get_label(self) -> &'static str {
        ["Mean loss", "VaR 95%", "VaR 99%", "ES 95%", "ES 99%"][self as usize]
    }
}

impl FromStr for LossLimitValue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.trim().strip_suffix('%') {
            Some(percent) => parse_amount(&percent.trim().replace(',', ".")).map(Self::Percent),
            None => parse_amount(text.trim()).map(Self::Amount),
        };
        match parsed {
            Ok(Self::Amount(value)) if value <= 100.0 => Err(format!(
                "{value} may be a fraction or an amount; write a percentage with its \
                 sign, as in 15%"
            )),
            parsed => {
                parsed.map_err(|_| "write a limit above zero, such as 15% or 2.5M".to_owned())
            }
        }
    }
}

impl FromStr for LossLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, threshold) = text.split_once('=').unwrap_or(("loss", text));
        Ok(Self {
            statistic: LossStatistic::from_name(name)
                .ok_or("a limit is on loss, var95, var99, es95 or es99")?,
            threshold: threshold.parse()?,
        })
    }
}

impl fmt::Display for LossLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.threshold {
            LossLimitValue::Percent(percent) => {
                write!(f, "{}={percent}%", self.statistic.get_key())
            }
            LossLimitValue::Amount(amount) => write!(f, "{}={amount}", self.statistic.get_key()),
        }
    }
}

impl TryFrom<String> for LossLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<LossLimit> for String {
    fn from(limit: LossLimit) -> Self {
        limit.to_string()
    }
}
