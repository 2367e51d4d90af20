//! `kill -9` of clients and of the daemon, at seeded random times, during five concurrent kinds of
//! write.

use std::{
    os::unix::process::ExitStatusExt,
    process::Stdio,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use adam_app::services::conversation::{get_current_conversation, load_turns, record_turn};
use fastrand::Rng;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::*;

/// The minimum number of client kills, and also of daemon kills.
const KILL_COUNT: u32 = 100;

struct KillTestState {
    workspace: TestWorkspace,
    client_kill_count: AtomicU32,
    daemon_kill_count: AtomicU32,
    /// The number of completed requests, from which `kill_daemons` infers that a daemon is serving.
    response_count: AtomicU32,
    panic_count: AtomicU32,
}

/// Repeats one kind of write.
struct WorkloadWriter<'a> {
    state: &'a KillTestState,
    rng: Rng,
    /// The duration of the last command that was not killed.
    last_duration: Duration,
}

/// Stops the test when a thread panics; otherwise the other threads would wait for it.
impl Drop for WorkloadWriter<'_> {
    fn drop(&mut self) {
        self.state
            .panic_count
            .fetch_add(thread::panicking().into(), Relaxed);
    }
}

impl WorkloadWriter<'_> {
    /// Runs a command, killing it with probability 0.5, and returns its JSON output if it printed
    /// any. A command that is not killed must succeed, even if the daemon is killed.
    fn run_with_random_kill(&mut self, arguments: &str) -> Option<Value> {
        let mut command = self
            .state
            .workspace
            .build_command(&format!("{arguments} --json"));
        let start_time = Instant::now();
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let should_kill = self.rng.bool();
        let delay_fraction = self.rng.f64();
        if should_kill {
            thread::sleep(self.last_duration.mul_f64(delay_fraction));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        if output.status.signal().is_some() {
            self.state.client_kill_count.fetch_add(1, Relaxed);
        } else {
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "adam {arguments}: {stderr}");
            self.last_duration = start_time.elapsed();
            self.state.response_count.fetch_add(1, Relaxed);
        }
        serde_json::from_slice(&output.stdout).ok()
    }
}

impl KillTestState {
    fn is_running(&self) -> bool {
        let min_kill_count = self
            .client_kill_count
            .load(Relaxed)
            .min(self.daemon_kill_count.load(Relaxed));
        min_kill_count < KILL_COUNT && self.panic_count.load(Relaxed) == 0
    }

    /// Repeats `write` until the test ends, and returns the acknowledged writes, of which there is
    /// at least one.
    fn repeat_write(
        &self,
        seed: u64,
        write: impl Fn(&mut WorkloadWriter, usize) -> Option<Value>,
    ) -> Vec<Value> {
        let mut writer = WorkloadWriter {
            state: self,
            rng: Rng::with_seed(seed),
            last_duration: Duration::from_millis(50),
        };
        let mut acknowledged = Vec::new();
        for round in 0.. {
            if !self.is_running() && !acknowledged.is_empty() {
                break;
            }
            acknowledged.extend(write(&mut writer, round));
        }
        acknowledged
    }

    /// Kills two daemons in three while they serve requests, and the third while it opens the
    /// database.
    fn kill_daemons(&self) {
        let mut rng = Rng::with_seed(9);
        let mut last_pid = None;
        while self.is_running() {
            let response_count = self.response_count.load(Relaxed);
            let is_early = self.daemon_kill_count.load(Relaxed) % 3 == 2;
            let is_due = || {
                self.workspace
                    .read_daemon_pid()
                    .is_some_and(|daemon| Some(daemon) != last_pid)
                    && (is_early || self.response_count.load(Relaxed) > response_count)
            };
            while self.is_running() && !is_due() {
                thread::sleep(Duration::from_micros(200));
            }
            thread::sleep(Duration::from_micros(
                rng.u64(..if is_early { 8000 } else { 30_000 }),
            ));
            last_pid = self.workspace.read_daemon_pid();
            if last_pid.is_some_and(|daemon| kill_process(daemon, Signal::KILL).is_ok()) {
                self.daemon_kill_count.fetch_add(1, Relaxed);
            }
        }
    }
}

fn write_run(writer: &mut WorkloadWriter, round: usize) -> Option<Value> {
    Some(writer.run_with_random_kill(&format!("{RUN} --seed {round}"))?["runId"].take())
}

fn write_token(writer: &mut WorkloadWriter, round: usize) -> Option<Value> {
    Some(
        writer.run_with_random_kill(&format!("token create t{round} --role viewer"))?["name"]
            .take(),
    )
}

/// Returns the proposal's ID, and whether its approval was acknowledged too.
fn write_proposal(writer: &mut WorkloadWriter, round: usize) -> Option<Value> {
    let document = build_proposal(&format!("Number{round}Agent")).to_string();
    writer.state.workspace.write_file("proposal.json", document);
    let id = writer.run_with_random_kill("proposals submit proposal.json")?["proposalID"].take();
    let approval = writer.run_with_random_kill(&format!("proposals approve {id}"));
    Some(json!([id, approval.is_some()]))
}

/// Returns the draft's version number and the impact that it sets.
fn write_graph_edit(writer: &mut WorkloadWriter, round: usize) -> Option<Value> {
    let impact = format!("-0.{round}17");
    let draft = writer.run_with_random_kill(&format!(
        "kg link Oil Airlines --impact {impact} --model pair"
    ))?;
    Some(json!([draft["draft"], impact]))
}

/// Records a turn as the chat does, but in this process, so only the daemon can be killed.
fn write_conversation_turn(writer: &mut WorkloadWriter, round: usize) -> Option<Value> {
    let engine = writer.state.workspace.open_engine();
    let message = format!("message {round}");
    let conversation = get_current_conversation(&engine).unwrap();
    // Some turns are large enough for sled to store them as separate blob files.
    let padding = " ".repeat(if round % 25 == 7 { 150_000 } else { 0 });
    record_turn(
        &engine,
        conversation.as_ref(),
        &ConversationTurn::User(message.clone() + &padding),
    )
    .unwrap();
    thread::sleep(Duration::from_millis(writer.rng.u64(..20)));
    Some(json!(message))
}

#[test]
fn preserves_acknowledged_writes_across_200_kills() {
    let state = &KillTestState {
        workspace: TestWorkspace::new(),
        client_kill_count: 0.into(),
        daemon_kill_count: 0.into(),
        response_count: 0.into(),
        panic_count: 0.into(),
    };
    let workspace = &state.workspace;
    workspace.run_text("kg import w.ttl --name pair");
    let [runs, tokens, proposals, edits, turns] = thread::scope(|scope| {
        scope.spawn(|| state.kill_daemons());
        [
            (1, write_run as fn(&mut WorkloadWriter, usize) -> _),
            (2, write_token),
            (3, write_proposal),
            (4, write_graph_edit),
            (5, write_conversation_turn),
        ]
        .map(|(seed, write)| scope.spawn(move || state.repeat_write(seed, write)))
        .map(|writer| writer.join().unwrap())
    });
    workspace.open_store().stop_daemon().unwrap();

    let assert_listed_once = |acknowledged: &[Value], listed: Vec<String>| {
        for item in acknowledged {
            assert_eq!(
                listed.iter().filter(|entry| item == *entry).count(),
                1,
                "{item}"
            );
        }
    };
    assert_listed_once(&runs, workspace.collect_field("runs", "runId"));
    assert_listed_once(&tokens, workspace.collect_field("token list", "name"));
    let list_subjects = |action| {
        workspace.collect_field(&format!("audit --limit 1000 --action {action}"), "subject")
    };
    assert_eq!(
        list_subjects("token.created").len(),
        workspace.collect_field("token list", "name").len()
    );
    for proposal in &proposals {
        let id = std::slice::from_ref(&proposal[0]);
        assert_listed_once(id, list_subjects("proposal.submitted"));
        if proposal[1] == true {
            assert_listed_once(id, list_subjects("proposal.approved"));
            assert_ne!(
                workspace.get_proposal_status(id[0].as_str().unwrap()),
                "pending_review"
            );
        }
    }
    let history = workspace.run_json("kg history --model pair");
    for edit in &edits {
        let hash = &history["versions"][edit[0].as_u64().unwrap() as usize - 1]["hash"];
        let turtle = workspace.read_file(&format!("home/versions/{}.ttl", hash.as_str().unwrap()));
        assert_contains_all(&turtle, &[edit[1].as_str().unwrap()]);
    }
    let engine = workspace.open_engine();
    let stored = load_turns(
        &engine,
        &get_current_conversation(&engine).unwrap().unwrap(),
    );
    let get_user_text =
        |turn: &ConversationTurn| json!(json!(turn)["user"].as_str().unwrap().trim());
    assert_eq!(
        Vec::from_iter(stored.unwrap().iter().map(get_user_text)),
        turns
    );
    workspace.run_text("audit verify");
    workspace.run_text("doctor");
}
