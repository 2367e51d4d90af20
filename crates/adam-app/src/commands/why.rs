//! `why`: attributes a run's loss to events, variables and positions, and computes counterfactual
//! losses.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    names::{normalize_name, suggest_name},
};
use adam_model::{causal::transmission::TransmissionPath, scenario::Scenario, world::World};
use adam_render::{
    Block, TextStyle,
    format::{add_plus_sign, format_date, format_frequency, format_list, format_money},
};
use adam_simulation::{
    attribution::{Counterfactual, LossAttribution},
    results::{IsoDateTime, RunResult, TriggerResult},
};
use adam_storage::lake::RunId;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{inputs::compilation::LoadedRun, run_index::load_run_metadata},
    views::{
        loss_explanation::{
            BarOrder, WHOLE_MOVE_FRACTION, format_gain_or_loss, render_event_chart,
            render_method_note, render_total, render_waterfall,
        },
        run::render_unmapped_warning,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct WhyArgs {
    /// A run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN", default_value = "last")]
    pub run: String,
    /// Also simulate the run without this event; may be repeated
    #[arg(long, value_name = "EVENT")]
    #[serde(default)]
    pub without: Vec<String>,
    /// Also simulate the run with this link cut; may be repeated
    #[arg(long, value_name = "CAUSE,EFFECT")]
    #[serde(default)]
    pub cut: Vec<String>,
}

impl CommandArgs for WhyArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }
}

/// Losses are sample means at the peak-loss date, minus the baseline mean.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WhyOutput {
    pub run_id: RunId,
    pub date: IsoDateTime,
    #[serde(flatten)]
    pub attribution: LossAttribution,
    #[serde(rename = "routes")]
    pub causal_paths: Vec<TransmissionPath>,
    /// Present with `--without` or `--cut`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterfactual: Option<CounterfactualLoss>,
    #[serde(skip)]
    result: RunResult,
}

#[derive(Serialize, JsonSchema)]
pub struct CounterfactualLoss {
    /// The events that were removed.
    pub without: Vec<String>,
    /// The links that were removed.
    pub cut: Vec<String>,
    pub total: f64,
    /// `total` minus the run's own total.
    pub change: f64,
}

impl CommandOutput for WhyOutput {}

pub(crate) fn execute(context: &CommandContext, args: WhyArgs) -> Result<WhyOutput, Error> {
    let run = LoadedRun::new(load_run_metadata(&context.engine, &args.run)?)?;
    let resimulation = run.create_resimulation();
    let counterfactual_loss = match resolve_counterfactual(&args, &run)? {
        Some(counterfactual) => {
            let stage = context.start_stage("Simulating the counterfactual".to_owned());
            Some(resimulation.compute_counterfactual_loss(&counterfactual, &stage)?)
        }
        None => None,
    };
    let attribution =
        resimulation.attribute_loss(&context.start_stage("Attributing".to_owned()))?;
    let result = run.metadata.result;
    Ok(WhyOutput {
        run_id: run.metadata.run_id,
        date: result.portfolio.peak_date,
        counterfactual: counterfactual_loss.map(|loss| CounterfactualLoss {
            without: args.without,
            cut: args.cut,
            total: loss,
            change: loss - attribution.total,
        }),
        attribution,
        causal_paths: result.causal_paths.clone(),
        result,
    })
}

pub fn render(output: &WhyOutput) -> Vec<Block> {
    let WhyOutput {
        attribution,
        result,
        ..
    } = output;
    let mut blocks = vec![
        Block::new_heading(
            format!("Why: {}", result.scenario),
            format!(
                "run {} · peak loss on {}",
                output.run_id,
                format_date(output.date.0)
            ),
        ),
        render_total(attribution, result),
    ];
    if let Some(counterfactual) = &output.counterfactual {
        blocks.push(render_counterfactual(counterfactual, result));
        return blocks;
    }
    let by_variable = attribution
        .by_variable
        .iter()
        .map(|(name, &loss)| (result.variables[name].label.clone(), loss));
    let by_position = attribution.by_position.clone();
    let order = BarOrder::DescendingMagnitude;
    blocks.extend([
        render_event_chart(attribution),
        render_waterfall("By variable", by_variable, attribution.total, order),
        render_waterfall("By position", by_position, attribution.total, order),
    ]);
    blocks.extend(render_causal_paths(output));
    blocks.extend(render_unmapped_warning(result));
    blocks.push(render_method_note(attribution, result));
    blocks
}

/// Returns `None` if neither `--without` nor `--cut` is given.
fn resolve_counterfactual(
    args: &WhyArgs,
    run: &LoadedRun,
) -> Result<Option<Counterfactual>, Diagnostic> {
    if args.without.is_empty() && args.cut.is_empty() {
        return Ok(None);
    }
    let mut event_mask = vec![true; run.scenario.events.len()];
    for name in &args.without {
        event_mask[find_event_index(&run.scenario, name)?] = false;
    }
    let mut world = run.world.clone();
    for link in &args.cut {
        remove_link(&mut world, link)?;
    }
    Ok(Some(Counterfactual { world, event_mask }))
}

/// Finds the event whose ID is `name`, or else equals it after normalization.
fn find_event_index(scenario: &Scenario, name: &str) -> Result<usize, Diagnostic> {
    let iter_ids = || scenario.events.iter().map(|event| event.id.as_str());
    iter_ids()
        .position(|id| id == name)
        .or_else(|| iter_ids().position(|id| normalize_name(id) == normalize_name(name)))
        .ok_or_else(|| {
            Diagnostic::new(format!("the run has no event {}", quote_text(name)))
                .with_hint(suggest_name(name, iter_ids()))
        })
}

/// Removes the links that `link` names as `CAUSE,EFFECT`, at every lag.
fn remove_link(world: &mut World, link: &str) -> Result<(), Diagnostic> {
    let (cause, effect) = [",", "->", "→"]
        .into_iter()
        .find_map(|separator| link.split_once(separator))
        .ok_or_else(|| {
            Diagnostic::new(format!("{} is not a link", quote_text(link)))
                .with_hint("Write CAUSE,EFFECT.")
        })?;
    let cause = world.resolve_variable(cause.trim())?;
    let effect = world.resolve_variable(effect.trim())?;
    let link_count = world.links.len();
    world
        .links
        .retain(|link| link.cause != cause || link.effect != effect);
    if world.links.len() == link_count {
        return Err(Diagnostic::new(format!(
            "the run's world has no link from {} to {}",
            world[cause].name, world[effect].name
        ))
        .with_hint("Give the cause first."));
    }
    Ok(())
}

fn render_counterfactual(counterfactual: &CounterfactualLoss, run: &RunResult) -> Block {
    let links = counterfactual
        .cut
        .iter()
        .map(|link| format!("the link {}", link.replace(',', " → ")));
    let removed = counterfactual.without.iter().cloned().chain(links);
    Block::new_prefixed_text(
        TextStyle::Strong,
        format!("Without {},", format_list(removed, 6)),
        format!(
            "the events cause {}: a change of {}.",
            format_gain_or_loss(counterfactual.total, run),
            add_plus_sign(format_money(counterfactual.change))
        ),
    )
}

fn render_causal_paths(output: &WhyOutput) -> Vec<Block> {
    if output.causal_paths.is_empty() {
        return Vec::new();
    }
    let lines: Vec<String> = output
        .causal_paths
        .iter()
        .map(|causal_path| format!("\n  {}", describe_causal_path(&output.result, causal_path)))
        .collect();
    vec![
        Block::new_prefixed_text(TextStyle::Strong, "Causal paths", lines.concat()),
        Block::new_dim_text(format!(
            "In the chat, /explore --run {} opens them.",
            output.run_id
        )),
    ]
}

/// Describes a causal path from the event's trigger to the variable that the portfolio is exposed
/// to.
fn describe_causal_path(run: &RunResult, causal_path: &TransmissionPath) -> String {
    let labels: Vec<&str> = causal_path
        .variables
        .iter()
        .map(|name| run.variables[name].label.as_str())
        .collect();
    let trigger = match &run.events[&causal_path.event].trigger {
        TriggerResult::OnDate(_) => String::new(),
        TriggerResult::OnCondition(condition) => format!(" (triggered by {condition})"),
        TriggerResult::AfterEvent(predecessor) => format!(" (after {predecessor})"),
    };
    let path = labels.join(if causal_path.inferred {
        ", from which the model infers "
    } else {
        " → "
    });
    let fraction_note = if causal_path.fraction < WHOLE_MOVE_FRACTION {
        format!(" ({} of its move)", format_frequency(causal_path.fraction))
    } else {
        String::new()
    };
    format!("{}{trigger}: {path}{fraction_note}", causal_path.event)
}
