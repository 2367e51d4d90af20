//! The proposal lifecycle from review to deployment, and its stored state.

use std::{collections::BTreeSet, fmt};

use adam_core::digest::hash_json;
use clap::ValueEnum;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Proposal, gap::FailureEvidence};
use crate::audit::{AuditActor, PendingAuditEntry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[schemars(rename = "Status")]
pub enum ProposalStatus {
    PendingReview,
    Rejected,
    /// Its code is being written and tested
    Approved,
    /// A person must supply its code
    AwaitingCode,
    /// Its code has passed, and needs an approval of its own
    PendingCodeReview,
    /// It waits to be deployed by hand
    Tested,
    Deploying,
    Deployed,
    /// The build failed for a reason other than its code
    Failed,
    Withdrawn,
}

impl ProposalStatus {
    pub const REVIEWABLE: [Self; 2] = [Self::PendingReview, Self::PendingCodeReview];
    pub const BUILDING: [Self; 5] = [
        Self::Approved,
        Self::Deploying,
        Self::AwaitingCode,
        Self::Tested,
        Self::Failed,
    ];

    pub fn is_open(self) -> bool {
        !matches!(self, Self::Rejected | Self::Deployed | Self::Withdrawn)
    }

    /// Returns whether the proposal is approved and blocked until a user acts.
    pub fn is_awaiting_user(self) -> bool {
        matches!(
            self,
            Self::AwaitingCode | Self::PendingCodeReview | Self::Tested | Self::Failed
        )
    }
}

impl fmt::Display for ProposalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value()
            .map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProposalRecord {
    /// The proposal's sequence number.
    pub number: u64,
    pub proposal: Proposal,
    pub status: ProposalStatus,
    pub submitter: AuditActor,
    pub submitted: Timestamp,
    pub evidence: Vec<FailureEvidence>,
    /// The proposal ID of the agent's latest version at the time of approval.
    pub replaces: Option<Uuid>,
    pub decisions: Vec<ReviewDecision>,
    /// The most recent attempts, oldest first.
    pub attempts: Vec<BuildAttempt>,
    /// The artefact built from the last attempt, if it passed: a name, `@` and a SHA-256 digest.
    pub artefact: Option<String>,
    /// The reason that the build stopped, if it did.
    #[serde(rename = "note")]
    pub stop_reason: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub consents: BTreeSet<SampleConsent>,
}

/// A user's consent to send one sample to the language model at one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SampleConsent {
    /// The sample's hash.
    pub sample: String,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewDecision {
    #[serde(rename = "isOnCode")]
    pub is_code_review: bool,
    pub approved: bool,
    #[serde(rename = "by")]
    pub reviewer: AuditActor,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub reason: Option<String>,
    /// The hash of the content shown to the reviewer.
    pub hash: String,
    pub self_approval: bool,
}

/// One version of the code, with its test results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuildAttempt {
    /// A model's name, a pattern, or a person's name.
    pub origin: String,
    /// Who supplied it, if the Alchemist did not.
    #[schemars(skip)]
    pub supplier: Option<AuditActor>,
    /// The hash of the code, which is kept in the workspace.
    pub code: String,
    #[serde(rename = "trials")]
    pub test_results: Vec<AgentTestResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentTestResult {
    pub name: String,
    pub outcome: AgentTestOutcome,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentTestOutcome {
    Passed,
    /// The code rejected the input with a reason, which is allowed.
    Refused,
    /// The code requested external access, which tests do not provide.
    Untested,
    Failed,
}

impl ReviewDecision {
    pub fn to_audit_entry(
        &self,
        action: &'static str,
        subject: impl ToString,
    ) -> PendingAuditEntry {
        let detail = self.reason.as_ref().map_or_else(
            || format!("hash {}", self.hash),
            |reason| format!("{reason} (hash {})", self.hash),
        );
        PendingAuditEntry {
            self_approval: self.self_approval,
            ..PendingAuditEntry::new(self.reviewer.clone(), action, subject, detail)
        }
    }
}

impl BuildAttempt {
    pub fn iter_failures(&self) -> impl Iterator<Item = &AgentTestResult> {
        self.test_results
            .iter()
            .filter(|result| result.outcome == AgentTestOutcome::Failed)
    }

    pub fn has_passed(&self) -> bool {
        self.iter_failures().next().is_none()
    }
}

/// One row of the proposal list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Summary")]
pub struct ProposalSummary {
    #[serde(rename = "proposalID")]
    #[schemars(with = "String", extend("format" = "uuid"))]
    pub proposal_id: Uuid,
    pub number: u64,
    pub status: ProposalStatus,
    pub agent_id: String,
    pub agent_name: String,
    pub submitted_by: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub submitted_at: Timestamp,
}

/// Identifies a deployed version of an agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VersionId {
    /// 1-based.
    pub number: usize,
    pub proposal_id: Uuid,
}

/// A proposal record with the additional data shown to a reviewer.
#[derive(Clone, Debug, PartialEq)]
pub struct ProposalDetails {
    pub record: ProposalRecord,
    /// The agent's latest version, unless that is this proposal.
    pub latest_version: Option<VersionId>,
    /// The code of the last attempt.
    pub code: Option<String>,
}

impl ProposalRecord {
    pub fn to_summary(&self) -> ProposalSummary {
        ProposalSummary {
            proposal_id: self.proposal.id,
            number: self.number,
            status: self.status,
            agent_id: self.proposal.agent.agent_id.clone(),
            agent_name: self.proposal.agent.agent_name.clone(),
            submitted_by: self.submitter.name.clone(),
            submitted_at: self.submitted,
        }
    }

    pub fn has_confidential_samples(&self) -> bool {
        self.evidence
            .iter()
            .any(FailureEvidence::has_confidential_sample)
    }

    /// Returns whether the sample of `evidence` may be sent to the language model at `host`.
    pub fn can_send_sample(&self, evidence: &FailureEvidence, host: &str) -> bool {
        let is_applicable = |consent: &SampleConsent| {
            consent.host == host && evidence.sample.as_ref() == Some(&consent.sample)
        };
        !evidence.is_confidential() || self.consents.iter().any(is_applicable)
    }

    /// Returns whether approval by `actor` would be self-approval.
    pub fn is_authored_by(&self, actor: &AuditActor) -> bool {
        self.submitter == *actor
            || self
                .attempts
                .last()
                .is_some_and(|attempt| attempt.supplier.as_ref() == Some(actor))
    }

    pub fn add_attempt(&mut self, attempt: BuildAttempt) {
        const MAX_STORED_ATTEMPTS: usize = 10;
        self.attempts
            .drain(..(self.attempts.len() + 1).saturating_sub(MAX_STORED_ATTEMPTS));
        self.attempts.push(attempt);
        self.artefact = None;
    }
}

impl ProposalDetails {
    /// Hashes everything that a review decision depends on.
    pub fn compute_hash(&self) -> String {
        let ProposalRecord {
            proposal,
            status,
            evidence,
            attempts,
            artefact,
            ..
        } = &self.record;
        let latest_version = self
            .latest_version
            .map(|version| json!([version.number, version.proposal_id]));
        hash_json(&json!([
            proposal,
            status,
            evidence,
            latest_version,
            attempts.last(),
            artefact
        ]))
    }
}
