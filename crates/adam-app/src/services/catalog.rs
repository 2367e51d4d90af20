//! Lists the available scenarios and world variables.

use adam_core::error::Error;
use adam_model::scenario::ScenarioMetadata;
use adam_storage::workspace::{ResourceKind, Workspace};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{engine::Engine, intent_parser, services::inputs::load_world};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ScenarioEntry {
    /// The name that commands accept.
    pub name: String,
    pub title: String,
    /// For an unreadable scenario, the error message.
    pub description: String,
}

pub struct VariableLabel {
    pub name: String,
    pub label: String,
}

pub fn list_scenarios(workspace: &Workspace) -> Vec<ScenarioEntry> {
    let load_entry = |name: String| {
        let metadata = workspace
            .load_named_resource(ResourceKind::Scenarios, &name)?
            .and_then(|source| ScenarioMetadata::from_yaml(&source.name, &source.text))
            .unwrap_or_else(|diagnostic| ScenarioMetadata {
                name: name.clone(),
                description: diagnostic.to_string(),
            });
        Some(ScenarioEntry {
            name,
            title: metadata.name,
            description: metadata.description,
        })
    };
    workspace
        .list_resource_names(ResourceKind::Scenarios)
        .into_iter()
        .filter_map(load_entry)
        .collect()
}

/// Lists the variables of the configured world. Also warms the caches that the intent parser uses.
pub fn list_variable_labels(engine: &Engine) -> Result<Vec<VariableLabel>, Error> {
    intent_parser::preload_lexicon();
    let world = load_world(engine, None)?.world;
    let labels = world.variables.into_iter().map(|variable| VariableLabel {
        name: variable.name,
        label: variable.label,
    });
    Ok(labels.collect())
}
