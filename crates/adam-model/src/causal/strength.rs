//! Link strength: a dimensionless measure that is comparable across variables with different units.

use adam_core::graph::Edge;

use super::{Digraph, NodeId};
use crate::world::StepCoefficients;

/// The default strength of a link without a weight. It is below 1, so that shorter paths rank
/// first.
pub const UNWEIGHTED_STRENGTH: f64 = 0.5;

/// Returns the one-year standard deviation of a variable's own noise, at least `MIN_MOVE`.
pub fn compute_idiosyncratic_move(volatility: f64, reversion: f64) -> f64 {
    /// Without a floor, all links from a noiseless variable would have strength zero; the value is
    /// a heuristic.
    const MIN_MOVE: f64 = 1e-4;
    (volatility * StepCoefficients::new(1.0, reversion, None).noise_scale).max(MIN_MOVE)
}

/// Returns each variable's typical yearly move: its own noise and the contributions of its causes,
/// combined as if independent.
pub fn compute_typical_moves(
    graph: &Digraph,
    order: &[NodeId],
    gains: &[Option<f64>],
    idiosyncratic_moves: &[f64],
) -> Vec<f64> {
    /// One sweep suffices without feedback.
    const SWEEP_COUNT: usize = 3;
    /// Keeps products of moves finite under explosive feedback; about the square root of
    /// `f64::MAX`.
    const MAX_MOVE: f64 = 1e150;
    let mut moves = idiosyncratic_moves.to_vec();
    for &effect in order.iter().cycle().take(SWEEP_COUNT * order.len()) {
        let compute_contribution = |&edge: &usize| {
            let cause = graph.get_edges()[edge].cause;
            gains[edge]
                .filter(|_| cause != effect)
                .map(|gain| gain * moves[cause])
        };
        let contributions = graph
            .get_incoming_edges(effect)
            .iter()
            .filter_map(compute_contribution);
        moves[effect] = contributions
            .fold(idiosyncratic_moves[effect], libm::hypot)
            .min(MAX_MOVE);
    }
    moves
}

/// Returns, per edge, the fraction (0 to 1) of the effect's typical move that a typical move of the
/// cause produces.
///
/// Along a path the intermediate moves cancel, so paths rank by the product of their gains.
pub fn compute_strengths(
    graph: &Digraph,
    gains: &[Option<f64>],
    moves: &[f64],
) -> Vec<Option<f64>> {
    let compute_strength = |(&Edge { cause, effect }, gain): (&Edge, &Option<f64>)| {
        gain.map(|gain| (gain.abs() * moves[cause] / moves[effect]).min(1.0))
    };
    graph
        .get_edges()
        .iter()
        .zip(gains)
        .map(compute_strength)
        .collect()
}
