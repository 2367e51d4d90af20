//! Loads a sweep's inputs, and simulates one setting of its assumptions at a time.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    progress::Progress,
};
use adam_model::{scenario::Scenario, world::World};
use adam_portfolio::{Exposure, NetValue, Portfolio};
use adam_render::{
    Block,
    format::{format_count, format_money},
};
use adam_simulation::{
    results::IsoDateTime,
    wsm::{PeakLoss, Simulation},
};
use adam_storage::lake::ScenarioInput;
use schemars::JsonSchema;
use serde::Serialize;

use super::SweepArgs;
use crate::{
    context::CommandContext,
    options::{ScenarioOptions, ShockSpec, WhatIfOptions},
    services::{
        inputs::{
            PreparedInputs,
            compilation::{compile_plan, parse_scenarios},
            prepare_inputs,
        },
        portfolio::{PricedPortfolio, load_validated_portfolio},
        what_if::apply_what_if,
    },
};

pub(super) struct SweepRunner<'a> {
    context: &'a CommandContext,
    pub options: &'a ScenarioOptions,
    pub world: World,
    /// The scenario inputs without the what-if, which is rebuilt for each point.
    inputs: Vec<ScenarioInput>,
    portfolio: Portfolio,
    pub exposure: Exposure,
    seed: u64,
    path_count: u64,
}

/// What all the points of a sweep have in common.
#[derive(Serialize, JsonSchema)]
pub(super) struct SweepSettings {
    #[serde(rename = "paths")]
    path_count: u64,
    seed: u64,
    #[serde(skip)]
    pub scenario_name: String,
    #[serde(skip)]
    portfolio_name: String,
    #[serde(skip)]
    total_value: f64,
    #[serde(skip)]
    pub net_value: NetValue,
}

/// The loss statistics at the peak for one parameter setting, defined as in a run.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SweepPoint {
    #[serde(rename = "at")]
    coordinates: Vec<f64>,
    pub peak_date: IsoDateTime,
    pub peak_loss: f64,
    pub peak_var99: f64,
    pub peak_es99: f64,
}

impl<'a> SweepRunner<'a> {
    pub fn new(
        context: &'a CommandContext,
        args: &'a SweepArgs,
        default_path_count: u64,
    ) -> Result<Self, Error> {
        let mut diagnostics = Diagnostics::default();
        let PreparedInputs {
            world, scenarios, ..
        } = prepare_inputs(
            context,
            &ScenarioOptions {
                what_if: WhatIfOptions::default(),
                ..args.scenario_options.clone()
            },
            &mut diagnostics,
        )?;
        let PricedPortfolio {
            portfolio,
            exposure,
        } = load_validated_portfolio(
            context,
            &args.holdings,
            &args.scenario_options.read_options,
            &world,
            diagnostics,
        )?;
        let default_seed = context.engine.workspace.load_config()?.run.seed;
        Ok(Self {
            context,
            options: &args.scenario_options,
            world,
            inputs: scenarios,
            portfolio,
            exposure,
            seed: args.seed.unwrap_or(default_seed),
            path_count: args.paths.unwrap_or(default_path_count),
        })
    }

    /// Combines the inputs with `shocks`. Returns `None` if there is neither a scenario nor a
    /// shock.
    pub fn build_scenario(&self, shocks: Vec<ShockSpec>) -> Result<Option<Scenario>, Error> {
        let mut inputs = self.inputs.clone();
        let mut diagnostics = Diagnostics::default();
        apply_what_if(
            &ScenarioOptions {
                what_if: WhatIfOptions {
                    shock: shocks,
                    ..self.options.what_if.clone()
                },
                ..self.options.clone()
            },
            &self.world,
            &mut inputs,
            self.context,
        )?;
        let scenario = parse_scenarios(
            &self.world,
            &mut inputs,
            (&self.options.read_options, self.context),
            &mut diagnostics,
        );
        diagnostics.into_result()?;
        Ok(scenario)
    }

    pub fn evaluate_point(
        &self,
        scenario: &Scenario,
        world: &World,
        coordinates: Vec<f64>,
        progress: &dyn Progress,
    ) -> Result<SweepPoint, Error> {
        let plan = compile_plan(world, scenario)?;
        plan.validate_path_count(self.path_count)?;
        let PeakLoss {
            report_index: peak_index,
            loss,
        } = Simulation::new(&plan, self.seed).find_peak_loss(
            self.path_count,
            &self.exposure,
            progress,
        )?;
        match loss.mean.is_finite() && loss.at99.es.is_finite() {
            true => Ok(SweepPoint {
                coordinates,
                peak_date: IsoDateTime(plan.get_calendar().get_report_points()[peak_index].date),
                peak_loss: loss.mean,
                peak_var99: loss.at99.var,
                peak_es99: loss.at99.es,
            }),
            false => Err(Diagnostic::new(format!(
                "the simulated loss is not finite at {coordinates:?}"
            ))
            .with_hint("Narrow the range.")
            .into()),
        }
    }

    pub fn into_settings(self, scenario_name: String) -> SweepSettings {
        SweepSettings {
            path_count: self.path_count,
            seed: self.seed,
            scenario_name,
            total_value: self.portfolio.compute_total_value(),
            net_value: self.portfolio.get_net_value(),
            portfolio_name: self.portfolio.name,
        }
    }
}

impl SweepSettings {
    pub fn render_heading(&self, title: &str) -> Block {
        Block::new_heading(
            title,
            format!(
                "{} · {} ({}) · {} each, on seed {}",
                self.scenario_name,
                self.portfolio_name,
                format_money(self.total_value),
                format_count(self.path_count, "path"),
                self.seed
            ),
        )
    }
}
