//! The intent parser, on sentences that a language model wrote and labelled without seeing the
//! parser.
//!
//! `SENTENCES=FILE cargo test sentences -- --nocapture` scores another set.

use adam_app::{
    commands::{
        Command,
        kg::{KgAction, KgArgs},
        run::RunArgs,
    },
    intent_parser::{Intent, ParseContext, ScenarioTitle, parse_intent},
    what_if::{get_default_mode, is_yield_curve_name},
};
use adam_model::world::World;
use adam_render::format::format_command_line;

struct StubParseContext {
    world: World,
    scenarios: Vec<ScenarioTitle>,
    last_command: String,
}

impl StubParseContext {
    fn with_last_command(last_command: &str) -> Self {
        let names = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
        let names = names.map(|file| {
            file.unwrap()
                .path()
                .file_stem()
                .unwrap()
                .to_string_lossy()
                .into_owned()
        });
        Self {
            world: World::from_turtle("world", include_str!("../../ontology/world.ttl")).unwrap(),
            scenarios: names
                .map(|name| ScenarioTitle {
                    title: name.clone(),
                    name,
                })
                .collect(),
            last_command: last_command.to_owned(),
        }
    }

    /// Returns a canonical form of `command`, which is equal for equivalent commands.
    fn canonicalize_command(&self, command: &str) -> String {
        let canonicalize_name = |variable_name: &mut String| {
            if let Some(id) = self.world.lookup_variable(variable_name) {
                variable_name.clone_from(&self.world[id].name);
            }
        };
        let mut command = Command::from_words(&shlex::split(command).unwrap()).unwrap();
        match &mut command {
            Command::Run(run) => return self.canonicalize_run(run),
            Command::Show(show) => show.focus.iter_mut().for_each(canonicalize_name),
            Command::Compare(compare) => compare.runs.sort(),
            Command::Portfolio(portfolio) => {
                portfolio.action = Some(portfolio.action.take().unwrap_or_default())
            }
            Command::Sources(sources) => sources.figure = None,
            Command::Kg(kg) => {
                if let KgArgs {
                    action: KgAction::Independent(pair),
                    ..
                } = &mut **kg
                    && pair.x > pair.y
                {
                    std::mem::swap(&mut pair.x, &mut pair.y);
                }
            }
            _ => {}
        }
        format!("{command:?}").replace("\"curve\"", "\"rates\"")
    }

    fn canonicalize_run(&self, run: &mut RunArgs) -> String {
        let format_months = |years: f64| format!("{:.1}", 12.0 * years);
        let shocks = run.scenario_options.what_if.shock.drain(..).map(|shock| {
            let variable = &self.world[self
                .world
                .resolve_variable(if is_yield_curve_name(&shock.variable, &self.world) {
                    "10Y"
                } else {
                    &shock.variable
                })
                .unwrap()];
            let adam_app::options::Shift {
                transform: shift,
                size,
            } = shock.size.to_shift(variable).unwrap();
            let ramp = shock
                .ramp
                .map(|ramp| ramp.get_years())
                .filter(|&years| years > 0.004)
                .map(format_months);
            let timing = (
                ramp,
                shock.hold.map(|hold| format_months(hold.get_years())),
                shock.mode.unwrap_or(get_default_mode(variable)),
            );
            format!(
                "{} {:.2} {timing:?}",
                shock.variable,
                shift.apply_size(variable.initial, size) / variable.initial
            )
        });
        let mut shocks: Vec<String> = shocks.collect();
        shocks.sort();
        let horizon = run
            .scenario_options
            .what_if
            .horizon
            .take()
            .unwrap_or("1Y".to_owned())
            .parse::<adam_core::time::Period>()
            .unwrap();
        run.portfolio.take_if(|file| file.0 == "sample");
        run.scenario_options.scenarios.sort_by(|a, b| a.0.cmp(&b.0));
        format!(
            "{:?} {shocks:?} {}",
            run.to_words(),
            format_months(horizon.get_years())
        )
    }

    /// Returns the command that `sentence` parses to, if any.
    fn parse_sentence(&self, sentence: &str) -> Option<String> {
        match parse_intent(sentence, self) {
            Intent::Command(words) => Some(format_command_line(&words)),
            _ => None,
        }
    }
}

impl ParseContext for StubParseContext {
    fn get_current_date(&self) -> jiff::civil::Date {
        jiff::civil::date(2026, 3, 31)
    }

    fn get_world(&self) -> &World {
        &self.world
    }

    fn get_scenarios(&self) -> &[ScenarioTitle] {
        &self.scenarios
    }

    fn get_default_scenario(&self) -> String {
        "cyberattack".to_owned()
    }

    fn get_last_run(&self) -> Option<RunArgs> {
        match Command::from_words(&shlex::split(&self.last_command)?) {
            Ok(Command::Run(run)) => Some(*run),
            _ => None,
        }
    }

    fn list_other_portfolios(&self) -> Vec<String> {
        vec!["book.csv".to_owned()]
    }

    fn find_portfolio_file(&self, word: &str) -> Option<String> {
        (word == "LQD").then(|| "LQD_holdings.csv".to_owned())
    }

    fn is_scenario(&self, file: &str) -> bool {
        file.starts_with("Severe")
    }
}

/// Returns the fraction of sentences parsed correctly and the number that gave a wrong command.
/// Each line of `labelled_cases` is a sentence, a tab, and the acceptable commands, or `-` for
/// none.
fn score_sentences(context: &StubParseContext, labelled_cases: &str) -> (f64, usize) {
    let mut correct = 0;
    let mut wrong_count = 0;
    let cases: Vec<_> = labelled_cases
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .collect();
    for &(sentence, expected) in &cases {
        let actual = context.parse_sentence(sentence);
        let matches_label = |label: &str| {
            actual
                .as_ref()
                .map(|actual| context.canonicalize_command(actual))
                == (label != "-").then(|| context.canonicalize_command(label))
        };
        if expected.split(" | ").any(matches_label) {
            correct += 1;
        } else {
            wrong_count += usize::from(actual.is_some());
            println!(
                "{sentence} ⇒ {expected} ⇒ {}",
                actual.map_or_else(
                    || format!("{:?}", parse_intent(sentence, context)),
                    |actual| format!("WRONG {actual}")
                )
            );
        }
    }
    println!(
        "{correct} of {} right, and {wrong_count} wrong",
        cases.len()
    );
    (f64::from(correct) / cases.len() as f64, wrong_count)
}

const LAST_COMMAND: &str = "run --shock 'SP500_Index -20%'";

#[test]
fn parses_90_percent_of_sentences_with_no_wrong_command() {
    let custom_cases =
        std::env::var("SENTENCES").map(|file| std::fs::read_to_string(file).unwrap());
    let (correct, wrong_count) = score_sentences(
        &StubParseContext::with_last_command(LAST_COMMAND),
        custom_cases
            .as_deref()
            .unwrap_or(include_str!("language/sentences.tsv")),
    );
    assert!(correct >= 0.9 && wrong_count == 0);
}

#[test]
fn parses_units_names_and_ambiguous_phrases() {
    assert_eq!(
        score_sentences(
            &StubParseContext::with_last_command(LAST_COMMAND),
            include_str!("language/traps.tsv")
        ),
        (1.0, 0)
    );
}

#[test]
fn updates_only_matching_shock_in_follow_up() {
    let context = StubParseContext::with_last_command(
        "run --shock 'SP500_Index -20%' --shock 'WTI_Oil_Price =150 for 2M' --paths 500",
    );
    let cases = "make that 30%\trun --shock 'SP500_Index -30%' --shock 'WTI_Oil_Price =150 for 2M' --paths 500
make it 200\trun --shock 'SP500_Index -20%' --shock 'WTI_Oil_Price =200 for 2M' --paths 500
make oil $180 instead\trun --shock 'SP500_Index -20%' --shock 'WTI_Oil_Price =180 for 2M' --paths 500
same without oil\trun --shock 'SP500_Index -20%' --paths 500
make that 50bp\t-";
    assert_eq!(score_sentences(&context, cases), (1.0, 0));
}

#[test]
fn emits_only_valid_commands_for_random_words() {
    let context = StubParseContext::with_last_command(LAST_COMMAND);
    let mut rng = fastrand::Rng::with_seed(5);
    let text = concat!(
        include_str!("language/sentences.tsv"),
        " 日経 🙂 1e999 -. $ % \" '' 99999999999999999999999 x"
    );
    let words: Vec<&str> = text
        .lines()
        .flat_map(|line| line.split('\t').next().unwrap().split(' '))
        .collect();
    for _ in 0..600 {
        let sentence: Vec<&str> = (0..rng.usize(1..9))
            .map(|_| words[rng.usize(..words.len())])
            .collect();
        if let Intent::Command(words) = parse_intent(&sentence.join(" "), &context) {
            assert!(
                Command::from_words(&words).is_ok(),
                "{sentence:?} gave {words:?}"
            );
        }
    }
}

#[test]
fn resolves_informal_file_and_bundle_names() {
    let context = StubParseContext::with_last_command("run credit-crisis");
    for (sentence, command) in [
        ("use my LQD file", "portfolio use LQD_holdings.csv"),
        ("bundle it", "bundle last credit-crisis.adam"),
        (
            "run every scenario on the sample",
            "batch --portfolio sample",
        ),
        (
            "any anomalies in postgres://ann@db/shop?",
            "detect postgres://ann@db/shop",
        ),
    ] {
        assert_eq!(
            context.parse_sentence(sentence).as_deref(),
            Some(command),
            "{sentence}"
        );
    }
}

#[test]
fn parses_follow_ups_for_shock_reversal_and_hedge_comparison() {
    let context = StubParseContext::with_last_command(
        "run --shock 'SP500_Index -20%' --shock 'curve +100bp'",
    );
    for (sentence, command) in [
        (
            "same but rates fall instead",
            "run --shock 'SP500_Index -20%' --shock 'curve -100bp'",
        ),
        (
            "compare before and after the hedge",
            "compare previous last",
        ),
        ("why did 3fa85f6457 lose so much?", "why 3fa85f6457"),
    ] {
        assert_eq!(
            context.parse_sentence(sentence).as_deref(),
            Some(command),
            "{sentence}"
        );
    }
}
