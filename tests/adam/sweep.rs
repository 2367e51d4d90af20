//! `sweep`.

use serde_json::Value;

use crate::harness::*;

fn run_sweep(workspace: &TestWorkspace, options: &str) -> Value {
    workspace.run_json(&format!("{} {options}", RUN.replace("run", "sweep")))
}

/// Airlines are worth 1000 · (50 / oil) ^ weight while oil is held.
#[test]
fn matches_analytic_loss_and_single_run() {
    let workspace = TestWorkspace::new();
    let grid = run_sweep(
        &workspace,
        "--vary oil=+100%..+300% --vary 'Oil->Airlines=1..2' --steps 2 --paths 50",
    );
    for (point, loss) in grid["points"]
        .as_array()
        .unwrap()
        .iter()
        .zip([500.0, 750.0, 750.0, 937.5])
    {
        assert_near(&point["peakLoss"], loss, 3.0);
    }
    let run = workspace.run_json(RUN);
    for field in ["peakLoss", "peakEs99"] {
        assert_near(
            &grid["points"][0][field],
            run["portfolio"][field].as_f64().unwrap(),
            1e-3,
        );
    }
    assert_near(
        &run_sweep(&workspace, "--vary severity=0..2 --steps 2")["points"][1]["peakLoss"],
        750.0,
        3.0,
    );
    assert_near(
        &workspace.run_json(
            "sweep --world w.ttl --portfolio p.csv --vary oil=100..200 --steps 2 --horizon 2D",
        )["points"][1]["peakLoss"],
        750.0,
        3.0,
    );
    assert_contains_all(
        &workspace.expect_input_error(
            "sweep s.yaml --world w.ttl --portfolio p.csv --vary Embarg.duration=1..5",
        ),
        &["`Embargo`"],
    );
}

#[test]
fn ranks_assumptions_by_25_percent_perturbation() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("absolute_value: 100", "percentage_change: 1"),
    );
    let ranking = run_sweep(&workspace, "")["ranking"].take();
    assert_eq!(
        [&ranking[0]["name"], &ranking[1]["name"]],
        ["Oil->Airlines", "Embargo.Oil"]
    );
    assert_near(
        &ranking[0]["weaker"],
        500.0 - 1000.0 * 0.5_f64.powf(0.75),
        1.0,
    );
    assert_near(&ranking[1]["stronger"], 500.0 - 1000.0 / 2.25, 1.0);
}
