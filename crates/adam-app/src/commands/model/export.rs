//! `model export`: writes a version of the risk model to a JSON file.

use std::path::PathBuf;

use adam_core::error::Error;
use adam_import::files::expand_home;
use adam_render::Block;
use adam_simulation::regimes::RegimeModel;
use adam_storage::workspace::write_atomically;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    options::OutputFile,
    services::risk_model::{
        datasets::TaggedDataset,
        registry::{find_risk_version, load_risk_model},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ModelExportArgs {
    #[arg(value_name = "VERSION")]
    pub version: String,
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: OutputFile,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelExportOutput {
    pub file: PathBuf,
    #[serde(skip)]
    version_id: String,
}

/// The content of an exported file.
#[derive(Serialize, Deserialize)]
pub(super) struct ExportedRiskModel {
    pub lineage: Vec<TaggedDataset>,
    pub model: RegimeModel,
}

pub(super) fn execute(engine: &Engine, args: &ModelExportArgs) -> Result<ModelExportOutput, Error> {
    let version = find_risk_version(&engine.store, &args.version)?;
    let version_id = version.format_id();
    let exported = ExportedRiskModel {
        model: load_risk_model(&engine.workspace, &version)?,
        lineage: version.lineage,
    };
    let text = serde_json::to_string(&exported)
        .map_err(|cause| Error::from_cause("the model could not be serialized", cause))?;
    let file = expand_home(&args.file.0);
    write_atomically(&file, &text, true)?;
    Ok(ModelExportOutput { file, version_id })
}

pub(super) fn render(output: &ModelExportOutput) -> Vec<Block> {
    let text = format!("Wrote {} to {}.", output.version_id, output.file.display());
    vec![Block::new_text(text)]
}
