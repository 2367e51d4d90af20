//! Authorizes the commands of a language model or another assistant.

use std::path::Path;

use adam_core::diagnostic::{Diagnostic, quote_text};
use adam_import::files::expand_home;
use adam_storage::workspace::{ResourceKind, Workspace};

use super::CommandEffect;
use crate::{
    commands::Command, engine::Engine, options::InputFile, services::allowlist::PathAllowlist,
};

/// Like [`authorize_command`], but also rejects changes, since no user is present to
/// confirm them.
pub fn authorize_unattended_command(
    engine: &Engine,
    words: &[String],
    allowlist: &PathAllowlist,
) -> Result<Command, Diagnostic> {
    let command = authorize_command(&engine.workspace, words, allowlist)?;
    match command.as_args().get_effect() < CommandEffect::Change {
        true => Ok(command),
        false => Err(Diagnostic::new(
            "that would write a file, which only the user can ask for",
        )),
    }
}

/// Parses `words`, and fails if the command approves anything or reads a file that is neither
/// in `allowlist` nor a workspace resource. The caller must reject or confirm a command that
/// makes a change.
pub(crate) fn authorize_command(
    workspace: &Workspace,
    words: &[String],
    allowlist: &PathAllowlist,
) -> Result<Command, Diagnostic> {
    let command = Command::from_words(words)?;
    if command.as_args().get_effect() == CommandEffect::Approve {
        return Err(Diagnostic::new("only a person can approve"));
    }
    let metric_options = match &command {
        Command::Detect(args) => Some(&args.metric_options),
        Command::Investigate(args) => Some(&args.metric_options),
        _ => None,
    };
    if metric_options.is_some_and(|options| options.table.is_some() || options.query.is_some()) {
        return Err(
            Diagnostic::new("only a person can choose a database's table or query")
                .with_hint("Use a saved profile."),
        );
    }
    for InputFile(name) in Command::parse_input_files(words)? {
        if !is_workspace_resource(workspace, &command, words, &name)
            && !allowlist.allows_path(&expand_home(&name))
        {
            let scenario_names = workspace
                .list_resource_names(ResourceKind::Scenarios)
                .join(", ");
            return Err(Diagnostic::new(format!(
                "{} is neither in the workspace nor a file that the user named",
                quote_text(&name)
            ))
            .with_hint(format!("The scenarios are {scenario_names}.")));
        }
    }
    Ok(command)
}

/// Returns whether `command` will resolve its input `name` in the workspace, not as a path.
fn is_workspace_resource(
    workspace: &Workspace,
    command: &Command,
    words: &[String],
    name: &str,
) -> bool {
    let reads_directories = matches!(
        command,
        Command::Calibrate(_) | Command::Backtest(_) | Command::Batch(_)
    ) || words.iter().any(|word| word.starts_with("--history"));
    // A file in the working directory would take precedence over the workspace resource of
    // the same name.
    let stem = name.rsplit_once('@').map_or(name, |(stem, _version)| stem);
    let is_bare =
        !name.contains(['/', '.']) && !Path::new(stem).is_file() && !Path::new(name).is_file();
    let is_stored = matches!(
        command,
        Command::Detect(_) | Command::Investigate(_) | Command::Redteam(_) | Command::Replay(_)
    );
    let is_in_workspace = stem == "sample"
        || is_stored
        || [ResourceKind::Scenarios, ResourceKind::Worlds]
            .into_iter()
            .any(|kind| workspace.find_canonical_name(kind, stem).is_some());
    is_bare && is_in_workspace && !(reads_directories && Path::new(name).is_dir())
}
