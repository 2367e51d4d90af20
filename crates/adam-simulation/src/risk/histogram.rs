use serde::{Deserialize, Serialize};

use super::{MomentAccumulator, PercentileBand, band::PERCENTILES, compute_percentile_index};

const BIN_COUNT: usize = 512;

/// Estimates percentiles of any number of values in fixed memory. Merging is order-independent.
///
/// Each bin records its minimum and maximum, so a point mass such as a floor is reported exactly.
/// The two end bins count values outside the edges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuantileHistogram {
    #[serde(rename = "low")]
    lower_edge: f64,
    bins_per_unit: f64,
    bins: Vec<HistogramBin>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct HistogramBin {
    count: u64,
    #[serde(rename = "least")]
    min: f64,
    #[serde(rename = "greatest")]
    max: f64,
}

impl HistogramBin {
    const EMPTY: Self = Self {
        count: 0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
    };

    fn merge_bin(&mut self, other: Self) {
        self.count += other.count;
        self.min = if other.min < self.min {
            other.min
        } else {
            self.min
        };
        self.max = if other.max > self.max {
            other.max
        } else {
            self.max
        };
    }
}

impl QuantileHistogram {
    /// Creates an empty histogram over the 2nd to 98th percentile of `sample`, which contains the
    /// full run's 5th to 95th with near certainty.
    pub fn from_sample(sample: &mut [f64]) -> Self {
        /// Keeps the number of bins per unit finite if every value is zero.
        const MIN_WIDTH: f64 = 1e-300;
        let [low, high] = [2, 98].map(|percent| {
            *sample
                .select_nth_unstable_by(
                    compute_percentile_index(percent, sample.len()),
                    f64::total_cmp,
                )
                .1
        });
        let width = (high - low).max(f64::EPSILON * low.abs()).max(MIN_WIDTH);
        Self {
            lower_edge: low,
            bins_per_unit: (BIN_COUNT - 3) as f64 / width,
            bins: vec![HistogramBin::EMPTY; BIN_COUNT],
        }
    }

    pub fn add_values(&mut self, values: &[f64]) {
        for &x in values {
            let index = ((x - self.lower_edge) * self.bins_per_unit + 1.0) as u16;
            self.bins[usize::from(index).min(BIN_COUNT - 1)].merge_bin(HistogramBin {
                count: 1,
                min: x,
                max: x,
            });
        }
    }

    pub fn merge_histogram(&mut self, other: &Self) {
        self.bins
            .iter_mut()
            .zip(other.bins.iter())
            .for_each(|(bin, &other)| bin.merge_bin(other));
    }

    /// Returns the band of the values that were added both to this histogram and to `moments`.
    pub fn compute_band(&self, moments: &MomentAccumulator) -> PercentileBand {
        let [p5, p25, p50, p75, p95] = PERCENTILES.map(|percent| {
            self.interpolate_rank(
                compute_percentile_index(percent, moments.get_count() as usize) as u64,
            )
        });
        PercentileBand {
            mean: moments.compute_mean(),
            sd: moments.compute_standard_deviation(),
            p5,
            p25,
            p50,
            p75,
            p95,
        }
    }

    /// Returns the value at `rank`, assuming evenly spaced values within its bin.
    fn interpolate_rank(&self, mut rank: u64) -> f64 {
        for bin in self.bins.iter() {
            if rank < bin.count {
                return bin.min + (bin.max - bin.min) * rank as f64 / (bin.count - 1).max(1) as f64;
            }
            rank -= bin.count;
        }
        f64::NAN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate_band(values: &[f64]) -> PercentileBand {
        let mut sample: Vec<f64> = values.iter().copied().step_by(50).collect();
        let mut histogram = QuantileHistogram::from_sample(&mut sample);
        let mut moments = MomentAccumulator::from_band(&PercentileBand::from_values(&sample));
        histogram.add_values(values);
        moments.add_values(values);
        histogram.compute_band(&moments)
    }

    #[test]
    fn approximates_percentiles_of_skewed_distribution() {
        let exponential: Vec<f64> = (0..100_000)
            .map(|i| -(1.0 - (f64::from(i) + 0.5) / 1e5).ln())
            .collect();
        let band = estimate_band(&exponential);
        for (actual, q) in [(band.p5, 0.05_f64), (band.p50, 0.5), (band.p95, 0.95)] {
            assert!((actual + (1.0 - q).ln()).abs() < 2e-4, "{actual} at {q}");
        }
    }

    #[test]
    fn reports_point_mass_exactly() {
        let mostly_three: Vec<f64> = (0..10_000)
            .map(|i| if i % 1000 == 1 { 9.0 } else { 3.0 })
            .collect();
        assert_eq!(
            (
                estimate_band(&mostly_three).p5,
                estimate_band(&mostly_three).p95
            ),
            (3.0, 3.0)
        );
    }
}
