//! The behaviours of particular language-model servers, reproduced on loopback.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{harness::*, mock_server::*};

const QUESTION: &str = "ask 'ponder the weather awhile'";
const ANSWER: &str = "That is outside what I can compute.";

fn build_azure_rate_limit(headers: &str, delay_seconds: u32) -> MockResponse {
    let message = format!(
        "Requests have exceeded token rate limit of your current OpenAI S0 pricing tier. Please \
         retry after {delay_seconds} seconds. Please go here: https://aka.ms/oai/quotaincrease"
    );
    let body = json!({ "error": { "code": "429", "message": message } });
    MockResponse::from_status(429, headers, body)
}

fn build_tool_call() -> Value {
    let function = json!({ "name": "scenarios", "arguments": "{}" });
    json!({ "tool_calls": [{ "index": 0, "id": "c1", "function": function }] })
}

fn list_token_limits(server: &MockServer) -> Vec<u64> {
    let bodies = server.get_request_bodies();
    let limits = bodies.iter().map(|body| body["max_tokens"].as_u64());
    limits.collect::<Option<_>>().unwrap()
}

/// Returns the assistant message of the second request, after a first reply of `deltas` and a tool
/// call.
fn capture_returned_message(deltas: impl IntoIterator<Item = Value>) -> Value {
    let deltas = deltas.into_iter().chain([build_tool_call()]);
    let (workspace, server) = TestWorkspace::with_mock_llm([
        MockResponse::from_deltas(deltas, "tool_calls"),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(workspace.run_json(QUESTION)["answer"], ANSWER);
    server.get_request_bodies()[1]["messages"][2].clone()
}

#[test]
fn retries_azure_rate_limit_after_most_precise_delay() {
    // The delay of 600 s, if it were used, would exceed the limit and fail the request.
    for rate_limit in [
        build_azure_rate_limit("retry-after: 2\r\n", 600),
        build_azure_rate_limit("retry-after: 600\r\nretry-after-ms: 2000\r\n", 600),
        build_azure_rate_limit("x-ms-retry-after-ms: 2000\r\n", 600),
        build_azure_rate_limit("", 2),
    ] {
        let (workspace, server) =
            TestWorkspace::with_mock_llm([rate_limit, MockResponse::from_text(ANSWER)]);
        let start = Instant::now();
        assert_eq!(workspace.run_json(QUESTION)["answer"], ANSWER);
        assert!(start.elapsed() >= Duration::from_secs(2));
        assert_eq!(server.get_request_bodies().len(), 2);
    }
}

#[test]
fn detects_exhausted_quota_by_error_code_only() {
    let message = "You exceeded your current quota, please check your plan and billing details.";
    let openai = json!({ "error": { "message": message, "code": "insufficient_quota" } });
    let gemini = json!([{ "error": { "message": message, "status": "RESOURCE_EXHAUSTED" } }]);
    for (body, expected_request_count) in [(openai, 1), (gemini, 2)] {
        let error = MockResponse::from_status(429, "retry-after: 0\r\n", body);
        let (workspace, server) =
            TestWorkspace::with_mock_llm([error, MockResponse::from_text(ANSWER)]);
        workspace.run_text(QUESTION);
        assert_eq!(server.get_request_bodies().len(), expected_request_count);
    }
}

#[test]
fn reassembles_and_returns_reasoning_details() {
    // The encrypted block alone is longer than the default context.
    let encrypted = json!({ "type": "reasoning.encrypted", "id": "c1", "data": "Zz09".repeat(9000), "index": 0 });
    let second_encrypted = json!({ "type": "reasoning.encrypted", "data": "QQ==", "index": 0 });
    let fragments = [
        json!({ "type": "reasoning.text", "text": "List ", "signature": "", "index": 0 }),
        json!({ "type": "reasoning.text", "text": "them.", "index": 0 }),
        json!({ "type": "reasoning.text", "signature": "c2ln", "index": 0 }),
        json!({ "type": "reasoning.text", "text": "Next.", "index": 1 }),
        encrypted.clone(),
        second_encrypted.clone(),
    ];
    let message = capture_returned_message(
        fragments.map(|part| json!({ "reasoning": part["text"], "reasoning_details": [part] })),
    );
    let expected = json!([
        { "type": "reasoning.text", "text": "List them.", "signature": "c2ln", "index": 0 },
        { "type": "reasoning.text", "text": "Next.", "index": 1 },
        encrypted,
        second_encrypted,
    ]);
    assert_eq!(message["reasoning_details"], expected);
}

#[test]
fn returns_reasoning_in_original_field() {
    for field in ["reasoning", "reasoning_content"] {
        let message =
            capture_returned_message(["List ", "them."].map(|text| json!({ field: text })));
        assert_eq!(message[field], "List them.");
    }
}

#[test]
fn accepts_long_reasoning_from_local_model() {
    let reasoning: Vec<String> = (0..5000).map(|index| format!("{index} ")).collect();
    let in_field = reasoning
        .chunks(100)
        .map(|words| json!({ "content": "", "reasoning": words.concat() }));
    let inline = json!({ "content": format!("<think>{}</think>", reasoning.concat()) });
    for deltas in [in_field.collect(), vec![inline]] {
        let deltas = deltas.into_iter().chain([json!({ "content": ANSWER })]);
        let (workspace, server) =
            TestWorkspace::with_mock_llm([MockResponse::from_deltas(deltas, "stop")]);
        workspace.write_file("home/config.toml", "[llm]\ncontext = 4096\ntimeout = 60");
        assert_eq!(workspace.run_json(QUESTION)["answer"], ANSWER);
        assert_eq!(list_token_limits(&server), [1024 + 16_000]);
    }
}

#[test]
fn restores_reasoning_allowance_only_after_truncation() {
    let truncated = MockResponse::from_deltas([json!({ "reasoning": "First," })], "length");
    let rate_limit = build_azure_rate_limit("", 0);
    let (workspace, server) = TestWorkspace::with_mock_llm([rate_limit, truncated]);
    assert_contains_all(&workspace.run_text(QUESTION), &["cut off"]);
    assert_eq!(list_token_limits(&server), [17_024, 1024, 17_024]);
}

#[test]
fn lowers_token_limit_to_fit_server_context() {
    let message = "'max_tokens' is too large. This model's maximum context length is 8192 tokens";
    let too_large = MockResponse::from_status(400, "", json!({ "error": { "message": message } }));
    let (workspace, server) = TestWorkspace::with_mock_llm([
        too_large.clone(),
        too_large.clone(),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(workspace.run_json(QUESTION)["answer"], ANSWER);
    assert_eq!(list_token_limits(&server), [17_024, 9024, 5024]);

    let (workspace, server) = TestWorkspace::with_mock_llm([too_large]);
    assert_contains_all(&workspace.run_text(QUESTION), &["maximum context length"]);
    assert_eq!(list_token_limits(&server).last(), Some(&1024));
}
