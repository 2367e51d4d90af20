//! Arguments, variables and directories that are not UTF-8.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, process::Command};

use super::*;

fn get_latin1_name() -> &'static OsStr {
    OsStr::from_bytes(b"caf\xe9")
}

#[track_caller]
fn assert_rejected(command: &mut Command, subject: &str) {
    let output = command.arg("--json").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert_contains_all(&stderr, &[subject, "not valid UTF-8"]);
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["ok"],
        false
    );
}

#[test]
fn rejects_non_utf8_arguments_and_variables() {
    let workspace = TestWorkspace::new();
    let path = workspace.resolve_path("").join(get_latin1_name());
    for variable in ["ADAM_HOME", "ADAM_LLM_URL", "HOME"] {
        assert_rejected(
            workspace.build_command("doctor").env(variable, &path),
            variable,
        );
    }
    assert_rejected(workspace.build_command("backup").arg(&path), "argument 2");
    assert_rejected(workspace.build_command("mcp").arg(&path), "argument 2");
    assert!(!path.exists());

    let mut unrelated = workspace.build_command(RUN);
    unrelated.env(get_latin1_name(), &path);
    assert!(unrelated.output().unwrap().status.success());
}

/// Other systems refuse to create such a directory.
#[cfg(target_os = "linux")]
#[test]
fn rejects_non_utf8_working_and_workspace_directories() {
    let workspace = TestWorkspace::new();
    let directory = workspace.resolve_path("").join(get_latin1_name());
    fs::create_dir(&directory).unwrap();
    assert_rejected(
        workspace.build_command("runs").current_dir(&directory),
        "working directory",
    );
    std::os::unix::fs::symlink(&directory, &workspace.home).unwrap();
    assert_rejected(&mut workspace.build_command("runs"), "workspace's path");
}
