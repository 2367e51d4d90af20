//! One variable's values by date.

use adam_core::{
    time::Period,
    time_series::{DatedValue, Frequency},
};
use jiff::civil::{Date, DateTime, Weekday};

use crate::world::{VariableId, VariableScale};

#[derive(Clone, Debug)]
pub struct HistoricalSeries {
    /// In order of date, and never empty.
    points: Vec<DatedValue>,
    pub frequency: Frequency,
    /// The columns and files that it was read from.
    pub source: String,
    /// The proxy used in place of the variable's own series, if any.
    pub proxy: Option<String>,
    /// The variables that it was derived from.
    pub derived_from: Vec<VariableId>,
    /// Whether its level is arbitrary, and so is never out of date.
    pub is_rebased: bool,
}

/// No market closes for longer than this many days, so a value this old is still the latest.
const MAX_MARKET_CLOSURE_DAYS: i32 = 6;

impl HistoricalSeries {
    /// Builds a series from points in time order. Of several on one day, the last is kept.
    pub(super) fn new(
        points: impl IntoIterator<Item = DatedValue>,
        source: String,
    ) -> Option<Self> {
        let mut points: Vec<DatedValue> = points
            .into_iter()
            .filter(|point| point.value.is_finite())
            .collect();
        keep_last_of_each_day(&mut points);
        let frequency = infer_frequency(&points);
        points
            .iter_mut()
            .for_each(|point| point.date = frequency.normalize_date(point.date));
        points.sort_by_key(|point| point.date);
        keep_last_of_each_day(&mut points);
        (!points.is_empty()).then_some(Self {
            points,
            frequency,
            source,
            proxy: None,
            derived_from: Vec::new(),
            is_rebased: false,
        })
    }

    pub fn get_points(&self) -> &[DatedValue] {
        &self.points
    }

    pub fn get_last_point(&self) -> DatedValue {
        self.points[self.points.len() - 1]
    }

    /// Returns the points on or before `date`.
    pub fn get_points_until(&self, date: Date) -> &[DatedValue] {
        &self.points[..self.points.partition_point(|point| point.date <= date)]
    }

    /// Returns the points from `first` to `last`, inclusive.
    pub fn get_points_between(&self, first: Date, last: Date) -> &[DatedValue] {
        let prefix = self.get_points_until(last);
        &prefix[prefix.partition_point(|point| point.date < first)..]
    }

    /// Returns the value on `date`, or on the last trading day before it.
    pub fn get_value_at(&self, date: Date) -> Option<f64> {
        let &DatedValue { date: day, value } = self.get_points_until(date).last()?;
        (day == date || (date - day).get_days() <= MAX_MARKET_CLOSURE_DAYS).then_some(value)
    }

    /// Returns the mean of `transform` over the values after `before` and up to `date`, if the
    /// series reaches `date`.
    pub fn compute_period_mean(
        &self,
        before: Date,
        date: Date,
        transform: impl Fn(f64) -> f64,
    ) -> Option<f64> {
        self.get_value_at(date)?;
        let values = self.get_points_between(before.tomorrow().ok()?, date);
        (!values.is_empty()).then(|| {
            values
                .iter()
                .map(|point| transform(point.value))
                .sum::<f64>()
                / values.len() as f64
        })
    }

    /// Returns the period between consecutive points. A daily series with under 10% of its recent
    /// points on weekends has a weekday period.
    pub fn infer_period(&self) -> Period {
        /// Number of most recent points inspected; a heuristic.
        const SAMPLE_SIZE: usize = 200;
        let latest = &self.points[self.points.len().saturating_sub(SAMPLE_SIZE)..];
        let weekend_points = latest
            .iter()
            .filter(|point| matches!(point.date.weekday(), Weekday::Saturday | Weekday::Sunday));
        match self.frequency {
            Frequency::Daily if 10 * weekend_points.count() < latest.len() => Period::WEEKDAY,
            frequency => frequency.to_period(),
        }
    }

    /// Adds the points of `other` outside this series' date range, if the two are consistent. The
    /// error states why nothing was added.
    pub(super) fn extend_with_series(
        &mut self,
        other: &Self,
        scale: VariableScale,
    ) -> Result<(), &'static str> {
        let first = self.points[0].date;
        let last = self.get_last_point().date;
        let before = other.points.iter().take_while(|point| point.date < first);
        let after = other.points.iter().skip_while(|point| point.date <= last);
        let points: Vec<_> = before.chain(&self.points).chain(after).copied().collect();
        if points.len() == self.points.len() {
            return Err("another series covers its dates");
        }
        if !self.is_consistent_with(other, scale) {
            return Err("it disagrees with a finer or longer series");
        }
        self.source = format!("{} and {}", self.source, other.source);
        self.frequency = infer_frequency(&points);
        self.points = points;
        Ok(())
    }

    /// Whether the median difference is small enough to be due to averaging or revision. Two
    /// indices without a common date may have different bases, so they are compared at their
    /// adjacent endpoints.
    fn is_consistent_with(&self, other: &Self, scale: VariableScale) -> bool {
        // These tolerances are heuristics: they accept revised or averaged data and reject a
        // different base or unit.
        const MAX_MEDIAN_LOG_GAP: f64 = 0.05;
        const MAX_MEDIAN_RELATIVE_GAP: f64 = 0.1;
        const MAX_JUNCTION_LOG_GAP: f64 = 0.3;
        let compute_gap =
            |value: f64, other: f64| (scale.to_state(value) - scale.to_state(other)).abs();
        let overlap_gaps = other
            .points
            .iter()
            .filter_map(|point| Some(compute_gap(self.get_value_at(point.date)?, point.value)));
        let mut gaps: Vec<f64> = overlap_gaps.collect();
        gaps.sort_by(f64::total_cmp);
        let mean_magnitude = self
            .points
            .iter()
            .map(|point| point.value.abs())
            .sum::<f64>()
            / self.points.len() as f64;
        match (gaps.get(gaps.len() / 2), scale) {
            (Some(&median), VariableScale::Log) => median < MAX_MEDIAN_LOG_GAP,
            (Some(&median), VariableScale::Level) => {
                median <= MAX_MEDIAN_RELATIVE_GAP * mean_magnitude
            }
            (None, VariableScale::Log)
                if other.get_last_point().date < self.get_last_point().date =>
            {
                compute_gap(other.get_last_point().value, self.points[0].value)
                    < MAX_JUNCTION_LOG_GAP
            }
            (None, VariableScale::Log) => {
                compute_gap(self.get_last_point().value, other.points[0].value)
                    < MAX_JUNCTION_LOG_GAP
            }
            (None, VariableScale::Level) => true,
        }
    }
}

fn keep_last_of_each_day(points: &mut Vec<DatedValue>) {
    points.reverse();
    points.dedup_by_key(|point| point.date);
    points.reverse();
}

fn infer_frequency(points: &[DatedValue]) -> Frequency {
    /// `Frequency::from_dates` samples at most 500 gaps.
    const MAX_SAMPLED_POINTS: usize = 501;
    let latest = &points[points.len().saturating_sub(MAX_SAMPLED_POINTS)..];
    let dates: Vec<DateTime> = latest.iter().map(|point| point.date.into()).collect();
    Frequency::from_dates(&dates).unwrap_or(Frequency::Daily)
}
