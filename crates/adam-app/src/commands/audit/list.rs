//! `audit list`: one page of the audit log, newest first.

use adam_core::{digest::abbreviate_hash, error::Error};
use adam_governance::audit::AuditEntry;
use adam_render::{Block, Table};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::query::{AuditFilterOptions, query_audit_entries};
use crate::{
    context::CommandContext,
    dispatch::Page,
    options::PageOptions,
    services::consent::can_see_user_data,
    views::{cell::truncate_cell, proposal::format_timestamp},
};

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AuditListArgs {
    #[command(flatten)]
    pub filter: AuditFilterOptions,
    #[command(flatten)]
    pub page: PageOptions,
}

pub(super) fn execute(
    context: &CommandContext,
    args: AuditListArgs,
) -> Result<Page<AuditEntry>, Error> {
    let AuditListArgs { filter, page } = args;
    let mut items = query_audit_entries(context, filter, page.before, page.get_fetch_count()?)?;
    let next_cursor = page
        .truncate_items(&mut items)?
        .map(|entry| entry.number.to_string());
    if !can_see_user_data(context) {
        items = items
            .into_iter()
            .map(AuditEntry::redact_user_data)
            .collect();
    }
    Ok(Page { items, next_cursor })
}

pub(super) fn render(page: &Page<AuditEntry>) -> Vec<Block> {
    let mut blocks = vec![if page.items.is_empty() {
        Block::new_text("No audit entries match.")
    } else {
        Block::Table(
            Table::new(["", "When (UTC)", "Actor", "Action", "Subject", "Detail"])
                .with_rows(page.items.iter().map(format_row)),
        )
    }];
    blocks.extend(page.render_truncation_note("audit"));
    blocks
}

fn format_row(entry: &AuditEntry) -> [String; 6] {
    let subject = if entry.subject.parse::<Uuid>().is_ok() {
        abbreviate_hash(&entry.subject)
    } else {
        &entry.subject
    };
    let self_approval_note = if entry.self_approval {
        " (self-approval)"
    } else {
        ""
    };
    [
        entry.number.to_string(),
        format_timestamp(entry.time),
        entry.actor.clone(),
        format!("{}{self_approval_note}", entry.action),
        subject.to_owned(),
        truncate_cell(&entry.detail),
    ]
}
