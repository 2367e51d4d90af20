//! Renders the focused variable with its causes on the left and its effects on the right.

use adam_model::causal::{CausalLink, LinkSide, LinkSign};
use adam_render::{
    TextStyle,
    format::format_count,
    layout::{StyledLine, build_padding, compute_scroll_offset},
};
use unicode_width::UnicodeWidthStr;

use super::{SelectionMarker, get_selection_marker};
use crate::tui::explorer::{ClickTarget, Explorer};

/// The total width of the connectors on both sides, in cells.
const CONNECTOR_WIDTH: usize = 16;
/// The total width of the selection markers on both sides, in cells.
const MARKER_WIDTH: usize = 4;
/// The cells beyond a cause's name that also select it: its marker and connector.
const CLICK_MARGIN_WIDTH: usize = 7;

struct ColumnLayout {
    /// The text of the focused variable.
    centre: String,
    cause_width: usize,
    effect_width: usize,
}

/// The visible part of one side's link list.
struct LinkColumn {
    side: LinkSide,
    /// The width available for a name.
    width: usize,
    /// The index of the first visible link.
    first: usize,
    visible_count: usize,
    /// The row of the focused variable, on which the links are centred.
    middle: usize,
}

/// One row of a `LinkColumn`.
struct LinkRow {
    /// The index in the side's link list, if the row has a link.
    index: Option<usize>,
    style: TextStyle,
    marker: &'static str,
    name: String,
    connectors: String,
}

impl Explorer {
    pub(super) fn render_neighbours(
        &self,
        width: usize,
        rows: usize,
        targets: &mut Vec<ClickTarget>,
    ) -> Vec<StyledLine> {
        let rows = rows.saturating_sub(1);
        let ColumnLayout {
            centre,
            cause_width,
            effect_width,
        } = self.layout_columns(width.saturating_sub(CONNECTOR_WIDTH + MARKER_WIDTH));
        let height = self
            .causes
            .links
            .len()
            .max(self.effects.links.len())
            .min(rows)
            .max(1);
        let build_column = |side, width| {
            let list = self.get_link_list(side);
            LinkColumn {
                side,
                width,
                first: compute_scroll_offset(list.selected, list.links.len(), rows),
                visible_count: list.links.len().min(rows),
                middle: (height - 1) / 2,
            }
        };
        let left = build_column(LinkSide::Causes, cause_width);
        let right = build_column(LinkSide::Effects, effect_width);
        let causes = self.format_column_title(&left, "cause");
        let effects = self.format_column_title(&right, "effect");
        let indent = build_padding(&causes, left.width + 2);
        let gap = " ".repeat(centre.width() + CONNECTOR_WIDTH + 2);
        let mut lines = vec![StyledLine::from_text(
            TextStyle::Dim,
            format!("{indent}{causes}{gap}{effects}"),
        )];
        for row in 0..height {
            let cause = self.build_link_row(&left, row);
            let effect = self.build_link_row(&right, row);
            let focus = if row == left.middle {
                centre.as_str()
            } else {
                ""
            };
            let indent = build_padding(&cause.name, left.width);
            let mut line = StyledLine::from_text(
                cause.style,
                format!("{indent}{}{}", cause.marker, cause.name),
            );
            line.push(TextStyle::Band, &cause.connectors);
            line.push(
                TextStyle::Strong,
                &format!(" {focus}{} ", build_padding(focus, centre.width())),
            );
            let regions = [
                (
                    LinkSide::Causes,
                    cause.index,
                    0..left.width + CLICK_MARGIN_WIDTH,
                ),
                (
                    LinkSide::Effects,
                    effect.index,
                    line.to_plain_text().width()..width,
                ),
            ];
            targets.extend(regions.into_iter().filter_map(|(side, index, columns)| {
                Some(ClickTarget {
                    row: row + 2,
                    columns,
                    side,
                    index: index?,
                })
            }));
            line.push(TextStyle::Band, &effect.connectors);
            line.push(
                effect.style,
                &format!("{}{}", effect.marker.trim_start(), effect.name),
            );
            lines.push(line);
        }
        lines
    }

    /// Divides `available_width`. Width that one column does not need goes to the others.
    fn layout_columns(&self, available_width: usize) -> ColumnLayout {
        const MAX_NAME_WIDTH: usize = 50;
        let [left, right] = [LinkSide::Causes, LinkSide::Effects].map(|side| {
            let ends = self
                .get_link_list(side)
                .links
                .iter()
                .map(|&link| side.get_endpoint(&self.data.model.links[link]));
            ends.map(|id| self.format_node(id, MAX_NAME_WIDTH).width())
                .fold("0 causes".len(), usize::max)
        });
        let centre = self.format_node(
            self.focus,
            available_width
                .saturating_sub(left + right)
                .max(available_width / 3)
                .max(1),
        );
        let available_width = available_width
            .saturating_sub(centre.width())
            .min(2 * MAX_NAME_WIDTH);
        let mut candidate_widths = [
            left,
            available_width / 2,
            available_width.saturating_sub(right),
        ];
        candidate_widths.sort_unstable();
        let cause_width = candidate_widths[1];
        ColumnLayout {
            centre,
            cause_width,
            effect_width: available_width - cause_width,
        }
    }

    fn format_column_title(&self, column: &LinkColumn, noun: &str) -> String {
        match self.get_link_list(column.side).links.len() {
            count if count > column.visible_count => {
                format!(
                    "{noun}s {}-{} of {count}",
                    column.first + 1,
                    column.first + column.visible_count
                )
            }
            count => format_count(count as u64, noun),
        }
    }

    fn build_link_row(&self, column: &LinkColumn, row: usize) -> LinkRow {
        let LinkColumn {
            side,
            visible_count,
            middle,
            ..
        } = *column;
        let top = middle - (visible_count.max(1) - 1) / 2;
        let visible_index = row
            .checked_sub(top)
            .filter(|&visible_index| visible_index < visible_count);
        let index = visible_index.map(|visible_index| column.first + visible_index);
        let list = self.get_link_list(side);
        let link = index.map(|index| &self.data.model.links[list.links[index]]);
        let SelectionMarker { style, marker } =
            get_selection_marker(side == self.side && index == Some(list.selected));
        let junction = visible_index.map_or(' ', |visible_index| {
            select_junction_char(side, visible_index, visible_count, row == middle)
        });
        let connector = link.map_or("   ".to_owned(), format_connector);
        let arrowhead = if link.is_some() { "▶ " } else { "" };
        let connectors = match (side, row == middle && visible_count > 0) {
            (LinkSide::Causes, true) => format!(" {connector}{junction}─▶"),
            (LinkSide::Causes, false) => format!(" {connector}{junction}  "),
            (LinkSide::Effects, true) => format!("─{junction}{connector}{arrowhead}"),
            (LinkSide::Effects, false) => format!(" {junction}{connector}{arrowhead}"),
        };
        let name = link.map_or(String::new(), |link| {
            self.format_node(side.get_endpoint(link), column.width)
        });
        LinkRow {
            index,
            style,
            marker,
            name,
            connectors,
        }
    }
}

/// Formats a link's connector with its sign. Feedback links are dotted.
fn format_connector(link: &CausalLink) -> String {
    let dash = if link.is_feedback() { "┄" } else { "─" };
    format!(
        "{dash}{}{dash}",
        link.sign.map_or(dash, LinkSign::get_symbol)
    )
}

/// Returns the box-drawing junction for the connector at `visible_index` of `count`. The middle row
/// also connects to the centre.
fn select_junction_char(
    side: LinkSide,
    visible_index: usize,
    count: usize,
    is_middle: bool,
) -> char {
    match (
        visible_index == 0,
        visible_index + 1 == count,
        is_middle,
        side,
    ) {
        (true, true, ..) => '─',
        (true, _, true, _) => '┬',
        (_, true, true, _) => '┴',
        (_, _, true, _) => '┼',
        (true, _, _, LinkSide::Causes) => '╮',
        (true, _, _, LinkSide::Effects) => '╭',
        (_, true, _, LinkSide::Causes) => '╯',
        (_, true, _, LinkSide::Effects) => '╰',
        (.., LinkSide::Causes) => '┤',
        (.., LinkSide::Effects) => '├',
    }
}
