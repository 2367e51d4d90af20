//! Slash commands: all engine commands, plus those specific to the chat.

use adam_app::{
    commands::{Command, ask::AskArgs},
    dispatch::ignore_value_case,
    options::CountOrAll,
};
use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    names,
};
use adam_render::{Block, Table, render_error};
use clap::{FromArgMatches, Subcommand, error::ErrorKind};

use super::{explorer::ExploreArgs, keys::BINDINGS, review::ReviewArgs};

const HELP_WIDTH: usize = 80;

#[derive(Clone, Debug, PartialEq, Subcommand)]
pub enum SlashCommand {
    #[command(flatten)]
    Engine(Command),
    /// Walk through a causal model, and edit it
    Explore(ExploreArgs),
    /// Approve or reject what awaits review
    Review(ReviewArgs),
    /// Begin a new conversation
    #[command(alias = "clear")]
    New,
    /// List earlier conversations, or go back to one
    Resume {
        /// Its number in the list
        #[arg(value_name = "CONVERSATION")]
        number: Option<usize>,
        /// How many to list, or `all`
        #[arg(
            long,
            value_name = "N",
            default_value = "30",
            conflicts_with = "number"
        )]
        limit: CountOrAll,
    },
    /// Show the keys and commands, or one command's options
    Help {
        #[arg(value_name = "COMMAND")]
        command: Vec<String>,
    },
    /// Leave the chat
    #[command(alias = "exit")]
    Quit,
}

pub fn build_command_table() -> clap::Command {
    ignore_value_case(SlashCommand::augment_subcommands(
        clap::Command::new("adam")
            .multicall(true)
            .disable_help_subcommand(true)
            .term_width(HELP_WIDTH),
    ))
}

/// Parses a chat message. `Err` holds the blocks to display instead of running a command.
pub fn parse_message(message: &str) -> Result<SlashCommand, Vec<Block>> {
    let render_error = |diagnostic: Diagnostic| render_error(&Error::from(diagnostic));
    let Some(command) = message.strip_prefix('/') else {
        let is_quit = ["quit", "exit", "bye"].contains(&names::normalize_name(message).as_str());
        return Ok(if is_quit {
            SlashCommand::Quit
        } else {
            SlashCommand::Engine(Command::from(AskArgs {
                sentence: vec![message.to_owned()],
                portfolio: None,
            }))
        });
    };
    let words = shlex::split(command).ok_or_else(|| {
        render_error(
            Diagnostic::new("a quoted argument has no closing quote")
                .with_hint("Close it, or put a backslash before it."),
        )
    })?;
    let table = build_command_table();
    let name = words.first().map_or("", String::as_str);
    if table.find_subcommand(name).is_none() {
        let hint = names::suggest_name(name, table.get_subcommands().map(clap::Command::get_name));
        return Err(render_error(
            Diagnostic::new(format!(
                "there is no command {}",
                quote_text(&format!("/{name}"))
            ))
            .with_hint(hint),
        ));
    }
    match table
        .try_get_matches_from(&words)
        .and_then(|matches| SlashCommand::from_arg_matches(&matches))
    {
        Ok(SlashCommand::Help { command }) if !command.is_empty() => parse_message(&format!(
            "/{} --help",
            command.join(" ").trim_start_matches('/')
        )),
        Ok(slash) => Ok(slash),
        Err(help) if help.kind() == ErrorKind::DisplayHelp => {
            Err(vec![Block::Verbatim(help.to_string())])
        }
        Err(error) => Err(render_error(error.into())),
    }
}

pub fn render_help() -> Vec<Block> {
    let get_description = |command: &clap::Command| {
        command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let commands: Vec<_> = build_command_table()
        .get_subcommands()
        .map(|command| [format!("/{}", command.get_name()), get_description(command)])
        .collect();
    vec![
        Block::Table(Table::new(["Commands", ""]).with_rows(commands)),
        Block::Table(
            Table::new(["Keys", ""]).with_rows(
                BINDINGS
                    .iter()
                    .map(|binding| [binding.label, binding.description].map(String::from)),
            ),
        ),
        Block::new_dim_text(
            "Plain sentences work too. To select text, hold Shift (Option on macOS).",
        ),
    ]
}
