//! Agent code that exceeds the sandbox's limits or permissions.

use std::net::TcpListener;

use serde_json::json;

use crate::{harness::*, proposal::*};

#[test]
fn stops_sandbox_violations_and_serves_later_calls() {
    let mut workspace = TestWorkspace::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    workspace.environment.push(("PRIVATE", "1".to_owned()));
    let file = workspace.resolve_path("p.csv").display().to_string();
    let port = listener.local_addr().unwrap().port();
    let violations = [
        (
            "[1 for _ in range(10**5) for _ in range(10**9) if False]".to_owned(),
            "time limit of 2 s",
        ),
        (
            "['x' * 10**7 + str(n) for n in range(10**6)]".to_owned(),
            "limit of 400 MB of memory",
        ),
        ("'x' * 10**12".to_owned(), "limit of 400 MB of memory"),
        ("double(request)".to_owned(), "RecursionError"),
        (format!("open('{file}').read()"), "an agent has no files"),
        (
            format!("open('{file}', 'w').write('')"),
            "an agent has no files",
        ),
        (
            "import os; os.environ['PRIVATE']".to_owned(),
            "an agent has no files",
        ),
        (
            "import datetime; datetime.datetime.now()".to_owned(),
            "an agent has no files, clock",
        ),
        (
            format!("import socket; socket.create_connection(('127.0.0.1', {port}))"),
            "No module named 'socket'",
        ),
        (
            "return {'y': 1, 'z': 'x' * 135_000_000}".to_owned(),
            "limit",
        ),
        (
            "[emit('Tick') for _ in range(1000)]".to_owned(),
            "limit of 100 requests",
        ),
        (
            "emit('Tick', 'x' * 2**16)".to_owned(),
            "limit of 65,536 bytes",
        ),
        ("return {'y': float('nan')}".to_owned(), "not JSON"),
    ];
    let branches: String = (1000..)
        .zip(&violations)
        .map(|(x, (statement, _))| format!("    if request['x'] == {x}:\n        {statement}\n"))
        .collect();
    let mut publisher = build_proposal("DoublerAgent");
    publisher["collaborationProtocol"] = json!({ "publishedEvents": ["Tick"] });
    workspace.deploy_agent(
        &publisher,
        &CODE.replace(
            "    return",
            &format!("{branches}    print('noise')\n    return"),
        ),
    );
    let format_call = |x: u32| format!("agents call DoublerAgent --input '{{\"x\": {x}}}'");
    for (x, (_, expected_error)) in (1000..).zip(violations) {
        workspace.write_file(
            "home/config.toml",
            format!(
                "[agents]\nmemory_mb = 400\nseconds = {}",
                if x == 1000 { 2 } else { 60 }
            ),
        );
        assert_contains_all(
            &workspace.expect_failure(&format_call(x)),
            &["DoublerAgent failed", expected_error],
        );
    }
    assert_eq!(workspace.run_json(&format_call(21))["output"]["y"], 42);
    assert!(listener.accept().is_err() && workspace.read_file("p.csv").contains("Carriers"));
    assert!(
        !workspace
            .collect_field("agents events", "eventType")
            .contains(&"Tick".to_owned())
    );
}
