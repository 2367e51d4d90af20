//! `redteam list`: the reports, newest first.

use adam_core::error::Error;
use adam_render::{Block, Table};
use adam_simulation::regimes::comparison::ComparisonVerdict;
use adam_storage::store::Store;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    dispatch::Page,
    options::PageOptions,
    services::risk_model::evaluations::{
        RedTeamReport, list_redteam_reports, load_report_approval,
    },
    views::proposal::format_timestamp,
};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RedTeamReportSummary")]
pub struct ReportSummary {
    pub id: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
    pub scenario: String,
    pub candidate_version: String,
    pub baseline_version: String,
    pub verdict: ComparisonVerdict,
    /// `pending_review`, `approved` or `rejected`.
    pub status: &'static str,
}

pub(super) fn execute(store: &Store, page: PageOptions) -> Result<Page<ReportSummary>, Error> {
    let mut reports = list_redteam_reports(store, page.before, page.get_fetch_count()?)?;
    let next_cursor = page
        .truncate_items(&mut reports)?
        .map(|last| last.id.clone());
    let summarize_report = |report: RedTeamReport| {
        Ok(ReportSummary {
            status: load_report_approval(store, &report)?.get_status(),
            id: report.id,
            created: report.created,
            scenario: report.scenario,
            candidate_version: report.candidate_version,
            baseline_version: report.baseline_version,
            verdict: report.comparison.verdict,
        })
    };
    let items = reports
        .into_iter()
        .map(summarize_report)
        .collect::<Result<_, Error>>()?;
    Ok(Page { items, next_cursor })
}

pub(super) fn render(page: &Page<ReportSummary>) -> Vec<Block> {
    if page.items.is_empty() {
        return vec![Block::new_text(
            "There are no reports. `redteam SCENARIO` creates one.",
        )];
    }
    let rows = page.items.iter().map(|report| {
        [
            report.id.clone(),
            format!("{} : {}", report.candidate_version, report.baseline_version),
            report.scenario.clone(),
            report.verdict.to_string(),
            report.status.to_owned(),
            format_timestamp(report.created),
        ]
    });
    let table = Table::new([
        "ID",
        "Models",
        "Scenario",
        "Verdict",
        "Status",
        "When (UTC)",
    ]);
    let mut blocks = vec![Block::Table(table.with_rows(rows))];
    blocks.extend(page.render_truncation_note("redteam list"));
    blocks
}
