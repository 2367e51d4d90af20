//! The World Simulation Model: a scenario and a world compile to a [`Plan`], which runs on blocks
//! of paths, one path per SIMD lane.
//!
//! Path *i* depends only on the plan, the seed and *i*: not on the path count, the thread count or
//! the SIMD width. `docs/model.md` gives the mathematics.

mod accumulator;
mod batch_valuation;
mod block;

mod conditioning;
mod cursor;
mod equation;
mod event;
mod event_state;
mod factor;
mod headline;
mod history;
mod linear;
mod noise;
mod outcome;
mod overlap;
mod overlay;
mod paths;
mod pilot;
mod plan;
mod predicate;
mod reverse_stress;
mod sample;
mod shard;
mod stability;
#[cfg(test)]
mod tests;

pub use accumulator::PathAccumulator;
use adam_core::{diagnostic::Diagnostic, progress::Cancelled};
use adam_portfolio::{BlockValuator, Exposure};
pub use batch_valuation::{BatchValuation, PortfolioLosses};
pub use cursor::{
    BlockCursor, OUT_OF_SAMPLE_FIRST_PATH, PeakLoss, StepMeans, compute_market_losses,
};
use fearless_simd::Level;
pub use headline::DatedLoss;
pub use outcome::{BandSeries, CheckpointSummary, EventOutcome, SimulationOutcome};
pub use plan::SimulationPlan;
pub use reverse_stress::{DesignPoint, ReverseStressSearch};
pub use sample::SAMPLE_PATHS;
pub use shard::Shard;
pub use stability::detect_divergent_variables;

/// Incremented whenever the same inputs and seed would produce different paths.
pub const ALGORITHM_VERSION: u32 = 1;

/// A plan and a seed, which together determine every path. Runs on the current rayon pool.
#[derive(Clone, Copy)]
pub struct Simulation<'a> {
    plan: &'a SimulationPlan,
    seed: u64,
    simd_level: Level,
}

impl<'a> Simulation<'a> {
    /// Creates a simulation that uses the widest SIMD level that the processor supports.
    pub fn new(plan: &'a SimulationPlan, seed: u64) -> Self {
        Self {
            plan,
            seed,
            simd_level: Level::new(),
        }
    }

    pub fn get_plan(self) -> &'a SimulationPlan {
        self.plan
    }

    /// Builds the valuation of `exposure` for the block that starts at `first_path`.
    fn build_valuation(self, exposure: &'a Exposure, first_path: u64) -> BlockValuator<'a> {
        BlockValuator::new(exposure, self.simd_level, |name| {
            noise::sample_antithetic_normals(name, self.seed, first_path)
        })
    }
}

/// Why a simulation did not finish.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error("{0}")]
    Rejected(Diagnostic),
}

impl From<Diagnostic> for SimulationError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Rejected(diagnostic)
    }
}

impl From<SimulationError> for adam_core::error::Error {
    fn from(error: SimulationError) -> Self {
        match error {
            SimulationError::Cancelled(cancelled) => cancelled.into(),
            SimulationError::Rejected(diagnostic) => diagnostic.into(),
        }
    }
}
