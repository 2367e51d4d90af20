//! d-separation tests and enumeration of minimal separating sets.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use super::{Digraph, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrailStep {
    pub node: NodeId,
    /// Whether the edge that led to `node` points into it.
    pub is_incoming: bool,
}

impl Digraph {
    /// Returns a trail from `x` to `y` that is open given `conditioning_set`, or `None` if they are
    /// d-separated.
    ///
    /// This is Shachter's Bayes-ball algorithm (1998), which traverses each edge at most once in
    /// each direction.
    pub fn find_open_trail(
        &self,
        x: NodeId,
        y: NodeId,
        conditioning_set: &[NodeId],
    ) -> Option<Vec<TrailStep>> {
        let mut is_conditioned = vec![false; self.get_node_count()];
        conditioning_set
            .iter()
            .for_each(|&node| is_conditioned[node] = true);
        let mut predecessors: Vec<[Option<TrailStep>; 2]> = vec![[None; 2]; self.get_node_count()];
        let start = TrailStep {
            node: x,
            is_incoming: false,
        };
        predecessors[x] = [Some(start); 2];
        let mut frontier = VecDeque::from([start]);
        while let Some(step @ TrailStep { node, is_incoming }) = frontier.pop_front() {
            if node == y {
                return Some(reconstruct_trail(step, x, &predecessors));
            }
            // A conditioned node can be traversed only from one parent to another.
            let parents = self
                .iter_parents(node)
                .filter(|_| is_conditioned[node] == is_incoming);
            let children = self.iter_children(node).filter(|_| !is_conditioned[node]);
            for next in parents
                .map(|node| TrailStep {
                    node,
                    is_incoming: false,
                })
                .chain(children.map(|node| TrailStep {
                    node,
                    is_incoming: true,
                }))
            {
                let slot = &mut predecessors[next.node][usize::from(next.is_incoming)];
                if slot.is_none() {
                    *slot = Some(step);
                    frontier.push_back(next);
                }
            }
        }
        None
    }

    /// Iterates over all minimal sets of `allowed` nodes that d-separate `x` from `y`, each sorted.
    /// Small sets tend to come first, and the delay between sets is polynomial.
    pub fn iter_separators<F: Fn(NodeId) -> bool>(
        &self,
        x: NodeId,
        y: NodeId,
        allowed: F,
    ) -> MinimalSeparators<'_, F> {
        MinimalSeparators::new(self, [x, y], true, allowed)
    }

    /// Iterates over all minimal sets of `measured` nodes that satisfy Pearl's back-door criterion.
    pub fn iter_adjustment_sets(
        &self,
        cause: NodeId,
        effect: NodeId,
        measured: impl Fn(NodeId) -> bool,
    ) -> impl Iterator<Item = Vec<NodeId>> {
        let is_descendant = self.mark_descendants(&[cause]);
        let allowed = move |node: NodeId| !is_descendant[node] && measured(node);
        MinimalSeparators::new(self, [cause, effect], false, allowed)
    }
}

/// Reconstructs the trail from `predecessors` and removes loops: the search may descend to a
/// conditioned descendant of a collider and return, but a trail repeats no node.
fn reconstruct_trail(
    end: TrailStep,
    start: NodeId,
    predecessors: &[[Option<TrailStep>; 2]],
) -> Vec<TrailStep> {
    let get_predecessor = |&TrailStep { node, is_incoming }: &TrailStep| {
        predecessors[node][usize::from(is_incoming)].filter(|_| node != start)
    };
    let walk: Vec<TrailStep> = std::iter::successors(Some(end), get_predecessor).collect();
    let mut trail = Vec::<TrailStep>::new();
    let mut on_trail = vec![false; predecessors.len()];
    for &step in walk.iter().rev() {
        if std::mem::replace(&mut on_trail[step.node], true) {
            while let Some(dropped) = trail.pop_if(|last| last.node != step.node) {
                on_trail[dropped.node] = false;
            }
        } else {
            trail.push(step);
        }
    }
    trail
}

/// Minimal d-separators are the minimal cuts of the moral graph of the two ends' ancestors. They
/// are listed by Takata's method (2010): a cut's successors each move one of its nodes to x's side.
pub struct MinimalSeparators<'a, F> {
    graph: &'a Digraph,
    endpoints: [NodeId; 2],
    /// Whether the edges out of x are included.
    includes_outgoing_edges: bool,
    allowed: F,
    ancestors: Vec<bool>,
    /// The most recently yielded cut, whose successors are not yet enqueued.
    last_cut: Option<VertexCut>,
    queue: BinaryHeap<Reverse<VertexCut>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VertexCut {
    size: usize,
    nodes: Vec<NodeId>,
    /// The nodes that all its successors must have too, so that no cut is found twice.
    fixed: Vec<NodeId>,
}

/// The nodes that a flood fill of the moral graph covers, and the boundary at which it stopped.
struct FloodFill {
    inside: Vec<bool>,
    boundary: Vec<NodeId>,
}

impl<'a, F: Fn(NodeId) -> bool> MinimalSeparators<'a, F> {
    fn new(
        graph: &'a Digraph,
        endpoints: [NodeId; 2],
        includes_outgoing_edges: bool,
        allowed: F,
    ) -> Self {
        let mut separators = Self {
            graph,
            endpoints,
            includes_outgoing_edges,
            allowed,
            ancestors: graph.mark_ancestors(&endpoints),
            last_cut: None,
            queue: BinaryHeap::new(),
        };
        separators.enqueue_nearest_cut(|_| false, &[]);
        separators
    }

    /// Flood-fills the moral graph from `start`. Each family (a node and its parents) is a clique,
    /// so visiting it once replaces visiting all of its pairs.
    fn run_flood_fill(&self, start: NodeId, is_boundary: impl Fn(NodeId) -> bool) -> FloodFill {
        let graph = self.graph;
        let includes_edges_from =
            |parent| self.includes_outgoing_edges || parent != self.endpoints[0];
        let [mut inside, mut seen, mut visited] =
            [(); 3].map(|()| vec![false; graph.get_node_count()]);
        let mut frontier = vec![start];
        let mut boundary = Vec::new();
        seen[start] = true;
        while let Some(node) = frontier.pop() {
            inside[node] = true;
            let children = graph
                .iter_children(node)
                .filter(|_| includes_edges_from(node));
            for family in children.chain([node]) {
                if !self.ancestors[family] || std::mem::replace(&mut visited[family], true) {
                    continue;
                }
                for member in graph
                    .iter_parents(family)
                    .filter(|&id| includes_edges_from(id))
                    .chain([family])
                {
                    match std::mem::replace(&mut seen[member], true) {
                        true => {}
                        false if is_boundary(member) => boundary.push(member),
                        false => frontier.push(member),
                    }
                }
            }
        }
        boundary.sort_unstable();
        FloodFill { inside, boundary }
    }

    /// Enqueues the minimal cut nearest to x's side, if it exists and contains all of `fixed`.
    fn enqueue_nearest_cut(
        &mut self,
        is_on_source_side: impl Fn(NodeId) -> bool,
        fixed: &[NodeId],
    ) {
        let [x, y] = self.endpoints;
        let side = self.run_flood_fill(x, |id| {
            id != y && !is_on_source_side(id) && (self.allowed)(id)
        });
        if side.inside[y] {
            return;
        }
        let nodes = self
            .run_flood_fill(y, |id| contains_node(&side.boundary, id))
            .boundary;
        if fixed.iter().all(|&id| contains_node(&nodes, id)) {
            self.queue.push(Reverse(VertexCut {
                size: nodes.len(),
                nodes,
                fixed: fixed.to_vec(),
            }));
        }
    }
}

fn contains_node(sorted: &[NodeId], id: NodeId) -> bool {
    sorted.binary_search(&id).is_ok()
}

impl<F: Fn(NodeId) -> bool> Iterator for MinimalSeparators<'_, F> {
    type Item = Vec<NodeId>;

    fn next(&mut self) -> Option<Vec<NodeId>> {
        if let Some(VertexCut {
            nodes, mut fixed, ..
        }) = self.last_cut.take()
        {
            let side = self
                .run_flood_fill(self.endpoints[0], |id| contains_node(&nodes, id))
                .inside;
            for moved in nodes {
                if !fixed.contains(&moved) {
                    self.enqueue_nearest_cut(|id| side[id] || id == moved, &fixed);
                    fixed.push(moved);
                }
            }
        }
        let Reverse(cut) = self.queue.pop()?;
        Some(self.last_cut.insert(cut).nodes.clone())
    }
}
