//! Applies updates from the I/O worker.

use adam_app::services::conversation::ConversationTurn;
use adam_render::{Block, render_error};

use super::{ActiveOverlay, ChatApp, build_welcome_transcript};
use crate::tui::{completion::CompletionData, io_worker::IoUpdate, review::ReviewPane};

impl ChatApp {
    pub fn handle_io_update(&mut self, update: IoUpdate) {
        match update {
            IoUpdate::Restored(mut turns) => {
                turns.push(ConversationTurn::Adam(vec![Block::new_dim_text(
                    "\nResumed where you left off. /new starts a new conversation.",
                )]));
                self.transcript.restore_turns(turns);
            }
            IoUpdate::Switched(turns) => {
                self.transcript = build_welcome_transcript();
                self.transcript.restore_turns(turns);
            }
            IoUpdate::History(entries) => self.input_editor.prepend_history(entries),
            IoUpdate::Completions(completion_data) => {
                self.completion_data = CompletionData {
                    runs: std::mem::take(&mut self.completion_data.runs),
                    ..completion_data
                }
            }
            IoUpdate::ExplorerOpened(Ok(explorer)) => {
                self.overlay = Some(ActiveOverlay::Explorer(explorer))
            }
            IoUpdate::ExplorerOpened(Err(error)) => self.show_reply(render_error(&error)),
            IoUpdate::ExplorerReloaded(data) => {
                if let Some(explorer) = self.get_explorer_mut() {
                    explorer.replace_model(*data);
                }
            }
            IoUpdate::PendingReviewCount(count) => {
                self.pending_review_count = count;
                self.update_review_pane(ReviewPane::request_reload);
            }
            IoUpdate::ReviewOpened(review_queue) => {
                self.overlay = Some(ActiveOverlay::Review(Box::new(ReviewPane::from_queue(
                    *review_queue,
                ))));
                self.menu = None;
                // Something may have changed while it was loading.
                self.update_review_pane(ReviewPane::request_reload);
            }
            IoUpdate::ReviewReloaded(loaded) => {
                self.update_review_pane(|pane| pane.handle_load_result(*loaded))
            }
            IoUpdate::Runs(runs) => self.completion_data.runs = runs,
            IoUpdate::Output(blocks) => self.transcript.push(ConversationTurn::Adam(blocks)),
        }
    }
}
