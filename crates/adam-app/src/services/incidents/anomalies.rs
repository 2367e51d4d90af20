//! Stored anomalies, which `investigate` accepts by ID.

use adam_core::error::Error;
use adam_investigation::{
    change_points::Anomaly, cube::Cube, subject::InvestigationSubject, time_scale::TimeScale,
};
use serde::{Deserialize, Serialize};

use super::collection::RecordCollection;
use crate::{context::CommandContext, services::transaction::run_transaction, store_keys};

pub(crate) const ANOMALIES: RecordCollection<StoredAnomaly> = RecordCollection {
    keys: store_keys::ANOMALIES,
    id_prefix: "a",
    record_type: "anomaly",
};

/// An anomaly, stored with everything needed to investigate it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAnomaly {
    pub subject: InvestigationSubject,
}

/// Stores `anomalies` and returns their IDs. An anomaly that was detected before keeps its ID.
/// If there are none, the whole table is stored under one ID.
pub(crate) fn store_anomalies(
    context: &CommandContext,
    subject: &InvestigationSubject,
    cube: &Cube,
    anomalies: &[Anomaly],
) -> Result<Vec<String>, Error> {
    let period_seconds = cube.width.filter(|_| cube.time_scale == TimeScale::Dates);
    let last_second = period_seconds.map_or(0.0, |width| (width - 1.0).max(0.0));
    let build_bounded_subject = |Anomaly { periods, .. }: &Anomaly| InvestigationSubject {
        from: Some(cube.format_period(periods.start)),
        to: Some(
            cube.time_scale
                .format_time(cube.periods[periods.end - 1] + last_second),
        ),
        ..subject.clone()
    };
    let unbounded = anomalies.is_empty().then(|| InvestigationSubject {
        from: None,
        to: None,
        ..subject.clone()
    });
    let subjects = Vec::from_iter(anomalies.iter().map(build_bounded_subject).chain(unbounded));
    run_transaction(context, |transaction| {
        let mut next_number = ANOMALIES.get_next_number(&context.engine.store)?;
        let mut ids = Vec::new();
        for subject in subjects.iter().cloned() {
            let key = store_keys::build_anomaly_number_key(&subject);
            let number = context.engine.store.get(&key)?.unwrap_or(next_number);
            if number == next_number {
                transaction.put_record(&key, &number)?;
                transaction.put_record(&ANOMALIES.build_key(number), &StoredAnomaly { subject })?;
                next_number += 1;
            }
            ids.push(ANOMALIES.format_id(number));
        }
        transaction.set_latest_incident(&ids[ids.len() - 1], subject, None)?;
        Ok(ids)
    })
}
