//! Root cause analysis of a metric: what changed, when, in which slice, and at what cost.
//!
//! A source aggregates the table's rows into a [`cube::Cube`] of periods and slices. A
//! [`study::WindowStudy`] compares a window with its reference periods, and repeats the comparison
//! for earlier placebo windows. The placebos estimate the noise and the null distribution of the
//! largest change over all slices, against which confidence is calibrated.

pub mod change_points;
pub mod connection_string;
pub mod cube;
pub mod findings;
pub mod flow;
pub mod measure;
pub mod mechanisms;
pub mod metric;
pub mod schema;
mod seasonality;
pub mod slices;
pub mod study;
pub mod subject;
pub mod time_scale;

/// The confidence at which a cause is significant. About 5% of windows without a cause reach it.
pub const SIGNIFICANT_CONFIDENCE: f64 = 0.5;
/// The upper bound on any reported confidence; a heuristic that allows for model error.
const MAX_CONFIDENCE: f64 = 0.99;

/// Returns approximately 1/p for a change of `z` standard errors, as (1 + z^2 / 5)^3, from
/// Student's t with five degrees of freedom. Business metrics have much heavier tails than the
/// normal distribution.
fn compute_inverse_p_value(z: f64) -> f64 {
    (1.0 + z.clamp(-1e6, 1e6).powi(2) / 5.0).powi(3)
}

/// Maps `inverse_p_value` to [0, 1). `null_scale` is the scale of the largest inverse p-value under
/// the null hypothesis.
fn compute_confidence(inverse_p_value: f64, null_scale: f64) -> f64 {
    /// Odds of 19 to 1, so that a confidence of 0.5 corresponds to a 5% false positive rate.
    const SIGNIFICANCE_ODDS: f64 = 19.0;
    inverse_p_value / (inverse_p_value + SIGNIFICANCE_ODDS * null_scale)
}

/// Returns the linearly interpolated quantile of the finite `values` at `fraction`, or zero if
/// there are none.
fn compute_quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values: Vec<f64> = values
        .into_iter()
        .filter(|value| value.is_finite())
        .collect();
    values.sort_unstable_by(f64::total_cmp);
    let rank = fraction * values.len().saturating_sub(1) as f64;
    values.get(rank as usize).map_or(0.0, |low| {
        low + rank.fract() * (values[rank.ceil() as usize] - low)
    })
}

fn compute_median(values: impl IntoIterator<Item = f64>) -> f64 {
    compute_quantile(values, 0.5)
}
