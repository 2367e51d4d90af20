//! The wording of reports, for readers who did not make the run.

use crate::harness::*;

/// The large moves are in the stock market, GDP and unemployment.
const TABLE: &str = "\
Date,Real GDP growth,Unemployment rate,CPI inflation rate,3-month Treasury rate,\
5-year Treasury yield,Mortgage rate,Prime rate,Dow Jones Total Stock Market Index (Level)
2026 Q1,-6,7,2.5,3,3.2,6,6.5,50000
2026 Q2,-2,11,2.4,2.8,3.1,5.9,6.2,35000
2026 Q3,1,9,2.4,2.8,3.1,5.9,6.2,40000
";

const POSITIONS: &str = "\
Symbol,Description,Quantity,Market Value
SPY,SPDR S&P 500 ETF,1,100
IVV,iShares Core S&P 500,1,200
VOO,Vanguard S&P 500,1,300
FXAIX,Fidelity 500 Index,1,400

Nothing in this file is advice or an offer to buy or sell any security at all.
Past returns are no guide to what these holdings will return in the future.
";

#[test]
fn labels_runs_by_portfolio_when_only_that_differs() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.write_file("twin.csv", workspace.read_file("p.csv"));
    workspace.run_text(&RUN.replace("p.csv", "twin.csv"));
    assert_contains_all(
        &workspace.run_text("compare"),
        &["Oil doubles, on p.csv", "Oil doubles, on twin.csv"],
    );
}

#[test]
fn resolves_run_by_scenario_name_without_fallback() {
    let workspace = TestWorkspace::new();
    let first = workspace.run_json(RUN)["runId"]
        .as_str()
        .unwrap()
        .to_owned();
    workspace.run_text("run pandemic --paths 100 --keep-paths 0");
    workspace.run_text("run --shock 'equities -5%' --paths 100");
    let get_command =
        |sentence: &str| workspace.run_json(&format!("ask '{sentence}'"))["command"].clone();
    assert_eq!(
        get_command("compare it with the oil doubles run"),
        format!("compare {first} last")
    );
    assert_eq!(
        get_command("write a report on the oil doubles run for the board"),
        format!("report {first}")
    );
    assert_eq!(
        get_command("write a report on the severely adverse run"),
        ""
    );
}

#[test]
fn attributes_inferred_move_to_dominant_event() {
    let workspace = TestWorkspace::new();
    let run = workspace
        .run_json("run --shock 'Sector_Technology -30%' --shock 'curve +100bp' --paths 500");
    let causal_paths = run["routes"].as_array().unwrap().iter();
    let mut equity_paths = causal_paths.filter(|causal_path| {
        causal_path["variables"].as_array().unwrap().last().unwrap() == "SP500_Index"
    });
    assert_eq!(
        equity_paths.next().unwrap()["event"],
        "TechnologySharesShock"
    );
}

#[test]
fn summarizes_regulator_table_and_omits_broker_disclaimer() {
    let workspace = TestWorkspace::new();
    workspace.write_file("Adverse_Domestic.csv", TABLE);
    workspace.write_file("positions.csv", POSITIONS);
    workspace.run_text("run Adverse_Domestic.csv --portfolio positions.csv --paths 200");
    workspace.run_text("report last pack.md");
    let report = workspace.read_file("pack.md");
    assert_contains_all(
        &report,
        &[
            "The scenario prescribes ",
            "| 11.00% | 30 Jun 2026 | 9.00% |",
            "the 4 holdings priced on S&P 500",
            "- The scenario → Total US stock market",
            "**Unemployment rate**",
            "**GDP growth**",
            "lines 7 and 8 are left out (not a holding)",
        ],
    );
    for unexpected in [
        "It begins",
        "Typically",
        "Nothing in this file",
        "drawn at random",
    ] {
        assert!(!report.contains(unexpected), "{unexpected} in {report}");
    }
}
