//! Parses dates in table cells. A month or a quarter maps to its last day.

use std::collections::BTreeSet;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    read_options::{DateOrder, ReadOptions},
    time::{MONTH_NAMES, WEEKDAY_NAMES, find_name_ordinal},
};
use jiff::civil::{Date, DateTime, Time};

pub const DATE_ORDER_HINT: &str =
    "Which comes first? Add `--dates day-first` or `--dates month-first`, or write year-month-day.";

/// A smaller year in four digits is a null date, such as `0001-01-01`, or a typing error. It is not
/// a two-digit year.
const MIN_FOUR_DIGIT_YEAR: i32 = 100;

/// Parses a column's dates. Holds whether the day comes first in dates such as `01/02/2026`, or
/// `None` if the order is unknown.
#[derive(Clone, Copy, Debug)]
pub struct DateParser(Option<bool>);

impl DateParser {
    pub fn from_day_first(day_first: Option<bool>) -> Self {
        Self(day_first)
    }

    pub fn from_options(options: &ReadOptions) -> Self {
        Self(options.dates.map(|order| order == DateOrder::DayFirst))
    }

    /// Infers the order from the first unambiguous cell, or else from the order that gives a
    /// monthly sequence.
    pub fn infer_from_cells<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut day_first_dates = Vec::new();
        let mut month_first_dates = Vec::new();
        let has_year_first = |cell: &str| cell.bytes().take_while(u8::is_ascii_digit).count() >= 4;
        let mut previous = "";
        for cell in cells.into_iter().filter(|cell| !has_year_first(cell)) {
            if std::mem::replace(&mut previous, cell) == cell {
                continue;
            }
            match (parse_date(cell, true), parse_date(cell, false)) {
                (Some(_), None) => return Self(Some(true)),
                (None, Some(_)) => return Self(Some(false)),
                (Some(day_first_date), Some(month_first_date)) => {
                    day_first_dates.push(day_first_date.date());
                    month_first_dates.push(month_first_date.date());
                }
                (None, None) => {}
            }
        }
        let is_day_first_monthly = is_monthly_sequence(day_first_dates);
        let is_month_first_monthly = is_monthly_sequence(month_first_dates);
        Self((is_day_first_monthly != is_month_first_monthly).then_some(is_day_first_monthly))
    }

    #[must_use]
    pub fn with_fallback(self, fallback: Self) -> Self {
        Self(self.0.or(fallback.0))
    }

    pub fn parse_cell(self, cell: &str) -> Result<DateTime, Diagnostic> {
        let date = parse_date(cell, self.0.unwrap_or(true)).ok_or_else(|| {
            Diagnostic::new(format!(
                "{} is not a valid date in this column's format",
                quote_text(cell)
            ))
            .with_hint("Write dates as year-month-day.")
        })?;
        match self.0.is_none().then(|| parse_date(cell, false)).flatten() {
            Some(month_first_date) if month_first_date != date => {
                let [day_first_date, month_first_date] =
                    [date, month_first_date].map(|date| date.strftime("%-d %B"));
                let diagnostic = Diagnostic::new(format!(
                    "{} could be {day_first_date} or {month_first_date}",
                    quote_text(cell)
                ));
                Err(diagnostic.with_hint(DATE_ORDER_HINT))
            }
            _ => Ok(date),
        }
    }
}

/// Returns whether `dates` advance by a constant number of months, with fewer than 10% irregular
/// steps, and span a year boundary. In the opposite day/month order they would be the first days of
/// consecutive Januaries.
fn is_monthly_sequence(dates: Vec<Date>) -> bool {
    let dates: Vec<Date> = BTreeSet::from_iter(dates).into_iter().collect();
    let to_month_index = |date: Date| 12 * i32::from(date.year()) + i32::from(date.month());
    let steps = dates
        .windows(2)
        .map(|pair| to_month_index(pair[1]) - to_month_index(pair[0]));
    let (Some(step), [first, _, .., last]) = (steps.clone().min(), &dates[..]) else {
        return false;
    };
    first.year() != last.year()
        && dates.iter().all(|date| date.day() == first.day())
        && 10 * steps.filter(|&other_step| other_step != step).count() < dates.len()
}

pub fn is_date(cell: &str) -> bool {
    parse_date(cell, true)
        .or_else(|| parse_date(cell, false))
        .is_some()
}

enum DateToken {
    /// A number and its digit count.
    Number(i32, usize),
    Month(i8),
    /// The `M` of `2026M03`.
    MonthMarker,
    Quarter,
}

/// Fast path for the most common formats, `2026-03-31` and `2026-03-31 14:30:00`.
fn parse_iso_date(cell: &str) -> Option<DateTime> {
    let [a, b, c, d, b'-', e, f, b'-', g, h, ref time @ ..] = *cell.as_bytes() else {
        return None;
    };
    let append_digit = |sum, byte: &u8| {
        byte.is_ascii_digit()
            .then(|| 10 * sum + i32::from(byte - b'0'))
    };
    let parse_digits = |digits: &[u8]| digits.iter().try_fold(0, append_digit);
    let time = match *time {
        [] => Time::midnight(),
        [b' ' | b'T', a, b, b':', c, d, b':', e, f] => Time::new(
            parse_digits(&[a, b])? as i8,
            parse_digits(&[c, d])? as i8,
            parse_digits(&[e, f])? as i8,
            0,
        )
        .ok()?,
        _ => return None,
    };
    Some(
        build_date(
            parse_digits(&[a, b, c, d]).filter(|&year| year >= MIN_FOUR_DIGIT_YEAR)?,
            parse_digits(&[e, f])?,
            parse_digits(&[g, h])?,
        )?
        .to_datetime(time),
    )
}

fn parse_date(cell: &str, day_first: bool) -> Option<DateTime> {
    use DateToken::{Month, MonthMarker, Number, Quarter};
    if let Some(date) = parse_iso_date(cell) {
        return Some(date);
    }
    let DateTimeParts { date, time } = split_time(cell)?;
    let build_month_end = |year: i32, month: i32| Some(build_date(year, month, 1)?.last_of_month());
    let date = match tokenize_date(date)?[..] {
        [Number(digits @ 16_000_000..22_000_000, 8)] => {
            build_date(digits / 10_000, digits / 100 % 100, digits % 100)
        }
        [Number(year, 4), Number(month, ..=2), Number(day, ..=2)] => build_date(year, month, day),
        [Number(a, ..=2), Number(b, ..=2), Number(year, 2 | 4)]
            if day_first || date.contains('.') =>
        {
            build_date(year, b, a)
        }
        [Number(month, ..=2), Number(day, ..=2), Number(year, 2 | 4)] => {
            build_date(year, month, day)
        }
        [Number(day, ..=2), Month(month), Number(year, 2 | 4)]
        | [Month(month), Number(day, ..=2), Number(year, 2 | 4)]
        | [Number(year, 4), Month(month), Number(day, ..=2)] => build_date(year, month.into(), day),
        [Number(year, 4), Quarter, Number(quarter, ..=2)]
        | [Quarter, Number(quarter, 1), Number(year, 2 | 4)]
        | [Number(quarter, 1), Quarter, Number(year, 2 | 4)] => build_month_end(year, 3 * quarter),
        [Month(month), Number(year, 2 | 4)] | [Number(year, 4), Month(month)] => {
            build_month_end(year, month.into())
        }
        [Number(year, 4), MonthMarker, Number(month, ..=2)] => build_month_end(year, month),
        [Number(year, 4), Number(month, 2)] | [Number(month, ..=2), Number(year, 4)]
            if date.contains(['-', '/', ':']) =>
        {
            build_month_end(year, month)
        }
        _ => None,
    };
    Some(date?.to_datetime(time))
}

/// Builds a date. Two-digit years follow POSIX: 69 is 1969, and 68 is 2068.
fn build_date(year: i32, month: i32, day: i32) -> Option<Date> {
    let year = match year {
        ..69 => year + 2000,
        69..100 => year + 1900,
        _ => year,
    };
    Date::new(
        year.try_into().ok()?,
        month.try_into().ok()?,
        day.try_into().ok()?,
    )
    .ok()
}

/// A cell's unparsed date and its time of day.
struct DateTimeParts<'a> {
    date: &'a str,
    time: Time,
}

/// Splits a trailing time of day from `cell`. A time zone suffix is ignored, since tables are read
/// in their local time.
fn split_time(cell: &str) -> Option<DateTimeParts<'_>> {
    // The colon in `1959:Q1` is not a time separator.
    let Some(colon) = cell.find(':').filter(|&offset| offset > 4) else {
        return Some(DateTimeParts {
            date: cell,
            time: Time::midnight(),
        });
    };
    let (date, time) = cell.split_at(cell[..colon].rfind([' ', 'T'])?);
    let time = time[1..].split(['Z', '+', '-']).next()?;
    let time = time.trim_end_matches("UTC").trim_end_matches("GMT").trim();
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    Some(DateTimeParts {
        date,
        time: formats
            .iter()
            .find_map(|format| Time::strptime(format, time).ok())?,
    })
}

fn tokenize_date(text: &str) -> Option<Vec<DateToken>> {
    let runs = text.as_bytes().chunk_by(|a, b| {
        a.is_ascii_digit() == b.is_ascii_digit()
            && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
    });
    let mut tokens = Vec::with_capacity(3);
    for run in runs.filter(|run| !run.iter().all(|byte| b" -/.,:'".contains(byte))) {
        let word = str::from_utf8(run).ok().filter(|_| tokens.len() < 4)?;
        if let Ok(number) = word.parse() {
            if word.len() == 4 && number < MIN_FOUR_DIGIT_YEAR {
                return None;
            }
            tokens.push(DateToken::Number(number, word.len()));
            continue;
        }
        let word = word.to_lowercase();

        match word.as_str() {
            "q" => tokens.push(DateToken::Quarter),
            "m" => tokens.push(DateToken::MonthMarker),
            "st" | "nd" | "rd" | "th" => {}
            _ if find_name_ordinal(&word, &WEEKDAY_NAMES).is_some() => {}
            _ => tokens.push(DateToken::Month(find_name_ordinal(&word, &MONTH_NAMES)?)),
        }
    }
    Some(tokens)
}

#[cfg(test)]
mod tests {
    use adam_core::time::format_iso;

    use super::*;

    fn parse_column(cells: &[&str]) -> Result<Vec<String>, Diagnostic> {
        let order = DateParser::infer_from_cells(cells.iter().copied());
        cells
            .iter()
            .map(|cell| order.parse_cell(cell).map(format_iso))
            .collect()
    }

    #[test]
    fn parses_common_date_formats() {
        for cell in [
            "2026-03-31",
            "2026/3/31",
            "20260331",
            "31.03.2026",
            "3/31/26",
            "31/03/2026",
            "31-Mar-26",
            "March 31, 2026",
            "2026 Q1",
            "Q1 2026",
            "1Q26",
            "2026:Q1",
            "2026M03",
            "Tue, 31st March 2026",
            "2026-03",
            "Mar 2026",
            "2026-03-31 00:00:00",
            "2026-03-31T00:00:00Z",
            "3/31/2026 12:00 AM",
        ] {
            assert_eq!(parse_column(&[cell]).unwrap(), ["2026-03-31"], "{cell}");
        }
    }

    #[test]
    fn rejects_ambiguous_day_month_order() {
        assert_eq!(
            parse_column(&["01/02/2026", "13/02/2026"]).unwrap(),
            ["2026-02-01", "2026-02-13"]
        );
        assert_eq!(
            parse_column(&["01/02/2026"]).unwrap_err().message,
            "`01/02/2026` could be 1 February or 2 January"
        );
    }

    #[test]
    fn infers_order_from_monthly_dates_across_years() {
        let expected = ["2025-11-01", "2025-12-01", "2026-01-01"];
        assert_eq!(
            parse_column(&["11/1/2025", "12/1/2025", "1/1/2026"]).unwrap(),
            expected
        );
        assert_eq!(
            parse_column(&["1/11/2025", "1/12/2025", "1/1/2026"]).unwrap(),
            expected
        );
        assert!(parse_column(&["1/1/2026", "2/1/2026", "3/1/2026"]).is_err());
        assert!(parse_column(&["1/7/2024", "1/7/2025", "1/7/2026"]).is_err());
    }

    #[test]
    fn applies_century_rule_to_two_digit_years_only() {
        assert_eq!(
            parse_column(&["1/1/01", "31-Dec-69"]).unwrap(),
            ["2001-01-01", "1969-12-31"]
        );
        for cell in [
            "0001-01-01",
            "0001-01-01T00:00:00",
            "1/1/0001",
            "0026-03-31",
        ] {
            assert!(!is_date(cell), "{cell}");
        }
    }

    #[test]
    fn rejects_numbers_and_invalid_dates() {
        for cell in ["2026.03", "150", "2026-02-30", "2026 Q5", "Total", "é:"] {
            assert!(!is_date(cell), "{cell}");
        }
    }
}
