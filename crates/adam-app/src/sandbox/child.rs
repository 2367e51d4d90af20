//! A child process that exchanges JSON lines with its parent and is killed on drop.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
    process::{self, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use adam_core::progress::{Cancelled, Progress};
use rustix::process::{Resource, Rlimit, setrlimit};

const MAX_STDERR_BYTES: u64 = 2000;

pub struct ChildExit {
    pub status: ExitStatus,
    /// The first [`MAX_STDERR_BYTES`] of standard error.
    pub stderr: String,
}

pub struct ChildProcess {
    process: process::Child,
    input: Sender<String>,
    output: Receiver<ReadOutcome>,
    stderr_reader: Option<JoinHandle<String>>,
}

pub enum ReadOutcome {
    Line(Vec<u8>),
    TooLong,
    TimedOut,
    /// The child closed its standard output without completing a line.
    Closed,
}

/// Builds a command for one of `program`'s hidden subcommands, with an empty environment and `/` as
/// its working directory.
pub fn build_subcommand(program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).current_dir("/").env_clear();
    command
}

impl ChildProcess {
    /// Spawns `command`. An output line longer than `max_line_bytes` is reported as `TooLong`.
    pub fn spawn_process(mut command: Command, max_line_bytes: u64) -> io::Result<Self> {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let streams = process
            .stdin
            .take()
            .zip(process.stdout.take())
            .zip(process.stderr.take());
        let ((mut stdin, stdout), mut stderr) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
        let (input, input_receiver) = mpsc::channel::<String>();
        let (output_sender, output) = mpsc::sync_channel(0);
        thread::spawn(move || {
            input_receiver
                .into_iter()
                .try_for_each(|line| stdin.write_all((line + "\n").as_bytes()))
        });
        thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            loop {
                let mut line = Vec::new();
                stdout
                    .by_ref()
                    .take(max_line_bytes)
                    .read_until(b'\n', &mut line)
                    .ok()?;
                match line.last() {
                    Some(b'\n') => output_sender.send(ReadOutcome::Line(line)).ok()?,
                    _ => {
                        return (line.len() as u64 == max_line_bytes)
                            .then(|| output_sender.send(ReadOutcome::TooLong).ok())?;
                    }
                }
            }
        });
        let stderr_reader = thread::spawn(move || {
            let mut prefix = Vec::new();
            stderr
                .by_ref()
                .take(MAX_STDERR_BYTES)
                .read_to_end(&mut prefix)
                .and_then(|_| io::copy(&mut stderr, &mut io::sink()))
                .ok();
            String::from_utf8_lossy(&prefix).trim().to_owned()
        });
        Ok(Self {
            process,
            input,
            output,
            stderr_reader: Some(stderr_reader),
        })
    }

    /// Queues `line`. If the child has stopped reading, [`ChildProcess::receive_line`] reports the
    /// cause.
    pub fn send_line(&self, line: String) {
        self.input.send(line).ok();
    }

    /// Waits for a line and subtracts the wait from `remaining_time`. `progress` advances by the
    /// elapsed fraction of `remaining_time`.
    pub fn receive_line(
        &self,
        remaining_time: &mut Duration,
        progress: &dyn Progress,
    ) -> Result<ReadOutcome, Cancelled> {
        const POLL_INTERVAL: Duration = Duration::from_millis(10);
        let start_time = Instant::now();
        let outcome = loop {
            match self.output.recv_timeout(POLL_INTERVAL) {
                Ok(outcome) => break outcome,
                Err(RecvTimeoutError::Disconnected) => break ReadOutcome::Closed,
                Err(RecvTimeoutError::Timeout) if start_time.elapsed() >= *remaining_time => {
                    break ReadOutcome::TimedOut;
                }
                Err(RecvTimeoutError::Timeout) => {
                    progress.report_progress(POLL_INTERVAL.div_duration_f64(*remaining_time))?
                }
            }
        };
        *remaining_time = remaining_time.saturating_sub(start_time.elapsed());
        Ok(outcome)
    }

    /// Waits up to about 2 s for the child to exit. Returns `None` if it is still running.
    pub fn wait_for_exit(&mut self) -> Option<ChildExit> {
        const POLL_INTERVAL: Duration = Duration::from_millis(5);
        const MAX_POLLS: usize = 400;
        let status = (0..MAX_POLLS).find_map(|_| {
            thread::sleep(POLL_INTERVAL);
            self.process.try_wait().ok().flatten()
        })?;
        let stderr = self
            .stderr_reader
            .take()
            .and_then(|reader| reader.join().ok());
        Some(ChildExit {
            status,
            stderr: stderr.unwrap_or_default(),
        })
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Sets the calling child's resource limits. The CPU limit ends it even if its parent is killed.
pub fn set_resource_limits(seconds: u64, bytes: u64) {
    for (resource, limit) in [
        (Resource::Cpu, seconds + 2),
        (Resource::Data, bytes),
        (Resource::Core, 0),
    ] {
        // Ignore failure: an existing lower limit cannot be raised and is already sufficient.
        setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        )
        .ok();
    }
}

/// Reads one line from the parent; called in the child.
pub fn read_line() -> io::Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).map(|_| line)
}

/// Writes one line to the parent; called in the child.
pub fn write_line(line: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    writeln!(output, "{line}").and_then(|()| output.flush())
}
