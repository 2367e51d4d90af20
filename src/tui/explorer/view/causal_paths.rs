//! Renders a list of causal paths, each as a chain of arrows.

use adam_app::views::graph;
use adam_render::{
    TextStyle,
    layout::{StyledLine, render_paragraph},
};
use unicode_width::UnicodeWidthStr;

use super::{SelectionMarker, get_selection_marker};
use crate::tui::explorer::{CausalPathList, ClickTarget, Explorer, ListedPath};

/// The cells reserved before a name for the indentation and an arrow.
const ARROW_MARGIN_WIDTH: usize = 12;
const MAX_NAME_WIDTH: usize = 40;

impl Explorer {
    pub(super) fn render_paths(
        &self,
        path_list: &CausalPathList,
        width: usize,
        rows: usize,
        targets: &mut Vec<ClickTarget>,
    ) -> Vec<StyledLine> {
        let mut lines = render_paragraph(TextStyle::Strong, None, &path_list.title, width);
        let rendered_paths: Vec<Vec<StyledLine>> = (0..path_list.paths.len())
            .map(|index| self.render_path(path_list, index, width))
            .collect();
        let available_rows = rows.saturating_sub(lines.len());
        let fits_from = |first: &usize| {
            rendered_paths[*first..=path_list.path_index]
                .iter()
                .map(Vec::len)
                .sum::<usize>()
                <= available_rows
        };
        let first = (0..path_list.path_index.min(rendered_paths.len()))
            .find(fits_from)
            .unwrap_or(path_list.path_index);
        for (index, path_lines) in rendered_paths.into_iter().enumerate().skip(first) {
            targets.extend(
                (lines.len()..rows.min(lines.len() + path_lines.len())).map(|row| ClickTarget {
                    row,
                    columns: 0..width,
                    side: self.side,
                    index,
                }),
            );
            lines.extend(path_lines);
        }
        lines
    }

    /// Renders one causal path, wrapped between links, with the selected link in brackets.
    fn render_path(
        &self,
        path_list: &CausalPathList,
        index: usize,
        width: usize,
    ) -> Vec<StyledLine> {
        let ListedPath { start, path } = &path_list.paths[index];
        let SelectionMarker { style, marker } = get_selection_marker(index == path_list.path_index);
        let format_name = |id| {
            self.format_node(
                id,
                width
                    .saturating_sub(ARROW_MARGIN_WIDTH)
                    .clamp(1, MAX_NAME_WIDTH),
            )
        };
        let mut spans = vec![(
            style,
            format!("{marker}{}. {}", index + 1, format_name(*start)),
        )];
        for (position, link) in path
            .links
            .iter()
            .map(|&link| &self.data.model.links[link])
            .enumerate()
        {
            let arrow = if (index, position) == (path_list.path_index, path_list.link_index) {
                format!("[{}]", graph::format_arrow(link))
            } else {
                graph::format_arrow(link)
            };
            spans.push((style, format!(" {arrow} {}", format_name(link.effect))));
        }
        spans.push((
            TextStyle::Dim,
            format!(
                "  {}",
                if path.links.is_empty() {
                    "set by an event".to_owned()
                } else {
                    graph::format_path_effect(path)
                }
            ),
        ));
        let mut lines: Vec<StyledLine> = Vec::new();
        for (style, span) in spans {
            match lines.last_mut() {
                Some(line) if line.to_plain_text().width() + span.width() <= width => {
                    line.push(style, &span)
                }
                Some(_) => lines.push(StyledLine::from_text(
                    style,
                    format!("     {}", span.trim_start()),
                )),
                None => lines.push(StyledLine::from_text(style, span)),
            }
        }
        lines
    }
}
