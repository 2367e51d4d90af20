//! From failures to a deployed agent.

use std::{process::Stdio, time::Duration};

use serde_json::json;

use crate::{harness::*, mock_server::*, proposal::*};

fn trigger_parse_failures(workspace: &TestWorkspace, file: &str, failure_count: usize) -> String {
    (0..failure_count)
        .map(|_| workspace.expect_input_error(&format!("data show {file}")))
        .collect::<Vec<_>>()
        .concat()
}

#[test]
fn proposes_once_per_gap_and_requires_new_evidence_after_rejection() {
    let workspace = TestWorkspace::new();
    workspace.write_file("a.geojson", PORTS);
    trigger_parse_failures(&workspace, "a.geojson", 2);
    assert_eq!(workspace.run_json("proposals list"), json!([]));
    assert_contains_all(
        &trigger_parse_failures(&workspace, "a.geojson", 5),
        &["GeoJSON", "GeoJsonReaderAgent awaits review"],
    );
    let id = workspace.get_single_proposal_id();
    assert_contains_all(
        &workspace.run_text(&format!("proposals show {id}")),
        &[
            "3 failures",
            "a.geojson",
            "readGeoJson(text: string) → {records: [{port?: cell, teu?: cell",
        ],
    );
    workspace.run_text(&format!("proposals reject {id} --reason 'we use CSV'"));
    workspace.write_file("copy.geojson", PORTS);
    trigger_parse_failures(&workspace, "copy.geojson", 4);
    workspace.get_single_proposal_id();
    workspace.write_file("new.geojson", PORTS.replace("39", "41"));
    trigger_parse_failures(&workspace, "new.geojson", 3);
    let events = workspace
        .collect_field("agents events", "eventType")
        .into_iter()
        .filter(|kind| kind != "data_parsing_error");
    assert_eq!(
        events.collect::<Vec<_>>(),
        [
            "CapabilityGapDetected",
            "AgentProposalRejected",
            "CapabilityGapDetected"
        ]
    );
}

#[test]
fn detects_one_gap_from_concurrent_failures() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "home/config.toml",
        "[monitor]\ndata_parsing_error = { failures = 8, hours = 1 }",
    );
    workspace.write_file("a.geojson", PORTS);
    let fail_concurrently = |count| {
        let children: Vec<_> = (0..count)
            .map(|_| {
                workspace
                    .build_command("data show a.geojson")
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap()
            })
            .collect();
        children
            .into_iter()
            .for_each(|mut child| assert_eq!(child.wait().unwrap().code(), Some(2)));
    };
    fail_concurrently(7);
    assert_eq!(workspace.run_json("proposals list"), json!([]));
    fail_concurrently(10);
    workspace.get_single_proposal_id();
    assert_eq!(
        workspace.collect_field("audit", "action"),
        ["gap.detected", "proposal.submitted"]
    );
}

#[test]
fn repairs_tests_and_deploys_llm_code() {
    let build_reader_response = |features: &str| {
        let code = format!(
            "import json\n\ndef readGeoJson(request: dict) -> dict:\n    features = json.loads(request['text'])['features']\n    if not features:\n        raise ValueError('empty')\n    return {{'records': [f['properties'] for f in {features}]}}\n"
        );
        MockResponse::from_text(&format!("Here it is.\n```python\n{code}```"))
    };
    let (workspace, server) = TestWorkspace::with_mock_llm([
        build_reader_response("features[1:]"),
        build_reader_response("features"),
    ]);
    workspace.write_file("a.geojson", PORTS);
    trigger_parse_failures(&workspace, "a.geojson", 3);
    let id = workspace.get_single_proposal_id();
    workspace.run_text(&format!(
        "proposals share {id} a.geojson --host {}",
        server.get_host()
    ));
    assert_eq!(
        workspace.run_text(&format!("proposals approve {id}")),
        "GeoJsonReaderAgent is deployed.\n"
    );
    assert_contains_all(
        &server.get_last_message(1),
        &["features[1:]", "It returned 1 record, but the file has 2"],
    );
    assert_eq!(
        workspace.run_json("data show a.geojson")["columns"],
        json!([{ "name": "teu", "count": 2, "min": 13.4, "max": 39.0 }])
    );
    assert_eq!(
        workspace.collect_field("audit", "action")[2..],
        [
            "samples.shared",
            "proposal.approved",
            "code.failed",
            "code.passed",
            "agent.deployed"
        ]
    );
}

#[test]
fn repairs_llm_proposal_for_user_request() {
    let write_proposal = |id: &str| MockResponse::from_text(&build_proposal(id).to_string());
    let (workspace, server) =
        TestWorkspace::with_mock_llm([write_proposal("doubler"), write_proposal("DoublerAgent")]);
    let submitted = workspace.run_json(r#"agents request double a number --input '{"x": 417}'"#);
    assert_eq!(submitted["agentId"], "DoublerAgent");
    assert_contains_all(&server.get_last_message(0), &["417"]);
    assert_contains_all(&server.get_last_message(1), &["agentDefinition.agentId"]);
}

#[test]
fn stops_llm_after_three_attempts_and_accepts_user_code() {
    let (workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text(
        "def double(request: dict) -> dict:\n    return {'y': 0}",
    )]);
    let id = workspace.submit_and_approve(&build_proposal("DoublerAgent"));
    assert_eq!(
        (
            workspace.get_proposal_status(&id),
            server.get_request_bodies().len()
        ),
        (json!("awaiting_code"), 3)
    );
    workspace.write_file("agent.py", CODE);
    workspace.run_text(&format!("proposals code {id} agent.py"));
    assert_eq!(
        workspace.run_json(r#"agents call doubler --input '{"x": 21}'"#)["output"],
        json!({ "y": 42 })
    );
}

#[test]
fn rejects_stub_untyped_and_unauthorized_code() {
    let workspace = TestWorkspace::new();
    let id = workspace.submit_and_approve(&build_proposal("DoublerAgent"));
    let build_function =
        |statement: &str| format!("def double(request: dict) -> dict:\n    {statement}\n");
    let invalid_cases = [
        (
            workspace.run_text(&format!("proposals code {id}")),
            "NotImplementedError",
        ),
        (build_function("pass"), "the output is invalid"),
        (
            build_function("return {'y': 0 * request['x']}"),
            "the same output for every input",
        ),
        (
            build_function("raise ValueError('later')"),
            "no output for any input",
        ),
        (
            build_function("return {'y': str(request['x'])}"),
            "`y` in the output",
        ),
        (
            build_function("return {'y': len(secret('k'))}"),
            "the secret `k` is not in the proposal",
        ),
        (build_function("return {"), "agent.py:"),
        (CODE.replace("double", "twice"), "no function `double`"),
        (
            "def double(request):\n    return {'y': 2 * request['x']}".to_owned(),
            "lacks a type annotation",
        ),
    ];
    for (code, expected_error) in invalid_cases {
        workspace.write_file("agent.py", code);
        assert_contains_all(
            &workspace.expect_input_error(&format!("proposals code {id} agent.py")),
            &[expected_error],
        );
    }
    assert_eq!(workspace.get_proposal_status(&id), "awaiting_code");
    workspace.expect_input_error(&format!("agents deploy {id}"));
    workspace.expect_input_error("agents call DoublerAgent");
}

#[test]
fn answers_failing_sentence_after_agent_deployment() {
    let workspace = TestWorkspace::new();
    let answers: Vec<_> = (1..=5)
        .map(|miles| {
            workspace.run_json(&format!("ask 'please convert {miles} nautical miles'"))["answer"]
                .take()
        })
        .collect();
    assert_contains_all(
        answers[4].as_str().unwrap(),
        &["ConvertAgent awaits review"],
    );
    let id = workspace.get_single_proposal_id();
    workspace.run_text(&format!("proposals approve {id}"));
    workspace.write_file("agent.py", "import re\n\ndef answerConvert(request: dict) -> dict:\n    found = re.search(r'(\\d+) nautical', request['request'])\n    if not found:\n        raise ValueError('no distance')\n    return {'answer': f'{int(found.group(1)) * 1852} m'}\n");
    workspace.run_text(&format!("proposals code {id} agent.py"));
    assert_eq!(
        workspace.run_json("ask 'convert 10 nautical miles'")["answer"],
        "18520 m"
    );
}

#[test]
fn prices_unmapped_holdings_after_agent_deployment() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "p.csv",
        "name,variable,value\nCarriers,Airlines,1000\nZeppelin lease,,500\n",
    );
    let losses: Vec<_> = (0..5)
        .map(|_| workspace.run_json(RUN)["portfolio"]["peakLoss"].take())
        .collect();
    let id = workspace.get_single_proposal_id();
    workspace.run_text(&format!("proposals approve {id}"));
    workspace.write_file("agent.py", "def mapHoldings(request: dict) -> dict:\n    return {'records': [{'name': name, 'variable': 'Airlines'} for name in request['holdings'] if 'Zeppelin' in name]}\n");
    workspace.run_text(&format!("proposals code {id} agent.py"));
    assert_near(&losses[4], 500.0, 10.0);
    assert_near(
        &workspace.run_json(RUN)["portfolio"]["peakLoss"],
        750.0,
        15.0,
    );
}

#[test]
fn accepts_one_of_concurrent_decisions() {
    let workspace = TestWorkspace::new();
    let id = workspace.submit_proposal(&build_proposal("DoublerAgent"));
    let children: Vec<_> = ["approve", "reject"]
        .repeat(4)
        .into_iter()
        .map(|verb| {
            workspace
                .build_command(&format!("proposals {verb} {id}"))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    let mut statuses: Vec<_> = children
        .into_iter()
        .map(|mut child| child.wait().unwrap().code().unwrap())
        .collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 2, 2, 2, 2, 2, 2, 2]);
    assert_eq!(
        workspace.run_json(&format!("proposals show {id}"))["decisions"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

/// Each stage is retried with an increasing delay before the kill, so that every part of it is
/// interrupted.
#[test]
fn resumes_after_kill_at_any_stage_and_deploys_once() {
    let workspace = TestWorkspace::new();
    workspace.write_file("a.geojson", PORTS);
    let has_action = |action: &str| {
        workspace
            .collect_field("audit", "action")
            .iter()
            .any(|logged_action| logged_action == action)
    };
    let kill_until_logged = |command: &str, action: &str| {
        for round in (0..200).take_while(|_| !has_action(action)) {
            let mut child = workspace
                .build_command(command)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(Duration::from_millis(2 * round));
            child.kill().and_then(|()| child.wait()).unwrap();
            if round % 4 == 3 {
                workspace.read_daemon_pid().map(|daemon| {
                    rustix::process::kill_process(daemon, rustix::process::Signal::KILL)
                });
            }
        }
    };
    kill_until_logged("data show a.geojson", "proposal.submitted");
    let id = workspace.collect_field("audit", "subject").remove(0);
    kill_until_logged(&format!("proposals approve {id}"), "proposal.approved");
    kill_until_logged("proposals list", "agent.deployed");
    assert_eq!(
        workspace.get_proposal_status(&workspace.get_single_proposal_id()),
        "deployed"
    );
    assert_eq!(
        workspace.collect_field("audit", "action"),
        [
            "gap.detected",
            "proposal.submitted",
            "proposal.approved",
            "code.passed",
            "agent.deployed"
        ]
    );
    assert_eq!(
        (
            workspace.run_json("audit verify")["entries"].take(),
            workspace.run_json("data show a.geojson")["rows"].take()
        ),
        (json!(5), json!(2))
    );
}

#[test]
fn maps_review_sentences_to_commands_without_deciding() {
    let workspace = TestWorkspace::new();
    let id = workspace.submit_proposal(&build_proposal("DoublerAgent"));
    workspace.write_file("a.geojson", PORTS);
    let sentences = [
        ("What awaits review?", "proposals list --awaiting"),
        ("anything for me to review", "proposals list --awaiting"),
        (
            "are there any pending approvals?",
            "proposals list --awaiting",
        ),
        ("approve it", "proposals list --awaiting"),
        ("list the proposals", "proposals list"),
        (
            &format!("approve {}", &id[..8]),
            &format!("proposals show {}", &id[..8]),
        ),
        ("has the audit log been tampered with?", "audit verify"),
        (
            "I need an agent that converts currencies",
            "agents request 'converts currencies'",
        ),
        (
            "make an agent to read a.geojson",
            "agents request --file a.geojson",
        ),
        ("don't create an agent for that", ""),
        ("disable DoublerAgent", ""),
    ];
    for (sentence, command) in sentences {
        assert_eq!(
            workspace.run_json(&format!("ask \"{sentence}\""))["command"],
            command,
            "{sentence}"
        );
    }
    assert_eq!(
        workspace.collect_field("proposals list --status pending_review", "agentId"),
        [
            "DoublerAgent",
            "ConvertsCurrenciesAgent",
            "GeoJsonReaderAgent"
        ]
    );
}

#[test]
fn tests_user_examples_and_skips_main_guard() {
    let workspace = TestWorkspace::new();
    let id =
        workspace
            .run_json(r#"agents request convert --input '{"miles": 1}' --output '{"km": 1.609}'"#)
            ["proposalID"]
            .take();
    workspace.run_text(&format!("proposals approve {id}"));
    let code = "def handleConvert(request: dict) -> dict:\n    return {'km': 5 * request['miles']}\n\nif __name__ == '__main__':\n    import argparse\n";
    workspace.write_file("agent.py", code);
    assert_contains_all(
        &workspace.expect_input_error(&format!("proposals code {id} agent.py")),
        &["the example expects"],
    );
    workspace.write_file("agent.py", code.replace('5', "1.609344"));
    assert_contains_all(
        &workspace.run_text(&format!("proposals code {id} agent.py")),
        &["is deployed"],
    );
}
