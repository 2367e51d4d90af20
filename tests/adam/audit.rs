//! The audit log.

use adam_storage::store::{RecordKey, Store, StoreChange};
use serde_json::{Value, json};

use crate::{harness::*, proposal::*};

fn create_audit_history() -> (TestWorkspace, String) {
    let workspace = TestWorkspace::new();
    let id = workspace.submit_and_approve(&build_proposal("DoublerAgent"));
    workspace.run_text(&format!(
        "proposals reject {} --reason '=1+1'",
        workspace.submit_proposal(&build_proposal("OtherAgent"))
    ));
    (workspace, id)
}

#[test]
fn marks_self_approval_in_table() {
    let (workspace, _) = create_audit_history();
    let table = workspace.run_text("audit --action proposal.approved");
    assert!(table.contains("(self-approval)"), "{table}");
}

#[test]
fn filters_pages_and_exports_entries() {
    let (workspace, id) = create_audit_history();
    let entries = workspace.run_json("audit");
    let approval = &entries[3];
    let build = &entries[2];
    assert_eq!(
        (
            &approval["action"],
            &approval["selfApproval"],
            &approval["actor"]
        ),
        (
            &json!("proposal.approved"),
            &json!(true),
            &json!(whoami::username().unwrap())
        )
    );
    let list_actions = |options: &str| {
        workspace
            .collect_field(&format!("audit {options}"), "action")
            .join(" ")
    };
    assert_eq!(
        list_actions(&format!("--trace {}", approval["traceId"])),
        "proposal.approved code.awaited"
    );
    assert_eq!(
        list_actions(&format!("--subject {} --actor CodeAlchemist", &id[..8])),
        "code.awaited"
    );
    assert_eq!(
        list_actions(&format!(
            "--since {} --until {}",
            approval["time"], build["time"]
        )),
        "proposal.approved"
    );
    assert_eq!(
        list_actions("--limit 2 --before 4"),
        "proposal.approved code.awaited"
    );
    workspace.run_text("audit export log.csv");
    assert_contains_all(
        &workspace.read_file("log.csv"),
        &["number,time,actor", ",'=1+1 (hash"],
    );

    let head = workspace.run_json("audit verify")["head"].take();
    workspace.run_text("audit export log.jsonl");
    assert_eq!(
        workspace.run_json(&format!("audit verify log.jsonl --head {head}"))["entries"],
        5
    );
    workspace.write_file(
        "cut.jsonl",
        workspace
            .read_file("log.jsonl")
            .lines()
            .take(4)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    assert_contains_all(
        &workspace.expect_failure(&format!("audit verify cut.jsonl --head {head}")),
        &["truncated"],
    );
}

#[test]
fn detects_edited_and_removed_entries() {
    let (workspace, _) = create_audit_history();
    let store = Store::new(
        workspace.home.join("store"),
        env!("CARGO_BIN_EXE_adam").into(),
    );
    let build_key = |number: u64| RecordKey::<Value>::from_string(format!("audit/{number:020}"));
    let mut entry: Value = store.get(&build_key(2)).unwrap().unwrap();
    entry["selfApproval"] = json!(false);
    store
        .commit_changes(vec![
            StoreChange::put_record(&build_key(2), &entry).unwrap(),
        ])
        .unwrap();
    assert_contains_all(
        &workspace.expect_failure("audit verify"),
        &["hash chain verification failed: entry 2 was edited."],
    );
    store
        .commit_changes(vec![
            StoreChange::remove_record(&build_key(3)),
            StoreChange::remove_record(&build_key(5)),
        ])
        .unwrap();
    assert_contains_all(
        &workspace.expect_failure("audit verify"),
        &["entry 2 was edited; entry 3 was removed; entry 5 was removed."],
    );
}
