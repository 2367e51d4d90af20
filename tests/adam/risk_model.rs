//! Retraining, the registry and the red team.

use std::{fs, process::Stdio, time::Duration};

use serde_json::{Value, json};

use crate::harness::*;

/// Shares follow a rumour with a 12-day lag, and the rumour is almost constant unless an event
/// shocks it.
const WORLD: &str = ":m a acps:CausalModel ; acps:includesVariable :Rumour, :Shares .
:Rumour wsm:scale wsm:Log ; wsm:initialValue 100 ; wsm:volatility 0.001 .
:Shares wsm:scale wsm:Log ; wsm:initialValue 100 ; wsm:volatility 0.1 .
<< :Shares acps:promotes :Rumour >> wsm:impact 1 ; acps:temporalLag 'P12D'^^xsd:duration .
";

fn build_rumour_scenario(name: &str, day: &str, size: f64) -> String {
    format!(
        "schemaVersion: bssds/1.0
scenarioMetadata: {{ name: {name} }}
globalParameters: {{ simulationStartDate: 2026-01-01, simulationEndDate: 2026-05-01, timestep: 1D, monteCarloRuns: 1000 }}
timeline:
  - eventID: {name}
    trigger: {{ onDate: {day} }}
    duration: 1D
    eventDefinition: {{ shockParameters: [{{ variable: Rumour, shockFunction: {{ percentage_change: {size} }} }}] }}
"
    )
}

pub fn create_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("w.ttl", WORLD);
    workspace.write_file("p.csv", "name,variable,value\nFund,Shares,1000\n");
    workspace.write_file("home/config.toml", "[run]\nworld = 'w.ttl'");
    workspace.run_text("portfolio use p.csv");
    workspace.write_file(
        "seen.yaml",
        build_rumour_scenario("Seen", "2026-02-11", -0.2),
    );
    workspace.write_file("new.yaml", build_rumour_scenario("New", "2026-03-04", -0.3));
    workspace
}

#[test]
fn predicts_gaussian_expected_shortfall_with_baseline() {
    // σ·√(14/365) · φ(1.645) / 0.05, less the second-order term of the exponential.
    assert_near(
        &create_workspace().run_json("model predict")["es"],
        39.6,
        1.5,
    );
}

#[test]
fn outperforms_baseline_after_retraining_and_requires_approval() {
    let workspace = create_workspace();
    let run = workspace.run_json("run seen.yaml --retrain");
    assert_eq!(
        workspace.collect_field("model list", "status"),
        ["current", "pending_review"]
    );
    let version = workspace.run_json("model show v2");
    assert_eq!(version["lineage"][0]["runId"], run["runId"]);
    assert_near(&version["metrics"]["breaches"], 0.05, 0.01);

    let report = workspace.run_json("redteam new.yaml");
    let get_final_value = |side: &str| report[side]["finalValue"].as_f64().unwrap();
    assert!(
        report["verdict"] == "better"
            && get_final_value("candidate") > 900.0
            && get_final_value("baseline") < 720.0,
        "{}",
        report["finalValue"]
    );
    assert_eq!(
        workspace.run_json("redteam new.yaml --candidate v1 --baseline v2")["verdict"],
        "worse"
    );
    let self_comparison = workspace.run_json("redteam new.yaml --baseline v2");
    assert_eq!(
        (
            &self_comparison["verdict"],
            &self_comparison["es"]["interval"]
        ),
        (&json!("no clear difference"), &json!([0.0, 0.0]))
    );
    assert_contains_all(
        &workspace.run_text("redteam show r1"),
        &["Transcript of v2", "Transcript of v1", "awaits review"],
    );
    workspace.run_text("report r1 unsigned.md");
    assert_contains_all(
        &workspace.read_file("unsigned.md"),
        &[
            "# Red team: v2 against v1",
            "No reviewer has signed",
            "## Transcript of v1",
        ],
    );
    assert_eq!(
        workspace.run_json("redteam approve r1")["status"],
        "approved"
    );
    workspace.run_text("report r1 signed.html");
    assert_contains_all(
        &workspace.read_file("signed.html"),
        &["approved the red team's report r1", "<svg"],
    );
    assert_eq!(
        workspace.run_json("report")["subject"],
        "the red team's evaluation r3"
    );
    workspace.expect_input_error("redteam reject r1");

    let predict_kept_fraction = || {
        workspace.run_json("model predict --run last --on 2026-02-12")["keep"]
            .as_f64()
            .unwrap()
    };
    assert!(predict_kept_fraction() > 0.9);
    workspace.expect_input_error("model rollback v2");
    workspace.run_text("model approve v2");
    assert!(predict_kept_fraction() < 0.3);
    workspace.run_text("model rollback");
    assert!(predict_kept_fraction() > 0.9);
}

#[test]
fn rates_inverted_candidate_as_worse() {
    let workspace = create_workspace();
    workspace.run_text("run seen.yaml --retrain");
    workspace.run_text("model export v2 good.json");
    let mut exported: Value = serde_json::from_str(&workspace.read_file("good.json")).unwrap();
    for regime in exported["model"]["regimes"].as_array_mut().unwrap() {
        let is_crisis = regime["moves"][0][1].as_f64().unwrap() < -0.15;
        regime["moves"] = json!([[0.0, if is_crisis { 0.0 } else { -0.06 }]]);
    }
    workspace.write_file("bad.json", exported.to_string());
    assert_eq!(
        workspace.run_json("model import bad.json")["status"],
        "pending_review"
    );
    assert_eq!(
        workspace.run_json("redteam new.yaml --candidate v3 --baseline v2")["verdict"],
        "worse"
    );
}

#[test]
fn rejects_scenario_equivalent_to_training_data() {
    let workspace = create_workspace();
    workspace.run_text("run seen.yaml --retrain");
    workspace.write_file(
        "dressed.yaml",
        build_rumour_scenario("Unheard", "2026-03-20", -0.21),
    );
    for scenario in [
        "seen.yaml",
        "dressed.yaml",
        "--shock 'rumour -20%'",
        "--shock 'rumour =80'",
    ] {
        assert_contains_all(
            &workspace.expect_input_error(&format!("redteam {scenario}")),
            &["v2 was trained on", "`Seen`"],
        );
    }
}

#[test]
fn skips_corrupt_dataset_and_keeps_lineage_on_prune() {
    let workspace = create_workspace();
    let run_and_get_id = |command: &str| {
        workspace.run_json(command)["runId"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let get_archive_path = |run: &str| workspace.home.join(format!("lake/{run}/paths.parquet"));
    let corrupt_archive = |run: &str| {
        let mut bytes = fs::read(get_archive_path(run)).unwrap();
        let offset = bytes.len() * 9 / 10;
        bytes[offset] ^= 1;
        fs::write(get_archive_path(run), bytes).unwrap();
    };
    let first_run = run_and_get_id("run seen.yaml --retrain");
    let second_run = run_and_get_id("run new.yaml");
    let unused_run = run_and_get_id("run new.yaml --seed 2");
    corrupt_archive(&unused_run);
    assert_contains_all(
        &workspace.expect_input_error(&format!("model tag {unused_run}")),
        &["damaged"],
    );
    corrupt_archive(&first_run);
    workspace.run_text(&format!("model tag {second_run}"));
    assert_eq!(
        workspace.run_json("model show v3")["lineage"]
            .as_array()
            .unwrap()
            .iter()
            .map(|dataset| &dataset["runId"])
            .collect::<Vec<_>>(),
        [&second_run]
    );
    assert_eq!(
        workspace.collect_field("audit --action dataset.damaged", "subject"),
        [&*first_run]
    );
    workspace.run_text("prune");
    assert_eq!(
        [&first_run, &second_run, &unused_run].map(|run| get_archive_path(run).exists()),
        [true, true, false]
    );
}

#[test]
fn trains_exactly_once_despite_kills() {
    let workspace = create_workspace();
    workspace.run_text("run seen.yaml");
    let list_subjects =
        |action: &str| workspace.collect_field(&format!("audit --action {action}"), "subject");
    for round in (0..200).take_while(|_| list_subjects("model.registered").len() < 2) {
        let mut child = workspace
            .build_command("model tag")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(15 * round));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    workspace.run_text("model tag");
    assert_eq!(
        (
            list_subjects("dataset.tagged").len(),
            list_subjects("model.registered")
        ),
        (1, vec!["v1".to_owned(), "v2".to_owned()])
    );
}
