//! Removes stale files, and indexes the runs that an interrupted process left unindexed.

use std::collections::HashSet;

use adam_core::error::Error;
use adam_render::Block;
use adam_storage::lake::RunId;

use crate::{
    context::CommandContext,
    engine::Engine,
    services::{
        lifecycle::samples::delete_expired_samples,
        run_index::{index_run, list_recent_runs},
    },
};

/// Removes expired samples, and the drafts of runs that were killed. No command depends on it.
pub(crate) fn remove_stale_files(engine: &Engine) {
    if engine.workspace.is_open()
        && let Err(error) = delete_expired_samples(engine).and(engine.lake.remove_stale_staging())
    {
        tracing::warn!(%error, "stale files were not removed");
    }
}

/// Indexes complete runs that are missing from the index, as when a process was killed between
/// publishing and indexing.
pub(crate) fn index_orphaned_runs(context: &CommandContext) -> Result<(), Error> {
    let indexed: HashSet<RunId> = list_recent_runs(&context.engine.store, usize::MAX)?
        .into_iter()
        .map(|entry| entry.run_id)
        .collect();
    for run in context
        .engine
        .lake
        .list_runs()?
        .into_iter()
        .filter(|run| !indexed.contains(run))
    {
        match context.engine.lake.read_metadata(&run) {
            Ok(metadata) => {
                index_run(&context.engine.store, &metadata, None)?;
                context.emit_notice(Block::new_dim_text(format!(
                    "Run {run} was in the lake but missing from the index, and has been indexed."
                )));
            }
            Err(error) => context.emit_notice(Block::new_warning(error)),
        }
    }
    Ok(())
}
