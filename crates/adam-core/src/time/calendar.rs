use jiff::civil::DateTime;

use super::{Period, format_iso};
use crate::{diagnostic::Diagnostic, limits};

/// The index of a simulated step. Step 0 is the start date.
pub type Step = u32;

/// Converts `duration_years` to the nearest integer number of steps of `step_years`.
pub fn count_steps(duration_years: f64, step_years: f64) -> Step {
    /// Makes an exact half step round up despite floating-point error in the division.
    const ROUNDING_EPSILON: f64 = 1e-9;
    (duration_years / step_years + ROUNDING_EPSILON).round() as Step
}

/// A step at which values are reported and triggers are tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReportPoint {
    pub date: DateTime,
    pub step: Step,
}

/// The steps of a run.
///
/// A run is simulated at the finer of the scenario's timestep and the world's own step, and
/// reported at the scenario's. If the end date falls between two steps, a shorter one reaches it.
#[derive(Clone, Debug)]
pub struct Calendar {
    period: Period,
    dates: Vec<DateTime>,
    last_step_fraction: f64,
    reports: Vec<ReportPoint>,
}

impl Calendar {
    pub fn new(
        start: DateTime,
        end: DateTime,
        timestep: Period,
        world_step: Option<Period>,
    ) -> Result<Self, Diagnostic> {
        if timestep.is_zero() {
            return Err(
                Diagnostic::new("the timestep is zero").with_hint("Use 1D for a calendar day.")
            );
        }
        // A sub-weekly timestep can fall on a weekend, where a weekday grid has no step, so use
        // calendar days.
        let is_sub_weekly =
            timestep.get_years() < Period::WEEK.get_years() && timestep != Period::WEEKDAY;
        let period = world_step
            .map(|model_step| {
                if model_step == Period::WEEKDAY && is_sub_weekly {
                    Period::DAY
                } else {
                    model_step
                }
            })
            .filter(|model_step| model_step.get_years() < timestep.get_years())
            .unwrap_or(timestep);
        let report_dates = build_date_grid(start, end, timestep)?.dates;
        let DateGrid {
            mut dates,
            last_step_fraction,
        } = build_date_grid(start, *report_dates.last().unwrap_or(&end), period)?;
        if dates.len() < 2 {
            let message = format!(
                "there is no step between the start, {}, and the end, {}",
                format_iso(start),
                format_iso(end)
            );
            return Err(Diagnostic::new(message).with_hint("Move simulationEndDate later."));
        }
        let mut reports: Vec<ReportPoint> = report_dates
            .into_iter()
            .map(|date| ReportPoint {
                date,
                step: dates.partition_point(|&d| d <= date) as Step - 1,
            })
            .collect();
        reports.dedup_by_key(|report| report.step);
        // A quarter that ends on a Sunday is reported from Friday's step, so that step takes the
        // report date.
        for report in &reports {
            dates[report.step as usize] = report.date;
        }
        Ok(Self {
            period,
            dates,
            last_step_fraction,
            reports,
        })
    }

    /// Returns the length of a simulated step.
    pub fn get_period(&self) -> Period {
        self.period
    }

    pub fn get_last_step(&self) -> Step {
        self.dates.len() as Step - 1
    }

    /// Returns the length of the last step as a fraction of a full step.
    pub fn get_last_step_fraction(&self) -> f64 {
        self.last_step_fraction
    }

    pub fn get_date(&self, step: Step) -> DateTime {
        self.dates[step as usize]
    }

    /// Returns all report points, from the start date to the end date.
    pub fn get_report_points(&self) -> &[ReportPoint] {
        &self.reports
    }

    /// Returns the time from the start to `step`, in 365-day years.
    pub fn get_elapsed_years(&self, step: Step) -> f64 {
        self.dates[0]
            .duration_until(self.get_date(step))
            .as_secs_f64()
            / (365.0 * 86_400.0)
    }

    /// Converts `duration_years` to the nearest integer number of steps.
    pub fn count_steps(&self, duration_years: f64) -> Step {
        count_steps(duration_years, self.period.get_years())
    }

    /// Returns the first step on or after `date`, if `date` is after the start and within the run.
    pub fn find_step_after_start(&self, date: DateTime) -> Option<Step> {
        let step = self.dates.partition_point(|&step_date| step_date < date);
        (1..self.dates.len())
            .contains(&step)
            .then_some(step as Step)
    }

    /// Returns the first reported step at or after `step`.
    pub fn find_next_report_step(&self, step: Step) -> Option<Step> {
        let index = self.reports.partition_point(|report| report.step < step);
        self.reports.get(index).map(|report| report.step)
    }

    /// Returns the step at which an event dated `date` begins: the first report on or after it, and
    /// never step 0, which holds the initial values.
    pub fn find_event_step(&self, date: DateTime) -> Result<Step, Diagnostic> {
        let first = self.reports[0].date;
        let last = self.reports[self.reports.len() - 1].date;
        let next_report = self.reports[1..].iter().find(|report| report.date >= date);
        next_report
            .filter(|_| date >= first)
            .map(|report| report.step)
            .ok_or_else(|| {
                Diagnostic::new(format!("the date {} is outside the run", format_iso(date)))
                    .with_hint(format!(
                        "Choose a date from {} to {}, or lengthen the run.",
                        format_iso(first),
                        format_iso(last)
                    ))
            })
    }
}

struct DateGrid {
    dates: Vec<DateTime>,
    /// The last step's length as a fraction of the period.
    last_step_fraction: f64,
}

/// Returns the step dates from `start` to `end`.
fn build_date_grid(start: DateTime, end: DateTime, period: Period) -> Result<DateGrid, Diagnostic> {
    let end = period.clamp_to_valid_day(end);
    let mut dates = vec![start];
    let mut last = start;
    while last < end {
        limits::STEPS.check_amount(dates.len() as u64)?;
        let next = period
            .add_to_datetime(start, dates.len() as u32)
            .ok_or_else(|| {
                Diagnostic::new(format!(
                    "a step of {period} exceeds the supported date range"
                ))
                .with_hint("Use a shorter timestep.")
            })?;
        dates.push(next.min(end));
        if next > end {
            let fraction =
                last.duration_until(end).as_secs_f64() / last.duration_until(next).as_secs_f64();
            return Ok(DateGrid {
                dates,
                last_step_fraction: fraction,
            });
        }
        last = next;
    }
    Ok(DateGrid {
        dates,
        last_step_fraction: 1.0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::parse_datetime;

    fn build_calendar(
        start: &str,
        end: &str,
        step: &str,
        world_step: Option<&str>,
    ) -> Result<Calendar, Diagnostic> {
        Calendar::new(
            parse_datetime(start)?,
            parse_datetime(end)?,
            step.parse()?,
            world_step.map(|p| p.parse().unwrap()),
        )
    }

    fn list_report_dates(start: &str, end: &str, step: &str) -> Vec<String> {
        build_calendar(start, end, step, None)
            .unwrap()
            .get_report_points()
            .iter()
            .map(|r| format_iso(r.date))
            .collect()
    }

    #[test]
    fn counts_months_from_start_date() {
        assert_eq!(
            list_report_dates("2026-01-31", "2026-03-31", "1M"),
            ["2026-01-31", "2026-02-28", "2026-03-31"]
        );
        assert_eq!(
            list_report_dates("2026-01-30", "2026-03-30", "1M"),
            ["2026-01-30", "2026-02-28", "2026-03-30"]
        );
    }

    #[test]
    fn preserves_quarter_ends() {
        assert_eq!(
            list_report_dates("2026-06-30", "2026-12-31", "1Q"),
            ["2026-06-30", "2026-09-30", "2026-12-31"]
        );
    }

    #[test]
    fn shortens_last_step_to_end_date() {
        assert_eq!(
            list_report_dates("2026-01-01", "2026-01-10", "1W"),
            ["2026-01-01", "2026-01-08", "2026-01-10"]
        );
        assert_eq!(
            build_calendar("2026-01-01", "2026-01-10", "1W", None)
                .unwrap()
                .get_last_step_fraction(),
            2.0 / 7.0
        );
    }

    #[test]
    fn skips_weekends_in_weekday_steps() {
        // 1 January 2026 is a Thursday.
        assert_eq!(
            list_report_dates("2026-01-01", "2026-01-06", "1B"),
            ["2026-01-01", "2026-01-02", "2026-01-05", "2026-01-06"]
        );
        assert_eq!(
            list_report_dates("2026-01-03", "2026-01-05", "1B"),
            ["2026-01-03", "2026-01-05"]
        );
        assert_eq!(
            build_calendar("2025-12-31", "2026-12-31", "1B", None)
                .unwrap()
                .get_last_step(),
            261
        );
    }

    #[test]
    fn uses_world_step_when_finer() {
        let calendar = build_calendar("2026-01-01", "2026-03-01", "1M", Some("1D")).unwrap();
        let steps: Vec<Step> = calendar
            .get_report_points()
            .iter()
            .map(|r| r.step)
            .collect();
        assert_eq!(steps, [0, 31, 59]);
        assert_eq!(
            calendar.find_event_step(parse_datetime("2026-01-15").unwrap()),
            Ok(31)
        );
    }

    #[test]
    fn rejects_dates_outside_run() {
        let calendar = build_calendar("2026-01-01", "2026-01-31", "1D", None).unwrap();
        let find_step = |date| calendar.find_event_step(parse_datetime(date).unwrap()).ok();
        assert_eq!(
            ["2025-12-31", "2026-01-01", "2026-01-31", "2026-02-01"].map(find_step),
            [None, Some(1), Some(30), None]
        );
    }

    #[test]
    fn rejects_step_count_over_limit() {
        let diagnostic = build_calendar("2026-01-01", "9000-01-01", "1H", None).unwrap_err();
        assert!(diagnostic.message.contains("limit"), "{diagnostic}");
    }
}
