//! The audit log: a hash chain in which each entry holds the hash of the previous one, so that
//! edits and removals are detectable.

use std::fmt;

use adam_core::{diagnostic::Diagnostic, digest::hash_json};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The identity that performed an action. A token and a user with the same name are different
/// actors.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditActor {
    pub name: String,
    #[serde(rename = "via")]
    pub kind: ActorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ActorKind {
    /// The operating system user on this machine.
    Local,
    Token,
    Agent,
}

impl AuditActor {
    pub fn from_agent(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind: ActorKind::Agent,
        }
    }
}

impl fmt::Display for AuditActor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.name,
            if self.kind == ActorKind::Token {
                " (token)"
            } else {
                ""
            }
        )
    }
}

/// An action that has not yet been appended to the log.
#[derive(Clone, Debug)]
pub struct PendingAuditEntry {
    pub actor: AuditActor,
    /// A noun and a verb, such as `proposal.approved`.
    pub action: &'static str,
    pub subject: String,
    pub detail: String,
    pub self_approval: bool,
}

impl PendingAuditEntry {
    pub fn new(
        actor: AuditActor,
        action: &'static str,
        subject: impl ToString,
        detail: impl ToString,
    ) -> Self {
        Self {
            actor,
            action,
            subject: subject.to_string(),
            detail: detail.to_string(),
            self_approval: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AuditEntry {
    /// The 1-based sequence number.
    pub number: u64,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub actor: String,
    #[serde(rename = "via")]
    pub actor_kind: ActorKind,
    pub action: String,
    pub subject: String,
    pub detail: String,
    pub self_approval: bool,
    pub trace_id: String,
    pub previous: String,
    pub hash: String,
}

impl AuditEntry {
    /// Returns the SHA-256 of the other fields, in order, as a compact JSON array.
    fn compute_hash(&self) -> String {
        let Self {
            number,
            time,
            actor,
            actor_kind,
            action,
            subject,
            detail,
            self_approval,
            trace_id,
            previous,
            hash: _,
        } = self;
        hash_json(&json!([
            number,
            time,
            actor,
            actor_kind,
            action,
            subject,
            detail,
            self_approval,
            trace_id,
            previous
        ]))
    }
}

/// The entry count, and the hash and time of the last entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditLogHead {
    #[serde(rename = "entries")]
    pub entry_count: u64,
    pub hash: String,
    pub time: Timestamp,
}

impl AuditLogHead {
    /// Appends `pending`. Timestamps never decrease, even if the clock is set back, so that the log
    /// can be searched by time.
    pub fn append_entry(
        &mut self,
        pending: PendingAuditEntry,
        trace_id: &str,
        now: Timestamp,
    ) -> AuditEntry {
        let mut entry = AuditEntry {
            number: self.entry_count + 1,
            time: now.max(self.time),
            actor: pending.actor.name,
            actor_kind: pending.actor.kind,
            action: pending.action.to_owned(),
            subject: pending.subject,
            detail: pending.detail,
            self_approval: pending.self_approval,
            trace_id: trace_id.to_owned(),
            previous: std::mem::take(&mut self.hash),
            hash: String::new(),
        };
        entry.hash = entry.compute_hash();
        *self = Self {
            entry_count: entry.number,
            hash: entry.hash.clone(),
            time: entry.time,
        };
        entry
    }
}

/// A log whose hash chain is intact.
#[derive(Debug, PartialEq, Eq)]
pub struct VerifiedLog {
    pub entry_count: u64,
    pub head_hash: String,
}

/// Verifies a log from its first entry, and reports every entry that was edited or removed.
#[derive(Debug, Default)]
pub struct AuditLogVerifier {
    entry_count: u64,
    /// `None` after an entry that failed verification.
    last_hash: Option<String>,
    /// An externally saved head hash; cleared once an entry matches it.
    expected_head_hash: Option<String>,
    diagnostics: Vec<Diagnostic>,
}

impl AuditLogVerifier {
    pub fn new(expected_head_hash: Option<&str>) -> Self {
        Self {
            last_hash: Some(String::new()),
            expected_head_hash: expected_head_hash.map(str::to_lowercase),
            ..Self::default()
        }
    }

    /// Verifies the next entry. `storage_key` is the number that it is stored under, if any.
    pub fn verify_entry(&mut self, storage_key: Option<u64>, json: &str) {
        let entry = serde_json::from_str::<AuditEntry>(json)
            .ok()
            .filter(|entry| {
                entry.compute_hash() == entry.hash
                    && storage_key.is_none_or(|storage_key| storage_key == entry.number)
            });
        let number = storage_key
            .or(entry.as_ref().map(|entry| entry.number))
            .unwrap_or(self.entry_count + 1);
        if number <= self.entry_count {
            return self.report_error(format!("entry {number} is repeated or out of order"));
        }
        self.skip_to_entry(number - 1);
        match (&entry, self.last_hash.take()) {
            (None, _) => self.report_error(format!("entry {number} was edited")),
            (Some(entry), Some(last)) if entry.previous != last => {
                self.report_error(format!(
                    "entry {} was replaced, or entry {number}, which no longer follows from it",
                    number - 1
                ));
            }
            _ => {}
        }
        self.entry_count = number;
        self.last_hash = entry.map(|entry| entry.hash);
        self.expected_head_hash
            .take_if(|expected_head_hash| Some(&*expected_head_hash) == self.last_hash.as_ref());
    }

    /// `stored_head` is the expected end of the log, if known.
    pub fn finish_verification(
        mut self,
        stored_head: Option<&AuditLogHead>,
    ) -> Result<VerifiedLog, Vec<Diagnostic>> {
        if let Some(head) = stored_head {
            self.skip_to_entry(head.entry_count);
            if self
                .last_hash
                .as_ref()
                .is_some_and(|last| *last != head.hash)
            {
                self.report_error(format!(
                    "entry {} was replaced or added, and is not the log's head",
                    self.entry_count
                ));
            }
        }
        if self.expected_head_hash.is_some() {
            self.report_error(
                "no entry has the expected head hash, so the log has been truncated or \
                 rewritten since"
                    .to_owned(),
            );
        }
        match self.diagnostics.is_empty() {
            true => Ok(VerifiedLog {
                entry_count: self.entry_count,
                head_hash: self.last_hash.unwrap_or_default(),
            }),
            false => Err(self.diagnostics),
        }
    }

    fn skip_to_entry(&mut self, number: u64) {
        match number.saturating_sub(self.entry_count) {
            0 => return,
            1 => self.report_error(format!("entry {number} was removed")),
            _ => self.report_error(format!(
                "entries {} to {number} were removed",
                self.entry_count + 1
            )),
        }
        self.entry_count = number;
        self.last_hash = None;
    }

    fn report_error(&mut self, message: String) {
        self.diagnostics.push(Diagnostic::new(message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_log() -> (Vec<AuditEntry>, AuditLogHead) {
        let mut head = AuditLogHead::default();
        let build_entry =
            |n| PendingAuditEntry::new(AuditActor::from_agent("A"), "thing.done", n, "");
        (
            (1..=4)
                .map(|n| head.append_entry(build_entry(n), "t", Timestamp::UNIX_EPOCH))
                .collect(),
            head,
        )
    }

    fn collect_errors(
        entries: &[AuditEntry],
        head: Option<&AuditLogHead>,
        expected_head_hash: Option<&str>,
    ) -> Vec<String> {
        let mut verifier = AuditLogVerifier::new(expected_head_hash);
        entries
            .iter()
            .for_each(|entry| verifier.verify_entry(None, &json!(entry).to_string()));
        verifier
            .finish_verification(head)
            .err()
            .into_iter()
            .flatten()
            .map(|diagnostic| diagnostic.message)
            .collect()
    }

    #[test]
    fn computes_documented_entry_hash() {
        // printf '[1,"1970-01-01T00:00:00Z","A","agent","thing.done","1","",false,"t",""]' |
        // sha256sum
        assert_eq!(
            build_log().0[0].hash,
            "a84451ae067b16e59cd159d636772f3f77b02e427eabacb7a2f8c0cf4bb53fe3"
        );
    }

    #[test]
    fn reports_edited_and_removed_entries() {
        let (mut entries, head) = build_log();
        assert_eq!(
            collect_errors(&entries, Some(&head), Some(&entries[1].hash)),
            [""; 0]
        );
        assert_eq!(
            collect_errors(&entries[..2], Some(&head), None),
            ["entries 3 to 4 were removed"]
        );
        entries[2].actor = "B".into();
        assert_eq!(
            collect_errors(&entries[1..], Some(&head), None),
            ["entry 1 was removed", "entry 3 was edited"]
        );
        entries[2].hash = entries[2].compute_hash();
        assert!(collect_errors(&entries, Some(&head), None)[0].starts_with("entry 3 was replaced"));
    }

    #[test]
    fn detects_truncation_only_with_expected_head() {
        let (entries, head) = build_log();
        assert_eq!(collect_errors(&entries[..3], None, None), [""; 0]);
        assert!(collect_errors(&entries[..3], None, Some(&head.hash))[0].contains("truncated"));
    }
}
