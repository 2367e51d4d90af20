//! The terminal chat. [`app::App`] holds the state and handles input, [`draw`] renders it, and this
//! module runs the event loop. Nothing on this thread blocks.

mod app;
mod completion;
mod draw;
mod explorer;
mod input_editor;
mod io_worker;
mod keys;
mod review;
mod slash;
mod terminal;
#[cfg(test)]
mod tests;
mod transcript;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use adam_app::{
    engine::Engine,
    job::{Job, JobEvent},
};
use adam_core::{diagnostic::Diagnostic, error::Error};
use app::{AppRequest, ChatApp};
use crossterm::event::{Event as Input, EventStream, KeyCode};
use futures_util::StreamExt;
use io_worker::IoWorker;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use crate::{editor, palette::Palette};

pub use terminal::TerminalScreen;

/// A job's events are handled in batches, so that a burst of progress causes one redraw.
const MAX_EVENTS_PER_FRAME: usize = 256;

pub fn run_chat(engine: Engine) -> Result<(), Error> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Diagnostic::new("the chat needs a terminal")
            .with_hint("In a script, use `adam ask \"…\"` or a command from `adam --help`.")
            .into());
    }
    let enable_mouse = engine.get_workspace().load_config()?.chat.mouse;
    let run_runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(run_event_loop(engine, enable_mouse))
    };
    run_runtime().map_err(|cause| Error::from_cause("the terminal failed", cause))
}

async fn run_event_loop(engine: Engine, enable_mouse: bool) -> io::Result<()> {
    let mut shutdown = std::pin::pin!(wait_for_shutdown()?);
    // Declared before the screen, so that the terminal is restored before the last turns are saved.
    let (io_worker, mut updates) = IoWorker::spawn_threads(engine.clone());
    let mut screen = TerminalScreen::new(enable_mouse)?;
    let mut inputs = EventStream::new();
    let mut app = ChatApp::new();
    let palette = Palette::from_environment();
    let mut job = None::<Job>;
    loop {
        screen.draw_frame(|frame| draw::draw_frame(frame, &mut app, palette))?;
        tokio::select! {
            input = inputs.next() => match input {
                Some(input) => app.handle_inputs(read_input_batch(input?, &mut inputs).await),
                None => return Ok(()),
            },
            Some(events) = receive_events(&mut job) => {
                events.into_iter().for_each(|event| app.handle_job_event(event));
            }
            Some(update) = updates.recv() => app.handle_io_update(update),
            () = &mut shutdown => return Ok(()),
        }
        for request in app.take_requests() {
            match request {
                AppRequest::Start(command) => job = Some(engine.submit_command(command)),
                AppRequest::Cancel => job.iter().for_each(Job::request_cancellation),
                AppRequest::DetachJob => job = None,
                AppRequest::Io(io_request) => io_worker.send_request(io_request),
                AppRequest::Suspend => screen.suspend_process()?,
                AppRequest::Repaint => screen.force_redraw()?,
                AppRequest::Edit(file) => {
                    // The event stream would consume the editor's key presses.
                    drop(inputs);
                    app.handle_editor_exit(
                        screen.run_with_restored_terminal(|| editor::edit_file(&file))?,
                    );
                    inputs = EventStream::new();
                }
                AppRequest::Quit => return Ok(()),
            }
        }
    }
}

/// Resolves on SIGTERM, SIGINT or SIGHUP, or when the terminal closes.
fn wait_for_shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let terminal_closed = terminal::watch_hangup();
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
            Ok(()) = terminal_closed => {}
        }
    })
}

/// Returns `first` and the inputs that immediately follow it, such as an unbracketed paste.
async fn read_input_batch(first: Input, inputs: &mut EventStream) -> Vec<Input> {
    const MAX_BATCH_SIZE: usize = 1 << 17;
    let mut batch = vec![first];
    while batch.len() < MAX_BATCH_SIZE {
        // Only the meaning of Enter depends on the next input, so only Enter waits for one.
        let next = match batch.last().and_then(Input::as_key_event) {
            Some(key) if key.code == KeyCode::Enter => {
                timeout(Duration::from_millis(2), inputs.next()).await.ok()
            }
            _ => tokio::select! {
                biased;
                next = inputs.next() => Some(next),
                () = std::future::ready(()) => None,
            },
        };
        let Some(Some(Ok(next))) = next else { break };
        batch.push(next);
    }
    batch
}

/// Receives the job's pending events as a batch, so that one frame is drawn for many events.
async fn receive_events(job: &mut Option<Job>) -> Option<Vec<JobEvent>> {
    let mut events = Vec::new();
    (job.as_mut()?
        .events
        .recv_many(&mut events, MAX_EVENTS_PER_FRAME)
        .await
        > 0)
    .then_some(events)
}
