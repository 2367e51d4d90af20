//! The blocks that make up a command's output.

use std::fmt::Display;

use adam_core::error::Error;
use serde::{Deserialize, Serialize};

use crate::{AnyChart, Table, format};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Block {
    Heading {
        title: String,
        detail: String,
    },
    /// A paragraph. If it has a `prefix`, `style` applies only to the prefix.
    Text {
        #[serde(rename = "tone")]
        style: TextStyle,
        #[serde(rename = "lead")]
        prefix: Option<String>,
        text: String,
    },
    /// Preformatted text, such as file contents.
    Verbatim(String),
    Table(Table),
    /// Built with `Block::from(chart)`, and serialized under the chart's own variant name.
    #[serde(untagged)]
    Chart(AnyChart),
}

/// The semantic style of a text span. Each front end maps it to colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TextStyle {
    Plain,
    Strong,
    Dim,
    Accent,
    Band,
    Warning,
    Error,
}

impl Block {
    pub fn new_heading(title: impl Display, detail: impl Display) -> Self {
        Self::Heading {
            title: title.to_string(),
            detail: detail.to_string(),
        }
    }

    pub fn new_text(text: impl Display) -> Self {
        Self::Text {
            style: TextStyle::Plain,
            prefix: None,
            text: text.to_string(),
        }
    }

    pub fn new_dim_text(text: impl Display) -> Self {
        Self::Text {
            style: TextStyle::Dim,
            prefix: None,
            text: text.to_string(),
        }
    }

    /// Returns a note that only `shown_count` of `total` items are shown, or `None` if all are.
    pub fn new_truncation_note(shown_count: usize, total: usize, items: &str) -> Option<Self> {
        let total_text = format::format_thousands(total as u64);
        (total > shown_count).then(|| {
            Self::new_dim_text(format!(
                "{shown_count} of {total_text} {items} are shown; --json lists all."
            ))
        })
    }

    pub fn new_prefixed_text(style: TextStyle, prefix: impl Display, text: impl Display) -> Self {
        Self::Text {
            style,
            prefix: Some(prefix.to_string()),
            text: text.to_string(),
        }
    }

    /// Returns whether the block is a chart with no useful text form.
    pub fn is_visual_only(&self) -> bool {
        matches!(self, Self::Chart(chart) if chart.to_text_form().is_none())
    }

    /// Returns the title of a chart that has one.
    pub fn get_chart_title_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Chart(chart) => chart.get_title_mut(),
            _ => None,
        }
    }

    pub fn new_warning(text: impl Display) -> Self {
        Self::new_prefixed_text(TextStyle::Warning, "warning:", text)
    }
}

/// Renders the error identically for every front end.
pub fn render_error(error: &Error) -> Vec<Block> {
    /// Bounds the output for a file with an error on every line.
    const MAX_SHOWN: usize = 100;
    let diagnostics = error.get_diagnostics();
    let mut blocks: Vec<Block> = diagnostics
        .iter()
        .take(MAX_SHOWN)
        .map(|diagnostic| Block::new_prefixed_text(TextStyle::Error, "error:", diagnostic))
        .collect();
    match error {
        Error::Cancelled => blocks.push(Block::new_dim_text(error)),
        _ if diagnostics.len() > MAX_SHOWN => blocks.push(Block::new_dim_text(format!(
            "…and {} more.",
            diagnostics.len() - MAX_SHOWN
        ))),
        _ => {}
    }
    blocks
}
