//! Labels the rows and columns of a batch.

use std::{collections::HashMap, path::Path};

use adam_core::diagnostic::Diagnostic;
use adam_model::scenario::derive_international_file_name;

use crate::{options::InputFile, services::input_files::split_scenario_parts};

/// Returns each file's stem, or its full path if another file has the same stem.
pub(super) fn build_labels(files: &[InputFile]) -> Result<Vec<String>, Diagnostic> {
    let mut stems = HashMap::<String, Vec<&InputFile>>::new();
    for file in files {
        let same_stem_files = stems.entry(join_stems(file)).or_default();
        if same_stem_files.contains(&file) {
            return Err(
                Diagnostic::new(format!("{file} is named twice")).with_hint("Name it once.")
            );
        }
        same_stem_files.push(file);
    }
    let build_label = |file| {
        if stems[&join_stems(file)].len() == 1 {
            join_stems(file)
        } else {
            file.to_string()
        }
    };
    Ok(files.iter().map(build_label).collect())
}

pub(super) fn get_file_stem(path: &str) -> String {
    Path::new(path)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Joins the stems of the parts of `a+b`. A domestic table and its international counterpart have
/// one stem between them.
fn join_stems(name: &InputFile) -> String {
    let parts = split_scenario_parts(name);
    let stems: Vec<String> = parts.iter().map(|part| get_file_stem(&part.0)).collect();
    match &stems[..] {
        [domestic_stem, international_stem]
            if derive_international_file_name(domestic_stem).as_ref()
                == Some(international_stem) =>
        {
            domestic_stem.replace("_Domestic", "")
        }
        stems => stems.join("+"),
    }
}
