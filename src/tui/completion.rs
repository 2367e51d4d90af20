//! Input completion. For a slash command, the clap command table determines the kind of candidate.

use std::fs;

use adam_core::names::normalize_name;
use adam_import::files::expand_home;
use clap::{Arg, Command, builder::PossibleValue};

use super::slash;

/// Names available for completion, each with a description. They are loaded in the background.
#[derive(Clone, Debug, Default)]
pub struct CompletionData {
    /// The status-line text that says where messages and results are sent.
    pub destination: Option<String>,
    pub scenarios: Vec<CompletionCandidate>,
    pub variables: Vec<CompletionCandidate>,
    pub worlds: Vec<CompletionCandidate>,
    pub runs: Vec<CompletionCandidate>,
    pub agents: Vec<CompletionCandidate>,
    pub proposals: Vec<CompletionCandidate>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompletionCandidate {
    pub text: String,
    pub detail: String,
}

impl CompletionCandidate {
    pub fn new(text: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            detail: detail.into(),
        }
    }
}

#[derive(Debug)]
pub struct CompletionMenu {
    pub candidates: Vec<CompletionCandidate>,
    pub selected: usize,
    /// Whether the user has moved the selection, after which Enter accepts it.
    pub is_user_selected: bool,
    /// How many characters before the cursor a candidate replaces.
    pub replace_length: usize,
}

impl CompletionMenu {
    /// Builds the menu for the last word of `input`, or `None` if there are no candidates.
    pub fn from_input(input: &str, completion_data: &CompletionData) -> Option<Self> {
        let start = find_word_start(input);
        let raw = &input[start..];
        let word = ["", "\"", "'"]
            .iter()
            .find_map(|closing| shlex::split(&format!("{raw}{closing}")))?
            .pop()
            .unwrap_or_default();
        let candidates = match input.strip_prefix('/') {
            Some(_) if start == 0 => {
                complete_commands(&slash::build_command_table(), &word[1..], "/")
            }
            Some(_) => {
                complete_arguments(&shlex::split(&input[1..start])?, &word, completion_data)?
            }
            None if word.is_empty() => return None,
            None => [
                complete_names(&completion_data.scenarios, &word),
                complete_names(&completion_data.variables, &word),
                complete_files(&word, &[]),
            ]
            .concat(),
        };
        (!candidates.is_empty()).then(|| Self {
            candidates,
            selected: 0,
            is_user_selected: false,
            replace_length: raw.chars().count(),
        })
    }

    pub fn move_selection(&mut self, delta: isize) {
        self.selected =
            (self.selected as isize + delta).rem_euclid(self.candidates.len() as isize) as usize;
        self.is_user_selected = true;
    }

    /// Returns the selected candidate, shell-escaped, with a trailing space unless it is a
    /// directory.
    pub fn format_insertion(&self) -> String {
        let text = &self.candidates[self.selected].text;
        let escaped: String = text
            .chars()
            .flat_map(|c| " \"'\\#".contains(c).then_some('\\').into_iter().chain([c]))
            .collect();
        if text.ends_with('/') {
            escaped
        } else {
            escaped + " "
        }
    }
}

/// Returns the byte offset of the last word, respecting quotes and backslashes.
fn find_word_start(input: &str) -> usize {
    let mut start = 0;
    let mut quote = None;
    let mut escaped = false;
    for (index, c) in input.char_indices() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' | '\'' if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() && index == start => quote = Some(c),
            ' ' | '\n' if quote.is_none() => start = index + 1,
            _ => {}
        }
    }
    start
}

fn complete_commands(parent: &Command, word: &str, prefix: &str) -> Vec<CompletionCandidate> {
    let build_candidate = |command: &Command| CompletionCandidate {
        text: format!("{prefix}{}", command.get_name()),
        detail: command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default(),
    };
    parent
        .get_subcommands()
        .filter(|command| command.get_name().starts_with(word))
        .map(build_candidate)
        .collect()
}

fn complete_arguments(
    previous_words: &[String],
    word: &str,
    completion_data: &CompletionData,
) -> Option<Vec<CompletionCandidate>> {
    let table = slash::build_command_table();
    if let Some((_, names)) = previous_words
        .split_first()
        .filter(|(verb, _)| *verb == "help")
    {
        let parent = names
            .iter()
            .try_fold(&table, |parent, name| parent.find_subcommand(name))?;
        return Some(complete_commands(parent, word, ""));
    }
    let mut command = &table;
    let mut positionals = 0;
    let mut pending_option = None;
    for previous_word in previous_words {
        if pending_option.take().is_some() {
        } else if let Some(subcommand) = command.find_subcommand(previous_word) {
            command = subcommand;
        } else if let Some(long) = previous_word.strip_prefix("--") {
            let is_named = |arg: &&Arg| {
                arg.get_long_and_visible_aliases()
                    .is_some_and(|names| names.contains(&long))
            };
            pending_option = command
                .get_arguments()
                .find(is_named)
                .filter(|arg| arg.get_action().takes_values());
        } else {
            positionals += 1;
        }
    }
    let positional = command
        .get_positionals()
        .nth(positionals)
        .filter(|_| !word.starts_with('-'));
    let repeated = command
        .get_positionals()
        .last()
        .filter(|arg| matches!(arg.get_action(), clap::ArgAction::Append));
    let repeated = repeated.filter(|_| !word.is_empty() && !word.starts_with('-'));
    match pending_option.or(positional).or(repeated) {
        Some(arg) => Some(complete_values(arg, word, completion_data)),
        None if command.get_name() == table.get_name() => None,
        None if command.has_subcommands() => Some(complete_commands(command, word, "")),
        None => Some(complete_options(command, word)),
    }
}

fn complete_options(command: &Command, word: &str) -> Vec<CompletionCandidate> {
    let build_candidate = |arg: &Arg| {
        Some(CompletionCandidate {
            text: format!("--{}", arg.get_long()?),
            detail: arg.get_help()?.to_string(),
        })
    };
    let options = command.get_arguments().filter_map(build_candidate);
    options
        .filter(|option| option.text.starts_with(word))
        .collect()
}

fn complete_values(
    arg: &Arg,
    word: &str,
    completion_data: &CompletionData,
) -> Vec<CompletionCandidate> {
    match arg
        .get_value_names()
        .and_then(<[_]>::first)
        .map_or("", |name| name.as_str())
    {
        "SCENARIO" => [
            complete_names(&completion_data.scenarios, word),
            complete_files(
                word,
                &["yaml", "yml", "csv", "tsv", "xlsx", "xls", "parquet", "gz"],
            ),
        ]
        .concat(),
        "AGENT" => complete_names(&completion_data.agents, word),
        "PROPOSAL" | "ID" => complete_names(&completion_data.proposals, word),
        "WORLD" => [
            complete_names(&completion_data.worlds, word),
            complete_files(word, &["ttl"]),
        ]
        .concat(),
        "MODEL" => [
            complete_names(&completion_data.worlds, word),
            complete_files(word, &[]),
        ]
        .concat(),
        "VARIABLE" | "CAUSE" | "EFFECT" => complete_names(&completion_data.variables, word),
        "RUN" => [
            complete_names(&[CompletionCandidate::new("last", "The newest run")], word),
            complete_names(&completion_data.runs, word),
        ]
        .concat(),
        "FILE" => complete_files(word, &[]),
        _ => {
            let describe_choice = |choice: &PossibleValue| {
                let help = choice.get_help().map(ToString::to_string);
                CompletionCandidate::new(choice.get_name(), help.unwrap_or_default())
            };
            complete_names(
                &Vec::from_iter(arg.get_possible_values().iter().map(describe_choice)),
                word,
            )
        }
    }
}

/// Returns the names that start with `word`, or else those whose name or description contains it.
fn complete_names(names: &[CompletionCandidate], word: &str) -> Vec<CompletionCandidate> {
    let normalized = normalize_name(word);
    let filter_names = |matches: &dyn Fn(&str, &str) -> bool| -> Vec<CompletionCandidate> {
        names
            .iter()
            .filter(|name| matches(&name.text, &name.detail))
            .cloned()
            .collect()
    };
    match filter_names(&|name, _| normalize_name(name).starts_with(&normalized)) {
        _ if word.contains('/') || (normalized.is_empty() && !word.is_empty()) => Vec::new(),
        candidates if candidates.is_empty() => filter_names(&|name, detail| {
            normalize_name(name).contains(&normalized)
                || normalize_name(detail).contains(&normalized)
        }),
        candidates => candidates,
    }
}

/// Returns directories, and files with one of `extensions` (all files if it is empty).
fn complete_files(word: &str, extensions: &[&str]) -> Vec<CompletionCandidate> {
    /// Bounds key-press latency in very large directories.
    const MAX_DIRECTORY_ENTRIES: usize = 20_000;
    let (directory, prefix) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    let entries = fs::read_dir(expand_home(if directory.is_empty() {
        "."
    } else {
        directory
    }))
    .into_iter()
    .flatten()
    .flatten();
    let build_candidate = |entry: fs::DirEntry| {
        let name = entry
            .file_name()
            .into_string()
            .ok()
            .filter(|name| name.starts_with(prefix) && !name.contains(char::is_control))?;
        let is_directory = entry
            .file_type()
            .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
        let has_extension = extensions.is_empty()
            || name.rsplit_once('.').is_some_and(|(_, extension)| {
                extensions.contains(&normalize_name(extension).as_str())
            });
        let is_visible =
            (is_directory || has_extension) && (!name.starts_with('.') || !prefix.is_empty());
        is_visible.then(|| CompletionCandidate {
            text: format!("{directory}{name}{}", if is_directory { "/" } else { "" }),
            detail: String::new(),
        })
    };
    let mut candidates: Vec<CompletionCandidate> = entries
        .take(MAX_DIRECTORY_ENTRIES)
        .filter_map(build_candidate)
        .collect();
    candidates.sort_by(|a, b| a.text.cmp(&b.text));
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_candidates(input: &str) -> Vec<String> {
        let completion_data = CompletionData {
            scenarios: vec![CompletionCandidate::new("pandemic", "")],
            variables: vec![
                CompletionCandidate::new("WTI_Oil_Price", "oil price"),
                CompletionCandidate::new("VIX_Index", "VIX"),
            ],
            runs: vec![CompletionCandidate::new("a123456789", "Pandemic")],
            ..CompletionData::default()
        };
        CompletionMenu::from_input(input, &completion_data)
            .map(|menu| menu.candidates)
            .unwrap_or_default()
            .into_iter()
            .map(|candidate| candidate.text)
            .collect()
    }

    #[test]
    fn completes_from_command_table() {
        assert_eq!(collect_candidates("/ru"), ["/run", "/runs"]);
        assert_eq!(collect_candidates("/run pan"), ["pandemic"]);
        assert_eq!(
            collect_candidates("/run pandemic --p"),
            ["--portfolio", "--paths"]
        );
        assert_eq!(
            collect_candidates("/run pandemic --seed 3 --focus oil"),
            ["WTI_Oil_Price"]
        );
        assert_eq!(collect_candidates("/show a1"), ["a123456789"]);
        assert_eq!(
            collect_candidates("/export last x.csv --what p"),
            ["paths", "positions"]
        );
        assert_eq!(collect_candidates("/portfolio u"), ["use"]);
        assert_eq!(collect_candidates("/help portf"), ["portfolio"]);
        assert_eq!(collect_candidates("/help portfolio u"), ["use"]);
        assert_eq!(collect_candidates("what's up with vi"), ["VIX_Index"]);
    }

    #[test]
    fn escapes_spaces_in_completed_file_name() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("日本 book.csv"), "").unwrap();
        let input = format!("/portfolio use {}/日本\\ b", directory.path().display());
        let inserted = CompletionMenu::from_input(&input, &CompletionData::default())
            .unwrap()
            .format_insertion();
        assert_eq!(
            shlex::split(&inserted).unwrap(),
            [format!("{}/日本 book.csv", directory.path().display())]
        );
    }
}
