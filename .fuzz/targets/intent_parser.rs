#![no_main]

use adam_app::{
    commands::{Command, run::RunArgs},
    intent_parser::{
        Incident, Intent, ParseContext, ProfileMetrics, RunDescription, ScenarioTitle, parse_intent,
    },
};
use adam_fuzz::WORLD;
use adam_model::world::World;

struct StubParseContext {
    scenarios: Vec<ScenarioTitle>,
}

impl ParseContext for StubParseContext {
    fn get_current_date(&self) -> jiff::civil::Date {
        jiff::civil::date(2026, 3, 31)
    }

    fn get_world(&self) -> &World {
        &WORLD
    }

    fn get_scenarios(&self) -> &[ScenarioTitle] {
        &self.scenarios
    }

    fn get_default_scenario(&self) -> String {
        self.scenarios[0].name.clone()
    }

    fn get_last_run(&self) -> Option<RunArgs> {
        let words = ["run", "--shock", "SP500_Index -20%"].map(str::to_owned);
        match Command::from_words(&words) {
            Ok(Command::Run(run)) => Some(*run),
            _ => None,
        }
    }

    fn list_other_portfolios(&self) -> Vec<String> {
        vec!["fund.csv".to_owned()]
    }

    fn find_portfolio_file(&self, _: &str) -> Option<String> {
        None
    }

    fn is_scenario(&self, file: &str) -> bool {
        file.contains("adverse")
    }

    fn list_recent_runs(&self) -> Vec<RunDescription> {
        vec![RunDescription {
            id: "0123456789".to_owned(),
            search_text: "Severely Adverse".to_owned(),
        }]
    }

    fn find_open_incident(&self) -> Option<Incident> {
        Some(Incident {
            id: "a1".to_owned(),
            source: "postgres://db/shop".to_owned(),
            metric: "sum(amount)".to_owned(),
            escalation: Some(1),
        })
    }

    fn list_profile_metrics(&self) -> Vec<ProfileMetrics> {
        vec![ProfileMetrics {
            profile: "shop".to_owned(),
            metrics: vec!["revenue".to_owned()],
        }]
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let context = StubParseContext {
        scenarios: vec![ScenarioTitle {
            name: "credit-crisis".to_owned(),
            title: "Credit crisis".to_owned(),
        }],
    };
    let commands = match parse_intent(text, &context) {
        Intent::Command(words) => vec![words],
        Intent::Question { choices, .. } => choices,
        _ => Vec::new(),
    };
    for words in commands {
        // The command itself rejects a name that looks like an option, and a size above 1e30.
        let is_invalid_value = |word: &String| {
            word.starts_with('-') && text.contains(word)
                || word.matches(char::is_numeric).count() > 30
        };
        assert!(
            Command::from_words(&words).is_ok() || words.iter().any(is_invalid_value),
            "{words:?}"
        );
    }
});
