//! Locates the origin of a degradation in a service graph when the history is too short for
//! regression.
//!
//! Latency and errors propagate: a service's total excess, its change times its volume, reappears
//! in its dependents. A service's local excess is therefore its total minus that of its causes.
//! Each total is weighted by its significance given the request count, and by its cosine similarity
//! to the target's excess.

use adam_core::linear_algebra::compute_dot_product;
use adam_model::causal::{Digraph, NodeId};

use super::{
    compute_confidence, compute_inverse_p_value,
    mechanisms::{ByPhase, ChangeOrigin, NODES_PER_TEST},
};

/// The z^2 at which a node's excess gets half weight (z = 2); a heuristic.
const HALF_WEIGHT_Z_SQUARED: f64 = 4.0;
/// Divides the target's own score, which absorbs discounted upstream excess; a heuristic.
const TARGET_SCORE_DIVISOR: f64 = 4.0;
/// The maximum number of origins reported.
const MAX_ORIGINS: usize = 5;

/// A node's metric and its request count.
#[derive(Clone, Copy, Debug)]
pub struct TrafficSample {
    pub level: f64,
    pub volume: f64,
}

/// One node's traffic in the baseline, and in each period of the window.
#[derive(Clone, Debug)]
pub struct NodeTraffic {
    pub baseline: TrafficSample,
    pub window: Vec<TrafficSample>,
}

#[derive(Clone, Copy, Default)]
struct NodeExcess {
    /// The excess over the window in the direction of the target's change, or zero.
    total: f64,
    /// The weight of `total`, from 0 to 1.
    reliability: f64,
    z: f64,
}

struct ScoredOrigin {
    score: f64,
    origin: ChangeOrigin,
}

impl NodeTraffic {
    fn iter_measured_periods(&self) -> impl Iterator<Item = &TrafficSample> {
        self.window.iter().filter(|period| period.level.is_finite())
    }

    fn sum_volume(&self) -> f64 {
        self.iter_measured_periods()
            .map(|period| period.volume)
            .sum()
    }

    fn compute_mean_level(&self) -> f64 {
        self.iter_measured_periods()
            .map(|period| period.level * period.volume)
            .sum::<f64>()
            / self.sum_volume()
    }

    /// Returns `direction` * (level - baseline level) * volume for each period.
    fn compute_excess(&self, direction: f64) -> Vec<f64> {
        self.window
            .iter()
            .map(|TrafficSample { level, volume }| {
                Some(direction * (level - self.baseline.level) * volume)
                    .filter(|excess| excess.is_finite())
                    .unwrap_or(0.0)
            })
            .collect()
    }

    /// Returns the absolute z-score of the change. A rate bounded by `max_rate` is treated as
    /// binomial. Any other metric is assumed to have a coefficient of variation of 1 per request.
    fn compute_z_score(&self, max_rate: Option<f64>) -> f64 {
        let before = self.baseline.level;
        let after = self.compute_mean_level();
        let count = 1.0 / (1.0 / self.baseline.volume.max(1.0) + 1.0 / self.sum_volume());
        let z = match max_rate {
            Some(max_rate) => {
                let pooled = (before * self.baseline.volume + after * self.sum_volume())
                    / (self.baseline.volume + self.sum_volume())
                    / max_rate;
                (after - before) / max_rate / (pooled * (1.0 - pooled)).sqrt()
            }
            None => (after - before) / before.abs().midpoint(after.abs()),
        };
        Some(z.abs() * count.sqrt())
            .filter(|z| z.is_finite())
            .unwrap_or(0.0)
    }

    /// Returns the sign of the change. The signed squares emphasize the peak period, which indicates
    /// the direction better than the mean, since the baseline is also noisy.
    fn compute_direction(&self) -> f64 {
        self.compute_excess(1.0)
            .iter()
            .map(|excess| excess * excess.abs())
            .sum::<f64>()
            .signum()
    }

    fn summarize_excess(
        &self,
        direction: f64,
        target_excess: &[f64],
        max_rate: Option<f64>,
    ) -> NodeExcess {
        let excess = self.compute_excess(direction);
        let z = self.compute_z_score(max_rate);
        let similarity = compute_cosine_similarity(&excess, target_excess);
        NodeExcess {
            total: excess.iter().sum::<f64>().max(0.0),
            reliability: z * z / (z * z + HALF_WEIGHT_Z_SQUARED) * similarity.midpoint(1.0).powi(2),
            z,
        }
    }
}

/// Returns zero if either vector is zero.
fn compute_cosine_similarity(a: &[f64], b: &[f64]) -> f64 {
    let cosine = compute_dot_product(a, b)
        / (compute_dot_product(a, a).sqrt() * compute_dot_product(b, b).sqrt());
    if cosine.is_finite() { cosine } else { 0.0 }
}

/// Returns the upper bound of the metric if it is a rate: no level is negative, and the largest is
/// exactly 1 or 100.
fn detect_max_rate(traffic: &[Option<NodeTraffic>]) -> Option<f64> {
    let mut levels = traffic
        .iter()
        .flatten()
        .flat_map(|node| node.window.iter().chain([&node.baseline]))
        .map(|period| period.level)
        .filter(|level| level.is_finite());
    let max_level = levels.clone().fold(0.0, f64::max);
    ([1.0, 100.0].contains(&max_level) && levels.all(|level| level >= 0.0)).then_some(max_level)
}

/// Returns the likely origins, highest score first. `traffic` is indexed by node, with `None` for
/// an unmeasured one.
pub fn rank_traffic_origins(
    graph: &Digraph,
    target: NodeId,
    traffic: &[Option<NodeTraffic>],
) -> Vec<ChangeOrigin> {
    let Some(target_traffic) = &traffic[target] else {
        return Vec::new();
    };
    let max_rate = detect_max_rate(traffic);
    let direction = target_traffic.compute_direction();
    let target_excess = target_traffic.compute_excess(direction);
    let summarize_node =
        |node: &NodeTraffic| node.summarize_excess(direction, &target_excess, max_rate);
    let excesses: Vec<NodeExcess> = traffic
        .iter()
        .map(|node| node.as_ref().map(summarize_node).unwrap_or_default())
        .collect();
    let upstream = graph.mark_ancestors(&[target]);
    let null_scale = graph.get_node_count() as f64 / NODES_PER_TEST;
    let mut propagated = vec![0.0; graph.get_node_count()];
    let mut origins = Vec::new();
    let order = graph.sort_topologically().unwrap_or_default();
    for node in order
        .into_iter()
        .filter(|&node| upstream[node] || node == target)
    {
        let inherited: f64 = graph
            .iter_parents(node)
            .map(|cause| propagated[cause])
            .sum();
        let NodeExcess {
            total,
            reliability,
            z,
        } = excesses[node];
        // An unmeasured node propagates the excess of its causes.
        propagated[node] = traffic[node]
            .as_ref()
            .map_or(inherited, |_| total * reliability);
        let Some(measured) = traffic[node].as_ref().filter(|_| total > 0.0) else {
            continue;
        };
        let local_excess = (total * reliability - inherited).max(0.0);
        let contribution = (local_excess / reliability.max(1e-9)).min(excesses[target].total)
            / target_traffic.sum_volume();
        origins.push(ScoredOrigin {
            score: if node == target {
                local_excess / TARGET_SCORE_DIVISOR
            } else {
                local_excess
            },
            origin: ChangeOrigin {
                node,
                contribution: direction * contribution,
                confidence: compute_confidence(compute_inverse_p_value(z), null_scale),
                levels: ByPhase {
                    baseline: measured.baseline.level,
                    window: measured.compute_mean_level(),
                },
            },
        });
    }
    select_top_origins(origins)
}

/// Returns up to `MAX_ORIGINS` origins, each with its confidence scaled by its fraction of the total
/// score.
fn select_top_origins(mut origins: Vec<ScoredOrigin>) -> Vec<ChangeOrigin> {
    origins.sort_by(|a, b| b.score.total_cmp(&a.score));
    let total_score: f64 = origins.iter().map(|scored| scored.score).sum();
    origins
        .into_iter()
        .take(MAX_ORIGINS)
        .filter(|scored| scored.score > 0.0)
        .map(|ScoredOrigin { score, origin }| ChangeOrigin {
            confidence: origin.confidence * score / total_score,
            ..origin
        })
        .collect()
}
