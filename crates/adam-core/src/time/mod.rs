//! Periods such as `5D`, and the calendar of a run.

mod calendar;
mod period;

pub use calendar::{Calendar, ReportPoint, Step, count_steps};
pub use period::Period;

use jiff::civil::{DateTime, Time};

use crate::diagnostic::{Diagnostic, quote_text};

/// The English month names in lower case, from January.
pub const MONTH_NAMES: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The English weekday names in lower case, from Monday.
pub const WEEKDAY_NAMES: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// Returns the 1-based index of the first of `names` that begins with `word`, which must have at
/// least three letters.
pub fn find_name_ordinal(word: &str, names: &[&str]) -> Option<i8> {
    let index = names
        .iter()
        .position(|name| word.len() >= 3 && name.starts_with(word))?;
    i8::try_from(index + 1).ok()
}

/// Parses an ISO 8601 date, with or without a time of day.
pub fn parse_datetime(text: &str) -> Result<DateTime, Diagnostic> {
    text.trim().parse().map_err(|_| {
        Diagnostic::new(format!("{} is not a date", quote_text(text)))
            .with_hint("Write year-month-day, as in 2026-03-31 or 2026-03-31T14:00.")
    })
}

/// Formats as ISO 8601, omitting the time of day at midnight.
pub fn format_iso(datetime: DateTime) -> String {
    if datetime.time() == Time::midnight() {
        datetime.date().to_string()
    } else {
        datetime.to_string()
    }
}

/// Serde adapter that serializes datetimes with [`format_iso`].
pub mod iso_format {
    use jiff::civil::DateTime;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(datetime: &DateTime, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::format_iso(*datetime))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DateTime, D::Error> {
        DateTime::deserialize(deserializer)
    }
}
