//! Results go to standard output. Progress, notices and errors go to standard error.

use std::{
    io::{self, IsTerminal, Write},
    net::SocketAddr,
    process::ExitCode,
    thread,
    time::Duration,
};

use adam_app::job::{Job, JobEvent};
use adam_core::error::{Error, ExitStatus};
use adam_render::{
    Block,
    layout::{self, LayoutSize},
    render_error,
};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};

use super::interrupt::InterruptHandler;
use crate::{editor, palette::Palette};

/// A job that finishes within this time shows no progress bar.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(150);
const PROGRESS_TICK_INTERVAL: Duration = Duration::from_millis(250);
/// The bar's position when a stage is complete.
const PROGRESS_BAR_LENGTH: u64 = 1000;
/// In rows: half of a 24-row terminal.
const CHART_HEIGHT: usize = 12;

pub struct CliOutput {
    json: bool,
    palette: Palette,
}

impl CliOutput {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            palette: Palette::from_environment(),
        }
    }

    /// Prints a job's events until it finishes, and returns the exit status.
    pub fn follow_job(&self, mut job: Job) -> Result<ExitStatus, Error> {
        let interrupt = InterruptHandler::watch_signals(&job);
        let build_style = |template| {
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
        };
        let bar_style = build_style("{msg} {bar:30} {percent}% {eta}").progress_chars("━╸ ");
        let spinner_style = build_style("{msg}… {elapsed}");
        let bar = create_delayed_progress_bar(spinner_style.clone());
        while let Some(event) = job.events.blocking_recv() {
            match event {
                JobEvent::Preview(_) => {}
                JobEvent::Edit { file, done } => {
                    _ = done.send(bar.suspend(|| editor::edit_file(&file)))
                }
                JobEvent::Progress { stage, fraction } => {
                    bar.set_style(if fraction.is_some() {
                        bar_style.clone()
                    } else {
                        spinner_style.clone()
                    });
                    bar.set_message(layout::escape_control_chars(&stage).into_owned());
                    bar.set_position((PROGRESS_BAR_LENGTH as f64 * fraction.unwrap_or(0.0)) as u64);
                }
                JobEvent::Notice(blocks) => bar.suspend(|| self.print_to_stderr(&blocks)),
                JobEvent::Finished(reply) => {
                    bar.finish_and_clear();
                    let reply = reply.inspect_err(|_| interrupt.reraise_signal())?;
                    let text = match self.json {
                        true => format_json(&reply.to_json()?),
                        false => self.render_blocks(&reply.blocks, &io::stdout()),
                    };
                    write_stdout(text.as_bytes())?;
                    if let (true, Some(cursor)) = (self.json, reply.get_next_cursor()) {
                        self.print_to_stderr(&[Block::new_dim_text(format!(
                            "The list is truncated. --before {cursor} gives the next page."
                        ))]);
                    }
                    interrupt.reraise_signal();
                    return Ok(reply.get_exit_status());
                }
            }
        }
        Err(Error::Cancelled)
    }

    /// Prints the server's listening address and any `warnings`.
    pub fn print_server_address(&self, address: SocketAddr, warnings: &[&str]) {
        let url = format!("http://{address}");
        write_stdout(
            if self.json {
                format_json(&json!({ "url": url }))
            } else {
                format!("Serving on {url}, which /openapi.json describes. Ctrl+C stops it.\n")
            }
            .as_bytes(),
        )
        .ok();
        warnings
            .iter()
            .for_each(|warning| self.print_to_stderr(&[Block::new_warning(warning)]));
    }

    pub fn report_error(&self, error: &Error) -> ExitCode {
        self.print_to_stderr(&render_error(error));
        if self.json {
            write_stdout(
                format_json(&json!({ "ok": false, "errors": error.get_diagnostics() })).as_bytes(),
            )
            .ok();
        }
        error.get_exit_status().into()
    }

    fn print_to_stderr(&self, blocks: &[Block]) {
        io::stderr()
            .write_all(self.render_blocks(blocks, &io::stderr()).as_bytes())
            .ok();
    }

    /// Renders `blocks` wrapped and coloured if `stream` is a terminal, and as plain text
    /// otherwise.
    fn render_blocks(&self, blocks: &[Block], stream: &impl IsTerminal) -> String {
        let get_columns = || {
            crossterm::terminal::size()
                .ok()
                .map(|(columns, _)| columns)
                .filter(|&columns| columns > 0)
        };
        match (blocks, stream.is_terminal().then(get_columns).flatten()) {
            // `adam scenarios NAME > FILE` must reproduce the file without wrapping.
            ([Block::Verbatim(text)], None) => layout::escape_control_chars(text).into_owned(),
            (_, None) => layout::render_plain_text(blocks) + "\n",
            (_, Some(columns)) => {
                let apply_style = |layout::StyledSpan {
                                       style: text_style,
                                       text,
                                   }| {
                    self.palette
                        .resolve_style(text_style)
                        .apply(text)
                        .to_string()
                };
                let lines = layout::render_lines(
                    blocks,
                    LayoutSize {
                        width: columns.into(),
                        chart_height: CHART_HEIGHT,
                    },
                );
                lines
                    .into_iter()
                    .map(|line| line.spans.into_iter().map(apply_style).collect::<String>() + "\n")
                    .collect()
            }
        }
    }
}

/// Creates a progress bar that appears after `PROGRESS_BAR_DELAY`, even if the job reports no
/// stage.
fn create_delayed_progress_bar(style: ProgressStyle) -> ProgressBar {
    let bar =
        ProgressBar::with_draw_target(Some(PROGRESS_BAR_LENGTH), ProgressDrawTarget::hidden());
    let bar = bar.with_style(style).with_message("Working");
    let delayed_bar = bar.clone();
    thread::spawn(move || {
        thread::sleep(PROGRESS_BAR_DELAY);
        if !delayed_bar.is_finished() {
            delayed_bar.set_draw_target(ProgressDrawTarget::stderr());
            delayed_bar.enable_steady_tick(PROGRESS_TICK_INTERVAL);
        }
    });
    bar
}

fn format_json(json: &Value) -> String {
    format!("{json:#}\n")
}

/// Writes `bytes` to standard output. A broken pipe, as from `head`, is not an error.
pub fn write_stdout(bytes: &[u8]) -> Result<(), Error> {
    match io::stdout()
        .write_all(bytes)
        .and_then(|()| io::stdout().flush())
    {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from_cause("the result could not be printed", cause))
        }
        _ => Ok(()),
    }
}

pub fn report_failure(message: &str) -> ExitCode {
    writeln!(io::stderr(), "{message}").ok();
    ExitStatus::Failure.into()
}
