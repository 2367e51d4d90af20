//! Writes a design point as a BSSDS scenario.

use adam_core::{diagnostic::Diagnostic, time::format_iso};
use adam_model::{
    scenario::ScenarioSpan,
    world::{VariableId, World},
};
use adam_simulation::wsm::DesignPoint;
use serde::Serialize;

use crate::what_if::round_float_noise;

/// The scenario's path count; a heuristic trading run time against sampling error.
const SCENARIO_PATHS: u64 = 1024;

/// A scenario that observes a design point's values on the last day, so the paths to it follow the
/// world's dynamics.
pub(super) struct ObservedScenario<'a> {
    pub name: String,
    pub event_description: &'a str,
    pub span: ScenarioSpan,
    pub design_point: &'a DesignPoint,
    pub variables: &'a [VariableId],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_version: &'a str,
    scenario_metadata: Metadata<'a>,
    global_parameters: GlobalParameters,
    timeline: [Event<'a>; 1],
}

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
    description: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GlobalParameters {
    simulation_start_date: String,
    simulation_end_date: String,
    timestep: String,
    monte_carlo_runs: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(rename = "eventID")]
    event_id: &'a str,
    trigger: Trigger,
    duration: &'a str,
    event_definition: EventDefinition<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trigger {
    on_date: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventDefinition<'a> {
    description: &'a str,
    mode: &'a str,
    shock_parameters: Vec<Shock<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shock<'a> {
    variable: &'a str,
    shock_function: ShockFunction,
}

#[derive(Serialize)]
struct ShockFunction {
    absolute_value: f64,
}

impl ObservedScenario<'_> {
    pub fn to_yaml(&self, world: &World) -> Result<String, Diagnostic> {
        // A variable with zero volatility is not observed, since its causes determine it.
        let observed = self
            .variables
            .iter()
            .filter(|&&id| world[id].volatility > 0.0);
        let shocks = observed.map(|&id| Shock {
            variable: &world[id].name,
            shock_function: ShockFunction {
                absolute_value: round_float_noise(self.design_point.values[id.0]),
            },
        });
        let document = Document {
            schema_version: "bssds/1.0",
            scenario_metadata: Metadata {
                name: &self.name,
                description: format!(
                    "Found by reverse stress, {:.2} standard deviations out.",
                    self.design_point.distance
                ),
            },
            global_parameters: GlobalParameters {
                simulation_start_date: format_iso(self.span.start),
                simulation_end_date: format_iso(self.span.end),
                timestep: self.span.timestep.to_string(),
                monte_carlo_runs: SCENARIO_PATHS,
            },
            timeline: [Event {
                event_id: "Outcome",
                trigger: Trigger {
                    on_date: format_iso(self.span.end),
                },
                duration: "1D",
                event_definition: EventDefinition {
                    description: self.event_description,
                    mode: "observe",
                    shock_parameters: shocks.collect(),
                },
            }],
        };
        serde_yaml::to_string(&document).map_err(|cause| Diagnostic::new(cause.to_string()))
    }
}
