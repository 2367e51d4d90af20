//! `model approve`, `reject` and `rollback`: change the status of a version.

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_governance::audit::PendingAuditEntry;
use adam_render::Block;
use adam_storage::store::Store;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::summary::{RiskModelSummary, summarize_version};
use crate::{
    context::CommandContext,
    options::DecisionArgs,
    services::{
        approvals::decide_approval_request,
        risk_model::registry::{
            RiskModelVersion, find_risk_version, get_risk_version_status, list_risk_versions,
            load_promotion_history, load_risk_model,
        },
        transaction::{get_actor, run_transaction},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ModelApproveArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub decision: DecisionArgs,
    /// Approve it despite a rejected red-team report; needs --reason, and is audited
    #[arg(long = "override")]
    #[serde(default, rename = "override")]
    pub is_override: bool,
}

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ModelRollbackArgs {
    /// [default: the one before]
    #[arg(value_name = "VERSION")]
    pub version: Option<String>,
    /// Roll back despite a rejected red-team report; needs --reason, and is audited
    #[arg(long = "override")]
    #[serde(default, rename = "override")]
    pub is_override: bool,
    /// The justification for --override
    #[arg(long, value_name = "TEXT", requires = "is_override")]
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct StatusChange {
    pub summary: RiskModelSummary,
    #[serde(skip)]
    kind: StatusChangeKind,
}

#[derive(Debug)]
enum StatusChangeKind {
    Approved,
    Rejected,
    RolledBack,
}

pub(super) fn approve_version(
    context: &CommandContext,
    args: &ModelApproveArgs,
) -> Result<StatusChange, Error> {
    let store = &context.engine.store;
    let override_reason = parse_override(args.is_override, args.decision.reason.as_deref())?;
    let version = find_risk_version(store, &args.decision.id)?;
    // A version whose file is damaged must not become current.
    load_risk_model(&context.engine.workspace, &version)?;
    let decision = DecisionArgs {
        id: version.format_id(),
        ..args.decision.clone()
    };
    decide_approval_request(
        context,
        "model",
        "model.approved",
        &decision,
        true,
        |transaction, _| {
            let promotion_history = load_promotion_history(store, &version.world)?;
            transaction.promote_version(&version, promotion_history, override_reason)
        },
    )?;
    Ok(StatusChange {
        summary: summarize_version(store, version)?,
        kind: StatusChangeKind::Approved,
    })
}

pub(super) fn reject_version(
    context: &CommandContext,
    args: &DecisionArgs,
) -> Result<StatusChange, Error> {
    let store = &context.engine.store;
    let version = find_risk_version(store, &args.id)?;
    let decision = DecisionArgs {
        id: version.format_id(),
        ..args.clone()
    };
    decide_approval_request(
        context,
        "model",
        "model.rejected",
        &decision,
        false,
        |_, _| Ok(()),
    )?;
    Ok(StatusChange {
        summary: summarize_version(store, version)?,
        kind: StatusChangeKind::Rejected,
    })
}

pub(super) fn roll_back_version(
    context: &CommandContext,
    args: &ModelRollbackArgs,
) -> Result<StatusChange, Error> {
    let store = &context.engine.store;
    let override_reason = parse_override(args.is_override, args.reason.as_deref())?;
    let version = run_transaction(context, |transaction| {
        let version = match &args.version {
            Some(name) => find_approved_version(store, name)?,
            None => find_previous_version(store)?,
        };
        let mut promotion_history = load_promotion_history(store, &version.world)?;
        let index = promotion_history
            .iter()
            .position(|&number| number == version.number);
        promotion_history.truncate(index.unwrap_or(promotion_history.len()));
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "model.rolled_back",
            version.format_id(),
            "",
        ))?;
        transaction.promote_version(&version, promotion_history, override_reason)?;
        Ok(version)
    })?;
    Ok(StatusChange {
        summary: summarize_version(store, version)?,
        kind: StatusChangeKind::RolledBack,
    })
}

pub(super) fn render(change: &StatusChange) -> Vec<Block> {
    let status = match change.kind {
        StatusChangeKind::Approved => "now the current risk model",
        StatusChangeKind::Rejected => "rejected",
        StatusChangeKind::RolledBack => "the current risk model again",
    };
    let id = &change.summary.id;
    vec![Block::new_text(format!("{id} is {status}."))]
}

/// Returns the override reason, or `None` without `--override`. With it, `--reason` must not be
/// blank.
fn parse_override(is_override: bool, reason: Option<&str>) -> Result<Option<&str>, Diagnostic> {
    match reason.map(str::trim).unwrap_or_default() {
        _ if !is_override => Ok(None),
        "" => Err(Diagnostic::new("--override requires --reason")
            .with_hint("State why the rejected red-team report does not apply.")),
        reason => limits::DESCRIPTION_BYTES
            .check_amount(reason.len() as u64)
            .map(|()| Some(reason)),
    }
}

fn find_approved_version(store: &Store, name: &str) -> Result<RiskModelVersion, Error> {
    let version = find_risk_version(store, name)?;
    if ["pending_review", "rejected"].contains(&get_risk_version_status(store, &version)?) {
        return Err(
            Diagnostic::new(format!("{} has never been approved", version.format_id())).into(),
        );
    }
    Ok(version)
}

/// Returns the predecessor of the newest version that is current in any world.
fn find_previous_version(store: &Store) -> Result<RiskModelVersion, Error> {
    for version in list_risk_versions(store)?.iter().rev() {
        if let [.., previous, current] = load_promotion_history(store, &version.world)?[..]
            && current == version.number
        {
            return find_risk_version(store, &previous.to_string());
        }
    }
    Err(
        Diagnostic::new("there is no earlier current version to roll back to")
            .with_hint("`model list` shows them.")
            .into(),
    )
}
