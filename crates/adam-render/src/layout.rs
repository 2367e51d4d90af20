//! Lays out blocks as styled lines for character-cell displays.
//!
//! All text passes through [`escape_control_chars`], which prevents terminal escape injection.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Block, TextStyle};

/// The dimensions available for rendering blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutSize {
    pub width: usize,
    /// The height of a chart's plot area, in rows.
    pub chart_height: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StyledSpan {
    pub style: TextStyle,
    pub text: String,
}

impl StyledSpan {
    pub fn new(style: TextStyle, text: impl Into<String>) -> Self {
        Self {
            style,
            text: text.into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StyledLine {
    pub spans: Vec<StyledSpan>,
}

impl StyledLine {
    pub fn from_text(style: TextStyle, text: impl Into<String>) -> Self {
        Self::from_spans([StyledSpan::new(style, text)])
    }

    pub fn from_spans(spans: impl IntoIterator<Item = StyledSpan>) -> Self {
        Self {
            spans: Vec::from_iter(spans),
        }
    }

    /// Appends `text`, merging it into the last span if that has the same style.
    pub fn push(&mut self, style: TextStyle, text: &str) {
        match self.spans.last_mut() {
            Some(last) if last.style == style => last.text.push_str(text),
            _ => self.spans.push(StyledSpan::new(style, text)),
        }
    }

    pub fn to_plain_text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }
}

/// The size of tables and charts in output that has no terminal to measure.
const PLAIN_TEXT_SIZE: LayoutSize = LayoutSize {
    width: 100,
    chart_height: 12,
};

/// The maximum width of prose, for readability in wide terminals.
const MAX_PROSE_WIDTH: usize = 110;

pub fn render_lines(blocks: &[Block], size: LayoutSize) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if index > 0 && !is_list_continuation(&blocks[index - 1], block) {
            lines.push(StyledLine::default());
        }
        match block {
            Block::Heading { title, detail } => {
                lines.extend(render_paragraph(TextStyle::Accent, None, title, size.width));
                lines.extend(
                    render_paragraph(TextStyle::Dim, None, detail, size.width)
                        .into_iter()
                        .filter(|_| !detail.is_empty()),
                );
            }
            Block::Text {
                style,
                prefix,
                text,
            } => lines.extend(render_paragraph(
                *style,
                prefix.as_deref(),
                text,
                size.width.min(MAX_PROSE_WIDTH),
            )),
            Block::Verbatim(text) => lines.extend(
                wrap_text(text, size.width)
                    .into_iter()
                    .map(|line| StyledLine::from_text(TextStyle::Plain, line)),
            ),
            Block::Table(table) => lines.extend(table.render_lines(size.width)),
            Block::Chart(chart) => lines.extend(chart.render_lines(size)),
        }
    }
    lines
}

/// Renders blocks as plain text, without wrapping prose.
pub fn render_plain_text(blocks: &[Block]) -> String {
    let render_block = |block: &Block| match block {
        Block::Text {
            prefix: Some(prefix),
            text,
            ..
        } => escape_control_chars(&format!("{prefix} {text}")).into_owned(),
        Block::Text { text, .. } | Block::Verbatim(text) => {
            escape_control_chars(text).trim_end().to_owned()
        }
        _ => join_plain_lines(&render_lines(std::slice::from_ref(block), PLAIN_TEXT_SIZE)),
    };
    let get_separator = |index: usize| match index {
        0 => "",
        _ if is_list_continuation(&blocks[index - 1], &blocks[index]) => "\n",
        _ => "\n\n",
    };
    blocks
        .iter()
        .enumerate()
        .map(|(index, block)| get_separator(index).to_owned() + &render_block(block))
        .collect()
}

/// Joins `lines` without their styles or trailing spaces.
pub(crate) fn join_plain_lines(lines: &[StyledLine]) -> String {
    let lines: Vec<String> = lines
        .iter()
        .map(|line| line.to_plain_text().trim_end().to_owned())
        .collect();
    lines.join("\n")
}

/// Returns whether both blocks are notes, warnings or errors, which have no blank line between
/// them.
fn is_list_continuation(previous: &Block, block: &Block) -> bool {
    let is_item = |block: &Block| {
        matches!(
            block,
            Block::Text {
                style: TextStyle::Dim | TextStyle::Warning | TextStyle::Error,
                ..
            }
        )
    };
    is_item(previous) && is_item(block)
}

pub fn render_paragraph(
    style: TextStyle,
    prefix: Option<&str>,
    text: &str,
    width: usize,
) -> Vec<StyledLine> {
    let Some(prefix) = prefix else {
        return wrap_text(text, width)
            .into_iter()
            .map(|line| StyledLine::from_text(style, line))
            .collect();
    };
    let prefix = escape_control_chars(prefix);
    let style_line = |(index, line): (usize, String)| match line.strip_prefix(&*prefix) {
        Some(rest) if index == 0 => StyledLine::from_spans([
            StyledSpan::new(style, &*prefix),
            StyledSpan::new(TextStyle::Plain, rest),
        ]),
        _ => StyledLine::from_text(TextStyle::Plain, line),
    };
    wrap_text(&format!("{prefix} {text}"), width)
        .into_iter()
        .enumerate()
        .map(style_line)
        .collect()
}

pub(super) fn wrap_text(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(1))
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(escape_control_chars(text).trim_end(), options)
        .into_iter()
        .map(Cow::into_owned)
        .collect()
}

/// Escapes control characters and bidirectional overrides. Newlines are preserved.
pub fn escape_control_chars(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    let escape_char = |c: char| match c {
        '\t' => "    ".to_owned(),
        _ if needs_escape(c) => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    text.replace("\r\n", "\n")
        .chars()
        .map(escape_char)
        .collect::<String>()
        .into()
}

/// Escapes `text` and truncates it to one line of at most `width` cells, with an ellipsis if
/// truncated.
pub fn truncate_to_width(text: &str, width: usize) -> String {
    let text = escape_control_chars(text).replace('\n', " ");
    if text.width() <= width {
        return text;
    }
    let take_if_fits = |used_width: &mut usize, c: char| {
        *used_width += c.width().unwrap_or(0);
        (*used_width < width).then_some(c)
    };
    text.chars()
        .scan(0, take_if_fits)
        .chain((width > 0).then_some('…'))
        .collect()
}

/// Returns the index of the first of `count` items to show in `rows` rows so that `selected` is
/// centred.
pub fn compute_scroll_offset(selected: usize, count: usize, rows: usize) -> usize {
    selected
        .saturating_sub(rows / 2)
        .min(count.saturating_sub(rows))
}

/// Returns the spaces that pad `text` to `width` cells.
pub fn build_padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Table;

    #[test]
    fn escapes_control_sequences_in_every_block() {
        let control_text = "a\u{1b}[2J\u{9b}b\u{202e}";
        let blocks = [
            Block::new_heading(control_text, control_text),
            Block::new_prefixed_text(TextStyle::Strong, control_text, control_text),
            Block::Verbatim(control_text.to_owned()),
            Block::Table(Table::new([control_text]).with_row([control_text.to_owned()])),
        ];
        let rendered: String = render_lines(
            &blocks,
            LayoutSize {
                width: 80,
                chart_height: 5,
            },
        )
        .iter()
        .map(StyledLine::to_plain_text)
        .collect();
        for text in [rendered, render_plain_text(&blocks)] {
            assert_eq!(
                text.matches(r"a\u{1b}[2J\u{9b}b\u{202e}").count(),
                7,
                "{text}"
            );
        }
    }
}
