//! `compare`: shows runs side by side, with the differences between their inputs.

mod input_diff;
mod measures;

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_render::{
    AxisUnits, Block, LossScale, OverlayChart, OverlayPoint, OverlaySeries, Table, TextStyle,
    format::get_file_name,
};
use adam_simulation::results::RunSeries;
use adam_storage::{bundle::RunFigures, lake::RunMetadata};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    input_diff::InputDifference,
    measures::{ComparedRun, PerMeasure},
};
use self::{input_diff::compare_inputs, measures::build_measure_rows};
use crate::{
    agents::echo::{EchoRequest, MultiRunInput, enumerate_with_letters},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::Engine,
    services::{
        narration::{AnalysisOutput, Narration, narrate_analysis, save_figure_sources},
        run_index::load_run_metadata,
        traces::load_traces,
    },
    views::run::render_losses,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct CompareArgs {
    /// Runs by ID or scenario; each is compared with the first [default: the last two]
    #[arg(value_name = "RUN")]
    #[serde(default)]
    pub runs: Vec<String>,
}

impl CommandArgs for CompareArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CompareOutput {
    pub runs: Vec<ComparedRun>,
    pub differences: Vec<InputDifference>,
    #[serde(flatten)]
    pub analysis: AnalysisOutput,
    #[serde(flatten)]
    pub narration: Narration,
    #[serde(skip)]
    pub(crate) metadata: Vec<RunMetadata>,
    /// Each run's loss at every date, or `None` if the runs are identical.
    #[serde(skip)]
    traces: Option<Vec<RunSeries>>,
}

impl CommandOutput for CompareOutput {}

pub(crate) fn execute(context: &CommandContext, args: CompareArgs) -> Result<CompareOutput, Error> {
    let mut output = compare_runs(context, &args)?;
    save_figure_sources(&context.engine, &output.analysis.facts)?;
    let inputs = &output.metadata[0].inputs;
    output.narration = narrate_analysis(context, &output.analysis, inputs, || render(&output))?;
    output.analysis.apply_narration(&output.narration);
    Ok(output)
}

pub fn render(output: &CompareOutput) -> Vec<Block> {
    output.narration.render_after(|| render_result(output))
}

/// Compares the runs without calling a language model or changing the conversation memory.
pub(crate) fn compare_runs(
    context: &CommandContext,
    args: &CompareArgs,
) -> Result<CompareOutput, Error> {
    let runs = load_compared_runs(&context.engine, args)?;
    let analysis = AnalysisOutput::generate(context, build_comparison_request(&runs))?;
    let load_loss_traces = || {
        runs.iter()
            .map(|run| load_traces(context, run, &[]))
            .collect::<Result<_, _>>()
    };
    let traces = (!are_identical(&runs)).then(load_loss_traces).transpose()?;
    Ok(CompareOutput {
        runs: ComparedRun::from_runs(&runs),
        differences: compare_inputs(&runs),
        analysis,
        narration: Narration::default(),
        metadata: runs,
        traces,
    })
}

pub(crate) fn build_comparison_request(runs: &[RunMetadata]) -> EchoRequest {
    EchoRequest::CompareRuns(MultiRunInput {
        runs: runs.iter().map(|run| run.result.clone()).collect(),
    })
}

pub(crate) fn load_compared_runs(
    engine: &Engine,
    args: &CompareArgs,
) -> Result<Vec<RunMetadata>, Error> {
    limits::COMPARED_RUNS.check_amount(args.runs.len() as u64)?;
    let names: Vec<&str> = match &args.runs[..] {
        [] => vec!["previous", "last"],
        [name] => vec![name, "last"],
        names => names.iter().map(String::as_str).collect(),
    };
    let runs: Vec<RunMetadata> = names
        .into_iter()
        .map(|name| load_run_metadata(engine, name))
        .collect::<Result<_, _>>()?;
    if runs.iter().all(|run| run.run_id == runs[0].run_id) {
        let message = format!("run {} would be compared with itself", runs[0].run_id);
        return Err(Diagnostic::new(message)
            .with_hint("Name two runs; `runs` lists them.")
            .into());
    }
    Ok(runs)
}

/// Returns the run's scenario name, followed by its portfolio name if the portfolios of `runs`
/// differ.
pub(crate) fn format_run_title(runs: &[RunMetadata], run: &RunMetadata) -> String {
    let scenario = &run.result.scenario;
    let portfolio = &run.result.portfolio.name;
    if runs
        .iter()
        .all(|other| other.result.portfolio.name == *portfolio)
    {
        scenario.clone()
    } else {
        format!("{scenario}, on {}", get_file_name(portfolio))
    }
}

fn are_identical(runs: &[RunMetadata]) -> bool {
    let first = RunFigures::from(&runs[0].result);
    runs.iter()
        .map(|run| RunFigures::from(&run.result))
        .all(|figures| figures.digest == first.digest && figures.has_same_losses(&first))
}

fn render_result(output: &CompareOutput) -> Vec<Block> {
    let runs = &output.metadata;
    let list_letters = || enumerate_with_letters(runs).map(|(letter, _)| letter.to_string());
    let names = enumerate_with_letters(runs).map(|(letter, run)| {
        [
            letter.to_string(),
            run.run_id.to_string(),
            format_run_title(runs, run),
        ]
    });
    let mut blocks = vec![Block::Table(Table::new(["", "", ""]).with_rows(names))];
    if let Some(traces) = &output.traces {
        blocks.extend(output.analysis.render_sections());
        blocks.extend([
            Block::from(build_loss_overlay(runs, traces)),
            Block::Table(
                Table::new(["Loss"])
                    .with_numeric_columns(list_letters())
                    .with_rows(build_measure_rows(runs)),
            ),
            Block::new_dim_text(
                "± is the Monte Carlo standard error of a difference, and * marks a difference of \
                 more than two standard errors.",
            ),
        ]);
    } else {
        let text = "These runs have the same paths and the same losses.";
        blocks.push(Block::new_prefixed_text(
            TextStyle::Strong,
            "Identical.",
            text,
        ));
        blocks.extend(render_losses(&runs[0].result));
    }
    let rows = output
        .differences
        .iter()
        .map(|difference| [std::slice::from_ref(&difference.input), &difference.values].concat());
    blocks.push(if output.differences.is_empty() {
        Block::new_text("Their inputs are the same.")
    } else {
        Block::Table(
            Table::new(["What differed"])
                .with_text_columns(list_letters())
                .with_rows(rows),
        )
    });
    blocks
}

fn build_loss_overlay(runs: &[RunMetadata], traces: &[RunSeries]) -> OverlayChart {
    let get_net_value = |run: &RunMetadata| run.result.portfolio.get_net_value();
    let get_scale = |run| LossScale::new_shared(get_net_value(run), runs.iter().map(get_net_value));
    let mut lines = Vec::new();
    for ((letter, run), traces) in enumerate_with_letters(runs).zip(traces) {
        let scale = get_scale(run);
        let changes = traces
            .loss
            .bands
            .iter()
            .map(|band| scale.scale_amount(-band.mean));
        let points = traces
            .dates
            .iter()
            .zip(changes)
            .map(|(&date, value)| OverlayPoint { date, value });
        lines.push(OverlaySeries {
            letter,
            points: points.collect(),
        });
    }
    let units = get_scale(&runs[0]).select_units(AxisUnits::Change);
    OverlayChart::new("Mean gain or loss", units, &lines)
}
