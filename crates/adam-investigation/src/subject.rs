//! The subject of an investigation, from a saved profile or from command arguments.

use adam_core::{diagnostic::Diagnostic, read_options::ReadOptions};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{connection_string::parse_connection_string, metric::Metric};

pub use super::connection_string::{is_database, redact_passwords};

/// A table's location and its time column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableSource {
    /// A file, a run's ID, or a PostgreSQL connection string.
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    pub time: String,
    /// Applies only to a file.
    #[serde(default, skip_serializing_if = "ReadOptions::is_empty")]
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InvestigationProfile {
    /// Shown with every result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(flatten)]
    pub table: TableSource,
    #[serde(default)]
    #[serde(rename = "by")]
    pub dimensions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub customer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Metric expressions, by name.
    pub metrics: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub related: IndexMap<TableRole, RelatedTable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TableRole {
    Revenue,
    Customers,
    Support,
    Inventory,
    Marketing,
}

/// Another table of the same business. It is sliced by whichever of the profile's dimensions it
/// has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RelatedTable {
    #[serde(flatten)]
    pub table: TableSource,
    pub metric: String,
    /// The cost of one unit of the metric, such as a support ticket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// One metric of a profile, over one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InvestigationSubject {
    pub profile: InvestigationProfile,
    /// The metric's name in the profile.
    pub metric: String,
    /// `from` and `to` are inclusive. Without `from`, the window is the latest anomaly.
    pub from: Option<String>,
    pub to: Option<String>,
}

impl InvestigationSubject {
    /// Parses the metric, without weighting.
    pub fn parse_metric(&self) -> Result<Metric, Diagnostic> {
        (self
            .profile
            .metrics
            .get(&self.metric)
            .unwrap_or(&self.metric))
        .parse()
    }
}

impl InvestigationProfile {
    /// Returns a display name for the table that omits its location.
    pub fn get_title(&self) -> String {
        if let Some(name) = self.label.as_ref().or(self.table.table.as_ref()) {
            return name.clone();
        }
        let source = &self.table.source;
        if !is_database(source) {
            return source.rsplit('/').next().unwrap_or_default().to_owned();
        }
        let mut parameters = parse_connection_string(source).into_iter().flatten();
        let dbname = parameters.rfind(|parameter| parameter.keyword == "dbname");
        dbname.map_or_else(|| "the database".to_owned(), |dbname| dbname.value)
    }
}

impl std::fmt::Display for TableRole {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
