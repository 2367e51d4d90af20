//! The causal paths by which a scenario's shocks reached the variables that caused losses.

use adam_core::graph::Edge;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Digraph;
use crate::{
    scenario::EventMode,
    world::{Link, VariableId, World},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TransmissionPath {
    /// From the shocked variable to the one that the portfolio is exposed to.
    pub variables: Vec<String>,
    pub event: String,
    /// Whether it runs against the links, from an observed effect to its cause.
    pub inferred: bool,
    /// The fraction of the last variable's change that is attributed to this path.
    #[serde(rename = "share")]
    pub fraction: f64,
}

/// Returns, for each variable in `held`, the paths that carried most of its move. `moves` holds
/// each variable's change of state from the baseline, and `setting_events` the ID and mode of the
/// event that set its values, if any.
pub fn trace_transmission_paths(
    world: &World,
    setting_events: &[Option<(&str, EventMode)>],
    moves: &[f64],
    held: &[VariableId],
) -> Vec<TransmissionPath> {
    let ContributionGraph { graph, fractions } =
        build_contribution_graph(world, setting_events, moves);
    let get_name = |id: usize| world.variables[id].name.clone();

    let iter_shocked = || {
        setting_events
            .iter()
            .enumerate()
            .filter_map(|(start, event)| Some((start, (*event)?)))
    };
    let trace_variable = |&VariableId(end): &VariableId| {
        let observed = iter_shocked()
            .filter(|(_, (_, mode))| *mode == EventMode::Observe && setting_events[end].is_none());
        let mut paths = Vec::new();
        let mut forward_fraction = 1.0;
        for (start, (event, _)) in observed {
            if let Some(fraction) = compute_inferred_fraction(world, moves, start, end) {
                forward_fraction = 1.0 - fraction;
                paths.push(TransmissionPath {
                    variables: vec![get_name(start), get_name(end)],
                    event: event.to_owned(),
                    inferred: true,
                    fraction,
                });
            }
        }
        for (start, (event, _)) in iter_shocked() {
            let edge_lists = if start == end {
                vec![Vec::new()]
            } else {
                graph.find_strongest_paths(start, end, &fractions, 2)
            };
            paths.extend(edge_lists.into_iter().map(|edges| {
                let nodes = edges.iter().map(|&edge| graph.get_edges()[edge].effect);
                TransmissionPath {
                    variables: [start].into_iter().chain(nodes).map(get_name).collect(),
                    event: event.to_owned(),
                    inferred: false,
                    fraction: forward_fraction
                        * edges.iter().map(|&edge| fractions[edge]).product::<f64>(),
                }
            }));
        }
        select_strongest_paths(paths)
    };
    held.iter().flat_map(trace_variable).collect()
}

/// Returns a link's gain times its cause's move.
fn compute_contribution(world: &World, moves: &[f64], link: &Link) -> f64 {
    let gain = link.mechanism.compute_gain(world[link.effect].reversion);
    gain.unwrap_or(0.0) * moves[link.cause.0]
}

struct ContributionGraph {
    graph: Digraph,
    /// Each edge's fraction of the total absolute contribution to its effect.
    fractions: Vec<f64>,
}

/// Returns the graph of links whose contribution has the sign of their effect's move.
fn build_contribution_graph(
    world: &World,
    setting_events: &[Option<(&str, EventMode)>],
    moves: &[f64],
) -> ContributionGraph {
    let mut edges = Vec::new();
    let mut fractions = Vec::new();
    for effect in world
        .iter_ids()
        .filter(|effect| setting_events[effect.0].is_none())
    {
        let pairs = world
            .get_incoming_links(effect)
            .chunk_by(|a, b| a.cause == b.cause)
            .filter(|terms| terms[0].cause != effect);
        let sum_contributions = |terms: &[Link]| {
            terms
                .iter()
                .map(|link| compute_contribution(world, moves, link))
                .sum::<f64>()
        };
        let total: f64 = pairs
            .clone()
            .map(|terms| sum_contributions(terms).abs())
            .sum();
        for terms in pairs.filter(|terms| sum_contributions(terms) * moves[effect.0] > 0.0) {
            edges.push(Edge {
                cause: terms[0].cause.0,
                effect: effect.0,
            });
            fractions.push(sum_contributions(terms).abs() / total);
        }
    }
    ContributionGraph {
        graph: Digraph::new(world.variables.len(), edges),
        fractions,
    }
}

/// Returns the fraction of the move in `cause` that is inferred from the observed `effect`, if it
/// is over half. It is 1 if the cause dominates the effect's noise, and otherwise the part that the
/// cause's own causes do not explain.
fn compute_inferred_fraction(
    world: &World,
    moves: &[f64],
    effect: usize,
    cause: usize,
) -> Option<f64> {
    /// Signal-to-noise ratio above which the effect is treated as determined by the cause; a
    /// heuristic.
    const MIN_SIGNAL_TO_NOISE: f64 = 2.0;
    /// A move counts as inferred only if the majority of it is otherwise unexplained.
    const MIN_UNEXPLAINED_FRACTION: f64 = 0.5;
    let gain: f64 = (world.get_incoming_links(VariableId(effect)).iter())
        .filter(|link| link.cause.0 == cause)
        .filter_map(|link| link.mechanism.compute_gain(0.0))
        .sum();
    if gain.abs() * world.variables[cause].volatility
        > MIN_SIGNAL_TO_NOISE * world.variables[effect].volatility
    {
        return Some(1.0);
    }
    let links = world
        .get_incoming_links(VariableId(cause))
        .iter()
        .filter(|link| link.cause.0 != cause);
    let unexplained_fraction = 1.0
        - links
            .map(|link| compute_contribution(world, moves, link))
            .sum::<f64>()
            / moves[cause];
    (gain * moves[cause] * moves[effect] > 0.0 && unexplained_fraction > MIN_UNEXPLAINED_FRACTION)
        .then_some(unexplained_fraction.min(1.0))
}

/// Keeps the strongest path, and the second unless it is below `MIN_SECONDARY_FRACTION` or the
/// strongest is inferred.
fn select_strongest_paths(mut paths: Vec<TransmissionPath>) -> Vec<TransmissionPath> {
    const MIN_SECONDARY_FRACTION: f64 = 0.1;
    paths.sort_by(|a, b| {
        b.fraction
            .total_cmp(&a.fraction)
            .then(b.inferred.cmp(&a.inferred))
    });
    let count = match &paths[..] {
        [first, second, ..] if !first.inferred && second.fraction >= MIN_SECONDARY_FRACTION => 2,
        _ => 1,
    };
    paths.truncate(count);
    paths
}
