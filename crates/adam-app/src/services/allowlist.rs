//! The paths that a language model or another assistant may read.

use std::path::{Path, PathBuf};

use adam_core::diagnostic::{Diagnostic, SourceLocation};
use adam_import::files::expand_home;

/// The files and directories that the user named, and that an assistant may therefore read.
#[derive(Clone, Debug, Default)]
pub struct PathAllowlist(pub(crate) Vec<PathBuf>);

impl PathAllowlist {
    /// Like [`Self::from_paths`], but fails on a missing path, so that a typo in a server's options
    /// is reported.
    pub fn from_existing_paths(paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        match paths.iter().find(|path| !path.exists()) {
            Some(missing) => Err(SourceLocation::from_file(&missing.display().to_string())
                .build_diagnostic("there is no such file or directory")),
            None => Ok(Self::from_paths(paths)),
        }
    }

    pub fn from_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(
            paths
                .into_iter()
                .filter_map(|path| expand_home(path).canonicalize().ok())
                .collect(),
        )
    }

    /// Extracts the paths in `message`. A bare word is not treated as a directory, nor a lone slash
    /// as the root.
    pub(crate) fn from_message(message: &str) -> Self {
        let quoted = message
            .split(['"', '“', '”'])
            .skip(1)
            .step_by(2)
            .chain(message.split('\'').skip(1).step_by(2));
        let words = message.split_whitespace().map(|word| {
            word.trim_matches(['"', '\'', '`', '(', ')'])
                .trim_end_matches(['.', ',', ';', ':', '?', '!', '"', '\'', ')'])
        });
        let is_path = |word: &&str| {
            word.contains(char::is_alphanumeric)
                && (word.contains('/') || word.contains('.') && expand_home(word).is_file())
        };
        Self::from_paths(quoted.chain(words).filter(is_path))
    }

    /// Returns whether `path` is in the allowlist. Resolves symbolic links first, so that none
    /// escapes an allowed directory.
    pub(crate) fn allows_path(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| {
            self.0
                .iter()
                .any(|allowed_path| path.starts_with(allowed_path))
        })
    }
}
