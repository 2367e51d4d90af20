//! Renders one frame from the application state.

use adam_core::limits::format_thousands;
use adam_render::{
    TextStyle,
    layout::{self, LayoutSize, StyledLine, build_padding, escape_control_chars},
};
use ratatui::{
    Frame,
    backend::FromCrossterm,
    layout::{Constraint, Layout, Rect},
    style::{Modifier, Style},
    text::{self, Span},
    widgets::{Block, BorderType, Clear, Padding, Paragraph},
};
use unicode_width::UnicodeWidthStr;

use super::{
    app::{ActiveOverlay, ChatApp, RunningJob},
    completion::CompletionMenu,
    explorer::Explorer,
    slash,
};
use crate::palette::Palette;

/// The number of rows below the transcript when the input has one line.
const FOOTER_HEIGHT: u16 = 4;
/// The cells that the input's border, padding and prompt take.
const INPUT_MARGIN_WIDTH: u16 = 6;
/// The rows reserved for a run's heading and headline and its chart's caption; a heuristic.
const RUN_SUMMARY_HEIGHT: u16 = 12;
const MIN_CHART_HEIGHT: usize = 6;
const MAX_CHART_HEIGHT: usize = 18;
const MAX_MENU_ROWS: usize = 8;

struct FrameRenderer<'a, 'b> {
    frame: &'a mut Frame<'b>,
    palette: Palette,
}

pub fn draw_frame(frame: &mut Frame, app: &mut ChatApp, palette: Palette) {
    let frame_area = frame.area();
    let input_width = usize::from(frame_area.width.saturating_sub(INPUT_MARGIN_WIDTH).max(1));
    let wrapped_rows: usize = app
        .input_editor
        .area
        .lines()
        .iter()
        .map(|line| line.width() / input_width + 1)
        .sum();
    let input_rows = wrapped_rows.min(usize::from(frame_area.height / 3).max(1)) as u16;
    // In a very small window, omit the border and the status line to keep the input visible.
    let (border, status) = if frame_area.height > FOOTER_HEIGHT + 1 {
        (2, 1)
    } else {
        (0, 0)
    };
    let [body, input, status] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(input_rows + border),
        Constraint::Length(status),
    ])
    .areas(frame_area);

    // A run's heading, headline and chart should fit the window together.
    let chart_height = usize::from(
        frame_area
            .height
            .saturating_sub(FOOTER_HEIGHT + RUN_SUMMARY_HEIGHT),
    )
    .clamp(MIN_CHART_HEIGHT, MAX_CHART_HEIGHT);
    app.transcript.resize_viewport(
        LayoutSize {
            width: usize::from(frame_area.width.saturating_sub(2)),
            chart_height,
        },
        body.height.into(),
    );

    let mut renderer = FrameRenderer { frame, palette };
    renderer.draw_lines(app.transcript.iter_visible_lines(), body);
    // The review pane accepts no commands, so it also covers the input area.
    let above_status = body.union(input);
    if !matches!(app.overlay, Some(ActiveOverlay::Review(_))) {
        renderer.draw_input(app, input);
    }
    renderer.draw_lines([&render_status_line(app, status.width.into())], status);
    if let Some(ActiveOverlay::Explorer(explorer)) = &mut app.overlay {
        renderer.draw_explorer(explorer, body);
    }
    if let Some(ActiveOverlay::Review(pane)) = &mut app.overlay {
        let inner = renderer.draw_pane(pane.format_title(), pane.get_key_hints(), above_status);
        renderer.draw_lines(
            &pane.render_lines(inner.width.into(), inner.height.into()),
            inner,
        );
    }
    if let Some(menu) = &app.menu {
        renderer.draw_menu(menu, body);
    }
    if let Some(ActiveOverlay::Help { scroll }) = &mut app.overlay {
        renderer.draw_help(scroll, body);
    }
}

impl FrameRenderer<'_, '_> {
    fn resolve_style(&self, text_style: TextStyle) -> Style {
        Style::from_crossterm(self.palette.resolve_style(text_style))
    }

    fn build_border(&self, text_style: TextStyle) -> Block<'static> {
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.resolve_style(text_style))
            .padding(Padding::horizontal(1))
    }

    fn draw_lines<'l>(&mut self, lines: impl IntoIterator<Item = &'l StyledLine>, area: Rect) {
        let style_line = |line: &'l StyledLine| {
            line.spans
                .iter()
                .map(|span| Span::styled(span.text.as_str(), self.resolve_style(span.style)))
                .collect::<text::Line>()
        };
        let paragraph = Paragraph::new(lines.into_iter().map(style_line).collect::<Vec<_>>());
        self.frame.render_widget(paragraph, area);
    }

    fn draw_input(&mut self, app: &mut ChatApp, area: Rect) {
        let mut block = if area.height > 2 {
            self.build_border(TextStyle::Dim)
        } else {
            Block::new()
        };
        if app.transcript.has_more_below() && app.overlay.is_none() && area.height > 2 {
            block = block.title_top(
                text::Line::styled(
                    " ↓ more below: PgDn or Enter ",
                    self.resolve_style(TextStyle::Accent),
                )
                .right_aligned(),
            );
        }
        let [prompt, text_area] = Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)])
            .areas(block.inner(area));
        self.frame.render_widget(block, area);
        self.draw_lines([&StyledLine::from_text(TextStyle::Accent, "›")], prompt);
        if text_area.is_empty() {
            return;
        }
        let editor = &app.input_editor.area;
        self.frame.render_widget(editor, text_area);
        if let (Some(ActiveOverlay::Explorer(explorer)), true) = (&app.overlay, editor.is_empty()) {
            return self.draw_lines(
                [&StyledLine::from_text(
                    TextStyle::Dim,
                    explorer.get_key_hints().editing,
                )],
                text_area,
            );
        }
        if editor.is_empty() {
            self.draw_lines(
                [&StyledLine::from_text(
                    TextStyle::Dim,
                    "Ask in plain words, or type / for commands",
                )],
                text_area,
            );
        }
        let cursor = editor.screen_cursor();
        let (top, left) = editor.scroll_offset();
        let clamp_to_view = |position: usize, scroll_offset: u16, extent: u16| {
            position
                .saturating_sub(scroll_offset.into())
                .min(usize::from(extent - 1)) as u16
        };
        self.frame.set_cursor_position((
            text_area.x + clamp_to_view(cursor.col, left, text_area.width + 1),
            text_area.y + clamp_to_view(cursor.row, top, text_area.height),
        ));
    }

    /// Draws the menu above the input. The selection has a marker as well as reverse video.
    fn draw_menu(&mut self, menu: &CompletionMenu, body: Rect) {
        let rows = menu
            .candidates
            .len()
            .min(MAX_MENU_ROWS)
            .min(body.height.saturating_sub(2).into());
        let first = (menu.selected + 1).saturating_sub(rows);
        let shown = &menu.candidates[first..first + rows];
        let width = shown
            .iter()
            .map(|candidate| candidate.text.width())
            .max()
            .unwrap_or(0);
        let render_row = |(index, candidate): (usize, &super::completion::CompletionCandidate)| {
            let selected = first + index == menu.selected;
            let name = escape_control_chars(&candidate.text).into_owned();
            let name = format!(
                "{} {name}{} ",
                if selected { '›' } else { ' ' },
                build_padding(&name, width)
            );
            let style = if selected {
                Style::new().add_modifier(Modifier::REVERSED)
            } else {
                Style::new()
            };
            text::Line::from_iter([
                Span::styled(name, style),
                Span::styled(
                    format!(" {}", escape_control_chars(&candidate.detail)),
                    self.resolve_style(TextStyle::Dim),
                ),
            ])
        };
        let height = (rows as u16 + 2).min(body.height);
        let area = Rect {
            y: body.bottom() - height,
            height,
            ..body
        };
        let count = text::Line::from(format!(
            " {} of {} ",
            menu.selected + 1,
            menu.candidates.len()
        ))
        .right_aligned();
        let list = Paragraph::new(shown.iter().enumerate().map(render_row).collect::<Vec<_>>())
            .block(self.build_border(TextStyle::Dim).title_top(count));
        self.frame.render_widget(Clear, area);
        self.frame.render_widget(list, area);
    }

    /// Clears `area`, draws its border, and returns the inner area.
    fn draw_pane(&mut self, title: String, hints: &str, area: Rect) -> Rect {
        let block = self
            .build_border(TextStyle::Band)
            .title(title)
            .title_bottom(text::Line::from(hints).right_aligned());
        let inner = block.inner(area);
        self.frame.render_widget(Clear, area);
        self.frame.render_widget(block, area);
        inner
    }

    fn draw_explorer(&mut self, explorer: &mut Explorer, area: Rect) {
        let inner = self.draw_pane(
            explorer.format_title(),
            explorer.get_key_hints().navigation,
            area,
        );
        self.draw_lines(
            &explorer.render_lines(inner.width.into(), inner.height.into()),
            inner,
        );
    }

    fn draw_help(&mut self, scroll: &mut usize, area: Rect) {
        let block = self.build_border(TextStyle::Band).title(" Help ");
        let inner = block.inner(area);
        let lines = layout::render_lines(
            &slash::render_help(),
            LayoutSize {
                width: inner.width.into(),
                chart_height: 0,
            },
        );
        let max_scroll = lines.len().saturating_sub(inner.height.into());
        *scroll = max_scroll.min(*scroll);
        let footer = if *scroll < max_scroll {
            " ↓ more: PgDn · Esc closes "
        } else {
            " Esc closes "
        };
        self.frame.render_widget(Clear, area);
        self.frame.render_widget(
            block.title_bottom(text::Line::from(footer).right_aligned()),
            area,
        );
        self.draw_lines(&lines[*scroll..], inner);
    }
}

fn render_status_line(app: &ChatApp, width: usize) -> StyledLine {
    let mut line = StyledLine::from_text(TextStyle::Plain, "  ");
    let right = match &app.running {
        Some(running) => {
            append_progress(running, &mut line);
            if app.queued_messages.is_empty() {
                "Esc cancels".to_owned()
            } else {
                format!("{} waiting · Esc cancels", app.queued_messages.len())
            }
        }
        None => {
            let hints = if app.menu.is_some() {
                "Tab completes · ↑↓ choose · Esc closes"
            } else if matches!(app.overlay, Some(ActiveOverlay::Explorer(_))) {
                if app.input_editor.is_empty() {
                    ""
                } else {
                    "Enter makes the edit · Esc drops it"
                }
            } else if matches!(app.overlay, Some(ActiveOverlay::Review(_))) {
                ""
            } else if app.pending_review_count > 0 {
                line.push(
                    TextStyle::Warning,
                    &format!(
                        "{} to review: /review",
                        format_thousands(app.pending_review_count)
                    ),
                );
                " · ? help"
            } else {
                "? help · / commands · Ctrl+J new line"
            };
            line.push(TextStyle::Dim, hints);
            escape_control_chars(app.get_destination()).into_owned()
        }
    };
    // The data destination takes priority over the key hints.
    if line.to_plain_text().width() + right.width() + 3 > width
        && app.running.is_none()
        && right.width() + 8 <= width
    {
        line = StyledLine::from_text(TextStyle::Dim, "  ?");
    }
    if line.to_plain_text().width() + right.width() + 3 <= width {
        line.push(
            TextStyle::Dim,
            &(build_padding(&(line.to_plain_text() + &right), width - 2) + &right),
        );
    }
    line
}

fn append_progress(running: &RunningJob, line: &mut StyledLine) {
    const PROGRESS_BAR_WIDTH: usize = 16;
    line.push(TextStyle::Plain, &running.stage);
    match running.fraction {
        Some(fraction) => {
            let filled_width = (fraction * PROGRESS_BAR_WIDTH as f64) as usize;
            line.push(TextStyle::Accent, &format!(" {}", "━".repeat(filled_width)));
            line.push(
                TextStyle::Dim,
                &"─".repeat(PROGRESS_BAR_WIDTH.saturating_sub(filled_width)),
            );
            line.push(TextStyle::Plain, &format!(" {:.0}%", 100.0 * fraction));
        }
        None => line.push(TextStyle::Plain, "…"),
    }
}
