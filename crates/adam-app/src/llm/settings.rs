//! Language model settings, from `ADAM_LLM_*` or `config.toml`. No other environment variable is
//! read.

use std::time::Duration;

use adam_core::diagnostic::Diagnostic;
use adam_storage::workspace::Config;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

/// The smallest context window that holds the system prompt, some facts and a reply; a heuristic.
const MIN_CONTEXT_TOKENS: usize = 2048;
/// The reply takes the context window divided by this, up to [`MAX_REPLY_TOKENS`]; a heuristic.
const REPLY_CONTEXT_DIVISOR: usize = 4;
const MAX_REPLY_TOKENS: usize = 4096;
/// The length of the suffix that servers leave unmasked in a key. A shorter secret is not redacted,
/// because it would match ordinary text.
const KEY_SUFFIX_LENGTH: usize = 4;

#[derive(Clone, Debug)]
pub struct LlmSettings {
    pub url: Url,
    pub model: String,
    pub key: SecretString,
    /// The context window, shared by the prompt and the reply.
    pub context_tokens: usize,
    /// The maximum wait for the next chunk of a reply.
    pub idle_timeout: Duration,
    /// Whether the model writes the analysis of every run, in addition to chat answers.
    pub writes_analyses: bool,
}

impl LlmSettings {
    pub fn from_config(config: &Config) -> Result<Option<Self>, Diagnostic> {
        let read_env_var = |name: &str| {
            std::env::var(format!("ADAM_LLM_{name}"))
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let llm = &config.llm;
        let url = read_env_var("URL").unwrap_or_else(|| llm.url.trim().to_owned());
        if url.is_empty() {
            return Ok(None);
        }
        // The key in `config.toml` is sent only to the URL in `config.toml`.
        let key = read_env_var("KEY")
            .or_else(|| (url == llm.url.trim()).then(|| llm.key.expose_secret().trim().to_owned()));
        let url = Url::parse(&url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
        let url = url.ok_or_else(|| {
            Diagnostic::new(
                "the language model's URL (llm.url or ADAM_LLM_URL) is not an http or https URL",
            )
            .with_hint("Write it as http://127.0.0.1:11434/v1.")
        })?;
        if key
            .as_ref()
            .is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(
                Diagnostic::new("the language model's key (llm.key or ADAM_LLM_KEY) contains whitespace or a non-ASCII character")
                    .with_hint("Copy it again."),
            );
        }
        let context = read_env_var("CONTEXT")
            .map_or(Some(llm.context), |tokens| tokens.parse().ok())
            .filter(|&tokens| tokens >= MIN_CONTEXT_TOKENS);
        Ok(Some(Self {
            url,
            model: read_env_var("MODEL")
                .or(Some(llm.model.clone()).filter(|model| !model.is_empty()))
                .unwrap_or_else(|| "default".to_owned()),
            key: key.unwrap_or_default().into(),
            context_tokens: context.ok_or_else(|| {
                Diagnostic::new("the language model's context (llm.context or ADAM_LLM_CONTEXT) must be 2048 tokens or more")
            })?,
            idle_timeout: Duration::from_secs(llm.timeout.max(1)),
            writes_analyses: llm.analyses,
        }))
    }

    /// Returns the host and port, without any credentials in the URL.
    pub fn format_host(&self) -> String {
        let port = self
            .url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        format!("{}{port}", self.url.host_str().unwrap_or_default())
    }

    pub fn is_local(&self) -> bool {
        self.url
            .host_str()
            .is_some_and(adam_import::network::is_loopback)
    }

    /// Replaces the key and the URL's password in `text`. Servers echo a rejected key in their
    /// errors, in full or masked except for its ends.
    pub(super) fn redact_secrets(&self, text: &str) -> String {
        let secrets = [
            self.key.expose_secret(),
            self.url.password().unwrap_or_default(),
        ];
        let redact_secret = |text: String, secret: &str| {
            let suffix = secret
                .get(secret.len().saturating_sub(KEY_SUFFIX_LENGTH)..)
                .unwrap_or(secret);
            let words = text.split_inclusive(' ').map(|word| {
                if word.contains(&format!("*{suffix}")) {
                    "[key] "
                } else {
                    word
                }
            });
            words.collect::<String>().replace(secret, "[key]")
        };
        secrets
            .into_iter()
            .filter(|secret| secret.len() >= KEY_SUFFIX_LENGTH)
            .fold(text.to_owned(), redact_secret)
    }

    /// Returns the number of context tokens reserved for the reply.
    pub fn get_reply_token_budget(&self) -> usize {
        (self.context_tokens / REPLY_CONTEXT_DIVISOR).min(MAX_REPLY_TOKENS)
    }
}
