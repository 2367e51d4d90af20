//! Converts a design point to a scenario, and runs it.

use adam_core::{
    digest::{abbreviate_hash, compute_sha256},
    error::Error,
};
use adam_model::{
    scenario::ScenarioSpan,
    world::{VariableId, VariableScale, World},
};
use adam_render::format::{capitalize_first, format_list, format_market_move};
use adam_simulation::{
    reverse_explanation::{DesignPointExplainer, compute_tail_probability},
    wsm::DesignPoint,
};
use adam_storage::workspace::write_atomically;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ReverseArgs, bssds::ObservedScenario};
use crate::{
    commands::run::{self, RunArgs},
    context::CommandContext,
    options::{InputFile, ScenarioOptions},
};

/// Contribution above which a shock is named in the title; a heuristic that keeps titles short.
const MIN_TITLE_CONTRIBUTION: f64 = 0.15;

const MAX_TITLE_SHOCKS: usize = 3;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LossScenario {
    pub title: String,
    /// In standard deviations.
    pub distance: f64,
    /// The normal tail probability at `distance`.
    pub probability: f64,
    /// The value of every variable at the horizon.
    pub values: IndexMap<String, f64>,
    pub shocks: Vec<ShockContribution>,
    /// The variable labels along each causal path from a shock to the portfolio.
    #[serde(rename = "chains")]
    pub causal_paths: Vec<Vec<String>>,
    /// The path of the generated BSSDS file; `run_id` identifies its run.
    #[serde(rename = "scenario")]
    pub scenario_file: String,
    pub run_id: String,
    pub simulated_loss: f64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShockContribution {
    pub variable: String,
    pub label: String,
    pub start: f64,
    pub value: f64,
    #[serde(skip)]
    pub move_text: String,
    /// This variable's fraction of the scenario's squared distance.
    #[serde(rename = "share")]
    pub fraction: f64,
}

pub(super) struct LossScenarioRunner<'a> {
    pub args: &'a ReverseArgs,
    pub world: &'a World,
    pub explainer: DesignPointExplainer<'a>,
    pub span: ScenarioSpan,
    /// The target loss, formatted for the scenarios' names.
    pub loss_label: String,
}

impl LossScenarioRunner<'_> {
    /// Writes the scenario of `design_point` to the workspace, and stores a run of it.
    pub fn run_design_point(
        &self,
        context: &CommandContext,
        design_point: &DesignPoint,
    ) -> Result<LossScenario, Error> {
        let Self { args, world, .. } = *self;
        let variables = self.explainer.list_relevant_variables(design_point);
        let shocks: Vec<_> = variables
            .iter()
            .map(|&id| build_shock(world, id, design_point))
            .collect();
        let title = format_title(&shocks);
        let scenario = ObservedScenario {
            name: format!("Losing {}: {title}", self.loss_label),
            event_description: &title,
            span: self.span,
            design_point,
            variables: &variables,
        };
        let text = scenario.to_yaml(world)?;
        let relative_path = format!("reverse/{}.yaml", abbreviate_hash(&compute_sha256(&text)));
        let path = context.engine.workspace.get_root().join(relative_path);
        write_atomically(&path, &text, true)?;
        let scenario_file = path.display().to_string();
        let run_args = RunArgs {
            scenario_options: ScenarioOptions {
                scenarios: vec![InputFile(scenario_file.clone())],
                ..args.to_scenario_options()
            },
            portfolio: args.holdings.portfolio.clone(),
            pricing: args.holdings.pricing.clone(),
            ..RunArgs::default()
        };
        let run = run::execute_unsharded(&context.to_quiet_context(), &run_args)?;
        let names = world.variables.iter().map(|variable| variable.name.clone());
        let causal_paths = self.explainer.find_causal_paths(design_point).into_iter();
        Ok(LossScenario {
            title,
            distance: design_point.distance,
            probability: compute_tail_probability(design_point.distance),
            values: names.zip(design_point.values.iter().copied()).collect(),
            shocks,
            causal_paths: causal_paths
                .map(|ids| ids.into_iter().map(|id| world[id].label.clone()).collect())
                .collect(),
            scenario_file,
            run_id: run.summary.run_id.to_string(),
            simulated_loss: run.summary.result.portfolio.mean_loss,
        })
    }
}

fn build_shock(world: &World, id: VariableId, design_point: &DesignPoint) -> ShockContribution {
    let variable = &world[id];
    let value = design_point.values[id.0];
    ShockContribution {
        variable: variable.name.clone(),
        label: variable.label.clone(),
        start: variable.initial,
        value,
        move_text: format_market_move(
            variable.initial,
            value,
            variable.is_rate(),
            variable.scale == VariableScale::Log,
        ),
        fraction: design_point.noise_fractions[id.0],
    }
}

/// Names the main shocks. `shocks` is in descending order of contribution.
fn format_title(shocks: &[ShockContribution]) -> String {
    let main_shocks = shocks
        .iter()
        .enumerate()
        .take(MAX_TITLE_SHOCKS)
        .filter(|(rank, shock)| *rank == 0 || shock.fraction > MIN_TITLE_CONTRIBUTION);
    let descriptions = main_shocks.map(|(_, shock)| format!("{} {}", shock.label, shock.move_text));
    capitalize_first(&format_list(descriptions, MAX_TITLE_SHOCKS))
}
