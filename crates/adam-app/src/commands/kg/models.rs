//! `kg models`: lists the workspace's causal models.

use adam_core::error::Error;
use adam_render::{Block, Table, format::format_thousands};
use adam_storage::workspace::ResourceKind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    engine::Engine,
    services::{causal_models::parse_causal_model, model_versions::has_draft},
};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelSummary {
    pub name: String,
    /// The model's label, or the error if it cannot be parsed.
    pub label: String,
    #[serde(rename = "variables")]
    pub variable_count: Option<usize>,
    #[serde(rename = "links")]
    pub link_count: Option<usize>,
    #[serde(rename = "simulates")]
    pub is_simulatable: bool,
    #[serde(rename = "draft")]
    pub has_draft: bool,
}

pub(super) fn execute(engine: &Engine) -> Result<Vec<ModelSummary>, Error> {
    let summarize_model = |name: String| {
        let model = parse_causal_model(
            &engine
                .workspace
                .load_resource(ResourceKind::Worlds, &name)?,
        );
        let valid_model = model.as_ref().ok();
        Ok(ModelSummary {
            variable_count: valid_model.map(|model| model.variables.len()),
            link_count: valid_model.map(|model| model.links.len()),
            is_simulatable: valid_model.is_some_and(|model| model.has_parameters()),
            has_draft: has_draft(&engine.store, &name)?,
            label: model.map_or_else(|error| error.to_string(), |model| model.label),
            name,
        })
    };
    let names = engine.workspace.list_resource_names(ResourceKind::Worlds);
    names.into_iter().map(summarize_model).collect()
}

pub(super) fn render(models: &[ModelSummary]) -> Vec<Block> {
    let table = Table::new(["Model", ""])
        .with_numeric_columns(["Variables", "Links"])
        .with_text_columns([""])
        .with_rows(models.iter().map(format_row));
    vec![Block::Table(table)]
}

fn format_row(model: &ModelSummary) -> [String; 5] {
    let format_size =
        |count: Option<usize>| count.map_or("-".to_owned(), |count| format_thousands(count as u64));
    let label = if model.label == model.name {
        ""
    } else {
        &model.label
    };
    let notes: Vec<&str> = [
        model.is_simulatable.then_some("simulates"),
        model.has_draft.then_some("has a draft"),
    ]
    .into_iter()
    .flatten()
    .collect();
    [
        model.name.clone(),
        label.to_owned(),
        format_size(model.variable_count),
        format_size(model.link_count),
        notes.join(", "),
    ]
}
