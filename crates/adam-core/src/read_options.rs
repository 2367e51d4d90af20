//! Options that resolve ambiguities in an input table.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::deserialize_option_ignoring_case;

/// What a table may leave in doubt, for every command that reads one.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ReadOptions {
    /// How to read 01/02/2026, if no other date tells
    #[arg(long, value_enum, value_name = "ORDER", help_heading = "Tables")]
    #[serde(default, deserialize_with = "deserialize_option_ignoring_case")]
    pub dates: Option<DateOrder>,
    /// How to read 1.234, if no other number tells
    #[arg(long, value_enum, value_name = "MARK", help_heading = "Tables")]
    #[serde(default, deserialize_with = "deserialize_option_ignoring_case")]
    pub decimal: Option<DecimalMark>,
    /// The sheet of a workbook [default: the fullest visible one]
    #[arg(long, value_name = "NAME", help_heading = "Tables")]
    pub sheet: Option<String>,
}

impl ReadOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fills each unset option from `defaults`.
    #[must_use]
    pub fn with_defaults(&self, defaults: &Self) -> Self {
        Self {
            dates: self.dates.or(defaults.dates),
            decimal: self.decimal.or(defaults.decimal),
            sheet: self.sheet.clone().or_else(|| defaults.sheet.clone()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}
