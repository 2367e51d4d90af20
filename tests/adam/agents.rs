//! Deployed agents: their calls, versions, events and access.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use crate::{harness::*, mock_server::*, proposal::*};

const CALL: &str = r#"agents call DoublerAgent --input '{"x": 21}'"#;

#[test]
fn validates_input_and_output_on_every_call() {
    let workspace = TestWorkspace::new();
    workspace.deploy_agent(
        &build_proposal("DoublerAgent"),
        &CODE.replace(
            "2 * request['x']",
            "'many' if request['x'] > 1000 else 2 * request['x']",
        ),
    );
    assert_contains_all(
        &workspace.expect_input_error(r#"agents call DoublerAgent --input '{"x": "1"}'"#),
        &["`x` in the input"],
    );
    let failures: Vec<_> = (0..5)
        .map(|_| workspace.expect_failure(r#"agents call DoublerAgent --input '{"x": 1001}'"#))
        .collect();
    assert_contains_all(
        &failures[4],
        &["`y` in its output", "DoublerAgent awaits review"],
    );

    // The failing input is now a test, which the old code does not pass.
    let id = workspace
        .collect_field("proposals list --awaiting", "proposalID")
        .remove(0);
    assert_contains_all(
        &workspace.run_text(&format!("proposals show {id}")),
        &["It replaces version 1"],
    );
    workspace.run_text(&format!("proposals approve {id}"));
    assert_contains_all(
        &workspace.expect_input_error(&format!("proposals code {id} agent.py")),
        &["1001"],
    );
}

#[test]
fn replaces_rolls_back_and_disables_agent() {
    let workspace = TestWorkspace::new();
    workspace.deploy_agent(&build_proposal("DoublerAgent"), CODE);
    workspace.deploy_agent(&build_proposal("DoublerAgent"), &CODE.replace('2', "3"));
    assert_eq!(workspace.run_json(CALL)["output"]["y"], 63);
    workspace.run_text("agents rollback DoublerAgent");
    assert_eq!(workspace.run_json(CALL)["output"]["y"], 42);
    assert_contains_all(
        &workspace.expect_input_error("agents rollback DoublerAgent"),
        &["no earlier version"],
    );
    workspace.run_text("agents disable DoublerAgent");
    assert_contains_all(&workspace.expect_input_error(CALL), &["disabled"]);
    workspace.run_text("agents enable DoublerAgent");

    for file in fs::read_dir(workspace.home.join("agents")).unwrap() {
        fs::write(file.unwrap().path(), CODE.replace('2', "4")).unwrap();
    }
    assert_contains_all(&workspace.expect_failure(CALL), &["has been changed"]);
}

#[test]
fn rejects_replacement_not_covered_by_approval() {
    let workspace = TestWorkspace::new();
    let stale_id = workspace.submit_and_approve(&build_proposal("DoublerAgent"));
    workspace.deploy_agent(&build_proposal("DoublerAgent"), CODE);
    assert_contains_all(
        &workspace.run_text(&format!("proposals code {stale_id} agent.py")),
        &["was not approved to replace"],
    );
    assert_eq!(workspace.run_json(CALL)["version"], 1);
}

#[test]
fn delivers_declared_events_once_and_bounds_cycles() {
    let workspace = TestWorkspace::new();
    let build_with_protocol = |agent: &str, protocol: Value| {
        let mut proposal = build_proposal(agent);
        proposal["collaborationProtocol"] = protocol;
        proposal
    };
    let listener_code = format!(
        "{CODE}\ndef on_event(event: dict) -> None:\n    emit('Doubled', {{'y': event['data'].get('y', 0) + 1}})\n"
    );
    workspace.deploy_agent(
        &build_with_protocol(
            "ListenerAgent",
            json!({ "subscribedEvents": ["Doubled"], "publishedEvents": ["Doubled"] }),
        ),
        &listener_code,
    );
    workspace.deploy_agent(
        &build_with_protocol("DoublerAgent", json!({ "publishedEvents": ["Doubled"] })),
        &CODE.replace(
            "    return",
            "    emit('Other' if request['x'] < 0 else 'Doubled', {'y': 42})\n    return",
        ),
    );
    workspace.run_text(CALL);
    assert_contains_all(
        &workspace.expect_failure(&CALL.replace("21", "-1")),
        &["the event `Other` is not in the proposal"],
    );
    let events = workspace.run_json("agents events");
    let doubled = events
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .filter(|event| event["eventType"] == "Doubled");
    assert_eq!(
        doubled
            .map(|event| event["data"]["y"].as_i64().unwrap())
            .collect::<Vec<_>>(),
        [42, 43, 44, 45, 46]
    );
}

fn contains_text_recursively(directory: &Path, text: &str) -> bool {
    fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("secrets.toml"))
        .any(|path| match path.is_dir() {
            true => contains_text_recursively(&path, text),
            false => fs::read(path).is_ok_and(|bytes| {
                bytes
                    .windows(text.len())
                    .any(|window| window == text.as_bytes())
            }),
        })
}

#[test]
fn grants_only_declared_access_after_code_approval() {
    const SECRET: &str = "hunter2-0123456789";
    let mut workspace = TestWorkspace::new();
    let api = MockServer::start_server([MockResponse::from_status(200, "", json!({ "rate": 3 }))]);
    let mut privileged_proposal = build_proposal("DoublerAgent");
    privileged_proposal["collaborationProtocol"] = json!({ "requiredAPIs": [{ "apiName": "fx", "endpoint": api.url }], "publishedEvents": ["Used"] });
    privileged_proposal["dataRequirements"] = json!([{ "sourceName": "fees", "dataType": "text", "accessCredentialsSecretName": "fx/key" }]);
    let code = "def double(request: dict) -> dict:
    key = secret('fx/key' if request['x'] > 0 else 'other')
    rate = call_api('fx', query={'to': 'a b'}, headers={'x-key': key})['rate']
    emit('Used', {'key': key})
    return {'y': rate * request['x'] + float(read_data('fees')), 'key': key}
";
    workspace.write_file(
        "home/config.toml",
        "[agents]\nsources = { fees = '../fees.txt' }",
    );
    workspace.write_file("fees.txt", "0.5");
    workspace.write_file("agent.py", code);
    let id = workspace.submit_and_approve(&privileged_proposal);
    let first = workspace.run_json(&format!("proposals code {id} agent.py"));
    assert_eq!(
        (&first["status"], api.get_request_bodies().len()),
        (&json!("pending_code_review"), 0)
    );
    workspace.expect_input_error(CALL);

    assert_contains_all(
        &workspace.expect_input_error(&format!("proposals approve {id}")),
        &["requires the `hash`"],
    );
    workspace.write_file("agent.py", format!("{code}# changed\n"));
    let second = workspace.run_json(&format!("proposals code {id} agent.py"));
    assert_contains_all(
        &workspace.expect_input_error(&format!("proposals approve {id} --hash {}", first["hash"])),
        &["may have changed"],
    );
    workspace.run_text(&format!("proposals approve {id} --hash {}", second["hash"]));

    assert_contains_all(&workspace.expect_failure(CALL), &["ADAM_SECRET_FX_KEY"]);
    workspace.write_file(
        "home/secrets.toml",
        format!("'fx/key' = '{SECRET}'\nother = 'x'"),
    );
    let set_secrets_mode = |bits| {
        let permissions = fs::Permissions::from_mode(bits);
        fs::set_permissions(workspace.home.join("secrets.toml"), permissions).unwrap()
    };
    set_secrets_mode(0o644);
    assert_contains_all(&workspace.expect_failure(CALL), &["chmod 600"]);
    set_secrets_mode(0o600);
    assert_eq!(
        workspace.run_json(CALL)["output"],
        json!({ "y": 63.5, "key": "[secret]" })
    );
    assert_contains_all(
        &api.get_first_request_head(),
        &["GET /v1?to=a+b ", &format!("x-key: {SECRET}")],
    );
    assert_contains_all(
        &workspace.expect_failure(&CALL.replace("21", "-1")),
        &["the secret `other` is not in the proposal"],
    );
    assert_eq!(
        workspace.collect_field("audit --action access.denied", "actor"),
        ["DoublerAgent"]
    );

    set_secrets_mode(0o644);
    workspace
        .environment
        .push(("ADAM_SECRET_FX_KEY", SECRET.to_owned()));
    workspace.run_text(CALL);
    assert!(
        !contains_text_recursively(&workspace.home, SECRET)
            && contains_text_recursively(&workspace.home, "[secret]")
    );
}

#[test]
fn allows_call_to_declared_agent() {
    let workspace = TestWorkspace::new();
    let mut outer = build_proposal("TwiceAgent");
    outer["collaborationProtocol"] =
        json!({ "requiredAPIs": [{ "apiName": "inner", "endpoint": "DoublerAgent.double" }] });
    workspace.deploy_agent(&build_proposal("DoublerAgent"), CODE);
    workspace.deploy_agent(
        &outer,
        &CODE.replace("request['x']", "call_api('inner', request)['y']"),
    );
    assert_eq!(
        workspace.run_json(&CALL.replace("Doubler", "Twice"))["output"]["y"],
        84
    );
}

#[test]
fn allows_llm_to_call_but_not_approve_agent() {
    let (mut workspace, _server) = TestWorkspace::with_mock_llm([
        MockResponse::from_tool_call("proposals_approve", json!({ "id": "0b1e5c2a" })),
        MockResponse::from_tool_call(
            "agents_call",
            json!({ "agent": "DoublerAgent", "input": { "x": 21 } }),
        ),
        MockResponse::from_text("It gives 42."),
    ]);
    let llm_environment = std::mem::take(&mut workspace.environment);
    let pending_id = workspace.submit_proposal(&build_proposal("OtherAgent"));
    workspace.deploy_agent(&build_proposal("DoublerAgent"), CODE);
    workspace.environment = llm_environment;
    assert_eq!(
        workspace.run_json("ask 'have the doubler work on twenty-one'")["result"]["output"]["y"],
        42
    );
    assert_eq!(workspace.get_proposal_status(&pending_id), "pending_review");
}
