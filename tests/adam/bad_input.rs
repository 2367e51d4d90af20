mod saved_tables;

use crate::harness::*;

fn capture_check_error(scenario: &str) -> String {
    let workspace = TestWorkspace::new();
    workspace.write_file("s.yaml", scenario);
    workspace.expect_input_error("check s.yaml --world w.ttl")
}

#[test]
fn reports_all_errors_with_line_and_suggestion() {
    let scenario = SCENARIO.replace("duration", "durtion").replace("variable: Oil", "variable: crud").replace("2026-01-03", "2027-01-03")
        + "        - { variable: Airlines, shockFunction: percentage_change, distribution: { type: Normal, mean: -35, std_dev: -1 } }
        - { variable: Airlines, shockFunction: absolute_value, distribution: { type: Normall } }
  - { eventID: Embargo, trigger: { onCondition: 'Oil >' }, duration: 5 days, eventDefinition: { shockParameters: [] } }
  - { eventID: Later, trigger: { afterEvent: Embrago }, duration: 5, eventDefinition: {} }
";
    insta::assert_snapshot!(capture_check_error(&scenario));
}

#[test]
fn rejects_percentage_written_as_whole_number() {
    assert_contains_all(
        &capture_check_error(&SCENARIO.replace("absolute_value: 100", "percentage_change: -35")),
        &["s.yaml:15:", "write -0.35"],
    );
}

#[test]
fn resolves_nested_yaml_merges_with_source_lines() {
    let primitives = "eventPrimitives:
  Base: &Base
    shockParameters:
      - { variable: Oil, shockFunction: { absolute_value: 100 } }
  Middle: &Middle { <<: *Base, eventType: MarketShock }
  Top: &Top { <<: *Middle, description: Told three times. }
timeline:
  - { eventID: E, trigger: { onDate: 2026-01-03 }, duration: 99D, eventDefinition: { <<: *Top } }
";
    let workspace = TestWorkspace::new();
    let scenario = SCENARIO.split("timeline:").next().unwrap().to_owned() + primitives;
    workspace.write_file("s.yaml", &scenario);
    let run = workspace.run_json(RUN);
    assert_near(&run["variables"]["Oil"]["mean"], 100.0, 1e-9);
    assert_eq!(run["events"]["E"]["description"], "Told three times.");
    assert_eq!(
        capture_check_error(&scenario.replace("variable: Oil", "variable: Oill")),
        "error: s.yaml:11: the world has no variable `Oill`. Did you mean `Oil`?\n"
    );
}

#[test]
fn accepts_300_aliases_of_one_primitive() {
    let events: String = (0..300).map(|n| format!("  - {{ eventID: E{n}, trigger: {{ onDate: 2026-01-03 }}, duration: 1D, eventDefinition: *P }}\n")).collect();
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace(
            "timeline:\n",
            &format!("eventPrimitives: {{ P: &P {{ shockParameters: [] }} }}\ntimeline:\n{events}"),
        ),
    );
    assert_eq!(
        workspace.run_json("check s.yaml --world w.ttl")["events"],
        301
    );
}

#[test]
fn rejects_invalid_arguments_without_storing_run() {
    let workspace = TestWorkspace::new();
    workspace.write_file("slip.csv", "name,variable,value\nA,Oil,1\nB,Airlnes,1\n");
    for (arguments, cause) in [
        ("run pandemc", "Did you mean `pandemic`?"),
        ("run absent.yaml", "absent.yaml: there is no such file"),
        (
            "run s.yaml --world w.ttl --portfolio slip.csv",
            "slip.csv:3: the world has no variable `Airlnes`. Did you mean `Airlines`?",
        ),
        (
            "run s.yaml --world p.csv",
            "p.csv:1:1: this is not valid Turtle",
        ),
        (
            "run p.csv",
            "p.csv: this table has no dates, so it cannot be a scenario. Give a portfolio with --portfolio.",
        ),
        ("run pandemic --paths 0", "at least one path"),
        ("run pandemic --focus glod", "Did you mean `Gold`?"),
        ("show", "no runs yet"),
        ("export last out.xls", "End it in .csv, .parquet or .xlsx"),
        ("", "needs a terminal"),
    ] {
        assert_contains_all(&workspace.expect_input_error(arguments), &[cause]);
    }
    assert_eq!(workspace.run_json("runs"), serde_json::json!([]));
}

#[test]
fn escapes_control_sequences_from_file() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("Oil doubles", r#""\e]0;owned\a""#),
    );
    workspace.write_file("p.csv", "name,variable,value\n\u{1b}[2J,Airlines,1\n");
    let output = workspace.run_text(RUN)
        + &workspace.run_text("runs")
        + &workspace.run_text("portfolio show p.csv --world w.ttl");
    assert!(!output.contains('\u{1b}') && output.contains(r"\u{1b}]0;owned"));
}

#[test]
fn escapes_control_sequences_in_label() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        format!("{WORLD}:Airlines rdfs:label 'Air\\u001b[2J' ."),
    );
    let output = workspace.run_text(RUN) + &workspace.run_text("kg effects Oil --model w.ttl");
    assert!(
        !output.contains('\u{1b}') && output.contains(r"Air\u{1b}[2J"),
        "{output}"
    );
}

#[test]
fn rejects_invalid_correlations_and_suggests_nearest_matrix() {
    let workspace = TestWorkspace::new();
    let shocks = ["Gold", "VIX", "SP500"].map(|name| format!("{{ variable: {name}, shockFunction: percentage_change, distribution: {{ type: Normal, mean: 0, std_dev: 0.1 }} }}"));
    let prepare_check = |matrix: &str| {
        let header = SCENARIO.split("\n        - variable").next().unwrap();
        let shocks = shocks.join(", ");
        workspace.write_file(
            "s.yaml",
            format!("{header} [{shocks}, {{ correlationMatrix: {matrix} }}]"),
        );
        "check s.yaml"
    };
    let refusal = workspace.expect_input_error(prepare_check("[[1, 1, 0], [1, 1, 1], [0, 1, 1]]"));
    assert_contains_all(
        &refusal,
        &[
            "s.yaml:13:",
            "eigenvalue -0.414",
            "VIX_Index, 0.7607]",
            "0.1573]",
        ],
    );
    let suggested = refusal
        .split("valid correlations are ")
        .nth(1)
        .unwrap()
        .trim_end_matches(['.', '\n']);
    workspace.run_text(prepare_check(&format!("[{suggested}]")));
}

#[test]
fn diagnoses_copy_paste_artifacts_in_scenario() {
    for (scenario, cause) in [
        (format!("```yaml\n{SCENARIO}```\n"), "backticks"),
        (
            SCENARIO.replace("schemaVersion: ", "schemaVersion:\u{a0}"),
            "Line 1 has a no-break space",
        ),
        (
            SCENARIO.replace("value: 100", "value: '100'"),
            "Remove its quotes",
        ),
        (
            SCENARIO.replace("duration:", "overlay: 1\n    duration:"),
            "It must be true or false.",
        ),
        (
            SCENARIO.replace("duration:", "overlay: 'true'\n    duration:"),
            "It must be true or false. Remove its quotes.",
        ),
    ] {
        assert_contains_all(&capture_check_error(&scenario), &[cause]);
    }
}

#[test]
fn reports_stray_option_or_oversized_number_in_sentence() {
    let workspace = TestWorkspace::new();
    assert_contains_all(
        &workspace.expect_input_error("ask 'show me --paths/vix.csv'"),
        &["--paths/vix.csv"],
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!("ask 'oil falls {}%'", "5".repeat(40))),
        &["invalid value", "-55555"],
    );
    assert_contains_all(
        &workspace.expect_input_error("run --shock 'cared for =2'"),
        &["no variable `cared for`"],
    );
}
