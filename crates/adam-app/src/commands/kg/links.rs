//! `kg links`: lists a model's links.

use adam_model::causal::{CausalLink, CausalModel, LinkSign, LinkTerm};
use adam_render::{Block, Table, format::format_count};
use schemars::JsonSchema;
use serde::Serialize;

use crate::views::graph::{format_link_sentence, format_terms};

/// Maximum number of links in text output; a heuristic.
const MAX_DISPLAYED_LINKS: usize = 200;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct LinksOutput {
    pub links: Vec<LinkReport>,
    #[serde(skip)]
    model: CausalModel,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LinkReport {
    pub cause: String,
    pub effect: String,
    pub sign: Option<LinkSign>,
    pub strength: Option<f64>,
    pub terms: Vec<LinkTerm>,
    /// The link as a sentence.
    pub text: String,
}

impl LinkReport {
    pub(super) fn new(model: &CausalModel, link: &CausalLink) -> Self {
        Self {
            cause: model.variables[link.cause].name.clone(),
            effect: model.variables[link.effect].name.clone(),
            sign: link.sign,
            strength: link.strength,
            terms: link.terms.clone(),
            text: format_link_sentence(model, link),
        }
    }
}

pub(super) fn execute(model: CausalModel) -> LinksOutput {
    let links = model
        .links
        .iter()
        .map(|link| LinkReport::new(&model, link))
        .collect();
    LinksOutput { links, model }
}

pub(super) fn render(output: &LinksOutput) -> Vec<Block> {
    let model = &output.model;
    let sizes = format!(
        "{} · {}",
        format_count(model.variables.len() as u64, "variable"),
        format_count(model.links.len() as u64, "link")
    );
    let rows = model.links.iter().take(MAX_DISPLAYED_LINKS).map(|link| {
        [
            model.variables[link.cause].name.clone(),
            model.variables[link.effect].name.clone(),
            link.sign.map_or("", LinkSign::get_symbol).to_owned(),
            format_terms(link).join("; "),
        ]
    });
    let mut blocks = vec![
        Block::new_heading(&model.label, sizes),
        Block::Table(Table::new(["Cause", "Effect", "", ""]).with_rows(rows)),
    ];
    blocks.extend(Block::new_truncation_note(
        MAX_DISPLAYED_LINKS,
        model.links.len(),
        "links",
    ));
    blocks
}
