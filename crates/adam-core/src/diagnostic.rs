//! Diagnostics for user input: a source location, a message and an optional hint.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A position in an input file. `line` and `column` are 1-based.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub struct SourceLocation {
    pub file: Option<String>,
    pub line: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u64>,
}

impl SourceLocation {
    pub fn from_file(file: &str) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..Self::default()
        }
    }

    pub fn from_line(file: &str, line: u64) -> Self {
        Self {
            file: Some(file.to_owned()),
            line: Some(line),
            column: None,
        }
    }

    pub fn from_line_column(file: &str, line: u64, column: u64) -> Self {
        Self {
            column: Some(column),
            ..Self::from_line(file, line)
        }
    }

    /// Returns the location of the byte at `offset` in `text`.
    pub fn from_offset(file: &str, text: &str, offset: usize) -> Self {
        let prefix = &text[..offset];
        let last_line = prefix.rsplit('\n').next().unwrap_or_default();
        Self::from_line_column(
            file,
            prefix.matches('\n').count() as u64 + 1,
            last_line.chars().count() as u64 + 1,
        )
    }

    /// Builds a diagnostic at this location.
    pub fn build_diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            location: self.clone(),
            message: message.into(),
            hint: None,
        }
    }
}

/// An error or warning about an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Diagnostic {
    #[serde(flatten)]
    pub location: SourceLocation,
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        SourceLocation::default().build_diagnostic(message)
    }

    /// Attaches a hint that tells the user how to fix the problem.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the location, unless the diagnostic already names a file.
    #[must_use]
    pub fn with_location(mut self, location: &SourceLocation) -> Self {
        if self.location.file.is_none() {
            self.location = location.clone();
        }
        self
    }
}

impl std::error::Error for Diagnostic {}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location.file, self.location.line) {
            (Some(file), Some(line)) => match self.location.column {
                Some(column) => write!(f, "{file}:{line}:{column}: ")?,
                None => write!(f, "{file}:{line}: ")?,
            },
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        write!(f, "{}.", self.message.trim_end_matches('.'))?;
        self.hint.iter().try_for_each(|hint| write!(f, " {hint}"))
    }
}

/// The errors and warnings from one validation pass. Parsers continue after an error, so that one
/// pass reports all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Diagnostics {
    pub fn add_error(&mut self, diagnostic: Diagnostic) {
        self.errors.push(diagnostic);
    }

    pub fn add_warning(&mut self, diagnostic: Diagnostic) {
        self.warnings.push(diagnostic);
    }

    /// Returns the `Ok` value of `result`, or records its error and returns `None`.
    pub fn record_result<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.add_error(diagnostic)).ok()
    }

    /// Returns `Ok(warnings)` if there are no errors and `Err(errors)` otherwise, sorted by source
    /// location.
    pub fn into_result(self) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
        if self.errors.is_empty() {
            Ok(sort_diagnostics(self.warnings))
        } else {
            Err(sort_diagnostics(self.errors))
        }
    }
}

/// Sorts by location and removes duplicates, which arise when one primitive is expanded more than
/// once.
fn sort_diagnostics(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by(|a, b| (&a.location, &a.message).cmp(&(&b.location, &b.message)));
    diagnostics.dedup();
    diagnostics
}

/// Wraps `text` in backticks for a message, truncating it to 60 characters.
pub fn quote_text(text: &str) -> String {
    const MAX_QUOTED_CHARS: usize = 60;
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

impl From<clap::Error> for Diagnostic {
    /// Keeps clap's error message and suggestion, and drops its usage lines.
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let mut parts = text
            .trim_start_matches("error: ")
            .split("\n\n")
            .map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
        let diagnostic = Self::new(parts.next().unwrap_or_default());
        match parts.find_map(|part| {
            part.split("tip: ").find_map(|tip| {
                Some(
                    tip.strip_prefix("a similar ")?
                        .split_once(": ")?
                        .1
                        .trim()
                        .replace('\'', "`"),
                )
            })
        }) {
            Some(suggestion) => diagnostic.with_hint(format!("Did you mean {suggestion}?")),
            None => diagnostic.with_hint("Add --help to see the options."),
        }
    }
}
