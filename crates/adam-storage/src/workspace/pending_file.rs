//! A file that appears at its path only once it is complete.
//!
//! On Linux it is opened with `O_TMPFILE` and has no name until then, so the kernel frees it
//! however the process ends. Where that is unsupported it is a locked, hidden file, and the next
//! writer in the directory deletes any whose lock is free.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempPath};

const TEMPORARY_PREFIX: &str = ".tmp-adam-";

/// Dropping it leaves `target` as it was.
pub struct PendingFile {
    file: File,
    /// `None` if the file is anonymous.
    temporary_path: Option<TempPath>,
    target: PathBuf,
}

impl PendingFile {
    /// As if `path` were written in place, a symlink is followed and an existing file's mode is
    /// kept. A device or a pipe is refused, since it would be replaced.
    pub fn create_file(path: &Path) -> io::Result<Self> {
        Self::create_with_mask(path, 0o666)
    }

    /// Like [`PendingFile::create_file`], but with owner-only permissions.
    pub fn create_private(path: &Path) -> io::Result<Self> {
        Self::create_with_mask(path, 0o600)
    }

    fn create_with_mask(path: &Path, mode_mask: u32) -> io::Result<Self> {
        let (target, mode) = match path.metadata() {
            Ok(metadata) if metadata.is_file() => (
                path.canonicalize()?,
                metadata.permissions().mode() & mode_mask,
            ),
            Ok(_) => {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "it is not a regular file",
                ));
            }
            Err(_) => (path.to_owned(), mode_mask),
        };
        match anonymous::open_file(get_parent_directory(&target), mode) {
            Some(file) => Ok(Self {
                file,
                temporary_path: None,
                target,
            }),
            None => Self::create_named(target, mode),
        }
    }

    fn create_named(target: PathBuf, mode: u32) -> io::Result<Self> {
        let directory = get_parent_directory(&target);
        remove_abandoned_files(directory);
        let (file, temporary_path) = Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)?
            .into_parts();
        // On a file system without locks, `remove_abandoned_files` cannot lock it either.
        file.lock().ok();
        Ok(Self {
            file,
            temporary_path: Some(temporary_path),
            target,
        })
    }

    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Syncs the contents and links them at the target path. An existing file is an error unless
    /// `overwrite` is set.
    pub fn persist_file(self, overwrite: bool) -> io::Result<()> {
        let directory = get_parent_directory(&self.target);
        self.file.sync_all()?;
        match self.temporary_path {
            Some(path) if overwrite => path.persist(&self.target)?,
            Some(path) => path.persist_noclobber(&self.target)?,
            None => match anonymous::link_file(&self.file, &self.target) {
                // `linkat` cannot replace a file, and `rename` needs a name.
                Err(cause) if overwrite && cause.kind() == io::ErrorKind::AlreadyExists => {
                    Builder::new()
                        .prefix(TEMPORARY_PREFIX)
                        .make_in(directory, |path| anonymous::link_file(&self.file, path))?
                        .persist(&self.target)?;
                }
                linked => linked?,
            },
        }
        match File::open(directory) {
            // A write-only directory cannot be opened for syncing.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            opened => opened?.sync_all(),
        }
    }
}

pub(super) fn get_parent_directory(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Deletes the temporary files of writers that were killed. An empty one may not be locked yet.
fn remove_abandoned_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_abandoned = name
            .as_encoded_bytes()
            .starts_with(TEMPORARY_PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
        if is_abandoned {
            fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(target_os = "linux")]
mod anonymous {
    use std::{
        fs::File,
        io,
        os::fd::AsRawFd,
        path::{Path, PathBuf},
    };

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    fn get_descriptor_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// `None` if it fails, or if `/proc` is not mounted, without which it could not be linked.
    pub fn open_file(directory: &Path, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(open(directory, flags, Mode::from_raw_mode(mode)).ok()?);
        get_descriptor_path(&file).exists().then_some(file)
    }

    pub fn link_file(file: &File, path: &Path) -> io::Result<()> {
        let source = get_descriptor_path(file);
        Ok(linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod anonymous {
    use std::{fs::File, io, path::Path};

    pub fn open_file(_directory: &Path, _mode: u32) -> Option<File> {
        None
    }

    pub fn link_file(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn removes_only_unlocked_temporary_files() {
        let directory = tempfile::tempdir().unwrap();
        let abandoned = directory.path().join(".tmp-adam-killed");
        fs::write(&abandoned, "partial").unwrap();
        let create_named_file =
            |name| PendingFile::create_named(directory.path().join(name), 0o600).unwrap();

        let first = create_named_file("first");
        first.as_file().write_all(b"complete").unwrap();
        drop(create_named_file("second"));
        first.persist_file(true).unwrap();

        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
        assert_eq!(
            fs::read(directory.path().join("first")).unwrap(),
            b"complete"
        );
    }
}
