//! One-at-a-time sensitivity analysis: perturbs each assumption in both directions and ranks them
//! by the change in loss.

use adam_core::{diagnostic::Diagnostic, error::Error, progress::ScaledProgress};
use adam_model::sensitivity::{Perturbation, SweepParameter};
use adam_render::{
    Block, Table,
    format::{add_plus_sign, format_amount_and_share, format_count, format_money},
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    SweepArgs,
    runner::{SweepRunner, SweepSettings},
};
use crate::context::CommandContext;

/// Default `--paths`; a heuristic, lower than a grid's because every assumption is simulated twice.
const DEFAULT_PATHS: u64 = 512;

/// The relative change applied to each assumption.
const PERTURBATION: f64 = 0.25;

const MAX_SHOWN_ASSUMPTIONS: usize = 12;

/// The width of the largest sensitivity's bar, in characters.
const MAX_BAR_WIDTH: f64 = 8.0;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RankingOutput {
    /// The mean peak loss with no assumption perturbed.
    peak_loss: f64,
    /// The relative change applied to each assumption.
    #[serde(rename = "nudge")]
    perturbation: f64,
    #[serde(flatten)]
    settings: SweepSettings,
    /// The assumptions that affect the loss, in descending order of their effect.
    ranking: Vec<AssumptionSensitivity>,
}

/// The change in the mean peak loss when one assumption is perturbed in each direction.
#[derive(Serialize, JsonSchema)]
struct AssumptionSensitivity {
    name: String,
    weaker: f64,
    stronger: f64,
}

impl AssumptionSensitivity {
    fn get_magnitude(&self) -> f64 {
        self.weaker.abs().max(self.stronger.abs())
    }
}

pub(super) fn execute(context: &CommandContext, args: &SweepArgs) -> Result<RankingOutput, Error> {
    let runner = SweepRunner::new(context, args, DEFAULT_PATHS)?;
    let scenario = runner
        .build_scenario(args.scenario_options.what_if.shock.clone())?
        .ok_or_else(|| Diagnostic::new("there is no scenario"))?;
    let parameters = SweepParameter::list_parameters(
        &scenario,
        &runner.world,
        runner.exposure.iter_variables(),
        PERTURBATION,
    );
    let stage = context.start_stage(format!(
        "Perturbing {}",
        format_count(parameters.len() as u64, "assumption")
    ));
    let progress = ScaledProgress(&stage, 1.0 / (2 * parameters.len() + 1) as f64);
    let base = runner.evaluate_point(&scenario, &runner.world, Vec::new(), &progress)?;
    let compute_loss_change = |parameter: SweepParameter, value: f64| {
        let mut scenario = scenario.clone();
        let mut world = runner.world.clone();
        parameter.apply_value(value, &mut scenario, &mut world)?;
        runner
            .evaluate_point(&scenario, &world, vec![value], &progress)
            .map(|point| point.peak_loss - base.peak_loss)
    };
    let mut ranking: Vec<AssumptionSensitivity> = parameters
        .par_iter()
        .map(
            |&Perturbation {
                 parameter,
                 weaker,
                 stronger,
             }| {
                Ok(AssumptionSensitivity {
                    name: parameter.format_name(&scenario, &runner.world),
                    weaker: compute_loss_change(parameter, weaker)?,
                    stronger: compute_loss_change(parameter, stronger)?,
                })
            },
        )
        .collect::<Result<_, Error>>()?;
    ranking.retain(|sensitivity| sensitivity.get_magnitude() > 0.0);
    ranking.sort_by(|a, b| b.get_magnitude().total_cmp(&a.get_magnitude()));
    Ok(RankingOutput {
        peak_loss: base.peak_loss,
        perturbation: PERTURBATION,
        settings: runner.into_settings(scenario.name),
        ranking,
    })
}

pub(super) fn render(output: &RankingOutput) -> Vec<Block> {
    let ranking = &output.ranking;
    let rows = ranking
        .iter()
        .take(MAX_SHOWN_ASSUMPTIONS)
        .map(|sensitivity| {
            let bar_width =
                MAX_BAR_WIDTH * sensitivity.get_magnitude() / ranking[0].get_magnitude();
            [
                sensitivity.name.clone(),
                add_plus_sign(format_money(sensitivity.weaker)),
                add_plus_sign(format_money(sensitivity.stronger)),
                "█".repeat(bar_width.ceil() as usize),
            ]
        });
    let mut blocks = vec![
        output.settings.render_heading("Sensitivity ranking"),
        Block::new_text(format!(
            "The mean peak loss is {}. The table shows its change when one size, duration, \
             threshold or link is 25% weaker or stronger.",
            format_amount_and_share(output.peak_loss, output.settings.net_value)
        )),
        Block::Table(
            Table::new(["Assumption"])
                .with_numeric_columns(["Weaker", "Stronger"])
                .with_text_columns([""])
                .with_rows(rows),
        ),
    ];
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_ASSUMPTIONS,
        ranking.len(),
        "assumptions",
    ));
    blocks.push(Block::new_dim_text(
        "--vary NAME=FROM..TO plots any of them over a range.",
    ));
    blocks
}
