//! The results of each investigation agent. Every `query` is a key of [`WindowAnalysis::queries`].

use std::fmt::Display;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{cube::Cube, measure::FittedPoint, subject::TableRole};

/// A map from dimension to value that selects a slice. It is empty for the entire table.
pub type SliceFilter = IndexMap<String, String>;

pub fn describe_slice(slice: &SliceFilter) -> String {
    let parts: Vec<String> = slice
        .iter()
        .map(|(dimension, value)| {
            format!(
                "{dimension} = {}",
                if value.is_empty() { "(blank)" } else { value }
            )
        })
        .collect();
    if parts.is_empty() {
        "the whole table".to_owned()
    } else {
        parts.join(", ")
    }
}

/// Formats `subject` with its slice, as in "revenue where region = West".
pub fn describe_in_slice(subject: impl Display, slice: &SliceFilter) -> String {
    match slice.is_empty() {
        true => subject.to_string(),
        false => format!("{subject} where {}", describe_slice(slice)),
    }
}

/// A 90% interval. It serializes as `[low, high]`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ConfidenceInterval {
    pub low: f64,
    pub high: f64,
}

impl Serialize for ConfidenceInterval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.low, self.high].serialize(serializer)
    }
}

/// One period of a chart. It serializes as `[time, actual, expected]`.
#[derive(Clone, Debug, Deserialize)]
pub struct ChartPoint {
    pub time: String,
    pub actual: f64,
    pub expected: f64,
}

impl ChartPoint {
    pub fn new(cube: &Cube, point: &FittedPoint) -> Self {
        Self {
            time: cube.format_period(point.period),
            actual: point.actual,
            expected: point.expected,
        }
    }
}

impl Serialize for ChartPoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.time, self.actual, self.expected).serialize(serializer)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowAnalysis {
    pub from: Value,
    pub to: Value,
    pub baseline_periods: usize,
    pub window_periods: usize,
    pub rows: u64,
    pub metric: MetricChange,
    /// The related tables' metrics.
    pub related: Vec<RelatedSignal>,
    pub data_quality: Vec<String>,
    /// The inputs that could not be read, each with its error.
    pub missing: Vec<String>,
    pub queries: IndexMap<String, String>,
}

/// A metric's actual and expected value in the window. A ratio without rows has no value.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricChange {
    pub actual: Option<f64>,
    pub expected: Option<f64>,
    /// The change as a fraction of the expected value.
    pub change: Option<f64>,
    /// The same change in standard errors.
    pub z: f64,
    pub confidence: f64,
    /// The baseline's change per period, as a fraction of its level.
    pub trend: Option<f64>,
    pub onset: Value,
    pub query: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RelatedSignal {
    pub role: TableRole,
    /// The slice of the related table that changed most, or that was tested.
    #[serde(rename = "where")]
    pub slice: SliceFilter,
    #[serde(flatten)]
    pub metric_change: MetricChange,
    /// The correlation of its residuals with those of the main metric.
    pub correlation: Option<f64>,
    /// The onset as a sortable number.
    #[serde(rename = "began")]
    pub onset_time: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PatternClass {
    /// No change is significant.
    #[default]
    None,
    Localised,
    /// Every slice moved.
    Systemic,
    /// The same change occurred a year earlier.
    Seasonal,
    /// Every slice moved, and none of the related tables did.
    External,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangePattern {
    pub classification: PatternClass,
    pub onset: Value,
    /// The metrics that changed, in order of onset.
    pub propagation: Vec<String>,
    /// Each period's time, actual value and expected value.
    #[serde(rename = "course")]
    #[schemars(with = "Vec<(String, f64, f64)>")]
    pub chart_series: Vec<ChartPoint>,
    #[serde(rename = "onsetAt")]
    pub onset_index: usize,
    /// The title of the chart.
    #[serde(rename = "shown")]
    pub chart_title: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RootCause {
    pub id: String,
    #[serde(rename = "where", default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<SliceFilter>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    pub confidence: f64,
    /// The contribution to the metric's change, in the metric's units.
    pub contribution: f64,
    #[schemars(with = "Option<[f64; 2]>")]
    pub interval: Option<ConfidenceInterval>,
    #[serde(rename = "share")]
    pub fraction: Option<f64>,
    /// For a ratio, the part of the contribution that is due to the slice's rate. `mix` is the part
    /// that is due to its weight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mix: Option<f64>,
    pub evidence: Vec<CauseEvidence>,
    #[serde(rename = "chain")]
    pub causal_path: Vec<String>,
    pub alternatives: Vec<String>,
    /// The related tables that changed in the same slice.
    pub signals: Vec<RelatedSignal>,
}

impl RootCause {
    pub fn format_name(&self) -> String {
        self.variable
            .clone()
            .or(self.slice.as_ref().map(describe_slice))
            .unwrap_or_default()
    }

    /// Returns whether the cause is the entire table rather than a slice or a variable.
    pub fn is_table_wide(&self) -> bool {
        self.variable.is_none() && self.slice.as_ref().is_some_and(SliceFilter::is_empty)
    }

    pub fn is_significant(&self) -> bool {
        self.confidence >= super::SIGNIFICANT_CONFIDENCE
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CauseEvidence {
    pub observation: String,
    pub query: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BusinessImpact {
    /// Actual minus expected.
    pub realized: f64,
    #[schemars(with = "Option<[f64; 2]>")]
    pub interval: Option<ConfidenceInterval>,
    /// The impact if the top cause continues at the same rate, for each horizon.
    pub projected: Vec<ImpactProjection>,
    pub by_dimension: IndexMap<String, IndexMap<String, f64>>,
    pub customers: Option<CustomerImpact>,
    pub support_cost: Option<f64>,
    pub severity: ImpactSeverity,
    pub method: String,
    pub query: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImpactProjection {
    pub days: u32,
    pub amount: f64,
    #[schemars(with = "Option<[f64; 2]>")]
    pub interval: Option<ConfidenceInterval>,
}

/// A regular customer is one with at least three expected rows in the window.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomerImpact {
    #[serde(rename = "regulars")]
    pub regular_count: usize,
    /// Regular customers with no rows in the window.
    #[serde(rename = "lost")]
    pub lost_count: usize,
    /// Regular customers with less than half of their expected amount.
    #[serde(rename = "atRisk")]
    pub at_risk_count: usize,
    /// The mean number lost or at risk in a baseline window.
    #[serde(rename = "usual")]
    pub baseline_count: Option<f64>,
    pub query: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImpactSeverity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionType {
    AdjustSupportStaffing,
    TriggerInventoryReorder,
    AdjustMarketingBudget,
    CreateCustomerRetentionCampaign,
    EscalateToManagement,
}

/// Everything that an approval binds to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BusinessAction {
    #[serde(rename = "type")]
    pub kind: ActionType,
    pub target: String,
    /// Percent more staff, units of stock, money, or customers. An escalation has none.
    pub amount: f64,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    /// 1-based; 1 is the highest.
    pub priority: usize,
    pub title: String,
    /// The ID of its cause.
    #[serde(rename = "addresses")]
    pub cause_id: String,
    /// An upper bound on the effect over 30 days, if it can be estimated.
    pub expected_effect: Option<f64>,
    pub confidence: f64,
    pub difficulty: String,
    pub time_to_effect: String,
    pub risk: String,
    pub action: BusinessAction,
}

/// A message between the Supervisor and an agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentMessage {
    pub source: String,
    pub target: String,
    /// input, output or error.
    pub kind: String,
    pub detail: String,
    pub time: String,
    pub trace_id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvestigationFindings {
    /// complete, or partial if something is missing.
    pub status: String,
    pub root_causes: Vec<RootCause>,
    pub impact: Option<BusinessImpact>,
    pub recommendations: Vec<Recommendation>,
    pub pattern: Option<ChangePattern>,
    pub analysis: WindowAnalysis,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn round_trips_intervals_and_chart_points_as_arrays() {
        let interval: ConfidenceInterval = serde_json::from_str("[1.5, 2.5]").unwrap();
        assert_eq!(interval.high, 2.5);
        assert_eq!(json!(interval), json!([1.5, 2.5]));
        let point: ChartPoint = serde_json::from_str(r#"["w1", 1.5, 2.5]"#).unwrap();
        assert_eq!(point.expected, 2.5);
        assert_eq!(json!(point), json!(["w1", 1.5, 2.5]));
    }
}
