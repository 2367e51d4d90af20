//! `--shock` on top of a scenario. In the test world, airlines move inversely with oil.

use crate::harness::*;

/// Oil is held at 100 from 3 January to the end, so airlines are at 100.
fn create_held_scenario() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("s.yaml", SCENARIO.replace("2D", "20D"));
    workspace
}

#[track_caller]
fn assert_final_levels(workspace: &TestWorkspace, arguments: &str, oil: f64, airlines: f64) {
    let run = workspace.run_json(&format!("{arguments} --paths 32"));
    assert_near(&run["variables"]["Oil"]["mean"], oil, 1e-3);
    assert_near(&run["variables"]["Airlines"]["mean"], airlines, 1e-3);
}

#[test]
fn adds_shock_to_variable_held_by_scenario() {
    let workspace = create_held_scenario();
    for (shock, oil) in [
        ("oil -20%", 80.0),
        ("oil +25", 125.0),
        ("oil x2 over 5D", 200.0),
        ("oil -20% observed", 80.0),
    ] {
        let arguments = format!("{RUN} --shock '{shock}'");
        assert_final_levels(&workspace, &arguments, oil, 10_000.0 / oil);
    }
    assert_final_levels(
        &workspace,
        &format!("{RUN} --shock 'airlines -10%'"),
        100.0,
        90.0,
    );
}

#[test]
fn propagates_shock_to_effect_observed_by_table() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "table.csv",
        "Date,Airlines\n2026-01-31,150\n2026-02-28,100\n",
    );
    let arguments = "run table.csv --world w.ttl --portfolio p.csv --shock 'oil +25%'";
    assert_final_levels(&workspace, arguments, 125.0, 80.0);
    assert_eq!(workspace.run_json("show last")["end"], "2026-02-28");
}

#[test]
fn applies_level_shock_unless_scenario_sets_variable() {
    let workspace = create_held_scenario();
    assert_final_levels(
        &workspace,
        &format!("{RUN} --shock 'airlines =70'"),
        100.0,
        70.0,
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!("{RUN} --shock 'oil =150'")),
        &["level of Oil", "`Embargo`", "Oil +20%"],
    );
}

#[test]
fn includes_overlay_in_trigger_condition() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("onDate: 2026-01-03", "onCondition: 'Airlines < 120'"),
    );
    let get_fired = |options| {
        workspace.run_json(&format!("{RUN} {options}"))["events"]["Embargo"]["fired"].clone()
    };
    assert_eq!([get_fired(""), get_fired("--shock 'oil x2'")], [0.0, 1.0]);
}

#[test]
fn saves_attributes_and_replays_overlay() {
    let workspace = create_held_scenario();
    let run = workspace.run_json(&format!("{RUN} --shock 'oil +25%'"));
    assert_near(&run["portfolio"]["peakLoss"], 600.0, 1e-3);
    assert!(
        workspace.run_json("why last")["byEvent"]["OilShock"]
            .as_f64()
            .unwrap()
            > 90.0
    );
    assert_eq!(workspace.run_json("replay last")["identical"], true);
    workspace.run_text("save extra");
    let saved = "run s.yaml extra --world w.ttl --portfolio p.csv";
    assert_eq!(workspace.run_json(saved)["digest"], run["digest"]);
    assert_final_levels(
        &workspace,
        &format!("{saved} --shock 'oil x2'"),
        250.0,
        40.0,
    );
}

#[test]
fn compounds_further_falls_on_historical_replay() {
    // The replay's four moves of the S&P 500.
    let replay_ratio = 0.87 * 0.879 * 1.174 * 0.831;
    let workspace = TestWorkspace::new();
    for (sentence, ratio) in [
        (
            "replay 2022 and stocks fall a further 20% with 32 paths",
            0.8,
        ),
        ("stocks fall another 10%", 0.72),
    ] {
        let answer = workspace.run_json(&format!("ask '{sentence}'"));
        let index = &answer["result"]["variables"]["SP500_Index"];
        let expected = index["start"].as_f64().unwrap() * replay_ratio * ratio;
        assert_near(&index["mean"], expected, 0.01);
    }
}
