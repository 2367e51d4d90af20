//! `kg causes` and `kg effects`: a variable's direct links, and its ancestors or descendants.

use adam_core::error::Error;
use adam_model::causal::{CausalModel, LinkSide, NodeId};
use adam_render::{Block, TextStyle, format::format_count};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    collect_names,
    links::LinkReport,
    result_limit::{MAX_DISPLAYED_RESULTS, render_truncation_note},
};
use crate::views::graph::{format_link_evidence, format_link_sentence};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct NeighboursArgs {
    /// Its name, label or alias
    #[arg(value_name = "VARIABLE")]
    pub variable: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NeighboursOutput {
    pub variable: String,
    /// The direct links.
    pub links: Vec<LinkReport>,
    /// Every direct or indirect cause, or effect.
    #[serde(rename = "all")]
    pub reachable_variables: Vec<String>,
    #[serde(skip)]
    model: CausalModel,
    #[serde(skip)]
    variable_id: NodeId,
    #[serde(skip)]
    side: LinkSide,
}

pub(super) fn execute(
    model: CausalModel,
    args: &NeighboursArgs,
    side: LinkSide,
) -> Result<NeighboursOutput, Error> {
    let variable_id = model.resolve_variable(&args.variable)?;
    let is_reachable = match side {
        LinkSide::Causes => model.get_graph().mark_ancestors(&[variable_id]),
        LinkSide::Effects => model.get_graph().mark_descendants(&[variable_id]),
    };
    let reachable_ids: Vec<NodeId> = (0..is_reachable.len())
        .filter(|&id| is_reachable[id] && id != variable_id)
        .collect();
    Ok(NeighboursOutput {
        variable: model.variables[variable_id].name.clone(),
        links: model
            .list_adjacent_links(side, variable_id)
            .into_iter()
            .map(|index| LinkReport::new(&model, &model.links[index]))
            .collect(),
        reachable_variables: collect_names(&model, &reachable_ids),
        model,
        variable_id,
        side,
    })
}

pub(super) fn render(output: &NeighboursOutput) -> Vec<Block> {
    let model = &output.model;
    let noun = match output.side {
        LinkSide::Causes => "cause",
        LinkSide::Effects => "effect",
    };
    let mut blocks = vec![Block::new_heading(
        format!("The {noun}s of {}", model.get_label(output.variable_id)),
        format!(
            "{}, and {} in all",
            format_count(output.links.len() as u64, &format!("direct {noun}")),
            output.reachable_variables.len()
        ),
    )];
    let link_indices = model.list_adjacent_links(output.side, output.variable_id);
    for index in link_indices.into_iter().take(MAX_DISPLAYED_RESULTS) {
        let link = &model.links[index];
        blocks.push(Block::new_prefixed_text(
            TextStyle::Strong,
            format_link_sentence(model, link),
            format_link_evidence(link),
        ));
    }
    blocks.extend(render_truncation_note(output.links.len()));
    blocks
}
