//! `kg promote`: makes the draft the current version.
//!
//! A model with parameters requires the confirmation code that is shown with the loss comparison.
//! The code is a hash of both versions, so it changes if either does.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_model::causal::ModelDifference;
use adam_render::{
    Block, Table, TextStyle,
    format::{add_plus_sign, format_money},
};
use adam_simulation::{risk::LossSummary, wsm::Simulation};
use adam_storage::workspace::hash_content;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::render_differences;
use crate::{
    context::CommandContext,
    engine::Engine,
    options::{InputFile, PricingOptions, ScenarioOptions},
    services::{
        causal_models::{diff_model_versions, parse_causal_model},
        inputs::{compilation::CompiledScenario, prepare_inputs},
        model_versions::{
            ModelHistory, add_version, get_username, load_editable_history, load_version_source,
            save_model_history,
        },
        option_check::reject_given_options,
        portfolio::{PortfolioSource, PricedPortfolio, load_priced_portfolio},
    },
};

/// Hexadecimal digits in a confirmation code; a heuristic that keeps it short enough to type.
const CODE_LENGTH: usize = 6;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct PromoteArgs {
    /// The scenarios to compare losses on [default: the one in config.toml]
    #[arg(value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub scenarios: Vec<InputFile>,
    /// The portfolio to compare losses on
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub portfolio: Option<InputFile>,
    /// The confirmation code shown with the comparison
    #[arg(long, value_name = "CODE")]
    pub confirm: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PromoteOutput {
    pub model: String,
    #[serde(rename = "promoted")]
    pub is_promoted: bool,
    #[serde(flatten)]
    pub outcome: PromotionOutcome,
    /// Null if the draft was promoted without a scenario or portfolio to compare on.
    pub losses: Option<Vec<LossComparison>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum PromotionOutcome {
    Previewed {
        /// The value of `--confirm` that promotes this draft.
        code: String,
        differences: Vec<ModelDifference>,
    },
    Promoted {
        #[serde(rename = "current")]
        current_version: u32,
        #[serde(skip)]
        previous_version: u32,
    },
}

/// A scenario's peak loss with the current version and with the draft.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LossComparison {
    pub scenario: String,
    pub before: LossSummary,
    pub after: LossSummary,
}

pub(super) fn execute(
    context: &CommandContext,
    model_name: Option<&InputFile>,
    args: &PromoteArgs,
) -> Result<PromoteOutput, Error> {
    let engine = &context.engine;
    let mut history = load_editable_history(engine, model_name)?;
    let draft_version = history.get_draft_version()?;
    let previous_version = history.current.unwrap_or_default();
    let current = load_version_source(&engine.workspace, &history, previous_version)?;
    let draft = load_version_source(&engine.workspace, &history, draft_version)?;
    let code = hash_content(&(hash_content(&current.text) + &draft.text))[..CODE_LENGTH].to_owned();
    let has_parameters = parse_causal_model(&current)?.has_parameters();
    if !has_parameters {
        reject_given_options(
            [
                ("SCENARIO", !args.scenarios.is_empty()),
                ("--portfolio", args.portfolio.is_some()),
            ],
            "the model has no parameters to simulate",
        )?;
    }
    match &args.confirm {
        None if has_parameters => return preview_promotion(context, history, args, code),
        Some(confirmation) if !confirmation.eq_ignore_ascii_case(&code) => {
            return Err(Diagnostic::new(
                "--confirm does not match the code of this draft, which may have changed",
            )
            .with_hint("Run `kg promote` without --confirm for the loss comparison and the code.")
            .into());
        }
        _ => {}
    }
    let losses = (!args.scenarios.is_empty() || args.portfolio.is_some())
        .then(|| compare_losses(context, &history.name, args))
        .transpose()?;
    let current_version = promote_draft(engine, &mut history, &draft.text)?;
    Ok(PromoteOutput {
        model: history.name,
        is_promoted: true,
        outcome: PromotionOutcome::Promoted {
            current_version,
            previous_version,
        },
        losses,
    })
}

pub(super) fn render(output: &PromoteOutput) -> Vec<Block> {
    let name = &output.model;
    let loss_table = output.losses.as_deref().map(render_losses);
    let mut blocks = Vec::new();
    match &output.outcome {
        PromotionOutcome::Previewed { code, differences } => {
            let next_step = format!(
                "To make the draft the default: kg promote --model {} --confirm {code}",
                shlex::try_quote(name).unwrap_or_default()
            );
            blocks.extend(render_differences(differences));
            blocks.extend(loss_table);
            blocks.push(Block::new_prefixed_text(
                TextStyle::Strong,
                "Not yet promoted.",
                next_step,
            ));
        }
        PromotionOutcome::Promoted {
            previous_version, ..
        } => {
            let text = format!(
                "Scripts now use this version of {name}. Stored runs keep theirs, and `kg \
                 restore {previous_version}` makes the previous version the draft."
            );
            blocks.extend(loss_table);
            blocks.push(Block::new_prefixed_text(
                TextStyle::Strong,
                "Promoted.",
                text,
            ));
        }
    }
    blocks
}

fn render_losses(losses: &[LossComparison]) -> Block {
    let rows = losses.iter().flat_map(|loss| {
        let format_row = |label: &str, before: f64, after: f64| {
            [
                format!("{}, {label}", loss.scenario),
                format_money(before),
                format_money(after),
                add_plus_sign(format_money(after - before)),
            ]
        };
        [
            format_row("mean loss", loss.before.mean, loss.after.mean),
            format_row(
                "stressed VaR 99%",
                loss.before.at99.var,
                loss.after.at99.var,
            ),
        ]
    });
    Block::Table(
        Table::new(["Peak loss"])
            .with_numeric_columns(["Now", "With the draft", "Change"])
            .with_rows(rows),
    )
}

fn preview_promotion(
    context: &CommandContext,
    history: ModelHistory,
    args: &PromoteArgs,
    code: String,
) -> Result<PromoteOutput, Error> {
    let losses = compare_losses(context, &history.name, args)?;
    let workspace = &context.engine.workspace;
    let differences = diff_model_versions(workspace, &history, history.current, history.draft)?;
    Ok(PromoteOutput {
        model: history.name,
        is_promoted: false,
        outcome: PromotionOutcome::Previewed { code, differences },
        losses: Some(losses),
    })
}

/// Stores `turtle`, the draft's text, as the new current version, and returns its number.
fn promote_draft(engine: &Engine, history: &mut ModelHistory, turtle: &str) -> Result<u32, Error> {
    let workspace = &engine.workspace;
    let parent = Some(history.current.unwrap_or_default());
    let summary = format!("Promoted version {}", history.get_draft_version()?);
    let number = add_version(
        workspace,
        history,
        parent,
        turtle,
        &get_username(),
        &summary,
    )?;
    history.current = Some(number);
    history.draft = None;
    save_model_history(&engine.store, history)?;
    workspace.replace_world(&history.name, turtle)?;
    Ok(number)
}

fn compare_losses(
    context: &CommandContext,
    model_name: &str,
    args: &PromoteArgs,
) -> Result<Vec<LossComparison>, Error> {
    let mut scenarios = args.scenarios.clone();
    if scenarios.is_empty() {
        let config = context.engine.workspace.load_config()?;
        scenarios.push(InputFile(config.run.scenario));
    }
    let compare_versions = |scenario: InputFile| {
        let simulate_version = |version| {
            simulate_peak_loss(context, &scenario, format!("{model_name}@{version}"), args)
        };
        Ok(LossComparison {
            before: simulate_version("current")?,
            after: simulate_version("draft")?,
            scenario: scenario.0,
        })
    };
    scenarios.into_iter().map(compare_versions).collect()
}

fn simulate_peak_loss(
    context: &CommandContext,
    scenario: &InputFile,
    world: String,
    args: &PromoteArgs,
) -> Result<LossSummary, Error> {
    let mut diagnostics = Diagnostics::default();
    let read_options = ReadOptions::default();
    let progress = context.start_stage(format!("Running {} on {world}", scenario.0));
    let options = ScenarioOptions {
        scenarios: vec![scenario.clone()],
        world: Some(InputFile(world)),
        ..ScenarioOptions::default()
    };
    let mut inputs = prepare_inputs(context, &options, &mut diagnostics)?;
    let compiled = inputs.compile_scenarios(&read_options, context, &mut diagnostics);
    let priced = load_priced_portfolio(
        context,
        PortfolioSource::new(
            args.portfolio.as_ref(),
            &PricingOptions::default(),
            &read_options,
        ),
        &inputs.world,
        &mut diagnostics,
    )?;
    let (CompiledScenario { scenario, plan }, PricedPortfolio { exposure, .. }) = context
        .report_diagnostics(diagnostics, compiled.zip(priced))?
        .value;
    plan.validate_path_count(scenario.path_count)?;
    Ok(
        Simulation::new(&plan, context.engine.workspace.load_config()?.run.seed)
            .simulate_portfolio(scenario.path_count, &exposure, &progress)?
            .peak
            .loss,
    )
}
