use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BIN_COUNT: usize = 60;

/// How many losses fell in each of a row of equal bins. The end bins take whatever lies outside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LossDistribution {
    /// The lower edge of the first bin.
    pub from: f64,
    pub width: f64,
    pub counts: Vec<u64>,
}

impl LossDistribution {
    /// Creates empty bins that span the losses in `sample` plus 10% above, for a portfolio of
    /// `gross_value`.
    pub fn from_sample(sample: &[f64], gross_value: f64) -> Self {
        /// The bins' span over the sample's range. A heuristic allowance for a full run's larger
        /// losses.
        const RANGE_MULTIPLIER: f64 = 1.1;
        /// Minimum span, as a fraction of gross value. A heuristic for samples with no dispersion.
        const MIN_RANGE_FRACTION: f64 = 1e-3;
        /// Keeps the bin width positive for an empty portfolio.
        const MIN_RANGE: f64 = 1e-100;
        let min_loss = sample.iter().copied().fold(f64::INFINITY, f64::min);
        let max_loss = sample.iter().copied().fold(min_loss, f64::max);
        Self {
            from: min_loss,
            width: (RANGE_MULTIPLIER * (max_loss - min_loss))
                .max(MIN_RANGE_FRACTION * gross_value)
                .max(MIN_RANGE)
                / BIN_COUNT as f64,
            counts: vec![0; BIN_COUNT],
        }
    }

    pub fn add_losses(&mut self, losses: &[f64]) {
        for loss in losses {
            self.counts[(((loss - self.from) / self.width) as usize).min(BIN_COUNT - 1)] += 1;
        }
    }

    pub fn merge_counts(&mut self, other: &Self) {
        for (count, other) in self.counts.iter_mut().zip(&other.counts) {
            *count += other;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_outliers_in_end_bins() {
        let mut distribution = LossDistribution::from_sample(&[0.0, 600.0], 0.0);
        distribution.add_losses(&[-5.0, 10.0, 12.0, 1e9]);
        let counts = &distribution.counts;
        assert_eq!((counts[0], counts[1], counts[BIN_COUNT - 1]), (2, 1, 1));
    }
}
