//! Access control for data from the user's files, for tokens, assistants and the chat's language
//! model.

use std::{collections::BTreeSet, path::PathBuf};

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
};
use serde::{Deserialize, Serialize};

use crate::{context::CommandContext, options::TokenRole, services::tokens::get_bearer};

/// The user's consent to send the contents of `files` to the language model at `host`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileConsent {
    /// Canonical paths.
    pub files: BTreeSet<PathBuf>,
    pub host: String,
}

/// Returns whether events, proposals and the audit log are shown unredacted. They contain names
/// and contents of files that a token has no access to, or that the user never named to a
/// model.
pub(crate) fn can_see_user_data(context: &CommandContext) -> bool {
    let is_trusted = |role| role >= TokenRole::Reviewer && context.engine.offers_commands;
    !context.is_tool && get_bearer(&context.engine).is_none_or(|bearer| is_trusted(bearer.role))
}

pub(crate) fn require_user_data(context: &CommandContext, subject: &str) -> Result<(), Error> {
    match can_see_user_data(context) {
        true => Ok(()),
        false => Err(Error::Refused(
            RefusalKind::Forbidden,
            Diagnostic::new(format!("this caller has no access to {subject}")).with_hint(
                "Use the command line, or a reviewer's token on `adam serve --commands`.",
            ),
        )),
    }
}
