//! Finds the audit entries that match a filter.

use adam_core::error::Error;
use adam_governance::audit::AuditEntry;
use adam_storage::store::Store;
use clap::Args;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    services::{lifecycle::records::find_proposal, transaction::load_log_state},
    store_keys,
};

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AuditFilterOptions {
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// The audited action, such as proposal.approved
    #[arg(id = "deed", long = "action", value_name = "ACTION")]
    pub action: Option<String>,
    /// A proposal's or an agent's ID, or a token's name
    #[arg(long, value_name = "ID")]
    pub subject: Option<String>,
    #[arg(long, value_name = "ID")]
    pub trace: Option<String>,
    /// From this date or time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[schemars(description = "Start of the time range, inclusive")]
    pub since: Option<Timestamp>,
    /// Up to, and not including, this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp)]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[schemars(description = "End of the time range, exclusive")]
    pub until: Option<Timestamp>,
}

fn parse_timestamp(text: &str) -> Result<Timestamp, String> {
    text.parse()
        .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?))
        .map_err(|_| "expected a date or a time, such as 2026-03-31 or 2026-03-31T09:30".to_owned())
}

/// Maximum number of entries fetched per scan; a heuristic bound on memory use.
pub(super) const BATCH_SIZE: usize = 5000;

/// Returns at most `max_count` matching entries, newest first, using the index of the most
/// selective field in `filter`.
pub(super) fn query_audit_entries(
    context: &CommandContext,
    mut filter: AuditFilterOptions,
    before: Option<u64>,
    max_count: usize,
) -> Result<Vec<AuditEntry>, Error> {
    let store = &context.engine.store;
    if let Some(record) = filter
        .subject
        .as_deref()
        .filter(|subject| subject.len() == 8)
        .and_then(|id_prefix| find_proposal(&context.engine, id_prefix).ok())
    {
        filter.subject = Some(record.proposal.id.to_string());
    }
    filter.action = filter.action.map(|action| action.to_lowercase());
    let fields = [
        &filter.trace,
        &filter.subject,
        &filter.action,
        &filter.actor,
    ]
    .map(Option::as_ref);
    let indexes = store_keys::list_audit_indexes(store_keys::AuditIndexFields {
        trace: filter.trace.as_deref(),
        subject: filter.subject.as_deref(),
        action: filter.action.as_deref(),
        actor: filter.actor.as_deref(),
    });
    let matches_filter = |entry: &AuditEntry| {
        fields
            .iter()
            .zip([&entry.trace_id, &entry.subject, &entry.action, &entry.actor])
            .all(|(expected, value)| expected.is_none_or(|expected| expected == value))
    };
    let mut before = before
        .into_iter()
        .chain(
            filter
                .until
                .map(|until| find_first_entry_since(&context.engine.store, until))
                .transpose()?,
        )
        .min();
    let mut entries = Vec::new();
    let mut batch_size = max_count.min(BATCH_SIZE);
    while entries.len() < max_count {
        context.check_cancelled()?;

        let (numbers, batch): (Vec<u64>, Vec<AuditEntry>) = match indexes.first() {
            Some(index) => {
                let numbers: Vec<u64> = store.scan_records(index.scan_page(before, batch_size))?;
                let keys: Vec<_> = numbers
                    .iter()
                    .map(|&number| store_keys::AUDIT_ENTRIES.build_numbered_key(number))
                    .collect();
                (numbers, store.get_all(&keys)?)
            }
            None => store
                .scan_records(store_keys::AUDIT_ENTRIES.scan_page(before, batch_size))?
                .into_iter()
                .map(|entry: AuditEntry| (entry.number, entry))
                .unzip(),
        };
        let is_before_range =
            |entry: &AuditEntry| filter.since.is_some_and(|since| entry.time < since);
        let is_last = numbers.len() < batch_size || batch.last().is_some_and(is_before_range);
        entries.extend(
            batch
                .into_iter()
                .filter(|entry| matches_filter(entry) && !is_before_range(entry)),
        );
        if is_last {
            break;
        }
        before = numbers.last().copied();
        batch_size = BATCH_SIZE.min(2 * batch_size);
    }
    entries.truncate(max_count);
    Ok(entries)
}

/// Returns the number of the first entry at or after `time`, by binary search.
fn find_first_entry_since(store: &Store, time: Timestamp) -> Result<u64, Error> {
    let mut low = 1;
    let mut high = load_log_state(store)?.head.entry_count + 1;
    while low < high {
        let middle = low.midpoint(high);
        match store.get(&store_keys::AUDIT_ENTRIES.build_numbered_key(middle))? {
            Some(entry) if entry.time >= time => high = middle,
            _ => low = middle + 1,
        }
    }
    Ok(low)
}
