//! Requests to simulate: a named scenario, a what-if, or a change to the last run.

use adam_model::world::World;

use super::{
    Intent, ParseContext,
    lexicon::Cue,
    run_builder::RunBuilder,
    tokens::{Sentence, TokenKind},
};
use crate::{commands::run::RunArgs, what_if};

pub fn build_run_question(
    question: impl Into<String>,
    runs: impl IntoIterator<Item = RunArgs>,
) -> Intent {
    Intent::Question {
        question: question.into(),
        choices: runs.into_iter().map(|run| run.to_words()).collect(),
    }
}

/// Parses a request to simulate. Returns `None` if `sentence` is not one.
pub fn parse_run_request(mut sentence: Sentence, context: &dyn ParseContext) -> Option<Intent> {
    let world = context.get_world();
    sentence.remove_context_tokens(world);
    let mut options = match sentence.take_options(context) {
        Ok(options) => options,
        Err(question) => return Some(question),
    };
    if sentence.has_cue(Cue::ModelRun) && options.scenarios.is_empty() {
        options.scenarios.push(context.get_default_scenario());
    }
    let pairing = sentence.pair_moves(world);
    let has_moves = !pairing.pairs.is_empty();
    let has_scenario = !options.scenarios.is_empty();
    let opens_with = |words: &[&str]| {
        sentence
            .tokens
            .iter()
            .find(|token| {
                !token.has_cue(Cue::Yes) && !matches!(token.kind, TokenKind::Punctuation(_))
            })
            .is_some_and(|first| words.contains(&first.text.as_str()))
    };
    let is_addition = sentence.has_cue(Cue::Also)
        || opens_with(&["and", "plus", "&", "keep", "with"]) && !sentence.has_cue(Cue::Instead);
    let is_increment = sentence.has_increment(&pairing.pairs);
    let last = context.get_last_run();
    let is_in_last = |name: &str| {
        last.iter()
            .flat_map(|last| &last.scenario_options.what_if.shock)
            .any(|old| is_same_variable(&old.variable, name, world))
    };
    let is_revision = sentence.has_cue(Cue::Instead)
        || sentence.has_phrase(&["make", "meant", "keep"])
            && sentence
                .collect_variables()
                .iter()
                .any(|variable| is_in_last(variable.name));
    let keeps_scenario = match (has_scenario, has_moves) {
        (true, true) => false,
        (true, false) => {
            options.scenarios.len() == 1
                && sentence
                    .tokens
                    .iter()
                    .any(|word| word.has_cue(Cue::Also) && !word.text.ends_with("with"))
        }
        (false, true) => {
            is_increment
                || is_addition
                    && (pairing.pairs.len() == 1
                        || sentence.has_cue(Cue::Also) && !sentence.has_phrase(&["also"]))
                || is_revision
                    && pairing
                        .pairs
                        .iter()
                        .all(|pair| is_in_last(&pair.preferred.variable))
        }
        (false, false) => true,
    };
    let keeps_options =
        keeps_scenario || is_revision || opens_with(&["now", "what about", "how about"]);
    let mut run = last.clone().filter(|_| keeps_options).unwrap_or_default();
    if !keeps_scenario {
        run.scenario_options.scenarios.clear();
        run.scenario_options.what_if = Default::default();
        run.focus = None;
    }
    let mut builder = RunBuilder {
        sentence,
        world,
        run,
        is_follow_up: keeps_scenario && last.is_some(),
        ambiguity: None,
    };
    let has_options = builder.apply_options(&mut options);
    let outcome = builder.apply_moves(pairing, has_options, has_scenario, context);
    outcome.map_or_else(|question| question, |()| Some(builder.into_intent(context)))
}

pub fn is_same_variable(name: &str, other: &str, world: &World) -> bool {
    let resolve_key = |name: &str| {
        (!what_if::is_yield_curve_name(name, world)).then(|| world.lookup_variable(name))
    };
    resolve_key(name) == resolve_key(other)
}
