//! The provenance that an auditor needs to reproduce a run.

use adam_core::digest::compute_sha256;
use adam_render::{
    Block, Table,
    format::{format_count, format_date, format_thousands, get_file_name},
    sheet::SheetCell,
};
use adam_simulation::wsm::ALGORITHM_VERSION;
use adam_storage::lake::{RunMetadata, ScenarioInput};
use jiff::tz::TimeZone;
use serde::Serialize;

pub(crate) struct ProvenanceRow {
    pub label: &'static str,
    pub value: SheetCell,
}

impl ProvenanceRow {
    pub fn new(label: &'static str, value: impl Into<SheetCell>) -> Self {
        Self {
            label,
            value: value.into(),
        }
    }
}

/// Returns the run's provenance as labelled cells. A text input is hashed as its file; a table or
/// portfolio is hashed as its parsed contents.
pub(crate) fn build_provenance(metadata: &RunMetadata) -> Vec<ProvenanceRow> {
    fn format_parsed_hash(input: &impl Serialize) -> String {
        format!(
            "SHA-256 as read: {}",
            compute_sha256(serde_json::to_vec(input).unwrap_or_default())
        )
    }
    let run = &metadata.result;
    let inputs = &metadata.inputs;
    let describe_source = |name: &str, text: &str| {
        format!(
            "{} \nSHA-256: {}",
            get_file_name(name),
            compute_sha256(text)
        )
    };
    let scenarios = inputs.scenarios.iter().map(|input| match input {
        ScenarioInput::Bssds { source, .. } => describe_source(&source.name, &source.text),
        ScenarioInput::Table(table) => {
            format!(
                "{} \n{}",
                get_file_name(&table.file),
                format_parsed_hash(&table.columns)
            )
        }
    });
    let history = inputs.start.iter().map(|start| {
        format!(
            "{} as of {} \n{}",
            format_count(start.levels.len() as u64, "starting level"),
            format_date(start.date.into()),
            format_parsed_hash(start)
        )
    });
    let holdings = &inputs.portfolio.holdings;
    let portfolio = format!(
        "{}, {} \n{}",
        get_file_name(&inputs.portfolio.name),
        format_count(holdings.len() as u64, "holding"),
        format_parsed_hash(holdings)
    );
    let created = TimeZone::UTC.to_datetime(metadata.created);
    let program = format!(
        "Adam {}, with version {} of the simulator's algorithm",
        metadata.program, metadata.algorithm
    );
    let mut rows = vec![
        ProvenanceRow::new("Run", metadata.run_id.as_str()),
        ProvenanceRow::new("Made (UTC)", SheetCell::Date(created)),
        ProvenanceRow::new("Paths", SheetCell::Count(run.path_count)),
        // Excel keeps fifteen digits of a number, and a seed may have twenty.
        ProvenanceRow::new("Seed", run.seed.to_string()),
        ProvenanceRow::new("Digest", run.digest.as_str()),
        ProvenanceRow::new("Program", program),
    ];
    rows.extend(scenarios.map(|scenario| ProvenanceRow::new("Scenario", scenario)));
    rows.push(ProvenanceRow::new(
        "World",
        describe_source(&inputs.world.name, &inputs.world.text),
    ));
    rows.extend(history.map(|history| ProvenanceRow::new("History", history)));
    rows.push(ProvenanceRow::new("Portfolio", portfolio));
    rows
}

pub(crate) fn render_reproduction(metadata: &RunMetadata) -> Vec<Block> {
    let rows = build_provenance(metadata)
        .into_iter()
        .map(|ProvenanceRow { label, value }| {
            let value = match value {
                SheetCell::Date(time) => format_date(time),
                SheetCell::Count(count) => format_thousands(count),
                other => other.to_text().unwrap_or_default(),
            };
            [label.to_owned(), value]
        });
    let version_warning = (metadata.algorithm != ALGORITHM_VERSION).then(|| {
        Block::new_warning(format!(
            "Adam {} wrote this report from the run's stored results. Its simulator is version \
             {ALGORITHM_VERSION}, so a replay needs Adam {}.",
            env!("CARGO_PKG_VERSION"),
            metadata.program
        ))
    });
    let id = &metadata.run_id;
    let mut blocks = vec![
        Block::Table(Table::new(["", ""]).with_rows(rows)),
        Block::new_text(
            "The same inputs and seed give the same digest. The first command checks that, and \
             the second packs every input for another machine.",
        ),
        Block::Verbatim(format!("adam replay {id}\nadam bundle {id} {id}.adam")),
    ];
    blocks.extend(version_warning);
    blocks
}
