//! The report of a red-team evaluation.

use adam_core::error::Error;
use adam_render::{Block, Document, Table};
use adam_storage::store::Store;

use crate::{
    services::risk_model::evaluations::{load_redteam_report, load_report_approval},
    views::{proposal::format_timestamp, report::RenderedReport},
};

/// Builds a document of the pages under review, with their sign-off status.
pub(super) fn build_evaluation_report(store: &Store, id: &str) -> Result<RenderedReport, Error> {
    let report = load_redteam_report(store, id)?;
    let approval = load_report_approval(store, &report)?;
    let status_block = match approval.decision {
        None => Block::new_warning("No reviewer has signed this off."),
        Some(_) => Block::new_text(approval.describe_status()),
    };
    let record = [
        ("Evaluation", report.id.clone()),
        ("Made", format_timestamp(report.created) + " UTC"),
        ("Submitted by", approval.submitter.to_string()),
        ("SHA-256", approval.compute_hash()),
    ];
    let record =
        Table::new(["", ""]).with_rows(record.map(|(label, value)| [label.to_owned(), value]));
    let mut pages = approval.pages.into_iter();
    let mut result_blocks = pages
        .next()
        .unwrap_or_default()
        .blocks
        .into_iter()
        .peekable();
    let document = match result_blocks.next_if(|block| matches!(block, Block::Heading { .. })) {
        Some(Block::Heading { title, detail }) => Document::new(title, detail),
        _ => Document::new(approval.title, ""),
    };
    let document = document
        .with_kind("Model evaluation")
        .with_section("Findings", result_blocks)
        .with_section("Sign-off", [status_block, Block::Table(record)]);
    Ok(RenderedReport {
        name: format!("redteam-{}", report.id),
        subject: format!("the red team's evaluation {}", report.id),
        document: pages
            .fold(document, |document, page| {
                document.with_section(page.title, page.blocks)
            })
            .truncate_content(),
    })
}
