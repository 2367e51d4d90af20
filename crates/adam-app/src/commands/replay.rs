//! `replay`: simulates a run or a bundle again, and compares the result with the recorded one.

use adam_core::{
    diagnostic::SourceLocation,
    error::{Error, ExitStatus},
};
use adam_import::files::expand_home;
use adam_render::{
    Block, Table, TextStyle,
    format::{format_count, format_date, format_money},
    stressed_labels,
};
use adam_simulation::{results::RunResult, wsm::ALGORITHM_VERSION};
use adam_storage::{
    bundle::{Bundle, OriginalRun, RunFigures},
    lake::RunId,
};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::Engine,
    options::{ComputeOptions, InputFile},
    services::{
        checkpoint::CheckpointDirectory,
        cluster::simulate_on_cluster,
        experiment::{Experiment, RetentionPolicy, is_bundle, simulate_experiment, store_run},
        output_check::FileUsage,
        run_index::find_run,
        shards::{ShardOutput, simulate_shard},
        thread_pool::build_thread_pool,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ReplayArgs {
    /// A bundle, a run's ID, a scenario's name, `last` or `previous`
    #[arg(value_name = "RUN", default_value = "last", value_hint = ValueHint::FilePath)]
    pub run: InputFile,
    #[command(flatten)]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

impl CommandArgs for ReplayArgs {
    fn get_effect(&self) -> CommandEffect {
        if self.compute.has_external_effects() {
            CommandEffect::Change
        } else {
            CommandEffect::Simulate
        }
    }

    fn is_standalone(&self) -> bool {
        self.compute.shard.is_some() && is_bundle(&self.run)
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs(&self.compute.out);
        usage.inputs.push(&self.run);
        usage.results.push(&self.run.0);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ReplayOutput {
    Compared(Box<ReplayComparison>),
    /// The output with `--shard`.
    Shard(ShardOutput),
}

/// A replayed run's figures, beside the recorded ones.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplayComparison {
    /// The ID of the stored run that has the replayed figures.
    pub run_id: RunId,
    pub digest: String,
    pub identical: bool,
    /// The likely cause of a difference, or a note that the algorithm has changed.
    pub explanation: Option<String>,
    /// The version of this program's simulation algorithm.
    pub algorithm: u32,
    pub algorithm_changed: bool,
    pub recorded: OriginalRun,
    pub replayed: RunFigures,
    #[serde(skip)]
    scenario: String,
    #[serde(skip)]
    path_count: u64,
    /// Whether the replay added `run_id` to the workspace.
    #[serde(skip)]
    is_newly_stored: bool,
}

impl ReplayComparison {
    pub(crate) fn new(recorded: OriginalRun, result: &RunResult) -> Self {
        let replayed = recorded.figures.select_comparable(result);
        let has_same_paths = replayed.digest == recorded.figures.digest;
        let identical = has_same_paths && replayed.has_same_losses(&recorded.figures);
        let algorithm_changed = recorded.algorithm != ALGORITHM_VERSION;
        Self {
            run_id: recorded.run_id.clone(),
            digest: replayed.digest.clone(),
            identical,
            explanation: (!identical || algorithm_changed)
                .then(|| explain_difference(&recorded, has_same_paths)),
            algorithm: ALGORITHM_VERSION,
            algorithm_changed,
            recorded,
            replayed,
            scenario: result.scenario.clone(),
            path_count: result.path_count,
            is_newly_stored: false,
        }
    }

    pub(crate) fn get_exit_status(&self) -> ExitStatus {
        if self.identical {
            ExitStatus::Success
        } else {
            ExitStatus::Failure
        }
    }

    /// Renders whether the figures are identical, and the explanation.
    pub(crate) fn render_verdict(&self) -> Vec<Block> {
        let run_id = &self.recorded.run_id;
        let mut blocks = vec![if self.identical {
            Block::new_prefixed_text(
                TextStyle::Strong,
                "Identical.",
                format!(
                    "Run {run_id} was simulated again on {}, and has the same digest and losses.",
                    format_count(self.path_count, "path")
                ),
            )
        } else {
            Block::new_prefixed_text(
                TextStyle::Error,
                "Not identical.",
                format!("Run {run_id} was simulated again, and differs."),
            )
        }];
        blocks.extend(self.explanation.iter().map(Block::new_text));
        blocks
    }
}

impl CommandOutput for ReplayOutput {
    fn get_exit_status(&self) -> ExitStatus {
        match self {
            Self::Compared(comparison) => comparison.get_exit_status(),
            Self::Shard(_) => ExitStatus::Success,
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: ReplayArgs) -> Result<ReplayOutput, Error> {
    let experiment = Experiment::new(load_bundle(&context.engine, &args.run)?)?;
    let original = experiment.bundle.original.clone().ok_or_else(|| {
        SourceLocation::from_file(&args.run.0)
            .build_diagnostic("the bundle has no result to compare with")
            .with_hint("Use `run` to simulate it.")
    })?;
    if let Some(shard) = args.compute.shard {
        return simulate_shard(context, experiment, shard, &args.compute).map(ReplayOutput::Shard);
    }
    experiment.validate_size(&args.compute)?;
    let config = context.engine.workspace.load_config()?.run;
    let pool = build_thread_pool(args.compute.threads.unwrap_or(config.threads))?;
    let (accumulator, checkpoint) = simulate_on_cluster(context, &experiment, &args.compute)?
        .map(|run| (run.accumulator, run.checkpoint))
        .unzip();
    let retention = RetentionPolicy::NO_PATHS;
    let simulated = simulate_experiment(context, &experiment, accumulator, retention, &pool)?;
    let mut comparison = ReplayComparison::new(original, &simulated.result);

    // The original ID is reused only if the results are identical, so that an ID in a report
    // always identifies the same figures.
    if !comparison.identical {
        comparison.run_id = RunId::generate_random();
    }
    if !context
        .engine
        .lake
        .get_run_directory(&comparison.run_id)
        .exists()
    {
        let run_id = comparison.run_id.clone();
        store_run(context, run_id, (experiment.bundle, simulated), None, None)?;
        comparison.is_newly_stored = true;
    }
    checkpoint
        .into_iter()
        .for_each(CheckpointDirectory::remove_directory);
    Ok(ReplayOutput::Compared(Box::new(comparison)))
}

pub fn render(output: &ReplayOutput) -> Vec<Block> {
    match output {
        ReplayOutput::Compared(comparison) => render_comparison(comparison),
        ReplayOutput::Shard(shard) => shard.render_blocks(),
    }
}

fn render_comparison(comparison: &ReplayComparison) -> Vec<Block> {
    let build_row = |name: &str, format_cell: fn(&RunFigures) -> String| {
        [
            name.to_owned(),
            format_cell(&comparison.recorded.figures),
            format_cell(&comparison.replayed),
        ]
    };
    let table = Table::new([""])
        .with_numeric_columns(["Recorded", "Replayed"])
        .with_rows([
            build_row("Digest", |figures| figures.digest.clone()),
            build_row("Peak date", |figures| format_date(figures.peak_date.0)),
            build_row("Mean loss", |figures| format_money(figures.peak.mean)),
            build_row("Stressed VaR 99%", |figures| {
                format_money(figures.peak.at99.var)
            }),
            build_row("Stressed ES 99%", |figures| {
                format_money(figures.peak.at99.es)
            }),
        ]);
    let mut blocks = comparison.render_verdict();
    blocks.push(Block::Table(table));
    blocks.push(stressed_labels::render_table_note(&comparison.scenario));
    if comparison.is_newly_stored {
        blocks.push(Block::new_dim_text(format!(
            "It is now run {} of this workspace, for `show`, `why` and `report`.",
            comparison.run_id
        )));
    }
    blocks
}

/// Loads the bundle of the run or file `name`. A name that matches no run and looks like a path
/// is read as a file.
fn load_bundle(engine: &Engine, name: &InputFile) -> Result<Bundle, Error> {
    let path = expand_home(&name.0);
    if is_bundle(name) {
        return Ok(Bundle::from_file(&path)?);
    }
    match find_run(&engine.store, &name.0) {
        Ok(run) => Ok(engine.lake.read_metadata(&run)?.into()),
        Err(Error::Input(_)) if path.is_file() || name.0.contains(['.', '/']) => {
            Ok(Bundle::from_file(&path)?)
        }
        Err(error) => Err(error),
    }
}

fn explain_difference(recorded: &OriginalRun, has_same_paths: bool) -> String {
    let OriginalRun {
        program, algorithm, ..
    } = recorded;
    if *algorithm != ALGORITHM_VERSION {
        format!(
            "The simulator's algorithm has changed: Adam {program} made the run with version \
             {algorithm}, and this is version {ALGORITHM_VERSION}."
        )
    } else if has_same_paths {
        "The world's paths are the same, so the portfolio, its pricing or the recorded losses \
         have been altered."
            .to_owned()
    } else {
        "The simulator's algorithm is the same, so the recorded inputs or result have been \
         altered."
            .to_owned()
    }
}
