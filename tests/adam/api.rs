//! `adam serve`, over a real socket.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use crate::{harness::*, proposal::*};

pub struct TestApiServer {
    pub workspace: TestWorkspace,
    server: Child,
    address: String,
}

impl TestApiServer {
    pub fn start_server(config: &str) -> Self {
        Self::with_options(config, "")
    }

    pub fn with_options(config: &str, options: &str) -> Self {
        let workspace = TestWorkspace::new();
        workspace.write_file("home/config.toml", config);
        Self::from_workspace(workspace, options)
    }

    pub fn from_workspace(workspace: TestWorkspace, options: &str) -> Self {
        let mut server = workspace
            .build_command(&format!("serve --port 0 {options}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let address = line
            .split("http://")
            .nth(1)
            .unwrap()
            .split(',')
            .next()
            .unwrap()
            .to_owned();
        assert!(address.starts_with("127.0.0.1:"));
        Self {
            workspace,
            server,
            address,
        }
    }

    pub fn create_token(&self, name: &str, role: &str) -> String {
        self.workspace
            .run_json(&format!("token create {name} --role {role}"))["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Sends an HTTP request, and returns the response's status, head and body.
    pub fn send_raw(
        &self,
        token: &str,
        request: &str,
        headers: &str,
        body: &str,
    ) -> (u16, String, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let mut reply = String::new();
        let text = format!(
            "{request} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer {token}\r\n{headers}content-length: {}\r\n\r\n{body}",
            body.len()
        );
        // A server that rejects the request early closes the connection before reading all of it.
        stream.write_all(text.as_bytes()).ok();
        stream.read_to_string(&mut reply).ok();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (
            head[9..12].parse().unwrap(),
            head.to_owned(),
            body.to_owned(),
        )
    }

    pub fn send_json(&self, token: &str, request: &str, body: &Value) -> (u16, Value) {
        let (status, _, body) = self.send_raw(
            token,
            request,
            "",
            &if body.is_null() {
                String::new()
            } else {
                body.to_string()
            },
        );
        (status, serde_json::from_str(&body).unwrap())
    }

    pub fn get_json(&self, token: &str, path: &str) -> (u16, Value) {
        self.send_json(token, &format!("GET {path}"), &Value::Null)
    }
}

impl Drop for TestApiServer {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

#[test]
fn returns_aps_status_codes_from_submission_to_deployment() {
    let api = TestApiServer::start_server("[agents]\ndeploy = false");
    let [forge, reviewer, viewer] = [("forge", "agent"), ("desk", "reviewer"), ("wall", "viewer")]
        .map(|(name, role)| api.create_token(name, role));
    assert_eq!(
        api.send_json(&viewer, "POST /proposals", &build_proposal("DoublerAgent"))
            .0,
        403
    );
    assert_eq!(
        api.send_json(&forge, "POST /proposals", &build_proposal("doubler"))
            .0,
        400
    );
    let (status, created) =
        api.send_json(&forge, "POST /proposals", &build_proposal("DoublerAgent"));
    assert_eq!(
        (
            status,
            &created["status"],
            &created["agentDefinition"]["agentName"]
        ),
        (201, &json!("pending_review"), &json!("Doubler"))
    );
    let id = created["proposalID"].as_str().unwrap();
    assert_eq!(
        api.get_json(&viewer, "/proposals?status=pending_review").1[0]["proposalID"],
        id
    );
    assert_eq!(
        [
            "/proposals?status=maybe",
            "/proposals?limit=1001",
            "/proposals/0b1e5c2a"
        ]
        .map(|path| api.get_json(&viewer, path).0),
        [400, 400, 404]
    );

    let status_request = format!("PUT /proposals/{id}/status");
    let approval = json!({ "status": "approved", "approver": "someone else" });
    assert_eq!(api.send_json(&forge, &status_request, &approval).0, 403);
    assert_eq!(
        api.send_json(&reviewer, &status_request, &json!({ "status": "deployed" }))
            .0,
        400
    );
    assert_eq!(
        api.send_json(
            &reviewer,
            &status_request.replace("0b1e", "ffff"),
            &approval
        )
        .0,
        404
    );
    let (status, decided) = api.send_json(&reviewer, &status_request, &approval);
    assert_eq!(
        (status, &decided["status"], &decided["approver"]),
        (200, &json!("approved"), &json!("desk"))
    );
    assert_eq!(
        api.send_json(&reviewer, &status_request, &json!({ "status": "rejected" }))
            .0,
        400
    );

    let wait_for_status = |status: &str| {
        assert!(wait_until(|| api
            .get_json(&viewer, &format!("/proposals/{id}"))
            .1["status"]
            == status))
    };
    let deploy_image = |image: &Value| {
        api.send_json(
            &forge,
            "POST /agents/deploy",
            &json!({ "agentId": "DoublerAgent", "imageUri": image, "proposalId": id }),
        )
        .0
    };
    wait_for_status("awaiting_code");
    api.workspace.write_file(
        "agent.py",
        "def double(request: dict) -> dict:\n    return {}",
    );
    api.workspace
        .expect_input_error(&format!("proposals code {id} agent.py"));
    let failed_image = json!(format!(
        "embedded@sha256:{}",
        api.get_json(&viewer, &format!("/proposals/{id}")).1["attempts"][0]["code"]
            .as_str()
            .unwrap()
    ));
    assert_eq!(deploy_image(&failed_image), 400);
    api.workspace.write_file("agent.py", CODE);
    let passed_image = api
        .workspace
        .run_json(&format!("proposals code {id} agent.py"))["imageUri"]
        .take();
    assert_eq!(
        [&failed_image, &passed_image, &passed_image].map(deploy_image),
        [400, 202, 409]
    );
    wait_for_status("deployed");
    let call_agent = |token| {
        api.send_json(
            token,
            "POST /agents/DoublerAgent/capabilities/double",
            &json!({ "x": 21 }),
        )
    };
    assert_eq!(
        (
            call_agent(&forge).1["output"]["y"].take(),
            call_agent(&viewer).0
        ),
        (json!(42), 403)
    );
}

#[test]
fn documents_every_operation_with_its_parameters_and_statuses() {
    let expected = [
        "get /proposals listProposals (status limit before) 200 400 401 429 500",
        "post /proposals submitProposal () 201 400 401 403 413 429 500",
        "get /proposals/{proposalID} showProposal (proposalID) 200 401 404 429 500",
        "put /proposals/{proposalID}/status decide (proposalID) 200 400 401 403 404 413 429 500",
        "get /agents listAgents () 200 401 429 500",
        "post /agents/deploy deploy () 202 400 401 403 409 413 429 500",
        "post /agents/{agentId}/capabilities/{capability} callAgent (agentId capability) \
         200 400 401 403 404 409 413 424 429 500",
        "get /events listEvents (limit before) 200 400 401 429 500",
        "post /events reportFailure () 202 400 401 403 413 429 500",
        "get /audit listAuditEntries (actor action subject trace since until limit before) \
         200 400 401 429 500",
        "get /sparql query (default-graph-uri named-graph-uri query) 200 400 401 406 429 500",
        "post /sparql queryByPost (default-graph-uri named-graph-uri) \
         200 400 401 406 413 415 429 500",
        "get /commands listCommands () 200 401 403 404 429 500",
        "post /commands/{name} callCommand (name) 200 400 401 403 404 413 429 500",
        "get /health health () 200",
    ];
    let api = TestApiServer::start_server("");
    let document = api.get_json("", "/openapi.json").1;
    let mut actual = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let names: Vec<_> = parameters
                .map(|parameter| parameter["name"].as_str().unwrap())
                .collect();
            let statuses: Vec<_> = operation["responses"]
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .collect();
            actual.push(format!(
                "{method} {path} {} ({}) {}",
                operation["operationId"].as_str().unwrap(),
                names.join(" "),
                statuses.join(" ")
            ));
        }
    }
    assert_eq!(actual, expected);
    for name in ["Status", "Summary", "Proposal", "Submission", "Errors"] {
        assert!(
            document["components"]["schemas"][name].is_object(),
            "{name}"
        );
    }
    for reference in document.to_string().split(r#""$ref":""#).skip(1) {
        let target = reference.split('"').next().unwrap();
        let definition = target
            .strip_prefix('#')
            .and_then(|pointer| document.pointer(pointer));
        assert!(definition.is_some(), "{target}");
    }
}

#[test]
fn requires_valid_token_and_rejects_self_approval() {
    let api = TestApiServer::start_server("");
    let submitter_token = api.create_token("one", "reviewer");
    let revoked_token = api.create_token("two", "reviewer");
    for (path, operations) in api.get_json("", "/openapi.json").1["paths"]
        .as_object()
        .unwrap()
    {
        for method in operations
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "parameters")
        {
            let request = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            assert_eq!(
                api.send_json("adam_wrong", &request, &Value::Null).0,
                if path == "/health" { 200 } else { 401 },
                "{request}"
            );
        }
    }
    let id = api
        .send_json(
            &submitter_token,
            "POST /proposals",
            &build_proposal("DoublerAgent"),
        )
        .1["proposalID"]
        .take();
    let approve_proposal = |token| {
        api.send_json(
            token,
            &format!("PUT /proposals/{}/status", id.as_str().unwrap()),
            &json!({ "status": "approved", "approver": "two" }),
        )
        .0
    };
    api.workspace.run_text("token revoke two");
    assert_eq!(
        [
            approve_proposal(&submitter_token),
            approve_proposal(&revoked_token)
        ],
        [403, 401]
    );
    let stored = std::fs::read(api.workspace.home.join("store/sled/db")).unwrap();
    let is_stored = |text: &str| {
        stored
            .windows(text.len())
            .any(|window| window == text.as_bytes())
    };
    assert!(is_stored("token.revoked") && !is_stored(&submitter_token[5..]));
}

#[test]
fn pages_lists_and_limits_body_size_and_rate() {
    let api = TestApiServer::start_server("[serve]\nrequests_per_second = 2");
    let token = api.create_token("busy", "agent");
    let idle_token = api.create_token("calm", "viewer");
    for agent in ["AAgent", "BAgent", "CAgent"] {
        api.send_json(&token, "POST /proposals", &build_proposal(agent));
    }
    assert_contains_all(
        &api.send_raw(&token, "GET /proposals?limit=2", "", "").1,
        &["link: </proposals?limit=2&before=2>; rel=\"next\""],
    );
    assert_eq!(
        api.get_json(&token, "/proposals?limit=2&before=2").1[0]["agentId"],
        "AAgent"
    );
    assert_eq!(
        api.send_raw(&token, "POST /proposals", "", &" ".repeat((1 << 20) + 1))
            .0,
        413
    );
    assert!((0..1000).any(|_| api.get_json(&token, "/agents").0 == 429));
    assert_eq!(api.get_json(&idle_token, "/agents").0, 200);
}

#[test]
fn serves_sparql_queries_and_rejects_updates() {
    let api = TestApiServer::start_server("");
    let token = api.create_token("wall", "viewer");
    api.workspace.run_text("kg import w.ttl --name two");
    let post_query = |headers: &str, query: &str| {
        api.send_raw(
            &token,
            "POST /sparql",
            &format!("content-type: application/sparql-query\r\n{headers}"),
            query,
        )
    };
    assert_eq!(
        api.get_json(
            &token,
            "/sparql?query=ASK%7B%3Fs%20rdfs:label%20%27Two%20prices%27%7D"
        )
        .1["boolean"],
        true
    );
    assert_eq!(
        post_query(
            "accept: text/csv\r\n",
            "SELECT ?alias { ?s wsm:initialValue 50 ; wsm:volatility 0.3 ; wsm:alias ?alias }"
        )
        .2,
        "alias\r\ncrude\r\n"
    );
    assert_contains_all(
        &post_query("", "CONSTRUCT WHERE { ?s rdfs:label 'Two prices' }").1,
        &["text/turtle"],
    );
    assert_eq!(
        ["DROP ALL", "--file=p.csv"].map(|query| post_query("", query).0),
        [400, 400]
    );
}

#[test]
fn serves_commands_only_to_reviewers_when_enabled() {
    let run =
        json!({ "scenarios": ["s.yaml"], "world": "w.ttl", "portfolio": "p.csv" }).to_string();
    let api_without_commands = TestApiServer::start_server("");
    assert_eq!(
        api_without_commands
            .send_raw(
                &api_without_commands.create_token("desk", "reviewer"),
                "POST /commands/run",
                "",
                &run
            )
            .0,
        404
    );

    let api = TestApiServer::with_options("", "--commands s.yaml w.ttl p.csv");
    let reviewer = api.create_token("desk", "reviewer");
    let agent = api.create_token("bot", "agent");
    let (status, _, body) = api.send_raw(&reviewer, "POST /commands/run", "", &run);
    let result: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (status, &result["digest"]),
        (200, &api.workspace.run_json(RUN)["digest"])
    );
    assert_contains_all(
        &api.send_raw(&reviewer, "GET /commands", "", "").2,
        &["\"batch\"", "\"investigate\""],
    );

    api.workspace
        .write_file("private.csv", api.workspace.read_file("p.csv"));
    for (token, name, body, status) in [
        (&agent, "show", "{}", 403),
        (&reviewer, "export", "{}", 404),
        (&reviewer, "run", &run.replace("p.csv", "private.csv"), 400),
        (
            &reviewer,
            "run",
            r#"{"scenarios": ["pandemic"], "on": "slurm"}"#,
            400,
        ),
    ] {
        assert_eq!(
            api.send_raw(token, &format!("POST /commands/{name}"), "", body)
                .0,
            status,
            "{body}"
        );
    }
}
