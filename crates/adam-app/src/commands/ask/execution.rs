//! Executes the command that a sentence was parsed into.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_import::files::expand_home;
use adam_investigation::subject::redact_passwords;
use adam_render::{Block, format::format_command_line};

use super::{
    consent::find_quoted_files,
    missing_option::ask_for_missing_option,
    response::{AskResponse, ask_question},
};
use crate::{
    commands::{
        Command, CommandResult, actions::ActionsAction, agents::AgentsAction, draft::DraftOutput,
        merge::MergeOutput, model::ModelAction, profile::ProfileAction, run::RunOutput,
    },
    context::CommandContext,
    dispatch::{CommandEffect, dispatch_command},
    services::{llm::LlmUsage, narration::AnalysisOutput},
};

/// Executes `words`, but asks for confirmation first if the command would delete or replace
/// data.
pub(super) fn confirm_or_execute(
    context: &CommandContext,
    words: Vec<String>,
    sentence: &str,
) -> Result<AskResponse, Error> {
    let is_non_destructive = match Command::from_words(&words).map_err(Diagnostic::from)? {
        Command::Model(args) if matches!(args.action, Some(ModelAction::Tag(_))) => true,
        Command::Profile(args) => {
            !matches!(args.action, Some(ProfileAction::Save(save)) if save.replace)
        }
        Command::Actions(args) if matches!(args.action, Some(ActionsAction::Propose { .. })) => {
            true
        }
        Command::Agents(args) if matches!(args.action, Some(AgentsAction::Request(_))) => true,
        Command::Save(_) | Command::Calibrate(_) | Command::Portfolio(_) => true,
        Command::Report(report) => report
            .get_output_file()
            .is_none_or(|file| !expand_home(file).exists()),
        Command::Bundle(bundle) => !expand_home(bundle.file.0).exists(),
        Command::Export(export) => !expand_home(export.file.0).exists(),
        other_command => other_command.as_args().get_effect() < CommandEffect::Change,
    };
    if is_non_destructive {
        complete_and_execute(context, words, sentence)
    } else {
        ask_question(
            &context.engine,
            "That would change what is stored.",
            vec![words],
        )
    }
}

/// Executes `words`, but first asks for any argument that a command on a table is missing.
pub(super) fn complete_and_execute(
    context: &CommandContext,
    mut words: Vec<String>,
    sentence: &str,
) -> Result<AskResponse, Error> {
    match ask_for_missing_option(context, &mut words, sentence)? {
        Some(question) => Ok(AskResponse {
            quotes_files: true,
            ..question
        }),
        None => execute_words(context, &words),
    }
}

pub(super) fn execute_words(
    context: &CommandContext,
    words: &[String],
) -> Result<AskResponse, Error> {
    let command = redact_passwords(&format_command_line(words));
    context.emit_notice(Block::new_dim_text(format!("/{command}")));
    let result = dispatch_command(
        context,
        Command::from_words(words).map_err(Diagnostic::from)?,
    )?;
    let analysis = get_analysis(&result).map(|analysis| analysis.text.as_str());
    let parts = Vec::from_iter(
        get_what_if_interpretation(&result)
            .into_iter()
            .chain(analysis),
    );
    let answer = Some(parts.join("\n\n")).filter(|answer| !answer.is_empty());
    Ok(AskResponse {
        quotes_files: answer.is_none()
            && !find_quoted_files(&context.engine, words, None)?.is_empty(),
        command,
        model: get_llm_usage(&result).cloned(),
        blocks: result.render_blocks(),
        result: Some(result),
        answer,
        choices: Vec::new(),
    })
}

/// Returns EchoAgent's analysis, if the command produces one.
pub(super) fn get_analysis(result: &CommandResult) -> Option<&AnalysisOutput> {
    match result {
        CommandResult::Run(output) if let RunOutput::Completed(run) = &**output => {
            Some(&run.summary.analysis)
        }
        CommandResult::Merge(output) if let MergeOutput::Stored(run) = &**output => {
            Some(&run.summary.analysis)
        }
        CommandResult::Show(output) => Some(&output.summary.analysis),
        CommandResult::Risk(output) => Some(&output.analysis),
        CommandResult::Compare(output) => Some(&output.analysis),
        _ => None,
    }
}

fn get_what_if_interpretation(result: &CommandResult) -> Option<&str> {
    match result {
        CommandResult::Run(output) if let RunOutput::Completed(run) = &**output => {
            Some(&run.what_if.as_ref()?.interpretation)
        }
        _ => None,
    }
}

/// Returns the language model's usage, if the command called one.
fn get_llm_usage(result: &CommandResult) -> Option<&LlmUsage> {
    match result {
        CommandResult::Run(output) if let RunOutput::Completed(run) = &**output => {
            run.narration.model.as_ref()
        }
        CommandResult::Merge(output) if let MergeOutput::Stored(run) = &**output => {
            run.narration.model.as_ref()
        }
        CommandResult::Draft(output) if let DraftOutput::Pending(draft) = &**output => {
            draft.model.as_ref()
        }
        CommandResult::Show(output) => output.narration.model.as_ref(),
        CommandResult::Risk(output) => output.narration.model.as_ref(),
        CommandResult::Compare(output) => output.narration.model.as_ref(),
        CommandResult::Investigate(output) => Some(&output.narration.as_ref()?.model),
        _ => None,
    }
}
