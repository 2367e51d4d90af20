//! A rejected red-team report blocks every command that would make its candidate current.

use crate::{api::TestApiServer, harness::*, risk_model};

const OVERRIDE: &str = "--override --reason 'stale scenario'";

/// v2 awaits review, and so does report r1 on it.
fn create_workspace() -> TestWorkspace {
    let workspace = risk_model::create_workspace();
    workspace.run_text("run seen.yaml --retrain");
    workspace.run_text("redteam new.yaml --paths 200");
    workspace
}

fn get_current_version(workspace: &TestWorkspace) -> String {
    let version = workspace.run_json("model show");
    version["version"].as_str().unwrap().to_owned()
}

fn list_overrides(workspace: &TestWorkspace) -> Vec<String> {
    workspace.collect_field("audit --action model.overridden", "detail")
}

#[test]
fn requires_audited_override_to_approve_after_rejected_report() {
    let workspace = create_workspace();
    workspace.run_text("redteam reject r1");
    workspace.run_text("redteam new.yaml --paths 200 --seed 2");
    workspace.run_text("redteam approve r2");
    for command in ["model approve v2", "model approve V2 --reason fine"] {
        assert_contains_all(
            &workspace.expect_input_error(command),
            &["report r1 was rejected", "--override"],
        );
    }
    for options in ["--override", "--override --reason ' '"] {
        let error = workspace.expect_input_error(&format!("model approve v2 {options}"));
        assert_contains_all(&error, &["requires --reason"]);
    }
    workspace.run_text("model export v2 copy.json");
    workspace.run_text("model import copy.json");
    assert_contains_all(
        &workspace.expect_input_error("model approve v3"),
        &["report r1"],
    );
    assert_eq!(get_current_version(&workspace), "v1");
    assert!(list_overrides(&workspace).is_empty());

    workspace.run_text(&format!("model approve v2 {OVERRIDE}"));
    assert_eq!(get_current_version(&workspace), "v2");
    assert_eq!(
        list_overrides(&workspace),
        ["v2's red-team report r1 was rejected; override: stale scenario"]
    );
    workspace.run_text("audit verify");
    let output = workspace.run_text("model show v2");
    assert_contains_all(&output, &["current ·", "Benchmark (v1)", "r1 was rejected"]);
    assert!(!output.contains("Current (v1)"));
}

#[test]
fn requires_audited_override_to_roll_back_to_rejected_version() {
    let workspace = create_workspace();
    let error = workspace.expect_input_error(&format!("model approve v2 {OVERRIDE}"));
    assert_contains_all(&error, &["--override does not apply"]);
    workspace.run_text("model approve v2");
    assert_contains_all(
        &workspace.run_text("redteam reject r1"),
        &["v2 is still the current"],
    );
    workspace.run_text("run new.yaml --retrain");
    workspace.run_text("model approve v3");
    for command in ["model rollback", "model rollback v2"] {
        assert_contains_all(
            &workspace.expect_input_error(command),
            &["report r1", "--override"],
        );
    }
    assert_eq!(get_current_version(&workspace), "v3");

    workspace.run_text(&format!("model rollback {OVERRIDE}"));
    assert_eq!(get_current_version(&workspace), "v2");
    assert_eq!(list_overrides(&workspace).len(), 1);
    workspace.run_text("model rollback");
    assert_eq!(get_current_version(&workspace), "v1");
}

#[test]
fn omits_approve_and_rollback_from_http() {
    let api = TestApiServer::with_options("", "--commands");
    let token = api.create_token("desk", "reviewer");
    for (command, expected_status) in [
        ("model", 200),
        ("model_approve", 404),
        ("model_rollback", 404),
    ] {
        let (status, ..) = api.send_raw(&token, &format!("POST /commands/{command}"), "", "{}");
        assert_eq!(status, expected_status, "{command}");
    }
}
