//! A diagram of a causal chain.

use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::{Chart, TextForm};
use crate::{
    FigureSize, TextStyle,
    array_format::serialize_as_array,
    layout::{LayoutSize, StyledLine, escape_control_chars, render_paragraph},
    truncation::{MAX_CELL_CHARS, MAX_NAME_CHARS, truncate_text},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainDiagram {
    pub steps: Vec<ChainStep>,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ChainStep {
    pub name: String,
    /// May be empty.
    pub detail: String,
}

serialize_as_array!(ChainStep { name, detail });

impl ChainDiagram {
    fn to_plain_text(&self) -> String {
        let format_step = |ChainStep { name, detail }: &ChainStep| match detail.is_empty() {
            true => name.clone(),
            false => format!("{name} ({detail})"),
        };
        let steps: Vec<String> = self.steps.iter().map(format_step).collect();
        format!("{}. {}", steps.join(" → "), self.note)
            .trim_end()
            .to_owned()
    }
}

impl Chart for ChainDiagram {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        render_paragraph(TextStyle::Plain, None, &self.to_plain_text(), size.width)
    }

    fn render_html(&self, _: FigureSize) -> Html {
        html! {
            .chain {
                ol { @for ChainStep { name, detail } in &self.steps {
                    li { div { (escape_control_chars(name)) " " small { (escape_control_chars(detail)) } } }
                } }
                @if !self.note.is_empty() { small { (escape_control_chars(&self.note)) } }
            }
        }
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        None
    }

    fn to_text_form(&self) -> Option<TextForm> {
        Some(TextForm::ListItem(self.to_plain_text()))
    }

    fn truncate_labels(&mut self) {
        for step in &mut self.steps {
            truncate_text(&mut step.name, MAX_NAME_CHARS);
            truncate_text(&mut step.detail, MAX_NAME_CHARS);
        }
        truncate_text(&mut self.note, MAX_CELL_CHARS);
    }
}
