//! The response to a sentence, including the questions that Adam asks back.

use adam_core::error::Error;
use adam_render::{Block, Table, TextStyle, format::format_command_line};

use super::{EXAMPLES, Example, consent::find_quoted_files};
use crate::{
    commands::CommandResult,
    engine::Engine,
    services::{
        llm::LlmUsage,
        memory::{PendingQuestion, with_memory},
    },
};

/// The response to a sentence.
#[derive(Default)]
pub(crate) struct AskResponse {
    /// The last command executed, or empty if none was.
    pub command: String,
    pub result: Option<CommandResult>,
    pub blocks: Vec<Block>,
    /// The answer text, if it differs from `blocks` rendered as plain text.
    pub answer: Option<String>,
    pub choices: Vec<String>,
    pub model: Option<LlmUsage>,
    /// Whether the answer may quote a file, in which case it is never sent to a language model.
    pub quotes_files: bool,
}

impl AskResponse {
    pub fn from_text(text: impl ToString) -> Self {
        Self {
            blocks: vec![Block::new_text(text.to_string())],
            ..Self::default()
        }
    }

    pub fn with_examples(text: &str) -> Self {
        let examples = Table::new(["", ""]).with_rows(EXAMPLES.map(Example::to_row));
        Self {
            blocks: vec![
                Block::new_text(format!("{text} Try:")),
                Block::Table(examples),
            ],
            ..Self::default()
        }
    }
}

/// Asks `question`, and remembers `choices` so that the next message can select one.
pub(crate) fn ask_question(
    engine: &Engine,
    question: &str,
    choices: Vec<Vec<String>>,
) -> Result<AskResponse, Error> {
    let mut response = AskResponse::from_text(question);
    response.choices = choices
        .iter()
        .map(|words| format_command_line(words))
        .collect();
    for words in &choices {
        response.quotes_files |= !find_quoted_files(engine, words, None)?.is_empty();
    }
    response.blocks.extend(match &response.choices[..] {
        [] => Vec::new(),
        [choice] => vec![
            Block::new_prefixed_text(TextStyle::Accent, format!("/{choice}"), ""),
            Block::new_dim_text("Nothing has been run. Say yes to run it."),
        ],
        choices => {
            let rows = (1..)
                .zip(choices)
                .map(|(number, choice): (u32, _)| [number.to_string(), format!("/{choice}")]);
            vec![
                Block::Table(Table::new(["", ""]).with_rows(rows)),
                Block::new_dim_text("Nothing has been run. Say a number to choose."),
            ]
        }
    });
    with_memory(engine, |memory| {
        memory.question = (!choices.is_empty()).then_some(PendingQuestion::Choose(choices))
    })?;
    Ok(response)
}
