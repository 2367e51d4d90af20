//! Ctrl+C, SIGTERM and SIGHUP cancel a job before they end the process, so that it can remove its
//! temporary files.

use std::{
    fs,
    io::{self, IsTerminal},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use adam_app::job::Job;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};

/// The time that a job has to stop before the process terminates.
const CANCEL_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// Whether `nohup` may have started the process, which a handler for SIGHUP would defeat. Without
/// `/proc`, that is known only by its redirecting standard error from the terminal.
fn is_hangup_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored_mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored_mask.map_or_else(
        || !io::stderr().is_terminal(),
        |mask| mask & (1 << (SIGHUP - 1)) != 0,
    )
}

pub struct InterruptHandler {
    caught_signal: Arc<OnceLock<i32>>,
}

impl InterruptHandler {
    pub fn watch_signals(job: &Job) -> Self {
        let caught_signal = Arc::new(OnceLock::new());
        let cancel = job.create_cancel_handle();
        let hangup = (!is_hangup_ignored()).then_some(SIGHUP);
        if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)) {
            let interrupt = Self {
                caught_signal: Arc::clone(&caught_signal),
            };
            thread::spawn(move || {
                signals
                    .forever()
                    .next()
                    .map(|signal| interrupt.caught_signal.set(signal));
                cancel();
                thread::sleep(CANCEL_GRACE_PERIOD);
                interrupt.reraise_signal();
            });
        }
        Self { caught_signal }
    }

    /// Re-raises the caught signal, if any, so that a calling shell sees the signal and exits its
    /// loop.
    pub fn reraise_signal(&self) {
        if let Some(&signal) = self.caught_signal.get() {
            emulate_default_handler(signal).ok();
        }
    }
}
