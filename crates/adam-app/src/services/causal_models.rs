//! Loads causal models from any supported format, and compares their versions.

use std::path::Path;

use adam_core::{diagnostic::Diagnostic, error::Error, read_options::ReadOptions};
use adam_import::tables::{Grid, NullTranslator, read_edges};
use adam_model::causal::{
    CausalModel, ModelDifference, ModelDocument,
    formats::{self, GraphFormat},
};
use adam_storage::workspace::{SourceText, Workspace};

use crate::{
    engine::Engine,
    options::InputFile,
    services::{
        model_versions::{ModelHistory, load_model_source, load_version_source},
        option_check::{check_sheet_option, reject_option},
    },
};

pub(crate) struct LoadedModel {
    pub model: CausalModel,
    pub document: ModelDocument,
    pub source: SourceText,
}

/// Loads the causal model `name`, or the configured world if `name` is `None`.
pub(crate) fn load_causal_model(
    engine: &Engine,
    name: Option<&InputFile>,
) -> Result<LoadedModel, Error> {
    let source = load_model_source(engine, name)?;
    let document = parse_model_document(&source)?;
    Ok(LoadedModel {
        model: document.build_model()?,
        document,
        source,
    })
}

/// Parses a model in a graph format. Unlike [`parse_model_document`], this does not accept a table.
pub(crate) fn parse_causal_model(source: &SourceText) -> Result<CausalModel, Error> {
    Ok(formats::parse_document(&source.name, &source.text)?.build_model()?)
}

pub(crate) fn parse_model_document(source: &SourceText) -> Result<ModelDocument, Diagnostic> {
    read_model_document(source, &ReadOptions::default())
}

/// Parses `source` in a graph format, or else reads its file as a table of links.
pub(crate) fn read_model_document(
    source: &SourceText,
    read_options: &ReadOptions,
) -> Result<ModelDocument, Diagnostic> {
    match GraphFormat::detect_format(&source.name, &source.text) {
        None if source.directory.is_some() => {
            let path = Path::new(&source.name);
            let sheet = read_options.sheet.as_deref();
            check_sheet_option("--sheet", sheet, path)?;
            read_edges(
                &Grid::from_file(path, sheet, &NullTranslator)?,
                read_options,
            )
        }
        _ if read_options.sheet.is_some() => {
            Err(reject_option("--sheet", "the file is not a table"))
        }
        _ if read_options.decimal.is_some() => {
            Err(reject_option("--decimal", "the file is not a table"))
        }
        _ => formats::parse_document(&source.name, &source.text),
    }
}

/// Returns the differences from version `before` to version `after`, or none if either is `None`.
pub(crate) fn diff_model_versions(
    workspace: &Workspace,
    history: &ModelHistory,
    before: Option<u32>,
    after: Option<u32>,
) -> Result<Vec<ModelDifference>, Error> {
    let load_version =
        |number| parse_causal_model(&load_version_source(workspace, history, number)?);
    before.zip(after).map_or(Ok(Vec::new()), |(before, after)| {
        Ok(load_version(before)?.compute_differences(&load_version(after)?))
    })
}
