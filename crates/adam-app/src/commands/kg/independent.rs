//! `kg independent`: whether two variables are d-separated.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_model::causal::{CausalModel, NodeId, TrailStep, independence::IndependenceClaim};
use adam_render::{Block, TextStyle, format::format_list};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require_distinct_variables;
use crate::views::graph::format_trail;

/// Maximum number of conditioning variables that the text names; a heuristic.
const MAX_DISPLAYED_CONDITIONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct IndependentArgs {
    #[arg(value_name = "VARIABLE")]
    pub x: String,
    #[arg(value_name = "VARIABLE")]
    pub y: String,
    /// The variables to condition on, as A,B
    #[arg(long, value_name = "VARIABLE")]
    #[serde(default)]
    pub given: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndependentOutput {
    #[serde(rename = "independent")]
    pub is_independent: bool,
    /// The variables on a trail that the conditioning set does not block, if there is one.
    pub open_trail: Option<Vec<String>>,
    #[serde(skip)]
    model: CausalModel,
    #[serde(skip)]
    claim: IndependenceClaim,
    #[serde(skip)]
    trail_steps: Option<Vec<TrailStep>>,
}

pub(super) fn execute(
    model: CausalModel,
    args: &IndependentArgs,
) -> Result<IndependentOutput, Error> {
    let x = model.resolve_variable(&args.x)?;
    let y = model.resolve_variable(&args.y)?;
    require_distinct_variables(&model, x, y)?;
    let mut conditioning_set = Vec::new();
    for names in &args.given {
        conditioning_set.extend(resolve_variable_list(&model, names)?);
    }
    if let Some(&duplicate) = conditioning_set.iter().find(|id| [x, y].contains(id)) {
        let name = &model.variables[duplicate].name;
        return Err(
            Diagnostic::new(format!("{name} is both a tested variable and in --given"))
                .with_hint("Remove it from --given.")
                .into(),
        );
    }
    let trail_steps = model.get_graph().find_open_trail(x, y, &conditioning_set);
    let get_name = |step: &TrailStep| model.variables[step.node].name.clone();
    Ok(IndependentOutput {
        is_independent: trail_steps.is_none(),
        open_trail: trail_steps
            .as_ref()
            .map(|steps| steps.iter().map(get_name).collect()),
        model,
        claim: IndependenceClaim {
            x,
            y,
            conditioning_set,
        },
        trail_steps,
    })
}

pub(super) fn render(output: &IndependentOutput) -> Vec<Block> {
    let IndependentOutput { model, claim, .. } = output;
    let mut subject = format!(
        "{} and {}",
        model.get_label(claim.x),
        model.get_label(claim.y)
    );
    if !claim.conditioning_set.is_empty() {
        let labels = claim.conditioning_set.iter().map(|&id| model.get_label(id));
        subject += &format!(", given {}", format_list(labels, MAX_DISPLAYED_CONDITIONS));
    }
    vec![match &output.trail_steps {
        None => Block::new_prefixed_text(
            TextStyle::Strong,
            "Independent.",
            format!("The graph blocks every trail between {subject}."),
        ),
        Some(steps) => Block::new_prefixed_text(
            TextStyle::Strong,
            "Not independent.",
            format!(
                "This trail is open between {subject}:\n{}",
                format_trail(model, steps)
            ),
        ),
    }]
}

/// Resolves comma-separated `names`. A name may contain a comma, so the whole text is tried first.
fn resolve_variable_list(model: &CausalModel, names: &str) -> Result<Vec<NodeId>, Diagnostic> {
    if let Ok(id) = model.resolve_variable(names) {
        return Ok(vec![id]);
    }
    names
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(|name| model.resolve_variable(name))
        .collect()
}
