//! A key-value store in sled, shared by all processes of a workspace.
//!
//! sled allows only one process, so a [`daemon`] owns the database and clients connect through a
//! [`Store`]. The daemon treats records as opaque text; a client decodes each as the type that
//! its [`RecordKey`] declares.

mod client;
pub mod daemon;
mod database;
mod directory;
mod error;
mod key;
mod maintenance;
mod wire;

use std::{
    fs::DirBuilder,
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use adam_core::{diagnostic::SourceLocation, disk_hints::add_disk_hint, error::Error};
use error::StoreError;

pub use client::Store;
pub use directory::STORE_FORMAT_VERSION;
pub use key::{EncodedRecord, KeyPrefix, RecordKey, Scan, StoreChange};
pub use maintenance::RecoverySummary;
pub use wire::WatchResult;

/// Fails if a newer version wrote the store in `directory`. Writes nothing.
pub fn check_version(directory: &Path) -> Result<(), Error> {
    match directory::StoreDirectory(directory.to_owned()).read_format_version() {
        Err(newer @ StoreError::NewerFormat(_)) => Err(build_store_error(directory, newer)),
        _ => Ok(()),
    }
}

fn build_store_error(directory: &Path, store_error: StoreError) -> Error {
    let diagnostic = SourceLocation::from_file(&directory.display().to_string())
        .build_diagnostic(store_error.to_string());
    add_disk_hint(Error::Failed(match store_error {
        StoreError::Corrupted(_) => diagnostic.with_hint(
            "`adam restore FILE` restores a backup, and `adam restore --repair` recovers what can \
             be read.",
        ),
        _ => diagnostic,
    }))
}

/// Returns the daemon's socket path for the store in `directory`, under `/tmp` if the local path is
/// too long. Both locations are accessible only to the owner.
fn resolve_socket_path(directory: &Path) -> io::Result<PathBuf> {
    /// Socket addresses hold 104 bytes on macOS and 108 on Linux.
    const MAX_SOCKET_PATH_BYTES: usize = 100;
    let local_path = directory.join("keeper.sock");
    if local_path.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
        return Ok(local_path);
    }
    // Not `TMPDIR`, on which two processes of one workspace may disagree.
    let uid = rustix::process::geteuid().as_raw();
    let fallback_directory = PathBuf::from(format!("/tmp/adam-{uid}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&fallback_directory)?;
    let metadata = fallback_directory.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != uid || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!(
            "{} is accessible to other users; remove it, or use a shorter ADAM_HOME",
            fallback_directory.display()
        )));
    }
    let store_metadata = directory.metadata()?;
    let hash = xxhash_rust::xxh3::xxh3_64(directory.as_os_str().as_encoded_bytes());
    Ok(fallback_directory.join(format!("{hash:016x}-{}.sock", store_metadata.ino())))
}
