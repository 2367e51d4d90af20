//! The result of a run, as serialized by `adam run --json`.

mod assembly;

use std::fmt;

use adam_core::time::iso_format;
use adam_model::causal::transmission::TransmissionPath;
use adam_portfolio::NetValue;
use indexmap::IndexMap;
use jiff::civil::{Date, DateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    risk::{LossDistribution, LossSummary, PercentileBand},
    wsm::{BandSeries, DatedLoss},
};

pub use assembly::AssembledRun;

/// A moment that is written as a date unless it has a time of day.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct IsoDateTime(
    #[serde(with = "iso_format")]
    #[schemars(with = "String")]
    pub DateTime,
);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub scenario: String,
    pub world: String,
    pub world_as_of: Option<IsoDateTime>,
    pub start: IsoDateTime,
    pub end: IsoDateTime,
    pub seed: u64,
    #[serde(rename = "paths")]
    pub path_count: u64,
    /// The first paths, which alone give the bands, the worst step, the trough and the baseline.
    #[serde(rename = "samplePaths")]
    pub sample_path_count: u64,
    /// A hash of the simulated values, equal for equal inputs and seed.
    pub digest: String,
    pub events: IndexMap<String, EventResult>,
    pub variables: IndexMap<String, VariableResult>,
    pub portfolio: PortfolioResult,
    /// How the shocks reached the variables that lost most at the worst step, the greatest loss
    /// first.
    #[serde(rename = "routes")]
    pub causal_paths: Vec<TransmissionPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventResult {
    pub description: String,
    pub trigger: TriggerResult,
    /// Whether its values were observed, and not imposed.
    pub observed: bool,
    /// The share of paths on which the event fired.
    #[serde(rename = "fired")]
    pub trigger_probability: f64,
    #[serde(rename = "firedError")]
    pub trigger_probability_error: f64,
    /// The sample's median date of firing.
    #[serde(rename = "typicalDate")]
    pub median_date: Option<IsoDateTime>,
    /// The number of paths on which a drawn size was impossible, and was bounded.
    #[serde(rename = "bounded")]
    pub clamped_count: u64,
    #[serde(rename = "peakLossIfFired")]
    pub peak_loss_if_triggered: Option<f64>,
    #[serde(rename = "meanLossIfFired")]
    pub mean_loss_if_triggered: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TriggerResult {
    OnDate(IsoDateTime),
    OnCondition(String),
    AfterEvent(String),
}

/// What a scenario does to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum VariableRole {
    /// An event sets or observes it.
    #[serde(rename = "given")]
    Shocked,
    /// It is an effect of a shocked variable, or a cause of an observed one, or that cause's effect.
    #[serde(rename = "followed")]
    Propagated,
    /// No causal path leads to it.
    #[serde(rename = "untouched")]
    Unaffected,
}

impl fmt::Display for VariableRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A variable's band is that of the last step.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariableResult {
    pub label: String,
    /// Whether the variable is in percent, so that its changes are expressed in points.
    pub is_rate: bool,
    pub is_price: bool,
    pub role: VariableRole,
    pub start: f64,
    #[serde(flatten)]
    pub last: PercentileBand,
    pub baseline_mean: f64,
    /// The mean at the portfolio's worst step.
    pub peak_mean: f64,
    /// The step at which the sample's mean is furthest from the baseline's.
    #[serde(rename = "extreme")]
    pub peak_deviation: PeakDeviation,
    pub proxy: Option<String>,
    pub value_date: Option<IsoDateTime>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeakDeviation {
    pub date: IsoDateTime,
    pub mean: f64,
    pub baseline_mean: f64,
    /// The gap between the two, in standard deviations of that step.
    #[serde(rename = "gap")]
    pub standardized_deviation: f64,
}

/// Losses are from the starting value. Those named `peak…` are at the worst step, and the others at
/// the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortfolioResult {
    pub name: String,
    pub value: f64,
    /// What percentages were of when the run was made: the net value.
    pub base: f64,
    pub mean_loss: f64,
    pub sd_loss: f64,
    pub var99: f64,
    pub es99: f64,
    pub peak_date: IsoDateTime,
    pub peak_loss: f64,
    pub peak_var99: f64,
    pub peak_es99: f64,
    pub peak: LossSummary,
    pub horizon: LossSummary,
    /// The step with the largest mean loss, if that loss is negligible and the `peak…` fields are
    /// therefore those of the last step. Loss limits apply to it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub negligible_peak: Option<DatedLoss>,
    pub baseline_peak: LossSummary,
    pub baseline_horizon: LossSummary,
    /// Each sample path at its own worst step.
    #[serde(rename = "trough")]
    pub path_peak_loss: LossSummary,
    /// Every path's loss at the worst step, or the sample's if there is a `negligible_peak`.
    pub distribution: LossDistribution,
    pub positions: Vec<PositionResult>,
    pub unmapped: Vec<UnmappedHolding>,
    /// What no loss includes, of what these holdings are exposed to.
    #[serde(rename = "leavesOut")]
    pub omitted_risks: Vec<String>,
    /// The share of the portfolio whose pricing rests on an assumption.
    #[serde(rename = "assumedShare")]
    pub assumed_fraction: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PositionResult {
    pub name: String,
    /// In the portfolio's file.
    pub line: u64,
    /// None for cash.
    pub variable: Option<String>,
    pub value: f64,
    pub peak_loss: f64,
    pub mean_loss: f64,
}

/// A holding that the world cannot price, and that no loss includes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnmappedHolding {
    pub name: String,
    pub line: u64,
    pub value: f64,
    /// Of the portfolio's gross value, with futures at their notional.
    #[serde(rename = "share")]
    pub fraction: f64,
    pub reason: String,
}

/// The bands of every variable and of the loss at every report, which are too large for the JSON
/// document.
#[derive(Clone, Debug, PartialEq)]
pub struct RunSeries {
    pub dates: Vec<DateTime>,
    pub variables: IndexMap<String, BandSeries>,
    pub loss: BandSeries,
}

impl RunResult {
    /// Returns false if the result is reported at the last step because no step has a material mean
    /// loss.
    pub fn has_peak_loss(&self) -> bool {
        self.portfolio.peak_loss > 0.0 || self.portfolio.peak_date != self.end
    }

    /// Returns whether any event has a causal path to any holding.
    pub fn affects_portfolio(&self) -> bool {
        let mut variable_names = self
            .portfolio
            .positions
            .iter()
            .filter_map(|position| position.variable.as_ref());
        variable_names.any(|name| self.variables[name].role != VariableRole::Unaffected)
    }
}

impl From<Date> for IsoDateTime {
    fn from(date: Date) -> Self {
        Self(date.into())
    }
}

impl PortfolioResult {
    pub fn get_net_value(&self) -> NetValue {
        NetValue(self.value)
    }

    /// Returns the step with the sample's largest mean loss, whether or not it is the headline.
    pub fn get_largest_mean_loss(&self) -> DatedLoss {
        self.negligible_peak.unwrap_or(DatedLoss {
            date: self.peak_date.0,
            loss: self.peak,
        })
    }

    /// Returns whether any holding is mapped to a variable.
    pub fn has_risk(&self) -> bool {
        self.positions
            .iter()
            .any(|position| position.variable.is_some())
    }

    pub fn compute_unmapped_fraction(&self) -> f64 {
        self.unmapped.iter().map(|holding| holding.fraction).sum()
    }
}
