//! `kg diff`: the differences that the draft, or one version, introduced.

use adam_core::error::Error;
use adam_model::causal::ModelDifference;
use adam_render::{Block, Table, format::format_count, layout::truncate_to_width};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    options::InputFile,
    services::{causal_models::diff_model_versions, model_versions::load_editable_history},
};

/// Maximum number of differences in the table; a heuristic.
const MAX_DISPLAYED_DIFFERENCES: usize = 60;

/// Maximum width of a value in the table, in columns; a heuristic.
const MAX_VALUE_WIDTH: usize = 70;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct DiffArgs {
    #[arg(value_name = "VERSION")]
    pub version: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct DiffOutput {
    pub differences: Vec<ModelDifference>,
}

pub(super) fn execute(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &DiffArgs,
) -> Result<DiffOutput, Error> {
    let history = load_editable_history(engine, model_name)?;
    let (before, after) = match args.version {
        Some(number) => (history.get_version(number)?.parent, number),
        None => (history.current, history.get_draft_version()?),
    };
    let differences = diff_model_versions(&engine.workspace, &history, before, Some(after))?;
    Ok(DiffOutput { differences })
}

pub(super) fn render(output: &DiffOutput) -> Vec<Block> {
    vec![
        render_differences(&output.differences)
            .unwrap_or_else(|| Block::new_text("Nothing differs.")),
    ]
}

/// Renders a table of `differences`, unless there are none.
pub(super) fn render_differences(differences: &[ModelDifference]) -> Option<Block> {
    if differences.is_empty() {
        return None;
    }
    let format_value = |value: &Option<String>| {
        truncate_to_width(value.as_deref().unwrap_or("-"), MAX_VALUE_WIDTH)
    };
    let mut rows = Vec::new();
    let mut previous_subject = None;
    for difference in differences.iter().take(MAX_DISPLAYED_DIFFERENCES) {
        let is_repeat = previous_subject.replace(&difference.subject) == Some(&difference.subject);
        let subject = if is_repeat { "" } else { &difference.subject };
        let change = match (&difference.property, &difference.after) {
            (Some(property), _) => property,
            (None, Some(_)) => "added",
            (None, None) => "removed",
        };
        rows.push([
            subject.to_owned(),
            change.to_owned(),
            format_value(&difference.before),
            format_value(&difference.after),
        ]);
    }
    let omitted_count = differences.len() - rows.len();
    if omitted_count > 0 {
        let label = format_count(omitted_count as u64, "other");
        rows.push([label, String::new(), String::new(), String::new()]);
    }
    let table = Table::new(["What", "", "Before", "After"]).with_rows(rows);
    Some(Block::Table(table))
}
