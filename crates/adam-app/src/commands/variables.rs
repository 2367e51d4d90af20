//! `variables`: lists a world's variables and their initial values.

use adam_core::error::Error;
use adam_model::world::VariableScale;
use adam_render::{
    Block, Table,
    format::{format_date, format_level},
};
use clap::{Args, ValueHint};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::InputFile,
    services::inputs::load_world,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct VariablesArgs {
    /// The world's name or Turtle file
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
}

impl CommandArgs for VariablesArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct VariablesOutput {
    pub variables: Vec<VariableEntry>,
    #[serde(skip)]
    pub world_label: String,
    #[serde(skip)]
    pub as_of: Option<Date>,
}

#[derive(Serialize, JsonSchema)]
pub struct VariableEntry {
    pub name: String,
    pub label: String,
    pub aliases: Vec<String>,
    pub unit: Option<String>,
    pub scale: VariableScale,
    #[serde(rename = "start")]
    pub initial_value: f64,
    pub source: Option<String>,
    /// The proxy series, if the variable has no data of its own.
    pub proxy: Option<String>,
    #[serde(skip)]
    pub is_rate: bool,
}

impl CommandOutput for VariablesOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: VariablesArgs,
) -> Result<VariablesOutput, Error> {
    let world = load_world(&context.engine, args.world.as_ref())?.world;
    let variables = world.variables.into_iter().map(|variable| VariableEntry {
        is_rate: variable.is_rate(),
        name: variable.name,
        label: variable.label,
        aliases: variable.aliases,
        unit: variable.unit,
        scale: variable.scale,
        initial_value: variable.initial,
        source: variable.source,
        proxy: variable.proxy,
    });
    Ok(VariablesOutput {
        variables: variables.collect(),
        world_label: world.label,
        as_of: world.as_of,
    })
}

pub fn render(output: &VariablesOutput) -> Vec<Block> {
    let rows = output.variables.iter().map(|variable| {
        [
            variable.name.clone(),
            variable.label.clone(),
            format_level(variable.initial_value, variable.is_rate),
            variable.aliases.join(", "),
        ]
    });
    let table = Table::new(["Variable", "Label"])
        .with_numeric_columns(["Start"])
        .with_text_columns(["Aliases"])
        .with_rows(rows);
    let as_of = output
        .as_of
        .map(|date| format!("as of {}", format_date(date.into())))
        .unwrap_or_default();
    vec![
        Block::new_heading(&output.world_label, as_of),
        Block::Table(table),
    ]
}
