//! Events published by the proposal lifecycle and by deployed agents.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const TASK_FAILED: &str = "task_failed";
pub const DATA_PARSING_ERROR: &str = "data_parsing_error";
pub const MANUAL_INTERVENTION_REQUIRED: &str = "manual_intervention_required";
/// The event types that the capability monitor observes.
pub const FAILURE_EVENTS: [&str; 3] = [
    TASK_FAILED,
    DATA_PARSING_ERROR,
    MANUAL_INTERVENTION_REQUIRED,
];

pub const GAP_DETECTED: &str = "CapabilityGapDetected";
pub const PROPOSAL_APPROVED: &str = "AgentProposalApproved";
pub const PROPOSAL_REJECTED: &str = "AgentProposalRejected";
pub const BUILD_REQUESTED: &str = "AgentBuildRequested";
pub const DEPLOY_REQUESTED: &str = "AgentDeployRequested";
pub const DEPLOYED: &str = "AgentDeployed";
pub const DATASET_TAGGED: &str = "DatasetTagged";
pub const MODEL_TRAINED: &str = "ModelTrained";

/// Returns whether only Adam may publish an event of `event_type`.
pub fn is_reserved(event_type: &str) -> bool {
    [
        GAP_DETECTED,
        PROPOSAL_APPROVED,
        PROPOSAL_REJECTED,
        BUILD_REQUESTED,
        DEPLOY_REQUESTED,
        DEPLOYED,
        DATASET_TAGGED,
        MODEL_TRAINED,
    ]
    .contains(&event_type)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleEvent {
    /// The 1-based sequence number, in order of publication.
    pub number: u64,
    pub event_type: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub source: String,
    pub trace_id: String,
    /// The length of the chain of event handlers that led to this event.
    pub depth: u64,
    pub data: Value,
    /// Whether `data` derives from a request by a token that has no access to the user's data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_public: bool,
}
