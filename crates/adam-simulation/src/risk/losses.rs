use serde::{Deserialize, Serialize};

use super::{LossSummary, MomentAccumulator, compute_percentile_index, tail::count_tail_losses};

/// Accumulates any number of losses, storing only about the largest 10%. Merging is
/// order-independent, and VaR and ES equal those of the full list.
///
/// A loss at or below `threshold` is read back as `threshold`. That is exact unless the sample's
/// 90th percentile lies above the run's 95th, which for 2,048 paths is ten standard deviations
/// away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LossAccumulator {
    moments: MomentAccumulator,
    #[serde(rename = "floor")]
    threshold: f64,
    #[serde(rename = "above")]
    exceedances: Vec<f64>,
}

impl LossAccumulator {
    /// Creates an empty accumulator scaled to the losses in `sample`, for a portfolio of
    /// `gross_value`.
    pub fn from_sample(sample: &[f64], gross_value: f64) -> Self {
        /// Minimum fixed-point unit, as a fraction of gross value. A heuristic that prevents
        /// overflow
        /// when the sample has no dispersion.
        const MIN_UNIT_FRACTION: f64 = 1e-6;
        /// Keeps the unit positive for an empty portfolio.
        const MIN_UNIT: f64 = 1e-100;
        /// A heuristic margin below the 95th percentile, the lowest that is reported.
        const THRESHOLD_PERCENT: usize = 90;
        let count = sample.len();
        let mut sorted = sample.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let unit = (sorted[count - 1] - sorted[0])
            .max(MIN_UNIT_FRACTION * gross_value)
            .max(MIN_UNIT);
        Self {
            moments: MomentAccumulator::new(sorted[count / 2], unit),
            threshold: sorted[compute_percentile_index(THRESHOLD_PERCENT, count)
                .min(count - count_tail_losses(count))],
            exceedances: Vec::new(),
        }
    }

    /// Adds a block of losses; see [`MomentAccumulator::add_values`].
    pub fn add_losses(&mut self, losses: &[f64]) {
        self.moments.add_values(losses);
        let threshold = self.threshold;
        self.exceedances
            .extend(losses.iter().filter(|&&loss| loss > threshold));
    }

    pub fn merge_losses(&mut self, mut other: Self) {
        self.moments.merge_moments(&other.moments);
        self.exceedances.append(&mut other.exceedances);
    }

    pub fn get_moments(&self) -> &MomentAccumulator {
        &self.moments
    }

    /// Returns the summary. At least one loss must have been added.
    pub fn into_summary(mut self) -> LossSummary {
        let count = self.moments.get_count() as usize;
        let length = self.exceedances.len().max(count_tail_losses(count));
        self.exceedances.resize(length, self.threshold);
        LossSummary::from_tail(
            count,
            self.moments.compute_mean(),
            self.moments.compute_standard_deviation(),
            &mut self.exceedances,
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn counts_loss_outside_sample_range() {
        let mut losses = LossAccumulator::from_sample(&[0.0; 50], 1e9);
        losses.add_losses(&[0.0; 999]);
        losses.add_losses(&[5e8]);
        let LossSummary { mean, at99, .. } = losses.into_summary();
        assert!((mean - 5e5).abs() < 1e-6);
        assert_eq!((at99.var, at99.es), (0.0, 5e7));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn matches_tail_statistics_of_all_losses(
            mut values in prop::collection::vec(prop_oneof![-1.0..1.0, Just(0.8), 1.0..1e3], 1..400)
        ) {
            let mut losses = LossAccumulator::from_sample(&values, 1.0);
            values.chunks(32).for_each(|block| losses.add_losses(block));
            let accumulated = losses.into_summary();
            let expected = LossSummary::from_losses(&mut values);
            prop_assert_eq!((accumulated.at95, accumulated.at99), (expected.at95, expected.at99));
            prop_assert!((accumulated.mean - expected.mean).abs() + (accumulated.sd - expected.sd).abs() < 1e-6);
        }
    }
}
