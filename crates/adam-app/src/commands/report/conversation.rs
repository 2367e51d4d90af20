//! A conversation as a document, with each message as the heading of its answer.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{
    Block, Document, DocumentSection,
    format::{format_count, format_date},
    layout::truncate_to_width,
};
use jiff::tz::TimeZone;

use crate::{
    context::CommandContext,
    engine::Caller,
    services::conversation::{
        ConversationTurn, find_conversation_by_number, load_active_conversation, load_turns,
    },
    views::report::RenderedReport,
};

/// Charts drawn without `--full`. Each adds about 20 kB, several times the text of an answer.
const MAX_CHARTS: usize = 30;

/// Builds the report on conversation `number`, or on the active conversation if it is `None`.
pub(super) fn build_conversation_report(
    context: &CommandContext,
    number: Option<usize>,
    is_full: bool,
) -> Result<RenderedReport, Error> {
    let build_empty_error = || {
        Diagnostic::new("there is no conversation to save")
            .with_hint("`adam` opens the chat, and /resume there lists earlier ones.")
    };
    let active = load_active_conversation(&context.engine, context)?;
    let conversation = match number {
        Some(number) => find_conversation_by_number(&context.engine, number)?,
        None => active.clone().ok_or_else(build_empty_error)?,
    };
    let turns = load_turns(&context.engine, &conversation.id)?;
    let mut exchanges: Vec<&[ConversationTurn]> = turns
        .chunk_by(|_, next| matches!(next, ConversationTurn::Adam(_)))
        .collect();
    // The last message is the request for this report.
    if context.engine.caller == Caller::Chat
        && active.is_some_and(|active| active.id == conversation.id)
    {
        exchanges.pop();
    }
    if exchanges.is_empty() {
        return Err(build_empty_error().into());
    }
    let start_time = TimeZone::system().to_datetime(conversation.started_at);
    let detail = format!(
        "Begun {} · {}",
        format_date(start_time),
        format_count(exchanges.len() as u64, "message")
    );
    let mut document = Document {
        sections: exchanges.into_iter().map(render_exchange).collect(),
        ..Document::new("A conversation with Adam", detail)
    };
    if !is_full && document.retain_last_charts(MAX_CHARTS) > 0 {
        let note = format!("Only the last {MAX_CHARTS} charts are drawn; --full draws them all.");
        document.detail += &format!(" · {note}");
        context.emit_notice(Block::new_dim_text(note));
    }
    Ok(RenderedReport {
        name: format!("conversation-{}", start_time.strftime("%Y-%m-%d-%H%M")),
        subject: "the conversation".to_owned(),
        document,
    })
}

/// Returns the heading and blocks of one exchange. A message too long for the heading is repeated
/// in full below it.
fn render_exchange(turns: &[ConversationTurn]) -> DocumentSection {
    let mut title = "Adam".to_owned();
    let mut blocks = Vec::new();
    for turn in turns {
        match turn {
            ConversationTurn::User(message) => {
                let line = truncate_to_width(message, 120);
                blocks.extend((line != *message).then(|| Block::Verbatim(message.clone())));
                title = format!("› {line}");
            }
            ConversationTurn::Adam(answer) => blocks.extend_from_slice(answer),
        }
    }
    DocumentSection { title, blocks }
}
