use serde::{Deserialize, Serialize};

use super::{PercentileBand, sum_mapped};

/// Accumulates a mean and standard deviation in fixed point, so that merging is order-independent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MomentAccumulator {
    #[serde(rename = "centre")]
    center: f64,
    unit: f64,
    count: u64,
    sum: i128,
    #[serde(rename = "squares")]
    sum_of_squares: i128,
}

/// Fixed-point increments per unit. The remaining bits of an `i128` hold values up to 10¹³ units
/// from the center.
const FIXED_POINT_SCALE: f64 = (1_u64 << 40) as f64;

impl MomentAccumulator {
    /// Creates an empty accumulator scaled to the mean and standard deviation of `band`.
    pub fn from_band(band: &PercentileBand) -> Self {
        /// Minimum unit relative to the mean. A heuristic that prevents overflow for a constant
        /// sample.
        const MIN_RELATIVE_UNIT: f64 = 1e-6;
        Self::new(
            band.mean,
            band.sd.max(MIN_RELATIVE_UNIT * band.mean.abs().max(1.0)),
        )
    }

    /// Creates an empty accumulator for values within a few `unit`s of `center`.
    pub fn new(center: f64, unit: f64) -> Self {
        Self {
            center,
            unit,
            count: 0,
            sum: 0,
            sum_of_squares: 0,
        }
    }

    /// Adds a block of values. Sums are rounded per block, so block boundaries must be
    /// reproducible.
    pub fn add_values(&mut self, values: &[f64]) {
        let inverse_unit = 1.0 / self.unit;
        let standardize = |x: f64| (x - self.center) * inverse_unit;
        let to_fixed_point = |sum: f64| {
            if sum.is_nan() {
                i128::MAX
            } else {
                (sum * FIXED_POINT_SCALE) as i128
            }
        };
        let sum = to_fixed_point(sum_mapped(values, standardize));
        let sum_of_squares =
            to_fixed_point(sum_mapped(values, |x| standardize(x) * standardize(x)));
        self.merge_moments(&Self {
            count: values.len() as u64,
            sum,
            sum_of_squares,
            ..*self
        });
    }

    pub fn merge_moments(&mut self, other: &Self) {
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
        self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
    }

    /// Returns false if a value was NaN or overflowed the sums.
    pub fn is_finite(&self) -> bool {
        self.sum_of_squares < i128::MAX
    }

    pub fn get_count(&self) -> u64 {
        self.count
    }

    pub fn compute_mean(&self) -> f64 {
        self.center + self.unit * (self.sum as f64 / FIXED_POINT_SCALE) / self.count as f64
    }

    pub fn compute_standard_deviation(&self) -> f64 {
        let sum = self.sum as f64 / FIXED_POINT_SCALE;
        let count = self.count as f64;
        self.unit
            * ((self.sum_of_squares as f64 / FIXED_POINT_SCALE - sum * sum / count).max(0.0)
                / (count - 1.0).max(1.0))
            .sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_precision_at_large_offset() {
        let mut moments = MomentAccumulator::from_band(&PercentileBand {
            mean: 1e9,
            sd: 2.0,
            ..PercentileBand::default()
        });
        moments.add_values(&[1e9 + 2.0, 1e9 + 4.0, 1e9 + 4.0, 1e9 + 4.0]);
        moments.add_values(&[1e9 + 5.0, 1e9 + 5.0, 1e9 + 7.0, 1e9 + 9.0]);
        assert!((moments.compute_mean() - (1e9 + 5.0)).abs() < 1e-6);
        assert!((moments.compute_standard_deviation() - (32.0_f64 / 7.0).sqrt()).abs() < 1e-6);
    }

    #[test]
    fn detects_nan_and_overflow() {
        for invalid_value in [f64::NAN, f64::INFINITY, 1e200] {
            let mut moments = MomentAccumulator::from_band(&PercentileBand::default());
            moments.add_values(&[invalid_value]);
            moments.add_values(&[1.0]);
            assert!(!moments.is_finite());
        }
    }
}
