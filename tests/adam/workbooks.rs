//! A workbook is read as its visible sheet is displayed. `workbooks/make.py` writes the fixtures.

use rust_xlsxwriter::{Format, Workbook};
use serde_json::{Value, json};

use crate::harness::{RUN, TestWorkspace, assert_contains_all, assert_near};

const EXTENSIONS: [&str; 4] = ["xlsx", "xlsb", "xls", "ods"];

fn show_fixture(workspace: &TestWorkspace, extension: &str, options: &str) -> Value {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/adam/workbooks");
    workspace.run_json(&format!(
        "data show '{directory}/formats.{extension}' {options}"
    ))
}

fn get_ranges(table: &Value) -> Value {
    let columns = table["columns"].as_array().unwrap().iter();
    columns
        .map(|column| json!([column["name"], column["min"], column["max"]]))
        .collect()
}

/// Stores each CSV cell as Excel does when it is typed: `6.5%` is 0.065 with a percent format. A
/// sheet whose name starts with `Hidden` is hidden.
fn write_workbook(workspace: &TestWorkspace, file: &str, sheets: &[(&str, &str)]) {
    let percent = Format::new().set_num_format("0.00%");
    let mut workbook = Workbook::new();
    for (name, csv) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        sheet.set_hidden(name.starts_with("Hidden"));
        for (row, line) in (0..).zip(csv.lines()) {
            for (column, cell) in (0..).zip(line.split(',')) {
                match cell.replace('%', "e-2").parse::<f64>() {
                    Ok(number) if cell.ends_with('%') => {
                        sheet.write_with_format(row, column, number, &percent)
                    }
                    Ok(number) => sheet.write(row, column, number),
                    Err(_) => sheet.write(row, column, cell),
                }
                .unwrap();
            }
        }
    }
    workbook.save(workspace.resolve_path(file)).unwrap();
}

#[test]
fn reads_percent_cells_as_displayed_in_every_format() {
    let workspace = TestWorkspace::new();
    let expected = json!([
        ["builtin", 6.5, 7.0],
        ["whole", 100.0, 200.0],
        ["plain", 1.125, 2.375],
        ["custom", -1.25, 12.345_678_9],
        ["quoted", 6.5, 7.0],
        ["escaped", 6.5, 7.0],
        ["conditional", 30.0, 250.0],
        ["formula", 13.5, 14.0],
    ]);
    for extension in EXTENSIONS {
        let table = show_fixture(&workspace, extension, "");
        assert_eq!(get_ranges(&table), expected, "{extension}");
    }
}

#[test]
fn reads_hidden_sheet_by_name() {
    let workspace = TestWorkspace::new();
    for extension in EXTENSIONS {
        for (sheet, max) in [("old", 6.0), ("macro", 7.0)] {
            let table = show_fixture(&workspace, extension, &format!("--sheet {sheet}"));
            assert_eq!(
                get_ranges(&table),
                json!([[sheet, 1.0, max]]),
                "{extension}"
            );
        }
    }
}

#[test]
fn rejects_empty_visible_sheet_without_hidden_fallback() {
    let workspace = TestWorkspace::new();
    write_workbook(
        &workspace,
        "p.xlsx",
        &[("Empty", ""), ("Hidden", "symbol,value\nSPY,5")],
    );
    assert_contains_all(
        &workspace.expect_input_error("portfolio show p.xlsx"),
        &["no visible sheet", "`Hidden` (hidden)"],
    );
}

#[test]
fn ignores_decimal_option_for_numeric_cell() {
    let workspace = TestWorkspace::new();
    write_workbook(
        &workspace,
        "p.xlsx",
        &[("Book", "symbol,quantity,price\nSPY,1000,101.125")],
    );
    assert_eq!(
        workspace.run_json("portfolio show p.xlsx --decimal comma")["value"],
        101_125.0
    );
}

#[test]
fn matches_csv_weights_coupons_and_yields() {
    let workspace = TestWorkspace::new();
    let csv = "name,weight,coupon,yield,maturity\nAcme bond,1.5%,6.5%,7.25%,2046-05-15\n\
        Zenith bond,2%,0.5%,8%,2040-01-15\n";
    workspace.write_file("b.csv", csv);
    write_workbook(&workspace, "b.xlsx", &[("Book", csv)]);
    let [expected, actual] = ["csv", "xlsx"]
        .map(|extension| workspace.run_json(&format!("portfolio show b.{extension} --value 1M")));
    assert_eq!(actual["holdings"], expected["holdings"]);
    assert_eq!(actual["holdings"][0]["value"], 15_000.0);
}

#[test]
fn rejects_fraction_among_percentages() {
    let workspace = TestWorkspace::new();
    write_workbook(
        &workspace,
        "r.xlsx",
        &[("Rates", "date,rate\n2026-01-31,6.5%\n2026-02-28,0.07")],
    );
    write_workbook(
        &workspace,
        "p.xlsx",
        &[("Book", "symbol,weight\nSPY,93%\nTLT,0.07")],
    );
    for command in [
        "data show r.xlsx",
        "detect r.xlsx --time date --metric mean(rate)",
        "portfolio show p.xlsx --value 1M",
    ] {
        assert_contains_all(
            &workspace.expect_input_error(command),
            &[".xlsx:3", "0.07% or 7%"],
        );
    }
}

#[test]
fn treats_percent_and_fraction_returns_equally() {
    let workspace = TestWorkspace::new();
    let csv = "a,b\n2%,-1%\n-2%,3%\n1%,-4%\n-3%,2%\n";
    workspace.write_file("r.csv", csv);
    workspace.write_file("fractions.csv", csv.replace('%', "e-2"));
    write_workbook(&workspace, "r.xlsx", &[("Returns", csv)]);
    let expected = workspace.run_json("hedge --returns fractions.csv --level 0.5");
    for file in ["r.csv", "r.xlsx"] {
        let actual = workspace.run_json(&format!("hedge --returns {file} --level 0.5"));
        assert_near(&actual["es"], expected["es"].as_f64().unwrap(), 1e-9);
    }
}

#[test]
fn selects_mapping_limits_and_graph_sheets_by_name() {
    let workspace = TestWorkspace::new();
    let sheets = [
        ("Cover", "Risk pack"),
        ("Hidden mapping", "name,variable\nCarriers,Oil"),
        ("Hidden limits", "portfolio,loss\np,40%"),
        ("Hidden links", "cause,effect,confidence\na,b,80%"),
    ];
    write_workbook(&workspace, "pack.xlsx", &sheets);
    let mapped = workspace.run_json(
        "portfolio show p.csv --world w.ttl --mapping pack.xlsx --mapping-sheet 'Hidden mapping'",
    );
    assert_eq!(mapped["holdings"][0]["variable"], "Oil");

    let batch = RUN.replacen("run", "batch", 1);
    let (status, result) = workspace.run_with_status(&format!(
        "{batch} --limits pack.xlsx --limits-sheet 'Hidden limits'"
    ));
    assert_eq!(status, 3);
    assert_eq!(result["cells"][0]["breaches"][0]["limit"], 400.0);

    for (arguments, expected) in [
        ("--limits pack.xlsx --sheet Cover", "--limits-sheet"),
        (
            "--limits p.csv --limits-sheet Cover",
            "p.csv is not a workbook",
        ),
        (
            "--mapping p.csv --mapping-sheet Cover",
            "p.csv is not a workbook",
        ),
    ] {
        assert_contains_all(
            &workspace.expect_input_error(&format!("{batch} {arguments}")),
            &[expected],
        );
    }

    workspace.run_text("kg import pack.xlsx --sheet 'Hidden links'");
    assert_contains_all(
        &workspace.run_text("kg export --model pack"),
        &["hasConfidenceScore 0.8"],
    );
}
