//! The analytic one-step forecast distribution of a world.
//!
//! Given the past, a step is linear in its noise. A variable's next state is therefore a mean plus
//! a weighted sum of its own noise and that of its causes, each a mixture of normals.

use adam_core::{statistics::bisect_root, time::Step};
use adam_model::{
    history::{HistoricalSeries, MarketHistory},
    world::{MixtureComponent, StepEquation, TailMixture, VariableId, World},
};

use crate::calibration::WeightedNormal;

/// The number of largest noise sources that keep their fat tails. The sum of the rest is
/// approximated as normal.
const MAX_MIXTURE_SOURCES: usize = 3;

pub struct OneStepForecaster<'a> {
    world: &'a World,
    history: &'a MarketHistory,
    id: VariableId,
    record: &'a HistoricalSeries,
    /// Those of the variable and of its contemporaneous causes, in topological order.
    equations: Vec<StepEquation<'a>>,
}

/// An independent term of a forecast's error.
#[derive(Clone, Copy)]
struct NoiseSource {
    /// The standard deviation, which is negative if the source lowers the variable.
    scale: f64,
    tails: Option<TailMixture>,
}

impl<'a> OneStepForecaster<'a> {
    pub fn new(
        world: &'a World,
        history: &'a MarketHistory,
        id: VariableId,
        record: &'a HistoricalSeries,
    ) -> Self {
        /// Relative difference up to which the fitted period replaces the nominal one, so that a
        /// trading day has its fitted length; a heuristic.
        const PERIOD_TOLERANCE: f64 = 0.1;
        let nominal_years = record.infer_period().get_years();
        let years = world[id]
            .fitted_period
            .filter(|fitted| (fitted / nominal_years - 1.0).abs() < PERIOD_TOLERANCE)
            .unwrap_or(nominal_years);
        let mut is_needed = vec![false; world.variables.len()];
        is_needed[id.0] = true;
        for &effect in world.get_topological_order().iter().rev() {
            for link in world.get_incoming_links(effect) {
                is_needed[link.cause.0] |= is_needed[effect.0] && link.count_lag_steps(years) == 0;
            }
        }
        let equations = world
            .get_topological_order()
            .iter()
            .filter(|id| is_needed[id.0])
            .map(|&id| StepEquation::new(world, id, years, 1.0));
        Self {
            world,
            history,
            id,
            record,
            equations: equations.collect(),
        }
    }

    /// Returns the `probability` quantile of the variable's value at `row`.
    pub fn forecast_quantile(&self, row: usize, probability: f64) -> f64 {
        let variable = &self.world[self.id];
        variable.clamp_value(variable.scale.to_value(
            self.compute_mean_state(row)
                + compute_mixture_quantile(self.collect_noise_sources(row), probability),
        ))
    }

    /// Returns the variable's state at `row` if no equation has noise in that step.
    fn compute_mean_state(&self, row: usize) -> f64 {
        let get_value = |id, lag_steps| self.get_past_value(id, row, lag_steps);
        let get_past_state =
            |id: VariableId, lag_steps| self.world[id].scale.to_state(get_value(id, lag_steps));
        let mut changes = vec![0.0; self.world.variables.len()];
        for equation in &self.equations {
            let get_state = |id: VariableId, lag_steps| match lag_steps {
                0 => get_past_state(id, 1) + changes[id.0],
                _ => get_past_state(id, lag_steps),
            };
            changes[equation.variable.0] =
                equation.compute_mean_change(equation.get_active_terms(get_value), get_state);
        }
        get_past_state(self.id, 1) + changes[self.id.0]
    }

    /// Returns the noise of each equation, scaled by its effect on the variable within the step.
    fn collect_noise_sources(&self, row: usize) -> Vec<NoiseSource> {
        let get_value = |id, lag_steps| self.get_past_value(id, row, lag_steps);
        let mut loadings = vec![0.0; self.world.variables.len()];
        loadings[self.id.0] = 1.0;
        let mut sources = Vec::new();
        for equation in self.equations.iter().rev() {
            let variable = &self.world[equation.variable];
            let loading = loadings[equation.variable.0];
            for term in equation.get_active_terms(get_value) {
                if term.lag_steps == 0 {
                    loadings[term.link.cause.0] +=
                        loading * (term.weights.change + term.weights.state);
                }
            }
            let factor = variable.volatility_driver.map_or(1.0, |driver| {
                driver.compute_multiplier(get_value(driver.variable, 1))
            });
            sources.push(NoiseSource {
                scale: equation.compute_noise_scale(loading * factor),
                tails: variable.tails,
            });
        }
        sources
    }

    /// Returns the latest value as of `lag_steps` rows before `row`, or the long-run value if there
    /// is none.
    fn get_past_value(&self, id: VariableId, row: usize, lag_steps: Step) -> f64 {
        let date = self.record.get_points()[row.saturating_sub(lag_steps as usize)].date;
        let latest = self
            .history
            .get_series(id)
            .and_then(|record| record.get_points_until(date).last());
        latest.map_or(self.world[id].long_run, |point| point.value)
    }
}

/// Returns the `probability` quantile of the sum of `sources`.
fn compute_mixture_quantile(mut sources: Vec<NoiseSource>, probability: f64) -> f64 {
    /// Half-width of the bisection interval; a normal's tail beyond it is below 1e-15.
    const SEARCH_STANDARD_DEVIATIONS: f64 = 8.0;
    const STANDARD_NORMAL: MixtureComponent = MixtureComponent {
        probability: 1.0,
        mean: 0.0,
        standard_deviation: 1.0,
    };
    sources.sort_by(|a, b| b.scale.abs().total_cmp(&a.scale.abs()));
    let mut components = vec![WeightedNormal {
        probability: 1.0,
        mean: 0.0,
        variance: 0.0,
    }];
    for (rank, &NoiseSource { scale, tails }) in sources.iter().enumerate() {
        let source_components = tails
            .filter(|_| rank < MAX_MIXTURE_SOURCES)
            .map_or(vec![STANDARD_NORMAL], |tails| {
                tails.compute_components().to_vec()
            });
        let convolve = |sum: WeightedNormal| {
            source_components
                .iter()
                .map(move |component| WeightedNormal {
                    probability: sum.probability * component.probability,
                    mean: sum.mean + scale * component.mean,
                    variance: sum.variance + (scale * component.standard_deviation).powi(2),
                })
        };
        components = components.into_iter().flat_map(convolve).collect();
    }
    let search_radius = components
        .iter()
        .map(|normal| normal.mean.abs() + SEARCH_STANDARD_DEVIATIONS * normal.variance.sqrt())
        .fold(0.0, f64::max);
    let compute_cdf = |x: f64| {
        components
            .iter()
            .map(|normal| {
                normal.probability
                    * 0.5
                    * libm::erfc((normal.mean - x) / (2.0 * normal.variance).sqrt())
            })
            .sum::<f64>()
    };
    bisect_root(-search_radius, search_radius, |x| {
        compute_cdf(x) >= probability
    })
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn adds_normal_sources_in_quadrature() {
        let actual = compute_mixture_quantile(
            [3.0, -4.0]
                .map(|scale| NoiseSource { scale, tails: None })
                .into(),
            0.01,
        );
        assert!((actual + 5.0 * 2.326_347_874).abs() < 1e-6, "{actual}");
    }

    #[test]
    fn mirrors_skew_under_negative_loading() {
        let crash_tails = Some(TailMixture {
            probability: 0.05,
            scale: 2.0,
            shift: -2.0,
        });
        let [low, high] = [0.01, 0.99].map(|probability| {
            compute_mixture_quantile(
                vec![NoiseSource {
                    scale: -1.0,
                    tails: crash_tails,
                }],
                probability,
            )
        });
        // scipy's quantiles of 0.95·N(−0.10526, 0.82855) + 0.05·N(2, 1.6571).
        assert!(
            (low + 2.028_737).abs() < 1e-5 && (high - 3.395_994).abs() < 1e-5,
            "{low} {high}"
        );
    }
}
