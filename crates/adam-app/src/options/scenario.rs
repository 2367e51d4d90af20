//! The arguments of the commands that create and read runs.

use adam_core::read_options::ReadOptions;
use adam_model::history::SeriesAssignment;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::{file::InputFile, what_if::WhatIfOptions};

/// The scenarios, the world and the starting levels of a run.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioOptions {
    /// A scenario's name, its YAML file, a table of dated values or a bundle; several are combined
    #[arg(required_unless_present = "shock", value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub scenarios: Vec<InputFile>,
    #[command(flatten)]
    #[serde(flatten)]
    pub what_if: WhatIfOptions,
    /// The world's name or Turtle file
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
    /// A table or directory to take the starting levels from; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub history: Vec<InputFile>,
    /// Map a variable to a history column that does not match by name
    #[arg(long, value_name = "VARIABLE=COLUMN", requires = "history")]
    #[serde(default)]
    pub series: Vec<SeriesAssignment>,
    #[command(flatten)]
    #[serde(flatten)]
    pub read_options: ReadOptions,
}

impl ScenarioOptions {
    pub fn list_files(&self) -> impl Iterator<Item = &InputFile> {
        self.scenarios
            .iter()
            .chain(&self.world)
            .chain(&self.history)
    }
}
