//! Estimates an equation's idiosyncratic volatility and tails.

use adam_core::time_series::Frequency;
use adam_model::world::{
    StepCoefficients, StepEquation, TailMixture, VariableId, VariableParameter, WeightPrior, World,
};

use super::{
    CalibrationContext, EquationFit, Shrinkage,
    dataset::EquationDataset,
    regression::{RegressionResult, compute_variance},
};

/// The residual noise of an equation. Part of it comes from causes whose volatility is not fitted
/// yet.
pub struct ResidualNoise {
    /// The variance of the shocks, which are the residuals divided by the volatility factor.
    variance: f64,
    /// The ratio of shock variance to residual variance.
    scale: f64,
    mixture: Option<FittedMixture>,
    /// The causes whose changes remain in the residuals, with their weights.
    omitted_causes: Vec<OmittedCause>,
}

struct OmittedCause {
    variable: VariableId,
    weight: f64,
}

pub(super) struct NoiseParameters {
    pub volatility: f64,
    pub tails: Option<TailMixture>,
}

/// The minimum number of daily rows for fitting tails.
const MIN_ROWS_FOR_TAILS: usize = 500;
/// The half-life of a row's weight in the tail fit, because the shape of daily noise changes over
/// time.
const HALF_LIFE_YEARS: f64 = 5.0;
/// The stated volatility counts as this many rows.
const PRIOR_ROWS: f64 = 4.0;
/// Cap on the fraction of residual variance that is attributed to omitted causes; a heuristic.
const MAX_INHERITED_FRACTION: f64 = 0.5;
/// Expectation-maximization iterations; a heuristic that trades convergence for overfitting.
const EM_ITERATIONS: usize = 40;
/// The initial estimate, with variances relative to the total: one row in ten has twice the total
/// standard deviation, and the others 0.8 times it. A heuristic whose variance is close to 1.
const INITIAL_BODY: WeightedNormal = WeightedNormal {
    probability: 0.9,
    mean: 0.0,
    variance: 0.64,
};
const INITIAL_TAIL: WeightedNormal = WeightedNormal {
    probability: 0.1,
    mean: 0.0,
    variance: 4.0,
};
/// The largest `wsm:tailScale` that a world may declare.
const MAX_TAIL_SCALE: f64 = 100.0;
/// Floor on a component's probability, which prevents division by zero.
const MIN_COMPONENT_PROBABILITY: f64 = 1e-6;
/// Floor on a component's variance relative to the total; a heuristic against degenerate fits.
const MIN_COMPONENT_VARIANCE_FRACTION: f64 = 0.01;
/// Cap on the fraction of the body's variance that is removed; a heuristic that keeps it positive.
const MAX_REMOVED_FRACTION: f64 = 0.75;

impl CalibrationContext<'_> {
    /// Estimates the residual noise. A cause with no series remains in the residuals. So does one
    /// whose fixed weight the data contradicts: subtracting it would leave residuals that only
    /// cancel it, whereas simulated noise terms are independent.
    pub(super) fn estimate_residual_noise(
        &self,
        id: VariableId,
        dataset: &EquationDataset,
        regression: &RegressionResult,
    ) -> ResidualNoise {
        let mut residuals = regression.residuals.clone();
        let mut omitted_causes = Vec::new();
        let links = self
            .structure
            .get_incoming_links(id)
            .iter()
            .zip(&dataset.causes);
        for ((link, cause), estimate) in links
            .zip(&regression.estimates[1..])
            .filter(|((link, _), _)| !link.is_feedback)
        {
            let weight = StepCoefficients::new(dataset.years, 0.0, None)
                .compute_link_weights(link.mechanism.with_weight(estimate.weight))
                .change;
            if let Ok(cause) = cause {
                let restored: Vec<f64> = residuals
                    .iter()
                    .zip(&cause.series.change)
                    .map(|(residual, change)| residual + weight * change)
                    .collect();
                if link.prior != WeightPrior::Fixed
                    || compute_variance(&restored) >= compute_variance(&residuals)
                {
                    continue;
                }
                residuals = restored;
            }
            omitted_causes.push(OmittedCause {
                variable: link.cause,
                weight,
            });
        }
        let shocks: Vec<f64> = residuals
            .iter()
            .zip(&dataset.volatility_factors)
            .map(|(residual, factor)| residual / factor)
            .collect();
        let parameter_count = regression
            .estimates
            .iter()
            .filter(|estimate| estimate.error.is_some())
            .count();
        let total_variance = compute_variance(&shocks);
        let variable = &self.structure[id];
        let has_tails = variable.tails.is_some()
            && !variable
                .calibration_hints
                .fixed_parameters
                .contains(&VariableParameter::Volatility);
        let can_fit_tails = dataset.frequency == Frequency::Daily
            && shocks.len() >= MIN_ROWS_FOR_TAILS
            && total_variance > 0.0;
        ResidualNoise {
            variance: total_variance * shocks.len() as f64
                / shocks.len().saturating_sub(parameter_count + 1).max(1) as f64,
            scale: total_variance / compute_variance(&residuals).max(f64::MIN_POSITIVE),
            mixture: (has_tails && can_fit_tails).then(|| {
                FittedMixture::from_shocks(&shocks, libm::exp2(-dataset.years / HALF_LIFE_YEARS))
            }),
            omitted_causes,
        }
    }

    /// Returns the variable's idiosyncratic volatility and tails. Its causes must already be fitted
    /// in `world`.
    pub(super) fn estimate_idiosyncratic_noise(
        &self,
        world: &World,
        id: VariableId,
        fit: &EquationFit,
    ) -> NoiseParameters {
        let variable = &self.structure[id];
        let noise = &fit.noise;
        if variable
            .calibration_hints
            .fixed_parameters
            .contains(&VariableParameter::Volatility)
        {
            return NoiseParameters {
                volatility: variable.volatility,
                tails: variable.tails,
            };
        }
        let inherited_variance = (noise.scale * noise.compute_inherited_variance(world, fit.years))
            .min(MAX_INHERITED_FRACTION * noise.variance);
        let noise_scale = StepCoefficients::new(fit.years, fit.reversion, None).noise_scale;
        if let Some(mixture) = noise.mixture {
            return mixture.to_parameters(inherited_variance, noise_scale);
        }
        let mut volatility = (noise.variance - inherited_variance).sqrt() / noise_scale;
        if self.settings.shrinkage == Shrinkage::On && variable.volatility > 0.0 && volatility > 0.0
        {
            volatility *= libm::pow(
                variable.volatility / volatility,
                PRIOR_ROWS / (PRIOR_ROWS + fit.quality.row_count as f64),
            );
        }
        NoiseParameters {
            volatility,
            tails: variable.tails,
        }
    }
}

impl ResidualNoise {
    pub(super) fn has_tails(&self) -> bool {
        self.mixture.is_some()
    }

    /// Returns the variance that the omitted causes and their ancestors contribute within `years`.
    fn compute_inherited_variance(&self, world: &World, years: f64) -> f64 {
        let mut loadings = vec![0.0; world.variables.len()];
        self.omitted_causes
            .iter()
            .for_each(|cause| loadings[cause.variable.0] += cause.weight);
        let mut inherited_variance = 0.0;
        for &source in world
            .get_topological_order()
            .iter()
            .rev()
            .filter(|_| !self.omitted_causes.is_empty())
        {
            let equation = StepEquation::new(world, source, years, 1.0);
            let loading = loadings[source.0];
            for term in equation.terms.iter().filter(|term| !term.link.is_feedback) {
                loadings[term.link.cause.0] += loading * term.weights.change;
            }
            inherited_variance += equation.compute_noise_scale(loading).powi(2);
        }
        inherited_variance
    }
}

/// A component of a normal mixture, parameterized by its variance.
#[derive(Clone, Copy)]
pub(crate) struct WeightedNormal {
    pub probability: f64,
    pub mean: f64,
    pub variance: f64,
}

#[derive(Clone, Copy)]
struct FittedMixture {
    body: WeightedNormal,
    tail: WeightedNormal,
}

/// Weighted sums of the powers 0 to 2 of the shocks.
#[derive(Clone, Copy, Default)]
struct MomentSums {
    count: f64,
    sum: f64,
    squares: f64,
}

impl MomentSums {
    fn add_shock(&mut self, shock: f64, weight: f64) {
        self.count += weight;
        self.sum += weight * shock;
        self.squares += weight * shock.powi(2);
    }

    fn to_normal(self, total_count: f64, total_variance: f64) -> WeightedNormal {
        let count = self.count.max(MIN_COMPONENT_PROBABILITY * total_count);
        let mean = self.sum / count;
        WeightedNormal {
            probability: count / total_count,
            mean,
            variance: (self.squares / count - mean.powi(2))
                .max(MIN_COMPONENT_VARIANCE_FRACTION * total_variance),
        }
    }
}

impl FittedMixture {
    /// Fits by expectation-maximization, weighting each shock `decay` times the next. A fixed
    /// iteration count and a moderate initial estimate prevent a component from collapsing onto a
    /// few observations.
    fn from_shocks(shocks: &[f64], decay: f64) -> Self {
        let total_variance = compute_variance(shocks);
        let [mut body, mut tail] = [INITIAL_BODY, INITIAL_TAIL].map(|normal| WeightedNormal {
            variance: normal.variance * total_variance,
            ..normal
        });
        for _ in 0..EM_ITERATIONS {
            let odds = body.probability / tail.probability * (tail.variance / body.variance).sqrt();
            let mut body_sums = MomentSums::default();
            let mut tail_sums = MomentSums::default();
            let mut weight = 1.0;
            for &shock in shocks.iter().rev() {
                let compute_exponent = |normal: WeightedNormal| {
                    (shock - normal.mean).powi(2) / (2.0 * normal.variance)
                };
                let tail_responsibility =
                    1.0 / (1.0 + odds * libm::exp(compute_exponent(tail) - compute_exponent(body)));
                body_sums.add_shock(shock, weight * (1.0 - tail_responsibility));
                tail_sums.add_shock(shock, weight * tail_responsibility);
                weight *= decay;
            }
            let total_count = body_sums.count + tail_sums.count;
            body = body_sums.to_normal(total_count, total_variance);
            tail = tail_sums.to_normal(total_count, total_variance);
        }
        if body.variance.total_cmp(&tail.variance).is_gt() {
            std::mem::swap(&mut body, &mut tail);
        }
        Self { body, tail }
    }

    /// Returns the parameters that give this mixture when normal noise of `removed_variance` is
    /// added. `noise_scale` is the standard deviation for a volatility of one.
    fn to_parameters(self, removed_variance: f64, noise_scale: f64) -> NoiseParameters {
        let probability = self.tail.probability;
        let removed_variance = removed_variance.min(MAX_REMOVED_FRACTION * self.body.variance);
        let body_variance = self.body.variance - removed_variance;
        let tail_variance = self.tail.variance - removed_variance;
        let mean_difference = self.tail.mean - self.body.mean;
        let sd = ((1.0 - probability) * body_variance
            + probability * tail_variance
            + probability * (1.0 - probability) * mean_difference * mean_difference)
            .sqrt();
        NoiseParameters {
            volatility: sd / noise_scale,
            tails: Some(TailMixture {
                probability,
                scale: (tail_variance / body_variance).sqrt().min(MAX_TAIL_SCALE),
                shift: (1.0 - probability) * mean_difference / sd,
            }),
        }
    }
}
