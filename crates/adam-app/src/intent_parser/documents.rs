//! Sentences that ask for a file: a report, a workbook or the conversation.

use super::{
    Intent,
    lexer::get_extension,
    lexicon::Cue::*,
    questions::{ParsedArguments, build_arguments, to_graph_name},
    tokens::{Sentence, Token},
};

/// A request for a file with more unknown words is left unparsed; a heuristic.
const MAX_UNKNOWN_WORDS: usize = 4;

pub fn parse_document_request(sentence: &Sentence) -> Option<Intent> {
    let files = sentence.collect_files();
    let report_file = files
        .iter()
        .copied()
        .find(|file| ["html", "htm", "md", "pdf"].contains(&get_extension(file).as_str()));
    let table_format = [(Excel, "xlsx"), (Csv, "csv"), (Parquet, "parquet")]
        .into_iter()
        .find(|&(cue, _)| sentence.has_cue(cue));
    let is_write_up = |word: &Token| word.has_cue(Report) && word.text.ends_with("up");
    // "Report the loss" asks for no file, and "save it as report" names a scenario.
    let is_report = sentence.tokens.windows(2).any(|pair| {
        let is_noun =
            pair[1].has_cue(Report) && !pair[1].matches_phrase(&["reported", "reporting"]);
        !pair[0].has_cue(Named) && (is_noun || pair[1].matches_phrase(&["risk report"]))
    });
    let has_write_up = sentence.tokens.iter().any(is_write_up);
    let is_document = is_report
        || has_write_up
        || report_file.is_some()
        || sentence.has_any_cue(&[Conversation, Html, Markdown]);
    let is_requested = sentence.has_any_cue(&[Export, Produce]) && !sentence.has_cue(Draft)
        || has_write_up
        || sentence.tokens[0].has_cue(Report) && report_file.is_some();
    if !is_requested || !(is_document || table_format.is_some() && files.is_empty()) {
        return None;
    }
    // If the sentence also requests a new run, a report on the last run could be mistaken for a
    // report on that one.
    let requests_run = sentence.tokens[0].matches_phrase(&[
        "run",
        "rerun",
        "simulate",
        "stress",
        "stress test",
        "replay",
    ]) || sentence.has_phrase(&["if", "what if"])
        || sentence.has_quantity();
    if requests_run || !sentence.collect_variables().is_empty() && is_document {
        return report_file.map(|_| {
            Intent::Unrecognized(Some(
                "A report needs a stored run, so run the scenario first.".to_owned(),
            ))
        });
    }
    match (table_format, &files[..]) {
        _ if sentence.has_cue(Unsupported)
            || sentence.count_unknown_words() > MAX_UNKNOWN_WORDS =>
        {
            None
        }
        (Some((_, format)), []) if !sentence.has_cue(Conversation) => {
            sentence.build_export_command(format)
        }
        (None, []) => sentence.build_report_command(None),
        (None, [_]) if report_file.is_some() => sentence.build_report_command(report_file),
        _ => None,
    }
    .map(Intent::Command)
}

impl Sentence<'_> {
    /// Builds an `export` command. `file` is a path or just a format name.
    pub fn build_export_command(&self, file: &str) -> ParsedArguments {
        let has_mention = |text: &str| {
            self.tokens
                .iter()
                .any(|word| word.is_word() && word.text.contains(text))
        };
        let parts = [
            ("path", "paths"),
            ("position", "positions"),
            ("holding", "positions"),
            ("event", "events"),
        ];
        let dataset = parts.into_iter().find(|(word, _)| has_mention(word));
        let variables = self.collect_variables();
        let options = dataset
            .map(|(_, dataset)| ["--what", dataset])
            .into_iter()
            .chain(
                variables
                    .iter()
                    .map(|variable| ["--variable", to_graph_name(variable.name)]),
            );
        build_arguments(
            ["export", &self.resolve_run_name(), file]
                .into_iter()
                .chain(options.flatten()),
        )
    }

    fn build_report_command(&self, file: Option<&str>) -> ParsedArguments {
        let format = if self.has_cue(Markdown) || self.has_cue(Conversation) && !self.has_cue(Html)
        {
            "md"
        } else {
            "html"
        };
        let is_name = |name: &&str| {
            let token = self.tokens.iter().rfind(|word| word.raw == *name);
            token.is_some_and(|word| {
                word.is_word()
                    && !word.has_any_cue(&[Markdown, Html, Filler])
                    && !word.matches_phrase(&["a", "an", "the", "well", "is", "text", "pdf"])
            })
        };
        let named_file = self
            .find_assigned_name()
            .filter(is_name)
            .map(|name| format!("{name}.{format}"));
        let file = file
            .or(named_file.as_deref())
            .or((format == "md").then_some(format));
        build_arguments(
            ["report"]
                .into_iter()
                .chain(self.collect_report_subjects().iter().map(String::as_str))
                .chain(file),
        )
    }

    /// Returns the subjects of the report. An empty list selects the newest result.
    fn collect_report_subjects(&self) -> Vec<String> {
        let is_id = |word: &&Token| {
            word.raw
                .strip_prefix(['i', 'r'])
                .is_some_and(|number| number.parse::<u64>().is_ok())
        };
        let named_runs = self.collect_run_names();
        let subject = match self.tokens.iter().find(is_id) {
            Some(id) => id.raw.to_owned(),
            None if self.has_cue(Conversation) => "conversation".to_owned(),
            None if self.has_cue(Investigation) => "investigation".to_owned(),
            None if self.has_cue(RedTeam) => "redteam".to_owned(),
            None if named_runs.len() > 1 => return named_runs,
            None if self.has_cue(Compare)
                || self.has_phrase(&[
                    "last two",
                    "two runs",
                    "both runs",
                    "those two",
                    "these two",
                ]) =>
            {
                let first = named_runs
                    .into_iter()
                    .next()
                    .unwrap_or("previous".to_owned());
                return vec![first, "last".to_owned()];
            }
            None if !named_runs.is_empty() || self.has_any_cue(&[Result, Last, Previous]) => {
                self.resolve_run_name()
            }
            None => return Vec::new(),
        };
        vec![subject]
    }
}
