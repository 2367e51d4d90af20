//! The tests that every agent's code must pass, regardless of its author. They verify that the code
//! conforms to its schemas and is not a stub. Output correctness can be verified only for readers.

mod cases;
mod validation;

use adam_core::{error::Error, media::MediaFormat, progress::Progress};
use adam_governance::proposal::{
    AgentCapability, Proposal,
    gap::RequiredCapability,
    lifecycle::{AgentTestOutcome, AgentTestResult},
    schema::SchemaValidator,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    cases::AgentTestCase,
    validation::{matches_expected, validate_agent_output},
};
use super::templates;
use crate::sandbox::{AgentCallError, CodeLocation, Sandbox, SandboxHost};

const MAX_DETAIL_CHARS: usize = 400;
/// Each event starts a sandbox process, so this heuristic bounds the duration of a test run.
const MAX_TESTED_EVENTS: usize = 20;

/// An input on which Adam failed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct InputSample {
    pub name: String,
    pub capability: String,
    pub input: Value,
    /// The right output, if a user gave it.
    pub expected: Option<Value>,
    /// Whether the language model may be shown it.
    #[serde(default)]
    pub can_send: bool,
}

impl InputSample {
    /// Returns whether `test_result` may be for this sample, in which case its detail may quote the
    /// sample.
    pub fn is_input_of(&self, test_result: &AgentTestResult) -> bool {
        test_result.name == format_test_name(&self.capability, &self.name)
    }
}

fn format_test_name(function: &str, label: &str) -> String {
    format!("{function} on {label}")
}

pub struct AgentTestSuite<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub proposal: &'a Proposal,
    pub samples: &'a [InputSample],
    pub progress: &'a dyn Progress,
}

pub struct SignatureCheck {
    pub test_result: AgentTestResult,
    /// Whether the code defines the optional function `examples`.
    pub has_examples: bool,
}

struct TestCaseRun {
    test_result: AgentTestResult,
    /// The function's output, if it returned one.
    output: Option<Value>,
}

fn build_test_result(
    name: impl Into<String>,
    outcome: AgentTestOutcome,
    detail: impl AsRef<str>,
) -> AgentTestResult {
    AgentTestResult {
        name: name.into(),
        outcome,
        detail: detail.as_ref().chars().take(MAX_DETAIL_CHARS).collect(),
    }
}

/// A host that grants no access and records whether the code requested access that its proposal
/// declares.
struct MockHost<'a> {
    proposal: &'a Proposal,
    requested_access: bool,
    /// The first request for something that the proposal does not declare.
    undeclared_request: Option<String>,
}

impl SandboxHost for MockHost<'_> {
    fn handle_request(&mut self, request: &str, arguments: &[Value]) -> Result<Value, String> {
        self.proposal
            .authorize_request(request, arguments)
            .inspect_err(|reason| _ = self.undeclared_request.get_or_insert(reason.clone()))?;
        self.requested_access |= request != "emit";
        match request {
            "emit" => Ok(Value::Null),
            "secret" => Ok(json!("a stand-in")),
            _ => Err("tests do not grant network or data access".to_owned()),
        }
    }
}

impl AgentTestSuite<'_> {
    /// Checks statically that each required function exists and is annotated.
    pub fn check_signatures(&self, code: &str) -> Result<SignatureCheck, Error> {
        const TEST_NAME: &str = "Defines each function, with types";
        let functions = match self.sandbox.list_functions(code, self.progress)? {
            Ok(functions) => functions,
            Err(reason) => {
                return Ok(SignatureCheck {
                    test_result: build_test_result(
                        TEST_NAME,
                        AgentTestOutcome::Failed,
                        reason.to_string(),
                    ),
                    has_examples: false,
                });
            }
        };
        let event_handler =
            (!self.proposal.collaboration.subscribed_events.is_empty()).then_some("on_event");
        let required_names = self
            .proposal
            .capabilities
            .iter()
            .map(|capability| capability.name.as_str())
            .chain(event_handler);
        let missing = required_names
            .filter(|name| {
                !functions
                    .iter()
                    .any(|function| function.name == *name && function.parameters > 0)
            })
            .map(|name| format!("There is no function `{name}` with a parameter."));
        let untyped = functions
            .iter()
            .filter(|function| !function.is_typed)
            .map(|function| format!("`{}` lacks a type annotation.", function.name));
        let messages: Vec<String> = missing.chain(untyped).collect();
        let outcome = if messages.is_empty() {
            AgentTestOutcome::Passed
        } else {
            AgentTestOutcome::Failed
        };
        Ok(SignatureCheck {
            test_result: build_test_result(TEST_NAME, outcome, messages.join(" ")),
            has_examples: functions.iter().any(|function| function.name == "examples"),
        })
    }

    pub fn run_tests(
        &self,
        location: CodeLocation,
        has_examples: bool,
    ) -> Result<Vec<AgentTestResult>, Error> {
        let mut results = Vec::new();
        for capability in &self.proposal.capabilities {
            results.extend(self.test_capability(location, capability, has_examples)?);
        }
        for event_type in self
            .proposal
            .collaboration
            .subscribed_events
            .iter()
            .take(MAX_TESTED_EVENTS)
        {
            let event = json!({
                "number": 1,
                "eventType": event_type,
                "time": "2026-03-31T09:30:00Z",
                "source": "test",
                "traceId": "",
                "depth": 0,
                "data": {},
            });
            let name = format!("on_event takes {event_type} with no data");
            results.push(
                self.call_with_mock_host(location, "on_event", &event, &name)?
                    .map_or_else(
                        |test_result| test_result,
                        |_| build_test_result(name, AgentTestOutcome::Passed, ""),
                    ),
            );
        }
        Ok(results)
    }

    /// Calls `function` with a `MockHost`. Returns the output, or the test result of a call that
    /// produced none.
    fn call_with_mock_host(
        &self,
        location: CodeLocation,
        function: &str,
        input: &Value,
        name: &str,
    ) -> Result<Result<Value, AgentTestResult>, Error> {
        let mut host = MockHost {
            proposal: self.proposal,
            requested_access: false,
            undeclared_request: None,
        };
        let result =
            self.sandbox
                .call_function(location, function, input, &mut host, self.progress)?;
        Ok(match (result, host.undeclared_request) {
            (_, Some(reason)) => Err(build_test_result(name, AgentTestOutcome::Failed, reason)),
            _ if host.requested_access => Err(build_test_result(
                name,
                AgentTestOutcome::Untested,
                "It requested network, data or secret access, which tests do not grant.",
            )),
            (Ok(output), _) => Ok(output),
            (Err(AgentCallError::Refused(reason)), _) => {
                Err(build_test_result(name, AgentTestOutcome::Refused, reason))
            }
            // The proposal does not specify event payloads, so a missing key is not a failure.
            (Err(AgentCallError::Failed(reason)), _)
                if function == "on_event" && reason.starts_with("KeyError") =>
            {
                Err(build_test_result(name, AgentTestOutcome::Untested, reason))
            }
            (Err(failure), _) => Err(build_test_result(
                name,
                AgentTestOutcome::Failed,
                failure.to_string(),
            )),
        })
    }

    fn test_capability(
        &self,
        location: CodeLocation,
        capability: &AgentCapability,
        has_examples: bool,
    ) -> Result<Vec<AgentTestResult>, Error> {
        let function = &capability.name;
        let validators = capability.build_validators()?;
        let media = match RequiredCapability::from_capability_name(function) {
            Some(RequiredCapability::Reader(media)) => Some(media),
            _ => None,
        };
        let mut results = Vec::new();
        let mut outputs = Vec::new();
        let cases =
            self.collect_test_cases(location, capability, &validators.input, has_examples, media)?;
        for case in &cases {
            let TestCaseRun {
                test_result,
                output,
            } = self.run_test_case(location, function, case, &validators.output, media)?;
            results.push(test_result);
            outputs.extend(output);
            if should_abort(&results) {
                return Ok(results);
            }
        }
        let has_outcome = |outcome| results.iter().any(|result| result.outcome == outcome);
        if !has_outcome(AgentTestOutcome::Untested) && !has_outcome(AgentTestOutcome::Failed) {
            // A reader that refuses a file with no table already depends on its input.
            let must_vary =
                cases.len() > 1 && !(media.is_some() && has_outcome(AgentTestOutcome::Refused));
            results.push(check_not_stub(function, &outputs, must_vary));
        }
        Ok(results)
    }

    fn run_test_case(
        &self,
        location: CodeLocation,
        function: &str,
        case: &AgentTestCase,
        output_validator: &SchemaValidator,
        media: Option<MediaFormat>,
    ) -> Result<TestCaseRun, Error> {
        let name = format_test_name(function, &case.label);
        let reference = match media {
            Some(media) => self.run_reference_reader(media, &case.input)?,
            None => None,
        };
        // A real input may be refused only if the reference reader also fails on it.
        let may_refuse = !case.is_real || matches!(reference, Some(Err(_)));
        let output = match self.call_with_mock_host(location, function, &case.input, &name)? {
            Ok(output) => output,
            Err(refusal) if refusal.outcome == AgentTestOutcome::Refused && !may_refuse => {
                let reason = format!("It refused: {}", refusal.detail);
                return Ok(TestCaseRun {
                    test_result: build_test_result(name, AgentTestOutcome::Failed, reason),
                    output: None,
                });
            }
            Err(test_result) => {
                return Ok(TestCaseRun {
                    test_result,
                    output: None,
                });
            }
        };
        let validation = match &case.expected {
            Some(expected) if !matches_expected(&output, expected) => Err(format!(
                "It returned {output}; the example expects {expected}."
            )),
            _ => {
                let file = media.map(|_| &case.input);
                validate_agent_output(
                    output_validator,
                    file,
                    &output,
                    reference.and_then(Result::ok),
                )
            }
        };
        let test_result = match validation {
            Ok(summary) => build_test_result(name, AgentTestOutcome::Passed, summary),
            Err(reason) => build_test_result(name, AgentTestOutcome::Failed, reason),
        };
        Ok(TestCaseRun {
            test_result,
            output: Some(output),
        })
    }

    /// Runs the built-in reader for `media` on `input`. Returns `None` if there is no such reader.
    fn run_reference_reader(
        &self,
        media: MediaFormat,
        input: &Value,
    ) -> Result<Option<Result<Value, AgentCallError>>, Error> {
        templates::get_reader_source(media)
            .map(|code| {
                self.sandbox.call_without_access(
                    CodeLocation::Embedded(&code),
                    &RequiredCapability::Reader(media).to_capability_name(),
                    input,
                    self.progress,
                )
            })
            .transpose()
    }
}

/// Returns whether the remaining cases should be skipped: the last test exceeded a limit, or the
/// last two failed identically.
fn should_abort(results: &[AgentTestResult]) -> bool {
    let has_failed =
        |test_result: &AgentTestResult| test_result.outcome == AgentTestOutcome::Failed;
    match results {
        [.., previous, last] if has_failed(previous) && previous.detail == last.detail => true,
        [.., last] => has_failed(last) && last.detail.contains("limit"),
        [] => false,
    }
}

fn check_not_stub(function: &str, outputs: &[Value], must_vary: bool) -> AgentTestResult {
    let name = format!("{function} is not a stub");
    let message = match outputs {
        [] => "It returned no output for any input.",
        [first, rest @ ..] if must_vary && rest.iter().all(|output| output == first) => {
            "It returned the same output for every input."
        }
        _ => return build_test_result(name, AgentTestOutcome::Passed, ""),
    };
    let hint = "Define `examples(capability)` to give inputs that show otherwise.";
    build_test_result(name, AgentTestOutcome::Failed, format!("{message} {hint}"))
}
