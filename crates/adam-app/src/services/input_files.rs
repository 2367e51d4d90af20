//! Expands file arguments to paths, and loads the time series in them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    progress::Progress,
    read_options::ReadOptions,
    time_series::TimeSeriesTable,
};
use adam_import::{
    files::expand_home,
    tables::{ParsedTable, is_table},
};
use adam_render::format::format_count;
use rayon::prelude::*;

use crate::{context::CommandContext, options::InputFile};

/// Splits `a.csv+b.csv` into scenarios that are combined, unless a file has that name.
pub(crate) fn split_scenario_parts(name: &InputFile) -> Vec<InputFile> {
    match expand_home(&name.0).exists() {
        true => vec![name.clone()],
        false => name
            .0
            .split('+')
            .map(|part| InputFile(part.to_owned()))
            .collect(),
    }
}

/// Expands a directory to the files in it that satisfy `is_match`, since the chat has no shell to
/// expand `*`. Any other path is returned as is.
pub(crate) fn expand_directory(
    InputFile(name): &InputFile,
    kind: &str,
    is_match: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Diagnostic> {
    let path = expand_home(name);
    let Ok(entries) = fs::read_dir(&path) else {
        return Ok(vec![path]);
    };
    let mut paths: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        // Skips the lock and metadata files that Excel and macOS create.
        .filter(|path| {
            !path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(['.', '~']))
        })
        .filter(|path| is_match(path))
        .collect();
    paths.sort();
    if paths.is_empty() {
        return Err(SourceLocation::from_file(name)
            .build_diagnostic(format!("the directory has no {kind}"))
            .with_hint("Name the files."));
    }
    Ok(paths)
}

/// Reads the files in parallel. If any fails, returns the errors of all of them.
pub(crate) fn load_time_series_tables(
    context: &CommandContext,
    names: &[InputFile],
    read_options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<TimeSeriesTable>, Error> {
    let paths = names
        .iter()
        .map(|name| expand_directory(name, "tables", is_table))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let stage = context.start_stage(format!(
        "Reading {}",
        format_count(paths.len() as u64, "table")
    ));
    let read_table = |path: &PathBuf| {
        stage.report_progress(1.0 / paths.len() as f64)?;
        Ok(ParsedTable::from_file(path, read_options, context)
            .and_then(|table| Ok((table.to_time_series()?, table.skipped))))
    };
    let mut tables = Vec::new();
    for table in paths
        .par_iter()
        .with_max_len(1)
        .map(read_table)
        .collect::<Result<Vec<_>, Error>>()?
    {
        if let Some((table, omissions)) = diagnostics.record_result(table) {
            tables.push(table);
            diagnostics.warnings.extend(omissions);
        }
    }
    if tables.len() < paths.len() {
        Err(diagnostics.errors.clone().into())
    } else {
        Ok(tables)
    }
}
