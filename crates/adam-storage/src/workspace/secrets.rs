//! Agents' secrets, which are read on demand and never stored.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits,
};
use adam_import::files::read_text;
use secrecy::SecretString;

use super::{Workspace, parse_toml};

impl Workspace {
    /// Reads a secret from the environment or `secrets.toml`. The `ADAM_SECRET_` prefix prevents a
    /// proposal from reading unrelated variables. Names that differ only in case or punctuation, such
    /// as `fx-key` and `FX_KEY`, share one variable.
    pub fn read_secret(&self, name: &str) -> Result<SecretString, Diagnostic> {
        let variable = format!(
            "ADAM_SECRET_{}",
            name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
                .to_uppercase()
        );
        if let Ok(value) = std::env::var(&variable) {
            return Ok(value.into());
        }
        let path = self.root.join("secrets.toml");
        let file = path.display().to_string();
        let build_missing_error = || {
            Diagnostic::new(format!("the secret {} is not set", quote_text(name)))
                .with_hint(format!("Set {variable}, or add it to {file}."))
        };
        let metadata = path.metadata().map_err(|_| build_missing_error())?;
        if metadata.mode() & 0o077 != 0 || metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(SourceLocation::from_file(&file)
                .build_diagnostic("other users can access this file, so it is not used")
                .with_hint("Run `chmod 600` on it."));
        }
        // The parser's message could quote a value.
        let mut secrets: BTreeMap<String, SecretString> =
            parse_toml(&file, &read_text(&path, limits::SETTINGS_BYTES)?).map_err(
                |diagnostic| {
                    diagnostic
                        .location
                        .build_diagnostic("this line is not \"NAME\" = \"VALUE\"")
                },
            )?;
        secrets.remove(name).ok_or_else(build_missing_error)
    }
}
