//! Runs a command on its own thread, and gives the front end a handle to its events.

use std::{
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Instant,
};

use adam_core::{diagnostic::Diagnostic, disk_hints::add_disk_hint, error::Error};
use adam_investigation::subject::redact_passwords;
use adam_render::Block;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    commands::Command,
    context::CommandContext,
    dispatch::{CommandReply, dispatch_command},
    engine::{Caller, Engine},
    services::{
        cleanup::remove_stale_files,
        lifecycle::queue::{drain_queues, has_background_workers},
    },
};

/// An event from a job. The last event of every job is [`JobEvent::Finished`].
#[derive(Debug)]
pub enum JobEvent {
    /// The completed `fraction`, from 0 to 1, of a stage such as "Simulating 10,000 paths".
    Progress {
        stage: String,
        fraction: Option<f64>,
    },
    /// Blocks to display immediately, which remain even if the job then fails or is cancelled.
    Notice(Vec<Block>),
    /// The verified prefix of a model's answer, replacing any earlier preview. It remains if the
    /// job is cancelled.
    Preview(String),
    /// Asks the front end to open `file` in an editor. The job blocks until the outcome is sent on
    /// `done`.
    Edit {
        file: PathBuf,
        done: mpsc::Sender<Result<(), String>>,
    },
    Finished(Result<CommandReply, Error>),
}

/// Dropping a job cancels it.
pub struct Job {
    pub events: UnboundedReceiver<JobEvent>,
    pub(crate) cancelled: Arc<AtomicBool>,
}

impl Job {
    pub(crate) fn spawn_command(engine: Engine, command: Command) -> Self {
        let (context, job) = CommandContext::new(engine);
        thread::spawn(move || {
            // On Linux the nice value is per thread, and child threads inherit it.
            if context.engine.caller == Caller::Chat && cfg!(target_os = "linux") {
                rustix::process::nice(10).ok();
            }
            let start_time = Instant::now();
            let _entered = context.span.enter();
            tracing::info!(
                command = redact_passwords(&format!("{command:?}")),
                "started"
            );
            let result =
                panic::catch_unwind(AssertUnwindSafe(|| run_to_completion(&context, command)))
                    .unwrap_or_else(|_| {
                        let log_directory = context.engine.workspace.get_root().join("logs");
                        Err(Error::Failed(
                            Diagnostic::new("Adam has a bug, and this command did not finish")
                                .with_hint(format!(
                                    "The log in {} has details.",
                                    log_directory.display()
                                )),
                        ))
                    });
            tracing::info!(elapsed = ?start_time.elapsed(), error = ?result.as_ref().err(), "finished");
            context.emit_event(JobEvent::Finished(result.map_err(add_disk_hint)));
        });
        job
    }

    /// Asks the job to stop. Its final event shows whether it was cancelled or had already
    /// finished.
    pub fn request_cancellation(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Returns a closure that calls the equivalent of [`Job::request_cancellation`] from any
    /// thread.
    pub fn create_cancel_handle(&self) -> impl Fn() + Send + use<> {
        let cancelled = Arc::clone(&self.cancelled);
        move || cancelled.store(true, Relaxed)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.request_cancellation();
    }
}

/// Executes `command`, then any work that it queued and that no background worker will process.
fn run_to_completion(context: &CommandContext, command: Command) -> Result<CommandReply, Error> {
    // A cancelled file reader reports an input error, so cancellation takes precedence over
    // `error`.
    let result = dispatch_command(context, command)
        .map(CommandReply::new)
        .or_else(|error| {
            context
                .check_cancelled()
                .map_err(Error::from)
                .and(Err(error))
        });
    if !has_background_workers(&context.engine) {
        remove_stale_files(&context.engine);
    }
    if let Err(error @ (Error::Input(_) | Error::Failed(_))) = drain_queues(context) {
        context.emit_notice(Block::new_warning(format!(
            "Some queued work waits for later: {error}"
        )));
    }
    result
}
