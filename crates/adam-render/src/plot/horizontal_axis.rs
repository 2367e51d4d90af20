//! The bounds and ticks of an SVG plot's horizontal axis.

use jiff::{
    SignedDuration, Span,
    civil::{DateTime, date},
};

use super::{AxisUnits, Extent, svg::FigureSize};
use crate::layout::truncate_to_width;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// A labelled position on an axis.
pub struct Tick {
    pub position: f64,
    pub label: String,
}

pub struct HorizontalAxis {
    pub(super) bounds: Extent,
    pub(super) ticks: Vec<Tick>,
}

/// Converts `datetime` to its coordinate on a time axis.
pub fn to_epoch_seconds(datetime: DateTime) -> f64 {
    datetime.duration_since(EPOCH).as_secs_f64()
}

/// Returns a round step that divides `range` into at most `max_intervals` intervals.
pub(super) fn compute_tick_step(range: f64, max_intervals: usize) -> f64 {
    let min_step = range / max_intervals as f64;
    let decade = 10_f64.powf(min_step.log10().floor());
    let mut steps = [1.0, 2.0, 2.5, 5.0]
        .into_iter()
        .map(|multiple| multiple * decade);
    steps
        .find(|&step| step >= min_step)
        .unwrap_or(10.0 * decade)
}

impl HorizontalAxis {
    /// Creates an axis with ticks at round numbers.
    pub fn from_extent(extent: Extent, format_label: impl Fn(f64) -> String) -> Self {
        let bounds = extent.widen_if_degenerate();
        let step = compute_tick_step(bounds.get_length(), FigureSize::Wide.get_max_ticks());
        let multiples = (bounds.low / step).ceil() as i64..=(bounds.high / step).floor() as i64;
        let mut ticks: Vec<Tick> = multiples
            .map(|multiple| multiple as f64 * step)
            .map(|position| Tick {
                position,
                label: format_label(position),
            })
            .collect();
        // Use exact labels if `format_label` formats two adjacent ticks identically.
        if ticks.array_windows().any(|[a, b]| a.label == b.label) {
            for tick in &mut ticks {
                tick.label = AxisUnits::Number.format_tick(tick.position, step);
            }
        }
        Self { bounds, ticks }
    }

    /// Creates an axis from explicit ticks. Labels that would overlap are omitted when rendered.
    pub fn from_ticks(mut ticks: Vec<Tick>) -> Self {
        const MAX_LABEL_WIDTH: usize = 24;
        for tick in &mut ticks {
            tick.label = truncate_to_width(&tick.label, MAX_LABEL_WIDTH);
        }
        Self {
            bounds: Extent::from_values(ticks.iter().map(|tick| tick.position)),
            ticks,
        }
    }

    /// Creates an axis with ticks at hour, day, month or year boundaries.
    pub fn from_dates(dates: impl Iterator<Item = DateTime> + Clone, size: FigureSize) -> Self {
        let first = dates.clone().min().unwrap_or(EPOCH);
        let last = dates.max().unwrap_or(EPOCH);
        let schedule = TickSchedule::new(first, last, size.get_max_ticks());
        let ticks = schedule
            .origin
            .series(schedule.interval)
            .skip_while(|&datetime| datetime < first)
            .take_while(|&datetime| datetime <= last)
            .map(|datetime| Tick {
                position: to_epoch_seconds(datetime),
                label: datetime.strftime(schedule.pattern).to_string(),
            });
        Self {
            bounds: Extent {
                low: to_epoch_seconds(first),
                high: to_epoch_seconds(last),
            },
            ticks: ticks.collect(),
        }
    }
}

/// The dates of a time axis's ticks, and the `strftime` pattern of their labels.
struct TickSchedule {
    origin: DateTime,
    interval: Span,
    pattern: &'static str,
}

impl TickSchedule {
    /// Selects the shortest calendar interval that gives at most `max_ticks` intervals.
    fn new(first: DateTime, last: DateTime, max_ticks: usize) -> Self {
        const HOURS_PER_DAY: f64 = 24.0;
        /// The mean month, rounded up.
        const HOURS_PER_MONTH: f64 = 731.0;
        const HOURS_PER_LEAP_YEAR: f64 = 366.0 * HOURS_PER_DAY;
        let span_hours = first
            .duration_until(last)
            .div_duration_f64(SignedDuration::from_hours(1));
        let min_spacing_hours = span_hours / max_ticks as f64;
        let find_multiple = |unit_hours: f64, counts: &[i64]| {
            counts
                .iter()
                .copied()
                .find(|&count| count as f64 * unit_hours >= min_spacing_hours)
        };
        let day_start = first.start_of_day();
        let year_start = first.first_of_year().start_of_day();
        let build_schedule = |origin, interval, pattern| Self {
            origin,
            interval,
            pattern,
        };
        if let Some(hours) = find_multiple(1.0, &[1, 2, 3, 6, 12]) {
            build_schedule(day_start, Span::new().hours(hours), "%-d %b %H:%M")
        } else if let Some(days) = find_multiple(HOURS_PER_DAY, &[1, 2, 4, 7, 14]) {
            build_schedule(day_start, Span::new().days(days), "%-d %b")
        } else if let Some(months) = find_multiple(HOURS_PER_MONTH, &[1, 2, 3, 6]) {
            build_schedule(year_start, Span::new().months(months), "%b %Y")
        } else {
            let years = compute_tick_step(span_hours / HOURS_PER_LEAP_YEAR, max_ticks).ceil();
            build_schedule(year_start, Span::new().years(years as i64), "%Y")
        }
    }
}
