//! Renders the explorer as styled lines. Only visible rows are laid out.

mod causal_paths;
mod neighbours;
mod picker;

use adam_app::views::graph;
use adam_model::causal::{LinkSign, NodeId};
use adam_render::{
    TextStyle,
    layout::{self, LayoutSize, StyledLine, StyledSpan, render_paragraph, truncate_to_width},
};
use unicode_width::UnicodeWidthStr;

use super::{Explorer, ExplorerMode};

/// The number of rows at the bottom that describe the selected link.
const DETAIL_ROWS: usize = 6;

// The maximum widths of text, in cells.
const MAX_TITLE_WIDTH: usize = 60;
const MAX_BREADCRUMB_LABEL_WIDTH: usize = 24;
/// A variable's change is omitted unless its label keeps more than this many cells.
const MIN_LABEL_WIDTH: usize = 4;

/// The style of a list item, and the text that precedes it.
struct SelectionMarker {
    style: TextStyle,
    marker: &'static str,
}

fn get_selection_marker(is_selected: bool) -> SelectionMarker {
    match is_selected {
        true => SelectionMarker {
            style: TextStyle::Accent,
            marker: "› ",
        },
        false => SelectionMarker {
            style: TextStyle::Plain,
            marker: "  ",
        },
    }
}

pub struct KeyHints {
    pub navigation: &'static str,
    pub editing: &'static str,
}

impl Explorer {
    pub fn format_title(&self) -> String {
        let run = self
            .data
            .run
            .as_ref()
            .map(|run| format!(" · moves of run {run}"))
            .unwrap_or_default();
        format!(
            " {}{run} ",
            truncate_to_width(&self.data.title, MAX_TITLE_WIDTH)
        )
    }

    pub fn get_key_hints(&self) -> KeyHints {
        const EDIT_HINTS: &str =
            "link: e edit, a add, x cut · variable: v edit, n new, X remove · u undo";
        match self.mode {
            ExplorerMode::Neighbours => KeyHints {
                navigation: " ←→↑↓ move · b back · / find · c chain · m model · r run · Esc closes ",
                editing: EDIT_HINTS,
            },
            ExplorerMode::Picking(_) => KeyHints {
                navigation: " type to search · ↑↓ choose · Enter · Esc goes back ",
                editing: "",
            },
            ExplorerMode::CausalPaths(_) => KeyHints {
                navigation: " ↑↓ path · ←→ link · Enter goes there · b back · Esc closes ",
                editing: "link: e edit, x cut · u undo",
            },
        }
    }

    pub fn render_lines(&mut self, width: usize, height: usize) -> Vec<StyledLine> {
        let mut targets = Vec::new();
        let rows = height.saturating_sub(DETAIL_ROWS + 1).max(height / 2);
        let mut lines = match &self.mode {
            ExplorerMode::Neighbours => [
                vec![self.render_breadcrumb(width)],
                self.render_neighbours(width, rows.saturating_sub(1), &mut targets),
            ]
            .concat(),
            ExplorerMode::CausalPaths(path_list) => {
                self.render_paths(path_list, width, rows, &mut targets)
            }
            ExplorerMode::Picking(picker) => {
                self.render_picker(picker, width, height, &mut targets)
            }
        };
        if !matches!(self.mode, ExplorerMode::Picking(_)) {
            lines.resize(rows, StyledLine::default());
            lines.push(StyledLine::from_text(TextStyle::Dim, "─".repeat(width)));
            lines.extend(self.render_link_detail(width));
        }
        self.targets = targets;
        lines
    }

    /// Formats a variable's label and its change in at most `width` cells.
    fn format_node(&self, id: NodeId, width: usize) -> String {
        let move_text = self.data.moves[id]
            .as_ref()
            .map(|move_text| format!(" {move_text}"))
            .filter(|move_text| move_text.width() + MIN_LABEL_WIDTH < width)
            .unwrap_or_default();
        truncate_to_width(self.data.model.get_label(id), width - move_text.width()) + &move_text
    }

    fn render_breadcrumb(&self, width: usize) -> StyledLine {
        let format_label = |&id: &NodeId| {
            truncate_to_width(self.data.model.get_label(id), MAX_BREADCRUMB_LABEL_WIDTH)
        };
        let current = format_label(&self.focus);
        let mut ancestors = String::new();
        for segment in self.focus_history.iter().rev().map(format_label) {
            if segment.width() + ancestors.width() + current.width() + "… ›  › ".width() > width
            {
                ancestors.insert_str(0, "… › ");
                break;
            }
            ancestors.insert_str(0, &format!("{segment} › "));
        }
        StyledLine::from_spans([
            StyledSpan::new(TextStyle::Dim, ancestors),
            StyledSpan::new(TextStyle::Strong, current),
        ])
    }

    fn render_link_detail(&self, width: usize) -> Vec<StyledLine> {
        if let Some(notice) = &self.notice {
            return layout::render_lines(
                std::slice::from_ref(notice),
                LayoutSize {
                    width,
                    chart_height: 0,
                },
            );
        }
        let Some(link) = self.get_selected_link() else {
            let description = self.data.model.variables[self.focus].get_property("rdfs:comment");
            return render_paragraph(
                TextStyle::Dim,
                None,
                description.unwrap_or("No link is selected."),
                width,
            );
        };
        let sign = format!("sign {}", link.sign.map_or("unknown", LinkSign::get_symbol));
        let strength = link
            .strength
            .map(|strength| format!("strength {}", graph::format_fraction(strength)));
        let lag = (link.get_min_lag() == 0.0).then(|| {
            if link.is_feedback() {
                "lag one step"
            } else {
                "no lag"
            }
            .to_owned()
        });
        let statistics: Vec<String> = [sign]
            .into_iter()
            .chain(strength)
            .chain(graph::format_terms(link))
            .chain(lag)
            .collect();
        let source = Some(graph::join_term_texts(link, |term| &term.source))
            .filter(|source| !source.is_empty());
        let parts = [
            (
                TextStyle::Strong,
                graph::format_link_sentence(&self.data.model, link),
            ),
            (TextStyle::Plain, statistics.join(" · ")),
            (
                TextStyle::Plain,
                graph::join_term_texts(link, |term| &term.reason),
            ),
            (
                TextStyle::Dim,
                format!("Source: {}", source.as_deref().unwrap_or("none given")),
            ),
        ];
        parts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .flat_map(|(style, text)| render_paragraph(*style, None, text, width))
            .collect()
    }
}
