//! No command overwrites an input.

use std::{fs, os::unix::fs::symlink};

use crate::harness::*;

const HISTORY: &str = "date,Oil\n2025-12-30,49\n2025-12-31,50\n";

#[track_caller]
fn assert_input_preserved(workspace: &TestWorkspace, input: &str, command: &str) {
    let before = fs::read(workspace.resolve_path(input)).unwrap();
    assert_contains_all(
        &workspace.expect_input_error(command).replace('\n', " "),
        &["overwritten"],
    );
    assert_eq!(
        fs::read(workspace.resolve_path(input)).unwrap(),
        before,
        "{command}"
    );
}

#[test]
fn protects_input_under_any_path_alias() {
    let workspace = TestWorkspace::new();
    workspace.write_file("data/h.csv", HISTORY);
    symlink(
        workspace.resolve_path("data/h.csv"),
        workspace.resolve_path("link.csv"),
    )
    .unwrap();
    for files in [
        "data/h.csv --out data/h.csv",
        "data/h.csv --out ./data/../data/h.csv",
        "data/h.csv --out link.csv",
        "link.csv --out data/h.csv",
        "data --out data/h.csv",
    ] {
        let command = format!("backtest {files} --variable Oil --from 2025-12-31");
        assert_input_preserved(&workspace, "data/h.csv", &command);
    }
    assert_input_preserved(&workspace, "w.ttl", "kg export w.ttl --model w.ttl");
    assert_input_preserved(
        &workspace,
        "s.yaml",
        &format!("{RUN} --shard 1/2 --out s.yaml"),
    );

    let function = "timeseries_override: { file: data/h.csv }";
    workspace.write_file("s.yaml", SCENARIO.replace("absolute_value: 100", function));
    assert_input_preserved(
        &workspace,
        "data/h.csv",
        "batch s.yaml --world w.ttl --out data/h.csv",
    );
}

#[test]
fn protects_run_inputs_from_any_directory() {
    let workspace = TestWorkspace::new();
    workspace.write_file("h.csv", HISTORY);
    workspace.write_file("m.csv", "name,beta\nCarriers,1\n");
    workspace.run_text(&format!("{RUN} --history h.csv --mapping m.csv"));
    for input in ["h.csv", "m.csv", "p.csv"] {
        assert_input_preserved(&workspace, input, &format!("export last {input}"));
    }
    for input in ["s.yaml", "w.ttl"] {
        assert_input_preserved(&workspace, input, &format!("bundle last {input}"));
    }
    workspace.write_file("elsewhere/other.csv", "");
    let mut export = workspace.build_command("export last ../h.csv");
    let output = export
        .current_dir(workspace.resolve_path("elsewhere"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(workspace.read_file("h.csv"), HISTORY);

    workspace.run_text("export last elsewhere/other.csv");
    assert_contains_all(
        &workspace.read_file("elsewhere/other.csv"),
        &["date,variable"],
    );
}

#[test]
fn protects_default_portfolio_and_workspace() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.csv", "name,variable,value\nShares,equities,1000\n");
    workspace.run_text("portfolio use book.csv");
    assert_input_preserved(&workspace, "book.csv", "batch pandemic --out book.csv");
    assert_input_preserved(&workspace, "book.csv", "audit export book.csv");
    assert_input_preserved(&workspace, "home/config.toml", "backup home/config.toml");
}
