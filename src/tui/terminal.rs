//! Enters raw mode and the alternate screen, and restores the terminal on every exit path.

use std::{
    io::{self, BufWriter, Stdout},
    mem::ManuallyDrop,
    thread,
};

use crossterm::{
    cursor,
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste},
    execute,
    style::Print,
    terminal::{
        self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen,
        LeaveAlternateScreen,
    },
};
use ratatui::{Frame, Terminal, backend::CrosstermBackend};
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::Signal,
};
use tokio::sync::oneshot;

/// Holds a typical frame, so that it reaches the terminal in one write.
const OUTPUT_BUFFER_BYTES: usize = 1 << 16;

/// Enables button and wheel reporting. crossterm's command also enables motion events, each of
/// which would wake the event loop.
const ENABLE_WHEEL: &str = "\x1b[?1000h\x1b[?1006h";

pub struct TerminalScreen {
    /// Never dropped: if the terminal has closed, ratatui's destructor panics while printing an
    /// error.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    enable_mouse: bool,
}

impl TerminalScreen {
    pub fn new(enable_mouse: bool) -> io::Result<Self> {
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().name() == Some("main") {
                restore_terminal();
            }
            previous_hook(panic);
        }));
        let backend =
            CrosstermBackend::new(BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, io::stdout()));
        let screen = Self {
            terminal: ManuallyDrop::new(Terminal::new(backend)?),
            enable_mouse,
        };
        screen.enter_raw_screen()?;
        Ok(screen)
    }

    fn enter_raw_screen(&self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            EnableBracketedPaste,
            Print(if self.enable_mouse { ENABLE_WHEEL } else { "" })
        )
    }

    pub fn draw_frame(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        crossterm::queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(draw)?;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    /// Forces a full redraw of the next frame.
    pub fn force_redraw(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    /// Sends SIGTSTP, as Ctrl+Z does, and re-enters raw mode when the process continues.
    pub fn suspend_process(&mut self) -> io::Result<()> {
        // Signal the process group; otherwise a parent such as `cargo run` would keep the shell
        // waiting.
        Ok(self.run_with_restored_terminal(|| {
            rustix::process::kill_current_process_group(Signal::TSTP)
        })??)
    }

    /// Restores the terminal while `operation` runs.
    pub fn run_with_restored_terminal<T>(
        &mut self,
        operation: impl FnOnce() -> T,
    ) -> io::Result<T> {
        restore_terminal();
        let result = operation();
        self.enter_raw_screen()?;
        self.force_redraw().map(|()| result)
    }
}

impl Drop for TerminalScreen {
    fn drop(&mut self) {
        if !thread::panicking() {
            restore_terminal();
        }
    }
}

fn restore_terminal() {
    // There may be no terminal left to restore.
    execute!(
        io::stdout(),
        EndSynchronizedUpdate,
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    )
    .ok();
    terminal::disable_raw_mode().ok();
}

/// Resolves when the terminal closes. SIGHUP is not guaranteed, and crossterm would busy-loop.
pub fn watch_hangup() -> oneshot::Receiver<()> {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || {
        let stdin = io::stdin();
        let mut poll_fds = [PollFd::new(&stdin, PollFlags::HUP)];
        while poll(&mut poll_fds, None) == Err(rustix::io::Errno::INTR) {}
        if poll_fds[0]
            .revents()
            .intersects(PollFlags::HUP | PollFlags::ERR)
        {
            sender.send(()).ok();
        }
    });
    receiver
}
