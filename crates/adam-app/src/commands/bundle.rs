//! `bundle`: writes every input of a run to one file.

use std::path::PathBuf;

use adam_core::error::Error;
use adam_import::files::expand_home;
use adam_render::{
    Block,
    format::{format_count, format_money},
};
use adam_storage::{bundle::Bundle, lake::RunId};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::OutputFile,
    services::{output_check::FileUsage, run_index::find_run},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct BundleArgs {
    /// A run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN")]
    pub run: String,
    /// The file to write, such as crisis.adam
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: OutputFile,
}

impl CommandArgs for BundleArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs([&self.file]);
        usage.results.push(&self.run);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleOutput {
    pub run_id: RunId,
    pub file: PathBuf,
    /// The digest that a replay must reproduce.
    pub digest: String,
    /// A reminder that the file discloses the portfolio.
    pub warning: String,
}

impl CommandOutput for BundleOutput {}

pub(crate) fn execute(context: &CommandContext, args: BundleArgs) -> Result<BundleOutput, Error> {
    let run_id = find_run(&context.engine.store, &args.run)?;
    let file = expand_home(&args.file.0);
    let metadata = context.engine.lake.read_metadata(&run_id)?;
    let digest = metadata.result.digest.clone();
    let portfolio = &metadata.inputs.portfolio;
    let warning = format!(
        "The bundle holds the whole portfolio: {} worth {}. Share it only with those who may \
         see them.",
        format_count(portfolio.holdings.len() as u64, "holding"),
        format_money(portfolio.compute_total_value())
    );
    Bundle::from(metadata).write_file(&file)?;
    context.emit_notice(Block::new_warning(&warning));
    Ok(BundleOutput {
        run_id,
        file,
        digest,
        warning,
    })
}

pub fn render(output: &BundleOutput) -> Vec<Block> {
    vec![Block::new_text(format!(
        "Wrote every input of run {run_id} to {file}. `adam replay {file}` reproduces it in any \
         workspace.",
        run_id = output.run_id,
        file = output.file.display()
    ))]
}
