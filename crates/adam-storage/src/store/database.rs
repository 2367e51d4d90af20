//! The daemon's sled database: records, their checksum, and a bounded commit log for idempotent
//! retries and watches.

use std::{
    collections::BTreeMap,
    panic::{self, AssertUnwindSafe},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    StoreError,
    directory::{CommitSyncer, SEGMENT_BYTES, STORE_FORMAT_VERSION, StoreDirectory},
    wire::{RawChange, ScanRequest, WatchResult},
};

/// The number of commits kept in the log; sufficient because retries arrive within seconds.
const COMMIT_LOG_CAPACITY: u64 = 10_000;
const CHECKSUM_KEY: &str = "sum";
/// The size of sled's page cache; a heuristic that keeps the daemon small.
const CACHE_BYTES: u64 = 16 << 20;

pub struct StoreDatabase {
    tree: sled::Db,
    /// Readers take this too, so that they never see a commit that is not yet on disk.
    state: Mutex<DatabaseState>,
    committed: Condvar,
}

struct DatabaseState {
    /// The latest commit's number.
    sequence: u64,
    /// The wrapping sum of all record hashes, updated by each commit. It detects records that sled
    /// silently skips as unreadable.
    checksum: u64,
    syncer: CommitSyncer,
    /// The first error. After it, sled's memory may be inconsistent with the disk.
    failure: Option<StoreError>,
}

/// Stored as the JSON array `[id, written_keys]`.
#[derive(Deserialize)]
struct CommitLogEntry {
    id: String,
    written_keys: Vec<String>,
}

fn build_record_key(key: &str) -> Vec<u8> {
    [b"r/", key.as_bytes()].concat()
}

fn build_log_key(sequence: u64) -> Vec<u8> {
    [&b"l/"[..], &sequence.to_be_bytes()].concat()
}

fn build_commit_id_key(id: &str) -> Vec<u8> {
    [b"c/", id.as_bytes()].concat()
}

fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn decode_u64(bytes: Option<sled::IVec>) -> u64 {
    let last = bytes.and_then(|bytes| bytes.last_chunk().copied());
    last.map_or(0, u64::from_be_bytes)
}

fn hash_record(key: &[u8], value: &[u8]) -> u64 {
    xxh3_64_with_seed(value, xxh3_64(key))
}

fn parse_log_entry(json: &[u8]) -> Result<CommitLogEntry, StoreError> {
    serde_json::from_slice(json).map_err(StoreError::from_corruption)
}

/// Runs `operation`, converting a panic to an error, because sled panics on some corruption.
fn catch_sled_panic<T>(operation: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    panic::catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|_| {
        Err(StoreError::from_corruption(
            "the database has an invalid internal structure",
        ))
    })
}

/// Calls `visit` on each record and returns the checksum of all records.
fn compute_checksum(
    tree: &sled::Db,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result<u64, StoreError> {
    tree.scan_prefix(build_record_key(""))
        .try_fold(0, |sum: u64, entry| {
            let (key, value) = entry?;
            visit(&key[2..], &value);
            Ok(sum.wrapping_add(hash_record(&key, &value)))
        })
}

fn verify_checksum(actual: u64, expected: u64) -> Result<(), StoreError> {
    let build_mismatch_error =
        || StoreError::from_corruption("some of its records are missing or out of date");
    (actual == expected)
        .then_some(())
        .ok_or_else(build_mismatch_error)
}

impl StoreDatabase {
    /// Opens the database. Fails if an acknowledged commit is missing or the checksum does not
    /// match.
    pub fn open_directory(directory: &StoreDirectory) -> Result<Self, StoreError> {
        catch_sled_panic(|| Self::open_and_verify(directory))
    }

    fn open_and_verify(directory: &StoreDirectory) -> Result<Self, StoreError> {
        let format = directory.read_format_version()?;
        directory.prepare_for_open()?;
        let tree = sled::Config::new()
            .path(directory.get_sled_path())
            .segment_size(SEGMENT_BYTES)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None)
            .open()?;
        let sequence = decode_u64(tree.scan_prefix("l/").keys().next_back().transpose()?);
        if let Some(acknowledged) = directory
            .read_commit_count()?
            .filter(|&acknowledged| acknowledged > sequence)
        {
            return Err(StoreError::from_corruption(format!(
                "only {sequence} of its {acknowledged} commits can be read"
            )));
        }
        let checksum = compute_checksum(&tree, |_, _| {})?;
        if format == Some(1) {
            tree.insert(CHECKSUM_KEY, &checksum.to_be_bytes())?;
        }
        verify_checksum(checksum, decode_u64(tree.get(CHECKSUM_KEY)?))?;
        tree.flush()?;
        let syncer = CommitSyncer::new(directory, sequence)?;
        if format != Some(STORE_FORMAT_VERSION) {
            directory.write_format_version()?;
        }
        Ok(Self {
            tree,
            state: Mutex::new(DatabaseState {
                sequence,
                checksum,
                syncer,
                failure: None,
            }),
            committed: Condvar::new(),
        })
    }

    pub fn get_records(&self, keys: &[String]) -> Result<Vec<Option<String>>, StoreError> {
        self.lock_state()
            .run_operation(|_| keys.iter().map(|key| self.read_record(key)).collect())
    }

    fn read_record(&self, key: &str) -> Result<Option<String>, StoreError> {
        Ok(self
            .tree
            .get(build_record_key(key))?
            .map(|value| decode_text(&value)))
    }

    pub fn scan_records(&self, scan: &ScanRequest) -> Result<Vec<(String, String)>, StoreError> {
        self.lock_state().run_operation(|_| self.read_range(scan))
    }

    fn read_range(&self, scan: &ScanRequest) -> Result<Vec<(String, String)>, StoreError> {
        // The byte 0xff never occurs in UTF-8, so it is an upper bound for the prefix.
        let mut from = build_record_key(&scan.prefix);
        let mut to = [build_record_key(&scan.prefix), vec![0xff]].concat();
        match scan.cursor.as_deref().map(build_record_key) {
            Some(cursor) if scan.is_descending => to = to.min(cursor),
            Some(cursor) => from = from.max([cursor, vec![0]].concat()),
            None => {}
        }
        let mut records = self.tree.range(from.clone()..to.max(from));
        let entries = std::iter::from_fn(|| {
            if scan.is_descending {
                records.next_back()
            } else {
                records.next()
            }
        });
        entries
            .take(scan.limit)
            .map(|entry| {
                Ok(entry.map(|(key, value)| (decode_text(&key[2..]), decode_text(&value)))?)
            })
            .collect()
    }

    /// Calls `visit` on every record of a consistent snapshot. Commits block meanwhile, since sled
    /// has no read snapshots.
    pub fn dump_records(&self, mut visit: impl FnMut((String, String))) -> Result<(), StoreError> {
        self.lock_state().run_operation(|state| {
            let actual = compute_checksum(&self.tree, |key, value| {
                visit((decode_text(key), decode_text(value)))
            })?;
            verify_checksum(actual, state.checksum)
        })
    }

    /// Applies all of `changes` or, if a precondition fails, none. It is on disk when this returns.
    pub fn commit_changes(&self, id: &str, changes: &[RawChange]) -> Result<bool, StoreError> {
        self.lock_state().run_operation(|state| {
            if self.tree.contains_key(build_commit_id_key(id))? {
                return Ok(true);
            }
            let mut writes = BTreeMap::new();
            for change in changes {
                match change {
                    RawChange::Require(key, expected) if self.read_record(key)? != *expected => {
                        return Ok(false);
                    }
                    RawChange::Require(..) => None,
                    RawChange::Put(key, value) => writes.insert(&**key, Some(&**value)),
                    RawChange::Remove(key) => writes.insert(&**key, None),
                };
            }
            self.write_batch(state, id, &writes).map(|()| true)
        })
    }

    fn write_batch(
        &self,
        state: &mut DatabaseState,
        id: &str,
        writes: &BTreeMap<&str, Option<&str>>,
    ) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        for (key, value) in writes {
            let key = build_record_key(key);
            let old = self
                .tree
                .get(&key)?
                .map_or(0, |old| hash_record(&key, &old));
            let new = value.map_or(0, |new| hash_record(&key, new.as_bytes()));
            state.checksum = state.checksum.wrapping_sub(old).wrapping_add(new);
            match *value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        state.sequence += 1;
        let entry = serde_json::json!([id, Vec::from_iter(writes.keys())]);
        batch.insert(
            build_log_key(state.sequence),
            entry.to_string().into_bytes(),
        );
        batch.insert(build_commit_id_key(id), &[]);
        batch.insert(CHECKSUM_KEY, &state.checksum.to_be_bytes());
        let expired = build_log_key(state.sequence.saturating_sub(COMMIT_LOG_CAPACITY));
        if let Some(entry) = self.tree.get(&expired)? {
            batch.remove(build_commit_id_key(&parse_log_entry(&entry)?.id));
            batch.remove(expired);
        }
        self.tree.apply_batch(batch)?;
        self.tree.flush()?;
        state.syncer.sync_commits(state.sequence)?;
        self.committed.notify_all();
        Ok(())
    }

    /// Waits up to `timeout` for a commit later than `after`, and lists the written keys under
    /// `prefix`.
    pub fn wait_for_changes(
        &self,
        prefix: &str,
        after: Option<u64>,
        timeout: Duration,
    ) -> Result<WatchResult, StoreError> {
        let wait_result = self
            .committed
            .wait_timeout_while(self.lock_state(), timeout, |state| {
                Some(state.sequence) == after
            });
        let (mut state, _) = wait_result.unwrap_or_else(PoisonError::into_inner);
        state.run_operation(|&mut DatabaseState { sequence, .. }| {
            let logged_start =
                after.filter(|&after| after <= sequence && sequence - after <= COMMIT_LOG_CAPACITY);
            let keys = logged_start.map(|after| self.collect_written_keys(prefix, after, sequence));
            Ok(WatchResult {
                sequence,
                keys: keys.transpose()?,
            })
        })
    }

    fn collect_written_keys(
        &self,
        prefix: &str,
        after: u64,
        last: u64,
    ) -> Result<Vec<String>, StoreError> {
        let mut keys = Vec::new();
        for entry in self
            .tree
            .range(build_log_key(after + 1)..build_log_key(last + 1))
            .values()
        {
            keys.extend(parse_log_entry(&entry?)?.written_keys);
        }
        keys.retain(|key| key.starts_with(prefix));
        Ok(keys)
    }

    fn lock_state(&self) -> MutexGuard<'_, DatabaseState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DatabaseState {
    fn run_operation<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.failure.clone().map_or(Ok(()), Err)?;
        catch_sled_panic(|| operation(self))
            .inspect_err(|store_error| self.failure = Some(store_error.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{KeyPrefix, RecordKey, Scan};

    fn build_put(key: &str, value: &str) -> RawChange {
        RawChange::Put(key.into(), value.into())
    }

    fn open_temp_database() -> (StoreDatabase, tempfile::TempDir) {
        let directory = tempfile::tempdir().unwrap();
        let store = StoreDirectory(directory.path().join("store"));
        (StoreDatabase::open_directory(&store).unwrap(), directory)
    }

    #[test]
    fn writes_nothing_when_precondition_fails() {
        let (database, _directory) = open_temp_database();
        assert!(
            database
                .commit_changes(
                    "1",
                    &[RawChange::Require("a".into(), None), build_put("a", "x")]
                )
                .unwrap()
        );
        assert!(
            !database
                .commit_changes(
                    "2",
                    &[build_put("b", "y"), RawChange::Require("a".into(), None)]
                )
                .unwrap()
        );
        assert_eq!(database.read_record("b").unwrap(), None);
    }

    #[test]
    fn ignores_repeated_commit_id() {
        let (database, _directory) = open_temp_database();
        let first = [RawChange::Require("a".into(), None), build_put("a", "old")];
        assert!(database.commit_changes("1", &first).unwrap());
        assert!(
            database
                .commit_changes("2", &[build_put("a", "new")])
                .unwrap()
        );
        assert!(database.commit_changes("1", &first).unwrap());
        assert_eq!(database.read_record("a").unwrap().unwrap(), "new");
    }

    #[test]
    fn resumes_scan_from_cursor_in_both_directions() {
        let (database, _directory) = open_temp_database();
        database
            .commit_changes(
                "1",
                &["a", "b/1", "b/2", "b/3", "c"].map(|key| build_put(key, "")),
            )
            .unwrap();
        let scan_keys = |scan: Scan<()>, cursor: &'static str| {
            database
                .scan_records(&scan.with_cursor(Some(&RecordKey::new(cursor))).request)
                .unwrap()
                .into_iter()
                .map(|(key, _)| key)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            scan_keys(KeyPrefix::new("b/").scan_ascending(9), "b/1"),
            ["b/2", "b/3"]
        );
        assert_eq!(
            scan_keys(KeyPrefix::new("b/").scan_descending(9), "b/3"),
            ["b/2", "b/1"]
        );
        assert_eq!(
            scan_keys(KeyPrefix::new("b/").scan_descending(9), "a"),
            [""; 0]
        );
    }

    #[test]
    fn resumes_watch_from_sequence_number() {
        let (database, _directory) = open_temp_database();
        database
            .commit_changes("1", &[build_put("run/1", "")])
            .unwrap();
        let start = database
            .wait_for_changes("run/", None, Duration::ZERO)
            .unwrap();
        database
            .commit_changes("2", &[build_put("run/2", ""), build_put("other", "")])
            .unwrap();
        database
            .commit_changes("3", &[RawChange::Remove("run/1".into())])
            .unwrap();
        let changes = database
            .wait_for_changes("run/", Some(start.sequence), Duration::ZERO)
            .unwrap();
        assert_eq!(
            (start.keys, changes.keys.unwrap()),
            (None, vec!["run/2".to_owned(), "run/1".to_owned()])
        );
    }
}
