//! `export`: writes a run's results to a CSV, Parquet or Excel file. Paths are resimulated from the
//! archived inputs, which is faster than reading them.

mod sheets;

use std::{ops::Range, path::PathBuf};

use adam_core::{diagnostic::Diagnostic, error::Error, number::parse_count};
use adam_model::world::VariableId;
use adam_render::{
    Block,
    format::{format_count, format_thousands},
    sheet::Sheet,
};
use adam_simulation::wsm::Simulation;
use adam_storage::lake::{
    RunId, RunMetadata, TableFormat, TableWriter, build_loss_frame, build_summary_frame,
    convert_frame_to_sheet,
};
use clap::{Args, ValueEnum, ValueHint};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{CountOrAll, OutputFile},
    services::{
        destination::{OutputDestination, build_file_stem, render_confirmation},
        inputs::compilation::recompile_run,
        output_check::FileUsage,
        run_index::load_run_metadata,
        thread_pool::build_configured_thread_pool,
        traces::{load_all_traces, load_traces},
    },
    views::report::provenance::{ProvenanceRow, build_provenance},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ExportArgs {
    /// A run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN", default_value = "last")]
    pub run: String,
    /// A .csv, .parquet or .xlsx file, or `csv`, `parquet` or `xlsx` for a new one in this
    /// directory
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath, default_value = "xlsx")]
    pub file: OutputFile,
    /// What to write [default: summary, or in Excel all but the paths]
    #[arg(long, value_enum)]
    pub what: Option<ExportContent>,
    /// Only this variable; may be repeated
    #[arg(long, value_name = "VARIABLE")]
    #[serde(default)]
    pub variable: Vec<String>,
    /// Only the first N paths, or those from A up to B, as A..B [default: all]
    #[arg(long, value_name = "N", value_parser = parse_path_range)]
    pub paths: Option<Range<u64>>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum ExportContent {
    /// Each variable's band at every date
    #[default]
    Summary,
    /// Each variable on every path at every date
    Paths,
    /// The band of the portfolio's loss at every date
    Loss,
    /// Each holding's value and loss, or why it is unmapped
    Positions,
    /// How often each event was triggered, and the loss if triggered
    Events,
}

fn parse_path_range(text: &str) -> Result<Range<u64>, String> {
    let range = match text.split_once("..") {
        Some((first, end)) => parse_count(first)?..parse_count(end)?,
        None => 0..text.parse::<CountOrAll>()?.0,
    };
    if range.is_empty() {
        Err("this range has no paths; 0..10 has the first ten".to_owned())
    } else {
        Ok(range)
    }
}

impl CommandArgs for ExportArgs {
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
pub struct ExportOutput {
    pub run_id: RunId,
    pub file: PathBuf,
    #[serde(rename = "rows")]
    pub row_count: u64,
    /// Whether the file has a sheet for every table, instead of one table.
    #[serde(skip)]
    is_workbook: bool,
    #[serde(skip)]
    is_overwrite: bool,
}

impl CommandOutput for ExportOutput {}

pub(crate) fn execute(context: &CommandContext, args: ExportArgs) -> Result<ExportOutput, Error> {
    let format = TableFormat::from_path(&OutputDestination::resolve_extension(&args.file.0))?;
    validate_filters(&args)?;
    let mut metadata = load_run_metadata(&context.engine, &args.run)?;
    let variables = resolve_variables(&metadata, &args.variable)?;
    let names: Vec<&str> = variables.iter().map(String::as_str).collect();
    let content = args
        .what
        .or((format != TableFormat::Excel).then(ExportContent::default));
    let suffix = content
        .map(|content| format!("-{content:?}").to_lowercase())
        .unwrap_or_default();
    let destination = OutputDestination::new(&args.file.0, &(build_file_stem(&metadata) + &suffix));
    let sink = TableWriter::create_file(&destination.path, format)?
        .with_overwrite(destination.is_overwrite);
    let run = &metadata.result;
    let row_count = match content {
        None => sink.write_sheets(
            &build_workbook(context, &metadata, &names)?,
            &context.start_stage("Writing".to_owned()),
        )?,
        Some(ExportContent::Paths) => {
            export_paths(context, sink, &mut metadata, &names, args.paths)?
        }
        Some(ExportContent::Summary) => {
            let traces = load_all_traces(context, &metadata)?;
            sink.write_batches([Ok(build_summary_frame(&traces, &names, false))])?
        }
        Some(ExportContent::Loss) => {
            sink.write_batches([Ok(build_loss_frame(&load_traces(context, &metadata, &[])?))])?
        }
        Some(ExportContent::Positions) => {
            sink.write_sheets(&[sheets::build_positions_sheet(run)], context)?
        }
        Some(ExportContent::Events) => {
            sink.write_sheets(&[sheets::build_events_sheet(run)], context)?
        }
    };
    Ok(ExportOutput {
        run_id: metadata.run_id,
        file: destination.path,
        row_count,
        is_workbook: content.is_none(),
        is_overwrite: destination.is_overwrite,
    })
}

pub fn render(output: &ExportOutput) -> Vec<Block> {
    let content = if output.is_workbook {
        "a workbook".to_owned()
    } else {
        format_count(output.row_count, "row")
    };
    let description = format!("{content} of run {}", output.run_id);
    vec![render_confirmation(
        &description,
        &output.file,
        output.is_overwrite,
    )]
}

/// Fails if `--paths` or `--variable` does not apply to the content that `--what` selects.
fn validate_filters(args: &ExportArgs) -> Result<(), Diagnostic> {
    if args.paths.is_some() && args.what != Some(ExportContent::Paths) {
        return Err(
            Diagnostic::new("--paths applies only to --what paths").with_hint("Add --what paths.")
        );
    }
    if !args.variable.is_empty()
        && matches!(
            args.what,
            Some(ExportContent::Loss | ExportContent::Positions | ExportContent::Events)
        )
    {
        return Err(
            Diagnostic::new("--variable applies only to --what summary and --what paths")
                .with_hint("Leave it out."),
        );
    }
    Ok(())
}

/// Builds the sheets of a run's workbook. Bands that exceed the sheet size limit are omitted,
/// with a note in the overview.
fn build_workbook(
    context: &CommandContext,
    metadata: &RunMetadata,
    variables: &[&str],
) -> Result<Vec<Sheet>, Error> {
    let run = &metadata.result;
    let loss = convert_frame_to_sheet(
        "Loss",
        &build_loss_frame(&load_traces(context, metadata, &[])?),
    );
    let mut provenance_rows = build_provenance(metadata);
    let bands =
        match Sheet::validate_size(loss.rows.len() * variables.len(), loss.columns.len() + 1) {
            Ok(()) => Some(convert_frame_to_sheet(
                "Bands",
                &build_summary_frame(&load_all_traces(context, metadata)?, variables, true),
            )),
            Err(diagnostic) => {
                let reason = format!("The variables' bands are left out: {diagnostic}");
                context.emit_notice(Block::new_warning(&reason));
                provenance_rows.push(ProvenanceRow::new("Left out", reason));
                None
            }
        };
    let mut workbook = vec![
        sheets::build_overview_sheet(run, provenance_rows),
        sheets::build_risk_sheet(run),
        sheets::build_positions_sheet(run),
        sheets::build_events_sheet(run),
        sheets::build_variables_sheet(run),
        loss,
    ];
    workbook.extend(bands);
    workbook.push(sheets::build_distribution_sheet(run));
    Ok(workbook)
}

fn export_paths(
    context: &CommandContext,
    sink: TableWriter,
    metadata: &mut RunMetadata,
    names: &[&str],
    requested_paths: Option<Range<u64>>,
) -> Result<u64, Error> {
    let path_count = metadata.result.path_count;
    let paths = requested_paths.map_or(0..path_count, |requested| {
        requested.start..requested.end.min(path_count)
    });
    if paths.is_empty() {
        return Err(Diagnostic::new(format!(
            "the run has only {}",
            format_count(path_count, "path")
        ))
        .with_hint(format!(
            "They are numbered from 0 to {}.",
            format_thousands(path_count - 1)
        ))
        .into());
    }
    let world = metadata.inputs.load_world()?;
    let variables: Vec<VariableId> = names
        .iter()
        .map(|name| world.resolve_variable(name))
        .collect::<Result<_, _>>()?;
    let plan = recompile_run(&world, metadata)?.plan;
    let stage = context.start_stage(format!(
        "Writing {}",
        format_count(paths.end - paths.start, "path")
    ));
    let simulation = Simulation::new(&plan, metadata.result.seed);
    let pool = build_configured_thread_pool(&context.engine.workspace)?;
    sink.write_paths(simulation, paths, &variables, &pool, &stage)
}

/// Returns the canonical names of the `requested` variables without duplicates, or all variables if
/// it is empty.
fn resolve_variables(
    metadata: &RunMetadata,
    requested: &[String],
) -> Result<IndexSet<String>, Error> {
    if requested.is_empty() {
        return Ok(metadata.result.variables.keys().cloned().collect());
    }
    let world = metadata.inputs.load_world()?;
    requested
        .iter()
        .map(|name| Ok(world[world.resolve_variable(name)?].name.clone()))
        .collect()
}
