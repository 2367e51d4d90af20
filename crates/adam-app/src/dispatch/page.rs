//! One page of a list, as a command's output.

use adam_render::Block;
use schemars::JsonSchema;
use serde::Serialize;

/// Serializes as the array of its items.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `--before` value of the next page, if the list is truncated.
    #[serde(skip)]
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Renders how to get the next page from `command`, if there is one.
    pub fn render_truncation_note(&self, command: &str) -> Option<Block> {
        self.next_cursor.as_ref().map(|cursor| {
            Block::new_dim_text(format!(
                "The list is truncated. For the rest, give `{command}` --before {cursor} or \
                 --limit all."
            ))
        })
    }
}
