//! `kg drop`: removes a model's file from the workspace, and keeps its versions.

use adam_core::error::Error;
use adam_render::Block;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    options::InputFile,
    services::model_versions::{load_editable_history, save_model_history},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct DropArgs {
    #[arg(value_name = "MODEL")]
    pub name: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DropOutput {
    pub model: String,
    /// The version that was current.
    pub version: u32,
}

pub(super) fn execute(engine: &Engine, args: &DropArgs) -> Result<DropOutput, Error> {
    let mut history = load_editable_history(engine, Some(&InputFile(args.name.clone())))?;
    history.draft = None;
    save_model_history(&engine.store, &history)?;
    engine.workspace.remove_world(&args.name)?;
    Ok(DropOutput {
        model: history.name,
        version: history.current.unwrap_or_default(),
    })
}

pub(super) fn render(DropOutput { model, version }: &DropOutput) -> Vec<Block> {
    vec![Block::new_text(format!(
        "Dropped {model}. `kg export --model {model}@{version}` still exports it."
    ))]
}
