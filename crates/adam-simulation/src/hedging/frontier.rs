//! Finds the optimal hedge for each of several cost budgets.

use adam_core::{
    progress::{Cancelled, Progress, ScaledProgress},
    time::Step,
};
use adam_model::world::World;
use adam_portfolio::{Exposure, Portfolio};
use rayon::prelude::*;

use super::{
    LinearProgram, LossSample, minimize_shortfall,
    trades::{HedgedPortfolio, TradeUniverse},
};
use crate::wsm::{Simulation, SimulationError};

/// The cost budgets of the frontier's points, as fractions of the optimal hedge's cost.
const FRONTIER_COST_FRACTIONS: [f64; 4] = [0.2, 0.4, 0.6, 0.8];

/// Paths used to estimate baseline gains; a heuristic trading run time against sampling error.
const BASELINE_PATHS: u64 = 8192;

/// A scenario to hedge against.
pub struct StressScenario<'a> {
    pub world: &'a World,
    pub simulation: Simulation<'a>,
    /// The step at which losses are measured.
    pub peak_step: Step,
}

/// The problem of minimizing a portfolio's maximum expected shortfall over `scenarios`.
pub struct HedgeProblem<'a> {
    pub portfolio: &'a Portfolio,
    pub universe: &'a TradeUniverse,
    /// The mean baseline gain of each instrument in `universe`.
    pub baseline_gains: Vec<f64>,
    pub scenarios: Vec<StressScenario<'a>>,
    /// The size of each scenario's training sample, and of its evaluation sample.
    pub path_count: u64,
    /// The confidence level of the expected shortfall.
    pub level: f64,
}

/// The linear program of the permitted trades, with a training sample for each scenario.
pub struct SampledProgram {
    program: LinearProgram,
    samples: Vec<LossSample>,
}

/// Returns the mean gain of each position in `exposure` at the last step of `baseline`.
pub fn compute_baseline_gains(
    baseline: Simulation,
    exposure: &Exposure,
    progress: &dyn Progress,
) -> Result<Vec<f64>, SimulationError> {
    let last_step = baseline.get_plan().get_calendar().get_last_step();
    let means = baseline.compute_step_means(last_step, BASELINE_PATHS, exposure, progress)?;
    let gains = exposure.get_positions().iter().map(|position| {
        position
            .as_ref()
            .map_or(0.0, |position| -position.compute_mean_loss(&means.terms))
    });
    Ok(gains.collect())
}

impl HedgeProblem<'_> {
    /// Simulates the training samples. Reports a progress of 1 for each scenario.
    pub fn sample_program(&self, progress: &dyn Progress) -> Result<SampledProgram, Cancelled> {
        let mut program = self.universe.build_program(&self.baseline_gains);
        let draw_sample = |scenario: &StressScenario| {
            let universe_exposure = Exposure::new(&self.universe.portfolio, scenario.world);
            let held_exposure = Exposure::new(self.portfolio, scenario.world);
            self.universe.sample_losses(
                &mut program,
                scenario.simulation,
                (scenario.peak_step, self.path_count),
                [&universe_exposure, &held_exposure],
                progress,
            )
        };
        let samples = self
            .scenarios
            .iter()
            .map(draw_sample)
            .collect::<Result<_, _>>()?;
        Ok(SampledProgram { program, samples })
    }

    /// Returns the optimal hedge for each feasible cost budget, in ascending order of budget. The
    /// last hedge is always present, and is constrained only by the universe's limits.
    pub fn compute_frontier(
        &self,
        SampledProgram { program, samples }: &SampledProgram,
        progress: &dyn Progress,
    ) -> Result<Vec<HedgedPortfolio>, SimulationError> {
        let Self {
            universe, level, ..
        } = *self;
        let progress = ScaledProgress(progress, 1.0 / (FRONTIER_COST_FRACTIONS.len() + 1) as f64);
        let solution = minimize_shortfall(program, samples, level, None, &progress)?;
        let optimum = universe.apply_solution(&solution);
        let optimum_cost = optimum.transaction_costs + optimum.premiums;
        let solve_within_budget = |fraction: f64| {
            let mut constrained = program.clone();
            universe.add_cost_limit(&mut constrained, fraction * optimum_cost / universe.capital);
            let warm_start: Vec<f64> = solution.iter().map(|amount| fraction * amount).collect();
            match minimize_shortfall(&constrained, samples, level, Some(&warm_start), &progress) {
                // The other limits may be infeasible within this budget.
                Err(SimulationError::Rejected(_)) => None,
                solved => Some(solved.map(|solution| universe.apply_solution(&solution))),
            }
        };
        let mut hedges: Vec<HedgedPortfolio> = FRONTIER_COST_FRACTIONS
            .into_par_iter()
            .filter(|_| optimum_cost > 0.0)
            .filter_map(solve_within_budget)
            .collect::<Result<_, _>>()?;
        hedges.push(optimum);
        Ok(hedges)
    }
}
