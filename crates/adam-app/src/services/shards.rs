//! Simulates one shard of a run, and writes shard files.

use std::path::{Path, PathBuf};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
};
use adam_import::files::expand_home;
use adam_render::{
    Block,
    format::{format_bytes, format_count, format_thousands},
};
use adam_simulation::wsm::Shard;
use adam_storage::cluster::{ShardFile, ShardLabel};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    context::CommandContext,
    options::ComputeOptions,
    services::{experiment::Experiment, thread_pool::build_thread_pool},
};

/// A shard file that a command wrote.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShardOutput {
    pub file: PathBuf,
    pub shard: Shard,
    /// The index of the shard's first path in the run.
    pub first_path: u64,
    #[serde(rename = "paths")]
    pub path_count: u64,
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    #[serde(skip)]
    run_path_count: u64,
}

impl ShardOutput {
    pub(crate) fn render_blocks(&self) -> Vec<Block> {
        vec![Block::new_text(format!(
            "Wrote shard {}, {} of {}, to {} ({}).",
            self.shard,
            format_thousands(self.path_count),
            format_count(self.run_path_count, "path"),
            self.file.display(),
            format_bytes(self.byte_count)
        ))]
    }
}

/// Simulates one shard and writes it to a file. Reads neither the store nor the configuration,
/// which a compute node may not have.
pub(crate) fn simulate_shard(
    context: &CommandContext,
    experiment: Experiment,
    shard: Shard,
    compute: &ComputeOptions,
) -> Result<ShardOutput, Error> {
    let label = ShardLabel::new(&experiment.bundle, shard);
    let output = compute
        .out
        .as_ref()
        .map_or_else(|| PathBuf::from("."), |output| expand_home(&output.0));
    let path = resolve_shard_path(&output, &label)?;
    let path_range = shard.get_path_range(label.path_count);
    let stage = context.start_stage(format!(
        "Simulating {}",
        format_count(path_range.end - path_range.start, "path")
    ));
    let accumulator = build_thread_pool(compute.threads.unwrap_or(0))?.install(|| {
        experiment.create_simulation().simulate_shard(
            label.path_count,
            shard,
            &experiment.exposure,
            &stage,
        )
    })?;
    let bundle = (shard.number == 1).then_some(experiment.bundle);
    write_shard(
        &ShardFile {
            label,
            bundle,
            accumulator,
        },
        &path,
    )
}

pub(crate) fn to_file_location(path: &Path) -> SourceLocation {
    SourceLocation::from_file(&path.display().to_string())
}

/// Returns the shard's output path. Fails before the simulation if its directory is not writable.
pub(crate) fn resolve_shard_path(output: &Path, label: &ShardLabel) -> Result<PathBuf, Diagnostic> {
    let is_directory = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path = if is_directory {
        output.join(label.format_file_name())
    } else {
        output.to_owned()
    };
    let directory = Path::new(".").join(path.parent().unwrap_or(output));
    match std::fs::create_dir_all(&directory).and_then(|()| tempfile::tempfile_in(&directory)) {
        Ok(_) => Ok(path),
        Err(cause) => Err(to_file_location(output)
            .build_diagnostic(format!(
                "the shard's output directory is not writable: {cause}"
            ))
            .with_hint("Choose another path with --out.")),
    }
}

pub(crate) fn write_shard(shard_file: &ShardFile, path: &Path) -> Result<ShardOutput, Error> {
    let byte_count = shard_file.write_file(path)?;
    let ShardLabel {
        shard, path_count, ..
    } = &shard_file.label;
    let path_range = shard.get_path_range(*path_count);
    Ok(ShardOutput {
        file: path.to_owned(),
        shard: *shard,
        first_path: path_range.start,
        path_count: path_range.end - path_range.start,
        byte_count,
        run_path_count: *path_count,
    })
}
