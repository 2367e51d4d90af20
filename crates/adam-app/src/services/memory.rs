//! The state that a conversation carries from one message to the next.
//!
//! Each chat has its own. Scripts share one in the store, which expires after an hour.

use std::{collections::BTreeMap, path::PathBuf, sync::PoisonError};

use adam_core::error::Error;
use adam_storage::{lake::RunId, store::StoreChange};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    engine::{Caller, Engine},
    llm::{ChatExchange, truncate_to_tokens},
    services::{
        consent::FileConsent,
        conversation::{ConversationId, ConversationTurn},
        run_index::find_run,
    },
    store_keys::{self, Timestamped},
};

/// The number of exchanges in the history; a heuristic trading recall against prompt size.
const MAX_EXCHANGES: usize = 8;

const SCRIPT_MEMORY_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// Replaces, in the language model's history, an answer that may quote a file.
pub const WITHHELD_ANSWER: &str = "(The user was shown an answer that is not repeated here.)";

/// Length at which history messages are truncated; a heuristic trading recall against prompt size.
const MAX_HISTORY_MESSAGE_TOKENS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConversationMemory {
    /// What Adam last asked. Only the next message can answer it.
    pub question: Option<PendingQuestion>,
    /// The message and answer pairs sent to a language model as history, oldest first.
    pub exchanges: Vec<ChatExchange>,
    /// The files that the user has named, and that a language model may therefore open.
    pub files: Vec<PathBuf>,
    /// The files whose contents the user has agreed to send to a language model.
    #[serde(default)]
    pub consents: Vec<FileConsent>,
    pub sources: Option<AnswerSources>,
    /// This chat's last run, unaffected by runs from other processes.
    pub run: Option<RunId>,
    /// This chat's conversation, unaffected by other chats.
    #[serde(skip)]
    pub conversation: Option<ConversationId>,
    /// The number of turns that the chat has displayed and not yet stored.
    #[serde(skip)]
    pub pending_turn_count: usize,
    /// The URLs with a password that the chat was given, keyed by the URL without the password.
    #[serde(skip)]
    pub credentialed_urls: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PendingQuestion {
    /// Which of these commands to run, or whether to run the only one.
    Choose(Vec<Vec<String>>),
    Draft,
    /// Whether to give this consent, and then answer `sentence` again.
    #[serde(rename = "Share")]
    Consent {
        consent: FileConsent,
        sentence: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FigureSource {
    pub figure: String,
    pub label: String,
    pub source: String,
}

/// The sources of the last answer's figures, stored as the JSON array `[latest_run, figures]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct AnswerSources {
    /// The newest run at the time of the answer.
    pub latest_run: Option<RunId>,
    pub figures: Vec<FigureSource>,
}

impl Serialize for AnswerSources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.latest_run, &self.figures).serialize(serializer)
    }
}

impl ConversationMemory {
    pub fn add_exchange(&mut self, message: &str, answer: &str) {
        let truncate_text = |text| truncate_to_tokens(text, MAX_HISTORY_MESSAGE_TOKENS);
        self.exchanges.push(ChatExchange {
            question: truncate_text(message),
            answer: truncate_text(answer),
        });
        self.exchanges
            .drain(..self.exchanges.len().saturating_sub(MAX_EXCHANGES));
    }
}

/// Applies `update` to the conversation memory and persists any change.
pub(crate) fn with_memory<T>(
    engine: &Engine,
    update: impl FnOnce(&mut ConversationMemory) -> T,
) -> Result<T, Error> {
    if engine.caller != Caller::Script {
        return Ok(update(
            &mut engine.memory.lock().unwrap_or_else(PoisonError::into_inner),
        ));
    }
    let now = Timestamp::now();
    let stored = engine.store.get(&store_keys::SCRIPT_MEMORY)?;
    let previous = stored
        .filter(|stored| now.duration_since(stored.time) < SCRIPT_MEMORY_LIFETIME)
        .map(|stored| stored.value)
        .unwrap_or_default();
    let mut memory = previous.clone();
    let result = update(&mut memory);
    if memory != previous {
        engine.store.commit_changes(vec![StoreChange::put_record(
            &store_keys::SCRIPT_MEMORY,
            &Timestamped {
                time: now,
                value: memory,
            },
        )?])?;
    }
    Ok(result)
}

/// Replaces the chat's memory with one built from `turns`. Only the user's messages are
/// restored, because it is unknown which files a stored answer quotes.
pub fn restore_memory(engine: &Engine, turns: &[ConversationTurn]) -> Result<(), Error> {
    let mut memory = ConversationMemory::default();
    let messages = turns.iter().filter_map(|turn| match turn {
        ConversationTurn::User(message) => Some(message),
        ConversationTurn::Adam(_) => None,
    });
    for message in Vec::from_iter(messages.rev().take(MAX_EXCHANGES))
        .into_iter()
        .rev()
    {
        memory.add_exchange(message, WITHHELD_ANSWER);
    }
    with_memory(engine, |current| {
        *current = ConversationMemory {
            pending_turn_count: current.pending_turn_count,
            ..memory
        }
    })
}

pub(crate) fn find_session_last_run(engine: &Engine) -> Result<RunId, Error> {
    with_memory(engine, |memory| memory.run.clone())?
        .map_or_else(|| find_run(&engine.store, "last"), Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_exchanges_and_sources_as_arrays() {
        let stored = concat!(
            r#"{"question":null,"exchanges":[["hello","hi"]],"files":[],"consents":[],"#,
            r#""sources":["0123456789",[{"figure":"1","label":"a","source":"b"}]],"run":null}"#
        );
        let memory: ConversationMemory = serde_json::from_str(stored).unwrap();
        assert_eq!(memory.exchanges[0].answer, "hi");
        assert_eq!(serde_json::to_string(&memory).unwrap(), stored);
    }
}
