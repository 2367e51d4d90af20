//! Write failures. `tests/shared` tests a disk that is actually full.

use std::{
    os::unix::{
        fs::{PermissionsExt, lchown},
        process::CommandExt,
    },
    process::{Command, Output},
};

use super::*;

fn expect_failure_stderr(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    stderr
}

/// Runs a command with a file size limit of about 8 kB, which any daemon that it starts inherits.
fn run_with_file_size_limit(workspace: &TestWorkspace, arguments: &str) -> Output {
    let script = format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" {arguments}");
    Command::new("sh")
        .args(["-c", &script, ADAM])
        .current_dir(workspace.resolve_path(""))
        .env("ADAM_HOME", &workspace.home)
        .output()
        .unwrap()
}

#[test]
fn reports_write_failure_without_data_loss_or_temporary_files() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("backup b.tar");
    let lake = read_files(&workspace.home.join("lake"));
    let backup = fs::read(workspace.resolve_path("b.tar"));
    let records = workspace.read_records();
    for command in [RUN, "backup b.tar", "restore b.tar"] {
        assert_contains_all(
            &expect_failure_stderr(&run_with_file_size_limit(&workspace, command)),
            &["too large", "ulimit"],
        );
    }
    workspace.open_store().stop_daemon().unwrap();
    let stderr = expect_failure_stderr(&run_with_file_size_limit(
        &workspace,
        "token create ann --role viewer",
    ));
    assert_contains_all(&stderr, &["store", "too large", "ulimit"]);
    assert!(read_files(&workspace.home.join("lake")) == lake);
    assert!(fs::read(workspace.resolve_path("b.tar")).ok() == backup.ok());
    assert_eq!(workspace.read_records(), records);
    workspace.run_text("token create ann --role viewer");
}

#[test]
fn replaces_daemon_after_failed_write() {
    let workspace = TestWorkspace::new();
    let format_create_command = |index| format!("token create t{index} --role viewer");
    let is_failure = |index: &usize| {
        !run_with_file_size_limit(&workspace, &format_create_command(*index))
            .status
            .success()
    };
    let failed_index = (0..100).find(is_failure).unwrap();
    workspace.run_text(&format_create_command(100));
    assert!(failed_index > 0);
    assert_eq!(
        workspace.run_json("audit verify")["entries"],
        failed_index + 1
    );
}

fn visit_paths(path: &Path, visit: &impl Fn(&Path)) {
    visit(path);
    for entry in fs::read_dir(path).into_iter().flatten() {
        visit_paths(&entry.unwrap().path(), visit);
    }
}

#[test]
fn reports_read_only_workspace_and_recovers() {
    const NOBODY: u32 = 65534;
    let workspace = TestWorkspace::new();
    let is_root = rustix::process::geteuid().is_root();
    let run = workspace.run_json(RUN);
    workspace.open_store().stop_daemon().unwrap();
    // Root ignores file modes, and another user may lack access to the build directory.
    let program = if is_root {
        workspace.resolve_path("adam")
    } else {
        ADAM.into()
    };
    if is_root {
        visit_paths(&workspace.resolve_path(""), &|path| {
            lchown(path, Some(NOBODY), None).unwrap()
        });
        fs::hard_link(ADAM, &program)
            .or_else(|_| fs::copy(ADAM, &program).map(drop))
            .unwrap();
    }
    let run_adam = |arguments: &str| {
        let mut command = Command::new(&program);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let command = command
            .args(arguments.split(' '))
            .env("ADAM_HOME", &workspace.home);
        command
            .current_dir(workspace.resolve_path(""))
            .output()
            .unwrap()
    };
    let set_mode = |mode| {
        visit_paths(&workspace.home, &|path| {
            fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap()
        })
    };
    set_mode(0o500);
    let before = read_files(&workspace.home);
    for command in [RUN, "runs", "kg import w.ttl --name pair"] {
        assert_contains_all(
            &expect_failure_stderr(&run_adam(command)),
            &["denied", "Make it writable"],
        );
    }
    assert!(run_adam("check s.yaml --world w.ttl").status.success());
    assert!(read_files(&workspace.home) == before);
    set_mode(0o700);
    let listed: Value = serde_json::from_slice(&run_adam("runs --json").stdout).unwrap();
    assert_eq!(listed[0]["runId"], run["runId"]);
}
