//! Sentences that identify a stored run by words from its name, such as "compare it with the
//! severely adverse run".

use adam_core::names::normalize_name;

use super::{
    Cue, Intent, ParseContext, RunDescription, lexicon::Lexicon, parse_tokens,
    scenario_files::build_search_keys, sentence_words::SentenceWords, tokens::Sentence,
};

/// Substituted for the run while the sentence is parsed, because an all-digit ID would parse as a
/// quantity.
const PLACEHOLDER_RUN_ID: &str = "fade0fade";
/// A longer phrase is not treated as a run's name; a heuristic.
const MAX_NAME_WORDS: usize = 5;
/// Requests that take a run's name even without a noun such as "run".
const BARE_NAME_CUES: [Cue; 2] = [Cue::Report, Cue::Compare];
/// Requests for which an unknown run name is an error.
const STRICT_NAME_CUES: [Cue; 5] = [Cue::Report, Cue::Compare, Cue::Why, Cue::Export, Cue::Hedge];

pub fn parse_run_reference(
    sentence_words: &SentenceWords,
    lexicon: &Lexicon,
    context: &dyn ParseContext,
) -> Option<Intent> {
    const REQUEST_CUES: [Cue; 7] = [
        Cue::Report,
        Cue::Compare,
        Cue::Why,
        Cue::Export,
        Cue::Hedge,
        Cue::Risk,
        Cue::Show,
    ];
    let tokenize = |text| Sentence::new(text, lexicon, context.get_world(), false);
    let is_noun =
        |word: &String| ["run", "result", "results", "scenario", "one"].contains(&&**word);
    let noun_index = sentence_words
        .lowercase
        .iter()
        .rposition(is_noun)
        .filter(|&index| index > 1);
    let end = noun_index.unwrap_or(sentence_words.lowercase.len());
    let start = 1 + sentence_words.lowercase[..end]
        .iter()
        .rposition(|word| ["the", "my", "our"].contains(&&**word))?;
    let phrase = sentence_words.raw[start..end].join(" ");
    let prefix = sentence_words.raw[..start].join(" ");
    let name_tokens = tokenize(&phrase);
    let prefix_tokens = tokenize(&prefix);
    let has_run_noun = noun_index.is_some_and(|index| sentence_words.lowercase[index] == "run");
    let is_name = (1..=MAX_NAME_WORDS).contains(&(end - start))
        && name_tokens.collect_scenarios().is_empty()
        && !name_tokens.has_any_cue(&[Cue::Last, Cue::Previous, Cue::Compare])
        && (name_tokens.count_unknown_words() > 0
            || has_run_noun && !name_tokens.collect_variables().is_empty());
    // Without the noun, "why did the fidelity fund fall?" is about a holding.
    let is_requested = prefix_tokens.has_any_cue(if noun_index.is_some() {
        &REQUEST_CUES
    } else {
        &BARE_NAME_CUES
    });
    (is_name && is_requested && !sentence_words.has_keyword("if")).then_some(())?;

    let keys = build_search_keys(&sentence_words.raw[start..end]);
    let is_match = |run: &RunDescription| {
        keys.iter()
            .all(|key| normalize_name(&run.search_text).contains(key))
    };
    let Some(RunDescription { id, .. }) = context.list_recent_runs().into_iter().find(is_match)
    else {
        let message = format!("There is no run called \"{phrase}\"; \"list runs\" shows them.");
        // Without this error, the last run would be used instead.
        let refers_to_run = has_run_noun && prefix_tokens.has_any_cue(&STRICT_NAME_CUES)
            || prefix_tokens.has_cue(Cue::Compare)
                && noun_index.is_none()
                && sentence_words.has_keyword("with");
        return refers_to_run.then_some(Intent::Unrecognized(Some(message)));
    };
    let rest = sentence_words
        .raw
        .get(end + 1..)
        .unwrap_or_default()
        .join(" ");
    let text = format!("{prefix} {PLACEHOLDER_RUN_ID} run {rest}");
    let Intent::Command(words) = parse_tokens(tokenize(&text), context) else {
        return None;
    };
    let substitute_id = |word: String| word.replace(PLACEHOLDER_RUN_ID, &id);
    Some(Intent::Command(
        words.into_iter().map(substitute_id).collect(),
    ))
}
