//! `why`, against closed-form results on a linear chain.

use serde_json::Value;

use crate::harness::*;

/// Runs `events` in a noiseless world of A → B → C and an isolated variable. 1,000 is held in C and
/// 500 in B, which start at 100.
fn simulate_events(events: &[(&str, &str, &str, f64)]) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("w.ttl", ":m a acps:CausalModel ; acps:includesVariable :A, :B, :C, :Island .
:A wsm:initialValue 100 . :B wsm:initialValue 100 . :C wsm:initialValue 100 . :Island wsm:initialValue 100 .
<< :B acps:promotes :A >> wsm:impact 0.5 .
<< :C acps:promotes :B >> wsm:impact 2 .");
    workspace.write_file("p.csv", "name,variable,value\nFar,C,1000\nNear,B,500\n");
    let format_event = |(id, trigger, variable, value): &(&str, &str, &str, f64)| {
        format!(
            "  - {{ eventID: {id}, trigger: {{ {trigger} }}, duration: 30D, eventDefinition: {{ shockParameters: [{{ variable: {variable}, shockFunction: {{ absolute_value: {value} }} }}] }} }}\n"
        )
    };
    let header = SCENARIO.split_inclusive("timeline:\n").next().unwrap();
    workspace.write_file(
        "s.yaml",
        header.to_owned() + &events.iter().map(format_event).collect::<String>(),
    );
    workspace.run_text(RUN);
    workspace
}

const EARLY_TRIGGER: &str = "onDate: 2026-01-03";

#[track_caller]
fn assert_contributions(contributions: &Value, expected: &[(&str, f64)]) {
    assert_eq!(
        contributions.as_object().unwrap().len(),
        expected.len(),
        "{contributions}"
    );
    for &(name, loss) in expected {
        assert_near(&contributions[name], loss, 1e-3);
    }
}

#[test]
fn matches_analytic_attribution_on_linear_chain() {
    // A falls 20, so B falls 10% and C 20%.
    let workspace = simulate_events(&[
        ("Fall", EARLY_TRIGGER, "A", 80.0),
        ("Storm", EARLY_TRIGGER, "Island", 1.0),
    ]);
    let attribution = workspace.run_json("why last");
    assert_near(&attribution["total"], 250.0, 1e-3);
    assert_contributions(&attribution["byEvent"], &[("Fall", 250.0), ("Storm", 0.0)]);
    assert_eq!(attribution["byEvent"]["Storm"], 0.0);
    assert_contributions(&attribution["byVariable"], &[("C", 200.0), ("B", 50.0)]);
    assert_contributions(
        &attribution["byPosition"],
        &[("Far", 200.0), ("Near", 50.0)],
    );
    assert_eq!(
        attribution["routes"][0]["variables"],
        serde_json::json!(["A", "B", "C"])
    );
    assert_near(
        &workspace.run_json("why last --cut B,C")["counterfactual"]["total"],
        50.0,
        1e-3,
    );
    assert_near(
        &workspace.run_json("why last --without fall")["counterfactual"]["total"],
        0.0,
        1e-3,
    );
}

#[test]
fn splits_loss_equally_between_trigger_and_triggered_event() {
    let workspace = simulate_events(&[
        ("Spark", EARLY_TRIGGER, "Island", 1.0),
        ("Fire", "onCondition: Island < 50", "C", 60.0),
    ]);
    assert_contributions(
        &workspace.run_json("why last")["byEvent"],
        &[("Spark", 200.0), ("Fire", 200.0)],
    );
}

#[test]
fn reports_sampled_method_for_many_events() {
    let names = ["E1", "E2", "E3", "E4", "E5", "E6", "E7"];
    let mut events: Vec<_> = names
        .iter()
        .map(|&id| (id, EARLY_TRIGGER, "Island", 1.0))
        .collect();
    events.push(("Fall", EARLY_TRIGGER, "A", 80.0));
    let attribution = simulate_events(&events).run_json("why last");
    assert_contains_all(attribution["method"].as_str().unwrap(), &["sampled"]);
    assert_near(&attribution["byEvent"]["Fall"], 250.0, 1e-3);
}

#[test]
fn sums_each_attribution_to_run_total() {
    let workspace = TestWorkspace::new();
    let run = workspace.run_json("run credit-crisis --paths 200");
    let attribution = workspace.run_json("why last");
    let total = run["portfolio"]["peakLoss"].as_f64().unwrap()
        - run["portfolio"]["baselinePeak"]["mean"].as_f64().unwrap();
    assert_near(&attribution["total"], total, 1e-5 * total);
    for split in ["byEvent", "byVariable", "byPosition"] {
        let sum: f64 = attribution[split]
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_f64)
            .sum();
        assert_near(&attribution["total"], sum, 1e-9);
    }
}
