//! The agent directory's entry for each deployed agent.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Proposal,
    lifecycle::{ProposalRecord, VersionId},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentListing {
    pub agent_id: String,
    pub enabled: bool,
    /// The active version, 1-based.
    pub version: usize,
    /// Oldest first, and never empty.
    pub versions: Vec<AgentVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentVersion {
    #[serde(rename = "proposalID")]
    #[schemars(with = "String", extend("format" = "uuid"))]
    pub proposal_id: Uuid,
    pub image_uri: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub deployed_at: Timestamp,
    pub capabilities: Vec<String>,
    pub subscribed_events: Vec<String>,
}

impl AgentVersion {
    pub fn new(proposal: &Proposal, image_uri: String, deployed_at: Timestamp) -> Self {
        Self {
            proposal_id: proposal.id,
            image_uri,
            deployed_at,
            capabilities: proposal
                .capabilities
                .iter()
                .map(|capability| capability.name.clone())
                .collect(),
            subscribed_events: proposal.collaboration.subscribed_events.clone(),
        }
    }
}

impl AgentListing {
    pub fn get_active_version(&self) -> &AgentVersion {
        &self.versions[self.version - 1]
    }

    pub fn get_latest_version(&self) -> VersionId {
        VersionId {
            number: self.versions.len(),
            proposal_id: self.versions[self.versions.len() - 1].proposal_id,
        }
    }

    /// Returns the listing with `version` appended and active, or `None` if the latest listed
    /// version is not the one that the reviewer approved replacing.
    pub fn append_version(
        existing: Option<Self>,
        record: &ProposalRecord,
        version: AgentVersion,
    ) -> Option<Self> {
        (existing
            .as_ref()
            .map(|listing| listing.get_latest_version().proposal_id)
            == record.replaces)
            .then_some(())?;
        let versions = [
            existing.map(|listing| listing.versions).unwrap_or_default(),
            vec![version],
        ]
        .concat();
        Some(Self {
            agent_id: record.proposal.agent.agent_id.clone(),
            enabled: true,
            version: versions.len(),
            versions,
        })
    }
}
