//! Parses natural-language sentences into commands, without a language model.
//!
//! A sentence is split into [`tokens`]: variables, scenarios, quantities, periods, files, and words
//! that carry cues. Filler words are ignored, but every number, name and file must be consumed, or
//! no command is produced.

mod agents;
mod ambiguity;
mod analyses;
mod batches;
mod causes;
mod date_range;
mod documents;
mod incidents;
mod lexer;
mod lexicon;
mod moves;
mod options;
pub mod quantity;
mod questions;
mod revision;
mod run_builder;
mod run_references;
mod run_request;
mod scenario_files;
mod sentence_words;
mod sizing;
mod tokens;

use adam_core::names;
use adam_model::world::World;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use self::{
    lexicon::Lexicon,
    tokens::{Sentence, TokenKind},
};
use crate::{
    commands::{Command, run::RunArgs},
    options::ShockSize,
};

pub use self::{
    lexer::PrefixMatch,
    lexicon::{Cue, is_cue_word, stem_word},
};

/// The workspace state that a sentence may refer to. Most of it is loaded only when a sentence
/// needs it.
pub trait ParseContext {
    fn get_world(&self) -> &World;
    /// Returns each scenario's name and title.
    fn get_scenarios(&self) -> &[ScenarioTitle];
    /// Returns the scenario that "run wsm" runs.
    fn get_default_scenario(&self) -> String;
    /// Returns the run that a follow-up modifies.
    fn get_last_run(&self) -> Option<RunArgs>;
    /// Returns the previously used portfolios, except the last run's.
    fn list_other_portfolios(&self) -> Vec<String>;
    /// Returns the holdings file whose name contains `word`, if there is exactly one.
    fn find_portfolio_file(&self, word: &str) -> Option<String>;
    /// Returns whether `file` is a time series table, as opposed to holdings.
    fn is_scenario(&self, file: &str) -> bool;
    /// Returns candidate scenario files: those of recent runs, and those in the working directory.
    fn list_scenario_files(&self) -> Vec<String> {
        Vec::new()
    }
    /// Returns the reference date for relative expressions such as "since Monday".
    fn get_current_date(&self) -> Date;
    /// Returns the recent runs, newest first.
    fn list_recent_runs(&self) -> Vec<RunDescription> {
        Vec::new()
    }
    /// Returns the newest result, if it is an anomaly or an investigation.
    fn find_open_incident(&self) -> Option<Incident> {
        None
    }
    /// Returns the deployed agents' IDs.
    fn list_agent_ids(&self) -> Vec<String> {
        Vec::new()
    }
    /// Returns the newest proposals.
    fn list_proposals(&self) -> Vec<ProposalDescription> {
        Vec::new()
    }
    /// Returns each saved profile's name and the names of its metrics.
    fn list_profile_metrics(&self) -> Vec<ProfileMetrics> {
        Vec::new()
    }
}

pub struct ScenarioTitle {
    pub name: String,
    pub title: String,
}

pub struct RunDescription {
    pub id: String,
    /// The concatenated names of the run's files and scenario.
    pub search_text: String,
}

pub struct ProposalDescription {
    pub id: String,
    /// The agent's ID and the proposal's status, separated by a comma.
    pub summary: String,
}

pub struct ProfileMetrics {
    pub profile: String,
    pub metrics: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub id: String,
    pub source: String,
    /// The metric's expression.
    pub metric: String,
    /// The number of the recommendation to escalate, if there is one.
    pub escalation: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    /// The arguments of a command.
    Command(Vec<String>),
    /// A clarifying question, with the candidate commands.
    Question {
        question: String,
        choices: Vec<Vec<String>>,
    },
    Answer(UserAnswer),
    Help,
    Thanks,
    Negated,
    /// The sentence was not parsed; holds the reason if it is known.
    Unrecognized(Option<String>),
}

/// A reply to the pending question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserAnswer {
    Yes,
    No,
    Edit,
    /// A 1-based index into the choices.
    Choice(usize),
}

/// Returns the run that a reply such as "30%" modifies while `choices` are pending. A shock whose
/// sign differs between the choices gets size 0.
pub fn find_common_run(choices: &[Vec<String>]) -> Option<RunArgs> {
    let mut runs = choices
        .iter()
        .map_while(|words| match Command::from_words(words) {
            Ok(Command::Run(run)) => Some(*run),
            _ => None,
        });
    let mut first = runs.next()?;
    let second = runs.next().unwrap_or_default();
    for (shock, other) in first
        .scenario_options
        .what_if
        .shock
        .iter_mut()
        .zip(second.scenario_options.what_if.shock)
    {
        if let (ShockSize::Percent(size), ShockSize::Percent(other))
        | (ShockSize::BasisPoints(size), ShockSize::BasisPoints(other)) =
            (&mut shock.size, other.size)
            && *size * other < 0.0
        {
            *size = 0.0;
        }
    }
    Some(first)
}

/// A longer message is treated as a document, not a request.
const MAX_WORD_COUNT: usize = 150;
/// Byte limit for text with few spaces; a heuristic allowance of 20 bytes per word.
const MAX_TEXT_BYTES: usize = 20 * MAX_WORD_COUNT;
/// The number of leading words searched for a topic; a heuristic.
const TOPIC_SEARCH_WORDS: usize = 6;
/// Byte lengths of a word that is quoted as a topic; a heuristic.
const TOPIC_LENGTHS: std::ops::RangeInclusive<usize> = 4..=20;
/// A choice is selected with one digit.
const MAX_CHOICES: usize = 9;
/// Shorter words are not checked as misspelled scenario names; a heuristic.
const MIN_MISSPELLING_LENGTH: usize = 5;

/// Builds the phrase index in advance, for a caller with a spare thread. Otherwise [`parse_intent`]
/// builds it on first use.
pub fn preload_lexicon() {
    std::sync::LazyLock::force(&lexicon::CUE_LEXICON);
}

pub fn parse_intent(text: &str, context: &dyn ParseContext) -> Intent {
    if text.split_whitespace().count() > MAX_WORD_COUNT || text.len() > MAX_TEXT_BYTES {
        return Intent::Unrecognized(None);
    }
    let sentence_words = sentence_words::SentenceWords::new(text);
    if let Some(intent) = agents::parse_agent_command(&sentence_words, context)
        .map(Intent::Command)
        .or_else(|| incidents::parse_incident_request(&sentence_words, context))
    {
        return intent;
    }
    let lexicon = Lexicon::new(context.get_world(), context.get_scenarios());
    if let Some(intent) = scenario_files::parse_scenario_file_request(text, &lexicon, context)
        .or_else(|| run_references::parse_run_reference(&sentence_words, &lexicon, context))
    {
        return intent;
    }
    let parse_with_preference = |prefers_variables| {
        parse_tokens(
            Sentence::new(text, &lexicon, context.get_world(), prefers_variables),
            context,
        )
    };
    match parse_with_preference(false) {
        // Retry preferring variables: "a 50% oil shock" is a move in oil, not the scenario "oil
        // shock".
        first @ Intent::Unrecognized(Some(_)) => match parse_with_preference(true) {
            Intent::Unrecognized(_) => first,
            second => second,
        },
        Intent::Unrecognized(None) => suggest_nearest_scenario(text, context),
        intent => intent,
    }
}

/// Returns the first content word of `text` if it is not in the lexicon, such as "convert" in
/// "please convert 5 miles".
pub fn extract_topic(text: &str, context: &dyn ParseContext) -> Option<String> {
    let prefix = text
        .split_whitespace()
        .take(TOPIC_SEARCH_WORDS)
        .collect::<Vec<_>>()
        .join(" ");
    let lexicon = Lexicon::new(context.get_world(), context.get_scenarios());
    let sentence = Sentence::new(&prefix, &lexicon, context.get_world(), false);
    let first = sentence.tokens.iter().find(|token| {
        !token.has_cue(Cue::Filler)
            && !token.has_cue(Cue::Help)
            && !matches!(token.kind, TokenKind::Punctuation(_))
    })?;
    (first.is_unknown()
        && TOPIC_LENGTHS.contains(&first.text.len())
        && first.text.chars().all(|c| c.is_ascii_lowercase()))
    .then(|| first.text.clone())
}

fn parse_tokens(mut sentence: Sentence, context: &dyn ParseContext) -> Intent {
    if let Some(short_reply) = sentence.parse_short_reply() {
        return short_reply;
    }
    // "No, make it 30%" is a correction.
    if sentence.tokens.len() > 2
        && sentence.tokens[0].has_cue(Cue::No)
        && sentence.tokens[0].text.starts_with('n')
        && matches!(sentence.tokens[1].kind, TokenKind::Punctuation(_))
    {
        sentence.tokens.drain(..2);
    }
    if sentence.is_negated() {
        return Intent::Negated;
    }
    documents::parse_document_request(&sentence)
        .or_else(|| batches::parse_batch_request(&sentence, context))
        .or_else(|| analyses::parse_analysis_request(&sentence, context))
        .or_else(|| questions::parse_query_command(&sentence, context).map(Intent::Command))
        .or_else(|| run_request::parse_run_request(sentence.clone(), context))
        .or_else(|| {
            (sentence.tokens[0].matches_phrase(&["run", "stress", "stress test", "simulate"])
                && sentence.count_unknown_words() == 0)
                .then(|| ask_for_scenario(context))
        })
        .unwrap_or(
            if sentence.has_cue(Cue::Thanks) && sentence.tokens[0].has_cue(Cue::Thanks) {
                Intent::Thanks
            } else {
                Intent::Unrecognized(None)
            },
        )
}

impl Sentence<'_> {
    fn parse_short_reply(&self) -> Option<Intent> {
        let is_filler = |token: &&tokens::Token| {
            matches!(token.kind, TokenKind::Punctuation(_))
                || token.matches_phrase(&[
                    "please", "the", "one", "it", "that", "option", "number", "adam", "there",
                ])
        };
        let content_tokens: Vec<_> = self
            .tokens
            .iter()
            .filter(|token| !is_filler(token))
            .collect();
        let all_have_cue = |cue: Cue| {
            content_tokens.iter().all(|token| {
                token.has_cue(cue) || content_tokens.len() > 1 && token.has_cue(Cue::Thanks)
            })
        };
        let parse_ordinal = |text: &str| {
            ["first", "second", "third", "fourth"]
                .iter()
                .position(|candidate| *candidate == text)
                .map(|index| index + 1)
                .or(text
                    .parse()
                    .ok()
                    .filter(|number| (1..=MAX_CHOICES).contains(number)))
        };
        Some(match content_tokens[..] {
            _ if all_have_cue(Cue::Help) => Intent::Help,
            _ if all_have_cue(Cue::Thanks) => Intent::Thanks,
            _ if all_have_cue(Cue::Yes) => Intent::Answer(UserAnswer::Yes),
            _ if all_have_cue(Cue::No) => Intent::Answer(UserAnswer::No),
            _ if all_have_cue(Cue::Edit) => Intent::Answer(UserAnswer::Edit),
            [only] => Intent::Answer(UserAnswer::Choice(parse_ordinal(&only.text)?)),
            _ => return None,
        })
    }

    /// Returns whether the request is negated. Corrections ("25%, not 20%") and removals ("the same
    /// without oil") are not negations.
    fn is_negated(&self) -> bool {
        (0..self.tokens.len()).any(|index| {
            let word = &self.tokens[index];
            let next = self.tokens[index + 1..]
                .iter()
                .find(|token| !token.has_cue(Cue::About));
            let is_correction = word.has_cue(Cue::RatherThan)
                && index > 1
                && self.tokens[index - 1].is_clause_boundary()
                && next.is_some_and(|next| {
                    !matches!(
                        next.kind,
                        TokenKind::Word(_)
                            | TokenKind::Scenario(_)
                            | TokenKind::Punctuation(_)
                            | TokenKind::File
                    )
                });
            let is_removal = word.has_cue(Cue::Remove)
                && next.is_some_and(|next| {
                    next.as_variable().is_some()
                        || next.is_unknown() && next.raw.starts_with(char::is_uppercase)
                });
            (word.has_cue(Cue::Not) || word.text.ends_with("nt") && word.raw.contains(['\'', '’']))
                && !is_correction
                && !is_removal
        })
    }
}

fn ask_for_scenario(context: &dyn ParseContext) -> Intent {
    let choices = context
        .get_scenarios()
        .iter()
        .take(MAX_CHOICES)
        .map(|scenario| vec!["run".to_owned(), scenario.name.clone()]);
    Intent::Question {
        question: "Which scenario? Or give moves of your own, as in \"stocks fall 20%\"."
            .to_owned(),
        choices: choices.collect(),
    }
}

/// Suggests a scenario whose name is a near match for a word of `text`, which may be a misspelling.
fn suggest_nearest_scenario(text: &str, context: &dyn ParseContext) -> Intent {
    let list_names = || {
        context
            .get_scenarios()
            .iter()
            .map(|scenario| scenario.name.as_str())
    };
    match text
        .split_whitespace()
        .filter(|word| word.len() >= MIN_MISSPELLING_LENGTH)
        .find_map(|word| {
            names::find_closest_name(word, list_names())
                .filter(|name| names::normalize_name(name) != names::normalize_name(word))
        }) {
        Some(name) => Intent::Question {
            question: "Is this what you mean?".to_owned(),
            choices: vec![vec!["run".to_owned(), name.to_owned()]],
        },
        None => Intent::Unrecognized(None),
    }
}
