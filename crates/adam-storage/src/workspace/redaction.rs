//! Removes secrets from the workspace's files for a backup without `--secrets`.
//!
//! A secret cannot be recognised from its value, so a settings file keeps only the values of
//! allowlisted settings and the template's comments.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use adam_core::limits;
use adam_import::files::read_text;
use adam_investigation::subject::redact_passwords;
use toml::de::{DeTable, DeValue};
use toml_parser::{Source, lexer::TokenKind};

use super::Config;

/// Extensions of the table and graph files that may accompany a profile.
const DATA_EXTENSIONS: [&str; 14] = [
    "csv", "tsv", "parquet", "xlsx", "xls", "ods", "json", "jsonl", "xml", "gz", "ttl", "dot",
    "gml", "bif",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRedaction {
    Unchanged,
    /// The text without its secrets.
    Rewritten(String),
    /// Omit everything under this path, which is the file's own or that of a hidden ancestor
    /// directory.
    Omitted(PathBuf),
}

/// Whether a backup may hold a setting, by its dotted key and its value.
type SettingFilter = fn(&[&str], &DeValue) -> bool;

/// Decides how to redact the file `name`, a path relative to the workspace directory `root`.
pub fn redact_file(root: &Path, name: &Path) -> FileRedaction {
    let get_file_name = |path: &Path| {
        let file_name = path.file_name().unwrap_or_default();
        file_name.to_string_lossy().to_lowercase()
    };
    // Such as `.env`, `.git` and an editor's swap file. Adam reads none of them.
    let hidden = name
        .ancestors()
        .filter(|path| get_file_name(path).starts_with('.'));
    if let Some(outermost) = hidden.last() {
        return FileRedaction::Omitted(outermost.to_owned());
    }
    let file_name = get_file_name(name);
    let extension = file_name.rsplit('.').next().unwrap_or_default();
    let omitted = FileRedaction::Omitted(name.to_owned());
    let is_public: SettingFilter = match name.iter().next().and_then(|part| part.to_str()) {
        Some("config.toml") => Config::is_public_setting,
        Some("profiles") if extension == "toml" => is_public_profile_setting,
        Some("profiles") if !DATA_EXTENSIONS.contains(&extension) => return omitted,
        Some("prompts") if file_name == "echo.toml" => return FileRedaction::Unchanged,
        // `secrets.toml`, and a copy of a settings file, such as `config.toml.bak`.
        _ if file_name.contains(".toml") => return omitted,
        _ => return FileRedaction::Unchanged,
    };
    // In a file that cannot be parsed, the secrets cannot be located.
    let Ok(text) = read_text(&root.join(name), limits::SETTINGS_BYTES) else {
        return omitted;
    };
    match redact_toml(&text, is_public) {
        Some(redacted) if redacted == text => FileRedaction::Unchanged,
        Some(redacted) => FileRedaction::Rewritten(redacted),
        None => omitted,
    }
}

fn is_public_profile_setting(key: &[&str], _value: &DeValue) -> bool {
    matches!(
        key,
        ["source" | "table" | "query" | "time"]
            | ["label" | "by" | "customer" | "weight" | "graph" | "target"]
            | ["metrics", _]
            | [
                "related",
                _,
                "source" | "table" | "query" | "time" | "metric" | "cost"
            ]
    )
}

struct TextEdit {
    span: Range<usize>,
    replacement: String,
}

/// Returns the redacted text, or `None` if `text` is not TOML.
fn redact_toml(text: &str, is_public: SettingFilter) -> Option<String> {
    let template = Config::build_template();
    let mut edits: Vec<TextEdit> = Source::new(text)
        .lex()
        .filter(|token| token.kind() == TokenKind::Comment)
        .map(|token| token.span().start()..token.span().end())
        .filter(|span| template.lines().all(|line| line != &text[span.clone()]))
        .map(|span| TextEdit {
            span,
            replacement: String::new(),
        })
        .collect();
    let document = DeTable::parse(text).ok()?;
    collect_edits(document.get_ref(), &[], is_public, &mut edits)?;
    edits.sort_by_key(|edit| edit.span.start);
    let mut redacted = String::new();
    let mut offset = 0;
    for edit in edits {
        // Skip a comment inside an array that was already replaced.
        if edit.span.start >= offset {
            redacted += &text[offset..edit.span.start];
            redacted += &edit.replacement;
            offset = edit.span.end;
        }
    }
    Some(redacted + &text[offset..])
}

/// Collects the edits for `table`. Returns `None` at an array of tables, which is never a valid
/// setting and has no single span to replace.
fn collect_edits(
    table: &DeTable,
    parent_key: &[&str],
    is_public: SettingFilter,
    edits: &mut Vec<TextEdit>,
) -> Option<()> {
    for (name, value) in table {
        let key = [parent_key, &[name.get_ref().as_ref()]].concat();
        let replacement = match value.get_ref() {
            DeValue::Table(inner) => {
                collect_edits(inner, &key, is_public, edits)?;
                continue;
            }
            DeValue::Array(items) if items.iter().any(|item| item.get_ref().is_table()) => {
                return None;
            }
            DeValue::String(text) if is_public(&key, value.get_ref()) => {
                let stripped = redact_passwords(text);
                match has_credentials(&stripped) {
                    true => toml::Value::from(""),
                    false if stripped == *text => continue,
                    false => stripped.into(),
                }
            }
            other if is_public(&key, other) => continue,
            DeValue::String(text) if text.is_empty() => continue,
            DeValue::Array(items) if items.is_empty() => continue,
            DeValue::Array(_) => toml::Value::Array(Vec::new()),
            _ => "".into(),
        };
        edits.push(TextEdit {
            span: value.span(),
            replacement: replacement.to_string(),
        });
    }
    Some(())
}

/// Whether `text` has a URL with `user:password@`, or a connection string's `password=`.
fn has_credentials(text: &str) -> bool {
    let has_login = |rest: &str| {
        rest.rsplit_once('@')
            .is_some_and(|(login, _)| login.contains(':'))
    };
    text.split("://").skip(1).any(has_login)
        || text.to_lowercase().replace(' ', "").contains("password=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_config_template() {
        let template = Config::build_template();
        assert_eq!(
            redact_toml(&template, Config::is_public_setting),
            Some(template)
        );
    }

    /// Fails if a new setting is missing from `Config::is_public_setting`.
    #[test]
    fn classifies_every_default_as_public_or_empty() {
        let default_config = include_str!("../../config.toml");
        let document = DeTable::parse(default_config).unwrap();
        let mut edits = Vec::new();
        collect_edits(
            document.get_ref(),
            &[],
            Config::is_public_setting,
            &mut edits,
        )
        .unwrap();
        assert_eq!(
            edits.first().map(|edit| &default_config[edit.span.clone()]),
            None
        );
    }

    #[test]
    fn retains_only_public_config_settings() {
        for (text, expected) in [
            (
                "[llm]\n# key = 'old'\nmodel = 'a#b' # old\n",
                "[llm]\n\nmodel = 'a#b' \n",
            ),
            (
                "llm = { api_key = 7, timeout = 9 }",
                "llm = { api_key = \"\", timeout = 9 }",
            ),
            (
                "[llm.headers]\nx-key = '''\ns'''",
                "[llm.headers]\nx-key = \"\"",
            ),
            ("llm.url = 'http://h/v1?key=s'", "llm.url = \"\""),
            ("llm.url = 'http://h:1/v1'", "llm.url = 'http://h:1/v1'"),
            ("container.registry = 'a:s@h'", "container.registry = \"\""),
            (
                "container.options = [ # s\n'--creds=a:s']",
                "container.options = []",
            ),
            (
                "agents.sources = { a = 'a.csv' }",
                "agents.sources = { a = 'a.csv' }",
            ),
            ("run.keep_paths = 5", "run.keep_paths = 5"),
        ] {
            assert_eq!(
                redact_toml(text, Config::is_public_setting).unwrap(),
                expected
            );
        }
        for text in ["key = 'unterminated", "[[llm]]\nkey = 's'"] {
            assert_eq!(redact_toml(text, Config::is_public_setting), None);
        }
    }

    #[test]
    fn removes_passwords_from_profile_sources() {
        for (source, expected) in [
            ("postgres://ann:s@db/x", "postgres://ann@db/x"),
            ("postgres:\\u002F/ann:s@db/x", "postgres://ann@db/x"),
            ("postgres://ann:s s@db/x", ""),
            ("mysql://ann:s@db/x", ""),
            ("host=db PASSWORD = s", ""),
        ] {
            assert_eq!(
                redact_toml(&format!("source = \"{source}\""), is_public_profile_setting),
                Some(format!("source = \"{expected}\""))
            );
        }
    }
}
