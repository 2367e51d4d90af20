//! `reverse`.

use serde_json::json;

use crate::harness::*;

/// A and B are random walks, and B also moves by half of A's change. Over a year their covariance
/// is [[100, 50], [50, 89]].
const LINEAR_WORLD: &str = ":m a acps:CausalModel ; acps:includesVariable :A, :B .
:A wsm:initialValue 100 ; wsm:volatility 10 .
:B wsm:initialValue 100 ; wsm:volatility 8 .
<< :B acps:promotes :A >> wsm:impact 0.5 .
";
const REVERSE: &str = "reverse --world w.ttl --portfolio p.csv --horizon 1Y";

fn create_linear_workspace() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    workspace.write_file("w.ttl", LINEAR_WORLD);
    workspace.write_file("p.csv", "name,variable,value\na,A,100\nb,B,300\n");
    workspace
}

/// With weights w = (1, 3), Σw = (250, 317) and wᵀΣw = 1201. The likeliest point is −L·Σw / wᵀΣw,
/// at L / √1201.
#[test]
fn matches_closed_form_in_linear_gaussian_world() {
    let workspace = create_linear_workspace();
    let result = workspace.run_json(&format!("{REVERSE} --loss 20%"));
    // The calendar year (365 days) is a quarter of a day shorter than the world's year.
    let best = &result["routes"][0];
    let tolerance = 2e-3;
    assert_near(&best["distance"], 80.0 / 1201_f64.sqrt(), tolerance);
    assert_near(&best["values"]["A"], 100.0 - 80.0 * 250.0 / 1201.0, 1e-4);
    assert_near(&best["values"]["B"], 100.0 - 80.0 * 317.0 / 1201.0, 1e-4);
    assert_near(&best["probability"], 0.01049, 1e-4);
    assert_near(&result["reached"], 0.01049 * 20_000.0, 45.0);
    assert_eq!(best["chains"], json!([["A", "B"]]));

    let routes = result["routes"].as_array().unwrap();
    assert!(
        routes.len() == 3
            && routes.is_sorted_by(|a, b| a["distance"].as_f64() < b["distance"].as_f64())
    );
    for route in routes {
        assert_near(
            &workspace.run_json(&format!(
                "run {} --world w.ttl --portfolio p.csv --seed 9",
                route["scenario"]
            ))["portfolio"]["meanLoss"],
            80.0,
            0.01,
        );
    }
}

#[test]
fn reports_implausible_loss() {
    let result = create_linear_workspace().run_json(&format!("{REVERSE} --loss 300"));
    assert_eq!(
        (&result["plausible"], &result["routes"]),
        (&json!(false), &json!([]))
    );
    assert_near(&result["worstPlausibleLoss"], 5.0 * 1201_f64.sqrt(), 0.1);
}

#[test]
fn matches_closed_form_for_lognormal_price() {
    let workspace = TestWorkspace::new();
    workspace.write_file("p.csv", "name,variable,value\nBarrels,Oil,1000\n");
    let result = workspace.run_json(&format!("{REVERSE} --loss 50%"));
    assert_near(&result["routes"][0]["values"]["Oil"], 25.0, 1e-3);
    assert_near(&result["routes"][0]["distance"], 2_f64.ln() / 0.3, 2e-3);
}

#[test]
fn maps_sentences_to_decision_commands() {
    let workspace = TestWorkspace::new();
    workspace.write_file("home/config.toml", "[run]\nworld = 'w.ttl'");
    workspace.run_text("portfolio use p.csv");
    workspace.run_text("run s.yaml");
    let sentences = [
        ("how do I hedge this?", "hedge"),
        (
            "hedge it with oil, with at most 10% turnover",
            "hedge --max-turnover 10% --with Oil",
        ),
        ("what should we do?", "hedge"),
        ("hedge 30% of it", ""),
        ("which assumptions matter most?", "sweep s.yaml"),
        (
            "sweep oil from 60 to 120",
            "sweep s.yaml --vary Oil=60..120",
        ),
        ("vary oil between 10% and 40%", ""),
        (
            "what would it take to lose 20% in 3 months?",
            "reverse --loss 20% --horizon 3M",
        ),
        ("how could we lose $300?", "reverse --loss 300"),
        ("what would break us?", ""),
        ("2", "reverse --loss 20%"),
        ("what does the risk model say?", "model predict"),
        ("list the risk model's versions", "model list"),
        ("don't retrain", ""),
    ];
    for (sentence, command) in sentences {
        assert_eq!(
            workspace.run_json(&format!("ask \"{sentence}\""))["command"]
                .as_str()
                .unwrap()
                .replace('\'', ""),
            command,
            "{sentence}"
        );
    }
}
