//! Renders blocks as a standalone HTML or Markdown document.

mod html;
mod markdown;

use std::{fmt::Display, path::Path};

use adam_core::diagnostic::{Diagnostic, SourceLocation};

use crate::{
    Block,
    format::format_count,
    truncation::{
        MAX_CELL_CHARS, MAX_NAME_CHARS, MAX_PARAGRAPH_CHARS, MAX_TABLE_ROWS, truncate_text,
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    /// The document type, such as "Stress test".
    pub kind: String,
    pub title: String,
    pub detail: String,
    pub figures: Vec<KeyFigure>,
    pub sections: Vec<DocumentSection>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DocumentSection {
    pub title: String,
    pub blocks: Vec<Block>,
}

/// A headline metric shown at the top of a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyFigure {
    pub label: String,
    pub value: String,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentFormat {
    Html,
    Markdown,
}

impl DocumentFormat {
    pub fn from_path(path: &Path) -> Result<Self, Diagnostic> {
        let hint = match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("html" | "htm") => return Ok(Self::Html),
            Some("md" | "markdown") => return Ok(Self::Markdown),
            Some("pdf") => "End it in .html, and print that to PDF from a browser.",
            Some("xlsx" | "csv" | "parquet") => "End it in .html or .md. `export` writes tables.",
            _ => "End it in .html or .md.",
        };
        let diagnostic = SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic("a report is HTML or Markdown");
        Err(diagnostic.with_hint(hint))
    }
}

impl Document {
    pub fn new(title: impl Display, detail: impl Display) -> Self {
        Self {
            title: title.to_string(),
            detail: detail.to_string(),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_kind(self, kind: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            ..self
        }
    }

    #[must_use]
    pub fn with_key_figures(self, figures: Vec<KeyFigure>) -> Self {
        Self { figures, ..self }
    }

    /// Appends a section, unless `blocks` is empty.
    #[must_use]
    pub fn with_section(
        mut self,
        title: impl Display,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Self {
        let blocks = Vec::from_iter(blocks);
        self.sections
            .extend((!blocks.is_empty()).then(|| DocumentSection {
                title: title.to_string(),
                blocks,
            }));
        self
    }

    /// Truncates every text and table, to bound the document's size for any input.
    #[must_use]
    pub fn truncate_content(mut self) -> Self {
        for text in [&mut self.title, &mut self.detail] {
            truncate_text(text, MAX_NAME_CHARS);
        }
        for DocumentSection { title, blocks } in &mut self.sections {
            truncate_text(title, MAX_NAME_CHARS);
            blocks.iter_mut().for_each(truncate_block);
        }
        self
    }

    /// Replaces all but the last `keep_count` charts with a note, and returns the number replaced.
    pub fn retain_last_charts(&mut self, keep_count: usize) -> usize {
        let blocks = self
            .sections
            .iter_mut()
            .flat_map(|section| &mut section.blocks);
        let mut removed_count = 0;
        for chart in blocks
            .rev()
            .filter(|block| block.is_visual_only())
            .skip(keep_count)
        {
            let title = chart
                .get_chart_title_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            *chart = Block::new_dim_text(format!("A chart is omitted here: {title}."));
            removed_count += 1;
        }
        removed_count
    }

    pub fn render_as(&self, document_format: DocumentFormat) -> String {
        match document_format {
            DocumentFormat::Html => html::render_page(self),
            DocumentFormat::Markdown => markdown::render_page(self),
        }
    }
}

fn truncate_block(block: &mut Block) {
    match block {
        Block::Text { text, .. } | Block::Verbatim(text) => {
            truncate_text(text, MAX_PARAGRAPH_CHARS)
        }
        Block::Table(table) => {
            if table.rows.len() > MAX_TABLE_ROWS {
                let omitted_count = table.rows.split_off(MAX_TABLE_ROWS - 1).len() as u64;
                let mut last = vec![String::new(); table.columns.len()];
                last[0] = format!("and {}", format_count(omitted_count, "more row"));
                table.rows.push(last);
            }
            table
                .rows
                .iter_mut()
                .flatten()
                .for_each(|cell| truncate_text(cell, MAX_CELL_CHARS));
        }
        Block::Chart(chart) => chart.truncate_labels(),
        Block::Heading { .. } => {}
    }
}

/// A text block's prose, and its trailing indented lines, which are list items.
struct Paragraph<'a> {
    prose: &'a str,
    items: Vec<&'a str>,
}

impl<'a> Paragraph<'a> {
    fn parse(text: &'a str) -> Self {
        match text.split_once("\n  ") {
            Some((prose, list)) if list.lines().skip(1).all(|line| line.starts_with("  ")) => {
                Self {
                    prose,
                    items: list.lines().map(str::trim).collect(),
                }
            }
            _ => Self {
                prose: text,
                items: Vec::new(),
            },
        }
    }
}
