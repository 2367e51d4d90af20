//! Tables as history, as scenarios and as portfolios, through the real binary.

use std::io::Write;

use crate::harness::{RUN, SCENARIO, TestWorkspace, assert_contains_all, assert_near};

const STRESS: &str = "Scenario Name,Date,Real GDP growth,Dow Jones Total Stock Market Index (Level)
Made up,2026 Q1,-10,50000
Made up,2026 Q2,-10,33750.75
Made up,2026 Q3,4,60000
";

/// Returns the mean of `variable` at each report date of the last run.
fn export_means(workspace: &TestWorkspace, variable: &str) -> Vec<f64> {
    workspace.run_text(&format!("export last bands.csv --variable {variable}"));
    let rows = workspace.read_file("bands.csv");
    rows.lines()
        .skip(1)
        .map(|row| row.split(',').nth(2).unwrap().parse().unwrap())
        .collect()
}

#[test]
fn parses_table_in_any_encoding_and_locale() {
    let workspace = TestWorkspace::new();
    let clean = "date,rate\n2026-01-13,1234.5\n2026-01-14,\n2026-01-15,-2\n";
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(clean.as_bytes()).unwrap();
    let tsv = clean.replace(',', "\t");
    let variants: [Vec<u8>; 6] = [
        clean.into(),
        encoder.finish().unwrap(),
        [0xfeff].into_iter().chain(tsv.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        "Rates\r\n\r\nDatum;rate\r\n15.01.2026;-2,0\r\n14.01.2026;.\r\n13.01.2026;1.234,5\r\nQuelle: Bank\r\n".into(),
        "Date,rate\ncode,5\n1/13/26,\"$1,234.50\"\n,\n1/14/26,#N/A\n1/15/26,(2.00)\n".into(),
        "Date,rate\n\"Jan 13, 2026\",1234.5%\n14-Jan-2026,n/a\n20260115,−2\n".into(),
    ];
    for bytes in variants {
        workspace.write_file("t.csv", &bytes);
        let output = workspace.run_json("data show t.csv");
        let actual = serde_json::json!([
            output["rows"],
            output["first"],
            output["last"],
            output["columns"]
        ]);
        let column = serde_json::json!({ "name": "rate", "count": 2, "min": -2.0, "max": 1234.5 });
        assert_eq!(
            actual,
            serde_json::json!([3, "2026-01-13", "2026-01-15", [column]]),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn reports_ambiguous_date_and_invalid_cell() {
    let workspace = TestWorkspace::new();
    workspace.write_file("t.csv", "date,rate\n01/02/2026,1\n02/02/2026,2\n");
    assert_contains_all(
        &workspace.expect_input_error("data show t.csv"),
        &["1 February or 2 January", "--dates day-first"],
    );
    assert_eq!(
        workspace.run_json("data show t.csv --dates month-first")["first"],
        "2026-01-02"
    );
    workspace.write_file(
        "t.csv",
        "date,rate\n2026-01-01,1\n2026-01-02,2x\n2026-01-03,3\n",
    );
    assert_contains_all(
        &workspace.expect_input_error("data show t.csv"),
        &["t.csv:3", "`rate`", "`2x` is not a number"],
    );
}

#[test]
fn reports_line_number_in_long_file() {
    let workspace = TestWorkspace::new();
    let format_row = |day: i64| {
        format!(
            "{},{day}\r\n",
            jiff::civil::date(1950, 1, 1) + jiff::Span::new().days(day)
        )
    };
    let text = format!(
        "date,n\r\n\r\n{}",
        (0..30_000).map(format_row).collect::<String>()
    );
    workspace.write_file("t.csv", text.replace(",29000\r", ",oops\r"));
    assert_contains_all(
        &workspace.expect_input_error("data show t.csv"),
        &["t.csv:29003:"],
    );
}

#[test]
fn reads_exported_parquet_as_table() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text("export last loss.parquet --what loss");
    let output = workspace.run_json("data show loss.parquet");
    assert_eq!(
        (&output["rows"], &output["last"]),
        (&11.into(), &"2026-01-11".into())
    );
}

#[test]
fn matches_regulator_table_and_infers_other_variables() {
    let workspace = TestWorkspace::new();
    workspace.write_file("stress.csv", STRESS);
    workspace.write_file("fund.csv", "Ticker,Weight\nSPY,100\n");
    let run = workspace.run_json("run stress.csv --portfolio fund.csv --value 1M --paths 200");
    assert_eq!(
        (&run["scenario"], &run["portfolio"]["peakDate"]),
        (&"Made up".into(), &"2026-06-30".into())
    );
    // The total market starts at 67,501.5, and is halved.
    assert_near(&run["portfolio"]["peakLoss"], 500_000.0, 5_000.0);
    assert_eq!(run["variables"]["SP500_Index"]["role"], "followed");
    assert!(
        run["variables"]["Baa_Credit_Spread"]["peakMean"]
            .as_f64()
            .unwrap()
            > 3.5
    );
    assert!((export_means(&workspace, "Dow")[3] - 60_000.0).abs() < 1e-6);
    let output = export_means(&workspace, "US_Real_GDP");
    assert!((output[2] / output[0] - 0.9_f64.sqrt()).abs() < 1e-12);
}

#[test]
fn requires_history_for_past_scenario_table() {
    let workspace = TestWorkspace::new();
    workspace.write_file("stress.csv", STRESS.replace("2026", "2023"));
    assert_contains_all(
        &workspace.expect_input_error("run stress.csv"),
        &["2022-12-31", "--history"],
    );
    let build_history = |quarter: &str| {
        format!(
            "Date,Real GDP growth,Dow Jones\n2021 Q4,1,48000\n{quarter},2,40000\n2023 Q1,2,41000\n"
        )
    };
    workspace.write_file("past.csv", build_history("2022 Q1"));
    assert_contains_all(
        &workspace.expect_input_error("check stress.csv --history past.csv"),
        &["the history ends on 2022-03-31"],
    );

    workspace.write_file("past.csv", build_history("2022 Q4"));
    let run = workspace.run_json("run stress.csv --history past.csv --paths 50 --keep-paths 0");
    assert_eq!(
        (
            &run["worldAsOf"],
            &run["variables"]["Gold_Price"]["valueDate"]
        ),
        (&"2022-12-31".into(), &"2025-12-31".into())
    );
    assert_near(&run["variables"]["SP500_Index"]["start"], 4000.0, 1e-6);
    // The archive stores the starting levels, so the paths regenerate without the history file.
    workspace.write_file("past.csv", "");
    workspace.run_text("export last paths.csv --what paths --variable Dow --paths 1");
    assert_contains_all(
        &workspace.read_file("paths.csv"),
        &["0,2022-12-31,40000.0\n"],
    );
}

#[test]
fn takes_start_levels_from_history_without_lookahead() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "crude.csv",
        "Date,Close\n2025-12-30,20\n2025-12-31,25\n2026-01-05,99\n",
    );
    let run = workspace.run_json("run s.yaml --world w.ttl --portfolio p.csv --history crude.csv");
    // Airlines have no series, so their start follows oil: halving oil doubles airlines.
    assert_near(&run["variables"]["Oil"]["start"], 25.0, 0.0);
    assert_near(&run["variables"]["Airlines"]["start"], 400.0, 1e-9);
}

#[test]
fn matches_weekend_quarter_end_with_business_day_step() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        format!("{} :m wsm:step '1B' .", crate::harness::WORLD),
    );
    workspace.write_file("stress.csv", "Date,Oil\n2028 Q3,40\n2028 Q4,80\n");
    workspace.run_text("run stress.csv --world w.ttl --portfolio p.csv --paths 10");
    assert!(
        export_means(&workspace, "Oil")
            .iter()
            .zip([50.0, 40.0, 80.0])
            .all(|(mean, expected)| (mean - expected).abs() < 1e-9)
    );
}

/// Returns a year of CSV history in which oil moves 1% up or down each day, and airlines have an
/// elasticity of -2 to oil.
fn build_oscillating_history() -> String {
    let mut oil = 50.0_f64;
    let mut text = "Date,crude,Airlines\n".to_owned();
    for day in 0..365_i64 {
        oil *= if day * day % 7 < 2 { 1.01 } else { 1.0 / 1.01 };
        text += &format!(
            "{},{oil},{}\n",
            jiff::civil::date(2024, 1, 1) + jiff::Span::new().days(day),
            5e5 / (oil * oil)
        );
    }
    text
}

#[test]
fn loads_calibrated_world_by_name_and_rejects_overwrite() {
    let workspace = TestWorkspace::new();
    workspace.write_file("history/prices.csv", build_oscillating_history());
    let report =
        workspace.run_json("calibrate history --world w.ttl --name mine --as-of 2024-11-30");
    assert_eq!(
        (&report["asOf"], &report["step"]),
        (&"2024-11-30".into(), &"1D".into())
    );
    assert_near(&report["variables"][1]["links"][0]["weight"], -2.0, 1e-6);
    let saved = workspace.read_file("home/worlds/mine.ttl");
    assert_contains_all(
        &saved,
        &[
            "wsm:standardError",
            "Airlines in prices.csv; 334 daily changes from 2024-01-02 to 2024-11-30",
        ],
    );
    assert_eq!(
        workspace.run_json("run s.yaml --world mine --portfolio p.csv")["world"],
        "mine"
    );
    for name in ["Mine", "builtin"] {
        assert_contains_all(
            &workspace
                .expect_input_error(&format!("calibrate history --world w.ttl --name {name}")),
            &["already a world"],
        );
    }
    assert_contains_all(
        &workspace.expect_input_error("calibrate history --world w.ttl --name ../up"),
        &["cannot be a world's name"],
    );
    assert_eq!(workspace.read_file("home/worlds/mine.ttl"), saved);
}

#[test]
fn backtests_without_lookahead() {
    let workspace = TestWorkspace::new();
    let run_backtest = |history: &str| {
        workspace.write_file("prices.csv", history);
        let report = workspace.run_json(
            "backtest prices.csv --world w.ttl --variable Airlines --from 2024-07-01 --out p1.csv",
        );
        let strip_last_column = |row: &str| row.rsplit_once(',').unwrap().0.to_owned();
        (
            report,
            workspace
                .read_file("p1.csv")
                .lines()
                .map(strip_last_column)
                .collect::<Vec<_>>(),
        )
    };
    let (calm_report, before) = run_backtest(&build_oscillating_history());
    assert_eq!(
        (
            &calm_report["days"],
            &calm_report["breaches"],
            before[0].as_str()
        ),
        (&183.into(), &0.into(), "date,p1")
    );

    let (crash_report, after) = run_backtest(
        &(build_oscillating_history()
            .split("2024-10-15")
            .next()
            .unwrap()
            .to_owned()
            + "2024-10-15,500,1\n"),
    );
    assert_eq!(
        (&crash_report["breachDates"], &after[..]),
        (&serde_json::json!(["2024-10-15"]), &before[..108])
    );
    // Oil's daily deviation is 0.985%, its drift −0.14%, and the normal's 1st percentile −2.326.
    let history = build_oscillating_history();
    let parse_last_column = |row: &str| row.rsplit(',').next().unwrap().parse::<f64>().unwrap();
    let ratio = parse_last_column(&before[1])
        / parse_last_column(
            history
                .lines()
                .find(|row| row.starts_with("2024-06-30"))
                .unwrap(),
        );
    assert!(
        (ratio.ln() - 2.0 * (0.0014 - 2.326 * 0.00985)).abs() < 0.002,
        "{ratio}"
    );
}

#[test]
fn reports_unmapped_holdings_with_loss() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.csv", "Name,Asset Class,Market Value\nIndex,Equity Fund,750\nVineyard,Private Equity,250\nTotal,,1000\n");
    let run = workspace.run_json("run cyberattack --portfolio book.csv --paths 50");
    assert_near(&run["portfolio"]["unmapped"][0]["share"], 0.25, 1e-12);
    assert_contains_all(run["analysis"].as_str().unwrap(), &["omits 25.0%"]);
    workspace.write_file("map.csv", "name,variable\nVineyard,CRE\n");
    assert_contains_all(
        &workspace.run_text("portfolio use book.csv --mapping map.csv --value 2k"),
        &["Commercial_Real_Estate_Index", "`Total 1000` is left out"],
    );
    let run = workspace.run_json("run cyberattack --paths 50");
    assert_eq!(
        (&run["portfolio"]["value"], &run["portfolio"]["unmapped"]),
        (&2000.0.into(), &serde_json::json!([]))
    );
}

#[test]
fn reports_loss_on_60_40_portfolio_in_every_scenario() {
    let workspace = TestWorkspace::new();
    workspace.write_file("p.csv", "symbol,value\nSPY,60\nIEF,40\n");
    let build_scenario = |variable: &str, function: &str| {
        crate::harness::SCENARIO
            .replace("2026-01-11", "2026-03-31")
            .replace("variable: Oil", variable)
            .replace("absolute_value: 100", function)
    };
    workspace.write_file(
        "oil.yaml",
        build_scenario("variable: oil", "absolute_value: 150"),
    );
    workspace.write_file(
        "yields.yaml",
        build_scenario("variable: yields", "absolute_change: 1.5"),
    );
    let builtin_scenarios = workspace.run_json("scenarios");
    let builtin_scenarios = builtin_scenarios
        .as_array()
        .unwrap()
        .iter()
        .map(|scenario| scenario["name"].as_str().unwrap());
    for scenario in builtin_scenarios.chain(["oil.yaml", "yields.yaml"]) {
        let loss = &workspace.run_json(&format!(
            "run {scenario} --portfolio p.csv --paths 300 --keep-paths 0"
        ))["portfolio"];
        assert!(
            loss["peakLoss"].as_f64().unwrap() > 3.0,
            "{scenario}: {}",
            loss["peakLoss"]
        );
        assert!(
            loss["meanLoss"].as_f64() > loss["baselineHorizon"]["mean"].as_f64(),
            "{scenario}"
        );
    }
}

#[test]
fn interpolates_blank_month() {
    let workspace = TestWorkspace::new();
    workspace.write_file("oil.csv", "month,oil\n2026-06,60\n2026-07,\n2026-08,80\n");
    let scenario = SCENARIO
        .replace("2026-01-01", "2026-05-31")
        .replace("2026-01-11", "2026-08-31")
        .replace("2026-01-03", "2026-06-30")
        .replace("1D", "1M")
        .replace("2D", "1Y")
        .replace(
            "absolute_value: 100",
            "timeseries_override: { file: oil.csv }",
        );
    workspace.write_file("s.yaml", scenario);
    workspace.run_text(RUN);
    // July and August are equally long.
    assert!((export_means(&workspace, "Oil")[2] - 70.0).abs() < 1e-9);
}

#[test]
fn accepts_negative_rate_and_price_in_history() {
    let workspace = TestWorkspace::new();
    let format_row = |day: i32| {
        let noise = f64::from(day * 37 % 11 - 5);
        let oil = if day == 50 { -36.98 } else { 50.0 + noise };
        let date = jiff::civil::date(2025, 9, 23) + jiff::Span::new().days(day);
        format!("{date},{oil},{}\n", -0.39 + f64::from(day % 3) / 100.0)
    };
    workspace.write_file(
        "h.csv",
        format!(
            "date,WTI_Oil_Price,US_3M_Yield\n{}",
            (0..100).map(format_row).collect::<String>()
        ),
    );
    workspace.run_text("calibrate h.csv --name odd");
    for options in ["--history h.csv", "--world odd"] {
        let run = workspace.run_json(&format!("run s.yaml --keep-paths 0 {options}"));
        assert_near(&run["variables"]["US_3M_Yield"]["start"], -0.39, 1e-12);
        for variable in run["variables"].as_object().unwrap().values() {
            assert!(
                variable["p5"].is_number() && variable["sd"].is_number(),
                "{variable}"
            );
        }
    }
}

#[test]
fn reports_peak_loss_of_bond_fund_despite_final_gain() {
    let workspace = TestWorkspace::new();
    workspace.write_file("fund.csv", "Ticker,Weight\nLQD,100\n");
    workspace.write_file(
        "stress.csv",
        "Date,10-year Treasury yield,BBB corporate yield\n2026 Q1,3.5,6.5\n2026 Q2,3,8\n2026 Q3,2,5\n2026 Q4,1,2.5\n",
    );
    let run = workspace.run_json("run stress.csv --portfolio fund.csv --value 1M --paths 200");
    let get_loss = |name: &str| run["portfolio"][name].as_f64().unwrap();
    assert!(get_loss("meanLoss") < -100_000.0 && get_loss("peakLoss") > 50_000.0);
    let headline = run["analysis"]
        .as_str()
        .unwrap()
        .split(". ")
        .next()
        .unwrap();
    assert_contains_all(headline, &["30 Jun 2026", "a loss of"]);
}
