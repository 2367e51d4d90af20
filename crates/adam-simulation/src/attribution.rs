//! Attributes a scenario's mean loss at one step to its events, variables and positions.
//!
//! Every subset of the events is simulated on the same random numbers, so differences between
//! subsets are due to the events alone.

use std::fmt;

use adam_core::{
    diagnostic::Diagnostics,
    error::Error,
    progress::{Progress, ScaledProgress},
    time::Step,
};
use adam_model::{causal::attribution::ShapleyGame, scenario::Scenario, world::World};
use adam_portfolio::{Exposure, Portfolio};
use indexmap::IndexMap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::wsm::{Simulation, SimulationPlan, StepMeans};

/// Three decompositions of the mean loss in excess of the baseline. Each sums to `total`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LossAttribution {
    /// The mean loss minus `baseline`.
    pub total: f64,
    /// The mean loss with no events.
    pub baseline: f64,
    #[schemars(with = "String")]
    pub method: ShapleyMethod,
    pub by_event: IndexMap<String, f64>,
    pub by_variable: IndexMap<String, f64>,
    pub by_position: IndexMap<String, f64>,
}

/// How the events' Shapley values were computed. Serializes as its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapleyMethod {
    Exact,
    Sampled { permutation_count: usize },
}

impl fmt::Display for ShapleyMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact => f.write_str("exact Shapley values"),
            Self::Sampled { permutation_count } => {
                write!(
                    f,
                    "Shapley values from {permutation_count} sampled orders of the events"
                )
            }
        }
    }
}

impl Serialize for ShapleyMethod {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The parameters for simulating a run's first paths again, up to `step`.
pub struct Resimulation<'a> {
    pub world: &'a World,
    pub scenario: &'a Scenario,
    pub portfolio: &'a Portfolio,
    pub exposure: Exposure,
    pub seed: u64,
    pub step: Step,
    pub path_count: u64,
}

/// A variation of a run with events or links removed.
pub struct Counterfactual {
    /// The run's world, without the removed links.
    pub world: World,
    /// Whether each of the scenario's events is included.
    pub event_mask: Vec<bool>,
}

struct HoldingLoss<'a> {
    name: &'a str,
    /// The holding's primary variable, or `None` for cash.
    variable: Option<&'a str>,
    loss: f64,
}

impl Resimulation<'_> {
    pub fn attribute_loss(&self, progress: &dyn Progress) -> Result<LossAttribution, Error> {
        let game = ShapleyGame::new(self.scenario.events.len());
        let coalitions: Vec<&[bool]> = game.iter_coalitions().collect();
        let progress = ScaledProgress(progress, 1.0 / coalitions.len() as f64);
        let means: Vec<StepMeans> = coalitions
            .par_iter()
            .map(|event_mask| self.simulate_subset(self.world, event_mask, &progress))
            .collect::<Result<_, _>>()?;
        // The empty coalition is first and the grand one second. With no events they coincide.
        let baseline = &means[0];
        let stressed = means.get(1).unwrap_or(baseline);
        let total = stressed.loss - baseline.loss;

        let coalition_losses: Vec<f64> = means.iter().map(|means| means.loss).collect();
        let event_ids = self.scenario.events.iter().map(|event| event.id.as_str());
        let event_losses = event_ids.zip(game.compute_shapley_values(&coalition_losses));
        let holdings = self.compute_holding_losses(stressed, baseline);
        let variable_losses = holdings
            .iter()
            .filter_map(|holding| Some((holding.variable?, holding.loss)));
        let position_losses = holdings.iter().map(|holding| (holding.name, holding.loss));
        Ok(LossAttribution {
            total,
            baseline: baseline.loss,
            method: game
                .get_sample_count()
                .map_or(ShapleyMethod::Exact, |permutation_count| {
                    ShapleyMethod::Sampled { permutation_count }
                }),
            by_event: aggregate_to_total(total, event_losses),
            by_variable: aggregate_to_total(total, variable_losses),
            by_position: aggregate_to_total(total, position_losses),
        })
    }

    /// Returns the mean loss of `counterfactual` in excess of its own baseline.
    pub fn compute_counterfactual_loss(
        &self,
        counterfactual: &Counterfactual,
        progress: &dyn Progress,
    ) -> Result<f64, Error> {
        let Counterfactual { world, event_mask } = counterfactual;
        let progress = ScaledProgress(progress, 0.5);
        let stressed = self.simulate_subset(world, event_mask, &progress)?;
        let baseline = self.simulate_subset(world, &vec![false; event_mask.len()], &progress)?;
        Ok(stressed.loss - baseline.loss)
    }

    fn simulate_subset(
        &self,
        world: &World,
        event_mask: &[bool],
        progress: &dyn Progress,
    ) -> Result<StepMeans, Error> {
        let scenario = self.scenario.select_events(event_mask);
        let mut diagnostics = Diagnostics::default();
        let plan = SimulationPlan::compile_scenario(world, &scenario, &mut diagnostics)
            .ok_or(diagnostics.errors)?;
        let simulation = Simulation::new(&plan, self.seed);
        Ok(simulation.compute_step_means(self.step, self.path_count, &self.exposure, progress)?)
    }

    /// Returns each priced holding's loss in excess of `baseline`. The pooled idiosyncratic risk has
    /// a mean near zero, which is allocated to the pooled holdings by size.
    fn compute_holding_losses(
        &self,
        stressed: &StepMeans,
        baseline: &StepMeans,
    ) -> Vec<HoldingLoss<'_>> {
        let terms: Vec<f64> = std::iter::zip(&stressed.terms, &baseline.terms)
            .map(|(stressed_term, baseline_term)| stressed_term - baseline_term)
            .collect();
        let iter_priced = || {
            std::iter::zip(&self.portfolio.holdings, self.exposure.get_positions())
                .filter_map(|(holding, position)| Some((holding, position.as_ref().ok()?)))
        };
        let pooled_size: f64 = iter_priced()
            .filter(|(_, position)| position.is_pooled)
            .map(|(holding, _)| holding.get_size())
            .sum();
        let systematic_loss: f64 = iter_priced()
            .map(|(_, position)| position.compute_mean_loss(&terms))
            .sum();
        let residual = stressed.loss - baseline.loss - systematic_loss;
        let losses = iter_priced().map(|(holding, position)| {
            let residual_part = if position.is_pooled && pooled_size > 0.0 {
                residual * holding.get_size() / pooled_size
            } else {
                0.0
            };
            HoldingLoss {
                name: &holding.name,
                variable: position.variable.map(|id| self.world[id].name.as_str()),
                loss: position.compute_mean_loss(&terms) + residual_part,
            }
        });
        losses.collect()
    }
}

/// Sums `entries` by name, and adds the rounding error to the largest sum so that the sums add up
/// to `total`.
fn aggregate_to_total<'a>(
    total: f64,
    entries: impl Iterator<Item = (&'a str, f64)>,
) -> IndexMap<String, f64> {
    let mut sums: IndexMap<String, f64> = IndexMap::new();
    for (name, loss) in entries {
        *sums.entry(name.to_owned()).or_default() += loss;
    }
    let rounding_error = total - sums.values().sum::<f64>();
    debug_assert!(
        rounding_error.abs() <= 1e-2 + 1e-3 * sums.values().map(|part| part.abs()).sum::<f64>()
    );
    if let Some(largest) = sums.values_mut().max_by(|a, b| a.abs().total_cmp(&b.abs())) {
        *largest += rounding_error;
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_the_rounding_error_to_the_sum_of_largest_magnitude() {
        let entries = [("oil", 100.0), ("gold", -512.0), ("oil", 28.0)];
        let sums = aggregate_to_total(-383.75, entries.into_iter());
        assert_eq!(
            Vec::from_iter(sums),
            [("oil".to_owned(), 128.0), ("gold".to_owned(), -511.75)]
        );
    }
}
