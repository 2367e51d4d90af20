//! Renders the picker's query and its matches.

use adam_model::causal::LinkSide;
use adam_render::{
    TextStyle,
    layout::{StyledLine, StyledSpan, build_padding, compute_scroll_offset, truncate_to_width},
};

use super::{SelectionMarker, get_selection_marker};
use crate::tui::explorer::{
    ClickTarget, Explorer,
    picker::{PickerKind, SearchPicker},
};

const MAX_NAME_COLUMN_WIDTH: usize = 44;
const MAX_PROMPT_LABEL_WIDTH: usize = 30;

impl Explorer {
    pub(super) fn render_picker(
        &self,
        picker: &SearchPicker,
        width: usize,
        height: usize,
        targets: &mut Vec<ClickTarget>,
    ) -> Vec<StyledLine> {
        let mut lines = vec![StyledLine::from_spans([
            StyledSpan::new(TextStyle::Strong, self.format_prompt(picker.kind) + ": "),
            StyledSpan::new(
                TextStyle::Plain,
                truncate_to_width(&picker.query, width) + "▏",
            ),
            StyledSpan::new(TextStyle::Dim, format!(" {} found", picker.matches.len())),
        ])];
        let rows = height.saturating_sub(1);
        for (index, &item) in picker
            .matches
            .iter()
            .enumerate()
            .skip(compute_scroll_offset(
                picker.selected,
                picker.matches.len(),
                rows,
            ))
            .take(rows)
        {
            let (name, detail) = match picker.names.get(item) {
                Some(name) => (
                    truncate_to_width(&name.text, width / 2),
                    name.detail.as_str(),
                ),
                None => (
                    self.format_node(item, (width / 2).max(1)),
                    self.data.model.variables[item].name.as_str(),
                ),
            };
            let SelectionMarker { style, marker } = get_selection_marker(index == picker.selected);
            let detail = if detail == name {
                String::new()
            } else {
                truncate_to_width(detail, width / 2)
            };
            targets.push(ClickTarget {
                row: lines.len(),
                columns: 0..width,
                side: self.side,
                index,
            });
            lines.push(StyledLine::from_spans([
                StyledSpan::new(
                    style,
                    format!(
                        "{marker}{name}{}",
                        build_padding(&name, (width / 2).min(MAX_NAME_COLUMN_WIDTH))
                    ),
                ),
                StyledSpan::new(TextStyle::Dim, detail),
            ]));
        }
        lines
    }

    fn format_prompt(&self, kind: PickerKind) -> String {
        let focus_label = truncate_to_width(
            self.data.model.get_label(self.focus),
            MAX_PROMPT_LABEL_WIDTH,
        );
        match (kind, self.side) {
            (PickerKind::Focus, _) => "Go to".to_owned(),
            (PickerKind::CausalPaths, _) => format!("Causal paths between {focus_label} and"),
            (PickerKind::NewLink, LinkSide::Causes) => format!("A new cause of {focus_label}"),
            (PickerKind::NewLink, LinkSide::Effects) => format!("A new effect of {focus_label}"),
            (PickerKind::Model, _) => "Model".to_owned(),
            (PickerKind::Run, _) => "Run".to_owned(),
        }
    }
}
