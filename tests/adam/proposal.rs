//! Proposal fixtures, and validation against the APS/1.0 schema.

use serde_json::{Value, json};

use crate::harness::*;

pub const CODE: &str = "def double(request: dict[str, float]) -> dict[str, float]:\n    return {'y': 2 * request['x']}\n";

pub const PORTS: &str = r#"{"type": "FeatureCollection", "features": [
  {"type": "Feature", "geometry": {"type": "Point", "coordinates": [4.4, 51.9]}, "properties": {"port": "Rotterdam", "teu": 13.4}},
  {"type": "Feature", "geometry": {"type": "Point", "coordinates": [103.8, 1.3]}, "properties": {"port": "Singapore", "teu": 39}}]}"#;

pub fn build_proposal(agent: &str) -> Value {
    let build_number_schema = |name: &str| json!({ "type": "object", "properties": { name: { "type": "number" } }, "required": [name] });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "https://adam.system/schemas/v20.0/agent_proposal.schema.json",
        "proposalMetadata": { "proposalID": "0b1e5c2a-7d44-4c1f-9a55-3f1c2b7e9d10", "timestamp": "2026-03-31T09:30:00Z", "originatingAgent": "Tests", "triggeringEvent": {} },
        "agentDefinition": { "agentId": agent, "agentName": "Doubler", "description": "Doubles a number.", "instructions": "Give twice x." },
        "capabilityManifest": [{ "capabilityName": "double", "description": "Tool to double. Use when once is not enough.", "inputSchema": build_number_schema("x"), "outputSchema": build_number_schema("y") }],
        "collaborationProtocol": {},
    })
}

impl TestWorkspace {
    pub fn submit_proposal(&self, proposal: &Value) -> String {
        self.write_file("proposal.json", proposal.to_string());
        self.run_json("proposals submit proposal.json")["proposalID"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn submit_and_approve(&self, proposal: &Value) -> String {
        let id = self.submit_proposal(proposal);
        self.run_text(&format!("proposals approve {id}"));
        id
    }

    /// Approves `proposal`, supplies `code`, and approves the code too if it needs review. Returns
    /// the proposal ID.
    pub fn deploy_agent(&self, proposal: &Value, code: &str) -> String {
        let id = self.submit_and_approve(proposal);
        self.write_file("agent.py", code);
        let test_result = self.run_json(&format!("proposals code {id} agent.py"));
        if test_result["status"] == "pending_code_review" {
            self.run_text(&format!(
                "proposals approve {id} --hash {}",
                test_result["hash"]
            ));
        }
        id
    }

    pub fn get_proposal_status(&self, id: &str) -> Value {
        self.run_json(&format!("proposals show {id}"))["status"].take()
    }

    pub fn get_single_proposal_id(&self) -> String {
        let proposals = self.run_json("proposals list");
        assert_eq!(proposals.as_array().unwrap().len(), 1, "{proposals}");
        proposals[0]["proposalID"].as_str().unwrap().to_owned()
    }

    /// Returns `field` of each item that `command` lists, oldest first.
    pub fn collect_field(&self, command: &str, field: &str) -> Vec<String> {
        self.run_json(command)
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .map(|item| item[field].as_str().unwrap().to_owned())
            .collect()
    }
}

#[test]
fn reports_each_missing_required_field() {
    let workspace = TestWorkspace::new();
    let mut complete = build_proposal("DoublerAgent");
    complete["dataRequirements"] =
        json!([{ "sourceName": "s", "dataType": "CSV", "accessCredentialsSecretName": "k" }]);
    complete["collaborationProtocol"]["requiredAPIs"] =
        json!([{ "apiName": "a", "endpoint": "https://example.com" }]);
    let required = [
        (
            "",
            "$schema $id proposalMetadata agentDefinition capabilityManifest collaborationProtocol",
        ),
        (
            "/proposalMetadata",
            "proposalID timestamp originatingAgent triggeringEvent",
        ),
        (
            "/agentDefinition",
            "agentId agentName description instructions",
        ),
        (
            "/capabilityManifest/0",
            "capabilityName description inputSchema outputSchema",
        ),
        ("/collaborationProtocol/requiredAPIs/0", "apiName endpoint"),
        (
            "/dataRequirements/0",
            "sourceName dataType accessCredentialsSecretName",
        ),
    ];
    for (parent, field) in required
        .iter()
        .flat_map(|(parent, fields)| fields.split(' ').map(move |field| (parent, field)))
    {
        let mut invalid = complete.clone();
        invalid
            .pointer_mut(parent)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .remove(field)
            .unwrap();
        workspace.write_file("p.json", invalid.to_string());
        assert_contains_all(
            &workspace.expect_input_error("proposals submit p.json"),
            &["p.json", "has no", &format!("{field}`")],
        );
    }
    assert_eq!(
        workspace.get_proposal_status(&workspace.submit_proposal(&complete)),
        "pending_review"
    );
}

#[test]
fn rejects_invalid_fields_without_fetching_references() {
    let workspace = TestWorkspace::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    workspace.write_file("schema.json", "{}");
    let build_string = |length| json!("x".repeat(length));
    let invalid_cases = [
        (
            "/$schema",
            json!("http://json-schema.org/draft-07/schema#"),
            "$schema",
        ),
        ("/$id", json!("not a uri"), "$id"),
        (
            "/proposalMetadata/proposalID",
            json!("12"),
            "proposalMetadata.proposalID",
        ),
        (
            "/proposalMetadata/timestamp",
            json!("yesterday"),
            "proposalMetadata.timestamp",
        ),
        (
            "/agentDefinition/agentId",
            json!("doubler"),
            "agentDefinition.agentId",
        ),
        (
            "/agentDefinition/agentId",
            json!("DoublerAgent\n"),
            "agentDefinition.agentId",
        ),
        (
            "/agentDefinition/agentId",
            json!("EchoAgent"),
            "agentDefinition.agentId",
        ),
        (
            "/agentDefinition/agentName",
            build_string(101),
            "agentDefinition.agentName",
        ),
        (
            "/agentDefinition/description",
            build_string(1001),
            "agentDefinition.description",
        ),
        (
            "/agentDefinition/instructions",
            build_string(8001),
            "agentDefinition.instructions",
        ),
        ("/capabilityManifest", json!([]), "capabilityManifest"),
        (
            "/capabilityManifest/0/capabilityName",
            json!("a()"),
            "capabilityManifest[0].capabilityName",
        ),
        (
            "/capabilityManifest/0/capabilityName",
            json!("import"),
            "capabilityManifest[0].capabilityName",
        ),
        (
            "/capabilityManifest/0/description",
            json!("Doubles."),
            "capabilityManifest[0].description",
        ),
        (
            "/capabilityManifest/0/inputSchema",
            json!({ "type": "strin" }),
            "capabilityManifest[0].inputSchema",
        ),
        (
            "/capabilityManifest/0/inputSchema",
            json!({ "$ref": "#/$defs/none" }),
            "capabilityManifest[0].inputSchema",
        ),
        (
            "/capabilityManifest/0/outputSchema",
            json!({ "$ref": format!("http://{}/s", listener.local_addr().unwrap()) }),
            "capabilityManifest[0].outputSchema",
        ),
        (
            "/capabilityManifest/0/outputSchema",
            json!({ "$ref": format!("file://{}", workspace.resolve_path("schema.json").display()) }),
            "capabilityManifest[0].outputSchema",
        ),
        (
            "/collaborationProtocol",
            json!({ "publishedEvents": ["AgentProposalApproved"] }),
            "collaborationProtocol.publishedEvents[0]",
        ),
    ];
    for (pointer, value, field) in invalid_cases {
        let mut invalid = build_proposal("DoublerAgent");
        *invalid.pointer_mut(pointer).unwrap() = value;
        workspace.write_file("p.json", invalid.to_string());
        assert_contains_all(
            &workspace.expect_input_error("proposals submit p.json"),
            &[&format!("`{field}")],
        );
    }
    assert!(listener.accept().is_err());
    assert_eq!(workspace.run_json("proposals list"), json!([]));
}
