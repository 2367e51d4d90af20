//! Paths of the files that a command reads and writes.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An input file's path, or the name of a built-in or workspace resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputFile(pub String);

/// A file that a command writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutputFile(pub PathBuf);

impl InputFile {
    /// Returns whether this names the built-in portfolio rather than a file called `sample`.
    pub fn is_sample_portfolio(&self) -> bool {
        self.0.eq_ignore_ascii_case("sample") && !Path::new(&self.0).is_file()
    }
}

impl From<String> for InputFile {
    fn from(name: String) -> Self {
        Self(name)
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<String> for OutputFile {
    fn from(path: String) -> Self {
        Self(path.into())
    }
}
