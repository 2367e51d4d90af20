//! `detect`, `investigate` and `actions`, on synthetic tables with injected incidents.

use jiff::{
    ToSpan,
    civil::{Date, Weekday, date},
};
use serde_json::{Value, json};

use crate::{
    harness::*,
    mock_server::{MockResponse, MockServer},
};

const SALES: &str = "t.csv --time day --metric sum(sales)";
/// A Monday.
const START_DATE: Date = date(2024, 1, 1);

fn get_date(day_index: i32) -> Date {
    START_DATE + day_index.days()
}

/// Returns a row for each day, region and channel for which `level` returns a value, with 2% noise.
fn generate_rows(day_count: i32, level: impl Fn(i32, &str, &str) -> Option<f64>) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut rows = Vec::new();
    for day_index in 0..day_count {
        for (region, channel) in [("EU", "web"), ("EU", "app"), ("US", "web"), ("US", "app")] {
            let noise = 0.98 + 0.04 * rng.f64();
            rows.extend(level(day_index, region, channel).map(|level| {
                format!(
                    "{},{region},{channel},{:.2}\n",
                    get_date(day_index),
                    level * noise
                )
            }));
        }
    }
    rows
}

fn create_sales_workspace(rows: &[String]) -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "t.csv",
        format!("day,region,channel,sales\n{}", rows.concat()),
    );
    workspace
}

fn run_investigation(workspace: &TestWorkspace, from: i32) -> Value {
    workspace.run_json(&format!(
        "investigate {SALES} --by region,channel --from {}",
        get_date(from)
    ))
}

fn list_confident_causes(result: &Value) -> Vec<&Value> {
    result["rootCauses"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|cause| cause["confidence"].as_f64().unwrap() >= 0.5)
        .collect()
}

fn compute_incident_level(day_index: i32, region: &str, channel: &str) -> Option<f64> {
    Some(if day_index >= 90 && (region, channel) == ("EU", "web") {
        40.0
    } else {
        100.0
    })
}

#[test]
fn finds_incident_slice_onset_and_cost_in_any_row_order() {
    let mut rows = generate_rows(100, compute_incident_level);
    let result = run_investigation(&create_sales_workspace(&rows), 90);
    assert_eq!(
        result["rootCauses"][0]["where"],
        json!({ "region": "EU", "channel": "web" })
    );
    assert_eq!(
        (
            list_confident_causes(&result).len(),
            &result["pattern"]["classification"]
        ),
        (1, &json!("localised"))
    );
    assert_eq!(result["pattern"]["onset"], get_date(90).to_string());
    assert_near(&result["impact"]["realized"], -600.0, 30.0);
    assert_near(&result["impact"]["projected"][0]["amount"], -1800.0, 90.0);
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    assert_eq!(
        run_investigation(&create_sales_workspace(&rows), 90)["rootCauses"],
        result["rootCauses"]
    );
}

#[test]
fn investigates_anomaly_by_stable_id() {
    let workspace = create_sales_workspace(&generate_rows(100, compute_incident_level));
    let result = workspace.run_json(&format!("detect {SALES}"));
    assert_eq!(result["changePoints"], json!([get_date(90).to_string()]));
    assert_eq!(
        workspace.run_json(&format!("detect {SALES}"))["anomalies"],
        result["anomalies"]
    );
    assert_eq!(
        workspace.run_json("investigate a1 --by channel")["rootCauses"][0]["where"],
        json!({ "channel": "web" })
    );
    assert_contains_all(
        &workspace.run_text("investigations show i1 --queries"),
        &["GROUP BY", "Supervisor"],
    );
}

#[test]
fn ignores_closed_saturdays_and_partial_last_day() {
    let open_day_rows = generate_rows(100, |day_index, _, _| {
        (get_date(day_index).weekday() != Weekday::Saturday).then_some(100.0)
    });
    let mut rows: Vec<String> = open_day_rows
        .iter()
        .flat_map(|row| vec![row.clone(); 5])
        .collect();
    rows.truncate(rows.len() - 15);
    let workspace = create_sales_workspace(&rows);
    let result = workspace.run_json(&format!("detect {SALES}"));
    assert_eq!(
        (&result["anomalies"], &result["changePoints"]),
        (&json!([]), &json!([]))
    );
    assert_eq!(
        list_confident_causes(&run_investigation(&workspace, 93)),
        Vec::<&Value>::new()
    );
}

#[test]
fn compares_unequal_windows_per_day_with_missing_slices() {
    let workspace = create_sales_workspace(&generate_rows(93, |_, region, channel| {
        ((region == "EU") == (channel == "web")).then_some(100.0)
    }));
    let result = run_investigation(&workspace, 43);
    assert_eq!(list_confident_causes(&result), Vec::<&Value>::new());
    assert_near(&result["impact"]["realized"], 0.0, 60.0);
}

#[test]
fn reports_stale_data_unknown_column_and_empty_table() {
    let workspace = create_sales_workspace(&generate_rows(30, compute_incident_level));
    assert_contains_all(
        &workspace.expect_input_error(&format!("investigate {SALES} --from {}", get_date(34))),
        &["stale", "2024-01-30"],
    );
    assert_contains_all(
        &workspace.expect_input_error(&format!(
            "investigate {SALES} --by regoin --from {}",
            get_date(25)
        )),
        &["regoin", "region"],
    );
    assert_contains_all(
        &create_sales_workspace(&[]).expect_input_error(&format!("detect {SALES}")),
        &["no rows"],
    );
}

#[test]
fn separates_mix_and_rate_effects_in_ratio() {
    // Neither rate moves, but the app, which converts a fifth as well, has nine times the visits.
    let format_rows = |period| {
        format!(
            "{period},web,1000,100\n{period},app,{}\n",
            if period < 40 { "1000,20" } else { "9000,180" }
        )
    };
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "t.csv",
        format!(
            "t,channel,visits,orders\n{}",
            (0..45).map(format_rows).collect::<String>()
        ),
    );
    let result = workspace.run_json(
        "investigate t.csv --time t --metric sum(orders)/sum(visits) --by channel --from 40",
    );
    assert_near(&result["impact"]["realized"], 0.028 - 0.06, 1e-9);
    assert_near(&result["rootCauses"][0]["rate"], 0.0, 1e-9);
    assert_near(&result["rootCauses"][0]["mix"], -0.016, 1e-9);
}

/// Returns the confident causes of Z's change, with their fractions of it. For each row,
/// `mechanism` takes a window indicator (0 or 1) and three noise terms, and returns X, Y and Z.
fn attribute_with_graph(
    edges: &str,
    mechanism: impl Fn(f64, [f64; 3]) -> [f64; 3],
) -> Vec<(String, f64)> {
    let workspace = TestWorkspace::new();
    let mut rng = fastrand::Rng::with_seed(5);
    let format_row = |time: i32| {
        let [x, y, z] = mechanism(f64::from(time >= 1000), [(); 3].map(|()| rng.f64()));
        format!("{time},{x},{y},{z}\n")
    };
    workspace.write_file(
        "t.csv",
        format!("t,X,Y,Z\n{}", (0..2000).map(format_row).collect::<String>()),
    );
    workspace.write_file("g.dot", format!("digraph {{ {edges} }}"));
    let result = workspace.run_json(
        "investigate t.csv --time t --metric mean(Z) --from 1000 --graph g.dot --target Z",
    );
    let mut causes: Vec<_> = list_confident_causes(&result)
        .iter()
        .map(|cause| {
            (
                cause["variable"].as_str().unwrap().to_owned(),
                (cause["share"].as_f64().unwrap() * 4.0).round() / 4.0,
            )
        })
        .collect();
    causes.sort_by(|a, b| a.0.cmp(&b.0));
    causes
}

#[test]
fn attributes_change_only_to_shifted_mechanisms() {
    let build_cause = |name: &str, fraction| (name.to_owned(), fraction);
    assert_eq!(
        attribute_with_graph("X -> Y -> Z", |in_window, [a, b, c]| [
            a + in_window,
            a + b + 2.0 * in_window,
            a + b + c + 2.0 * in_window
        ]),
        [build_cause("X", 0.5), build_cause("Y", 0.5)]
    );
    assert_eq!(
        attribute_with_graph("X -> Z; Y -> Z", |in_window, [a, b, c]| [
            a + in_window,
            b,
            a + b + c + in_window
        ]),
        [build_cause("X", 1.0)]
    );
    assert_eq!(
        attribute_with_graph("X -> Z; Y -> Z", |in_window, [a, b, _]| [
            a + 3.0 * in_window,
            b + 3.0 * in_window,
            (a + 3.0 * in_window) * (b + 3.0 * in_window)
        ]),
        [build_cause("X", 0.5), build_cause("Y", 0.5)]
    );
}

fn investigate_demo() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.run_text("profile demo");
    workspace.run_text("ask 'why did revenue drop last week?'");
    workspace
}

#[test]
fn finds_demo_stockout_from_sentence_and_with_missing_table() {
    let workspace = investigate_demo();
    let result = workspace.run_json("investigations show");
    assert_eq!(
        result["rootCauses"][0]["where"],
        json!({ "region": "West", "product": "Gadgets" })
    );
    assert_eq!(
        result["rootCauses"][0]["chain"],
        json!(["inventory", "revenue", "support"])
    );
    assert_eq!(
        result["recommendations"][0]["action"]["type"],
        "trigger_inventory_reorder"
    );
    std::fs::remove_file(workspace.home.join("profiles/demo/inventory.csv")).unwrap();
    let partial = workspace.run_json("investigate demo --last 7");
    assert_eq!(
        (&partial["status"], &partial["rootCauses"][0]["chain"]),
        (&json!("partial"), &json!(["revenue", "support"]))
    );
    assert_contains_all(&partial["analysis"]["missing"].to_string(), &["inventory"]);
}

#[test]
fn limits_approval_to_one_action_and_one_use() {
    let workspace = investigate_demo();
    workspace.run_text("actions propose 1");
    workspace.run_text("actions propose 2");
    assert_contains_all(
        &workspace.expect_input_error("actions run act1"),
        &["has not been approved"],
    );
    assert_contains_all(
        &workspace.run_text("actions approve act1"),
        &["Simulated", "went from 0"],
    );
    assert_contains_all(
        &workspace.expect_input_error("actions run act1"),
        &["has been used"],
    );
    assert_contains_all(
        &workspace.expect_input_error("actions run act2 --approval act1"),
        &["not for act2"],
    );
    assert_eq!(
        workspace.run_json("actions rollback act1")["status"],
        "rolled_back"
    );
    assert_contains_all(
        &workspace.expect_input_error("actions rollback act1"),
        &["cannot be rolled back"],
    );
    assert_contains_all(
        &workspace.run_text("audit"),
        &["action.approved", "action.executed", "action.rolled_back"],
    );
}

#[test]
fn sends_escalation_only_to_approved_webhook() {
    let server = MockServer::start_server([MockResponse::from_status(200, "", json!({}))]);
    let workspace = create_sales_workspace(&generate_rows(100, compute_incident_level));
    let set_webhook = |path: &str| {
        workspace.write_file(
            "home/config.toml",
            format!("[actions]\nwebhook = \"{}/{path}\"\n", server.url),
        )
    };
    run_investigation(&workspace, 90);
    set_webhook("one");
    workspace.run_text("actions propose 1");
    set_webhook("other");
    assert_contains_all(
        &workspace.expect_input_error("actions approve act1"),
        &["not for act1 with its current parameters"],
    );
    set_webhook("one");
    assert_eq!(
        (
            server.get_request_bodies().len(),
            &workspace.run_json("actions run act1")["status"]
        ),
        (0, &json!("success"))
    );
    assert_eq!(
        server.get_request_bodies(),
        [
            serde_json::from_str::<Value>(&workspace.read_file("home/notifications/act1.json"))
                .unwrap()
        ]
    );
    assert_contains_all(
        server.get_request_bodies()[0]["text"].as_str().unwrap(),
        &["region = EU, channel = web"],
    );
}

#[test]
fn never_executes_one_recommendation_twice() {
    let server = MockServer::start_server([MockResponse::from_status(200, "", json!({}))]);
    let workspace = create_sales_workspace(&generate_rows(100, compute_incident_level));
    let set_webhook = |path: &str| {
        workspace.write_file(
            "home/config.toml",
            format!("[actions]\nwebhook = \"{}/{path}\"\n", server.url),
        )
    };
    run_investigation(&workspace, 90);
    set_webhook("one");
    workspace.run_text("actions propose 1");
    set_webhook("other");
    workspace.expect_input_error("actions approve act1");
    assert_eq!(
        workspace.run_json("actions show act1")["status"],
        "approved"
    );

    // While the approval is valid, the recommendation cannot be proposed again.
    set_webhook("one");
    assert_contains_all(
        &workspace.expect_input_error("actions propose 1"),
        &["actions run act1"],
    );

    // A proposal for another webhook cancels the approval, even if the webhook is changed back.
    set_webhook("other");
    workspace.run_text("actions propose 1");
    assert_eq!(
        workspace.run_json("actions approve act2")["status"],
        "success"
    );
    set_webhook("one");
    workspace.expect_input_error("actions run act1");
    assert_eq!(server.get_request_bodies().len(), 1);
    assert_contains_all(&workspace.run_text("audit"), &["action.superseded"]);
}

#[test]
fn keeps_incident_context_across_follow_ups() {
    let workspace = TestWorkspace::new();
    let compute_level = |day: u32| if day >= 24 { 20 } else { 100 };
    let rows = (1..=28).map(|day| {
        format!(
            "2026-02-{day:02},north,card,{}\n2026-02-{day:02},south,cash,{}\n",
            compute_level(day) + day % 3,
            100 + day % 4
        )
    });
    workspace.write_file(
        "o.csv",
        format!(
            "day,region,payment_method,amount\n{}",
            rows.collect::<String>()
        ),
    );
    let save = "profile save shop o.csv --time day --metric 'sum(amount)' --called";
    workspace.run_text(&format!("{save} takings"));
    assert_contains_all(
        &workspace.expect_input_error(&format!("{save} revenue")),
        &["--replace"],
    );
    workspace.run_text(&format!("{save} revenue --replace"));

    let default_result = workspace.run_json("ask 'why did revenue drop since 24 February 2026?'");
    assert_eq!(
        default_result["result"]["rootCauses"][0]["where"],
        json!({ "region": "north" })
    );
    let sliced = workspace.run_json("ask 'break it down by payment method'");
    assert_eq!(
        sliced["result"]["rootCauses"][0]["where"],
        json!({ "payment_method": "card" })
    );
    assert_eq!(
        workspace.run_json("ask 'what should we do?'")["result"]["investigationId"],
        "i2"
    );
}

#[test]
fn slices_by_low_cardinality_columns_except_time_proxies() {
    let add_columns = |(row_index, row): (usize, &String)| {
        let phase = if row_index / 4 >= 90 { "late" } else { "early" };
        format!("{phase},note {row_index},{row}")
    };
    let rows: String = generate_rows(100, compute_incident_level)
        .iter()
        .enumerate()
        .map(add_columns)
        .collect();
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "t.csv",
        format!("phase,remark,day,region,channel,sales\n{rows}"),
    );
    let result = workspace.run_json("investigate t.csv --metric takings=sum(sales)");
    assert_eq!(
        result["rootCauses"][0]["where"],
        json!({ "region": "EU", "channel": "web" })
    );
    let sliced: Vec<_> = result["impact"]["byDimension"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(sliced, ["region", "channel"]);
    assert_contains_all(result["summary"].as_str().unwrap(), &["takings was"]);
}

#[test]
fn prompts_for_metric_and_handles_follow_ups() {
    let workspace = create_sales_workspace(&generate_rows(100, compute_incident_level));
    assert_contains_all(
        &workspace.expect_input_error("detect t.csv"),
        &["--metric", "sum(sales)", "count()"],
    );
    let reply = workspace.run_json("ask 'look for anomalies in t.csv'");
    assert_eq!(reply["choices"].as_array().unwrap().len(), 2);
    assert_eq!(
        workspace.run_json("ask 1")["result"]["anomalies"][0]["from"],
        get_date(90).to_string()
    );
    let cause = workspace.run_json("ask 'what caused it?'");
    assert_eq!(cause["command"], "investigate a1");

    let dated_reply = workspace.run_json("ask 'why did sales drop in t.csv in April 2024?'");
    assert_eq!(dated_reply["result"]["analysis"]["from"], "2024-04-01");
    assert_eq!(
        dated_reply["result"]["rootCauses"][0]["where"],
        cause["result"]["rootCauses"][0]["where"]
    );

    workspace.run_text("run --shock 'oil +10%' --paths 100");
    assert_eq!(
        workspace.run_json("ask 'what caused it?'")["command"],
        "why last"
    );
}

#[test]
fn requires_time_option_for_two_date_columns() {
    let workspace = TestWorkspace::new();
    workspace.write_file(
        "t.csv",
        "ordered,shipped,amount\n2026-01-01,2026-01-03,5\n2026-01-02,2026-01-05,6\n",
    );
    assert_contains_all(
        &workspace.expect_input_error("detect t.csv --metric count()"),
        &["--time", "ordered and shipped"],
    );
}

#[test]
fn costs_trailing_outage_at_expected_level() {
    let workspace = create_sales_workspace(&generate_rows(120, |day_index, _, _| {
        (!(100..103).contains(&day_index)).then_some(100.0)
    }));
    assert_eq!(
        workspace.run_json(&format!("detect {SALES}"))["anomalies"][0]["kind"],
        "gap"
    );
    assert_near(
        &workspace.run_json("investigate a1")["impact"]["realized"],
        -1200.0,
        20.0,
    );
    let window = format!("--from {} --to {}", get_date(96), get_date(101));
    assert_near(
        &workspace.run_json(&format!("investigate {SALES} {window}"))["impact"]["realized"],
        -800.0,
        30.0,
    );
}

/// Writes orders of about 50 every few minutes, in four regions and three channels, omitting those
/// for which `is_lost` holds. Returns the workspace and the total omitted amount.
fn generate_orders(
    day_count: i32,
    is_lost: impl Fn(f64, usize, usize) -> bool,
) -> (TestWorkspace, f64) {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut cost = 0.0;
    let mut text = "at,region,channel,amount\n".to_owned();
    for minute in 0..day_count * 1440 {
        let region = rng.usize(..4);
        let channel = rng.usize(..3);
        let amount = rng.u32(10..90);
        let at = START_DATE.at(0, 0, 0, 0) + minute.minutes();
        match is_lost(f64::from(minute) / 1440.0, region, channel) {
            _ if rng.bool() => {}
            true => cost += f64::from(amount),
            false => text += &format!("{at},r{region},c{channel},{amount}\n"),
        }
    }
    let workspace = TestWorkspace::new();
    workspace.write_file("t.csv", text);
    (workspace, cost)
}

#[test]
fn finds_slice_incident_hidden_in_aggregate() {
    let is_lost = |day: f64, region, channel| {
        day >= 113.0 && day.fract() < 0.6 && (region, channel) == (1, 2)
    };
    let (workspace, cost) = generate_orders(120, is_lost);
    workspace.run_text("ask 'is anything wrong in t.csv?'");
    workspace.run_text("ask amount");
    let cause = &workspace.run_json("ask 'why did amount fall?'")["result"]["rootCauses"][0];
    assert_eq!(cause["where"], json!({ "region": "r1", "channel": "c2" }));
    assert_near(&cause["contribution"], -cost, 0.2 * cost);
    assert_contains_all(
        &workspace.run_text("ask 'tell management'"),
        &["region = r1", "pending review"],
    );
}

#[test]
fn measures_intraday_outage_without_projection() {
    let (workspace, cost) = generate_orders(60, |day, _, _| (56.375..56.625).contains(&day));
    let command = "investigate t.csv --metric sum(amount)";
    assert_contains_all(
        &workspace.run_text(&format!("{command} --from {0} --to {0}", get_date(56))),
        &[
            "no rows between 2024-02-26",
            "08:5",
            "15:0",
            "continues after the window",
        ],
    );
    let hours = workspace.run_json(&format!(
        "{command} --from '{0} 09:00' --to '{0} 14:59'",
        get_date(56)
    ));
    assert_eq!(hours["analysis"]["windowPeriods"], 6);
    assert_near(&hours["impact"]["realized"], -cost, 0.2 * cost);
    assert_eq!(hours["impact"]["projected"], json!([]));
}

#[test]
fn dates_onset_to_partially_affected_day() {
    let compute_level = |day_index: i32| match day_index {
        ..90 => 100.0,
        90 => 80.0,
        _ => 40.0,
    };
    let workspace = create_sales_workspace(&generate_rows(100, |day_index, region, _| {
        Some(if region == "EU" {
            compute_level(day_index)
        } else {
            100.0
        })
    }));
    let result = run_investigation(&workspace, 93);
    assert_eq!(result["pattern"]["onset"], get_date(90).to_string());
    assert_contains_all(
        &result["analysis"]["dataQuality"].to_string(),
        &["began before the window"],
    );
}
