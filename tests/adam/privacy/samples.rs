use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use super::*;

fn count_samples(workspace: &TestWorkspace) -> usize {
    fs::read_dir(workspace.home.join("samples"))
        .unwrap()
        .count()
}

fn set_sample_age(workspace: &TestWorkspace, hours: u64) {
    for entry in fs::read_dir(workspace.home.join("samples")).unwrap() {
        let file = File::open(entry.unwrap().path()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(hours))
            .unwrap();
    }
}

fn is_backed_up(workspace: &TestWorkspace) -> bool {
    workspace.run_text("backup b.tar");
    workspace.read_file("b.tar").contains("Zeppelin hangar")
}

#[test]
fn discloses_sample_excludes_it_from_backup_and_prunes_it() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.json", HOLDINGS_JSON);
    assert_contains_all(
        &workspace.expect_input_error("data show book.json"),
        &["A copy of book.json", "samples/", "24 h"],
    );
    assert!(!is_backed_up(&workspace));
    assert_eq!(workspace.run_json("prune")["samples"], 1);
    assert_eq!(count_samples(&workspace), 0);
}

#[test]
fn expires_sample_after_monitor_window() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.json", HOLDINGS_JSON);
    workspace.expect_input_error("data show book.json");
    for (hours, expected_count) in [(23, 1), (25, 0)] {
        set_sample_age(&workspace, hours);
        workspace.run_text("runs");
        assert_eq!(count_samples(&workspace), expected_count);
    }
}

#[test]
fn retains_samples_until_proposal_is_rejected() {
    let workspace = TestWorkspace::new();
    let id = propose_reader(&workspace, "book.json", HOLDINGS_JSON);
    set_sample_age(&workspace, 1000);
    workspace.run_text("prune");
    assert!(is_backed_up(&workspace));
    workspace.run_text(&format!("proposals reject {id}"));
    assert_eq!(count_samples(&workspace), 0);
}

#[test]
fn stores_no_sample_for_disabled_rule() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "home/config.toml",
        "monitor.data_parsing_error = { failures = 0, hours = 1 }",
    );
    workspace.write_file("book.json", HOLDINGS_JSON);
    workspace.expect_input_error("data show book.json");
    assert_eq!(count_samples(&workspace), 0);
}
