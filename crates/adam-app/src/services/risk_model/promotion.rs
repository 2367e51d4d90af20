//! Makes a version current. Approval and rollback both pass the same red-team check.

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
};
use adam_governance::audit::PendingAuditEntry;
use adam_render::format::format_list;
use adam_storage::store::Store;

use crate::{
    services::{
        risk_model::{
            evaluations::find_rejected_reports,
            registry::{RiskModelVersion, find_risk_version},
        },
        transaction::{Transaction, get_actor},
    },
    store_keys,
};

/// Returns the reason that making the version `id` current requires an override, if it does.
pub(crate) fn find_version_objection(store: &Store, id: &str) -> Result<Option<String>, Error> {
    find_objection(store, &find_risk_version(store, id)?)
}

fn find_objection(store: &Store, version: &RiskModelVersion) -> Result<Option<String>, Error> {
    let rejected_ids = find_rejected_reports(store, version)?;
    Ok(format_objection(&version.format_id(), &rejected_ids))
}

/// States which red-team reports on a version were rejected, unless none was.
pub(crate) fn format_objection(version_id: &str, rejected_ids: &[String]) -> Option<String> {
    let subject = match rejected_ids {
        [] => return None,
        [id] => format!("report {id} was"),
        ids => format!("reports {} were", format_list(ids, usize::MAX)),
    };
    Some(format!("{version_id}'s red-team {subject} rejected"))
}

impl Transaction<'_> {
    /// Appends `version` to its world's `promotion_history`. If a red-team report on it was
    /// rejected, this requires an `override_reason`, which is audited.
    pub(crate) fn promote_version(
        &mut self,
        version: &RiskModelVersion,
        mut promotion_history: Vec<u64>,
        override_reason: Option<&str>,
    ) -> Result<(), Error> {
        match (
            find_objection(&self.context.engine.store, version)?,
            override_reason,
        ) {
            (None, None) => {}
            (Some(objection), Some(reason)) => self.append_audit_entry(PendingAuditEntry::new(
                get_actor(&self.context.engine),
                "model.overridden",
                version.format_id(),
                format!("{objection}; override: {reason}"),
            ))?,
            (Some(objection), None) => {
                let diagnostic = Diagnostic::new(objection).with_hint(
                    "To make it current anyway, repeat the command with `--override --reason \
                     TEXT`. The override is recorded in the audit log.",
                );
                return Err(Error::Refused(RefusalKind::Conflict, diagnostic));
            }
            (None, Some(_)) => {
                let id = version.format_id();
                let diagnostic = Diagnostic::new(format!(
                    "--override does not apply: {id} has no rejected red-team report"
                ));
                return Err(diagnostic.with_hint("Omit it.").into());
            }
        }
        promotion_history.push(version.number);
        self.put_record(
            &store_keys::PROMOTION_HISTORIES.build_key(&version.world),
            &promotion_history,
        )
    }
}
