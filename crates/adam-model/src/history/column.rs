//! Identifies the columns of a table by their headers and file name.

use std::path::Path;

use adam_core::{
    names::normalize_name,
    time_series::{DatedValue, TimeSeriesColumn, TimeSeriesTable},
};
use jiff::civil::Date;

use super::HistoricalSeries;
use crate::world::{VariableId, World};

/// Headers that do not identify a series, in order of preference.
const GENERIC_HEADERS: [&str; 8] = [
    "close",
    "closelast",
    "adjclose",
    "last",
    "price",
    "value",
    "obsvalue",
    "rate",
];

/// A column, and the table that it is in.
#[derive(Clone, Copy)]
pub(super) struct ColumnRef<'a> {
    pub table: &'a TimeSeriesTable,
    pub column: &'a TimeSeriesColumn,
}

impl ColumnRef<'_> {
    pub(super) fn read_series(self, factor: f64, cutoff: Date) -> Option<HistoricalSeries> {
        let Self { table, column } = self;
        let points = table.iter_dated_values(column).map(|point| DatedValue {
            value: factor * point.value,
            ..point
        });
        // Truncate after construction, because period-end dates depend on the inferred frequency.
        let full_series = HistoricalSeries::new(
            points,
            format!("{} in {}", column.name, get_file_name(table)),
        )?;
        if full_series.get_last_point().date <= cutoff {
            return Some(full_series);
        }
        HistoricalSeries::new(
            full_series.get_points_until(cutoff).iter().copied(),
            full_series.source.clone(),
        )
    }
}

pub(super) fn iter_columns(tables: &[TimeSeriesTable]) -> impl Iterator<Item = ColumnRef<'_>> {
    tables.iter().flat_map(|table| {
        table
            .columns
            .iter()
            .map(move |column| ColumnRef { table, column })
    })
}

/// Returns the variable that the column's name or one of its aliases identifies.
pub fn find_column_variable(world: &World, column: &TimeSeriesColumn) -> Option<VariableId> {
    let mut names = std::iter::once(&column.name).chain(&column.aliases);
    names.find_map(|name| world.lookup_variable(name))
}

/// Returns the index in [`GENERIC_HEADERS`] of the header that begins the column's name, or the
/// array's length if none does.
pub(super) fn rank_generic_header(column: &TimeSeriesColumn) -> usize {
    let name = normalize_name(&column.name);
    let index = GENERIC_HEADERS
        .iter()
        .position(|header| name.starts_with(header));
    index.unwrap_or(GENERIC_HEADERS.len())
}

/// Returns the main column, if its header does not identify the series.
pub(super) fn find_generic_column(table: &TimeSeriesTable) -> Option<&TimeSeriesColumn> {
    find_main_column(table).filter(|main| {
        GENERIC_HEADERS.contains(&normalize_name(&main.name).as_str())
            || main.name.starts_with("column ")
    })
}

pub(super) fn find_main_column(table: &TimeSeriesTable) -> Option<&TimeSeriesColumn> {
    match &table.columns[..] {
        [column] => Some(column),
        columns => GENERIC_HEADERS.iter().find_map(|header| {
            columns
                .iter()
                .find(|column| normalize_name(&column.name) == *header)
        }),
    }
}

/// Returns the file name without its directory, which is meaningless when the world is shared.
pub(super) fn get_file_name(table: &TimeSeriesTable) -> String {
    Path::new(&table.file)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub(super) fn get_file_stem(table: &TimeSeriesTable) -> String {
    get_file_name(table)
        .split('.')
        .next()
        .unwrap_or_default()
        .to_owned()
}
