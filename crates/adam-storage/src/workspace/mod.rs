//! The directory that holds one user's settings, store, lake, logs, scenarios, worlds and prompts.

pub mod archive;
mod atomic_write;
mod blob_store;
mod config;
mod identity;
mod library;
mod pending_file;
mod redaction;
mod replacement;
mod secrets;
mod symlinks;

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use adam_core::{diagnostic::Diagnostic, disk_hints::add_disk_hint, error::Error, limits};
use adam_import::files::read_text;
use etcetera::BaseStrategy;

use crate::store;

pub use atomic_write::{hash_content, write_atomically};
pub use blob_store::{BlobKind, SampleFile};
pub use config::{AgentRuntime, Config, ContainerConfig};
pub use identity::is_same_file;
pub use library::{ResourceKind, SourceText};
pub use pending_file::PendingFile;
pub use redaction::{FileRedaction, redact_file};
pub use replacement::WorkspaceReplacement;

/// The subdirectories that hold the user's data files, as opposed to the store and logs.
const DATA_DIRECTORIES: [&str; 11] = [
    "lake",
    "scenarios",
    "worlds",
    "versions",
    "prompts",
    "agents",
    "samples",
    "models",
    "reverse",
    "profiles",
    "notifications",
];

#[derive(Clone, Debug)]
pub struct Workspace {
    root: PathBuf,
    /// A shared lock held by every process that has the workspace open, which blocks a concurrent
    /// restore.
    lock: Option<Arc<File>>,
}

fn get_default_root() -> Option<PathBuf> {
    let configured = std::env::var_os("ADAM_HOME").filter(|home| !home.is_empty());
    configured.map(PathBuf::from).or_else(|| {
        let platform = etcetera::base_strategy::choose_native_strategy().ok()?;
        Some(platform.data_dir().join("adam"))
    })
}

fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn build_workspace_error(root: &Path, cause: &io::Error) -> Error {
    let diagnostic = Diagnostic::new(format!(
        "the workspace {} cannot be used: {cause}",
        root.display()
    ));
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            add_disk_hint(Error::Failed(diagnostic))
        }
        _ => Error::Failed(diagnostic.with_hint("Set ADAM_HOME to a writable directory.")),
    }
}

impl Workspace {
    /// Opens `ADAM_HOME`, or else `adam` in the platform's data directory.
    pub fn open_default() -> Result<Self, Error> {
        let build_no_home_error = || {
            Diagnostic::new("there is no home directory")
                .with_hint("Set ADAM_HOME to a directory for Adam's data.")
        };
        Self::open_path(&get_default_root().ok_or_else(|| Error::Failed(build_no_home_error()))?)
    }

    /// Opens the workspace at `root`. One written by a later version is rejected without
    /// modification.
    pub fn open_path(root: &Path) -> Result<Self, Error> {
        let resolved = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        if resolved.to_str().is_none() {
            let path = resolved.display();
            return Err(Diagnostic::new(format!(
                "the workspace's path is not valid UTF-8: {path}"
            ))
            .with_hint("Set ADAM_HOME to a directory with a UTF-8 path.")
            .into());
        }
        store::check_version(&root.join("store"))?;
        Self::initialize_directory(root).map_err(|cause| build_workspace_error(root, &cause))
    }

    /// Returns the default workspace without creating or locking anything, for commands that do not
    /// need one.
    pub fn new_unopened() -> Self {
        Self {
            root: get_default_root().unwrap_or_default(),
            lock: None,
        }
    }

    /// Creates any missing files and directories with owner-only permissions.
    fn initialize_directory(root: &Path) -> io::Result<Self> {
        create_private_directory(root)?;
        // Restrict `root` only if it is empty, because a non-empty directory may be shared. Adam's
        // subdirectories are always private.
        if fs::read_dir(root)?.next().is_none() {
            fs::set_permissions(root, Permissions::from_mode(0o700)).ok();
        }
        let lock = File::open(root)?;
        lock.lock_shared()?;
        let workspace = Self {
            root: root.canonicalize()?,
            lock: Some(Arc::new(lock)),
        };
        replacement::finish_replacement(&workspace.root)?;
        replacement::remove_scratch_files(&workspace.root);
        for directory in DATA_DIRECTORIES
            .iter()
            .chain(&["store", "logs", "batches", "cluster"])
        {
            let path = workspace.root.join(directory);
            create_private_directory(&path).map_err(|cause| match path.read_link() {
                Ok(target) => io::Error::other(format!(
                    "{directory} links to {}, which is not a directory",
                    target.display()
                )),
                Err(_) => cause,
            })?;
        }
        // Mode 0600, because the user may add an API key.
        let mut config = File::options();
        config.write(true).create_new(true).mode(0o600);
        match config.open(workspace.get_config_path()) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            created => created?.write_all(Config::build_template().as_bytes())?,
        }
        Ok(workspace)
    }

    /// Returns false for a workspace from [`Workspace::new_unopened`].
    pub fn is_open(&self) -> bool {
        self.lock.is_some()
    }

    pub fn get_root(&self) -> &Path {
        &self.root
    }

    pub fn get_store_path(&self) -> PathBuf {
        self.root.join("store")
    }

    pub fn get_lake_path(&self) -> PathBuf {
        self.root.join("lake")
    }

    fn get_config_path(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    /// Reads `config.toml`. It is reloaded for each command, so that an edit takes effect in an
    /// open chat.
    pub fn load_config(&self) -> Result<Config, Diagnostic> {
        let path = self.get_config_path();
        parse_toml(
            &path.display().to_string(),
            &read_text(&path, limits::SETTINGS_BYTES)?,
        )
    }

    /// Opens the log for appending, first rotating it to `adam.log.old` if it exceeds
    /// `LOG_ROTATION_BYTES`.
    pub fn open_log(&self) -> io::Result<File> {
        const LOG_ROTATION_BYTES: u64 = 8 << 20;
        let path = self.root.join("logs/adam.log");
        if path
            .metadata()
            .is_ok_and(|metadata| metadata.len() > LOG_ROTATION_BYTES)
        {
            fs::rename(&path, path.with_extension("log.old"))?;
        }
        File::options().create(true).append(true).open(path)
    }
}

pub fn parse_toml<T: serde::de::DeserializeOwned>(file: &str, text: &str) -> Result<T, Diagnostic> {
    toml::from_str(text).map_err(|error| {
        let before = text
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        adam_core::diagnostic::SourceLocation::from_line(
            file,
            before.matches('\n').count() as u64 + 1,
        )
        .build_diagnostic(error.message())
    })
}
