//! Audited transactions. Each is one commit that includes its audit entries, and all are totally
//! ordered.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_governance::audit::{ActorKind, AuditActor, AuditLogHead, PendingAuditEntry};
use adam_storage::store::{RecordKey, Store, StoreChange};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext, engine::Engine, services::model_versions::get_username, store_keys,
};

/// The record that every transaction replaces by compare-and-swap. The commit fails if another
/// transaction has committed since this one began, which makes transactions serializable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TransactionLogState {
    #[serde(rename = "commits")]
    commit_count: u64,
    pub head: AuditLogHead,
    #[serde(rename = "events")]
    pub event_count: u64,
    #[serde(rename = "proposals")]
    pub proposal_count: u64,
    /// The number of items awaiting review.
    #[serde(rename = "awaiting")]
    pub awaiting_count: u64,
}

/// Buffered writes that commit atomically. Reads go to the store, so they do not see these writes.
pub struct Transaction<'a> {
    pub context: &'a CommandContext,
    pub log_state: TransactionLogState,
    pub now: Timestamp,
    changes: Vec<StoreChange>,
}

pub(crate) fn load_log_state(store: &Store) -> Result<TransactionLogState, Error> {
    Ok(store.get(&store_keys::LOG_STATE)?.unwrap_or_default())
}

pub(crate) fn get_actor(engine: &Engine) -> AuditActor {
    match &engine.bearer {
        Some(bearer) => AuditActor {
            name: bearer.name.clone(),
            kind: ActorKind::Token,
        },
        None => AuditActor {
            name: get_username(),
            kind: ActorKind::Local,
        },
    }
}

/// Runs `body` in a transaction, and retries it whenever another process commits first.
pub(crate) fn run_transaction<T>(
    context: &CommandContext,
    mut body: impl FnMut(&mut Transaction) -> Result<T, Error>,
) -> Result<T, Error> {
    let store = &context.engine.store;
    let mut initial_state: Option<TransactionLogState> = store.get(&store_keys::LOG_STATE)?;
    loop {
        let mut transaction = Transaction {
            context,
            log_state: initial_state.clone().unwrap_or_default(),
            now: Timestamp::now(),
            changes: Vec::new(),
        };
        let result = body(&mut transaction)?;
        let Transaction {
            mut log_state,
            mut changes,
            ..
        } = transaction;
        log_state.commit_count += 1;
        changes.extend([
            StoreChange::require_value(&store_keys::LOG_STATE, initial_state.as_ref())?,
            StoreChange::put_record(&store_keys::LOG_STATE, &log_state)?,
        ]);
        if store.commit_changes(changes)? {
            return Ok(result);
        }
        if std::mem::replace(&mut initial_state, store.get(&store_keys::LOG_STATE)?)
            == initial_state
        {
            return Err(Error::Failed(
                Diagnostic::new("the audit log is corrupt, so no entry can be appended")
                    .with_hint("Run `audit verify`."),
            ));
        }
    }
}

impl Transaction<'_> {
    pub fn put_record<T: Serialize>(
        &mut self,
        key: &RecordKey<T>,
        record: &T,
    ) -> Result<(), Error> {
        self.changes.push(StoreChange::put_record(key, record)?);
        Ok(())
    }

    pub fn remove_record<T>(&mut self, key: &RecordKey<T>) {
        self.changes.push(StoreChange::remove_record(key));
    }

    pub fn append_audit_entry(&mut self, pending_entry: PendingAuditEntry) -> Result<(), Error> {
        let entry =
            self.log_state
                .head
                .append_entry(pending_entry, &self.context.trace_id, self.now);
        for index in store_keys::list_audit_indexes(store_keys::AuditIndexFields {
            trace: Some(&entry.trace_id),
            subject: Some(&entry.subject),
            action: Some(&entry.action),
            actor: Some(&entry.actor),
        }) {
            self.put_record(&index.build_numbered_key(entry.number), &entry.number)?;
        }
        let key = store_keys::AUDIT_ENTRIES.build_numbered_key(entry.number);
        self.changes.push(StoreChange::require_value(&key, None)?);
        self.put_record(&key, &entry)
    }
}
