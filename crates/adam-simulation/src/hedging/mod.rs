//! Finds the trades that minimize expected shortfall, with the linear program of Rockafellar and
//! Uryasev (2000).

mod active_set;
mod evaluation;
mod frontier;
mod legs;
mod linear_program;
mod principal_components;
mod shortfall;
pub mod trades;

use adam_core::{progress::Progress, statistics::compute_mean};

use self::{active_set::ActiveSet, shortfall::ShortfallMinimizer};
pub use self::{
    evaluation::{FrontierEvaluation, FrontierPoint, HedgeEffect, RiskMeasures},
    frontier::{HedgeProblem, SampledProgram, StressScenario, compute_baseline_gains},
    linear_program::{ConstraintKind, LinearProgram},
    shortfall::{LossSample, minimize_shortfall},
};
use crate::wsm::SimulationError;

/// Solution values below this are treated as zero; ten times the solver's default tolerance of
/// 1e-8.
const ZERO_TOLERANCE: f64 = 1e-7;

/// Returns the long-only, fully invested weights that minimize expected shortfall. `returns` has a
/// column for each asset.
pub fn optimize_weights(
    returns: &[Vec<f64>],
    level: f64,
    min_return: Option<f64>,
    max_weight: Option<f64>,
    progress: &dyn Progress,
) -> Result<Vec<f64>, SimulationError> {
    let mut program = LinearProgram::default();
    let weights = program.add_variables(returns.len());
    program.add_equality(weights.clone().map(|weight| (weight, 1.0)), 1.0);
    for weight in weights.clone() {
        program.add_inequality(ConstraintKind::Structural, [(weight, -1.0)], 0.0);
        max_weight.inspect(|&max_weight| {
            program.add_inequality(ConstraintKind::Position, [(weight, 1.0)], max_weight)
        });
    }
    if let Some(min_return) = min_return {
        let negated_returns = weights
            .clone()
            .map(|weight| (weight, -compute_mean(&returns[weight])));
        program.add_inequality(ConstraintKind::Return, negated_returns, -min_return);
    }
    let path_count = returns.first().map_or(0, Vec::len);
    let gains = (0..path_count)
        .flat_map(|path| returns.iter().map(move |asset| asset[path]))
        .collect();
    let samples = [LossSample {
        variables: weights,
        base_losses: vec![0.0; path_count],
        gains,
    }];
    let mut solution = ShortfallMinimizer::new(
        &program,
        &samples,
        level,
        ActiveSet::with_weight_count(returns.len()),
    )
    .find_minimum(None, progress)?;
    // An interior-point method returns small nonzero values where the optimum is zero.
    solution
        .iter_mut()
        .filter(|weight| **weight < ZERO_TOLERANCE)
        .for_each(|weight| *weight = 0.0);
    let total: f64 = solution.iter().sum();
    Ok(solution.into_iter().map(|weight| weight / total).collect())
}

#[cfg(test)]
mod tests {
    use adam_core::progress::NoProgress;

    use super::*;

    #[test]
    fn allocates_max_weight_to_highest_returns_at_equal_risk() {
        let build_returns =
            |asset: u32| Vec::from_iter((0..100).map(|path| f64::from(path % 7 + asset) / 1e3));
        let returns: Vec<_> = (0..200).map(build_returns).collect();
        let solution = optimize_weights(&returns, 0.9, None, Some(0.02), &NoProgress).unwrap();
        for (asset, weight) in solution.into_iter().enumerate() {
            let expected = if asset >= 150 { 0.02 } else { 0.0 };
            assert!((weight - expected).abs() < 1e-4, "{asset} has {weight}");
        }
    }
}
