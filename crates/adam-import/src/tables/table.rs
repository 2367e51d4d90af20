//! Parses a grid's data rows into dates, numbers and text, and records what was skipped.

use std::{collections::HashSet, path::Path};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::TABLE_CELLS,
    read_options::ReadOptions,
    time_series::{CellSymbols, TimeSeriesColumn},
};
use jiff::civil::DateTime;
use rayon::prelude::*;

use super::{
    TableTranslator,
    column::{TypedColumn, convert_to_datetime},
    date_column::{DateColumn, is_date_title},
    dates::DateParser,
    file::TableReader,
    grid::{Grid, GridRow, build_row_width_error},
    header::TableHeader,
    layout::TableLayout,
    numbers::{
        NumberParser, add_column_title, check_percent_unit, is_missing, is_number, is_percentage,
    },
    parquet::ParquetFrame,
};

/// The smallest integer that date detection accepts: the year 1600.
const MIN_DATE_NUMBER: f64 = 1600.0;

/// A table of typed columns. All vectors are in the file's row order.
#[derive(Debug)]
pub struct ParsedTable {
    pub file: String,
    pub header_line: Option<u64>,
    pub lines: Vec<u64>,
    pub dates: Option<Vec<DateTime>>,
    pub numbers: Vec<TimeSeriesColumn>,
    pub texts: Vec<TextColumn>,
    /// Notes on each sheet, and each row below the header, that was not read.
    pub skipped: Vec<Diagnostic>,
}

#[derive(Debug)]
pub struct TextColumn {
    pub name: String,
    pub cells: Vec<String>,
    /// For a mostly numeric column, the error of its first non-numeric cell.
    pub parse_error: Option<Diagnostic>,
}

impl ParsedTable {
    pub fn from_file(
        path: &Path,
        options: &ReadOptions,
        translator: &dyn TableTranslator,
    ) -> Result<Self, Diagnostic> {
        TableReader::read_file(path, options.sheet.as_deref(), translator, |reader| {
            let TableReader::Parquet(parquet) = reader else {
                return Self::from_grid(&reader.read_grid()?, options);
            };
            let frame = parquet.read_frame(usize::MAX)?;
            Self::from_typed_frame(&frame)
                .map_or_else(|| Self::from_grid(&frame.into_grid()?, options), Ok)
        })
    }

    /// Builds the table directly if the column types need no inference: numeric columns that cannot
    /// be dates, and at most one timestamp column.
    fn from_typed_frame(frame: &ParquetFrame) -> Option<Self> {
        let mut dates = None;
        let mut numbers = Vec::new();
        let mut may_be_dated = false;
        for (title, column) in frame.titles.iter().zip(&frame.columns) {
            match column {
                TypedColumn::Timestamps(seconds)
                    if dates.is_none() && !seconds.iter().any(|x| x.is_nan()) =>
                {
                    dates = Some(seconds.iter().copied().map(convert_to_datetime).collect());
                }
                TypedColumn::Numbers(values) if !is_date_title(title) => {
                    let first = values.iter().find(|value| !value.is_nan())?;
                    may_be_dated |= first.fract() == 0.0 && *first >= MIN_DATE_NUMBER;
                    numbers.push(TimeSeriesColumn {
                        name: title.clone(),
                        aliases: Vec::new(),
                        symbols: CellSymbols::default(),
                        values: values.iter().map(|&x| (!x.is_nan()).then_some(x)).collect(),
                    });
                }
                _ => return None,
            }
        }
        let row_count = numbers.first()?.values.len();
        (dates.is_some() || !may_be_dated).then(|| Self {
            file: frame.file.clone(),
            header_line: Some(1),
            lines: (2..).take(row_count).collect(),
            dates,
            numbers,
            texts: Vec::new(),
            skipped: frame.skipped.clone(),
        })
    }

    pub fn from_grid(grid: &Grid, options: &ReadOptions) -> Result<Self, Diagnostic> {
        let layout = TableLayout::from_grid(grid);
        if layout.body.is_empty() {
            let diagnostic =
                SourceLocation::from_file(&grid.file).build_diagnostic("there are no rows of data");
            return Err(
                diagnostic.with_hint("Write a header, and under it rows such as 2026-03-31,150.")
            );
        }
        let date_parser = DateParser::from_options(options);
        let ColumnClasses {
            numeric_columns,
            text_columns,
        } = classify_columns(grid, &layout)?;
        let header = TableHeader::from_layout(&layout, &numeric_columns);
        let parser = ColumnParser::new(grid, &layout, &numeric_columns, options);
        let names = header.build_column_names(&numeric_columns);
        let parse_dates = |column: DateColumn| column.parse_dates(grid, &layout.body, date_parser);
        let (dates, parsed_columns) = rayon::join(
            || layout.date_column.map(parse_dates),
            || parser.parse_number_columns(&numeric_columns, &names),
        );
        let dates = dates.transpose()?;
        check_widths(grid, &layout, &header)?;
        let mut table = Self {
            file: grid.file.clone(),
            header_line: header.get_line(),
            lines: layout.body.iter().map(|row| row.line).collect(),
            dates,
            numbers: Vec::new(),
            texts: Vec::new(),
            skipped: [grid.skipped.clone(), layout.describe_skipped_rows(grid)].concat(),
        };
        for ((&column, name), values) in numeric_columns.iter().zip(names).zip(parsed_columns) {
            match values {
                // The column repeats the dates in another format, such as years.
                _ if table.dates.is_some()
                    && numeric_columns.len() > 1
                    && is_redundant_date_column(&name) => {}
                Ok(NumberColumn { values, symbols }) => {
                    table.numbers.push(TimeSeriesColumn {
                        name,
                        aliases: header.collect_aliases(column),
                        values,
                        symbols,
                    });
                }
                // In a table of records, a column of codes may be mostly numeric.
                Err(diagnostic)
                    if !table.is_series()
                        && !parser.iter_cells(column).all(is_number_or_missing) =>
                {
                    table
                        .skipped
                        .push(diagnostic.clone().with_hint("The column is read as text."));
                    table
                        .texts
                        .push(parser.read_text_column(column, name, Some(diagnostic)));
                }
                Err(diagnostic) => return Err(diagnostic),
            }
        }
        let texts = text_columns
            .iter()
            .zip(header.build_column_names(&text_columns));
        let texts = texts.map(|(&column, name)| parser.read_text_column(column, name, None));
        table.texts.extend(texts);
        Ok(table)
    }

    /// Returns the value of the first text column that is constant across rows.
    pub fn find_caption(&self) -> Option<&str> {
        let mut constant_columns = self
            .texts
            .iter()
            .filter(|text| text.cells.iter().all(|cell| *cell == text.cells[0]));
        constant_columns.next().map(|text| text.cells[0].as_str())
    }

    /// Returns whether most rows have a distinct date, unlike records of trades or holdings.
    fn is_series(&self) -> bool {
        let count_distinct = |dates: &Vec<DateTime>| dates.iter().collect::<HashSet<_>>().len();
        2 * self.dates.as_ref().map_or(0, count_distinct) > self.lines.len()
    }
}

fn is_redundant_date_column(name: &str) -> bool {
    is_date_title(name) && !name.eq_ignore_ascii_case("data")
}

fn is_number_or_missing(cell: &str) -> bool {
    is_number(cell) || is_missing(cell)
}

/// Column indexes by content. Empty columns are omitted.
struct ColumnClasses {
    /// The columns in which at least half of the sampled cells are numbers.
    numeric_columns: Vec<usize>,
    text_columns: Vec<usize>,
}

fn classify_columns(grid: &Grid, layout: &TableLayout) -> Result<ColumnClasses, Diagnostic> {
    /// Cells sampled at each end of a column; a heuristic that trades accuracy for speed.
    const SAMPLE_SIZE: usize = 50;
    let widest = layout.body.iter().max_by_key(|row| row.cells.len());
    let width = widest.map_or(0, |row| row.cells.len());
    // The widest row sets the width of every row, so the error points to its line.
    (TABLE_CELLS.check_amount((layout.body.len() * width) as u64)).map_err(|diagnostic| {
        diagnostic.with_location(&widest.map(|row| grid.locate_row(row)).unwrap_or_default())
    })?;
    let columns = (0..width).filter(|&column| {
        layout
            .date_column
            .is_none_or(|dates| !dates.contains_column(column))
    });
    let mut numeric_columns = Vec::new();
    let mut text_columns = Vec::new();
    for column in columns {
        let iter_cells = || layout.body.iter().map(|row| row.get_cell(column));
        let iter_present = || iter_cells().filter(|cell| !is_missing(cell));
        // Both ends are sampled, since a series may begin with a long run of an unrecognized
        // missing-value marker.
        let sample = iter_present()
            .take(SAMPLE_SIZE)
            .chain(iter_present().rev().take(SAMPLE_SIZE));
        let numeric_flags: Vec<bool> = sample.map(is_number).collect();
        match numeric_flags.iter().filter(|&&is_number| is_number).count() {
            _ if numeric_flags.is_empty() => {}
            numeric_count if 2 * numeric_count >= numeric_flags.len() => {
                numeric_columns.push(column)
            }
            _ => text_columns.push(column),
        }
    }
    Ok(ColumnClasses {
        numeric_columns,
        text_columns,
    })
}

/// Rejects a number beyond the header's last column, which indicates a cell split by an unquoted
/// separator.
fn check_widths(grid: &Grid, layout: &TableLayout, header: &TableHeader) -> Result<(), Diagnostic> {
    let Some(width) = header.get_width() else {
        return Ok(());
    };
    let has_extra_number =
        |row: &&&GridRow| row.cells.iter().skip(width).any(|cell| is_number(cell));
    layout
        .body
        .iter()
        .find(has_extra_number)
        .map_or(Ok(()), |row| {
            Err(build_row_width_error(row.cells.len(), width).with_location(&grid.locate_row(row)))
        })
}

struct NumberColumn {
    values: Vec<Option<f64>>,
    symbols: CellSymbols,
}

/// Parses the data rows column by column.
struct ColumnParser<'a> {
    grid: &'a Grid,
    rows: &'a [&'a GridRow],
    /// The default for a column whose decimal mark cannot be inferred.
    number_parser: NumberParser,
    /// Missing-value sentinels declared in the preamble, such as -999.
    sentinels: Vec<f64>,
}

impl<'a> ColumnParser<'a> {
    fn new(
        grid: &'a Grid,
        layout: &'a TableLayout,
        numeric_columns: &[usize],
        options: &ReadOptions,
    ) -> Self {
        let rows = layout.body.iter();
        let cells = rows.flat_map(|row| numeric_columns.iter().map(|&column| row.get_cell(column)));
        let titles = layout.preamble.iter().map(|row| row.cells.join(" "));
        let legends: Vec<_> = titles
            .filter(|title| title.to_lowercase().contains("missing"))
            .collect();
        let words = legends.iter().flat_map(|legend| legend.split(' '));
        let sentinels = words.filter(|word| word.starts_with("-9"));
        Self {
            grid,
            rows: &layout.body,
            number_parser: NumberParser::resolve_default(options, cells, grid.separator),
            sentinels: sentinels
                .flat_map(|word| word.trim_end_matches('.').parse())
                .collect(),
        }
    }

    fn iter_cells(&self, column: usize) -> impl Iterator<Item = &'a str> {
        self.rows.iter().map(move |row| row.get_cell(column))
    }

    fn read_text_column(
        &self,
        column: usize,
        name: String,
        parse_error: Option<Diagnostic>,
    ) -> TextColumn {
        let cells = self.iter_cells(column).map(str::to_owned).collect();
        TextColumn {
            name,
            cells,
            parse_error,
        }
    }

    /// Parses `columns` in parallel. `names` identifies them in errors.
    fn parse_number_columns(
        &self,
        columns: &[usize],
        names: &[String],
    ) -> Vec<Result<NumberColumn, Diagnostic>> {
        columns
            .par_iter()
            .zip(names)
            .map(|(&column, name)| self.parse_number_column(column, name))
            .collect()
    }

    fn parse_number_column(&self, column: usize, name: &str) -> Result<NumberColumn, Diagnostic> {
        let number_parser = NumberParser::infer_decimal_mark(self.iter_cells(column))
            .with_fallback(self.number_parser);
        let symbols = CellSymbols {
            has_percent_sign: self.iter_cells(column).any(is_percentage),
            has_plus_sign: self.iter_cells(column).any(|cell| cell.starts_with('+')),
        };
        let read_cell = |cell: &str| {
            if is_missing(cell) {
                return Ok(None);
            }
            let number = number_parser.parse_cell(cell)?;
            if symbols.has_percent_sign {
                check_percent_unit(cell, number)?;
            }
            Ok(Some(number).filter(|number| !self.sentinels.contains(number)))
        };
        let values = self.rows.iter().map(|row| {
            read_cell(row.get_cell(column)).map_err(|diagnostic| {
                add_column_title(name, diagnostic).with_location(&self.grid.locate_row(row))
            })
        });
        Ok(NumberColumn {
            values: values.collect::<Result<_, _>>()?,
            symbols,
        })
    }
}
