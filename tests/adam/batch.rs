//! Batches and loss limits.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use crate::harness::{RUN, SCENARIO, TestWorkspace, assert_contains_all, assert_near, wait_until};

const BATCH: &str = "batch s.yaml milder.yaml --world w.ttl --portfolio books";

/// Airlines halve in `s`, and lose a fifth in `milder`. Oil doubles, and gains a quarter.
fn create_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        workspace
            .read_file("w.ttl")
            .replace("wsm:volatility 0.3", "wsm:volatility 0"),
    );
    workspace.write_file(
        "milder.yaml",
        SCENARIO.replace("absolute_value: 100", "absolute_value: 62.5"),
    );
    workspace.write_file(
        "books/air.csv",
        "name,variable,value\nCarriers,Airlines,1000\n",
    );
    workspace.write_file(
        "books/hedged.csv",
        "name,variable,value\nCarriers,Airlines,1600\nBarrels,Oil,400\n",
    );
    workspace
}

fn list_breaches(batch: &Value) -> Vec<String> {
    let cells = batch["cells"].as_array().unwrap().iter();
    let format_cell_breaches = |cell: &Value| {
        let format_breach = |breach: &Value| {
            format!(
                "{} {} {}",
                cell["portfolio"], cell["scenario"], breach["statistic"]
            )
            .replace('"', "")
        };
        cell["breaches"]
            .as_array()
            .unwrap()
            .iter()
            .map(format_breach)
            .collect::<Vec<_>>()
    };
    cells.flat_map(format_cell_breaches).collect()
}

#[test]
fn values_every_portfolio_under_every_scenario() {
    let workspace = create_workspace();
    workspace.write_file(
        "books/hedged.csv",
        "name,variable,weight\nCarriers,Airlines,80%\nBarrels,Oil,20%\n",
    );
    let batch = workspace.run_json(&format!("{BATCH} --value 2000"));
    for (cell, loss) in [500.0, 800.0 - 400.0, 200.0, 320.0 - 100.0]
        .into_iter()
        .enumerate()
    {
        assert_near(&batch["cells"][cell]["peakLoss"], loss, 1e-6);
    }
    assert_contains_all(
        &workspace.run_text(&format!("{BATCH} --value 2000")),
        &["2 scenarios × 2 portfolios", "air under s", "50.0", "11.0"],
    );
}

#[test]
fn matches_single_run_bit_for_bit() {
    let workspace = TestWorkspace::new();
    let header = "symbol,asset class,sector,duration,currency,value\n";
    workspace.write_file(
        "books/shares.csv",
        format!(
            "{header}AAA,Equity,Energy,,,500\nBBB,Equity,Financials,,EUR,700\nCCC,Equity,,,,-100\n"
        ),
    );
    workspace.write_file(
        "books/bonds.csv",
        format!("{header}T 4 2035,Fixed Income,Treasury,7.3,,900\nAAA,Equity,Energy,,,50\n"),
    );
    workspace.write_file(
        "books/options.csv",
        "symbol,quantity,price\nAAA,100,50\nAAA260619P00045000,1,2.5\n",
    );
    let options = "--horizon 9M --paths 2500 --seed 4";
    let batch = workspace.run_json(&format!(
        "batch cyberattack inflation-spike --portfolio books sample {options}"
    ));
    assert_eq!(batch["cells"].as_array().unwrap().len(), 8);
    for (index, cell) in batch["cells"].as_array().unwrap().iter().enumerate() {
        let scenario = cell["scenario"].as_str().unwrap();
        let name = cell["portfolio"].as_str().unwrap();
        let file = if name == "sample" {
            name.to_owned()
        } else {
            format!("books/{name}.csv")
        };
        let run = workspace.run_json(&format!(
            "run {scenario} --portfolio {file} {options} --keep-paths 0"
        ));
        assert_eq!(
            (
                &batch["scenarios"][index / 4]["digest"],
                &cell["unmappedShare"]
            ),
            (&run["digest"], &json!(0.0))
        );
        for field in [
            "value",
            "peakDate",
            "peakLoss",
            "peakVar99",
            "peakEs99",
            "meanLoss",
            "var99",
            "es99",
        ] {
            assert_eq!(
                cell[field], run["portfolio"][field],
                "{field} of {name} under {scenario}"
            );
        }
    }
}

#[test]
fn exits_with_status_3_and_result_on_breach() {
    let workspace = create_workspace();
    let (status, batch) = workspace.run_with_status(&format!(
        "{BATCH} --limit 25% --limit es99=390 --out result.csv"
    ));
    assert_eq!(
        (status, list_breaches(&batch)),
        (
            3,
            ["air s loss", "air s es99", "hedged s es99"]
                .map(String::from)
                .into()
        )
    );
    assert_contains_all(
        &workspace.read_file("result.csv"),
        &["portfolio,scenario,value", "loss es99"],
    );
    assert_eq!(
        workspace.run_with_status(&format!("{BATCH} --limit 50%")).0,
        0
    );

    assert_eq!(
        workspace.run_with_status(&format!("{RUN} --limit 49.9%")).0,
        3
    );
    assert_eq!(
        workspace
            .run_with_status(&format!("{RUN} --limit var99=501"))
            .0,
        0
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!("{RUN} --limit 0.15")),
        &["15%"],
    );
}

#[test]
fn overrides_global_limit_with_portfolio_limit() {
    let workspace = create_workspace();
    workspace.write_file("limits.csv", "Limits for 2026\n\nPortfolio;Scenario;Mean loss;ES 99%;Remarks\nAIR.csv;;60%;;Raised in May\nair;milder;19,5%;\nhedged;;;300\n");
    let (_, batch) = workspace.run_with_status(&format!("{BATCH} --limit 15% --limits limits.csv"));
    assert_eq!(
        list_breaches(&batch),
        ["hedged s es99", "hedged s loss", "air milder loss"]
    );

    workspace.write_file("limits.csv", "portfolio,loss\n");
    assert_contains_all(
        &workspace.expect_input_error(&format!("{BATCH} --limits limits.csv")),
        &["limits.csv", "sets no limit"],
    );

    workspace.write_file("limits.csv", "portfolio,loss,es98\nhedgde,10%\nair,lots\n");
    let refusal = workspace.expect_input_error(&format!("{BATCH} --limits limits.csv"));
    assert_contains_all(
        &refusal,
        &[
            "limits.csv:1",
            "es98",
            "limits.csv:2",
            "Did you mean `hedged`",
            "limits.csv:3",
        ],
    );
}

#[test]
fn applies_the_stricter_of_duplicate_limits_in_either_order() {
    let workspace = create_workspace();
    for (rows, expected_status) in [
        ("air,99%\nair,1%", 3),
        ("air,1%\nair,99%", 3),
        ("air,98%\nair,99%", 0),
    ] {
        workspace.write_file("limits.csv", format!("portfolio,loss\n{rows}\n"));
        let (status, _) = workspace.run_with_status(&format!("{BATCH} --limits limits.csv"));
        assert_eq!(status, expected_status, "{rows}");
    }
}

#[test]
fn reports_all_invalid_inputs_before_simulating() {
    let workspace = create_workspace();
    workspace.write_file(
        "milder.yaml",
        SCENARIO.replace("variable: Oil", "variable: Gas"),
    );
    workspace.write_file(
        "books/empty.csv",
        "name,variable,value\nCarriers,Airlines,many\n",
    );
    assert_contains_all(
        &workspace.expect_input_error(BATCH),
        &["milder.yaml", "Gas", "empty.csv"],
    );
    assert_contains_all(
        &workspace.expect_input_error("batch pandemic --out result.pdf"),
        &["result.pdf", ".xlsx"],
    );
    assert_contains_all(
        &workspace.expect_input_error("batch pandemic pandemic"),
        &["twice"],
    );
    (0..11).for_each(|index| {
        workspace.write_file(&format!("many/{index}.csv"), workspace.read_file("p.csv"))
    });
    assert_contains_all(
        &workspace.expect_input_error("batch s.yaml --world w.ttl --portfolio many --paths 1e8"),
        &["limit"],
    );
}

#[test]
fn escapes_portfolio_name_in_output() {
    let workspace = create_workspace();
    fs::rename(
        workspace.resolve_path("books/air.csv"),
        workspace.resolve_path("books/=1+1<script>.csv"),
    )
    .unwrap();
    workspace.run_text(&format!("{BATCH} --out r.csv --out r.html"));
    assert!(
        workspace
            .read_file("r.csv")
            .lines()
            .all(|line| !line.trim_start_matches('"').starts_with('='))
    );
    assert!(
        workspace.read_file("r.html").contains("=1+1&lt;script&gt;")
            && !workspace.read_file("r.html").contains("<script")
    );
}

#[test]
fn resumes_killed_batch_from_checkpoint() {
    let workspace = create_workspace();
    workspace.write_file(
        "milder.yaml",
        workspace
            .read_file("milder.yaml")
            .replace("monteCarloRuns: 50", "monteCarloRuns: 3000000"),
    );
    let mut child = workspace
        .build_command(BATCH)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let is_result = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().len() == 32;
    assert!(wait_until(|| {
        let mut batches = fs::read_dir(workspace.home.join("batches"))
            .into_iter()
            .flatten();
        batches.any(|batch| fs::read_dir(batch.unwrap().path()).unwrap().any(is_result))
    }));
    child.kill().unwrap();
    child.wait().unwrap();

    let resumed = workspace.run_json(BATCH);
    let fresh = workspace.run_json(BATCH);
    assert_eq!(
        (&resumed["resumed"], &fresh["resumed"]),
        (&json!(1), &json!(0))
    );
    assert_eq!(
        (&resumed["cells"], &resumed["scenarios"]),
        (&fresh["cells"], &fresh["scenarios"])
    );
}

#[test]
fn combines_scenarios_joined_by_plus() {
    let workspace = create_workspace();
    let grounding_scenario = SCENARIO
        .replace("Embargo", "Grounding")
        .replace("variable: Oil", "variable: Airlines")
        .replace("value: 100", "value: 20");
    workspace.write_file("g.yaml", grounding_scenario);
    let cell = &workspace
        .run_json("batch s.yaml+g.yaml --world w.ttl --portfolio books/hedged.csv")["cells"][0];
    assert_eq!(cell["scenario"], "s+g");
    assert_near(&cell["peakLoss"], 0.9 * 1600.0 - 400.0, 1e-6);
}

#[test]
fn uses_historic_table_in_directory_as_start_levels() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        workspace
            .read_file("w.ttl")
            .replace("200 .", "200 ; wsm:volatility 0.2 ."),
    );
    let header = "Scenario Name,Date,Oil,Airlines\n";
    workspace.write_file(
        "fed/past.csv",
        format!("{header}Actual,2019 Q3,70,90\nActual,2019 Q4,80,400\n"),
    );
    workspace.write_file(
        "fed/bad.csv",
        format!("{header}Adverse,2020 Q1,90,300\nAdverse,2020 Q2,99,100\n"),
    );
    let batch = workspace.run_json("batch fed --world w.ttl --portfolio p.csv --paths 50");
    assert_eq!(batch["scenarios"].as_array().unwrap().len(), 1);
    // Airlines fall from 400 to 100.
    assert_near(&batch["cells"][0]["peakLoss"], 750.0, 0.01);

    let build_table = |title: &str| format!("Date,{title}\n2020 Q1,90\n2020 Q2,100\n");
    workspace.write_file("pair/past.csv", workspace.read_file("fed/past.csv"));
    workspace.write_file("pair/Bad_Domestic.csv", build_table("Oil"));
    workspace.write_file("pair/Bad_International.csv", build_table("Airlines"));
    let paired = workspace.run_json("batch pair --world w.ttl --portfolio p.csv --paths 50");
    assert_eq!(paired["scenarios"].as_array().unwrap().len(), 1);
    assert_eq!(paired["scenarios"][0]["name"], "Bad");

    fs::remove_file(workspace.resolve_path("fed/bad.csv")).unwrap();
    assert_contains_all(
        &workspace.expect_input_error("batch fed --world w.ttl"),
        &["no scenarios", "--history"],
    );
}

#[test]
fn checks_tail_limit_at_horizon_and_peak() {
    let workspace = TestWorkspace::new();
    // Oil falls for two days, is reset to 50, and then diffuses for a year.
    let recovery_event = "  - { eventID: Back, trigger: { onDate: 2026-01-06 }, duration: 1D, \
        eventDefinition: { shockParameters: [{ variable: Oil, shockFunction: { absolute_value: 50 } }] } }";
    let dip_scenario = SCENARIO
        .replace("2026-01-11", "2026-12-31")
        .replace("value: 100", "value: 40");
    workspace.write_file("s.yaml", dip_scenario + recovery_event);
    workspace.write_file("p.csv", "name,variable,value\nBarrels,Oil,1000\n");
    // The dip costs 200. A year at a volatility of 0.3 has a 99% VaR of about 1000 (1 - e^-0.7) =
    // 500.
    let options = "--paths 2000 --limit var99=300";
    let (status, run) = workspace.run_with_status(&format!("{RUN} {options}"));
    assert_near(&run["portfolio"]["peakVar99"], 200.0, 0.01);
    assert_eq!(
        (status, &run["breaches"][0]["date"]),
        (3, &json!("2026-12-31"))
    );
    assert_near(&run["breaches"][0]["value"], 500.0, 60.0);
    let (status, batch) =
        workspace.run_with_status(&format!("{} {options}", RUN.replacen("run", "batch", 1)));
    assert_eq!(
        (status, &batch["cells"][0]["breaches"]),
        (3, &run["breaches"])
    );
}
