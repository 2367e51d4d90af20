//! Rows of untyped cells, before layout detection.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::TABLE_CELLS,
};
use compact_str::CompactString;

pub struct Grid {
    pub file: String,
    /// A comma, unless the file was text with another separator.
    pub separator: u8,
    /// The non-empty rows.
    pub rows: Vec<GridRow>,
    /// Notes on content that was not read, such as other sheets.
    pub skipped: Vec<Diagnostic>,
    cell_count: u64,
}

#[derive(Clone)]
pub struct GridRow {
    pub line: u64,
    /// Trimmed cells, without trailing empty ones.
    pub cells: Vec<CompactString>,
}

impl GridRow {
    pub fn get_cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", CompactString::as_str)
    }

    /// Iterates over the non-empty cells.
    pub fn iter_non_empty(&self) -> impl Iterator<Item = &str> {
        let cells = self.cells.iter().map(CompactString::as_str);
        cells.filter(|cell| !cell.is_empty())
    }

    /// Joins the non-empty cells into one line, for a message.
    pub fn join_cells(&self) -> String {
        Vec::from_iter(self.iter_non_empty())
            .join(" ")
            .replace(['\r', '\n'], " ")
    }
}

impl Grid {
    pub(super) fn new(file: &str, separator: u8) -> Self {
        Self {
            file: file.to_owned(),
            separator,
            rows: Vec::new(),
            skipped: Vec::new(),
            cell_count: 0,
        }
    }

    /// Returns a grid that contains only a header row.
    pub(super) fn from_titles(file: &str, titles: &[String]) -> Result<Self, Diagnostic> {
        let mut grid = Self::new(file, b',');
        grid.push(1, titles.iter().map(Into::into).collect())?;
        Ok(grid)
    }

    /// Adds a row of trimmed cells, unless all are empty.
    pub(super) fn push(
        &mut self,
        line: u64,
        mut cells: Vec<CompactString>,
    ) -> Result<(), Diagnostic> {
        self.cell_count += cells.len() as u64;
        if let Some(last) = cells.iter().rposition(|cell| !cell.is_empty()) {
            cells.truncate(last + 1);
            self.rows.push(GridRow { line, cells });
        }
        TABLE_CELLS.check_amount(self.cell_count)
    }

    pub(super) fn copy_first_rows(&self, max_rows: usize) -> Self {
        Self {
            rows: self.rows.iter().take(max_rows).cloned().collect(),
            skipped: self.skipped.clone(),
            ..Self::new(&self.file, self.separator)
        }
    }

    pub fn locate_row(&self, row: &GridRow) -> SourceLocation {
        SourceLocation::from_line(&self.file, row.line)
    }
}

/// Returns the error for a row that has more cells than the header, usually from an unquoted
/// separator.
pub fn build_row_width_error(cell_count: usize, title_count: usize) -> Diagnostic {
    Diagnostic::new(format!(
        "the row has {cell_count} cells, but the header has {title_count}"
    ))
    .with_hint("Put quotes around a cell that contains the separator.")
}

/// Returns whether `row` begins with `#`, other than a spreadsheet error such as `#DIV/0!` or
/// `#N/A`.
pub fn is_comment(row: &GridRow) -> bool {
    let is_error = |name: &str| {
        ["N/A", "NV", "NAME?"].contains(&name)
            || name.ends_with('!') && !name.contains(|c: char| c.is_lowercase() || c == ' ')
    };
    row.get_cell(0)
        .strip_prefix('#')
        .is_some_and(|rest| !is_error(rest))
}
