//! `save`: stores a run's what-if as a scenario.

use std::path::PathBuf;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_import::files::expand_home;
use adam_render::Block;
use adam_storage::{
    lake::ScenarioInput,
    workspace::{ResourceKind, write_atomically},
};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{memory::find_session_last_run, run_index::find_run, what_if::WHAT_IF_NAME},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct SaveArgs {
    /// A name to run it by, or a .yaml file; nothing is overwritten
    #[arg(value_name = "NAME")]
    pub name: String,
    /// The run whose what-if to save [default: the last]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
}

impl CommandArgs for SaveArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SaveOutput {
    pub name: String,
    pub file: PathBuf,
    /// The scenario's YAML.
    pub text: String,
    /// The names of the scenarios that the what-if was added to.
    #[serde(skip)]
    underlying_scenarios: Vec<String>,
}

impl CommandOutput for SaveOutput {}

pub(crate) fn execute(context: &CommandContext, args: SaveArgs) -> Result<SaveOutput, Error> {
    let run = args.run.as_ref().map_or_else(
        || find_session_last_run(&context.engine),
        |run| find_run(&context.engine.store, run),
    )?;
    let inputs = context.engine.lake.read_metadata(&run)?.inputs.scenarios;
    let Some((ScenarioInput::Bssds { source, .. }, others)) = inputs
        .split_last()
        .filter(|(last, _)| last.get_name() == WHAT_IF_NAME)
    else {
        return Err(Diagnostic::new(format!("run {run} was not a what-if"))
            .with_hint("`scenarios NAME` prints a scenario.")
            .into());
    };
    let file = expand_home(&args.name);
    let file = if ResourceKind::Scenarios.matches_extension(&file) {
        if file.exists() {
            return Err(
                Diagnostic::new(format!("{} already exists", file.display()))
                    .with_hint("Choose another name.")
                    .into(),
            );
        }
        write_atomically(&file, &source.text, false).map(|()| file)?
    } else {
        context
            .engine
            .workspace
            .save_resource(ResourceKind::Scenarios, &args.name, &source.text)?
    };
    Ok(SaveOutput {
        name: args.name,
        file,
        text: source.text.clone(),
        underlying_scenarios: others
            .iter()
            .map(|input| input.get_name().to_owned())
            .collect(),
    })
}

pub fn render(output: &SaveOutput) -> Vec<Block> {
    let scenarios = output.underlying_scenarios.iter().chain([&output.name]);
    vec![Block::new_text(format!(
        "Saved the what-if as {}. To run it again: run {}",
        output.file.display(),
        shlex::try_join(scenarios.map(String::as_str)).unwrap_or_default()
    ))]
}
