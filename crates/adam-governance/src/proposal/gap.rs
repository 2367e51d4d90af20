//! Capability gap detection: decides when repeated failures of one kind constitute a gap.

use adam_core::{digest::abbreviate_hash, media::MediaFormat, names::normalize_name};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A capability that Adam lacked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RequiredCapability {
    /// Read a table in this format.
    Reader(MediaFormat),
    /// Answer requests that begin with this word.
    Answer(String),
    /// Price holdings that match no known variable.
    Mapping,
    /// Repair a failing capability of a deployed agent.
    Repair { agent: String, capability: String },
    /// A task with a free-form name, from a user or another program.
    Other(String),
}

impl RequiredCapability {
    const MAPPING_CAPABILITY: &str = "mapHoldings";

    /// Parses a user's description. A phrase such as "Read GeoJSON files" maps to `Reader`;
    /// anything else maps to `Other`.
    pub fn from_description(task: &str) -> Self {
        /// A longer description asks for more than reading; a heuristic.
        const MAX_READ_TASK_WORDS: usize = 6;
        let normalized = normalize_name(task);
        let is_read_task = ["read", "load", "pars", "import", "open"]
            .iter()
            .any(|verb| normalized.contains(verb))
            && task.split_whitespace().count() <= MAX_READ_TASK_WORDS;
        let formats = [
            MediaFormat::GeoJson,
            MediaFormat::JsonLines,
            MediaFormat::Json,
            MediaFormat::Xml,
            MediaFormat::Html,
        ];
        let media = formats
            .into_iter()
            .find(|media| is_read_task && normalized.contains(&normalize_name(media.get_label())));
        media.map_or_else(|| Self::Other(task.to_owned()), Self::Reader)
    }

    /// Returns the capability name by which Adam finds the agent for this task.
    pub fn to_capability_name(&self) -> String {
        match self {
            Self::Reader(media) => format!("read{media:?}"),
            Self::Answer(topic) => format!("answer{}", to_camel_case(topic)),
            Self::Mapping => Self::MAPPING_CAPABILITY.to_owned(),
            Self::Repair { capability, .. } => capability.clone(),
            Self::Other(subject) => format!("handle{}", to_camel_case(subject)),
        }
    }

    /// Returns the task for which Adam automatically calls a capability named `capability`.
    pub fn from_capability_name(capability: &str) -> Option<Self> {
        let topic = capability
            .strip_prefix("answer")
            .map(|topic| Self::Answer(topic.to_lowercase()));
        MediaFormat::ALL
            .map(Self::Reader)
            .into_iter()
            .chain([Self::Mapping])
            .chain(topic.filter(|_| capability != "answer"))
            .find(|task| task.to_capability_name() == capability)
    }

    /// Returns a verb phrase that completes "Tool to …".
    pub fn describe_task(&self) -> String {
        match self {
            Self::Reader(media) => format!("read tables held in {}", media.get_label()),
            Self::Answer(topic) => format!("answer requests that begin with \"{topic}\""),
            Self::Mapping => "choose the variable that each unknown holding follows".to_owned(),
            Self::Repair { agent, capability } => format!("carry out {agent}'s {capability}"),
            Self::Other(subject) => format!("deal with \"{subject}\""),
        }
    }
}

/// Joins the first three words of `text` that are not stop words, as in `ConvertCurrencies`.
pub fn to_camel_case(text: &str) -> String {
    const STOP_WORDS: [&str; 14] = [
        "a", "an", "the", "to", "of", "for", "that", "which", "can", "agent", "and", "in", "my",
        "our",
    ];
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(&word.to_lowercase().as_str()));
    words
        .take(3)
        .map(|word| word[..1].to_uppercase() + &word[1..word.len().min(20)])
        .collect()
}

/// The payload of a failure event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskFailure {
    #[serde(rename = "need")]
    pub requirement: RequiredCapability,
    /// The file or the request.
    #[serde(rename = "about")]
    pub subject: String,
    pub error: String,
    /// The hash of the input that the capability would have received. The input is stored in the
    /// workspace.
    pub sample: Option<String>,
}

/// A failure recorded as evidence of a gap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureEvidence {
    pub event_type: String,
    /// The capability that would have been called.
    pub capability: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub trace_id: String,
    #[serde(rename = "about")]
    pub subject: String,
    pub error: String,
    pub sample: Option<String>,
    /// The expected output for `sample`, if a user supplied it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<serde_json::Value>,
}

impl FailureEvidence {
    /// The `event_type` of an example passed to `agents request`.
    pub const REQUEST: &str = "request";

    /// Returns whether the evidence may contain data from the user's files. Only an example typed
    /// into `agents request` is known not to.
    pub fn is_confidential(&self) -> bool {
        self.event_type != Self::REQUEST
            || RequiredCapability::from_capability_name(&self.capability).is_some()
    }

    pub fn has_confidential_sample(&self) -> bool {
        self.sample.is_some() && self.is_confidential()
    }

    /// Returns the sample's name in `proposals share`: the file name, or else a prefix of its hash.
    pub fn get_sample_name(&self) -> Option<&str> {
        let hash = self.sample.as_deref()?;
        Some(
            match RequiredCapability::from_capability_name(&self.capability) {
                Some(RequiredCapability::Reader(_) | RequiredCapability::Mapping) => &self.subject,
                _ => abbreviate_hash(hash),
            },
        )
    }

    /// Returns the sample's hash, or else the error, so that a renamed file counts as the same
    /// evidence.
    fn get_fingerprint(&self) -> &str {
        self.sample.as_deref().unwrap_or(&self.error)
    }
}

/// The payload of `CapabilityGapDetected`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CapabilityGap {
    /// The ID that its proposal will have.
    pub gap_id: Uuid,
    #[serde(rename = "need")]
    pub requirement: RequiredCapability,
    pub evidence: Vec<FailureEvidence>,
}

/// A gap is `failures` failures within `hours` hours. `failures = 0` disables the rule.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GapRule {
    pub failures: usize,
    pub hours: f64,
}

/// The monitor's state for one required capability.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GapMonitor {
    /// The ID of the last gap. The caller suppresses failures while its proposal is open.
    pub gap: Option<Uuid>,
    recent: Vec<FailureEvidence>,
    /// Fingerprints of evidence already shown to a reviewer, which never counts again.
    #[serde(rename = "shown")]
    reviewed_fingerprints: Vec<String>,
}

impl GapMonitor {
    /// Records `failure` and returns the evidence if it completes a gap. A request that fails twice
    /// on the same input counts once.
    pub fn record_failure(
        &mut self,
        failure: FailureEvidence,
        rule: GapRule,
    ) -> Option<Vec<FailureEvidence>> {
        let is_repeat = self.recent.iter().any(|previous| {
            previous.trace_id == failure.trace_id
                && previous.get_fingerprint() == failure.get_fingerprint()
        });
        if rule.failures == 0
            || is_repeat
            || self
                .reviewed_fingerprints
                .iter()
                .any(|fingerprint| fingerprint == failure.get_fingerprint())
        {
            return None;
        }
        self.recent.retain(|previous| {
            failure.time.duration_since(previous.time).as_secs_f64() <= 3600.0 * rule.hours
        });
        self.recent.push(failure);
        let evidence =
            (self.recent.len() >= rule.failures).then(|| std::mem::take(&mut self.recent))?;
        self.reviewed_fingerprints.extend(
            evidence
                .iter()
                .map(|previous| previous.get_fingerprint().to_owned()),
        );
        self.reviewed_fingerprints.dedup();
        Some(evidence)
    }

    /// Returns the failures that are not yet part of a gap.
    pub fn get_recent_failures(&self) -> &[FailureEvidence] {
        &self.recent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns, for each `(hour, sample)` failure, whether it completes a gap of three failures in
    /// 24 hours.
    fn detect_gaps(failures: &[(i64, &str)]) -> Vec<bool> {
        let mut monitor = GapMonitor::default();
        let build_evidence = |&(hour, sample): &(i64, &str)| FailureEvidence {
            event_type: String::new(),
            capability: String::new(),
            time: Timestamp::from_second(3600 * hour).unwrap(),
            trace_id: hour.to_string(),
            subject: String::new(),
            error: String::new(),
            sample: Some(sample.to_owned()),
            expected: None,
        };
        failures
            .iter()
            .map(|failure| {
                monitor
                    .record_failure(
                        build_evidence(failure),
                        GapRule {
                            failures: 3,
                            hours: 24.0,
                        },
                    )
                    .is_some()
            })
            .collect()
    }

    #[test]
    fn expires_failures_outside_rolling_window() {
        assert_eq!(
            detect_gaps(&[(0, "a"), (20, "a"), (25, "a"), (44, "a")]),
            [false, false, false, true]
        );
    }

    #[test]
    fn counts_repeated_request_once() {
        assert_eq!(
            detect_gaps(&[(0, "a"), (0, "a"), (0, "a"), (1, "a")]),
            [false; 4]
        );
    }

    #[test]
    fn ignores_previously_reviewed_evidence() {
        let failures: Vec<_> = (0..).zip("a a a a a a b a b b".split(' ')).collect();
        assert_eq!(
            detect_gaps(&failures)
                .iter()
                .enumerate()
                .filter(|(_, gap)| **gap)
                .map(|(index, _)| index)
                .collect::<Vec<_>>(),
            [2, 9]
        );
    }

    #[test]
    fn parses_requirement_from_capability_name() {
        assert_eq!(
            RequiredCapability::from_capability_name("readGeoJson"),
            Some(RequiredCapability::Reader(MediaFormat::GeoJson))
        );
        assert_eq!(
            RequiredCapability::from_capability_name("answerConvert"),
            Some(RequiredCapability::Answer("convert".into()))
        );
        assert_eq!(
            ["answer", "answers", "answerTwoWords", "readPdf"]
                .map(RequiredCapability::from_capability_name),
            [None, None, None, None]
        );
    }
}
