//! A table of events or measurements whose columns are selected by name.

use std::{borrow::Cow, collections::BTreeSet, path::Path, sync::OnceLock};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    names::normalize_name,
    read_options::ReadOptions,
    time::format_iso,
};
use adam_investigation::{
    schema::ColumnRequest,
    time_scale::{TimeScale, to_unix_seconds},
};
use adam_render::format::format_count;
use jiff::civil::DateTime;

use super::{
    TableTranslator,
    column::{DictionaryColumn, NumericValues, RowError, TypedColumn, convert_to_datetime},
    date_column::{convert_numeric_date, convert_serial_days},
    dates::{DateParser, is_date},
    file::TableReader,
    grid::Grid,
    numbers::{NumberParser, check_percent_unit, is_missing, is_number, is_percentage},
    selection::{ColumnSelection, SelectedColumn},
};

/// Cells sampled to detect a column's format; a heuristic that trades accuracy for speed.
const SAMPLE_SIZE: usize = 200;
/// Serial day numbers that are taken for dates: the years 1954 to 2119.
const SERIAL_DAY_RANGE: std::ops::Range<f64> = 2e4..8e4;

pub struct EventTable {
    table: ColumnSelection,
    /// The text form of each non-text column, built on first use.
    text_cache: Vec<OnceLock<DictionaryColumn>>,
    /// The default for a column whose decimal mark cannot be inferred.
    number_parser: NumberParser,
    time_column: usize,
    time_format: TimeFormat,
    /// The parsed time of each dictionary entry. Empty if the time column holds timestamps.
    times: Vec<f64>,
    pub time_scale: TimeScale,
    pub notes: Vec<String>,
}

/// The format of a time column.
enum TimeFormat {
    /// Date strings or Unix timestamps.
    Dates(DateParser),
    /// Spreadsheet serial day numbers, as exported for a date cell without a date format.
    SerialDays,
    Numbers,
    Labels(Vec<String>),
}

pub fn read_date(text: &str, options: &ReadOptions) -> Result<DateTime, Diagnostic> {
    let text = text.trim();
    DateParser::infer_from_cells([text])
        .with_fallback(DateParser::from_options(options))
        .parse_cell(convert_numeric_date(text).as_deref().unwrap_or(text))
}

/// Converts a Unix timestamp in seconds or milliseconds to an ISO date. Other cells are unchanged.
fn convert_unix_time(cell: &str) -> Cow<'_, str> {
    Some(cell)
        .filter(|cell| cell.len() >= 9 && cell.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(convert_numeric_date)
        .map_or(cell.into(), Cow::Owned)
}

/// A key that sorts `w2` before `w10`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NaturalSortKey<'a> {
    /// The label without its trailing digits.
    stem: &'a str,
    number: u64,
    label: &'a str,
}

impl<'a> NaturalSortKey<'a> {
    fn new(label: &'a str) -> Self {
        let stem = label.trim_end_matches(|c: char| c.is_ascii_digit());
        Self {
            stem,
            number: label[stem.len()..].parse().unwrap_or(0),
            label,
        }
    }
}

/// Returns the non-missing cells among up to `SAMPLE_SIZE` evenly spaced rows.
fn sample_cells(column: &TypedColumn) -> Vec<Cow<'_, str>> {
    let rows = (0..column.len()).step_by(column.len() / SAMPLE_SIZE + 1);
    let cells = rows.map(|row| column.format_cell(row));
    cells.filter(|cell| !is_missing(cell)).collect()
}

impl TimeFormat {
    /// Returns `None` if the cells cannot be ordered.
    fn detect_format(
        title: &str,
        column: &TypedColumn,
        number_parser: NumberParser,
        options: &ReadOptions,
    ) -> Option<Self> {
        let sample = sample_cells(column);
        let title = normalize_name(title);
        let is_majority = |predicate: &dyn Fn(&str) -> bool| {
            2 * sample.iter().filter(|cell| predicate(cell)).count() > sample.len()
        };
        let texts = match column {
            TypedColumn::Text(texts) => Some(texts.iter_entries()),
            _ => None,
        };
        let cells = texts.into_iter().flatten();
        if is_majority(&|cell| is_date(&convert_unix_time(cell))) {
            return Some(Self::Dates(
                DateParser::infer_from_cells(cells)
                    .with_fallback(DateParser::from_options(options)),
            ));
        }
        if is_majority(&is_number) {
            // Under the title `time`, the same numbers could be seconds since midnight.
            let has_date_title = ["date", "datum", "fecha"]
                .iter()
                .any(|word| title.contains(word))
                || ["day", "week", "month", "timestamp"].contains(&title.as_str());
            let mut numbers = sample
                .iter()
                .flat_map(|cell| number_parser.parse_cell(cell));
            let are_serials =
                has_date_title && numbers.all(|days| SERIAL_DAY_RANGE.contains(&days));
            return Some(if are_serials {
                Self::SerialDays
            } else {
                Self::Numbers
            });
        }
        let labels: BTreeSet<_> = cells
            .filter(|cell| !is_missing(cell))
            .map(NaturalSortKey::new)
            .collect();
        let labels = labels
            .into_iter()
            .filter(|key| normalize_name(key.label) != title);
        let (stems, labels): (BTreeSet<_>, _) =
            labels.map(|key| (key.stem, key.label.to_owned())).unzip();
        (stems.len() < 2).then_some(Self::Labels(labels))
    }

    /// Returns NaN if `cell` is not a time, as in a footer row.
    fn parse_time(&self, cell: &str, number_parser: NumberParser) -> Result<f64, Diagnostic> {
        let time = match self {
            Self::Dates(parser) => match parser.parse_cell(&convert_unix_time(cell)) {
                Err(diagnostic) if is_date(cell) => return Err(diagnostic),
                date => date.ok().map(to_unix_seconds),
            },
            Self::SerialDays => (number_parser.parse_cell(cell).ok())
                .and_then(|days| convert_serial_days(days).map(to_unix_seconds)),
            Self::Numbers => number_parser.parse_cell(cell).ok(),
            Self::Labels(labels) => labels
                .binary_search_by_key(&NaturalSortKey::new(cell), |label| {
                    NaturalSortKey::new(label)
                })
                .ok()
                .map(|index| index as f64),
        };
        Ok(time.unwrap_or(f64::NAN))
    }

    fn to_time_scale(&self) -> TimeScale {
        match self {
            Self::Dates(_) | Self::SerialDays => TimeScale::Dates,
            Self::Numbers => TimeScale::Numbers,
            Self::Labels(labels) => TimeScale::Labels(labels.clone()),
        }
    }
}

impl EventTable {
    pub fn from_file(
        path: &Path,
        request: &ColumnRequest,
        options: &ReadOptions,
        translator: &dyn TableTranslator,
    ) -> Result<Self, Diagnostic> {
        let select_columns =
            |contents: TableReader| ColumnSelection::from_reader(contents, request);
        let table =
            TableReader::read_file(path, options.sheet.as_deref(), translator, select_columns)?;
        Self::new(table, request.time, options)
    }

    pub fn from_grid(
        grid: Grid,
        request: &ColumnRequest,
        options: &ReadOptions,
    ) -> Result<Self, Diagnostic> {
        Self::new(
            ColumnSelection::from_reader(TableReader::Grid(grid), request)?,
            request.time,
            options,
        )
    }

    fn new(table: ColumnSelection, name: &str, options: &ReadOptions) -> Result<Self, Diagnostic> {
        let time_column = table.find_column(name)?;
        let file = SourceLocation::from_file(&table.file);
        let SelectedColumn {
            source_index,
            cells: column,
        } = &table.columns[time_column];
        let samples = Vec::from_iter(
            table
                .columns
                .iter()
                .flat_map(|column| sample_cells(&column.cells)),
        );
        let cells = samples.iter().map(AsRef::as_ref);
        let number_parser = NumberParser::resolve_default(options, cells, table.separator);
        let column_parser =
            NumberParser::infer_decimal_mark(sample_cells(column).iter().map(AsRef::as_ref))
                .with_fallback(number_parser);
        let time_format =
            TimeFormat::detect_format(&table.titles[*source_index], column, column_parser, options)
                .ok_or_else(|| {
                    let name = quote_text(name);
                    file.build_diagnostic(format!(
                        "{name} has no dates, numbers or numbered labels, so its order is unknown"
                    ))
                    .with_hint("Set --time to a column of dates or sequence numbers.")
                })?;
        let mut events = Self {
            notes: table.skipped.iter().map(ToString::to_string).collect(),
            time_scale: time_format.to_time_scale(),
            text_cache: vec![OnceLock::new(); table.columns.len()],
            times: Vec::new(),
            table,
            number_parser,
            time_column,
            time_format,
        };
        if !matches!(
            events.table.columns[time_column].cells,
            TypedColumn::Timestamps(_)
        ) {
            let times = events.get_text_column(time_column).parse_entries(
                |cell| events.time_format.parse_time(cell, column_parser),
                |_| true,
            );
            let times = times.map_err(|RowError { row, diagnostic }| {
                diagnostic.with_location(&events.table.locate_row(row))
            })?;
            events.times = times.entries.into_owned();
        }
        let times = events.get_times();
        events
            .table
            .check_widths(|row| !times.get_value(row).is_nan())?;
        if times.entries.iter().all(|time| time.is_nan()) {
            let diagnostic = file.build_diagnostic("the table has no rows of data");
            return Err(
                diagnostic.with_hint("Add rows with a value in the time column, or check --time.")
            );
        }
        events.notes.extend(events.describe_undated_rows());
        Ok(events)
    }

    /// Returns a note that counts the rows without a time, if there are any.
    fn describe_undated_rows(&self) -> Option<String> {
        let times = self.get_times();
        times.entries.iter().find(|time| time.is_nan())?;
        let mut rows = (0..self.count_rows()).filter(|&row| times.get_value(row).is_nan());
        let line = self.table.get_line(rows.next()?);
        let rows = format_count(1 + rows.count() as u64, "row");
        Some(format!(
            "Left out {rows} with no time, the first on line {line}."
        ))
    }

    pub fn count_rows(&self) -> usize {
        self.table.count_rows()
    }

    /// Returns the titles of all columns, including those that were not read.
    pub fn get_titles(&self) -> &[String] {
        &self.table.titles
    }

    pub fn get_dimension_candidates(&self) -> &[String] {
        &self.table.dimension_candidates
    }

    pub fn find_column(&self, name: &str) -> Result<usize, Diagnostic> {
        self.table.find_column(name)
    }

    pub fn get_title(&self, column: usize) -> &str {
        &self.table.titles[self.table.columns[column].source_index]
    }

    /// Returns the time of each row. NaN marks a row that has no time and is therefore not data.
    pub fn get_times(&self) -> NumericValues<'_> {
        match &self.table.columns[self.time_column].cells {
            TypedColumn::Timestamps(seconds) => NumericValues {
                entries: seconds.into(),
                codes: None,
            },
            _ => NumericValues {
                entries: (&self.times).into(),
                codes: Some(self.get_text_column(self.time_column).get_codes()),
            },
        }
    }

    /// Returns an entry of [`Self::get_times`] as written in the table, or in ISO format for serial
    /// days and timestamps.
    pub fn format_time(&self, entry: usize) -> String {
        match (
            &self.time_format,
            &self.table.columns[self.time_column].cells,
        ) {
            (TimeFormat::SerialDays, _) => format_iso(convert_to_datetime(self.times[entry])),
            (_, TypedColumn::Timestamps(seconds)) => {
                format_iso(convert_to_datetime(seconds[entry]))
            }
            _ => self
                .get_text_column(self.time_column)
                .get_entry(entry)
                .to_owned(),
        }
    }

    pub fn get_text_column(&self, column: usize) -> &DictionaryColumn {
        match &self.table.columns[column].cells {
            TypedColumn::Text(texts) => texts,
            typed => self.text_cache[column].get_or_init(|| {
                let mut texts = DictionaryColumn::default();
                (0..typed.len()).for_each(|row| texts.push(&typed.format_cell(row)));
                texts
            }),
        }
    }

    /// Parses `column` as numbers. An empty cell is NaN, `true` is 1 and `false` is 0.
    pub fn parse_numbers(&self, column: usize) -> Result<NumericValues<'_>, Diagnostic> {
        if let TypedColumn::Numbers(values) = &self.table.columns[column].cells {
            return Ok(NumericValues {
                entries: values.into(),
                codes: None,
            });
        }
        let texts = self.get_text_column(column);
        let times = self.get_times();
        let number_parser = NumberParser::infer_decimal_mark(texts.iter_entries())
            .with_fallback(self.number_parser);
        // A percentage in a footer is ignored. The entries are checked first because they are fewer
        // than the rows.
        let is_percent = texts.iter_entries().any(is_percentage)
            && texts.get_codes().iter().enumerate().any(|(row, &code)| {
                !times.get_value(row).is_nan() && is_percentage(texts.get_entry(code as usize))
            });
        let parse_cell = |cell: &str| {
            if is_missing(cell) {
                return Ok(f64::NAN);
            }
            let number = number_parser.parse_cell(cell).or_else(|diagnostic| {
                let boolean = cell.to_lowercase().parse::<bool>();
                boolean.map(f64::from).map_err(|_| diagnostic)
            })?;
            if is_percent {
                check_percent_unit(cell, number)?;
            }
            Ok(number)
        };
        let locate_error = |RowError {
                                row,
                                mut diagnostic,
                            }| {
            diagnostic.message = format!(
                "in {}, {}",
                quote_text(self.get_title(column)),
                diagnostic.message
            );
            diagnostic.with_location(&self.table.locate_row(row))
        };
        texts
            .parse_entries(parse_cell, |row| !times.get_value(row).is_nan())
            .map_err(locate_error)
    }
}
