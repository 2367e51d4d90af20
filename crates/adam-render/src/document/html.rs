//! A self-contained HTML page whose content security policy blocks scripts and network requests.
//!
//! maud escapes all interpolated values, and [`escape_control_chars`] escapes bidirectional
//! overrides.

use maud::{DOCTYPE, Html, html};

use super::{Document, DocumentSection, Paragraph};
use crate::{Block, FigureSize, Table, TextStyle, layout::escape_control_chars};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn render_page(document: &Document) -> String {
    let title = escape_control_chars(&document.title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="generator" content={ "Adam " (env!("CARGO_PKG_VERSION")) };
                title { (title) }
                style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            }
            body {
                header {
                    p.kind { (escape_control_chars(&document.kind)) }
                    h1 { (title) }
                    p.dim { (escape_control_chars(&document.detail)) }
                    dl.figures { @for figure in &document.figures {
                        div {
                            dt { (escape_control_chars(&figure.label)) }
                            dd { (escape_control_chars(&figure.value)) " " small { (escape_control_chars(&figure.note)) } }
                        }
                    } }
                }
                @for DocumentSection { title, blocks } in &document.sections {
                    "\n"
                    section { h2 { (escape_control_chars(title)) } (render_section_body(blocks)) }
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// Renders `blocks`, with consecutive charts that support it in two columns.
fn render_section_body(blocks: &[Block]) -> Html {
    let is_half_width =
        |block: &Block| matches!(block, Block::Chart(chart) if chart.supports_half_width());
    html! {
        @for group in blocks.chunk_by(|a, b| is_half_width(a) && is_half_width(b)) {
            "\n"
            @if let [single_block] = group {
                (render_block(single_block, FigureSize::Wide))
            } @else {
                @for pair in group.chunks(2) {
                    .pair { @for chart in pair { (render_block(chart, FigureSize::Half)) } }
                }
            }
        }
    }
}

fn render_block(block: &Block, size: FigureSize) -> Html {
    match block {
        Block::Heading { title, detail } => html! {
            h3 { (escape_control_chars(title)) @if !detail.is_empty() { " " small { (escape_control_chars(detail)) } } }
        },
        Block::Text {
            style,
            prefix,
            text,
        } => render_paragraph(*style, prefix.as_deref(), text),
        Block::Verbatim(text) => html! { pre { (escape_control_chars(text)) } },
        Block::Table(table) => render_table(table),
        Block::Chart(chart) => chart.render_html(size),
    }
}

fn render_paragraph(style: TextStyle, prefix: Option<&str>, text: &str) -> Html {
    let Paragraph { prose, items } = Paragraph::parse(text);
    let class = match style {
        TextStyle::Dim => Some("dim"),
        TextStyle::Warning | TextStyle::Error => Some("warning"),
        TextStyle::Strong | TextStyle::Accent if prefix.is_none() => Some("strong"),
        _ => None,
    };
    html! {
        p class=[class] {
            @if let Some(prefix) = prefix { b { (escape_control_chars(prefix)) } " " }
            (escape_control_chars(prose))
        }
        @if !items.is_empty() { ul { @for item in items { li { (escape_control_chars(item)) } } } }
    }
}

fn render_table(table: &Table) -> Html {
    /// A table with more rows may break across pages, and a cell with more bytes across lines.
    const NO_BREAK_LIMIT: usize = 14;
    html! {
        .scroll { table.long[table.rows.len() > NO_BREAK_LIMIT] {
            @if table.has_titles() {
                thead { tr { @for column in &table.columns {
                    th.number[column.numeric] { (escape_control_chars(&column.title)) }
                } } }
            }
            @for row in &table.rows {
                tr.minor[row.first().is_some_and(|first| first.starts_with("  "))] {
                    @for (cell, column) in row.iter().zip(&table.columns) {
                        td.number[column.numeric].brief[cell.len() <= NO_BREAK_LIMIT] { (escape_control_chars(cell.trim())) }
                    }
                }
            }
        } }
    }
}
