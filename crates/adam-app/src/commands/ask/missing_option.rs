//! Completes a `detect` or `investigate` command whose table, time column or metric is missing.

use adam_core::{error::Error, names::normalize_name};
use adam_investigation::{metric::Metric, subject::redact_passwords};

use super::response::{AskResponse, ask_question};
use crate::{
    commands::Command,
    context::CommandContext,
    services::incidents::subject::{MissingOption, find_missing_option},
};

/// The number of choices that a single digit can select.
const MAX_CHOICE_COUNT: usize = 9;

/// Completes a `detect` or `investigate` command in `words` with the options that `sentence`
/// implies. If an option is still missing, asks the user to choose a value.
pub(super) fn ask_for_missing_option(
    context: &CommandContext,
    words: &mut Vec<String>,
    sentence: &str,
) -> Result<Option<AskResponse>, Error> {
    let options = match Command::from_words(words) {
        Ok(Command::Detect(args)) => args.metric_options,
        Ok(Command::Investigate(args)) => args.metric_options,
        _ => return Ok(None),
    };
    let Some(MissingOption {
        option,
        question,
        choices,
    }) = find_missing_option(context, &options)?.filter(|missing| !missing.choices.is_empty())
    else {
        return Ok(None);
    };
    let choices = filter_choices(choices, sentence);
    if let [only] = &choices[..] {
        words.extend([option.to_owned(), only.clone()]);
        return ask_for_missing_option(context, words, sentence);
    }
    // The choices may be stored, so passwords are removed.
    let build_command = |choice: String| {
        let words = words.iter().map(|word| redact_passwords(word));
        words.chain([option.to_owned(), choice]).collect()
    };
    ask_question(
        &context.engine,
        question,
        choices
            .into_iter()
            .take(MAX_CHOICE_COUNT)
            .map(build_command)
            .collect(),
    )
    .map(Some)
}

/// Keeps only the choices that `sentence` mentions, unless it mentions none.
fn filter_choices(choices: Vec<String>, sentence: &str) -> Vec<String> {
    let words: Vec<String> = sentence.split_whitespace().map(normalize_name).collect();
    let is_mentioned = |name: &str| {
        let phrases = (1..=3).flat_map(|length| words.windows(length));
        phrases
            .into_iter()
            .any(|phrase| phrase.concat() == normalize_name(name))
    };
    let is_named = |choice: &&String| match choice.parse::<Metric>() {
        Ok(metric) => match metric.numerator.collect_columns()[..] {
            [] => ["count", "rows"].into_iter().any(is_mentioned),
            [column] => {
                is_mentioned(column)
                    || column
                        .split(['_', ' '])
                        .any(|part| part.len() > 3 && is_mentioned(part))
            }
            _ => ["revenue", "sales", "turnover"]
                .into_iter()
                .any(is_mentioned),
        },
        Err(_) => choice.rsplit('.').next().is_some_and(is_mentioned),
    };
    let mentioned = Vec::from_iter(choices.iter().filter(is_named).cloned());
    if mentioned.is_empty() {
        choices
    } else {
        mentioned
    }
}
