//! `kg history`: lists a model's versions.

use adam_core::error::Error;
use adam_render::{Block, Table};
use jiff::tz::TimeZone;

use crate::{
    engine::Engine,
    options::InputFile,
    services::model_versions::{ModelHistory, load_editable_history},
};

pub(super) fn execute(
    engine: &Engine,
    model_name: Option<&InputFile>,
) -> Result<ModelHistory, Error> {
    load_editable_history(engine, model_name)
}

pub(super) fn render(history: &ModelHistory) -> Vec<Block> {
    let zone = TimeZone::system();
    let rows = history.versions.iter().rev().map(|version| {
        let role = match Some(version.number) {
            number if number == history.current => "current",
            number if number == history.draft => "draft",
            _ => "",
        };
        let created = zone.to_datetime(version.created);
        [
            version.number.to_string(),
            role.to_owned(),
            created.strftime("%d %b %Y %H:%M").to_string(),
            version.author.clone(),
            version.summary.clone(),
        ]
    });
    let table = Table::new(["Version", "", "When", "By", "What"]).with_rows(rows);
    vec![Block::Table(table)]
}
