//! `audit`: lists, exports and verifies the audit log.

pub mod export;
pub mod list;
pub mod query;
pub mod verify;

use adam_core::error::Error;
use adam_governance::audit::AuditEntry;
use adam_render::Block;
use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    export::{AuditExportArgs, AuditExportOutput},
    list::AuditListArgs,
    verify::{AuditVerifyArgs, AuditVerifyOutput},
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::PageOptions,
    services::output_check::{FileUsage, RECENT_RUNS},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(args_conflicts_with_subcommands = true)]
pub struct AuditArgs {
    #[command(subcommand)]
    pub action: Option<AuditAction>,
    #[command(flatten)]
    #[serde(rename = "listing")]
    pub list_args: AuditListArgs,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AuditAction {
    /// List entries of the audit log, newest first
    List(AuditListArgs),
    /// Write entries to a .jsonl or .csv file, oldest first
    Export(AuditExportArgs),
    /// Check that no entry of the audit log was edited or removed
    Verify(AuditVerifyArgs),
}

impl CommandArgs for AuditArgs {
    fn get_effect(&self) -> CommandEffect {
        match self.action {
            Some(AuditAction::Export(_)) => CommandEffect::Change,
            _ => CommandEffect::Read,
        }
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        if let Some(AuditAction::Export(args)) = &self.action {
            usage.add_outputs([&args.file]);
            usage.results.extend(RECENT_RUNS);
        }
        usage
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match &mut self.action {
            Some(AuditAction::List(listing)) => Some(&mut listing.page),
            None => Some(&mut self.list_args.page),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AuditOutput {
    List(Page<AuditEntry>),
    Export(AuditExportOutput),
    Verify(AuditVerifyOutput),
}

impl CommandOutput for AuditOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::List(page) => page.next_cursor.clone(),
            _ => None,
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: AuditArgs) -> Result<AuditOutput, Error> {
    match args.action.unwrap_or(AuditAction::List(args.list_args)) {
        AuditAction::List(args) => list::execute(context, args).map(AuditOutput::List),
        AuditAction::Export(args) => export::execute(context, args).map(AuditOutput::Export),
        AuditAction::Verify(args) => verify::execute(context, args).map(AuditOutput::Verify),
    }
}

pub(crate) fn render(output: &AuditOutput) -> Vec<Block> {
    match output {
        AuditOutput::List(page) => list::render(page),
        AuditOutput::Export(output) => export::render(output),
        AuditOutput::Verify(output) => verify::render(output),
    }
}
