//! Calls one function of an agent. The embedded interpreter and containers use the same line
//! protocol: the parent sends a [`ChildRequest`] and the input, and the child sends
//! [`ChildMessage`]s until one is a result.

use std::{path::Path, time::Duration};

use adam_core::{error::Error, limits, progress::Progress};
use adam_storage::workspace::Config;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    child::{self, ChildExit, ChildProcess, ReadOutcome},
    container::{ContainerClient, ContainerRun},
};

const BYTES_PER_MB: u64 = 1 << 20;
// The configured limits grow with the input, so that a reader can parse a large file. The rates are
// heuristics.
const INPUT_BYTES_PER_EXTRA_SECOND: u64 = BYTES_PER_MB;
const MEMORY_PER_INPUT_BYTE: u64 = 50;

/// Python source that defines the host calls available to an agent; appended to the agent's code.
pub(super) const HARNESS: &str = include_str!("../../python/harness.py");

pub struct Sandbox<'a> {
    /// The `adam` binary.
    pub program: &'a Path,
    pub config: &'a Config,
}

/// The agent's code: source for the embedded interpreter, or a container image.
#[derive(Clone, Copy, Debug)]
pub enum CodeLocation<'a> {
    Embedded(&'a str),
    Image(&'a str),
}

/// Handles an agent's host calls. An error is raised in the agent's code as a `RuntimeError`.
pub trait SandboxHost {
    fn handle_request(&mut self, request: &str, arguments: &[Value]) -> Result<Value, String>;
}

/// The reason that a call produced no output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentCallError {
    /// The agent raised `ValueError`, which signals invalid input.
    #[error("it refused its input: {0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
    /// A secret, data source or API was unavailable.
    #[error("{0}")]
    DependencyFailed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct ChildRequest {
    /// Empty for an image, which contains its code.
    pub code: String,
    /// If `None`, the code is only parsed and its functions are listed.
    pub function: Option<String>,
    pub seconds: u64,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChildMessage {
    Ask(String, Vec<Value>),
    Return(Value),
    Refuse(String),
    Fail(String),
}

/// A top-level function of an agent's code.
#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionSignature {
    pub name: String,
    pub parameters: usize,
    pub is_typed: bool,
}

struct DenyAllHost;

impl SandboxHost for DenyAllHost {
    fn handle_request(&mut self, request: &str, _: &[Value]) -> Result<Value, String> {
        Err(format!("`{request}` is not available here"))
    }
}

impl Sandbox<'_> {
    pub fn get_container_client(&self) -> ContainerClient<'_> {
        ContainerClient::new(self.config)
    }

    /// Lists the functions in `code` without running it. The inner error is a syntax error.
    pub fn list_functions(
        &self,
        code: &str,
        progress: &dyn Progress,
    ) -> Result<Result<Vec<FunctionSignature>, AgentCallError>, Error> {
        let output = self.run_child(
            CodeLocation::Embedded(code),
            None,
            String::new(),
            &mut DenyAllHost,
            progress,
        )?;
        Ok(output.map(|list| serde_json::from_value(list).unwrap_or_default()))
    }

    /// Calls `function` with every host call denied.
    pub fn call_without_access(
        &self,
        location: CodeLocation,
        function: &str,
        input: &Value,
        progress: &dyn Progress,
    ) -> Result<Result<Value, AgentCallError>, Error> {
        self.call_function(location, function, input, &mut DenyAllHost, progress)
    }

    /// Calls `function`. The outer error is a sandbox failure; the inner error is the agent's.
    pub fn call_function(
        &self,
        location: CodeLocation,
        function: &str,
        input: &Value,
        host: &mut dyn SandboxHost,
        progress: &dyn Progress,
    ) -> Result<Result<Value, AgentCallError>, Error> {
        let input = input.to_string();
        limits::AGENT_INPUT_BYTES.check_amount(input.len() as u64)?;
        self.run_child(location, Some(function), input, host, progress)
    }

    fn run_child(
        &self,
        location: CodeLocation,
        function: Option<&str>,
        input: String,
        host: &mut dyn SandboxHost,
        progress: &dyn Progress,
    ) -> Result<Result<Value, AgentCallError>, Error> {
        let settings = &self.config.agents;
        let container_client = self.get_container_client();
        let seconds =
            u64::from(settings.seconds) + input.len() as u64 / INPUT_BYTES_PER_EXTRA_SECOND;
        let bytes = u64::from(settings.memory_mb) * BYTES_PER_MB
            + MEMORY_PER_INPUT_BYTE * input.len() as u64;
        let (command, code, mut container) = match location {
            CodeLocation::Embedded(code) => (
                child::build_subcommand(self.program, &["python"]),
                code,
                None,
            ),
            CodeLocation::Image(image) => {
                let ContainerRun { command, guard } = container_client.prepare_run(image, bytes);
                (command, "", Some(guard))
            }
        };
        let program = command.get_program().display().to_string();
        let mut child = ChildProcess::spawn_process(command, limits::AGENT_OUTPUT_BYTES.max)
            .map_err(|cause| Error::from_cause(format!("{program} could not be started"), cause))?;
        child.send_line(
            json!(ChildRequest {
                code: code.to_owned(),
                function: function.map(str::to_owned),
                seconds,
                bytes
            })
            .to_string(),
        );
        child.send_line(input);
        /// Generous heuristic bound, because starting a container may pull its image.
        const CONTAINER_START_TIMEOUT_SECONDS: u64 = 300;
        // Wait for the container's ready line, so that startup does not count against the agent's
        // timeout.
        if container.is_some()
            && !matches!(
                child.receive_line(
                    &mut Duration::from_secs(CONTAINER_START_TIMEOUT_SECONDS),
                    progress
                )?,
                ReadOutcome::Line(_)
            )
        {
            return Err(Error::from_cause(
                format!("{program} could not run the agent"),
                child
                    .wait_for_exit()
                    .map(|exit| exit.stderr)
                    .unwrap_or_default(),
            ));
        }
        let mut remaining_time = Duration::from_secs(seconds);
        let format_memory_error = || {
            format!(
                "it exceeded its limit of {} MB of memory",
                bytes / BYTES_PER_MB
            )
        };
        for _ in 0..=limits::AGENT_REQUESTS.max {
            let message = match child.receive_line(&mut remaining_time, progress)? {
                ReadOutcome::Line(line) => serde_json::from_slice(&line).unwrap_or_else(|cause| {
                    ChildMessage::Fail(format!("its output is not JSON: {cause}"))
                }),
                ReadOutcome::TimedOut => {
                    ChildMessage::Fail(format!("it exceeded its time limit of {seconds} s"))
                }
                ReadOutcome::TooLong => ChildMessage::Fail(format!(
                    "its output is {}",
                    limits::AGENT_OUTPUT_BYTES.build_exceeded_error().message
                )),
                ReadOutcome::Closed => ChildMessage::Fail(
                    describe_exit(&mut child).unwrap_or_else(format_memory_error),
                ),
            };
            return Ok(match message {
                ChildMessage::Ask(request, arguments) => {
                    child.send_line(json!(host.handle_request(&request, &arguments)).to_string());
                    continue;
                }
                ChildMessage::Return(output) => {
                    container
                        .take()
                        .into_iter()
                        .for_each(|container| container.wait_for_removal(&mut child));
                    Ok(output)
                }
                ChildMessage::Refuse(reason) => Err(AgentCallError::Refused(reason)),
                ChildMessage::Fail(reason) if reason.starts_with("MemoryError") => {
                    Err(AgentCallError::Failed(format_memory_error()))
                }
                ChildMessage::Fail(reason) => Err(AgentCallError::Failed(reason)),
            });
        }
        Ok(Err(AgentCallError::Failed(format!(
            "it went {}",
            limits::AGENT_REQUESTS.build_exceeded_error().message
        ))))
    }
}

/// Describes why `child` exited without a result. Returns `None` if it ran out of memory.
fn describe_exit(child: &mut ChildProcess) -> Option<String> {
    /// The exit code with which a container client reports SIGKILL.
    const SIGKILL_EXIT_CODE: i32 = 128 + 9;
    let exit = child.wait_for_exit();
    if let Some(ChildExit { status, stderr }) = &exit {
        if stderr.contains("memory allocation") || status.code() == Some(SIGKILL_EXIT_CODE) {
            return None;
        }
        if stderr.contains("overflowed its stack") {
            return Some("it exceeded the limit on nesting and overflowed its stack".to_owned());
        }
    }
    let status = exit.map(|exit| exit.status.to_string()).unwrap_or_default();
    Some(format!("it exited without a result ({status})"))
}
