//! Incident handling: anomaly detection, root cause analysis, impact estimation and approved
//! actions.

pub(crate) mod actions;
pub(crate) mod anomalies;
mod collection;
pub(crate) mod investigations;
pub(crate) mod profiles;
pub(crate) mod subject;
pub(crate) mod tables;

use adam_core::error::Error;
use adam_investigation::subject::InvestigationSubject;
use adam_storage::store::Store;
use jiff::Timestamp;

use crate::{
    intent_parser::Incident,
    services::{run_index::list_recent_runs, transaction::Transaction},
    store_keys::{self, Timestamped},
};

/// Returns the anomaly or investigation that a follow-up refers to, or `None` if a run is
/// newer.
pub(crate) fn find_open_incident(store: &Store) -> Result<Option<Incident>, Error> {
    let latest = store.get(&store_keys::LATEST_INCIDENT)?;
    let last_run_time = list_recent_runs(store, 1)?.pop().map(|run| run.created);
    Ok(latest
        .filter(|latest| Some(latest.time) > last_run_time)
        .map(|latest| latest.value))
}

impl Transaction<'_> {
    pub(crate) fn set_latest_incident(
        &mut self,
        id: &str,
        subject: &InvestigationSubject,
        escalation: Option<usize>,
    ) -> Result<(), Error> {
        let InvestigationSubject {
            profile, metric, ..
        } = subject;
        let incident = Incident {
            id: id.to_owned(),
            source: profile.table.source.clone(),
            metric: profile.metrics.get(metric).unwrap_or(metric).clone(),
            escalation,
        };
        self.put_record(
            &store_keys::LATEST_INCIDENT,
            &Timestamped {
                time: Timestamp::now(),
                value: incident,
            },
        )
    }
}
