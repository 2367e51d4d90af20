//! The store client. It spawns the daemon on demand and retries if the daemon exits.

use std::{
    io::{self, BufReader},
    ops::ControlFlow,
    os::unix::{net::UnixStream, process::ExitStatusExt},
    path::PathBuf,
    process::{Command, Output, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use adam_core::error::Error;
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::{
    EncodedRecord, KeyPrefix, RecordKey, Scan, StoreChange, StoreError,
    daemon::WATCH_TIMEOUT,
    resolve_socket_path,
    wire::{self, Handshake, PROTOCOL_VERSION, StoreRequest, StoreResponse, WatchResult},
};

/// A handle on a workspace's records. It holds no connection, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    pub(super) directory: PathBuf,
    /// The executable whose hidden `keeper` subcommand runs the daemon.
    program: PathBuf,
    /// Held while a daemon starts. A second daemon would lose the lock race, or might start only
    /// after the first was stopped.
    spawn_lock: Arc<Mutex<()>>,
}

/// The timeout for the daemon to start or respond.
pub(super) const DAEMON_TIMEOUT: Duration = Duration::from_secs(30);
/// The minimum time between attempts to spawn a daemon; a heuristic.
const RESPAWN_DELAY: Duration = Duration::from_millis(100);
/// The upper bound on the backoff between connection attempts; a heuristic.
const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);

struct SpawnedDaemon {
    spawned_at: Instant,
    /// The thread that waits for the process to exit.
    waiter: JoinHandle<StoreResponse<()>>,
}

impl Store {
    pub fn new(directory: PathBuf, program: PathBuf) -> Self {
        Self {
            directory,
            program,
            spawn_lock: Arc::default(),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &RecordKey<T>) -> Result<Option<T>, Error> {
        Ok(self.get_all(std::slice::from_ref(key))?.pop())
    }

    /// Returns the records of those `keys` that exist.
    pub fn get_all<T: DeserializeOwned>(&self, keys: &[RecordKey<T>]) -> Result<Vec<T>, Error> {
        let request = StoreRequest::Get(keys.iter().map(|key| key.as_str().to_owned()).collect());
        let values: Vec<Option<String>> = self.execute_request(&request)?;
        keys.iter()
            .zip(values)
            .filter_map(|(key, json)| Some(self.decode_record(key, &json?)))
            .collect()
    }

    pub fn scan_records<T: DeserializeOwned>(&self, scan: Scan<T>) -> Result<Vec<T>, Error> {
        self.scan_encoded(scan)?
            .iter()
            .map(|record| self.decode_record(&record.key, &record.text))
            .collect()
    }

    /// Returns keys and their stored text, without decoding.
    pub fn scan_encoded<T>(&self, scan: Scan<T>) -> Result<Vec<EncodedRecord<T>>, Error> {
        let mut request = scan.request;
        let mut records = Vec::new();
        // The daemon counts filtered keys towards the limit, so another batch may be needed.
        loop {
            let batch: Vec<(String, String)> =
                self.execute_request(&StoreRequest::Scan(request.clone()))?;
            let is_exhausted = batch.len() < request.limit;
            request.cursor = batch.last().map(|(key, _)| key.clone());
            for (key, text) in batch.into_iter().filter(|(key, _)| (scan.key_filter)(key)) {
                records.push(EncodedRecord {
                    key: RecordKey::from_string(key),
                    text,
                });
                request.limit -= 1;
            }
            if is_exhausted || request.limit == 0 {
                return Ok(records);
            }
        }
    }

    /// Commits `changes` and returns whether the preconditions held. If so, the changes are
    /// durable.
    pub fn commit_changes(&self, changes: Vec<StoreChange>) -> Result<bool, Error> {
        // `fastrand` is seeded from the clock, and a commit with a duplicate ID would be ignored.
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(|cause| {
            Error::from_cause("the system random number generator failed", cause)
        })?;
        self.execute_request(&StoreRequest::Commit {
            id: hex::encode(id),
            changes: changes.into_iter().map(|change| change.0).collect(),
        })
    }

    /// Waits for commits later than `after`. If `after` is `None`, returns the current sequence
    /// number immediately.
    pub fn wait_for_changes<T>(
        &self,
        prefix: &KeyPrefix<T>,
        after: Option<u64>,
    ) -> Result<WatchResult, Error> {
        self.execute_request(&StoreRequest::Watch {
            prefix: prefix.as_str().to_owned(),
            after,
        })
    }

    /// Calls `on_change` now, and again after each commit under the prefix, until it breaks.
    pub fn subscribe_to_prefix<T>(
        &self,
        prefix: &KeyPrefix<T>,
        mut on_change: impl FnMut() -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let mut last_sequence = None;
        loop {
            let changes = self.wait_for_changes(prefix, last_sequence)?;
            last_sequence = Some(changes.sequence);
            if changes.keys.is_none_or(|keys| !keys.is_empty()) && on_change()?.is_break() {
                return Ok(());
            }
        }
    }

    fn decode_record<T: DeserializeOwned>(
        &self,
        key: &RecordKey<T>,
        json: &str,
    ) -> Result<T, Error> {
        serde_json::from_str(json).map_err(|cause| {
            self.wrap_error(StoreError::Unavailable(format!(
                "the record {} is corrupt: {cause}",
                key.as_str()
            )))
        })
    }

    fn execute_request<T: DeserializeOwned>(&self, request: &StoreRequest) -> Result<T, Error> {
        self.request_with_retry(request, wire::receive_message)
            .map_err(|store_error| self.wrap_error(store_error))
    }

    /// Sends `request`, retrying on connection failure. Every request is idempotent.
    pub(super) fn request_with_retry<T>(
        &self,
        request: &StoreRequest,
        mut read_response: impl FnMut(&mut BufReader<UnixStream>) -> io::Result<StoreResponse<T>>,
    ) -> StoreResponse<T> {
        let socket = resolve_socket_path(&self.directory)?;
        let mut failing_since = None;
        let mut spawn_guard = None;
        let mut spawned_daemon: Option<SpawnedDaemon> = None;
        loop {
            let connected = UnixStream::connect(&socket).inspect(|_| spawn_guard = None);
            let send_result = connected.and_then(|stream| send_request(stream, request));
            let cause = match send_result.and_then(|sent| match sent {
                Ok(mut reader) => read_response(&mut reader),
                Err(store_error) => Ok(Err(store_error)),
            }) {
                Ok(response) => return response,
                Err(cause) => cause,
            };
            let elapsed = failing_since.get_or_insert_with(Instant::now).elapsed();
            if elapsed > DAEMON_TIMEOUT || cause.kind() == io::ErrorKind::WouldBlock {
                return Err(StoreError::Unavailable(format!(
                    "the store daemon does not respond ({cause})"
                )));
            }
            // A daemon that lost the lock race has exited, and the winner may still be opening the
            // database.
            let exited_daemon = spawned_daemon.take_if(|daemon| {
                daemon.waiter.is_finished() && daemon.spawned_at.elapsed() > RESPAWN_DELAY
            });
            if let Some(Ok(Err(store_error))) = exited_daemon.map(|daemon| daemon.waiter.join()) {
                return Err(store_error);
            }
            if spawn_guard.is_none() {
                spawn_guard = Some(self.spawn_lock.lock());
            } else if spawned_daemon.is_none() {
                spawned_daemon = Some(SpawnedDaemon {
                    spawned_at: Instant::now(),
                    waiter: self.spawn_daemon()?,
                });
            }
            thread::sleep((elapsed / 8).clamp(Duration::from_millis(1), MAX_RETRY_DELAY));
        }
    }

    /// Spawns the daemon. The returned thread finishes when the daemon exits, with its error if it
    /// failed.
    fn spawn_daemon(&self) -> io::Result<JoinHandle<StoreResponse<()>>> {
        let daemon = Command::new(&self.program)
            .arg("keeper")
            .arg(&self.directory)
            .current_dir("/")
            .env_clear()
            // If the daemon inherited the caller's streams, `adam … | cat` would wait for it.
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(thread::spawn(move || {
            let Output { status, stderr, .. } = daemon.wait_with_output()?;
            let signal = status.signal().and_then(Signal::from_named_raw);
            if status.success() || matches!(signal, Some(Signal::KILL | Signal::TERM)) {
                return Ok(());
            }
            Err(serde_json::from_slice(&stderr).unwrap_or_else(|_| {
                StoreError::Unavailable(format!("the store daemon exited ({status})"))
            }))
        }))
    }

    pub(super) fn wrap_error(&self, store_error: impl Into<StoreError>) -> Error {
        super::build_store_error(&self.directory, store_error.into())
    }
}

/// Checks the daemon's protocol version, sends `request`, and returns the response reader.
pub(super) fn send_request(
    stream: UnixStream,
    request: &StoreRequest,
) -> io::Result<StoreResponse<BufReader<UnixStream>>> {
    stream.set_read_timeout(Some(DAEMON_TIMEOUT + WATCH_TIMEOUT))?;
    let mut reader = BufReader::new(stream);
    let handshake: Handshake = wire::receive_message(&mut reader)?;
    if handshake.protocol != PROTOCOL_VERSION {
        return Ok(Err(StoreError::Unavailable(format!(
            "Adam {} is using it; close that, and try again in a minute",
            handshake.program
        ))));
    }
    wire::send_message(reader.get_ref(), request)?;
    Ok(Ok(reader))
}
