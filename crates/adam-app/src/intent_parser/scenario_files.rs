//! Sentences that identify a scenario file by words from its name, such as "run the severely
//! adverse scenario".

use std::path::Path;

use adam_core::names::normalize_name;
use adam_model::scenario::derive_international_file_name;

use super::{
    Cue, Intent, MAX_CHOICES, ParseContext, lexicon::Lexicon, run_request, tokens::Sentence,
};
use crate::{
    commands::{Command, run::RunArgs},
    options::InputFile,
};

/// Parses a request to run a scenario file. A matched file is offered for confirmation, never run
/// directly.
pub fn parse_scenario_file_request(
    text: &str,
    lexicon: &Lexicon,
    context: &dyn ParseContext,
) -> Option<Intent> {
    let raw_words: Vec<&str> = text.split_whitespace().collect();
    let find_keyword = |keywords: &[&str]| {
        raw_words
            .iter()
            .position(|word| keywords.contains(&&*normalize_name(word)))
    };
    let end = find_keyword(&["scenario"])
        .or(find_keyword(&["baseline", "adverse"]).map(|index| index + 1))?;
    let start = raw_words[..end]
        .iter()
        .rposition(|word| normalize_name(word) == "the")?
        + 1;
    let tokenize = |text| Sentence::new(text, lexicon, context.get_world(), false);
    let sentence = tokenize(text);
    let phrase = raw_words[start..end].join(" ");
    let has_run_verb = raw_words[..start]
        .iter()
        .any(|word| ["run", "rerun", "simulate"].contains(&normalize_name(word).as_str()));
    (has_run_verb
        && start < end
        && sentence.collect_scenarios().is_empty()
        && sentence.collect_files().is_empty()
        && !sentence.is_negated())
    .then_some(())?;

    let keys = build_search_keys(&raw_words[start..end]);
    let mut files = context.list_scenario_files();
    files.retain(|file| {
        let name = normalize_name(
            &Path::new(file)
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        keys.iter().all(|key| name.contains(key))
    });
    if files.is_empty() {
        // Without this error, the last run would be repeated instead.
        let is_unknown_name =
            sentence.has_cue(Cue::Again) && tokenize(&phrase).count_unknown_words() > 0;
        let message = format!(
            "There is no scenario called \"{phrase}\". Name its file, or say \"list scenarios\"."
        );
        return is_unknown_name.then_some(Intent::Unrecognized(Some(message)));
    }

    // Parses the rest of the sentence with a known scenario substituted for the phrase.
    let substituted = [
        &raw_words[..start],
        &[context.get_scenarios().first()?.name.as_str()],
        &raw_words[end..],
    ]
    .concat()
    .join(" ");
    let command = match run_request::parse_run_request(tokenize(&substituted), context)? {
        Intent::Command(words) => Command::from_words(&words).ok()?,
        Intent::Question { choices, .. } => Command::from_words(choices.first()?).ok()?,
        other => return Some(other),
    };
    let Command::Run(template) = command else {
        return None;
    };
    let build_run = |files: &[String]| {
        let mut run: RunArgs = (*template).clone();
        run.scenario_options.scenarios = files.iter().cloned().map(InputFile).collect();
        run
    };
    let is_pair = matches!(&files[..], [domestic, foreign] if derive_international_file_name(domestic).as_ref() == Some(foreign));
    let runs = is_pair
        .then_some(&files[..])
        .into_iter()
        .chain(files.chunks(1).take(MAX_CHOICES - 1));
    Some(run_request::build_run_question(
        "Is this what you mean?",
        runs.map(build_run),
    ))
}

/// Returns the substrings that a matching name must contain. "Fed" maps to "supervisory", the
/// Federal Reserve's term for its scenarios.
pub fn build_search_keys(words: &[&str]) -> Vec<String> {
    let key = |word: &&str| match normalize_name(word) {
        word if word == "fed" || word == "feds" => "supervisory".to_owned(),
        word => word,
    };
    words.iter().map(key).collect()
}
