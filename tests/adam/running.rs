use std::{io::Read, process::Stdio};

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn outputs_documented_json_fields() {
    let run = TestWorkspace::new().run_json(&format!("{RUN} --seed 4"));
    assert_eq!(
        (
            &run["seed"],
            &run["paths"],
            &run["events"]["Embargo"]["fired"]
        ),
        (&json!(4), &json!(50), &json!(1.0))
    );
    for field in ["peakLoss", "peakVar99", "peakEs99"] {
        assert!(
            run["portfolio"][field].as_f64().unwrap() >= 499.999,
            "{field}"
        );
    }
    let fields = [
        "/portfolio/value",
        "/portfolio/meanLoss",
        "/portfolio/sdLoss",
        "/portfolio/var99",
        "/portfolio/es99",
    ];
    let bands =
        ["start", "mean", "sd", "p5", "p50", "p95"].map(|field| format!("/variables/Oil/{field}"));
    assert!(
        fields
            .into_iter()
            .chain(bands.iter().map(String::as_str))
            .all(|field| run.pointer(field).is_some_and(Value::is_f64))
    );
    assert!(
        ["/runId", "/digest", "/analysis", "/portfolio/peakDate"]
            .iter()
            .all(|field| run.pointer(field).is_some_and(Value::is_string))
    );
    assert_eq!(run["portfolio"]["unmapped"], json!([]));
}

#[test]
fn matches_run_text_snapshot() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "w.ttl",
        WORLD.replace(
            "wsm:volatility 0.3",
            "wsm:longRunValue 50 ; wsm:reversion 100",
        ),
    );
    let text = workspace.run_text(RUN);
    insta::assert_snapshot!(text.replace(
        workspace.run_json("runs")[0]["runId"].as_str().unwrap(),
        "[ID]"
    ));
}

#[test]
fn runs_every_builtin_scenario_with_loss_and_no_warnings() {
    let workspace = TestWorkspace::new();
    let scenarios = workspace.run_json("scenarios");
    assert!(scenarios.as_array().unwrap().len() >= 6);
    for name in scenarios
        .as_array()
        .unwrap()
        .iter()
        .map(|scenario| scenario["name"].as_str().unwrap())
    {
        let run = workspace.run_json(&format!("run {name} --paths 200 --keep-paths 0"));
        assert_eq!(run["warnings"], json!([]), "{name}");
        assert!(
            run["portfolio"]["peakLoss"].as_f64().unwrap() > 200_000.0,
            "{name}"
        );
        assert_contains_all(
            run["analysis"].as_str().unwrap(),
            &[
                "stressed VaR (99%, at ",
                "Loss drivers.",
                "Timing.",
                "Monitoring.",
            ],
        );
    }
}

#[test]
fn preserves_equity_shock_at_year_end_with_vix_held() {
    let workspace = TestWorkspace::new();
    let shocks = "SP500\n          shockFunction: { percentage_change: -0.15 }\n        - { variable: vix, shockFunction: { absolute_value: 80 } }\n";
    workspace.write_file(
        "s.yaml",
        SCENARIO
            .replace("2026-01-11", "2026-12-31")
            .split("Oil\n")
            .next()
            .unwrap()
            .to_owned()
            + shocks,
    );
    let equities =
        &workspace.run_json("run s.yaml --paths 2000 --keep-paths 0")["variables"]["SP500_Index"];
    assert_near(
        &json!(equities["mean"].as_f64().unwrap() / equities["baselineMean"].as_f64().unwrap()),
        0.85,
        0.025,
    );
}

#[test]
fn produces_same_digest_at_any_thread_count() {
    let workspace = TestWorkspace::new();
    let get_digest = |options: &str| {
        workspace.run_json(&format!("{RUN} --paths 3000 --keep-paths 0 {options}"))["digest"]
            .clone()
    };
    assert!(
        [2, 7]
            .iter()
            .all(|threads| get_digest(&format!("--threads {threads}")) == get_digest("--threads 1"))
    );
    assert_ne!(get_digest("--seed 2"), get_digest("--seed 1"));
}

#[test]
fn executes_sentence_and_reports_command() {
    let workspace = TestWorkspace::new();
    let reply = workspace.run_json("ask 'run wsm with 64 paths and analyze gold performance'");
    assert_eq!(
        reply["command"],
        "run cyberattack --paths 64 --focus Gold_Price"
    );
    assert!(
        reply["answer"]
            .as_str()
            .unwrap()
            .split("\n\n")
            .next()
            .unwrap()
            .to_lowercase()
            .contains("gold")
    );
    assert_eq!(
        workspace.run_json("ask 'show the last run'")["result"]["digest"],
        reply["result"]["digest"]
    );
    for sentence in ["do not run the pandemic scenario", "make me rich", "prune"] {
        assert_eq!(
            workspace.run_json(&format!("ask '{sentence}'"))["command"],
            ""
        );
    }
    assert_eq!(workspace.run_json("runs").as_array().unwrap().len(), 1);
}

#[test]
fn matches_analysis_facts_to_result_fields() {
    let run =
        TestWorkspace::new().run_json("run cyberattack --paths 200 --keep-paths 0 --focus VIX");
    let facts = run["facts"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|fact| fact["id"] == fact["source"] && fact["unit"] != "name");
    let checked_count = facts
        .inspect(|fact| {
            assert_eq!(
                run.pointer(&format!(
                    "/{}",
                    fact["id"].as_str().unwrap().replace('.', "/")
                )),
                Some(&fact["value"])
            )
        })
        .count();
    assert!(checked_count > 15);
}

#[test]
fn reloads_default_portfolio_from_its_file() {
    let workspace = TestWorkspace::new();
    let get_portfolio_value =
        || workspace.run_json("run s.yaml --world w.ttl")["portfolio"]["value"].clone();
    workspace.run_text("portfolio use p.csv");
    workspace.write_file("p.csv", "name,variable,value\nCarriers,Airlines,7\n");
    assert_eq!(get_portfolio_value(), 7.0);
    std::fs::remove_file(workspace.resolve_path("p.csv")).unwrap();
    assert_contains_all(
        &workspace.expect_input_error("run s.yaml --world w.ttl"),
        &["does not exist"],
    );
    workspace.run_text("portfolio use sample");
    assert_eq!(get_portfolio_value(), 1e7);
}

#[test]
fn lists_unmapped_holdings_with_loss() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "p.csv",
        "name,variable,value\nCarriers,Airlines,600\nCash,cash,150\nPaintings,,250\n",
    );
    let run = workspace.run_json(RUN);
    assert_eq!(
        run["portfolio"]["unmapped"],
        json!([{ "name": "Paintings", "line": 4, "value": 250.0, "share": 0.25, "reason": "nothing says what it is" }])
    );
    assert_contains_all(run["analysis"].as_str().unwrap(), &["omits 25.0%"]);
}

#[test]
fn reports_shock_without_causal_path_to_portfolio() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "s.yaml",
        SCENARIO.replace("variable: Oil", "variable: Airlines"),
    );
    workspace.write_file("p.csv", "name,variable,value\nBarrels,crude,1\n");
    let run = workspace.run_json(RUN);
    assert_eq!(
        [
            &run["variables"]["Airlines"]["role"],
            &run["variables"]["Oil"]["role"]
        ],
        ["given", "untouched"]
    );
    assert_contains_all(
        run["analysis"].as_str().unwrap(),
        &["No event has a causal path to any holding"],
    );
}

#[test]
fn applies_workspace_scenario_config_and_template_overrides() {
    let workspace = TestWorkspace::new();
    workspace.write_file("home/scenarios/Pandemic.yml", SCENARIO);
    workspace.write_file("home/worlds/mine.ttl", WORLD);
    workspace.write_file("home/config.toml", "[run]\nworld = 'mine'\nseed = 9\n");
    workspace.write_file(
        "home/prompts/echo.toml",
        "first_event = 'Am {date}: {event}.'",
    );
    let run = workspace.run_json("run pandemic --portfolio p.csv");
    assert_eq!(
        (&run["scenario"], &run["seed"]),
        (&json!("Oil doubles"), &json!(9))
    );
    assert_contains_all(
        run["analysis"].as_str().unwrap(),
        &["Am 3 Jan 2026: Embargo."],
    );
}

#[test]
fn accepts_bom_crlf_and_utf16_inputs() {
    let workspace = TestWorkspace::new();
    let expected = workspace.run_json(RUN);
    let to_windows_text = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    workspace.write_file("w.ttl", to_windows_text(WORLD));
    workspace.write_file(
        "s.yaml",
        to_windows_text(SCENARIO)
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    workspace.write_file(
        "p.csv",
        to_windows_text("Book;;\n\nName;Variable;Value\nCarriers;AIRLINES;1.000,00\n;;\n"),
    );
    let actual = workspace.run_json(RUN);
    assert_eq!(
        (&actual["digest"], &actual["portfolio"]["peak"]),
        (&expected["digest"], &expected["portfolio"]["peak"])
    );
}

#[test]
fn tolerates_open_stdin_and_closed_stdout() {
    let workspace = TestWorkspace::new();
    let mut child = workspace
        .build_command(&format!("{RUN} --json"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    // This returns only if the daemon, which outlives the command, has closed the pipe.
    let mut stderr = String::new();
    child
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut stderr)
        .unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), stderr.as_str()),
        (Some(0), "")
    );
}

#[test]
fn generates_shell_completions() {
    assert_contains_all(
        &TestWorkspace::new().run_text("completions bash"),
        &["--keep-paths", "portfolio"],
    );
}

#[test]
fn prefers_scenario_name_over_run_id_prefix() {
    let workspace = TestWorkspace::new();
    let get_run_id = |command: &str| {
        workspace.run_json(command)["runId"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = get_run_id(RUN);
    assert_eq!(get_run_id("show s"), first);
    let name = &first[..3];
    assert_eq!(get_run_id(&format!("show {name}")), first);

    workspace.write_file(&format!("in/{name}.yaml"), SCENARIO);
    let [_, newest] =
        [(); 2].map(|()| get_run_id(&RUN.replace("s.yaml", &format!("in/{name}.yaml"))));
    for reference in [name, &name.to_uppercase(), &format!("in/{name}.yaml")] {
        assert_eq!(get_run_id(&format!("show {reference}")), newest);
    }
    assert_eq!(
        [
            get_run_id("show s.yaml"),
            get_run_id(&format!("show {first}"))
        ],
        [&*first; 2]
    );
}

#[test]
fn preserves_mode_follows_symlink_and_rejects_socket_on_overwrite() {
    use std::{
        fs,
        os::unix::{
            fs::{PermissionsExt, symlink},
            net::UnixListener,
        },
    };

    let workspace = TestWorkspace::new();
    workspace.run_text(RUN);
    for (command, extension) in [("bundle", "adam"), ("export", "csv")] {
        let [private, link, socket] =
            ["private", "link", "socket"].map(|name| format!("{name}.{extension}"));
        workspace.write_file(&private, "");
        fs::set_permissions(
            workspace.resolve_path(&private),
            fs::Permissions::from_mode(0o600),
        )
        .unwrap();
        symlink(&private, workspace.resolve_path(&link)).unwrap();
        workspace.run_text(&format!("{command} last {link}"));
        let metadata = workspace.resolve_path(&private).metadata().unwrap();
        assert_eq!(
            (metadata.len() > 0, metadata.permissions().mode() & 0o777),
            (true, 0o600)
        );

        UnixListener::bind(workspace.resolve_path(&socket)).unwrap();
        assert_contains_all(
            &workspace.expect_input_error(&format!("{command} last {socket}")),
            &["not a regular file"],
        );
    }
}
