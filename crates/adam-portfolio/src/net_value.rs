//! The denominator of every percentage of a portfolio.

use adam_core::diagnostic::Diagnostic;
use serde::Serialize;

/// Half a cent. A smaller net value is the rounding error of longs and shorts that cancel.
const EPSILON: f64 = 0.005;

/// The sum of a portfolio's values, priced or not, with shorts negative and futures at their gain.
///
/// Percentages are of this at any leverage, and are undefined unless it is positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct NetValue(pub f64);

impl NetValue {
    pub fn is_positive(self) -> bool {
        self.0 >= EPSILON
    }

    /// Returns `amount` as a fraction of the net value, if that is positive.
    pub fn to_fraction(self, amount: f64) -> Option<f64> {
        self.is_positive().then(|| amount / self.0)
    }

    /// Returns `fraction` of the net value. `parameter` names the input in the error.
    pub fn to_amount(self, fraction: f64, parameter: &str) -> Result<f64, Diagnostic> {
        if self.is_positive() {
            return Ok(fraction * self.0);
        }
        let net_value = if self.0 > -EPSILON { 0.0 } else { self.0 };
        Err(Diagnostic::new(format!(
            "{parameter} is a percentage of net value, and the portfolio's net value is \
             {net_value:.2}"
        ))
        .with_hint("Give an amount, such as 2.5M, or add the portfolio's cash to its file."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_percentages_of_non_positive_net_value() {
        assert_eq!(NetValue(200.0).to_fraction(500.0), Some(2.5));
        for value in [0.0, -1.0, 0.1 + 0.2 - 0.3] {
            assert_eq!(NetValue(value).to_fraction(500.0), None);
            assert!(NetValue(value).to_amount(0.5, "--limit").is_err());
        }
    }
}
