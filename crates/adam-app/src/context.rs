//! What a command's handler is given: progress, cancellation, the caller and the engine's handles.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    progress::{Cancelled, Progress},
};
use adam_render::Block;
use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedSender};
use tracing::{Span, span::EnteredSpan};

use crate::{
    agents::AgentContext,
    engine::{Caller, Engine},
    job::{Job, JobEvent},
    llm::LlmObserver,
    services::lifecycle::queue::QueueConsumer,
};

/// The state that a command handler needs: the engine, the event channel and the cancellation flag.
#[derive(Clone)]
pub struct CommandContext {
    pub engine: Engine,
    pub trace_id: String,
    /// The parent of every log record and stage of the command. It carries `trace_id`.
    pub span: Span,
    /// Whether the command is a tool call from a language model, which writes the answer itself.
    pub is_tool: bool,
    /// Whether notices are suppressed, because the parent command has already shown them.
    is_quiet: bool,
    /// The queues that this command has added to and that have not been drained yet.
    pub pending_queues: Arc<Mutex<BTreeSet<QueueConsumer>>>,
    events: UnboundedSender<JobEvent>,
    cancelled: Arc<AtomicBool>,
}

/// A value that was read without errors, and the warnings from reading it.
pub struct Validated<T> {
    pub value: T,
    pub warnings: Vec<Diagnostic>,
}

impl CommandContext {
    pub fn new(engine: Engine) -> (Self, Job) {
        let (sender, events) = mpsc::unbounded_channel();
        let cancelled = Arc::new(AtomicBool::new(false));
        let trace_id = format!("{:016x}", fastrand::u64(..));
        let context = Self {
            span: tracing::info_span!("command", trace = trace_id),
            trace_id,
            is_tool: engine.caller == Caller::Assistant,
            is_quiet: false,
            engine,
            pending_queues: Arc::default(),
            events: sender,
            cancelled: Arc::clone(&cancelled),
        };
        (context, Job { events, cancelled })
    }

    /// Creates a context whose events are discarded and that cannot be cancelled.
    pub fn new_detached(engine: Engine) -> Self {
        Self {
            cancelled: Arc::default(),
            ..Self::new(engine).0
        }
    }

    pub fn build_agent_context(&self, objective: &str) -> AgentContext {
        AgentContext {
            trace_id: self.trace_id.clone(),
            objective: Some(objective.to_owned()),
            simulation_id: None,
            timestamp: Some(Timestamp::now()),
        }
    }

    pub fn emit_event(&self, event: JobEvent) {
        // Sending fails only if the job has been dropped.
        self.events.send(event).ok();
    }

    /// Returns a copy of this context for the commands that a language model calls.
    pub fn to_tool_context(&self) -> Self {
        Self {
            is_tool: true,
            ..self.clone()
        }
    }

    /// Returns a copy of this context for handling a queued event: it continues the event's trace,
    /// and acts as the system instead of as the caller.
    pub fn to_event_context(&self, trace_id: &str) -> Self {
        let mut context = self.clone();
        context.trace_id = trace_id.to_owned();
        context.span = tracing::info_span!(parent: None, "event", trace = trace_id);
        context.engine.bearer = None;
        context
    }

    /// Returns a copy of this context that suppresses notices, for a command nested in another.
    pub fn to_quiet_context(&self) -> Self {
        Self {
            is_quiet: true,
            ..self.to_tool_context()
        }
    }

    pub fn emit_notice(&self, block: Block) {
        if !self.is_quiet {
            self.emit_event(JobEvent::Notice(vec![block]));
        }
    }

    /// Call before a slow step. In the chat, emits `blocks` immediately and returns none; otherwise
    /// returns them for the reply.
    pub fn flush_blocks_to_chat(&self, blocks: Vec<Block>) -> Vec<Block> {
        if self.engine.caller != Caller::Chat {
            return blocks;
        }
        self.emit_event(JobEvent::Notice(blocks));
        Vec::new()
    }

    /// Opens `file` in the user's editor and blocks until the editor exits.
    pub fn open_editor(&self, file: PathBuf) -> Result<(), Error> {
        let (done, receiver) = std::sync::mpsc::channel();
        self.emit_event(JobEvent::Edit { file, done });
        let to_editor_error = |reason: String| {
            Error::Failed(Diagnostic::new(reason).with_hint("Set EDITOR to your editor's command."))
        };
        receiver
            .recv()
            .map_err(|_| Error::Cancelled)?
            .map_err(to_editor_error)
    }

    /// Fails with the errors in `diagnostics`, or else emits its warnings and returns them with
    /// `value`.
    pub fn report_diagnostics<T>(
        &self,
        diagnostics: Diagnostics,
        value: Option<T>,
    ) -> Result<Validated<T>, Error> {
        const MAX_SHOWN_WARNINGS: usize = 20;
        let warnings = diagnostics.into_result()?;
        let value = value.ok_or_else(|| Diagnostic::new("the input is incomplete"))?;
        warnings
            .iter()
            .take(MAX_SHOWN_WARNINGS)
            .for_each(|warning| self.emit_notice(Block::new_warning(warning)));
        if warnings.len() > MAX_SHOWN_WARNINGS {
            self.emit_notice(Block::new_dim_text(format!(
                "…and {} more warnings, which --json lists.",
                warnings.len() - MAX_SHOWN_WARNINGS
            )));
        }
        Ok(Validated { value, warnings })
    }

    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn start_stage(&self, name: String) -> ProgressStage<'_> {
        self.emit_event(JobEvent::Progress {
            stage: name.clone(),
            fraction: Some(0.0),
        });
        ProgressStage {
            _span: tracing::info_span!(parent: &self.span, "stage", name).entered(),
            context: self,
            name,
            completed: AtomicU64::new(0),
        }
    }
}

/// Only checks for cancellation, for operations of unknown length.
impl Progress for CommandContext {
    fn report_progress(&self, _: f64) -> Result<(), Cancelled> {
        self.check_cancelled()
    }
}

impl LlmObserver for CommandContext {
    fn check_cancelled(&self) -> Result<(), Cancelled> {
        CommandContext::check_cancelled(self)
    }

    fn report_status(&self, stage: String) {
        self.emit_event(JobEvent::Progress {
            stage,
            fraction: None,
        });
    }

    fn show_preview(&self, text: String) {
        self.emit_event(JobEvent::Preview(text));
    }
}

/// One stage of a command. Emits a progress event at every 0.5%.
pub struct ProgressStage<'a> {
    /// Logs the stage's duration when it closes.
    _span: EnteredSpan,
    context: &'a CommandContext,
    name: String,
    /// Progress in fixed point, where [`PROGRESS_SCALE`] is complete.
    completed: AtomicU64,
}

const PROGRESS_SCALE: u64 = 1 << 60;

impl Progress for ProgressStage<'_> {
    fn report_progress(&self, fraction: f64) -> Result<(), Cancelled> {
        let increment = (fraction * PROGRESS_SCALE as f64) as u64;
        let previous = self.completed.fetch_add(increment, Relaxed);
        if (previous + increment) / (PROGRESS_SCALE / 200) > previous / (PROGRESS_SCALE / 200) {
            self.context.emit_event(JobEvent::Progress {
                stage: self.name.clone(),
                fraction: Some(((previous + increment) as f64 / PROGRESS_SCALE as f64).min(1.0)),
            });
        }
        self.context.check_cancelled()
    }
}
