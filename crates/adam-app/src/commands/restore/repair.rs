//! `restore --repair`: recovery of a corrupt workspace without a backup.

use std::path::PathBuf;

use adam_core::error::Error;
use adam_governance::audit::PendingAuditEntry;
use adam_render::{
    Block,
    format::{format_count, format_list, format_thousands},
};
use adam_storage::{lake::RunId, store::RecoverySummary};
use schemars::JsonSchema;
use serde::Serialize;

use super::replace_store;
use crate::{
    context::CommandContext,
    services::{
        cleanup::index_orphaned_runs,
        tokens::revoke_matching_tokens,
        traces::simulate_traces,
        transaction::{get_actor, run_transaction},
    },
};

#[derive(Serialize, JsonSchema)]
pub struct RepairOutput {
    /// Null if the store was intact.
    pub store: Option<StoreRepairReport>,
    #[serde(rename = "mended")]
    pub repaired_runs: Vec<RunId>,
    #[serde(rename = "beyondRepair")]
    pub unrepairable_runs: Vec<RunId>,
    #[serde(skip)]
    run_repairs: Vec<RunRepair>,
}

#[derive(Serialize, JsonSchema)]
pub struct StoreRepairReport {
    #[serde(flatten)]
    pub commits: RecoverySummary,
    #[serde(rename = "revoked")]
    pub revoked_owners: Vec<String>,
    /// The directory to which the corrupt files were moved.
    #[serde(rename = "replaced")]
    pub previous_directory: Option<PathBuf>,
}

/// An attempt to repair a corrupt run.
struct RunRepair {
    run: RunId,
    /// A description of the repairs.
    result: Result<String, Error>,
}

pub(super) fn execute(context: &CommandContext) -> Result<RepairOutput, Error> {
    let is_corrupt = context.engine.store.verify_integrity()?.is_none();
    let store = is_corrupt.then(|| recover_store(context)).transpose()?;
    // Reported immediately, since the remaining steps may fail.
    for block in store.iter().flat_map(StoreRepairReport::render_blocks) {
        context.emit_notice(block);
    }
    let mut output = RepairOutput {
        store,
        repaired_runs: Vec::new(),
        unrepairable_runs: Vec::new(),
        run_repairs: Vec::new(),
    };
    for run in context.engine.lake.list_runs()? {
        context.check_cancelled()?;
        let Some(result) = repair_run(context, &run).transpose() else {
            continue;
        };
        if result.is_ok() {
            output.repaired_runs.push(run.clone());
        } else {
            context.check_cancelled()?;
            output.unrepairable_runs.push(run.clone());
        }
        output.run_repairs.push(RunRepair { run, result });
    }
    index_orphaned_runs(&context.to_quiet_context())?;
    Ok(output)
}

pub(super) fn render(output: &RepairOutput) -> Vec<Block> {
    let mut blocks =
        Vec::from_iter(
            output
                .run_repairs
                .iter()
                .map(|RunRepair { run, result }| match result {
                    Ok(description) => Block::new_text(format!("Run {run}: {description}.")),
                    Err(error) => {
                        Block::new_warning(format!("Run {run} cannot be repaired. {error}"))
                    }
                }),
        );
    let conclusion = if output.store.is_none() && output.run_repairs.is_empty() {
        "The store and the runs are intact."
    } else if output.unrepairable_runs.is_empty() {
        "The workspace can be used again."
    } else {
        "The rest of the workspace can be used."
    };
    blocks.push(Block::new_text(conclusion));
    blocks
}

fn recover_store(context: &CommandContext) -> Result<StoreRepairReport, Error> {
    let replacement = context.engine.workspace.begin_replacement()?;
    let replaced = replace_store(context, replacement, |staged, _| {
        let commits = context.engine.store.recover_into(&staged.engine.store)?;
        let revoked = revoke_matching_tokens(staged, "A revocation may have been lost", |_| {
            commits.lost_count != Some(0)
        })?;
        let audit_entry = PendingAuditEntry::new(
            get_actor(&context.engine),
            "store.repaired",
            "store",
            describe_recovery(commits),
        );
        run_transaction(staged, |transaction| {
            transaction.append_audit_entry(audit_entry.clone())
        })?;
        Ok(StoreRepairReport {
            commits,
            revoked_owners: revoked,
            previous_directory: None,
        })
    })?;
    Ok(StoreRepairReport {
        previous_directory: replaced.previous_directory,
        ..replaced.output
    })
}

/// Repairs the files of `run`. Returns a description of the repairs, or `None` if none was
/// needed.
fn repair_run(context: &CommandContext, run: &RunId) -> Result<Option<String>, Error> {
    let lake = &context.engine.lake;
    let metadata = lake.read_metadata(run)?;
    let mut repairs = Vec::new();
    if lake.check_traces(&metadata).is_err() {
        lake.replace_traces(&metadata, &simulate_traces(context, &metadata)?)?;
        repairs.push("its summary was re-simulated");
    }
    if lake.count_archived_rows(run).is_err() {
        lake.delete_paths(run)?;
        repairs.push("its corrupt paths were deleted, and export regenerates them");
    }
    Ok((!repairs.is_empty()).then(|| repairs.join("; ")))
}

fn describe_recovery(
    RecoverySummary {
        recovered_count: saved,
        lost_count: lost,
    }: RecoverySummary,
) -> String {
    let saved = format_count(saved, "change");
    match lost {
        Some(0) => format!("Recovered all of the store's {saved}"),
        Some(lost) => format!(
            "Recovered the store's first {saved}, and lost the last {}",
            format_thousands(lost)
        ),
        None => format!("Recovered the store's first {saved}; the number lost is unknown"),
    }
}

impl StoreRepairReport {
    fn render_blocks(&self) -> impl Iterator<Item = Block> {
        let location_block = self.previous_directory.as_ref().map(|directory| {
            Block::new_text(format!("The corrupt files are in {}.", directory.display()))
        });
        let revoked = (!self.revoked_owners.is_empty()).then(|| {
            Block::new_warning(format!(
                "The tokens of {} are revoked, in case a revocation was lost.",
                format_list(&self.revoked_owners, 10)
            ))
        });
        [
            Some(Block::new_text(describe_recovery(self.commits) + ".")),
            location_block,
            revoked,
        ]
        .into_iter()
        .flatten()
    }
}
