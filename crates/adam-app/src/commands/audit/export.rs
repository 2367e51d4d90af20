//! `audit export`: writes audit entries to a JSON Lines or CSV file, oldest first.

use std::path::{Path, PathBuf};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
};
use adam_governance::audit::AuditEntry;
use adam_import::files::expand_home;
use adam_render::{Block, format::format_thousands, sheet::escape_formula};
use adam_storage::workspace::write_atomically;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::query::{AuditFilterOptions, query_audit_entries};
use crate::{context::CommandContext, options::OutputFile};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AuditExportArgs {
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: OutputFile,
    #[command(flatten)]
    pub filter: AuditFilterOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditExportOutput {
    pub file: PathBuf,
    #[serde(rename = "entries")]
    pub entry_count: usize,
}

pub(super) fn execute(
    context: &CommandContext,
    args: AuditExportArgs,
) -> Result<AuditExportOutput, Error> {
    let file = expand_home(args.file.0);
    let format = ExportFormat::from_path(&file)?;
    if format == ExportFormat::Csv || args.filter != AuditFilterOptions::default() {
        context.emit_notice(Block::new_dim_text(
            "Only an unfiltered JSON Lines export can be verified.",
        ));
    }
    let mut entries = query_audit_entries(context, args.filter, None, usize::MAX)?;
    entries.reverse();
    let text = match format {
        ExportFormat::Csv => format_csv(&entries),
        ExportFormat::JsonLines => format_json_lines(&entries),
    };
    let text =
        text.map_err(|cause| Error::from_cause("cannot serialize the audit entries", cause))?;
    write_atomically(&file, &text, true)?;
    Ok(AuditExportOutput {
        file,
        entry_count: entries.len(),
    })
}

pub(super) fn render(output: &AuditExportOutput) -> Vec<Block> {
    let count = match output.entry_count {
        1 => "1 entry".to_owned(),
        count => format!("{} entries", format_thousands(count as u64)),
    };
    vec![Block::new_text(format!(
        "Wrote {count} to {}.",
        output.file.display()
    ))]
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ExportFormat {
    Csv,
    JsonLines,
}

impl ExportFormat {
    fn from_path(path: &Path) -> Result<Self, Diagnostic> {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("csv") => Ok(Self::Csv),
            Some(extension) if extension.eq_ignore_ascii_case("jsonl") => Ok(Self::JsonLines),
            _ => Err(SourceLocation::from_file(&path.display().to_string())
                .build_diagnostic("the file extension is not a supported export format")
                .with_hint("Use the extension .jsonl or .csv.")),
        }
    }
}

fn format_json_lines(entries: &[AuditEntry]) -> Result<String, Box<dyn std::error::Error>> {
    entries
        .iter()
        .map(|entry| Ok(serde_json::to_string(entry)? + "\n"))
        .collect()
}

fn format_csv(entries: &[AuditEntry]) -> Result<String, Box<dyn std::error::Error>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for entry in entries {
        writer.serialize(AuditEntry {
            actor: escape_formula(&entry.actor).into_owned(),
            subject: escape_formula(&entry.subject).into_owned(),
            detail: escape_formula(&entry.detail).into_owned(),
            ..entry.clone()
        })?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
