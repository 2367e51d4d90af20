//! Detects and parses the date column of a table.

use std::borrow::Cow;

use adam_core::{diagnostic::Diagnostic, names::normalize_name, time::format_iso};
use jiff::{
    Span, Timestamp,
    civil::{DateTime, date},
    tz::TimeZone,
};

use super::{
    dates::{DateParser, is_date},
    grid::{Grid, GridRow},
    numbers::is_number,
};

/// Leading rows examined to detect the date column; a heuristic that trades accuracy for speed.
const SAMPLE_ROWS: usize = 300;
/// The maximum number of candidate columns tested; a heuristic bound on the cost for wide tables.
const MAX_CANDIDATES: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct DateColumn {
    pub column: usize,
    encoding: DateEncoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DateEncoding {
    Text,
    /// `1960` or `196007`, which are dates only in the first column or under a date title.
    Digits,
    /// Spreadsheet serial days or a Unix timestamp, which are dates only under a date title.
    SerialOrUnix,
    /// A year, followed by this many columns for the month and the day.
    MultiColumn(usize),
    /// A year, and in the next column a quarter.
    YearQuarter,
}

/// Returns whether `cell` is a recognized title for a date column.
pub fn is_date_title(cell: &str) -> bool {
    const TITLES: &str = "date dates datetime time timestamp period timeperiod day week month \
        quarter year yearmonth yyyymm observationdate sasdate datum fecha data";
    let cell = normalize_name(cell);
    TITLES.split(' ').any(|title| title == cell)
}

impl DateColumn {
    pub fn detect_in_rows(rows: &[GridRow]) -> Option<Self> {
        let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
        let width = rows.iter().map(|row| row.cells.len()).max()?;
        let find_title_row = |column| rows.iter().find(|row| is_date_title(row.get_cell(column)));
        let text_candidates = (0..width).map(|column| (column, DateEncoding::Text));
        let numeric_candidates = (0..width).flat_map(|column| {
            let encodings = match find_title_row(column) {
                Some(header) => vec![detect_encoding(header, column), DateEncoding::SerialOrUnix],
                None if column == 0 => vec![DateEncoding::Digits],
                None => vec![],
            };
            encodings
                .into_iter()
                .map(move |encoding| (column, encoding))
        });
        let mut candidates = text_candidates
            .chain(numeric_candidates)
            .map(|(column, encoding)| Self { column, encoding })
            .filter(|candidate| rows.iter().any(|row| candidate.has_date(row)))
            .take(MAX_CANDIDATES)
            .filter(|candidate| {
                candidate.is_row_index(rows, || find_title_row(candidate.column).is_some())
            });
        let first = candidates.next()?;
        // A constant download date may precede the column that has a date title.
        let is_download_date = || {
            find_title_row(first.column).is_none()
                && rows
                    .iter()
                    .filter(|row| first.has_date(row))
                    .map(|row| first.get_date_text(row))
                    .collect::<Vec<_>>()
                    .windows(2)
                    .all(|pair| pair[0] == pair[1])
        };
        is_download_date()
            .then(|| candidates.find(|other| find_title_row(other.column).is_some()))
            .flatten()
            .or(Some(first))
    }

    /// Returns whether the column dates most numeric rows, and is not merely an attribute of each
    /// row, such as a bond's maturity.
    fn is_row_index(self, rows: &[GridRow], is_titled: impl Fn() -> bool) -> bool {
        let value_rows = rows.iter().filter(|row| self.has_values(row));
        let value_rows: Vec<&GridRow> = value_rows.skip_while(|row| !self.has_date(row)).collect();
        let dated_rows: Vec<&GridRow> = value_rows
            .iter()
            .copied()
            .filter(|r| self.has_date(r))
            .collect();
        let precedes_numbers =
            |row: &&GridRow| !row.cells[..self.column].iter().any(|cell| is_number(cell));
        let is_monotonic = || {
            let cells: Vec<_> = dated_rows
                .iter()
                .map(|row| self.get_date_text(row))
                .collect();
            let parser = DateParser::infer_from_cells(cells.iter().map(Cow::as_ref));
            let dates: Vec<_> = cells
                .iter()
                .flat_map(|cell| parser.parse_cell(cell))
                .collect();
            dates.len() > 2
                && dates.first() != dates.last()
                && (dates.is_sorted() || dates.iter().rev().is_sorted())
        };
        // A title row can also contain a date and a number, but there are few such rows above the
        // data.
        let preamble_row_count =
            rows.iter().filter(|row| self.has_values(row)).count() - value_rows.len();
        2 * dated_rows.len() >= value_rows.len()
            && dated_rows.len() > preamble_row_count / 10
            && (dated_rows.iter().all(precedes_numbers) || is_titled() || is_monotonic())
    }

    pub fn contains_column(self, column: usize) -> bool {
        let extra_columns = match self.encoding {
            DateEncoding::MultiColumn(extra_columns) => extra_columns,
            DateEncoding::YearQuarter => 1,
            _ => 0,
        };
        (self.column..=self.column + extra_columns).contains(&column)
    }

    pub fn has_date(self, row: &GridRow) -> bool {
        is_date(&self.get_date_text(row))
    }

    /// Returns whether `row` has a number outside the date columns.
    pub fn has_values(self, row: &GridRow) -> bool {
        let mut cells = row.cells.iter().enumerate();
        cells.any(|(column, cell)| !self.contains_column(column) && is_number(cell))
    }

    /// Returns the date of `row` as text that parses without knowledge of the encoding.
    pub fn get_date_text(self, row: &GridRow) -> Cow<'_, str> {
        let cell = row.get_cell(self.column);
        let normalized = match self.encoding {
            DateEncoding::Text => None,
            DateEncoding::Digits => convert_year_month(cell),
            DateEncoding::SerialOrUnix => convert_numeric_date(cell),
            DateEncoding::YearQuarter => {
                let quarter = row.get_cell(self.column + 1).trim_start_matches(['Q', 'q']);
                Some(format!("{cell} Q{quarter}"))
            }
            DateEncoding::MultiColumn(_) => {
                let parts = (self.column..).take_while(|&column| self.contains_column(column));
                Some(join_date_parts(parts.map(|column| row.get_cell(column))))
            }
        };
        normalized.map_or(cell.into(), Cow::Owned)
    }

    /// Parses the dates of `rows`. `fallback` applies only if the day/month order cannot be
    /// inferred.
    pub fn parse_dates(
        self,
        grid: &Grid,
        rows: &[&GridRow],
        fallback: DateParser,
    ) -> Result<Vec<DateTime>, Diagnostic> {
        let cells: Vec<Cow<str>> = rows.iter().map(|row| self.get_date_text(row)).collect();
        let parser =
            DateParser::infer_from_cells(cells.iter().map(Cow::as_ref)).with_fallback(fallback);
        let parse_row = |(row, cell): (&&GridRow, &Cow<str>)| {
            parser
                .parse_cell(cell)
                .map_err(|diagnostic| diagnostic.with_location(&grid.locate_row(row)))
        };
        let dates: Result<Vec<_>, _> = rows.iter().zip(&cells).map(parse_row).collect();
        dates.map(correct_century)
    }
}

fn detect_encoding(header: &GridRow, column: usize) -> DateEncoding {
    let titles = [0, 1, 2].map(|offset| normalize_name(header.get_cell(column + offset)));
    match titles.each_ref().map(String::as_str) {
        ["year", "month", "day"] => DateEncoding::MultiColumn(2),
        ["year", "month" | "period", _] => DateEncoding::MultiColumn(1),
        ["year", "quarter", _] => DateEncoding::YearQuarter,
        _ => DateEncoding::Digits,
    }
}

fn convert_year_month(cell: &str) -> Option<String> {
    match cell.parse::<u32>().ok()? {
        year @ 1600..2200 => Some(format!("{year}-12")),
        month @ 160_000..220_000 => Some(format!("{}-{:02}", month / 100, month % 100)),
        _ => None,
    }
}

pub(super) fn convert_numeric_date(cell: &str) -> Option<String> {
    let count: f64 = cell.parse().ok()?;
    let convert_unix_seconds = |seconds: f64| {
        let datetime = Timestamp::from_second(seconds as i64).ok()?;
        Some(TimeZone::UTC.to_datetime(datetime))
    };
    let datetime = match count {
        1e8..1e10 => convert_unix_seconds(count),
        1e11..1e13 => convert_unix_seconds(count / 1e3),
        _ => convert_serial_days(count),
    };
    datetime.map(format_iso)
}

/// Converts a spreadsheet serial day number in the years 1927 to 2119.
pub(super) fn convert_serial_days(days: f64) -> Option<DateTime> {
    let since_epoch = (1e4..8e4)
        .contains(&days)
        .then(|| Span::new().seconds((days * 86_400.0).round() as i64))?;
    date(1899, 12, 30)
        .at(0, 0, 0, 0)
        .checked_add(since_epoch)
        .ok()
}

fn join_date_parts<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    let pad_part = |part: &str| match part.parse::<u8>() {
        Ok(number) => format!("{number:02}"),
        Err(_) => part.to_owned(),
    };
    parts.map(pad_part).collect::<Vec<_>>().join("-")
}

/// Corrects two-digit years, which parse 1968 as 2068. A jump between 2068 and 1969 in adjacent
/// rows identifies the affected dates.
fn correct_century(mut dates: Vec<DateTime>) -> Vec<DateTime> {
    let get_years = |pair: &[DateTime]| (pair[0].year(), pair[1].year());
    let jump_index = dates
        .windows(2)
        .position(|pair| matches!(get_years(pair), (2068, 1969) | (1969, 2068)));
    let misdated = match jump_index {
        Some(index) if dates[index].year() == 2068 => &mut dates[..=index],
        Some(index) => &mut dates[index + 1..],
        None => return dates,
    };
    for date in misdated {
        *date = date.saturating_sub(Span::new().years(100));
    }
    dates
}
