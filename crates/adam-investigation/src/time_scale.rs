//! The numeric representation of a table's times, and the bins by which rows are aggregated.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    time::format_iso,
};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use schemars::JsonSchema;
use serde::Serialize;

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// Ratio to a typical long gap above which a gap is an outage; a heuristic.
const OUTAGE_GAP_RATIO: f64 = 4.0;
/// Grid points per observed time up to which times count as evenly spaced; a heuristic.
pub(super) const MAX_GRID_SPARSITY: f64 = 3.0;
/// Distinct times above which rows are binned even if evenly spaced; a heuristic bound on cost.
const MAX_UNBINNED_TIMES: u64 = 5000;
/// The fewest periods that a bin width must give: three weekly cycles of daily bins.
const MIN_BIN_COUNT: f64 = 21.0;

#[derive(Clone, Debug, PartialEq)]
pub enum TimeScale {
    /// Seconds since the Unix epoch, without a time zone.
    Dates,
    Numbers,
    /// Indexes into this list of labels, such as w1 and w2.
    Labels(Vec<String>),
}

/// Statistics of a source's time column, computed before aggregation.
#[derive(Clone, Debug)]
pub struct TimeExtent {
    pub time_scale: TimeScale,
    pub first: f64,
    pub last: f64,
    pub distinct_count: u64,
    /// The smallest difference between distinct times, or infinity if there is only one.
    pub min_gap: f64,
    /// The longest intervals without rows, longest first.
    pub longest_gaps: Vec<TimeGap>,
}

/// The times of the rows on either side of an interval without rows.
#[derive(Clone, Copy, Debug)]
pub struct TimeGap {
    pub from: f64,
    pub to: f64,
}

impl TimeGap {
    pub fn get_length(&self) -> f64 {
        self.to - self.from
    }
}

/// Equal-width periods, one of which begins at `origin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeBins {
    pub origin: f64,
    pub width: f64,
}

pub fn to_unix_seconds(datetime: DateTime) -> f64 {
    datetime
        .duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
        .as_secs_f64()
}

/// A time as it appears in JSON: a number on a numeric scale, and otherwise text.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum TimeValue {
    Integer(i64),
    Float(f64),
    Text(String),
}

impl TimeScale {
    pub fn format_time(&self, time: f64) -> String {
        match self {
            Self::Dates => Timestamp::from_millisecond((1000.0 * time).round() as i64)
                .map_or(time.to_string(), |datetime| {
                    format_iso(TimeZone::UTC.to_datetime(datetime))
                }),
            Self::Numbers => time.to_string(),
            Self::Labels(labels) => labels.get(time as usize).cloned().unwrap_or_default(),
        }
    }

    /// Returns `time` as JSON. `source_text` is its original text in the table, if known.
    pub fn to_time_value(&self, time: f64, source_text: Option<&String>) -> TimeValue {
        match self {
            Self::Numbers if time.fract() == 0.0 => TimeValue::Integer(time as i64),
            Self::Numbers => TimeValue::Float(time),
            _ => TimeValue::Text(
                source_text
                    .cloned()
                    .unwrap_or_else(|| self.format_time(time)),
            ),
        }
    }

    /// Parses a user-supplied time, with `parse_date` if the scale is `Dates`.
    pub fn parse_time(
        &self,
        text: &str,
        parse_date: impl Fn(&str) -> Result<DateTime, Diagnostic>,
    ) -> Result<f64, Diagnostic> {
        match self {
            Self::Dates => parse_date(text).map(to_unix_seconds),
            Self::Numbers => text
                .trim()
                .parse()
                .ok()
                .filter(|time: &f64| time.is_finite())
                .ok_or_else(|| {
                    Diagnostic::new(format!(
                        "the table's times are numbers, and {} is not one",
                        quote_text(text)
                    ))
                    .with_hint("If they are a spreadsheet's dates, give them a date's format or the title `date`.")
                }),
            Self::Labels(labels) => {
                let index = labels
                    .iter()
                    .position(|label| label.eq_ignore_ascii_case(text.trim()));
                index.map(|index| index as f64).ok_or_else(|| {
                    Diagnostic::new(format!("the table has no time {}", quote_text(text))).with_hint(
                        adam_core::names::suggest_name(text, labels.iter().map(String::as_str)),
                    )
                })
            }
        }
    }
}

impl TimeExtent {
    /// The number of gaps that a source reports in `longest_gaps`.
    pub const GAP_COUNT: usize = 20;

    /// Returns the gaps longer than `OUTAGE_GAP_RATIO` times the shortest reported gap, which
    /// reflects nights, weekends or chance.
    pub fn find_outages(&self) -> impl Iterator<Item = TimeGap> {
        let typical_gap = self
            .longest_gaps
            .get(Self::GAP_COUNT - 1)
            .map_or(f64::INFINITY, TimeGap::get_length);
        self.longest_gaps
            .iter()
            .copied()
            .filter(move |gap| gap.get_length() > OUTAGE_GAP_RATIO * typical_gap)
    }

    /// Returns `None` if the times are already evenly spaced. Otherwise returns the widest of 1
    /// day, 1 hour, 5 minutes, 1 minute and 1 second that gives at least `MIN_BIN_COUNT` periods
    /// and is at most twice the window `from..until`.
    pub fn choose_bins(&self, from: Option<f64>, until: Option<f64>) -> Option<TimeBins> {
        let span = self.last - self.first;
        let is_evenly_spaced = span / self.min_gap
            <= MAX_GRID_SPARSITY * self.distinct_count as f64
            && self.distinct_count <= MAX_UNBINNED_TIMES;
        if self.time_scale != TimeScale::Dates
            || is_evenly_spaced
            || self.min_gap >= SECONDS_PER_DAY
        {
            return None;
        }
        let window = from.map_or(f64::MAX, |from| {
            until.unwrap_or(self.last).min(self.last + self.min_gap) - from
        });
        let width = [SECONDS_PER_DAY, 3600.0, 300.0, 60.0]
            .into_iter()
            .find(|&width| span >= MIN_BIN_COUNT * width && window >= 0.5 * width)
            .unwrap_or(1.0);
        Some(TimeBins {
            origin: from.unwrap_or(0.0),
            width,
        })
    }
}

impl TimeBins {
    pub fn get_bin_start(self, time: f64) -> f64 {
        self.origin + ((time - self.origin) / self.width).floor() * self.width
    }
}
