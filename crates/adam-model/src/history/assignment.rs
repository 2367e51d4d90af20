//! The `--series` option, which assigns a column to a variable.

use std::str::FromStr;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::{self, normalize_name},
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::{ColumnRef, find_main_column, get_file_name, get_file_stem, iter_columns};
use crate::world::{VariableId, World};

/// An explicit mapping from a variable to its series: `VARIABLE=COLUMN`, `=FILE` or `=FILE#COLUMN`,
/// optionally followed by `*FACTOR`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeriesAssignment {
    variable: String,
    series: String,
    pub(super) factor: Option<f64>,
}

impl FromStr for SeriesAssignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (variable, series) = text
            .split_once('=')
            .ok_or("write VARIABLE=COLUMN, as in oil=Price")?;
        let scaled = series
            .rsplit_once('*')
            .and_then(|(series, factor)| Some((series, factor.trim().parse().ok()?)));
        Ok(Self {
            variable: variable.trim().to_owned(),
            series: scaled
                .map_or(series, |(series, _)| series)
                .trim()
                .to_owned(),
            factor: scaled.map(|(_, factor)| factor),
        })
    }
}

impl std::fmt::Display for SeriesAssignment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.variable, self.series)?;
        self.factor.map_or(Ok(()), |factor| write!(f, "*{factor}"))
    }
}

impl SeriesAssignment {
    pub(super) fn resolve_column<'a>(
        &self,
        world: &World,
        tables: &'a [TimeSeriesTable],
    ) -> Result<(VariableId, ColumnRef<'a>), Diagnostic> {
        let id = world.resolve_variable(&self.variable)?;
        let is_file = |table: &TimeSeriesTable, name: &str| {
            [
                get_file_name(table),
                get_file_stem(table),
                table.file.clone(),
            ]
            .iter()
            .any(|candidate| normalize_name(candidate) == normalize_name(name))
        };
        let is_match = |&ColumnRef { table, column }: &ColumnRef| match self.series.split_once('#')
        {
            Some((file, name)) if is_file(table, file) => has_name(column, name),
            _ => {
                has_name(column, &self.series)
                    || is_file(table, &self.series)
                        && find_main_column(table).is_some_and(|main| std::ptr::eq(main, column))
            }
        };
        match iter_columns(tables).filter(is_match).collect::<Vec<_>>()[..] {
            [column_ref] => Ok((id, column_ref)),
            [] => {
                let column_names =
                    iter_columns(tables).map(|column_ref| column_ref.column.name.as_str());
                Err(Diagnostic::new(format!(
                    "no table has a series {}",
                    quote_text(&self.series)
                ))
                .with_hint(names::suggest_name(&self.series, column_names)))
            }
            [ColumnRef { table, column }, ..] => Err(Diagnostic::new(format!(
                "several series are named {}",
                quote_text(&self.series)
            ))
            .with_hint(format!(
                "Name the file too, as in `{}#{}`.",
                get_file_name(table),
                column.name
            ))),
        }
    }
}

fn has_name(column: &TimeSeriesColumn, name: &str) -> bool {
    let mut names = std::iter::once(&column.name).chain(&column.aliases);
    names.any(|candidate| normalize_name(candidate) == normalize_name(name))
}
