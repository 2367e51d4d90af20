//! Tests whether a world's feedback loops are stable.

use adam_core::{diagnostic::Diagnostics, simd::SimdRow, time::Period};
use adam_model::{
    scenario::{Scenario, ScenarioSpan},
    world::World,
};
use fearless_simd::{Level, dispatch};
use jiff::civil::datetime;

use super::{SimulationPlan, history::StateHistory};

/// Returns, for each variable, whether it grows exponentially when `world` is simulated at `step`.
///
/// Every variable receives a constant forcing for two centuries or more, with gates open and no
/// bounds. Random walks and their sums then grow polynomially with a low degree. Only an unstable
/// loop makes the second half of the run many times larger than the first.
pub fn detect_divergent_variables(world: &World, step: Period) -> Vec<bool> {
    // The length of each half of the run. Heuristics that trade sensitivity for run time.
    const HALF_YEARS: f64 = 100.0;
    const MIN_HALF_STEPS: u32 = 5_000;
    const MAX_HALF_STEPS: u32 = 40_000;
    /// Largest stable ratio of the two halves' peaks. A heuristic above 2⁵, which degree 5 gives.
    const MAX_POLYNOMIAL_GROWTH: f64 = 40.0;
    let mut peaks = vec![[0.0_f64; 2]; world.variables.len()];
    if let Some(plan) = build_stability_plan(world, step) {
        let half_step_count =
            ((HALF_YEARS / step.get_years()) as u32).clamp(MIN_HALF_STEPS, MAX_HALF_STEPS);
        let factors = vec![1.0; plan.factors.len()];
        let mut history = StateHistory::new(&plan.slots, Level::new());
        dispatch!(history.level, simd => for step_index in 0..2 * half_step_count {
            for equation in plan.get_equations(0) {
                let index = equation.variable as usize;
                let zero_noise = SimdRow::from_scalar(simd, 0.0);
                let forcing = SimdRow::from_scalar(simd, (index as f64 + 2.0).sqrt());
                let states = equation.compute_linear_response(simd, step_index, &history, zero_noise, &factors);
                equation.store_states(simd, step_index, &mut history, states.add_scaled(1.0, forcing));
                let magnitude = history.get_states(plan.slots[index].ring, step_index, 0)[0].abs();
                let peak = &mut peaks[index][(step_index / half_step_count) as usize];
                *peak = if magnitude.is_nan() { f64::INFINITY } else { peak.max(magnitude) };
            }
        });
    }
    let is_divergent = |[first_half_peak, second_half_peak]: [f64; 2]| {
        second_half_peak.is_infinite() || second_half_peak > MAX_POLYNOMIAL_GROWTH * first_half_peak
    };
    peaks.into_iter().map(is_divergent).collect()
}

/// Returns `None` if `world` has no feedback loop, or has lags too long to simulate.
fn build_stability_plan(world: &World, timestep: Period) -> Option<SimulationPlan> {
    world.links.iter().find(|link| link.is_feedback)?;
    let max_lag = world.links.iter().map(|link| link.lag).fold(0.0, f64::max);
    let start = datetime(2001, 1, 1, 0, 0, 0, 0);
    let end = timestep.add_to_datetime(start, (max_lag / timestep.get_years()) as u32 + 2)?;
    let scenario = Scenario::build_baseline(ScenarioSpan {
        start,
        end,
        timestep,
    });
    SimulationPlan::compile_scenario(world, &scenario, &mut Diagnostics::default())
}
