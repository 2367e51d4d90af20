//! `kg`: importing, querying and editing.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::harness::*;

const LINKS: &str =
    "Causes of a slip\n\nCause;Effect;Sign;Confidence\nRain;Wet;+;0,9\nSun;Wet;-;\nWet;Slip;+;\n";

fn create_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("slip.csv", LINKS);
    let imported = workspace.run_json("kg import slip.csv");
    assert_eq!(
        (&imported["variables"], &imported["links"]),
        (&json!(4), &json!(3))
    );
    workspace
}

/// Returns the sorted values of `?x`.
fn collect_x_values(results: &Value) -> Vec<&str> {
    let rows = results["results"]["bindings"].as_array().unwrap();
    let mut values: Vec<&str> = rows
        .iter()
        .map(|row| row["x"]["value"].as_str().unwrap())
        .collect();
    values.sort_unstable();
    values
}

#[test]
fn infers_subproperties_and_inverses_unless_stated() {
    let workspace = create_workspace();
    let ancestors_query = "kg query 'SELECT ?x { :Slip acps:hasDirectCause+/rdfs:label ?x }'";
    assert_eq!(
        collect_x_values(&workspace.run_json(ancestors_query)),
        ["Rain", "Sun", "Wet"]
    );
    assert_eq!(
        collect_x_values(&workspace.run_json(&format!("{ancestors_query} --stated"))),
        [""; 0]
    );
    assert_eq!(
        workspace.run_json("kg query 'ASK { :Sun acps:isDirectCauseOf :Wet }'")["boolean"],
        true
    );
    let confidence_query =
        "kg query 'SELECT ?x { << :Wet acps:promotes :Rain >> acps:hasConfidenceScore ?x }'";
    assert_eq!(
        collect_x_values(&workspace.run_json(confidence_query)),
        ["0.9"]
    );
}

#[test]
fn binds_parameter_as_value_without_injection() {
    let workspace = create_workspace();
    let query = "kg query 'SELECT DISTINCT ?x { ?v rdfs:label ?l ; acps:hasDirectCause/rdfs:label ?x FILTER(?l = ?name) } ORDER BY ?x'";
    assert_eq!(
        collect_x_values(&workspace.run_json(&format!("{query} --bind name=Wet"))),
        ["Rain", "Sun"]
    );
    assert_eq!(
        collect_x_values(
            &workspace.run_json(&format!("{query} --bind 'name=Wet\" || true || \"'"))
        ),
        [""; 0]
    );
    let count = "kg query 'SELECT (COUNT(*) AS ?x) { ?v acps:hasDirectCause ?c }' --bind v=:Wet";
    assert_eq!(collect_x_values(&workspace.run_json(count)), ["2"]);
}

#[test]
fn rejects_updates_slow_queries_and_service_calls() {
    let workspace = create_workspace();
    assert_contains_all(
        &workspace.expect_input_error("kg query 'DELETE WHERE { ?s ?p ?o }'"),
        &["query:1:", "Only SELECT"],
    );
    assert_contains_all(
        &workspace.expect_input_error(
            "kg query 'SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }' --timeout 1",
        ),
        &["limit"],
    );
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    workspace.expect_input_error(&format!(
        "kg query 'SELECT * {{ SERVICE <http://{}/> {{ ?s ?p ?o }} }}'",
        server.local_addr().unwrap()
    ));
    assert!(server.accept().is_err());
}

#[test]
fn leaves_models_unchanged_after_failed_import() {
    let workspace = create_workspace();
    let before = workspace.run_json("kg models");
    workspace.write_file("bad.dot", "digraph {\n  a -> b\n  b -> [x]\n}");
    workspace.write_file("loop.dot", "digraph { a -> b -> a }");
    assert_contains_all(
        &workspace.expect_input_error("kg import bad.dot --name slip"),
        &["bad.dot:3:8"],
    );
    assert_contains_all(
        &workspace.expect_input_error("kg import loop.dot"),
        &["a → b → a"],
    );
    assert_eq!(workspace.run_json("kg models"), before);
}

#[test]
fn round_trips_export_and_import() {
    let workspace = create_workspace();
    for model in ["slip", "builtin", "crisis-2008"] {
        workspace.run_text(&format!("kg export {model}.ttl --model {model}"));
        workspace.run_text(&format!("kg import {model}.ttl --name again-{model}"));
        workspace.run_text(&format!(
            "kg export again-{model}.ttl --model again-{model}"
        ));
        assert_eq!(
            workspace.read_file(&format!("{model}.ttl")),
            workspace.read_file(&format!("again-{model}.ttl"))
        );
        assert_eq!(
            workspace.run_json(&format!("kg links --model again-{model}")),
            workspace.run_json(&format!("kg links --model {model}"))
        );
    }
}

#[test]
fn derives_explanations_from_predicates() {
    let workspace = create_workspace();
    assert_contains_all(
        &workspace.run_text("kg causes wet --model slip"),
        &["Rain drives up Wet", "confidence 90%", "Sun holds down Wet"],
    );
    assert_eq!(
        workspace.run_json("kg chain sun slip --model slip")["sign"],
        "-"
    );
    assert_eq!(
        workspace.run_json("kg independent rain sun --model slip")["independent"],
        true
    );
    assert_eq!(
        workspace.run_json("kg independent rain sun --given slip --model slip")["independent"],
        false
    );
    assert_eq!(
        workspace.run_json("kg adjust wet slip --model slip")["sets"],
        json!([[]])
    );
}

#[test]
fn isolates_runs_from_draft_until_promotion() {
    let workspace = TestWorkspace::new();
    workspace.run_text("kg import w.ttl --name air");
    let run_in_world =
        |world: &str| workspace.run_json(&format!("run s.yaml --portfolio p.csv --world {world}"));
    let old = run_in_world("air");
    workspace.run_text("kg link oil airlines --weight -2 --model air");
    assert_contains_all(
        &workspace.run_text("kg causes airlines --model air@draft"),
        &["assumed"],
    );
    // Oil doubles, so airlines are worth 2 to the power of the weight.
    let compute_price_product = |run: &Value| {
        run["variables"]["Airlines"]["mean"].as_f64().unwrap()
            * run["variables"]["Oil"]["mean"].as_f64().unwrap()
    };
    assert_eq!(run_in_world("air")["digest"], old["digest"]);
    assert!(
        (compute_price_product(&run_in_world("air@draft")) / compute_price_product(&old) - 0.5)
            .abs()
            < 0.02
    );

    let promote = "kg promote s.yaml --portfolio p.csv --model air";
    workspace.expect_input_error(&format!("{promote} --confirm 000000"));
    let code = workspace.run_json(promote)["code"]
        .as_str()
        .unwrap()
        .to_owned();
    workspace.run_text(&format!("{promote} --confirm {code}"));
    assert_ne!(run_in_world("air")["digest"], old["digest"]);
    assert_eq!(run_in_world("air@1")["digest"], old["digest"]);
    assert_near(
        &workspace.run_json(&format!("why {}", old["runId"].as_str().unwrap()))["total"],
        500.0,
        20.0,
    );
}

#[test]
fn undoes_one_edit_and_skips_version_for_rejected_edit() {
    let workspace = create_workspace();
    let count_links = || {
        workspace
            .run_json("kg links --model slip@draft")
            .as_array()
            .unwrap()
            .len()
    };
    workspace.run_text("kg link sun slip --model slip");
    workspace.run_text("kg remove wet --model slip");
    assert_eq!(count_links(), 1);
    workspace.run_text("kg undo --model slip");
    assert_eq!(count_links(), 4);
    let history = workspace.run_json("kg history --model slip");
    assert_contains_all(
        &workspace.expect_input_error("kg link slip rain --model slip"),
        &["cycle"],
    );
    assert_contains_all(
        &workspace.expect_input_error("kg link rain wet --confidence 1.5 --model slip"),
        &["0 to 1"],
    );
    assert_eq!(workspace.run_json("kg history --model slip"), history);
}

#[test]
fn scales_response_by_link_weight() {
    let response = TestWorkspace::new()
        .run_json("kg response oil airlines --by 25% --hold 1Y --horizon 6M --model w.ttl");
    let last = response["path"].as_array().unwrap().last().unwrap();
    assert_near(
        &json!(last["mean"].as_f64().unwrap() / last["baseline"].as_f64().unwrap()),
        1.0 / 1.25,
        0.03,
    );
}

#[test]
fn keeps_numeric_causal_model_names_apart_from_risk_model_versions() {
    let workspace = create_workspace();
    workspace.run_json("model show");
    let risk_versions = workspace.run_json("model list");
    for name in [
        "0000000000x",
        "00000000000000000001",
        "00000000000000000002",
    ] {
        let imported = workspace.run_json(&format!("kg import slip.csv --name {name}"));
        assert_eq!(imported["links"], 3, "{name}");
        assert_eq!(workspace.run_json("model list"), risk_versions, "{name}");
    }
}
