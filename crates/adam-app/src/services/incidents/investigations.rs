//! Stored investigations.

use std::path::PathBuf;

use adam_core::error::Error;
use adam_investigation::{
    findings::{AgentMessage, InvestigationFindings},
    subject::InvestigationSubject,
};
use adam_storage::store::Store;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collection::RecordCollection;
use crate::store_keys;

pub(crate) const INVESTIGATIONS: RecordCollection<Investigation> = RecordCollection {
    keys: store_keys::INVESTIGATIONS,
    id_prefix: "i",
    record_type: "investigation",
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Investigation {
    #[serde(rename = "investigationId")]
    pub id: String,
    #[schemars(with = "String")]
    pub created: Timestamp,
    pub subject: InvestigationSubject,
    /// The headline, or the error if the investigation failed.
    pub summary: String,
    #[serde(flatten)]
    pub findings: InvestigationFindings,
    pub timeline: Vec<AgentMessage>,
}

impl Investigation {
    /// The status of an investigation that stopped with an error.
    pub(crate) const FAILED_STATUS: &str = "failed";

    pub(crate) fn has_failed(&self) -> bool {
        self.findings.status == Self::FAILED_STATUS
    }
}

pub(crate) fn get_last_investigation_time(store: &Store) -> Result<Option<Timestamp>, Error> {
    let last = INVESTIGATIONS.list_newest(store, 1)?.pop();
    Ok(last.map(|record| record.created))
}

/// Returns the table and graph files of the investigation `id`, or an empty list if it does not
/// exist.
pub(crate) fn list_investigation_inputs(store: &Store, id: &str) -> Vec<PathBuf> {
    let Ok(record) = INVESTIGATIONS.find_record(store, id) else {
        return Vec::new();
    };
    let profile = record.subject.profile;
    let related = (profile.related.into_values()).map(|related| related.table.source);
    let sources = related.chain([profile.table.source]).chain(profile.graph);
    sources.map(PathBuf::from).collect()
}
