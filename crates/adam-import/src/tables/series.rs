//! Converts a table to time series, sorted by date and with unique dates.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits::TABLE_CELLS,
    names::{self, normalize_name},
    time::format_iso,
    time_series::{TimeSeries, TimeSeriesColumn, TimeSeriesTable},
};
use adam_model::{history::CurrencyLabel, world::Variable};
use indexmap::IndexSet;
use jiff::civil::DateTime;

use super::table::{ParsedTable, TextColumn};

impl ParsedTable {
    /// Merges rows that have the same date and equal values. If their values conflict and a text
    /// column, such as a ticker, distinguishes them, the table is pivoted to one series per key.
    pub fn to_time_series(&self) -> Result<TimeSeriesTable, Diagnostic> {
        let dates = self.dates.as_deref().ok_or_else(|| {
            SourceLocation::from_file(&self.file)
                .build_diagnostic("the table has no date column")
                .with_hint("Write rows such as 2026-03-31,150.")
        })?;
        self.group_by_date(dates, None).or_else(|conflict| {
            let mut key_columns = self.texts.iter().filter(|key| is_key_column(key));
            let table = key_columns.find_map(|key| self.group_by_date(dates, Some(key)).ok());
            table.ok_or(conflict)
        })
    }

    fn group_by_date(
        &self,
        dates: &[DateTime],
        key: Option<&TextColumn>,
    ) -> Result<TimeSeriesTable, Diagnostic> {
        let mut rows: Vec<usize> = (0..dates.len()).collect();
        rows.sort_by_key(|&row| dates[row]);
        let date_groups: Vec<&[usize]> = rows.chunk_by(|&a, &b| dates[a] == dates[b]).collect();
        let get_key_value = |row: usize| key.map_or("", |key| &key.cells[row]);
        let mut key_values = IndexSet::new();
        let series_indexes: Vec<usize> = match key {
            Some(_) => (0..rows.len())
                .map(|row| key_values.insert_full(get_key_value(row)).0)
                .collect(),
            None => vec![key_values.insert_full("").0; rows.len()],
        };
        TABLE_CELLS
            .check_amount((date_groups.len() * key_values.len() * self.numbers.len()) as u64)?;

        let mut columns = Vec::new();
        for column in &self.numbers {
            let mut series_values = vec![vec![None; date_groups.len()]; key_values.len()];
            for (date_index, &rows) in date_groups.iter().enumerate() {
                for &row in rows {
                    match (
                        &mut series_values[series_indexes[row]][date_index],
                        column.values[row],
                    ) {
                        (Some(existing), Some(conflicting)) if *existing != conflicting => {
                            return Err(self.build_conflict_error(
                                row,
                                dates[row],
                                *existing,
                                conflicting,
                            ));
                        }
                        (slot, value) => *slot = slot.or(value),
                    }
                }
            }
            let build_column = |(key_value, values): (&&str, _)| {
                self.build_series_column(column, key_value, values)
            };
            columns.extend(key_values.iter().zip(series_values).map(build_column));
        }
        Ok(TimeSeriesTable {
            file: self.file.clone(),
            dates: date_groups.iter().map(|rows| dates[rows[0]]).collect(),
            columns,
        })
    }

    /// Builds the series of `column` for `key_value`, which is empty if there is no key column.
    fn build_series_column(
        &self,
        column: &TimeSeriesColumn,
        key_value: &str,
        values: Vec<Option<f64>>,
    ) -> TimeSeriesColumn {
        let (name, aliases) = match (key_value, self.numbers.len()) {
            ("", _) => (column.name.clone(), column.aliases.clone()),
            (_, 1) => (key_value.to_owned(), Vec::new()),
            _ => (
                format!("{} {key_value}", column.name),
                vec![key_value.to_owned()],
            ),
        };
        TimeSeriesColumn {
            name,
            aliases,
            values,
            symbols: column.symbols,
        }
    }

    fn build_conflict_error(
        &self,
        row: usize,
        date: DateTime,
        existing: f64,
        conflicting: f64,
    ) -> Diagnostic {
        SourceLocation::from_line(&self.file, self.lines[row])
            .build_diagnostic(format!(
                "{} has two values, {existing} and {conflicting}",
                format_iso(date)
            ))
            .with_hint("Keep one.")
    }
}

/// Returns whether every row has a value. A sparse flag, such as "revised", is not a key.
fn is_key_column(column: &TextColumn) -> bool {
    column.cells.iter().all(|cell| !cell.is_empty())
}

/// Reads `column`, or else the only one with numbers, or else the one named for `variable`.
pub fn read_series(
    table: &ParsedTable,
    column: Option<&str>,
    variable: &Variable,
) -> Result<TimeSeries, Diagnostic> {
    let table = table.to_time_series()?;
    let find_column = |name: &str| {
        table
            .columns
            .iter()
            .find(|c| normalize_name(&c.name) == normalize_name(name))
    };
    let iter_names = || table.columns.iter().map(|column| column.name.as_str());
    let selected = match (column, &table.columns[..]) {
        (Some(name), _) => find_column(name).ok_or_else(|| {
            let message = format!("there is no column of numbers named {}", quote_text(name));
            Diagnostic::new(message).with_hint(names::suggest_name(name, iter_names()))
        }),
        (None, [only]) => Ok(only),
        (None, _) => variable
            .iter_names()
            // A bare currency code does not state a rate's base or direction.
            .filter(|&name| {
                name == variable.name
                    || !matches!(
                        CurrencyLabel::parse_header(name),
                        Some(CurrencyLabel::Bare(_))
                    )
            })
            .chain(["value"])
            .find_map(find_column)
            .ok_or_else(|| {
                Diagnostic::new("the table has several columns of numbers").with_hint(format!(
                    "Add `column`. {}",
                    names::suggest_name("", iter_names())
                ))
            }),
    };
    let column = selected
        .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(&table.file)))?;
    Ok(TimeSeries(table.iter_points(column).collect()))
}
