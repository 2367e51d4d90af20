//! A version of the risk model, as the `model` subcommands report it.

use adam_core::error::Error;
use adam_simulation::regimes::training::ValidationMetrics;
use adam_storage::{lake::RunId, store::Store};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::services::risk_model::{
    datasets::TaggedDataset,
    registry::{RiskModelVersion, get_risk_version_status},
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RiskModelSummary {
    #[serde(rename = "version")]
    pub id: String,
    /// `current`, `baseline`, `pending_review`, `approved` or `rejected`.
    pub status: &'static str,
    pub is_baseline: bool,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
    /// The hash of the model's file.
    pub file: String,
    /// The portfolio on which the metrics were computed.
    pub portfolio: String,
    pub metrics: ValidationMetrics,
    /// The datasets that it was trained on.
    pub lineage: Vec<TrainingDataset>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrainingDataset {
    #[schemars(with = "String")]
    pub run_id: RunId,
    pub scenario: String,
    #[serde(rename = "paths")]
    pub path_count: usize,
    /// The hash of the run's files.
    pub hash: String,
}

impl From<TaggedDataset> for TrainingDataset {
    fn from(dataset: TaggedDataset) -> Self {
        Self {
            run_id: dataset.run_id,
            scenario: dataset.scenario,
            path_count: dataset.paths,
            hash: dataset.hash,
        }
    }
}

pub(super) fn summarize_version(
    store: &Store,
    version: RiskModelVersion,
) -> Result<RiskModelSummary, Error> {
    Ok(RiskModelSummary {
        id: version.format_id(),
        status: get_risk_version_status(store, &version)?,
        is_baseline: version.is_baseline,
        created: version.created,
        file: version.file,
        portfolio: version.portfolio,
        metrics: version.metrics,
        lineage: version.lineage.into_iter().map(Into::into).collect(),
    })
}
