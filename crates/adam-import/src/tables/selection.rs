//! Reads only the requested columns of a long table.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits::TABLE_CELLS,
    names::{self, normalize_name},
};
use adam_investigation::schema::{ColumnRequest, TableSchema};

use super::{
    column::{DictionaryColumn, TypedColumn},
    delimited::RecordSink,
    file::TableReader,
    grid::{Grid, GridRow, build_row_width_error},
    numbers::is_number,
    parquet::ParquetTable,
    record_reader::CsvRecord,
    schema_inference::infer_schema_with_header,
};

/// The number of leading rows searched for the header; a heuristic bound on the length of a
/// preamble.
const MAX_HEADER_ROWS: usize = 200;
/// Leading rows whose widest supplies the suggestions for an unknown column; a heuristic.
const MAX_SUGGESTION_ROWS: usize = 20;

pub struct SelectedColumn<C> {
    /// The column's index among all of the table's columns.
    pub source_index: usize,
    pub cells: C,
}

/// A row that has a number beyond the header's last column.
struct OverlongRow {
    row: usize,
    cell_count: usize,
}

/// The data rows of the selected columns.
struct SelectedRows {
    columns: Vec<SelectedColumn<TypedColumn>>,
    lines: LineMap,
    overlong_rows: Vec<OverlongRow>,
}

pub struct ColumnSelection {
    pub file: String,
    pub separator: u8,
    /// The titles of all columns, including those that were not requested.
    pub titles: Vec<String>,
    pub columns: Vec<SelectedColumn<TypedColumn>>,
    /// The titles of the columns suitable as dimensions, if those were requested.
    pub dimension_candidates: Vec<String>,
    lines: LineMap,
    overlong_rows: Vec<OverlongRow>,
    /// Notes on content that was not read.
    pub skipped: Vec<Diagnostic>,
}

impl ColumnSelection {
    /// Reads the columns in `request`. The header is the first row that contains the time column's
    /// name.
    pub(super) fn from_reader(
        mut reader: TableReader,
        request: &ColumnRequest,
    ) -> Result<Self, Diagnostic> {
        let first_rows = match &reader {
            TableReader::Parquet(parquet) if !request.includes_dimensions => {
                Grid::from_titles(&parquet.file, &parquet.titles)?
            }
            _ => reader.peek_rows(if request.includes_dimensions {
                TableSchema::SAMPLE_ROWS
            } else {
                MAX_HEADER_ROWS
            })?,
        };
        let header = find_header(&first_rows, request.time)?;
        let titles: Vec<String> = header.cells.iter().map(ToString::to_string).collect();
        let schema = if request.includes_dimensions {
            infer_schema_with_header(&first_rows, header)
        } else {
            TableSchema::default()
        };
        let dimension_candidates = schema.suggest_dimensions(request);
        let names: Vec<String> = request
            .iter_names()
            .chain(dimension_candidates.iter().map(String::as_str))
            .map(normalize_name)
            .collect();
        let source_indexes = Vec::from_iter(
            (0..titles.len()).filter(|&index| names.contains(&normalize_name(&titles[index]))),
        );

        let create_builder = || SelectionBuilder {
            header_width: titles.len(),
            header_line: header.line,
            columns: source_indexes
                .iter()
                .map(|&source_index| SelectedColumn {
                    source_index,
                    cells: DictionaryColumn::default(),
                })
                .collect(),
            ..SelectionBuilder::default()
        };
        let rows = match reader {
            TableReader::Delimited(text) => text.read_into_sink(&create_builder)?.into_rows(),
            TableReader::Grid(grid) => {
                let mut builder = create_builder();
                for row in &grid.rows {
                    builder.add_row(row.line, |column| row.get_cell(column));
                }
                builder.into_rows()
            }
            TableReader::Parquet(parquet) => SelectedRows::from_parquet(&parquet, &source_indexes)?,
        };
        Ok(Self {
            file: first_rows.file,
            separator: first_rows.separator,
            titles,
            columns: rows.columns,
            dimension_candidates,
            lines: rows.lines,
            overlong_rows: rows.overlong_rows,
            skipped: first_rows.skipped,
        })
    }

    pub fn count_rows(&self) -> usize {
        self.lines.row_count
    }

    pub fn get_line(&self, row: usize) -> u64 {
        self.lines.get_line(row)
    }

    /// Returns the index of `name` among the selected columns.
    pub fn find_column(&self, name: &str) -> Result<usize, Diagnostic> {
        let iter_titles = || {
            self.columns
                .iter()
                .map(|column| &self.titles[column.source_index])
        };
        iter_titles()
            .position(|title| title == name)
            .or_else(|| {
                iter_titles().position(|title| normalize_name(title) == normalize_name(name))
            })
            .ok_or_else(|| {
                build_unknown_column_error(&self.file, name, self.titles.iter().map(String::as_str))
            })
    }

    pub fn locate_row(&self, row: usize) -> SourceLocation {
        SourceLocation::from_line(&self.file, self.get_line(row))
    }

    /// Rejects a data row that is wider than the header, since an unquoted separator has shifted
    /// its cells.
    pub fn check_widths(&self, is_data: impl Fn(usize) -> bool) -> Result<(), Diagnostic> {
        match self
            .overlong_rows
            .iter()
            .find(|overlong| is_data(overlong.row))
        {
            Some(&OverlongRow { row, cell_count }) => {
                Err(build_row_width_error(cell_count, self.titles.len())
                    .with_location(&self.locate_row(row)))
            }
            None => Ok(()),
        }
    }
}

impl SelectedRows {
    fn from_parquet(parquet: &ParquetTable, source_indexes: &[usize]) -> Result<Self, Diagnostic> {
        let columns = parquet.read_columns(source_indexes, usize::MAX)?;
        Ok(Self {
            lines: LineMap {
                row_count: columns.first().map_or(0, TypedColumn::len),
                run_starts: vec![RunStart { row: 0, line: 2 }],
            },
            columns: source_indexes
                .iter()
                .zip(columns)
                .map(|(&source_index, cells)| SelectedColumn {
                    source_index,
                    cells,
                })
                .collect(),
            overlong_rows: Vec::new(),
        })
    }
}

fn find_header<'a>(grid: &'a Grid, key: &str) -> Result<&'a GridRow, Diagnostic> {
    let take_rows = |rows| grid.rows.iter().take(rows);
    let normalized_key = normalize_name(key);
    let has_key = |row: &&GridRow| {
        row.iter_non_empty()
            .any(|cell| normalize_name(cell) == normalized_key)
    };
    take_rows(MAX_HEADER_ROWS).find(has_key).ok_or_else(|| {
        let widest = take_rows(MAX_SUGGESTION_ROWS)
            .rev()
            .max_by_key(|row| row.cells.len());
        build_unknown_column_error(
            &grid.file,
            key,
            widest.into_iter().flat_map(GridRow::iter_non_empty),
        )
    })
}

fn build_unknown_column_error<'a>(
    file: &str,
    name: &str,
    titles: impl Iterator<Item = &'a str>,
) -> Diagnostic {
    SourceLocation::from_file(file)
        .build_diagnostic(format!("there is no column {}", quote_text(name)))
        .with_hint(names::suggest_name(
            name,
            titles.filter(|title| !title.is_empty()),
        ))
}

/// A run-length encoded map from row index to source line.
#[derive(Default)]
struct LineMap {
    row_count: usize,
    run_starts: Vec<RunStart>,
}

/// The first row of a run of rows on consecutive lines.
struct RunStart {
    row: usize,
    line: u64,
}

impl LineMap {
    fn get_line(&self, row: usize) -> u64 {
        let start = &self.run_starts[self.run_starts.partition_point(|start| start.row <= row) - 1];
        start.line + (row - start.row) as u64
    }

    fn push(&mut self, line: u64) {
        let continues_run =
            |start: &RunStart| line == start.line + (self.row_count - start.row) as u64;
        if !self.run_starts.last().is_some_and(continues_run) {
            self.run_starts.push(RunStart {
                row: self.row_count,
                line,
            });
        }
        self.row_count += 1;
    }
}

/// Accumulates the selected text columns row by row.
#[derive(Default)]
struct SelectionBuilder {
    header_width: usize,
    header_line: u64,
    columns: Vec<SelectedColumn<DictionaryColumn>>,
    lines: LineMap,
    overlong_rows: Vec<OverlongRow>,
}

impl SelectionBuilder {
    /// Adds a row and returns true, unless it is not below the header or all its selected cells are
    /// empty.
    #[inline]
    fn add_row<'a>(&mut self, line: u64, get_cell: impl Fn(usize) -> &'a str) -> bool {
        if line <= self.header_line
            || self
                .columns
                .iter()
                .all(|column| get_cell(column.source_index).is_empty())
        {
            return false;
        }
        for column in &mut self.columns {
            column.cells.push(get_cell(column.source_index));
        }
        self.lines.push(line);
        true
    }

    fn check_size(&self) -> Result<(), Diagnostic> {
        TABLE_CELLS.check_amount((self.lines.row_count * self.columns.len()) as u64)
    }

    fn into_rows(self) -> SelectedRows {
        let columns = self.columns.into_iter().map(|column| SelectedColumn {
            source_index: column.source_index,
            cells: TypedColumn::Text(column.cells),
        });
        SelectedRows {
            columns: columns.collect(),
            lines: self.lines,
            overlong_rows: self.overlong_rows,
        }
    }
}

impl RecordSink for SelectionBuilder {
    #[inline]
    fn add_record(&mut self, record: &CsvRecord) -> Result<(), Diagnostic> {
        let get_cell = |column| record.get_cell(column);
        if self.add_row(record.line, get_cell)
            && (self.header_width..record.count_cells())
                .map(get_cell)
                .any(is_number)
        {
            self.overlong_rows.push(OverlongRow {
                row: self.lines.row_count - 1,
                cell_count: record.count_cells(),
            });
        }
        self.check_size()
    }

    fn append_sink(&mut self, other: Self) -> Result<(), Diagnostic> {
        let row_offset = self.lines.row_count;
        for mut overlong in other.overlong_rows {
            overlong.row += row_offset;
            self.overlong_rows.push(overlong);
        }
        for mut start in other.lines.run_starts {
            start.row += row_offset;
            self.lines.run_starts.push(start);
        }
        self.lines.row_count += other.lines.row_count;
        self.check_size()?;
        for (column, other_column) in self.columns.iter_mut().zip(other.columns) {
            column.cells.append_column(&other_column.cells);
        }
        Ok(())
    }
}
