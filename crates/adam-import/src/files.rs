//! Reads user-specified files, with size limits.

use std::{
    fs::File,
    io::{self, Read, Take},
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::Limit,
};

use crate::encoding::TextDecoder;

/// Expands a leading `~`, because chat input does not pass through a shell.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.as_ref().to_owned(),
    }
}

/// Opens `path` unless its length exceeds `limit`. A pipe or device has no length, so the reader
/// allows one byte more than `limit`, which lets the caller detect the excess.
pub fn open_file(path: &Path, limit: Limit) -> Result<Take<File>, Diagnostic> {
    let file = File::open(path).map_err(describe_read_error)?;
    limit.check_amount(file.metadata().map_err(describe_read_error)?.len())?;
    Ok(file.take(limit.max + 1))
}

pub fn describe_read_error(cause: io::Error) -> Diagnostic {
    match cause.kind() {
        io::ErrorKind::NotFound => {
            Diagnostic::new("there is no such file").with_hint("Check the path.")
        }
        _ => Diagnostic::new(format!("the file cannot be read: {cause}")),
    }
}

pub fn read_bytes(path: &Path, limit: Limit) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    open_file(path, limit)
        .and_then(|mut file| file.read_to_end(&mut bytes).map_err(describe_read_error))
        .and_then(|length| limit.check_amount(length as u64))
        .map_err(|diagnostic| {
            diagnostic.with_location(&SourceLocation::from_file(&path.display().to_string()))
        })?;
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: Limit) -> Result<String, Diagnostic> {
    let bytes = read_bytes(path, limit)?;
    let mut text = String::new();
    TextDecoder::new(&path.display().to_string()).decode_chunk(&bytes, true, &mut text)?;
    Ok(text)
}
