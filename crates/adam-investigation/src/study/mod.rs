//! Compares a window of a cube with its reference periods, and with earlier placebo windows.

mod effects;
mod fitted_series;
mod placebos;

use std::ops::Range;

use adam_core::diagnostic::Diagnostic;

use self::placebos::{ComparisonPlan, plan_comparisons};
use crate::{
    cube::{Cube, LastPeriodStatus},
    measure::Measure,
    seasonality::Seasonality,
    time_scale::{SECONDS_PER_DAY, TimeScale},
};

pub(crate) use self::placebos::MIN_PLACEBOS;
pub use self::{effects::SliceEffect, fitted_series::MetricLevels};

#[derive(Clone, Debug)]
pub struct WindowComparison {
    pub window: Range<usize>,
    pub reference: Vec<Range<usize>>,
}

pub struct WindowStudy<'a> {
    pub cube: &'a Cube,
    pub measures: &'a [Measure],
    pub seasonality: Seasonality,
    pub actual: WindowComparison,
    pub placebos: Vec<WindowComparison>,
    /// Whether the placebos are full windows rather than single periods of a short baseline.
    pub has_history: bool,
    /// Scales a placebo's noise to that of the actual window.
    pub noise_scale: f64,
    /// The factor by which a steady trend multiplies a sum's expected value.
    growth_factor: f64,
    pub is_last_period_excluded: bool,
}

impl<'a> WindowStudy<'a> {
    pub fn new(cube: &'a Cube, measures: &'a [Measure], from: f64) -> Result<Self, Diagnostic> {
        let start = cube.periods.partition_point(|&time| time < from);
        let mut end = cube.periods.len();
        if start == 0 {
            return Err(Diagnostic::new(format!(
                "the table has no baseline periods before {}",
                cube.time_scale.format_time(from)
            ))
            .with_hint(format!(
                "The table begins at {}; give a later --from.",
                cube.format_period(0)
            )));
        }
        if start == end {
            return Err(Diagnostic::new(format!(
                "the data is stale: it ends at {}, and has no rows from {}",
                cube.format_period(end - 1),
                cube.time_scale.format_time(from)
            ))
            .with_hint("Refresh the table, or give an earlier --from."));
        }
        let seasonality = Seasonality::from_cube(cube, &measures[0], start);
        let is_last_period_excluded = measures[0].denominator.is_none()
            && seasonality.is_last_period_partial(cube)
            && (end - start > 1 || cube.last_period_status == LastPeriodStatus::Partial);
        end -= usize::from(is_last_period_excluded);
        if start == end || (start..end).all(|period| seasonality.get_factor(period) == 0.0) {
            return Err(Diagnostic::new(format!(
                "there is no complete, open period from {} to analyse",
                cube.time_scale.format_time(from)
            ))
            .with_hint(
                "The last period is incomplete, or the business is closed in it. Give an earlier --from.",
            ));
        }
        let ComparisonPlan {
            actual,
            placebos,
            has_history,
        } = plan_comparisons(&seasonality, start..end);
        let mut study = Self {
            cube,
            measures,
            seasonality,
            actual,
            placebos,
            has_history,
            noise_scale: 1.0,
            growth_factor: 1.0,
            is_last_period_excluded,
        };
        if has_history {
            study.growth_factor = study.estimate_growth_factor();
        } else {
            study.use_single_period_placebos();
        }
        Ok(study)
    }

    /// Returns the same comparison 52 weeks (364 days) earlier, if the table covers it.
    pub fn find_prior_year_comparison(&self) -> Option<WindowComparison> {
        let periods_per_year = (364.0 * SECONDS_PER_DAY
            / self
                .cube
                .width
                .filter(|_| self.cube.time_scale == TimeScale::Dates)?)
        .round() as usize;
        let shift_back = |periods: &Range<usize>| {
            Some(periods.start.checked_sub(periods_per_year)?..periods.end - periods_per_year)
        };
        if periods_per_year <= self.actual.window.len() {
            return None;
        }
        Some(WindowComparison {
            window: shift_back(&self.actual.window)?,
            reference: self
                .actual
                .reference
                .iter()
                .map(shift_back)
                .collect::<Option<_>>()?,
        })
    }

    pub fn count_baseline_periods(&self) -> usize {
        self.actual
            .reference
            .iter()
            .map(ExactSizeIterator::len)
            .sum()
    }

    /// Returns the factor that converts a sum over the reference to the expected sum in the window.
    pub fn compute_reference_scale(&self, comparison: &WindowComparison) -> f64 {
        let reference_exposure = self
            .seasonality
            .compute_exposure(&comparison.reference, false);
        if reference_exposure == 0.0 {
            0.0
        } else {
            self.growth_factor
                * self
                    .seasonality
                    .compute_exposure(std::slice::from_ref(&comparison.window), true)
                / reference_exposure
        }
    }
}
