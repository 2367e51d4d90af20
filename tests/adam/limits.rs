//! Input over a limit is rejected with the limit's name, including small files that expand to huge
//! ones.

use std::io::{Cursor, Write};

use adam_core::limits::{self, Limit, format_thousands};
use polars::prelude::{Column, DataFrame, ParquetWriter};
use serde_json::json;

use crate::{harness::*, mock_server::MockResponse};

const MIB: usize = 1 << 20;

#[track_caller]
fn assert_exceeds_limit(limit: Limit, workspace: &TestWorkspace, command: &str) {
    assert_contains_all(
        &workspace.expect_input_error(command),
        &[&limit.build_exceeded_error().message],
    );
}

/// Writes `contents` to the file `f`, which `command` must name.
#[track_caller]
fn assert_file_exceeds_limit(limit: Limit, contents: impl AsRef<[u8]>, command: &str) {
    let workspace = TestWorkspace::new();
    workspace.write_file("f", contents);
    assert_exceeds_limit(limit, &workspace, command);
}

fn concat_items(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(format_item).collect()
}

fn build_zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn matches_documented_limits_to_code() {
    let format_doc_row = |definition: &str| {
        let (amount, rest) = definition.split_once(',').unwrap();
        let amount = match amount.trim().split_once(" << ") {
            Some((count, "10")) => format!("{count} KiB"),
            Some((count, "20")) => format!("{count} MiB"),
            Some((count, "30")) => format!("{count} GiB"),
            _ => format_thousands(amount.trim().replace('_', "").parse().unwrap()),
        };
        let description = rest.split('"').nth(1).unwrap();
        format!(
            "| {}{} | {amount} |",
            description[..1].to_uppercase(),
            &description[1..]
        )
    };
    let definitions = include_str!("../../crates/adam-core/src/limits.rs").split(" define_limit(");
    let mut code_rows: Vec<String> = definitions.skip(2).map(format_doc_row).collect();
    let table = include_str!("../../docs/limits.md")
        .split("|---|---|---|\n")
        .nth(1)
        .unwrap();
    let rows = table.lines().take_while(|line| line.starts_with('|'));
    let mut documented_rows: Vec<&str> = rows
        .map(|row| &row[1 + row[1..].find('|').unwrap()..])
        .collect();
    code_rows.retain(|row| {
        match documented_rows
            .iter()
            .position(|documented_row| documented_row == row)
        {
            Some(index) => documented_rows.remove(index).is_empty(),
            None => true,
        }
    });
    assert_eq!(
        (code_rows, documented_rows),
        (vec![], vec![]),
        "only in the code, and only in the docs"
    );
}

#[test]
fn rejects_scenario_over_limit() {
    let edit_scenario = |old: &str, new: &str| SCENARIO.replace(old, new);
    let build_nested_condition = |depth: usize| {
        let text = format!(
            "onCondition: '{}Oil > 1{}'",
            "(".repeat(depth),
            ")".repeat(depth)
        );
        edit_scenario("onDate: 2026-01-03", &text)
    };
    let aliases = concat_items(30, |n| {
        format!("a{}: &a{0} [*a{n}, *a{n}, *a{n}, *a{n}]\n", n + 1)
    });
    let events = concat_items(1000, |n| {
        format!(
            "  - {{ eventID: E{n}, trigger: {{ afterEvent: Embargo }}, duration: 1D, eventDefinition: {{ shockParameters: [] }} }}\n"
        )
    });
    for (limit, scenario) in [
        (limits::SCENARIO_BYTES, "#".repeat(MIB + 1)),
        (limits::YAML_NODES, format!("a0: &a0 [x]\n{aliases}")),
        (
            limits::YAML_DEPTH,
            format!("a: {}", "[".repeat(33) + &"]".repeat(33)),
        ),
        (limits::CONDITION_LENGTH, build_nested_condition(1000)),
        (limits::CONDITION_DEPTH, build_nested_condition(65)),
        (limits::EVENTS, format!("{SCENARIO}{events}")),
        (limits::PATHS, edit_scenario("Runs: 50", "Runs: 1e30")),
        (limits::STEPS, edit_scenario("2026-01-11", "2574-01-01")),
        (
            limits::OBSERVATIONS,
            edit_scenario("2026-01-11", "2033-01-01").replace("2D", "2501D\n    mode: observe"),
        ),
    ] {
        assert_file_exceeds_limit(limit, scenario, "run f --world w.ttl --portfolio p.csv");
    }
    assert_file_exceeds_limit(
        limits::REPORTED_VALUES,
        edit_scenario("2026-01-11", "2570-01-01"),
        "run f",
    );
    assert_file_exceeds_limit(
        limits::SIMULATED_VALUES,
        edit_scenario("2026-01-11", "2046-01-01"),
        "run f --paths 1e8",
    );
    let observed = edit_scenario("2026-01-11", "2066-01-01").replace("2026-01-03", "2065-01-03");
    assert_file_exceeds_limit(
        limits::OBSERVED_SPAN,
        observed.replace("2D", "2D\n    mode: observe"),
        "run f",
    );
    assert_file_exceeds_limit(limits::SCENARIO_BYTES, "", "check /dev/zero");
    let workspace = TestWorkspace::new();
    workspace.write_file("f", format!("a: {}", "[".repeat(100_000)));
    assert_contains_all(&workspace.expect_input_error("check f"), &["limit"]);
}

#[test]
fn limits_total_series_values_across_shocks() {
    let workspace = TestWorkspace::new();
    workspace.write_file("oil.csv", "date,oil\n2026-01-05,60\n");
    let format_event = |n| {
        format!(
            "  - {{ eventID: E{n}, trigger: {{ onDate: 2026-01-03 }}, duration: 1D, eventDefinition: {{ shockParameters: [{{ variable: Oil, shockFunction: {{ timeseries_override: {{ file: oil.csv }} }} }}] }} }}\n"
        )
    };
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("2026-01-11", "2526-01-01") + &concat_items(110, format_event),
    );
    assert_exceeds_limit(limits::OVERRIDE_VALUES, &workspace, RUN);
}

#[test]
fn rejects_option_over_limit() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    let long_text = "x".repeat(100_001);
    for (limit, command) in [
        (limits::PATHS, format!("{RUN} --paths 100000001")),
        (limits::THREADS, format!("{RUN} --threads 1025")),
        (
            limits::EXPORTED_VALUES,
            "run pandemic --paths 1e6 --keep-paths all".to_owned(),
        ),
        (
            limits::COMPARED_RUNS,
            format!("compare{}", " last".repeat(9)),
        ),
        (limits::HEDGED_RUNS, format!("hedge{}", " last".repeat(21))),
        (
            limits::FITTED_PATHS,
            "hedge last --paths 1000001".to_owned(),
        ),
        (
            limits::REVERSE_STRESS_VALUES,
            "reverse --loss 20% --horizon 20Y".to_owned(),
        ),
        (
            limits::LISTED_RESULTS,
            "kg chain oil gold --limit 100001".to_owned(),
        ),
        (limits::MESSAGE_BYTES, format!("ask {long_text}")),
        (limits::QUERY_BYTES, format!("kg query {long_text}")),
        (
            limits::QUERY_SECONDS,
            "kg query 'ASK {}' --timeout 601".to_owned(),
        ),
        (
            limits::DESCRIPTION_BYTES,
            format!("agents request {}", &long_text[..2001]),
        ),
    ] {
        assert_exceeds_limit(limit, &workspace, &command);
    }
    assert_contains_all(
        &workspace.expect_input_error(&format!("{RUN} --paths 99999999999999999999999")),
        &["limit"],
    );
}

#[test]
fn rejects_table_over_limit() {
    const SHOW: &str = "data show f";
    assert_file_exceeds_limit(
        limits::ROW_BYTES,
        format!("a,b\n{}", ",".repeat(4 * MIB + 1)),
        SHOW,
    );
    assert_file_exceeds_limit(
        limits::ROW_BYTES,
        format!("a,b\n\"1,2\n{}", "3,4\n".repeat(MIB)),
        SHOW,
    );
    assert_file_exceeds_limit(
        limits::TABLE_CELLS,
        (",".repeat(999) + "\n").repeat(30_001),
        SHOW,
    );
    let ragged = format!("a,b\n{}1,2{}x\n", "1,2\n".repeat(6000), ",".repeat(6000));
    let ragged = ragged.replace("\n1,2", "\n2026-01-01,2");
    assert_file_exceeds_limit(limits::TABLE_CELLS, ragged, SHOW);
    let returns =
        concat_items(1001, |n| format!("c{n},")) + &format!("\n{}", "0.1,".repeat(1001)).repeat(3);
    assert_file_exceeds_limit(limits::ASSETS, returns, "hedge --returns f");
}

#[test]
fn rejects_table_decompression_bombs() {
    const SHOW: &str = "data show f";
    let long_text = "x".repeat(30_000);
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&[b'0'; MIB]).unwrap();
    assert_file_exceeds_limit(
        limits::TABLE_BYTES,
        member.finish().unwrap().repeat(601),
        SHOW,
    );

    let repeated = r#"<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="90"/></table:table-row>"#;
    let parts = [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("content.xml", repeated),
    ];
    assert_file_exceeds_limit(limits::TABLE_BYTES, build_zip(&parts), SHOW);

    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    (0..21_000).for_each(|row| _ = sheet.write(row, 0, "@@@").unwrap());
    let mut archive =
        zip::ZipArchive::new(Cursor::new(workbook.save_to_buffer().unwrap())).unwrap();
    let parts = Vec::from_iter((0..archive.len()).map(|index| {
        let part = archive.by_index(index).unwrap();
        (
            part.name().unwrap().into_owned(),
            std::io::read_to_string(part)
                .unwrap()
                .replace("@@@", &long_text),
        )
    }));
    let parts = Vec::from_iter(
        parts
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str())),
    );
    assert_file_exceeds_limit(limits::TABLE_BYTES, build_zip(&parts), SHOW);

    let mut bytes = Vec::new();
    let column = Column::new("a".into(), [long_text]).new_from_index(0, 21_000);
    let mut frame = DataFrame::new(column.len(), vec![column]).unwrap();
    ParquetWriter::new(&mut bytes).finish(&mut frame).unwrap();
    assert_file_exceeds_limit(limits::TABLE_BYTES, bytes, SHOW);
}

#[test]
fn reads_table_with_100000_columns() {
    let workspace = TestWorkspace::new();
    let row = format!("\n{}", "1,".repeat(100_000));
    workspace.write_file(
        "f",
        concat_items(100_000, |n| format!("c{n},")) + &row + &row,
    );
    assert_eq!(
        workspace.run_json("data show f")["columns"][99_999]["name"],
        "c99999"
    );
}

#[test]
fn rejects_model_over_limit() {
    const IMPORT: &str = "kg import f --name g";
    let format_group =
        |letter: char, count| format!("{{{}}}", concat_items(count, |n| format!("{letter}{n} ")));
    let format_bipartite = |arrow: &str, count| {
        format!(
            "{} {arrow} {}",
            format_group('a', count),
            format_group('b', count)
        )
    };
    let long_text = "x".repeat(MIB);
    for (limit, graph) in [
        (
            limits::STATEMENTS,
            format!(":a acps:b {}1 .", "1,".repeat(1_000_000)),
        ),
        (limits::GRAPH_DEPTH, format!("digraph {}", "{".repeat(65))),
        (
            limits::GRAPH_DEPTH,
            format!(
                ":a acps:promotes {} :b {} .",
                "<<( :a :b ".repeat(100_000),
                ")>> ".repeat(100_000)
            ),
        ),
        (
            limits::GRAPH_SIZE,
            format!("digraph {{ {} }}", format_bipartite("->", 1000)),
        ),
        (
            limits::GRAPH_SIZE,
            format!("dag {{ {} }}", format_bipartite("<->", 100).repeat(34)),
        ),
        (
            limits::EXPANDED_MODEL_BYTES,
            format!(
                "digraph {{ {} [tooltip={long_text}] }}",
                format_bipartite("->", 33)
            ),
        ),
        (
            limits::EXPANDED_MODEL_BYTES,
            format!(
                "digraph {{ edge [label={long_text}] {} }}",
                "{}".repeat(1100)
            ),
        ),
    ] {
        assert_file_exceeds_limit(limit, graph, IMPORT);
    }
    let variables = concat_items(20_000, |n| format!(":m acps:includesVariable :V{n} .\n"));
    assert_file_exceeds_limit(
        limits::VARIABLES,
        format!("{WORLD}{variables}"),
        "check s.yaml --world ./f",
    );
    let lagged = WORLD.replace("wsm:impact -1", "wsm:impact -1 ; acps:temporalLag 'P200Y'");
    let workspace = TestWorkspace::new();
    workspace.write_file("w.ttl", lagged);
    workspace.write_file("s.yaml", SCENARIO.replace("2026-01-11", "2326-01-01"));
    assert_exceeds_limit(limits::LAG_HISTORY_STEPS, &workspace, RUN);
}

#[test]
fn rejects_investigation_over_limit() {
    let format_detect = |metric: &str| format!("detect f --time t --metric {metric}");
    let periods = format!("t,v\n{}", concat_items(50_002, |n| format!("{n},1\n")));
    assert_file_exceeds_limit(limits::PERIODS, periods, &format_detect("sum(v)"));
    assert_file_exceeds_limit(
        limits::CONDITION_DEPTH,
        "t,v\n1,1",
        &format_detect(&format!("sum({}v)", "-".repeat(65))),
    );
    assert_file_exceeds_limit(
        limits::CONDITION_LENGTH,
        "t,v\n1,1",
        &format_detect(&format!("sum(v{})", "+v".repeat(1000))),
    );

    let format_investigate = |count| {
        format!(
            "investigate f --time t --metric count() --from 8 --by t{}",
            concat_items(count, |n| format!(",d{n}"))
        )
    };
    let build_table = |rows, values: usize| {
        let format_row = |n: usize| {
            let mut rng = fastrand::Rng::with_seed(n as u64);
            let cells = [(); 19].map(|()| rng.usize(..values).to_string());
            format!("{},{}\n", n % 10, cells.join(","))
        };
        format!(
            "t{}\n{}",
            concat_items(19, |n| format!(",d{n}")),
            concat_items(rows, format_row)
        )
    };
    assert_file_exceeds_limit(
        limits::DIMENSIONS,
        build_table(10, 2),
        &format_investigate(20),
    );
    assert_file_exceeds_limit(
        limits::SLICE_SEARCH_SIZE,
        build_table(20_000, 2),
        &format_investigate(19),
    );
    assert_file_exceeds_limit(
        limits::SLICES,
        build_table(2_000, 17),
        &format_investigate(19),
    );
}

#[test]
fn rejects_proposal_or_config_over_limit() {
    assert_file_exceeds_limit(
        limits::PROPOSAL_BYTES,
        format!("{:?}", "x".repeat(MIB / 4)),
        "proposals submit f",
    );
    let workspace = TestWorkspace::new();
    let id = workspace.submit_and_approve(&crate::proposal::build_proposal("DoublerAgent"));
    workspace.write_file("f", "#".repeat(MIB / 4 + 1));
    assert_exceeds_limit(
        limits::CODE_BYTES,
        &workspace,
        &format!("proposals code {id} f"),
    );
    workspace.write_file("home/config.toml", "#".repeat(MIB + 1));
    assert_exceeds_limit(limits::SETTINGS_BYTES, &workspace, RUN);
}

#[test]
fn rejects_oversized_file_before_reading() {
    let workspace = TestWorkspace::new();
    for (limit, command) in [
        (limits::TABLE_BYTES, "data show f"),
        (limits::WORLD_BYTES, "kg import f"),
        (limits::MODEL_BYTES, "model import f"),
        (limits::AGENT_INPUT_BYTES, "agents request --file f"),
    ] {
        let file = std::fs::File::create(workspace.resolve_path("f")).unwrap();
        file.set_len(limit.max + 1).unwrap();
        assert_exceeds_limit(limit, &workspace, command);
    }
}

#[test]
fn rejects_too_many_correlated_or_regressed_variables() {
    let workspace = TestWorkspace::new();
    let variables = concat_items(101, |n| {
        format!(":m acps:includesVariable :V{n} . :V{n} wsm:initialValue 1 .\n")
    });
    workspace.write_file("w.ttl", format!("{WORLD}{variables}"));
    let pairs = concat_items(100, |n| format!("[V100, V{n}, 0.01], "));
    workspace.write_file(
        "s.yaml",
        format!("{SCENARIO}        - correlationMatrix: [{pairs}]"),
    );
    assert_exceeds_limit(limits::CORRELATED_VARIABLES, &workspace, RUN);

    workspace.write_file(
        "g.dot",
        format!(
            "digraph {{ {} y }}",
            concat_items(800, |n| format!("v{n} -> "))
        ),
    );
    let rows = concat_items(10, |time| format!("{time},{}1\n", "1,".repeat(800)));
    workspace.write_file(
        "f",
        format!("t,{}y\n{rows}", concat_items(800, |n| format!("v{n},"))),
    );
    let investigate = "investigate f --time t --metric mean(y) --from 8 --graph g.dot --target y";
    assert_exceeds_limit(limits::GRAPH_TERMS, &workspace, investigate);
}

#[test]
fn rejects_query_result_over_limit() {
    let long_text = "x".repeat(70_000);
    let ten_values = "{ 0 1 2 3 4 5 6 7 8 9 }";
    let rows = concat_items(3, |n| format!("VALUES ?v{n} {ten_values} "));
    assert_file_exceeds_limit(
        limits::QUERY_RESULT_BYTES,
        format!("SELECT * {{ {rows} BIND('{long_text}' AS ?long) }}"),
        "kg query --file f --model w.ttl --timeout 600",
    );
}

#[test]
fn rejects_llm_reply_over_limit() {
    let message = json!({ "content": "x".repeat(2 * MIB) });
    let reply = json!({ "choices": [{ "message": message, "finish_reason": "stop" }] });
    let (workspace, _server) =
        TestWorkspace::with_mock_llm([MockResponse::from_status(200, "", reply)]);
    let answer = workspace.run_json("ask 'ponder the weather awhile'");
    assert_contains_all(
        answer["model"]["failure"].as_str().unwrap(),
        &[&limits::REPLY_BYTES.build_exceeded_error().message],
    );
}
