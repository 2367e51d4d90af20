//! The versions of a model. Its file in the workspace is the current version, and edits go to a
//! draft.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
};
use adam_import::files::expand_home;
use adam_render::Block;
use adam_storage::{
    store::{Store, StoreChange},
    workspace::{ResourceKind, SourceText, Workspace, hash_content},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    engine::{Caller, Engine},
    options::InputFile,
    store_keys,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ModelHistory {
    pub name: String,
    /// Numbered from 1, and never removed.
    pub versions: Vec<CausalModelVersion>,
    pub current: Option<u32>,
    pub draft: Option<u32>,
    /// The stored value when this was loaded, for compare-and-swap.
    #[serde(skip)]
    stored: Option<Box<Self>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CausalModelVersion {
    pub number: u32,
    pub parent: Option<u32>,
    pub hash: String,
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
    pub summary: String,
}

/// Returns the operating system's name for the user.
pub(crate) fn get_username() -> String {
    whoami::username().unwrap_or_else(|_| format!("user {}", rustix::process::geteuid().as_raw()))
}

/// Returns the version number in the name of `source`, or `None` for the current workspace file.
pub(crate) fn parse_source_version(source: &SourceText) -> Option<u32> {
    source.name.rsplit_once('@')?.1.parse().ok()
}

impl ModelHistory {
    pub fn get_version(&self, number: u32) -> Result<&CausalModelVersion, Diagnostic> {
        let version = self
            .versions
            .iter()
            .find(|version| version.number == number);
        version.ok_or_else(|| {
            Diagnostic::new(format!("{} has no version {number}", self.name))
                .with_hint("`kg history` lists them.")
        })
    }

    /// Returns the version that the next edit starts from: the draft, or else the current one.
    pub fn get_head_version(&self) -> Option<u32> {
        self.draft.or(self.current)
    }

    pub fn get_draft_version(&self) -> Result<u32, Diagnostic> {
        self.draft.ok_or_else(|| {
            Diagnostic::new(format!("{} has no draft", self.name))
                .with_hint("An edit such as `kg link` creates one.")
        })
    }
}

/// Loads the named model or file, or the configured world. `NAME@draft`, `NAME@current` and
/// `NAME@3` select versions. In the chat, a bare name selects the draft if there is one.
pub(crate) fn load_model_source(
    engine: &Engine,
    name: Option<&InputFile>,
) -> Result<SourceText, Error> {
    let full_name = resolve_model_name(&engine.workspace, name)?;
    let (name, version) = match full_name.rsplit_once('@') {
        _ if expand_home(&full_name).is_file() => (&*full_name, "current"),
        Some(name_and_version) => name_and_version,
        None if engine.caller == Caller::Chat && has_draft(&engine.store, &full_name)? => {
            (&*full_name, "draft")
        }
        None => (&*full_name, "current"),
    };
    if version.eq_ignore_ascii_case("current") {
        return Ok(engine.workspace.load_resource(ResourceKind::Worlds, name)?);
    }
    let history = load_model_history(engine, name)?;
    let number = match version.parse() {
        Ok(number) => number,
        Err(_) if version.eq_ignore_ascii_case("draft") => history.get_draft_version()?,
        Err(_) => {
            return Err(
                Diagnostic::new(format!("{} is not a version", quote_text(version)))
                    .with_hint("Write @draft, @current or a number.")
                    .into(),
            );
        }
    };
    load_version_source(&engine.workspace, &history, number)
}

pub(crate) fn resolve_model_name(
    workspace: &Workspace,
    name: Option<&InputFile>,
) -> Result<String, Diagnostic> {
    name.map_or_else(
        || Ok(workspace.load_config()?.run.world),
        |name| Ok(name.0.clone()),
    )
}

pub(crate) fn load_version_source(
    workspace: &Workspace,
    history: &ModelHistory,
    number: u32,
) -> Result<SourceText, Error> {
    let text = workspace.load_version(&history.get_version(number)?.hash)?;
    Ok(SourceText {
        name: format!("{}@{number}", history.name),
        text,
        directory: None,
    })
}

/// Loads a model's versions, which are empty if there is no such model. A workspace file that
/// is not yet a version is added as one, so that replacing it loses nothing.
pub(crate) fn load_model_history(engine: &Engine, name: &str) -> Result<ModelHistory, Error> {
    let stored: Option<ModelHistory> = engine
        .store
        .get(&store_keys::build_causal_model_key(name))?;
    let mut history = ModelHistory {
        stored: stored.clone().map(Box::new),
        ..stored.unwrap_or_default()
    };
    history.name = engine
        .workspace
        .find_canonical_name(ResourceKind::Worlds, name)
        .unwrap_or_else(|| name.to_owned());
    let Some(source) = engine
        .workspace
        .load_named_resource(ResourceKind::Worlds, name)
        .transpose()?
    else {
        history.current = None;
        return Ok(history);
    };
    let current_version = history
        .current
        .map(|number| history.get_version(number))
        .transpose()?;
    if current_version.is_none_or(|version| version.hash != hash_content(&source.text)) {
        let (author, summary) = if source.directory.is_none() {
            ("Adam", "As shipped")
        } else {
            ("its file", "As found in the workspace")
        };
        let parent = history.current;
        history.current = Some(add_version(
            &engine.workspace,
            &mut history,
            parent,
            &source.text,
            author,
            summary,
        )?);
    }
    Ok(history)
}

/// Loads the version history of the model `name`. Fails unless the model is stored in the
/// workspace.
pub(crate) fn load_editable_history(
    engine: &Engine,
    name: Option<&InputFile>,
) -> Result<ModelHistory, Error> {
    let qualified_name = resolve_model_name(&engine.workspace, name)?;
    let name = qualified_name
        .strip_suffix("@draft")
        .unwrap_or(&qualified_name);
    if engine
        .workspace
        .find_canonical_name(ResourceKind::Worlds, name)
        .is_none()
        && (expand_home(name).is_file() || name.contains('@'))
    {
        return Err(Diagnostic::new(format!(
            "{} is a file or a past version, and only a model in the workspace can change",
            quote_text(name)
        ))
        .with_hint("`kg import` or `kg restore` it first.")
        .into());
    }
    engine.workspace.load_resource(ResourceKind::Worlds, name)?;
    load_model_history(engine, name)
}

/// Stores `turtle` and appends it to `history`, which the caller saves. Returns its number.
pub(crate) fn add_version(
    workspace: &Workspace,
    history: &mut ModelHistory,
    parent: Option<u32>,
    turtle: &str,
    author: &str,
    summary: &str,
) -> Result<u32, Error> {
    let number = history.versions.len() as u32 + 1;
    let hash = workspace.store_version(turtle)?;
    history.versions.push(CausalModelVersion {
        number,
        parent,
        hash,
        author: author.to_owned(),
        created: Timestamp::now(),
        summary: summary.to_owned(),
    });
    Ok(number)
}

/// Fails if another process has changed the model since `history` was loaded.
pub(crate) fn save_model_history(store: &Store, history: &ModelHistory) -> Result<(), Error> {
    let key = store_keys::build_causal_model_key(&history.name);
    let changes = vec![
        StoreChange::require_value(&key, history.stored.as_deref())?,
        StoreChange::put_record(&key, history)?,
    ];
    let build_conflict_error = || {
        Error::Failed(
            Diagnostic::new(format!(
                "another process changed {} concurrently, so this change was not saved",
                history.name
            ))
            .with_hint("Try again."),
        )
    };
    store
        .commit_changes(changes)?
        .then_some(())
        .ok_or_else(build_conflict_error)
}

pub(crate) fn has_draft(store: &Store, name: &str) -> Result<bool, Error> {
    Ok(store
        .get(&store_keys::build_causal_model_key(name))?
        .is_some_and(|history| history.draft.is_some()))
}

/// Warns if `source` is a draft that `requested` did not name explicitly.
pub(crate) fn warn_implicit_draft(
    context: &CommandContext,
    requested: Option<&InputFile>,
    source: &SourceText,
) {
    if parse_source_version(source).is_some()
        && requested.is_none_or(|name| !name.0.contains('@'))
        && let Some((name, version)) = source.name.rsplit_once('@')
    {
        context.emit_notice(Block::new_warning(format!(
            "This uses your draft of {name}, version {version}. Scripts do not, until /kg \
             promote; /kg discard discards it."
        )));
    }
}
