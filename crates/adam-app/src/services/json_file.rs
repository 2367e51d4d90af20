//! Reads a JSON file that a command line names.

use adam_core::{diagnostic::Diagnostic, limits::Limit, media::build_json_error};
use adam_import::files::{expand_home, read_text};
use serde_json::Value;

use crate::options::InputFile;

pub(crate) fn read_json(InputFile(file): &InputFile, limit: Limit) -> Result<Value, Diagnostic> {
    serde_json::from_str(&read_text(&expand_home(file), limit)?)
        .map_err(|error| build_json_error(file, &error))
}
