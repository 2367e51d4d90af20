//! Shards, merging, and Slurm failures. `tests/shared` uses a real Slurm cluster.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{
    harness::{RUN, TestWorkspace, assert_contains_all, wait_until},
    replay::copy_to_empty_workspace,
};

/// Returns the fields of `run` that do not depend on its ID or timestamp.
fn get_result_fields(run: &Value) -> [&Value; 5] {
    ["digest", "events", "variables", "portfolio", "analysis"].map(|field| &run[field])
}

fn run_and_bundle(run: &str) -> (TestWorkspace, Value) {
    let workspace = TestWorkspace::new();
    let single_run = workspace.run_json(run);
    workspace.run_text("bundle last b.adam");
    (copy_to_empty_workspace(&workspace, "b.adam"), single_run)
}

#[test]
fn merges_shards_in_any_order_to_single_run() {
    let (workspace, single_run) =
        run_and_bundle("run cyberattack --horizon 9M --paths 4101 --keep-paths 0");
    for count in [1, 3, 16] {
        for number in 1..=count {
            workspace.run_text(&format!(
                "run b.adam --shard {number}/{count} --out {count}/{number}.shard"
            ));
        }
    }
    assert!(!workspace.home.exists(), "a shard needs no workspace");
    let mut rng = fastrand::Rng::with_seed(1);
    for count in [1, 3, 16] {
        let mut files: Vec<String> = (1..=count)
            .map(|number| format!("{count}/{number}.shard"))
            .collect();
        rng.shuffle(&mut files);
        assert_eq!(
            get_result_fields(&workspace.run_json(&format!("merge {}", files.join(" ")))),
            get_result_fields(&single_run)
        );
    }
    assert_eq!(workspace.run_json("replay last")["identical"], true);
}

#[test]
fn merges_more_shards_than_paths() {
    let (workspace, single_run) = run_and_bundle(RUN);
    for number in 1..=5 {
        workspace.run_text(&format!("replay b.adam --shard {number}/5 --out parts/"));
    }
    workspace.run_text("merge parts b.adam --out one.shard");
    let merged = workspace.run_json("merge one.shard");
    assert_eq!(
        (get_result_fields(&merged), &merged["identical"]),
        (get_result_fields(&single_run), &Value::Bool(true))
    );
}

#[test]
fn rejects_missing_duplicate_foreign_or_corrupt_shard() {
    let (workspace, _) = run_and_bundle(&format!("{RUN} --paths 300"));
    for (options, file) in [
        ("1/3", "a"),
        ("2/3", "b"),
        ("3/3", "c"),
        ("2/3 --seed 9", "seed"),
        ("2/3 --paths 301", "paths"),
        ("2/4", "count"),
    ] {
        workspace.run_text(&format!("run b.adam --shard {options} --out {file}"));
    }
    let other_workspace = TestWorkspace::new();
    other_workspace.write_file("p.csv", "name,variable,value\nCarriers,Airlines,1001\n");
    other_workspace.run_text(&format!("{RUN} --paths 300 --shard 2/3 --out book"));
    fs::copy(
        other_workspace.resolve_path("book"),
        workspace.resolve_path("book"),
    )
    .unwrap();
    let mut bytes = fs::read(workspace.resolve_path("b")).unwrap();
    workspace.write_file("copy", &bytes);
    workspace.write_file("cut", &bytes[..bytes.len() - 1]);
    *bytes.last_mut().unwrap() ^= 1;
    workspace.write_file("flipped", &bytes);

    for (files, expected) in [
        ("c a", ["shard 2/3", "missing"]),
        ("b", ["shards 1/3 and 3/3", "missing"]),
        ("a b copy c", ["copy: shard 2/3", "repeated"]),
        (
            "seed a c",
            ["seed: shard 2/3 belongs to another run", "seed is 9"],
        ),
        (
            "a paths c",
            ["paths: shard 2/3 belongs to another run", "301 paths"],
        ),
        (
            "a count b c",
            ["count: shard 2/4 belongs to another run", "3 shards"],
        ),
        (
            "a book c",
            ["book: shard 2/3 belongs to another run", "portfolio"],
        ),
        ("a cut c", ["cut:", "corrupt"]),
        ("a flipped c", ["flipped:", "corrupt"]),
    ] {
        assert_contains_all(
            &workspace.expect_input_error(&format!("merge {files}")),
            &expected,
        );
    }
    assert_eq!(workspace.run_json("runs"), Value::Array(Vec::new()));
}

#[test]
fn enforces_shard_limits() {
    let (workspace, _) = run_and_bundle(RUN);
    for options in [
        "--shard 1/10001",
        "--shard 1/1000 --paths 3e9",
        "--shard 1/2 --paths 1e9",
        "--on slurm --paths 3e9",
    ] {
        assert_contains_all(
            &workspace.expect_input_error(&format!("run b.adam {options}")),
            &["limit"],
        );
    }
    assert_contains_all(
        &workspace.expect_input_error("run b.adam --shard 0/4"),
        &["from 1/4 to 4/4"],
    );
}

/// A mock `sbatch` that runs each job on submission. A task fails once for each time that the file
/// `skip` lists it.
const SBATCH: &str = r#"#!/bin/sh
here=$(dirname "$0"); script=$(cat); tasks=merge
while [ $# -gt 0 ]; do
  case $1 in --chdir) cd "$2";; --output=*) log=${1#*=};; --array=*) tasks=${1#*=}; echo "$tasks" >>"$here/arrays";; esac; shift
done
env >"$here/environment"
[ -e "$here/hold" ] && echo 'PENDING Resources' >"$here/queue"
[ $tasks = merge ] || tasks=$(echo "$tasks" | tr ,- '\n ' | xargs -L1 seq)
for task in $tasks; do
  file=$(echo "$log" | sed "s/%%/|/g; s/%a/$task/g; s/|/%/g")
  if grep -qx "$task" "$here/skip"; then
    awk -v task="$task" '$0 != task || seen++' "$here/skip" >"$here/rest"; mv "$here/rest" "$here/skip"
    echo 'Out of memory' >"$file"
  else SLURM_ARRAY_TASK_ID=$task sh -c "$script" >"$file" 2>&1; fi
done
echo '41;federated'
"#;

fn create_mock_slurm_workspace(failing_tasks: &str) -> TestWorkspace {
    let mut workspace = TestWorkspace::new();
    let squeue = "#!/bin/sh\ncat \"$(dirname \"$0\")/queue\"\n";
    let scancel = "#!/bin/sh\n: >\"$(dirname \"$0\")/queue\"\n";
    for (name, text) in [
        ("sbatch", SBATCH),
        ("squeue", squeue),
        ("scancel", scancel),
        ("scontrol", "#!/bin/sh\ncat \"$(dirname \"$0\")/config\"\n"),
        ("config", ""),
        ("skip", failing_tasks),
        ("queue", ""),
    ] {
        workspace.write_file(&format!("bin/{name}"), text);
        fs::set_permissions(
            workspace.resolve_path("bin").join(name),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
    }
    let path = format!(
        "{}:{}",
        workspace.resolve_path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    workspace.environment.push(("PATH", path));
    workspace
}

#[test]
fn resubmits_only_failed_tasks() {
    let workspace = create_mock_slurm_workspace("2\n4\n5\n4\n");
    let run = workspace.run_json(&format!("{RUN} --paths 500 --on slurm --shards 6"));
    assert_eq!(workspace.read_file("bin/arrays"), "1-6\n2-2,4-5\n4-4\n");
    assert_eq!(
        get_result_fields(&run),
        get_result_fields(&workspace.run_json(&format!("{RUN} --paths 500")))
    );
    assert_eq!(
        fs::read_dir(workspace.home.join("cluster"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn reports_repeatedly_failing_task_with_log() {
    let mut workspace = create_mock_slurm_workspace(&"3\n".repeat(9));
    // Unless it is escaped, Slurm replaces this `%a` with the task's index.
    workspace.home = workspace.resolve_path("5%a year");
    assert_contains_all(
        &workspace.expect_failure(&format!("{RUN} --on slurm")),
        &["shard 3/4 failed", "Out of memory"],
    );
}

#[test]
fn splits_job_arrays_at_max_array_size() {
    let workspace = create_mock_slurm_workspace("");
    workspace.write_file("bin/config", "MaxArraySize            = 3\n");
    let run = workspace.run_json(&format!("{RUN} --paths 500 --on slurm --shards 7"));
    assert_eq!(workspace.read_file("bin/arrays"), "1-2\n0-2\n0-1\n");
    assert_eq!(
        get_result_fields(&run),
        get_result_fields(&workspace.run_json(&format!("{RUN} --paths 500")))
    );
}

#[test]
fn strips_secrets_from_job_environment() {
    let mut workspace = create_mock_slurm_workspace("");
    for name in ["ADAM_SECRET_FEED", "ADAM_LLM_KEY", "PGPASSWORD"] {
        workspace.environment.push((name, "swordfish".to_owned()));
    }
    workspace.run_text(&format!("{RUN} --on slurm"));
    let environment = workspace.read_file("bin/environment");
    assert!(environment.contains("PATH=") && !environment.contains("swordfish"));
}

#[test]
fn cancels_jobs_on_interrupt_and_resumes() {
    let workspace = create_mock_slurm_workspace("2\n");
    workspace.write_file("bin/hold", "");
    let command = format!("{RUN} --on slurm");
    let mut child = workspace
        .build_command(&command)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let has_merged = || {
        let mut runs = fs::read_dir(workspace.home.join("cluster"))
            .into_iter()
            .flatten();
        runs.any(|run| {
            fs::read_to_string(run.unwrap().path().join("merge.log"))
                .is_ok_and(|log| log.contains("missing"))
        })
    };
    assert!(wait_until(has_merged));
    assert_contains_all(&workspace.expect_input_error(&command), &["another Adam"]);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(!child.wait().unwrap().success());
    assert!(wait_until(|| workspace.read_file("bin/queue").is_empty()));

    fs::remove_file(workspace.resolve_path("bin/hold")).unwrap();
    assert_eq!(
        workspace.run_json(&command)["digest"],
        workspace.run_json(RUN)["digest"]
    );
    assert_eq!(workspace.read_file("bin/arrays"), "1-4\n2-2\n");
}

#[test]
fn reports_missing_slurm() {
    let mut workspace = TestWorkspace::new();
    workspace.environment.push(("PATH", String::new()));
    assert_contains_all(
        &workspace.expect_failure(&format!("{RUN} --on slurm")),
        &["squeue was not found", "--shard"],
    );
}
