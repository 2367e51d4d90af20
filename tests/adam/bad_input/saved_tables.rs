//! Events, returns, holdings and links, as people and spreadsheets save them.

use jiff::{ToSpan, civil::date};
use polars::prelude::{Column, DataFrame, DataType, ParquetWriter, TimeUnit};
use serde_json::json;

use crate::harness::*;

const INVESTIGATE: &str =
    "investigate t --time OrderDate --metric sum(units*price) --by shop --from 2026-02-10";

/// Yields the day, shop and units of each order, at a price of 2.5. Shop 8 sells 500 fewer on the
/// last five days, which costs 6,250.
fn generate_orders() -> impl Iterator<Item = (i32, i32, i32)> {
    (0..45).flat_map(|day| [(day, 7, 1500), (day, 8, if day < 40 { 1600 } else { 1100 })])
}

fn create_orders_workspace(
    header: &str,
    format_row: impl Fn(i32, i32, i32) -> String,
) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    let rows = generate_orders().map(|(day, shop, units)| format_row(day, shop, units) + "\r\n");
    workspace.write_file("t", format!("{header}\r\n{}", rows.collect::<String>()));
    workspace
}

fn format_plain_row(day: i32, shop: i32, units: i32) -> String {
    format!("{},{shop},{units},2.5", date(2026, 1, 1) + day.days())
}

#[track_caller]
fn assert_finds_incident(workspace: &TestWorkspace) {
    let result = workspace.run_json(INVESTIGATE);
    assert_eq!(result["rootCauses"][0]["where"], json!({ "shop": "8" }));
    assert_near(&result["impact"]["realized"], -6250.0, 1e-6);
}

fn write_parquet(workspace: &TestWorkspace, columns: Vec<Column>) {
    let mut frame = DataFrame::new(columns[0].len(), columns).unwrap();
    let file = std::fs::File::create(workspace.resolve_path("t")).unwrap();
    ParquetWriter::new(file).finish(&mut frame).unwrap();
}

#[test]
fn reads_events_with_serial_dates_and_decimal_commas() {
    // A spreadsheet counts 1 January 2026 as day 46,023.
    let serial = create_orders_workspace("OrderDate,shop,units,price", |day, shop, units| {
        format!("{},{shop},{units},2.5", 46_023 + day)
    });
    assert_finds_incident(&serial);
    let detected = serial.run_json("detect t --time OrderDate --metric sum(units)");
    assert_eq!(detected["changePoints"], json!(["2026-02-10"]));
    // Only the prices show that the decimal mark is a comma, so that 1.500 is 1500.
    assert_finds_incident(&create_orders_workspace(
        "sep=;\r\nOrders\r\n\r\nOrderDate;shop;units;price",
        |day, shop, units| format!("{},5;{shop};1.{};2,5", 46_023 + day, units - 1000),
    ));
}

#[test]
fn keeps_ambiguous_time_numbers_numeric() {
    let workspace = create_orders_workspace("time,units", |day, _, units| {
        format!("{},{units}", 46_023 + day)
    });
    let metric_arguments = "t --time time --metric sum(units)";
    assert_eq!(
        workspace.run_json(&format!("detect {metric_arguments}"))["changePoints"],
        json!([46_063])
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!("investigate {metric_arguments} --from 2026-02-10")),
        &["spreadsheet's dates"],
    );
}

#[test]
fn rejects_split_cell_and_counts_missing_values() {
    let workspace = create_orders_workspace("OrderDate,shop,units,price", format_plain_row);
    let clean = workspace.read_file("t");
    workspace.write_file("t", clean.replacen("1600", "1,600", 1));
    assert_contains_all(
        &workspace.expect_input_error(INVESTIGATE),
        &["t:3: the row has 5 cells, but the header has 4"],
    );
    workspace.write_file(
        "t",
        clean.replacen("1600", "n/a", 1) + "Source: tills,1,2,3,4\r\n",
    );
    assert_contains_all(
        &workspace.run_json(INVESTIGATE).to_string(),
        &[
            "1 row on which the metric has no value",
            "1 row with no time, the first on line 92",
        ],
    );
}

#[test]
fn reports_line_number_in_long_event_file() {
    for line_ending in ["\n", "\r\n", "\r"] {
        let workspace = TestWorkspace::new();
        let format_row = |number: i32| {
            format!(
                "{},\"two{line_ending}lines\",{number}{line_ending}",
                number / 1000
            )
        };
        let rows: String = (0..30_000).map(format_row).collect();
        workspace.write_file(
            "t",
            format!(
                "t,note,n{line_ending}{line_ending}{}",
                rows.replace(",29000", ",oops")
            ),
        );
        assert_contains_all(
            &workspace.expect_input_error("detect t --time t --metric sum(n)"),
            &["t:58003:", "`oops`"],
        );
    }
}

#[test]
fn preserves_parquet_event_column_types() {
    // 1 January 2026 is 20,454 days after the Unix epoch.
    let days = Column::new(
        "OrderDate".into(),
        Vec::from_iter(generate_orders().map(|order| 20_454 + order.0)),
    );
    let days = days.cast(&DataType::Date).unwrap();
    for data_type in [
        DataType::Date,
        DataType::Datetime(TimeUnit::Nanoseconds, None),
        DataType::String,
    ] {
        let workspace = TestWorkspace::new();
        let columns = vec![
            Column::new("unused".into(), ["x"; 90]),
            Column::new(
                "shop".into(),
                Vec::from_iter(generate_orders().map(|order| order.1)),
            ),
            Column::new(
                "units".into(),
                Vec::from_iter(generate_orders().map(|order| order.2)),
            ),
            Column::new("price".into(), [2.5; 90]),
            days.cast(&data_type).unwrap(),
        ];
        write_parquet(&workspace, columns);
        assert_finds_incident(&workspace);
    }
}

#[test]
fn hedges_parquet_returns_and_reports_gap_row() {
    let workspace = TestWorkspace::new();
    let mut returns = Vec::from_iter((0..40).map(|row| Some(f64::from(row % 7 - 3) / 100.0)));
    let opposite = Column::new(
        "b".into(),
        Vec::from_iter(returns.iter().flatten().map(|x| -3.0 * x)),
    );
    write_parquet(
        &workspace,
        vec![Column::new("a".into(), &returns), opposite.clone()],
    );
    assert_near(
        &workspace.run_json("hedge --returns t")["weights"]["a"],
        0.75,
        1e-6,
    );
    returns[5] = None;
    write_parquet(
        &workspace,
        vec![Column::new("a".into(), &returns), opposite],
    );
    assert_contains_all(
        &workspace.expect_input_error("hedge --returns t"),
        &["t:7: `a` has no return"],
    );
}

#[test]
fn rejects_invalid_return_without_dropping_data() {
    let workspace = TestWorkspace::new();
    for cell in ["about 0.01", "#DIV/0!", "#N/A"] {
        workspace.write_file(
            "t",
            format!("a,b\n0.01,0.02\n{cell},0.01\n-0.02,0.01\n0.03,-0.01\n"),
        );
        assert_contains_all(
            &workspace.expect_input_error("hedge --returns t"),
            &["t:3:", "`a`"],
        );
    }
}

#[test]
fn rejects_invalid_first_weight_instead_of_skipping_row() {
    let workspace = TestWorkspace::new();
    workspace.write_file("t", "Ticker,Weight\nSPY,tbd\nTLT,0.4\n");
    assert_contains_all(
        &workspace.expect_input_error("portfolio show t --value 1M"),
        &["t:2:", "`tbd` is not a number"],
    );
}

#[test]
fn accepts_serial_maturity_and_mapping_remarks() {
    let workspace = TestWorkspace::new();
    workspace.write_file("m.csv", "symbol,rating,Remarks\nB1,A,checked\n");
    let show_portfolio = |maturity: &str| {
        workspace.write_file(
            "t",
            format!("Symbol,Value,Coupon,Maturity\nB1,100,4,{maturity}\n"),
        );
        workspace.run_json("portfolio show t --mapping m.csv")
    };
    assert_eq!(show_portfolio("47983"), show_portfolio("2031-05-15"));
    assert_ne!(show_portfolio("47983"), show_portfolio("2041-05-15"));
}

#[test]
fn normalizes_or_rejects_node_name_variants() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "t",
        "cause,effect,confidence\nWar,Oil price,n/a\nOil\u{a0}price,Rates,0.5\n",
    );
    assert_eq!(workspace.run_json("kg import t --name g")["variables"], 3);
    for variant in ["OIL PRICE", "Oil price."] {
        workspace.write_file(
            "t",
            format!("cause,effect\nWar,Oil price\n{variant},Rates\n"),
        );
        assert_contains_all(
            &workspace.expect_input_error("kg import t --name g"),
            &["t:3:", variant, "`Oil price`"],
        );
    }
}
