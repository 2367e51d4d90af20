use std::{
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use adam_storage::store::{RecordKey, StoreChange};
use serde_json::json;

use super::*;

/// Returns the workspace's files, except the store, the logs and what a restore replaced.
fn read_user_files(home: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut user_files = read_files(home);
    user_files.retain(|name, _| {
        let excluded = ["store", "store.seal", "logs", "replaced"];
        !excluded.iter().any(|prefix| name.starts_with(prefix))
    });
    user_files
}

fn get_file_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn create_with_home(home: impl Into<PathBuf>) -> TestWorkspace {
    let mut workspace = TestWorkspace::new();
    workspace.home = home.into();
    workspace
}

#[test]
fn restores_every_record_and_file_exactly() {
    let old = TestWorkspace::new_populated();
    let unusual_values = [
        "null",
        "1.50",
        "not JSON",
        "{ \"a\": 1e400 }",
        "\"\\u0041\"",
    ];
    let puts = unusual_values.map(|text| {
        StoreChange::put_text(
            &RecordKey::<()>::from_string(format!("odd/{text}\0\n")),
            text.to_owned(),
        )
    });
    old.open_store().commit_changes(puts.to_vec()).unwrap();
    old.write_file(&format!("home/scenarios/{}.yaml", "é".repeat(100)), "");
    for name in ["all.tar", "all.tar.gz"] {
        let new = TestWorkspace::new();
        let file = new.resolve_path(name);
        old.run_text(&format!("backup {}", file.display()));
        assert_eq!(
            new.run_json(&format!("restore {name}"))["replaced"],
            Value::Null
        );
        assert_eq!(new.read_records(), old.read_records());
        assert!(read_user_files(&new.home) == read_user_files(&old.home));
        assert_eq!(new.run_json("audit verify"), old.run_json("audit verify"));
        let doubled = new.run_json("agents call DoublerAgent --input '{\"x\": 4}'");
        assert_eq!(doubled["output"]["y"].as_f64(), Some(8.0));
        assert_eq!(
            (get_file_mode(&file), get_file_mode(&new.home.join("lake"))),
            (0o600, 0o700)
        );
        assert_eq!(fs::read(file).unwrap()[0] == 0x1f, name.ends_with("gz"));
    }
}

#[test]
fn preserves_replaced_workspace_and_token_revocations() {
    let workspace = TestWorkspace::new_populated();
    workspace.run_text("token create bob --role viewer");
    workspace.run_text("backup b.tar");
    let runs = workspace.run_json("runs");
    workspace.run_text(RUN);
    workspace.run_text("token revoke ann");
    workspace.write_file("home/scenarios/mine.yaml", "edited");
    let records = workspace.read_records();
    let expected_files = read_user_files(&workspace.home);

    let restored = workspace.run_json("restore b.tar");
    assert_eq!(workspace.run_json("runs"), runs);
    assert_eq!(workspace.read_file("home/scenarios/mine.yaml"), SCENARIO);
    assert_eq!(workspace.collect_field("token list", "name"), ["bob"]);
    workspace.run_text("audit verify");
    let replaced = create_with_home(restored["replaced"].as_str().unwrap());
    assert!(read_user_files(&replaced.home) == expected_files);
    assert_eq!(replaced.read_records(), records);
}

#[test]
fn omits_secrets_by_default_and_keeps_existing_ones() {
    let workspace = TestWorkspace::new();
    let config = "# Mine\nactions.webhook = 'https://h.example/hunter1'\n[llm]\nkey = \"hunter2\" # new\nurl = 'http://a:hunter3@localhost:1'\n";
    workspace.write_file("home/config.toml", config);
    workspace.write_file("home/secrets.toml", "k = 'hunter4'");
    workspace.write_file(
        "home/profiles/p.toml",
        "source = 'postgres://a:hunter5@db/x'",
    );
    workspace.run_text("backup plain.tar");
    workspace.run_text("backup whole.tar --secrets");
    assert!(!workspace.read_file("plain.tar").contains("hunter"));

    let expected_files = read_user_files(&workspace.home);
    assert_eq!(
        workspace.run_json("restore plain.tar")["lacking"],
        json!([])
    );
    assert!(read_user_files(&workspace.home) == expected_files);
    fs::remove_dir_all(&workspace.home).unwrap();
    assert_eq!(
        workspace.run_json("restore plain.tar")["lacking"],
        json!(["config.toml", "profiles/p.toml", "secrets.toml"])
    );
    assert_eq!(
        workspace.read_file("home/config.toml"),
        "\nactions.webhook = \"\"\n[llm]\nkey = \"\" \nurl = \"\"\n"
    );
    workspace.run_text("restore whole.tar");
    assert!(read_user_files(&workspace.home) == expected_files);
    assert_eq!(get_file_mode(&workspace.home.join("secrets.toml")), 0o600);
}

#[test]
fn omits_secrets_in_comments_unknown_keys_and_editor_copies() {
    let workspace = TestWorkspace::new();
    let config = "[run]\nseed = 7 # hunter1\n[llm]\n# key = \"hunter2\"\n[container]\nrun_options = ['--env=K=hunter3']\n";
    workspace.write_file("home/config.toml", config);
    for name in [
        "profiles/p.toml",
        "profiles/p.toml~",
        "profiles/.p.toml.swp",
        "profiles/p.bak",
        "prompts/config.toml.orig",
        "scenarios/.git/config",
    ] {
        workspace.write_file(
            &format!("home/{name}"),
            "password = 'hunter4'\n# postgres://a:hunter5@db\n",
        );
    }
    workspace.write_file("home/profiles/unparsable.toml", "source = 'hunter6");
    workspace.run_text("backup b.tar");
    assert!(!workspace.read_file("b.tar").contains("hunter"));
    assert_contains_all(&workspace.read_file("b.tar"), &["seed = 7"]);

    let expected = read_user_files(&workspace.home);
    assert_eq!(workspace.run_json("restore b.tar")["lacking"], json!([]));
    assert!(read_user_files(&workspace.home) == expected);
}

#[test]
fn withholds_nothing_without_secrets() {
    let workspace = TestWorkspace::new();
    workspace.run_text("profile demo");
    assert_eq!(workspace.run_json("backup b.tar")["withheld"], json!([]));
}

#[test]
fn keeps_symlinks_and_replaces_targets_on_restore() {
    // On Linux, /dev/shm is another file system.
    for parent in [std::env::temp_dir(), "/dev/shm".into()] {
        let Ok(external) = tempfile::tempdir_in(parent) else {
            continue;
        };
        let workspace = TestWorkspace::new();
        workspace.write_file("home/scenarios/mine.yaml", SCENARIO);
        let linked_parts = ["lake", "store", "config.toml"];
        for part in linked_parts {
            let target = external.path().join(part);
            match part {
                "config.toml" => fs::write(&target, "[run]\nseed = 7\n").unwrap(),
                _ => fs::create_dir(&target).unwrap(),
            }
            symlink(target, workspace.home.join(part)).unwrap();
        }
        symlink("mine.yaml", workspace.home.join("scenarios/alias.yaml")).unwrap();
        let first_run = workspace.run_json(RUN);
        workspace.run_text("backup b.tar");
        assert_contains_all(
            &workspace.expect_input_error("backup home/lake/b.tar"),
            &["outside"],
        );
        let expected_files = read_user_files(&workspace.home);
        let expected_runs = workspace.run_json("runs");
        workspace.run_text(RUN);
        workspace.write_file("home/config.toml", "[run]\nseed = 8\n");
        workspace.write_file("home/scenarios/mine.yaml", "edited");
        let later_runs = workspace.run_json("runs");

        let restored = workspace.run_json("restore b.tar");
        for part in linked_parts {
            assert_eq!(
                workspace.home.join(part).read_link().unwrap(),
                external.path().join(part)
            );
        }
        assert!(workspace.home.join("scenarios/alias.yaml").is_symlink());
        assert!(read_user_files(&workspace.home) == expected_files);
        assert_eq!(fs::read_dir(external.path()).unwrap().count(), 3);
        assert_eq!(workspace.run_json("runs"), expected_runs);
        assert_eq!(
            workspace.run_json("show last")["digest"],
            first_run["digest"]
        );

        let replaced = create_with_home(restored["replaced"].as_str().unwrap());
        assert_eq!(replaced.run_json("runs"), later_runs);
        assert_eq!(replaced.run_json("show last")["seed"], 7);
        assert_eq!(
            fs::read_to_string(replaced.home.join("config.toml")).unwrap(),
            "[run]\nseed = 8\n"
        );
    }
}

#[test]
fn restores_atomically_through_symlink_when_killed() {
    let source = TestWorkspace::new();
    source.run_text(RUN);
    source.run_text("backup b.tar");
    for stage in [".symlinks", ".symlinks/renames.json", ".incoming"] {
        let workspace = TestWorkspace::new();
        for directory in ["home", "external"] {
            fs::create_dir(workspace.resolve_path(directory)).unwrap();
        }
        symlink("../external", workspace.home.join("lake")).unwrap();
        workspace.run_text(RUN);
        let runs_before = workspace.run_json("runs");
        let mut restore = workspace.build_command(&format!(
            "restore {}",
            source.resolve_path("b.tar").display()
        ));
        let mut restore = restore.stdout(Stdio::null()).spawn().unwrap();
        while !workspace.home.join(stage).exists() && restore.try_wait().unwrap().is_none() {}
        restore.kill().and_then(|()| restore.wait()).unwrap();

        workspace.run_text("show last");
        assert!([runs_before, source.run_json("runs")].contains(&workspace.run_json("runs")));
        assert!(workspace.home.join("lake").is_symlink());
        // One run: metadata.json, three tables and SHA256SUMS.
        assert_eq!(read_files(&workspace.resolve_path("external")).len(), 5);
        assert!(
            !workspace.home.join(".symlinks").exists() && !workspace.home.join(".staged").exists()
        );
    }
}

#[test]
fn rejects_corrupt_backup_without_changes() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("backup b.tar");
    workspace.run_text("token create later --role viewer");
    let archive = fs::read(workspace.resolve_path("b.tar")).unwrap();
    let expected_files = read_user_files(&workspace.home);
    let records = workspace.read_records();
    let mut rng = fastrand::Rng::with_seed(3);
    // Skip the tar file's padding, which carries no data.
    let offsets: Vec<usize> = (0..archive.len())
        .filter(|&offset| archive[offset] > b' ')
        .collect();
    for round in 0..24 {
        let mut bytes = archive.clone();
        let offset = *rng.choice(&offsets).unwrap();
        match round % 2 {
            0 => bytes.truncate(offset),
            _ => bytes[offset] ^= 1,
        }
        workspace.write_file("bad.tar", bytes);
        assert_contains_all(
            &workspace.expect_input_error("restore bad.tar"),
            &["bad.tar", "corrupt"],
        );
    }
    assert_contains_all(
        &workspace.expect_input_error("restore s.yaml"),
        &["not a backup"],
    );
    assert!(
        read_user_files(&workspace.home) == expected_files
            && !workspace.home.join("replaced").exists()
    );
    assert_eq!(workspace.read_records(), records);
}

#[test]
fn unpacks_only_regular_files_in_known_directories() {
    let workspace = TestWorkspace::new();
    workspace.run_text("backup b.tar");
    let first_entry = fs::read(workspace.resolve_path("b.tar")).unwrap()[..1024].to_vec();
    let outside = workspace.resolve_path("outside").display().to_string();
    for (name, kind) in [
        ("../../outside", tar::EntryType::Regular),
        ("lake/../../../outside", tar::EntryType::Regular),
        (&outside, tar::EntryType::Regular),
        ("store/sled/db", tar::EntryType::Regular),
        ("lake/link", tar::EntryType::Symlink),
        ("lake/link", tar::EntryType::Link),
    ] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        workspace.write_file("bad.tar", [&first_entry, &header.as_bytes()[..]].concat());
        assert_contains_all(
            &workspace.expect_input_error("restore bad.tar"),
            &["not a valid workspace entry"],
        );
        assert!(!workspace.resolve_path("outside").exists());
    }
}

#[test]
fn overwrites_only_backups_and_follows_symlinks() {
    let workspace = TestWorkspace::new();
    workspace.run_text("backup b.tar");
    symlink(
        workspace.resolve_path("s.yaml"),
        workspace.home.join("scenarios/linked.yaml"),
    )
    .unwrap();
    workspace.run_text("backup b.tar");
    assert_contains_all(
        &workspace.expect_input_error("backup p.csv"),
        &["not a backup"],
    );
    assert_contains_all(
        &workspace.expect_input_error("backup home/lake/b.tar"),
        &["outside"],
    );
    assert_contains_all(
        &workspace.expect_input_error("backup no/b.tar"),
        &["existing, writable directory"],
    );
    workspace.write_file("s.yaml", "changed");
    let restored = workspace.run_json("restore b.tar");
    assert!(workspace.home.join("scenarios/linked.yaml").is_symlink());
    assert_eq!(workspace.read_file("s.yaml"), SCENARIO);
    let replaced = restored["replaced"].as_str().unwrap();
    assert_eq!(
        workspace.read_file(&format!("{replaced}/scenarios/linked.yaml")),
        "changed"
    );
}

#[test]
fn rejects_restore_while_workspace_is_open() {
    let workspace = TestWorkspace::new();
    workspace.run_text("backup b.tar");
    let _chat = workspace.open_engine();
    assert_contains_all(
        &workspace.expect_input_error("restore b.tar"),
        &["another Adam process"],
    );
}

#[test]
fn takes_consistent_snapshot_during_concurrent_writes() {
    let workspace = TestWorkspace::new();
    let is_done = AtomicBool::new(false);
    workspace.run_text(RUN);
    let iter_until_done = || (0..2000).take_while(|_| !is_done.load(Relaxed));
    let build_filler_record = |index| {
        StoreChange::put_text(
            &RecordKey::<()>::from_string(format!("m/{index}")),
            "0".repeat(200),
        )
    };
    workspace
        .open_store()
        .commit_changes((0..3000).map(build_filler_record).collect())
        .unwrap();
    thread::scope(|scope| {
        scope.spawn(|| iter_until_done().for_each(|_| _ = workspace.run_text(RUN)));
        scope.spawn(|| {
            iter_until_done().for_each(|index| {
                _ = workspace.run_text(&format!("token create t{index} --role viewer"))
            })
        });
        scope.spawn(|| {
            for index in iter_until_done() {
                let pair = ["a", "z"]
                    .map(|key| StoreChange::put_record(&RecordKey::new(key), &index).unwrap());
                workspace
                    .open_store()
                    .commit_changes(pair.to_vec())
                    .unwrap();
            }
        });
        (0..3).for_each(|round| _ = workspace.run_text(&format!("backup {round}.tar")));
        is_done.store(true, Relaxed);
    });
    for round in 0..3 {
        workspace.run_text(&format!("restore {round}.tar"));
        let [first, last] = ["a", "z"].map(|key| {
            workspace
                .open_store()
                .get::<u64>(&RecordKey::new(key))
                .unwrap()
        });
        assert_eq!(first, last);
        assert_eq!(
            workspace.run_json("audit verify")["entries"],
            workspace.collect_field("token list", "name").len()
        );
        for run in workspace.collect_field("runs", "runId") {
            workspace.run_text(&format!("show {run}"));
        }
    }
}

#[test]
fn restores_atomically_when_killed() {
    let mut outcomes = Vec::new();
    let new = TestWorkspace::new();
    new.run_text(RUN);
    new.run_text("backup b.tar");
    // Kill the restore as it reaches each stage. The last stage is too brief to hit reliably, so
    // its state is also constructed below.
    for stage in [".staged/lake", ".staged/store.seal", ".incoming"] {
        let old = TestWorkspace::new();
        old.run_text(RUN);
        let before = old.run_json("runs");
        let mut restore =
            old.build_command(&format!("restore {}", new.resolve_path("b.tar").display()));
        let mut restore = restore.stdout(Stdio::null()).spawn().unwrap();
        while !old.home.join(stage).exists() && restore.try_wait().unwrap().is_none() {}
        restore.kill().and_then(|()| restore.wait()).unwrap();
        old.run_text("show last");
        assert!([before, new.run_json("runs")].contains(&old.run_json("runs")));
        old.run_text(&format!("restore {}", new.resolve_path("b.tar").display()));
        outcomes.push(old.run_json("runs"));
    }
    let old = TestWorkspace::new();
    old.run_text(RUN);
    old.open_store()
        .stop_daemon()
        .and(new.open_store().stop_daemon())
        .unwrap();
    write_files(&old.home.join(".incoming"), &read_files(&new.home));
    for directory in [".outgoing", "replaced"] {
        fs::create_dir(old.home.join(directory)).unwrap();
    }
    fs::rename(old.home.join("lake"), old.home.join(".outgoing/lake")).unwrap();
    old.run_text("show last");
    outcomes.push(old.run_json("runs"));
    assert_eq!(outcomes, vec![new.run_json("runs"); 4]);
}
