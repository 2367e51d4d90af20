//! Long-run values and drifts, each of which depends on those of its causes.

use adam_model::world::{Link, Mechanism, StepCoefficients, VariableId, VariableParameter, World};

use super::{CalibrationContext, EquationFit, Shrinkage, equation::SampleMeans};

/// A stated long-run value counts as this many years of data.
const PRIOR_YEARS: f64 = 5.0;

impl CalibrationContext<'_> {
    /// Estimates long-run values and drifts. `world` must already have its fitted links and
    /// reversions.
    pub(super) fn estimate_levels(
        &self,
        world: &mut World,
        fits: &[Result<EquationFit, &'static str>],
    ) {
        self.estimate_long_runs(world, fits);
        self.estimate_drifts(world, fits);
    }

    fn estimate_long_runs(&self, world: &mut World, fits: &[Result<EquationFit, &'static str>]) {
        let order = world.get_topological_order().to_vec();

        let mut shifts = vec![0.0; order.len()];
        for (id, fit) in self.structure.iter_ids().zip(fits) {
            // The sample mean is the initial estimate, for feedback links that read it before it is
            // final.
            if let Ok(fit) = fit
                && (fit.reversion > 0.0 || !world[id].calibration_hints.has_initial_value)
                && !world[id]
                    .calibration_hints
                    .fixed_parameters
                    .contains(&VariableParameter::LongRun)
            {
                world[id].long_run = world[id].scale.to_value(fit.means.state);
            }
        }
        for &id in &order {
            let prior = self.structure[id].get_long_run_state()
                + world.compute_propagated_shift(id, &shifts);
            let long_run = match &fits[id.0] {
                _ if world[id].reversion == 0.0
                    || world[id]
                        .calibration_hints
                        .fixed_parameters
                        .contains(&VariableParameter::LongRun) =>
                {
                    continue;
                }
                Ok(fit) => self.estimate_long_run(world, id, fit, prior),
                Err(_) => prior,
            };
            shifts[id.0] = long_run - self.structure[id].get_long_run_state();
            world[id].long_run = world[id].scale.to_value(long_run);
        }
    }

    fn estimate_drifts(&self, world: &mut World, fits: &[Result<EquationFit, &'static str>]) {
        let order = world.get_topological_order().to_vec();
        // Feedback reads the trends of later variables, so the first of two passes only computes
        // those.
        let mut trends = vec![0.0; order.len()];
        for &id in order.iter().chain(&order) {
            let variable = &world[id];
            let discretization = variable
                .compute_step_coefficients(variable.fitted_period.unwrap_or(self.step.get_years()));
            let sum_inherited_trend = |is_included: &dyn Fn(usize) -> bool| -> f64 {
                let links = world
                    .get_incoming_links(id)
                    .iter()
                    .enumerate()
                    .filter(|&(index, _)| is_included(index));
                let compute_contribution = |(_, link): (usize, &Link)| {
                    let weights = discretization.compute_link_weights(link.mechanism);
                    weights.change * trends[link.cause.0]
                        + weights.state / discretization.years
                            * world[link.cause].get_long_run_state()
                };
                links.map(compute_contribution).sum()
            };
            let (drift, trend) = match (variable.calibration_hints.trend, &fits[id.0]) {
                (Some(trend), _) => (trend - sum_inherited_trend(&|_| true), trend),
                (None, Ok(fit)) => {
                    let omitted_trend =
                        sum_inherited_trend(&|index| fit.means.causes[index].is_none());
                    (
                        self.estimate_drift(world, id, fit) - omitted_trend,
                        fit.means.change / fit.years,
                    )
                }
                (None, Err(_)) => (
                    variable.drift,
                    variable.drift + sum_inherited_trend(&|_| true),
                ),
            };
            trends[id.0] = if variable.reversion > 0.0 { 0.0 } else { trend };
            /// Smaller annual drifts are rounding error and are stored as zero; a round value.
            const ZERO_DRIFT_TOLERANCE: f64 = 1e-10;
            world[id].drift = if drift.abs() < ZERO_DRIFT_TOLERANCE {
                0.0
            } else {
                drift
            };
        }
    }

    fn estimate_long_run(
        &self,
        world: &World,
        id: VariableId,
        fit: &EquationFit,
        prior: f64,
    ) -> f64 {
        let SampleMeans {
            state: mean_state,
            range,
            causes,
            ..
        } = &fit.means;
        if world[id].calibration_hints.trend.is_none() {
            // Use the level implied by the intercept, unless reversion is too weak to separate it
            // from drift.
            let reversion_fraction =
                StepCoefficients::new(fit.years, fit.reversion, None).get_reversion_fraction();
            let level = (compute_adjusted_intercept(world, id, fit)
                - self.structure[id].drift * fit.years)
                / reversion_fraction;
            return if (level - mean_state).abs() <= *range {
                level
            } else {
                *mean_state
            };
        }
        let anchor_offsets = world
            .get_incoming_links(id)
            .iter()
            .zip(causes)
            .map(|(link, mean)| match (link.mechanism, mean) {
                (Mechanism::Anchor(weight), Some(mean)) => {
                    weight * (world[link.cause].get_long_run_state() - mean)
                }
                _ => 0.0,
            });
        let level = mean_state + anchor_offsets.sum::<f64>();
        let years = fit.quality.row_count as f64 * fit.years;
        match self.settings.shrinkage {
            Shrinkage::On if world[id].calibration_hints.has_initial_value => {
                (years * level + PRIOR_YEARS * prior) / (years + PRIOR_YEARS)
            }
            _ => level,
        }
    }

    /// Returns the drift, shrunk to t² / (1 + t²) of its distance from the prior, where t is that
    /// distance in standard errors. A short sample therefore cannot set a trend, and a wrong prior
    /// adds at most half a standard error.
    fn estimate_drift(&self, world: &World, id: VariableId, fit: &EquationFit) -> f64 {
        let reversion_fraction =
            StepCoefficients::new(fit.years, fit.reversion, None).get_reversion_fraction();
        let drift = (compute_adjusted_intercept(world, id, fit)
            - reversion_fraction * world[id].get_long_run_state())
            / fit.years;
        let prior = self.structure[id].drift;
        let error = fit.means.intercept_error / fit.years;
        match self.settings.shrinkage {
            Shrinkage::On if error > 0.0 => {
                prior + (drift - prior) / (1.0 + (error / (drift - prior)).powi(2))
            }
            _ => drift,
        }
    }
}

/// Returns the regression's intercept without the contribution of the causes' long-run values: μΔ +
/// (1 − e^(−κΔ))·θ.
fn compute_adjusted_intercept(world: &World, id: VariableId, fit: &EquationFit) -> f64 {
    let discretization = StepCoefficients::new(fit.years, fit.reversion, None);
    let regressed = world
        .get_incoming_links(id)
        .iter()
        .zip(&fit.means.causes)
        .filter(|(_, mean)| mean.is_some());
    let contributions = regressed.map(|(link, _)| {
        discretization.compute_link_weights(link.mechanism).distance
            * world[link.cause].get_long_run_state()
    });
    fit.means.intercept + contributions.sum::<f64>()
}
