//! `risk`: assesses the severity, concentration and uncertainty of a run's loss.

use adam_core::error::Error;
use adam_render::Block;
use adam_simulation::results::RunResult;
use adam_storage::lake::RunId;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::echo::{EchoRequest, SingleRunInput},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{
        narration::{AnalysisOutput, Narration, narrate_analysis, save_figure_sources},
        run_index::load_run_metadata,
    },
    views::run::render_heading,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct RiskArgs {
    /// A run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN", default_value = "last")]
    pub run: String,
}

impl CommandArgs for RiskArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RiskOutput {
    pub run_id: RunId,
    #[serde(flatten)]
    pub analysis: AnalysisOutput,
    #[serde(flatten)]
    pub narration: Narration,
    #[serde(skip)]
    result: RunResult,
}

impl CommandOutput for RiskOutput {}

pub(crate) fn execute(context: &CommandContext, args: RiskArgs) -> Result<RiskOutput, Error> {
    let metadata = load_run_metadata(&context.engine, &args.run)?;
    let request = EchoRequest::AssessRisk(SingleRunInput::from_run(&metadata, None)?);
    let analysis = AnalysisOutput::generate(context, request)?;
    save_figure_sources(&context.engine, &analysis.facts)?;
    let mut output = RiskOutput {
        run_id: metadata.run_id,
        analysis,
        narration: Narration::default(),
        result: metadata.result,
    };
    output.narration = narrate_analysis(context, &output.analysis, &metadata.inputs, || {
        render(&output)
    })?;
    output.analysis.apply_narration(&output.narration);
    Ok(output)
}

pub fn render(output: &RiskOutput) -> Vec<Block> {
    output.narration.render_after(|| {
        let mut blocks = vec![render_heading(output.run_id.as_str(), &output.result)];
        blocks.extend(output.analysis.render_sections());
        blocks
    })
}
