//! `kg import`: stores a model from a file. If runs depend on an existing model of that name, the
//! import becomes its draft instead of replacing it.

use std::path::Path;

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    limits,
    read_options::{DecimalMark, ReadOptions},
};
use adam_import::files::{expand_home, read_text};
use adam_model::{
    causal::CausalModel,
    world::{World, rdf::parse_turtle},
};
use adam_render::{Block, TextStyle, format::format_count};
use adam_storage::workspace::{ResourceKind, SourceText};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    options::InputFile,
    services::{
        causal_models::{parse_causal_model, read_model_document},
        model_versions::{
            ModelHistory, add_version, get_username, load_model_history, load_version_source,
            save_model_history,
        },
    },
    views::graph::format_link_sentence,
};

/// Maximum number of links shown so that the user can check their direction; a heuristic.
const MAX_SAMPLE_LINKS: usize = 4;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct KgImportArgs {
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: InputFile,
    /// The model's name [default: the file's name]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// How to read 1.234, if no other number tells
    #[arg(long, value_enum, value_name = "MARK", help_heading = "Tables")]
    pub decimal: Option<DecimalMark>,
    /// The sheet of a workbook [default: the fullest visible one]
    #[arg(long, value_name = "NAME", help_heading = "Tables")]
    pub sheet: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct KgImportOutput {
    pub model: String,
    #[serde(rename = "variables")]
    pub variable_count: usize,
    #[serde(rename = "links")]
    pub link_count: usize,
    #[serde(rename = "latent")]
    pub latent_count: usize,
    /// Whether runs depend on the model, so that an import does not become its current version.
    #[serde(rename = "draft")]
    pub is_draft: bool,
    /// Some of the links, as sentences.
    pub samples: Vec<String>,
    #[serde(skip)]
    outcome: ImportOutcome,
}

#[derive(Clone, Copy, Debug)]
enum ImportOutcome {
    /// The current version has the same text.
    Unchanged {
        is_used_by_runs: bool,
    },
    Drafted,
    Current {
        replaced_version: Option<u32>,
    },
}

pub(super) fn execute(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &KgImportArgs,
) -> Result<KgImportOutput, Error> {
    let path = expand_home(&args.file.0);
    let source = SourceText {
        name: path.display().to_string(),
        text: read_text(&path, limits::WORLD_BYTES)?,
        directory: Some(path.clone()),
    };
    let name = args
        .name
        .clone()
        .or(model_name.map(|name| name.0.clone()))
        .unwrap_or_else(|| derive_model_name(&path));
    let read_options = ReadOptions {
        dates: None,
        decimal: args.decimal,
        sheet: args.sheet.clone(),
    };
    let mut document = read_model_document(&source, &read_options)?;
    document.declare_model(&name);
    let model = document.build_model()?;
    let turtle = document.to_turtle();
    check_storable(&model, &turtle, &source.name)?;

    let mut history = load_model_history(engine, &name)?;
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let outcome = store_model(
        engine,
        &mut history,
        &turtle,
        &format!("Imported {file_name}"),
    )?;
    let variable_count = model.variables.len();
    Ok(KgImportOutput {
        model: history.name,
        variable_count,
        link_count: model.links.len(),
        latent_count: (0..variable_count)
            .filter(|&id| model.is_latent(id))
            .count(),
        is_draft: matches!(
            outcome,
            ImportOutcome::Drafted
                | ImportOutcome::Unchanged {
                    is_used_by_runs: true
                }
        ),
        samples: format_sample_links(&model),
        outcome,
    })
}

pub(super) fn render(output: &KgImportOutput) -> Vec<Block> {
    let name = &output.model;
    let outcome = match output.outcome {
        ImportOutcome::Unchanged { .. } => "It is identical to the current version.".to_owned(),
        ImportOutcome::Drafted => {
            format!("It is the draft of {name}; `kg promote` makes it the default.")
        }
        ImportOutcome::Current { replaced_version } => {
            let replacement =
                replaced_version.map_or_default(|number| format!(" It replaces version {number}."));
            format!("Use it with --model {name}.{replacement}")
        }
    };
    let summary = format!(
        "{} and {}. {outcome}",
        format_count(output.variable_count as u64, "variable"),
        format_count(output.link_count as u64, "link")
    );
    let mut blocks = vec![Block::new_prefixed_text(
        TextStyle::Strong,
        "Imported",
        summary,
    )];
    if !output.samples.is_empty() {
        blocks.push(Block::new_text(format!(
            "Check the direction of these links:\n  {}",
            output.samples.join("\n  ")
        )));
    }
    blocks
}

fn derive_model_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
        .trim_start_matches(['-', '_'])
        .to_owned()
}

fn format_sample_links(model: &CausalModel) -> Vec<String> {
    let stride = model.links.len().div_ceil(MAX_SAMPLE_LINKS).max(1);
    model
        .links
        .iter()
        .step_by(stride)
        .map(|link| format_link_sentence(model, link))
        .collect()
}

/// Checks that the serialized `turtle`, which is longer than the imported file, is within the size
/// limit and can be parsed again.
fn check_storable(model: &CausalModel, turtle: &str, file: &str) -> Result<(), Vec<Diagnostic>> {
    let validate = || {
        limits::WORLD_BYTES
            .check_amount(turtle.len() as u64)
            .map_err(|diagnostic| vec![diagnostic])?;
        match model.has_parameters() {
            true => World::from_turtle_structure(file, turtle).map(drop),
            false => parse_turtle(file, turtle)
                .map(drop)
                .map_err(|diagnostic| vec![diagnostic]),
        }
    };
    // Line numbers refer to the generated Turtle, not to `file`, so they are dropped.
    let attach_location = |diagnostic| Diagnostic {
        location: SourceLocation::from_file(file),
        ..diagnostic
    };
    validate().map_err(|diagnostics| diagnostics.into_iter().map(attach_location).collect())
}

/// Stores `turtle` as a new version, unless it is the current one.
fn store_model(
    engine: &Engine,
    history: &mut ModelHistory,
    turtle: &str,
    summary: &str,
) -> Result<ImportOutcome, Error> {
    let workspace = &engine.workspace;
    let parent = history.current;
    let current_source = parent
        .map(|number| load_version_source(workspace, history, number))
        .transpose()?;
    if current_source.is_none() {
        workspace.resolve_unused_path(ResourceKind::Worlds, &history.name)?;
    }
    let is_used_by_runs = workspace.is_bundled(ResourceKind::Worlds, &history.name)
        || current_source.as_ref().is_some_and(|source| {
            parse_causal_model(source).is_ok_and(|model| model.has_parameters())
        });
    if current_source.is_some_and(|source| source.text == turtle) {
        return Ok(ImportOutcome::Unchanged { is_used_by_runs });
    }
    let number = add_version(workspace, history, parent, turtle, &get_username(), summary)?;
    if is_used_by_runs {
        history.draft = Some(number);
        save_model_history(&engine.store, history)?;
        return Ok(ImportOutcome::Drafted);
    }
    history.current = Some(number);
    history.draft = None;
    save_model_history(&engine.store, history)?;
    workspace.replace_world(&history.name, turtle)?;
    Ok(ImportOutcome::Current {
        replaced_version: parent,
    })
}
