//! Builds the messages sent to a model and truncates them to its context window, because some
//! servers truncate silently.

use adam_core::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::{
    ChatCompletion, ToolCall,
    reasoning::{DETAILS_FIELD, TEXT_FIELDS},
};

/// A user message and its answer, stored as the JSON array `[question, answer]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ChatExchange {
    pub question: String,
    pub answer: String,
}

impl Serialize for ChatExchange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.question, &self.answer).serialize(serializer)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ChatPrompt {
    pub system: String,
    /// Earlier questions and answers, the oldest first.
    pub history: Vec<ChatExchange>,
    pub tools: Vec<Value>,
    turn: Vec<Value>,
}

/// Returns a conservative token count for `text`; some tokenisers emit one token per digit or
/// punctuation mark.
pub fn estimate_tokens(text: &str) -> usize {
    text.chars()
        .map(estimate_quarter_tokens)
        .sum::<usize>()
        .div_ceil(4)
}

/// Returns the cost of `character` in quarters of a token. The weights are heuristics.
fn estimate_quarter_tokens(character: char) -> usize {
    match character {
        'a'..='z' | ' ' => 1,
        '0'..='9' | '\n' => 4,
        _ if character.is_ascii() => 2,
        _ => 3 * character.len_utf8(),
    }
}

/// Truncates `text` to `max_tokens`, at a line boundary if there is one.
pub fn truncate_to_tokens(text: &str, max_tokens: usize) -> String {
    let mut quarter_tokens = 0;
    let Some((end, _)) = text.char_indices().find(|&(_, character)| {
        quarter_tokens += estimate_quarter_tokens(character);
        quarter_tokens > 4 * max_tokens
    }) else {
        return text.to_owned();
    };
    format!(
        "{}\n(cut short)",
        &text[..text[..end].rfind('\n').unwrap_or(end)]
    )
}

/// Estimates the tokens in `message`, excluding signed reasoning, which cannot be truncated. That
/// is mostly base64 that the server decodes, so its length does not predict its token count, and a
/// signature alone can exceed a small context.
fn count_message_tokens(message: &Value) -> usize {
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    let signed_tokens: usize = calls
        .filter_map(|call| call.get("extra_content"))
        .chain(message.get(DETAILS_FIELD))
        .map(|value| estimate_tokens(&value.to_string()))
        .sum();
    estimate_tokens(&message.to_string()).saturating_sub(signed_tokens)
}

fn is_truncatable(field: &str) -> bool {
    field == "content" || TEXT_FIELDS.contains(&field)
}

fn build_message(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

impl ChatPrompt {
    pub fn new(system: String, request: &str) -> Self {
        Self {
            system,
            turn: vec![build_message("user", request)],
            ..Self::default()
        }
    }

    pub fn add_reply(&mut self, completion: &ChatCompletion) {
        let mut message = build_message("assistant", &completion.text);
        if !completion.calls.is_empty() {
            message["tool_calls"] = completion.calls.iter().map(ToolCall::to_json).collect();
        }
        completion.reasoning.attach_to_message(&mut message);
        self.turn.push(message);
    }

    pub fn add_user_message(&mut self, text: &str) {
        self.turn.push(build_message("user", text));
    }

    pub fn add_tool_result(&mut self, call: &ToolCall, text: &str) {
        self.turn
            .push(json!({ "role": "tool", "tool_call_id": call.id, "content": text }));
    }

    /// Returns the messages that fit in `token_budget`. The oldest history is dropped first; then
    /// the longest tool or assistant text is halved repeatedly.
    pub(super) fn build_messages(&self, token_budget: usize) -> Result<Vec<Value>, Diagnostic> {
        const MESSAGE_OVERHEAD_TOKENS: usize = 8;
        /// Token count at or below which a text is not halved; a heuristic that keeps the saving
        /// larger than the truncation marker.
        const MIN_TRUNCATABLE_TOKENS: usize = 40;
        let count_tokens = |messages: &[Value]| {
            messages
                .iter()
                .map(|message| count_message_tokens(message) + MESSAGE_OVERHEAD_TOKENS)
                .sum::<usize>()
        };
        let system = [build_message("system", &self.system)];
        let mut turn = self.turn.clone();
        let fixed_tokens = count_tokens(&system) + count_tokens(&self.tools);
        while fixed_tokens + count_tokens(&turn) > token_budget {
            let count_text_tokens =
                |text: &Value| estimate_tokens(text.as_str().unwrap_or_default());
            let longest = turn
                .iter_mut()
                .filter(|message| message["role"] != "user")
                .flat_map(|message| message.as_object_mut().into_iter().flatten())
                .filter(|(field, text)| {
                    is_truncatable(field) && count_text_tokens(text) > MIN_TRUNCATABLE_TOKENS
                })
                .map(|(_, text)| text)
                .max_by_key(|text| count_text_tokens(text));
            let build_overflow_error = || {
                Diagnostic::new("the message exceeds the limit of the model's context window")
                    .with_hint("Shorten it, or raise `context` in config.toml.")
            };
            let longest = longest.ok_or_else(build_overflow_error)?;
            *longest = json!(truncate_to_tokens(
                longest.as_str().unwrap_or_default(),
                count_text_tokens(longest) / 2
            ));
        }
        for ChatExchange { question, answer } in self.history.iter().rev() {
            let pair = [
                build_message("user", question),
                build_message("assistant", answer),
            ];
            if fixed_tokens + count_tokens(&turn) + count_tokens(&pair) > token_budget {
                break;
            }
            turn.splice(..0, pair);
        }
        Ok([&system[..], &turn].concat())
    }
}
