//! Several processes in one workspace.

use std::{
    fs,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::harness::*;

#[test]
fn preserves_acknowledged_runs_across_kills() {
    let workspace = TestWorkspace::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut acknowledged = Vec::new();
    for _ in 0..3 {
        let spawn_run = |seed| {
            workspace
                .build_command(&format!("{RUN} --seed {seed} --json"))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let mut runs: Vec<Child> = (0..12).map(spawn_run).collect();
        for run in &mut runs[..4] {
            thread::sleep(Duration::from_millis(rng.u64(10..120)));
            run.kill().unwrap();
            workspace
                .read_daemon_pid()
                .map(|daemon| kill_process(daemon, Signal::KILL));
        }
        let outputs: Vec<_> = runs
            .into_iter()
            .map(|run| run.wait_with_output().unwrap())
            .collect();
        assert!(outputs[4..].iter().all(|run| run.status.success()));
        acknowledged.extend(
            outputs
                .iter()
                .filter_map(|run| serde_json::from_slice::<Value>(&run.stdout).ok()),
        );
    }
    let listed = workspace.run_json("runs");
    assert!(acknowledged.iter().all(|run| {
        listed
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["runId"] == run["runId"])
            .count()
            == 1
    }));
    for entry in listed.as_array().unwrap() {
        assert_eq!(
            workspace.run_json(&format!("show {}", entry["runId"]))["digest"],
            entry["digest"]
        );
    }
    workspace.run_text("prune");
    assert_eq!(
        fs::read_dir(workspace.home.join("lake/.drafts"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn stops_daemon_when_workspace_is_deleted() {
    let workspace = TestWorkspace::new();
    workspace.run_text("runs");
    let lock = fs::File::open(workspace.home.join("store/keeper.lock")).unwrap();
    assert!(lock.try_lock().is_err());
    fs::remove_dir_all(&workspace.home).unwrap();
    assert!(wait_until(|| lock.try_lock().is_ok()));
}

#[test]
fn supports_workspace_path_over_socket_length_limit() {
    let mut workspace = TestWorkspace::new();
    workspace.home = workspace.resolve_path(&"long".repeat(40));
    assert_eq!(
        workspace.run_json(RUN)["runId"],
        workspace.run_json("runs")[0]["runId"]
    );
}
