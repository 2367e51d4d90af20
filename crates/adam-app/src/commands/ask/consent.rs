//! Asks for the user's consent before output that may quote a file is sent to a language model.

use std::{collections::BTreeSet, path::PathBuf};

use adam_core::error::Error;
use adam_import::files::expand_home;
use adam_render::{Block, format::format_list};
use adam_storage::workspace::ResourceKind;

use crate::{
    commands::{Command, agents::AgentsAction, portfolio::PortfolioAction},
    engine::Engine,
    services::{
        consent::FileConsent,
        memory::{PendingQuestion, with_memory},
        portfolio::list_default_portfolio_files,
    },
};

/// Returns the user's files that a command's output or `error` may quote.
pub(super) fn find_quoted_files(
    engine: &Engine,
    words: &[String],
    error: Option<&Error>,
) -> Result<BTreeSet<PathBuf>, Error> {
    let argument_paths = Command::parse_input_files(words)
        .unwrap_or_default()
        .into_iter()
        .map(|file| file.0);
    let diagnostics = error.into_iter().flat_map(Error::get_diagnostics);
    let error_paths = diagnostics.filter_map(|diagnostic| diagnostic.location.file.clone());
    let mut paths: Vec<PathBuf> = argument_paths.chain(error_paths).map(expand_home).collect();
    match &Command::from_words(words) {
        Ok(Command::Portfolio(args))
            if matches!(
                args.action,
                None | Some(PortfolioAction::Show { file: None, .. })
            ) =>
        {
            paths.extend(list_default_portfolio_files(&engine.store)?)
        }
        Ok(Command::Scenarios(args)) if let Some(name) = &args.scenario => {
            paths.extend(
                engine
                    .workspace
                    .resolve_user_path(ResourceKind::Scenarios, &name.0),
            );
        }
        Ok(Command::Agents(args)) if matches!(args.action, Some(AgentsAction::Call(_))) => {
            let sources = engine.workspace.load_config()?.agents.sources.into_values();
            paths.extend(sources.map(|path| engine.workspace.get_root().join(expand_home(path))));
        }
        _ => {}
    }
    Ok(paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect())
}

/// Returns the consent question to ask before a result is sent to the model at `host`, or
/// `None` if the user has consented for all `files`. On consent, `sentence` is processed again.
pub(super) fn request_consent(
    engine: &Engine,
    mut files: BTreeSet<PathBuf>,
    host: &str,
    sentence: &str,
) -> Result<Option<Block>, Error> {
    with_memory(engine, |memory| {
        for consent in memory
            .consents
            .iter()
            .filter(|consent| consent.host == host)
        {
            files.retain(|file| !consent.files.contains(file));
        }
        if files.is_empty() {
            return None;
        }
        let names = format_list(
            files.iter().map(|file| file.display().to_string()),
            usize::MAX,
        );
        memory.question = Some(PendingQuestion::Consent {
            consent: FileConsent {
                files,
                host: host.to_owned(),
            },
            sentence: sentence.to_owned(),
        });
        Some(Block::new_text(format!(
            "The language model has not seen this, since it may quote {names}. Say yes to \
                     send it to {host}."
        )))
    })
}
