//! The statistics of simulated values: bands, value at risk and expected shortfall.
//!
//! A quantile is always a value that occurred: the q-quantile of n values is the ⌈q·n⌉-th smallest.

mod band;
mod distribution;
mod histogram;
pub mod loss_limit;
mod losses;
mod moments;
mod paired;
mod tail;

use adam_core::statistics::{compute_standard_deviation, sum_mapped};

pub use band::PercentileBand;
pub use distribution::LossDistribution;
pub use histogram::QuantileHistogram;
pub use losses::LossAccumulator;
pub use moments::MomentAccumulator;
pub use paired::{VarAndEs, compute_var_and_es};
pub use tail::{DifferenceEstimate, LossSummary, TailRisk};

/// Returns the index of a percentile among `count` sorted values. Integer arithmetic is exact,
/// unlike `(1 - 0.95) * 100`.
fn compute_percentile_index(percent: usize, count: usize) -> usize {
    (percent * count).div_ceil(100).max(1) - 1
}
