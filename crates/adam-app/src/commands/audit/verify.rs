//! `audit verify`: checks the hash chain of the stored audit log or of an export.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    progress::Progress,
};
use adam_governance::audit::{AuditLogVerifier, VerifiedLog};
use adam_import::files::expand_home;
use adam_render::{Block, format::format_thousands};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::query::BATCH_SIZE;
use crate::{
    context::CommandContext, options::InputFile, services::transaction::load_log_state, store_keys,
};

/// Errors quoted when verification fails; a heuristic that keeps the message readable.
const MAX_REPORTED_ERRORS: usize = 20;

const SHA256_HEX_DIGITS: usize = 64;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AuditVerifyArgs {
    /// An unfiltered JSON Lines export to verify instead of the stored log
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: Option<InputFile>,
    /// A previously saved head hash, which the log must still contain
    #[arg(long, value_name = "HASH")]
    pub head: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditVerifyOutput {
    /// Always true: a broken hash chain is an error.
    pub ok: bool,
    #[serde(rename = "entries")]
    pub entry_count: u64,
    #[serde(rename = "head")]
    pub head_hash: String,
}

pub(super) fn execute(
    context: &CommandContext,
    args: AuditVerifyArgs,
) -> Result<AuditVerifyOutput, Error> {
    if let Some(head) = &args.head
        && (head.len() != SHA256_HEX_DIGITS || hex::decode(head).is_err())
    {
        return Err(Diagnostic::new("--head is not 64 hexadecimal digits")
            .with_hint("Pass the full hash that `audit verify` printed.")
            .into());
    }
    let verifier = AuditLogVerifier::new(args.head.as_deref());
    let log = match args.file {
        Some(file) => verify_log_file(verifier, &expand_home(file.0))?,
        None => verify_stored_log(context, verifier)?,
    };
    Ok(AuditVerifyOutput {
        ok: true,
        entry_count: log.entry_count,
        head_hash: log.head_hash,
    })
}

pub(super) fn render(output: &AuditVerifyOutput) -> Vec<Block> {
    if output.entry_count == 0 {
        return vec![Block::new_text("The audit log is empty.")];
    }
    vec![
        Block::new_text(format!(
            "Hash chain verified through entry {}. The head hash is {}",
            format_thousands(output.entry_count),
            output.head_hash
        )),
        Block::new_dim_text(
            "Save this hash outside the workspace, and pass it to --head to detect a truncated or rewritten log.",
        ),
    ]
}

fn verify_stored_log(
    context: &CommandContext,
    mut verifier: AuditLogVerifier,
) -> Result<VerifiedLog, Error> {
    let stage = context.start_stage("Verifying".to_owned());
    let mut cursor = None;
    // Other processes may be appending, so the scan ends only when the head is the same before
    // and after a partial batch.
    let mut head = load_log_state(&context.engine.store)?.head;
    loop {
        let mut batch = context.engine.store.scan_encoded(
            store_keys::AUDIT_ENTRIES
                .scan_ascending(BATCH_SIZE)
                .with_cursor(cursor.as_ref()),
        )?;
        for record in &batch {
            verifier.verify_entry(
                store_keys::AUDIT_ENTRIES.parse_key_number(&record.key),
                &record.text,
            );
        }
        stage
            .report_progress(batch.len() as f64 / head.entry_count.max(BATCH_SIZE as u64) as f64)?;
        let is_head_unchanged =
            std::mem::replace(&mut head, load_log_state(&context.engine.store)?.head) == head;
        if batch.len() < BATCH_SIZE && is_head_unchanged {
            return verifier
                .finish_verification(Some(&head))
                .map_err(build_chain_error);
        }
        cursor = batch.pop().map(|record| record.key).or(cursor);
    }
}

fn verify_log_file(mut verifier: AuditLogVerifier, path: &Path) -> Result<VerifiedLog, Error> {
    let to_read_error = |cause| {
        SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic(format!("the file cannot be read: {cause}"))
    };
    for (index, line) in BufReader::new(File::open(path).map_err(to_read_error)?)
        .lines()
        .enumerate()
    {
        match line
            .map_err(to_read_error)?
            .trim_start_matches('\u{feff}')
            .trim()
        {
            "" => {}
            json if index == 0 && !json.contains("\"traceId\":") => {
                return Err(SourceLocation::from_file(&path.display().to_string())
                    .build_diagnostic("this is not an audit log in JSON Lines")
                    .with_hint("`audit export FILE.jsonl` writes one.")
                    .into());
            }
            json => verifier.verify_entry(None, json),
        }
    }
    verifier
        .finish_verification(None)
        .map_err(build_chain_error)
}

fn build_chain_error(diagnostics: Vec<Diagnostic>) -> Error {
    let causes: Vec<String> = diagnostics
        .into_iter()
        .take(MAX_REPORTED_ERRORS)
        .map(|diagnostic| diagnostic.message)
        .collect();
    Error::Failed(
        Diagnostic::new(format!("hash chain verification failed: {}", causes.join("; "))).with_hint(
            "A filtered export also fails verification. Compare the log with a saved, unfiltered export.",
        ),
    )
}
