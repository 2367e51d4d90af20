//! EchoAgent output written by a language model. No text is displayed until it has been verified
//! against the evidence.

use adam_core::error::Error;

use super::{GroundingEvidence, RunFact, VerifiedText};
use crate::llm::{ChatCompletion, ChatPrompt, LlmSession, truncate_to_tokens};

// Prompt sizes. They are heuristics that leave space for one correction in a small context window.
/// The facts take at most the context window divided by this.
const FACTS_CONTEXT_DIVISOR: usize = 3;
const MAX_REPORTED_VIOLATIONS: usize = 8;

/// Formats `facts` for a prompt, truncated to `token_budget`.
pub fn format_facts(facts: &[RunFact], token_budget: usize) -> String {
    let format_line = |fact: &RunFact| {
        format!(
            "{{{}}} {}: {}\n",
            fact.id,
            fact.label,
            fact.value.to_string().replace('\n', " ")
        )
    };
    truncate_to_tokens(
        &facts.iter().map(format_line).collect::<String>(),
        token_budget,
    )
}

/// Requests a completion and previews its complete sentences until one fails verification.
pub fn stream_verified_reply(
    session: &LlmSession,
    prompt: &ChatPrompt,
    evidence: &GroundingEvidence,
) -> Result<ChatCompletion, Error> {
    let mut verified_end = 0;
    let mut has_failed = false;
    let reply = session.request_completion(prompt, &mut |text| {
        let end = [". ", ".\n", "? ", "! "]
            .into_iter()
            .filter_map(|terminator| text.rfind(terminator))
            .max()
            .map_or(0, |offset| offset + 1);
        if end != std::mem::replace(&mut verified_end, end) && !has_failed {
            match evidence.verify_text(&text[..end]) {
                Ok(verified) => session.observer.show_preview(verified.text),
                Err(_) => has_failed = true,
            }
        }
    });
    if !matches!(reply, Err(Error::Cancelled)) {
        session.observer.show_preview(String::new());
    }
    reply
}

/// Verifies `reply`. If that fails, asks the model for one correction and verifies it.
pub fn verify_with_retry(
    session: &LlmSession,
    mut prompt: ChatPrompt,
    reply: &ChatCompletion,
    evidence: &GroundingEvidence,
) -> Result<VerifiedText, Error> {
    let verify_reply = |reply: &ChatCompletion| {
        if reply.text.is_empty() {
            Err(vec!["there is no text".to_owned()])
        } else {
            let verified = evidence.verify_text(&reply.text)?;
            Ok(evidence.label_stressed_figures(verified))
        }
    };
    let mut violations = match verify_reply(reply) {
        Ok(verified) => return Ok(verified),
        Err(violations) => violations,
    };
    violations.truncate(MAX_REPORTED_VIOLATIONS);
    prompt.add_reply(&ChatCompletion {
        calls: Vec::new(),
        ..reply.clone()
    });
    prompt.add_user_message(&format!(
        "That was not shown, because: {}. Write it again, citing facts by {{id}} and leaving out \
         any other figure or name.",
        violations.join("; ")
    ));
    prompt.tools.clear();
    // The violations quote the unverified text, so they are sent to the model and not shown to the
    // user.
    verify_reply(&stream_verified_reply(session, &prompt, evidence)?).map_err(|_| {
        session.build_error("both of its replies contained figures or names that were not computed")
    })
}

/// Generates a verified narrative of `evidence`. `system_prompt` holds the persona and guidelines.
pub fn generate_narrative(
    session: &LlmSession,
    system_prompt: String,
    instruction: &str,
    evidence: &GroundingEvidence,
) -> Result<VerifiedText, Error> {
    let facts = format_facts(
        evidence.get_facts(),
        session.settings.context_tokens / FACTS_CONTEXT_DIVISOR,
    );
    let prompt = ChatPrompt::new(
        system_prompt,
        &format!("Facts:\n{facts}\n\n{instruction} Use no more than 150 words."),
    );
    let reply = stream_verified_reply(session, &prompt, evidence)?;
    verify_with_retry(session, prompt, &reply, evidence)
}
