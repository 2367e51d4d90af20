//! Atomic file writes.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_import::files::read_text;

use super::{PendingFile, ResourceKind, Workspace, pending_file::get_parent_directory};

pub fn write_atomically(
    path: &Path,
    bytes: impl AsRef<[u8]>,
    overwrite: bool,
) -> Result<(), Error> {
    let write_file = || -> io::Result<()> {
        let file = PendingFile::create_file(path)?;
        file.as_file().write_all(bytes.as_ref())?;
        file.persist_file(overwrite)
    };
    write_file().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Diagnostic::new(format!(
            "there is no directory {}",
            get_parent_directory(path).display()
        ))
        .with_hint("Create it first.")
        .into(),
        io::ErrorKind::InvalidInput => {
            Diagnostic::new(format!("{} cannot be written: {cause}", path.display()))
                .with_hint("Name a file.")
                .into()
        }
        _ => Error::from_cause(format!("{} could not be saved", path.display()), cause),
    })
}

/// Returns the hash that names a world version's file.
pub fn hash_content(text: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
}

impl Workspace {
    /// Saves a new resource. Never overwrites an existing one.
    pub fn save_resource(
        &self,
        kind: ResourceKind,
        name: &str,
        text: &str,
    ) -> Result<PathBuf, Error> {
        let path = self.resolve_unused_path(kind, name)?;
        write_atomically(&path, text, false).map(|()| path)
    }

    /// Overwrites a world. The caller must already have stored the old text as a version.
    pub fn replace_world(&self, name: &str, turtle: &str) -> Result<(), Error> {
        write_atomically(
            &self.resolve_user_path(ResourceKind::Worlds, name)?,
            turtle,
            true,
        )
    }

    pub fn remove_world(&self, name: &str) -> Result<(), Error> {
        fs::remove_file(self.resolve_user_path(ResourceKind::Worlds, name)?).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::NotFound => {
                    Diagnostic::new(format!("{name} ships with Adam, and cannot be dropped")).into()
                }
                _ => Error::from_cause(format!("{name} could not be removed"), cause),
            }
        })
    }

    /// Stores a world version and returns its hash.
    pub fn store_version(&self, turtle: &str) -> Result<String, Error> {
        let hash = hash_content(turtle);
        if !self.get_version_path(&hash).exists() {
            write_atomically(&self.get_version_path(&hash), turtle, true)?;
        }
        Ok(hash)
    }

    pub fn load_version(&self, hash: &str) -> Result<String, Diagnostic> {
        read_text(&self.get_version_path(hash), limits::WORLD_BYTES)
    }

    fn get_version_path(&self, hash: &str) -> PathBuf {
        self.root.join(format!("versions/{hash}.ttl"))
    }
}
