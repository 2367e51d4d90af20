//! Atomically replaces a workspace's top-level entries, and retains the old ones.
//!
//! The new entries are staged in `.staged`. Renaming that to `.incoming` is the commit point: if
//! this process is then killed, the next process to open the workspace completes the move.
//! [`symlinks`] extends this to the targets of symlinks.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use adam_core::{
    diagnostic::SourceLocation,
    error::{Error, RefusalKind},
};
use jiff::Timestamp;

use super::{
    Config, DATA_DIRECTORIES, Workspace, build_workspace_error, create_private_directory, symlinks,
};

const STAGED: &str = ".staged";
const INCOMING: &str = ".incoming";
const OUTGOING: &str = ".outgoing";
const REPLACED: &str = "replaced";
/// Maximum wait for the exclusive lock; a heuristic that lets short commands finish.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// Holds the workspace's exclusive lock. Dropping it without a commit leaves the workspace
/// unchanged.
pub struct WorkspaceReplacement<'a> {
    workspace: &'a Workspace,
    pub staged: PathBuf,
}

impl Workspace {
    /// Acquires the exclusive lock, waiting up to `LOCK_TIMEOUT` for other commands to exit.
    pub fn begin_replacement(&self) -> Result<WorkspaceReplacement<'_>, Error> {
        let start_time = Instant::now();
        while self.lock.iter().any(|lock| lock.try_lock().is_err()) {
            if start_time.elapsed() > LOCK_TIMEOUT {
                let diagnostic = SourceLocation::from_file(&self.root.display().to_string())
                    .build_diagnostic("another Adam process has this workspace open")
                    .with_hint("Close any chat, `adam serve` and `adam mcp`, and try again.");
                return Err(Error::Refused(RefusalKind::Conflict, diagnostic));
            }
            thread::sleep(Duration::from_millis(10));
        }
        let replacement = WorkspaceReplacement {
            workspace: self,
            staged: self.root.join(STAGED),
        };
        remove_scratch_files(&self.root);
        create_private_directory(&replacement.staged.join("store"))
            .map_err(|cause| build_workspace_error(&self.root, &cause))
            .map(|()| replacement)
    }
}

impl WorkspaceReplacement<'_> {
    /// Commits the replacement and returns the directory that holds the old entries, or `None` if
    /// they were empty. The store daemon must have stopped.
    pub fn commit_staged(self) -> Result<Option<PathBuf>, Error> {
        let root = &self.workspace.root;
        let try_commit = || {
            let device = root.metadata()?.dev();
            for entry in fs::read_dir(&self.staged)? {
                let old = root.join(entry?.file_name());
                let Some(directory) = old.symlink_metadata().ok().filter(fs::Metadata::is_dir)
                else {
                    continue;
                };
                if directory.dev() != device {
                    let reason = format!("{} is a mount point, and cannot be moved", old.display());
                    return Err(io::Error::other(reason));
                }
                // Renaming a directory requires write access to it. Check now, because a later
                // failure would leave the move incomplete.
                rustix::fs::access(&old, rustix::fs::Access::WRITE_OK)?;
            }
            symlinks::prepare_renames(root, &self.staged, &root.join(OUTGOING))?;
            sync_directories(&self.staged)?;
            create_private_directory(&root.join(OUTGOING))?;
            create_private_directory(&root.join(REPLACED))?;
            fs::rename(&self.staged, root.join(INCOMING))?;
            File::open(root)?.sync_all()?;
            finish_replacement(root)
        };
        try_commit()
            .map_err(|cause| Error::from_cause("the workspace could not be replaced", cause))
    }
}

impl Drop for WorkspaceReplacement<'_> {
    fn drop(&mut self) {
        remove_scratch_files(&self.workspace.root);
        self.workspace.lock.as_deref().map(File::lock_shared);
    }
}

/// Removes what a replacement staged, unless it is committed and not yet finished. The caller holds
/// the workspace's lock, so no other is in progress.
pub(super) fn remove_scratch_files(root: &Path) {
    if !root.join(INCOMING).exists() {
        fs::remove_dir_all(root.join(STAGED)).ok();
        symlinks::remove_journal(root);
    }
}

fn sync_directories(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_directories(&entry.path())?;
        }
    }
    File::open(directory)?.sync_all()
}

/// Completes a committed replacement, if any. Each step is idempotent.
pub(super) fn finish_replacement(root: &Path) -> io::Result<Option<PathBuf>> {
    let incoming = root.join(INCOMING);
    let outgoing = root.join(OUTGOING);
    let Ok(lock_file) = File::open(&incoming) else {
        return Ok(None);
    };
    lock_file.lock()?;
    if !incoming.exists() {
        return Ok(None);
    }
    symlinks::apply_renames(root)?;
    for entry in fs::read_dir(&incoming)?.collect::<io::Result<Vec<_>>>()? {
        let destination = root.join(entry.file_name());
        if destination.symlink_metadata().is_ok() {
            fs::rename(&destination, outgoing.join(entry.file_name()))?;
        }
        fs::rename(entry.path(), destination)?;
    }
    let backup_path = outgoing
        .exists()
        .then(|| archive_outgoing(root))
        .transpose()?;
    fs::remove_dir(incoming)?;
    File::open(root)?.sync_all()?;
    Ok(backup_path.flatten())
}

fn archive_outgoing(root: &Path) -> io::Result<Option<PathBuf>> {
    let outgoing = root.join(OUTGOING);
    let replaced = root.join(REPLACED);
    // Discard the entries of a freshly initialized workspace. `remove_dir` removes only empty
    // directories.
    for directory in DATA_DIRECTORIES.iter().chain(&["store"]) {
        fs::remove_dir(outgoing.join(directory)).ok();
    }
    let config = outgoing.join("config.toml");
    if fs::read_to_string(&config).is_ok_and(|text| text == Config::build_template()) {
        fs::remove_file(config)?;
    }
    if fs::remove_dir(&outgoing).is_ok() {
        fs::remove_dir(replaced).ok();
        return Ok(None);
    }
    let backup_path = replaced.join(
        Timestamp::now()
            .strftime("%Y-%m-%dT%H%M%S%.3fZ")
            .to_string(),
    );
    fs::rename(outgoing, &backup_path).map(|()| Some(backup_path))
}
