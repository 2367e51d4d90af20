//! `prune`: deletes archived paths, which can be regenerated, and unused samples.

use adam_core::error::Error;
use adam_render::{
    Block,
    format::{format_bytes, format_count},
};
use adam_storage::lake::RunId;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{
        cleanup::index_orphaned_runs,
        lifecycle::samples::delete_samples,
        risk_model::datasets::list_training_runs,
        run_index::{find_run, list_recent_runs},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PruneArgs {
    /// Only these runs [default: all]
    #[arg(value_name = "RUN", conflicts_with = "keep")]
    #[serde(default)]
    pub runs: Vec<String>,
    /// Keep the paths of the newest N runs
    #[arg(long, value_name = "N")]
    pub keep: Option<usize>,
    /// Report what would be deleted, without deleting it
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

impl CommandArgs for PruneArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PruneOutput {
    /// The runs whose paths were deleted, or would be in a dry run.
    #[serde(rename = "runs")]
    pub pruned_runs: Vec<RunId>,
    /// The runs whose paths are training data for the risk model.
    #[serde(rename = "kept")]
    pub retained_runs: Vec<RunId>,
    #[serde(rename = "samples")]
    pub deleted_sample_count: usize,
    #[serde(rename = "bytes")]
    pub freed_bytes: u64,
    #[serde(rename = "dryRun")]
    pub is_dry_run: bool,
}

impl CommandOutput for PruneOutput {}

pub(crate) fn execute(context: &CommandContext, args: PruneArgs) -> Result<PruneOutput, Error> {
    let store = &context.engine.store;
    let lake = &context.engine.lake;
    let mut runs: Vec<RunId> = args
        .runs
        .iter()
        .map(|name| find_run(store, name))
        .collect::<Result<_, _>>()?;
    let mut deleted_sample_count = 0;
    if !args.dry_run {
        lake.remove_stale_staging()?;
        index_orphaned_runs(context)?;
        deleted_sample_count = delete_samples(&context.engine, |_| true)?;
    }
    if runs.is_empty() {
        runs.extend(
            list_recent_runs(store, usize::MAX)?
                .into_iter()
                .skip(args.keep.unwrap_or(0))
                .map(|entry| entry.run_id),
        );
    }
    let training_runs = list_training_runs(store)?;
    let retained_runs: Vec<RunId> = runs
        .extract_if(.., |run| training_runs.contains(run))
        .collect();
    let mut pruned_runs = Vec::new();
    let mut freed_bytes = 0;
    for run in runs {
        let Some(size_bytes) = lake.get_paths_size(&run) else {
            continue;
        };
        context.check_cancelled()?;
        if !args.dry_run {
            lake.delete_paths(&run)?;
        }
        pruned_runs.push(run);
        freed_bytes += size_bytes;
    }
    Ok(PruneOutput {
        pruned_runs,
        retained_runs,
        deleted_sample_count,
        freed_bytes,
        is_dry_run: args.dry_run,
    })
}

pub fn render(output: &PruneOutput) -> Vec<Block> {
    let size = format_bytes(output.freed_bytes);
    let count = format_count(output.pruned_runs.len() as u64, "run");
    let text = match (output.pruned_runs.is_empty(), output.is_dry_run) {
        (true, _) => "There are no archived paths to delete.".to_owned(),
        (false, true) => format!("This would free {size}, the archived paths of {count}."),
        (false, false) => format!(
            "Freed {size}, the archived paths of {count}. Results and inputs stay, and export \
             regenerates any path."
        ),
    };
    let mut blocks = vec![Block::new_text(text)];
    if !output.retained_runs.is_empty() {
        blocks.push(Block::new_dim_text(format!(
            "The paths of {} are kept as training data for the risk model.",
            format_count(output.retained_runs.len() as u64, "run")
        )));
    }
    if output.deleted_sample_count > 0 {
        blocks.push(Block::new_text(format!(
            "Deleted {} that no proposal needs.",
            format_count(output.deleted_sample_count as u64, "sample")
        )));
    }
    blocks
}
