//! The result of each portfolio under each scenario.

use adam_simulation::{
    results::IsoDateTime,
    wsm::{DatedLoss, PortfolioLosses},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    portfolios::{BatchPortfolioSummary, BatchPortfolios},
    scenarios::BatchScenario,
    simulation::ScenarioCheckpoint,
};
use crate::services::limit_check::{Breach, LimitCheck};

/// One portfolio's result under one scenario. Its fields are named as in a run's result.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BatchCell {
    pub scenario: String,
    #[serde(flatten)]
    pub summary: BatchPortfolioSummary,
    pub peak_date: IsoDateTime,
    pub peak_loss: f64,
    pub peak_var99: f64,
    pub peak_es99: f64,
    pub mean_loss: f64,
    pub var99: f64,
    pub es99: f64,
    pub breaches: Vec<Breach>,
}

impl BatchCell {
    fn new(
        scenario: &BatchScenario,
        summary: &BatchPortfolioSummary,
        losses: &PortfolioLosses,
        limit_check: &LimitCheck,
    ) -> Self {
        let PortfolioLosses {
            peak_date,
            peak,
            horizon,
            negligible_peak,
        } = *losses;
        let largest_mean_loss = negligible_peak.unwrap_or(DatedLoss {
            date: peak_date,
            loss: peak,
        });
        Self {
            scenario: scenario.name.clone(),
            summary: summary.clone(),
            peak_date: IsoDateTime(peak_date),
            peak_loss: peak.mean,
            peak_var99: peak.at99.var,
            peak_es99: peak.at99.es,
            mean_loss: horizon.mean,
            var99: horizon.at99.var,
            es99: horizon.at99.es,
            breaches: limit_check.find_breaches([
                (IsoDateTime(largest_mean_loss.date), &largest_mean_loss.loss),
                (scenario.end, &horizon),
            ]),
        }
    }

    pub fn get_peak_fraction(&self) -> Option<f64> {
        self.summary.net_value.to_fraction(self.peak_loss)
    }
}

/// Returns the cells in scenario-major order. `results` and `limit_checks` are indexed by scenario,
/// and `portfolios` by initial state.
pub(super) fn build_cells(
    scenarios: &[BatchScenario],
    portfolios: &[BatchPortfolios],
    results: &[ScenarioCheckpoint],
    limit_checks: &[Vec<LimitCheck>],
) -> Vec<BatchCell> {
    let mut cells = Vec::new();
    for ((scenario, result), checks) in scenarios.iter().zip(results).zip(limit_checks) {
        let summaries = &portfolios[scenario.initial_state_index].summaries;
        let rows = summaries.iter().zip(&result.valuations).zip(checks);
        cells.extend(
            rows.map(|((summary, losses), check)| BatchCell::new(scenario, summary, losses, check)),
        );
    }
    cells
}
