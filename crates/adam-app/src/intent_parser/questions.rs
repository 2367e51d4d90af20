//! Sentences that do not request a simulation: questions about runs, listings, and file commands.

use super::{
    ParseContext,
    lexer::get_extension,
    lexicon::Cue::{self, *},
    sizing::DIRECTION_CUES,
    tokens::{Sentence, Token, TokenKind},
};
use crate::options::ShockSpec;

// Heuristic limits that keep a sentence on another topic from matching a keyword.
/// Unknown words allowed when the sentence refers to the portfolio or the run.
const MAX_UNKNOWN_WORDS_WITH_SUBJECT: usize = 2;
/// Unknown words allowed when only a keyword matches.
const MAX_UNKNOWN_WORDS: usize = 1;
/// Tokens allowed in a question about one holding.
const MAX_FOCUS_QUESTION_TOKENS: usize = 8;
/// Words allowed in a holding's name.
const MAX_HOLDING_NAME_WORDS: usize = 3;
/// A shorter hexadecimal word is not read as a prefix of a run ID.
const MIN_RUN_ID_PREFIX_LENGTH: usize = 4;

pub type ParsedArguments = Option<Vec<String>>;

pub fn build_arguments<'a>(words: impl IntoIterator<Item = &'a str>) -> ParsedArguments {
    Some(words.into_iter().map(str::to_owned).collect())
}

/// Maps a move's variable name to a name in the causal graph. The yield curve is not a variable, so
/// it becomes "rates", which the world resolves.
pub fn to_graph_name(name: &str) -> &str {
    if name == ShockSpec::CURVE {
        "rates"
    } else {
        name
    }
}

pub fn parse_query_command(sentence: &Sentence, context: &dyn ParseContext) -> ParsedArguments {
    if let Some(index) = sentence.find_cue(Draft) {
        let narrative = sentence.tokens[index + 1..].iter().skip_while(|word| {
            word.matches_phrase(&["for", "of", "about", "where", "in", "which", ","])
        });
        let mut narrative: Vec<&str> = narrative.map(|token| token.raw).collect();
        narrative.dedup();
        return (!narrative.is_empty()).then(|| vec!["draft".to_owned(), narrative.join(" ")]);
    }
    sentence
        .parse_file_command(context)
        .or_else(|| sentence.parse_save())
        .or_else(|| sentence.parse_sources_question())
        .or_else(|| {
            (!sentence.has_quantity() && sentence.collect_files().is_empty()).then_some(())?;
            match sentence.collect_variables()[..] {
                [] => sentence
                    .parse_run_question()
                    .or_else(|| sentence.parse_list_request()),
                [variable] => {
                    sentence.parse_variable_question(variable.index, to_graph_name(variable.name))
                }
                _ => sentence.parse_relation_question(),
            }
        })
}

impl Sentence<'_> {
    /// Returns the runs that the sentence names by scenario or by ID.
    pub fn collect_run_names(&self) -> Vec<String> {
        let is_id = |token: &&Token| {
            token.raw.len() >= MIN_RUN_ID_PREFIX_LENGTH
                && token.raw.chars().all(|c| c.is_ascii_hexdigit())
                && token.raw.contains(|c: char| c.is_ascii_digit())
                && token.is_unknown()
        };
        self.collect_scenarios()
            .into_iter()
            .chain(
                self.tokens
                    .iter()
                    .filter(is_id)
                    .map(|token| token.raw.to_lowercase()),
            )
            .collect()
    }

    pub fn resolve_run_name(&self) -> String {
        let is_previous = self
            .tokens
            .iter()
            .any(|word| word.has_cue(Previous) && word.text != "earlier");
        self.collect_run_names()
            .pop()
            .unwrap_or(if is_previous { "previous" } else { "last" }.to_owned())
    }

    /// Returns whether a portfolio noun follows a determiner: "our book" does, and "book a room"
    /// does not.
    fn mentions_portfolio(&self) -> bool {
        self.tokens.windows(2).any(|pair| {
            pair[1].has_cue(Portfolio)
                && pair[0].matches_phrase(&["my", "our", "the", "this", "which", "what", "current"])
        })
    }

    /// Returns the only variable, or else up to three unknown words, which may name a holding.
    pub fn find_focus(&self) -> Option<String> {
        let unknown: Vec<&str> = self
            .tokens
            .iter()
            .filter(|token| token.is_unknown())
            .map(|token| token.raw)
            .collect();
        match self.collect_variables()[..] {
            [variable] => Some(to_graph_name(variable.name).to_owned()),
            _ => (1..=MAX_HOLDING_NAME_WORDS)
                .contains(&unknown.len())
                .then(|| unknown.join(" ")),
        }
    }

    fn parse_file_command(&self, context: &dyn ParseContext) -> ParsedArguments {
        let files = self.collect_files();
        let is_yaml = |file: &&str| ["yaml", "yml"].contains(&get_extension(file).as_str());
        let requests_check = self
            .tokens
            .iter()
            .any(|word| word.has_cue(Check) && !word.has_cue(Yes));
        let requests_run = self.has_quantity()
            || !self.collect_scenarios().is_empty()
            || self.has_cue(Again)
            || self.has_phrase(&["same", "stress", "that on", "simulate"]);
        match files[..] {
            [] if requests_check
                && !self.has_quantity()
                && !self.collect_scenarios().is_empty()
                && !self.has_any_cue(&[Portfolio, Result, Outcome, Earlier]) =>
            {
                build_arguments(
                    ["check"]
                        .into_iter()
                        .chain(self.collect_scenarios().iter().map(String::as_str)),
                )
            }
            [] => self.parse_portfolio_use(context),
            _ if self.has_cue(Check) && files.iter().all(is_yaml) && !self.has_quantity() => {
                build_arguments(["check"].into_iter().chain(files))
            }
            _ if self.has_cue(Calibrate) => build_arguments(
                ["calibrate"]
                    .into_iter()
                    .chain(files)
                    .chain(["--name", self.find_assigned_name()?]),
            ),
            [file] if self.has_cue(Import) && !self.has_cue(Portfolio) => {
                build_arguments(["kg", "import", file])
            }
            [file] if is_yaml(&file) && self.has_cue(Save) => build_arguments(["save", file]),
            [file] if is_yaml(&file) => (self.has_cue(Describe) || self.tokens[0].text == "show")
                .then(|| vec!["scenarios".to_owned(), file.to_owned()]),
            [file] if self.has_cue(Export) && !self.has_quantity() => {
                self.build_export_command(file)
            }
            _ if requests_run => None,
            [file]
                if self.has_cue(Adopt)
                    && (self.has_cue(Portfolio)
                        || self.has_phrase(&["default", "from now on", "going forward"]))
                    && !self.has_phrase(&["run"]) =>
            {
                build_arguments(["portfolio", "use", file])
            }
            [file]
                if (self.has_cue(Show) || self.has_cue(Describe) || requests_check)
                    && !self.has_any_cue(&[Outcome, Same]) =>
            {
                if self.has_cue(Portfolio) && !context.is_scenario(file) {
                    build_arguments(["portfolio", "show", file])
                } else {
                    build_arguments(["data", "show", file])
                }
            }
            _ => None,
        }
    }

    /// Parses a sentence such as "use my Fidelity file".
    fn parse_portfolio_use(&self, context: &dyn ParseContext) -> ParsedArguments {
        let [verb, .., owner, name, noun] = &self.tokens[..self.get_clause_range(0).end] else {
            return None;
        };
        let is_requested = verb.has_cue(Adopt)
            && owner.matches_phrase(&["my", "our", "the"])
            && (noun.has_cue(Portfolio)
                || noun.matches_phrase(&["file", "account", "export", "statement"]))
            && name.is_unknown()
            && self.get_clause_range(0).end + 1 >= self.tokens.len()
            && !self.has_quantity()
            && self.collect_scenarios().is_empty();
        let file =
            is_requested.then(|| context.find_portfolio_file(&name.raw.to_uppercase()))??;
        build_arguments(["portfolio", "use", &file])
    }

    /// Returns the word after the last "as" or "called".
    pub fn find_assigned_name(&self) -> Option<&str> {
        let index = self.tokens.iter().rposition(|word| word.has_cue(Named))?;
        self.tokens
            .get(index + 1)
            .filter(|token| !matches!(token.kind, TokenKind::Punctuation(_)))
            .map(|token| token.raw)
    }

    fn parse_save(&self) -> ParsedArguments {
        let save_index = self.find_cue(Save)?;
        let name = self.find_assigned_name()?;
        let is_allowed = |token: &Token| {
            token.raw == name
                || !matches!(token.kind, TokenKind::Quantity(_) | TokenKind::Period(_))
        };
        let name_index = self.tokens.iter().position(|token| token.raw == name)?;
        (save_index < name_index
            && self.tokens.iter().all(is_allowed)
            && !["a", "an", "well", "is", "news", "observed", "imposed"].contains(&name))
        .then_some(())?;
        build_arguments(["save", name])
    }

    fn parse_sources_question(&self) -> ParsedArguments {
        let figure = self
            .tokens
            .iter()
            .find(|token| token.as_quantity().is_some());
        let origin = self
            .find_cue(Origin)
            .map(|index| self.extract_range(self.get_clause_range(index)));
        let refers_to_loss = self.has_cue(Outcome)
            && !self.has_cue(Figures)
            && self.has_phrase(&["source", "sources"]);
        let is_requested = self.has_cue(Sources) && !refers_to_loss
            || origin.is_some_and(|clause| clause.has_cue(Figures) || clause.has_quantity());
        (is_requested
            && self.collect_variables().is_empty()
            && self.collect_scenarios().is_empty())
        .then_some(())?;
        build_arguments(
            ["sources"]
                .into_iter()
                .chain(figure.map(|figure| figure.raw)),
        )
    }

    fn parse_comparison(&self) -> ParsedArguments {
        let named_runs = self.collect_run_names();
        if self.has_cue(Compare)
            && (self.has_cue(Previous)
                || self.has_cue(Result)
                || self.has_cue(Last)
                || !named_runs.is_empty()
                || self.count_unknown_words() == 0)
            && !self.has_cue(OtherPortfolio)
        {
            let pair = match &named_runs[..] {
                [] => vec!["previous".to_owned(), "last".to_owned()],
                [only] => vec![only.clone(), "last".to_owned()],
                _ => named_runs,
            };
            return Some([vec!["compare".to_owned()], pair].concat());
        }
        None
    }

    fn parse_run_question(&self) -> ParsedArguments {
        let named_runs = self.collect_run_names();
        let run = self.resolve_run_name();
        let is_past = self.has_cue(Earlier)
            || self
                .tokens
                .iter()
                .any(|word| word.has_cue(Result) && word.text != "run")
                && self.has_cue(Show)
                && !self.has_cue(Run);
        let requests_run = self.has_cue(Again) && !self.has_cue(Show)
            || self.has_cue(Also) && !named_runs.is_empty()
            || self.has_cue(KeepPaths);
        if let Some(command) = self.parse_comparison() {
            return Some(command);
        }
        if let Some(event) = self
            .find_cue(Remove)
            .and_then(|index| {
                self.tokens[index + 1..]
                    .iter()
                    .find(|word| !word.has_cue(About))
            })
            .filter(|word| word.is_unknown() && word.raw.starts_with(char::is_uppercase))
        {
            return build_arguments(["why", &run, "--without", event.raw]);
        }
        let refers_to_run = named_runs.is_empty()
            || is_past
            || self.has_cue(Result) && !self.tokens[0].has_cue(Run);
        let refers_to_loss = self.has_any_cue(&[Outcome, Result])
            || self.mentions_portfolio()
            || self.has_any_cue(&DIRECTION_CUES)
                && self.count_unknown_words() <= MAX_UNKNOWN_WORDS_WITH_SUBJECT
                && self.has_phrase(&["we", "it", "i", "us", "that"])
            || self.count_unknown_words() <= MAX_UNKNOWN_WORDS;
        match () {
            () if requests_run || self.has_cue(ModelRun) => None,
            () if refers_to_run
                && refers_to_loss
                && (self.has_cue(Why)
                    || self.has_cue(Outcome) && self.has_any_cue(&[Origin, Causes])
                    || self.has_cue(Outcome)
                        && self.tokens.iter().any(|word| {
                            word.text.starts_with("driv") || word.text.starts_with("caus")
                        })) =>
            {
                build_arguments(["why", &run])
            }
            () if refers_to_run
                && self.has_cue(Risk)
                && (self.has_any_cue(&[Result, Outcome])
                    || self.has_phrase(&["it", "that", "this"])
                    || self.mentions_portfolio()
                    || self.count_unknown_words() <= MAX_UNKNOWN_WORDS) =>
            {
                build_arguments(["risk", &run])
            }
            () if !named_runs.is_empty() => self.parse_named_run_question(&named_runs, is_past),
            () if self.has_cue(Runs) => None,
            () if self.has_any_cue(&[Observe, Impose, Invert, OtherPortfolio, SamplePortfolio]) => {
                None
            }
            () if self.has_cue(Outcome)
                && (self.has_any_cue(&[Show, Earlier, Describe])
                    || self.count_unknown_words() == 0)
                && !self.has_phrase(&["if"]) =>
            {
                build_arguments(["show", &run])
            }
            () if self.has_cue(Result)
                && self.has_any_cue(&[Show, Earlier])
                && !self.has_any_cue(&[Scenarios, Variables, Agents])
                && self.tokens[0].text != "run" =>
            {
                build_arguments(["show", &run])
            }
            () if self
                .tokens
                .iter()
                .any(|word| word.has_cue(Focus) && word.text != "show")
                && self.has_any_cue(&[Chain, Describe, Focus])
                && self.tokens.len() <= MAX_FOCUS_QUESTION_TOKENS
                && !self.has_cue(Portfolio)
                && !self.has_any_cue(&[Scenarios, Variables, Agents, Models]) =>
            {
                self.parse_focus_question(&run)
            }
            () => None,
        }
    }

    /// Parses a question about the non-empty `named_runs`: a stored result, or a scenario's definition.
    fn parse_named_run_question(&self, named_runs: &[String], is_past: bool) -> ParsedArguments {
        let run = self.resolve_run_name();
        match () {
            () if is_past
                && !self.tokens.iter().any(|word| {
                    word.matches_phrase(&["if", "would", "replay", "through"])
                        && word.raw != "replay"
                }) =>
            {
                build_arguments(["show", &run])
            }
            () if self.collect_scenarios().is_empty() => build_arguments(["show", &run]),
            () if named_runs.len() == 1
                && self.has_cue(Result)
                && self.tokens[0].has_cue(Show)
                && !self.tokens[0].has_cue(Run)
                && self.has_phrase(&["run"])
                && !self.has_cue(Describe) =>
            {
                build_arguments(["show", &run])
            }
            () if named_runs.len() == 1
                && !self.has_any_cue(&[Outcome, Portfolio])
                && (self.has_cue(Describe)
                    || self.tokens[0].text == "show"
                        && self.has_cue(Scenario)
                        && !self.has_phrase(&["happen", "happens", "impact"])) =>
            {
                build_arguments(["scenarios", &run])
            }
            () => None,
        }
    }

    fn parse_focus_question(&self, run: &str) -> ParsedArguments {
        let is_holding = self.has_phrase(&["did", "analyse", "analyze", "focus", "zoom"]);
        (is_holding
            && (self.find_focus().is_some() || self.has_cue(Result) || self.has_phrase(&["we"])))
        .then_some(())?;
        build_arguments(
            ["show", run].into_iter().chain(
                self.find_focus()
                    .as_deref()
                    .into_iter()
                    .flat_map(|focus| ["--focus", focus]),
            ),
        )
    }

    fn parse_list_request(&self) -> ParsedArguments {
        let is_requested = self.has_any_cue(&[Show, Describe]) || self.count_unknown_words() == 0;
        let lists: [(Cue, &[&str]); 8] = [
            (Doctor, &["doctor"]),
            (Prune, &["prune"]),
            (Models, &["kg", "models"]),
            (Agents, &["agents"]),
            (Variables, &["variables"]),
            (Scenarios, &["scenarios"]),
            (Runs, &["runs"]),
            (Portfolio, &["portfolio"]),
        ];
        let is_listed = |cue: Cue| match cue {
            Doctor => self.has_cue(Doctor),
            Portfolio => {
                self.has_cue(Portfolio)
                    && is_requested
                    && self.count_unknown_words() <= MAX_UNKNOWN_WORDS_WITH_SUBJECT
                    && !self.has_any_cue(&[Again, Unsupported, Outcome])
                    && !self.has_any_cue(&DIRECTION_CUES)
                    && !self.has_phrase(&["if", "what if"])
            }
            _ => {
                self.has_cue(cue)
                    && (is_requested || self.count_unknown_words() <= MAX_UNKNOWN_WORDS)
            }
        };
        let requests_action = self.has_cue(Unsupported)
            || self.tokens[0].has_cue(Run) && !self.has_any_cue(&[Show, Doctor]);
        (self.collect_scenarios().is_empty() && !requests_action).then_some(())?;
        let (_, command) = lists.into_iter().find(|&(cue, _)| is_listed(cue))?;
        build_arguments(command.iter().copied())
    }
}
