//! Measures the risk that remains after hedging or reallocating.

use std::iter;

use adam_core::{
    progress::{Progress, ScaledProgress},
    statistics::compute_mean,
};
use adam_portfolio::Exposure;
use schemars::JsonSchema;
use serde::Serialize;

use super::{HedgeProblem, StressScenario, trades::HedgedPortfolio};
use crate::{
    risk::{DifferenceEstimate, VarAndEs, compute_var_and_es},
    wsm::{OUT_OF_SAMPLE_FIRST_PATH, SimulationError},
};

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RiskMeasures {
    pub mean_loss: f64,
    pub var: f64,
    pub es: f64,
}

/// The effect of the optimal hedge in one scenario.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HedgeEffect {
    pub before: RiskMeasures,
    pub after: RiskMeasures,
    /// The 95% confidence interval of the reduction in ES.
    pub benefit_interval: [f64; 2],
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FrontierPoint {
    /// Transaction costs plus option premiums.
    pub cost: f64,
    /// The maximum ES over the scenarios.
    pub es: f64,
    /// The reduction in `es` from that of the unhedged portfolio.
    pub protection: f64,
    /// The mean baseline gain, net of transaction costs.
    #[serde(rename = "usualGain")]
    pub baseline_gain: f64,
}

/// The out-of-sample performance of a frontier of hedges.
pub struct FrontierEvaluation {
    /// The unhedged portfolio's maximum ES over the scenarios.
    pub es_before: f64,
    pub baseline_gain_before: f64,
    /// One for each hedge.
    pub points: Vec<FrontierPoint>,
    /// One for each scenario.
    pub effects: Vec<HedgeEffect>,
}

impl RiskMeasures {
    fn from_losses(losses: &[f64], level: f64) -> Self {
        let VarAndEs { var, es } = compute_var_and_es(losses, level);
        Self {
            mean_loss: compute_mean(losses),
            var,
            es,
        }
    }

    /// Measures the allocation `weights` over `returns`, which has a column for each asset.
    pub fn from_allocation(returns: &[Vec<f64>], weights: &[f64], level: f64) -> Self {
        let mut losses = vec![0.0; returns.first().map_or(0, Vec::len)];
        for (asset_returns, weight) in returns.iter().zip(weights) {
            for (loss, gain) in losses.iter_mut().zip(asset_returns) {
                *loss -= weight * gain;
            }
        }
        Self::from_losses(&losses, level)
    }
}

impl HedgeProblem<'_> {
    /// Evaluates `hedges`, of which the last is the optimum, by full revaluation on paths outside
    /// the training sample.
    pub fn evaluate_frontier(
        &self,
        hedges: &[HedgedPortfolio],
        progress: &dyn Progress,
    ) -> Result<FrontierEvaluation, SimulationError> {
        let progress = ScaledProgress(progress, 1.0 / self.scenarios.len() as f64);
        // Index 0 is the unhedged portfolio.
        let mut max_shortfalls = vec![f64::MIN; hedges.len() + 1];
        let mut effects = Vec::new();
        for scenario in &self.scenarios {
            let losses = self.simulate_out_of_sample(scenario, hedges, &progress)?;
            let measures: Vec<RiskMeasures> = losses
                .iter()
                .map(|losses| RiskMeasures::from_losses(losses, self.level))
                .collect();
            for (max_shortfall, measures) in max_shortfalls.iter_mut().zip(&measures) {
                *max_shortfall = max_shortfall.max(measures.es);
            }
            let benefit = DifferenceEstimate::from_paired_shortfalls(
                &losses[hedges.len()],
                &losses[0],
                self.level,
            );
            effects.push(HedgeEffect {
                before: measures[0],
                after: measures[hedges.len()],
                benefit_interval: benefit.compute_confidence_interval(),
            });
        }

        let es_before = max_shortfalls[0];
        let held_gains = &self.baseline_gains[..self.portfolio.holdings.len()];
        let baseline_gain_before: f64 = held_gains.iter().sum();
        let points = hedges.iter().zip(&max_shortfalls[1..]).map(|(hedge, &es)| {
            let added_gain: f64 = iter::zip(&hedge.added_multiples, &self.baseline_gains)
                .map(|(multiple, gain)| multiple * gain)
                .sum();
            FrontierPoint {
                cost: hedge.transaction_costs + hedge.premiums,
                es,
                protection: es_before - es,
                baseline_gain: baseline_gain_before + added_gain - hedge.transaction_costs,
            }
        });
        Ok(FrontierEvaluation {
            es_before,
            baseline_gain_before,
            points: points.collect(),
            effects,
        })
    }

    /// Returns the path losses of the unhedged portfolio, followed by those of each of `hedges`
    /// including its transaction costs.
    fn simulate_out_of_sample(
        &self,
        scenario: &StressScenario,
        hedges: &[HedgedPortfolio],
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<f64>>, SimulationError> {
        let exposures: Vec<Exposure> = iter::once(self.portfolio)
            .chain(hedges.iter().map(|hedge| &hedge.portfolio))
            .map(|portfolio| Exposure::new(portfolio, scenario.world))
            .collect();
        let mut losses = scenario.simulation.simulate_losses(
            scenario.peak_step,
            OUT_OF_SAMPLE_FIRST_PATH..OUT_OF_SAMPLE_FIRST_PATH + self.path_count,
            &exposures.iter().collect::<Vec<_>>(),
            progress,
        )?;
        for (hedged_losses, hedge) in losses[1..].iter_mut().zip(hedges) {
            for loss in hedged_losses {
                *loss += hedge.transaction_costs;
            }
        }
        Ok(losses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocation_risk_is_that_of_the_weighted_returns() {
        // The weighted losses are 3, 1, -1 and -5.
        let returns = [vec![-4.0, -2.0, 0.0, 2.0], vec![-2.0, 0.0, 2.0, 8.0]];
        let risk = RiskMeasures::from_allocation(&returns, &[0.5, 0.5], 0.5);
        assert_eq!([risk.mean_loss, risk.var, risk.es], [-0.5, -1.0, 2.0]);
    }
}
