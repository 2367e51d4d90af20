//! A default run writes at most 10 MB, and gives the same values as one that stores everything.

use std::{fs, path::Path};

use serde_json::Value;

use crate::harness::*;

fn count_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| count_bytes(&entry.unwrap().path()))
            .sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// Runs `command` in a new workspace by default, and again with `--keep-paths`. Returns the
/// directory of the first run.
#[track_caller]
fn assert_small_and_equal(
    workspace: &TestWorkspace,
    command: &str,
    exports: &[&str],
) -> std::path::PathBuf {
    let get_id = |run: Value| run["runId"].as_str().unwrap().to_owned();
    let limited = get_id(workspace.run_json(command));
    let written_bytes = count_bytes(&workspace.home);
    assert!(written_bytes <= 10_000_000, "{written_bytes} bytes");

    let complete = get_id(workspace.run_json(&format!("{command} --keep-paths 0")));
    for options in exports {
        for run in [&limited, &complete] {
            workspace.run_text(&format!("export {run} {run}.parquet {options}"));
        }
        let [actual, expected] = [&limited, &complete]
            .map(|run| fs::read(workspace.resolve_path(&format!("{run}.parquet"))).unwrap());
        assert!(actual == expected, "{options}");
    }
    workspace.run_text(&format!("show {limited}"));
    workspace.run_text("doctor");
    workspace.home.join("lake").join(limited)
}

fn write_scenario(workspace: &TestWorkspace, end_date: &str, timestep: &str) {
    workspace.write_file(
        "s.yaml",
        SCENARIO
            .replace("2026-01-11", end_date)
            .replace("1D", timestep),
    );
}

#[test]
fn archives_path_subset_and_completes_it_on_tag() {
    let workspace = TestWorkspace::new();
    let exports = ["--what summary", "--what paths --paths 90..100"];
    let directory = assert_small_and_equal(&workspace, "run pandemic --paths 100", &exports);
    let archive = directory.join("paths.parquet");
    let default_bytes = count_bytes(&archive);

    let complete = workspace.run_json("run pandemic --paths 100 --keep-paths 100")["runId"].take();
    workspace.run_text(&format!(
        "model tag {}",
        directory.file_name().unwrap().display()
    ));
    let expected = workspace
        .home
        .join(format!("lake/{}/paths.parquet", complete.as_str().unwrap()));
    assert!(default_bytes < count_bytes(&expected));
    assert!(fs::read(archive).unwrap() == fs::read(expected).unwrap());
}

#[test]
fn stores_date_subset_and_exports_all_dates() {
    let workspace = TestWorkspace::new();
    write_scenario(&workspace, "2044-01-01", "1H");
    let directory = assert_small_and_equal(
        &workspace,
        &format!("{RUN} --paths 8"),
        &["--what summary", "--what loss"],
    );

    let summary = directory.join("summary.parquet");
    let expected = fs::read(&summary).unwrap();
    fs::write(&summary, "damaged").unwrap();
    workspace.run_text("restore --repair");
    assert!(fs::read(summary).unwrap() == expected);
}

#[test]
fn bounds_run_size_for_large_world() {
    let workspace = TestWorkspace::new();
    let variables: String = (0..600)
        .map(|index| format!(":m acps:includesVariable :V{index} . :V{index} wsm:initialValue 1 ; wsm:volatility 0.1 .\n"))
        .collect();
    workspace.write_file("w.ttl", format!("{WORLD}{variables}"));
    write_scenario(&workspace, "2027-01-01", "1D");
    assert_small_and_equal(
        &workspace,
        &format!("{RUN} --paths 8"),
        &["--what summary --variable V599"],
    );
}

#[test]
fn bounds_run_size_for_many_holdings_and_keeps_summary() {
    let workspace = TestWorkspace::new();
    let rows: String = (1..=40_000)
        .map(|index| format!("Holding {index},Airlines,{index}.5\n"))
        .collect();
    workspace.write_file("p.csv", format!("name,variable,value\n{rows}"));
    let directory = assert_small_and_equal(&workspace, RUN, &["--what positions"]);
    let metadata: Value =
        serde_json::from_slice(&fs::read(directory.join("metadata.json")).unwrap()).unwrap();
    // The sum of 1.5 to 40,000.5.
    assert_eq!(metadata["result"]["portfolio"]["value"], 800_040_000.0);
    let id = metadata["runId"].as_str().unwrap();
    assert_eq!(
        workspace.run_json(&format!("replay {id}"))["identical"],
        true
    );
}

#[test]
fn archives_configured_path_count_regardless_of_size() {
    let workspace = TestWorkspace::new();
    workspace.write_file("home/config.toml", "run.keep_paths = 100");
    workspace.run_text("run pandemic --paths 100");
    // 100 paths of 366 dates, for over 40 variables.
    assert!(count_bytes(&workspace.home.join("lake")) > 100 * 366 * 40 * 8);
}
