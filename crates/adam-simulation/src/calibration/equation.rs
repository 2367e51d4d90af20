//! One variable's fitted reversion and links, and the choice of the data's frequency for them.

use adam_core::{diagnostic::Diagnostic, time_series::Frequency};
use adam_model::{
    history::HistoricalSeries,
    world::{Link, Mechanism, StepCoefficients, VariableId},
};
use jiff::civil::Date;
use serde::Serialize;

use super::{
    CalibrationContext, Shrinkage, estimator::EquationEstimator, noise::ResidualNoise,
    regression::CollinearityError,
};

/// With fewer rows than this, an equation keeps its prior.
const MIN_ROW_COUNT: usize = 8;

/// An equation's parameters over a period of `years`.
pub struct EquationFit {
    pub years: f64,
    pub reversion: f64,
    /// One for each incoming link.
    pub(super) weights: Vec<FittedWeight>,
    pub(super) noise: ResidualNoise,
    pub(super) means: SampleMeans,
    /// A description of the series and the sample period.
    pub source: String,
    pub quality: FitQuality,
    /// Conflicts between the data and the structure.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct FittedWeight {
    pub weight: f64,
    /// The error is the reason that the weight was not fitted.
    pub standard_error: Result<f64, &'static str>,
}

/// Sample statistics from which long-run values and drifts are estimated.
pub struct SampleMeans {
    /// A period's change if every state and every cause's change were zero.
    pub intercept: f64,
    pub intercept_error: f64,
    pub state: f64,
    pub change: f64,
    pub range: f64,
    /// For each link, its cause's mean state, if it was in the regression.
    pub causes: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FitQuality {
    pub frequency: Frequency,
    #[schemars(with = "String")]
    pub first: Date,
    #[schemars(with = "String")]
    pub last: Date,
    #[serde(rename = "rows")]
    pub row_count: usize,
    /// The fraction of the variance of changes that the equation explains.
    pub r_squared: f64,
    pub reversion_error: Option<f64>,
}

impl CalibrationContext<'_> {
    pub(super) fn fit_equation(
        &self,
        id: VariableId,
    ) -> Result<Result<EquationFit, &'static str>, Diagnostic> {
        let Some(record) = self.history.get_series(id) else {
            return Ok(Err("it has no series"));
        };
        let links = self.structure.get_incoming_links(id);
        let is_identity = |link: &Link| {
            matches!(link.mechanism, Mechanism::Accrual(_))
                || record.derived_from.contains(&link.cause)
                || self
                    .history
                    .get_series(link.cause)
                    .is_some_and(|cause| !link.is_feedback && cause.derived_from.contains(&id))
        };
        if links.iter().any(is_identity) {
            return Ok(Err("an identity"));
        }
        let horizon = self.structure[id].calibration_hints.horizon;
        let Some(fit) = self.fit_at_frequency(
            id,
            record,
            horizon.map_or(Frequency::Daily, Frequency::from_max_period),
        )?
        else {
            return Ok(Err("its series is too short"));
        };
        let is_forward_impact =
            |link: &Link| matches!(link.mechanism, Mechanism::Impact(_)) && !link.is_feedback;
        let can_use_quarterly = horizon.is_none()
            && self.settings.shrinkage == Shrinkage::On
            && fit.quality.frequency < Frequency::Quarterly;
        if can_use_quarterly
            && links.iter().any(is_forward_impact)
            && !links.iter().any(|link| link.is_feedback)
            && let Some(mut quarterly_fit) =
                self.fit_at_frequency(id, record, Frequency::Quarterly)?
            && quarterly_fit.has_larger_impact(&fit, links)
        {
            quarterly_fit.warnings.push(format!(
                "its impacts are significantly larger over a quarter, so it is fitted on \
                 quarterly and not on {} data",
                fit.quality.frequency
            ));
            return Ok(Ok(quarterly_fit));
        }
        Ok(Ok(fit))
    }

    fn fit_at_frequency(
        &self,
        id: VariableId,
        record: &HistoricalSeries,
        min_frequency: Frequency,
    ) -> Result<Option<EquationFit>, Diagnostic> {
        let dataset = &self.build_dataset(id, record, min_frequency);
        let estimator = EquationEstimator {
            context: self,
            id,
            links: self.structure.get_incoming_links(id),
            dataset,
        };
        if dataset.dates.len() < MIN_ROW_COUNT {
            return Ok(None);
        }
        estimator
            .estimate_parameters(record)
            .map(Some)
            .map_err(|CollinearityError| {
                Diagnostic::new(format!(
                    "the regressors of {} are collinear",
                    self.structure[id].name
                ))
                .with_hint("Remove a link that repeats another, or give one a wsm:priorError.")
            })
    }
}

impl EquationFit {
    /// Returns whether some cause's total impact is significantly larger than in the
    /// higher-frequency fit `fast`.
    fn has_larger_impact(&self, fast: &Self, links: &[Link]) -> bool {
        // Heuristic thresholds that keep sampling noise from selecting the lower frequency.
        const MIN_COMPARISON_ROWS: usize = 40;
        const MIN_IMPACT_RATIO: f64 = 1.5;
        const MIN_STANDARD_ERRORS: f64 = 3.0;
        let period_scale =
            StepCoefficients::new(self.years, fast.reversion, Some(fast.years)).period_adjustment;
        let iter_impacts =
            || (0..links.len()).filter(|&i| matches!(links[i].mechanism, Mechanism::Impact(_)));
        iter_impacts().any(|i| {
            let sum_impacts = |fit: &Self| {
                iter_impacts()
                    .filter(|&j| links[j].cause == links[i].cause)
                    .map(|j| fit.weights[j].weight)
                    .sum::<f64>()
            };
            let slow = sum_impacts(self);
            let fast = period_scale * sum_impacts(fast);
            self.quality.row_count >= MIN_COMPARISON_ROWS
                && slow.abs() > MIN_IMPACT_RATIO * fast.abs()
                && self.weights[i]
                    .standard_error
                    .is_ok_and(|error| (slow - fast).abs() > MIN_STANDARD_ERRORS * error)
        })
    }
}
