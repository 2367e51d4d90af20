//! Explains a reverse stress test's design points: their probability, the variables that matter,
//! and the causal paths by which those variables reach the portfolio.

use std::f64::consts::SQRT_2;

use adam_model::{
    causal::transmission::trace_transmission_paths,
    scenario::EventMode,
    world::{VariableId, World},
};
use adam_portfolio::Exposure;
use indexmap::{IndexMap, IndexSet};

use crate::wsm::DesignPoint;

/// Variables that contribute a smaller fraction of a design point's squared distance are not
/// reported; a heuristic.
const MIN_CONTRIBUTION: f64 = 0.01;

/// Contribution above which a shock's causal paths, or one such path, are listed; a heuristic.
const MIN_PATH_CONTRIBUTION: f64 = 0.1;

/// Most exposed variables reported; a heuristic that bounds the scenario's size.
const MAX_EXPOSED_VARIABLES: usize = 50;

// Bounds on the search for causal paths; heuristics that keep the list short.
const MAX_PATH_ORIGINS: usize = 3;
const MAX_PATH_TARGETS: usize = 6;
const MAX_PATHS_PER_ORIGIN: usize = 2;

pub struct DesignPointExplainer<'a> {
    world: &'a World,
    /// The outcome with no noise, from which moves are measured.
    baseline: &'a DesignPoint,
    /// The variables that the holdings are exposed to, largest exposure first.
    exposed_variables: Vec<VariableId>,
}

/// Returns the probability that a standard normal variable exceeds `distance`.
pub fn compute_tail_probability(distance: f64) -> f64 {
    libm::erfc(distance / SQRT_2) / 2.0
}

impl<'a> DesignPointExplainer<'a> {
    pub fn new(world: &'a World, exposure: &Exposure, baseline: &'a DesignPoint) -> Self {
        Self {
            world,
            baseline,
            exposed_variables: list_exposed_variables(exposure),
        }
    }

    /// Returns the variables that contribute to `design_point` or that the holdings are exposed to,
    /// largest contribution first.
    pub fn list_relevant_variables(&self, design_point: &DesignPoint) -> Vec<VariableId> {
        let contributions = &design_point.noise_fractions;
        let mut ids: Vec<VariableId> = self
            .world
            .iter_ids()
            .filter(|id| {
                contributions[id.0] >= MIN_CONTRIBUTION || self.exposed_variables.contains(id)
            })
            .collect();
        ids.sort_by(|a, b| contributions[b.0].total_cmp(&contributions[a.0]));
        ids
    }

    /// Returns the strongest causal paths from each main shock to the exposed variables.
    pub fn find_causal_paths(&self, design_point: &DesignPoint) -> Vec<Vec<VariableId>> {
        let world = self.world;
        let get_state =
            |id: VariableId, point: &DesignPoint| world[id].scale.to_state(point.values[id.0]);
        let moves: Vec<f64> = world
            .iter_ids()
            .map(|id| get_state(id, design_point) - get_state(id, self.baseline))
            .collect();
        let targets = &self.exposed_variables[..self.exposed_variables.len().min(MAX_PATH_TARGETS)];
        let find_paths_from = |origin: VariableId| {
            let interventions: Vec<_> = world
                .iter_ids()
                .map(|id| (id == origin).then_some(("", EventMode::Intervene)))
                .collect();
            trace_transmission_paths(world, &interventions, &moves, targets)
                .into_iter()
                .filter(|path| path.variables.len() > 1 && path.fraction > MIN_PATH_CONTRIBUTION)
                .take(MAX_PATHS_PER_ORIGIN)
                .map(|path| {
                    path.variables
                        .iter()
                        .filter_map(|name| world.lookup_variable(name))
                        .collect()
                })
        };
        self.list_relevant_variables(design_point)
            .into_iter()
            .take(MAX_PATH_ORIGINS)
            .filter(|id| design_point.noise_fractions[id.0] > MIN_PATH_CONTRIBUTION)
            .flat_map(find_paths_from)
            .collect()
    }
}

fn list_exposed_variables(exposure: &Exposure) -> Vec<VariableId> {
    let mut sizes: IndexMap<VariableId, f64> = IndexMap::new();
    for position in exposure.get_positions().iter().flatten() {
        position.variable.inspect(|&id| {
            *sizes.entry(id).or_default() += position
                .get_weights()
                .iter()
                .map(|entry| entry.weight.abs())
                .sum::<f64>()
        });
    }
    sizes.sort_by(|_, a, _, b| b.total_cmp(a));
    sizes
        .into_keys()
        .chain(exposure.iter_variables())
        .collect::<IndexSet<_>>()
        .into_iter()
        .take(MAX_EXPOSED_VARIABLES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_probability_matches_the_normal_table() {
        assert_eq!(compute_tail_probability(0.0), 0.5);
        assert!((compute_tail_probability(3.0) - 0.001_349_9).abs() < 1e-7);
    }
}
