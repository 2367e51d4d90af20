use adam_core::statistics::compute_mean;
use serde::{Deserialize, Serialize};

use super::{compute_percentile_index, compute_standard_deviation};

/// The spread of one quantity across paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PercentileBand {
    pub mean: f64,
    pub sd: f64,
    pub p5: f64,
    pub p25: f64,
    pub p50: f64,
    pub p75: f64,
    pub p95: f64,
}

pub(super) const PERCENTILES: [usize; 5] = [5, 25, 50, 75, 95];

impl PercentileBand {
    /// The names of the numbers in [`PercentileBand::to_array`].
    pub const NAMES: [&str; 7] = ["mean", "sd", "p5", "p25", "p50", "p75", "p95"];

    /// Computes the exact band of non-empty `values`.
    pub fn from_values(values: &[f64]) -> Self {
        let mean = compute_mean(values);
        let sd = compute_standard_deviation(values, mean);
        let [p5, p25, p50, p75, p95] = if sd > 0.0 {
            compute_percentiles(values, mean, sd)
        } else {
            [mean; 5]
        };
        Self {
            mean,
            sd,
            p5,
            p25,
            p50,
            p75,
            p95,
        }
    }

    pub fn to_array(self) -> [f64; 7] {
        [
            self.mean, self.sd, self.p5, self.p25, self.p50, self.p75, self.p95,
        ]
    }

    pub fn from_array([mean, sd, p5, p25, p50, p75, p95]: [f64; 7]) -> Self {
        Self {
            mean,
            sd,
            p5,
            p25,
            p50,
            p75,
            p95,
        }
    }
}

/// Counts `values` into buckets and sorts only those that contain a percentile. This runs for every
/// variable at every step, where five selections would be measurably slower.
fn compute_percentiles(values: &[f64], mean: f64, sd: f64) -> [f64; 5] {
    /// Adding this rounds a small number to an integer in the lowest mantissa bits.
    const ROUNDING_BIAS: f64 = (1_u64 << 52) as f64;
    /// The 256 buckets span two standard deviations on each side, which covers a normal's p5 to
    /// p95.
    const BUCKETS_PER_SD: f64 = 64.0;
    let buckets_per_unit = BUCKETS_PER_SD / sd;
    let compute_bucket = |x: f64| {
        (((x - mean) * buckets_per_unit + 128.0).clamp(0.0, 255.0) + ROUNDING_BIAS).to_bits() as u8
    };
    let buckets: Vec<u8> = values.iter().map(|&x| compute_bucket(x)).collect();
    let mut counts = [0_u32; 256];
    for &bucket in &buckets {
        counts[usize::from(bucket)] += 1;
    }

    let mut is_selected = [false; 256];
    let mut bucket = 0;
    let mut count_below = 0;
    let mut skipped_count = 0;
    let selected_ranks = PERCENTILES.map(|percent| {
        let rank = compute_percentile_index(percent, values.len());
        while count_below + counts[bucket] as usize <= rank {
            count_below += counts[bucket] as usize;
            skipped_count += if is_selected[bucket] {
                0
            } else {
                counts[bucket] as usize
            };
            bucket += 1;
        }
        is_selected[bucket] = true;
        rank - skipped_count
    });
    let mut selected_values =
        Vec::with_capacity(count_below + counts[bucket] as usize - skipped_count);
    selected_values.extend(
        values
            .iter()
            .zip(&buckets)
            .filter(|&(_, &bucket)| is_selected[usize::from(bucket)])
            .map(|(&x, _)| x),
    );
    selected_values.sort_unstable_by(f64::total_cmp);
    selected_ranks.map(|rank| selected_values[rank])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn computes_band_of_one_to_hundred() {
        let values: Vec<f64> = (1..=100).rev().map(f64::from).collect();
        let band = PercentileBand::from_values(&values);
        assert_eq!(
            [band.mean, band.p5, band.p25, band.p50, band.p75, band.p95],
            [50.5, 5.0, 25.0, 50.0, 75.0, 95.0]
        );
        assert!((band.sd - 29.011_492).abs() < 1e-6);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn matches_percentiles_of_full_sort(
            mut values in prop::collection::vec(prop_oneof![8 => -1.0..1.0, 3 => Just(0.25), 1 => -1e9..1e9], 1..300)
        ) {
            let band = PercentileBand::from_values(&values);
            values.sort_by(f64::total_cmp);
            let expected = [0.05, 0.25, 0.5, 0.75, 0.95].map(|q: f64| values[(q * values.len() as f64 - 1e-9).ceil() as usize - 1]);
            prop_assert_eq!([band.p5, band.p25, band.p50, band.p75, band.p95], expected);
        }
    }
}
