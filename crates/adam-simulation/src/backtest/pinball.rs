//! The pinball loss, a proper scoring rule for quantile forecasts.

use adam_model::world::VariableScale;

use super::{QuantileForecast, TAIL_PROBABILITY};

/// Returns the mean pinball loss of non-empty `forecasts`, in ten-thousandths of `scale`. Lower is
/// better.
pub fn compute_pinball_loss(forecasts: &[QuantileForecast], scale: VariableScale) -> f64 {
    let compute_loss = |forecast: &QuantileForecast| {
        (TAIL_PROBABILITY - f64::from(forecast.is_breached()))
            * (scale.to_state(forecast.actual) - scale.to_state(forecast.first_percentile))
    };
    1e4 * forecasts.iter().map(compute_loss).sum::<f64>() / forecasts.len() as f64
}
