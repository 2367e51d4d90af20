//! The report of an investigation and its actions.

use adam_core::error::Error;
use adam_render::{Block, Document};
use adam_storage::store::Store;

use crate::{
    services::{
        approvals::find_approval_request,
        incidents::{actions::ACTIONS, investigations::INVESTIGATIONS},
    },
    views::{incident, proposal::format_timestamp, report::RenderedReport},
};

pub(super) fn build_investigation_report(store: &Store, id: &str) -> Result<RenderedReport, Error> {
    let record = INVESTIGATIONS.find_record(store, id)?;
    let document = if record.has_failed() {
        Document::new(format!("Investigation {} failed", record.id), "")
            .with_section("Summary", [Block::new_warning(&record.summary)])
    } else {
        incident::build_document(&record.id, &record.subject, &record.findings)
    };
    let creation_note = Block::new_text(format!(
        "It was created at {} UTC. These are its queries, and the steps of its agents.",
        format_timestamp(record.created)
    ));
    Ok(RenderedReport {
        name: format!("investigation-{}", record.id),
        subject: format!("investigation {}", record.id),
        document: document
            .with_section("Actions", render_action_history(store, &record.id)?)
            .with_section(
                "Methodology",
                [vec![creation_note], incident::render_methodology(&record)].concat(),
            )
            .truncate_content(),
    })
}

/// Renders the outcome and reviewer of each action proposed from `investigation`.
fn render_action_history(store: &Store, investigation: &str) -> Result<Vec<Block>, Error> {
    let records = ACTIONS.list_newest(store, usize::MAX)?;
    let mut blocks = Vec::new();
    for record in records
        .iter()
        .rev()
        .filter(|record| record.investigation_id == investigation)
    {
        blocks.push(Block::new_heading(
            &record.title,
            format!("{} · {}", record.id, record.status.get_label()),
        ));
        blocks.extend(record.changes.iter().map(Block::new_text));
        let decided = find_approval_request(store, &record.id)?
            .filter(|approval_request| approval_request.decision.is_some());
        blocks.extend(
            decided.map(|approval_request| Block::new_dim_text(approval_request.describe_status())),
        );
    }
    Ok(blocks)
}
