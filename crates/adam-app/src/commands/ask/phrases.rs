//! Recognizes the sentences that are handled before the intent parser.

use std::collections::BTreeMap;

use adam_core::{diagnostic::Diagnostic, names::normalize_name};
use adam_storage::workspace::parse_toml;

use crate::commands::Command;

/// Returns the unique choice whose last word, or the column name in that word, matches `reply`
/// (such as "the orders table").
pub(super) fn find_choice_by_name<'a>(
    choices: &'a [Vec<String>],
    reply: &str,
) -> Option<&'a Vec<String>> {
    let words = reply.split_whitespace().map(normalize_name);
    let name: String = words
        .filter(|word| !["the", "table", "please"].contains(&&**word))
        .collect();
    let matches_name = |words: &&Vec<String>| {
        let last = words.last().map_or("", String::as_str);
        name.starts_with(char::is_alphabetic)
            && last
                .split(['(', '.'])
                .chain([last])
                .any(|part| normalize_name(part) == name)
    };
    let mut matches = choices.iter().filter(matches_name);
    matches
        .next()
        .filter(|_| matches.next().is_none() && choices.len() > 1)
}

/// Returns the arguments of `sentence` if it is a command typed without the leading slash.
pub(super) fn parse_literal_command(sentence: &str) -> Option<Vec<String>> {
    let words = shlex::split(
        sentence
            .trim()
            .trim_start_matches("adam ")
            .trim_start_matches('/'),
    )?;
    let verb = words.first().filter(|verb| *verb != "ask")?;
    const COMMAND_ONLY_VERBS: &str = "kg data portfolio prune save agents proposals audit token model \
        redteam profile actions bundle merge backup restore";
    let is_sentence = |command| matches!(command, Command::Save(save) if ["it", "that", "this"].contains(&&*save.name));
    let is_command_only = COMMAND_ONLY_VERBS
        .split(' ')
        .any(|command_verb| command_verb == verb)
        && Command::from_words(&words).is_ok_and(|command| !is_sentence(command));
    (is_command_only
        || words.iter().any(|word| word.starts_with("--"))
            && Command::build_parser().find_subcommand(verb).is_some())
    .then_some(words)
}

/// Returns whether `sentence` names VaR with a horizon or a method, as in "1-day 95% VaR", and no
/// scenario.
pub(super) fn is_ordinary_var_request(sentence: &str) -> bool {
    const QUALIFIERS: [&str; 6] = [
        "day",
        "daily",
        "overnight",
        "ordinary",
        "parametric",
        "historical",
    ];
    let words: Vec<String> = sentence.split([' ', '-']).map(normalize_name).collect();
    let is_qualifier =
        |word: &String| QUALIFIERS.contains(&word.trim_start_matches(char::is_numeric));
    let is_scenario_keyword =
        |word: &String| ["if", "run", "under", "backtest"].contains(&word.as_str());
    let is_horizon = |phrase: &[String]| {
        let is_count = phrase[1].starts_with(char::is_numeric)
            || ["a", "one", "two", "ten"].contains(&phrase[1].as_str());
        ["over", "for"].contains(&phrase[0].as_str())
            && is_count
            && ["day", "week"].contains(&phrase[2].trim_end_matches('s'))
    };
    // At most a confidence level separates VaR from a qualifier before it or a horizon after it.
    let names_var = |index: usize| {
        let is_var =
            words[index] == "var" || words[index..].iter().take(3).eq(["value", "at", "risk"]);
        let name_length = if words[index] == "var" { 1 } else { 3 };
        let preceding_words = &words[index.saturating_sub(2)..index];
        let mut following_phrases = words.windows(3).skip(index + name_length).take(3);
        is_var && (preceding_words.iter().any(is_qualifier) || following_phrases.any(is_horizon))
    };
    (0..words.len()).any(names_var) && !words.iter().any(is_scenario_keyword)
}

/// Returns the glossary entry for a question such as "what is expected shortfall?". "What is the
/// VaR?" refers to a run, so it returns `None`.
pub(super) fn find_definition(sentence: &str) -> Result<Option<String>, Diagnostic> {
    let normalized = normalize_name(sentence);
    let stripped_terms = [
        "whatisan", "whatisa", "whatis", "whatsan", "whatsa", "whats", "whatdoes", "define",
        "explain",
    ]
    .into_iter()
    .filter_map(|prefix| normalized.strip_prefix(prefix));
    let terms: Vec<&str> = stripped_terms
        .map(|term| term.strip_suffix("mean").unwrap_or(term))
        .collect();
    if terms.is_empty() {
        return Ok(None);
    }
    let glossary: BTreeMap<String, String> = parse_toml(
        "glossary.toml",
        include_str!("../../../prompts/glossary.toml"),
    )?;
    Ok(glossary
        .into_iter()
        .find(|(spellings, _)| {
            spellings
                .split(',')
                .any(|spelling| terms.contains(&normalize_name(spelling).as_str()))
        })
        .map(|(_, definition)| definition))
}
