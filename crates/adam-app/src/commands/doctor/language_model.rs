//! Checks the language model's connectivity, tool calls and context length. Sends no user data.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::format::{format_count, format_thousands};
use std::time::Instant;

use super::{CheckStatus, HealthCheck};
use crate::{
    agents::assistant,
    llm::{ChatPrompt, LlmSession},
    tools::list_tools,
};

/// Cap on the probe's length; a heuristic trading coverage of the context against cost.
const MAX_PROBE_TOKENS: usize = 16_000;

/// A smaller reported token count is treated as unreliable, not as truncation; a heuristic.
const MIN_PLAUSIBLE_TOKENS: u64 = 100;

pub(super) fn check_language_model(session: &LlmSession) -> Vec<HealthCheck> {
    let connectivity = HealthCheck::from_result("model", check_connectivity(session));
    if connectivity.status != CheckStatus::Ok {
        return vec![connectivity];
    }
    vec![
        connectivity,
        check_tool_calls(session),
        HealthCheck::from_result("context", check_context_length(session)),
    ]
}

fn check_connectivity(session: &LlmSession) -> Result<String, Error> {
    let settings = &session.settings;
    let location = if settings.is_local() {
        "on this machine"
    } else if settings.url.scheme() == "http" {
        "another machine, without encryption"
    } else {
        "another machine"
    };
    let start_time = Instant::now();
    session.request_completion(
        &ChatPrompt::new("Be brief.".to_owned(), "Reply with the word ready."),
        &mut |_| {},
    )?;
    Ok(format!(
        "{} at {} ({location}) answered in {:.1} s",
        settings.model,
        settings.format_host(),
        start_time.elapsed().as_secs_f64()
    ))
}

fn check_tool_calls(session: &LlmSession) -> HealthCheck {
    let mut prompt = ChatPrompt::new("Use the tools.".to_owned(), "List the scenarios.");
    prompt.tools = assistant::select_tools(
        &Vec::from_iter(
            list_tools()
                .into_iter()
                .filter(|tool| tool.name == "scenarios"),
        ),
        "",
        session.settings.context_tokens,
    );
    match session.request_completion(&prompt, &mut |_| {}) {
        Ok(reply) if !reply.calls.is_empty() => {
            HealthCheck::from_result("tools", Ok("the model made a tool call".to_owned()))
        }
        _ => HealthCheck::new_note(
            "tools",
            "The model made no tool call. Sentences that the built-in parser knows still work.",
        ),
    }
}

/// Sends a long prompt. Each word is at least one token, so a server that reports fewer tokens has
/// truncated it.
fn check_context_length(session: &LlmSession) -> Result<String, Error> {
    let settings = &session.settings;
    let word_count =
        (settings.context_tokens - settings.get_reply_token_budget()).min(MAX_PROBE_TOKENS) * 5 / 6;
    let padding = " the".repeat(word_count);
    let usage_before = session.get_usage();
    let prompt = ChatPrompt::new(
        "Be brief.".to_owned(),
        &format!("{padding}\nReply with the word ready."),
    );
    session.request_completion(&prompt, &mut |_| {})?;
    let usage_after = session.get_usage();
    if usage_after.estimated {
        return Ok(
            "the server reports no token counts, so truncation cannot be detected".to_owned(),
        );
    }
    let token_count = usage_after.prompt_tokens - usage_before.prompt_tokens;
    if (MIN_PLAUSIBLE_TOKENS..word_count as u64 * 9 / 10).contains(&token_count) {
        return Err(Error::Failed(
            Diagnostic::new(format!(
                "the server read only {} of {} tokens",
                format_thousands(token_count),
                format_thousands(word_count as u64)
            ))
            .with_hint("Increase the server's context length, or lower llm.context."),
        ));
    }
    Ok(format!(
        "a prompt of {} was accepted",
        format_count(word_count as u64, "token")
    ))
}
