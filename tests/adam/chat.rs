//! The chat on a real pseudo-terminal.

mod terminal;

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
};

use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, WaitOptions, kill_process, waitpid},
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};

use crate::{harness::*, mock_server::*, proposal::*};

struct ChatSession {
    child: Child,
    /// The test's end of the pseudo-terminal. Dropping it simulates a hangup.
    pty_master: Option<File>,
    /// The child's end, used to inspect the terminal mode that it leaves.
    pty_slave: File,
    emulator: vt100::Parser,
}

impl ChatSession {
    fn open_session(workspace: &TestWorkspace, environment: &[(&str, &str)]) -> Self {
        let mut chat = Self::spawn_on_pty(
            workspace
                .build_command("")
                .envs(environment.iter().copied()),
        );
        chat.expect_text("? help");
        chat
    }

    fn spawn_on_pty(command: &mut Command) -> Self {
        let pty_master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&pty_master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&pty_master)
            .and_then(|()| pty::unlockpt(&pty_master))
            .unwrap();
        let name = pty::ptsname(&pty_master, Vec::new()).unwrap();
        let pty_slave = File::from(
            rustix::fs::open(
                name,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )
            .unwrap(),
        );
        termios::tcsetwinsize(
            &pty_slave,
            Winsize {
                ws_row: 24,
                ws_col: 80,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        rustix::fs::fcntl_setfl(&pty_master, OFlags::NONBLOCK).unwrap();
        let clone_slave = || pty_slave.try_clone().unwrap();
        let child = command
            .stdin(clone_slave())
            .stdout(clone_slave())
            .stderr(clone_slave())
            .process_group(0)
            .spawn()
            .unwrap();
        Self {
            child,
            pty_master: Some(pty_master.into()),
            pty_slave,
            emulator: vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
        }
    }

    fn send_keys(&mut self, keys: &str) -> &mut Self {
        self.pty_master
            .as_ref()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
        self
    }

    #[track_caller]
    fn wait_for_screen(&mut self, predicate: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let is_satisfied = wait_until(|| {
            let mut bytes = Vec::new();
            // The read fails with `WouldBlock` once all available bytes have been read.
            self.pty_master
                .as_ref()
                .unwrap()
                .read_to_end(&mut bytes)
                .ok();
            self.emulator.process(&bytes);
            predicate(self.emulator.screen())
        });
        assert!(
            is_satisfied,
            "the screen stayed as:\n{}",
            self.emulator.screen().contents()
        );
        self
    }

    #[track_caller]
    fn expect_text(&mut self, text: &str) -> &mut Self {
        self.wait_for_screen(|screen| screen.contents().contains(text))
    }

    #[track_caller]
    fn expect_terminal_restored(&mut self) {
        let no_mouse = vt100::MouseProtocolMode::None;
        self.wait_for_screen(|screen| {
            !screen.alternate_screen()
                && !screen.bracketed_paste()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == no_mouse
        });
        assert!(wait_until(|| termios::tcgetattr(&self.pty_slave)
            .unwrap()
            .local_modes
            .contains(LocalModes::ICANON | LocalModes::ECHO)));
    }

    fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn wait_for_exit(&mut self) -> bool {
        wait_until(|| self.child.try_wait().unwrap().is_some())
    }
}

impl Drop for ChatSession {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[test]
fn runs_sentence_and_resumes_after_restart() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys("run the cyberattack scenario with 200 paths\r")
        .expect_text("stressed")
        .expect_text("░░░")
        .send_keys("\x1b[6~")
        .expect_text("Loss drivers.");
    assert!(chat.send_keys("\x04").wait_for_exit());
    chat.expect_terminal_restored();
    ChatSession::open_session(&workspace, &[])
        .expect_text("Resumed")
        .expect_text("Losses are on")
        .send_keys("\x1b[A")
        .expect_text("› run the cyberattack")
        .send_keys("\x03/new\r")
        .expect_text("list scenarios");
}

#[test]
fn saves_only_current_session_conversation() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys(&format!("/{RUN}\r")).expect_text("stressed");
    let is_stored = || {
        workspace
            .build_command("report conversation 1 first.md")
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(wait_until(is_stored));
    let mut other = ChatSession::open_session(&workspace, &[]);
    other
        .expect_text("Resumed")
        .send_keys("/new\r")
        .expect_text("list scenarios")
        .send_keys("thanks\r")
        .expect_text("You are welcome");
    assert!(other.send_keys("\x04").wait_for_exit());
    chat.send_keys("save this conversation as notes\r")
        .expect_text("Wrote a report");
    let saved = workspace.read_file("notes.md");
    assert_contains_all(
        &saved,
        &[
            "## › /run s.yaml",
            "### Oil doubles",
            "| Carriers | 1.00k |",
            "1 message",
        ],
    );
    assert!(
        !saved.contains("thanks") && !saved.contains("save this"),
        "{saved}"
    );
    workspace.run_text("report conversation 1 other.html");
    assert_contains_all(
        &workspace.read_file("other.html"),
        &["<h2>› thanks</h2>", "You are welcome."],
    );
    assert_contains_all(
        &workspace.expect_input_error("report conversation 3"),
        &["no conversation 3"],
    );
}

#[test]
fn saves_all_text_and_latest_charts_of_long_conversation() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    for seed in 1..=32 {
        chat.send_keys(&format!("/{RUN} --seed {seed}\r"))
            .expect_text(&format!("seed {seed} · run"));
    }
    for (arguments, chart_count) in [("short.html", 30), ("whole.html --full", 32)] {
        let file = arguments.split(' ').next().unwrap();
        chat.send_keys(&format!("/report conversation {arguments}\r"));
        assert!(wait_until(|| workspace.resolve_path(file).exists()));
        let page = workspace.read_file(file);
        assert_eq!(page.matches("<figure").count(), chart_count);
        assert_eq!(page.matches("Loss drivers.").count(), 32);
        assert_eq!(page.matches("A chart is omitted").count(), 32 - chart_count);
    }
}

#[test]
fn continues_conversation_after_error_or_cancel() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys("/run pandemic --paths 1e12\r")
        .expect_text("over the limit of 100,000,000 paths");
    chat.send_keys("/run pandemic --paths 5e7\r")
        .expect_text("Simulating")
        .send_keys("typed meanwhile")
        .expect_text("› typed meanwhile");
    chat.send_keys("\x1b")
        .expect_text("Cancelled.")
        .send_keys("\x03/runs\r")
        .expect_text("no runs yet");
}

#[test]
fn completes_run_ids_of_other_processes_after_daemon_kill() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    workspace.run_text("runs");
    kill_process(workspace.read_daemon_pid().unwrap(), Signal::KILL).unwrap();
    let run = workspace.run_json(RUN)["runId"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(wait_until(|| chat
        .send_keys("\x15/show ")
        .expect_text("The newest run")
        .emulator
        .screen()
        .contents()
        .contains(&run)));
}

#[test]
fn restores_terminal_on_sigterm_and_ctrl_z() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    // A child that is stopped between its fork and its exec blocks the parent's stop.
    assert!(wait_until(|| workspace.read_daemon_pid().is_some()));
    chat.send_keys("\x1a").expect_terminal_restored();
    assert!(
        waitpid(Some(Pid::from_child(&chat.child)), WaitOptions::UNTRACED)
            .unwrap()
            .unwrap()
            .1
            .stopped()
    );
    chat.send_signal(Signal::CONT);
    chat.wait_for_screen(|screen| screen.alternate_screen() && screen.bracketed_paste())
        .expect_text("? help")
        .send_signal(Signal::TERM);
    assert!(chat.wait_for_exit());
    chat.expect_terminal_restored();
}

#[test]
fn exits_on_terminal_hangup() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.pty_master = None;
    assert!(chat.wait_for_exit());
}

#[test]
fn honors_no_color_and_keeps_selection_visible() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[("NO_COLOR", "1")]);
    let screen = chat
        .send_keys("/ch")
        .expect_text("› /check")
        .expect_text("Tab completes")
        .emulator
        .screen();
    let iter_cells =
        || (0..24).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)));
    assert!(iter_cells().all(|cell| cell.fgcolor() == vt100::Color::Default));
    assert_contains_all(
        &iter_cells()
            .filter(|cell| cell.inverse())
            .map(|cell| cell.contents())
            .collect::<String>(),
        &["/check"],
    );
}

#[test]
fn applies_explorer_edit_to_chat_runs_only() {
    let workspace = TestWorkspace::new();
    workspace.run_text("kg import w.ttl --name air");
    let run = "run s.yaml --world air --portfolio p.csv";
    let before = workspace.run_json(run)["digest"].clone();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys("/explore airlines --model air\r")
        .expect_text("Oil holds down Airlines");
    chat.send_keys("e")
        .expect_text("--weight -1.00")
        .send_keys("1")
        .expect_text("-1.001")
        .send_keys("\r")
        .expect_text("draft 2");
    chat.send_keys("\x1b")
        .expect_text("? help")
        .send_keys(&format!("/{run}\r"))
        .expect_text("Oil doubles");
    assert_contains_all(
        workspace.run_json("show last")["world"].as_str().unwrap(),
        &["version 2"],
    );
    assert_eq!(workspace.run_json(run)["digest"], before);
}

#[test]
fn streams_verified_sentences_and_keeps_them_on_cancel() {
    let words = "Here is a thought. The Nikkei fell 12%. And more ".split_inclusive(' ');
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::from_chunks(
        words.map(|word| build_delta_chunk(serde_json::json!({ "content": word }))),
    )
    .with_stall()]);
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.expect_text("local model at 127.0.0.1")
        .send_keys("ponder the weather awhile\r")
        .expect_text("Here is a thought.")
        .expect_text("is writing");
    chat.send_keys("\x1b")
        .expect_text("Cancelled")
        .expect_text("Here is a thought.");
    assert!(!chat.emulator.screen().contents().contains("Nikkei"));
}

#[test]
fn shows_cancellable_retry_delay() {
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::from_status(
        503,
        "retry-after: 25\r\n",
        serde_json::json!({}),
    )]);
    ChatSession::open_session(&workspace, &[])
        .send_keys("ponder the weather awhile\r")
        .expect_text("trying again in 25 s")
        .send_keys("\x1b")
        .expect_text("Cancelled");
}

#[test]
fn loads_unsupported_file_after_reader_approval_in_pane() {
    let workspace = TestWorkspace::new();
    workspace.write_file("ports.geojson", PORTS);
    workspace.write_file(
        "wells.geojson",
        PORTS.replace("teu", "barrels").replace("port", "field"),
    );
    let mut chat = ChatSession::open_session(&workspace, &[]);
    (0..3).for_each(|_| _ = workspace.expect_input_error("data show ports.geojson"));
    chat.expect_text("1 to review")
        .send_keys("/review\r")
        .expect_text("readGeoJson(text: string)");
    chat.send_keys("\ry\ra\r")
        .expect_text("Type approve")
        .send_keys("yes\r\t")
        .expect_text("ports.geojson");
    assert_eq!(
        workspace.get_proposal_status(&workspace.get_single_proposal_id()),
        "pending_review"
    );
    chat.send_keys("\x7f\x7f\x7fapprove\r")
        .expect_text("GeoJsonReaderAgent is deployed")
        .expect_text("Attempt 1 passed");
    chat.send_keys("q")
        .expect_text("? help · / commands")
        .send_keys("/data show ports.geojson\r")
        .expect_text("teu");
    assert_eq!(
        workspace.run_json("data show wells.geojson")["columns"][0]["name"],
        "barrels"
    );
}

#[test]
fn refreshes_review_pane_and_discards_stale_decision() {
    let workspace = TestWorkspace::new();
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys("/review\r")
        .expect_text("Nothing awaits review");
    let mut privileged_proposal = build_proposal("FirstAgent");
    privileged_proposal["dataRequirements"] = serde_json::json!([{ "sourceName": "s", "dataType": "CSV", "accessCredentialsSecretName": "k" }]);
    let first = workspace.submit_proposal(&privileged_proposal);
    let second = workspace.submit_proposal(&build_proposal("SecondAgent"));
    chat.expect_text("2 to decide")
        .expect_text("It is given the secret k")
        .send_keys("aappro")
        .expect_text("proposal for FirstAgent: appro");
    workspace.run_text(&format!("proposals approve {first}"));
    workspace.write_file("agent.py", CODE);
    workspace.run_text(&format!("proposals code {first} agent.py"));
    chat.expect_text("2 * request")
        .expect_text("This changed while you were deciding")
        .send_keys("ve\r\x03\x1b[B")
        .expect_text("› SecondAgent")
        .expect_text("(SecondAgent)");
    chat.send_keys("r\rtoo narrow\r")
        .expect_text("SecondAgent is rejected");
    assert_eq!(
        (
            workspace.get_proposal_status(&first),
            workspace.run_json(&format!("proposals show {second}"))["reason"].take()
        ),
        ("pending_code_review".into(), "too narrow".into())
    );
}

#[test]
fn hands_terminal_to_draft_editor() {
    let (workspace, _server) = TestWorkspace::with_mock_llm([MockResponse::from_text(
        &SCENARIO.replace("variable: Oil", "variable: oil"),
    )]);
    workspace.write_file(
        "edit.sh",
        "echo 'New name?'; read name; sed -i.old \"s/Oil doubles/$name/\" \"$1\"",
    );
    let mut chat = ChatSession::open_session(&workspace, &[("VISUAL", "sh edit.sh")]);
    chat.send_keys("/draft an embargo\r")
        .expect_text("Draft: Oil doubles")
        .send_keys("edit\r")
        .expect_text("New name?")
        .send_keys("Strait closed\r")
        .expect_text("Draft: Strait closed")
        .expect_text("? help");
    chat.send_keys("/draft --accept strait\r");
    assert!(wait_until(|| workspace
        .home
        .join("scenarios/strait.yaml")
        .exists()));
    assert_contains_all(
        &workspace.read_file("home/scenarios/strait.yaml"),
        &["Strait closed"],
    );
}

#[test]
fn shows_retrained_model_in_review_pane() {
    let workspace = TestWorkspace::new();
    workspace.write_file("s.yaml", SCENARIO.replace("2026-01-11", "2026-03-11"));
    let mut chat = ChatSession::open_session(&workspace, &[]);
    chat.send_keys(&format!("/{RUN} --retrain\r"))
        .expect_text("1 to review")
        .send_keys("/review\r")
        .expect_text("Risk model v2")
        .expect_text("Benchmark (v1)");
    chat.send_keys("aapprove\r")
        .expect_text("approved making v2 the current risk model");
    assert_eq!(
        workspace.collect_field("model list", "status"),
        ["baseline", "current"]
    );
}
