//! The language model: server errors, its permissions, and which of its output is shown.

use serde_json::{Value, json};

use crate::{harness::*, mock_server::*};

/// A question that the intent parser does not recognize, so that it goes to the language model.
const QUESTION: &str = "ask 'ponder the weather awhile'";
const ANSWER: &str = "That is outside what I can compute.";

/// Returns the reason that the language model's response `script` was discarded.
fn capture_llm_failure(script: MockResponse) -> String {
    let reply = TestWorkspace::with_mock_llm([script]).0.run_json(QUESTION);
    assert_contains_all(
        reply["answer"].as_str().unwrap(),
        &["I did not understand", "built-in answer"],
    );
    reply["model"]["failure"].as_str().unwrap().to_owned()
}

#[test]
fn ignores_openai_environment_variables() {
    let (mut workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text(ANSWER)]);
    let openai = [
        "OPENAI_BASE_URL",
        "OPENAI_API_BASE",
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
    ]
    .map(|name| (name, server.url.clone()));
    workspace.environment = openai.to_vec();
    for command in [QUESTION, RUN, "doctor"] {
        workspace.run_text(command);
    }
    assert!(server.get_request_bodies().is_empty());
    workspace
        .environment
        .push(("ADAM_LLM_URL", server.url.clone()));
    assert_eq!(workspace.run_json(QUESTION)["answer"], ANSWER);
    assert!(
        !server.get_first_request_head().contains("authorization")
            && !server.get_first_request_head().contains("openai-")
    );
}

#[test]
fn sends_key_only_to_its_server_and_redacts_it() {
    let (mut workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_status(
        401,
        "",
        json!({ "error": { "message": format!("Bad key {KEY} (sk-te***cdef)") } }),
    )]);
    let output = workspace.build_command(QUESTION).output().unwrap();
    assert_contains_all(
        &server.get_first_request_head(),
        &[&format!("Bearer {KEY}")],
    );
    assert_contains_all(
        &String::from_utf8_lossy(&output.stdout),
        &["Bad key [key] [key]"],
    );
    let grep_output = std::process::Command::new("grep")
        .args(["-rl", KEY])
        .arg(&workspace.home)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&grep_output.stdout), "");

    let other_server = MockServer::start_server([MockResponse::from_text(ANSWER)]);
    workspace.write_file(
        "home/config.toml",
        format!("[llm]\nurl = '{}'\nkey = '{KEY}'", server.url),
    );
    workspace.environment = vec![("ADAM_LLM_URL", other_server.url.clone())];
    workspace.run_text(QUESTION);
    assert!(!other_server.get_first_request_head().contains(KEY));
}

#[test]
fn extracts_error_message_from_any_body_shape() {
    let error = json!({ "message": "no such model", "code": 404 });
    for body in [
        json!({ "error": error }),
        error.clone(),
        json!([{ "error": error }]),
        json!({ "error": "no such model" }),
    ] {
        assert_contains_all(
            &capture_llm_failure(MockResponse::from_status(404, "", body.clone())),
            &["no such model"],
        );
        assert_contains_all(
            &capture_llm_failure(MockResponse::from_status(200, "", body.clone())),
            &["no such model"],
        );
        assert_contains_all(
            &capture_llm_failure(MockResponse::from_chunks([
                build_delta_chunk(json!({ "content": "Fine. " })),
                body,
            ])),
            &["no such model"],
        );
    }
}

#[test]
fn rejects_incomplete_reply() {
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_chunks([build_delta_chunk(
            json!({ "content": ANSWER }),
        )])),
        &["stopped before the end"],
    );
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_deltas(
            [json!({ "content": ANSWER })],
            "length",
        )),
        &["cut off"],
    );
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_deltas(
            [json!({ "reasoning_content": ANSWER })],
            "stop",
        )),
        &["no answer"],
    );
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_text(&"on and ".repeat(500))),
        &["repeats the same text"],
    );
    let oversized_reply: String = (0..3000).map(|number| format!("{number} ")).collect();
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_text(&oversized_reply)),
        &["limit"],
    );
}

#[test]
fn strips_reasoning_and_accepts_unstreamed_reply() {
    let unstreamed = MockResponse::from_status(
        200,
        "",
        json!({ "choices": [{ "message": { "content": ANSWER }, "finish_reason": "stop" }] }),
    );
    for script in [
        MockResponse::from_text(&format!("Say 42%. </think> {ANSWER}")),
        MockResponse::from_text(&format!("<think> Say 42%. </think> {ANSWER}")),
        unstreamed,
    ] {
        assert_eq!(
            TestWorkspace::with_mock_llm([script]).0.run_json(QUESTION)["answer"],
            ANSWER
        );
    }
}

#[test]
fn bounds_retries_and_timeout() {
    let loading = MockResponse::from_status(
        503,
        "retry-after: 0\r\n",
        json!({ "error": { "message": "Loading model" } }),
    );
    let (workspace, server) = TestWorkspace::with_mock_llm([
        loading.clone(),
        loading.clone(),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(
        (
            &workspace.run_json(QUESTION)["answer"],
            server.get_request_bodies().len()
        ),
        (&json!(ANSWER), 3)
    );
    assert_contains_all(&capture_llm_failure(loading), &["Loading model"]);
    assert_contains_all(
        &capture_llm_failure(MockResponse::from_status(
            429,
            "retry-after: 600\r\n",
            json!({ "error": "slow down" }),
        )),
        &["600 s", "slow down"],
    );
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::new_unresponsive()]);
    workspace.write_file("home/config.toml", "[llm]\ntimeout = 1");
    assert_contains_all(
        workspace.run_json(QUESTION)["answer"].as_str().unwrap(),
        &["no response within llm.timeout (1 s)"],
    );
}

#[test]
fn falls_back_to_max_completion_tokens() {
    let unsupported_parameter = MockResponse::from_status(
        400,
        "",
        json!({ "error": { "message": "Unsupported parameter: 'max_tokens'." } }),
    );
    let (workspace, server) =
        TestWorkspace::with_mock_llm([unsupported_parameter, MockResponse::from_text(ANSWER)]);
    let reply = workspace.run_json(QUESTION);
    assert_eq!(
        (&reply["answer"], &reply["model"]["usage"]["promptTokens"]),
        (&json!(ANSWER), &json!(11))
    );
    let detect_limit_fields = |body: &Value| {
        [
            body["max_tokens"].is_u64(),
            body["max_completion_tokens"].is_u64(),
        ]
    };
    assert_eq!(
        server
            .get_request_bodies()
            .iter()
            .map(detect_limit_fields)
            .collect::<Vec<_>>(),
        [[true, false], [false, true]]
    );
}

#[test]
fn parses_unindexed_tool_call_and_returns_extra_fields() {
    let parts = [
        json!({ "tool_calls": [{ "id": "a", "function": { "name": "run", "arguments": "{\"shock\": [\"oil" }, "extra_content": { "signature": "xyz" } }] }),
        json!({ "tool_calls": [{ "function": { "arguments": " +50%\"], \"paths\": 100}" } }] }),
    ];
    let (workspace, server) = TestWorkspace::with_mock_llm([
        MockResponse::from_deltas(parts, "stop"),
        MockResponse::from_text("Oil is {variables.WTI_Oil_Price.peakMove}."),
    ]);
    let reply = workspace.run_json(QUESTION);
    assert_eq!(
        (&reply["command"], &reply["result"]["paths"]),
        (&json!("run --shock 'oil +50%' --paths 100"), &json!(100))
    );
    assert!(reply["answer"].as_str().unwrap().starts_with("Oil is up "));
    assert_eq!(
        server.get_request_bodies()[1]["messages"][2]["tool_calls"][0]["extra_content"]["signature"],
        "xyz"
    );
}

#[test]
fn parses_tool_call_embedded_in_text() {
    let (workspace, _) = TestWorkspace::with_mock_llm([
        MockResponse::from_text(
            r#"<tool_call> {"name": "scenarios", "arguments": {}} </tool_call>"#,
        ),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(workspace.run_json(QUESTION)["command"], "scenarios");
}

#[test]
fn enforces_limits_and_file_allowlist_on_tool_calls() {
    for (name, arguments, expected_error) in [
        (
            "run",
            json!({ "scenarios": ["pandemic"], "paths": 1e15 }),
            "limit",
        ),
        (
            "run",
            json!({ "shock": ["oil +5%"], "horizon": "3000Y" }),
            "limit",
        ),
        (
            "run",
            json!({ "scenarios": ["pandemic"], "portfolio": "p.csv" }),
            "nor a file that the user named",
        ),
        (
            "scenarios",
            json!({ "scenario": "home/config.toml" }),
            "nor a file that the user named",
        ),
        (
            "kg_query",
            json!({ "file": "s.yaml" }),
            "nor a file that the user named",
        ),
        (
            "kg_links",
            json!({ "model": "w.ttl" }),
            "nor a file that the user named",
        ),
        (
            "run",
            json!({ "scenarios": ["--portfolio=p.csv"] }),
            "nor a file that the user named",
        ),
        ("kg_promote", json!({ "confirm": "abc" }), "no tool"),
        ("draft", json!({ "accept": "mine" }), "no argument"),
    ] {
        let (workspace, server) = TestWorkspace::with_mock_llm([
            MockResponse::from_tool_call(name, arguments),
            MockResponse::from_text(ANSWER),
        ]);
        assert_eq!(workspace.run_json(QUESTION)["command"], "");
        assert_contains_all(&server.get_last_message(1), &[expected_error]);
    }
    let (workspace, _) = TestWorkspace::with_mock_llm([
        MockResponse::from_tool_call("data_show", json!({ "file": "p.csv" })),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(
        workspace.run_json("ask 'ponder p.csv awhile'")["command"],
        "data show p.csv"
    );
}

#[test]
fn requires_immediate_confirmation_for_change() {
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::from_tool_call(
        "kg_add",
        json!({ "variable": "Freight", "initial": "1" }),
    )]);
    let count_versions = || {
        workspace
            .run_json("kg history")
            .to_string()
            .matches("Freight")
            .count()
    };
    assert_eq!(
        workspace.run_json(QUESTION)["choices"],
        json!(["kg add Freight --initial 1"])
    );
    workspace.run_text("ask no");
    assert_eq!(count_versions(), 0);
    workspace.run_text(QUESTION);
    assert_eq!(
        workspace.run_json("ask yes")["command"],
        "kg add Freight --initial 1"
    );
    assert_eq!(count_versions(), 1);
}

#[test]
fn blocks_tool_calls_for_negated_request_and_ends_turn() {
    let (workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_tool_call(
        "run",
        json!({ "scenarios": ["pandemic"] }),
    )]);
    let reply = workspace.run_json("ask 'do not run the pandemic'");
    assert_contains_all(reply["model"]["failure"].as_str().unwrap(), &["limit"]);
    assert_eq!(
        (
            workspace.run_json("runs"),
            server.get_request_bodies().len()
        ),
        (json!([]), 3)
    );
}

#[test]
fn limits_turn_to_six_commands() {
    let scripts: Vec<_> = (1..10)
        .map(|limit| MockResponse::from_tool_call("runs", json!({ "limit": limit })))
        .collect();
    assert_eq!(
        TestWorkspace::with_mock_llm(scripts).0.run_json(QUESTION)["command"],
        "runs --limit 6"
    );
}

#[test]
fn retries_wrong_figure_once_then_uses_builtin_text() {
    let build_wrong_answer = || MockResponse::from_text("Airlines rose by 50%.");
    let (workspace, server) = TestWorkspace::with_mock_llm([
        build_wrong_answer(),
        MockResponse::from_text("Airlines fell by 50%."),
        build_wrong_answer(),
    ]);
    workspace.write_file("home/prompts/persona.md", "You are terse.");
    assert_eq!(workspace.run_json(RUN)["analysis"], "Airlines fell by 50%.");
    assert_contains_all(&server.get_last_message(1), &["50%", "direction"]);
    assert!(
        server.get_request_bodies()[0]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("You are terse.")
    );
    assert_eq!(
        workspace.run_json("sources")[0]["label"],
        "move in Airlines by the peak date"
    );

    let output = workspace.build_command(RUN).output().unwrap();
    let output = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_contains_all(&output, &["The peak loss occurs", "built-in answer"]);
    assert!(!output.contains("rose") && server.get_request_bodies().len() == 4);
}

#[test]
fn truncates_conversation_to_context_window() {
    let (workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text(ANSWER)]);
    workspace.run_text("run pandemic --paths 50");
    for _ in 0..10 {
        workspace.run_text(&format!(
            "ask '{}'",
            "ponder the weather awhile ".repeat(30)
        ));
    }
    let last = server.get_request_bodies().pop().unwrap();
    assert!(last["messages"].as_array().unwrap().len() > 2 && last.to_string().len() < 3072 * 4);
    assert_contains_all(
        workspace.run_json(&format!("ask '{}'", "ponder ".repeat(5000)))["answer"]
            .as_str()
            .unwrap(),
        &["limit"],
    );
}

fn build_draft_response(variable: &str, shock: &str) -> MockResponse {
    let event = format!(
        "{{ eventID: Blockade, trigger: {{ onDate: 2026-01-03 }}, duration: 2D, eventDefinition: {{ shockParameters: [{{ variable: {variable}, shockFunction: {{ {shock} }} }}] }} }}"
    );
    MockResponse::from_text(&format!(
        "Here:\n```yaml\n{}timeline: [{event}]\n```",
        SCENARIO.split("timeline:").next().unwrap()
    ))
}

#[test]
fn repairs_labels_and_edits_draft_before_saving() {
    let series = build_draft_response("oil", "timeseries_override: { file: p.csv }");
    let (mut workspace, server) = TestWorkspace::with_mock_llm([
        build_draft_response("Chips", "percentage_change: -0.3"),
        series,
        build_draft_response("equities", "percentage_change: -0.9"),
    ]);
    let draft = workspace.run_json("draft 'a blockade of the Taiwan Strait'");
    assert_contains_all(&server.get_last_message(1), &["Chips"]);
    assert_contains_all(&server.get_last_message(2), &["p.csv"]);
    assert_contains_all(
        draft["bssds"].as_str().unwrap(),
        &["author: scripted, a language model"],
    );
    // The worst year for equities since 1990 was in the financial crisis.
    assert_contains_all(
        draft["shocks"][0]["worstInHistory"].as_str().unwrap(),
        &["% by ", "200"],
    );
    assert_eq!(draft["shocks"][0]["beyondHistory"], true);
    workspace.expect_input_error("check oil-doubles");

    workspace
        .environment
        .extend([("VISUAL", "sed -i.old s/-0.9/-0.2/".to_owned())]);
    assert_eq!(
        workspace.run_json("ask edit")["result"]["shocks"][0]["beyondHistory"],
        false
    );
    workspace.run_text("ask accept");
    assert_contains_all(&workspace.run_text("scenarios oil-doubles"), &["-0.2"]);
}

#[test]
fn detects_prompt_truncation_in_doctor() {
    let build_usage_response = |tokens: u32| {
        MockResponse::from_chunks([
            json!({ "choices": [{ "delta": { "content": "ready" }, "finish_reason": "stop" }], "usage": { "prompt_tokens": tokens, "completion_tokens": 1 } }),
        ])
    };
    assert_eq!(
        TestWorkspace::with_mock_llm([build_usage_response(3000)])
            .0
            .run_json("doctor")["ok"],
        true
    );
    let output = TestWorkspace::with_mock_llm([build_usage_response(2048)])
        .0
        .build_command("doctor")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_contains_all(
        &String::from_utf8_lossy(&output.stderr),
        &["read only 2,048"],
    );
}

#[test]
fn escapes_control_sequences_in_reply() {
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::from_text(
        "That is \u{1b}c outside what I can compute.",
    )]);
    assert_contains_all(&workspace.run_text(QUESTION), &[r"That is \u{1b}c outside"]);
}

#[test]
fn returns_invalid_tool_arguments_for_repair() {
    let (workspace, server) = TestWorkspace::with_mock_llm([
        MockResponse::from_tool_call(
            "run",
            json!({ "scenarios": ["pandemic"], "paths": "plenty" }),
        ),
        MockResponse::from_tool_call("run", json!({ "scenarios": ["pandemic"], "paths": 20 })),
        MockResponse::from_text(ANSWER),
    ]);
    assert_eq!(
        workspace.run_json(QUESTION)["command"],
        "run pandemic --paths 20"
    );
    assert_contains_all(&server.get_last_message(1), &["plenty"]);
    assert_eq!(workspace.run_json("runs").as_array().unwrap().len(), 1);
}
