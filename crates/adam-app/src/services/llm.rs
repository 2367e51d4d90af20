//! Opens sessions with the configured language model.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{
    Block,
    format::{format_count, format_thousands},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    context::CommandContext,
    engine::Engine,
    llm::{LlmSession, LlmSettings, TokenUsage},
};

pub fn load_llm_settings(engine: &Engine) -> Result<Option<LlmSettings>, Diagnostic> {
    LlmSettings::from_config(&engine.workspace.load_config()?)
}

/// The language model that a command called, and the tokens that it used.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LlmUsage {
    pub name: String,
    pub host: String,
    pub usage: TokenUsage,
    /// The error message, if the call failed.
    pub failure: Option<String>,
}

impl LlmUsage {
    pub(crate) fn new(session: &LlmSession, failure: Option<&Error>) -> Self {
        Self {
            name: session.settings.model.clone(),
            host: session.settings.format_host(),
            usage: session.get_usage(),
            failure: failure.map(Error::to_string),
        }
    }

    /// Renders the token counts, or a warning if the call failed.
    pub(crate) fn render_note(&self) -> Block {
        if let Some(failure) = &self.failure {
            return Block::new_warning(format!(
                "{failure} This is the built-in answer; `doctor` tests the set-up."
            ));
        }
        let estimate_prefix = if self.usage.estimated { "about " } else { "" };
        Block::new_dim_text(format!(
            "{} at {} read {estimate_prefix}{} and wrote {}. `sources` says where each figure is from.",
            self.name,
            self.host,
            format_count(self.usage.prompt_tokens, "token"),
            format_thousands(self.usage.completion_tokens)
        ))
    }
}

/// Opens a session if a language model is configured. Invalid settings give `Error::Failed`,
/// since they are fixable configuration and not the command's input.
pub(crate) fn open_llm_session(context: &CommandContext) -> Result<Option<LlmSession<'_>>, Error> {
    load_llm_settings(&context.engine)
        .map_err(Error::Failed)?
        .map(|settings| LlmSession::new(settings, context))
        .transpose()
}
