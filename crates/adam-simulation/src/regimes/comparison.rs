//! Compares two models by applying their weekly recommendations to the same paths.

use std::{collections::VecDeque, fmt};

use adam_core::{
    progress::{Cancelled, Progress},
    simd::{LANES, LaneRow},
    statistics::compute_mean,
    time::Step,
};
use adam_model::world::World;
use adam_portfolio::{Exposure, Instrument, Portfolio};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CONFIDENCE_LEVEL, HORIZON_WEEKS, RegimeModel, RiskForecast, examples::select_weekly_steps,
};
use crate::{
    results::IsoDateTime,
    risk::{DifferenceEstimate, compute_var_and_es},
    wsm::{BlockCursor, OUT_OF_SAMPLE_FIRST_PATH, Simulation, SimulationError},
};

pub struct ModelTrial<'a> {
    pub simulation: Simulation<'a>,
    pub path_count: u64,
    pub world: &'a World,
    pub portfolio: &'a Portfolio,
    pub exposure: &'a Exposure,
    pub budget: f64,
    /// Transaction costs, as a fraction of the amount traded.
    pub spread: f64,
}

/// One week of a trial. Amounts are means over the paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WeeklyRecord {
    pub date: IsoDateTime,
    pub value: f64,
    /// The fraction of paths in each regime.
    pub regimes: Vec<f64>,
    pub predicted_es: f64,
    /// The fraction of the portfolio that the model recommended retaining.
    #[serde(rename = "kept")]
    pub retained_fraction: f64,
}

/// The result of following one model's recommendations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StrategyResult {
    pub final_value: f64,
    pub es: f64,
    pub cost: f64,
    #[serde(rename = "transcript")]
    pub weekly_records: Vec<WeeklyRecord>,
}

/// The candidate's value minus the baseline's, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntervalEstimate {
    pub estimate: f64,
    pub interval: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ComparisonVerdict {
    #[serde(rename = "better")]
    Better,
    #[serde(rename = "worse")]
    Worse,
    #[serde(rename = "no clear difference")]
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelComparison {
    pub verdict: ComparisonVerdict,
    pub candidate: StrategyResult,
    pub baseline: StrategyResult,
    /// The mean final value and the expected shortfall without any trades.
    #[serde(rename = "unadvised")]
    pub unhedged: [f64; 2],
    pub final_value: IntervalEstimate,
    pub es: IntervalEstimate,
    pub cost: IntervalEstimate,
}

/// A model and its risk forecast for the portfolio in each regime.
struct HedgingPolicy<'a> {
    model: &'a RegimeModel,
    forecasts: Vec<RiskForecast>,
}

/// The running state of one policy on one block of paths.
struct PolicyState {
    losses: LaneRow,
    costs: LaneRow,
    retained_fraction: LaneRow,
    weeks: Vec<WeekTotals>,
}

struct WeekTotals {
    /// The sum of the paths' cumulative losses.
    loss: f64,
    /// The path count of each regime.
    counts: Vec<u32>,
}

struct BlockResult {
    /// One for each policy.
    states: [PolicyState; 2],
    unhedged_losses: LaneRow,
}

impl fmt::Display for ComparisonVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl From<DifferenceEstimate> for IntervalEstimate {
    fn from(difference: DifferenceEstimate) -> Self {
        Self {
            estimate: difference.difference,
            interval: difference.compute_confidence_interval(),
        }
    }
}

impl IntervalEstimate {
    /// Returns 1 if the whole interval is above `threshold`, −1 if it is below `-threshold`, and
    /// otherwise 0.
    pub fn compute_significant_sign(self, threshold: f64) -> i8 {
        i8::from(self.interval[0] > threshold) - i8::from(self.interval[1] < -threshold)
    }
}

impl<'a> ModelTrial<'a> {
    /// Returns the smallest difference that justifies changing a model, regardless of significance.
    pub fn compute_materiality_threshold(capital: f64) -> f64 {
        /// One basis point of capital; a heuristic.
        const MATERIALITY_FRACTION: f64 = 1e-4;
        MATERIALITY_FRACTION * capital
    }

    /// Compares the candidate `models[0]` with the baseline `models[1]`. Better means a higher
    /// final value or a lower shortfall, with the other no worse. Both include transaction costs.
    pub fn compare_models(
        &self,
        models: [&RegimeModel; 2],
        progress: &dyn Progress,
    ) -> Result<ModelComparison, SimulationError> {
        let calendar = self.simulation.get_plan().get_calendar();
        let all_steps: Vec<Step> = (0..=calendar.get_last_step()).collect();
        let mut steps: Vec<Step> = select_weekly_steps(calendar, &all_steps)?
            .into_iter()
            .map(|index| all_steps[index])
            .chain([calendar.get_last_step()])
            .collect();
        steps.dedup();
        let policies = models.map(|model| HedgingPolicy {
            model,
            forecasts: model.forecast_risks(self.world, self.exposure),
        });
        let paths = OUT_OF_SAMPLE_FIRST_PATH..OUT_OF_SAMPLE_FIRST_PATH + self.path_count;
        let blocks =
            self.simulation
                .map_blocks(paths, calendar.get_last_step(), progress, |cursor| {
                    self.simulate_policies(cursor, &policies, &steps)
                })?;

        let collect_paths = |get_row: &dyn Fn(&BlockResult) -> LaneRow| -> Vec<f64> {
            blocks
                .iter()
                .flat_map(get_row)
                .take(self.path_count as usize)
                .collect()
        };
        let losses = [0, 1].map(|index| collect_paths(&|block| block.states[index].losses));
        let costs = [0, 1].map(|index| collect_paths(&|block| block.states[index].costs));
        let value = self.portfolio.compute_total_value();
        let unhedged_losses = collect_paths(&|block| block.unhedged_losses);
        let [candidate, baseline] = [0, 1].map(|index| {
            let states: Vec<&PolicyState> =
                blocks.iter().map(|block| &block.states[index]).collect();
            StrategyResult {
                final_value: value - compute_mean(&losses[index]),
                es: compute_var_and_es(&losses[index], CONFIDENCE_LEVEL).es,
                cost: compute_mean(&costs[index]),
                weekly_records: self.build_weekly_records(&policies[index], &states, &steps),
            }
        });
        let final_value = IntervalEstimate::from(DifferenceEstimate::from_paired_means(
            &losses[0], &losses[1],
        ));
        let es = IntervalEstimate::from(DifferenceEstimate::from_paired_shortfalls(
            &losses[1],
            &losses[0],
            CONFIDENCE_LEVEL,
        ));
        let threshold = Self::compute_materiality_threshold(self.portfolio.compute_capital());
        Ok(ModelComparison {
            verdict: match final_value.compute_significant_sign(threshold)
                - es.compute_significant_sign(threshold)
            {
                1.. => ComparisonVerdict::Better,
                0 => ComparisonVerdict::Inconclusive,
                _ => ComparisonVerdict::Worse,
            },
            candidate,
            baseline,
            unhedged: [
                value - compute_mean(&unhedged_losses),
                compute_var_and_es(&unhedged_losses, CONFIDENCE_LEVEL).es,
            ],
            final_value,
            es,
            cost: DifferenceEstimate::from_paired_means(&costs[1], &costs[0]).into(),
        })
    }

    /// Advances one block through `steps`, rebalancing under each policy at every step but the
    /// last.
    fn simulate_policies<'w>(
        &self,
        mut cursor: BlockCursor<'w>,
        policies: &[HedgingPolicy; 2],
        steps: &[Step],
    ) -> Result<BlockResult, Cancelled>
    where
        'a: 'w,
    {
        let calendar = self.simulation.get_plan().get_calendar();
        let risky_value: f64 = (self.portfolio.holdings.iter())
            .filter(|holding| holding.instrument != Instrument::Cash)
            .map(|holding| holding.get_size())
            .sum();
        let mut valuation = cursor.build_valuation(self.exposure);
        let mut recent_values = VecDeque::<Vec<LaneRow>>::new();
        let mut unhedged_losses = [0.0; LANES];
        let mut states = [(); 2].map(|()| PolicyState {
            losses: [0.0; LANES],
            costs: [0.0; LANES],
            retained_fraction: [1.0; LANES],
            weeks: Vec::new(),
        });
        for &step in steps {
            recent_values.push_back(cursor.advance_to_step(step)?.to_vec());
            recent_values.drain(..recent_values.len().saturating_sub(HORIZON_WEEKS + 1));
            let previous = &recent_values[0];
            let current = &recent_values[recent_values.len() - 1];
            let previous_losses = std::mem::replace(
                &mut unhedged_losses,
                valuation.compute_losses(calendar.get_elapsed_years(step), current),
            );
            for (state, HedgingPolicy { model, forecasts }) in states.iter_mut().zip(policies) {
                let mut counts = vec![0; forecasts.len()];
                for lane in 0..cursor.path_count {
                    let regime = model.classify_regime(|feature| {
                        let id = feature.variable;
                        feature.compute_value(
                            &self.world.variables[id],
                            previous[id][lane],
                            current[id][lane],
                        )
                    });
                    let retained_fraction = state.retained_fraction[lane];
                    if step < calendar.get_last_step() {
                        state.retained_fraction[lane] =
                            forecasts[regime].compute_retained_fraction(self.budget);
                    }
                    let cost = self.spread
                        * risky_value
                        * (state.retained_fraction[lane] - retained_fraction).abs();
                    state.losses[lane] +=
                        retained_fraction * (unhedged_losses[lane] - previous_losses[lane]) + cost;
                    state.costs[lane] += cost;
                    counts[regime] += 1;
                }
                let loss = state.losses[..cursor.path_count].iter().sum();
                state.weeks.push(WeekTotals { loss, counts });
            }
        }
        Ok(BlockResult {
            states,
            unhedged_losses,
        })
    }

    /// Builds the weekly records of `policy` from its state on each block.
    fn build_weekly_records(
        &self,
        policy: &HedgingPolicy,
        states: &[&PolicyState],
        steps: &[Step],
    ) -> Vec<WeeklyRecord> {
        let value = self.portfolio.compute_total_value();
        let path_count = self.path_count as f64;
        let build_record = |(index, &step): (usize, &Step)| {
            let iter_weeks = || states.iter().map(|state| &state.weeks[index]);
            let compute_fraction = |regime: usize| {
                iter_weeks()
                    .map(|week| f64::from(week.counts[regime]))
                    .sum::<f64>()
                    / path_count
            };
            let regimes: Vec<f64> = (0..policy.forecasts.len()).map(compute_fraction).collect();
            let compute_weighted_mean = |get_metric: &dyn Fn(RiskForecast) -> f64| {
                let forecasts = regimes.iter().zip(&policy.forecasts);
                forecasts
                    .map(|(fraction, &forecast)| fraction * get_metric(forecast))
                    .sum()
            };
            WeeklyRecord {
                date: IsoDateTime(self.simulation.get_plan().get_calendar().get_date(step)),
                value: value - iter_weeks().map(|week| week.loss).sum::<f64>() / path_count,
                predicted_es: compute_weighted_mean(&|forecast| forecast.es),
                retained_fraction: compute_weighted_mean(&|forecast| {
                    forecast.compute_retained_fraction(self.budget)
                }),
                regimes,
            }
        };
        steps.iter().enumerate().map(build_record).collect()
    }
}
