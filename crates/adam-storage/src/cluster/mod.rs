//! Distributed runs: the shard file format and the Slurm client.

mod shard_file;
mod slurm;

pub use shard_file::{ShardFile, ShardLabel};
pub use slurm::{QueueStatus, SlurmClient};
