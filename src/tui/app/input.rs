//! Keyboard, paste and mouse handling.

use adam_app::services::conversation::ConversationTurn;
use adam_core::{error::Error, limits};
use adam_render::render_error;
use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent,
    MouseEventKind,
};

use super::{ActiveOverlay, AppRequest, ChatApp};
use crate::tui::{
    completion::CompletionMenu,
    keys::{self, KeyAction},
};

const WHEEL_SCROLL_LINES: isize = 3;

fn is_text(input: &Input) -> bool {
    input.as_key_event().is_some_and(|key| {
        KeyModifiers::SHIFT.contains(key.modifiers) && matches!(key.code, KeyCode::Char(_))
    })
}

impl ChatApp {
    /// Handles a batch of inputs. Without bracketed paste, an Enter that is followed by more text
    /// in the same batch is treated as a pasted newline.
    pub fn handle_inputs(&mut self, inputs: Vec<Input>) {
        let last_text = inputs.iter().rposition(is_text);
        for (index, input) in inputs.into_iter().enumerate() {
            let is_pasted = Some(index) < last_text
                && !self.input_editor.is_command()
                && !matches!(
                    self.overlay,
                    Some(ActiveOverlay::Explorer(_) | ActiveOverlay::Review(_))
                );
            match input {
                Input::Key(key) if key.kind == KeyEventKind::Release => {}
                Input::Key(key) if is_pasted && key.code == KeyCode::Enter => {
                    self.input_editor.insert_text("\n")
                }
                Input::Key(key) if is_pasted && key.code == KeyCode::Tab => {
                    self.input_editor.insert_text("\t")
                }
                Input::Key(key) => self.handle_key(key),
                Input::Paste(text) => self.handle_paste(&text),
                Input::Mouse(mouse) => self.handle_mouse(mouse),
                _ => {}
            }
        }
    }

    fn handle_mouse(&mut self, mouse: MouseEvent) {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.scroll_view(-WHEEL_SCROLL_LINES),
            MouseEventKind::ScrollDown => self.scroll_view(WHEEL_SCROLL_LINES),
            MouseEventKind::Down(MouseButton::Left) => {
                // The pane's border and padding come before its first cell.
                let position = mouse.row.checked_sub(1).zip(mouse.column.checked_sub(2));
                let action = position.and_then(|(row, column)| {
                    self.get_explorer_mut()?
                        .handle_click(row.into(), column.into())
                });
                self.apply_explorer_action(action);
            }
            _ => {}
        }
    }

    fn handle_paste(&mut self, text: &str) {
        if let Some(pane) = self.get_review_pane_mut() {
            return pane.handle_paste(text);
        }
        self.overlay
            .take_if(|overlay| matches!(overlay, ActiveOverlay::Help { .. }));
        self.menu = None;
        match limits::MESSAGE_BYTES
            .check_amount((self.input_editor.get_text().len() + text.len()) as u64)
        {
            Ok(()) => self.input_editor.insert_text(text),
            Err(diagnostic) => {
                self.transcript.follow_next_turn();
                self.transcript
                    .push(ConversationTurn::Adam(render_error(&Error::from(
                        diagnostic,
                    ))));
            }
        }
    }

    /// Returns whether the review pane handled `key`.
    fn dispatch_to_review_pane(&mut self, key: KeyEvent) -> bool {
        let is_handled = self.get_review_pane_mut().is_some()
            && !matches!(
                keys::find_action(key),
                Some(KeyAction::Suspend | KeyAction::Repaint)
            );
        if is_handled {
            self.update_review_pane(|pane| pane.handle_key(key));
        }
        is_handled
    }

    /// Returns whether the explorer handled `key`. While the input is non-empty, it receives every
    /// key except Esc.
    fn dispatch_to_explorer(&mut self, key: KeyEvent) -> bool {
        let Some(ActiveOverlay::Explorer(explorer)) = &mut self.overlay else {
            return false;
        };
        match keys::find_action(key) {
            Some(KeyAction::Suspend | KeyAction::Repaint) => return false,
            Some(KeyAction::Escape | KeyAction::Interrupt)
                if self.running.is_some() || self.menu.is_some() =>
            {
                return false;
            }
            Some(KeyAction::Escape) if !self.input_editor.is_empty() => {
                _ = self.input_editor.take_text()
            }
            _ if !self.input_editor.is_empty() => return false,
            Some(KeyAction::Interrupt | KeyAction::EndOfInput) => self.overlay = None,
            _ => {
                let action = explorer.handle_key(key, &self.completion_data.runs);
                self.apply_explorer_action(action);
            }
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent) {
        if self.dispatch_to_explorer(key) || self.dispatch_to_review_pane(key) {
            return;
        }
        let is_help_open = matches!(self.overlay, Some(ActiveOverlay::Help { .. }));
        let page_size = self.transcript.get_page_size();
        match keys::find_action(key) {
            Some(KeyAction::Suspend) => self.requests.push(AppRequest::Suspend),
            Some(KeyAction::Repaint) => self.requests.push(AppRequest::Repaint),
            Some(KeyAction::PageUp) => self.scroll_view(-page_size),
            Some(KeyAction::PageDown) => self.scroll_view(page_size),
            Some(KeyAction::Up) if is_help_open => self.scroll_view(-1),
            Some(KeyAction::Down) if is_help_open => self.scroll_view(1),
            Some(_) if is_help_open => self.overlay = None,
            Some(KeyAction::Top) => self.transcript.scroll_to_start(),
            Some(KeyAction::Bottom) => self.transcript.scroll_to_end(),
            Some(KeyAction::Escape | KeyAction::Interrupt) if self.running.is_some() => {
                self.cancel_job()
            }
            Some(KeyAction::Escape) => self.menu = None,
            Some(KeyAction::Interrupt | KeyAction::EndOfInput) if self.input_editor.is_empty() => {
                self.requests.push(AppRequest::Quit)
            }
            Some(KeyAction::Interrupt) => (_, self.menu) = (self.input_editor.take_text(), None),
            Some(KeyAction::Up) => self.menu.as_mut().map_or_else(
                || self.input_editor.move_up(),
                |menu| menu.move_selection(-1),
            ),
            Some(KeyAction::Down) => self.menu.as_mut().map_or_else(
                || self.input_editor.move_down(),
                |menu| menu.move_selection(1),
            ),
            Some(KeyAction::Complete) => self.apply_completion(),
            Some(KeyAction::Send)
                if self.menu.as_ref().is_some_and(|menu| menu.is_user_selected) =>
            {
                self.apply_completion()
            }
            Some(KeyAction::Send) => self.submit_input(),
            Some(KeyAction::NewLine) => {
                self.input_editor.insert_text("\n");
                self.menu = None;
            }
            None if key.code == KeyCode::Char('?')
                && (is_help_open || self.input_editor.is_empty()) =>
            {
                self.overlay = (!is_help_open).then_some(ActiveOverlay::Help { scroll: 0 });
            }
            Some(KeyAction::EndOfInput) | None => {
                self.overlay.take_if(|_| is_help_open);
                self.input_editor.handle_key(key);
                self.refresh_completion_menu();
            }
        }
    }

    pub(super) fn scroll_view(&mut self, lines: isize) {
        match &mut self.overlay {
            Some(ActiveOverlay::Help { scroll }) => *scroll = scroll.saturating_add_signed(lines),
            Some(ActiveOverlay::Explorer(explorer)) => explorer.move_selection(lines.signum()),
            Some(ActiveOverlay::Review(pane)) => pane.scroll_page(lines),
            None => self.transcript.scroll_by(lines),
        }
    }

    /// Opens the menu automatically for a slash command. Other messages open it only on Tab.
    fn refresh_completion_menu(&mut self) {
        self.menu = self
            .input_editor
            .is_command()
            .then(|| {
                CompletionMenu::from_input(
                    &self.input_editor.get_text_before_cursor(),
                    &self.completion_data,
                )
            })
            .flatten();
    }

    pub(super) fn apply_completion(&mut self) {
        let was_open = self.menu.is_some();
        match self.menu.take().or_else(|| {
            CompletionMenu::from_input(
                &self.input_editor.get_text_before_cursor(),
                &self.completion_data,
            )
        }) {
            Some(menu) if was_open || menu.candidates.len() == 1 => {
                self.input_editor
                    .replace_before_cursor(menu.replace_length, &menu.format_insertion());
                self.refresh_completion_menu();
            }
            menu => self.menu = menu,
        }
    }
}
