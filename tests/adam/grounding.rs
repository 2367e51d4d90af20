//! The grounding check of a language model's text against the run that it describes.

use adam_app::agents::{
    Agent,
    echo::{
        EchoAgent, EchoRequest, GroundingEvidence, MultiRunInput, SentenceTemplates, SingleRunInput,
    },
};
use adam_model::world::World;
use adam_simulation::results::RunResult;
use serde_json::{Value, json};

use crate::harness::*;

/// Returns the built-in analysis for `request` and the evidence that claims are checked against.
fn analyze_request(request: &EchoRequest) -> (String, GroundingEvidence) {
    let analysis = EchoAgent::new(SentenceTemplates::new(None).unwrap())
        .execute_validated(request)
        .unwrap();
    let mut evidence = GroundingEvidence::new(
        &World::from_turtle("world", include_str!("../../ontology/world.ttl")).unwrap(),
    );
    request.populate_evidence(&analysis, &mut evidence);
    (analysis.to_plain_text(), evidence)
}

fn build_single_run_input(run: Value) -> SingleRunInput {
    SingleRunInput {
        wsm_data: serde_json::from_value(run).unwrap(),
        focus: None,
    }
}

/// Analyzes a run whose figures are overwritten with those that `rewordings.txt` refers to.
fn analyze_cyberattack_fixture() -> (String, GroundingEvidence) {
    let mut run = TestWorkspace::new().run_json("run cyberattack --paths 1000 --keep-paths 0");
    let build_event = |trigger: Value, fired: f64, date: &str, loss: f64| json!({ "description": "", "trigger": trigger, "observed": false, "fired": fired, "firedError": 0, "typicalDate": date, "bounded": 0, "peakLossIfFired": loss });
    run["events"] = json!({
        "InitialAttack": build_event(json!({ "onDate": "2026-02-01" }), 1.0, "2026-02-01", 570_044.0),
        "MarketContagion": build_event(json!({ "onCondition": "LIBOR_OIS_Spread > 1.0" }), 0.62, "2026-02-02", 933_030.0),
    });
    run["routes"] = json!([{ "event": "InitialAttack", "inferred": false, "share": 0.4, "variables": ["LIBOR_OIS_Spread", "Baa_Credit_Spread", "BBB_Corporate_Yield", "Corporate_Bond_Index"] }]);
    for position in run["portfolio"]["positions"].as_array_mut().unwrap() {
        position["peakLoss"] = json!(
            [("US equities", 436_200), ("Corporate bonds", 113_300)]
                .iter()
                .find(|entry| position["name"] == entry.0)
                .map_or(5100, |entry| entry.1)
        );
    }
    for (field, value) in [
        ("/portfolio/peakDate", json!("2026-02-02")),
        ("/portfolio/peakLoss", json!(570_044)),
        ("/portfolio/peak/mean", json!(570_044)),
        ("/portfolio/peakVar99", json!(1_721_000)),
        ("/portfolio/peakEs99", json!(1_829_000)),
        ("/portfolio/baselinePeak/mean", json!(-27_720)),
        ("/portfolio/meanLoss", json!(194_100)),
        ("/portfolio/baselineHorizon/mean", json!(-258_200)),
        ("/portfolio/var99", json!(3_512_000)),
        ("/portfolio/trough/mean", json!(1_261_000)),
        ("/portfolio/trough/at99/var", json!(3_702_000)),
        ("/variables/SP500_Index/peakMean", json!(6248)),
        ("/variables/Corporate_Bond_Index/peakMean", json!(92.44)),
        (
            "/variables/Sector_Financials/extreme",
            json!({ "date": "2026-02-02", "mean": 81.96, "baselineMean": 100.2, "gap": 99 }),
        ),
    ] {
        *run.pointer_mut(field).unwrap() = value;
    }
    analyze_request(&EchoRequest::AnalyzeSimulationData(build_single_run_input(
        run,
    )))
}

#[test]
fn accepts_faithful_paraphrases() {
    let (_, evidence) = analyze_cyberattack_fixture();
    let custom_cases =
        std::env::var("REWORDINGS").map(|file| std::fs::read_to_string(file).unwrap());
    let lines: Vec<&str> = custom_cases
        .as_deref()
        .unwrap_or(include_str!("language/rewordings.txt"))
        .lines()
        .collect();
    let rejected: Vec<_> = lines
        .iter()
        .filter_map(|line| {
            Some(format!(
                "{line}\n    {:?}",
                evidence.verify_text(line).err()?
            ))
        })
        .collect();
    println!(
        "{}\n{} of {} pass",
        rejected.join("\n"),
        lines.len() - rejected.len(),
        lines.len()
    );
    assert!(20 * rejected.len() <= lines.len());
}

fn simulate_sample_runs() -> Vec<RunResult> {
    let workspace = TestWorkspace::new();
    let commands = [
        "credit-crisis",
        "pandemic",
        "oil-shock",
        "inflation-spike",
        "replay-2008",
        "--shock 'curve +150bp' --shock 'VIX =60 for 2W'",
    ];
    commands
        .map(|command| {
            serde_json::from_value(
                workspace.run_json(&format!("run {command} --paths 300 --keep-paths 0")),
            )
            .unwrap()
        })
        .into()
}

#[test]
fn accepts_every_builtin_analysis() {
    let runs = simulate_sample_runs();
    let build_input = |run: &RunResult| SingleRunInput {
        wsm_data: Box::new(run.clone()),
        focus: None,
    };
    let requests = runs.iter().flat_map(|run| {
        [
            EchoRequest::AnalyzeSimulationData(build_input(run)),
            EchoRequest::AssessRisk(build_input(run)),
        ]
    });
    let rejected: Vec<_> = requests
        .chain([EchoRequest::CompareRuns(MultiRunInput {
            runs: runs.clone(),
        })])
        .map(|request| analyze_request(&request))
        .filter_map(|(text, evidence)| {
            Some(format!(
                "{text}\n    {:?}",
                evidence.verify_text(&text).err()?
            ))
        })
        .collect();
    assert!(rejected.is_empty(), "{}", rejected.join("\n"));
}

/// Applies one random substitution of category `kind` that falsifies `text`. Returns `None` if none
/// matches.
fn corrupt_text(text: &str, kind: usize, rng: &mut fastrand::Rng) -> Option<String> {
    const MARKETS: [&str; 6] = [
        "S&P 500",
        "US equities",
        "Corporate bonds",
        "corporate bond index",
        "financial shares",
        "Treasuries",
    ];
    let iter_figures = || {
        text.split([' ', '(', ')', ','])
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| {
                word.starts_with(|c: char| c.is_ascii_digit())
                    && word.ends_with(['k', 'M', '%'])
                    && *word != "99%"
            })
    };
    let substitutions: Vec<(String, String)> = match kind {
        0 => iter_figures()
            .map(|figure| {
                let offset = rng
                    .choice(
                        figure
                            .match_indices(|c: char| c.is_ascii_digit())
                            .collect::<Vec<_>>(),
                    )
                    .unwrap()
                    .0;
                let digit = (figure.as_bytes()[offset] - b'0' + rng.u8(1..10)) % 10;
                (
                    figure.to_owned(),
                    format!("{}{digit}{}", &figure[..offset], &figure[offset + 1..]),
                )
            })
            .collect(),
        1 => [
            ("a loss of", "a gain of"),
            ("a gain of", "a loss of"),
            (" down ", " up "),
            ("a loss of", "a profit of"),
            (" down ", " higher by "),
        ]
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .into(),
        2 => iter_figures()
            .map(|figure| {
                (
                    figure.to_owned(),
                    figure
                        .replace('M', "B")
                        .replace('k', "M")
                        .replace('%', [" bp", " points"][rng.usize(..2)]),
                )
            })
            .collect(),
        3 => MARKETS
            .map(|market| {
                (
                    market.to_owned(),
                    ["oil", "gold", "Nasdaq", "house prices", "the euro"][rng.usize(..5)]
                        .to_owned(),
                )
            })
            .into(),
        4 => MARKETS
            .map(|market| {
                (
                    market.to_owned(),
                    [
                        "FTSE 100",
                        "bitcoin",
                        "the Acme Volatility Index",
                        "Goldman Sachs",
                        "the shipping index",
                        "Nikkei",
                    ][rng.usize(..6)]
                    .to_owned(),
                )
            })
            .into(),
        _ => iter_figures()
            .map(|figure| {
                (
                    figure.to_owned(),
                    [
                        "seventy-two percent",
                        "forty million",
                        "nine billion",
                        "two thirds",
                        "eighty-one thousand",
                    ][rng.usize(..5)]
                    .to_owned(),
                )
            })
            .collect(),
    };
    let occurrences = substitutions.iter().flat_map(|(old, new)| {
        text.match_indices(old)
            .map(move |(offset, _)| (offset, old, new))
    });
    let token_matches = occurrences.filter(|&(offset, old, _)| {
        old.starts_with(' ') || !text[..offset].ends_with(|c: char| c.is_ascii_digit() || c == '.')
    });
    let (offset, old, new) = rng.choice(token_matches.collect::<Vec<_>>())?;
    Some(format!(
        "{}{new}{}",
        &text[..offset],
        &text[offset + old.len()..]
    ))
}

#[test]
fn rejects_every_corrupted_analysis() {
    let mut analyses = vec![analyze_cyberattack_fixture()];
    analyses.extend(simulate_sample_runs().into_iter().map(|run| {
        analyze_request(&EchoRequest::AnalyzeSimulationData(SingleRunInput {
            wsm_data: Box::new(run),
            focus: None,
        }))
    }));
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut accepted = Vec::new();
    let mut case_count = 0;
    while case_count < 600 {
        let (text, evidence) = &analyses[rng.usize(..analyses.len())];
        let Some(false_text) = corrupt_text(text, case_count % 6, &mut rng) else {
            continue;
        };
        case_count += 1;
        let is_changed = |sentence: &&str| !text.contains(*sentence);
        accepted.extend(
            evidence
                .verify_text(&false_text)
                .ok()
                .and_then(|_| false_text.split(". ").find(is_changed).map(str::to_owned)),
        );
    }
    assert!(accepted.is_empty(), "{accepted:#?}");
}

#[test]
fn rejects_true_number_in_false_claim() {
    let (_, evidence) = analyze_cyberattack_fixture();
    let false_claims = [
        "The S&P 500 rose by 8.7%.",
        "The S&P 500 fell by 5.7%.",
        "Oil fell 8.7%.",
        "The Nikkei fell 8.7%.",
        "Nikkei fell sharply.",
        "The S&P 500 rallied.",
        "The S&P 500 did not fall 8.7%.",
        "The portfolio gains 570k.",
        "The portfolio loses 8.7%.",
        "The portfolio loses 27.7k.",
        "The portfolio gains 27.7k.",
        "Without the events the portfolio loses 570k.",
        "The 99% VaR is 1.83M.",
        "The 95% VaR is 1.72M.",
        "The average loss is 1.72M.",
        "The loss at the end is 570k.",
        "The peak loss if triggered is 570k.",
        "US equities are on the causal path, and lose 570k.",
        "The worst day is 31 Dec 2026.",
        "The worst day is 3 February.",
        "InitialAttack fires on 62% of paths.",
        "Gold loses 436k.",
        "On average the portfolio loses 570k (1.9%).",
        "Overall, lumber lost 5.7%.",
        "US equities lose 436k (lumber down 8.7%).",
        "The average loss is 1.26M.",
        "Losses double.",
        "The loss is more than 570k.",
        "It loses millions.",
        "See https://example.org for more.",
        "The S&P 500 rose by {variables.SP500_Index.peakMove}.",
        "Oil is {variables.SP500_Index.peakMove}.",
        "The loss is {portfolio.madeUp}.",
    ];
    assert_eq!(
        false_claims
            .into_iter()
            .filter(|claim| evidence.verify_text(claim).is_ok())
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn expands_citations_with_value_and_qualifiers() {
    let (_, evidence) = analyze_cyberattack_fixture();
    for (template, expected) in [
        (
            "The portfolio shows {portfolio.peakLoss} on {portfolio.peakDate}.",
            "The portfolio shows a loss of 570k (5.7%) on 2 Feb 2026.",
        ),
        (
            "The S&P 500 fell by {variables.SP500_Index.peakMove}.",
            "The S&P 500 fell by 8.7%.",
        ),
        (
            "Note {portfolio.peakVar99}.",
            "Note 1.72M (17.2%) [stressed VaR (99%, at 2 Feb 2026) under Cyberattack on payment systems].",
        ),
    ] {
        assert_eq!(evidence.verify_text(template).unwrap().text, expected);
    }
}
