//! Unusual but valid peer behaviour in the chat completions protocol and in MCP.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use serde_json::json;

use super::*;
use crate::mock_server::*;

const QUESTION: &str = "ask 'tell me a joke'";

fn capture_llm_failure(workspace: &TestWorkspace) -> String {
    workspace.run_json(QUESTION)["model"]["failure"].to_string()
}

#[test]
fn separates_tool_calls_with_duplicate_id_and_returns_reasoning() {
    let build_tool_call = |index: u32, name: &str| json!({ "tool_calls": [{ "index": index, "id": "same", "function": { "name": name, "arguments": "{}" } }] });
    let reasoning = json!({ "reasoning_content": "I should look." });
    let calls = MockResponse::from_deltas(
        [
            reasoning,
            build_tool_call(0, "runs"),
            build_tool_call(1, "scenarios"),
        ],
        "tool_calls",
    );
    let (workspace, server) =
        TestWorkspace::with_mock_llm([calls, MockResponse::from_text("Done.")]);
    workspace.run_text(QUESTION);
    let messages = server.get_request_bodies()[1]["messages"].take();
    let [.., assistant_message, first, second] = &messages.as_array().unwrap()[..] else {
        panic!("{messages}");
    };
    assert_eq!(assistant_message["reasoning_content"], "I should look.");
    assert_eq!(
        assistant_message["tool_calls"][1]["function"]["name"],
        "scenarios"
    );
    assert_ne!(first["tool_call_id"], second["tool_call_id"]);
}

#[test]
fn reports_refusal_and_parses_retry_after_date() {
    let refusal = MockResponse::from_deltas([json!({ "refusal": "I will not." })], "stop");
    assert_contains_all(
        &capture_llm_failure(&TestWorkspace::with_mock_llm([refusal]).0),
        &["I will not"],
    );
    let retry_header = "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n";
    let (workspace, server) =
        TestWorkspace::with_mock_llm([MockResponse::from_status(429, retry_header, json!({}))]);
    assert_contains_all(
        &capture_llm_failure(&workspace),
        &["would exceed the total delay limit"],
    );
    assert_eq!(server.get_request_bodies().len(), 1);
}

#[test]
fn keeps_finished_reply_when_stream_stalls() {
    let final_chunk =
        json!({ "choices": [{ "delta": { "content": "Fine." }, "finish_reason": "stop" }] });
    let (workspace, _server) =
        TestWorkspace::with_mock_llm([MockResponse::from_chunks([final_chunk]).with_stall()]);
    workspace.write_file("home/config.toml", "llm.timeout = 1");
    assert_eq!(workspace.run_json(QUESTION)["answer"], "Fine.");
}

#[test]
fn adds_reasoning_allowance_to_max_completion_tokens() {
    let parameter_error =
        json!({ "error": { "message": "Use max_completion_tokens in place of max_tokens." } });
    let reasoning = json!({ "reasoning": "Hm. ".repeat(5000) });
    let reply = MockResponse::from_deltas([reasoning, json!({ "content": "Fine." })], "stop");
    let (workspace, server) =
        TestWorkspace::with_mock_llm([MockResponse::from_status(400, "", parameter_error), reply]);
    assert_eq!(workspace.run_json(QUESTION)["answer"], "Fine.");
    assert!(server.get_request_bodies()[1]["max_completion_tokens"].as_u64() > Some(8000));
}

#[test]
fn preserves_full_url_with_query() {
    let (mut workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text("Fine.")]);
    let url = format!("{}/chat/completions?api-version=1", server.url);
    workspace.environment.push(("ADAM_LLM_URL", url));
    workspace.run_text(QUESTION);
    assert_contains_all(
        &server.get_first_request_head(),
        &[" /v1/chat/completions?api-version=1 "],
    );
}

struct McpTestClient {
    child: Child,
    stdout_lines: Lines<BufReader<ChildStdout>>,
}

impl McpTestClient {
    fn start_session(workspace: &TestWorkspace, version: &str) -> (Self, Value) {
        let mut command = workspace.build_command("mcp .");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout_lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut client = Self {
            child,
            stdout_lines,
        };
        let init_params = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        client.send_message(json!({ "id": 0, "method": "initialize", "params": init_params }));
        let negotiated_version = client.receive_message()["result"]["protocolVersion"].take();
        client.send_message(json!({ "method": "notifications/initialized" }));
        (client, negotiated_version)
    }

    fn send_message(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn receive_message(&mut self) -> Value {
        serde_json::from_str(&self.stdout_lines.next().unwrap().unwrap()).unwrap()
    }

    fn call_tool(&mut self, name: &str, arguments: Value) -> Value {
        self.send_message(json!({ "id": name, "method": "tools/call", "params": { "name": name, "arguments": arguments } }));
        self.receive_message()
    }
}

impl Drop for McpTestClient {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[test]
fn reports_progress_and_sends_no_response_after_cancel() {
    let workspace = TestWorkspace::new();
    let (mut client, _) = McpTestClient::start_session(&workspace, "2025-06-18");
    let run = json!({ "name": "run", "arguments": { "scenarios": ["pandemic"], "paths": 50_000_000 }, "_meta": { "progressToken": "mine" } });
    client.send_message(json!({ "id": 1, "method": "tools/call", "params": run }));
    let [first, second] = [(); 2].map(|()| client.receive_message()["params"].take());
    assert_eq!(first["progressToken"], "mine");
    assert!(first["progress"].as_f64() < second["progress"].as_f64());
    assert_contains_all(&second["message"].to_string(), &["Simulating"]);

    client
        .send_message(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } }));
    assert!(wait_until(|| workspace
        .read_file("home/logs/adam.log")
        .contains("Cancelled")));
    client.send_message(json!({ "id": 2, "method": "ping" }));
    let answer = std::iter::repeat_with(|| client.receive_message())
        .find(|message| !message["id"].is_null());
    assert_eq!(answer.unwrap()["id"], 2);
}

#[test]
fn truncates_large_result_and_keeps_warnings() {
    let workspace = TestWorkspace::new();
    let (mut client, _) = McpTestClient::start_session(&workspace, "2025-06-18");
    let select_all = json!({ "sparql": "SELECT * { ?s ?p ?o }", "format": "csv" });
    let result = client.call_tool("kg_query", select_all)["result"].take();
    assert!(result.to_string().len() < 80_000 && result["isError"] == false);
    assert_contains_all(
        &result["content"].to_string(),
        &["cut short", "Request fewer items"],
    );

    let event = SCENARIO.split_once("timeline:\n").unwrap().1;
    workspace.write_file(
        "s.yaml",
        SCENARIO.to_owned() + &event.replace("Embargo", "Strike"),
    );
    let check_response = client.call_tool(
        "check",
        json!({ "scenarios": ["s.yaml"], "world": "w.ttl" }),
    );
    let notices = check_response["result"]["structuredContent"]["notices"].to_string();
    assert_contains_all(&notices, &["Strike", "takes precedence"]);
}

#[test]
fn negotiates_version_and_classifies_errors() {
    let workspace = TestWorkspace::new();
    assert_eq!(
        McpTestClient::start_session(&workspace, "2024-11-05").1,
        "2024-11-05"
    );
    let (mut client, negotiated_version) = McpTestClient::start_session(&workspace, "1999-01-01");
    assert!(negotiated_version.as_str() > Some("2025"));
    assert_eq!(
        client.call_tool("nothing", json!({}))["error"]["code"],
        -32602
    );
    assert_eq!(
        client.call_tool("run", json!({ "paths": "many" }))["result"]["isError"],
        true
    );

    client.send_message(json!({ "id": 1, "method": "tools/list" }));
    let tools = client.receive_message()["result"]["tools"].take();
    let get_hints = |name: &str| {
        let tool = tools
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name);
        ["openWorldHint", "destructiveHint"].map(|hint| tool.unwrap()["annotations"][hint] == true)
    };
    assert_eq!(
        [get_hints("agents_call"), get_hints("run")],
        [[true; 2], [false; 2]]
    );
}
