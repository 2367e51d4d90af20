//! `restore FILE`. The new workspace is built and validated in a staging directory, and only then
//! replaces the old one.

use std::{
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
};

use adam_core::{diagnostic::SourceLocation, error::Error};
use adam_render::{Block, format::format_list};
use adam_storage::{
    store,
    workspace::{
        FileRedaction, Workspace,
        archive::{self, BackupManifest, ExtractError, RECORDS_FILE},
        redact_file,
    },
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::replace_store;
use crate::{
    commands::backup::format_file_list,
    context::CommandContext,
    services::{
        cleanup::index_orphaned_runs,
        tokens::{list_revocations, revoke_matching_tokens},
    },
    views::proposal::format_timestamp,
};

#[derive(Serialize, JsonSchema)]
pub struct RestoredBackup {
    /// When the backup was made.
    #[schemars(with = "String")]
    pub created: Timestamp,
    #[serde(rename = "records")]
    pub record_count: u64,
    /// The directory to which the previous workspace was moved.
    #[serde(rename = "replaced")]
    pub previous_directory: Option<PathBuf>,
    /// The owners of the tokens that were revoked after the backup, and remain revoked.
    #[serde(rename = "revoked")]
    pub revoked_owners: Vec<String>,
    #[serde(rename = "lacking")]
    pub files_without_secrets: Vec<PathBuf>,
}

pub(super) fn execute(context: &CommandContext, path: &Path) -> Result<RestoredBackup, Error> {
    let manifest = read_manifest(path)?;
    let replacement = context.engine.workspace.begin_replacement()?;
    let stage = context.start_stage("Checking the backup".to_owned());
    archive::extract_backup(path, &replacement.staged, &stage).map_err(|error| match error {
        ExtractError::Io(cause) => Error::from_cause("the backup could not be unpacked", cause),
        archive_error => SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic(archive_error.to_string())
            .with_hint("Nothing was changed. Try another copy.")
            .into(),
    })?;
    let files_without_secrets =
        preserve_local_secrets(&context.engine.workspace, &manifest, &replacement.staged);
    // Revocations cannot be read from a corrupt store.
    let revocations = context
        .engine
        .store
        .is_created()
        .then(|| list_revocations(&context.engine.store));
    let revocations = revocations.and_then(Result::ok).unwrap_or_default();
    let replaced = replace_store(context, replacement, |staged, directory| {
        let records = directory.join(RECORDS_FILE);
        let build_read_error =
            |cause| Error::from_cause("the backup's records cannot be read", cause);
        let lines = BufReader::new(File::open(&records).map_err(build_read_error)?);
        staged.engine.store.load_dump(lines)?;
        fs::remove_file(&records).map_err(build_read_error)?;
        revoke_matching_tokens(staged, "It had been revoked since the backup", |bearer| {
            revocations.iter().any(|entry| bearer.is_revoked_by(entry))
        })
    })?;
    index_orphaned_runs(&context.to_quiet_context())?;
    Ok(RestoredBackup {
        created: manifest.created,
        record_count: manifest.record_count,
        previous_directory: replaced.previous_directory,
        revoked_owners: replaced.output,
        files_without_secrets,
    })
}

pub(super) fn render(output: &RestoredBackup) -> Vec<Block> {
    const MAX_LISTED_OWNERS: usize = 10;
    let mut blocks = vec![Block::new_text(format!(
        "Restored the workspace as it was at {} UTC.",
        format_timestamp(output.created)
    ))];
    blocks.extend(
        output
            .previous_directory
            .as_ref()
            .map(|previous_directory| {
                Block::new_text(format!(
                    "The previous workspace is in {}; set ADAM_HOME to open it, or delete it.",
                    previous_directory.display()
                ))
            }),
    );
    if !output.revoked_owners.is_empty() {
        let owner_names = format_list(&output.revoked_owners, MAX_LISTED_OWNERS);
        blocks.push(Block::new_text(format!(
            "The tokens of {owner_names} stay revoked."
        )));
    }
    if !output.files_without_secrets.is_empty() {
        blocks.push(Block::new_warning(format!(
            "The backup was made without any secrets and comments in {}. Enter those \
             that you need again.",
            format_file_list(&output.files_without_secrets)
        )));
    }
    blocks
}

/// Preserves this workspace's copy of each file that the backup omitted, or that differs from
/// the backup's only by its secrets. Returns the other withheld files, whose secrets are
/// missing.
fn preserve_local_secrets(
    workspace: &Workspace,
    manifest: &BackupManifest,
    staged: &Path,
) -> Vec<PathBuf> {
    let local_files = workspace.list_backup_files().unwrap_or_default();
    let preserve_file = |name: &PathBuf| {
        let copy = staged.join(name);
        let read_backup_text = || match redact_file(staged, name) {
            FileRedaction::Rewritten(text) => Some(text),
            _ => fs::read_to_string(&copy).ok(),
        };
        let should_preserve = match redact_file(workspace.get_root(), name) {
            FileRedaction::Unchanged => false,
            FileRedaction::Rewritten(text) if copy.exists() => read_backup_text() == Some(text),
            _ => !copy.exists(),
        };
        should_preserve && workspace.copy_private_file(name, &copy).is_ok()
    };
    let lacks_secrets = |withheld: &&PathBuf| {
        let files = local_files.iter().filter(|name| name.starts_with(withheld));
        files.filter(|name| preserve_file(name)).count() == 0
    };
    manifest
        .redacted_files
        .iter()
        .filter(lacks_secrets)
        .cloned()
        .collect()
}

fn read_manifest(path: &Path) -> Result<BackupManifest, Error> {
    let location = SourceLocation::from_file(&path.display().to_string());
    if !path.is_file() {
        return Err(location
            .build_diagnostic("there is no such file")
            .with_hint("Check the path.")
            .into());
    }
    File::open(path)
        .map_err(|cause| location.build_diagnostic(format!("the file cannot be read: {cause}")))?;
    match archive::read_manifest(path) {
        Some(manifest) if manifest.format <= store::STORE_FORMAT_VERSION => Ok(manifest),
        Some(manifest) => Err(location
            .build_diagnostic(format!(
                "Adam {} wrote this, in a newer format",
                manifest.program
            ))
            .with_hint("Upgrade Adam to restore it.")
            .into()),
        None => Err(location
            .build_diagnostic("this is not a backup, or its beginning is corrupt")
            .with_hint("`adam backup FILE` writes one.")
            .into()),
    }
}
