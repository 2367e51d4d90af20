//! Assembles a completion from streamed chunks, accepting the formats of different servers.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::reasoning::ModelReasoning;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatCompletion {
    /// The answer, without reasoning.
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub reasoning: ModelReasoning,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text; may be malformed if the model made an error.
    pub arguments: String,
    /// Additional fields, such as a signature, that the server requires in the follow-up request.
    extra: Map<String, Value>,
    index: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// Whether any count was estimated because the server did not report it.
    pub estimated: bool,
}

#[derive(Default)]
pub(super) struct CompletionBuilder {
    content: String,
    reasoning: ModelReasoning,
    refusal: String,
    calls: Vec<ToolCall>,
    finish_reason: Option<String>,
    pub usage: Option<TokenUsage>,
}

impl ToolCall {
    pub(super) fn to_json(&self) -> Value {
        let arguments = if serde_json::from_str::<Value>(&self.arguments).is_ok() {
            &self.arguments
        } else {
            "{}"
        };
        let mut call = json!({
            "id": self.id,
            "type": "function",
            "function": { "name": self.name, "arguments": arguments },
        });
        self.extra
            .iter()
            .for_each(|(key, value)| call[key] = value.clone());
        call
    }

    /// Parses a tool call from plain text, for a server that ignored the tools or did not parse the
    /// call.
    fn from_text(text: &str) -> Option<Self> {
        let json = text
            .trim()
            .trim_start_matches("<tool_call>")
            .trim_start_matches("```json");
        let call: Value = serde_json::Deserializer::from_str(json)
            .into_iter()
            .next()?
            .ok()?;
        let arguments = call.get("arguments").or(call.get("parameters"))?;
        Some(Self {
            name: call["name"].as_str()?.to_owned(),
            arguments: to_text(arguments),
            ..Self::default()
        })
    }
}

fn to_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Extracts the message from an error `body`, which may be nested, flat, a string or an array.
pub(super) fn extract_error_message(body: &Value) -> Option<String> {
    match body {
        Value::Array(items) => extract_error_message(items.first()?),
        Value::String(text) => Some(text.clone()),
        _ => ["error", "message", "detail"]
            .into_iter()
            .find_map(|key| extract_error_message(body.get(key)?)),
    }
}

impl CompletionBuilder {
    /// Adds a streamed chunk or a complete response.
    pub fn add_chunk(&mut self, chunk: &Value) -> Result<(), String> {
        if let Some(message) = extract_error_message(chunk).or(chunk
            .get("error")
            .filter(|error| !error.is_null())
            .map(Value::to_string))
        {
            return Err(format!("it reported an error: {message}"));
        }
        let get_token_count = |key: &str| chunk["usage"][key].as_u64();
        self.usage = get_token_count("prompt_tokens")
            .zip(get_token_count("completion_tokens"))
            .map(|(prompt_tokens, completion_tokens)| TokenUsage {
                prompt_tokens,
                completion_tokens,
                estimated: false,
            })
            .or(self.usage);
        let choice = &chunk["choices"][0];
        let delta = choice
            .get("delta")
            .or(choice.get("message"))
            .unwrap_or(&Value::Null);
        let text = match &delta["content"] {
            Value::Array(parts) => parts
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect(),
            other => to_text(other),
        };
        self.content += &text;
        self.reasoning.add_delta(delta);
        self.refusal += delta["refusal"].as_str().unwrap_or_default();
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|part| self.add_tool_call_delta(part));
        let finish_reason = choice["finish_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty());
        self.finish_reason = finish_reason
            .or(choice.get("message").map(|_| "stop"))
            .map(str::to_owned)
            .or(self.finish_reason.take());
        Ok(())
    }

    /// Merges a tool call delta. `part` starts a new call if its ID or index is new, or if it has
    /// neither and names a second function.
    fn add_tool_call_delta(&mut self, part: &Value) {
        let id = to_text(&part["id"]);
        let index = part["index"].as_u64();
        let name = to_text(&part["function"]["name"]);
        let is_same_call = |call: &ToolCall| match () {
            () if !id.is_empty() && !call.id.is_empty() => {
                call.id == id && (index.is_none() || call.index == index)
            }
            () if index.is_some() => call.index == index,
            () => name.is_empty() || call.name.is_empty(),
        };
        let call_index = self
            .calls
            .iter()
            .rposition(is_same_call)
            .unwrap_or_else(|| {
                self.calls.push(ToolCall {
                    index,
                    ..ToolCall::default()
                });
                self.calls.len() - 1
            });
        let call = &mut self.calls[call_index];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if !value.is_empty() {
                *field = value;
            }
        }
        call.arguments += &to_text(&part["function"]["arguments"]);
        let extra = part
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["id", "index", "type", "function"].contains(&key.as_str()));
        call.extra
            .extend(extra.map(|(key, value)| (key.clone(), value.clone())));
    }

    /// Returns the answer so far, without `<think>` blocks. Some chat templates emit the opening
    /// tag themselves, so only the closing tag appears.
    pub fn get_text(&self) -> &str {
        let after_reasoning = self.content.rsplit("</think>").next().unwrap_or_default();
        after_reasoning
            .split("<think>")
            .next()
            .unwrap_or_default()
            .trim()
    }

    /// Returns the length of the answer and the tool calls, without reasoning.
    pub fn count_answer_bytes(&self) -> usize {
        self.get_text().len() + self.count_argument_bytes()
    }

    /// Returns the length of all generated output, including reasoning.
    pub fn count_generated_bytes(&self) -> usize {
        self.content.len()
            + self.reasoning.count_bytes()
            + self.refusal.len()
            + self.count_argument_bytes()
    }

    fn count_argument_bytes(&self) -> usize {
        self.calls.iter().map(|call| call.arguments.len()).sum()
    }

    /// Whether the server stopped the reply at `max_tokens` or at the end of its context.
    pub fn is_truncated(&self) -> bool {
        self.finish_reason.as_deref() == Some("length")
    }

    pub fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Detects repetitive output, which a small model can generate for minutes until it reaches the
    /// token limit.
    pub fn is_looping(&self) -> bool {
        // Heuristic thresholds, set above what a normal answer contains.
        const REPETITION_WINDOW: usize = 300;
        const MAX_TOOL_CALLS: usize = 16;
        let tail = &self.content[self
            .content
            .floor_char_boundary(self.content.len().saturating_sub(REPETITION_WINDOW))..];
        self.calls.len() > MAX_TOOL_CALLS
            || tail.len() >= REPETITION_WINDOW && self.content.matches(tail).count() > 2
    }

    pub fn build_completion(&self) -> Result<ChatCompletion, String> {
        let mut completion = ChatCompletion {
            text: self.get_text().to_owned(),
            calls: self.calls.clone(),
            reasoning: self.reasoning.clone(),
        };
        if let Some(call) =
            ToolCall::from_text(&completion.text).filter(|_| completion.calls.is_empty())
        {
            completion.text.clear();
            completion.calls.push(call);
        }
        let mut used_ids = HashSet::from([String::new()]);
        for (number, call) in completion.calls.iter_mut().enumerate() {
            if !used_ids.insert(call.id.clone()) {
                call.id = format!("call{number:05}");
            }
        }
        match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => Err(format!("it declined: {}", self.refusal)),
            None => Err("its reply stopped before the end".to_owned()),
            Some("length") => Err(
                "its reply was cut off at the token limit, which rises with `context` in \
                 config.toml, or at the end of the server's own context"
                    .to_owned(),
            ),
            Some(reason @ ("content_filter" | "error")) => {
                Err(format!("its reply ended with `{reason}`"))
            }
            Some(_) if completion.text.is_empty() && completion.calls.is_empty() => {
                Err("its reply had no answer in it".to_owned())
            }
            Some(_) => Ok(completion),
        }
    }
}
