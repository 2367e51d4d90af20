//! A client for any server that implements OpenAI's chat completions API. No request is sent unless
//! the user has configured a server.

mod prompt;
mod reasoning;
mod reply;
mod session;
mod settings;
mod status_error;
mod token_limit;
mod transport;

pub use self::{
    prompt::{ChatExchange, ChatPrompt, estimate_tokens, truncate_to_tokens},
    reply::{ChatCompletion, TokenUsage, ToolCall},
    session::{LlmObserver, LlmSession},
    settings::LlmSettings,
};
