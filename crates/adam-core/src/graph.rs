//! Directed edges, and topological sort (Kahn's algorithm) with cycle reporting.

/// A directed edge. Edges are ordered by cause and then by effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge<Node = usize> {
    pub cause: Node,
    pub effect: Node,
}

/// Orders `node_count` nodes so that each edge has its cause first.
///
/// The error is a cycle, listed from cause to effect, with the first node repeated at the end.
pub fn sort_topologically(node_count: usize, edges: &[Edge]) -> Result<Vec<usize>, Vec<usize>> {
    let mut effects = vec![Vec::new(); node_count];
    let mut in_degrees = vec![0_usize; node_count];
    for &Edge { cause, effect } in edges {
        effects[cause].push(effect);
        in_degrees[effect] += 1;
    }
    let mut order: Vec<usize> = (0..node_count)
        .filter(|&node| in_degrees[node] == 0)
        .collect();
    let mut cursor = 0;
    while let Some(&cause) = order.get(cursor) {
        cursor += 1;
        for &effect in &effects[cause] {
            in_degrees[effect] -= 1;
            if in_degrees[effect] == 0 {
                order.push(effect);
            }
        }
    }
    match in_degrees.iter().position(|&in_degree| in_degree > 0) {
        None => Ok(order),
        Some(unsorted_node) => Err(find_upstream_cycle(unsorted_node, edges, &in_degrees)),
    }
}

/// Follows causes from `start` until a node repeats. Every unsorted node has an unsorted cause, so
/// the walk must reach a cycle.
fn find_upstream_cycle(start: usize, edges: &[Edge], in_degrees: &[usize]) -> Vec<usize> {
    let mut cause_of = vec![None; in_degrees.len()];
    for edge in edges.iter().filter(|edge| in_degrees[edge.cause] > 0) {
        cause_of[edge.effect] = Some(edge.cause);
    }
    let mut walk = vec![start];
    let mut current = start;
    while let Some(cause) = cause_of[current].take() {
        walk.push(cause);
        current = cause;
    }
    let first_visit = walk.iter().position(|&node| node == current).unwrap_or(0);
    walk[first_visit..].iter().rev().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort_indices(node_count: usize, edges: &[(usize, usize)]) -> Result<Vec<usize>, Vec<usize>> {
        let edges: Vec<Edge> = edges
            .iter()
            .map(|&(cause, effect)| Edge { cause, effect })
            .collect();
        sort_topologically(node_count, &edges)
    }

    #[test]
    fn sorts_causes_before_effects() {
        assert_eq!(
            sort_indices(3, &[(2, 1), (1, 0), (2, 0)]),
            Ok(vec![2, 1, 0])
        );
    }

    #[test]
    fn reports_cycle_without_descendants() {
        assert_eq!(
            sort_indices(4, &[(1, 0), (1, 2), (2, 3), (3, 1)]),
            Err(vec![1, 2, 3, 1])
        );
    }
}
