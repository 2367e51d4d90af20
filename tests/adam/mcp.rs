//! `adam mcp`, driven with raw JSON-RPC. `tests/shared` uses the official client.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn allows_simulation_but_denies_writes_approvals_and_other_files() {
    let workspace = TestWorkspace::new();
    let mut child = workspace
        .build_command("mcp s.yaml w.ttl p.csv")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut send_request = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params })
        )
        .unwrap();
        if method == "initialize" {
            writeln!(
                input,
                "{}",
                json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
            )
            .unwrap();
        }
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    send_request(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }),
    );
    let tool_list = send_request("tools/list", json!({}));
    let names: Vec<&str> = tool_list["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    assert_eq!(
        names.join(" "),
        "run check runs show why compare risk reverse hedge sweep model model_show model_predict redteam_run redteam redteam_show detect investigate investigations investigations_show profile actions actions_show sources batch replay scenarios variables portfolio_show kg_models kg_links kg_causes kg_effects kg_chain kg_independent kg_adjust kg_implied kg_response kg_query kg_export kg_history kg_diff data_show backtest agents agents_call agents_events proposals proposals_show proposals_code audit audit_verify"
    );

    let mut call_tool = |name: &str, arguments: Value| {
        send_request(
            "tools/call",
            json!({ "name": name, "arguments": arguments }),
        )
    };
    let run = call_tool(
        "run",
        json!({ "scenarios": ["s.yaml"], "world": "w.ttl", "portfolio": "p.csv" }),
    );
    assert_eq!(
        run["structuredContent"]["digest"],
        workspace.run_json(RUN)["digest"]
    );
    assert_eq!(
        call_tool("scenarios", json!({ "scenario": "home/config.toml" }))["isError"],
        true
    );
    assert_eq!(
        call_tool("kg_export", json!({ "file": "out.ttl" }))["isError"],
        true
    );
    assert!(!workspace.resolve_path("out.ttl").exists());
    drop(input);
    assert!(child.wait().unwrap().success());
}
