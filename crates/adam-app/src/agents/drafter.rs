//! Uses a language model to convert a narrative into a scenario that passes validation.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_model::{
    scenario::Scenario,
    world::{VariableScale, World},
};
use adam_render::format::format_level;
use jiff::{ToSpan, civil::Date};

use super::extract_code_block;
use crate::llm::{ChatPrompt, LlmSession, truncate_to_tokens};

const MAX_ATTEMPTS: usize = 3;
/// The list of variables takes at most the context window divided by this; a heuristic.
const VARIABLES_CONTEXT_DIVISOR: usize = 4;
/// The budget for the validation errors of one attempt; a heuristic.
const MAX_DIAGNOSTIC_TOKENS: usize = 300;
/// The days from the start of the prompt's example scenario to its event.
const EXAMPLE_EVENT_DELAY_DAYS: i32 = 14;

/// Returns scenario YAML for `narrative`, with the model recorded as its author. `system_prompt` is
/// `prompts/draft.md`.
pub fn draft_scenario(
    session: &LlmSession,
    system_prompt: &str,
    narrative: &str,
    world: &World,
    start: Date,
    validate_yaml: impl Fn(&str) -> Result<(), Vec<Diagnostic>>,
) -> Result<String, Error> {
    // Sort variables by out-degree, descending, because a small context window may truncate the
    // list.
    let mut ids: Vec<_> = world.iter_ids().collect();
    ids.sort_by_cached_key(|&id| {
        std::cmp::Reverse(world.links.iter().filter(|link| link.cause == id).count())
    });
    let variables: String = ids
        .iter()
        .map(|&id| {
            format!(
                "{} {}\n",
                world[id].name,
                format_level(world[id].initial, world[id].is_rate())
            )
        })
        .collect();
    let example = ids
        .iter()
        .find(|&&id| world[id].scale == VariableScale::Log)
        .unwrap_or(&ids[0]);
    let substitutions = [
        ("{start}", start.to_string()),
        (
            "{first}",
            start
                .saturating_add(EXAMPLE_EVENT_DELAY_DAYS.days())
                .to_string(),
        ),
        ("{end}", start.saturating_add(1.year()).to_string()),
        ("{example}", world[*example].name.clone()),
        (
            "{variables}",
            truncate_to_tokens(
                &variables,
                session.settings.context_tokens / VARIABLES_CONTEXT_DIVISOR,
            ),
        ),
    ];
    let mut prompt = ChatPrompt::new(
        substitutions.iter().fold(
            system_prompt.to_owned(),
            |system_prompt, (placeholder, text)| system_prompt.replace(placeholder, text),
        ),
        narrative,
    );
    let author = format!(
        "{}, a language model. Every size is its assumption.",
        session.settings.model
    );
    for _ in 0..MAX_ATTEMPTS {
        let reply = session.request_completion(&prompt, &mut |_| {})?;
        let yaml = extract_code_block(&reply.text);
        let diagnostics = match validate_yaml(yaml) {
            Ok(()) => {
                return Ok(Scenario::set_yaml_field(
                    "draft",
                    yaml,
                    ["scenarioMetadata", "author"],
                    &author,
                )?);
            }
            Err(diagnostics) => diagnostics,
        };
        prompt.add_reply(&reply);
        prompt.add_user_message(&format!(
            "That has errors. Reply with the complete corrected YAML.\n{}",
            truncate_to_tokens(
                &Error::Input(diagnostics).to_string(),
                MAX_DIAGNOSTIC_TOKENS
            )
        ));
    }
    Err(session.build_error(&format!("none of its {MAX_ATTEMPTS} drafts passed `check`")))
}
