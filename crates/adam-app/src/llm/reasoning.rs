//! A model's reasoning. It is never shown, but servers reject a follow-up request that omits it.

use serde_json::{Value, json};

/// The fields that hold reasoning as plain text: DeepSeek's and llama.cpp's, then Ollama's.
pub(super) const TEXT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// OpenRouter's structured reasoning. It is signed, so it must be returned unmodified.
pub(super) const DETAILS_FIELD: &str = "reasoning_details";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelReasoning {
    text: String,
    /// The member of `TEXT_FIELDS` that `text` arrived in.
    text_field: Option<&'static str>,
    details: Vec<Value>,
}

impl ModelReasoning {
    /// Returns the length of the plain text, in bytes.
    pub(super) fn count_bytes(&self) -> usize {
        self.text.len()
    }

    /// Accumulates the reasoning fields of a streamed delta or of a complete message.
    pub(super) fn add_delta(&mut self, delta: &Value) {
        // Some servers send the same text in both fields.
        let fragment = TEXT_FIELDS
            .into_iter()
            .find_map(|field| Some((field, get_nonempty_text(delta, field)?)));
        if let Some((field, text)) = fragment {
            self.text_field = Some(field);
            self.text += text;
        }
        let fragments = delta[DETAILS_FIELD].as_array().into_iter().flatten();
        for fragment in fragments {
            self.add_detail(fragment);
        }
    }

    /// A text or summary block is streamed in fragments, the last of which may hold only its
    /// signature. An encrypted block arrives complete, and is never merged.
    fn add_detail(&mut self, fragment: &Value) {
        let content_field = match fragment["type"].as_str() {
            Some("reasoning.text") => "text",
            Some("reasoning.summary") => "summary",
            _ => return self.details.push(fragment.clone()),
        };
        let last_block = self.details.last_mut();
        let Some(block) = last_block.filter(|block| is_same_block(block, fragment)) else {
            return self.details.push(fragment.clone());
        };
        for (field, value) in fragment.as_object().into_iter().flatten() {
            match (&mut block[field], value) {
                (Value::String(text), Value::String(suffix)) if field == content_field => {
                    *text += suffix;
                }
                (existing, _) if is_blank(existing) => *existing = value.clone(),
                _ => {}
            }
        }
    }

    /// Adds the reasoning to the assistant `message` that is sent back. Plain text is required only
    /// beside tool calls, and is redundant if there are details.
    pub(super) fn attach_to_message(&self, message: &mut Value) {
        if !self.details.is_empty() {
            message[DETAILS_FIELD] = json!(self.details);
        } else if let Some(field) = self.text_field
            && message.get("tool_calls").is_some()
        {
            message[field] = json!(self.text);
        }
    }
}

fn get_nonempty_text<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object[field].as_str().filter(|text| !text.is_empty())
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Whether `fragment` continues `block`: it has the same type, and no identifier contradicts it.
fn is_same_block(block: &Value, fragment: &Value) -> bool {
    let is_compatible = |field: &str| {
        is_blank(&block[field]) || is_blank(&fragment[field]) || block[field] == fragment[field]
    };
    block["type"] == fragment["type"] && ["index", "id", "signature"].into_iter().all(is_compatible)
}
