//! `kg adjust`: the minimal adjustment sets that identify one variable's effect on another.

use adam_core::error::Error;
use adam_model::causal::{AcyclicSubgraph, CausalModel, NodeId};
use adam_render::{Block, Table};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CauseEffectArgs, collect_names, require_distinct_variables,
    result_limit::{MAX_DISPLAYED_RESULTS, render_truncation_note, resolve_result_limit},
};
use crate::{context::CommandContext, options::CountOrAll};

/// Default `--limit`. A heuristic bound on run time: the number of sets can be exponential.
const DEFAULT_SET_LIMIT: usize = 1000;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AdjustArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub pair: CauseEffectArgs,
    /// The maximum number of adjustment sets [default: 1000]
    #[arg(long, value_name = "N")]
    pub limit: Option<CountOrAll>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AdjustOutput {
    /// Smallest first.
    pub sets: Vec<Vec<String>>,
    /// Whether `sets` has every minimal set.
    #[serde(rename = "complete")]
    pub is_complete: bool,
    #[serde(skip)]
    cause_label: String,
    #[serde(skip)]
    effect_label: String,
    /// Whether feedback links were omitted to make the graph acyclic.
    #[serde(skip)]
    has_loop: bool,
}

pub(super) fn execute(
    context: &CommandContext,
    model: &CausalModel,
    args: &AdjustArgs,
) -> Result<AdjustOutput, Error> {
    let cause = model.resolve_variable(&args.pair.cause)?;
    let effect = model.resolve_variable(&args.pair.effect)?;
    require_distinct_variables(model, cause, effect)?;
    let max_count = resolve_result_limit(args.limit, DEFAULT_SET_LIMIT)?;
    let AcyclicSubgraph { graph, has_loop } = model.build_acyclic_subgraph([cause, effect]);
    let mut sets: Vec<Vec<NodeId>> = graph
        .iter_adjustment_sets(cause, effect, |id| !model.is_latent(id))
        .take(max_count + 1)
        .map(|set| context.check_cancelled().map(|()| set))
        .collect::<Result<_, _>>()?;
    let is_complete = sets.len() <= max_count;
    sets.truncate(max_count);
    sets.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(AdjustOutput {
        sets: sets.iter().map(|set| collect_names(model, set)).collect(),
        is_complete,
        cause_label: model.get_label(cause).to_owned(),
        effect_label: model.get_label(effect).to_owned(),
        has_loop,
    })
}

pub(super) fn render(output: &AdjustOutput) -> Vec<Block> {
    let subject = format!(
        "the effect of {} on {}",
        output.cause_label, output.effect_label
    );
    let mut blocks = match &output.sets[..] {
        [] => vec![Block::new_text(format!(
            "No set of measured variables blocks every back-door path, so adjustment cannot \
             identify {subject}."
        ))],
        [only_set] if only_set.is_empty() => vec![Block::new_text(format!(
            "No adjustment is required to estimate {subject}."
        ))],
        sets => {
            let rows = (1..=MAX_DISPLAYED_RESULTS)
                .zip(sets)
                .map(|(number, set)| [number.to_string(), set.join(", ")]);
            vec![
                Block::new_text(format!(
                    "To estimate {subject}, adjust for any one of these minimal sets."
                )),
                Block::Table(Table::new(["", ""]).with_rows(rows)),
            ]
        }
    };
    blocks.extend(render_truncation_note(output.sets.len()));
    if !output.is_complete {
        blocks.push(Block::new_warning(
            "There are more sets; --limit finds them.",
        ));
    }
    if output.has_loop {
        blocks.push(Block::new_warning(
            "Feedback links that form a cycle were omitted, so this holds only for moves within \
             one time step.",
        ));
    }
    blocks
}
