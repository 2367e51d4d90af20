//! Signals that arrive while an output file is being written.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// Sends `signal` once `child` has written to a file in `directory`.
fn send_signal_during_write(child: &Child, directory: &Path, signal: Signal) {
    let is_output = |descriptor: fs::DirEntry| {
        descriptor
            .path()
            .read_link()
            .is_ok_and(|file| file.starts_with(directory))
            && descriptor
                .path()
                .metadata()
                .is_ok_and(|file| file.len() > 0)
    };
    assert!(wait_until(|| {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
        descriptors.flatten().any(is_output)
    }));
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn leaves_no_partial_output_after_signal() {
    let workspace = TestWorkspace::new();
    workspace.run_text(&format!("{RUN} --paths 200000 --keep-paths 0"));
    workspace.write_file("out/paths.csv", "earlier export");
    let sparse = fs::File::create(workspace.home.join("scenarios/large.yaml")).unwrap();
    sparse.set_len(4 << 30).unwrap();
    let directory = workspace.resolve_path("out").canonicalize().unwrap();
    let expected = read_files(&directory);
    for arguments in ["export last out/paths.csv --what paths", "backup out/b.tar"] {
        for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
            let mut child = workspace
                .build_command(arguments)
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            send_signal_during_write(&child, &directory, signal);
            assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
            assert!(
                read_files(&directory) == expected,
                "{arguments}, {signal:?}"
            );
        }
    }
}

#[test]
fn ignores_sighup_under_nohup() {
    let workspace = TestWorkspace::new();
    workspace.run_text(&format!("{RUN} --paths 100000 --keep-paths 0"));
    fs::create_dir(workspace.resolve_path("out")).unwrap();
    let directory = workspace.resolve_path("out").canonicalize().unwrap();
    let mut child = Command::new("nohup")
        .args([ADAM, "export", "last", "paths.csv", "--what", "paths"])
        .env("ADAM_HOME", &workspace.home)
        .current_dir(&directory)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    send_signal_during_write(&child, &directory, Signal::HUP);
    assert!(child.wait().unwrap().success());
    assert!(directory.join("paths.csv").exists());
}
