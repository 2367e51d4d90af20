//! An option that does not apply is an error, and enumerated values match in any letter case.

use crate::harness::*;

fn create_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    let rows: String = (1..=28)
        .map(|day| format!("2026-02-{day:02},{},{day}\n", 100 + day % 3))
        .collect();
    workspace.write_file("sales.csv", format!("date,amount,units\n{rows}"));
    workspace
}

#[test]
fn rejects_inapplicable_option_by_name() {
    let workspace = create_workspace();
    workspace.run_text(RUN);
    workspace.run_text(RUN);
    let metric = "sales.csv --metric 'sum(amount)'";
    let investigate = format!("investigate {metric} --from 2026-02-22");
    let detect = format!("detect {metric}");
    let save = format!("profile save shop {metric}");
    let shard = format!("{RUN} --shard 1/2");
    let cases = [
        (&*investigate, "--query 'not sql'"),
        (&investigate, "--table orders"),
        (&investigate, "--timeout 5"),
        (&investigate, "--target amount"),
        (&investigate, "--weight units"),
        (&investigate, "--sheet Sales"),
        (&detect, "--query 'not sql'"),
        (&save, "--table orders"),
        ("detect last --metric 'mean(loss)'", "--decimal comma"),
        ("data show sales.csv", "--sheet Sales"),
        (RUN, "--sheet Holdings"),
        ("run pandemic", "--decimal comma"),
        ("check pandemic", "--dates day-first"),
        ("batch pandemic", "--decimal comma"),
        ("batch s.yaml --world w.ttl --portfolio p.csv", "--value 5M"),
        (&shard, "--keep-paths 5"),
        (&shard, "--focus Oil"),
        (&shard, "--retrain"),
        ("sweep pandemic", "--steps 3"),
        ("reverse --loss 10%", "--dates day-first"),
        ("hedge", "--decimal comma"),
        ("redteam pandemic", "--sheet Holdings"),
        ("model predict --run last", "--value 5M"),
        ("portfolio show", "--decimal comma"),
        ("portfolio use sample", "--sheet Holdings"),
        ("kg models", "--model w.ttl"),
        ("kg drop desk", "--model w.ttl"),
        ("kg import w.ttl --name first", "--model second"),
        ("kg implied", "--decimal comma"),
        ("report last previous", "--full"),
    ];
    for (command, option) in cases {
        let message = workspace.expect_input_error(&format!("{command} {option}"));
        let name = option.split(' ').next().unwrap();
        let is_inapplicable = ["does not apply", "cannot be used with", "required"]
            .iter()
            .any(|phrase| message.contains(phrase));
        assert!(
            message.contains(name) && is_inapplicable,
            "{command} {option}: {message}"
        );
    }
    assert_eq!(workspace.run_with_status("man").0, 2);
    assert_eq!(workspace.run_json("runs").as_array().unwrap().len(), 2);
}

#[test]
fn applies_table_options_to_scenario_series() {
    let workspace = TestWorkspace::new();
    workspace.write_file("oil.csv", "date,Oil\n03/01/2026,100\n04/01/2026,100\n");
    let function = "timeseries_override: { file: oil.csv }";
    workspace.write_file("s.yaml", SCENARIO.replace("absolute_value: 100", function));
    workspace.run_text("check s.yaml --world w.ttl --dates day-first");
}

#[test]
fn uses_ask_portfolio_or_rejects_mismatch() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.csv", "name,variable,value\nShares,equities,1000\n");
    let answer = workspace.run_json("ask 'what would make us lose 20%?' --portfolio book.csv");
    assert_eq!(answer["result"]["portfolio"], "book.csv");
    workspace.run_text("ask why --portfolio book.csv");
    let message = workspace.expect_input_error("ask why --portfolio sample");
    assert_contains_all(&message, &["--portfolio does not apply", "book.csv"]);
}

#[test]
fn drops_stale_table_options_in_follow_up() {
    let workspace = TestWorkspace::new();
    workspace.write_file("book.csv", "name,variable,value\nShares,equities,1000\n");
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Holdings").unwrap();
    let rows = [["name", "variable", "value"], ["Bullion", "gold", "500"]];
    sheet.write_row_matrix(0, 0, rows).unwrap();
    workbook.save(workspace.resolve_path("desk.xlsx")).unwrap();
    workspace
        .run_text("run --shock 'oil +10%' --horizon 1W --portfolio desk.xlsx --sheet Holdings");
    let answer = workspace.run_json("ask 'same again but on book.csv'");
    assert_near(&answer["result"]["portfolio"]["value"], 1000.0, 0.0);
}

#[test]
fn persists_table_options_in_profile_and_investigation() {
    let workspace = TestWorkspace::new();
    let rows: String = (1..=28)
        .map(|day| format!("2026-02-{day:02};{}.000\n", if day < 22 { 9 } else { 4 }))
        .collect();
    workspace.write_file("sales.csv", format!("date;amount\n{rows}"));
    workspace.run_text("profile save shop sales.csv --metric 'sum(amount)' --decimal comma");
    // Seven days at 4,000 instead of 9,000.
    for command in ["investigate shop --from 2026-02-22", "investigate i1"] {
        assert_near(
            &workspace.run_json(command)["impact"]["realized"],
            -35_000.0,
            1.0,
        );
    }
    let overridden = workspace.run_json("investigate i1 --decimal point");
    assert_near(&overridden["impact"]["realized"], -35.0, 0.001);
}

#[test]
fn ignores_case_in_scenario_and_world() {
    let workspace = TestWorkspace::new();
    let random_event = "    - eventID: Drawn
      mode: observe
      trigger: { onDate: 2026-01-08 }
      duration: 1D
      eventDefinition:
        shockParameters:
          - variable: Oil
            shockFunction: percentage_change
            distribution: { type: Normal, mean: 0.1, std_dev: 0.01 }
";
    let random_event: String = random_event
        .lines()
        .map(|line| format!("{}\n", &line[2..]))
        .collect();
    let scenario = format!("{SCENARIO}{random_event}");
    workspace.write_file("s.yaml", &scenario);
    let expected = workspace.run_json(RUN)["digest"].clone();

    let case_variants = [
        ("Normal", "nORMAL"),
        ("observe", "Observe"),
        ("percentage_change", "Percentage_Change"),
        ("absolute_value", "ABSOLUTE_VALUE"),
        ("bssds/1.0", "BSSDS/1.0"),
        ("1D", "1d"),
    ];
    let replace_case = |text: String, (from, to): (&str, &str)| text.replace(from, to);
    workspace.write_file(
        "s.yaml",
        case_variants.into_iter().fold(scenario, replace_case),
    );
    workspace.write_file("w.ttl", WORLD.replace("wsm:Log", "wsm:log"));
    assert_eq!(workspace.run_json(RUN)["digest"], expected);
}

#[test]
fn ignores_case_in_arguments_and_config() {
    let workspace = create_workspace();
    workspace.run_text(RUN);
    workspace.write_file("home/config.toml", "[agents]\nruntime = \"Embedded\"\n");
    for command in [
        "export LAST out.CSV --what Positions",
        "token create ann --role VIEWER",
        "proposals list --status Pending_Review",
        "data show sales.csv --decimal Point --dates DAY-FIRST",
        "kg export --format DOT --model builtin@Current",
        "portfolio show SAMPLE",
        "detect Last --metric 'MEAN(loss)'",
        "completions BASH",
        "agents report TASK_Failed 'a task'",
    ] {
        workspace.run_text(command);
    }
    assert_eq!(
        workspace.run_json("audit --action TOKEN.Created")[0]["subject"],
        "ann"
    );
    assert_eq!(
        workspace.run_json("agents events")[0]["eventType"],
        "task_failed"
    );
}
