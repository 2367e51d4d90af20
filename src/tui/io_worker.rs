//! Runs the chat's store and file I/O sequentially, off the UI thread.

use std::{ops::ControlFlow, sync::mpsc, thread, time::Duration};

use adam_app::{
    engine::Engine,
    services::{
        catalog::{list_scenarios, list_variable_labels},
        conversation::{
            ConversationId, ConversationTurn, find_conversation_by_number,
            get_current_conversation, list_conversations, load_input_history, load_turns,
            record_turn, reserve_turn, set_current_conversation,
        },
        explorer_view::{ExplorerView, load_explorer_view},
        lifecycle::{
            agent_directory::list_agent_names, queue::start_background_workers,
            records::list_proposal_ids,
        },
        llm::load_llm_settings,
        memory::restore_memory,
        review::{ReviewQueue, load_review_queue, watch_reviews},
        run_index::watch_runs,
    },
};
use adam_core::error::Error;
use adam_render::{Block, Table, render_error};
use adam_storage::workspace::ResourceKind;
use jiff::tz::TimeZone;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    completion::{CompletionCandidate, CompletionData},
    explorer::{ExploreArgs, Explorer},
};

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
/// The number of earlier inputs that the Up key can recall.
const MAX_HISTORY_ENTRIES: usize = 1000;

#[derive(Debug, PartialEq)]
pub enum IoRequest {
    RecordTurn(ConversationTurn),
    NewConversation,
    /// Lists at most this many conversations.
    ListConversations(usize),
    ResumeConversation(usize),
    OpenExplorer(ExploreArgs),
    /// Loads the explorer's model again, after an edit.
    ReloadExplorer(ExploreArgs),
    /// Loads the review pane with the given case selected.
    OpenReview(Option<String>),
    /// Reloads the review pane after a change.
    ReloadReview(Option<String>),
    /// Reloads the completion names, which a command may have changed.
    RefreshCompletions,
}

pub enum IoUpdate {
    /// The turns of the conversation that was open when the chat last closed.
    Restored(Vec<ConversationTurn>),
    /// The turns of another conversation, which replace the displayed ones.
    Switched(Vec<ConversationTurn>),
    /// Newest first.
    History(Vec<String>),
    Completions(CompletionData),
    Runs(Vec<CompletionCandidate>),
    Output(Vec<Block>),
    ExplorerOpened(Result<Box<Explorer>, Error>),
    ExplorerReloaded(Box<ExplorerView>),
    /// The number of pending reviews; sent whenever they change.
    PendingReviewCount(u64),
    ReviewOpened(Box<ReviewQueue>),
    ReviewReloaded(Box<Result<ReviewQueue, Error>>),
}

/// The handle of the I/O thread. Dropping it waits up to [`SHUTDOWN_TIMEOUT`] for pending writes.
pub struct IoWorker {
    engine: Engine,
    requests: Option<mpsc::Sender<IoRequest>>,
    finished: mpsc::Receiver<()>,
}

impl IoWorker {
    pub fn spawn_threads(engine: Engine) -> (Self, UnboundedReceiver<IoUpdate>) {
        let (updates, receiver) = unbounded_channel();
        let (requests, queue) = mpsc::channel();
        let (finished_sender, finished) = mpsc::channel();
        let [(run_engine, run_updates), (review_engine, review_updates)] =
            [(); 2].map(|()| (engine.clone(), updates.clone()));
        start_background_workers(&engine);
        let owned_engine = engine.clone();
        thread::spawn(move || {
            let _finished_guard = finished_sender;
            let mut handler = IoRequestHandler {
                engine,
                updates,
                conversation: None,
            };
            let opened = handler.restore_conversation();
            handler.report_error(opened);
            for request in std::iter::once(IoRequest::RefreshCompletions).chain(queue) {
                let result = handler.handle_request(request);
                handler.report_error(result);
            }
        });
        // The request handler thread reports store failures.
        thread::spawn(move || {
            watch_runs(&run_engine, |newest| {
                run_updates
                    .send(IoUpdate::Runs(to_candidates(newest)))
                    .map_or(ControlFlow::Break(()), ControlFlow::Continue)
            })
        });
        thread::spawn(move || {
            watch_reviews(&review_engine, |pending_count| {
                review_updates
                    .send(IoUpdate::PendingReviewCount(pending_count))
                    .map_or(ControlFlow::Break(()), ControlFlow::Continue)
            })
        });
        (
            Self {
                engine: owned_engine,
                requests: Some(requests),
                finished,
            },
            receiver,
        )
    }

    pub fn send_request(&self, request: IoRequest) {
        if matches!(request, IoRequest::RecordTurn(_)) {
            reserve_turn(&self.engine);
        }
        self.requests
            .as_ref()
            .map(|requests| requests.send(request));
    }
}

impl Drop for IoWorker {
    fn drop(&mut self) {
        self.requests = None;
        self.finished.recv_timeout(SHUTDOWN_TIMEOUT).ok();
    }
}

/// Converts a map from names to descriptions.
fn to_candidates(entries: impl IntoIterator<Item = (String, String)>) -> Vec<CompletionCandidate> {
    entries
        .into_iter()
        .map(|(name, detail)| CompletionCandidate::new(name, detail))
        .collect()
}

struct IoRequestHandler {
    engine: Engine,
    updates: UnboundedSender<IoUpdate>,
    conversation: Option<ConversationId>,
}

impl IoRequestHandler {
    fn send_update(&self, update: IoUpdate) {
        // The chat may have closed.
        self.updates.send(update).ok();
    }

    fn report_error(&self, result: Result<(), Error>) {
        result.unwrap_or_else(|error| self.send_update(IoUpdate::Output(render_error(&error))));
    }

    fn restore_conversation(&mut self) -> Result<(), Error> {
        self.conversation = get_current_conversation(&self.engine)?;
        self.send_update(IoUpdate::History(load_input_history(
            &self.engine,
            MAX_HISTORY_ENTRIES,
        )?));
        if let Some(id) = &self.conversation {
            let turns = load_turns(&self.engine, id)?;
            restore_memory(&self.engine, &turns)?;
            self.send_update(IoUpdate::Restored(turns));
        }
        Ok(())
    }

    fn handle_request(&mut self, request: IoRequest) -> Result<(), Error> {
        match request {
            IoRequest::RecordTurn(turn) => {
                self.conversation = Some(record_turn(
                    &self.engine,
                    self.conversation.as_ref(),
                    &turn,
                )?)
            }
            IoRequest::NewConversation => {
                self.conversation = None;
                restore_memory(&self.engine, &[])?;
                set_current_conversation(&self.engine, None)?;
            }
            IoRequest::OpenExplorer(args) => {
                let opened = self
                    .load_explorer_data(&args)
                    .and_then(|view| Ok(Explorer::new(view, &args)?));
                self.send_update(IoUpdate::ExplorerOpened(opened.map(Box::new)));
            }
            IoRequest::ReloadExplorer(args) => self.send_update(IoUpdate::ExplorerReloaded(
                Box::new(self.load_explorer_data(&args)?),
            )),
            IoRequest::OpenReview(focus) => self.send_update(IoUpdate::ReviewOpened(Box::new(
                load_review_queue(&self.engine, focus.as_deref())?,
            ))),
            IoRequest::ReloadReview(focus) => self.send_update(IoUpdate::ReviewReloaded(Box::new(
                load_review_queue(&self.engine, focus.as_deref()),
            ))),
            IoRequest::ListConversations(limit) => {
                self.send_update(IoUpdate::Output(self.list_conversations(limit)?))
            }
            IoRequest::ResumeConversation(number) => {
                let id = find_conversation_by_number(&self.engine, number)?.id;
                set_current_conversation(&self.engine, Some(&id))?;
                let turns = load_turns(&self.engine, &id)?;
                restore_memory(&self.engine, &turns)?;
                self.send_update(IoUpdate::Switched(turns));
                self.conversation = Some(id);
            }
            IoRequest::RefreshCompletions => {
                self.send_update(IoUpdate::Completions(self.load_completion_data()))
            }
        }
        Ok(())
    }

    fn load_completion_data(&self) -> CompletionData {
        CompletionData {
            scenarios: list_scenarios(self.engine.get_workspace())
                .into_iter()
                .map(|entry| CompletionCandidate::new(entry.name, entry.title))
                .collect(),
            // A world that cannot be read is reported by the commands that need it.
            variables: list_variable_labels(&self.engine)
                .unwrap_or_default()
                .into_iter()
                .map(|variable| CompletionCandidate::new(variable.name, variable.label))
                .collect(),
            worlds: self
                .engine
                .get_workspace()
                .list_resource_names(ResourceKind::Worlds)
                .into_iter()
                .map(|name| CompletionCandidate::new(name, ""))
                .collect(),
            runs: Vec::new(),
            agents: to_candidates(list_agent_names(&self.engine).unwrap_or_default()),
            proposals: to_candidates(list_proposal_ids(&self.engine).unwrap_or_default()),
            destination: Some(match load_llm_settings(&self.engine) {
                Ok(Some(model)) if model.is_local() => {
                    format!("local model at {}", model.format_host())
                }
                Ok(Some(model)) => format!("data goes to {}", model.format_host()),
                _ => "nothing leaves this machine".to_owned(),
            }),
        }
    }

    fn load_explorer_data(&self, args: &ExploreArgs) -> Result<ExplorerView, Error> {
        load_explorer_view(&self.engine, args.model.as_ref(), args.run.as_deref())
    }

    fn list_conversations(&self, limit: usize) -> Result<Vec<Block>, Error> {
        let mut conversations = list_conversations(&self.engine, limit.saturating_add(1))?;
        let is_truncated = conversations.len() > limit;
        conversations.truncate(limit);
        let zone = TimeZone::system();
        if conversations.is_empty() {
            return Ok(vec![Block::new_text("There are no earlier conversations.")]);
        }
        let rows = (1..)
            .zip(conversations)
            .map(|(number, conversation): (u32, _)| {
                let current_marker = if self.conversation.as_ref() == Some(&conversation.id) {
                    " (this one)"
                } else {
                    ""
                };
                [
                    number.to_string(),
                    zone.to_datetime(conversation.started_at)
                        .strftime("%d %b %Y %H:%M")
                        .to_string(),
                    conversation.title + current_marker,
                ]
            });
        Ok(vec![
            Block::Table(Table::new(["", "Started", "First message"]).with_rows(rows)),
            Block::new_dim_text(match is_truncated {
                true => "/resume NUMBER goes back to one. There are more: /resume --limit all.",
                false => "/resume NUMBER goes back to one.",
            }),
        ])
    }
}
