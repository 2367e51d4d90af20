//! Red-team reports: their storage and submission for review.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::hash_json,
    error::{Error, RefusalKind},
};
use adam_governance::audit::PendingAuditEntry;
use adam_simulation::regimes::comparison::ModelComparison;
use adam_storage::store::Store;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::CommandContext,
    services::{
        approvals::{ApprovalRequest, find_approval_request},
        risk_model::registry::{RiskModelVersion, find_risk_version},
        transaction::{get_actor, run_transaction},
    },
    store_keys,
    views::proposal::ReviewPage,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RedTeamReport {
    pub id: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
    pub scenario: String,
    pub portfolio: String,
    pub candidate_version: String,
    pub baseline_version: String,
    pub seed: u64,
    pub paths: u64,
    pub budget: f64,
    #[serde(flatten)]
    pub comparison: ModelComparison,
}

impl RedTeamReport {
    pub fn format_title(&self) -> String {
        format!(
            "{} against {}",
            self.candidate_version, self.baseline_version
        )
    }
}

/// The fields of a stored [`RedTeamReport`] that identify what it evaluated.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReportSubject {
    id: String,
    candidate_version: String,
}

/// Returns the IDs of the rejected reports whose candidate has `version`'s model file. An
/// exported and reimported copy has a new number but the same file, so it inherits them.
pub(crate) fn find_rejected_reports(
    store: &Store,
    version: &RiskModelVersion,
) -> Result<Vec<String>, Error> {
    let reports: Vec<ReportSubject> =
        store.scan_records(store_keys::REDTEAM_REPORT_SUBJECTS.scan_all())?;
    let mut rejected_ids = Vec::new();
    for report in reports {
        if find_risk_version(store, &report.candidate_version)?.file == version.file
            && let Some(approval) = find_approval_request(store, &report.id)?
            && approval.decision.is_some_and(|decision| !decision.approved)
        {
            rejected_ids.push(report.id);
        }
    }
    Ok(rejected_ids)
}

/// Stores `report` under a new ID, which it returns, and submits it for review.
pub(crate) fn submit_redteam_report(
    context: &CommandContext,
    mut report: RedTeamReport,
    pages: &[ReviewPage],
) -> Result<String, Error> {
    let title = report.format_title();
    run_transaction(context, |transaction| {
        let number = find_latest_report(&context.engine.store)?
            .and_then(|latest| parse_report_number(&latest.id))
            .unwrap_or(0)
            + 1;
        report.id = format!("r{number}");
        transaction.put_record(
            &store_keys::REDTEAM_REPORTS.build_numbered_key(number),
            &report,
        )?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "redteam.run",
            &report.id,
            format!(
                "{title} on {}: {}",
                report.scenario, report.comparison.verdict
            ),
        ))?;
        let question = format!("the red team's report {}", report.id);
        transaction.submit_approval_request(&ApprovalRequest {
            command: "redteam".to_owned(),
            id: report.id.clone(),
            title: format!("Red team: {title}"),
            question,
            submitter: get_actor(&context.engine),
            pages: pages.to_vec(),
            subject_hash: hash_json(&json!(report)),
            decision: None,
        })
    })?;
    Ok(report.id)
}

pub(crate) fn load_report_approval(
    store: &Store,
    report: &RedTeamReport,
) -> Result<ApprovalRequest, Error> {
    find_approval_request(store, &report.id)?.ok_or_else(|| {
        Error::from_cause(&report.id, "its approval request is missing from the store")
    })
}

pub(crate) fn load_redteam_report(store: &Store, id: &str) -> Result<RedTeamReport, Error> {
    let stored = parse_report_number(id)
        .map(|number| store.get(&store_keys::REDTEAM_REPORTS.build_numbered_key(number)))
        .transpose()?
        .flatten();
    stored.ok_or_else(|| {
        Error::Refused(
            RefusalKind::NotFound,
            Diagnostic::new(format!("there is no report {}", quote_text(id)))
                .with_hint("`redteam list` shows them."),
        )
    })
}

/// Returns up to `max_count` reports numbered below `before`, newest first.
pub(crate) fn list_redteam_reports(
    store: &Store,
    before: Option<u64>,
    max_count: usize,
) -> Result<Vec<RedTeamReport>, Error> {
    store.scan_records(store_keys::REDTEAM_REPORTS.scan_page(before, max_count))
}

pub(crate) fn find_latest_report(store: &Store) -> Result<Option<RedTeamReport>, Error> {
    Ok(list_redteam_reports(store, None, 1)?.pop())
}

fn parse_report_number(id: &str) -> Option<u64> {
    id.trim_start_matches(['r', 'R']).parse().ok()
}
