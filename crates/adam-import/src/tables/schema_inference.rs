//! Infers the column types of a long table from its first rows.

use std::{collections::HashSet, path::Path};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    read_options::ReadOptions,
};
use adam_investigation::schema::{ColumnSchema, ColumnType, TableSchema};

use super::{
    TableTranslator,
    dates::is_date,
    file::TableReader,
    grid::{Grid, GridRow},
    numbers::{is_missing, is_number},
};

/// Cells sampled to infer a column's type; a heuristic that trades accuracy for speed.
const SAMPLE_SIZE: usize = 50;

/// Infers the schema of the file at `path`. The header is the first text row that is more than half
/// as wide as the widest row.
pub fn read_schema(
    path: &Path,
    options: &ReadOptions,
    translator: &dyn TableTranslator,
) -> Result<TableSchema, Diagnostic> {
    let peek_sample = |mut reader: TableReader| reader.peek_rows(TableSchema::SAMPLE_ROWS);
    infer_schema(&TableReader::read_file(
        path,
        options.sheet.as_deref(),
        translator,
        peek_sample,
    )?)
}

pub fn infer_schema(grid: &Grid) -> Result<TableSchema, Diagnostic> {
    let max_width = grid
        .rows
        .iter()
        .map(|row| row.iter_non_empty().count())
        .max();
    let is_header = |row: &&GridRow| {
        Some(2 * row.iter_non_empty().count()) > max_width
            && !row
                .iter_non_empty()
                .any(|cell| is_number(cell) || is_date(cell))
    };
    let header = grid.rows.iter().find(is_header).ok_or_else(|| {
        let diagnostic =
            SourceLocation::from_file(&grid.file).build_diagnostic("no header row was found");
        diagnostic.with_hint("Write a header above the rows.")
    })?;
    Ok(infer_schema_with_header(grid, header))
}

pub(super) fn infer_schema_with_header(grid: &Grid, header: &GridRow) -> TableSchema {
    let body = &grid.rows[grid.rows.partition_point(|row| row.line <= header.line)..];
    let infer_column = |(column, title): (usize, &str)| {
        let cells = body.iter().map(|row| row.get_cell(column));
        let cells: Vec<&str> = cells.filter(|cell| !is_missing(cell)).collect();
        let is_majority = |predicate: fn(&str) -> bool| {
            let sample = cells.iter().step_by(cells.len() / SAMPLE_SIZE + 1);
            2 * sample.clone().filter(|cell| predicate(cell)).count() > sample.count()
        };
        let column_type = match () {
            () if is_majority(is_number) => ColumnType::Numbers,
            () if is_majority(is_date) => ColumnType::Dates,
            () => ColumnType::Text,
        };
        ColumnSchema {
            title: title.to_owned(),
            column_type,
            distinct_count: HashSet::<_>::from_iter(&cells).len(),
        }
    };
    let titles = header.cells.iter().map(|title| title.as_str()).enumerate();
    TableSchema {
        row_count: body.len(),
        fields: titles
            .filter(|(_, title)| !title.is_empty())
            .map(infer_column)
            .collect(),
    }
}
