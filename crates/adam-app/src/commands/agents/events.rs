//! `agents events`: one page of lifecycle events, newest first.

use adam_core::error::Error;
use adam_governance::proposal::event::LifecycleEvent;
use adam_render::{Block, Table};

use crate::{
    context::CommandContext,
    dispatch::Page,
    options::PageOptions,
    services::{consent::can_see_user_data, lifecycle::queue::list_events},
    views::{cell::truncate_cell, proposal::format_timestamp},
};

pub(super) fn execute(
    context: &CommandContext,
    page: PageOptions,
) -> Result<Page<LifecycleEvent>, Error> {
    let mut items = list_events(&context.engine.store, page)?;
    let next_cursor = page
        .truncate_items(&mut items)?
        .map(|event| event.number.to_string());
    if !can_see_user_data(context) {
        items = items
            .into_iter()
            .map(LifecycleEvent::redact_user_data)
            .collect();
    }
    Ok(Page { items, next_cursor })
}

pub(super) fn render(page: &Page<LifecycleEvent>) -> Vec<Block> {
    let format_row = |event: &LifecycleEvent| {
        [
            event.number.to_string(),
            format_timestamp(event.time),
            event.event_type.clone(),
            event.source.clone(),
            truncate_cell(&event.data.to_string()),
        ]
    };
    let mut blocks = vec![if page.items.is_empty() {
        Block::new_text("There are no events.")
    } else {
        Block::Table(
            Table::new(["", "When (UTC)", "Event", "From", "Data"])
                .with_rows(page.items.iter().map(format_row)),
        )
    }];
    blocks.extend(page.render_truncation_note("agents events"));
    blocks
}
