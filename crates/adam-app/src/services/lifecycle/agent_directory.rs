//! The directory of deployed agents.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::{Error, RefusalKind},
    names,
};
use adam_governance::proposal::{directory::AgentListing, lifecycle::ProposalRecord};
use adam_storage::store::Store;

use crate::{
    engine::Engine,
    services::{lifecycle::records::load_proposal_record, transaction::Transaction},
    store_keys,
};

pub(crate) fn load_agent_listings(store: &Store) -> Result<Vec<AgentListing>, Error> {
    store.scan_records(store_keys::AGENTS.scan_all())
}

pub(crate) fn load_agent_listing(
    store: &Store,
    agent: &str,
) -> Result<Option<AgentListing>, Error> {
    store.get(&store_keys::build_agent_key(agent))
}

/// Finds a deployed agent by ID. The `Agent` suffix of the ID may be omitted.
pub(crate) fn find_agent(store: &Store, name: &str) -> Result<AgentListing, Error> {
    if let Some(listing) = store
        .get_all(&[
            store_keys::build_agent_key(&format!("{name}Agent")),
            store_keys::build_agent_key(name),
        ])?
        .pop()
    {
        return Ok(listing);
    }
    let listings = load_agent_listings(store)?;
    let hint = if listings.is_empty() {
        "No agent is deployed yet.".to_owned()
    } else {
        names::suggest_name(
            name,
            listings.iter().map(|listing| listing.agent_id.as_str()),
        )
    };
    Err(Error::Refused(
        RefusalKind::NotFound,
        Diagnostic::new(format!("there is no deployed agent {}", quote_text(name))).with_hint(hint),
    ))
}

pub(crate) fn load_deployed_proposal(
    store: &Store,
    listing: &AgentListing,
) -> Result<ProposalRecord, Error> {
    load_proposal_record(store, listing.get_active_version().proposal_id)?.ok_or_else(|| {
        Error::from_cause(&listing.agent_id, "its proposal is missing from the store")
    })
}

/// Returns the deployed agents' IDs and capabilities, for completion.
pub fn list_agent_names(engine: &Engine) -> Result<Vec<(String, String)>, Error> {
    Ok(load_agent_listings(&engine.store)?
        .iter()
        .map(|listing| {
            (
                listing.agent_id.clone(),
                listing.get_active_version().capabilities.join(", "),
            )
        })
        .collect())
}

impl Transaction<'_> {
    pub(crate) fn put_agent_listing(&mut self, listing: &AgentListing) -> Result<(), Error> {
        self.put_record(&store_keys::build_agent_key(&listing.agent_id), listing)
    }
}
