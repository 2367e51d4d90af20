//! The directory where a long job saves its finished parts, so that the same command can resume it.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
};

/// Checkpoints that have not been modified for this long are deleted, unless they are locked.
const MAX_CHECKPOINT_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

const LOCK_FILE: &str = "lock";

pub(crate) struct CheckpointDirectory {
    pub path: PathBuf,
    _lock: File,
}

impl CheckpointDirectory {
    /// Creates and locks `parent/key`, after deleting expired checkpoints. `key` must differ
    /// between jobs whose parts differ.
    pub fn open_locked(parent: &Path, key: &str) -> Result<Self, Error> {
        remove_expired_checkpoints(parent);
        let path = parent.join(key);
        let to_error = |cause: io::Error| {
            Error::from_cause(format!("{} cannot be used", path.display()), cause)
        };
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .map_err(to_error)?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(to_error)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::Error(cause)) => Err(to_error(cause)),
            Err(TryLockError::WouldBlock) => Err(Error::Refused(
                RefusalKind::Conflict,
                Diagnostic::new("another Adam process is running the same job")
                    .with_hint("Wait for it, or stop it and give the command again."),
            )),
        }
    }

    /// Deletes the checkpoint. Call it once the result is stored.
    pub fn remove_directory(self) {
        // If this fails, the directory is deleted after `MAX_CHECKPOINT_AGE`.
        fs::remove_dir_all(&self.path).ok();
    }
}

/// Deletes the expired checkpoints in `parent` that no job has locked. A running job's checkpoint
/// can be expired: writing to a subdirectory does not update the modification time.
fn remove_expired_checkpoints(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age <= Some(MAX_CHECKPOINT_AGE) {
            continue;
        }
        // The lock is held during the deletion. NFS grants it only on a file opened for writing.
        let lock = File::options()
            .write(true)
            .open(entry.path().join(LOCK_FILE));
        let is_unused = match &lock {
            Ok(lock) => lock.try_lock().is_ok(),
            Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        };
        if is_unused {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn set_age_in_days(directory: &Path, days: u64) {
        let modified = SystemTime::now() - Duration::from_hours(24 * days);
        File::open(directory)
            .unwrap()
            .set_modified(modified)
            .unwrap();
    }

    #[test]
    fn keeps_an_expired_checkpoint_that_is_locked() {
        let parent = tempfile::tempdir().unwrap();
        let running = CheckpointDirectory::open_locked(parent.path(), "running").unwrap();
        set_age_in_days(&running.path, 31);

        CheckpointDirectory::open_locked(parent.path(), "other").unwrap();
        assert!(running.path.exists());
        assert!(matches!(
            CheckpointDirectory::open_locked(parent.path(), "running"),
            Err(Error::Refused(RefusalKind::Conflict, _))
        ));
    }

    #[test]
    fn deletes_unlocked_checkpoints_after_thirty_days() {
        let parent = tempfile::tempdir().unwrap();
        let create_checkpoint = |key| {
            CheckpointDirectory::open_locked(parent.path(), key)
                .unwrap()
                .path
        };
        let recent = create_checkpoint("recent");
        let expired = create_checkpoint("expired");
        set_age_in_days(&recent, 29);
        set_age_in_days(&expired, 31);

        create_checkpoint("other");
        assert!(recent.exists());
        assert!(!expired.exists());
    }
}
