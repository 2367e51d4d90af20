//! Finds the k strongest causal paths between two nodes without enumerating all paths.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{CausalModel, Digraph, LinkSign, NodeId};

/// Converts a strength in [0, 1] to the fixed-point length −ln(strength). Integer lengths make
/// equal paths tie exactly.
fn to_edge_length(strength: f64) -> u64 {
    const FIXED_POINT_SCALE: f64 = (1 << 24) as f64;
    /// Keeps the logarithm finite for a strength of zero.
    const MIN_STRENGTH: f64 = 1e-300;
    (-libm::log(strength.clamp(MIN_STRENGTH, 1.0)) * FIXED_POINT_SCALE) as u64 + 1
}

/// A path prefix in the search tree: its last edge, and the index of the prefix that it extends.
struct PathPrefix {
    parent: Option<usize>,
    edge: usize,
    length: u64,
}

impl Digraph {
    /// Returns the `max_paths` paths with the largest product of `strengths`, each as edge indices.
    ///
    /// This is a best-first (A*) search with the exact distance to `to` as its heuristic. Each node
    /// is expanded at most `EXPANSIONS_PER_PATH * max_paths` times, which is exact on an acyclic
    /// graph.
    pub fn find_strongest_paths(
        &self,
        from: NodeId,
        to: NodeId,
        strengths: &[f64],
        max_paths: usize,
    ) -> Vec<Vec<usize>> {
        /// One suffices on an acyclic graph; the rest is a heuristic allowance for prefixes that
        /// end in a cycle.
        const EXPANSIONS_PER_PATH: usize = 4;
        let lengths: Vec<u64> = strengths
            .iter()
            .map(|&strength| to_edge_length(strength))
            .collect();
        let remaining = self.compute_distances_to(to, &lengths);
        let mut prefixes = Vec::<PathPrefix>::new();
        let mut queue = BinaryHeap::new();
        // Per node: the expansion count, and the length of the shortest prefix that reaches it.
        let mut visits = vec![(0, 0); self.get_node_count()];
        let mut paths = Vec::new();
        let mut node = from;
        let mut prefix = None::<usize>;
        while paths.len() < max_paths && from != to {
            let iter_prefixes = || {
                let last = prefix.map(|prefix| &prefixes[prefix]);
                std::iter::successors(last, |prefix| Some(&prefixes[prefix.parent?]))
            };
            let prefix_length = iter_prefixes().next().map_or(0, |prefix| prefix.length);
            let (visit_count, min_length) = visits[node];
            let is_loop = || {
                let mut candidates =
                    iter_prefixes().take_while(|prefix| prefix.length > min_length);
                candidates.any(|prefix| self.get_edges()[prefix.edge].cause == node)
            };
            if node == to {
                let edges: Vec<usize> = iter_prefixes().map(|prefix| prefix.edge).collect();
                paths.push(edges.into_iter().rev().collect());
            } else if visit_count == 0
                || (visit_count < EXPANSIONS_PER_PATH * max_paths && !is_loop())
            {
                visits[node] = (
                    visit_count + 1,
                    if visit_count == 0 {
                        prefix_length
                    } else {
                        min_length
                    },
                );
                for &edge in self.get_outgoing_edges(node) {
                    if let Some(remaining) = remaining[self.get_edges()[edge].effect] {
                        let length = prefix_length + lengths[edge];
                        // Ties go to the newest prefix, so that the search completes one path at a
                        // time.
                        queue.push((Reverse(length + remaining), prefixes.len()));
                        prefixes.push(PathPrefix {
                            parent: prefix,
                            edge,
                            length,
                        });
                    }
                }
            }
            let Some((_, next)) = queue.pop() else {
                break;
            };
            node = self.get_edges()[prefixes[next].edge].effect;
            prefix = Some(next);
        }
        paths
    }

    /// Runs Dijkstra's algorithm on the reversed graph, from `end`.
    fn compute_distances_to(&self, end: NodeId, lengths: &[u64]) -> Vec<Option<u64>> {
        let mut distances = vec![None; self.get_node_count()];
        let mut queue = BinaryHeap::from([Reverse((0, end))]);
        while let Some(Reverse((distance, node))) = queue.pop() {
            if distances[node].is_none() {
                distances[node] = Some(distance);
                let extend_by_edge =
                    |&edge: &usize| (distance + lengths[edge], self.get_edges()[edge].cause);
                queue.extend(
                    self.get_incoming_edges(node)
                        .iter()
                        .map(extend_by_edge)
                        .map(Reverse),
                );
            }
        }
        distances
    }
}

/// A directed path from a cause to an effect.
#[derive(Clone, Debug, PartialEq)]
pub struct CausalPath {
    /// Indices into the model's links.
    pub links: Vec<usize>,
    /// `sign`, `strength` and `confidence` are products over the links, and `None` if any factor is
    /// unknown.
    pub sign: Option<LinkSign>,
    pub strength: Option<f64>,
    pub confidence: Option<f64>,
    /// The sum of the links' shortest lags, in years.
    pub lag: f64,
}

/// The strongest causal paths between two variables, and the signs of all paths.
#[derive(Clone, Debug, PartialEq)]
pub struct CausalPathSummary {
    pub paths: Vec<CausalPath>,
    /// Whether weaker paths were omitted.
    pub is_truncated: bool,
    /// Whether any path raises the effect, and whether any lowers it.
    pub has_positive_path: bool,
    pub has_negative_path: bool,
    /// Whether any path has a link without a sign.
    pub has_unsigned_path: bool,
}

impl CausalPathSummary {
    pub fn has_conflicting_signs(&self) -> bool {
        self.has_positive_path && self.has_negative_path
    }

    /// Returns the sign that all paths share, if there is one.
    pub fn get_common_sign(&self) -> Option<LinkSign> {
        match (
            self.has_positive_path,
            self.has_negative_path,
            self.has_unsigned_path,
        ) {
            (true, false, false) => Some(LinkSign::Plus),
            (false, true, false) => Some(LinkSign::Minus),
            _ => None,
        }
    }
}

impl CausalModel {
    pub fn summarize_paths(
        &self,
        cause: NodeId,
        effect: NodeId,
        max_paths: usize,
    ) -> CausalPathSummary {
        let strengths: Vec<f64> = self
            .links
            .iter()
            .map(super::CausalLink::get_ranking_score)
            .collect();
        let edge_lists =
            (self.graph).find_strongest_paths(cause, effect, &strengths, max_paths + 1);
        let mut paths: Vec<CausalPath> = edge_lists
            .into_iter()
            .map(|links| self.build_path(links))
            .collect();
        let mut signs = self.collect_path_signs(cause, effect);
        (paths.iter()).for_each(|path| signs[to_sign_index(path.sign)] = true);
        let is_truncated = paths.len() > max_paths;
        paths.truncate(max_paths);
        let [has_positive_path, has_negative_path, has_unsigned_path] = signs;
        CausalPathSummary {
            paths,
            is_truncated,
            has_positive_path,
            has_negative_path,
            has_unsigned_path,
        }
    }

    /// Returns the variables along `path`, including both endpoints.
    pub fn list_path_nodes(&self, path: &CausalPath) -> Vec<NodeId> {
        let first = path.links.first().map(|&link| self.links[link].cause);
        first
            .into_iter()
            .chain(path.links.iter().map(|&link| self.links[link].effect))
            .collect()
    }

    /// Builds a path from the indices of consecutive links.
    pub fn build_path(&self, links: Vec<usize>) -> CausalPath {
        let iter_links = || links.iter().map(|&link| &self.links[link]);
        CausalPath {
            sign: iter_links().try_fold(LinkSign::Plus, |sign, link| Some(sign * link.sign?)),
            strength: iter_links().map(|link| link.strength).product(),
            confidence: iter_links()
                .map(super::CausalLink::get_confidence)
                .product(),
            lag: iter_links().map(super::CausalLink::get_min_lag).sum(),
            links,
        }
    }

    /// Returns which signs occur among the paths, in one topological pass. Links against that order
    /// are ignored, since a negative feedback loop damps an effect and does not reverse it.
    fn collect_path_signs(&self, cause: NodeId, effect: NodeId) -> [bool; 3] {
        let mut signs = vec![[false; 3]; self.variables.len()];
        signs[cause][to_sign_index(Some(LinkSign::Plus))] = true;
        for &id in self.topological_order.iter().filter(|&&id| id != cause) {
            let mut node_signs = [false; 3];
            for link in self.iter_incoming_links(id) {
                for cause_sign in [Some(LinkSign::Plus), Some(LinkSign::Minus), None] {
                    let effect_sign = cause_sign.zip(link.sign).map(|(a, b)| a * b);
                    node_signs[to_sign_index(effect_sign)] |=
                        signs[link.cause][to_sign_index(cause_sign)];
                }
            }
            signs[id] = node_signs;
        }
        signs[effect]
    }
}

fn to_sign_index(sign: Option<LinkSign>) -> usize {
    sign.map_or(2, |sign| sign as usize)
}
