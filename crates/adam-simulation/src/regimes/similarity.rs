//! Scenario similarity, independent of scenario names, event names and dates.

use adam_model::{
    scenario::{Scenario, ShockFunction},
    world::World,
};
use serde::{Deserialize, Serialize};

/// Each shock's variable name and typical change of state from its initial value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScenarioFingerprint(Vec<(String, f64)>);

impl ScenarioFingerprint {
    pub fn from_scenario(scenario: &Scenario, world: &World) -> Self {
        /// Replaces the logarithm of zero, which JSON cannot represent.
        const MIN_STATE_CHANGE: f64 = -1e300;
        let shocks = scenario
            .events
            .iter()
            .flat_map(|event| &event.shocks)
            .map(|shock| {
                let variable = &world[shock.variable];
                let compute_state_change = |level: f64| {
                    (variable.scale.to_state(level) - variable.scale.to_state(variable.initial))
                        .max(MIN_STATE_CHANGE)
                };
                let size = match &shock.function {
                    ShockFunction::Parametric(shift, size) => {
                        compute_state_change(shift.apply_size(variable.initial, size.get_center()))
                    }
                    ShockFunction::Override(series) => series
                        .0
                        .iter()
                        .map(|point| compute_state_change(point.1))
                        .max_by(|a, b| a.abs().total_cmp(&b.abs()))
                        .unwrap_or(0.0),
                };
                (variable.name.clone(), size)
            });
        Self(shocks.collect())
    }

    /// Returns whether `other` has 75% of these shocks to within 10% of their size, or has at least
    /// half as many shocks, 75% of which are among these.
    pub fn is_similar_to(&self, other: &Self) -> bool {
        /// Relative size difference up to which two shocks match; a heuristic.
        const SIZE_TOLERANCE: f64 = 0.1;
        let is_mostly_contained = |subset: &Self, other: &Self| {
            let is_shared = |(name, size): &&(String, f64)| {
                other.0.iter().any(|(other_name, other_size)| {
                    other_name == name
                        && (size - other_size).abs()
                            <= SIZE_TOLERANCE * size.abs().max(other_size.abs())
                })
            };
            !subset.0.is_empty()
                && 4 * subset.0.iter().filter(is_shared).count() >= 3 * subset.0.len()
        };
        // A small subset of a scenario's shocks is not similar to that scenario.
        is_mostly_contained(self, other)
            || 2 * other.0.len() >= self.0.len() && is_mostly_contained(other, self)
    }
}
