//! Sentences that bundle a run, check that it is reproducible, or run every scenario.

use std::path::Path;

use super::{
    Intent, ParseContext,
    lexer::get_extension,
    lexicon::Cue::*,
    questions::{ParsedArguments, build_arguments},
    tokens::{Sentence, Token, TokenKind},
};

pub fn parse_batch_request(sentence: &Sentence, context: &dyn ParseContext) -> Option<Intent> {
    if sentence.has_quantity() || !sentence.collect_variables().is_empty() {
        return None;
    }
    let bundle = match sentence.collect_files()[..] {
        [] => None,
        [file] if get_extension(file) == "adam" => Some(file),
        _ => return sentence.parse_batch().map(Intent::Command),
    };
    let command = match (sentence.parse_replay(bundle), bundle) {
        (None, _) if !sentence.has_phrase(&["bundle"]) => sentence.parse_batch(),
        (None, Some(file)) => build_arguments(["bundle", &sentence.resolve_run_name(), file]),
        (None, None) if sentence.tokens[0].matches_phrase(&["bundle"]) => {
            let run = sentence.resolve_run_name();
            let last = context.get_last_run().filter(|_| run == "last");
            let scenario = last.and_then(|last| last.scenario_options.scenarios.into_iter().next());
            let stem = scenario
                .as_ref()
                .and_then(|file| Path::new(&file.0).file_stem()?.to_str());
            let stem = stem.unwrap_or(if run == "last" { "what-if" } else { &run });
            build_arguments(["bundle", &run, &format!("{stem}.adam")])
        }
        (replay, _) => replay,
    };
    command.map(Intent::Command)
}

impl Sentence<'_> {
    /// Parses a request to reproduce a stored run. "Replay 2008" (a scenario) and "replay it on the
    /// other book" (a new run) do not match.
    fn parse_replay(&self, bundle: Option<&str>) -> ParsedArguments {
        let has_reproduce_verb = self.has_phrase(&["reproduce", "reproducible", "replicate"]);
        if let Some(file) = bundle {
            let is_requested = has_reproduce_verb
                || self.has_phrase(&["replay"])
                || self.has_cue(Check)
                || self.tokens[0].matches_phrase(&["run", "rerun"]);
            return is_requested.then(|| build_arguments(["replay", file]))?;
        }
        let refers_to_run = match self.collect_scenarios()[..] {
            [] => {
                self.has_phrase(&["it", "that", "this"])
                    || self.has_any_cue(&[Result, Last, Previous])
                    || !self.collect_run_names().is_empty()
            }
            _ => has_reproduce_verb && self.has_cue(Result),
        };
        let is_changed = self.has_any_cue(&[
            Portfolio,
            OtherPortfolio,
            SamplePortfolio,
            Seed,
            Observe,
            Impose,
            Invert,
            KeepPaths,
            Unsupported,
        ]) || self.count_unknown_words()
            > usize::from(has_reproduce_verb) + self.collect_run_names().len();
        ((has_reproduce_verb || self.has_phrase(&["replay"])) && refers_to_run && !is_changed)
            .then(|| build_arguments(["replay", &self.resolve_run_name()]))?
    }

    fn parse_batch(&self) -> ParsedArguments {
        let verb_index = self.tokens.iter().position(|word| {
            word.text.ends_with("run")
                || word.matches_phrase(&["stress", "stress test", "simulate", "batch"])
        })?;
        let quantifier_index = self
            .tokens
            .iter()
            .position(|word| word.matches_phrase(&["all", "every", "each"]))?;
        let is_portfolio_path =
            |word: &&Token| word.kind == TokenKind::File || word.raw.contains('/');
        let mut portfolios: Vec<&str> = self
            .tokens
            .iter()
            .filter(is_portfolio_path)
            .map(|word| word.raw)
            .collect();
        portfolios.dedup();
        portfolios.extend(self.has_cue(SamplePortfolio).then_some("sample"));
        let rest = Self {
            tokens: self
                .tokens
                .iter()
                .filter(|word| !is_portfolio_path(word))
                .cloned()
                .collect(),
        };
        let is_requested = verb_index < quantifier_index
            && self.tokens[quantifier_index..]
                .iter()
                .any(|word| word.matches_phrase(&["scenario", "scenarios"]))
            && rest.collect_scenarios().is_empty()
            && rest.count_unknown_words() <= usize::from(self.has_phrase(&["batch"]))
            && !rest.has_any_cue(&[Show, Export, OtherPortfolio]);
        let option = (!portfolios.is_empty()).then_some("--portfolio");
        is_requested
            .then(|| build_arguments(["batch"].into_iter().chain(option).chain(portfolios)))?
    }
}
