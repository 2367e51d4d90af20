//! A proposal as its caller may see it, and its JSON representation.

use std::borrow::Cow;

use adam_core::error::Error;
use adam_governance::proposal::{
    gap::FailureEvidence,
    lifecycle::{
        BuildAttempt, ProposalDetails, ProposalRecord, ProposalStatus, ProposalSummary,
        ReviewDecision,
    },
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{
    context::CommandContext,
    services::{consent::can_see_user_data, lifecycle::records::load_review_data},
    views::proposal::collect_risks,
};

/// A proposal's review data, redacted according to the caller's permissions. It serializes as the
/// submitted document merged with its review and build state.
#[derive(Debug)]
pub struct VisibleProposal {
    pub details: ProposalDetails,
    /// Hash of the unredacted data, against which a decision is checked.
    pub hash: String,
    /// The status after the queued work that the command ran to completion, if it ran any.
    pub latest_status: Option<ProposalStatus>,
}

pub(crate) fn load_visible_proposal(
    context: &CommandContext,
    record: ProposalRecord,
) -> Result<VisibleProposal, Error> {
    let details = load_review_data(&context.engine, record)?;
    Ok(VisibleProposal {
        hash: details.compute_hash(),
        details: if can_see_user_data(context) {
            details
        } else {
            details.redact_user_data()
        },
        latest_status: None,
    })
}

/// The submitted document, with these additional fields.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ProposalState<'a> {
    #[serde(flatten)]
    summary: ProposalSummary,
    /// Who approved or rejected the proposal.
    approver: Option<&'a str>,
    reason: Option<&'a str>,
    /// The hash of everything that a decision depends on.
    hash: &'a str,
    risks: Vec<String>,
    evidence: &'a [FailureEvidence],
    decisions: &'a [ReviewDecision],
    /// The latest versions of the code, with their test results.
    attempts: &'a [BuildAttempt],
    code: Option<&'a str>,
    /// The artefact that passed the tests.
    image_uri: Option<&'a str>,
    /// Why the build stopped.
    #[serde(rename = "note")]
    stop_reason: Option<&'a str>,
    /// The status after the build. Absent if the build runs in the background.
    #[serde(rename = "statusNow", skip_serializing_if = "Option::is_none")]
    latest_status: Option<ProposalStatus>,
}

impl VisibleProposal {
    fn to_state(&self) -> ProposalState<'_> {
        let record = &self.details.record;
        let first_decision = record.decisions.first();
        ProposalState {
            summary: record.to_summary(),
            approver: first_decision.map(|decision| decision.reviewer.name.as_str()),
            reason: first_decision.and_then(|decision| decision.reason.as_deref()),
            hash: &self.hash,
            risks: collect_risks(&self.details),
            evidence: &record.evidence,
            decisions: &record.decisions,
            attempts: &record.attempts,
            code: self.details.code.as_deref(),
            image_uri: record.artefact.as_deref(),
            stop_reason: record.stop_reason.as_deref(),
            latest_status: self.latest_status,
        }
    }
}

/// A document may contain any key, so the state overwrites it; `flatten` would emit duplicates.
impl Serialize for VisibleProposal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut document = self.details.record.proposal.get_document().clone();
        let state = serde_json::to_value(self.to_state()).map_err(serde::ser::Error::custom)?;
        if let (Value::Object(fields), Value::Object(state)) = (&mut document, state) {
            fields.extend(state);
        }
        document.serialize(serializer)
    }
}

impl JsonSchema for VisibleProposal {
    fn schema_name() -> Cow<'static, str> {
        "Proposal".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = ProposalState::json_schema(generator);
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.extend(["agentDefinition", "capabilityManifest"].map(Value::from));
        }
        schema
    }
}
