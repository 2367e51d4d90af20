//! Files that have been truncated, zeroed, modified or deleted.

use adam_storage::store::{RecordKey, StoreChange};
use serde_json::json;

use super::*;

#[derive(Clone, Copy, Debug)]
enum FileCorruption {
    Delete,
    Empty,
    ZeroFill,
    /// The position, as a fraction of the file's non-padding bytes.
    Truncate(f64),
    FlipBit(f64),
}

impl FileCorruption {
    fn apply_to_file(self, path: &Path) {
        let mut bytes = fs::read(path).unwrap();
        // sled pads its log with zeros and ones.
        let data_offsets: Vec<usize> = (0..bytes.len())
            .filter(|&offset| bytes[offset] > 1)
            .collect();
        let get_offset =
            |fraction: f64| data_offsets[(data_offsets.len() as f64 * fraction) as usize];
        match self {
            Self::Delete => return fs::remove_file(path).unwrap(),
            Self::Empty => bytes.clear(),
            Self::ZeroFill => bytes.fill(0),
            Self::Truncate(fraction) => bytes.truncate(get_offset(fraction)),
            Self::FlipBit(fraction) => bytes[get_offset(fraction)] ^= 0x40,
        }
        fs::write(path, bytes).unwrap();
    }
}

/// Creates a store with several log segments, blobs, and commits on both sides of a snapshot.
/// Returns its state after each commit.
fn populate_store(workspace: &TestWorkspace) -> Vec<Vec<(String, String)>> {
    workspace.run_text("runs");
    let store = workspace.open_store();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut records = BTreeMap::new();
    let mut states = vec![Vec::new()];
    for round in 0..40 {
        let size = if round % 20 == 13 { 200_000 } else { 9000 };
        let text: String = (0..size).map(|_| rng.alphanumeric()).collect();
        let key = format!("{}/{}", rng.lowercase(), round % 30);
        records.insert(key.clone(), text.clone());
        store
            .commit_changes(vec![StoreChange::put_text(
                &RecordKey::<()>::from_string(key),
                text,
            )])
            .unwrap();
        states.push(records.clone().into_iter().collect());
        if round == 19 {
            store.stop_daemon().unwrap();
        }
    }
    store.stop_daemon().unwrap();
    states
}

#[test]
fn detects_store_corruption_and_repairs_to_committed_state() {
    let original = TestWorkspace::new();
    let states = populate_store(&original);
    let mut original_files = read_files(&original.home);
    original_files.retain(|name, _| {
        name.to_string_lossy().starts_with("store") && !name.ends_with("reserve")
    });
    let blobs = original_files
        .keys()
        .filter(|name| name.starts_with("store/sled/blobs"));
    let skipped_blobs: Vec<_> = blobs.skip(1).step_by(2).collect();
    let mut detected_count = 0;
    for name in original_files
        .keys()
        .filter(|name| !skipped_blobs.contains(name))
    {
        let mut corruptions = vec![
            FileCorruption::Delete,
            FileCorruption::ZeroFill,
            FileCorruption::Truncate(0.5),
            FileCorruption::FlipBit(0.5),
        ];
        if name.ends_with("db") {
            corruptions.extend([
                FileCorruption::Empty,
                FileCorruption::Truncate(0.99),
                FileCorruption::Truncate(0.1),
            ]);
            corruptions.extend([0.0, 0.01, 0.2, 0.4, 0.7, 0.9, 0.999].map(FileCorruption::FlipBit));
        }
        for corruption in corruptions {
            let workspace = TestWorkspace::new();
            let case = format!("{corruption:?} {}", name.display());
            write_files(&workspace.home, &original_files);
            corruption.apply_to_file(&workspace.home.join(name));
            if workspace
                .build_command("runs")
                .output()
                .unwrap()
                .status
                .success()
            {
                assert!(workspace.read_records() == states[40], "{case}");
                continue;
            }
            // A second open must still report the corruption, and not accept the truncated state.
            assert_contains_all(
                &workspace.expect_failure("runs"),
                &["corrupt", "adam restore"],
            );
            let repair_report = workspace.run_json("restore --repair")["store"].take();
            let recovered_count = repair_report["saved"].as_u64().unwrap() as usize;
            let mut records = workspace.read_records();
            records.retain(|(key, _)| !key.starts_with("audit") && key != "ledger");
            assert!(records == states[recovered_count], "{case}");
            assert!(
                repair_report["lost"] == 40 - recovered_count || name.ends_with("store.seal"),
                "{case}"
            );
            assert!(
                recovered_count == 40
                    || name.ends_with("db")
                    || name.starts_with("store/sled/blobs"),
                "{case}"
            );
            detected_count += 1;
        }
    }
    assert!(detected_count >= 15, "{detected_count}");
}

#[test]
fn detects_and_restores_deleted_or_rolled_back_store() {
    let workspace = TestWorkspace::new();
    let store = workspace.home.join("store");
    let run = workspace.run_json(RUN);
    workspace.open_store().stop_daemon().unwrap();
    let older = read_files(&store);
    workspace.run_text("token create ann --role viewer");
    workspace.run_text("backup b.tar");
    for replacement_files in [BTreeMap::new(), older] {
        workspace.open_store().stop_daemon().unwrap();
        fs::remove_dir_all(&store).unwrap();
        write_files(&store, &replacement_files);
        assert_contains_all(
            &workspace.expect_failure("token list"),
            &["corrupt", "adam restore FILE"],
        );
        assert_contains_all(&workspace.expect_failure("backup b.tar"), &["corrupt"]);
        workspace.run_text("restore b.tar");
        assert_eq!(workspace.collect_field("token list", "name"), ["ann"]);
        assert_eq!(workspace.run_json("show last")["digest"], run["digest"]);
    }
}

#[test]
fn reindexes_runs_and_keeps_revocations_on_repair() {
    let workspace = TestWorkspace::new();
    workspace.run_text("token create ann --role reviewer");
    let log = workspace.home.join("store/sled/db");
    let before = fs::read(&log).unwrap();
    workspace.run_text("token revoke ann");
    let run = workspace.run_json(RUN);
    workspace.open_store().stop_daemon().unwrap();
    fs::write(log, before).unwrap();
    let repair = workspace.run_json("restore --repair")["store"].take();
    assert_eq!(
        (&repair["lost"], &repair["revoked"]),
        (&json!(2), &json!(["ann"]))
    );
    assert_eq!(workspace.run_json("runs")[0]["runId"], run["runId"]);
    assert_eq!(
        workspace.collect_field("audit", "action"),
        ["token.created", "token.revoked", "store.repaired"]
    );
    assert_eq!(workspace.run_json("restore --repair")["store"], Value::Null);
}

#[test]
fn ignores_partial_snapshot_file() {
    let workspace = TestWorkspace::new();
    let run = workspace.run_json(RUN);
    workspace.open_store().stop_daemon().unwrap();
    workspace.write_file("home/store/sled/snap.0000000000FFFFFF.generating", "half");
    assert_eq!(workspace.run_json("runs")[0]["runId"], run["runId"]);
}

#[test]
fn detects_log_corruption_before_next_commit() {
    let workspace = TestWorkspace::new();
    workspace.run_text("token create ann --role viewer");
    // Reopening the store writes the whole log into a snapshot.
    workspace
        .open_store()
        .verify_integrity()
        .and(workspace.open_store().stop_daemon())
        .unwrap();
    FileCorruption::FlipBit(0.0).apply_to_file(&workspace.home.join("store/sled/db"));
    assert_contains_all(
        &workspace.expect_failure("token create bob --role viewer"),
        &["corrupt"],
    );
    assert_eq!(workspace.run_json("restore --repair")["store"]["lost"], 0);
    workspace.run_text("token create bob --role viewer");
    workspace.open_store().stop_daemon().unwrap();
    assert_eq!(
        workspace.collect_field("token list", "name"),
        ["bob", "ann"]
    );
}

#[test]
fn rejects_commit_to_deleted_database() {
    let workspace = TestWorkspace::new();
    workspace.run_text("token create ann --role viewer");
    fs::remove_file(workspace.home.join("store/sled/db")).unwrap();
    assert_contains_all(
        &workspace.expect_failure("token create bob --role viewer"),
        &["corrupt"],
    );
}

#[test]
fn rejects_newer_format_without_modifying_files() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("backup b.tar");
    workspace.open_store().stop_daemon().unwrap();
    workspace.write_file("home/store/format", "99\n");
    let before = read_files(&workspace.home);
    for command in [
        RUN,
        "runs",
        "prune",
        "backup c.tar",
        "restore b.tar",
        "restore --repair",
    ] {
        assert_contains_all(
            &workspace.expect_failure(command),
            &["format 99", "upgrade Adam"],
        );
    }
    assert!(
        workspace
            .open_store()
            .get::<u64>(&RecordKey::new("any"))
            .is_err()
    );
    assert!(read_files(&workspace.home) == before);
}

#[test]
fn reports_and_regenerates_corrupt_parquet_file() {
    let workspace = TestWorkspace::new();
    let directory = workspace.get_run_directory(&workspace.run_json(RUN));
    let original_files = read_files(&directory);
    for (name, corruption) in [
        ("summary.parquet", FileCorruption::Truncate(0.5)),
        ("summary.parquet", FileCorruption::FlipBit(0.3)),
        ("loss.parquet", FileCorruption::Empty),
        ("loss.parquet", FileCorruption::Delete),
    ] {
        corruption.apply_to_file(&directory.join(name));
        for command in ["show last", "export last out.csv", "doctor"] {
            assert_contains_all(
                &workspace.expect_failure(command),
                &[name, "corrupt", "adam restore --repair"],
            );
        }
        workspace.run_text("restore --repair");
        assert!(
            read_files(&directory) == original_files,
            "{corruption:?} {name}"
        );
    }
    FileCorruption::Truncate(0.9).apply_to_file(&directory.join("paths.parquet"));
    assert_contains_all(
        &workspace.expect_failure("doctor"),
        &["paths.parquet", "truncated"],
    );
    workspace.run_text("restore --repair");
    workspace.run_text("doctor");

    FileCorruption::Truncate(0.5).apply_to_file(&directory.join("metadata.json"));
    assert_contains_all(
        &workspace.expect_failure("show last"),
        &["metadata.json", "backup"],
    );
    assert_eq!(
        workspace.run_json("restore --repair")["beyondRepair"][0],
        workspace.run_json("runs")[0]["runId"]
    );
}
