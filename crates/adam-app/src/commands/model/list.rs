//! `model list`: the risk model's versions, and the tagged datasets.

use adam_core::error::Error;
use adam_render::{
    Block, Table,
    format::{format_list, format_percent, format_thousands},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    load_default_portfolio,
    summary::{RiskModelSummary, summarize_version},
};
use crate::{
    context::CommandContext,
    services::{
        inputs::load_world,
        risk_model::{
            datasets::{TaggedDataset, load_tagged_datasets},
            registry::list_risk_versions,
            training::ensure_baseline_version,
        },
    },
    views::proposal::format_timestamp,
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ModelListOutput {
    /// Newest first.
    pub versions: Vec<RiskModelSummary>,
    #[serde(skip)]
    datasets: Vec<TaggedDataset>,
}

pub(super) fn execute(context: &CommandContext) -> Result<ModelListOutput, Error> {
    let store = &context.engine.store;
    if list_risk_versions(store)?.is_empty() {
        let world = load_world(&context.engine, None)?.world;
        ensure_baseline_version(context, &world, &load_default_portfolio(context, &world)?)?;
    }
    Ok(ModelListOutput {
        versions: list_risk_versions(store)?
            .into_iter()
            .rev()
            .map(|version| summarize_version(store, version))
            .collect::<Result<_, _>>()?,
        datasets: load_tagged_datasets(store)?,
    })
}

pub(super) fn render(output: &ModelListOutput) -> Vec<Block> {
    vec![
        render_versions(&output.versions),
        render_datasets(&output.datasets),
    ]
}

fn render_versions(versions: &[RiskModelSummary]) -> Block {
    let rows = versions.iter().map(|version| {
        let training_data = if version.lineage.is_empty() {
            "baseline years".to_owned()
        } else {
            format_list(version.lineage.iter().map(|dataset| &dataset.scenario), 1)
        };
        [
            version.id.clone(),
            version.status.to_owned(),
            training_data,
            format_timestamp(version.created),
            format_percent(version.metrics.breach_rate),
        ]
    });
    Block::Table(
        Table::new(["Version", "Status", "Trained on", "When (UTC)"])
            .with_numeric_columns(["Breaches"])
            .with_rows(rows),
    )
}

fn render_datasets(datasets: &[TaggedDataset]) -> Block {
    if datasets.is_empty() {
        return Block::new_dim_text(
            "No run is tagged. `run SCENARIO --retrain` or `model tag RUN` trains a new version.",
        );
    }
    let rows = datasets.iter().map(|dataset| {
        [
            dataset.run_id.to_string(),
            dataset.scenario.clone(),
            format_thousands(dataset.paths as u64),
        ]
    });
    Block::Table(
        Table::new(["Tagged run", "Scenario"])
            .with_numeric_columns(["Paths"])
            .with_rows(rows),
    )
}
