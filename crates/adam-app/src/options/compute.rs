//! The arguments of `bundle`, `replay`, `merge` and `batch`.

use adam_core::number::parse_count;
use adam_simulation::wsm::Shard;
use clap::{Args, ValueEnum, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::file::OutputFile;

/// Where a run's paths are simulated, which never changes the result.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ComputeOptions {
    /// The number of threads, which never changes the result [default: every core]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub threads: Option<u64>,
    /// Simulate only this shard of the paths, as 3/16, into a file for `merge`
    #[arg(long, value_name = "I/N", conflicts_with = "on")]
    #[schemars(with = "Option<String>")]
    pub shard: Option<Shard>,
    /// The shard's file, or a directory for it [default: the working directory]
    #[arg(long, value_name = "FILE", requires = "shard", value_hint = ValueHint::FilePath)]
    pub out: Option<OutputFile>,
    /// Distribute the paths over a cluster
    #[arg(long, value_enum, value_name = "SCHEDULER")]
    pub on: Option<ClusterScheduler>,
    /// The number of cluster tasks [default: one per minute of work, from 4 to 1,000]
    #[arg(long, value_name = "N", requires = "on", value_parser = clap::value_parser!(u64).range(1..))]
    pub shards: Option<u64>,
    /// An option for sbatch, as --sbatch=--partition=risk; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        requires = "on",
        allow_hyphen_values = true
    )]
    #[serde(default)]
    pub sbatch: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ClusterScheduler {
    Slurm,
}

impl ComputeOptions {
    /// Returns whether the options write a shard file or submit cluster jobs.
    pub fn has_external_effects(&self) -> bool {
        self.shard.is_some() || self.on.is_some()
    }
}
