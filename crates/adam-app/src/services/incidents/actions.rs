//! Stored actions, each of which implements one recommendation of an investigation.

use adam_core::error::Error;
use adam_investigation::findings::BusinessAction;
use adam_storage::store::{RecordKey, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collection::RecordCollection;
use crate::{services::transaction::Transaction, store_keys};

pub(crate) const ACTIONS: RecordCollection<ActionRecord> = RecordCollection {
    keys: store_keys::ACTIONS,
    id_prefix: "act",
    record_type: "action",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionStatus {
    PendingReview,
    Rejected,
    /// Approved, and not yet executed.
    Approved,
    Success,
    /// The notification file is written, but delivery to the webhook is unconfirmed.
    Partial,
    RolledBack,
}

impl ActionStatus {
    pub(crate) fn get_label(self) -> &'static str {
        match self {
            Self::PendingReview => "pending review",
            Self::Rejected => "rejected",
            Self::Approved => "approved",
            Self::Success => "carried out",
            Self::Partial => "not sent",
            Self::RolledBack => "rolled back",
        }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionRecord {
    pub id: String,
    pub investigation_id: String,
    pub title: String,
    pub action: BusinessAction,
    #[serde(rename = "simulated")]
    pub is_simulated: bool,
    pub status: ActionStatus,
    /// One sentence for each effect so far.
    pub changes: Vec<String>,
}

impl ActionRecord {
    pub(crate) fn build_level_key(&self) -> RecordKey<f64> {
        store_keys::build_simulated_level_key(self.action.kind, &self.action.target)
    }

    /// Returns the simulated quantity that this action increases.
    pub(crate) fn load_level(&self, store: &Store) -> Result<f64, Error> {
        Ok(store.get(&self.build_level_key())?.unwrap_or(0.0))
    }
}

/// Returns the action `id` if it has had any effect.
pub(crate) fn find_executed_action(store: &Store, id: &str) -> Result<Option<ActionRecord>, Error> {
    let Some(number) = ACTIONS.parse_number(id) else {
        return Ok(None);
    };
    Ok(store
        .get(&ACTIONS.build_key(number))?
        .filter(|record| !record.changes.is_empty()))
}

impl Transaction<'_> {
    pub(crate) fn put_action(&mut self, record: &ActionRecord) -> Result<(), Error> {
        self.put_record(
            &ACTIONS.build_key(ACTIONS.parse_number(&record.id).unwrap_or_default()),
            record,
        )
    }
}
