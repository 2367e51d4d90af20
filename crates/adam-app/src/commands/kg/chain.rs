//! `kg chain`: the strongest causal paths from one variable to another.

use adam_core::error::Error;
use adam_model::causal::{CausalModel, CausalPath, CausalPathSummary, LinkSign, NodeId};
use adam_render::{Block, TextStyle};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CauseEffectArgs, collect_names, require_distinct_variables,
    result_limit::{MAX_DISPLAYED_RESULTS, render_truncation_note, resolve_result_limit},
};
use crate::{
    options::CountOrAll,
    views::graph::{describe_causal_path, describe_net_effect, format_causal_path},
};

/// Default `--limit`; a heuristic that keeps the output to about one screen.
const DEFAULT_PATH_LIMIT: usize = 5;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ChainArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub pair: CauseEffectArgs,
    /// The maximum number of causal paths [default: 5]
    #[arg(long, value_name = "N")]
    pub limit: Option<CountOrAll>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChainOutput {
    /// The sign that all causal paths share, if there is one.
    pub sign: Option<LinkSign>,
    #[serde(rename = "disagree")]
    pub has_conflicting_signs: bool,
    /// Whether weaker paths were omitted.
    #[serde(rename = "more")]
    pub is_truncated: bool,
    /// Strongest first.
    #[serde(rename = "routes")]
    pub paths: Vec<CausalPathReport>,
    #[serde(skip)]
    model: CausalModel,
    #[serde(skip)]
    cause: NodeId,
    #[serde(skip)]
    effect: NodeId,
    #[serde(skip)]
    summary: CausalPathSummary,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CausalPathReport {
    pub variables: Vec<String>,
    pub sign: Option<LinkSign>,
    pub strength: Option<f64>,
    pub confidence: Option<f64>,
    pub lag_years: f64,
}

pub(super) fn execute(model: CausalModel, args: &ChainArgs) -> Result<ChainOutput, Error> {
    let cause = model.resolve_variable(&args.pair.cause)?;
    let effect = model.resolve_variable(&args.pair.effect)?;
    require_distinct_variables(&model, cause, effect)?;
    let max_count = resolve_result_limit(args.limit, DEFAULT_PATH_LIMIT)?;
    let summary = model.summarize_paths(cause, effect, max_count);
    let build_report = |path: &CausalPath| CausalPathReport {
        variables: collect_names(&model, &model.list_path_nodes(path)),
        sign: path.sign,
        strength: path.strength,
        confidence: path.confidence,
        lag_years: path.lag,
    };
    Ok(ChainOutput {
        sign: summary.get_common_sign(),
        has_conflicting_signs: summary.has_conflicting_signs(),
        is_truncated: summary.is_truncated,
        paths: summary.paths.iter().map(build_report).collect(),
        model,
        cause,
        effect,
        summary,
    })
}

pub(super) fn render(output: &ChainOutput) -> Vec<Block> {
    let ChainOutput { model, summary, .. } = output;
    let headline = describe_net_effect(model, output.cause, output.effect, summary);
    let mut blocks = vec![Block::new_prefixed_text(TextStyle::Strong, headline, "")];
    for (number, path) in (1..).zip(&summary.paths).take(MAX_DISPLAYED_RESULTS) {
        blocks.push(Block::new_prefixed_text(
            TextStyle::Accent,
            format!("{number}."),
            format!(
                "{}\n{}",
                format_causal_path(model, path),
                describe_causal_path(model, path)
            ),
        ));
    }
    blocks.extend(render_truncation_note(summary.paths.len()));
    if summary.is_truncated {
        blocks.push(Block::new_dim_text(
            "There are weaker causal paths; --limit lists more.",
        ));
    }
    blocks
}
