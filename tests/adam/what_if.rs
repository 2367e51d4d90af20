//! What-ifs and their follow-ups, and `compare`, with no language model.

use serde_json::{Value, json};

use crate::harness::*;

/// Returns the mean of `variable` on the first day of the last run, minus its starting value.
fn compute_first_day_change(workspace: &TestWorkspace, variable: &str) -> Value {
    workspace.run_text(&format!("export last first.csv --variable {variable}"));
    let text = workspace.read_file("first.csv");
    std::fs::remove_file(workspace.resolve_path("first.csv")).unwrap();
    let read_mean = |line: usize| {
        text.lines()
            .nth(line)
            .unwrap()
            .split(',')
            .nth(2)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    json!(read_mean(2) - read_mean(1))
}

#[test]
fn applies_follow_ups_to_last_run() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.csv", "name,variable,value\nShares,SP500_Index,1000\n");
    let get_command = |sentence: &str| {
        workspace.run_json(&format!("ask \"{sentence}\""))["command"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    workspace.run_text("run pandemic --portfolio book.csv --paths 20");
    assert_eq!(get_command("what if stocks fall?"), "");
    assert_eq!(get_command("a fifth"), "run --shock 'SP500_Index -20%'");
    assert_eq!(
        get_command("now with 200 paths"),
        "run --shock 'SP500_Index -20%' --paths 200"
    );
    assert_eq!(
        get_command("make that 30%"),
        "run --shock 'SP500_Index -30%' --paths 200"
    );
    assert_eq!(
        get_command("same on my other portfolio"),
        "run --shock 'SP500_Index -30%' --portfolio book.csv --paths 200"
    );
    assert_near(
        &compute_first_day_change(&workspace, "SP500_Index"),
        -0.3 * 6845.5,
        0.01,
    );

    let run = workspace.run_json("show last");
    assert!(
        !workspace
            .home
            .join("lake")
            .join(run["runId"].as_str().unwrap())
            .join("paths.parquet")
            .exists()
    );
    assert_eq!(get_command("save it as bear"), "save bear");
    assert_eq!(
        workspace.run_json("run bear --portfolio book.csv --paths 200")["digest"],
        run["digest"]
    );
    assert_contains_all(
        &workspace.expect_input_error("save bear"),
        &["not a what-if"],
    );
}

#[test]
fn shifts_whole_curve_and_propagates_single_tenor() {
    let workspace = TestWorkspace::new();
    workspace.run_text("run --shock 'curve +150bp' --paths 50");
    for tenor in [
        "Fed_Funds_Rate",
        "US_3M_Yield",
        "US_2Y_Yield",
        "US_30Y_Yield",
    ] {
        assert_near(&compute_first_day_change(&workspace, tenor), 1.5, 1e-4);
    }
    let run = workspace.run_json("run --shock '2-year +100bp' --paths 50");
    assert_contains_all(
        run["understood"].as_str().unwrap(),
        &["With it go", "horizon is 1 year", "imposed"],
    );
    let moves = ["US_2Y_Yield", "US_5Y_Yield", "US_10Y_Yield", "US_30Y_Yield"].map(|tenor| {
        compute_first_day_change(&workspace, tenor)
            .as_f64()
            .unwrap()
    });
    assert!(
        moves.is_sorted_by(|a, b| a > b) && moves[3] > 0.2,
        "{moves:?}"
    );
}

#[test]
fn infers_causes_of_observed_but_not_imposed_shock() {
    let workspace = TestWorkspace::new();
    workspace.run_text("ask 'VIX hits 60, 200 paths'");
    assert!(
        compute_first_day_change(&workspace, "SP500_Index")
            .as_f64()
            .unwrap()
            < -500.0
    );
    workspace.run_text("ask 'impose it instead'");
    assert_near(
        &compute_first_day_change(&workspace, "SP500_Index"),
        0.0,
        30.0,
    );
}

#[test]
fn separates_significant_difference_from_noise() {
    let workspace = TestWorkspace::new();
    for options in ["-20%' --seed 1", "-20%' --seed 2", "-30%' --seed 2"] {
        workspace.run_text(&format!("run --paths 500 --shock 'equities {options}"));
    }
    let ids: Vec<Value> = workspace
        .run_json("runs")
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["runId"].clone())
        .collect();
    let noise = workspace.run_json(&format!("compare {} {}", ids[2], ids[1]));
    assert_eq!(
        noise["differences"],
        json!([{ "input": "seed", "values": ["1", "2"] }])
    );
    assert_eq!(noise["runs"][1]["gaps"]["peakLoss"]["exceedsError"], false);
    let significant = workspace.run_json("compare");
    assert_eq!(
        significant["differences"],
        json!([{ "input": "SP500Shock SP500_Index percentage_change", "values": ["-0.2", "-0.3"] }])
    );
    assert_eq!(
        significant["runs"][1]["gaps"]["peakLoss"]["exceedsError"],
        true
    );
    assert_contains_all(
        &workspace.run_text("compare"),
        &["AAAA", "BBBB", "run B is worse"],
    );
}

#[test]
fn shocks_every_variable_in_default_mode() {
    let workspace = TestWorkspace::new();
    for variable in workspace.run_json("variables").as_array().unwrap() {
        let name = variable["name"].as_str().unwrap();
        let start = variable["start"].as_f64().unwrap();
        let run = workspace.run_json(&format!(
            "run --shock '{name} x1.2 for 1Y' --horizon 1Y --paths 32"
        ));
        assert_near(&run["variables"][name]["mean"], 1.2 * start, 1e-3 * start);
    }
}

#[test]
fn resolves_working_directory_files_by_keywords() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "2026_Supervisory_Severely_Adverse.csv",
        "Date,Unemployment rate\n2026 Q1,6\n2026 Q2,8\n",
    );
    workspace.write_file(
        "schwab_positions.csv",
        "name,variable,value\nBarrels,oil,100\n",
    );
    let ask_sentence = |sentence: &str| workspace.run_json(&format!("ask \"{sentence}\""));
    let oil = ask_sentence("what if oil hits 150 on my schwab file with 100 paths");
    assert_eq!(oil["result"]["portfolio"]["name"], "schwab_positions.csv");

    for sentence in [
        "run the Fed's 2026 severely adverse scenario on my schwab file",
        "rerun the fed scenario",
        "run the severely adverse scenario again",
    ] {
        let suggestion = ask_sentence(sentence);
        assert_eq!(suggestion["command"], "");
        assert_contains_all(
            suggestion["answer"].as_str().unwrap(),
            &["run 2026_Supervisory_Severely_Adverse.csv"],
        );
    }
    assert_eq!(
        ask_sentence("run the stagflationary scenario again")["command"],
        ""
    );
}

#[test]
fn reports_runs_as_identical_only_when_equal() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text(RUN);
    let identical_report = workspace.run_text("compare");
    assert_contains_all(&identical_report, &["Identical.", "inputs are the same"]);
    assert!(!identical_report.contains("less A"), "{identical_report}");

    workspace.write_file("p.csv", "name,variable,value\nCarriers,Oil,1000\n");
    workspace.run_text(RUN);
    let different_report = workspace.run_text("compare");
    assert_contains_all(&different_report, &["less A", "details of the portfolio"]);
    assert!(
        !different_report.contains("Identical")
            && !different_report.contains("inputs are the same"),
        "{different_report}"
    );
}
