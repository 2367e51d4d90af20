//! Runs that are tagged for retraining.

use adam_core::{diagnostic::Diagnostic, error::Error, progress::Progress, time::Step};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::event,
};
use adam_model::world::VariableId;
use adam_render::format::format_count;
use adam_simulation::regimes::{examples::select_weekly_steps, similarity::ScenarioFingerprint};
use adam_storage::{lake::RunId, store::Store};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::CommandContext,
    services::{
        approvals::find_approval_request,
        experiment::{DEFAULT_PATH_COUNT, cap_path_count},
        inputs::compilation::LoadedRun,
        lifecycle::queue::{drain_queues, has_background_workers},
        risk_model::registry::{compute_world_signature, list_risk_versions},
        thread_pool::build_thread_pool,
        traces::simulate_traces,
        transaction::{Transaction, get_actor, run_transaction},
    },
    store_keys,
};

/// Fewest paths that a dataset must have, and that training takes from each; a heuristic.
pub(super) const MIN_DATASET_PATHS: usize = 50;

/// A run whose archived paths passed validation when it was tagged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaggedDataset {
    pub run_id: RunId,
    pub scenario: String,
    #[serde(rename = "likeness")]
    pub shock_profile: ScenarioFingerprint,
    /// Signature of the world's variables.
    pub world: String,
    pub paths: usize,
    /// Hash of the run's files.
    pub hash: String,
}

/// The data of the event that triggers training.
#[derive(Serialize, Deserialize)]
pub(super) struct DatasetTaggedEvent {
    pub runs: Vec<RunId>,
    /// Signature of the variables of the runs' world.
    pub world: String,
    #[serde(rename = "by")]
    pub actor: AuditActor,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaggingOutcome {
    #[serde(rename = "tagged")]
    #[schemars(with = "Vec<String>")]
    pub run_ids: Vec<RunId>,
    /// How many of the runs were not tagged before.
    #[serde(rename = "added")]
    pub added_count: usize,
    /// The version that was trained on them, if training has finished.
    #[serde(rename = "version")]
    pub trained_version: Option<String>,
    #[serde(skip)]
    pub trains_in_background: bool,
}

fn reject_run(id: &RunId, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic {
        message: format!("run {id} cannot be trained on: {}", diagnostic.message),
        ..diagnostic
    }
}

/// Returns the indices of the reports that begin each week.
pub(crate) fn find_week_starts(run: &LoadedRun) -> Result<Vec<usize>, Diagnostic> {
    let steps: Vec<Step> = run
        .plan
        .get_calendar()
        .get_report_points()
        .iter()
        .map(|report| report.step)
        .collect();
    select_weekly_steps(run.plan.get_calendar(), &steps)
}

pub(crate) fn load_tagged_datasets(store: &Store) -> Result<Vec<TaggedDataset>, Error> {
    store.scan_records(store_keys::DATASETS.scan_all())
}

/// Returns the runs whose paths must be retained: tagged runs, and those that a version was
/// trained on unless it was rejected.
pub(crate) fn list_training_runs(store: &Store) -> Result<Vec<RunId>, Error> {
    let mut datasets = load_tagged_datasets(store)?;
    for version in list_risk_versions(store)? {
        if find_approval_request(store, &version.format_id())?
            .is_none_or(|approval| approval.get_status() != "rejected")
        {
            datasets.extend(version.lineage);
        }
    }
    Ok(datasets.into_iter().map(|dataset| dataset.run_id).collect())
}

/// Validates and tags `runs`, and retrains the risk model unless background workers do.
pub(crate) fn tag_runs(context: &CommandContext, runs: &[RunId]) -> Result<TaggingOutcome, Error> {
    let datasets: Vec<TaggedDataset> = runs
        .iter()
        .map(|run| complete_archive(context, run).and_then(|()| validate_dataset(context, run)))
        .collect::<Result<_, _>>()?;
    let previous_version_count = list_risk_versions(&context.engine.store)?.len();
    let added_count = run_transaction(context, |transaction| {
        store_new_datasets(transaction, &datasets)
    })?;
    drain_queues(context)?;
    let trained_version = list_risk_versions(&context.engine.store)?
        .into_iter()
        .skip(previous_version_count)
        .rfind(|version| !version.is_baseline);
    Ok(TaggingOutcome {
        run_ids: runs.to_vec(),
        added_count,
        trained_version: trained_version.map(|version| version.format_id()),
        trains_in_background: has_background_workers(&context.engine),
    })
}

/// Stores the `datasets` that are not tagged yet, and publishes one event for each of their worlds.
/// Returns how many were stored.
fn store_new_datasets(
    transaction: &mut Transaction,
    datasets: &[TaggedDataset],
) -> Result<usize, Error> {
    let engine = &transaction.context.engine;
    let actor = get_actor(engine);
    let mut runs_by_world: IndexMap<&str, Vec<RunId>> = IndexMap::new();
    for (index, dataset) in datasets.iter().enumerate() {
        let key = store_keys::DATASETS.build_key(&dataset.run_id);
        if engine.store.get(&key)?.is_some() || datasets[..index].contains(dataset) {
            continue;
        }
        transaction.put_record(&key, dataset)?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            actor.clone(),
            "dataset.tagged",
            &dataset.run_id,
            format!("{}, hash {}", dataset.scenario, dataset.hash),
        ))?;
        runs_by_world
            .entry(&dataset.world)
            .or_default()
            .push(dataset.run_id.clone());
    }
    let added_count = runs_by_world.values().map(Vec::len).sum();
    for (world, runs) in runs_by_world {
        let data = DatasetTaggedEvent {
            runs,
            world: world.to_owned(),
            actor: actor.clone(),
        };
        transaction.publish_event(event::DATASET_TAGGED, &actor.name, 0, json!(data))?;
    }
    Ok(added_count)
}

pub(crate) fn untag_run(context: &CommandContext, run: &RunId) -> Result<(), Error> {
    run_transaction(context, |transaction| {
        let dataset: TaggedDataset = context
            .engine
            .store
            .get(&store_keys::DATASETS.build_key(run))?
            .ok_or_else(|| {
                Diagnostic::new(format!("run {run} is not tagged"))
                    .with_hint("`model list` shows those that are.")
            })?;
        transaction.remove_record(&store_keys::DATASETS.build_key(run));
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "dataset.untagged",
            run,
            dataset.scenario,
        ))
    })
}

/// Archives the paths that the default size limit left out of a run, which training needs.
fn complete_archive(context: &CommandContext, id: &RunId) -> Result<(), Error> {
    let lake = &context.engine.lake;
    let metadata = lake.read_metadata(id)?;
    if metadata.strides.is_none() {
        return Ok(());
    }
    let run = LoadedRun::new(metadata)?;
    find_week_starts(&run).map_err(|diagnostic| reject_run(id, diagnostic))?;
    let path_count =
        cap_path_count(DEFAULT_PATH_COUNT, &run.plan).min(run.metadata.result.path_count);
    let date_count = run.plan.get_calendar().get_report_points().len() as u64;
    if lake
        .count_archived_rows(id)
        .is_ok_and(|row_count| row_count >= path_count * date_count)
    {
        return Ok(());
    }
    // Newly simulated paths cannot reveal that the inputs were altered, but the digest can.
    simulate_traces(context, &run.metadata)?;
    let variables: Vec<VariableId> = run.world.iter_ids().collect();
    let pool = build_thread_pool(context.engine.workspace.load_config()?.run.threads)?;
    let stage = context.start_stage(format!("Archiving {}", format_count(path_count, "path")));
    lake.replace_paths(id)?
        .write_paths(
            run.create_simulation(),
            0..path_count,
            &variables,
            &pool,
            &stage,
        )
        .map(drop)
}

/// Validates the run `id` for training. Every path is reproducible from the run's inputs, so
/// each archived value is compared with its resimulation.
fn validate_dataset(context: &CommandContext, id: &RunId) -> Result<TaggedDataset, Error> {
    let reject = |diagnostic| reject_run(id, diagnostic);
    let reject_damaged = |reason: &str| {
        reject(
            Diagnostic::new(format!("its archived paths are damaged ({reason})"))
                .with_hint("Simulate the run again."),
        )
    };
    if context.engine.lake.get_paths_size(id).is_none() {
        return Err(reject(
            Diagnostic::new("it has no archived paths")
                .with_hint("Simulate it again with --retrain."),
        )
        .into());
    }
    let dataset = context.engine.lake.load_dataset(id)?;
    let stage = context.start_stage(format!("Validating run {id}"));
    let run = LoadedRun::new(dataset.metadata.clone())?;
    let hash = dataset.hash.clone();
    find_week_starts(&run).map_err(reject)?;
    let stored_columns = dataset
        .into_columns(run.plan.get_variable_names())
        .map_err(|reason| reject_damaged(&reason))?;
    let report_count = run.plan.get_calendar().get_report_points().len();
    let path_count: usize = stored_columns[0].len() / report_count;
    if path_count < MIN_DATASET_PATHS || stored_columns[0].len() % report_count != 0 {
        return Err(reject(
            Diagnostic::new(format!(
                "it has fewer than {MIN_DATASET_PATHS} complete archived paths"
            ))
            .with_hint("Simulate it again with a larger --keep-paths."),
        )
        .into());
    }
    if let Some(variable) = find_altered_variable(&run, &stored_columns, path_count, &stage)? {
        let name = &run.world[variable].name;
        return Err(reject_damaged(&format!("{name} differs from its resimulated values")).into());
    }
    Ok(TaggedDataset {
        run_id: id.clone(),
        scenario: run.scenario.name.clone(),
        shock_profile: ScenarioFingerprint::from_scenario(&run.scenario, &run.world),
        world: compute_world_signature(&run.world),
        paths: path_count,
        hash,
    })
}

/// Resimulates the first `path_count` paths of `run`, and returns the first variable whose values
/// differ from those in `stored_columns`.
fn find_altered_variable(
    run: &LoadedRun,
    stored_columns: &[Vec<f64>],
    path_count: usize,
    progress: &dyn Progress,
) -> Result<Option<VariableId>, Error> {
    let report_count = run.plan.get_calendar().get_report_points().len();
    let variables: Vec<VariableId> = run.world.iter_ids().collect();
    let simulation = run.create_simulation();
    for batch in simulation.iter_path_batches(0..path_count as u64, &variables, progress) {
        let (paths, columns) = batch?;
        let rows = paths.start as usize * report_count..paths.end as usize * report_count;
        let is_altered = |id: &VariableId| stored_columns[id.0][rows.clone()] != columns[id.0];
        if let Some(id) = variables.iter().copied().find(is_altered) {
            return Ok(Some(id));
        }
    }
    Ok(None)
}
