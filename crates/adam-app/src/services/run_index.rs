//! The store's index of runs. The lake has the runs themselves, so the index can be rebuilt.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    thread,
};

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    names::normalize_name,
};
use adam_simulation::results::IsoDateTime;
use adam_storage::{
    lake::{RunId, RunMetadata},
    store::{Store, StoreChange},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    engine::Engine,
    store_keys::{self, Timestamped},
};

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry {
    pub run_id: RunId,
    #[schemars(with = "String")]
    pub created: Timestamp,
    pub scenario: String,
    /// The names or files of its scenarios.
    pub sources: Vec<String>,
    pub portfolio: String,
    pub paths: u64,
    pub seed: u64,
    pub digest: String,
    pub peak_loss: f64,
    pub peak_var99: f64,
    /// None in an entry that was stored without it.
    #[serde(default)]
    pub peak_date: Option<IsoDateTime>,
    /// The command that a follow-up modifies. `None` if the run was reindexed from the lake.
    pub origin: Option<RunOrigin>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RunOrigin {
    pub command: Vec<String>,
    /// The base directory of the command's relative paths.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
}

impl RunEntry {
    /// Returns the changes that index a single-scenario run by that scenario's file and name.
    fn build_scenario_index_changes(&self) -> Result<Vec<StoreChange>, Error> {
        let [source] = &self.sources[..] else {
            return Ok(Vec::new());
        };
        let stem = Path::new(source)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let record = Timestamped {
            time: self.created,
            value: self.run_id.clone(),
        };
        let build_change = |index| {
            StoreChange::put_record(
                &store_keys::build_run_key(index, self.created, &self.run_id),
                &record,
            )
        };
        store_keys::list_scenario_indexes(source, &stem)
            .iter()
            .map(build_change)
            .collect()
    }
}

/// Starts the store daemon in the background, so that its startup overlaps other work.
pub(crate) fn start_store_daemon(engine: &Engine) {
    let store = engine.store.clone();
    thread::spawn(move || store.wait_for_changes(&store_keys::RUNS, None).ok());
}

pub(crate) fn index_run(
    store: &Store,
    metadata: &RunMetadata,
    origin: Option<RunOrigin>,
) -> Result<(), Error> {
    let RunMetadata {
        run_id,
        created,
        result,
        inputs,
        ..
    } = metadata;
    let entry = RunEntry {
        run_id: run_id.clone(),
        created: *created,
        scenario: result.scenario.clone(),
        sources: inputs
            .scenarios
            .iter()
            .map(|input| input.get_name().to_owned())
            .collect(),
        portfolio: result.portfolio.name.clone(),
        paths: result.path_count,
        seed: result.seed,
        digest: result.digest.clone(),
        peak_loss: result.portfolio.peak_loss,
        peak_var99: result.portfolio.peak_var99,
        peak_date: Some(result.portfolio.peak_date),
        origin,
    };
    let mut changes = entry.build_scenario_index_changes()?;
    changes.extend([
        StoreChange::put_record(
            &store_keys::build_run_key(&store_keys::RUNS, entry.created, run_id),
            &entry,
        )?,
        StoreChange::put_record(&store_keys::RUN_IDS.build_key(run_id), run_id)?,
    ]);
    store.commit_changes(changes).map(drop)
}

/// Returns at most `limit` runs, newest first.
pub(crate) fn list_recent_runs(store: &Store, limit: usize) -> Result<Vec<RunEntry>, Error> {
    store.scan_records(store_keys::RUNS.scan_descending(limit))
}

/// Returns at most `limit` runs, newest first, that are older than the run named `before`.
pub(crate) fn list_runs(
    engine: &Engine,
    limit: usize,
    before: Option<&str>,
) -> Result<Vec<RunEntry>, Error> {
    let before = before
        .map(|name| load_run_metadata(engine, name))
        .transpose()?;
    let key =
        before.map(|run| store_keys::build_run_key(&store_keys::RUNS, run.created, &run.run_id));
    engine.store.scan_records(
        store_keys::RUNS
            .scan_descending(limit)
            .with_cursor(key.as_ref()),
    )
}

pub(crate) fn find_origin(store: &Store, run: &RunMetadata) -> Result<Option<RunOrigin>, Error> {
    let key = store_keys::build_run_key(&store_keys::RUNS, run.created, &run.run_id);
    Ok(store.get(&key)?.and_then(|entry| entry.origin))
}

/// Loads the metadata of the run that [`find_run`] resolves `name` to.
pub(crate) fn load_run_metadata(engine: &Engine, name: &str) -> Result<RunMetadata, Error> {
    engine.lake.read_metadata(&find_run(&engine.store, name)?)
}

/// Finds `last`, `previous`, the run with this ID, the newest run of the scenario `name`, or
/// the run whose ID begins with `name`.
pub(crate) fn find_run(store: &Store, name: &str) -> Result<RunId, Error> {
    let build_not_found_error = |message: String| {
        Diagnostic::new(message)
            .with_hint("`runs` lists those that are stored. A scenario must be run first.")
            .into()
    };
    match normalize_name(name).as_str() {
        "last" | "latest" => return find_recent_run(store, 0, "there are no runs yet"),
        "previous" => return find_recent_run(store, 1, "there is no previous run yet"),
        _ => {}
    }
    let prefix_matches: Vec<RunId> = store.scan_records(
        store_keys::RUN_IDS
            .build_prefix(name.to_lowercase())
            .scan_ascending(2),
    )?;
    let is_full_id = RunId::parse(name).is_some() && !prefix_matches.is_empty();
    // A short scenario name such as `a` can also be an ID prefix; the scenario takes
    // precedence.
    if !is_full_id && let Some(run) = find_latest_scenario_run(store, name)? {
        return Ok(run);
    }
    match &prefix_matches[..] {
        [run_id] if !name.is_empty() => Ok(run_id.clone()),
        [] => Err(build_not_found_error(format!(
            "there is no run {}",
            quote_text(name)
        ))),
        _ => Err(build_not_found_error(format!(
            "{} matches more than one run",
            quote_text(name)
        ))),
    }
}

/// Returns the run at `index`, newest first, or fails with `error_message`.
fn find_recent_run(store: &Store, index: usize, error_message: &str) -> Result<RunId, Error> {
    let entry = list_recent_runs(store, index + 1)?.into_iter().nth(index);
    let entry =
        entry.ok_or_else(|| Diagnostic::new(error_message).with_hint("Try: run cyberattack"))?;
    Ok(entry.run_id)
}

fn find_latest_scenario_run(store: &Store, scenario: &str) -> Result<Option<RunId>, Error> {
    if store.get(&store_keys::SCENARIO_INDEX_BUILT)?.is_none() {
        let mut changes = vec![StoreChange::put_record(
            &store_keys::SCENARIO_INDEX_BUILT,
            &true,
        )?];
        for entry in list_recent_runs(store, usize::MAX)? {
            changes.extend(entry.build_scenario_index_changes()?);
        }
        store.commit_changes(changes)?;
    }
    let mut candidates = Vec::new();
    for prefix in store_keys::list_scenario_indexes(scenario, scenario) {
        candidates.extend(store.scan_records(prefix.scan_descending(1))?);
    }
    let newest = candidates.into_iter().max_by_key(|run| run.time);
    Ok(newest.map(|run| run.value))
}

/// Calls `on_change` with the newest runs' IDs and titles now, and again whenever any process
/// adds a run, until it returns `Break`.
pub fn watch_runs(
    engine: &Engine,
    mut on_change: impl FnMut(Vec<(String, String)>) -> ControlFlow<()>,
) -> Result<(), Error> {
    engine.store.subscribe_to_prefix(&store_keys::RUNS, || {
        let runs = list_recent_runs(&engine.store, 50)?
            .into_iter()
            .map(|entry| (entry.run_id.to_string(), entry.scenario));
        Ok(on_change(runs.collect()))
    })
}
