//! The multi-line input editor, with history.

use adam_render::layout::escape_control_chars;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

pub struct InputEditor {
    pub area: TextArea<'static>,
    /// Oldest first.
    history: Vec<String>,
    /// Set while the user browses the history.
    history_cursor: Option<HistoryCursor>,
}

struct HistoryCursor {
    /// The index of the displayed entry.
    index: usize,
    /// The text that was in the input before browsing.
    draft: String,
}

impl InputEditor {
    pub fn new() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        // The terminal's own cursor is used, which input methods follow.
        area.set_cursor_style(Style::new());
        Self {
            area,
            history: Vec::new(),
            history_cursor: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn is_command(&self) -> bool {
        self.area.lines()[0].starts_with('/')
    }

    pub fn get_text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn get_text_before_cursor(&self) -> String {
        let cursor = self.area.cursor();
        let lines = self.area.lines();
        let partial: String = lines[cursor.0].chars().take(cursor.1).collect();
        lines[..cursor.0]
            .iter()
            .chain([&partial])
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Prepends `entries` from earlier sessions, which are ordered newest first.
    pub fn prepend_history(&mut self, entries: Vec<String>) {
        self.history_cursor = None;
        self.history.splice(..0, entries.into_iter().rev());
        self.history.dedup();
    }

    /// Clears the input, adds its text to the history, and returns it.
    pub fn take_text(&mut self) -> String {
        let text = self.get_text().trim().to_owned();
        if !text.is_empty() && self.history.last() != Some(&text) {
            self.history.push(text.clone());
        }
        self.history_cursor = None;
        self.area.clear();
        text
    }

    pub fn insert_text(&mut self, text: &str) {
        self.area.insert_str(escape_control_chars(
            &text.replace("\r\n", "\n").replace('\r', "\n"),
        ));
    }

    pub fn replace_before_cursor(&mut self, char_count: usize, text: &str) {
        for _ in 0..char_count {
            self.area.delete_char();
        }
        self.insert_text(text);
    }

    pub fn handle_key(&mut self, key: KeyEvent) {
        match (key.modifiers, key.code) {
            (KeyModifiers::CONTROL, KeyCode::Char('u')) => _ = self.area.delete_line_by_head(),
            (KeyModifiers::CONTROL, KeyCode::Char('_' | '7')) => _ = self.area.undo(),
            (KeyModifiers::ALT, KeyCode::Left) => self.area.move_cursor(CursorMove::WordBack),
            (KeyModifiers::ALT, KeyCode::Right) => self.area.move_cursor(CursorMove::WordForward),
            _ => _ = self.area.input(key),
        }
    }

    /// Moves up one line, or from the first line to the previous history entry.
    pub fn move_up(&mut self) {
        if self.try_move_cursor(CursorMove::Up) {
            return;
        }
        let HistoryCursor { index, draft } =
            self.history_cursor.take().unwrap_or_else(|| HistoryCursor {
                index: self.history.len(),
                draft: self.get_text(),
            });
        if let Some(previous_entry) = self.history.get(index.saturating_sub(1)).cloned() {
            self.history_cursor = Some(HistoryCursor {
                index: index.saturating_sub(1),
                draft,
            });
            self.set_text(&previous_entry);
        }
    }

    pub fn move_down(&mut self) {
        if self.try_move_cursor(CursorMove::Down) {
            return;
        }
        let Some(HistoryCursor { index, draft }) = self.history_cursor.take() else {
            return;
        };
        let next_entry = self.history.get(index + 1).cloned();
        self.set_text(next_entry.as_ref().unwrap_or(&draft));
        self.history_cursor = next_entry.map(|_| HistoryCursor {
            index: index + 1,
            draft,
        });
    }

    fn try_move_cursor(&mut self, movement: CursorMove) -> bool {
        let previous_row = self.area.screen_cursor().row;
        self.area.move_cursor(movement);
        self.area.screen_cursor().row != previous_row
    }

    fn set_text(&mut self, text: &str) {
        self.area.clear();
        self.insert_text(text);
    }
}
