//! `run`: simulates a scenario or a what-if, values a portfolio on it, and stores the result.

mod preparation;

use std::{env, slice};

use adam_core::{
    error::{Error, ExitStatus},
    limits,
    number::parse_count,
    read_options::ReadOptions,
};
use adam_render::{Block, format::format_count};
use adam_simulation::risk::loss_limit::LossLimit;
use adam_storage::{
    lake::{RunId, ScenarioInput},
    workspace::Workspace,
};
use clap::{Args, ValueEnum, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::preparation::{PreparedExperiment, prepare_experiment};
use crate::{
    agents::echo::AnalysisFocus,
    commands::model,
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{ComputeOptions, CountOrAll, InputFile, PricingOptions, ScenarioOptions},
    services::{
        checkpoint::CheckpointDirectory,
        cluster::simulate_on_cluster,
        experiment::{
            DEFAULT_PATH_COUNT, Experiment, RetentionPolicy, is_bundle, simulate_experiment,
            store_run,
        },
        limit_check::{LimitBasis, LimitVerdict},
        narration::{Narration, load_phrasebook, narrate_analysis},
        option_check::{TableInputs, list_scenario_tables},
        output_check::FileUsage,
        risk_model::datasets::{TaggingOutcome, tag_runs},
        run_index::RunOrigin,
        shards::{ShardOutput, simulate_shard},
        thread_pool::build_thread_pool,
    },
    views::run::RunSummary,
};

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub scenario_options: ScenarioOptions,
    /// A fund's or broker's file, or a table of name, variable and value
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub portfolio: Option<InputFile>,
    #[command(flatten)]
    #[serde(flatten)]
    pub pricing: PricingOptions,
    /// How many paths to simulate [default: the scenario's]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub paths: Option<u64>,
    /// Equal inputs and seed give equal results
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// The maximum loss at the peak or at the end, as 15%, 2.5M or
    /// es99=25%; may be repeated
    #[arg(long, value_name = "LIMIT", conflicts_with = "shard")]
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub limit: Vec<LossLimit>,
    /// How many paths to archive, or `all` [default: as many as keep the run under 10 MB, or none
    /// of a what-if]
    #[arg(long, value_name = "N", conflicts_with = "shard")]
    pub keep_paths: Option<CountOrAll>,
    /// A holding or variable for the analysis to focus on
    #[arg(long, value_name = "VARIABLE", conflicts_with = "shard")]
    pub focus: Option<String>,
    /// Tag the run for retraining the risk model
    #[arg(long, conflicts_with = "shard")]
    #[serde(default)]
    pub retrain: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

impl RunArgs {
    /// Returns the equivalent command-line arguments.
    pub fn to_words(&self) -> Vec<String> {
        fn format_option<T: ToString>(
            name: &str,
            values: impl IntoIterator<Item = T>,
        ) -> Vec<String> {
            values
                .into_iter()
                .flat_map(|value| [format!("--{name}"), value.to_string()])
                .collect()
        }
        fn format_choice(value: Option<impl ValueEnum>) -> Option<String> {
            Some(value?.to_possible_value()?.get_name().to_owned())
        }
        let Self {
            scenario_options,
            portfolio,
            pricing,
            paths,
            seed,
            limit,
            keep_paths,
            focus,
            // A follow-up run must not retrain or submit cluster jobs again.
            retrain: _,
            compute,
        } = self;
        let ScenarioOptions {
            scenarios,
            what_if,
            world,
            history,
            series,
            read_options,
        } = scenario_options;
        let archived_count = keep_paths.map(|CountOrAll(archived_count)| {
            if archived_count == u64::MAX {
                "all".to_owned()
            } else {
                archived_count.to_string()
            }
        });
        [
            vec!["run".to_owned()],
            scenarios.iter().map(InputFile::to_string).collect(),
            format_option("shock", &what_if.shock),
            format_option("horizon", &what_if.horizon),
            format_option("world", world),
            format_option("history", history),
            format_option("series", series),
            format_option("dates", format_choice(read_options.dates)),
            format_option("decimal", format_choice(read_options.decimal)),
            format_option("sheet", &read_options.sheet),
            format_option("portfolio", portfolio),
            format_option("value", pricing.value),
            format_option("mapping", &pricing.mapping),
            format_option("mapping-sheet", &pricing.mapping_sheet),
            format_option("paths", *paths),
            format_option("seed", *seed),
            format_option("threads", compute.threads),
            format_option("limit", limit),
            format_option("keep-paths", archived_count),
            format_option("focus", focus),
        ]
        .concat()
    }

    pub fn iter_files_mut(&mut self) -> impl Iterator<Item = &mut InputFile> {
        let ScenarioOptions {
            scenarios,
            world,
            history,
            ..
        } = &mut self.scenario_options;
        scenarios
            .iter_mut()
            .chain(world)
            .chain(history)
            .chain(&mut self.portfolio)
            .chain(&mut self.pricing.mapping)
    }
}

impl CommandArgs for RunArgs {
    fn get_effect(&self) -> CommandEffect {
        if self.retrain || self.compute.has_external_effects() {
            CommandEffect::Change
        } else {
            CommandEffect::Simulate
        }
    }

    fn is_standalone(&self) -> bool {
        self.compute.shard.is_some() && self.scenario_options.scenarios.iter().any(is_bundle)
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.scenario_options.read_options)
    }

    fn list_table_inputs(&self, workspace: &Workspace) -> TableInputs {
        list_scenario_tables(workspace, &self.scenario_options)
            .with_portfolios(self.portfolio.as_slice(), &self.pricing)
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs(&self.compute.out);
        usage.inputs.extend(self.scenario_options.list_files());
        usage.inputs.extend(&self.portfolio);
        usage.inputs.extend(&self.pricing.mapping);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RunOutput {
    Completed(Box<CompletedRun>),
    /// The output with `--shard`.
    Shard(ShardOutput),
}

/// A run that was simulated on every path and stored.
#[derive(Serialize, JsonSchema)]
pub struct CompletedRun {
    #[serde(flatten)]
    pub summary: RunSummary,
    #[serde(flatten)]
    pub what_if: Option<WhatIfDescription>,
    /// Present with `--limit`.
    #[serde(flatten)]
    pub limit_verdict: Option<LimitVerdict>,
    /// Present with `--retrain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retraining: Option<TaggingOutcome>,
    #[serde(flatten)]
    pub narration: Narration,
}

/// How the `--shock` options were interpreted.
#[derive(Serialize, JsonSchema)]
pub struct WhatIfDescription {
    /// The shocks in words, including the defaults that were applied.
    #[serde(rename = "understood")]
    pub interpretation: String,
    /// The equivalent scenario file.
    pub bssds: String,
}

impl CommandOutput for RunOutput {
    fn get_exit_status(&self) -> ExitStatus {
        if let Self::Completed(run) = self
            && run
                .limit_verdict
                .as_ref()
                .is_some_and(|verdict| verdict.breached)
        {
            ExitStatus::LimitBreached
        } else {
            ExitStatus::Success
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: RunArgs) -> Result<RunOutput, Error> {
    match args.compute.shard {
        Some(shard) => {
            let experiment = prepare_experiment(context, &args)?.experiment;
            simulate_shard(context, experiment, shard, &args.compute).map(RunOutput::Shard)
        }
        None => Ok(RunOutput::Completed(Box::new(execute_unsharded(
            context, &args,
        )?))),
    }
}

/// Simulates every path and stores the run, regardless of `--shard`.
pub(crate) fn execute_unsharded(
    context: &CommandContext,
    args: &RunArgs,
) -> Result<CompletedRun, Error> {
    let mut run = simulate_and_store(context, args)?;
    if args.retrain {
        run.retraining = Some(tag_runs(context, slice::from_ref(&run.summary.run_id))?);
    }
    let RunSummary {
        analysis, inputs, ..
    } = &run.summary;
    run.narration = narrate_analysis(context, analysis, inputs, || render_result(&run))?;
    run.summary.analysis.apply_narration(&run.narration);
    Ok(run)
}

pub fn render(output: &RunOutput) -> Vec<Block> {
    match output {
        RunOutput::Completed(run) => run.narration.render_after(|| render_result(run)),
        RunOutput::Shard(shard) => shard.render_blocks(),
    }
}

fn render_result(run: &CompletedRun) -> Vec<Block> {
    let verdict = run.limit_verdict.as_ref().map(LimitVerdict::render_block);
    let mut blocks = run.summary.render_blocks(verdict);
    blocks.extend(run.retraining.iter().flat_map(model::tag::render));
    blocks
}

fn simulate_and_store(context: &CommandContext, args: &RunArgs) -> Result<CompletedRun, Error> {
    let PreparedExperiment {
        experiment,
        interpretation,
        warnings,
    } = prepare_experiment(context, args)?;

    // All validation happens before the simulation starts.
    let config = context.engine.workspace.load_config()?.run;
    experiment.validate_size(&args.compute)?;
    let is_what_if = !interpretation.is_empty();
    let retention = resolve_retention(args, &experiment, config.keep_paths, is_what_if)?;
    let portfolio = &experiment.bundle.inputs.portfolio;
    let find_focus = |name| AnalysisFocus::from_name(name, &experiment.world, portfolio);
    let focus = args.focus.as_deref().map(find_focus).transpose()?;
    let limit_check = LimitBasis::new(portfolio, &experiment.exposure)
        .resolve_limits(args.limit.iter().copied())?;
    load_phrasebook(&context.engine.workspace)?;
    let pool = build_thread_pool(args.compute.threads.unwrap_or(config.threads))?;

    let what_if = describe_what_if(&interpretation, &experiment, retention);
    for line in what_if
        .iter()
        .flat_map(|what_if| what_if.interpretation.lines())
    {
        context.emit_notice(Block::new_dim_text(line));
    }
    let (accumulator, checkpoint) = simulate_on_cluster(context, &experiment, &args.compute)?
        .map(|run| (run.accumulator, run.checkpoint))
        .unzip();
    let simulated = simulate_experiment(context, &experiment, accumulator, retention, &pool)?;
    let origin = env::current_dir().ok().map(|directory| RunOrigin {
        command: args.to_words(),
        directory,
    });
    let run_id = RunId::generate_random();
    let stored = store_run(
        context,
        run_id,
        (experiment.bundle, simulated),
        focus,
        origin,
    )?;
    checkpoint
        .into_iter()
        .for_each(CheckpointDirectory::remove_directory);
    Ok(CompletedRun {
        limit_verdict: limit_check.evaluate_run(&stored.metadata.result),
        summary: RunSummary::new(stored, warnings),
        what_if,
        retraining: None,
        narration: Narration::default(),
    })
}

/// Returns how many paths to archive. `configured_count` is the setting `run.keep_paths`.
fn resolve_retention(
    args: &RunArgs,
    experiment: &Experiment,
    configured_count: Option<u64>,
    is_what_if: bool,
) -> Result<RetentionPolicy, Error> {
    let retention = match args.keep_paths {
        Some(CountOrAll(path_count)) => RetentionPolicy {
            path_count: path_count.min(experiment.bundle.path_count),
            is_size_limited: false,
        },
        None if args.retrain => {
            experiment.choose_retention(configured_count.or(Some(DEFAULT_PATH_COUNT)))
        }
        None if is_what_if => RetentionPolicy::NO_PATHS,
        None => experiment.choose_retention(configured_count),
    };
    limits::EXPORTED_VALUES.check_amount(
        retention
            .path_count
            .saturating_mul(experiment.count_values_per_path()),
    )?;
    Ok(retention)
}

/// Returns `None` if `interpretation` is empty, which means that the run is not a what-if.
fn describe_what_if(
    interpretation: &[String],
    experiment: &Experiment,
    retention: RetentionPolicy,
) -> Option<WhatIfDescription> {
    let scenario = experiment.bundle.inputs.scenarios.last();
    let ScenarioInput::Bssds { source, .. } = scenario.filter(|_| !interpretation.is_empty())?
    else {
        return None;
    };
    let archive_note = if retention.path_count == 0 {
        ", and none is archived"
    } else {
        ""
    };
    Some(WhatIfDescription {
        interpretation: format!(
            "{} It has {}{archive_note}. \"Save it as NAME\" keeps the scenario.",
            interpretation.join("\n"),
            format_count(experiment.bundle.path_count, "path")
        ),
        bssds: source.text.clone(),
    })
}
