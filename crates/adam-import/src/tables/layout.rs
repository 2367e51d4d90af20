//! Classifies a grid's rows as preamble, data or non-data.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::normalize_name,
};
use rayon::prelude::*;

use super::{
    date_column::DateColumn,
    dates::DateParser,
    grid::{Grid, GridRow, is_comment},
    numbers::is_number,
};

/// The fewest rows given to a thread; a heuristic that amortizes the scheduling overhead.
const MIN_TASK_ROWS: usize = 4096;
/// Preamble rows compared with a possible repeated header; a heuristic bound on cost.
const MAX_COMPARED_HEADER_ROWS: usize = 50;

pub struct TableLayout<'a> {
    /// Title and header rows.
    pub preamble: &'a [GridRow],
    pub body: Vec<&'a GridRow>,
    pub date_column: Option<DateColumn>,
    /// Comments, totals and footers among or below the data.
    pub non_data_rows: Vec<&'a GridRow>,
    /// The rows from the start of a second table.
    pub trailing_rows: &'a [GridRow],
}

impl<'a> TableLayout<'a> {
    pub fn from_grid(grid: &'a Grid) -> Self {
        let rows = &grid.rows[..];
        match DateColumn::detect_in_rows(rows) {
            Some(date_column) => Self::from_dated_rows(rows, date_column),
            None => Self::from_undated_rows(rows),
        }
    }

    fn from_dated_rows(rows: &'a [GridRow], date_column: DateColumn) -> Self {
        // A row with a malformed date stays in the body, so that it is reported rather than
        // skipped.
        let is_dated = |row: &GridRow| {
            let cell = row.get_cell(date_column.column);
            date_column.has_date(row)
                || cell.starts_with(|c: char| c.is_ascii_digit()) && date_column.has_values(row)
        };
        let first = rows
            .iter()
            .position(|row| date_column.has_date(row) && date_column.has_values(row));
        let preamble_end = rows[..first.unwrap_or(0)]
            .iter()
            .rposition(|r| !is_dated(r));
        let (preamble, rows) = rows.split_at(preamble_end.map_or(0, |last| last + 1));
        let (rows, trailing_rows) = rows.split_at(find_second_table(preamble, rows, date_column));
        let last = rows.iter().rfind(|row| is_dated(row)).map(|row| row.line);
        let (body, non_data_rows) = rows
            .par_iter()
            .with_min_len(MIN_TASK_ROWS)
            .partition(|row| {
                is_dated(row)
                    || Some(row.line) < last
                        && date_column.has_values(row)
                        && !is_summary(row)
                        && !is_repeated_header(preamble, row)
            });
        Self {
            preamble,
            body,
            date_column: Some(date_column),
            non_data_rows,
            trailing_rows,
        }
    }

    /// Detects the layout of a table without dates. The header is the first text row that is more
    /// than half as wide as the widest numeric row.
    fn from_undated_rows(rows: &'a [GridRow]) -> Self {
        let has_numbers = |row: &GridRow| row.iter_non_empty().any(is_number);
        let widths = rows.iter().filter(|row| has_numbers(row));
        let width = widths
            .map(|row| row.iter_non_empty().count())
            .max()
            .unwrap_or(2);
        let is_wide = |row: &GridRow| 2 * row.iter_non_empty().count() > width;
        let first = rows.iter().position(|row| is_wide(row) && has_numbers(row));
        let header = rows[..first.unwrap_or(rows.len())].iter().position(is_wide);
        let (preamble, rows) = rows.split_at(header.map_or(0, |header| header + 1));
        let (body, non_data_rows) = rows.iter().partition(|row| {
            row.iter_non_empty().count() >= width.min(2)
                && !is_summary(row)
                && !is_repeated_header(preamble, row)
        });
        Self {
            preamble,
            body,
            date_column: None,
            non_data_rows,
            trailing_rows: &[],
        }
    }

    /// Returns one note for each run of skipped rows below the header.
    pub fn describe_skipped_rows(&self, grid: &Grid) -> Vec<Diagnostic> {
        let build_note = |first: &GridRow, count: usize, reason: &str| {
            let text = quote_text(&first.join_cells());
            grid.locate_row(first).build_diagnostic(match count {
                1 => format!("{text} is left out: {reason}"),
                _ => format!("{count} rows from {text} are left out: {reason}"),
            })
        };
        let count_preceding_rows =
            |row: &GridRow| self.body.partition_point(|data| data.line < row.line);
        let runs = self
            .non_data_rows
            .chunk_by(|a, b| count_preceding_rows(a) == count_preceding_rows(b));
        let trailing_note = self.trailing_rows.first().map(|first| {
            build_note(first, self.trailing_rows.len(), "a second table")
                .with_hint("Save it as a file of its own to use it.")
        });
        runs.map(|run| build_note(run[0], run.len(), "not data"))
            .chain(trailing_note)
            .collect()
    }
}

/// Returns the index at which a second table begins, or else `rows.len()`. One begins at a
/// different header, or at a repeated header followed by a date in the range already read. Any
/// other repeated header is a page break.
fn find_second_table(preamble: &[GridRow], rows: &[GridRow], date_column: DateColumn) -> usize {
    let parse_date = |row: &GridRow| {
        let cell = date_column.get_date_text(row);
        DateParser::infer_from_cells([&*cell])
            .with_fallback(DateParser::from_day_first(Some(true)))
            .parse_cell(&cell)
            .ok()
    };
    let mut last = 0;
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, r)| date_column.has_date(r))
    {
        let between = rows.get(last + 1..index).unwrap_or_default();
        let is_header = |row: &&GridRow| {
            let is_wide =
                row.iter_non_empty().count() > 1 && row.cells.len() >= rows[last].cells.len();
            is_repeated_header(preamble, row)
                || is_wide && !date_column.has_values(row) && !is_comment(row)
        };
        if let Some(header) = between.iter().rfind(is_header) {
            let first_date = parse_date(&rows[0]);
            let last_date = parse_date(&rows[last]);
            let has_date_overlap =
                (first_date.min(last_date)..first_date.max(last_date)).contains(&parse_date(row));
            if has_date_overlap || !is_repeated_header(preamble, header) {
                return last + 1;
            }
        }
        last = index;
    }
    rows.len()
}

fn is_repeated_header(preamble: &[GridRow], row: &GridRow) -> bool {
    let mut nearest = preamble.iter().rev().take(MAX_COMPARED_HEADER_ROWS);
    nearest.any(|header| header.cells == row.cells)
}

fn is_summary(row: &GridRow) -> bool {
    const LABELS: [&str; 8] = [
        "total",
        "totals",
        "subtotal",
        "grandtotal",
        "accounttotal",
        "sum",
        "average",
        "mean",
    ];
    let label = row
        .iter_non_empty()
        .next()
        .map(normalize_name)
        .unwrap_or_default();
    is_comment(row) || LABELS.contains(&label.trim_matches(|c: char| c.is_ascii_digit()))
}
