//! Estimates a world's parameters from history, one equation at a time.
//!
//! The input world supplies the structure and the priors. Each equation's [`dataset`] is regressed
//! by [`estimator`] and its [`noise`] is estimated; [`levels`] and [`stabilization`] then resolve
//! what depends on several equations. `docs/calibration.md` gives the method.

mod dataset;
mod equation;
mod estimator;
mod levels;
mod noise;
mod regression;
mod stabilization;
#[cfg(test)]
mod tests;

use adam_core::{diagnostic::Diagnostic, graph::Edge, time::Period};
use adam_model::{
    history::MarketHistory,
    world::{InitialState, Link, LinkEvidence, Mechanism, VariableId, WeightPrior, World},
};
use jiff::civil::Date;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

pub(crate) use self::noise::WeightedNormal;
use self::{equation::FittedWeight, noise::NoiseParameters};
pub use self::{
    equation::{EquationFit, FitQuality},
    stabilization::LinkDamping,
};

#[derive(Clone, Copy, Debug)]
pub struct CalibrationSettings {
    pub from: Date,
    pub as_of: Date,
    pub shrinkage: Shrinkage,
}

/// Whether estimates lean toward the structure's numbers.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Shrinkage {
    /// Lean toward the priors, as far as the sample is short
    #[default]
    On,
    /// Ordinary least squares
    Off,
}

pub struct Calibration {
    pub world: World,
    /// For each variable, its fit, or the reason that it keeps its prior.
    pub fits: Vec<Result<EquationFit, &'static str>>,
    shrinkage: Shrinkage,
}

/// The inputs that all equation fits share.
struct CalibrationContext<'a> {
    structure: &'a World,
    history: &'a MarketHistory,
    settings: CalibrationSettings,
    /// The step of the calibrated world.
    step: Period,
}

impl Calibration {
    /// Calibrates on data up to `settings.as_of`. Feedback loops may still be unstable; see
    /// [`Calibration::stabilize_loops`].
    pub fn new(
        structure: &World,
        history: &MarketHistory,
        start: &InitialState,
        settings: CalibrationSettings,
    ) -> Result<Self, Diagnostic> {
        let step = history.find_finest_period();
        let structure = &add_default_link_weights(structure);
        let context = CalibrationContext {
            structure,
            history,
            settings,
            step,
        };
        let ids: Vec<VariableId> = structure.iter_ids().collect();
        let fits: Result<Vec<_>, Diagnostic> =
            ids.par_iter().map(|&id| context.fit_equation(id)).collect();
        let fits = fits?;
        let mut world = structure.clone();

        if let Some(unknown) = structure
            .variables
            .iter()
            .find(|v| !v.calibration_hints.has_initial_value && !start.levels.contains_key(&v.name))
        {
            return Err(Diagnostic::new(format!(
                "{} has no series and no wsm:initialValue",
                unknown.name
            ))
            .with_hint("Add a series for it, or set wsm:initialValue."));
        }
        world.links = ids
            .iter()
            .flat_map(|&id| context.build_fitted_links(id, &fits[id.0]))
            .collect();
        for &id in structure.get_topological_order() {
            context.apply_fit(&mut world, id, &fits[id.0]);
            let points = history.get_series(id).map_or(&[][..], |record| {
                record.get_points_between(settings.from, settings.as_of)
            });
            world[id]
                .what_if
                .record_extreme_moves(points, structure[id].scale);
        }
        context.estimate_levels(&mut world, &fits);
        world.restate_initial_values(start);
        world.step = Some(step);
        reset_unused_long_runs(&mut world);
        World::sort_links(&mut world.links);
        Ok(Self {
            world,
            fits,
            shrinkage: settings.shrinkage,
        })
    }
}

/// Sets the long-run value to the initial value for each variable that has no reversion and is not
/// the cause of a pull or anchor.
fn reset_unused_long_runs(world: &mut World) {
    let mut is_read = vec![false; world.variables.len()];
    for link in &world.links {
        is_read[link.cause.0] |=
            matches!(link.mechanism, Mechanism::Pull(_) | Mechanism::Anchor(_));
    }
    for (variable, is_read) in world.variables.iter_mut().zip(is_read) {
        if variable.reversion == 0.0 && !is_read {
            variable.long_run = variable.initial;
        }
    }
}

/// Returns `structure` with each unweighted link converted to an impact with a vague prior.
fn add_default_link_weights(structure: &World) -> World {
    let mut world = structure.clone();
    world.links.extend(
        world
            .unweighted_links
            .drain(..)
            .map(|Edge { cause, effect }| Link {
                effect,
                cause,
                lag: 0.0,
                mechanism: Mechanism::Impact(0.0),
                is_feedback: false,
                evidence: LinkEvidence::default(),
                prior: WeightPrior::Vague,
            }),
    );
    World::sort_links(&mut world.links);
    world
}

/// Returns `source` if it already describes an assumption, and otherwise `assumed: {reason}`.
fn format_assumed_source(source: Option<&String>, reason: &str) -> Option<String> {
    Some(
        source
            .filter(|source| source.starts_with("assumed"))
            .cloned()
            .unwrap_or_else(|| format!("assumed: {reason}")),
    )
}

/// Returns the probability that the true weight has the sign of `weight`, rounded down to a whole
/// percent below 100.
fn compute_sign_confidence(weight: f64, standard_error: f64) -> f64 {
    /// Keeps the score finite. The normal CDF already rounds to 1 here.
    const MAX_SCORE: f64 = 40.0;
    let score = (weight.abs() / standard_error.max(f64::MIN_POSITIVE)).min(MAX_SCORE);
    (100.0 * Normal::standard().cdf(score)).floor().min(99.0) / 100.0
}

impl CalibrationContext<'_> {
    fn apply_fit(
        &self,
        world: &mut World,
        id: VariableId,
        fit: &Result<EquationFit, &'static str>,
    ) {
        match fit {
            Ok(fit) => {
                let NoiseParameters { volatility, tails } =
                    self.estimate_idiosyncratic_noise(world, id, fit);
                let variable = &mut world[id];
                variable.reversion = fit.reversion;
                variable.volatility = volatility;
                variable.tails = tails;
                variable.fitted_period = Some(fit.years);
                let fixed_parameters: Vec<&str> = (variable
                    .calibration_hints
                    .fixed_parameters
                    .iter()
                    .map(|parameter| parameter.get_property_name()))
                .chain(variable.calibration_hints.trend.map(|_| "trend"))
                .chain(
                    variable
                        .tails
                        .filter(|_| !fit.noise.has_tails())
                        .map(|_| "tails"),
                )
                .collect();
                let fixed_parameters = if fixed_parameters.is_empty() {
                    String::new()
                } else {
                    format!("; assumed: {}", fixed_parameters.join(", "))
                };
                variable.source = Some(format!("{}{fixed_parameters}", fit.source));
            }
            Err(reason) => {
                let variable = &mut world[id];
                variable.fitted_period = variable
                    .fitted_period
                    .or(self.structure.step.map(Period::get_years));
                variable.source = format_assumed_source(variable.source.as_ref(), reason);
            }
        }
    }

    fn build_fitted_links(
        &self,
        id: VariableId,
        fit: &Result<EquationFit, &'static str>,
    ) -> Vec<Link> {
        let mut links = self.structure.get_incoming_links(id).to_vec();
        for (index, link) in links.iter_mut().enumerate() {
            let (error, source) = match fit.as_ref().map(|fit| (fit, fit.weights[index])) {
                Ok((
                    fit,
                    FittedWeight {
                        weight,
                        standard_error,
                    },
                )) => {
                    link.mechanism = link.mechanism.with_weight(weight);
                    (standard_error, &*fit.source)
                }
                Err(&reason) => (Err(reason), ""),
            };
            let evidence = &mut link.evidence;

            match error {
                Ok(error) => {
                    evidence.standard_error = Some(error);
                    evidence.confidence = Some(compute_sign_confidence(
                        link.mechanism.get_weight().unwrap_or(0.0),
                        error,
                    ));
                    evidence.source = Some(source.to_owned());
                    // The link was fitted with a lag of one step, which must persist at finer
                    // timesteps.
                    if link.is_feedback && self.step.get_years() > Period::WEEKDAY.get_years() {
                        link.lag = link.lag.max(self.step.get_years());
                    }
                }
                Err(reason) => {
                    evidence.confidence = evidence
                        .confidence
                        .filter(|_| evidence.standard_error.is_none());
                    evidence.standard_error = None;
                    evidence.source = format_assumed_source(evidence.source.as_ref(), reason);
                }
            }
        }
        links
    }
}
