use adam_core::statistics::compute_mean;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{compute_percentile_index, compute_standard_deviation, sum_mapped};

/// The distribution of a loss, which is positive when money is lost. Each `…_error` is the
/// standard error due to the finite number of paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LossSummary {
    pub mean: f64,
    pub mean_error: f64,
    pub sd: f64,
    pub at95: TailRisk,
    pub at99: TailRisk,
}

/// Value at risk and expected shortfall at one level of confidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TailRisk {
    pub var: f64,
    pub var_error: f64,
    pub es: f64,
    pub es_error: f64,
}

/// The difference between two estimates, with its standard error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DifferenceEstimate {
    pub difference: f64,
    pub error: f64,
    /// Whether the absolute difference exceeds two standard errors.
    pub exceeds_error: bool,
}

impl DifferenceEstimate {
    /// Computes `to − from` for two estimates with independent errors. Runs with the same seed have
    /// positively correlated errors, so for them this is conservative.
    pub fn from_independent((from, from_error): (f64, f64), (to, to_error): (f64, f64)) -> Self {
        let difference = to - from;
        let error = libm::hypot(from_error, to_error);
        Self {
            difference,
            error,
            exceeds_error: difference.abs() > 2.0 * error,
        }
    }
}

impl LossSummary {
    /// Summarizes non-empty `losses`, reordering them.
    pub fn from_losses(losses: &mut [f64]) -> Self {
        let mean = compute_mean(losses);
        Self::from_tail(
            losses.len(),
            mean,
            compute_standard_deviation(losses, mean),
            losses,
        )
    }

    /// Builds a summary from `largest`, which holds at least the [`count_tail_losses`] largest of
    /// `count` losses, in any order.
    pub(super) fn from_tail(count: usize, mean: f64, sd: f64, largest: &mut [f64]) -> Self {
        let start = largest.len() - count_tail_losses(count);
        largest.select_nth_unstable_by(start, f64::total_cmp);
        let tail = &mut largest[start..];
        tail.sort_unstable_by(f64::total_cmp);
        Self {
            mean,
            mean_error: sd / (count as f64).sqrt(),
            sd,
            at95: TailRisk::from_sorted_tail(tail, count, 95),
            at99: TailRisk::from_sorted_tail(tail, count, 99),
        }
    }
}

/// Returns the number of largest losses that VaR, ES and their errors depend on.
pub(super) fn count_tail_losses(count: usize) -> usize {
    count - compute_percentile_index(95, count).saturating_sub(compute_rank_error(95, count))
}

/// Returns the standard deviation of the number of paths below a true percentile: √(n·q·(1 − q)).
fn compute_rank_error(percent: usize, count: usize) -> usize {
    (((percent * (100 - percent) * count) as f64).sqrt() / 100.0).ceil() as usize
}

impl TailRisk {
    /// Computes ES = VaR + E[(loss − VaR)⁺] / (1 − q), which is the mean of the worst 1 − q of the
    /// paths whether or not that is an integer count (Rockafellar and Uryasev, 2002).
    ///
    /// `sorted` is the tail of `count` losses.
    fn from_sorted_tail(sorted: &[f64], count: usize, percent: usize) -> Self {
        let var_index = compute_percentile_index(percent, count) - (count - sorted.len());
        let rank_error = compute_rank_error(percent, count);
        let var = sorted[var_index];
        let count = count as f64;
        let tail_probability = (100 - percent) as f64 / 100.0;
        let excess = sum_mapped(&sorted[var_index..], |loss| loss - var);
        let excess_variance = sum_mapped(&sorted[var_index..], |loss| (loss - var) * (loss - var))
            / count
            - (excess / count) * (excess / count);
        let low = var_index.saturating_sub(rank_error);
        let high = (var_index + rank_error).min(sorted.len() - 1);
        let loss_per_rank = (sorted[high] - sorted[low]) / (high - low).max(1) as f64;
        let var_error =
            loss_per_rank * (count * tail_probability * (1.0 - tail_probability)).sqrt();
        // If no loss ranks above VaR, ES equals VaR and has at least its error.
        let es_error = ((excess_variance.max(0.0) / count).sqrt() / tail_probability).max(
            if var_index + 1 == sorted.len() {
                var_error
            } else {
                0.0
            },
        );
        Self {
            var,
            var_error,
            es: var + excess * 100.0 / ((100 - percent) as f64 * count),
            es_error,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_distr::{Distribution, StandardNormal};
    use rand_xoshiro::{Xoshiro256PlusPlus, rand_core::SeedableRng};

    use super::*;

    #[test]
    fn computes_var_and_es_of_hundred_losses() {
        let summary =
            LossSummary::from_losses(&mut (1..=100).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!((summary.at95.var, summary.at95.es), (95.0, 98.0));
        assert_eq!((summary.at99.var, summary.at99.es), (99.0, 100.0));
    }

    #[test]
    fn summarizes_single_loss() {
        let summary = LossSummary::from_losses(&mut [7.0]);
        assert_eq!(
            (summary.mean, summary.sd, summary.at99.var, summary.at99.es),
            (7.0, 0.0, 7.0, 7.0)
        );
    }

    #[test]
    fn matches_standard_errors_to_sampling_variation() {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(3);
        let simulate_run = |_| {
            LossSummary::from_losses(
                &mut StandardNormal
                    .sample_iter(&mut generator)
                    .take(5000)
                    .collect::<Vec<f64>>(),
            )
            .at99
        };
        let tails: Vec<TailRisk> = (0..300).map(simulate_run).collect();
        let collect_field =
            |get_field: fn(&TailRisk) -> f64| tails.iter().map(get_field).collect::<Vec<_>>();
        // The standard normal's VaR and ES at 99%.
        for (values, errors, expected) in [
            (
                collect_field(|t| t.var),
                collect_field(|t| t.var_error),
                2.3263,
            ),
            (
                collect_field(|t| t.es),
                collect_field(|t| t.es_error),
                2.6652,
            ),
        ] {
            assert!((compute_mean(&values) - expected).abs() < 0.02);
            assert!(
                (compute_mean(&errors) / compute_standard_deviation(&values, expected) - 1.0).abs()
                    < 0.15
            );
        }
    }
}
