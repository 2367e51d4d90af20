//! The encodings, numbers and malformed rows of text files.

use encoding_rs::WINDOWS_1252;

use crate::harness::{RUN, SCENARIO, TestWorkspace, WORLD, assert_contains_all, assert_near};

/// The portfolio is worth 1,000,000 and loses half, so that each limit is reported as a breach.
fn write_limits(rows: &str) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("p.csv", "name,variable,value\nCarriers,Airlines,1000000\n");
    workspace.write_file("limits.csv", rows);
    workspace
}

fn format_batch_command(options: &str) -> String {
    format!(
        "{} --limits limits.csv {options}",
        RUN.replacen("run", "batch", 1)
    )
}

#[test]
fn parses_limits_with_shared_number_formats() {
    for (table, options, expected) in [
        ("portfolio;loss\np;0,125", "", 125_000.0),
        ("portfolio;loss\np;250.000", "--decimal comma", 250_000.0),
        ("portfolio,loss\np,250.000", "--decimal comma", 250_000.0),
        ("portfolio;loss\np;250.000", "--decimal point", 250.0),
        ("portfolio;loss\np;€ 250.000,50", "", 250_000.5),
        ("portfolio;loss\np;0,25M", "", 250_000.0),
        ("portfolio;loss\np;12,5 %", "", 125_000.0),
        ("portfolio,loss\np,\"250,000\"", "", 250_000.0),
        ("portfolio,loss\np,$250k", "", 250_000.0),
        ("portfolio,loss\np,12.125%", "", 121_250.0),
    ] {
        let (status, batch) = write_limits(table).run_with_status(&format_batch_command(options));
        assert_eq!(status, 3, "{table}");
        assert_eq!(
            batch["cells"][0]["breaches"][0]["limit"], expected,
            "{table}"
        );
    }
}

#[test]
fn reports_line_and_value_of_ambiguous_limit() {
    for (table, expected) in [
        (
            "portfolio;loss\np;250.000",
            "`250.000` could be 250 or 250000",
        ),
        (
            "portfolio,loss\np,250.000",
            "`250.000` could be 250 or 250000",
        ),
        (
            "portfolio,loss\np,\"12,500%\"",
            "`12,500%` could be 12.5 or 12500",
        ),
        ("portfolio,loss\np,250,000", "the row has 3 cells"),
        ("portfolio,loss\np,15", "`15` is not a limit"),
    ] {
        let refusal = write_limits(table).expect_input_error(&format_batch_command(""));
        assert_contains_all(&refusal, &["limits.csv:2", expected]);
    }
}

#[test]
fn applies_decimal_option_to_mappings_and_links() {
    let workspace = TestWorkspace::new();
    workspace.write_file("p.csv", "symbol,value\nNVDA,1000\n");
    workspace.write_file("m.csv", "symbol;beta\nNVDA;1,125\n");
    workspace.write_file("g.csv", "cause;effect;impact\na;b;1,125\n");
    for command in ["portfolio show p.csv --mapping m.csv", "kg import g.csv"] {
        assert_contains_all(
            &workspace.expect_input_error(command),
            &[".csv:2", "1.125 or 1125", "--decimal comma"],
        );
    }
    workspace.run_text("portfolio use p.csv --mapping m.csv --decimal comma");
    assert_contains_all(
        &workspace.run_json("portfolio show")["holdings"][0]["instrument"].to_string(),
        &["1.125"],
    );
    workspace.run_text("kg import g.csv --decimal comma");
    assert_contains_all(
        &workspace.run_text("kg export --model g"),
        &["impact 1.125"],
    );
}

#[test]
fn reports_line_of_nul_or_stray_quote() {
    let workspace = TestWorkspace::new();
    for (row, expected) in [
        ("MSFT,Micro\0soft,70", "NUL"),
        ("MSFT,\"Micro\0soft\",70", "NUL"),
        ("X,\"A shares,50\nY,\"Y Corp\",10", "`\"A shares,50`"),
    ] {
        for row_count in [1, 30_000] {
            let rows = "AAPL,Apple,100\n".repeat(row_count);
            workspace.write_file("p.csv", format!("Symbol,Name,Value\n{rows}{row}\n{rows}"));
            let location = format!("p.csv:{}:", row_count + 2);
            assert_contains_all(
                &workspace.expect_input_error("portfolio show p.csv"),
                &[&location, expected],
            );
        }
    }
}

#[test]
fn decodes_windows_1252_tables_scenarios_and_worlds() {
    let workspace = TestWorkspace::new();
    for (file, text) in [
        (
            "p.csv",
            "name,variable,value\nTromsø Café,Airlines,£1000\n".to_owned(),
        ),
        ("s.yaml", SCENARIO.replace("Oil doubles", "Pétrole à 100 €")),
        ("w.ttl", WORLD.replace("Two prices", "Deux marchés")),
    ] {
        workspace.write_file(file, WINDOWS_1252.encode(&text).0);
    }
    let portfolio = workspace.run_json("portfolio show p.csv --world w.ttl");
    assert_eq!(portfolio["holdings"][0]["name"], "Tromsø Café");
    assert_eq!(portfolio["value"], 1000.0);
    assert_contains_all(&workspace.run_text(RUN), &["Pétrole à 100 €"]);
    assert_contains_all(
        &workspace.run_text("kg export --model w.ttl"),
        &["Deux marchés"],
    );
}

#[test]
fn parses_percent_beta_as_ratio_and_price_as_fraction_of_face() {
    let workspace = TestWorkspace::new();
    let header = "name,class,variable,beta,quantity,price,duration";
    let rows = "Carriers,share,Airlines,150%,10,100,\nNote,bond,,,1000000,98.5%,5";
    workspace.write_file("p.csv", format!("{header}\n{rows}\n"));
    workspace.write_file("w.ttl", WORLD.replace("wsm:volatility 0.3 ;", ""));
    let portfolio = &workspace.run_json(RUN)["portfolio"];
    assert_near(&portfolio["value"], 986_000.0, 0.01);
    // Airlines halve, so 1,000 at a beta of 1.5 loses 750.
    assert_near(&portfolio["peakLoss"], 750.0, 0.01);
}
