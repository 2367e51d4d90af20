//! Reports and exports.

use std::fs;

use adam_render::{
    AxisUnits, Block, BreachChart, BreachObservation, ChainDiagram, ChainStep, CurveChart,
    CurvePoint, CurveSeries, Document, DocumentFormat, FanChart, Heatmap, HeatmapRow, Histogram,
    HistogramMarker, OverlayChart, OverlayPoint, OverlaySeries, Table, TextStyle, WaterfallBar,
    WaterfallChart,
};
use calamine::{Data, Reader, Xlsx, open_workbook};
use serde_json::{Value, json};

use crate::harness::*;

const SCRIPT: &str = "<script>alert(1)</script>";

/// Creates a workspace in which airlines halve at the embargo, and a second event adds no loss.
fn create_two_event_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    let second_event = "  - eventID: Truce\n    trigger: { onDate: 2026-01-09 }\n    duration: 1D\n    eventDefinition:\n      shockParameters: [{ variable: Oil, shockFunction: { absolute_value: 50 } }]\n";
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("duration: 2D", "duration: 6D") + second_event,
    );
    workspace
}

fn list_output_files(workspace: &TestWorkspace) -> Vec<String> {
    let entries = fs::read_dir(workspace.resolve_path("")).unwrap();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| !["home", "p.csv", "s.yaml", "w.ttl"].contains(&name.as_str()));
    names.sort();
    names
}

fn read_sheet(workspace: &TestWorkspace, file: &str, name: &str) -> Vec<Vec<Data>> {
    let mut workbook: Xlsx<_> = open_workbook(workspace.resolve_path(file)).unwrap();
    assert!(workbook.worksheet_formula(name).unwrap().is_empty());
    workbook
        .worksheet_range(name)
        .unwrap()
        .rows()
        .map(<[Data]>::to_vec)
        .collect()
}

#[test]
fn includes_figures_timeline_and_provenance() {
    let workspace = create_two_event_workspace();
    workspace.write_file(
        "p.csv",
        "name,variable,value\nCarriers,Airlines,1000\nPaintings,,250\n",
    );
    let run = workspace.run_json(&format!("{RUN} --seed 77"));
    workspace.run_text("report last pack.md");
    assert_contains_all(
        &workspace.read_file("pack.md"),
        &[
            "# Oil doubles",
            "Mean loss at the peak: **500**",
            "| 3 Jan 2026 | Embargo | on 3 Jan 2026 | 100% | 500 |",
            "| Embargo, imposed for 6 days | Oil | to 100.0 |",
            "Oil (+100.0%) → Airlines (-50.0%)",
            "| Truce | 0 | 0.0% |",
            "| Carriers | Airlines | 1.00k | 500 | 50.0% |",
            "| Paintings | nothing says what it is | 250 | 20.0% |",
            "With only 50 paths",
            "| Seed | 77 |",
            run["digest"].as_str().unwrap(),
            &adam_core::digest::compute_sha256(workspace.read_file("s.yaml")),
            &format!("adam replay {}", run["runId"].as_str().unwrap()),
        ],
    );
    workspace.run_text("report last pack.html");
    workspace.run_text("report last again.html");
    assert_eq!(
        workspace.read_file("pack.html"),
        workspace.read_file("again.html")
    );
}

#[test]
fn escapes_markup_and_formulas_in_every_format() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        format!("{WORLD}:Airlines rdfs:label '{SCRIPT}' . :Oil rdfs:label '=2+2' ."),
    );
    workspace.write_file(
        "s.yaml",
        SCENARIO
            .replace("Oil doubles", &format!("'{SCRIPT}'"))
            .replace(
                "eventDefinition:",
                &format!("eventDefinition:\n      description: '={SCRIPT}'"),
            ),
    );
    workspace.write_file(
        "p.csv",
        format!("name,variable,value\n{SCRIPT},Airlines,1000\n=1+1,Oil,-10\n@x{SCRIPT},,5\n"),
    );
    workspace.run_text(RUN);
    for (file, expected) in [
        ("r.html", "&lt;script&gt;alert(1)&lt;/script&gt;"),
        ("r.md", "&lt;script>alert(1)&lt;/script>"),
    ] {
        workspace.run_text(&format!("report last {file}"));
        let report = workspace.read_file(file);
        assert_contains_all(&report, &[expected, "=1+1"]);
        assert!(!report.contains("<script"), "{report}");
    }
    workspace.run_text("export last positions.csv --what positions");
    workspace.run_text("export last events.csv --what events");
    assert_contains_all(
        &workspace.read_file("positions.csv"),
        &["\n'=1+1,3,Oil,-10.0,", "\n'@x<script>"],
    );
    assert_contains_all(&workspace.read_file("events.csv"), &[",'=<script>"]);
    workspace.run_text("export last all.xlsx");
    assert_eq!(
        read_sheet(&workspace, "all.xlsx", "Positions")[2][0],
        Data::String("=1+1".to_owned())
    );
    assert_eq!(
        read_sheet(&workspace, "all.xlsx", "Variables")
            .concat()
            .iter()
            .filter(|cell| **cell == "=2+2")
            .count(),
        1
    );
    let query = workspace
        .run_text(r#"kg query 'SELECT ?a ?b { VALUES (?a ?b) { ("=1+1" -2) } }' --format csv"#);
    assert_contains_all(&query, &["'=1+1,-2"]);
}

fn build_all_blocks(text: &str) -> Vec<Block> {
    let copy_text = || text.to_owned();
    let day = |day| jiff::civil::date(2026, 1, day).at(0, 0, 0, 0);
    let fan: FanChart = serde_json::from_value(json!({
        "title": text, "units": "change", "events": [[day(1), text]],
        "points": [["2026-01-01", [0, 0, 0, 0, 0, 0]], ["2026-01-02", [-4, -3, -1, 0, -2, 1]]],
    }))
    .unwrap();
    vec![
        Block::new_heading(text, text),
        Block::new_prefixed_text(TextStyle::Warning, text, format!("{text}\n  {text}")),
        Block::Table(Table::new([text]).with_row([copy_text()])),
        Block::from(fan),
        Block::from(BreachChart::new(
            text,
            AxisUnits::Change,
            &[
                BreachObservation {
                    date: day(1),
                    bound: -1.0,
                    change: -2.0,
                },
                BreachObservation {
                    date: day(2),
                    bound: -1.0,
                    change: 0.5,
                },
            ],
        )),
        Block::from(WaterfallChart {
            title: copy_text(),
            bars: vec![WaterfallBar {
                name: copy_text(),
                amount: 0.0,
            }],
            total: 0.0,
        }),
        Block::from(OverlayChart::new(
            text,
            AxisUnits::Number,
            &[OverlaySeries {
                letter: 'A',
                points: vec![OverlayPoint {
                    date: day(1),
                    value: 5.0,
                }],
            }],
        )),
        Block::from(Heatmap {
            title: copy_text(),
            columns: vec![copy_text()],
            rows: vec![HeatmapRow {
                label: copy_text(),
                values: vec![f32::NAN],
            }],
        }),
        Block::from(Histogram {
            title: copy_text(),
            from: 0.0,
            width: 1.0,
            counts: vec![1, 3],
            markers: vec![HistogramMarker {
                amount: 9.0,
                name: "VaR".to_owned(),
            }],
        }),
        Block::from(ChainDiagram {
            steps: vec![ChainStep {
                name: copy_text(),
                detail: copy_text(),
            }],
            note: copy_text(),
        }),
        Block::from(CurveChart {
            title: copy_text(),
            units: AxisUnits::Percent,
            points: vec![
                CurvePoint {
                    x: 0.0,
                    label: "low".to_owned(),
                },
                CurvePoint {
                    x: 1.0,
                    label: "high".to_owned(),
                },
            ],
            lines: vec![CurveSeries {
                name: copy_text(),
                values: vec![1.0, 1.0],
            }],
            markers: vec![0.5],
        }),
    ]
}

#[test]
fn renders_and_escapes_every_block_type() {
    for block in build_all_blocks(SCRIPT) {
        let document = Document::new("Title", "").with_section("Part", [block]);
        for markup in [DocumentFormat::Html, DocumentFormat::Markdown] {
            let page = document.render_as(markup);
            assert!(
                page.contains("&lt;script") && !page.contains("<script"),
                "{page}"
            );
            assert!(!page.contains("NaN") && !page.contains("inf"), "{page}");
        }
    }
    let code =
        Document::new("Title", "").with_section("Part", [Block::Verbatim("```\n<b>".to_owned())]);
    assert_contains_all(
        &code.render_as(DocumentFormat::Markdown),
        &["````text\n```\n<b>\n````"],
    );
    let page = code.render_as(DocumentFormat::Html);
    assert_contains_all(
        &page,
        &["<pre>```\n&lt;b&gt;</pre>", "content=\"default-src 'none';"],
    );
    assert!(
        ["src=", "href=", "url(", "@import"]
            .iter()
            .all(|pattern| !page.contains(pattern))
    );
}

#[test]
fn bounds_report_size_for_large_inputs() {
    let workspace = TestWorkspace::new();
    workspace.write_file("s.yaml", SCENARIO.replace("2026-01-11", "2126-01-11"));
    let holdings: String = (0..5_000)
        .map(|n| format!("{}{n},Airlines,1\n", "名".repeat(200)))
        .collect();
    workspace.write_file("p.csv", format!("name,variable,value\n{holdings}"));
    workspace.run_text(&format!("{RUN} --paths 1 --keep-paths 0"));
    workspace.run_text("report last long.html");
    let page = workspace.read_file("long.html");
    assert!(page.len() < 200_000, "{}", page.len());
    assert_contains_all(&page, &["4,985 others", ">2126<"]);
}

#[test]
fn reports_stored_results_of_other_simulator_version() {
    let workspace = create_two_event_workspace();
    let run = workspace.run_json(RUN);
    let file = format!("home/lake/{}/metadata.json", run["runId"].as_str().unwrap());
    let mut metadata: Value = serde_json::from_str(&workspace.read_file(&file)).unwrap();
    metadata["algorithm"] = json!(0);
    metadata["program"] = json!("0.0.1");
    for world in [WORLD, "in a language since forgotten"] {
        metadata["inputs"]["world"]["text"] = json!(world);
        workspace.write_file(&file, metadata.to_string());
        workspace.run_text("report last old.md");
        workspace.run_text("export last old.xlsx");
        let report = workspace.read_file("old.md");
        assert_contains_all(
            &report,
            &["**500**", "not split by event", "a replay needs Adam 0.0.1"],
        );
        assert_eq!(report.contains("imposed for 6 days"), world == WORLD);
    }
}

#[test]
fn compares_multiple_runs() {
    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    workspace.run_text(&format!("{RUN} --seed 2"));
    workspace.run_text("report previous last both.md");
    assert_contains_all(
        &workspace.read_file("both.md"),
        &[
            "| seed | 1 | 2 |",
            "## A: Oil doubles",
            "## B: Oil doubles",
            "| Seed | 2 |",
        ],
    );
}

#[test]
fn lists_approved_actions_in_investigation_report() {
    let workspace = TestWorkspace::new();
    for command in [
        RUN,
        "profile demo",
        "investigate demo --last 7",
        "actions propose 1",
        "actions approve act1",
    ] {
        workspace.run_text(command);
    }
    assert_eq!(
        workspace.run_json("ask 'write a report in markdown'")["result"]["subject"],
        "investigation i1"
    );
    let report = workspace.read_file("investigation-i1.md");
    assert_contains_all(
        &report,
        &[
            "region = West, product = Gadgets",
            "approved carrying out act1",
            "SELECT",
        ],
    );
    assert!(!report.contains("In the chat"));
}

#[test]
fn exports_typed_numbers_and_dates_to_workbook() {
    let workspace = create_two_event_workspace();
    workspace.write_file(
        "p.csv",
        "name,variable,value\nPaintings,,250\nCarriers,Airlines,1000\n",
    );
    workspace.run_text(&format!("{RUN} --seed 18446744073709551615"));
    workspace.run_text("export last all.xlsx");
    let is_near = |cell: &Data, expected: f64| matches!(cell, Data::Float(actual) if (actual - expected).abs() < 1e-6);
    let positions = read_sheet(&workspace, "all.xlsx", "Positions");
    assert!(
        positions[1][0] == "Paintings"
            && positions[1][4] == Data::Empty
            && is_near(&positions[2][4], 500.0),
        "{positions:?}"
    );
    // 1 January 2026 is day 46,023 to Excel.
    let loss = read_sheet(&workspace, "all.xlsx", "Loss");
    assert!(
        matches!(loss[3][0], Data::DateTime(day) if day.as_f64() == 46_025.0)
            && is_near(&loss[3][1], 500.0),
        "{loss:?}"
    );
    assert_eq!(
        read_sheet(&workspace, "all.xlsx", "Bands").len(),
        1 + 2 * 11
    );
    assert!(
        read_sheet(&workspace, "all.xlsx", "Overview")
            .concat()
            .iter()
            .any(|cell| *cell == "18446744073709551615")
    );
    workspace.run_text("export last paths.xlsx --what paths --paths 3");
    assert_eq!(
        read_sheet(&workspace, "paths.xlsx", "Data").len(),
        1 + 3 * 11
    );
}

#[test]
fn generates_unique_file_name_and_cleans_up_on_error() {
    let workspace = TestWorkspace::new();
    assert_contains_all(&workspace.expect_input_error("report"), &["no runs yet"]);
    let run = workspace.run_json(&format!("{RUN} --paths 100000 --keep-paths 0"));
    let stem = format!("oil-doubles-{}", run["runId"].as_str().unwrap());
    workspace.write_file(&format!("{stem}.html"), "mine");
    workspace.run_text("ask 'write a report'");
    workspace.run_text("ask 'export it to Excel'");
    for (command, cause) in [
        ("report last pack.pdf", "print that to PDF"),
        ("report last pack.txt", "End it in .html or .md"),
        ("report last nowhere/pack.html", "no directory"),
        ("report i1 pack.html", "no investigation"),
        ("report conversation", "no conversation"),
        ("export last p.csv --what positions", "is an input"),
        (
            "export last all.xlsx --what paths",
            "limit of 1,048,575 rows",
        ),
    ] {
        assert_contains_all(&workspace.expect_input_error(command), &[cause]);
    }
    assert_eq!(
        list_output_files(&workspace),
        ["-2.html", ".html", ".xlsx"].map(|suffix| stem.clone() + suffix)
    );
    assert_eq!(workspace.read_file(&format!("{stem}.html")), "mine");
    assert_contains_all(
        &workspace.run_text(&format!("report last {stem}.html")),
        &["in place of the file that was there"],
    );
}

#[test]
fn matches_bound_number_in_query() {
    let query = "kg query 'SELECT ?v { VALUES ?v { 1 2 3 } }' --bind v=2 --format csv";
    assert_eq!(
        TestWorkspace::new()
            .run_text(query)
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["v", "2"]
    );
}

#[test]
fn rejects_modified_lake_table() {
    let workspace = TestWorkspace::new();
    let runs = [
        workspace.run_json(RUN),
        workspace.run_json(&format!("{RUN} --seed 2")),
    ];
    let [target, source] = runs.map(|run| {
        workspace.home.join(format!(
            "lake/{}/summary.parquet",
            run["runId"].as_str().unwrap()
        ))
    });
    fs::copy(source, target).unwrap();
    assert_contains_all(
        &workspace.expect_failure("report previous pack.html"),
        &["checksum does not match"],
    );
    assert!(list_output_files(&workspace).is_empty());
}

#[test]
fn escapes_formulas_in_tsv_and_round_trips_terms() {
    use oxigraph::sparql::results::{
        QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput,
    };

    let terms = r#""=1+1" " @SUM(A1)"@en "a-b" -2"#;
    let tsv = TestWorkspace::new().run_text(&format!(
        "kg query 'SELECT ?a {{ VALUES ?a {{ {terms} }} }}' --format tsv"
    ));
    assert_contains_all(
        &tsv,
        &[
            r#""\u003D1\u002B1""#,
            r#"" \u0040SUM(A1)"@en"#,
            "\"a-b\"",
            "\n-2",
        ],
    );
    let parser = QueryResultsParser::from_format(QueryResultsFormat::Tsv);
    let Ok(SliceQueryResultsParserOutput::Solutions(rows)) = parser.for_slice(&tsv) else {
        panic!("{tsv}");
    };
    let parsed_terms: Vec<String> = rows
        .take(2)
        .map(|row| row.unwrap()["a"].to_string())
        .collect();
    assert_eq!(parsed_terms, [r#""=1+1""#, r#"" @SUM(A1)"@en"#]);
}
