//! Renders the review pane: the queue, one page of the selected case, and its status.

use adam_app::{
    services::review::{ReviewDetail, ReviewItem},
    views::proposal::ReviewPage,
};
use adam_core::{digest::abbreviate_hash, limits::format_thousands};
use adam_render::{
    Block, TextStyle,
    format::format_count,
    layout::{
        self, LayoutSize, StyledLine, StyledSpan, build_padding, compute_scroll_offset,
        truncate_to_width,
    },
};
use unicode_width::UnicodeWidthStr;

use super::{APPROVE_KEYWORD, DecisionPrompt, OVERRIDE_KEYWORD, ReviewPane};

const CHART_HEIGHT: usize = 10;
const MIN_FOOTER_ROWS: usize = 4;

impl ReviewPane {
    pub fn format_title(&self) -> String {
        format!(
            " Review · {} to decide ",
            format_thousands(self.queue.pending_count)
        )
    }

    pub fn get_key_hints(&self) -> &'static str {
        match (&self.prompt, self.get_focused_case()) {
            (Some(_), _) => " Enter sends · Esc goes back ",
            (_, Some(case)) if case.item.awaits_decision => {
                " a approve · r reject · ↑↓ choose · ←→ pages · PgDn more · Esc closes "
            }
            (_, Some(_)) => " ↑↓ choose · ←→ pages · PgDn more · Esc closes ",
            (_, None) => " Esc closes ",
        }
    }

    pub fn render_lines(&mut self, width: usize, height: usize) -> Vec<StyledLine> {
        let size = LayoutSize {
            width,
            chart_height: CHART_HEIGHT,
        };
        let Some(case) = &self.queue.selected else {
            let hint = "Adam proposes an agent when it keeps failing at something, or when you \
                       ask: /agents request TASK";
            return layout::render_lines(
                &[
                    Block::new_text("Nothing awaits review."),
                    Block::new_dim_text(hint),
                ],
                size,
            );
        };
        let mut lines = self.render_queue(width, height / 5);
        let footer = self.render_footer(case, size, (height / 3).max(MIN_FOOTER_ROWS));
        let page = layout::render_lines(&case.pages[self.page].blocks, size);
        self.page_height = height.saturating_sub(lines.len() + 2 + footer.len());
        self.scroll = self.scroll.min(page.len().saturating_sub(self.page_height));
        let hidden_line_count = page.len().saturating_sub(self.scroll + self.page_height);
        lines.extend([
            self.render_tabs(case),
            render_separator(hidden_line_count, width),
        ]);
        let remaining_lines = page.into_iter().skip(self.scroll);
        lines.extend(
            remaining_lines
                .chain(std::iter::repeat(StyledLine::default()))
                .take(self.page_height),
        );
        lines.extend(footer);
        lines.split_off(lines.len().saturating_sub(height))
    }

    /// Renders the queue rows around the selection.
    fn render_queue(&self, width: usize, rows: usize) -> Vec<StyledLine> {
        /// The width reserved for the status, the ID and the queue position.
        const RESERVED_WIDTH: usize = 36;
        let count = self.rows.len();
        let selected = self.get_selected_index();
        let rows = rows.max(1);
        let format_title = |item: &ReviewItem| {
            truncate_to_width(
                &item.title,
                width.saturating_sub(RESERVED_WIDTH).max(width / 2),
            )
        };
        let items = self.rows.values().enumerate();
        let shown = items
            .skip(compute_scroll_offset(selected, count, rows))
            .take(rows);
        let max_title_width = shown
            .clone()
            .map(|(_, item)| format_title(item).width())
            .max();
        let render_row = |(index, item): (usize, &ReviewItem)| {
            let (marker, style) = match index == selected {
                true => ('›', TextStyle::Strong),
                false if item.awaits_decision => (' ', TextStyle::Plain),
                false => (' ', TextStyle::Dim),
            };
            let mut suffix = format!("  {}", abbreviate_hash(&item.id));
            if index == selected && count > rows {
                suffix += &format!("  {} of {count}", index + 1);
            }
            let title = format_title(item);
            let status = item.status.replace('_', " ");
            let gap = build_padding(&title, max_title_width.unwrap_or(0));
            StyledLine::from_spans([
                StyledSpan::new(style, format!("{marker} {title}{gap}  {status}")),
                StyledSpan::new(TextStyle::Dim, suffix),
            ])
        };
        shown.map(render_row).collect()
    }

    fn render_tabs(&self, case: &ReviewDetail) -> StyledLine {
        let render_tab =
            |(index, ReviewPage { title, .. }): (usize, &ReviewPage)| match index == self.page {
                true => StyledSpan::new(TextStyle::Accent, format!("[{title}]")),
                false => StyledSpan::new(TextStyle::Dim, format!(" {title} ")),
            };
        StyledLine::from_spans(case.pages.iter().enumerate().map(render_tab))
    }

    /// Renders at most `rows` lines: the last command's result, then the prompt or the case's
    /// status.
    fn render_footer(&self, case: &ReviewDetail, size: LayoutSize, rows: usize) -> Vec<StyledLine> {
        let status_block = match &self.prompt {
            Some(prompt) => Some(prompt.render_prompt(&case.question)),
            None if case.item.awaits_decision => {
                let objection = case.objection.as_ref();
                objection.map(|objection| Block::new_warning(format!("{objection}.")))
            }
            None => Some(Block::new_text(&case.status_text)),
        };
        let blocks = self.notice.iter().chain(&status_block);
        let mut lines: Vec<StyledLine> = blocks
            .flat_map(|block| layout::render_lines(std::slice::from_ref(block), size))
            .collect();
        // Keep the last lines, which contain the prompt's input.
        if self.prompt.is_some() {
            lines.drain(..lines.len().saturating_sub(rows));
        }
        lines.truncate(rows);
        lines
    }
}

impl DecisionPrompt {
    fn render_prompt(&self, question: &str) -> Block {
        let (prefix, preposition) = match self.is_approval {
            _ if self.is_invalidated => {
                return Block::new_warning(
                    "This changed while you were deciding, so nothing is sent. Press Esc.",
                );
            }
            true if let Some(objection) = &self.objection => (
                format!("{objection}. Type {OVERRIDE_KEYWORD} and a reason"),
                "for",
            ),
            true => (format!("Type {APPROVE_KEYWORD}"), "for"),
            false => ("Reason".to_owned(), "against"),
        };
        Block::new_prefixed_text(
            TextStyle::Warning,
            prefix,
            format!("{preposition} {question}: {}▏", self.input),
        )
    }
}

/// Renders the separator above a page, with the number of lines below the viewport.
fn render_separator(hidden_line_count: usize, width: usize) -> StyledLine {
    let overflow_hint = match hidden_line_count {
        0 => String::new(),
        _ => format!(
            " ↓ {} ",
            format_count(hidden_line_count as u64, "more line")
        ),
    };
    let dashes = "─".repeat(width.saturating_sub(overflow_hint.width()));
    StyledLine::from_spans([
        StyledSpan::new(TextStyle::Dim, dashes),
        StyledSpan::new(TextStyle::Accent, overflow_hint),
    ])
}
