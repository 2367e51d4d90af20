//! The axes and drawing surfaces that charts share.

pub mod braille;
pub mod horizontal_axis;
pub mod svg;
pub mod terminal;

use serde::{Deserialize, Serialize};

use crate::format;

/// The dot width of the widest chart, and small enough to store in a conversation.
pub const MAX_CHART_POINTS: usize = 300;

/// The narrowest range of an axis, relative to its upper bound. Chart values are `f32`, which has
/// about seven significant digits.
const MIN_RELATIVE_RANGE: f64 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AxisUnits {
    /// A change in percent, written with its sign.
    Change,
    Percent,
    Number,
}

impl AxisUnits {
    /// Formats a tick label with enough decimals for ticks that are `spacing` apart.
    fn format_tick(self, value: f64, spacing: f64) -> String {
        const MAX_DECIMALS: i32 = 6;
        // These absorb the rounding error, below and above, of a product that should be an integer.
        const EPSILON: f64 = 1e-6;
        const TOLERANCE: f64 = 1e-5;
        let is_exact =
            |decimals: &i32| (spacing * 10_f64.powi(*decimals) + EPSILON).fract() < TOLERANCE;
        let decimals = (0..MAX_DECIMALS).find(is_exact).unwrap_or(MAX_DECIMALS);
        let number = format::format_fixed(value, decimals as usize);
        match self {
            Self::Change => format::add_plus_sign(number) + "%",
            Self::Percent => number + "%",
            Self::Number => number,
        }
    }
}

/// A closed interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    /// Returns the minimum and maximum of the finite values, or zeros if there are none.
    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        values
            .into_iter()
            .filter(|value| value.is_finite())
            .map(|value| Self {
                low: value,
                high: value,
            })
            .reduce(|a, b| Self {
                low: a.low.min(b.low),
                high: a.high.max(b.high),
            })
            .unwrap_or_default()
    }

    pub fn get_length(self) -> f64 {
        self.high - self.low
    }

    /// Widens the interval if its bounds are equal or nearly equal.
    fn widen_if_degenerate(self) -> Self {
        const RELATIVE_MARGIN: f64 = 0.05;
        if self.get_length() > MIN_RELATIVE_RANGE * self.high.abs() {
            return self;
        }
        let margin = if self.low == 0.0 {
            1.0
        } else {
            RELATIVE_MARGIN * self.low.abs()
        };
        Self {
            low: self.low - margin,
            high: self.high + margin,
        }
    }
}
