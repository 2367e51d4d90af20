//! A portfolio and its holdings.

use adam_core::diagnostic::{Diagnostic, SourceLocation};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Instrument, NetValue};

/// Holdings in one currency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Portfolio {
    pub name: String,
    pub holdings: Vec<Holding>,
    /// The day that times to expiry and to maturity are counted from.
    pub date: Date,
    /// The rows of its file that are not holdings.
    #[serde(rename = "leftOut")]
    pub skipped_rows: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub name: String,
    pub line: u64,
    /// Negative for a short position.
    pub value: f64,
    /// The amount that moves with the market, which for a future is its notional.
    pub exposure: f64,
    /// The code of the foreign currency that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    pub instrument: Instrument,
    /// The assumptions made where data was missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "assumed")]
    pub assumptions: Vec<String>,
}

impl Holding {
    /// Builds a holding that is worth `value · x[t] / x[0]`, where x is `variable`.
    pub fn from_variable(name: &str, variable: &str, value: f64) -> Self {
        Self {
            name: name.to_owned(),
            line: 0,
            value,
            exposure: value,
            currency: None,
            instrument: Instrument::Linear {
                variable: variable.to_owned(),
                beta: 1.0,
            },
            assumptions: Vec::new(),
        }
    }

    pub fn scale_by(&mut self, factor: f64) {
        self.value *= factor;
        self.exposure *= factor;
        if let Instrument::Option { contract, .. } = &mut self.instrument {
            contract.units *= factor;
        }
    }

    /// Returns the larger of the absolute value and the absolute notional.
    pub fn get_size(&self) -> f64 {
        self.value.abs().max(self.exposure.abs())
    }
}

impl Portfolio {
    pub fn compute_total_value(&self) -> f64 {
        self.holdings.iter().map(|holding| holding.value).sum()
    }

    pub fn get_net_value(&self) -> NetValue {
        NetValue(self.compute_total_value())
    }

    /// Returns a positive scale for solvers and tolerances: the net value, or the sum of the sizes
    /// if that is not positive. User-facing percentages use [`NetValue`] only.
    pub fn compute_capital(&self) -> f64 {
        if self.get_net_value().is_positive() {
            self.compute_total_value()
        } else {
            self.holdings.iter().map(Holding::get_size).sum()
        }
    }

    /// Iterates over each holding's size as a fraction of the gross size.
    pub fn iter_size_fractions(&self) -> impl Iterator<Item = f64> {
        let gross: f64 = self.holdings.iter().map(Holding::get_size).sum();
        self.holdings
            .iter()
            .map(move |holding| holding.get_size() / gross.max(f64::MIN_POSITIVE))
    }

    /// Scales every position so that the total value is `value`.
    pub fn scale_to_value(&mut self, value: f64) -> Result<(), Diagnostic> {
        let factor = value / self.compute_total_value();
        if !(factor.is_finite() && factor > 0.0) {
            let diagnostic = SourceLocation::from_file(&self.name).build_diagnostic(
                "the portfolio's net value is not positive, so it cannot be scaled to \
                 --value",
            );
            return Err(diagnostic.with_hint("Omit --value."));
        }
        self.holdings
            .iter_mut()
            .for_each(|holding| holding.scale_by(factor));
        Ok(())
    }
}
