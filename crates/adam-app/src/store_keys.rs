//! The schema of the store: every key, with the type of its record.
//!
//! The key strings are stored data. Changing one hides the records of existing workspaces.

use adam_core::{digest::hash_json, names::normalize_name};
use adam_governance::{
    audit::AuditEntry,
    proposal::{
        directory::AgentListing,
        event::LifecycleEvent,
        gap::{GapMonitor, RequiredCapability},
        lifecycle::{ProposalRecord, ProposalStatus, ProposalSummary},
    },
};
use adam_investigation::{findings::ActionType, subject::InvestigationSubject};
use adam_storage::{
    lake::RunId,
    store::{KeyPrefix, RecordKey},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::{
    intent_parser::Incident,
    services::{
        approvals::ApprovalRequest,
        conversation::{Conversation, ConversationId, ConversationTurn},
        incidents::{
            actions::ActionRecord, anomalies::StoredAnomaly, investigations::Investigation,
        },
        lifecycle::queue::{EventDelivery, QueueConsumer},
        memory::ConversationMemory,
        model_versions::ModelHistory,
        portfolio::PortfolioSource,
        review::ReviewItem,
        risk_model::{
            datasets::TaggedDataset,
            evaluations::{RedTeamReport, ReportSubject},
            registry::RiskModelVersion,
        },
        run_index::RunEntry,
        tokens::TokenBearer,
        transaction::TransactionLogState,
    },
    views::proposal::ReviewPage,
};

/// A value and a time, stored as the JSON array `[time, value]`.
#[derive(Debug, Deserialize)]
pub struct Timestamped<T> {
    pub time: Timestamp,
    pub value: T,
}

impl<T: Serialize> Serialize for Timestamped<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.time, &self.value).serialize(serializer)
    }
}

// Transactions, the audit log and access control

/// The counters and audit log head that every transaction replaces.
pub const LOG_STATE: RecordKey<TransactionLogState> = RecordKey::new("ledger");

/// The audit log, by entry number.
pub const AUDIT_ENTRIES: KeyPrefix<AuditEntry> = KeyPrefix::new("audit/");

/// Values of the indexed fields of an audit entry.
#[derive(Clone, Copy, Default)]
pub struct AuditIndexFields<'a> {
    pub trace: Option<&'a str>,
    pub subject: Option<&'a str>,
    pub action: Option<&'a str>,
    pub actor: Option<&'a str>,
}

/// Entry numbers, by entry number, in one index for each given field, most selective first.
pub fn list_audit_indexes(fields: AuditIndexFields) -> Vec<KeyPrefix<u64>> {
    let action_and_actor = fields
        .action
        .zip(fields.actor)
        .map(|(action, actor)| format!("{action} {actor}"));
    let build_index = |field: &str, value: Option<&str>| {
        Some(KeyPrefix::new("audit-by/").build_prefix(format_args!("{field}/{}\0", value?)))
    };
    let indexes = [
        build_index("trace", fields.trace),
        build_index("subject", fields.subject),
        build_index("both", action_and_actor.as_deref()),
        build_index("action", fields.action),
        build_index("actor", fields.actor),
    ];
    indexes.into_iter().flatten().collect()
}

/// The owners of API tokens, by the token's SHA-256 hash.
pub const TOKENS: KeyPrefix<TokenBearer> = KeyPrefix::new("token/");

/// Approval requests, by the ID of their subject.
pub const APPROVALS: KeyPrefix<ApprovalRequest> = KeyPrefix::new("matter/");

/// The approval requests that have no decision, by [`build_pending_approval_key`].
pub const PENDING_APPROVALS: KeyPrefix<ReviewItem> = KeyPrefix::new("matter-open/");

/// Pads `id` so that v2 sorts before v10.
pub fn build_pending_approval_key(id: &str) -> RecordKey<ReviewItem> {
    PENDING_APPROVALS.build_key(format_args!("{id:>20}"))
}

// Runs and portfolios

/// All runs, by [`build_run_key`].
pub const RUNS: KeyPrefix<RunEntry> = KeyPrefix::new("run/");

/// Run IDs, by ID, for resolving an abbreviated one.
pub const RUN_IDS: KeyPrefix<RunId> = KeyPrefix::new("run-id/");

/// Present once every run is in the scenario indexes, which an older workspace may lack.
pub const SCENARIO_INDEX_BUILT: RecordKey<bool> = RecordKey::new("setting/runs-by-scenario");

/// The portfolio that a command uses without `--portfolio`.
pub const DEFAULT_PORTFOLIO: RecordKey<PortfolioSource> = RecordKey::new("setting/portfolio");

/// The runs of one scenario, by [`build_run_key`], in two indexes: one for its exact `file`
/// argument and one for its normalized `stem`.
pub fn list_scenario_indexes(file: &str, stem: &str) -> [KeyPrefix<Timestamped<RunId>>; 2] {
    let indexes = KeyPrefix::new("run-of/");
    [
        indexes.build_prefix(format_args!("file/{file}\0")),
        indexes.build_prefix(format_args!("name/{}\0", normalize_name(stem))),
    ]
}

/// Returns a key in `index` that sorts by creation time.
pub fn build_run_key<T>(index: &KeyPrefix<T>, created: Timestamp, run_id: &RunId) -> RecordKey<T> {
    index.build_key(format_args!("{:020}/{run_id}", created.as_nanosecond()))
}

// Causal models and risk models

/// The versions of a causal model. The prefix is shared with [`RISK_MODEL_VERSIONS`], so a name
/// that reads as a version number gets a suffix, which no normalized name contains.
pub fn build_causal_model_key(name: &str) -> RecordKey<ModelHistory> {
    let mut key = format!("model/{}", normalize_name(name));
    if is_risk_version_key(&key) {
        key.push_str("/causal");
    }
    RecordKey::from_string(key)
}

/// Risk model versions, by number. Scans skip the causal models under the same prefix.
pub const RISK_MODEL_VERSIONS: KeyPrefix<RiskModelVersion> =
    KeyPrefix::new_filtered("model/", is_risk_version_key);

/// Returns whether `key` is `model/` and a 20-digit number below 10^10.
fn is_risk_version_key(key: &str) -> bool {
    key.strip_prefix("model/0000000000").is_some_and(|digits| {
        digits.len() == 10 && digits.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// A baseline's review pages, by version number. Other versions' are in their approval request.
pub const BASELINE_PAGES: KeyPrefix<Vec<ReviewPage>> = KeyPrefix::new("model-pages/");

/// The numbers of the risk model versions that have been current, oldest first, by causal model.
pub const PROMOTION_HISTORIES: KeyPrefix<Vec<u64>> = KeyPrefix::new("model-current/");

/// The runs that are tagged for training, by run ID.
pub const DATASETS: KeyPrefix<TaggedDataset> = KeyPrefix::new("dataset/");

/// Red-team reports, by number.
pub const REDTEAM_REPORTS: KeyPrefix<RedTeamReport> = KeyPrefix::new("redteam/");

/// A read-only projection of [`REDTEAM_REPORTS`] that does not decode their results.
pub const REDTEAM_REPORT_SUBJECTS: KeyPrefix<ReportSubject> = KeyPrefix::new("redteam/");

// The agent lifecycle

/// The event log, by event number.
pub const EVENTS: KeyPrefix<LifecycleEvent> = KeyPrefix::new("event/");

/// The unacknowledged deliveries of all consumers.
pub const QUEUES: KeyPrefix<EventDelivery> = KeyPrefix::new("queue/");

/// The unacknowledged deliveries of `consumer`, by [`build_delivery_key`].
pub fn build_queue_prefix(consumer: QueueConsumer) -> KeyPrefix<EventDelivery> {
    QUEUES.build_prefix(format_args!("{}/", consumer.get_name()))
}

/// Sorts by `event_number`. `agent` is empty for a built-in consumer.
pub fn build_delivery_key(
    consumer: QueueConsumer,
    event_number: u64,
    agent: &str,
) -> RecordKey<EventDelivery> {
    build_queue_prefix(consumer).build_key(format_args!("{event_number:020}{agent}"))
}

/// The recent failures of each missing capability, by [`build_gap_monitor_key`].
pub const GAP_MONITORS: KeyPrefix<GapMonitor> = KeyPrefix::new("watch/");

/// Ignores letter case in `capability`.
pub fn build_gap_monitor_key(capability: &RequiredCapability) -> RecordKey<GapMonitor> {
    let description = json!(capability).to_string().to_lowercase();
    GAP_MONITORS.build_key(hash_json(&description.into()))
}

/// Proposals, by UUID.
pub const PROPOSALS: KeyPrefix<ProposalRecord> = KeyPrefix::new("proposal/");

/// Summaries of the proposals with `status`, or of all proposals, by proposal number.
pub fn build_proposal_index(status: Option<ProposalStatus>) -> KeyPrefix<ProposalSummary> {
    let indexes = KeyPrefix::new("proposals/");
    match status {
        Some(status) => indexes.build_prefix(format_args!("{status}/")),
        None => indexes.build_prefix("all/"),
    }
}

/// Deployed agents, by [`build_agent_key`].
pub const AGENTS: KeyPrefix<AgentListing> = KeyPrefix::new("agent/");

/// Ignores letter case in `agent_id`, as a container registry does.
pub fn build_agent_key(agent_id: &str) -> RecordKey<AgentListing> {
    AGENTS.build_key(agent_id.to_lowercase())
}

// Incidents

/// The latest detection or investigation, and when it was recorded.
pub const LATEST_INCIDENT: RecordKey<Timestamped<Incident>> = RecordKey::new("incident-latest");

/// Detected anomalies, by number.
pub const ANOMALIES: KeyPrefix<StoredAnomaly> = KeyPrefix::new("anomaly/");

/// The number of the anomaly for `subject`, so that detecting it again gives the same ID.
pub fn build_anomaly_number_key(subject: &InvestigationSubject) -> RecordKey<u64> {
    KeyPrefix::new("anomaly-by/").build_key(hash_json(&json!(subject)))
}

/// Investigations, by number.
pub const INVESTIGATIONS: KeyPrefix<Investigation> = KeyPrefix::new("investigation/");

/// Proposed and executed actions, by number.
pub const ACTIONS: KeyPrefix<ActionRecord> = KeyPrefix::new("action/");

/// The ID of the action last proposed for one recommendation of an investigation.
pub fn build_proposed_action_key(
    investigation_id: &str,
    recommendation_number: u64,
) -> RecordKey<String> {
    KeyPrefix::new("action-of/")
        .build_key(format_args!("{investigation_id}/{recommendation_number}"))
}

/// The simulated quantity that actions of `action_type` have added to `target`.
pub fn build_simulated_level_key(action_type: ActionType, target: &str) -> RecordKey<f64> {
    KeyPrefix::new("simulated/").build_key(json!([action_type, target]))
}

// Conversations

/// The conversation that a chat last used.
pub const CURRENT_CONVERSATION: RecordKey<ConversationId> = RecordKey::new("setting/conversation");

/// Conversations, by ID, which sorts by start time.
pub const CONVERSATIONS: KeyPrefix<Conversation> = KeyPrefix::new("conversation/");

/// The turns of one conversation, by time.
pub fn build_turn_prefix(conversation: &ConversationId) -> KeyPrefix<ConversationTurn> {
    KeyPrefix::new("turn/").build_prefix(format_args!("{}/", conversation.as_str()))
}

/// The user's messages from all conversations, by time.
pub const INPUT_HISTORY: KeyPrefix<String> = KeyPrefix::new("typed/");

/// The conversation memory that successive `adam ask` processes share, and when it was saved.
pub const SCRIPT_MEMORY: RecordKey<Timestamped<ConversationMemory>> =
    RecordKey::new("memory/script");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_gives_causal_model_a_risk_version_key() {
        assert!(is_risk_version_key(
            RISK_MODEL_VERSIONS.build_numbered_key(1).as_str()
        ));
        for (name, expected) in [
            ("Trade War", "model/tradewar"),
            ("0000000000x", "model/0000000000x"),
            ("12345678901234567890", "model/12345678901234567890"),
            ("00000000000000000001", "model/00000000000000000001/causal"),
        ] {
            assert_eq!(build_causal_model_key(name).as_str(), expected);
            assert!(!is_risk_version_key(expected), "{expected}");
        }
    }

    #[test]
    fn stores_timestamped_value_as_array() {
        let stored = r#"["2026-01-02T03:04:05Z",7]"#;
        let decoded: Timestamped<u64> = serde_json::from_str(stored).unwrap();
        assert_eq!(decoded.value, 7);
        assert_eq!(serde_json::to_string(&decoded).unwrap(), stored);
    }
}
