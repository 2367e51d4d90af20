//! Text tables that shrink to the available width.

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::{
    TextStyle,
    layout::{StyledLine, build_padding, escape_control_chars, wrap_text},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<TableColumn>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableColumn {
    pub title: String,
    /// Numeric columns are right-aligned and are wrapped last.
    pub numeric: bool,
}

const COLUMN_SEPARATOR: &str = "  ";

impl Table {
    /// Starts a table with columns of text.
    pub fn new<S: Into<String>>(titles: impl IntoIterator<Item = S>) -> Self {
        Self {
            columns: Vec::new(),
            rows: Vec::new(),
        }
        .with_text_columns(titles)
    }

    #[must_use]
    pub fn with_text_columns<S: Into<String>>(
        mut self,
        titles: impl IntoIterator<Item = S>,
    ) -> Self {
        self.columns
            .extend(titles.into_iter().map(|title| TableColumn {
                title: title.into(),
                numeric: false,
            }));
        self
    }

    #[must_use]
    pub fn with_numeric_columns<S: Into<String>>(
        mut self,
        titles: impl IntoIterator<Item = S>,
    ) -> Self {
        self.columns
            .extend(titles.into_iter().map(|title| TableColumn {
                title: title.into(),
                numeric: true,
            }));
        self
    }

    #[must_use]
    pub fn with_row(self, cells: impl Into<Vec<String>>) -> Self {
        self.with_rows([cells])
    }

    #[must_use]
    pub fn with_rows<R: Into<Vec<String>>>(mut self, rows: impl IntoIterator<Item = R>) -> Self {
        self.rows.extend(rows.into_iter().map(Into::into));
        self
    }

    pub(super) fn get_titles(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|column| column.title.clone())
            .collect()
    }

    pub(super) fn has_titles(&self) -> bool {
        self.columns.iter().any(|column| !column.title.is_empty())
    }

    /// Returns the width in cells without wrapping.
    pub(super) fn compute_natural_width(&self) -> usize {
        let widths = self.compute_column_widths(&self.get_titles(), usize::MAX);
        widths.iter().sum::<usize>() + COLUMN_SEPARATOR.len() * (widths.len() - 1)
    }

    pub(super) fn render_lines(&self, max_width: usize) -> Vec<StyledLine> {
        let titles = self.get_titles();
        let widths = self.compute_column_widths(&titles, max_width);
        let header = self.has_titles().then_some((TextStyle::Strong, &titles));
        let rows = header
            .into_iter()
            .chain(self.rows.iter().map(|row| (TextStyle::Plain, row)));
        rows.flat_map(|(style, cells)| self.render_row(style, cells, &widths))
            .collect()
    }

    /// Returns each column's natural width, shrinking the widest text column until the table fits
    /// `max_width`.
    fn compute_column_widths(&self, titles: &Vec<String>, max_width: usize) -> Vec<usize> {
        const MIN_TEXT_WIDTH: usize = 10;
        let measure_column = |column: usize| {
            self.rows
                .iter()
                .chain([titles])
                .map(|row| {
                    escape_control_chars(&row[column])
                        .lines()
                        .map(str::width)
                        .max()
                        .unwrap_or(0)
                        .min(max_width)
                })
                .max()
        };
        let mut widths: Vec<usize> = (0..titles.len()).filter_map(measure_column).collect();
        while widths.iter().sum::<usize>() + COLUMN_SEPARATOR.len() * (widths.len() - 1) > max_width
        {
            let get_shrink_priority = |&index: &usize| {
                (
                    widths[index] > MIN_TEXT_WIDTH && !self.columns[index].numeric,
                    widths[index],
                )
            };
            match (0..widths.len()).max_by_key(get_shrink_priority) {
                Some(index) if widths[index] > 1 => widths[index] -= 1,
                _ => break,
            }
        }
        widths
    }

    fn render_row(&self, style: TextStyle, cells: &[String], widths: &[usize]) -> Vec<StyledLine> {
        let wrapped: Vec<Vec<String>> = cells
            .iter()
            .zip(widths)
            .map(|(cell, &width)| wrap_text(cell, width))
            .collect();
        let render_line = |index: usize| {
            let pad_cell = |((lines, &width), column): ((&Vec<String>, &usize), &TableColumn)| {
                let text = lines.get(index).map_or("", String::as_str);
                if column.numeric {
                    build_padding(text, width) + text
                } else {
                    text.to_owned() + &build_padding(text, width)
                }
            };
            StyledLine::from_text(
                style,
                wrapped
                    .iter()
                    .zip(widths)
                    .zip(&self.columns)
                    .map(pad_cell)
                    .collect::<Vec<_>>()
                    .join(COLUMN_SEPARATOR)
                    .trim_end(),
            )
        };
        (0..wrapped.iter().map(Vec::len).max().unwrap_or(0))
            .map(render_line)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wraps_text_columns_first_and_aligns_wide_characters() {
        let table = Table::new(["Holding"])
            .with_numeric_columns(["Value"])
            .with_rows(
                [["日本株", "5"], ["Emerging market debt", "1,200"]]
                    .map(|row| row.map(String::from)),
            );
        let rendered: Vec<String> = table
            .render_lines(22)
            .iter()
            .map(StyledLine::to_plain_text)
            .collect();
        assert_eq!(
            rendered,
            [
                "Holding          Value",
                "日本株               5",
                "Emerging market  1,200",
                "debt"
            ]
        );
    }
}
