//! CommonMark with GitHub tables. Charts are rendered as text, since no embedded image format works
//! in every Markdown viewer.

use super::{Document, DocumentSection, Paragraph};
use crate::{
    AnyChart, Block, Table, TextForm, TextStyle,
    layout::{LayoutSize, escape_control_chars, join_plain_lines},
};

const CHART_SIZE: LayoutSize = LayoutSize {
    width: 84,
    chart_height: 11,
};

pub fn render_page(document: &Document) -> String {
    let mut parts = vec![format!("# {}", escape_line(&document.title))];
    let details = [&document.kind, &document.detail]
        .into_iter()
        .filter(|text| !text.is_empty());
    parts.push(
        details
            .map(|text| escape_line(text))
            .collect::<Vec<_>>()
            .join(" · "),
    );
    let figures = document.figures.iter().map(|figure| {
        format!(
            "- {}: {} {}\n",
            escape_line(&figure.label),
            format_emphasis("**", &figure.value),
            escape_line(&figure.note)
        )
    });
    parts.push(figures.collect());
    for DocumentSection { title, blocks } in &document.sections {
        parts.push(format!("## {}", escape_line(title)));
        parts.extend(blocks.iter().map(render_block));
    }
    let parts = parts
        .iter()
        .map(|part| part.trim_end())
        .filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn render_block(block: &Block) -> String {
    match block {
        Block::Heading { title, detail } => {
            format!("### {}\n\n{}", escape_line(title), escape_line(detail))
        }
        Block::Text {
            style,
            prefix,
            text,
        } => render_paragraph(*style, prefix.as_deref(), text),
        Block::Verbatim(text) => format_code_block(&escape_control_chars(text)),
        Block::Table(table) => render_table(table),
        Block::Chart(chart) => render_chart(chart.clone()),
    }
}

/// Renders the title in bold, above the chart's text form or else its plot in a code block.
fn render_chart(mut chart: AnyChart) -> String {
    let title = chart.get_title_mut().map(std::mem::take);
    let body = match chart.to_text_form() {
        Some(TextForm::Table(table)) => render_table(&table),
        Some(TextForm::ListItem(text)) => format!("- {}", escape_line(&text)),
        None => {
            let plot = join_plain_lines(&chart.render_lines(CHART_SIZE));
            format_code_block(plot.trim_start_matches('\n'))
        }
    };
    match title {
        Some(title) => format!("{}\n\n{body}", format_emphasis("**", &title)),
        None => body,
    }
}

fn render_paragraph(style: TextStyle, prefix: Option<&str>, text: &str) -> String {
    let Paragraph { prose, items } = Paragraph::parse(text);
    let prefix = prefix
        .map(|prefix| format_emphasis("**", prefix) + " ")
        .unwrap_or_default();
    let format_line = |line: &str| match style {
        TextStyle::Dim => format_emphasis("*", line),
        _ => escape_line(line),
    };
    // Two spaces end a line without ending its paragraph.
    let prose = prose
        .lines()
        .map(format_line)
        .collect::<Vec<_>>()
        .join("  \n");
    let items: String = items
        .iter()
        .map(|item| format!("\n- {}", escape_line(item)))
        .collect();
    format!("{}\n{items}", (prefix + &prose).trim_end())
}

fn render_table(table: &Table) -> String {
    let format_row = |cells: &Vec<String>| {
        let cells: Vec<String> = cells.iter().map(|cell| escape_markdown(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let delimiter_row = table
        .columns
        .iter()
        .map(|column| if column.numeric { "--:|" } else { "---|" });
    format!(
        "{}|{}\n{}",
        format_row(&table.get_titles()),
        delimiter_row.collect::<String>(),
        table.rows.iter().map(format_row).collect::<String>()
    )
}

/// Wraps `text` in a code fence longer than any run of backticks inside it.
fn format_code_block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

fn format_emphasis(delimiter: &str, text: &str) -> String {
    match escape_markdown(text) {
        text if text.is_empty() => text,
        text => format!("{delimiter}{text}{delimiter}"),
    }
}

/// Escapes text that may start a line, where it could open a list, block quote or heading.
fn escape_line(text: &str) -> String {
    let mut text = escape_markdown(text);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.len() - rest.len();
    let starts_block = match digits {
        0 => rest.starts_with(['-', '+', '=', ':']),
        _ => matches!(rest.split(' ').next(), Some("." | ")")),
    };
    if starts_block {
        text.insert(digits, '\\');
    }
    text
}

/// Converts `text` to one line and escapes markup and autolinks. Characters that are harmless in
/// context, as in `S&P` and `US_10Y`, stay unescaped so that the source is readable.
fn escape_markdown(text: &str) -> String {
    let text = escape_control_chars(text.trim()).replace('\n', " ");
    let mut escaped = String::new();
    for (offset, c) in text.char_indices() {
        let before = &text[..offset];
        let after = &text[offset + c.len_utf8()..];
        let is_markup = match c {
            '<' => {
                escaped += "&lt;";
                continue;
            }
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '$' | '{' | '@' => true,
            '>' => offset == 0,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            '&' => after
                .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#')
                .starts_with(';'),
            ':' => after.starts_with("//"),
            '.' => before
                .get(offset.saturating_sub(3)..)
                .is_some_and(|end| end.eq_ignore_ascii_case("www")),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}
