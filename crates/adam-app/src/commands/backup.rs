//! `backup`: copies the workspace into one archive.
//!
//! A consistent snapshot of the store is taken first. Files are immutable and are written before
//! the records that refer to them, so every file in the snapshot exists when it is copied.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    progress::Progress,
};
use adam_import::files::expand_home;
use adam_render::{
    Block,
    format::{format_bytes, format_count, format_list},
};
use adam_storage::{
    store::{self, Store},
    workspace::{
        FileRedaction, PendingFile, Workspace,
        archive::{self, BackupManifest, RECORDS_FILE},
        redact_file,
    },
};
use clap::{Args, ValueHint};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::OutputFile,
    services::{
        lifecycle::samples::find_needed_samples,
        output_check::{FileUsage, RECENT_RUNS},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct BackupArgs {
    /// The tar file to write, compressed if its name ends in .gz
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: OutputFile,
    /// Include keys, passwords and secrets.toml
    #[arg(long)]
    #[serde(default)]
    pub secrets: bool,
}

impl CommandArgs for BackupArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Approve
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs([&self.file]);
        usage.results.extend(RECENT_RUNS);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
pub struct BackupOutput {
    pub file: PathBuf,
    #[serde(rename = "bytes")]
    pub size_bytes: u64,
    #[serde(rename = "records")]
    pub record_count: u64,
    /// The files that were omitted or redacted because they may contain secrets.
    #[serde(rename = "withheld")]
    pub redacted_files: Vec<PathBuf>,
}

impl CommandOutput for BackupOutput {}

pub(crate) fn execute(context: &CommandContext, args: BackupArgs) -> Result<BackupOutput, Error> {
    let path = expand_home(&args.file.0);
    let workspace = &context.engine.workspace;
    let directory = validate_backup_path(workspace, &path)?;
    let build_write_error =
        |cause| Error::from_cause(format!("{} was not written", path.display()), cause);
    let (file, records) = PendingFile::create_private(&path)
        .and_then(|file| Ok((file, tempfile::tempfile_in(&directory)?)))
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                build_unwritable_error(&path).into()
            }
            _ => build_write_error(cause),
        })?;
    let created = Timestamp::now();
    let record_count = context.engine.store.dump_records(&records)?;
    let mut files = BackupFiles {
        names: workspace.list_backup_files().map_err(build_write_error)?,
        ..BackupFiles::default()
    };
    files.remove_unused_samples(&context.engine.store)?;
    if !args.secrets {
        files.redact_secrets(workspace);
    }
    let manifest = BackupManifest {
        format: store::STORE_FORMAT_VERSION,
        program: env!("CARGO_PKG_VERSION").to_owned(),
        created,
        record_count,
        redacted_files: files
            .redacted_names
            .iter()
            .map(|name| name.display().to_string().into())
            .collect(),
    };
    let stage = context.start_stage(format!(
        "Copying {}",
        format_count(files.names.len() as u64, "file")
    ));
    let is_compressed = path
        .extension()
        .is_some_and(|extension| extension == "gz" || extension == "tgz");
    archive::write_backup(file.as_file(), is_compressed, &manifest, &stage, |packer| {
        packer.add_file(Path::new(RECORDS_FILE), &records)?;
        files.names.iter().try_for_each(|name| {
            stage.report_progress(1.0 / files.names.len() as f64).ok();
            match files.redacted_texts.get(name) {
                None => packer.add_path(name, &workspace.get_root().join(name)),
                Some(text) => packer.add_text(name, text),
            }
        })
    })
    .map_err(build_write_error)?;
    let size_bytes = file.as_file().metadata().map_err(build_write_error)?.len();
    file.persist_file(true).map_err(build_write_error)?;
    Ok(BackupOutput {
        file: path,
        size_bytes,
        record_count,
        redacted_files: manifest.redacted_files,
    })
}

pub fn render(output: &BackupOutput) -> Vec<Block> {
    let mut blocks = vec![Block::new_text(format!(
        "Copied the workspace to {} ({}), which only you can read.",
        output.file.display(),
        format_bytes(output.size_bytes)
    ))];
    if !output.redacted_files.is_empty() {
        blocks.push(Block::new_dim_text(format!(
            "Possible secrets and comments in {} were omitted. --secrets includes them.",
            format_file_list(&output.redacted_files)
        )));
    }
    blocks
}

/// The workspace files to archive, as paths relative to its root.
#[derive(Default)]
struct BackupFiles {
    names: Vec<PathBuf>,
    /// The files and directories that are omitted or rewritten.
    redacted_names: BTreeSet<PathBuf>,
    /// The text that replaces each rewritten file.
    redacted_texts: HashMap<PathBuf, String>,
}

impl BackupFiles {
    fn remove_unused_samples(&mut self, store: &Store) -> Result<(), Error> {
        if self.names.iter().any(|name| name.starts_with("samples")) {
            let needed = find_needed_samples(store)?;
            let is_needed = |name: &Path| {
                name.file_stem()
                    .and_then(OsStr::to_str)
                    .is_some_and(|hash| needed.contains(hash))
            };
            self.names
                .retain(|name| !name.starts_with("samples") || is_needed(name));
        }
        Ok(())
    }

    fn redact_secrets(&mut self, workspace: &Workspace) {
        self.names
            .retain(|name| match redact_file(workspace.get_root(), name) {
                FileRedaction::Unchanged => true,
                FileRedaction::Rewritten(text) => {
                    self.redacted_names.insert(name.clone());
                    self.redacted_texts.insert(name.clone(), text);
                    true
                }
                FileRedaction::Omitted(omitted) => {
                    self.redacted_names.insert(omitted);
                    false
                }
            });
    }
}

/// Returns the directory of `path`, after checking that a backup may be written there. An
/// existing file is replaced only if it is empty or a backup.
fn validate_backup_path(workspace: &Workspace, path: &Path) -> Result<PathBuf, Diagnostic> {
    let location = SourceLocation::from_file(&path.display().to_string());
    let is_replaceable = |metadata: fs::Metadata| {
        metadata.is_file() && (metadata.len() == 0 || archive::read_manifest(path).is_some())
    };
    if !path.metadata().ok().is_none_or(is_replaceable) {
        return Err(location
            .build_diagnostic("this path exists and is not a backup, so it is not overwritten")
            .with_hint("Name a new file, such as adam.tar."));
    }
    let directory = std::path::absolute(path)
        .ok()
        .and_then(|path| path.parent()?.canonicalize().ok())
        .ok_or_else(|| build_unwritable_error(path))?;
    if workspace.is_replaced_by_restore(&directory) {
        return Err(location
            .build_diagnostic("a backup cannot be written to a directory that it archives")
            .with_hint("Put it outside the workspace, on another disk if you can."));
    }
    Ok(directory)
}

fn build_unwritable_error(path: &Path) -> Diagnostic {
    SourceLocation::from_file(&path.display().to_string())
        .build_diagnostic("the file cannot be created")
        .with_hint("Choose an existing, writable directory.")
}

pub(super) fn format_file_list(files: &[PathBuf]) -> String {
    const MAX_LISTED_FILES: usize = 5;
    format_list(
        files.iter().map(|file| file.display().to_string()),
        MAX_LISTED_FILES,
    )
}
