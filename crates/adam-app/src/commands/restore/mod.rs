//! `restore`: replaces the workspace with a backup, or repairs it without one.

pub mod from_backup;
pub mod repair;

use std::path::{Path, PathBuf};

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_import::files::expand_home;
use adam_render::Block;
use adam_storage::{store::Store, workspace::WorkspaceReplacement};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::Caller,
    options::InputFile,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct RestoreArgs {
    /// A file that `backup` wrote
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath, required_unless_present = "repair")]
    pub file: Option<InputFile>,
    /// Without a backup: recover the readable part of a corrupt store, and re-simulate corrupt runs
    #[arg(long, conflicts_with = "file")]
    #[serde(default)]
    pub repair: bool,
}

impl CommandArgs for RestoreArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Approve
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RestoreOutput {
    Restored(from_backup::RestoredBackup),
    Repaired(repair::RepairOutput),
}

impl CommandOutput for RestoreOutput {}

pub(crate) fn execute(context: &CommandContext, args: RestoreArgs) -> Result<RestoreOutput, Error> {
    if context.engine.caller != Caller::Script {
        return Err(
            Diagnostic::new("a workspace cannot be restored while it is open")
                .with_hint("Close the chat, and run `adam restore` in a shell.")
                .into(),
        );
    }
    match &args.file {
        Some(file) => {
            from_backup::execute(context, &expand_home(&file.0)).map(RestoreOutput::Restored)
        }
        None => repair::execute(context).map(RestoreOutput::Repaired),
    }
}

pub fn render(output: &RestoreOutput) -> Vec<Block> {
    match output {
        RestoreOutput::Restored(output) => from_backup::render(output),
        RestoreOutput::Repaired(output) => repair::render(output),
    }
}

struct ReplacedStore<T> {
    /// What `populate` returned.
    output: T,
    /// The directory to which the previous files were moved, if there were any.
    previous_directory: Option<PathBuf>,
}

/// Calls `populate` with a context that uses the staged store, then moves the staged files into
/// the workspace.
fn replace_store<T>(
    context: &CommandContext,
    replacement: WorkspaceReplacement,
    populate: impl FnOnce(&CommandContext, &Path) -> Result<T, Error>,
) -> Result<ReplacedStore<T>, Error> {
    let mut staged = context.clone();
    staged.engine.store = Store::new(
        replacement.staged.join("store"),
        context.engine.program.clone(),
    );
    let result = populate(&staged, &replacement.staged);
    staged.engine.store.stop_daemon()?;
    let output = result?;
    context.check_cancelled()?;
    context.engine.store.stop_daemon()?;
    Ok(ReplacedStore {
        output,
        previous_directory: replacement.commit_staged()?,
    })
}
