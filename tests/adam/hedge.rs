//! `hedge`.

use nalgebra::{Matrix3, Vector3};
use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::harness::*;

/// Rockafellar and Uryasev (2000), tables 1, 2 and 4, on Halton points.
#[test]
fn reproduces_rockafellar_uryasev_example() {
    let means = Vector3::new(0.0101110, 0.0043532, 0.0137058);
    let covariance = Matrix3::new(
        0.00324625, 0.00022983, 0.00420395, 0.00022983, 0.00049937, 0.00019247, 0.00420395,
        0.00019247, 0.00764097,
    );
    let compute_halton = |index: u32, base: u32| {
        (1..=20)
            .map(|digit_index| {
                f64::from(
                    base.checked_pow(digit_index - 1)
                        .map_or(0, |power| index / power % base),
                ) / f64::from(base).powi(digit_index as i32)
            })
            .sum::<f64>()
    };
    let workspace = TestWorkspace::new();
    let cholesky_factor = covariance.cholesky().unwrap().l();
    let format_row = |index| {
        let returns = means
            + cholesky_factor
                * Vector3::from(
                    [2, 3, 5]
                        .map(|base| Normal::standard().inverse_cdf(compute_halton(index, base))),
                );
        format!(
            "{},{},{},{}\n",
            index - 1,
            returns[0],
            returns[1],
            returns[2]
        )
    };
    workspace.write_file(
        "r.csv",
        format!(
            ",S&P,Gov Bond,Small Cap\n{}",
            (1..=20_000).map(format_row).collect::<String>()
        ),
    );
    let allocation = workspace.run_json("hedge --returns r.csv --level 0.95 --min-return 0.011");
    assert_near(&allocation["es"], 0.115908, 0.001);
    assert_near(&allocation["var"], 0.090200, 0.001);
    assert_near(&allocation["weights"]["Gov Bond"], 0.115573, 0.02);
    assert_eq!(allocation["weights"].as_object().unwrap().len(), 3);
    assert_contains_all(
        &workspace.expect_input_error("hedge --returns r.csv --min-return 0.02"),
        &["satisfies --min-return"],
    );
    assert_contains_all(
        &workspace
            .expect_input_error("hedge --returns r.csv --min-return 0.011 --max-position 40%"),
        &["cannot all be met: --max-position and --min-return"],
    );
}

#[test]
fn rejects_returns_with_gaps_or_price_levels() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "gap.csv",
        "date,a,b\n2026-01-01,,\n2026-01-02,0.01,0.02\n2026-01-03,,0.01\n2026-01-04,-0.01,0.01\n",
    );
    assert_contains_all(
        &workspace.expect_input_error("hedge --returns gap.csv"),
        &["gap.csv:4", "`a` has no return"],
    );
    workspace.write_file(
        "prices.csv",
        format!("a,b\n{}", "100.5,20.1\n101,19.5\n".repeat(10)),
    );
    assert_contains_all(
        &workspace.expect_input_error("hedge --returns prices.csv"),
        &["looks like prices"],
    );
}

fn list_trades(hedge: &Value) -> Vec<(String, i64)> {
    hedge["trades"]
        .as_array()
        .unwrap()
        .iter()
        .map(|trade| {
            (
                trade["name"].as_str().unwrap().to_owned(),
                trade["amount"].as_f64().unwrap().round() as i64,
            )
        })
        .collect()
}

/// Oil doubles and airlines halve, so each unit of oil bought offsets two of airlines.
#[test]
fn enforces_each_constraint() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    let default_hedge = workspace.run_json("hedge --spread 1%");
    assert_eq!(list_trades(&default_hedge), [("Carriers".to_owned(), -200)]);
    assert_near(
        &default_hedge["es"],
        0.8 * default_hedge["esBefore"].as_f64().unwrap() + 2.0,
        0.01,
    );
    assert_near(&default_hedge["curve"][0]["cost"], 0.4, 1e-3);
    assert_eq!(
        list_trades(&workspace.run_json("hedge --with oil --max-turnover 10%")),
        [("Oil, forward".to_owned(), 100)]
    );
    assert_eq!(
        list_trades(&workspace.run_json("hedge --spread 1% --max-cost 0.05%")),
        [("Carriers".to_owned(), -50)]
    );
    assert_eq!(
        list_trades(&workspace.run_json("hedge --max-turnover 150%")),
        [("Carriers".to_owned(), -1000)]
    );
    assert_eq!(
        list_trades(&workspace.run_json("hedge --max-turnover 150% --max-short 20%")),
        [("Carriers".to_owned(), -1200)]
    );

    // There is no cash, so the fund has to be paid for by a sale.
    workspace.write_file("h.csv", "name,variable,value\nOil fund,Oil,60\n");
    assert_eq!(
        list_trades(&workspace.run_json("hedge --hedges h.csv")),
        [("Carriers".to_owned(), -140), ("Oil fund".to_owned(), 60)]
    );
    assert_contains_all(
        &workspace.expect_input_error("hedge --max-position 50% --max-short 1% --max-cost 5%"),
        &["cannot all be met: --max-turnover and --max-position."],
    );
}

#[test]
fn neutralizes_position_against_opposite_runs() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "down.yaml",
        SCENARIO.replace("absolute_value: 100", "absolute_value: 25"),
    );
    workspace.write_file("p.csv", "name,variable,value\nBarrels,Oil,1000\n");
    workspace.run_text(RUN);
    workspace.run_text(&RUN.replace("s.yaml", "down.yaml"));
    let limits = "--max-turnover 200% --max-short 100%";
    assert_eq!(
        list_trades(&workspace.run_json(&format!("hedge last {limits}"))),
        [("Barrels".to_owned(), -2000)]
    );
    let joint_hedge = workspace.run_json(&format!("hedge last previous {limits}"));
    assert_eq!(
        (
            list_trades(&joint_hedge),
            &joint_hedge["runs"][1]["scenario"]
        ),
        (vec![("Barrels".to_owned(), -1000)], &json!("Oil doubles"))
    );
}

#[test]
fn matches_per_bond_hedge_when_bonds_are_grouped() {
    let workspace = TestWorkspace::new();
    let format_bond = |index: u32| {
        format!(
            "Bond {index},{},{},{}\n",
            ["AAA", "BB"][index as usize % 2],
            1.0 + f64::from(index % 97) / 24.0,
            100 + index
        )
    };
    workspace.write_file(
        "bonds.csv",
        format!(
            "name,rating,duration,value\n{}",
            (0..520).map(format_bond).collect::<String>()
        ),
    );
    workspace.run_text("run --shock 'curve +200bp' --horizon 1M --portfolio bonds.csv --paths 500");
    // A non-binding `--max-position` disables the grouping of bonds.
    let [grouped, ungrouped] = ["", "--max-position 100%"]
        .map(|limit| workspace.run_json(&format!("hedge --paths 1000 {limit}")));
    let compute_es_reduction = |hedge: &serde_json::Value| {
        hedge["esBefore"].as_f64().unwrap() - hedge["es"].as_f64().unwrap()
    };
    assert!(
        compute_es_reduction(&ungrouped) > 0.0
            && (compute_es_reduction(&grouped) / compute_es_reduction(&ungrouped) - 1.0).abs()
                < 0.005
    );
    assert_near(
        &grouped["turnover"],
        ungrouped["turnover"].as_f64().unwrap(),
        1.0,
    );
}

#[test]
fn stores_run_of_hedged_portfolio() {
    let workspace = TestWorkspace::new();
    let before = workspace.run_json(RUN)["portfolio"]["peakLoss"]
        .as_f64()
        .unwrap();
    let hedge = workspace.run_json("hedge --keep --paths 1000 --max-turnover 20%");
    let after = workspace.run_json(&format!(
        "show {}",
        hedge["hedgedRuns"][0].as_str().unwrap()
    ));
    assert_near(&after["portfolio"]["peakLoss"], 0.8 * before, 0.01);
    assert_contains_all(
        workspace.run_json("ask 'hedge it with puts'")["answer"]
            .as_str()
            .unwrap(),
        &["does not look up option prices"],
    );
}
