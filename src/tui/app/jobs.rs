//! Message submission and the job lifecycle.

use adam_app::{
    commands::Command,
    dispatch::{CommandEffect, CommandReply},
    job::JobEvent,
    services::conversation::ConversationTurn,
};
use adam_core::error::Error;
use adam_render::{Block, render_error};

use super::{ActiveOverlay, AppRequest, ChatApp, RunningJob, build_welcome_transcript};
use crate::tui::{
    io_worker::IoRequest,
    slash::{self, SlashCommand},
};

impl ChatApp {
    pub(super) fn submit_input(&mut self) {
        // Enter on a partial command name accepts the selected completion.
        let input = self.input_editor.get_text();
        let is_name = self.input_editor.is_command() && !input.contains(char::is_whitespace);
        if self.menu.is_some() && is_name && input != "/" {
            self.apply_completion();
        }
        self.menu = None;
        match self.input_editor.take_text() {
            message if message.is_empty() => self.scroll_view(self.transcript.get_page_size()),
            message
                if self.running.is_some()
                    && slash::parse_message(&message) != Ok(SlashCommand::Quit) =>
            {
                self.queued_messages.push_back(message)
            }
            message => {
                self.transcript.follow_next_turn();
                self.dispatch_message(message);
            }
        }
    }

    pub(super) fn dispatch_message(&mut self, message: String) {
        match slash::parse_message(&message) {
            Ok(SlashCommand::Explore(args)) => {
                self.record_turn(ConversationTurn::User(message));
                self.request_io(IoRequest::OpenExplorer(args));
            }
            Ok(SlashCommand::Review(args)) => {
                self.record_turn(ConversationTurn::User(message));
                self.request_io(IoRequest::OpenReview(args.id));
            }
            Ok(SlashCommand::Engine(command)) => self.start_job(message, command),
            Ok(SlashCommand::New) => {
                self.transcript = build_welcome_transcript();
                self.request_io(IoRequest::NewConversation);
            }
            Ok(SlashCommand::Resume { number, limit }) => {
                self.transcript.push(ConversationTurn::User(message));
                self.request_io(number.map_or(
                    IoRequest::ListConversations(limit.0 as usize),
                    IoRequest::ResumeConversation,
                ));
            }
            Ok(SlashCommand::Help { .. }) => self.overlay = Some(ActiveOverlay::Help { scroll: 0 }),
            Ok(SlashCommand::Quit) => self.requests.push(AppRequest::Quit),
            Err(blocks) => {
                self.record_turn(ConversationTurn::User(message));
                self.show_reply(blocks);
            }
        }
    }

    fn start_job(&mut self, message: String, command: Command) {
        // A pane would hide any other command's answer.
        let is_edit =
            matches!(&command, Command::Kg(kg) if kg.action.get_effect() >= CommandEffect::Change);
        self.overlay.take_if(|overlay| match overlay {
            ActiveOverlay::Review(_) => command.as_args().get_effect() != CommandEffect::Approve,
            _ => !is_edit,
        });
        self.record_turn(ConversationTurn::User(message.clone()));
        self.running = Some(RunningJob {
            message,
            stage: "Working".to_owned(),
            fraction: None,
            cancelling: false,
        });
        self.requests.push(AppRequest::Start(command));
    }

    /// The first call requests cancellation, which takes milliseconds unless the job is blocked on
    /// file I/O. A second call detaches from the job without waiting.
    pub(super) fn cancel_job(&mut self) {
        self.menu = None;
        let unsent = std::mem::take(&mut self.queued_messages).pop_back();
        if let Some(unsent) = unsent.filter(|_| self.input_editor.is_empty()) {
            self.input_editor.insert_text(&unsent);
        }
        match &mut self.running {
            Some(running) if !running.cancelling => {
                running.stage = "Stopping".to_owned();
                running.fraction = None;
                running.cancelling = true;
                self.requests.push(AppRequest::Cancel);
            }
            _ => self.finish_job(Err(Error::Cancelled)),
        }
    }

    pub fn handle_job_event(&mut self, event: JobEvent) {
        match event {
            JobEvent::Progress { stage, fraction } => {
                if let Some(running) = self.running.as_mut().filter(|running| !running.cancelling) {
                    running.stage = stage;
                    running.fraction = fraction;
                }
            }
            JobEvent::Notice(blocks) => self.record_turn(ConversationTurn::Adam(blocks)),
            JobEvent::Preview(text) => {
                self.preview = Some(text).filter(|text| !text.is_empty());
                self.transcript.set_preview(
                    self.preview
                        .as_ref()
                        .map(|text| ConversationTurn::Adam(vec![Block::new_text(text)])),
                );
            }
            JobEvent::Edit { file, done } => {
                self.editor_reply = Some(done);
                self.requests.push(AppRequest::Edit(file));
            }
            JobEvent::Finished(result) => self.finish_job(result),
        }
    }

    fn finish_job(&mut self, result: Result<CommandReply, Error>) {
        self.transcript.set_preview(None);
        if let Some(partial) = self.preview.take() {
            self.record_turn(ConversationTurn::Adam(vec![Block::new_text(partial)]));
        }
        if let Some(RunningJob { message, .. }) = self.running.take() {
            self.update_review_pane(|pane| {
                pane.handle_command_result(&message, result.as_ref().err())
            });
        }
        if let Some(explorer) = self.get_explorer_mut().filter(|_| result.is_ok()) {
            let args = explorer.build_reload_args();
            self.request_io(IoRequest::ReloadExplorer(args));
        }
        self.show_reply(result.map_or_else(|error| render_error(&error), |reply| reply.blocks));
        self.requests.push(AppRequest::DetachJob);
        self.request_io(IoRequest::RefreshCompletions);
        while self.running.is_none()
            && let Some(message) = self.queued_messages.pop_front()
        {
            self.transcript.follow_next_turn_unless_pinned();
            self.dispatch_message(message);
        }
    }

    pub fn handle_editor_exit(&mut self, outcome: Result<(), String>) {
        self.editor_reply.take().map(|done| done.send(outcome));
    }
}
