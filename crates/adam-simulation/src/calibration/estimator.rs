//! Regresses one equation on its dataset.

use std::ops::RangeInclusive;

use adam_core::{statistics::compute_mean, time_series::Frequency};
use adam_model::{
    history::HistoricalSeries,
    world::{
        Link, LinkWeights, Mechanism, StepCoefficients, VariableId, VariableParameter,
        VariableScale, WeightPrior,
    },
};

use super::{
    CalibrationContext, EquationFit, FitQuality, Shrinkage,
    dataset::{CauseData, EquationDataset},
    equation::{FittedWeight, SampleMeans},
    regression::{
        CoefficientEstimate, CollinearityError, RegressionResult, Regressor, compute_variance,
        fit_regression,
    },
};

/// Reversions that remove more than this fraction of a deviation per period are not identifiable.
const MAX_REVERSION_FRACTION: f64 = 0.95;
/// Gauss-Newton iteration limit for an equation with links; a heuristic that bounds run time.
const MAX_ITERATIONS: i32 = 8;
/// Relative parameter change at which Gauss-Newton stops; far below the standard errors.
const CONVERGENCE_TOLERANCE: f64 = 1e-9;
/// Prior standard deviation of a stated reversion fraction, relative to that fraction; a heuristic.
const REVERSION_PRIOR_RELATIVE_SD: f64 = 0.4;
/// Cap on the reversion fraction that scales that standard deviation; a heuristic.
const REVERSION_PRIOR_SCALE_CAP: f64 = 0.5;

/// Estimates one equation. Its first parameter is the fraction of a deviation that reverts in one
/// period, and the others are its link weights.
pub(super) struct EquationEstimator<'a> {
    pub context: &'a CalibrationContext<'a>,
    pub id: VariableId,
    pub links: &'a [Link],
    pub dataset: &'a EquationDataset,
}

struct LinearizedEquation<'a> {
    response: Vec<f64>,
    regressors: Vec<Regressor<'a>>,
}

struct PriorConstraints {
    /// As [`Regressor::prior_sd`].
    prior_sd: f64,
    bounds: RangeInclusive<f64>,
}

impl EquationEstimator<'_> {
    pub fn estimate_parameters(
        &self,
        record: &HistoricalSeries,
    ) -> Result<EquationFit, CollinearityError> {
        let regression = self.run_regression()?;
        let reversion_fraction = regression.estimates[0];
        Ok(EquationFit {
            years: self.dataset.years,
            reversion: match reversion_fraction.error {
                Some(_) => self.to_reversion_rate(reversion_fraction.weight),
                None => self.context.structure[self.id].reversion,
            },
            weights: self.collect_weights(&regression),
            noise: self
                .context
                .estimate_residual_noise(self.id, self.dataset, &regression),
            means: self.compute_means(&regression),
            source: self.format_source(record),
            quality: self.compute_quality(&regression),
            warnings: self.collect_warnings(&regression),
        })
    }

    /// Runs Gauss-Newton iterations, because an anchor's weight multiplies the reversion.
    fn run_regression(&self) -> Result<RegressionResult, CollinearityError> {
        let mut values = self.compute_priors(self.context.structure[self.id].reversion);
        let mut remaining_iterations = if self.links.is_empty() {
            1
        } else {
            MAX_ITERATIONS
        };
        loop {
            let LinearizedEquation {
                response,
                regressors,
            } = self.linearize_equation(&values);
            let regression = fit_regression(&response, &regressors)?;
            let next: Vec<f64> = regression
                .estimates
                .iter()
                .map(|estimate| estimate.weight)
                .collect();
            let has_converged = next
                .iter()
                .zip(&values)
                .all(|(new, old)| (new - old).abs() <= CONVERGENCE_TOLERANCE * old.abs());
            values = next;
            remaining_iterations -= 1;
            if has_converged || remaining_iterations == 0 {
                return Ok(regression);
            }
        }
    }

    fn collect_weights(&self, regression: &RegressionResult) -> Vec<FittedWeight> {
        let get_weight = |(index, estimate): (usize, &CoefficientEstimate)| {
            let reason = match (&self.dataset.causes[index], self.links[index].prior) {
                (Err(reason), WeightPrior::Vague | WeightPrior::Normal(_)) => reason,
                (_, WeightPrior::Fixed) => "held by the structure",
                _ => "the data says nothing of it",
            };
            FittedWeight {
                weight: estimate.weight,
                standard_error: estimate.error.ok_or(reason),
            }
        };
        regression.estimates[1..]
            .iter()
            .enumerate()
            .map(get_weight)
            .collect()
    }

    fn compute_means(&self, regression: &RegressionResult) -> SampleMeans {
        let EquationDataset {
            effect,
            causes,
            dates,
            ..
        } = self.dataset;
        let extend_range =
            |range: f64, state: &f64| (state - effect.initial_states[0]).abs().max(range);
        SampleMeans {
            intercept: regression.intercept,
            intercept_error: (compute_variance(&regression.residuals) / dates.len() as f64).sqrt(),
            state: compute_mean(&effect.initial_states),
            change: compute_mean(&effect.change),
            range: effect.initial_states.iter().fold(0.0, extend_range),
            causes: causes
                .iter()
                .map(|cause| Some(compute_mean(&cause.as_ref().ok()?.series.initial_states)))
                .collect(),
        }
    }

    fn format_source(&self, record: &HistoricalSeries) -> String {
        let EquationDataset {
            dates, frequency, ..
        } = self.dataset;
        let row_count = dates.len();
        let first = dates[0];
        let last = dates[dates.len() - 1];
        let exclusion = match self.context.structure[self.id]
            .calibration_hints
            .excluded_range
        {
            Some(range) if first < range.start && range.last < last => {
                format!(", without {} to {}", range.start, range.last)
            }
            _ => String::new(),
        };
        format!(
            "{}; {row_count} {frequency} changes from {first} to {last}{exclusion}",
            record.source
        )
    }

    fn compute_quality(&self, regression: &RegressionResult) -> FitQuality {
        let dataset = self.dataset;
        let reversion_fraction = regression.estimates[0];
        let r_squared = 1.0
            - compute_variance(&regression.residuals) / compute_variance(&dataset.effect.change);
        FitQuality {
            frequency: dataset.frequency,
            first: dataset.dates[0],
            last: dataset.dates[dataset.dates.len() - 1],
            row_count: dataset.dates.len(),
            r_squared: if r_squared.is_finite() {
                r_squared
            } else {
                0.0
            },
            reversion_error: reversion_fraction
                .error
                .map(|error| error / ((1.0 - reversion_fraction.weight) * dataset.years)),
        }
    }

    fn to_reversion_rate(&self, reversion_fraction: f64) -> f64 {
        -libm::log1p(-reversion_fraction.min(1.0 - f64::EPSILON)) / self.dataset.years + 0.0
    }

    /// Returns the structure's parameters, converted to the dataset's period.
    fn compute_priors(&self, reversion: f64) -> Vec<f64> {
        let reversion_fraction = StepCoefficients::new(
            self.dataset.years,
            self.context.structure[self.id].reversion,
            None,
        )
        .get_reversion_fraction();
        let compute_prior = |link: &Link| {
            self.compute_period_scale(link, reversion) * link.mechanism.get_weight().unwrap_or(0.0)
        };
        std::iter::once(reversion_fraction)
            .chain(self.links.iter().map(compute_prior))
            .collect()
    }

    /// Returns the factor that converts a link's weight from the structure's period to the
    /// dataset's.
    fn compute_period_scale(&self, link: &Link, reversion: f64) -> f64 {
        let structure = self.context.structure;
        let structure_period = structure[self.id]
            .fitted_period
            .or(structure.step.map(|step| step.get_years()));
        match link.mechanism {
            Mechanism::Anchor(_) => 1.0,
            _ => {
                StepCoefficients::new(self.dataset.years, reversion, structure_period)
                    .period_adjustment
            }
        }
    }

    fn should_fit_reversion(&self) -> bool {
        let variable = &self.context.structure[self.id];
        let pulls_itself = self
            .links
            .iter()
            .any(|link| link.cause == self.id && matches!(link.mechanism, Mechanism::Pull(_)));
        let is_unspecified = variable.scale == VariableScale::Level
            && !variable.calibration_hints.has_reversion
            && !pulls_itself;
        (variable.reversion > 0.0 || is_unspecified)
            && !variable
                .calibration_hints
                .fixed_parameters
                .contains(&VariableParameter::Reversion)
    }

    /// Returns the response and regressors of the equation linearized at `values`.
    fn linearize_equation(&self, values: &[f64]) -> LinearizedEquation<'_> {
        let dataset = self.dataset;
        let reversion_fraction = values[0];
        let reversion = self.to_reversion_rate(reversion_fraction);
        let priors = self.compute_priors(reversion);
        let mut y: Vec<f64> = dataset.effect.change.clone();
        let mut reversion_column: Vec<f64> = dataset
            .effect
            .initial_states
            .iter()
            .map(|state| -state)
            .collect();
        let mut regressors = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            let cause = dataset.causes[index].as_ref().ok();
            let prior = priors[index + 1];
            let x = cause.map_or_else(
                || vec![0.0; y.len()],
                |cause| self.build_regressor_column(link, cause, reversion_fraction),
            );
            if let (Some(cause), Mechanism::Anchor(_)) = (cause, link.mechanism) {
                for (row, initial_state) in cause.series.initial_states.iter().enumerate() {
                    reversion_column[row] += values[index + 1] * initial_state;
                    y[row] += reversion_fraction * values[index + 1] * initial_state;
                }
            }
            let PriorConstraints { prior_sd, bounds } =
                self.get_prior_constraints(link, prior, &x, reversion);
            let instrument = cause
                .and_then(|cause| cause.instrument.as_deref())
                .filter(|_| matches!(link.mechanism, Mechanism::Impact(_)));
            regressors.push(Regressor {
                values: x,
                instrument,
                prior,
                prior_sd,
                bounds,
            });
        }
        let prior_sd = match () {
            () if !self.should_fit_reversion() => 0.0,
            () if !self.is_shrinkage_enabled() => f64::INFINITY,
            // A structure that states a variable's trend is assumed to state an informative
            // reversion too.
            () if self.context.structure[self.id]
                .calibration_hints
                .trend
                .is_some()
                && priors[0] > 0.0 =>
            {
                REVERSION_PRIOR_RELATIVE_SD * priors[0].min(REVERSION_PRIOR_SCALE_CAP)
            }
            () => self.compute_vague_prior_sd(priors[0], &reversion_column),
        };
        regressors.insert(
            0,
            Regressor {
                values: reversion_column,
                instrument: None,
                prior: priors[0],
                prior_sd,
                bounds: 0.0..=MAX_REVERSION_FRACTION,
            },
        );
        LinearizedEquation {
            response: y,
            regressors,
        }
    }

    fn is_shrinkage_enabled(&self) -> bool {
        self.context.settings.shrinkage == Shrinkage::On
    }

    /// Returns the standard deviation of a link's `prior`, and the bounds on its weight.
    fn get_prior_constraints(
        &self,
        link: &Link,
        prior: f64,
        x: &[f64],
        reversion: f64,
    ) -> PriorConstraints {
        let build_unbounded = |prior_sd| PriorConstraints {
            prior_sd,
            bounds: f64::MIN..=f64::MAX,
        };
        match link.prior {
            WeightPrior::Fixed => build_unbounded(0.0),
            _ if !self.is_shrinkage_enabled() => build_unbounded(f64::INFINITY),
            WeightPrior::Vague => build_unbounded(self.compute_vague_prior_sd(prior, x)),
            WeightPrior::Normal(error) => {
                let min_weight = if prior > 0.0 { 0.0 } else { f64::MIN };
                let max_weight = if prior < 0.0 { 0.0 } else { f64::MAX };
                PriorConstraints {
                    prior_sd: error * self.compute_period_scale(link, reversion),
                    bounds: min_weight..=max_weight,
                }
            }
        }
    }

    /// Returns a prior standard deviation with the information of at most four rows, for any true
    /// weight.
    fn compute_vague_prior_sd(&self, prior: f64, x: &[f64]) -> f64 {
        let natural_scale =
            (compute_variance(&self.dataset.effect.change) / compute_variance(x)).sqrt();
        0.5 * prior.abs().max(natural_scale)
    }

    /// Returns the contribution of a unit link weight to each period's change.
    fn build_regressor_column(
        &self,
        link: &Link,
        CauseData { series, .. }: &CauseData,
        reversion_fraction: f64,
    ) -> Vec<f64> {
        // The weight is fitted at the dataset's period, so it needs no period adjustment.
        let weights = LinkWeights::new(
            link.mechanism.with_weight(1.0),
            self.dataset.years,
            reversion_fraction,
            1.0,
        );
        let change_weight = match link.mechanism {
            // A feedback cause is measured at the start of the period.
            Mechanism::Pull(_) if !link.is_feedback => {
                weights.distance * self.compute_intra_period_weight(reversion_fraction)
            }
            _ => weights.change,
        };
        series
            .initial_states
            .iter()
            .zip(&series.change)
            .map(|(state, change)| weights.distance * state + change_weight * change)
            .collect()
    }

    /// Returns the fraction of a cause's change that a pull responds to within the same period,
    /// which spans many of the world's steps.
    fn compute_intra_period_weight(&self, reversion_fraction: f64) -> f64 {
        let step_count = if self.dataset.frequency == Frequency::Daily {
            1.0
        } else {
            (self.dataset.years / self.context.step.get_years())
                .round()
                .max(1.0)
        };
        let compute_decay = |step: u32| {
            libm::pow(
                1.0 - reversion_fraction,
                1.0 - f64::from(step + 1) / step_count,
            )
        };
        let sum_over_steps = |f: &dyn Fn(u32) -> f64| (0..step_count as u32).map(f).sum::<f64>();
        sum_over_steps(&|step| compute_decay(step) * f64::from(step) / step_count)
            / sum_over_steps(&compute_decay)
    }

    fn collect_warnings(&self, regression: &RegressionResult) -> Vec<String> {
        let format_warning = |(index, estimate): (usize, &CoefficientEstimate)| match (
            index.checked_sub(1),
            estimate.unclamped_weight?,
        ) {
            (None, ..0.0) => Some(
                "its fitted reversion is negative (explosive), and is clamped to zero (a \
                     random walk)"
                    .to_owned(),
            ),
            (None, _) => None,
            (Some(link), weight) => Some(format!(
                "the link from {} fitted at {weight:.3}, against its stated sign, \
                 and is set to zero",
                self.context.structure[self.links[link].cause].name
            )),
        };
        regression
            .estimates
            .iter()
            .enumerate()
            .filter_map(format_warning)
            .collect()
    }
}
