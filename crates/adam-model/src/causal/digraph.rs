//! A directed graph over numbered nodes: the view of a model that the graph algorithms use.

use adam_core::graph::{Edge, sort_topologically};

/// A node's index in its graph, which is also the variable's index in its model.
pub type NodeId = usize;

#[derive(Clone, Debug, Default)]
pub struct Digraph {
    edges: Vec<Edge>,
    incoming: Vec<Vec<usize>>,
    outgoing: Vec<Vec<usize>>,
}

impl Digraph {
    pub fn new(node_count: usize, edges: Vec<Edge>) -> Self {
        let mut incoming = vec![Vec::new(); node_count];
        let mut outgoing = vec![Vec::new(); node_count];
        for (index, &Edge { cause, effect }) in edges.iter().enumerate() {
            outgoing[cause].push(index);
            incoming[effect].push(index);
        }
        Self {
            edges,
            incoming,
            outgoing,
        }
    }

    pub fn get_node_count(&self) -> usize {
        self.incoming.len()
    }

    pub fn get_edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Returns the indices of the edges that end at `node`.
    pub fn get_incoming_edges(&self, node: NodeId) -> &[usize] {
        &self.incoming[node]
    }

    pub fn get_outgoing_edges(&self, node: NodeId) -> &[usize] {
        &self.outgoing[node]
    }

    pub fn iter_parents(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.incoming[node]
            .iter()
            .map(|&edge| self.edges[edge].cause)
    }

    pub fn iter_children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.outgoing[node]
            .iter()
            .map(|&edge| self.edges[edge].effect)
    }

    /// Returns, for each node, whether it is in `nodes` or has a directed path to one of them.
    pub fn mark_ancestors(&self, nodes: &[NodeId]) -> Vec<bool> {
        self.mark_reachable(nodes, |node| self.iter_parents(node))
    }

    /// Returns, for each node, whether it is in `nodes` or is reachable from one of them.
    pub fn mark_descendants(&self, nodes: &[NodeId]) -> Vec<bool> {
        self.mark_reachable(nodes, |node| self.iter_children(node))
    }

    /// Returns, for each node, whether it is weakly connected to one of `nodes`.
    pub fn mark_connected(&self, nodes: &[NodeId]) -> Vec<bool> {
        self.mark_reachable(nodes, |node| {
            self.iter_parents(node).chain(self.iter_children(node))
        })
    }

    fn mark_reachable<I: Iterator<Item = NodeId>>(
        &self,
        sources: &[NodeId],
        get_neighbors: impl Fn(NodeId) -> I,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.get_node_count()];
        let mut stack = sources.to_vec();
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                stack.extend(get_neighbors(node));
            }
        }
        reached
    }

    /// Returns all nodes, each after its parents, or else a cycle.
    pub fn sort_topologically(&self) -> Result<Vec<NodeId>, Vec<NodeId>> {
        sort_topologically(self.get_node_count(), &self.edges)
    }

    /// Returns a graph with the same nodes and the edges whose indices satisfy `predicate`.
    #[must_use]
    pub fn filter_edges(&self, predicate: impl Fn(usize) -> bool) -> Self {
        let retained = (0..self.edges.len()).filter(|&edge| predicate(edge));
        Self::new(
            self.get_node_count(),
            retained.map(|edge| self.edges[edge]).collect(),
        )
    }
}
