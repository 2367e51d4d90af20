//! Chooses the step that a result is reported at: the peak of the mean loss, or the last step if
//! that peak is negligible.

use adam_core::time::iso_format;
use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SimulationPlan;
use crate::risk::LossSummary;

/// A mean loss within this many standard errors of zero is not significant.
const SIGNIFICANT_STANDARD_ERRORS: f64 = 2.0;
/// A small mean loss is at most this fraction of the portfolio's gross value.
const SMALL_FRACTION_OF_GROSS: f64 = 0.01;
/// A small mean loss is also at most this fraction of the last step's standard deviation or
/// absolute mean, whichever is larger, so that the peak loss of a low-risk portfolio is still
/// reported.
const SMALL_FRACTION_OF_OUTCOME: f64 = 0.05;

/// The loss over every path at one step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DatedLoss {
    #[serde(with = "iso_format")]
    #[schemars(with = "String")]
    pub date: DateTime,
    pub loss: LossSummary,
}

/// The report with the sample's largest mean loss, valued on every path.
pub(super) struct PeakCandidate<'a> {
    pub plan: &'a SimulationPlan,
    pub report: usize,
    pub loss: LossSummary,
    /// The portfolio's gross value.
    pub gross_value: f64,
}

impl PeakCandidate<'_> {
    /// Returns whether the last step, whose loss is `horizon`, replaces this one as the headline.
    pub fn is_negligible(&self, horizon: &LossSummary) -> bool {
        self.is_negligible_against(horizon.sd.max(horizon.mean.abs()))
    }

    /// Returns false if [`Self::is_negligible`] is false for every horizon.
    pub fn can_be_negligible(&self) -> bool {
        self.is_negligible_against(f64::INFINITY)
    }

    /// Returns this step's date and loss if it is negligible.
    pub fn find_negligible_peak(&self, horizon: &LossSummary) -> Option<DatedLoss> {
        self.is_negligible(horizon).then(|| DatedLoss {
            date: self.plan.calendar.get_report_points()[self.report].date,
            loss: self.loss,
        })
    }

    fn is_negligible_against(&self, outcome_size: f64) -> bool {
        let reports = self.plan.calendar.get_report_points();
        if self.report + 1 == reports.len() {
            return false;
        }
        let mean = self.loss.mean;
        let is_insignificant = mean <= SIGNIFICANT_STANDARD_ERRORS * self.loss.mean_error;
        let is_small = mean
            <= (SMALL_FRACTION_OF_GROSS * self.gross_value)
                .min(SMALL_FRACTION_OF_OUTCOME * outcome_size);
        if reports[self.report].step < self.plan.arrival_step {
            is_insignificant || is_small
        } else {
            is_insignificant && is_small
        }
    }
}
