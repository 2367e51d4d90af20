use std::{fs, os::unix::fs::PermissionsExt};

use polars::prelude::*;

use crate::harness::*;

fn read_parquet(path: std::path::PathBuf) -> DataFrame {
    ParquetReader::new(fs::File::open(path).unwrap())
        .finish()
        .unwrap()
}

#[test]
fn archives_first_1000_paths_and_regenerates_all_on_export() {
    let workspace = TestWorkspace::new();
    let run = workspace.run_json(&format!("{RUN} --paths 1100"));
    let archived = read_parquet(
        workspace
            .home
            .join("lake")
            .join(run["runId"].as_str().unwrap())
            .join("paths.parquet"),
    );
    workspace.run_text("export last all.parquet --what paths");
    let exported = read_parquet(workspace.resolve_path("all.parquet"));
    assert_eq!(
        (archived.shape(), exported.height()),
        ((1000 * 11, 4), 1100 * 11)
    );
    assert!(exported.head(Some(1000 * 11)).equals(&archived));
    let final_values: Vec<f64> = exported
        .column("Oil")
        .unwrap()
        .f64()
        .unwrap()
        .into_no_null_iter()
        .skip(10)
        .step_by(11)
        .collect();
    assert_near(
        &run["variables"]["Oil"]["mean"],
        final_values.iter().sum::<f64>() / 1100.0,
        1e-9,
    );
}

#[test]
fn exports_documented_columns() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("export last summary.csv --variable CRUDE");
    workspace.run_text("export last paths.csv --what paths --paths 7..9");
    assert!(
        workspace
            .read_file("summary.csv")
            .starts_with("date,variable,mean,sd,p5,p25,p50,p75,p95\n2026-01-01,Oil,50.0,0.0,50.0,")
    );
    assert!(
        workspace
            .read_file("paths.csv")
            .starts_with("path,date,Airlines,Oil\n7,2026-01-01,200.0,50.0\n")
    );
    assert_eq!(
        (
            workspace.read_file("summary.csv").lines().count(),
            workspace.read_file("paths.csv").lines().count()
        ),
        (12, 23)
    );
}

#[test]
fn exports_time_of_day_for_hourly_run() {
    let workspace = TestWorkspace::new();
    workspace.write_file("s.yaml", SCENARIO.replace("1D", "6H"));
    workspace.run_text(RUN);
    workspace.run_text("export last loss.csv --what loss");
    assert!(
        workspace
            .read_file("loss.csv")
            .lines()
            .nth(2)
            .unwrap()
            .starts_with("2026-01-01T06:00:00,")
    );
}

#[test]
fn regenerates_pruned_run_without_source_files() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "deep/s.yaml",
        SCENARIO
            .replace(
                "absolute_value: 100",
                "timeseries_override: { file: oil.csv }",
            )
            .replace("2D", "9D"),
    );
    workspace.write_file(
        "deep/oil.csv",
        "Oil forecast\nDate;Price\n09.01.2026;90,5\n07.01.2026;\n05.01.2026;70,5\n",
    );
    let run = workspace.run_json("run deep/s.yaml --world w.ttl --portfolio p.csv");
    workspace.run_text("export last before.csv --what paths");
    fs::remove_dir_all(workspace.resolve_path("deep")).unwrap();
    fs::remove_file(workspace.resolve_path("w.ttl")).unwrap();

    let paths = workspace
        .home
        .join("lake")
        .join(run["runId"].as_str().unwrap())
        .join("paths.parquet");
    assert_eq!(
        workspace.run_json("prune --dry-run")["bytes"],
        paths.metadata().unwrap().len()
    );
    assert_eq!(workspace.run_json("prune --keep 1")["bytes"], 0);
    workspace.run_text("prune");
    assert!(!paths.exists());
    workspace.run_text("export last after.csv --what paths");
    assert_eq!(
        workspace.read_file("after.csv"),
        workspace.read_file("before.csv")
    );
    assert_eq!(workspace.run_json("show")["portfolio"], run["portfolio"]);
    // The blank day is interpolated midway between its neighbours.
    let blank_day = workspace
        .read_file("after.csv")
        .lines()
        .nth(7)
        .unwrap()
        .rsplit(',')
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap();
    assert!((blank_day - 80.5).abs() < 1e-9);
}

#[test]
fn lists_runs_newest_first_and_resolves_prefix_or_scenario() {
    let workspace = TestWorkspace::new();
    let [first, second] =
        [RUN, "run pandemic --paths 10"].map(|run| workspace.run_json(run)["runId"].clone());
    let listed: Vec<_> = workspace
        .run_json("runs")
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["runId"].clone())
        .collect();
    assert_eq!(listed, [second, first.clone()]);
    for name in [&first.as_str().unwrap()[..8], "s.yaml"] {
        assert_eq!(workspace.run_json(&format!("show {name}"))["runId"], first);
    }
    assert_contains_all(
        &workspace.expect_input_error("show ../store"),
        &["there is no run"],
    );
}

#[test]
fn reindexes_orphaned_runs_on_prune() {
    let old = TestWorkspace::new();
    let new = TestWorkspace::new();
    let run = old.run_json(RUN)["runId"].clone();
    new.run_text("runs");
    fs::rename(old.home.join("lake"), new.home.join("lake")).unwrap();
    new.run_text("prune --keep 9");
    assert_eq!(new.run_json("runs")[0]["runId"], run);
}

#[test]
fn restricts_workspace_permissions_and_writes_log_file() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    for path in ["", "store", "store/keeper.sock", "lake", "logs"] {
        assert_eq!(
            workspace
                .home
                .join(path)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0,
            "{path}"
        );
    }
    assert_contains_all(
        &workspace.read_file("home/logs/adam.log"),
        &["EchoAgent", "finished"],
    );
}
