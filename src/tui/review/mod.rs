//! The review pane's state and key handling. [`view`] renders it.
//!
//! A decision is submitted as a command that includes the hash of the displayed content.

#[cfg(test)]
mod tests;
mod view;

use std::collections::HashMap;

use adam_app::services::review::{ReviewDetail, ReviewItem, ReviewQueue};
use adam_core::error::Error;
use adam_render::{Block, TextStyle, format::format_command_line, render_error};
use clap::Args;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use indexmap::IndexMap;

/// The hexadecimal digits of the reviewed content's hash that a decision passes to `--hash`.
const HASH_PREFIX_LENGTH: usize = 16;
const MAX_PASTE_CHARS: usize = 2000;

/// Requiring a full word prevents approval by an accidental key press.
const APPROVE_KEYWORD: &str = "approve";
/// Replaces `APPROVE_KEYWORD` for a case with an objection, and is followed by the reason.
const OVERRIDE_KEYWORD: &str = "override";

#[derive(Clone, Debug, Default, PartialEq, Args)]
pub struct ReviewArgs {
    /// Where to begin [default: what has waited longest]
    #[arg(value_name = "PROPOSAL")]
    pub id: Option<String>,
}

/// An action that the review pane requests from the chat.
#[derive(Debug, PartialEq)]
pub enum PaneAction {
    Close,
    /// Reload the queue with this case selected.
    Load(Option<String>),
    Send(String),
}

#[derive(Default)]
pub struct ReviewPane {
    queue: ReviewQueue,
    /// Every item listed since the pane opened, by ID. Rows are never reordered or removed.
    rows: IndexMap<String, ReviewItem>,
    /// The ID of the selected case, which may not be loaded yet.
    focus: Option<String>,
    load_state: LoadState,
    page: usize,
    scroll: usize,
    /// The height of the page in the last frame.
    page_height: usize,
    prompt: Option<DecisionPrompt>,
    /// The success message of each submitted command.
    success_messages: HashMap<String, String>,
    /// The outcome of the last command, until the next key.
    notice: Option<Block>,
}

/// At most one load is in progress at a time.
#[derive(Clone, Copy, Default, PartialEq)]
enum LoadState {
    #[default]
    Idle,
    InProgress,
    /// In progress, and the queue has changed since the load started.
    Stale,
}

struct DecisionPrompt {
    is_approval: bool,
    /// The case's objection when the approval began, which the prompt shows.
    objection: Option<String>,
    input: String,
    /// The case changed during the prompt. Further input is discarded so that it is not interpreted
    /// as shortcuts.
    is_invalidated: bool,
}

impl DecisionPrompt {
    /// The reason for a rejection or an override, once it is not blank.
    fn get_reason(&self) -> Option<&str> {
        let input = self.input.trim();
        if !self.is_approval {
            return Some(input).filter(|reason| !reason.is_empty());
        }
        let (keyword, reason) = input.split_once(' ')?;
        keyword
            .eq_ignore_ascii_case(OVERRIDE_KEYWORD)
            .then(|| reason.trim())
    }

    fn is_complete(&self) -> bool {
        if self.is_approval && self.objection.is_none() {
            self.input.trim().eq_ignore_ascii_case(APPROVE_KEYWORD)
        } else {
            self.get_reason().is_some()
        }
    }

    fn format_command(&self, case: &ReviewDetail) -> String {
        let verb = if self.is_approval {
            "approve"
        } else {
            "reject"
        };
        let words = [
            &case.item.command,
            verb,
            &case.item.id,
            "--hash",
            &case.hash[..HASH_PREFIX_LENGTH],
        ];
        let mut words = words.map(str::to_owned).to_vec();
        words.extend(self.objection.is_some().then(|| "--override".to_owned()));
        words.extend(self.get_reason().map(|reason| format!("--reason={reason}")));
        format!("/{}", format_command_line(&words))
    }
}

impl ReviewPane {
    pub fn from_queue(queue: ReviewQueue) -> Self {
        let mut pane = Self::default();
        pane.replace_queue(queue);
        pane
    }

    /// Requests a reload, or marks the load in progress as stale.
    pub fn request_reload(&mut self) -> Option<PaneAction> {
        let is_idle = self.load_state == LoadState::Idle;
        self.load_state = if is_idle {
            LoadState::InProgress
        } else {
            LoadState::Stale
        };
        is_idle.then(|| PaneAction::Load(self.focus.clone()))
    }

    pub fn handle_load_result(&mut self, loaded: Result<ReviewQueue, Error>) -> Option<PaneAction> {
        match loaded {
            Ok(queue) => self.replace_queue(queue),
            Err(error) => self.notice = render_error(&error).into_iter().next(),
        }
        (std::mem::take(&mut self.load_state) == LoadState::Stale).then(|| self.request_reload())?
    }

    /// Handles the result of a command, which this pane may have submitted.
    pub fn handle_command_result(
        &mut self,
        command: &str,
        failure: Option<&Error>,
    ) -> Option<PaneAction> {
        let success_message = self.success_messages.remove(command);
        self.notice = match failure {
            Some(error) => render_error(error).into_iter().next(),
            None => success_message
                .map(|message| Block::new_prefixed_text(TextStyle::Accent, "✓", message)),
        };
        self.request_reload()
    }

    /// Replaces the queue, keeping the selected case.
    fn replace_queue(&mut self, queue: ReviewQueue) {
        let id = queue.selected.as_ref().map(|case| case.item.id.clone());
        if self.focus.is_some() && self.focus != id {
            return;
        }
        let [before, after] = [&self.queue, &queue].map(|queue| queue.selected.as_ref());
        if before.map(|case| &case.hash) != after.map(|case| &case.hash) {
            let initial_page = after.and_then(|case| {
                let mut titles = case.pages.iter().map(|page| &page.title);
                titles.position(|title| title == case.initial_page)
            });
            self.page = initial_page.unwrap_or(0);
            self.scroll = 0;
            if let Some(prompt) = &mut self.prompt {
                prompt.is_invalidated = true;
            }
        }
        self.page = self.page.min(after.map_or(0, |case| case.pages.len() - 1));
        self.merge_rows(&queue.items);
        self.focus = id;
        self.queue = queue;
    }

    /// Appends new items. An item removed while not displayed is marked as closed until it is
    /// selected and loaded.
    fn merge_rows(&mut self, items: &[ReviewItem]) {
        let displayed_item = self.queue.selected.as_ref().map(|case| &case.item);
        let displayed_item = displayed_item.filter(|item| !item.awaits_decision);
        let other_items = self
            .queue
            .items
            .iter()
            .filter(|item| Some(*item) != displayed_item);
        let closed = other_items.map(|item| ReviewItem {
            status: "closed".to_owned(),
            awaits_decision: false,
            ..item.clone()
        });
        // Items that are still in the queue overwrite their rows.
        let rows = closed.chain(items.iter().cloned());
        self.rows.extend(rows.map(|item| (item.id.clone(), item)));
    }

    /// Returns the loaded case if it is the selected one.
    fn get_focused_case(&self) -> Option<&ReviewDetail> {
        self.queue
            .selected
            .as_ref()
            .filter(|case| Some(&case.item.id) == self.focus.as_ref())
    }

    pub fn scroll_page(&mut self, lines: isize) {
        self.scroll = self.scroll.saturating_add_signed(lines);
    }

    /// Accepts pasted text as a rejection reason only, never as an approval.
    pub fn handle_paste(&mut self, text: &str) {
        if let Some(DecisionPrompt {
            is_approval: false,
            input,
            ..
        }) = &mut self.prompt
        {
            let replace_control = |c: char| if c.is_control() { ' ' } else { c };
            input.extend(text.chars().take(MAX_PASTE_CHARS).map(replace_control));
        }
    }

    pub fn handle_key(&mut self, key: KeyEvent) -> Option<PaneAction> {
        let has_modifier = key
            .modifiers
            .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let code = match key.code {
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => KeyCode::Esc,
            KeyCode::Char(_) if has_modifier => return None,
            code => code,
        };
        let page_count = self.get_focused_case().map_or(1, |case| case.pages.len());
        match code {
            KeyCode::PageUp => self.scroll_page(-self.get_page_step()),
            KeyCode::PageDown => self.scroll_page(self.get_page_step()),
            KeyCode::Right | KeyCode::Tab => {
                self.page = (self.page + 1) % page_count;
                self.scroll = 0;
            }
            KeyCode::Left | KeyCode::BackTab => {
                self.page = (self.page + page_count - 1) % page_count;
                self.scroll = 0;
            }
            _ if self.prompt.is_some() => return self.handle_prompt_key(code),
            _ => return self.handle_browse_key(code),
        }
        None
    }

    fn get_page_step(&self) -> isize {
        self.page_height.saturating_sub(1).max(1) as isize
    }

    fn handle_browse_key(&mut self, code: KeyCode) -> Option<PaneAction> {
        self.notice = None;
        match code {
            KeyCode::Esc | KeyCode::Char('q') => return Some(PaneAction::Close),
            KeyCode::Up => return self.move_selection(-1),
            KeyCode::Down => return self.move_selection(1),
            KeyCode::Char(' ') => self.scroll_page(self.get_page_step()),
            KeyCode::Char('j') => self.scroll_page(1),
            KeyCode::Char('k') => self.scroll_page(-1),
            KeyCode::Char(letter @ ('a' | 'r'))
                if self.get_focused_case()?.item.awaits_decision =>
            {
                self.prompt = Some(DecisionPrompt {
                    is_approval: letter == 'a',
                    objection: self
                        .get_focused_case()?
                        .objection
                        .clone()
                        .filter(|_| letter == 'a'),
                    input: String::new(),
                    is_invalidated: false,
                })
            }
            KeyCode::Char('a' | 'r') => {
                self.notice = Some(Block::new_warning(
                    "This awaits no decision. ↑ and ↓ choose another.",
                ));
            }
            _ => {}
        }
        None
    }

    fn handle_prompt_key(&mut self, code: KeyCode) -> Option<PaneAction> {
        let prompt = self.prompt.as_mut()?;
        match code {
            KeyCode::Esc => self.prompt = None,
            _ if prompt.is_invalidated => {}
            KeyCode::Backspace => _ = prompt.input.pop(),
            KeyCode::Char(letter) => prompt.input.push(letter),
            KeyCode::Enter if prompt.is_complete() => {
                let prompt = self.prompt.take()?;
                let case = self.get_focused_case()?;
                let verb = if prompt.is_approval {
                    "approved"
                } else {
                    "rejected"
                };
                let command = prompt.format_command(case);
                let success_message = format!("You {verb} {}.", case.question);
                self.success_messages
                    .insert(command.clone(), success_message);
                return Some(PaneAction::Send(command));
            }
            _ => {}
        }
        None
    }

    fn get_selected_index(&self) -> usize {
        let index = self
            .focus
            .as_ref()
            .and_then(|id| self.rows.get_index_of(id));
        index.unwrap_or(0)
    }

    fn move_selection(&mut self, delta: isize) -> Option<PaneAction> {
        let (id, _) = self
            .rows
            .get_index(self.get_selected_index().checked_add_signed(delta)?)?;
        self.focus = Some(id.clone());
        self.request_reload()
    }
}
