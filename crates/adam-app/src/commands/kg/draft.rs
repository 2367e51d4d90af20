//! Changes to a model's draft: `kg undo`, `discard` and `restore`, and the steps that all edits share.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
};
use adam_model::{
    causal::{CausalModel, ModelDifference, ModelDocument, edit::PropertyAssignment},
    world::World,
};
use adam_render::{Block, TextStyle};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diff::render_differences;
use crate::{
    engine::{Caller, Engine},
    options::InputFile,
    services::{
        causal_models::diff_model_versions,
        model_versions::{
            ModelHistory, add_version, get_username, load_editable_history, load_version_source,
            save_model_history,
        },
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct KgRestoreArgs {
    #[arg(value_name = "VERSION")]
    pub version: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DraftChange {
    pub model: String,
    /// The version that is now the draft, if there is one.
    pub draft: Option<u32>,
    pub differences: Vec<ModelDifference>,
    #[serde(skip)]
    summary: String,
    #[serde(skip)]
    caller: Caller,
}

pub(super) fn undo_edit(
    engine: &Engine,
    model_name: Option<&InputFile>,
) -> Result<DraftChange, Error> {
    let history = load_editable_history(engine, model_name)?;
    let draft = history.get_version(history.get_draft_version()?)?;
    let summary = format!("Undid version {} ({})", draft.number, draft.summary);
    let parent = draft.parent;
    set_draft_version(engine, history, parent, summary)
}

pub(super) fn discard_draft(
    engine: &Engine,
    model_name: Option<&InputFile>,
) -> Result<DraftChange, Error> {
    let history = load_editable_history(engine, model_name)?;
    let number = history.get_draft_version()?;
    let summary = format!("Discarded the draft; `kg restore {number}` restores it");
    set_draft_version(engine, history, None, summary)
}

pub(super) fn restore_version(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &KgRestoreArgs,
) -> Result<DraftChange, Error> {
    let history = load_editable_history(engine, model_name)?;
    let number = history.get_version(args.version)?.number;
    let summary = format!("Restored version {number}");
    set_draft_version(engine, history, Some(number), summary)
}

/// Stores the result of `edit_document`, which returns a summary of the edit, as the new draft. An
/// edit that makes a simulatable model invalid is rejected.
pub(super) fn apply_edit(
    engine: &Engine,
    model_name: Option<&InputFile>,
    edit_document: impl FnOnce(&mut ModelDocument, &CausalModel) -> Result<String, Diagnostic>,
) -> Result<DraftChange, Error> {
    let workspace = &engine.workspace;
    let mut history = load_editable_history(engine, model_name)?;
    let parent = history.get_head_version();
    let source = load_version_source(workspace, &history, parent.unwrap_or_default())?;
    let mut document = ModelDocument::parse(&source.name, &source.text)?;
    let before = document.build_model()?;
    let summary = edit_document(&mut document, &before)?;
    let differences = before.compute_differences(&document.build_model().map_err(clear_location)?);
    if differences.is_empty() {
        return Err(Diagnostic::new("the edit changes nothing")
            .with_hint("--help lists the properties that can be set.")
            .into());
    }
    let turtle = document.to_turtle();
    if before.has_parameters()
        && let Err(diagnostics) = World::from_turtle("", &turtle)
        && World::from_turtle("", &source.text).is_ok()
    {
        let diagnostics: Vec<_> = diagnostics.into_iter().map(clear_location).collect();
        return Err(diagnostics.into());
    }
    let author = get_username();
    let number = add_version(workspace, &mut history, parent, &turtle, &author, &summary)?;
    history.draft = Some(number);
    save_draft(engine, history, summary, differences)
}

/// Returns an assignment for each property in `options` whose option was given.
pub(super) fn collect_assignments<'a>(
    options: &[(&'static str, &'a Option<String>)],
) -> Vec<PropertyAssignment<'a>> {
    options
        .iter()
        .filter_map(|&(property, value)| Some((property, value.as_deref()?)))
        .collect()
}

pub(super) fn render(change: &DraftChange) -> Vec<Block> {
    let name = &change.model;
    let state = match (change.draft, change.caller) {
        (None, _) => format!("{name} has no draft now."),
        (Some(number), Caller::Chat) => format!(
            "The chat now uses this draft, version {number}; scripts do not until /kg promote."
        ),
        (Some(number), _) => format!(
            "That is version {number}, {name}@draft. The chat uses it, and scripts will after `kg \
             promote`."
        ),
    };
    let summary = format!("{}.", change.summary);
    let mut blocks = vec![Block::new_prefixed_text(TextStyle::Strong, summary, state)];
    blocks.extend(render_differences(&change.differences));
    blocks
}

/// Makes `version` the draft. The current version, like `None`, leaves the model without a draft.
fn set_draft_version(
    engine: &Engine,
    mut history: ModelHistory,
    version: Option<u32>,
    summary: String,
) -> Result<DraftChange, Error> {
    let before = history.get_head_version();
    history.draft = version.filter(|_| version != history.current);
    let after = history.get_head_version();
    let differences = diff_model_versions(&engine.workspace, &history, before, after)?;
    save_draft(engine, history, summary, differences)
}

fn save_draft(
    engine: &Engine,
    history: ModelHistory,
    summary: String,
    differences: Vec<ModelDifference>,
) -> Result<DraftChange, Error> {
    save_model_history(&engine.store, &history)?;
    Ok(DraftChange {
        model: history.name,
        draft: history.draft,
        differences,
        summary,
        caller: engine.caller,
    })
}

/// Removes a location in the edited document, which is not a file that the user has.
fn clear_location(diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic {
        location: SourceLocation::default(),
        ..diagnostic
    }
}
