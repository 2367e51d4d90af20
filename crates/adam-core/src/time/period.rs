use std::{fmt, str::FromStr};

use jiff::{
    Span,
    civil::{Date, DateTime},
};

use crate::diagnostic::{Diagnostic, quote_text};

/// An integer number of calendar units, written `12H`, `5D`, `10B` (weekdays), `2W`, `3M`, `1Q` or
/// `1Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    count: u32,
    unit: PeriodUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PeriodUnit {
    Hour,
    Day,
    Weekday,
    Week,
    Month,
    Quarter,
    Year,
}

const UNIT_SUFFIXES: [(char, PeriodUnit); 7] = [
    ('H', PeriodUnit::Hour),
    ('D', PeriodUnit::Day),
    ('B', PeriodUnit::Weekday),
    ('W', PeriodUnit::Week),
    ('M', PeriodUnit::Month),
    ('Q', PeriodUnit::Quarter),
    ('Y', PeriodUnit::Year),
];

impl Period {
    pub const DAY: Self = Self::from_unit(PeriodUnit::Day);
    pub const WEEKDAY: Self = Self::from_unit(PeriodUnit::Weekday);
    pub const WEEK: Self = Self::from_unit(PeriodUnit::Week);
    pub const MONTH: Self = Self::from_unit(PeriodUnit::Month);
    pub const QUARTER: Self = Self::from_unit(PeriodUnit::Quarter);
    pub const YEAR: Self = Self::from_unit(PeriodUnit::Year);

    const fn from_unit(unit: PeriodUnit) -> Self {
        Self { count: 1, unit }
    }

    pub fn from_days(count: u32) -> Self {
        Self {
            count,
            unit: PeriodUnit::Day,
        }
    }

    /// Formats with the unit spelled out, as in "2 months".
    pub fn format_long(self) -> String {
        let unit = match self.unit {
            PeriodUnit::Hour => "hour",
            PeriodUnit::Day => "day",
            PeriodUnit::Weekday => "weekday",
            PeriodUnit::Week => "week",
            PeriodUnit::Month => "month",
            PeriodUnit::Quarter => "quarter",
            PeriodUnit::Year => "year",
        };
        format!(
            "{} {unit}{}",
            self.count,
            if self.count == 1 { "" } else { "s" }
        )
    }

    pub fn is_zero(self) -> bool {
        self.count == 0
    }

    /// Returns the length in model years. A year has 365 days, 261 weekdays or 12 equal months.
    pub fn get_years(self) -> f64 {
        let per_year = match self.unit {
            PeriodUnit::Hour => 8760.0,
            PeriodUnit::Day => 365.0,
            PeriodUnit::Weekday => 261.0,
            PeriodUnit::Week => 365.0 / 7.0,
            PeriodUnit::Month => 12.0,
            PeriodUnit::Quarter => 4.0,
            PeriodUnit::Year => 1.0,
        };
        f64::from(self.count) / per_year
    }

    /// Returns `start` plus `multiple` periods, or `None` if that is out of range.
    ///
    /// Months are counted from `start` and not cumulatively, so 31 January is followed by 28
    /// February and then 31 March. A month end maps to month ends, which preserves quarter ends.
    pub fn add_to_datetime(self, start: DateTime, multiple: u32) -> Option<DateTime> {
        let count = i64::from(self.count).checked_mul(multiple.into())?;
        let add_months = |months_per_unit: i64| {
            let datetime = start
                .checked_add(
                    Span::new()
                        .try_months(count.checked_mul(months_per_unit)?)
                        .ok()?,
                )
                .ok()?;
            Some(if start == start.last_of_month() {
                datetime.last_of_month()
            } else {
                datetime
            })
        };
        let span = match self.unit {
            PeriodUnit::Hour => Span::new().try_hours(count),
            PeriodUnit::Day => Span::new().try_days(count),
            PeriodUnit::Weekday if count == 0 => return Some(start),
            PeriodUnit::Weekday => {
                let weekday = i64::from(start.weekday().to_monday_zero_offset());
                let from_monday = weekday.min(4).checked_add(count)?;
                Span::new().try_days((from_monday / 5).checked_mul(7)? + from_monday % 5 - weekday)
            }
            PeriodUnit::Week => Span::new().try_weeks(count),
            PeriodUnit::Month => return add_months(1),
            PeriodUnit::Quarter => return add_months(3),
            PeriodUnit::Year => return add_months(12),
        };
        start.checked_add(span.ok()?).ok()
    }

    /// Returns the date one period before `day`. A month end maps to a month end.
    pub fn subtract_from_date(self, day: Date) -> Option<Date> {
        let months = (12.0 * self.get_years()).round() as i64;
        match self.unit {
            PeriodUnit::Month | PeriodUnit::Quarter | PeriodUnit::Year => {
                let previous = day.checked_sub(Span::new().try_months(months).ok()?).ok()?;
                Some(if day == day.last_of_month() {
                    previous.last_of_month()
                } else {
                    previous
                })
            }
            _ => day
                .checked_sub(
                    Span::new()
                        .try_days((365.0 * self.get_years()).round() as i64)
                        .ok()?,
                )
                .ok(),
        }
    }

    /// Returns the latest valid step date up to `end`: for weekday periods, a weekend maps to the
    /// preceding Friday.
    pub(super) fn clamp_to_valid_day(self, end: DateTime) -> DateTime {
        let past_friday = end.weekday().to_monday_zero_offset() - 4;
        if self.unit == PeriodUnit::Weekday && past_friday > 0 {
            return end.saturating_sub(Span::new().days(past_friday));
        }
        end
    }
}

impl FromStr for Period {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let parse_period = || {
            let mut digits = text.trim().chars();
            let letter = digits.next_back()?.to_ascii_uppercase();
            let &(_, unit) = UNIT_SUFFIXES.iter().find(|(suffix, _)| *suffix == letter)?;
            Some(Self {
                count: digits.as_str().trim_end().parse().ok()?,
                unit,
            })
        };
        parse_period().ok_or_else(|| {
            Diagnostic::new(format!("{} is not a period", quote_text(text))).with_hint(
                "Write a whole number and one of H, D, B (weekdays), W, M, Q or Y, as in 5D.",
            )
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        UNIT_SUFFIXES
            .iter()
            .filter(|(_, unit)| *unit == self.unit)
            .try_for_each(|(letter, _)| write!(f, "{}{letter}", self.count))
    }
}
