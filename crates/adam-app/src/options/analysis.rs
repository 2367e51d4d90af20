//! The arguments of `reverse`, `hedge` and `sweep`.

use std::str::FromStr;

use adam_core::{diagnostic::Diagnostic, number::parse_amount};
use adam_portfolio::NetValue;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::shock_size::ShockSize;

/// Smallest number without `$` or `%` that is read as money. A heuristic: a smaller one may be a
/// percentage without its sign, and is rejected as ambiguous.
pub(crate) const MIN_BARE_AMOUNT: f64 = 100.0;

/// Largest accepted transaction cost, as a fraction. A heuristic that catches unit mistakes.
const MAX_SPREAD: f64 = 0.2;

/// An amount of money, or a fraction of the portfolio's net value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AmountOrFraction {
    #[serde(rename = "share")]
    Fraction(f64),
    #[serde(rename = "money")]
    Amount(f64),
}

impl AmountOrFraction {
    /// Converts to an amount of money. `option` names the argument in the error if a fraction of
    /// `net_value` is undefined.
    pub fn to_amount(self, net_value: NetValue, option: &str) -> Result<f64, Diagnostic> {
        match self {
            Self::Fraction(0.0) => Ok(0.0),
            Self::Fraction(fraction) => net_value.to_amount(fraction, option),
            Self::Amount(amount) => Ok(amount),
        }
    }
}

impl FromStr for AmountOrFraction {
    type Err = String;

    /// Parses a bare number in 0..=1 as a fraction, since an amount that small is implausible.
    fn from_str(text: &str) -> Result<Self, String> {
        match (parse_fraction(text), parse_amount(text)) {
            (Ok(fraction), _)
                if fraction >= 0.0 && (fraction <= 1.0 || text.ends_with(['%', 'p'])) =>
            {
                Ok(Self::Fraction(fraction))
            }
            (_, Ok(amount)) if amount >= MIN_BARE_AMOUNT || text.starts_with('$') => {
                Ok(Self::Amount(amount))
            }
            _ => Err(
                "write a fraction of the portfolio such as 20%, or an amount such as 2.5M"
                    .to_owned(),
            ),
        }
    }
}

/// Parses `0.05`, `5%` or `500bp` as a fraction.
pub(crate) fn parse_fraction(text: &str) -> Result<f64, String> {
    match text.parse() {
        Ok(ShockSize::Percent(percent)) => Ok(percent / 100.0),
        Ok(ShockSize::BasisPoints(points)) => Ok(points / 1e4),
        Ok(ShockSize::Points(fraction)) => Ok(fraction),
        _ => Err("write a fraction, such as 0.05, 5% or 10bp".to_owned()),
    }
}

pub(crate) fn parse_spread(text: &str) -> Result<f64, String> {
    parse_fraction(text)
        .ok()
        .filter(|spread| (0.0..=MAX_SPREAD).contains(spread))
        .ok_or_else(|| "write a transaction cost of up to 20%, such as 10bp".to_owned())
}

/// Written `NAME=FROM..TO`. Numbers with no sign are levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweepRange {
    pub name: String,
    pub from: ShockSize,
    pub to: ShockSize,
}

impl FromStr for SweepRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let build_error = || {
            "write NAME=FROM..TO, with signed moves such as -10%..-40% or +50bp..+300bp, or levels such as 80..150".to_owned()
        };
        let (name, (from, to)) = text
            .split_once('=')
            .and_then(|(name, range)| Some((name.trim(), range.split_once("..")?)))
            .ok_or_else(build_error)?;
        let parse_bound = |text: &str| match (
            text.replace(' ', "").parse(),
            text.trim().starts_with(['+', '-']),
        ) {
            (Ok(ShockSize::Points(level)), false) => Ok(ShockSize::Level(level)),
            (Ok(ShockSize::Percent(size) | ShockSize::BasisPoints(size)), false) if size != 0.0 => {
                Err(build_error())
            }
            (size, _) => size.map_err(|_: String| build_error()),
        };
        let (from, to) = match (parse_bound(from)?, parse_bound(to)?) {
            (ShockSize::Level(0.0), to) => (to.with_value(0.0), to),
            (from, ShockSize::Level(0.0)) => (from, from.with_value(0.0)),
            // A negative level is also signed, so it was parsed as `Points`.
            (ShockSize::Points(from), to @ ShockSize::Level(_)) if from < 0.0 => {
                (ShockSize::Level(from), to)
            }
            (from @ ShockSize::Level(_), ShockSize::Points(to)) if to < 0.0 => {
                (from, ShockSize::Level(to))
            }
            bounds => bounds,
        };
        (from.with_value(0.0) == to.with_value(0.0) && from != to)
            .then(|| Self {
                name: name.to_owned(),
                from,
                to,
            })
            .ok_or_else(build_error)
    }
}
