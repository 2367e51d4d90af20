//! Redacts events, proposals and audit entries for a caller who may not see the user's data.
//! Redaction happens on read, so it also covers data that is already stored. Anything not known to
//! be free of user data is withheld.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Proposal,
    event::{self, LifecycleEvent},
    gap::{CapabilityGap, FailureEvidence, RequiredCapability, TaskFailure},
    lifecycle::ProposalDetails,
};
use crate::audit::AuditEntry;

pub const WITHHELD: &str = "[withheld]";

/// The prefix of the description of a field inferred from a reader's samples.
pub const SAMPLE_FIELD_PREFIX: &str = "In the samples: ";

/// The audit actions whose detail is only IDs, hashes, counts and a reviewer's stated reason.
const PUBLIC_ACTIONS: [&str; 12] = [
    "token.",
    "proposal.",
    "code.passed",
    "code.failed",
    "code.approved",
    "code.rejected",
    "agent.",
    "deployment.",
    "gap.detected",
    "access.used",
    "model.registered",
    "store.",
];

impl AuditEntry {
    #[must_use]
    pub fn redact_user_data(mut self) -> Self {
        let is_public = PUBLIC_ACTIONS
            .iter()
            .any(|prefix| self.action.starts_with(prefix));
        if !is_public && !self.detail.is_empty() {
            self.detail = WITHHELD.to_owned();
        }
        self
    }
}

impl LifecycleEvent {
    #[must_use]
    pub fn redact_user_data(self) -> Self {
        let kind = self.event_type.as_str();
        let data = match kind {
            _ if self.is_public => return self,
            event::GAP_DETECTED => CapabilityGap::deserialize(&self.data).ok().map(|mut gap| {
                gap.evidence
                    .iter_mut()
                    .for_each(FailureEvidence::redact_user_data);
                json!(gap)
            }),
            _ if event::is_reserved(kind) => return self,
            _ if event::FAILURE_EVENTS.contains(&kind) => TaskFailure::deserialize(&self.data)
                .ok()
                .map(|failure| json!(failure.redact_user_data())),
            _ => None,
        };
        Self {
            data: data.unwrap_or_else(|| json!({ "withheld": true })),
            ..self
        }
    }
}

impl TaskFailure {
    fn redact_user_data(self) -> Self {
        Self {
            requirement: match self.requirement {
                RequiredCapability::Answer(_) => RequiredCapability::Answer(WITHHELD.to_owned()),
                RequiredCapability::Other(_) => RequiredCapability::Other(WITHHELD.to_owned()),
                other => other,
            },
            subject: WITHHELD.to_owned(),
            error: WITHHELD.to_owned(),
            sample: self.sample.map(|_| WITHHELD.to_owned()),
        }
    }
}

impl FailureEvidence {
    fn redact_user_data(&mut self) {
        if self.is_confidential() {
            for text in [&mut self.subject, &mut self.error]
                .into_iter()
                .chain(&mut self.sample)
            {
                *text = WITHHELD.to_owned();
            }
            self.expected = None;
        }
    }
}

impl Proposal {
    /// Removes the field names inferred from a reader's samples, because a file may be keyed by
    /// holding names.
    #[must_use]
    pub fn redact_user_data(mut self) -> Self {
        for (index, capability) in self.capabilities.iter_mut().enumerate() {
            let schema = &mut capability.output_schema;
            if let Some(Value::Object(fields)) =
                schema.pointer_mut("/properties/records/items/properties")
            {
                fields.retain(|_, field| {
                    !field["description"]
                        .as_str()
                        .is_some_and(|text| text.starts_with(SAMPLE_FIELD_PREFIX))
                });
                self.document["capabilityManifest"][index]["outputSchema"] = schema.clone();
            }
        }
        self
    }
}

impl ProposalDetails {
    /// Redacts the evidence. If any sample is confidential, also redacts the code, test results and
    /// build error, which may quote it.
    #[must_use]
    pub fn redact_user_data(mut self) -> Self {
        let record = &mut self.record;
        if record.has_confidential_samples() {
            let results = record
                .attempts
                .iter_mut()
                .flat_map(|attempt| &mut attempt.test_results);
            for result in results {
                result.name = WITHHELD.to_owned();
                result.detail = WITHHELD.to_owned();
            }
            record.stop_reason = record.stop_reason.take().map(|_| WITHHELD.to_owned());
            self.code = self.code.map(|_| format!("# {WITHHELD}\n"));
        }
        record
            .evidence
            .iter_mut()
            .for_each(FailureEvidence::redact_user_data);
        self.record.proposal = self.record.proposal.redact_user_data();
        self
    }
}
