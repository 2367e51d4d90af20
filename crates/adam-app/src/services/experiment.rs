//! Takes a run from compiled inputs to storage in the lake, whether its paths are simulated locally
//! or in shards.

use std::{panic::resume_unwind, thread};

use adam_core::{
    error::Error,
    progress::{Progress, ScaledProgress},
};
use adam_import::files::expand_home;
use adam_model::{
    scenario::Scenario,
    world::{VariableId, World},
};
use adam_portfolio::Exposure;
use adam_render::format::format_count;
use adam_simulation::{
    results::{AssembledRun, RunResult, RunSeries},
    wsm::{ALGORITHM_VERSION, PathAccumulator, Simulation, SimulationOutcome, SimulationPlan},
};
use adam_storage::{
    bundle::Bundle,
    lake::{DateStrides, RunId, RunMetadata, RunShape, StagedRun},
};
use jiff::Timestamp;
use rayon::ThreadPool;

use crate::{
    agents::echo::{AnalysisFocus, EchoRequest, SingleRunInput},
    context::CommandContext,
    engine::Caller,
    options::InputFile,
    services::{
        inputs::compilation::{CompiledScenario, compile_archived},
        memory::with_memory,
        narration::AnalysisOutput,
        run_index::{RunOrigin, index_run, start_store_daemon},
    },
};

/// Without `--keep-paths`, a run archives no more values than this (a gigabyte).
const MAX_ARCHIVE_VALUES: u64 = 1 << 27;

/// Maximum number of paths archived by default, unless `run.keep_paths` is set.
pub(crate) const DEFAULT_PATH_COUNT: u64 = 1000;

/// How many paths a run archives, and whether its size is limited.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetentionPolicy {
    pub path_count: u64,
    /// Whether it must stay under 10 MB, since the user did not choose `path_count`.
    pub is_size_limited: bool,
}

impl RetentionPolicy {
    pub const NO_PATHS: Self = Self {
        path_count: 0,
        is_size_limited: true,
    };
}

/// Returns `path_count`, reduced so that the archive has at most [`MAX_ARCHIVE_VALUES`] values.
pub(crate) fn cap_path_count(path_count: u64, plan: &SimulationPlan) -> u64 {
    let values_per_path =
        plan.get_calendar().get_report_points().len() * plan.get_variable_names().len();
    path_count.min(MAX_ARCHIVE_VALUES / values_per_path as u64)
}

pub fn is_bundle(InputFile(name): &InputFile) -> bool {
    Bundle::is_bundle_file(&expand_home(name))
}

/// A bundle with its compiled world, scenario, plan and exposure.
pub(crate) struct Experiment {
    pub bundle: Bundle,
    pub world: World,
    pub scenario: Scenario,
    pub plan: SimulationPlan,
    pub exposure: Exposure,
}

/// A run that has been simulated and has no ID yet.
pub(crate) struct SimulatedRun<'a> {
    staged_run: StagedRun<'a>,
    pub result: RunResult,
    traces: RunSeries,
    is_size_limited: bool,
}

/// A run that is in the lake, with its traces and analysis.
pub(crate) struct StoredRun {
    pub metadata: RunMetadata,
    pub traces: RunSeries,
    pub focus: Option<AnalysisFocus>,
    pub analysis: AnalysisOutput,
}

impl Experiment {
    pub fn new(mut bundle: Bundle) -> Result<Self, Error> {
        let world = bundle.inputs.load_world()?;
        let CompiledScenario { scenario, plan } =
            compile_archived(&world, &mut bundle.inputs.scenarios)?;
        Ok(Self {
            exposure: Exposure::new(&bundle.inputs.portfolio, &world),
            bundle,
            world,
            scenario,
            plan,
        })
    }

    pub fn create_simulation(&self) -> Simulation<'_> {
        Simulation::new(&self.plan, self.bundle.seed)
    }

    pub fn count_values_per_path(&self) -> u64 {
        (self.plan.get_calendar().get_report_points().len() * self.world.variables.len()) as u64
    }

    /// Returns the policy without `--keep-paths`: `configured_count` paths, or else as many as fit
    /// the size limit.
    pub fn choose_retention(&self, configured_count: Option<u64>) -> RetentionPolicy {
        let shape = RunShape {
            date_count: self.plan.get_calendar().get_report_points().len() as u64,
            variable_count: self.world.variables.len() as u64,
        };
        let path_count = configured_count
            .unwrap_or_else(|| shape.count_affordable_paths().min(DEFAULT_PATH_COUNT));
        RetentionPolicy {
            path_count: cap_path_count(path_count, &self.plan).min(self.bundle.path_count),
            is_size_limited: configured_count.is_none(),
        }
    }

    /// Simulates and archives concurrently, to overlap computation with disk I/O.
    fn simulate_and_archive(
        &self,
        accumulator: Option<PathAccumulator>,
        staged_run: &StagedRun,
        archived_count: u64,
        pool: &ThreadPool,
        progress: &dyn Progress,
    ) -> Result<SimulationOutcome, Error> {
        /// Archiving a path takes about as long as simulating this many.
        const ARCHIVE_COST: f64 = 8.0;
        let simulation = self.create_simulation();
        let path_count = self.bundle.path_count;
        let simulation_fraction =
            path_count as f64 / (path_count as f64 + ARCHIVE_COST * archived_count as f64);
        let archive_paths = || match archived_count {
            0 => Ok(0),
            archived_count => {
                let variables: Vec<VariableId> = self.world.iter_ids().collect();
                staged_run.create_paths_writer()?.write_paths(
                    simulation,
                    0..archived_count,
                    &variables,
                    pool,
                    &ScaledProgress(progress, 1.0 - simulation_fraction),
                )
            }
        };
        thread::scope(|scope| {
            let archive_thread = scope.spawn(archive_paths);
            let progress = ScaledProgress(progress, simulation_fraction);
            let outcome = pool.install(|| match accumulator {
                Some(accumulator) => {
                    simulation.finalize_shards(accumulator, &self.exposure, &progress)
                }
                None => simulation.simulate_portfolio(path_count, &self.exposure, &progress),
            });
            archive_thread
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))?;
            Ok(outcome?)
        })
    }
}

/// Simulates every path, unless `accumulator` already holds the merged shards, and archives the
/// first `retention.path_count`.
pub(crate) fn simulate_experiment<'a>(
    context: &'a CommandContext,
    experiment: &Experiment,
    accumulator: Option<PathAccumulator>,
    retention: RetentionPolicy,
    pool: &ThreadPool,
) -> Result<SimulatedRun<'a>, Error> {
    let Experiment {
        bundle,
        world,
        scenario,
        exposure,
        ..
    } = experiment;
    start_store_daemon(&context.engine);
    let staged_run = context.engine.lake.stage_run()?;
    let stage_verb = if accumulator.is_some() {
        "Aggregating"
    } else {
        "Simulating"
    };
    let stage = context.start_stage(format!(
        "{stage_verb} {}",
        format_count(bundle.path_count, "path")
    ));
    let outcome = experiment.simulate_and_archive(
        accumulator,
        &staged_run,
        retention.path_count,
        pool,
        &stage,
    )?;
    let AssembledRun {
        result,
        series: traces,
    } = RunResult::assemble_run(
        world,
        scenario,
        &bundle.inputs.portfolio,
        exposure,
        bundle.seed,
        bundle.path_count,
        outcome,
    );
    Ok(SimulatedRun {
        staged_run,
        result,
        traces,
        is_size_limited: retention.is_size_limited,
    })
}

pub(crate) fn store_run(
    context: &CommandContext,
    run_id: RunId,
    (bundle, finished): (Bundle, SimulatedRun),
    focus: Option<AnalysisFocus>,
    origin: Option<RunOrigin>,
) -> Result<StoredRun, Error> {
    let SimulatedRun {
        staged_run,
        result,
        traces,
        is_size_limited,
    } = finished;
    let request = EchoRequest::AnalyzeSimulationData(SingleRunInput {
        wsm_data: Box::new(result.clone()),
        focus: focus.clone(),
    });
    let analysis = AnalysisOutput::generate(context, request)?;
    let mut metadata = RunMetadata {
        format: RunMetadata::FORMAT_VERSION,
        run_id,
        created: Timestamp::now(),
        program: env!("CARGO_PKG_VERSION").to_owned(),
        algorithm: ALGORITHM_VERSION,
        inputs: bundle.inputs,
        result,
        analysis: analysis.text.clone(),
        strides: is_size_limited.then_some(DateStrides::EVERY_DATE),
    };
    staged_run.write_results(&mut metadata, &traces)?;
    context.check_cancelled()?;
    staged_run.publish_run(&metadata.run_id)?;
    index_run(&context.engine.store, &metadata, origin)?;
    if context.engine.caller != Caller::Script {
        with_memory(&context.engine, |memory| {
            memory.run = Some(metadata.run_id.clone())
        })?;
    }
    Ok(StoredRun {
        metadata,
        traces,
        focus,
        analysis,
    })
}
