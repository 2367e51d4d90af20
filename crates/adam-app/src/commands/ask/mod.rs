//! `ask`: parses a sentence into a command, which is displayed and executed, or into a clarifying
//! question.

mod consent;
mod execution;
mod llm_fallback;
mod missing_option;
mod options;
mod parse_context;
mod phrases;
mod response;
mod tool_executor;

use std::time::Instant;

use adam_core::{
    error::{Error, ExitStatus},
    limits,
};
use adam_investigation::subject::redact_passwords;
use adam_render::{Block, layout};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::response::ask_question;
use self::{
    execution::{complete_and_execute, confirm_or_execute, execute_words},
    llm_fallback::answer_with_llm,
    options::{apply_default_portfolio, drop_unused_table_options},
    parse_context::WorkspaceParseContext,
    phrases::{
        find_choice_by_name, find_definition, is_ordinary_var_request, parse_literal_command,
    },
    response::AskResponse,
};
use crate::{
    commands::CommandResult,
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::{Caller, Engine},
    intent_parser::{self, Intent, UserAnswer, find_common_run, parse_intent},
    options::InputFile,
    services::{
        allowlist::PathAllowlist,
        lifecycle::delegation::{AgentAnswer, answer_by_agent},
        llm::{LlmUsage, load_llm_settings},
        memory::{PendingQuestion, WITHHELD_ANSWER, with_memory},
    },
};

/// A sentence to try, for the help and the welcome screen.
#[derive(Clone, Copy)]
pub struct Example {
    sentence: &'static str,
    description: &'static str,
}

impl Example {
    pub fn to_row(self) -> [String; 2] {
        [self.sentence.to_owned(), self.description.to_owned()]
    }
}

pub const EXAMPLES: [Example; 5] = [
    Example {
        sentence: "run the cyberattack scenario",
        description: "stress-test the portfolio",
    },
    Example {
        sentence: "what if stocks fall 20% and oil hits 150?",
        description: "try your own shocks",
    },
    Example {
        sentence: "what drove the loss?",
        description: "trace it to its causes",
    },
    Example {
        sentence: "list scenarios",
        description: "see what else could go wrong",
    },
    Example {
        sentence: "show my portfolio",
        description: "see what is being tested",
    },
];

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AskArgs {
    /// Such as "what if equities fall 20%?"
    #[arg(required = true, value_name = "SENTENCE")]
    pub sentence: Vec<String>,
    /// The portfolio to use, if the sentence names none
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub portfolio: Option<InputFile>,
}

impl CommandArgs for AskArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }
}

#[derive(Serialize, JsonSchema)]
pub struct AskOutput {
    /// The last command executed, or empty if none was.
    pub command: String,
    /// The response as plain text.
    pub answer: String,
    /// The output of `command`.
    pub result: Option<CommandResult>,
    /// The commands that the next message can choose from.
    pub choices: Vec<String>,
    /// Null unless a language model was called.
    pub model: Option<LlmUsage>,
    /// The transcript of the response, which may span several commands and a language model's text.
    #[serde(skip)]
    transcript: Vec<Block>,
}

impl CommandOutput for AskOutput {
    fn get_exit_status(&self) -> ExitStatus {
        self.result.as_ref().map_or(ExitStatus::Success, |result| {
            result.as_output().get_exit_status()
        })
    }
}

pub(crate) fn execute(context: &CommandContext, args: AskArgs) -> Result<AskOutput, Error> {
    let sentence = args.sentence.join(" ");
    limits::MESSAGE_BYTES.check_amount(sentence.len() as u64)?;
    let response = answer_sentence(context, &sentence, &args)?;
    let answer = response
        .answer
        .unwrap_or_else(|| layout::render_plain_text(&response.blocks));
    let history_answer = if response.quotes_files {
        WITHHELD_ANSWER
    } else {
        &answer
    };
    record_exchange(&context.engine, &sentence, history_answer)?;
    Ok(AskOutput {
        command: response.command,
        answer,
        result: response.result,
        choices: response.choices,
        model: response.model,
        transcript: response.blocks,
    })
}

pub fn render(output: &AskOutput) -> Vec<Block> {
    output.transcript.clone()
}

/// Adds the exchange to the language model's history, and allows it the files that `sentence`
/// names. A script without a language model keeps no history.
fn record_exchange(engine: &Engine, sentence: &str, answer: &str) -> Result<(), Error> {
    if engine.caller != Caller::Chat
        && !load_llm_settings(engine).is_ok_and(|settings| settings.is_some())
    {
        return Ok(());
    }
    with_memory(engine, |memory| {
        memory.add_exchange(&redact_passwords(sentence), &redact_passwords(answer));
        memory.files.extend(PathAllowlist::from_message(sentence).0);
    })
}

fn answer_sentence(
    context: &CommandContext,
    sentence: &str,
    args: &AskArgs,
) -> Result<AskResponse, Error> {
    let question = with_memory(&context.engine, |memory| memory.question.take())?;
    if let Some(PendingQuestion::Choose(choices)) = &question
        && let Some(words) = find_choice_by_name(choices, sentence)
    {
        return complete_and_execute(context, words.clone(), "");
    }
    let offered_run = match &question {
        Some(PendingQuestion::Choose(choices)) => find_common_run(choices),
        _ => None,
    };
    let start_time = Instant::now();
    let parse_context = WorkspaceParseContext::new(&context.engine, offered_run)?;
    let apply_portfolio =
        |words| apply_default_portfolio(&context.engine, words, args.portfolio.as_ref());
    if let Some(definition) = find_definition(sentence)? {
        return Ok(AskResponse::from_text(definition));
    }
    if let Some(words) = parse_literal_command(sentence) {
        return confirm_or_execute(context, apply_portfolio(words)?, sentence);
    }
    if is_ordinary_var_request(sentence) {
        return Ok(AskResponse::from_text(
            "I cannot compute ordinary VaR over a horizon. A run gives only stressed VaR, which \
                 assumes that its scenario happens; `show last` has it.",
        ));
    }
    let complete_words =
        |words| apply_portfolio(drop_unused_table_options(&context.engine.workspace, words));
    let intent = parse_intent(sentence, &parse_context);
    tracing::info!(elapsed = ?start_time.elapsed(), "understood");
    let mut max_effect = CommandEffect::Change;
    let is_unrecognized = matches!(intent, Intent::Unrecognized(_));
    let fallback = match intent {
        Intent::Command(words) => {
            return confirm_or_execute(context, complete_words(words)?, sentence);
        }
        Intent::Question { question, choices } => {
            let choices = choices.into_iter().map(complete_words);
            return ask_question(
                &context.engine,
                &question,
                choices.collect::<Result<_, _>>()?,
            );
        }
        Intent::Answer(answer) => match question {
            Some(question) => return handle_answer(context, answer, question, args),
            None => AskResponse::from_text(
                "I have asked nothing that is still open, so I have run nothing.",
            ),
        },
        Intent::Help => {
            return Ok(AskResponse::with_examples(
                "I simulate scenarios on a causal model of the economy, and explain the loss.",
            ));
        }
        Intent::Thanks => return Ok(AskResponse::from_text("You are welcome.")),
        Intent::Negated => {
            max_effect = CommandEffect::Read;
            AskResponse::from_text("That has a \"no\" in it, so I have run nothing.")
        }
        Intent::Unrecognized(Some(reason)) => {
            AskResponse::from_text(format!("{reason} I have run nothing."))
        }
        Intent::Unrecognized(None) => {
            AskResponse::with_examples("I did not understand that, so I have run nothing.")
        }
    };
    if is_unrecognized {
        answer_unrecognized(context, sentence, &parse_context, fallback)
    } else {
        answer_with_llm(context, sentence, &parse_context, max_effect, fallback)
    }
}

/// Offers `sentence` to a deployed agent that covers its topic, and then to the language model.
fn answer_unrecognized(
    context: &CommandContext,
    sentence: &str,
    parse_context: &WorkspaceParseContext,
    mut fallback: AskResponse,
) -> Result<AskResponse, Error> {
    let topic = intent_parser::extract_topic(sentence, parse_context);
    // If a language model is configured, an unparsed sentence is not yet a failure.
    let is_failure = load_llm_settings(&context.engine)?.is_none();
    match topic
        .map(|topic| answer_by_agent(context, sentence, &topic, is_failure))
        .transpose()?
    {
        Some(AgentAnswer::Answered {
            agent_id: agent,
            text: answer,
        }) => {
            return Ok(AskResponse {
                blocks: vec![
                    Block::new_text(&answer),
                    Block::new_dim_text(format!("Answered by {agent}.")),
                ],
                answer: Some(answer),
                ..AskResponse::default()
            });
        }
        Some(AgentAnswer::Unanswered { remark }) => {
            fallback.blocks.extend(remark.map(Block::new_dim_text))
        }
        None => {}
    }
    answer_with_llm(
        context,
        sentence,
        parse_context,
        CommandEffect::Change,
        fallback,
    )
}

fn handle_answer(
    context: &CommandContext,
    answer: UserAnswer,
    question: PendingQuestion,
    args: &AskArgs,
) -> Result<AskResponse, Error> {
    let execute_draft_option =
        |option: &str| execute_words(context, &["draft".to_owned(), option.to_owned()]);
    match (answer, question) {
        (UserAnswer::Yes, PendingQuestion::Draft) => execute_draft_option("--accept"),
        (UserAnswer::No, PendingQuestion::Draft) => execute_draft_option("--discard"),
        (UserAnswer::Edit, PendingQuestion::Draft) => execute_draft_option("--edit"),
        (UserAnswer::Choice(_), PendingQuestion::Draft) => Ok(AskResponse::from_text(
            "The draft waits for /draft --accept, --edit or --discard.",
        )),
        (UserAnswer::Yes, PendingQuestion::Consent { consent, sentence }) => {
            with_memory(&context.engine, |memory| memory.consents.push(consent))?;
            answer_sentence(context, &sentence, args)
        }
        (_, PendingQuestion::Consent { .. }) => {
            Ok(AskResponse::from_text("Then I have sent nothing."))
        }
        (UserAnswer::No, _) => Ok(AskResponse::from_text("Then I have run nothing.")),
        (UserAnswer::Yes, PendingQuestion::Choose(choices)) if choices.len() == 1 => {
            complete_and_execute(context, choices[0].clone(), "")
        }
        (UserAnswer::Choice(number), PendingQuestion::Choose(choices))
            if number <= choices.len() =>
        {
            complete_and_execute(context, choices[number - 1].clone(), "")
        }
        (_, PendingQuestion::Choose(choices)) => {
            ask_question(&context.engine, "Which of these?", choices)
        }
    }
}
