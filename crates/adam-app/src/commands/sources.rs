//! `sources`: lists the field of the run's result that each figure of an answer comes from.

use std::path::PathBuf;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
};
use adam_render::{Block, Table};
use adam_storage::lake::RunId;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::echo::{EchoRequest, SingleRunInput},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::{
        memory::{FigureSource, find_session_last_run, with_memory},
        narration::{collect_figure_sources, run_analysis},
        run_index::find_run,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct SourcesArgs {
    /// Only the figures that match this text, such as 570k
    #[arg(value_name = "FIGURE")]
    pub figure: Option<String>,
    /// Use this run's analysis [default: the last answer]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
}

impl CommandArgs for SourcesArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct SourcesOutput {
    pub sources: Vec<FigureSource>,
    #[serde(skip)]
    run_id: RunId,
    #[serde(skip)]
    run_directory: PathBuf,
}

impl CommandOutput for SourcesOutput {}

pub(crate) fn execute(context: &CommandContext, args: SourcesArgs) -> Result<SourcesOutput, Error> {
    let engine = &context.engine;
    let run_id = match &args.run {
        Some(name) => find_run(&engine.store, name)?,
        None => find_session_last_run(engine)?,
    };
    let saved_sources = with_memory(engine, |memory| memory.sources.clone())?
        .filter(|saved| args.run.is_none() && saved.latest_run.as_ref() == Some(&run_id));
    let input = SingleRunInput::from_run(&engine.lake.read_metadata(&run_id)?, None)?;
    let request = EchoRequest::AnalyzeSimulationData(input);
    let analysis = run_analysis(context, &request)?;
    let mut sources = saved_sources.map_or_else(
        || collect_figure_sources(&analysis.facts),
        |saved| saved.figures,
    );
    if let Some(figure) = &args.figure {
        let figure = figure.trim_start_matches(['$', '-', '+']).to_lowercase();
        sources.retain(|source| matches_figure(source, &figure));
        if sources.is_empty() {
            sources = collect_figure_sources(&request.collect_facts(&analysis));
            sources.retain(|source| matches_figure(source, &figure));
        }
        if sources.is_empty() {
            let message = format!("the last answer has no figure {}", quote_text(&figure));
            return Err(Diagnostic::new(message)
                .with_hint("`sources` lists those that it has.")
                .into());
        }
    }
    Ok(SourcesOutput {
        sources,
        run_directory: engine.lake.get_run_directory(&run_id),
        run_id,
    })
}

pub fn render(output: &SourcesOutput) -> Vec<Block> {
    let rows = output
        .sources
        .iter()
        .map(|source| [&source.figure, &source.label, &source.source].map(String::clone));
    vec![
        Block::Table(Table::new(["Figure", "What it is", "Field"]).with_rows(rows)),
        Block::new_dim_text(format!(
            "A field is of `show {} --json`. The run's inputs and results are in {}.",
            output.run_id,
            output.run_directory.display()
        )),
    ]
}

/// Returns whether a word of the source's figure is the lowercase `figure`, with or without a unit
/// suffix.
fn matches_figure(source: &FigureSource, figure: &str) -> bool {
    source
        .figure
        .to_lowercase()
        .split([' ', '(', ')'])
        .any(|word| word == figure || word.trim_end_matches(['%', 'k', 'm', 'b']) == figure)
}
