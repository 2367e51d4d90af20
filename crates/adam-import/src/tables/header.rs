//! Derives column names from the rows above the data.

use std::collections::HashSet;

use super::{
    date_column::is_date_title,
    grid::GridRow,
    layout::TableLayout,
    numbers::{is_missing, is_number},
};

/// The rows that name the columns, primary row first. Title rows and rows of numeric codes are
/// excluded.
pub struct TableHeader<'a>(Vec<&'a GridRow>);

impl<'a> TableHeader<'a> {
    /// Selects the header rows for the value `columns`. The primary row is the one that also names
    /// the date column, or else the top one.
    pub fn from_layout(layout: &TableLayout<'a>, columns: &[usize]) -> Self {
        let Some(date_column) = layout.date_column else {
            return Self(layout.preamble.last().into_iter().collect());
        };
        let get_cells = |row: &'a GridRow| columns.iter().map(move |&column| row.get_cell(column));
        let spans_columns = |row: &'a GridRow| {
            2 * get_cells(row).filter(|c| !c.is_empty()).count() >= columns.len()
        };
        let has_words = |row: &'a GridRow| get_cells(row).any(|c| !is_missing(c) && !is_number(c));
        let has_date_title = |row: &'a GridRow| is_date_title(row.get_cell(date_column.column));
        let primary = layout
            .preamble
            .iter()
            .rfind(|r| spans_columns(r) && has_date_title(r));
        let nearest = primary.or_else(|| layout.preamble.iter().rfind(|row| spans_columns(row)));
        // A blank line separates titles from the header.
        let mut blocks = layout.preamble.chunk_by(|a, b| a.line + 1 == b.line);
        let block = blocks.find(|block| block.last().map(|r| r.line) >= nearest.map(|r| r.line));
        let iter_text_rows = || block.into_iter().flatten().filter(|row| has_words(row));
        let primary = primary
            .or_else(|| iter_text_rows().find(|r| spans_columns(r)))
            .or(nearest);
        let secondary_rows =
            iter_text_rows().filter(|row| primary.is_some_and(|primary| primary.line != row.line));
        Self(primary.into_iter().chain(secondary_rows).collect())
    }

    pub fn get_line(&self) -> Option<u64> {
        self.0.first().map(|row| row.line)
    }

    /// Returns the cell count of the widest header row.
    pub fn get_width(&self) -> Option<usize> {
        self.0.iter().map(|row| row.cells.len()).max()
    }

    pub fn get_title(&self, column: usize) -> &'a str {
        self.0.first().map_or("", |row| row.get_cell(column))
    }

    /// Returns a unique name for each of `columns`. A secondary row is appended if it distinguishes
    /// more columns, as a row of tickers does under `Close, Close, Open, Open`.
    pub fn build_column_names(&self, columns: &[usize]) -> Vec<String> {
        let count_distinct = |names: &[String]| names.iter().collect::<HashSet<_>>().len();
        let mut names: Vec<String> = columns.iter().map(|&c| self.get_title(c).into()).collect();
        for row in self.0.iter().skip(1) {
            let [primary, row] = [self.0[0], row].map(|row| expand_merged_cells(row, columns));
            let join_name = |&column: &usize, name: &str| {
                let name = if name.is_empty() {
                    primary[column]
                } else {
                    name
                };
                format!("{name} {}", row[column]).trim().to_owned()
            };
            let joined: Vec<String> = columns
                .iter()
                .zip(&names)
                .map(|(c, n)| join_name(c, n))
                .collect();
            if count_distinct(&joined) > count_distinct(&names) {
                names = joined;
            }
        }
        let mut seen = HashSet::new();
        let finalize_name = |(column, name): (&usize, String)| {
            let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
            match name {
                _ if name.is_empty() => format!("column {}", column + 1),
                _ if !seen.insert(name.clone()) => format!("{name} (column {})", column + 1),
                _ => name,
            }
        };
        columns.iter().zip(names).map(finalize_name).collect()
    }

    pub fn collect_aliases(&self, column: usize) -> Vec<String> {
        let cells = self.0.iter().skip(1).map(|row| row.get_cell(column));
        let words = cells.filter(|cell| !is_missing(cell) && !is_number(cell));
        words.map(str::to_owned).collect()
    }
}

/// Returns the cells of `row` up to the last of `columns`, forward-filled, since a merged cell is
/// stored only in its first column.
fn expand_merged_cells<'a>(row: &'a GridRow, columns: &[usize]) -> Vec<&'a str> {
    let mut latest = "";
    let resolve_cell = |column| {
        if column > 0 && !row.get_cell(column).is_empty() {
            latest = row.get_cell(column);
        }
        latest
    };
    (0..=columns.last().copied().unwrap_or(0))
        .map(resolve_cell)
        .collect()
}
