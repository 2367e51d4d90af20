//! The step that a result is reported at, and the labels of its stressed VaR and ES.

use serde_json::json;

use crate::harness::*;

const INPUT_ARGUMENTS: &str = "late.yaml --world drift.ttl --portfolio stock.csv";

/// 100,000 is held in a price that falls by `daily_fall` a day with no noise, and is set to 150 on
/// 11 January. The largest mean loss is 9,000 × `daily_fall`, on 10 January.
fn create_late_gain(daily_fall: f64) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "drift.ttl",
        format!(
            ":m a acps:CausalModel ; acps:includesVariable :Oil .
             :Oil wsm:initialValue 100 ; wsm:drift {} .",
            -365.0 * daily_fall
        ),
    );
    workspace.write_file("stock.csv", "name,variable,value\nBarrels,Oil,100000\n");
    let scenario = SCENARIO
        .replace("2026-01-11", "2026-01-15")
        .replace("2026-01-03", "2026-01-11")
        .replace("2D", "5D")
        .replace("absolute_value: 100", "absolute_value: 150");
    workspace.write_file("late.yaml", scenario);
    workspace
}

#[test]
fn skips_negligible_peak_in_every_command() {
    let workspace = create_late_gain(0.03);
    let run = workspace.run_json(&format!("run {INPUT_ARGUMENTS}"));
    let portfolio = &run["portfolio"];
    assert_eq!(portfolio["peakDate"], "2026-01-15");
    assert_near(&portfolio["peakLoss"], -50_000.0, 1e-3);
    assert_near(&portfolio["positions"][0]["peakLoss"], -50_000.0, 1e-3);
    assert_near(
        &run["events"]["Embargo"]["peakLossIfFired"],
        -50_000.0,
        1e-3,
    );
    assert_contains_all(
        run["analysis"].as_str().unwrap(),
        &["ends on 15 Jan 2026", "270", "10 Jan 2026"],
    );
    assert_eq!(workspace.run_json("why last")["date"], "2026-01-15");
    let batch = workspace.run_json(&format!("batch {INPUT_ARGUMENTS}"));
    assert_eq!(batch["cells"][0]["peakDate"], "2026-01-15");
    let sweep = workspace.run_json(&format!(
        "sweep {INPUT_ARGUMENTS} --vary severity=1..2 --steps 2 --paths 32"
    ));
    assert_eq!(sweep["points"][0]["peakDate"], "2026-01-15");
}

#[test]
fn reports_material_peak_before_late_gain() {
    let run = create_late_gain(1.0).run_json(&format!("run {INPUT_ARGUMENTS}"));
    assert_eq!(run["portfolio"]["peakDate"], "2026-01-10");
    assert_near(&run["portfolio"]["peakLoss"], 9_000.0, 1e-3);
}

#[test]
fn applies_loss_limit_to_negligible_peak() {
    let workspace = create_late_gain(0.03);
    for command in ["run", "batch"] {
        let get_status = |limit| {
            workspace
                .run_with_status(&format!("{command} {INPUT_ARGUMENTS} --limit {limit}"))
                .0
        };
        assert_eq!([get_status(260), get_status(280)], [3, 0], "{command}");
    }
}

#[test]
fn replays_bundle_with_negligible_peak() {
    let workspace = create_late_gain(0.03);
    let peak = workspace.run_json(&format!("run {INPUT_ARGUMENTS}"))["portfolio"]["negligiblePeak"]
        .clone();
    workspace.run_text("bundle last run.json");
    let mut bundle: serde_json::Value =
        serde_json::from_str(&workspace.read_file("run.json")).unwrap();
    bundle["original"]["peakDate"] = json!("2026-01-10");
    bundle["original"]["peak"] = peak["loss"].clone();
    workspace.write_file("run.json", bundle.to_string());
    assert_eq!(workspace.run_json("replay run.json")["identical"], true);
}

#[test]
fn labels_stressed_figures_with_scenario_and_date() {
    let workspace = TestWorkspace::new();
    // The run ends while oil is held, so the peak is on 3 January with any seed.
    for seed in [1, 2] {
        workspace.run_text(&format!("{RUN} --horizon 3D --seed {seed}"));
    }
    let input_arguments = RUN.trim_start_matches("run ");
    for command in [
        "ask \"what's my VaR\"",
        "show last",
        "risk last",
        "compare",
        "runs",
        "replay last",
        "hedge last --paths 2000",
        &format!("batch {input_arguments}"),
        &format!("sweep {input_arguments} --vary severity=1..2 --steps 2 --paths 32"),
    ] {
        let words: Vec<_> = workspace
            .run_text(command)
            .split_whitespace()
            .map(str::to_lowercase)
            .collect();
        let scenario = if command.starts_with("batch") {
            "scenario"
        } else {
            "oil doubles"
        };
        assert_contains_all(
            &words.join(" "),
            &["stressed", scenario, "jan 2026", "not ordinary"],
        );
    }
    let answer = workspace.run_json("ask \"what's my VaR\"");
    assert_contains_all(
        answer["answer"].as_str().unwrap(),
        &[
            "Under \"Oil doubles\", the stressed VaR (99%, at 3 Jan 2026) is 500",
            "stressed ES (99%, at 3 Jan 2026)",
        ],
    );
}

#[test]
fn labels_stressed_var_in_llm_answer() {
    let script = crate::mock_server::MockResponse::from_text(
        "The portfolio's 99% VaR is {portfolio.peakVar99}.",
    );
    let (workspace, server) = TestWorkspace::with_mock_llm([script]);
    let label = "stressed VaR (99%, at 3 Jan 2026) under Oil doubles";
    assert_contains_all(
        workspace.run_json(&format!("{RUN} --horizon 3D"))["analysis"]
            .as_str()
            .unwrap(),
        &["The portfolio's 99% VaR is 500", label, "not ordinary"],
    );
    assert_contains_all(&server.get_request_bodies()[0].to_string(), &[label]);
}

#[test]
fn omits_stressed_var_for_ordinary_var_question() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    for question in [
        "what is my 1-day 95% VaR",
        "daily value at risk?",
        "what is my VaR over 10 days",
        "value at risk at 99% for one week",
    ] {
        let reply = workspace.run_json(&format!("ask '{question}'"));
        assert_eq!(reply["command"], "");
        assert_contains_all(
            reply["answer"].as_str().unwrap(),
            &["cannot compute ordinary VaR"],
        );
    }
}
