//! Chooses and writes the output file of a report or an export.

use std::path::{Path, PathBuf};

use adam_core::error::Error;
use adam_import::files::expand_home;
use adam_render::{Block, Document, DocumentFormat};
use adam_storage::{lake::RunMetadata, workspace::write_atomically};

/// The number of characters of a scenario's title that a generated file name has at most.
const MAX_STEM_TITLE_LENGTH: usize = 40;

pub struct OutputDestination {
    pub path: PathBuf,
    /// Whether the user named an existing file. Generated names never replace a file.
    pub is_overwrite: bool,
}

/// Returns the file extension if `requested` is only a format name, such as `markdown`.
fn parse_format_name(requested: &Path) -> Option<&'static str> {
    match requested.as_os_str().to_ascii_lowercase().to_str()? {
        "markdown" => Some("md"),
        "excel" => Some("xlsx"),
        word => ["html", "md", "csv", "parquet", "xlsx"]
            .into_iter()
            .find(|extension| *extension == word),
    }
}

impl OutputDestination {
    /// Returns `requested` with the extension that the output file will have.
    pub fn resolve_extension(requested: &Path) -> PathBuf {
        parse_format_name(requested).map_or(requested.to_owned(), |format| {
            requested.with_extension(format)
        })
    }

    /// If `requested` is only a format name, chooses an unused file name based on `stem` in the
    /// working directory.
    pub fn new(requested: &Path, stem: &str) -> Self {
        let path_exists = |path: &Path| path.symlink_metadata().is_ok();
        let Some(format) = parse_format_name(requested) else {
            let path = expand_home(requested);
            return Self {
                is_overwrite: path_exists(&path),
                path,
            };
        };
        let mut path = PathBuf::from(format!("{stem}.{format}"));
        let mut number = 1;
        while path_exists(&path) {
            number += 1;
            path = format!("{stem}-{number}.{format}").into();
        }
        Self {
            path: std::path::absolute(&path).unwrap_or(path),
            is_overwrite: false,
        }
    }
}

/// Renders the confirmation that `description` was written to `file`.
pub(crate) fn render_confirmation(description: &str, file: &Path, is_overwrite: bool) -> Block {
    let overwrite_note = if is_overwrite {
        ", in place of the file that was there"
    } else {
        ""
    };
    Block::new_text(format!(
        "Wrote {description} to {}{overwrite_note}.",
        file.display()
    ))
}

/// Returns a file stem from the run's scenario and ID, such as `credit-crisis-ce0f2962d6`.
pub(crate) fn build_file_stem(run: &RunMetadata) -> String {
    let title: String = run
        .result
        .scenario
        .to_lowercase()
        .chars()
        .take(MAX_STEM_TITLE_LENGTH)
        .collect();
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .chain([run.run_id.as_str()])
        .collect::<Vec<_>>()
        .join("-")
}

/// Atomically writes `document` as HTML or Markdown, according to the extension of `path`.
pub(crate) fn write_document(
    path: &Path,
    document: &Document,
    overwrite: bool,
) -> Result<(), Error> {
    write_atomically(
        path,
        document.render_as(DocumentFormat::from_path(path)?),
        overwrite,
    )
}
