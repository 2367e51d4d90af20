//! Tables in formats without a built-in reader, which an agent converts to JSON records.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::TABLE_CELLS,
    media::MediaFormat,
    progress::{Cancelled, Progress},
};
use compact_str::{CompactString, ToCompactString};
use indexmap::IndexSet;
use serde_json::Value;

use super::{Grid, numbers::format_unambiguous};

/// Converts an unsupported format to a grid. Its `Progress` supertrait signals cancellation of the
/// read.
pub trait TableTranslator: Progress {
    fn translate_to_grid(
        &self,
        file: &str,
        media: MediaFormat,
        text: &str,
    ) -> Result<Grid, Diagnostic>;
}

/// A translator that rejects every format, for use where no agent is available.
pub struct NullTranslator;

impl Progress for NullTranslator {
    fn report_progress(&self, _: f64) -> Result<(), Cancelled> {
        Ok(())
    }
}

impl TableTranslator for NullTranslator {
    fn translate_to_grid(&self, _: &str, media: MediaFormat, _: &str) -> Result<Grid, Diagnostic> {
        Err(Diagnostic::new(format!(
            "the file is {}, which Adam does not read",
            media.get_label()
        ))
        .with_hint("Save the table as CSV or as .xlsx."))
    }
}

impl Grid {
    /// Builds a grid from a reader agent's `output`: `records`, and optionally `leftOut`. The
    /// header is line 1, followed by one line per record.
    pub fn from_records(file: &str, output: &Value) -> Result<Self, Diagnostic> {
        let records: Vec<_> = output["records"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .collect();
        let names: IndexSet<&String> = records.iter().flat_map(|record| record.keys()).collect();
        TABLE_CELLS.check_amount((names.len() * records.len()) as u64)?;
        let format_cell = |value: Option<&Value>| match value {
            None | Some(Value::Null) => CompactString::default(),
            Some(Value::String(text)) => text.trim().into(),
            Some(Value::Number(number)) if number.is_f64() => number
                .as_f64()
                .map(format_unambiguous)
                .unwrap_or_default()
                .into(),
            Some(other) => other.to_compact_string(),
        };
        let mut grid = Self::new(file, b',');
        grid.push(
            1,
            names
                .iter()
                .map(|name| shorten_field_name(name, &names).trim().into())
                .collect(),
        )?;
        for (line, record) in (2..).zip(records) {
            grid.push(
                line,
                names
                    .iter()
                    .map(|&name| format_cell(record.get(name)))
                    .collect(),
            )?;
        }
        let skipped = output["leftOut"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        grid.skipped = skipped
            .map(|description| {
                SourceLocation::from_file(file).build_diagnostic(format!("left out: {description}"))
            })
            .collect();
        Ok(grid)
    }
}

/// Shortens `instrument.symbol` to `symbol`, unless the last segment is generic or is shared with
/// another of `names`.
fn shorten_field_name<'a>(name: &'a str, names: &IndexSet<&String>) -> &'a str {
    let get_last_segment =
        |name: &'a str| name.rsplit_once('.').map_or(name, |(_, segment)| segment);
    let is_generic = get_last_segment(name).len() < 3
        || ["value", "amount", "raw", "code", "name", "type"]
            .contains(&get_last_segment(name).to_lowercase().as_str());
    let is_shared = || {
        names
            .iter()
            .filter(|other| other.rsplit('.').next() == Some(get_last_segment(name)))
            .count()
            > 1
    };
    if name.contains(' ') || !name.contains('.') || is_generic || is_shared() {
        name
    } else {
        get_last_segment(name)
    }
}
