//! Persists conversations in the store, so that they can be resumed after a restart.

use std::{thread, time::Duration};

use adam_core::{diagnostic::Diagnostic, error::Error, progress::Progress};
use adam_investigation::subject::redact_passwords;
use adam_render::Block;
use adam_storage::store::{Store, StoreChange};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{engine::Engine, services::memory::with_memory, store_keys};

/// The length at which a conversation's title is truncated: one terminal line.
const MAX_TITLE_CHARS: usize = 80;

/// How often to check whether the chat has stored its pending turns; a heuristic.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A conversation's key, which sorts by start time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationId(String);

impl ConversationId {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conversation {
    pub id: ConversationId,
    #[serde(rename = "began")]
    pub started_at: Timestamp,
    /// The start of its first message.
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ConversationTurn {
    User(String),
    Adam(Vec<Block>),
}

/// Returns a key that sorts by time, with a random suffix to avoid collisions between processes.
fn generate_time_key() -> String {
    format!(
        "{:020}-{:04x}",
        Timestamp::now().as_nanosecond(),
        fastrand::u16(..)
    )
}

/// Returns the ID of the conversation that a chat last used.
pub fn get_current_conversation(engine: &Engine) -> Result<Option<ConversationId>, Error> {
    engine.store.get(&store_keys::CURRENT_CONVERSATION)
}

pub fn set_current_conversation(engine: &Engine, id: Option<&ConversationId>) -> Result<(), Error> {
    let key = &store_keys::CURRENT_CONVERSATION;
    let change = match id {
        Some(id) => StoreChange::put_record(key, id)?,
        None => StoreChange::remove_record(key),
    };
    engine.store.commit_changes(vec![change]).map(drop)
}

/// Returns at most `limit` conversations, newest first.
pub fn list_conversations(engine: &Engine, limit: usize) -> Result<Vec<Conversation>, Error> {
    engine
        .store
        .scan_records(store_keys::CONVERSATIONS.scan_descending(limit))
}

pub fn load_turns(engine: &Engine, id: &ConversationId) -> Result<Vec<ConversationTurn>, Error> {
    engine
        .store
        .scan_records(store_keys::build_turn_prefix(id).scan_all())
}

/// Returns at most `limit` user messages from all conversations, newest first.
pub fn load_input_history(engine: &Engine, limit: usize) -> Result<Vec<String>, Error> {
    engine
        .store
        .scan_records(store_keys::INPUT_HISTORY.scan_descending(limit))
}

/// Returns the conversation at the 1-based position `number` in the list, newest first.
pub fn find_conversation_by_number(engine: &Engine, number: usize) -> Result<Conversation, Error> {
    let conversations = list_conversations(engine, number)?;
    let conversation = number
        .checked_sub(1)
        .and_then(|index| conversations.into_iter().nth(index));
    conversation.ok_or_else(|| {
        Diagnostic::new(format!("there is no conversation {number}"))
            .with_hint("/resume lists them in the chat.")
            .into()
    })
}

/// Waits until all pending turns are stored, then returns this chat's conversation, or else the
/// one that a chat last used.
pub(crate) fn load_active_conversation(
    engine: &Engine,
    progress: &dyn Progress,
) -> Result<Option<Conversation>, Error> {
    while with_memory(engine, |memory| memory.pending_turn_count)? > 0 {
        progress.report_progress(0.0)?;
        thread::sleep(POLL_INTERVAL);
    }
    let id = match with_memory(engine, |memory| memory.conversation.clone())? {
        None => get_current_conversation(engine)?,
        active_id => active_id,
    };
    id.map_or(Ok(None), |id| {
        engine
            .store
            .get(&store_keys::CONVERSATIONS.build_key(id.as_str()))
    })
}

/// Counts a turn as pending until [`record_turn`] is called for it.
pub fn reserve_turn(engine: &Engine) {
    // A chat's state is in process memory, so `with_memory` cannot fail.
    with_memory(engine, |memory| memory.pending_turn_count += 1).ok();
}

/// Appends `turn` to the conversation `id`, or starts a conversation if `id` is `None`.
pub fn record_turn(
    engine: &Engine,
    id: Option<&ConversationId>,
    turn: &ConversationTurn,
) -> Result<ConversationId, Error> {
    let recorded = store_turn(&engine.store, id, turn);
    with_memory(engine, |memory| {
        memory.pending_turn_count = memory.pending_turn_count.saturating_sub(1);
        memory.conversation = recorded.as_ref().ok().or(id).cloned();
    })?;
    recorded
}

fn store_turn(
    store: &Store,
    id: Option<&ConversationId>,
    turn: &ConversationTurn,
) -> Result<ConversationId, Error> {
    let key = generate_time_key();
    let turn = &match turn {
        ConversationTurn::User(text) => ConversationTurn::User(redact_passwords(text)),
        ConversationTurn::Adam(_) => turn.clone(),
    };
    let conversation_id = id.cloned().unwrap_or_else(|| ConversationId(key.clone()));
    let mut changes = vec![
        StoreChange::put_record(
            &store_keys::build_turn_prefix(&conversation_id).build_key(&key),
            turn,
        )?,
        StoreChange::put_record(&store_keys::CURRENT_CONVERSATION, &conversation_id)?,
    ];
    let user_text = if let ConversationTurn::User(text) = turn {
        text.as_str()
    } else {
        ""
    };
    if !user_text.is_empty() {
        changes.push(StoreChange::put_record(
            &store_keys::INPUT_HISTORY.build_key(&key),
            &user_text.to_owned(),
        )?);
    }
    if id.is_none() {
        let title = user_text
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(MAX_TITLE_CHARS)
            .collect();
        changes.push(StoreChange::put_record(
            &store_keys::CONVERSATIONS.build_key(&key),
            &Conversation {
                id: conversation_id.clone(),
                started_at: Timestamp::now(),
                title,
            },
        )?);
    }
    store.commit_changes(changes).map(|_| conversation_id)
}
