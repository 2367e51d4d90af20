//! Truncation notices and pagination of lists.

use serde_json::Value;

use crate::harness::*;

/// Follows the cursors on standard error, and returns the `key` of each item of each page.
fn collect_pages(workspace: &TestWorkspace, list: &str, key: &str) -> Vec<Vec<Value>> {
    let mut pages = Vec::new();
    let mut before = String::new();
    loop {
        let mut command = workspace.build_command(&format!("{list} --limit 2 {before} --json"));
        let output = command.output().unwrap();
        let items: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        pages.push(items.iter().map(|item| item[key].clone()).collect());
        let note = String::from_utf8(output.stderr).unwrap();
        match note.split_once("--before ") {
            Some((_, rest)) => before = format!("--before {}", rest.split(' ').next().unwrap()),
            None => return pages,
        }
    }
}

fn investigate_sales(workspace: &TestWorkspace, count: usize) {
    let rows: String = (1..=28)
        .map(|day| {
            format!(
                "2026-02-{day:02},{}\n",
                if day < 22 { 100 + day % 3 } else { 50 }
            )
        })
        .collect();
    workspace.write_file("sales.csv", format!("date,amount\n{rows}"));
    for _ in 0..count {
        workspace.run_text("investigate sales.csv --metric 'sum(amount)' --from 2026-02-22");
    }
}

#[test]
fn pages_each_list_once_without_final_cursor() {
    let workspace = TestWorkspace::new();
    investigate_sales(&workspace, 4);
    for index in 1..=4 {
        workspace.run_text(RUN);
        workspace.run_text(&format!("actions propose 1 --of i{index}"));
        workspace.run_text(&format!("agents report task_failed 'task {index}'"));
    }
    for (list, key) in [
        ("investigations list", "investigationId"),
        ("actions list", "id"),
        ("runs", "runId"),
        ("agents events", "number"),
        ("audit", "number"),
    ] {
        let items = workspace.run_json(list);
        let expected: Vec<Value> = (items.as_array().unwrap().iter())
            .map(|item| item[key].clone())
            .collect();
        assert!(
            expected.len() >= 4 && !expected[0].is_null(),
            "{list}: {items}"
        );
        assert_eq!(
            collect_pages(&workspace, list, key),
            Vec::from_iter(expected.chunks(2)),
            "{list}"
        );
        assert_contains_all(
            &workspace.run_text(&format!("{list} --limit 3")),
            &["truncated", "--before"],
        );
        assert!(!workspace.run_text(list).contains("truncated"), "{list}");
    }
}

#[test]
fn truncates_long_list_in_text_but_not_json() {
    let workspace = TestWorkspace::new();
    investigate_sales(&workspace, 101);
    assert_contains_all(
        &workspace.run_text("investigations").replace('\n', " "),
        &["truncated", "i2 or"],
    );
    for list in ["investigations", "audit"] {
        assert_eq!(workspace.run_json(list).as_array().unwrap().len(), 101);
    }
}
