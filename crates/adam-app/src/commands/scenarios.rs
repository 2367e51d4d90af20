//! `scenarios`: lists the available scenarios, or prints the source of one.

use std::path::PathBuf;

use adam_core::error::Error;
use adam_model::scenario::Scenario;
use adam_render::{Block, Table};
use adam_storage::workspace::ResourceKind;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::InputFile,
    services::catalog::{ScenarioEntry, list_scenarios},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ScenariosArgs {
    /// The scenario to print
    #[arg(value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    pub scenario: Option<InputFile>,
    /// Expand its YAML anchors and merge keys
    #[arg(long, requires = "scenario")]
    #[serde(default)]
    pub expand: bool,
}

impl CommandArgs for ScenariosArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ScenariosOutput {
    Source { name: String, text: String },
    List(ScenarioList),
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ScenarioList {
    pub entries: Vec<ScenarioEntry>,
    /// The directory of the user's scenarios.
    #[serde(skip)]
    pub directory: PathBuf,
}

impl CommandOutput for ScenariosOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: ScenariosArgs,
) -> Result<ScenariosOutput, Error> {
    let workspace = &context.engine.workspace;
    let Some(InputFile(name)) = &args.scenario else {
        return Ok(ScenariosOutput::List(ScenarioList {
            entries: list_scenarios(workspace),
            directory: workspace.get_root().join("scenarios"),
        }));
    };
    let source = workspace.load_resource(ResourceKind::Scenarios, name)?;
    let text = if args.expand {
        Scenario::expand_yaml(&source.name, &source.text)?
    } else {
        source.text
    };
    Ok(ScenariosOutput::Source {
        name: source.name,
        text,
    })
}

pub fn render(output: &ScenariosOutput) -> Vec<Block> {
    match output {
        ScenariosOutput::Source { text, .. } => vec![Block::Verbatim(text.clone())],
        ScenariosOutput::List(list) => render_list(list),
    }
}

fn render_list(list: &ScenarioList) -> Vec<Block> {
    let rows = list
        .entries
        .iter()
        .map(|entry| [entry.name.clone(), entry.description.clone()]);
    vec![
        Block::Table(Table::new(["Scenario", "Description"]).with_rows(rows)),
        Block::new_dim_text(format!(
            "`scenarios NAME` prints one to start from. Those saved in {} are listed here.",
            list.directory.display()
        )),
    ]
}
