//! Builds the thread pools that simulations run on.

use adam_core::{error::Error, limits};
use adam_storage::workspace::Workspace;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Builds a pool of `threads` threads, or of one per core if `threads` is 0.
pub(crate) fn build_thread_pool(threads: u64) -> Result<ThreadPool, Error> {
    limits::THREADS.check_amount(threads)?;
    ThreadPoolBuilder::new()
        .num_threads(threads as usize)
        .build()
        .map_err(|cause| Error::from_cause("threads could not be started", cause))
}

/// Builds a pool of the size that `run.threads` configures.
pub(crate) fn build_configured_thread_pool(workspace: &Workspace) -> Result<ThreadPool, Error> {
    build_thread_pool(workspace.load_config()?.run.threads)
}
