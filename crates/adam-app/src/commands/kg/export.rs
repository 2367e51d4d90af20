//! `kg export`: serializes a model as Turtle, DOT or Mermaid.

use std::path::{Path, PathBuf};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    names::normalize_name,
};
use adam_import::files::expand_home;
use adam_render::Block;
use adam_storage::workspace::write_atomically;
use clap::{Args, ValueEnum, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    options::{InputFile, OutputFile},
    services::{
        causal_models::{LoadedModel, load_causal_model},
        model_versions::{resolve_model_name, warn_implicit_draft},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct KgExportArgs {
    /// A .ttl, .dot or .mmd file [default: print it]
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: Option<OutputFile>,
    /// [default: by the file's extension, or Turtle]
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub format: Option<GraphFormatArg>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GraphFormatArg {
    #[value(alias = "ttl")]
    Turtle,
    #[value(alias = "gv")]
    Dot,
    #[value(alias = "mmd")]
    Mermaid,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum KgExportOutput {
    Printed {
        text: String,
    },
    Written {
        file: PathBuf,
        #[serde(rename = "variables")]
        variable_count: usize,
        #[serde(rename = "links")]
        link_count: usize,
    },
}

pub(super) fn execute(
    context: &CommandContext,
    model_name: Option<&InputFile>,
    args: &KgExportArgs,
) -> Result<KgExportOutput, Error> {
    let path = args.file.as_ref().map(|file| expand_home(&file.0));
    let format = match (args.format, &path) {
        (Some(format), _) => format,
        (None, Some(path)) => infer_format(path)?,
        (None, None) => GraphFormatArg::Turtle,
    };
    let LoadedModel {
        model,
        mut document,
        source,
    } = load_causal_model(&context.engine, model_name)?;
    warn_implicit_draft(context, model_name, &source);
    document.declare_model(&resolve_model_name(&context.engine.workspace, model_name)?);
    let text = match format {
        GraphFormatArg::Turtle => document.to_turtle(),
        GraphFormatArg::Dot => model.to_dot(),
        GraphFormatArg::Mermaid => model.to_mermaid(),
    };
    let Some(file) = path else {
        return Ok(KgExportOutput::Printed { text });
    };
    write_atomically(&file, &text, true)?;
    Ok(KgExportOutput::Written {
        file,
        variable_count: model.variables.len(),
        link_count: model.links.len(),
    })
}

pub(super) fn render(output: &KgExportOutput) -> Vec<Block> {
    vec![match output {
        KgExportOutput::Printed { text } => Block::Verbatim(text.clone()),
        KgExportOutput::Written { file, .. } => {
            Block::new_text(format!("Wrote {}.", file.display()))
        }
    }]
}

fn infer_format(path: &Path) -> Result<GraphFormatArg, Diagnostic> {
    let extension = normalize_name(&path.extension().unwrap_or_default().to_string_lossy());
    GraphFormatArg::from_str(&extension, true).map_err(|_| {
        SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic("the file extension is not that of a supported format")
            .with_hint("Use .ttl, .dot or .mmd, or pass --format.")
    })
}
