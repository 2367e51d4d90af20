use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

pub const WORLD: &str =
    ":m a acps:CausalModel ; rdfs:label 'Two prices' ; acps:includesVariable :Oil, :Airlines .
:Oil wsm:scale wsm:Log ; wsm:initialValue 50 ; wsm:volatility 0.3 ; wsm:alias 'crude' .
:Airlines wsm:scale wsm:Log ; wsm:initialValue 200 .
<< :Airlines acps:inhibits :Oil >> wsm:impact -1 .
";

pub const SCENARIO: &str = "schemaVersion: bssds/1.0
scenarioMetadata: { name: Oil doubles }
globalParameters:
  simulationStartDate: 2026-01-01
  simulationEndDate: 2026-01-11
  timestep: 1D
  monteCarloRuns: 50
timeline:
  - eventID: Embargo
    trigger: { onDate: 2026-01-03 }
    duration: 2D
    eventDefinition:
      shockParameters:
        - variable: Oil
          shockFunction: { absolute_value: 100 }
";

/// Runs `SCENARIO` on a position of 1,000 in airlines, whose price halves.
pub const RUN: &str = "run s.yaml --world w.ttl --portfolio p.csv";

/// A temporary directory with a small world, scenario and portfolio, and an `ADAM_HOME` inside it.
pub struct TestWorkspace {
    directory: TempDir,
    pub home: PathBuf,
    /// Environment variables set for every command.
    pub environment: Vec<(&'static str, String)>,
}

impl TestWorkspace {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let workspace = Self {
            home: directory.path().join("home"),
            directory,
            environment: Vec::new(),
        };
        workspace.write_file("w.ttl", WORLD);
        workspace.write_file("s.yaml", SCENARIO);
        workspace.write_file("p.csv", "name,variable,value\nCarriers,Airlines,1000\n");
        workspace
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(name), contents).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_adam"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.directory.path())
            .env("ADAM_HOME", &self.home)
            .env_remove("NO_COLOR")
            .env_remove("ADAM_LLM_URL")
            .envs(self.environment.iter().cloned());
        command
    }

    #[track_caller]
    pub fn run_text(&self, arguments: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.build_command(arguments).output().unwrap();
        assert!(
            status.success(),
            "adam {arguments}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn run_json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run_text(&format!("{arguments} --json"))).unwrap()
    }

    /// Returns the exit status and JSON output of a command that may exit with a non-zero status.
    pub fn run_with_status(&self, arguments: &str) -> (i32, Value) {
        let output = self
            .build_command(&format!("{arguments} --json"))
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            serde_json::from_slice(&output.stdout).unwrap(),
        )
    }

    /// Asserts that the command rejects its input (exit status 2, empty stdout), and returns
    /// stderr.
    #[track_caller]
    pub fn expect_input_error(&self, arguments: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.build_command(arguments).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!(
            (status.code(), stdout.len()),
            (Some(2), 0),
            "adam {arguments}: {stderr}"
        );
        stderr
    }

    /// Asserts that the command fails for a reason other than its input (exit status 1), and
    /// returns stderr.
    #[track_caller]
    pub fn expect_failure(&self, arguments: &str) -> String {
        let Output { status, stderr, .. } = self.build_command(arguments).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!(status.code(), Some(1), "adam {arguments}: {stderr}");
        stderr
    }

    pub fn read_daemon_pid(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(
            fs::read_to_string(self.home.join("store/keeper.lock"))
                .ok()?
                .trim()
                .parse()
                .ok()?,
        )
    }
}

/// Polls `condition` until it holds, and returns false on timeout. The 60 s timeout allows for a
/// loaded machine.
pub fn wait_until(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(60);
    while Instant::now() < deadline {
        if condition() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    false
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64, tolerance: f64) {
    assert!(
        (actual.as_f64().unwrap() - expected).abs() <= tolerance,
        "found {actual}, expected {expected}"
    );
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "{substring:?} is not in:\n{text}");
    }
}
