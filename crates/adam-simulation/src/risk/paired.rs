//! Expected shortfall at any level, and paired differences between two treatments of the same
//! paths.

use adam_core::statistics::compute_mean;

use super::{DifferenceEstimate, compute_standard_deviation, sum_mapped};

/// The VaR and expected shortfall of a sample at one confidence level.
#[derive(Clone, Copy, Debug)]
pub struct VarAndEs {
    pub var: f64,
    pub es: f64,
}

/// Returns the VaR and expected shortfall of non-empty `losses` at `level`.
pub fn compute_var_and_es(losses: &[f64], level: f64) -> VarAndEs {
    // Subtract 1e-9 so that a product slightly above an integer through rounding is not rounded up.
    let rank = (level * losses.len() as f64 - 1e-9).ceil().max(1.0) as usize - 1;
    let var = *losses
        .to_vec()
        .select_nth_unstable_by(rank, f64::total_cmp)
        .1;
    VarAndEs {
        var,
        es: var
            + sum_mapped(losses, |loss| (loss - var).max(0.0))
                / (losses.len() as f64 * (1.0 - level)),
    }
}

impl DifferenceEstimate {
    /// Estimates the mean of `to − from`, paired by path.
    pub fn from_paired_means(from: &[f64], to: &[f64]) -> Self {
        let differences: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
        let difference = compute_mean(&differences);
        Self::from_independent(
            (0.0, 0.0),
            (
                difference,
                compute_standard_deviation(&differences, difference)
                    / (differences.len() as f64).sqrt(),
            ),
        )
    }

    /// Estimates the paired difference in expected shortfall. ES is the mean of VaR + (loss − VaR)⁺
    /// / (1 − q), and to first order the error of VaR does not affect it.
    pub fn from_paired_shortfalls(from: &[f64], to: &[f64], level: f64) -> Self {
        let compute_scores = |losses: &[f64]| {
            let var = compute_var_and_es(losses, level).var;
            losses
                .iter()
                .map(|loss| var + (loss - var).max(0.0) / (1.0 - level))
                .collect::<Vec<_>>()
        };
        Self::from_paired_means(&compute_scores(from), &compute_scores(to))
    }

    /// Returns the 95% confidence interval.
    pub fn compute_confidence_interval(self) -> [f64; 2] {
        /// The 97.5th percentile of the standard normal distribution.
        const Z_95: f64 = 1.96;
        [-Z_95, Z_95].map(|z| self.difference + z * self.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn averages_largest_five_of_hundred_losses() {
        let losses: Vec<f64> = (1..=100).rev().map(f64::from).collect();
        let VarAndEs { var, es } = compute_var_and_es(&losses, 0.95);
        assert!(var == 95.0 && (es - 98.0).abs() < 1e-9);
    }

    #[test]
    fn cancels_common_variance_in_paired_means() {
        let difference = DifferenceEstimate::from_paired_means(
            &[100.0, -50.0, 0.0, 7.0],
            &[101.0, -47.0, 1.0, 10.0],
        );
        // The differences are 1, 3, 1 and 3.
        assert!(
            difference.difference == 2.0
                && (difference.error - (4.0_f64 / 3.0).sqrt() / 2.0).abs() < 1e-12
        );
    }
}
