//! The chat's state. [`input`], [`jobs`] and [`updates`] modify it, and it queues side effects as
//! [`AppRequest`]s.

mod input;
mod jobs;
mod updates;

use std::{collections::VecDeque, path::PathBuf, sync::mpsc};

use adam_app::{
    commands::{
        Command,
        ask::{EXAMPLES, Example},
    },
    services::conversation::ConversationTurn,
};
use adam_render::{Block, Table};

use super::{
    completion::{CompletionData, CompletionMenu},
    explorer::{self, Explorer},
    input_editor::InputEditor,
    io_worker::IoRequest,
    review::{self, ReviewPane},
    transcript::Transcript,
};

#[derive(Debug, PartialEq)]
pub enum AppRequest {
    Start(Command),
    Cancel,
    /// Stop listening to the job.
    DetachJob,
    Io(IoRequest),
    Suspend,
    Repaint,
    /// Suspend the UI and open the file in the user's editor.
    Edit(PathBuf),
    Quit,
}

/// A pane that covers the transcript. Esc closes it.
pub enum ActiveOverlay {
    Help {
        scroll: usize,
    },
    /// Leaves the input visible, because the explorer prefills commands there.
    Explorer(Box<Explorer>),
    Review(Box<ReviewPane>),
}

pub struct RunningJob {
    /// The message that started the job.
    message: String,
    pub stage: String,
    pub fraction: Option<f64>,
    cancelling: bool,
}

pub struct ChatApp {
    pub transcript: Transcript,
    pub input_editor: InputEditor,
    pub menu: Option<CompletionMenu>,
    pub overlay: Option<ActiveOverlay>,
    pub running: Option<RunningJob>,
    /// Messages sent while a job was running.
    pub queued_messages: VecDeque<String>,
    /// The number of pending reviews.
    pub pending_review_count: u64,
    completion_data: CompletionData,
    /// The partial text of a streaming reply, shown as the transcript's last turn.
    preview: Option<String>,
    /// The reply channel of the job that is waiting for the external editor.
    editor_reply: Option<mpsc::Sender<Result<(), String>>>,
    requests: Vec<AppRequest>,
}

fn build_welcome_transcript() -> Transcript {
    Transcript::new(ConversationTurn::Adam(vec![
        Block::new_heading(
            "Adam",
            "Stress-tests a portfolio on a causal model of the economy.",
        ),
        Block::Table(Table::new(["Try", ""]).with_rows(EXAMPLES.map(Example::to_row))),
        Block::new_dim_text(
            "To test your own holdings: /portfolio use FILE, as a fund or broker gives it",
        ),
    ]))
}

impl ChatApp {
    pub fn new() -> Self {
        Self {
            transcript: build_welcome_transcript(),
            input_editor: InputEditor::new(),
            menu: None,
            overlay: None,
            running: None,
            queued_messages: VecDeque::new(),
            pending_review_count: 0,
            completion_data: CompletionData::default(),
            preview: None,
            editor_reply: None,
            requests: Vec::new(),
        }
    }

    pub fn take_requests(&mut self) -> Vec<AppRequest> {
        std::mem::take(&mut self.requests)
    }

    /// Returns the text that says where messages and results are sent.
    pub fn get_destination(&self) -> &str {
        self.completion_data
            .destination
            .as_deref()
            .unwrap_or_default()
    }

    fn get_explorer_mut(&mut self) -> Option<&mut Explorer> {
        match &mut self.overlay {
            Some(ActiveOverlay::Explorer(explorer)) => Some(explorer),
            _ => None,
        }
    }

    fn get_review_pane_mut(&mut self) -> Option<&mut ReviewPane> {
        match &mut self.overlay {
            Some(ActiveOverlay::Review(pane)) => Some(pane),
            _ => None,
        }
    }

    fn apply_explorer_action(&mut self, action: Option<explorer::ExplorerAction>) {
        match action {
            Some(explorer::ExplorerAction::Close) => self.overlay = None,
            Some(explorer::ExplorerAction::Load(args)) => {
                self.request_io(IoRequest::OpenExplorer(args))
            }
            Some(explorer::ExplorerAction::Prefill(command)) => {
                self.input_editor.insert_text(&command)
            }
            Some(explorer::ExplorerAction::Send(command)) => {
                self.input_editor.insert_text(&command);
                self.submit_input();
            }
            None => {}
        }
    }

    /// Calls `update` on the review pane, if it is open, and applies the returned action.
    fn update_review_pane(
        &mut self,
        update: impl FnOnce(&mut ReviewPane) -> Option<review::PaneAction>,
    ) {
        match self.get_review_pane_mut().and_then(update) {
            Some(review::PaneAction::Close) => self.overlay = None,
            Some(review::PaneAction::Load(focus)) => {
                self.request_io(IoRequest::ReloadReview(focus))
            }
            Some(review::PaneAction::Send(command)) if self.running.is_some() => {
                self.queued_messages.push_back(command)
            }
            Some(review::PaneAction::Send(command)) => self.dispatch_message(command),
            None => {}
        }
    }

    fn request_io(&mut self, request: IoRequest) {
        self.requests.push(AppRequest::Io(request));
    }

    /// Appends `turn` to the transcript and requests that it be saved.
    fn record_turn(&mut self, turn: ConversationTurn) {
        self.transcript.push(turn.clone());
        self.request_io(IoRequest::RecordTurn(turn));
    }

    /// Records a reply, and also shows its first block in the explorer if that is open.
    fn show_reply(&mut self, blocks: Vec<Block>) {
        if let Some(explorer) = self.get_explorer_mut() {
            explorer.notice = blocks.first().cloned();
        }
        self.record_turn(ConversationTurn::Adam(blocks));
    }
}
