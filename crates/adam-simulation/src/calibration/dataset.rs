//! One equation's data, resampled from series of any frequency to one row per period.

use adam_core::{time::count_steps, time_series::Frequency};
use adam_model::{
    history::HistoricalSeries,
    world::{Link, Mechanism, VariableId, WeightPrior},
};
use jiff::civil::Date;

use super::CalibrationContext;

/// Each vector has an entry for each row. All values are states.
pub struct EquationDataset {
    pub frequency: Frequency,
    /// The length of a period.
    pub years: f64,
    pub dates: Vec<Date>,
    pub effect: StateChanges,
    /// For each link into the variable, its cause's data or the reason that it is unavailable.
    pub causes: Vec<Result<CauseData, &'static str>>,
    /// The volatility factor of each row.
    pub volatility_factors: Vec<f64>,
}

pub struct StateChanges {
    /// The state at the start of each period.
    pub initial_states: Vec<f64>,
    pub change: Vec<f64>,
}

pub struct CauseData {
    pub series: StateChanges,
    /// The instrument for a cause with contemporaneous feedback: its change minus the part that its
    /// fixed links explain, which is independent of the effect (as in Blanchard and Perotti, 2002).
    pub instrument: Option<Vec<f64>>,
}

/// A state for each date of a grid. NaN marks a missing value.
type SampledStates = Vec<f64>;

struct SampledCause {
    states: SampledStates,
    /// The link's lag in periods.
    lag: usize,
}

struct DateGrid<'a> {
    context: &'a CalibrationContext<'a>,
    frequency: Frequency,
    dates: Vec<Date>,
    /// Whether the effect's series is of period averages, so that finer ones must be averaged too.
    is_averaged: bool,
}

impl CalibrationContext<'_> {
    /// Builds the dataset at `min_frequency`, or at the frequency of the slowest required series if
    /// that is slower.
    pub(super) fn build_dataset(
        &self,
        id: VariableId,
        record: &HistoricalSeries,
        min_frequency: Frequency,
    ) -> EquationDataset {
        let links = self.structure.get_incoming_links(id);
        let grid = self.build_grid(id, record, min_frequency);
        let effect_states = grid.sample_states(id, record);
        let has_change = |sampled: &SampledStates, lag: usize, row: usize| {
            row > lag && (sampled[row - lag] - sampled[row - lag - 1]).is_finite()
        };
        let mut rows: Vec<usize> = (1..effect_states.len())
            .filter(|&row| has_change(&effect_states, 0, row) && grid.is_one_period(row))
            .collect();

        let mut causes: Vec<Result<SampledCause, &'static str>> =
            links.iter().map(|link| grid.sample_cause(link)).collect();
        let row_count = rows.len();
        for (link, cause) in links.iter().zip(&mut causes) {
            let Ok(SampledCause {
                states: sampled,
                lag,
            }) = cause
            else {
                continue;
            };
            let is_complete = |&row: &usize| {
                has_change(sampled, *lag, row)
                    && (row - *lag..row).all(|row| grid.is_one_period(row))
            };
            let mut complete_rows: Vec<usize> = rows.iter().copied().filter(is_complete).collect();
            if 2 * complete_rows.len() < row_count {
                *cause = Err("the cause's series is too short");
                continue;
            }
            // Rows in which a gate is closed carry no information about the links.
            complete_rows.retain(|&row| {
                link.mechanism.is_open(
                    self.structure[link.cause]
                        .scale
                        .to_value(sampled[row - *lag - 1]),
                )
            });
            rows = complete_rows;
        }

        let build_changes = |sampled: &SampledStates, lag: usize| StateChanges {
            initial_states: rows.iter().map(|row| sampled[row - lag - 1]).collect(),
            change: rows
                .iter()
                .map(|row| sampled[row - lag] - sampled[row - lag - 1])
                .collect(),
        };
        let build_cause = |(link, cause): (&Link, Result<SampledCause, _>)| {
            let SampledCause {
                states: sampled,
                lag,
            } = cause?;
            let instrument = (link.is_feedback && lag == 0)
                .then(|| grid.compute_innovations(link.cause, &sampled, &rows));
            Ok(CauseData {
                series: build_changes(&sampled, lag),
                instrument,
            })
        };
        EquationDataset {
            frequency: grid.frequency,
            years: grid.compute_period_years(&rows),
            dates: rows.iter().map(|&row| grid.dates[row]).collect(),
            effect: build_changes(&effect_states, 0),
            causes: links.iter().zip(causes).map(build_cause).collect(),
            volatility_factors: rows
                .iter()
                .map(|&row| grid.compute_volatility_factor(id, row))
                .collect(),
        }
    }

    fn build_grid(
        &self,
        id: VariableId,
        effect_record: &HistoricalSeries,
        min_frequency: Frequency,
    ) -> DateGrid<'_> {
        let from = self.settings.from;
        let to = self.settings.as_of;
        let fitted_links = self
            .structure
            .get_incoming_links(id)
            .iter()
            .filter(|link| link.prior != WeightPrior::Fixed);
        let causes: Vec<&HistoricalSeries> = fitted_links
            .filter_map(|link| self.history.get_series(link.cause))
            .collect();
        let slowest = causes
            .iter()
            .copied()
            .chain([effect_record])
            .max_by_key(|record| record.frequency)
            .unwrap_or(effect_record);
        let frequency = slowest.frequency.max(min_frequency);
        let mut dates: Vec<Date> = if slowest.frequency == frequency {
            slowest
                .get_points_between(from, to)
                .iter()
                .map(|point| point.date)
                .collect()
        } else {
            effect_record
                .get_points_between(from, to)
                .iter()
                .map(|point| frequency.get_period_end(point.date))
                .filter(|&end| end <= to)
                .collect()
        };
        dates.dedup();
        if frequency == Frequency::Daily {
            // Drop days on which only one market is open, because the other's change would be
            // missing.
            dates.retain(|&day| {
                causes.iter().all(|cause| {
                    cause.get_value_at(day).is_none()
                        || !cause.get_points_between(day, day).is_empty()
                })
            });
        }
        let is_averaged = self.structure[id].calibration_hints.is_averaged
            && effect_record.frequency >= Frequency::Monthly;
        DateGrid {
            context: self,
            frequency,
            dates,
            is_averaged,
        }
    }
}

impl DateGrid<'_> {
    fn count_days(&self, row: usize) -> f64 {
        (self.dates[row] - self.dates[row - 1]).get_days().into()
    }

    /// Returns false if `row` follows a gap, such as a missing month or more than a long weekend.
    fn is_one_period(&self, row: usize) -> bool {
        /// Allows a weekend with a holiday on each side.
        const MAX_DAILY_GAP_DAYS: f64 = 5.0;
        /// Accepted length relative to the nominal period; a heuristic that excludes a skipped
        /// period.
        const PERIOD_RATIO_RANGE: std::ops::Range<f64> = 0.6..1.4;
        match self.frequency {
            Frequency::Daily => self.count_days(row) <= MAX_DAILY_GAP_DAYS,
            frequency => PERIOD_RATIO_RANGE
                .contains(&(self.count_days(row) / 365.0 / frequency.to_period().get_years())),
        }
    }

    /// Returns the period length in years. For daily data it is the mean interval between trading
    /// days.
    fn compute_period_years(&self, rows: &[usize]) -> f64 {
        match self.frequency {
            Frequency::Daily if !rows.is_empty() => {
                rows.iter().map(|&row| self.count_days(row)).sum::<f64>()
                    / rows.len() as f64
                    / 365.0
            }
            frequency => frequency.to_period().get_years(),
        }
    }

    fn sample_states(&self, id: VariableId, record: &HistoricalSeries) -> SampledStates {
        let variable = &self.context.structure[id];
        let is_excluded = |day| {
            variable
                .calibration_hints
                .excluded_range
                .is_some_and(|range| range.contains(&day))
        };
        let sample_state = |(row, &day): (usize, &Date)| {
            let value = match row.checked_sub(1) {
                _ if is_excluded(day) => None,
                previous_row if self.is_averaged && record.frequency < self.frequency => {
                    record.compute_period_mean(self.dates[previous_row?], day, |value| value)
                }
                _ => record.get_value_at(day),
            };
            Some(variable.scale.to_state(value?))
        };
        self.dates
            .iter()
            .enumerate()
            .map(|entry| sample_state(entry).unwrap_or(f64::NAN))
            .collect()
    }

    fn sample_cause(&self, link: &Link) -> Result<SampledCause, &'static str> {
        let record = self
            .context
            .history
            .get_series(link.cause)
            .ok_or("the cause has no series")?;
        if record.frequency > self.frequency {
            return Err("the cause's series is too slow");
        }
        let step = self.context.step.get_years();
        let lag_years = f64::from(link.count_lag_steps(step)) * step;
        let period = if self.frequency == Frequency::Daily {
            step
        } else {
            self.frequency.to_period().get_years()
        };
        match count_steps(lag_years, period) as usize {
            0 if link.cause == link.effect => Err("its lag is shorter than the data's period"),
            lag => Ok(SampledCause {
                states: self.sample_states(link.cause, record),
                lag,
            }),
        }
    }

    fn compute_innovations(
        &self,
        id: VariableId,
        states: &SampledStates,
        rows: &[usize],
    ) -> Vec<f64> {
        let compute_change = |states: &SampledStates, row: usize| states[row] - states[row - 1];
        let mut innovations: Vec<f64> = rows
            .iter()
            .map(|&row| compute_change(states, row))
            .collect();
        for link in self
            .context
            .structure
            .get_incoming_links(id)
            .iter()
            .filter(|link| link.prior == WeightPrior::Fixed)
        {
            if let (
                Mechanism::Impact(weight),
                Ok(SampledCause {
                    states: cause,
                    lag: 0,
                }),
            ) = (link.mechanism, self.sample_cause(link))
            {
                for (innovation, &row) in innovations.iter_mut().zip(rows) {
                    *innovation -= Some(weight * compute_change(&cause, row))
                        .filter(|contribution| contribution.is_finite())
                        .unwrap_or(0.0);
                }
            }
        }
        innovations
    }

    /// Returns the root mean square of the volatility factor over the steps of a period. Each step
    /// uses the driver's value on the previous step.
    fn compute_volatility_factor(&self, id: VariableId, row: usize) -> f64 {
        let compute_factor = || {
            let driver = self.context.structure[id].volatility_driver?;
            let record = self.context.history.get_series(driver.variable)?;
            let first = self.dates[row - 1];
            let last = self.dates[row];
            if record.frequency >= self.frequency {
                return Some(driver.compute_multiplier(record.get_value_at(first)?));
            }
            let mean_square = record.compute_period_mean(
                first.yesterday().ok()?,
                last.yesterday().ok()?,
                |value| driver.compute_multiplier(value).powi(2),
            );
            mean_square.map(f64::sqrt)
        };
        compute_factor()
            .filter(|&factor| factor > 0.0)
            .unwrap_or(1.0)
    }
}
