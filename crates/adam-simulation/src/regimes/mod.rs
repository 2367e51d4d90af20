//! The Risk Assessment Agent's model: a few market regimes, each with the changes that followed it
//! in training.
//!
//! A prediction classifies the current regime and revalues the portfolio under its changes. The
//! expected shortfall of those losses is the forecast, and the recommendation is to retain the
//! fraction of the portfolio that keeps it within a budget. The whole model is human-readable.

pub mod comparison;
pub mod examples;
pub mod similarity;
pub mod training;

use adam_core::diagnostic::Diagnostic;
use adam_model::world::{Variable, VariableId, VariableScale, World};
use adam_portfolio::Exposure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    risk::{VarAndEs, compute_var_and_es},
    wsm::compute_market_losses,
};

/// The market is sampled weekly. Features and predicted losses span `HORIZON_WEEKS` weeks.
pub const YEARS_PER_WEEK: f64 = 7.0 / 365.0;
pub const HORIZON_WEEKS: usize = 2;
pub const CONFIDENCE_LEVEL: f64 = 0.95;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegimeModel {
    /// The world's variable names, in order.
    pub variables: Vec<String>,
    /// A market is in the first regime whose rules are all true, or else in the last.
    pub regimes: Vec<Regime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regime {
    pub rules: Vec<RegimeRule>,
    /// The fraction of the training examples in this regime.
    #[serde(rename = "share")]
    pub fraction: f64,
    /// A sample of the next two weeks' changes, in each variable's state.
    #[serde(rename = "moves")]
    pub changes: Vec<Vec<f32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RegimeRule {
    #[serde(flatten)]
    pub feature: MarketFeature,
    pub is_above: bool,
    pub threshold: f32,
}

/// An observable market feature: a variable's level or recent change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketFeature {
    pub variable: usize,
    /// Whether the feature is the two-week change in state instead of the value.
    pub is_change: bool,
}

/// A model's forecast for one portfolio in one regime.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RiskForecast {
    pub var: f64,
    pub es: f64,
}

impl MarketFeature {
    /// Returns the changes of fast variables and the levels of stress indicators. Slow variables
    /// are excluded because they would only identify the scenario.
    pub fn list_features(world: &World) -> Vec<Self> {
        let fast_variables = world.iter_ids().filter(|&id| {
            world[id].what_if.ramp_period.is_none()
                && (world[id].volatility > 0.0 || world[id].scale == VariableScale::Log)
        });
        let list_variable_features = |id: VariableId| {
            [(true, true), (false, world[id].what_if.is_symptom)]
                .into_iter()
                .filter(|candidate| candidate.1)
                .map(move |(is_change, _)| Self {
                    variable: id.0,
                    is_change,
                })
        };
        fast_variables.flat_map(list_variable_features).collect()
    }

    pub fn compute_value(self, variable: &Variable, previous: f64, current: f64) -> f32 {
        (if self.is_change {
            variable.scale.to_state(current) - variable.scale.to_state(previous)
        } else {
            current
        }) as f32
    }
}

/// Returns the portfolio's loss after each of `count` change vectors from the world's initial
/// levels.
pub fn compute_losses_after_changes<'a>(
    count: usize,
    get_changes: impl Fn(usize) -> &'a [f32] + Sync,
    world: &World,
    exposure: &Exposure,
) -> Vec<f64> {
    let initial_states: Vec<f64> = world
        .variables
        .iter()
        .map(|variable| variable.scale.to_state(variable.initial))
        .collect();
    compute_market_losses(
        exposure,
        HORIZON_WEEKS as f64 * YEARS_PER_WEEK,
        count,
        initial_states.len(),
        |index, id| {
            world.variables[id]
                .scale
                .to_value(initial_states[id] + f64::from(get_changes(index)[id]))
        },
    )
}

impl RegimeModel {
    /// Rejects a model that is malformed or was trained on other variables than those of `world`.
    pub fn validate_for_world(&self, world: &World) -> Result<(), Diagnostic> {
        if !self
            .variables
            .iter()
            .eq(world.variables.iter().map(|variable| &variable.name))
        {
            return Err(Diagnostic::new(format!(
                "the model was trained on other variables than those of {}",
                world.label
            ))
            .with_hint("Choose its world with --world."));
        }
        let is_valid = |regime: &Regime| {
            let are_complete = regime.changes.iter().all(|changes| {
                changes.len() == self.variables.len()
                    && changes.iter().all(|change| change.is_finite())
            });
            are_complete
                && !regime.changes.is_empty()
                && regime
                    .rules
                    .iter()
                    .all(|rule| rule.feature.variable < self.variables.len())
        };
        match !self.regimes.is_empty() && self.regimes.iter().all(is_valid) {
            true => Ok(()),
            false => Err(Diagnostic::new(
                "the model needs at least one regime, and each needs `moves` with a \
                 number for every variable",
            )),
        }
    }

    pub fn classify_regime(&self, get_feature: impl Fn(MarketFeature) -> f32) -> usize {
        let matches_rules = |regime: &Regime| {
            regime
                .rules
                .iter()
                .all(|rule| (get_feature(rule.feature) > rule.threshold) == rule.is_above)
        };
        self.regimes
            .iter()
            .position(matches_rules)
            .unwrap_or(self.regimes.len() - 1)
    }

    /// Returns the VaR and expected shortfall of `exposure` in each regime.
    pub fn forecast_risks(&self, world: &World, exposure: &Exposure) -> Vec<RiskForecast> {
        let forecast_regime = |regime: &Regime| {
            let VarAndEs { var, es } = compute_var_and_es(
                &compute_losses_after_changes(
                    regime.changes.len(),
                    |index| &regime.changes[index],
                    world,
                    exposure,
                ),
                CONFIDENCE_LEVEL,
            );
            RiskForecast { var, es }
        };
        self.regimes.iter().map(forecast_regime).collect()
    }

    /// Returns the predicted shortfall averaged over regimes. For a baseline model, this is the
    /// portfolio's normal risk.
    pub fn compute_mean_shortfall(&self, world: &World, exposure: &Exposure) -> f64 {
        self.regimes
            .iter()
            .zip(self.forecast_risks(world, exposure))
            .map(|(regime, forecast)| regime.fraction * forecast.es)
            .sum()
    }
}

impl RiskForecast {
    /// Returns the fraction of every holding to retain within `budget`; the rest is held in cash.
    pub fn compute_retained_fraction(self, budget: f64) -> f64 {
        if self.es > budget {
            budget.max(0.0) / self.es
        } else {
            1.0
        }
    }
}
