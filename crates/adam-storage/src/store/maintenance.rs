//! Whole-store operations: dump to JSON lines, load, stop, verify and recover.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

use adam_core::error::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Store, StoreChange, StoreError, WatchResult,
    client::{DAEMON_TIMEOUT, send_request},
    directory::StoreDirectory,
    resolve_socket_path,
    wire::{self, RawChange, StoreRequest, StoreResponse},
};

/// A record in a dump.
#[derive(Serialize, Deserialize)]
struct DumpRecord {
    key: String,
    #[serde(flatten)]
    body: DumpValue,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DumpValue {
    Value(Value),
    /// Text that would not round-trip byte for byte as a JSON value. Preconditions compare bytes.
    Text(String),
}

/// The numbers of commits recovered from, and lost in, a corrupt store.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct RecoverySummary {
    #[serde(rename = "saved")]
    pub recovered_count: u64,
    /// `None` if the commit marker is also corrupt.
    #[serde(rename = "lost")]
    pub lost_count: Option<u64>,
}

impl DumpRecord {
    fn new(key: String, text: String) -> Self {
        /// Below serde_json's recursion limit of 128, since a dump line adds nesting to the record.
        const MAX_JSON_DEPTH: usize = 100;
        let value = serde_json::from_str::<Value>(&text).ok().filter(|value| {
            compute_json_depth(value) < MAX_JSON_DEPTH
                && serde_json::to_string(value).is_ok_and(|serialized| serialized == text)
        });
        Self {
            key,
            body: value.map_or(DumpValue::Text(text), DumpValue::Value),
        }
    }

    fn into_change(self) -> StoreChange {
        let text = match self.body {
            DumpValue::Value(value) => value.to_string(),
            DumpValue::Text(text) => text,
        };
        StoreChange(RawChange::Put(self.key, text))
    }
}

fn compute_json_depth(value: &Value) -> usize {
    let max_child_depth = match value {
        Value::Array(items) => items.iter().map(compute_json_depth).max(),
        Value::Object(fields) => fields.values().map(compute_json_depth).max(),
        _ => None,
    };
    1 + max_child_depth.unwrap_or(0)
}

impl Store {
    /// Writes a consistent snapshot of all records to `file`, one per line, and returns the record
    /// count.
    pub fn dump_records(&self, file: &File) -> Result<u64, Error> {
        let copy_records = |reader: &mut _| {
            let mut writer = BufWriter::new(file);
            let mut count = 0;
            // The daemon may have exited during an earlier attempt.
            let mut write_result = file.set_len(0).and_then(|()| writer.rewind());
            while write_result.is_ok() {
                match wire::receive_message::<StoreResponse<Option<_>>>(reader)? {
                    Ok(Some((key, text))) => {
                        write_result = wire::send_message(&mut writer, &DumpRecord::new(key, text))
                    }
                    Ok(None) => break,
                    Err(store_error) => return Ok(Err(store_error)),
                }
                count += 1;
            }
            Ok(Ok(write_result
                .and_then(|()| writer.flush())
                .map(|()| count)))
        };
        self.request_with_retry(&StoreRequest::Dump, copy_records)
            .map_err(|store_error| self.wrap_error(store_error))?
            .map_err(|cause| Error::from_cause("the store could not be copied", cause))
    }

    /// Adds the records of a dump, in as many commits as they need.
    pub fn load_dump(&self, dump: impl BufRead) -> Result<(), Error> {
        const COMMIT_BYTES: usize = 1 << 20;
        let mut changes = Vec::new();
        let mut bytes = 0;
        for (line, number) in dump.lines().zip(1_u64..) {
            let to_read_error =
                |cause| Error::from_cause(format!("record {number} cannot be read"), cause);
            let line = line.map_err(to_read_error)?;
            let record: DumpRecord =
                serde_json::from_str(&line).map_err(|cause| to_read_error(cause.into()))?;
            changes.push(record.into_change());
            bytes += line.len();
            if bytes > COMMIT_BYTES {
                self.commit_changes(std::mem::take(&mut changes))?;
                bytes = 0;
            }
        }
        self.commit_changes(changes).map(drop)
    }

    /// Returns whether the database has been created. Any request creates it.
    pub fn is_created(&self) -> bool {
        StoreDirectory(self.directory.clone())
            .get_sled_path()
            .exists()
    }

    /// Stops the daemon and waits for it to release the lock. The next request starts another.
    pub fn stop_daemon(&self) -> Result<(), Error> {
        let request_stop = || -> StoreResponse<()> {
            let socket = resolve_socket_path(&self.directory)?;
            let started_at = Instant::now();
            let lock = StoreDirectory(self.directory.clone()).get_daemon_lock_path();
            while File::open(&lock).is_ok_and(|lock| lock.try_lock().is_err()) {
                if started_at.elapsed() > DAEMON_TIMEOUT {
                    return Err(io::Error::other("the store daemon did not stop").into());
                }
                let send_result = UnixStream::connect(&socket)
                    .and_then(|stream| send_request(stream, &StoreRequest::Stop));
                send_result.ok().transpose()?;
                thread::sleep(Duration::from_millis(2));
            }
            Ok(())
        };
        request_stop().map_err(|store_error| self.wrap_error(store_error))
    }

    /// Reopens the store from disk and returns its commit count, or `None` if it is corrupt.
    pub fn verify_integrity(&self) -> Result<Option<u64>, Error> {
        let request = StoreRequest::Watch {
            prefix: String::new(),
            after: None,
        };
        self.stop_daemon()?;
        match self.request_with_retry::<WatchResult>(&request, wire::receive_message) {
            Ok(changes) => Ok(Some(changes.sequence)),
            Err(StoreError::Corrupted(_)) => Ok(None),
            Err(store_error) => Err(self.wrap_error(store_error)),
        }
    }

    /// Recovers the latest fully readable state of this store, possibly empty, into `target`. It
    /// works on copies, since sled overwrites data that it cannot read.
    pub fn recover_into(&self, target: &Self) -> Result<RecoverySummary, Error> {
        let from = StoreDirectory(self.directory.clone());
        let to = StoreDirectory(target.directory.clone());
        let try_recovery = |with_snapshots| {
            target.stop_daemon()?;
            from.copy_log(&to, with_snapshots)
                .map_err(|cause| target.wrap_error(cause))?;
            target.verify_integrity()
        };
        let with_snapshots_count = try_recovery(true)?;
        let without_snapshots_count = try_recovery(false)?;
        let recovered_count = if with_snapshots_count > without_snapshots_count {
            try_recovery(true)?
        } else {
            without_snapshots_count
        };
        // Rebuild from a dump instead of writing further to files that were corrupt.
        let mut records = tempfile::tempfile_in(&to.0).map_err(|cause| target.wrap_error(cause))?;
        if recovered_count.is_some() {
            target.dump_records(&records)?;
        }
        target.stop_daemon()?;
        let cleared = to.remove_database().and_then(|()| records.rewind());
        cleared.map_err(|cause| target.wrap_error(cause))?;
        target.load_dump(BufReader::new(records))?;
        let recovered_count = recovered_count.unwrap_or(0);
        let acknowledged = from.read_commit_count().ok().flatten();
        Ok(RecoverySummary {
            recovered_count,
            lost_count: acknowledged
                .map(|acknowledged| acknowledged.saturating_sub(recovered_count)),
        })
    }
}
