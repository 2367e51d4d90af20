//! The file readers that the Alchemist generates without a language model.

use serde_json::{Value, json};

use crate::{harness::*, proposal::*};

fn deploy_reader(sample: &str) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("sample", sample);
    let id = workspace.run_json("agents request --file sample")["proposalID"].take();
    assert_contains_all(
        &workspace.run_text(&format!("proposals approve {id}")),
        &["is deployed"],
    );
    workspace
}

/// Asserts that each of `files` parses as the prices 10.5 and 12 on 1 and 2 April 2026.
#[track_caller]
fn assert_prices(workspace: &TestWorkspace, files: &[&str]) {
    for file in files {
        workspace.write_file("file", file);
        let table = workspace.run_json("data show file");
        let is_close = |column: &&Value| {
            (&column["count"], &column["min"], &column["max"])
                == (&json!(2), &json!(10.5), &json!(12.0))
        };
        let match_count = table["columns"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_close)
            .count();
        assert_eq!(
            (&table["rows"], &table["first"], &table["last"], match_count),
            (&json!(2), &json!("2026-04-01"), &json!("2026-04-02"), 1),
            "{file}\n{table}"
        );
    }
}

#[test]
fn reads_common_json_layouts() {
    let workspace = deploy_reader(r#"[{"other": "fields"}, {"other": "entirely"}]"#);
    assert_prices(
        &workspace,
        &[
            r#"[{"date": "2026-04-01", "close": 10.5}, {"close": 12, "date": "2026-04-02", "note": null}]"#,
            "\u{feff}[\r\n {\"date\": \"2026-04-01\", \"quote\": {\"close\": \"10.5\"}},\r\n {\"date\": \"2026-04-02\", \"quote\": {\"close\": \"12\"}}\r\n]",
            r#"{"count": 2, "links": [{"rel": "a"}, {"rel": "b"}, {"rel": "c"}], "result": {"observations": [{"date": "2026-04-01", "value": "10.5"}, {"date": "2026-04-02", "value": "12"}]}}"#,
            r#"{"observations": [{"realtime_start": "2027-01-01", "date": "2026-04-01", "value": "10.5"}, {"realtime_start": "2027-01-01", "date": "2026-04-02", "value": "12"}]}"#,
            r#"{"close": {"1775001600000": 10.5, "1775088000000": 12}}"#,
            r#"{"2026-04-01": 10.5, "2026-04-02": 12}"#,
            r#"[["date", "close"], ["2026-04-01", 10.5], ["2026-04-02", 12]]"#,
            r#"[["2026-04-01", 10.5], ["2026-04-02", 12]]"#,
            r#"{"columns": ["close"], "index": ["2026-04-01", "2026-04-02"], "data": [[10.5], [12]]}"#,
            r#"{"symbol": "X", "date": ["2026-04-01", "2026-04-02"], "close": [10.5, 12]}"#,
            r#"{"meta": {"symbol": "X"}, "series": {"2026-04-01": {"close": "10.5"}, "2026-04-02": {"close": "12"}}}"#,
            r#"{"date": {"0": "2026-04-01", "1": "2026-04-02"}, "close": {"0": 10.5, "1": 12}}"#,
            r#"[{"page": 1}, [{"date": "2026-04-01", "value": 10.5}, {"date": "2026-04-02", "value": 12}]]"#,
            r#"{"days": [{"date": "2026-04-01", "quotes": [{"close": 10.5}]}, {"date": "2026-04-02", "quotes": [{"close": 12}]}]}"#,
        ],
    );
    workspace.write_file(
        "two.json",
        r#"{"long": [{"a": 1}, {"a": 2}], "more": [{"a": 4}], "short": [{"b": 3}]}"#,
    );
    assert_contains_all(
        &workspace.run_text("data show two.json"),
        &["3 rows", "left out: the list `short`"],
    );
    workspace.write_file("none.json", "[]");
    assert_contains_all(
        &workspace.expect_input_error("data show none.json"),
        &["no list of records"],
    );
    workspace.write_file("cut.json", "[{\"a\": 1},\n{\"a\":");
    assert_contains_all(
        &workspace.expect_input_error("data show cut.json"),
        &["cut.json:2", "not valid JSON"],
    );
}

#[test]
fn reads_json_lines_as_table_portfolio_and_scenario() {
    let workspace = deploy_reader("{\"a\": 1}\n{\"a\": 2}");
    assert_prices(
        &workspace,
        &[
            "{\"date\": \"2026-04-01\", \"close\": 10.5}\r\n\r\n{\"date\": \"2026-04-02\", \"close\": 12}\r\n",
        ],
    );
    workspace.write_file("p.jsonl", "{\"name\": \"A\", \"variable\": \"Airlines\", \"value\": 600}\n{\"name\": \"B\", \"variable\": \"Airlines\", \"value\": 400}");
    assert_near(
        &workspace.run_json(&RUN.replace("p.csv", "p.jsonl"))["portfolio"]["peakLoss"],
        500.0,
        10.0,
    );
    workspace.write_file(
        "s.jsonl",
        "{\"date\": \"2026-01-02\", \"Oil\": 60}\n{\"date\": \"2026-01-03\", \"Oil\": 80}",
    );
    assert_near(
        &workspace.run_json(&RUN.replace("s.yaml", "s.jsonl"))["variables"]["Oil"]["mean"],
        80.0,
        1e-3,
    );
}

#[test]
fn reads_geojson_with_any_geometry() {
    let workspace = deploy_reader(PORTS);
    assert_prices(
        &workspace,
        &[r#"{"features": [
        {"type": "Feature", "id": "a", "geometry": null, "properties": {"day": "2026-04-01", "depth": 10.5}},
        {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [[0, 0], [1, 1]]}, "properties": {"day": "2026-04-02", "depth": 12}}
    ], "type": "FeatureCollection"}"#],
    );
    assert_eq!(
        workspace.run_json("data show sample")["columns"][1],
        json!({ "name": "longitude", "count": 2, "min": 4.4, "max": 103.8 })
    );
}

#[test]
fn reads_xml_elements_and_attributes() {
    let workspace = deploy_reader("<a><b><c>1</c></b><b><c>2</c></b></a>");
    assert_prices(
        &workspace,
        &[
            "<?xml version='1.0'?>\n<!-- <row> -->\n<x:rows xmlns:x='urn:x'><title>P &amp; L</title>\n<x:row><date>2026-04-01</date><close ccy='USD'>10.5</close></x:row><x:row><date><![CDATA[2026-04-02]]></date><close ccy=\"USD\">&#49;2</close></x:row></x:rows>",
            r#"<set><series name="a > b"><obs date="2026-04-01" value="10.5"/><obs date="2026-04-02" value="12" /></series></set>"#,
            r#"<Cube><Cube time="2026-04-01"><Cube currency="USD" rate="10.5"/></Cube><Cube time="2026-04-02"><Cube currency="USD" rate="12"/></Cube></Cube>"#,
            r#"<data><record><field name="date">2026-04-01</field><field name="close">10.5</field></record><record><field name="date">2026-04-02</field><field name="close">12</field></record></data>"#,
        ],
    );
    workspace.write_file("bad.xml", "<?xml version='1.0'?><a><b></a>");
    assert_contains_all(
        &workspace.expect_input_error("data show bad.xml"),
        &["malformed inside <b>"],
    );
    workspace.write_file(
        "entity.xml",
        "<!DOCTYPE a [<!ENTITY e SYSTEM 'p.csv'>]><a><b>&e;</b><b>2</b></a>",
    );
    assert_contains_all(
        &workspace.expect_input_error("data show entity.xml"),
        &["unknown entity &e;"],
    );
}

#[test]
fn keeps_standalone_and_account_nested_holdings() {
    let workspace = deploy_reader("[{\"a\": 1}, {\"a\": 2}]");
    let build_holding = |name: &str, value: u32| json!({ "instrument": { "symbol": name }, "variable": "Airlines", "value": value });
    let standalone = json!({ "shares": [{ "symbol": "A", "variable": "Oil", "value": 1 }, { "symbol": "B", "variable": "Oil", "value": 20 }], "bond": { "symbol": "C", "variable": "Oil", "value": 300, "note": "x" } });
    let accounts = json!([{ "name": "IRA", "positions": [build_holding("A", 1), build_holding("B", 20)] }, { "name": "Joint", "positions": [build_holding("C", 300)] }]);
    for file in [standalone, accounts] {
        workspace.write_file("p.json", file.to_string());
        let portfolio = workspace.run_json(&RUN.replace("p.csv", "p.json"))["portfolio"].take();
        let mut names: Vec<&str> = portfolio["positions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|position| position["name"].as_str().unwrap())
            .collect();
        names.sort_unstable();
        assert_eq!(
            (names, &portfolio["value"]),
            (vec!["A", "B", "C"], &json!(321.0))
        );
    }
}
