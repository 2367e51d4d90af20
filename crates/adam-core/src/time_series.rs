//! Numeric time series and tables of them, independent of the source file format.

use std::fmt;

use jiff::civil::{Date, DateTime};
use serde::{Deserialize, Serialize};

use crate::time::Period;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeSeriesTable {
    pub file: String,
    /// Ascending and unique. A month, quarter or year without a day is dated by its last day.
    pub dates: Vec<DateTime>,
    pub columns: Vec<TimeSeriesColumn>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeSeriesColumn {
    pub name: String,
    /// Names from the other header rows, such as a ticker or a publisher's code.
    pub aliases: Vec<String>,
    /// One per row. A blank cell is `None`, never zero.
    pub values: Vec<Option<f64>>,
    pub symbols: CellSymbols,
}

/// The symbols that occur in any cell of a column, used to infer its unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CellSymbols {
    pub has_percent_sign: bool,
    pub has_plus_sign: bool,
}

/// A value on a day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DatedValue {
    pub date: Date,
    pub value: f64,
}

impl TimeSeriesTable {
    /// As [`Self::iter_points`], without the time of day.
    pub fn iter_dated_values<'a>(
        &'a self,
        column: &'a TimeSeriesColumn,
    ) -> impl Iterator<Item = DatedValue> + 'a {
        self.iter_points(column)
            .map(|(datetime, value)| DatedValue {
                date: datetime.date(),
                value,
            })
    }

    /// Iterates over the `(date, value)` pairs of `column`, skipping missing values.
    pub fn iter_points<'a>(
        &'a self,
        column: &'a TimeSeriesColumn,
    ) -> impl Iterator<Item = (DateTime, f64)> + 'a {
        let rows = self.dates.iter().zip(&column.values);
        rows.filter_map(|(&date, &value)| Some((date, value?)))
    }
}

/// `(date, value)` points: non-empty, in ascending order and with unique dates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeSeries(pub Vec<(DateTime, f64)>);

impl TimeSeries {
    /// Compounds the level `start` at these annualised percentage rates, each applied for `years`.
    #[must_use]
    pub fn compound_rates(&self, start: f64, years: f64) -> Self {
        let compound_step = |level: &mut f64, &(date, rate): &(DateTime, f64)| {
            *level *= libm::pow(1.0 + rate / 100.0, years);
            Some((date, *level))
        };
        Self(self.0.iter().scan(start, compound_step).collect())
    }

    /// Returns the value at `date`: linearly interpolated between points, constant after the last,
    /// and `None` before the first.
    pub fn interpolate_value(&self, date: DateTime) -> Option<f64> {
        let next = self
            .0
            .partition_point(|&(point_date, _)| point_date <= date);
        let &(from, before) = self.0.get(next.checked_sub(1)?)?;
        Some(self.0.get(next).map_or(before, |&(to, after)| {
            let fraction =
                from.duration_until(date).as_secs_f64() / from.duration_until(to).as_secs_f64();
            before + fraction * (after - before)
        }))
    }
}

/// The sampling frequency of a series, ordered from finest to coarsest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Frequency {
    Intraday,
    Daily,
    Weekly,
    Monthly,
    Quarterly,
    Yearly,
}

impl Frequency {
    /// Infers the frequency from the median gap between the most recent of the ascending `dates`,
    /// since long series are often sparser at the start.
    pub fn from_dates(dates: &[DateTime]) -> Option<Self> {
        let compute_gap_hours = |pair: &[DateTime]| pair[0].duration_until(pair[1]).as_hours();
        /// Number of most recent gaps sampled; a heuristic, about two years of daily data.
        const MAX_SAMPLED_GAPS: usize = 500;
        let mut gaps: Vec<i64> = dates
            .windows(2)
            .rev()
            .take(MAX_SAMPLED_GAPS)
            .map(compute_gap_hours)
            .collect();
        gaps.sort_unstable();
        // In days. Each boundary is a heuristic between two nominal periods.
        Some(match gaps.get(gaps.len().checked_sub(1)? / 2)? / 24 {
            ..1 => Self::Intraday,
            1..5 => Self::Daily,
            5..20 => Self::Weekly,
            20..70 => Self::Monthly,
            70..250 => Self::Quarterly,
            250.. => Self::Yearly,
        })
    }

    pub fn to_period(self) -> Period {
        match self {
            Self::Intraday | Self::Daily => Period::DAY,
            Self::Weekly => Period::WEEK,
            Self::Monthly => Period::MONTH,
            Self::Quarterly => Period::QUARTER,
            Self::Yearly => Period::YEAR,
        }
    }

    /// Returns the coarsest frequency whose period does not exceed `max_period`.
    pub fn from_max_period(max_period: Period) -> Self {
        let candidates = [Self::Yearly, Self::Quarterly, Self::Monthly, Self::Weekly];
        /// Allows 3% so that 30 days counts as a month and 90 days as a quarter.
        const LENGTH_TOLERANCE: f64 = 1.03;
        let is_within_period = |frequency: &Self| {
            frequency.to_period().get_years() <= LENGTH_TOLERANCE * max_period.get_years()
        };
        candidates
            .into_iter()
            .find(is_within_period)
            .unwrap_or(Self::Daily)
    }

    /// Returns the last day of the calendar period that contains `day`. Weeks end on Friday.
    pub fn get_period_end(self, day: Date) -> Date {
        match self {
            Self::Intraday | Self::Daily => day,
            Self::Weekly => day.saturating_add(
                jiff::Span::new().days(day.weekday().until(jiff::civil::Weekday::Friday)),
            ),
            Self::Monthly => day.last_of_month(),
            Self::Quarterly => {
                jiff::civil::date(day.year(), (day.month() + 2) / 3 * 3, 1).last_of_month()
            }
            Self::Yearly => day.last_of_year(),
        }
    }

    /// Maps an observation date to the end of its period. Publishers date a month or quarter by its
    /// first day, its middle or its last trading day.
    pub fn normalize_date(self, day: Date) -> Date {
        match day.day() {
            _ if self < Self::Monthly => day,
            1 => self.get_period_end(day),
            15 | 26.. => day.last_of_month(),
            _ => day,
        }
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
