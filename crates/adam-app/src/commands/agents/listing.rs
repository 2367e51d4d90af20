//! `agents enable`, `disable` and `rollback`: changes to a deployed agent's listing.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::{audit::PendingAuditEntry, proposal::directory::AgentListing};
use adam_render::Block;

use crate::{
    context::CommandContext,
    services::{
        lifecycle::agent_directory::find_agent,
        transaction::{get_actor, run_transaction},
    },
};

pub(super) fn set_enabled(
    context: &CommandContext,
    agent: &str,
    enabled: bool,
) -> Result<AgentListing, Error> {
    let audit_action = if enabled {
        "agent.enabled"
    } else {
        "agent.disabled"
    };
    update_listing(context, agent, audit_action, |listing| {
        Ok(AgentListing { enabled, ..listing })
    })
}

/// Activates `target_version`, or by default the version before the active one.
pub(super) fn roll_back_version(
    context: &CommandContext,
    agent: &str,
    target_version: Option<u64>,
) -> Result<AgentListing, Error> {
    update_listing(context, agent, "agent.rolled_back", |listing| {
        let agent = &listing.agent_id;
        let version = target_version.map_or(listing.version - 1, |version| version as usize);
        if (1..=listing.versions.len()).contains(&version) {
            Ok(AgentListing { version, ..listing })
        } else if target_version.is_none() {
            Err(Diagnostic::new(format!("{agent} has no earlier version"))
                .with_hint("`agents disable` disables the agent."))
        } else {
            Err(Diagnostic::new(format!("{agent} has no version {version}"))
                .with_hint(format!("The latest version is {}.", listing.versions.len())))
        }
    })
}

pub(super) fn render(listing: &AgentListing) -> Vec<Block> {
    vec![Block::new_text(format!(
        "{} is {}, at version {} of {}.",
        listing.agent_id,
        if listing.enabled {
            "in use"
        } else {
            "disabled"
        },
        listing.version,
        listing.versions.len()
    ))]
}

fn update_listing(
    context: &CommandContext,
    agent: &str,
    audit_action: &'static str,
    apply_change: impl Fn(AgentListing) -> Result<AgentListing, Diagnostic>,
) -> Result<AgentListing, Error> {
    run_transaction(context, |transaction| {
        let listing = apply_change(find_agent(&context.engine.store, agent)?)?;
        transaction.put_agent_listing(&listing)?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            audit_action,
            &listing.agent_id,
            format!("version {}", listing.version),
        ))?;
        Ok(listing)
    })
}
