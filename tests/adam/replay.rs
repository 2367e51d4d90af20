//! Bundles and replays.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{RUN, SCENARIO, TestWorkspace, assert_contains_all};

/// Returns a new test workspace that contains only a copy of `file`.
pub fn copy_to_empty_workspace(workspace: &TestWorkspace, file: &str) -> TestWorkspace {
    let other = TestWorkspace::new();
    for input in ["w.ttl", "s.yaml", "p.csv"] {
        fs::remove_file(other.resolve_path(input)).unwrap();
    }
    other.write_file(file, fs::read(workspace.resolve_path(file)).unwrap());
    other
}

fn create_edited_bundle(edit: impl FnOnce(&mut Value)) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("bundle last b.adam");
    let mut bundle: Value = serde_json::from_str(&workspace.read_file("b.adam")).unwrap();
    edit(&mut bundle);
    workspace.write_file("b.adam", bundle.to_string());
    copy_to_empty_workspace(&workspace, "b.adam")
}

#[test]
fn replays_bundle_without_source_files_or_workspace() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace(
            "{ absolute_value: 100 }",
            "{ timeseries_override: { file: data/oil.csv } }",
        ),
    );
    workspace.write_file("data/oil.csv", "date,Oil\n2026-01-03,70\n2026-01-04,90\n");
    workspace.write_file(
        "history.csv",
        "date,Oil,Airlines\n2025-12-30,59,181\n2025-12-31,60,180\n",
    );
    workspace.write_file("p.csv", "symbol,value\nFLYX,1000\n");
    workspace.write_file("map.csv", "symbol,variable\nFLYX,Airlines\n");
    let run = workspace.run_json(&format!(
        "{RUN} --mapping map.csv --history history.csv --seed 7 --paths 3000"
    ));
    let bundle_output = workspace
        .build_command("bundle last b.adam")
        .output()
        .unwrap();
    assert_contains_all(
        &String::from_utf8(bundle_output.stderr).unwrap(),
        &["warning:", "portfolio"],
    );

    let other = copy_to_empty_workspace(&workspace, "b.adam");
    let replay = other.run_json("replay b.adam --threads 1");
    assert_eq!(
        (&replay["digest"], &replay["identical"]),
        (&run["digest"], &json!(true))
    );
    let stored_run = other.run_json(&format!("show {}", run["runId"].as_str().unwrap()));
    assert_eq!(stored_run["portfolio"], run["portfolio"]);
    assert!(stored_run["portfolio"]["peakLoss"].as_f64().unwrap() > 300.0);

    other.run_text("replay b.adam");
    other.run_text("replay last");
    assert_eq!(other.run_json("runs").as_array().unwrap().len(), 1);
}

#[test]
fn reports_mismatch_for_edited_inputs() {
    let reseeded = create_edited_bundle(|bundle| bundle["seed"] = json!(2));
    let (status, replay) = reseeded.run_with_status("replay b.adam");
    assert_eq!((status, &replay["identical"]), (1, &json!(false)));
    assert_ne!(replay["digest"], replay["recorded"]["digest"]);
    assert_ne!(replay["runId"], replay["recorded"]["runId"]);

    let resized = create_edited_bundle(|bundle| {
        bundle["inputs"]["portfolio"]["holdings"][0]["exposure"] = json!(2000)
    });
    let (status, replay) = resized.run_with_status("replay b.adam");
    assert_eq!(
        (status, &replay["digest"]),
        (1, &replay["recorded"]["digest"])
    );
    assert_contains_all(replay["explanation"].as_str().unwrap(), &["portfolio"]);
}

#[test]
fn attributes_mismatch_to_algorithm_version() {
    let workspace = create_edited_bundle(|bundle| {
        bundle["original"]["algorithm"] = json!(0);
        bundle["original"]["digest"] = json!("0123456789abcdef");
    });
    let (status, replay) = workspace.run_with_status("replay b.adam");
    assert_eq!((status, &replay["algorithmChanged"]), (1, &json!(true)));
    assert_contains_all(
        replay["explanation"].as_str().unwrap(),
        &["algorithm has changed", "version 0"],
    );
}

#[test]
fn confines_bundle_file_access() {
    let path_traversal =
        create_edited_bundle(|bundle| bundle["original"]["runId"] = json!("../../out"));
    assert_contains_all(
        &path_traversal.expect_input_error("replay b.adam"),
        &["b.adam", "corrupt"],
    );
    assert!(!path_traversal.resolve_path("out").exists());

    let external_reference = create_edited_bundle(|bundle| {
        let text = SCENARIO.replace(
            "{ absolute_value: 100 }",
            "{ timeseries_override: { file: oil.csv } }",
        );
        bundle["inputs"]["scenarios"][0]["text"] = json!(text);
    });
    external_reference.write_file("oil.csv", "date,Oil\n2026-01-03,70\n2026-01-04,90\n");
    assert_contains_all(
        &external_reference.expect_input_error("replay b.adam"),
        &["oil.csv", "not archived"],
    );
}

#[test]
fn rejects_newer_truncated_or_invalid_bundle() {
    let workspace = create_edited_bundle(|bundle| bundle["adamBundle"] = json!(2));
    assert_contains_all(
        &workspace.expect_input_error("replay b.adam"),
        &["newer Adam"],
    );
    workspace.write_file("cut.adam", &workspace.read_file("b.adam")[..200]);
    assert_contains_all(
        &workspace.expect_input_error("replay cut.adam"),
        &["cut.adam", "corrupt"],
    );
    workspace.write_file("notes.txt", "Bundles are in the other folder.");
    assert_contains_all(
        &workspace.expect_input_error("replay notes.txt"),
        &["not a bundle"],
    );
    assert_contains_all(
        &workspace.expect_input_error("replay gone.adam"),
        &["no such file"],
    );
    assert_contains_all(
        &workspace.expect_input_error("run b.adam --portfolio sample"),
        &["a bundle cannot be combined"],
    );
}
