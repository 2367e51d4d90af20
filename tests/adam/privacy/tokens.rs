use super::*;
use crate::api::TestApiServer;

const MAPPER: &str = "def mapHoldings(request: dict) -> dict:\n    return {'records': [{'name': name, 'variable': 'Airlines'} for name in request['holdings'] if 'Zeppelin' in name]}\n";

/// Returns a workspace with `MARKER` in its events, proposals, tests, code, agents and audit log,
/// and the API paths that expose them.
fn create_workspace() -> (TestWorkspace, Vec<String>) {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "home/config.toml",
        "monitor.manual_intervention_required = { failures = 1, hours = 1 }",
    );
    workspace.write_file("zeppelin.csv", HOLDINGS_CSV);
    workspace.run_text(&RUN.replace("p.csv", "zeppelin.csv"));
    let mapper = workspace.get_single_proposal_id();
    workspace.run_text(&format!("proposals approve {mapper}"));
    workspace.write_file("agent.py", MAPPER);
    workspace.run_text(&format!("proposals code {mapper} agent.py"));
    let reader = propose_reader(&workspace, "zeppelin.json", HOLDINGS_JSON);
    workspace.run_text(&format!("proposals approve {reader}"));

    let rows: String = (1..=28)
        .flat_map(|day| {
            let value = if day > 21 { 10 } else { 100 + day % 3 };
            [
                format!("2026-02-{day:02},Zeppelin,{value}\n"),
                format!("2026-02-{day:02},Oil,100\n"),
            ]
        })
        .collect();
    workspace.write_file("values.csv", format!("date,holding,value\n{rows}"));
    workspace.run_text(
        "investigate values.csv --time date --metric 'sum(value)' --by holding --from 2026-02-22",
    );

    let lists = ["/events", "/audit", "/agents"].map(str::to_owned);
    let proposals = [mapper, reader].map(|id| format!("/proposals/{id}"));
    (workspace, [&lists[..], &proposals].concat())
}

#[test]
fn exposes_user_data_only_to_reviewer_with_commands_enabled() {
    for options in ["", "--commands"] {
        let (workspace, paths) = create_workspace();
        let api = TestApiServer::from_workspace(workspace, options);
        for role in ["viewer", "agent", "reviewer"] {
            let token = api.create_token(role, role);
            let is_trusted = role == "reviewer" && options == "--commands";
            for path in &paths {
                let (status, body) = api.get_json(&token, path);
                let has_marker = body.to_string().to_lowercase().contains(MARKER);
                assert_eq!(
                    (status, has_marker),
                    (200, is_trusted),
                    "{role} {options} {path}: {body}"
                );
            }
            let request = "POST /agents/HoldingMapperAgent/capabilities/mapHoldings";
            let (status, _) =
                api.send_json(&token, request, &json!({ "holdings": [], "variables": [] }));
            assert_eq!(status, if is_trusted { 200 } else { 403 });
        }
    }
}

#[test]
fn decides_redacted_proposal_by_hash_and_shows_api_events() {
    let workspace = TestWorkspace::new();
    let id = propose_reader(&workspace, "zeppelin.json", HOLDINGS_JSON);
    let api = TestApiServer::from_workspace(workspace, "");
    let token = api.create_token("ann", "reviewer");
    let (_, redacted) = api.get_json(&token, &format!("/proposals/{id}"));
    let decision = json!({ "status": "approved", "hash": redacted["hash"] });
    let (status, decided) =
        api.send_json(&token, &format!("PUT /proposals/{id}/status"), &decision);
    assert_eq!(status, 200);
    assert_no_marker(&decided.to_string());

    let report = json!({ "eventType": "task_failed", "subject": "routing", "error": "no road" });
    api.send_json(&token, "POST /events", &report);
    assert_contains_all(
        &api.get_json(&token, "/events").1.to_string(),
        &["routing", "no road"],
    );
}
