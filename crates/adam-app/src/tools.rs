//! Exposes the commands as tools for a language model or another assistant. A call is converted to
//! command-line arguments, so it goes through the same parser and limits as a typed command.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names,
};
use clap::{Arg, ArgAction};
use serde_json::{Map, Value, json};

use crate::{commands::Command, dispatch::CommandEffect};

#[derive(Clone, Debug)]
pub struct CommandTool {
    /// The command path joined by underscores, without a trailing `list`.
    pub name: String,
    command_path: Vec<String>,
    pub description: String,
    /// The effect of a call with only the required arguments.
    pub effect: CommandEffect,
    arguments: Vec<Arg>,
}

/// Commands and arguments reserved for users: a model must not call or test itself, approve its own
/// work, or write SQL.
const EXCLUDED_COMMANDS: [&str; 4] = ["ask", "doctor", "kg_promote", "agents_report"];
const EXCLUDED_ARGUMENTS: [&str; 13] = [
    "table", "query", "retrain", "threads", "accept", "edit", "discard", "help", "shard", "out",
    "on", "shards", "sbatch",
];
/// Arguments omitted from the brief schema, which is used for small context windows.
const RARE_ARGUMENTS: [&str; 14] = [
    "world",
    "history",
    "series",
    "dates",
    "decimal",
    "sheet",
    "value",
    "mapping",
    "keep_paths",
    "limits",
    "model",
    "limit",
    "expand",
    "seed",
];

pub fn list_tools() -> Vec<CommandTool> {
    let mut parser = Command::build_parser();
    let mut tools = Vec::new();
    parser.build();
    for command in parser.get_subcommands() {
        let leaves = command
            .get_subcommands()
            .filter(|leaf| leaf.get_name() != "help")
            .map(|leaf| (format!("{}_{}", command.get_name(), leaf.get_name()), leaf));
        let top_level =
            (!command.has_subcommands()).then(|| (command.get_name().to_owned(), command));
        tools.extend(
            leaves
                .chain(top_level)
                .filter(|(name, _)| !EXCLUDED_COMMANDS.contains(&name.as_str()))
                .map(|(name, leaf)| CommandTool::new(name, leaf))
                .filter(|tool| tool.effect < CommandEffect::Approve),
        );
    }
    tools
}

/// Returns the tools that need no user confirmation. `draft` is excluded, since a client can write
/// its own shocks and pass them to `run`.
pub fn list_unattended_tools() -> Vec<CommandTool> {
    let mut tools = list_tools();
    tools.retain(|tool| tool.effect < CommandEffect::Change && tool.name != "draft");
    tools
}

fn is_repeated(argument: &Arg) -> bool {
    matches!(argument.get_action(), ArgAction::Append)
}

impl CommandTool {
    fn new(name: String, command: &clap::Command) -> Self {
        let arguments = command
            .get_arguments()
            .filter(|argument| !EXCLUDED_ARGUMENTS.contains(&argument.get_id().as_str()));
        let mut tool = Self {
            command_path: name.split('_').map(str::to_owned).collect(),
            name: name.trim_end_matches("_list").to_owned(),
            description: command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default(),
            effect: CommandEffect::Change,
            arguments: arguments.cloned().collect(),
        };
        // The tool's effect is that of a call with placeholders for the required arguments.
        let build_placeholder = |argument: &Arg| match argument.get_possible_values().first() {
            Some(choice) => json!(choice.get_name()),
            None => json!(if argument.get_id() == "from" {
                "2000-01-01"
            } else {
                "1"
            }),
        };
        let required = tool.arguments.iter().filter(|argument| {
            argument.is_required_set()
                || ["scenarios", "sparql", "story"].contains(&argument.get_id().as_str())
        });
        let minimal_call = tool.build_command_words(
            &required
                .map(|argument| (argument.get_id().to_string(), build_placeholder(argument)))
                .collect(),
        );
        tool.effect = minimal_call
            .ok()
            .and_then(|words| Command::from_words(&words).ok())
            .map_or(CommandEffect::Change, |command| {
                command.as_args().get_effect()
            });
        tool
    }

    pub fn build_schema(&self, is_brief: bool) -> Map<String, Value> {
        let build_property = |argument: &Arg| {
            let choices: Vec<String> = argument
                .get_possible_values()
                .iter()
                .map(|value| value.get_name().to_owned())
                .collect();
            let is_count = argument.get_value_parser().type_id() == std::any::TypeId::of::<u64>();
            let item_schema = match () {
                () if !argument.get_action().takes_values() => json!({ "type": "boolean" }),
                () if !choices.is_empty() => json!({ "type": "string", "enum": choices }),
                () => json!({ "type": if is_count { "integer" } else { "string" } }),
            };
            let mut schema = if is_repeated(argument) {
                json!({ "type": "array", "items": item_schema })
            } else {
                item_schema
            };
            argument
                .get_help()
                .inspect(|help| schema["description"] = json!(help.to_string()));
            (argument.get_id().to_string(), schema)
        };
        let included = self
            .arguments
            .iter()
            .filter(|argument| !(is_brief && RARE_ARGUMENTS.contains(&argument.get_id().as_str())));
        let required = self
            .arguments
            .iter()
            .filter(|argument| argument.is_required_set())
            .map(|argument| argument.get_id().as_str());
        let parts = [
            ("type", json!("object")),
            (
                "properties",
                Value::Object(included.map(build_property).collect()),
            ),
            ("required", required.collect()),
        ];
        parts
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    /// Converts a tool call to command-line arguments. A value that starts with `-` is never parsed
    /// as an option.
    pub fn build_command_words(
        &self,
        call_arguments: &Map<String, Value>,
    ) -> Result<Vec<String>, Diagnostic> {
        let iter_ids = || {
            self.arguments
                .iter()
                .map(|argument| argument.get_id().as_str())
        };
        // Models often use the singular of a list argument's name.
        let matches_id = |key: &str, id: &str| {
            let key = names::normalize_name(key);
            key == names::normalize_name(id) || key + "s" == id
        };
        let find_value = |id: &str| {
            call_arguments
                .iter()
                .find_map(|(key, value)| matches_id(key, id).then_some(value))
        };
        if let Some(unknown) = call_arguments
            .keys()
            .find(|key| !iter_ids().any(|id| matches_id(key, id)))
        {
            return Err(Diagnostic::new(format!(
                "{} has no argument {}",
                self.name,
                quote_text(unknown)
            ))
            .with_hint(names::suggest_name(unknown, iter_ids())));
        }
        let mut positional = Vec::new();
        let mut options = Vec::new();
        for argument in &self.arguments {
            let values = match find_value(argument.get_id().as_str()) {
                Some(Value::Array(values)) => &values[..],
                other => other.map_or(&[][..], std::slice::from_ref),
            };
            for value in values
                .iter()
                .filter(|value| !matches!(value, Value::Null | Value::Bool(false)) && *value != "")
            {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                match argument.get_long() {
                    None => positional.push(text),
                    Some(long) if !argument.get_action().takes_values() => {
                        options.extend((text == "true").then(|| format!("--{long}")))
                    }
                    Some(long) if text.starts_with('-') => options.push(format!("--{long}={text}")),
                    Some(long) => options.extend([format!("--{long}"), text]),
                }
            }
        }
        let command_path = self.command_path.clone();
        Ok(match positional.iter().any(|text| text.starts_with('-')) {
            true => [command_path, options, vec!["--".to_owned()], positional].concat(),
            false => [command_path, positional, options].concat(),
        })
    }
}
