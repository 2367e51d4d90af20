//! Simulates a batch's scenarios, with a checkpoint after each so that an interrupted batch
/// resumes.
use std::{fs, path::Path};

use adam_core::{error::Error, progress::ScaledProgress};
use adam_render::{Block, format::format_count};
use adam_simulation::wsm::{ALGORITHM_VERSION, BatchValuation, PortfolioLosses, Simulation};
use adam_storage::workspace::{hash_content, write_atomically};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};

use super::{portfolios::BatchPortfolios, scenarios::BatchScenario};
use crate::{context::CommandContext, services::checkpoint::CheckpointDirectory};

pub(super) struct SimulatedBatch {
    pub checkpoint_directory: CheckpointDirectory,
    /// One for each scenario.
    pub results: Vec<ScenarioCheckpoint>,
    /// The number of results that were read from an interrupted batch.
    pub resumed_count: usize,
}

/// A finished scenario's result, saved until the whole batch completes.
#[derive(Serialize, Deserialize)]
pub(super) struct ScenarioCheckpoint {
    pub digest: u64,
    #[serde(rename = "appraisals")]
    pub valuations: Vec<PortfolioLosses>,
}

impl ScenarioCheckpoint {
    fn read_file(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn write_file(self, path: &Path) -> Result<Self, Error> {
        let text = serde_json::to_string(&self).map_err(|cause| {
            Error::from_cause("the batch checkpoint could not be serialized", cause)
        })?;
        write_atomically(path, &text, true).map(|()| self)
    }
}

/// Simulates the scenarios that have no checkpoint. `portfolios` has an element for each initial
/// state.
pub(super) fn simulate_batch_scenarios(
    context: &CommandContext,
    scenarios: &[BatchScenario],
    portfolios: &[BatchPortfolios],
    seed: u64,
    pool: &ThreadPool,
) -> Result<SimulatedBatch, Error> {
    let compute_key = |scenario: &BatchScenario| {
        let version = env!("CARGO_PKG_VERSION");
        hash_content(&format!(
            "{version} {ALGORITHM_VERSION} {seed} {} {} {}",
            scenario.path_count,
            scenario.fingerprint,
            portfolios[scenario.initial_state_index].fingerprint
        ))
    };
    let checkpoint_directory = CheckpointDirectory::open_locked(
        &context.engine.workspace.get_root().join("batches"),
        &hash_content(&scenarios.iter().map(compute_key).collect::<String>()),
    )?;
    let get_checkpoint_path =
        |scenario: &BatchScenario| checkpoint_directory.path.join(compute_key(scenario));
    let saved: Vec<Option<ScenarioCheckpoint>> = scenarios
        .iter()
        .map(|scenario| ScenarioCheckpoint::read_file(&get_checkpoint_path(scenario)))
        .collect();
    let resumed_count = saved.iter().flatten().count();
    if resumed_count > 0 {
        context.emit_notice(Block::new_dim_text(format!(
            "Resuming: {resumed_count} of {} already completed.",
            format_count(scenarios.len() as u64, "scenario")
        )));
    }
    let remaining_count = scenarios.len() - resumed_count;
    let stage = context.start_stage(format!(
        "Simulating {} for {}",
        format_count(remaining_count as u64, "scenario"),
        format_count(portfolios[0].summaries.len() as u64, "portfolio")
    ));
    let simulate_scenario = |scenario: &BatchScenario| {
        let exposures = &portfolios[scenario.initial_state_index].exposures;
        let progress = ScaledProgress(&stage, 1.0 / remaining_count as f64);
        let BatchValuation {
            digest,
            losses: valuations,
        } = pool.install(|| {
            Simulation::new(&scenario.plan, seed).value_portfolios(
                scenario.path_count,
                exposures,
                &progress,
            )
        })?;
        ScenarioCheckpoint { digest, valuations }.write_file(&get_checkpoint_path(scenario))
    };
    let results = scenarios
        .iter()
        .zip(saved)
        .map(|(scenario, saved)| saved.map_or_else(|| simulate_scenario(scenario), Ok))
        .collect::<Result<_, _>>()?;
    Ok(SimulatedBatch {
        checkpoint_directory,
        results,
        resumed_count,
    })
}

pub(super) fn compute_fingerprint(inputs: &impl Serialize) -> String {
    hash_content(&serde_json::to_string(inputs).unwrap_or_default())
}
