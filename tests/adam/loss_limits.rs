//! Percentages are of net value, and a limit counts unpriced holdings as lost.
//!
//! With no noise, the test scenario halves airlines, so 1,000 held in them loses 500.

use crate::harness::*;

const RUN: &str = "run s.yaml --world w.ttl --portfolio book.csv";
const BATCH: &str = "batch s.yaml --world w.ttl --portfolio book.csv";

fn create_workspace(holdings: &str) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    let header = "name,class,variable,value,notional";
    workspace.write_file("w.ttl", WORLD.replace("wsm:volatility 0.3 ;", ""));
    workspace.write_file("book.csv", format!("{header}\n{holdings}"));
    workspace
}

/// Asserts that `run` and `batch` agree.
#[track_caller]
fn assert_exit_status(workspace: &TestWorkspace, limit: &str, expected: i32) {
    for command in [RUN, BATCH] {
        let (status, document) = workspace.run_with_status(&format!("{command} --limit {limit}"));
        assert_eq!(status, expected, "{command} --limit {limit}: {document}");
    }
}

#[test]
fn computes_percentage_of_net_value_at_any_leverage() {
    for (notional, loss) in [
        (8_000, "400.0%"),
        (30_000, "1,500.0%"),
        (500_000, "25,000.0%"),
    ] {
        let workspace = create_workspace(&format!(
            "Cash,cash,,1000,\nContract,future,Airlines,0,{notional}\n"
        ));
        assert_contains_all(&workspace.run_text(RUN), &[loss]);
        assert_contains_all(&workspace.run_text(BATCH), &[loss]);
        let (status, document) = workspace.run_with_status(&format!("{RUN} --limit 50%"));
        assert_eq!(status, 3);
        assert_near(&document["breaches"][0]["limit"], 500.0, 1e-9);
    }
}

#[test]
fn rejects_and_omits_percentages_without_positive_net_value() {
    for debt in [-1000, -1500] {
        let workspace =
            create_workspace(&format!("Carriers,,Airlines,1000,\nLoan,,cash,{debt},\n"));
        for command in [RUN, BATCH] {
            let message = workspace.expect_input_error(&format!("{command} --limit 50%"));
            assert_contains_all(&message, &["book.csv", "loss=50%", "net value"]);
        }
        assert_exit_status(&workspace, "600", 0);
        assert_exit_status(&workspace, "400", 3);

        let facts = workspace.run_json(RUN)["facts"].to_string();
        assert!(!facts.contains("\"share\":0"), "{facts}");
        let sweep = "sweep s.yaml --world w.ttl --portfolio book.csv --vary severity=0.5..1";
        for command in [RUN, BATCH, "why", "compare", sweep] {
            let text = workspace.run_text(command);
            let mut notes = text.split("500 (").skip(1);
            let has_percentage = notes.any(|note| !note.starts_with(char::is_alphabetic));
            assert!(text.contains("500") && !has_percentage, "{text}");
        }
        let reverse = "reverse --world w.ttl --portfolio book.csv --loss 20%";
        assert_contains_all(
            &workspace.expect_input_error(reverse),
            &["--loss", "net value"],
        );
        assert_contains_all(
            &workspace.expect_input_error("hedge --max-turnover 10%"),
            &["net value"],
        );
    }
}

#[test]
fn counts_unpriced_holdings_as_lost() {
    // Each unpriced holding counts as 9,000: long, short, or at its notional.
    for unpriced in [
        "Paintings,art,,9000,",
        "Paintings,art,,-9000,",
        "Variance,swap,,10,9000",
    ] {
        let workspace = create_workspace(&format!("Carriers,,Airlines,1000,\n{unpriced}\n"));
        assert_exit_status(&workspace, "9400", 3);
        assert_exit_status(&workspace, "9600", 0);
        let (_, document) = workspace.run_with_status(&format!("{RUN} --limit 600"));
        assert_near(&document["breaches"][0]["value"], 9500.0, 0.01);
        assert_near(&document["breaches"][0]["unpriced"], 9000.0, 0.0);
    }
    let workspace = create_workspace("Carriers,,Airlines,1000,\nPaintings,art,,9000,\n");
    assert_exit_status(&workspace, "94%", 3);
    assert_exit_status(&workspace, "96%", 0);
}

#[test]
fn parses_name_only_last_row_as_holding_unless_footer() {
    let workspace = create_workspace("Carriers,,Airlines,1000,\nHarbour Fund IV,,,,\n");
    assert_exit_status(&workspace, "600", 2);
    for footer in ["End of report", "Source: Custodian", "Confidential"] {
        let workspace = create_workspace(&format!("Carriers,,Airlines,1000,\n{footer},,,,\n"));
        assert_exit_status(&workspace, "600", 0);
    }
}

#[test]
fn rejects_limit_when_unpriced_size_is_unknown() {
    for unpriced in [
        "Mystery,art,,,",
        "Mystery,swap,,0,",
        "Mystery,future,,1200,",
        "Mystery,,,,",
    ] {
        let workspace = create_workspace(&format!(
            "Carriers,,Airlines,1000,\n{unpriced}\nCash,cash,,5,\n"
        ));
        workspace.run_text(RUN);
        for command in [RUN, BATCH] {
            let message = workspace.expect_input_error(&format!("{command} --limit 1M"));
            assert_contains_all(&message, &["book.csv:3", "Mystery", "size"]);
        }
    }
}
