//! Identifies the variables of a causal graph whose own mechanism changed, as opposed to those that
//! followed their causes.
//!
//! Each variable is regressed on its causes in the baseline. The change in its mean that the
//! regression does not explain is its own shift, which reaches the target through the products of
//! the slopes along each causal path. These contributions sum to the target's change.

use std::ops::Index;

use adam_model::causal::{Digraph, NodeId};
use nalgebra::{DMatrix, DVector};

use super::{MAX_CONFIDENCE, compute_confidence, compute_inverse_p_value};

/// Relative tolerance for recognizing a node as the product of its causes; a heuristic that allows
/// for rounded data.
const PRODUCT_TOLERANCE: f64 = 1e-4;
/// Coefficient of variation below which a cause is treated as constant; a heuristic above the
/// rounding error of the variance.
const MIN_RELATIVE_STD_DEV: f64 = 1e-7;
/// Singular values of the correlation matrix below this are treated as zero; a heuristic.
const SINGULAR_VALUE_TOLERANCE: f64 = 1e-9;
/// The smallest contribution reported, as a fraction of the top-ranked one; a heuristic.
const MIN_RELATIVE_CONTRIBUTION: f64 = 0.1;
/// Floor on a regression's noise, as a fraction of the node's level; a heuristic for exact fits.
const MIN_RELATIVE_RESIDUAL: f64 = 1e-6;
/// Graph nodes that count as one independent test in the null scale; a heuristic.
pub(super) const NODES_PER_TEST: f64 = 4.0;

/// A graph node and the part of the target's change that originated there.
#[derive(Clone, Debug)]
pub struct ChangeOrigin {
    pub node: NodeId,
    /// In the target's units.
    pub contribution: f64,
    pub confidence: f64,
    pub levels: ByPhase<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Phase {
    Baseline,
    Window,
}

/// One value for the baseline and one for the window.
#[derive(Clone, Copy, Debug)]
pub struct ByPhase<T> {
    pub baseline: T,
    pub window: T,
}

impl<T> ByPhase<T> {
    pub fn from_fn(compute_value: impl Fn(Phase) -> T) -> Self {
        Self {
            baseline: compute_value(Phase::Baseline),
            window: compute_value(Phase::Window),
        }
    }

    pub fn try_from_fn(compute_value: impl Fn(Phase) -> Option<T>) -> Option<Self> {
        Some(Self {
            baseline: compute_value(Phase::Baseline)?,
            window: compute_value(Phase::Window)?,
        })
    }
}

impl<T> Index<Phase> for ByPhase<T> {
    type Output = T;

    fn index(&self, phase: Phase) -> &T {
        match phase {
            Phase::Baseline => &self.baseline,
            Phase::Window => &self.window,
        }
    }
}

/// The means and covariances of the measured nodes.
pub struct NodeMoments<'a> {
    pub means: Vec<Option<ByPhase<f64>>>,
    /// The number of observations.
    pub counts: ByPhase<f64>,
    /// The covariance of a node and one of its causes, or of two causes of one node.
    pub covariance: &'a dyn Fn(NodeId, NodeId, Phase) -> f64,
}

/// The derivative of a node with respect to one of its causes.
struct CauseSlope {
    cause: NodeId,
    slope: f64,
}

/// A node's regression on its causes in the baseline.
struct MechanismFit {
    /// Each is per baseline standard deviation of its cause.
    slopes: Vec<CauseSlope>,
    /// The change in the node's mean that its causes do not explain.
    shift: f64,
    standard_error: f64,
}

impl NodeMoments<'_> {
    fn get_baseline_covariance(&self, a: NodeId, b: NodeId) -> f64 {
        (self.covariance)(a, b, Phase::Baseline)
    }

    fn compute_std_dev(&self, node: NodeId) -> f64 {
        self.get_baseline_covariance(node, node).max(0.0).sqrt()
    }

    /// Returns the slopes of a node that is the product of its two causes, as revenue is of price
    /// and units. A linear regression would misattribute its change.
    fn compute_product_slopes(
        &self,
        levels: ByPhase<f64>,
        causes: &[NodeId],
    ) -> Option<[CauseSlope; 2]> {
        let &[a, b] = causes else { return None };
        let means_a = self.means[a]?;
        let means_b = self.means[b]?;
        let is_product = |phase: Phase| {
            ((self.covariance)(a, b, phase) + means_a[phase] * means_b[phase] - levels[phase]).abs()
                < PRODUCT_TOLERANCE * levels[phase].abs()
        };
        (is_product(Phase::Baseline) && is_product(Phase::Window)).then(|| {
            [
                CauseSlope {
                    cause: a,
                    slope: means_b.baseline.midpoint(means_b.window),
                },
                CauseSlope {
                    cause: b,
                    slope: means_a.baseline.midpoint(means_a.window),
                },
            ]
        })
    }

    /// Regresses `node` on those of `causes` that are measured and not constant.
    fn fit_mechanism(
        &self,
        node: NodeId,
        levels: ByPhase<f64>,
        mut causes: Vec<NodeId>,
    ) -> MechanismFit {
        causes.retain(|&cause| {
            self.means[cause].is_some_and(|means| {
                self.compute_std_dev(cause) > MIN_RELATIVE_STD_DEV * means.baseline.abs()
            })
        });
        let std_devs = Vec::from_iter(causes.iter().map(|&cause| self.compute_std_dev(cause)));
        let cause_count = causes.len();
        let correlations = DMatrix::from_fn(cause_count, cause_count, |a, b| {
            self.get_baseline_covariance(causes[a], causes[b]) / (std_devs[a] * std_devs[b])
        });
        let cross_covariances = DVector::from_fn(cause_count, |a, _| {
            self.get_baseline_covariance(causes[a], node) / std_devs[a]
        });
        let mean_shifts = DVector::from_fn(cause_count, |a, _| {
            self.means[causes[a]].map_or(0.0, |means| means.window - means.baseline) / std_devs[a]
        });
        let inverse = if causes.is_empty() {
            correlations
        } else {
            correlations
                .pseudo_inverse(SINGULAR_VALUE_TOLERANCE)
                .unwrap_or_else(|_| DMatrix::zeros(cause_count, cause_count))
        };
        let slopes = &inverse * &cross_covariances;
        let residual_variance =
            (self.compute_std_dev(node).powi(2) - slopes.dot(&cross_covariances)).max(0.0)
                + (MIN_RELATIVE_RESIDUAL * levels.baseline).powi(2)
                + f64::MIN_POSITIVE;
        // The estimation error of the slopes grows with the shift in the causes' means.
        let leverage = mean_shifts.dot(&(&inverse * &mean_shifts));
        let variance_factor = 1.0 / self.counts.window + (1.0 + leverage) / self.counts.baseline;
        MechanismFit {
            shift: levels.window - levels.baseline - slopes.dot(&mean_shifts),
            standard_error: (residual_variance * variance_factor).sqrt(),
            slopes: causes
                .into_iter()
                .zip(&slopes)
                .map(|(cause, &slope)| CauseSlope { cause, slope })
                .collect(),
        }
    }
}

/// Returns the origins by descending confidence times contribution. Insignificant or relatively
/// small ones are omitted, except that the first is always included.
pub fn rank_mechanism_shifts(
    graph: &Digraph,
    target: NodeId,
    moments: &NodeMoments,
) -> Vec<ChangeOrigin> {
    let order = graph.sort_topologically().unwrap_or_default();
    let upstream = graph.mark_ancestors(&[target]);
    let mut total_effects = vec![0.0; graph.get_node_count()];
    let mut origins = Vec::new();
    total_effects[target] = 1.0;
    let candidate_count = upstream
        .iter()
        .filter(|&&is_upstream| is_upstream)
        .count()
        .max(1) as f64;
    for (node, levels) in order
        .into_iter()
        .rev()
        .filter(|&node| upstream[node] || node == target)
        .filter_map(|node| Some((node, moments.means[node]?)))
    {
        let causes = Vec::from_iter(graph.iter_parents(node));
        if let Some(slopes) = moments.compute_product_slopes(levels, &causes) {
            for CauseSlope { cause, slope } in slopes {
                total_effects[cause] += total_effects[node] * slope;
            }
            continue;
        }
        let fit = moments.fit_mechanism(node, levels, causes);
        for CauseSlope { cause, slope } in fit.slopes {
            total_effects[cause] += total_effects[node] * slope / moments.compute_std_dev(cause);
        }
        let inverse_p_value = compute_inverse_p_value(fit.shift / fit.standard_error);
        let confidence = compute_confidence(inverse_p_value, candidate_count / NODES_PER_TEST);
        origins.push(ChangeOrigin {
            node,
            contribution: fit.shift * total_effects[node],
            confidence: confidence.min(MAX_CONFIDENCE),
            levels,
        });
    }
    select_notable_origins(origins)
}

fn select_notable_origins(mut origins: Vec<ChangeOrigin>) -> Vec<ChangeOrigin> {
    origins.sort_by(|a, b| {
        (b.confidence * b.contribution.abs()).total_cmp(&(a.confidence * a.contribution.abs()))
    });
    let largest = origins
        .first()
        .map_or(0.0, |origin| origin.contribution.abs());
    let is_notable = |origin: &ChangeOrigin| {
        origin.confidence >= super::SIGNIFICANT_CONFIDENCE
            && origin.contribution.abs() >= MIN_RELATIVE_CONTRIBUTION * largest
    };
    origins
        .into_iter()
        .enumerate()
        .filter(|(rank, origin)| *rank == 0 || is_notable(origin))
        .map(|(_, origin)| origin)
        .collect()
}

/// Returns the shortest path from `from` to `target`, inclusive.
pub fn find_causal_path(graph: &Digraph, from: NodeId, target: NodeId) -> Vec<NodeId> {
    let causal_path = graph
        .find_strongest_paths(from, target, &vec![0.5; graph.get_edges().len()], 1)
        .pop()
        .unwrap_or_default();
    [from]
        .into_iter()
        .chain(
            causal_path
                .into_iter()
                .map(|edge| graph.get_edges()[edge].effect),
        )
        .collect()
}
