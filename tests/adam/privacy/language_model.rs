use super::*;

/// A reader whose error quotes its whole input.
const ECHOING_READER: &str =
    "def readJson(request: dict) -> dict:\n    raise KeyError(request['text'])\n";
const ANSWER: &str = "That is outside what I can compute.";
const QUESTION: &str = "ask 'muse upon secret.csv'";

fn get_sent_text(server: &MockServer) -> String {
    json!(server.get_request_bodies()).to_string()
}

#[test]
fn sends_no_samples_when_building_reader() {
    let (workspace, server) =
        TestWorkspace::with_mock_llm([MockResponse::from_text(ECHOING_READER)]);
    propose_reader(
        &workspace,
        "zeppelin.html",
        "<html><table><tr><td>Zeppelin</td></tr></table></html>",
    );
    let id = propose_reader(&workspace, "zeppelin.json", HOLDINGS_JSON);
    workspace.run_text("agents request --file zeppelin.json");
    assert_eq!(server.get_request_bodies().len(), 0);

    assert_contains_all(
        &workspace.run_text(&format!("proposals show {id}")),
        &[&format!("zeppelin.json --host {}", server.get_host())],
    );
    assert_contains_all(
        &workspace.run_text(&format!("proposals approve {id}")),
        &["is deployed"],
    );
    assert_eq!(server.get_request_bodies().len(), 3);
    assert_no_marker(&get_sent_text(&server));
}

#[test]
fn sends_no_holding_names_when_building_mapper() {
    let code = "def mapHoldings(request: dict) -> dict:\n    raise KeyError(str(request))\n";
    let (workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text(code)]);
    workspace.write_file(
        "home/config.toml",
        "llm.analyses = false\nmonitor.manual_intervention_required = { failures = 1, hours = 1 }",
    );
    workspace.write_file("p.csv", HOLDINGS_CSV);
    workspace.run_text(RUN);
    workspace.run_text(&format!(
        "proposals approve {}",
        workspace.get_single_proposal_id()
    ));
    assert_eq!(server.get_request_bodies().len(), 3);
    assert_no_marker(&get_sent_text(&server));
}

#[test]
fn limits_consent_to_named_sample_and_host() {
    let (mut workspace, server) = TestWorkspace::with_mock_llm([MockResponse::from_text("pass")]);
    workspace.write_file("public.html", "<html><p>Rotterdam</p></html>");
    workspace.write_file("secret.html", "<html><p>Zeppelin</p></html>");
    for name in ["public", "secret", "secret"] {
        workspace.expect_input_error(&format!("data show {name}.html"));
    }
    let id = workspace.get_single_proposal_id();
    let host = server.get_host();
    let share = format!("proposals share {id}");
    assert_contains_all(
        &workspace.expect_input_error(&format!("{share} public.html --host example.com")),
        &[host],
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!("{share} other.html --host {host}")),
        &["public.html"],
    );
    workspace.run_text(&format!("{share} public.html --host {host}"));
    workspace.run_text(&format!("proposals approve {id}"));
    assert_contains_all(&server.get_last_message(0), &["Rotterdam"]);
    assert_no_marker(&get_sent_text(&server));

    let other_server = MockServer::start_server([MockResponse::from_text("pass")]);
    workspace.environment[0].1.clone_from(&other_server.url);
    workspace.run_text(&format!("proposals retry {id}"));
    assert!(!other_server.get_last_message(0).contains("Rotterdam"));
}

#[test]
fn requires_consent_before_sending_tool_output() {
    for (tool, argument, contents) in [
        ("data_show", "file", "date,Zeppelin\n2026-01-01,3\n"),
        ("scenarios", "scenario", "Zeppelin"),
        (
            "portfolio_show",
            "file",
            "name,variable,value\nLease,Oil,Zeppelin\n",
        ),
    ] {
        let build_tool_call =
            || MockResponse::from_tool_call(tool, json!({ argument: "secret.csv" }));
        let (workspace, server) = TestWorkspace::with_mock_llm([
            build_tool_call(),
            MockResponse::from_text(ANSWER),
            build_tool_call(),
            build_tool_call(),
            MockResponse::from_text(ANSWER),
        ]);
        workspace.write_file("secret.csv", contents);
        assert_contains_all(
            &workspace.run_text(QUESTION),
            &["secret.csv", server.get_host(), "Say yes"],
        );
        workspace.run_text("ask no");
        workspace.run_text("ask 'muse a while'");
        workspace.run_text(QUESTION);
        assert_eq!(server.get_request_bodies().len(), 3, "{tool}");
        assert_no_marker(&get_sent_text(&server));

        assert_contains_all(&workspace.run_text("ask yes"), &[ANSWER]);
        assert_contains_all(&server.get_last_message(4), &["Zeppelin"]);
    }
}

#[test]
fn withholds_earlier_answers_and_stored_evidence() {
    let (workspace, _) = TestWorkspace::with_mock_llm([MockResponse::from_text(ANSWER)]);
    let id = propose_reader(&workspace, "zeppelin.json", HOLDINGS_JSON);
    let server = MockServer::start_server([
        MockResponse::from_tool_call("proposals_show", json!({ "id": id })),
        MockResponse::from_tool_call("agents_events", json!({})),
        MockResponse::from_tool_call("portfolio_show", json!({})),
    ]);
    let mut workspace = workspace;
    workspace.environment[0].1.clone_from(&server.url);
    workspace.write_file(
        "secret.csv",
        "name,variable,value\nZeppelin lease,SP500_Index,5\n",
    );
    workspace.run_text("portfolio use secret.csv");
    assert_contains_all(
        &workspace.run_text("ask 'show my portfolio'"),
        &["Zeppelin"],
    );
    assert_contains_all(
        &workspace.run_text("ask 'muse a while'"),
        &["secret.csv", "Say yes"],
    );
    assert_contains_all(&server.get_last_message(1), &["JsonReaderAgent"]);
    assert_no_marker(&get_sent_text(&server));
}
