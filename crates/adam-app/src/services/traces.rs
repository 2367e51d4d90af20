//! A stored run's bands at every date: read from the lake, or resimulated if the lake has only some
//! of the dates.

use adam_core::error::Error;
use adam_portfolio::Exposure;
use adam_simulation::results::{AssembledRun, RunResult, RunSeries};
use adam_storage::lake::{DateStrides, RunMetadata};

use crate::{
    context::CommandContext,
    services::{inputs::compilation::LoadedRun, thread_pool::build_configured_thread_pool},
};

/// Loads the traces of the loss and of every variable.
pub(crate) fn load_all_traces(
    context: &CommandContext,
    run: &RunMetadata,
) -> Result<RunSeries, Error> {
    if run.get_strides() == DateStrides::EVERY_DATE {
        context.engine.lake.read_traces(&run.run_id)
    } else {
        simulate_traces(context, run)
    }
}

/// Loads the traces of the loss and of at least `variables`.
pub(crate) fn load_traces(
    context: &CommandContext,
    run: &RunMetadata,
    variables: &[&str],
) -> Result<RunSeries, Error> {
    let DateStrides { summary, loss } = run.get_strides();
    if loss.get() == 1 && (summary.get() == 1 || variables.is_empty()) {
        context.engine.lake.read_selected_traces(run, variables)
    } else {
        simulate_traces(context, run)
    }
}

pub(crate) fn simulate_traces(
    context: &CommandContext,
    metadata: &RunMetadata,
) -> Result<RunSeries, Error> {
    let run = LoadedRun::new(metadata.clone())?;
    let stored = &metadata.result;
    let portfolio = &metadata.inputs.portfolio;
    let exposure = Exposure::new(portfolio, &run.world);
    let stage = context.start_stage(format!("Simulating run {} again", metadata.run_id));
    let outcome = build_configured_thread_pool(&context.engine.workspace)?.install(|| {
        run.create_simulation()
            .simulate_portfolio(stored.path_count, &exposure, &stage)
    })?;
    let AssembledRun {
        result,
        series: traces,
    } = RunResult::assemble_run(
        &run.world,
        &run.scenario,
        portfolio,
        &exposure,
        stored.seed,
        stored.path_count,
        outcome,
    );
    (result.digest == stored.digest)
        .then_some(traces)
        .ok_or_else(|| {
            Error::from_cause(
                "the run's stored inputs have changed",
                "they give a different digest",
            )
        })
}
