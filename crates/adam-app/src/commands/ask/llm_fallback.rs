//! Sends a sentence that the intent parser did not recognize to the language model, if one is
//! configured.

use adam_core::error::Error;
use adam_render::{Block, format::format_command_line, layout};

use super::{
    parse_context::WorkspaceParseContext, response::AskResponse, tool_executor::ToolExecutor,
};
use crate::{
    agents::{
        assistant,
        echo::{EchoRequest, GroundingEvidence, SingleRunInput, narration},
    },
    context::CommandContext,
    dispatch::CommandEffect,
    intent_parser::ParseContext,
    llm::{ChatPrompt, LlmSession},
    services::{
        allowlist::PathAllowlist,
        llm::{LlmUsage, load_llm_settings},
        memory::{ConversationMemory, find_session_last_run, with_memory},
        narration::{load_system_prompt, run_analysis, save_figure_sources},
    },
    tools::list_tools,
};

/// The last run's facts may fill 1/7 of the context; a heuristic.
const FACTS_BUDGET_DIVISOR: usize = 7;

/// Tool definitions may fill 1/4 of the context; a heuristic.
const TOOLS_BUDGET_DIVISOR: usize = 4;

struct SystemPrompt {
    text: String,
    /// The files that the language model may read.
    allowlist: PathAllowlist,
}

/// Answers `sentence` with the language model. Returns `fallback` if none is configured, or if
/// it fails before running a command.
pub(super) fn answer_with_llm(
    context: &CommandContext,
    sentence: &str,
    parse_context: &WorkspaceParseContext,
    max_effect: CommandEffect,
    fallback: AskResponse,
) -> Result<AskResponse, Error> {
    let Some(settings) = load_llm_settings(&context.engine)? else {
        return Ok(fallback);
    };
    let host = settings.format_host();
    let session = LlmSession::new(settings, context)?;
    let memory = with_memory(&context.engine, |memory| {
        // Earlier answers may quote files that only another host was allowed to see.
        if memory.consents.iter().any(|consent| consent.host != host) {
            memory.consents.retain(|consent| consent.host == host);
            memory.exchanges.clear();
        }
        memory.clone()
    })?;
    let token_budget = session.settings.context_tokens;
    let mut evidence = GroundingEvidence::new(&parse_context.world);
    let system = build_system_prompt(
        context,
        sentence,
        parse_context,
        &memory,
        token_budget,
        &mut evidence,
    )?;
    let mut tools = list_tools();
    tools.retain(|tool| tool.effect <= max_effect);
    let mut prompt = ChatPrompt::new(system.text, sentence);
    prompt.history = memory.exchanges;
    prompt.tools = assistant::select_tools(&tools, sentence, token_budget / TOOLS_BUDGET_DIVISOR);

    let mut response = AskResponse::default();
    let mut executor = ToolExecutor {
        context: context.to_tool_context(),
        allowlist: system.allowlist,
        max_effect,
        response: &mut response,
        sentence,
        host: &host,
    };
    let outcome = assistant::run_turn(&session, prompt, &tools, evidence, &mut executor);
    let usage = LlmUsage::new(&session, outcome.as_ref().err());

    match outcome {
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(_) if response.command.is_empty() => response = fallback,
        Err(_) => {}
        Ok(None) => {
            return Ok(AskResponse {
                model: Some(usage),
                answer: response.answer.filter(|_| response.choices.is_empty()),
                ..response
            });
        }
        Ok(Some(verified)) => {
            save_figure_sources(&context.engine, &verified.facts)?;
            response.blocks.push(Block::new_text(&verified.text));
            response.answer = Some(verified.text);
        }
    }
    let note = usage.render_note();
    if usage.failure.is_some() {
        response.answer = response.answer.map(|answer| {
            format!(
                "{answer}\n\n{}",
                layout::render_plain_text(std::slice::from_ref(&note))
            )
        });
    }
    response.blocks.push(note);
    Ok(AskResponse {
        model: Some(usage),
        ..response
    })
}

/// Builds the system prompt for a context of `token_budget` tokens.
fn build_system_prompt(
    context: &CommandContext,
    sentence: &str,
    parse_context: &WorkspaceParseContext,
    memory: &ConversationMemory,
    token_budget: usize,
    evidence: &mut GroundingEvidence,
) -> Result<SystemPrompt, Error> {
    let scenarios: Vec<&str> = parse_context
        .get_scenarios()
        .iter()
        .map(|scenario| scenario.name.as_str())
        .collect();
    let mut system = format!(
        "{}{}The scenarios are {}.\n",
        load_system_prompt(&context.engine.workspace)?,
        context.engine.workspace.load_prompt_text("assistant.md")?,
        scenarios.join(", ")
    );
    evidence.register_words(&system);
    memory
        .exchanges
        .iter()
        .map(|exchange| exchange.question.as_str())
        .chain([sentence])
        .for_each(|message| evidence.register_words(message));
    let mut allowlist = PathAllowlist(
        [
            memory.files.clone(),
            PathAllowlist::from_message(sentence).0,
        ]
        .concat(),
    );
    if let Ok(last_run) = find_session_last_run(&context.engine)
        .and_then(|run| context.engine.lake.read_metadata(&run))
    {
        let request =
            EchoRequest::AnalyzeSimulationData(SingleRunInput::from_run(&last_run, None)?);
        request.populate_evidence(&run_analysis(context, &request)?, evidence);
        let mut run = parse_context.get_last_run().unwrap_or_default();
        system += &format!(
            "The last run was `{}`. Its facts:\n{}",
            format_command_line(&run.to_words()),
            narration::format_facts(evidence.get_facts(), token_budget / FACTS_BUDGET_DIVISOR)
        );
        allowlist.0.extend(
            PathAllowlist::from_paths(
                run.iter_files_mut()
                    .map(|file| &file.0)
                    .filter(|name| name.contains(['/', '.'])),
            )
            .0,
        );
    }
    Ok(SystemPrompt {
        text: system,
        allowlist,
    })
}
