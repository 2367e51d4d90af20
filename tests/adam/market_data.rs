//! Units and currency quotes of history and of scenario tables, in the built-in world of 31 December
//! 2025.

use std::sync::LazyLock;

use adam_core::{
    diagnostic::Diagnostics,
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};
use adam_model::{history::MarketHistory, scenario::ScenarioTable, world::World};
use jiff::civil::Date;

use crate::harness::*;

static WORLD: LazyLock<World> = LazyLock::new(|| {
    World::from_turtle("world", include_str!("../../ontology/world.ttl")).unwrap()
});

/// `rows` is CSV without the date column's header, with `;` between rows.
fn parse_table(file: &str, rows: &str) -> TimeSeriesTable {
    let rows: Vec<Vec<&str>> = rows
        .split(';')
        .map(|row| row.split(',').collect())
        .collect();
    let parse_column = |(index, &name): (usize, &&str)| TimeSeriesColumn {
        name: name.to_owned(),
        aliases: Vec::new(),
        symbols: Default::default(),
        values: rows[1..]
            .iter()
            .map(|row| row[index + 1].parse().ok())
            .collect(),
    };
    TimeSeriesTable {
        file: file.to_owned(),
        dates: rows[1..]
            .iter()
            .map(|row| row[0].parse().unwrap())
            .collect(),
        columns: rows[0].iter().enumerate().map(parse_column).collect(),
    }
}

fn format_errors(diagnostics: &Diagnostics) -> String {
    diagnostics.errors.iter().map(ToString::to_string).collect()
}

fn validate_history(rows: &str) -> String {
    let mut diagnostics = Diagnostics::default();
    let tables = [parse_table("history.csv", rows)];
    MarketHistory::from_tables(&WORLD, &tables, &[], Date::MAX, &mut diagnostics);
    format_errors(&diagnostics)
}

fn validate_scenario(rows: &str) -> String {
    let mut diagnostics = Diagnostics::default();
    let table = parse_table("scenario.csv", rows);
    if let Some(table) = ScenarioTable::new(&table, None, &WORLD, &mut diagnostics) {
        table.validate_units(&WORLD, &mut diagnostics);
    }
    format_errors(&diagnostics)
}

/// Returns the last EURUSD, GBPUSD and USDJPY to three significant digits, with `-` for no series.
fn read_exchange_rates(file: &str, rows: &str) -> String {
    let mut diagnostics = Diagnostics::default();
    let tables = [parse_table(file, rows)];
    let history = MarketHistory::from_tables(&WORLD, &tables, &[], Date::MAX, &mut diagnostics);
    assert_eq!(format_errors(&diagnostics), "");
    assert!(
        history
            .get_series(WORLD.resolve_variable("Dollar_Index").unwrap())
            .is_none()
    );
    let format_rate = |(name, decimals): (&str, usize)| {
        let record = history.get_series(WORLD.resolve_variable(name).unwrap());
        record.map_or("-".to_owned(), |record| {
            format!("{:.decimals$}", record.get_last_point().value)
        })
    };
    [("EURUSD", 2), ("GBPUSD", 2), ("USDJPY", 0)]
        .map(format_rate)
        .join(" ")
}

#[test]
fn converts_exchange_rates_to_variable_direction() {
    for (rows, expected) in [
        (
            "USD,JPY,GBP,CHF;2025-12-31,1.2,180,0.8,0.93",
            "1.20 1.50 150",
        ),
        (
            "USD,JPY,GBP,CHF;2008-06-30,1.6,160,0.8,1.6",
            "1.60 2.00 100",
        ),
        (
            "US dollar,Japanese yen,Pound sterling;2025-12-31,1.2,180,0.8",
            "1.20 1.50 150",
        ),
        // The base cancels in a cross rate, in units per base or in base per unit.
        ("GBP,JPY,USD;2008-06-30,0.4,80,0.8", "- 2.00 100"),
        (
            "USD,EUR,GBP,JPY;2008-06-30,1.25,2,2.5,0.0125",
            "1.60 2.00 100",
        ),
        ("EUR,GBP,JPY;2025-12-31,0.85,0.74,156", "1.18 1.35 156"),
        ("EUR,GBP;2025-12-31,1.18,1.35", "1.18 1.35 -"),
        (
            "USDGBP,USD per EUR,JPY=X;2008-06-30,0.5,1.6,100",
            "1.60 2.00 100",
        ),
        (
            "EURGBP,EURUSD=X,EUR/JPY;2008-06-30,0.8,1.6,160",
            "1.60 2.00 100",
        ),
        (
            "USD/EUR,USD/GBP,JPY/USD;2025-12-31,1.18,0.74,156",
            "1.18 1.35 156",
        ),
        ("BBEX3.D.USD.EUR.BB.AC.000;2008-06-30,1.6", "1.60 - -"),
        (
            "US dollar/Euro (EXR.D.USD.EUR.SP00.A);2008-06-30,1.6",
            "1.60 - -",
        ),
        ("DEXUSUK,DEXJPUS;2008-06-30,2,100", "- 2.00 100"),
    ] {
        assert_eq!(read_exchange_rates("rates.csv", rows), expected, "{rows}");
    }
}

#[test]
fn skips_quote_with_unknown_base_or_direction() {
    for rows in [
        "GBP;2025-12-31,0.873",
        "EUR;2008-06-30,1.2",
        "EUR,GBP,JPY;2025-12-31,1.16,0.94,198",
        "USD/EUR;2002-06-28,1.01",
        "BBEX3.D.GBP.EUR.BB.AC.000;2025-12-31,0.873",
        "EURUSD volatility;2025-12-31,7",
    ] {
        assert_eq!(read_exchange_rates("rates.csv", rows), "- - -", "{rows}");
    }
    assert_contains_all(
        &validate_scenario("GBP;2026-03-31,0.873"),
        &["column `GBP` cannot be established"],
    );
    assert_eq!(validate_scenario("GBP,EUR;2026-03-31,1.25,1.1"), "");
}

#[test]
fn infers_currency_pair_from_file_name() {
    for (file, expected) in [
        ("usdgbp_d.csv", "- 1.25 -"),
        ("GBP=X.csv", "- 1.25 -"),
        ("EUR_USD.csv", "0.80 - -"),
        ("EUR_GBP.csv", "- - -"),
        ("gbp-daily.csv", "- - -"),
    ] {
        let rates = read_exchange_rates(file, "Open,Close;2001-06-29,0.7,0.8");
        assert_eq!(rates, expected, "{file}");
    }
}

#[test]
fn rejects_history_in_wrong_unit() {
    for (rows, expected) in [
        (
            "SP500;2025-10-09,68.5",
            "too small by a factor of about 100",
        ),
        ("SP500;2019-12-31,32.3", "SP500*100"),
        ("SP500;2025-10-09,685", "SP500*10'"),
        (
            "gold;2025-10-09,400000",
            "too large by a factor of about 100",
        ),
        ("VIX;2015-10-09,0.17", "VIX*100"),
        (
            "SP500;2025-10-07,0.01;2025-10-08,-0.02;2025-10-09,0.01",
            "returns",
        ),
        ("tech;2025-10-07,-1.5;2025-10-08,-2;2025-10-09,6", "returns"),
        (
            "DGS10;2015-10-07,0.02;2015-10-08,-0.03;2015-10-09,0.01",
            "changes",
        ),
        ("DGS10;2025-10-09,0.04", "DGS10*100"),
        ("DFF;2019-10-09,0.0182", "DFF*100"),
        ("UNRATE;2009-10-01,0.1", "UNRATE*100"),
        ("BAA10Y;2025-10-09,170", "BAA10Y*0.01"),
        ("GBPUSD;2025-12-31,0.74", "inverted"),
        ("USDJPY;2005-12-30,0.0085", "inverted"),
    ] {
        let column = format!("column `{}`", rows.split(';').next().unwrap());
        assert_contains_all(&validate_history(rows), &[&column, expected]);
    }
}

#[test]
fn accepts_extreme_real_history() {
    for rows in [
        "SP500,Nasdaq,gold;1974-12-31,68.56,59.8,186",
        "SP500;1932-06-01,4.4",
        "gold,oil;1970-01-30,35,3.35",
        "SP500,Nasdaq,VIX;2009-03-09,676.5,1268.6,49.7",
        "oil;2020-04-17,18.3;2020-04-20,-36.98;2020-04-21,8.91",
        "DFF,DGS3MO,DGS2;2021-05-27,0.06,0.02,0.14;2021-05-28,0.05,0.01,0.14",
        "DTB3;2020-03-25,-0.04;2020-03-26,-0.05;2020-03-27,0.03",
        "DFF,DGS10;1981-07-22,22.36,14.5",
        "U.K. real GDP growth;2020-03-31,-10;2020-06-30,-60;2020-09-30,87",
        "tech;2025-12-31,5600",
    ] {
        assert_eq!(validate_history(rows), "", "{rows}");
    }
}

#[test]
fn rejects_scenario_column_in_wrong_unit() {
    for (rows, expected) in [
        ("10Y;2026-03-31,0.03;2026-06-30,0.02", "by 100"),
        ("10Y,unemployment;2026-03-31,0.03,7", "by 100"),
        ("3M,10Y;2026-03-31,0.025,3.1;2026-06-30,0.001,2.7", "by 100"),
        ("GDP;2026-03-31,-0.054;2026-06-30,-0.049", "by 100"),
        ("CPI;2026-03-31,0.08;2026-06-30,0.12", "by 100"),
        ("3M;2026-03-31,250;2026-06-30,10;2026-09-30,10", "by 0.01"),
        ("VIX;2026-03-31,0.6", "too small"),
        ("SP500;2026-03-31,60", "by 100"),
        ("SP500;2026-03-31,-0.2", "not returns"),
        ("GBPUSD;2026-03-31,0.78", "inverted"),
    ] {
        let column = format!("`{}`", rows.split([';', ',']).next().unwrap());
        assert_contains_all(&validate_scenario(rows), &[&column, expected]);
    }
}

#[test]
fn accepts_severe_scenario_values() {
    for rows in [
        "3M,10Y,CPI;2026-03-31,0.1,0.7,0;2026-06-30,0.1,0.8,0.1",
        "3M,10Y;2026-03-31,0.05,0.7",
        "3M,10Y;2026-03-31,-0.39,-0.1",
        "SP500,oil,VIX,GBPUSD;2026-03-31,2000,10,90,1",
        "CPI,TED;2026-03-31,25,4.6",
        "10Y;2025-12-31,4.1;2026-03-31,0.03",
    ] {
        assert_eq!(validate_scenario(rows), "", "{rows}");
    }
}

#[test]
fn validates_series_unit_in_every_command() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        ":m a acps:CausalModel ; acps:includesVariable :Oil .
         :Oil wsm:initialValue 4 ; wsm:unit 'percent' ; wsm:volatility 1 .",
    );
    workspace.write_file("p.csv", "name,variable,value\nBarrels,Oil,1000\n");
    workspace.write_file("t.csv", "Date,Oil\n2026-01-03,0.035\n2026-01-04,0.031\n");
    workspace.write_file(
        "series.yaml",
        SCENARIO.replace(
            "absolute_value: 100",
            "timeseries_override: { file: t.csv }",
        ),
    );
    for command in [
        "check t.csv",
        "check series.yaml",
        "run t.csv --portfolio p.csv",
        "batch t.csv --portfolio p.csv",
        "sweep t.csv --portfolio p.csv",
        "calibrate t.csv --name fitted",
        "backtest t.csv --variable Oil --from 2026-01-04",
    ] {
        let error = workspace.expect_input_error(&format!("{command} --world w.ttl"));
        assert_contains_all(&error, &["column `Oil`", "factor of 100"]);
    }
}

#[test]
fn infers_scenario_column_unit_from_cell_signs() {
    let workspace = TestWorkspace::new();
    let write_table = |column: &str, first: &str, second: &str| {
        let rows = format!("2026-03-31,{first}\n2026-06-30,{second}\n");
        workspace.write_file("t.csv", format!("Date,{column}\n{rows}"));
    };
    for (column, first, second, evidence) in [
        ("10Y", "+1.0", "+2.0", "remove the signs"),
        ("oil", "40%", "60%", "percent signs"),
        ("10Y", "41.3", "41.6", "factor of about 10"),
        ("10Y", "4.14", "0.0418", "factor of 100"),
    ] {
        write_table(column, first, second);
        let message = workspace
            .expect_input_error("check t.csv")
            .replace('\n', " ");
        assert_contains_all(&message, &[column, evidence]);
    }
    for (column, first, second) in [("10Y", "0.08%", "0.05%"), ("GDP growth", "-2.0", "+1.5")] {
        write_table(column, first, second);
        workspace.run_text("check t.csv");
    }
}
