//! `merge`: combines the shard files of a run into a stored run, or into one shard file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::{Error, ExitStatus},
    progress::Progress,
};
use adam_import::files::expand_home;
use adam_render::{
    Block,
    format::{format_count, format_list, format_thousands},
};
use adam_simulation::wsm::{ALGORITHM_VERSION, Shard};
use adam_storage::{
    bundle::Bundle,
    cluster::{ShardFile, ShardLabel},
    lake::RunId,
};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    commands::replay::ReplayComparison,
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{InputFile, OutputFile},
    services::{
        experiment::{Experiment, is_bundle, simulate_experiment, store_run},
        input_files::expand_directory,
        narration::{Narration, narrate_analysis},
        output_check::FileUsage,
        shards::{ShardOutput, resolve_shard_path, to_file_location, write_shard},
        thread_pool::build_thread_pool,
    },
    views::run::RunSummary,
};

/// The number of missing shards that an error lists at most.
const MAX_LISTED_SHARDS: usize = 50;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct MergeArgs {
    /// Every shard of one run, in any order, or a directory of them
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<InputFile>,
    /// Write them as one shard file, and store no run in the workspace
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub out: Option<OutputFile>,
}

impl CommandArgs for MergeArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }

    fn is_standalone(&self) -> bool {
        self.out.is_some()
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs(&self.out);
        usage.inputs.extend(&self.files);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum MergeOutput {
    Stored(Box<MergedRun>),
    /// The output with `--out`.
    Shard(ShardOutput),
}

/// A run that was merged from shards and stored.
#[derive(Serialize, JsonSchema)]
pub struct MergedRun {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// Whether the result equals the recorded one, if the shards are of a bundle that records one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identical: Option<bool>,
    #[serde(rename = "shards")]
    pub shard_count: usize,
    #[serde(flatten)]
    pub narration: Narration,
    #[serde(skip)]
    comparison: Option<ReplayComparison>,
}

impl CommandOutput for MergeOutput {
    fn get_exit_status(&self) -> ExitStatus {
        if let Self::Stored(run) = self
            && let Some(comparison) = &run.comparison
        {
            comparison.get_exit_status()
        } else {
            ExitStatus::Success
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: MergeArgs) -> Result<MergeOutput, Error> {
    let paths = resolve_shard_files(&args.files)?;
    let merged = merge_shard_files(context, &paths)?;
    if let Some(output) = &args.out {
        let path = resolve_shard_path(&expand_home(&output.0), &merged.label)?;
        return write_shard(&merged, &path).map(MergeOutput::Shard);
    }
    let mut run = store_merged_run(context, merged, paths.len())?;
    let RunSummary {
        analysis, inputs, ..
    } = &run.summary;
    run.narration = narrate_analysis(context, analysis, inputs, || render_result(&run))?;
    run.summary.analysis.apply_narration(&run.narration);
    Ok(MergeOutput::Stored(Box::new(run)))
}

pub fn render(output: &MergeOutput) -> Vec<Block> {
    match output {
        MergeOutput::Stored(run) => run.narration.render_after(|| render_result(run)),
        MergeOutput::Shard(shard) => shard.render_blocks(),
    }
}

fn render_result(run: &MergedRun) -> Vec<Block> {
    let verdict = run
        .comparison
        .iter()
        .flat_map(ReplayComparison::render_verdict);
    run.summary.render_blocks(verdict)
}

/// Returns the shard files that `files` name. Fails unless they are every shard of one run, and
/// any bundle in `files` is of that run.
fn resolve_shard_files(files: &[InputFile]) -> Result<Vec<PathBuf>, Error> {
    let (bundles, shards): (Vec<_>, Vec<_>) = files.iter().partition(|name| is_bundle(name));
    let is_shard = |path: &Path| {
        path.extension()
            .is_some_and(|extension| extension == ShardFile::EXTENSION)
    };
    let paths = shards
        .into_iter()
        .map(|name| expand_directory(name, "shards", is_shard));
    let paths = paths.collect::<Result<Vec<_>, _>>()?.concat();
    let labels = paths
        .iter()
        .map(|path| ShardLabel::from_file(path))
        .collect::<Result<Vec<_>, _>>()?;
    let label = validate_shard_set(&paths, &labels)?;
    for name in bundles {
        let mut bundle = Bundle::from_file(&expand_home(&name.0))?;
        bundle.seed = label.seed;
        bundle.path_count = label.path_count;
        if bundle.compute_fingerprint() != label.fingerprint {
            return Err(SourceLocation::from_file(&name.0)
                .build_diagnostic("the shards were not simulated from this bundle")
                .with_hint("Omit the bundle: the first shard contains the inputs.")
                .into());
        }
    }
    Ok(paths)
}

fn store_merged_run(
    context: &CommandContext,
    merged: ShardFile,
    shard_count: usize,
) -> Result<MergedRun, Error> {
    let bundle = merged.bundle.ok_or_else(|| {
        Diagnostic::new("the first shard does not contain the run's inputs")
            .with_hint("Simulate it again.")
    })?;
    let experiment = Experiment::new(bundle)?;
    let config = context.engine.workspace.load_config()?.run;
    let retention = experiment.choose_retention(config.keep_paths);
    let pool = build_thread_pool(config.threads)?;
    let simulated = simulate_experiment(
        context,
        &experiment,
        Some(merged.accumulator),
        retention,
        &pool,
    )?;
    let original = experiment.bundle.original.clone();
    let comparison = original.map(|original| ReplayComparison::new(original, &simulated.result));
    let run_id = RunId::generate_random();
    let stored = store_run(context, run_id, (experiment.bundle, simulated), None, None)?;
    Ok(MergedRun {
        summary: RunSummary::new(stored, Vec::new()),
        identical: comparison.as_ref().map(|comparison| comparison.identical),
        shard_count,
        narration: Narration::default(),
        comparison,
    })
}

/// Merges the shards at `paths`, holding only one in memory besides the merged result.
fn merge_shard_files(context: &CommandContext, paths: &[PathBuf]) -> Result<ShardFile, Error> {
    let stage = context.start_stage(format!(
        "Merging {}",
        format_count(paths.len() as u64, "shard")
    ));
    let mut merged = ShardFile::from_file(&paths[0])?;
    for path in &paths[1..] {
        stage.report_progress(1.0 / paths.len() as f64)?;
        let shard_file = ShardFile::from_file(path)?;
        if !shard_file.accumulator.has_same_pilot(&merged.accumulator) {
            let diagnostic = to_file_location(path).build_diagnostic(format!(
                "this shard's first paths differ from those of {}",
                paths[0].display()
            ));
            return Err(diagnostic
                .with_hint("Use the same build of Adam on every machine.")
                .into());
        }
        merged.bundle = merged.bundle.or(shard_file.bundle);
        merged.accumulator = merged.accumulator.merge_accumulator(shard_file.accumulator);
    }
    merged.label.shard = Shard::UNSHARDED;
    Ok(merged)
}

/// Returns the label of the run that most shards belong to. Fails if any shard belongs to another
/// run, is duplicated or is missing.
fn validate_shard_set<'a>(
    paths: &[PathBuf],
    labels: &'a [ShardLabel],
) -> Result<&'a ShardLabel, Vec<Diagnostic>> {
    let get_run_key = |label: &'a ShardLabel| (&label.fingerprint, label.shard.count);
    let mut shard_counts = BTreeMap::<_, usize>::new();
    labels
        .iter()
        .for_each(|label| *shard_counts.entry(get_run_key(label)).or_default() += 1);
    let majority = labels
        .iter()
        .rev()
        .max_by_key(|label| shard_counts[&get_run_key(label)]);
    let majority = majority.ok_or_else(|| {
        vec![
            Diagnostic::new("no shard file was given")
                .with_hint("Give the shard files, or their directory."),
        ]
    })?;

    let mut diagnostics = Vec::new();
    let mut seen = BTreeMap::new();
    for (path, label) in paths.iter().zip(labels) {
        let diagnostic = if label.algorithm != ALGORITHM_VERSION {
            let cause = format!(
                "shard {} is from version {} of the simulator's algorithm, and this is version \
                 {ALGORITHM_VERSION}",
                label.shard, label.algorithm
            );
            to_file_location(path)
                .build_diagnostic(cause)
                .with_hint("Use one version of Adam on every machine.")
        } else if get_run_key(label) != get_run_key(majority) {
            to_file_location(path)
                .build_diagnostic(format!(
                    "shard {} belongs to another run: {}",
                    label.shard,
                    describe_label_mismatch(label, majority)
                ))
                .with_hint("Leave it out.")
        } else if let Some(first) = seen.insert(label.shard, path) {
            to_file_location(path)
                .build_diagnostic(format!(
                    "shard {} is repeated: {} is the same one",
                    label.shard,
                    first.display()
                ))
                .with_hint("Name it once.")
        } else {
            continue;
        };
        diagnostics.push(diagnostic);
    }
    let missing =
        Shard::iter_shards(majority.shard.count).filter(|shard| !seen.contains_key(shard));
    let missing: Vec<String> = missing.map(String::from).collect();
    if let Some(first) = missing.first() {
        let list = format_list(&missing, MAX_LISTED_SHARDS);
        let diagnostic = Diagnostic::new(match missing.len() {
            1 => format!("shard {list} is missing"),
            _ => format!("shards {list} are missing"),
        });
        diagnostics.push(diagnostic.with_hint(format!(
            "Simulate each, as in `run BUNDLE --shard {first}`."
        )));
    }
    if diagnostics.is_empty() {
        Ok(majority)
    } else {
        Err(diagnostics)
    }
}

fn describe_label_mismatch(label: &ShardLabel, expected: &ShardLabel) -> String {
    if label.seed != expected.seed {
        format!(
            "its seed is {}, and the others' is {}",
            label.seed, expected.seed
        )
    } else if label.path_count != expected.path_count {
        format!(
            "its run has {}, and the others' has {}",
            format_count(label.path_count, "path"),
            format_thousands(expected.path_count)
        )
    } else if label.fingerprint != expected.fingerprint {
        "its scenario, world or portfolio is not the others'".to_owned()
    } else {
        format!(
            "the others are of a run in {}",
            format_count(expected.shard.count, "shard")
        )
    }
}
