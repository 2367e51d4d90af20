//! `show`: displays a stored run, or one holding or variable in it.

use adam_core::error::Error;
use adam_render::Block;
use adam_storage::lake::DateStrides;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::echo::{EchoRequest, SingleRunInput},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{
        experiment::StoredRun,
        narration::{AnalysisOutput, Narration, narrate_analysis, save_figure_sources},
        run_index::load_run_metadata,
        traces::{load_all_traces, load_traces},
    },
    views::run::RunSummary,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ShowArgs {
    /// A run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN", default_value = "last")]
    pub run: String,
    /// A holding or variable to chart and analyse
    #[arg(long, visible_alias = "variable", value_name = "VARIABLE")]
    pub focus: Option<String>,
}

impl CommandArgs for ShowArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ShowOutput {
    #[serde(flatten)]
    pub summary: RunSummary,
    #[serde(flatten)]
    pub narration: Narration,
    #[serde(skip)]
    has_focus: bool,
}

impl CommandOutput for ShowOutput {}

pub(crate) fn execute(context: &CommandContext, args: ShowArgs) -> Result<ShowOutput, Error> {
    let metadata = load_run_metadata(&context.engine, &args.run)?;
    let input = SingleRunInput::from_run(&metadata, args.focus.as_deref())?;
    let focus = input.focus.clone();
    let analysis = AnalysisOutput::generate(context, EchoRequest::AnalyzeSimulationData(input))?;
    let traces = if metadata.get_strides() == DateStrides::EVERY_DATE {
        load_all_traces(context, &metadata)?
    } else {
        let variable = focus.as_ref().and_then(|focus| focus.variable.as_deref());
        load_traces(context, &metadata, variable.as_slice())?
    };
    save_figure_sources(&context.engine, &analysis.facts)?;
    let run = StoredRun {
        metadata,
        traces,
        focus,
        analysis,
    };
    let mut output = ShowOutput {
        summary: RunSummary::new(run, Vec::new()),
        narration: Narration::default(),
        has_focus: args.focus.is_some(),
    };
    let RunSummary {
        analysis, inputs, ..
    } = &output.summary;
    output.narration = narrate_analysis(context, analysis, inputs, || render(&output))?;
    output.summary.analysis.apply_narration(&output.narration);
    Ok(output)
}

pub fn render(output: &ShowOutput) -> Vec<Block> {
    output.narration.render_after(|| {
        if output.has_focus {
            output.summary.render_focus_blocks()
        } else {
            output.summary.render_blocks([])
        }
    })
}
