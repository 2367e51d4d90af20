//! A heatmap of percentages; larger values are darker.

use maud::{Html, html};
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::{Chart, TextForm};
use crate::{
    FigureSize, Table, TextStyle,
    array_format::serialize_as_array,
    format,
    layout::{LayoutSize, StyledLine, escape_control_chars, render_paragraph, truncate_to_width},
    plot::Extent,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heatmap {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<HeatmapRow>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct HeatmapRow {
    pub label: String,
    pub values: Vec<f32>,
}

serialize_as_array!(HeatmapRow { label, values });

/// The spacing between columns, in cells.
const COLUMN_GAP: usize = 2;

fn format_cell(value: f32) -> String {
    if value.is_finite() {
        format::format_fixed(value.into(), 1)
    } else {
        "-".to_owned()
    }
}

/// Truncates the middle of `name`, because long names usually differ at the start or the end.
fn truncate_middle(name: &str, width: usize) -> String {
    let name = truncate_to_width(name, usize::MAX);
    if name.width() <= width {
        return name;
    }
    let mut suffixes = name.char_indices().map(|(offset, _)| &name[offset..]);
    let tail = suffixes
        .find(|tail| tail.width() <= width / 2)
        .unwrap_or_default();
    truncate_to_width(&name, width - tail.width()) + tail
}

impl Heatmap {
    /// Returns a function that maps the minimum value to 0 and the maximum to 1.
    fn build_normalizer(&self) -> impl Fn(f32) -> f64 {
        let values = self.rows.iter().flat_map(|row| &row.values);
        let extent = Extent::from_values(values.map(|&value| value.into()));
        move |value| match (f64::from(value) - extent.low) / extent.get_length() {
            intensity if intensity.is_finite() => intensity,
            _ => 0.0,
        }
    }

    fn to_table(&self) -> Table {
        const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
        let normalize = self.build_normalizer();
        let format_shaded_cell = |&value: &f32| {
            let shade = SHADES[(normalize(value) * (SHADES.len() - 1) as f64).round() as usize];
            format!("{}{shade}{shade}", format_cell(value))
        };
        let rows = self.rows.iter().map(|HeatmapRow { label, values }| {
            [label.clone()]
                .into_iter()
                .chain(values.iter().map(format_shaded_cell))
                .collect::<Vec<_>>()
        });
        Table::new([""])
            .with_numeric_columns(&self.columns)
            .with_rows(rows)
    }

    /// Renders within `max_width` without wrapping any number: long titles move to a legend, labels
    /// are truncated, and the remaining columns continue in further tables.
    fn render_narrow(&self, table: &Table, max_width: usize) -> Vec<StyledLine> {
        /// Fits a column number such as `(10)`.
        const MIN_CELL_WIDTH: usize = 4;
        let cells = table.rows.iter().flat_map(|row| &row[1..]);
        let cell_width = cells
            .map(|cell| cell.width())
            .max()
            .unwrap_or(0)
            .max(MIN_CELL_WIDTH);
        let mut lines = Vec::new();
        let mut titles = self.columns.clone();
        if titles.iter().any(|title| title.width() > cell_width) {
            titles = (1..=titles.len())
                .map(|number| format!("({number})"))
                .collect();
            let legend = titles
                .iter()
                .zip(&self.columns)
                .map(|(number, title)| [number.clone(), title.clone()]);
            lines = Table::new(["", ""])
                .with_rows(legend)
                .render_lines(max_width);
        }
        let min_label_width = max_width / 5;
        let max_columns = ((max_width - min_label_width) / (cell_width + COLUMN_GAP)).max(1);
        let columns_per_group = titles
            .len()
            .div_ceil(titles.len().div_ceil(max_columns).max(1))
            .max(1);
        let label_width = max_width
            .saturating_sub(columns_per_group * (cell_width + COLUMN_GAP))
            .max(1);
        for (index, titles) in titles.chunks(columns_per_group).enumerate() {
            let rows = table.rows.iter().map(|row| {
                [
                    &[truncate_middle(&row[0], label_width)],
                    &row[1 + index * columns_per_group..][..titles.len()],
                ]
                .concat()
            });
            lines.extend((!lines.is_empty()).then(StyledLine::default));
            lines.extend(
                Table::new([""])
                    .with_numeric_columns(titles)
                    .with_rows(rows)
                    .render_lines(max_width),
            );
        }
        lines
    }
}

impl Chart for Heatmap {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        let table = self.to_table();
        let mut lines = render_paragraph(TextStyle::Strong, None, &self.title, size.width);
        if table.compute_natural_width() <= size.width {
            lines.extend(table.render_lines(size.width));
        } else {
            lines.extend(self.render_narrow(&table, size.width));
        }
        lines
    }

    fn render_html(&self, _: FigureSize) -> Html {
        /// A table with more columns uses the style sheet's compact layout.
        const MAX_REGULAR_COLUMNS: usize = 6;
        let normalize = self.build_normalizer();
        html! {
            figure.long {
                figcaption { (escape_control_chars(&self.title)) }
                table.heat.dense[self.columns.len() > MAX_REGULAR_COLUMNS] {
                    thead { tr { th {} @for title in &self.columns { th { span { (escape_control_chars(title)) } } } } }
                    @for HeatmapRow { label, values } in &self.rows {
                        tr {
                            td { (escape_control_chars(label)) }
                            @for &value in values {
                                td.number style=(format!("--depth:{:.2}", normalize(value))) { (format_cell(value)) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }

    fn to_text_form(&self) -> Option<TextForm> {
        Some(TextForm::Table(self.to_table()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_values_and_row_labels_in_large_grid() {
        let build_row = |row: usize| HeatmapRow {
            label: format!("日本の Pension scheme of the northern region {row:03}"),
            values: (0..10)
                .map(|column| (10 * row + column) as f32 / 10.0)
                .collect(),
        };
        let heatmap = Heatmap {
            title: "Loss".to_owned(),
            columns: (0..10)
                .map(|column| format!("A severely adverse scenario {column}"))
                .collect(),
            rows: (0..100).map(build_row).collect(),
        };
        for width in [40, 80, 100, 200] {
            let lines = heatmap.render_lines(LayoutSize {
                width,
                chart_height: 9,
            });
            let text: Vec<String> = lines.iter().map(StyledLine::to_plain_text).collect();
            assert!(text.iter().all(|line| line.width() <= width));
            let last: String = text
                .iter()
                .filter(|line| line.contains("099"))
                .cloned()
                .collect();
            assert!(
                (0..10).all(|tenth| last.contains(&format!(" 99.{tenth}██"))),
                "{last}"
            );
            assert!(text.concat().contains("A severely adverse scenario 9"));
        }
    }
}
