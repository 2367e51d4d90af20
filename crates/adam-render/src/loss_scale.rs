//! The scale on which a portfolio's gains and losses are charted.

use adam_portfolio::NetValue;

use super::AxisUnits;

/// Percent of net value, or the portfolio's currency where percentages are undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LossScale {
    percent_per_unit: Option<f64>,
}

impl LossScale {
    pub fn new(net_value: NetValue) -> Self {
        Self {
            percent_per_unit: net_value.to_fraction(100.0),
        }
    }

    /// Creates a scale shared by several portfolios: percent only if all `net_values` are positive.
    pub fn new_shared(net_value: NetValue, net_values: impl IntoIterator<Item = NetValue>) -> Self {
        let is_percent = net_values.into_iter().all(NetValue::is_positive);
        Self {
            percent_per_unit: net_value.to_fraction(100.0).filter(|_| is_percent),
        }
    }

    pub fn scale_amount(self, amount: f64) -> f64 {
        amount * self.percent_per_unit.unwrap_or(1.0)
    }

    /// `percent_units` are the axis's units if the scale is in percent.
    pub fn select_units(self, percent_units: AxisUnits) -> AxisUnits {
        self.percent_per_unit
            .map_or(AxisUnits::Number, |_| percent_units)
    }

    pub fn describe_unit(self) -> &'static str {
        self.percent_per_unit
            .map_or("the portfolio's currency", |_| "percent")
    }
}
