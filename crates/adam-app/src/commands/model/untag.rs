//! `model untag`: excludes a run from later training.

use adam_core::error::Error;
use adam_render::Block;
use adam_storage::lake::RunId;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    services::{risk_model::datasets::untag_run, run_index::find_run},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct UntagArgs {
    #[arg(value_name = "RUN")]
    pub run: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct UntagOutput {
    #[serde(rename = "untagged")]
    #[schemars(with = "String")]
    pub run_id: RunId,
}

pub(super) fn execute(context: &CommandContext, args: &UntagArgs) -> Result<UntagOutput, Error> {
    let run_id = find_run(&context.engine.store, &args.run)?;
    untag_run(context, &run_id)?;
    Ok(UntagOutput { run_id })
}

pub(super) fn render(UntagOutput { run_id }: &UntagOutput) -> Vec<Block> {
    vec![Block::new_text(format!(
        "Run {run_id} is excluded from later training."
    ))]
}
