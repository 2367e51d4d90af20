//! Executes the tool calls that the language model requests.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::subject::redact_passwords;
use adam_render::{Block, format::format_command_line, layout, render_error};

use super::{
    consent::{find_quoted_files, request_consent},
    execution::get_analysis,
    response::{AskResponse, ask_question},
};
use crate::{
    agents::{
        assistant::{CommandExecutor, ToolOutcome},
        echo::{EchoRequest, GroundingEvidence, SingleRunInput},
    },
    commands::{
        Command, CommandResult,
        compare::{build_comparison_request, load_compared_runs},
    },
    context::CommandContext,
    dispatch::{CommandEffect, authorize_command, dispatch_command},
    engine::Engine,
    services::{
        allowlist::PathAllowlist, memory::find_session_last_run, narration::run_analysis,
        run_index::find_run,
    },
};

/// The number of blocks shown of a tool call's error; a heuristic.
const MAX_ERROR_BLOCKS: usize = 3;

pub(super) struct ToolExecutor<'a> {
    pub context: CommandContext,
    pub allowlist: PathAllowlist,
    /// The strongest effect that a requested command may have.
    pub max_effect: CommandEffect,
    pub response: &'a mut AskResponse,
    /// The user's message.
    pub sentence: &'a str,
    /// The language model's host.
    pub host: &'a str,
}

impl CommandExecutor for ToolExecutor<'_> {
    fn execute_command(
        &mut self,
        words: Vec<String>,
        evidence: &mut GroundingEvidence,
    ) -> Result<ToolOutcome, Error> {
        let authorized = self.authorize_words(&words);
        if authorized
            .as_ref()
            .is_ok_and(|command| command.as_args().get_effect() == CommandEffect::Change)
        {
            let question = ask_question(
                &self.context.engine,
                "The model asks to make a change.",
                vec![words],
            )?;
            self.response.blocks.extend(question.blocks);
            self.response.choices = question.choices;
            return Ok(ToolOutcome::AwaitingUser);
        }
        let command_line = format_command_line(&words);
        self.context
            .emit_notice(Block::new_dim_text(format!("/{command_line}")));
        let command = authorized
            .map_err(Error::from)
            .inspect_err(|error| self.show_error(error))?;
        let result = match dispatch_command(&self.context, command.clone()) {
            Ok(result) => result,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                self.show_error(&error);
                return if self.ask_consent(&words, Some(&error))? {
                    Ok(ToolOutcome::AwaitingUser)
                } else {
                    Err(error)
                };
            }
        };
        let request = build_analysis_request(&self.context.engine, &command)?;
        let text = self.record_result(command_line, result);
        Ok(match (command, request) {
            (Command::Draft(_), _) => ToolOutcome::AwaitingUser,
            (_, Some(request)) => {
                request.populate_evidence(&run_analysis(&self.context, &request)?, evidence);
                ToolOutcome::Facts
            }
            _ if self.ask_consent(&words, None)? => ToolOutcome::AwaitingUser,
            _ => {
                let text = text.replace(['▓', '░', '█'], "");
                evidence.register_quotable_text(&text, false);
                ToolOutcome::Text(text)
            }
        })
    }
}

impl ToolExecutor<'_> {
    fn authorize_words(&self, words: &[String]) -> Result<Command, Diagnostic> {
        let command = authorize_command(&self.context.engine.workspace, words, &self.allowlist)?;
        if command.as_args().get_effect() > self.max_effect {
            return Err(Diagnostic::new(
                "the user's message was a refusal, so nothing may be run",
            ));
        }
        Ok(command)
    }

    fn show_error(&self, error: &Error) {
        for block in render_error(error).into_iter().take(MAX_ERROR_BLOCKS) {
            self.context.emit_notice(block);
        }
    }

    /// Adds `result` to the response, and returns it as plain text without its charts.
    fn record_result(&mut self, command_line: String, result: CommandResult) -> String {
        let blocks = result.render_blocks();
        let text_blocks = blocks.iter().filter(|block| !block.is_visual_only());
        let text = layout::render_plain_text(&Vec::from_iter(text_blocks.cloned()));
        let answer = get_analysis(&result).map_or(&text, |analysis| &analysis.text);
        self.response.answer = Some(answer.clone());
        self.response
            .blocks
            .extend(self.context.flush_blocks_to_chat(blocks));
        self.response.command = command_line;
        self.response.result = Some(result);
        text
    }

    /// Asks for consent and returns true if the output or `error` of `words` may quote a file that
    /// the user has not agreed to send.
    fn ask_consent(&mut self, words: &[String], error: Option<&Error>) -> Result<bool, Error> {
        let files = find_quoted_files(&self.context.engine, words, error)?;
        let sentence = redact_passwords(self.sentence);
        let Some(question) = request_consent(&self.context.engine, files, self.host, &sentence)?
        else {
            return Ok(false);
        };
        self.response.blocks.push(question);
        self.response.answer = None;
        self.response.quotes_files = true;
        Ok(true)
    }
}

/// Rebuilds the EchoAgent request of a `command` that has just been executed, if it made one.
fn build_analysis_request(
    engine: &Engine,
    command: &Command,
) -> Result<Option<EchoRequest>, Error> {
    let load_run = |name: &str| engine.lake.read_metadata(&find_run(&engine.store, name)?);
    Ok(match command {
        Command::Run(run) => Some(EchoRequest::AnalyzeSimulationData(
            SingleRunInput::from_run(
                &engine.lake.read_metadata(&find_session_last_run(engine)?)?,
                run.focus.as_deref(),
            )?,
        )),
        Command::Show(show) => Some(EchoRequest::AnalyzeSimulationData(
            SingleRunInput::from_run(&load_run(&show.run)?, show.focus.as_deref())?,
        )),
        Command::Risk(risk) => Some(EchoRequest::AssessRisk(SingleRunInput::from_run(
            &load_run(&risk.run)?,
            None,
        )?)),
        Command::Compare(compare) => Some(build_comparison_request(&load_compared_runs(
            engine, compare,
        )?)),
        _ => None,
    })
}
