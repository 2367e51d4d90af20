//! Tests the graph algorithms against brute-force definitions, and the parsers against files with
//! known edges.

use adam_core::graph::Edge;
use rand_xoshiro::{
    SplitMix64,
    rand_core::{Rng, SeedableRng},
};

use super::*;

fn parse_model(file: &str, text: &str) -> CausalModel {
    formats::parse_document(file, text)
        .unwrap()
        .build_model()
        .unwrap()
}

fn get_parse_error(file: &str, text: &str) -> String {
    formats::parse_document(file, text)
        .and_then(|document| document.build_model())
        .unwrap_err()
        .to_string()
}

fn format_edges(model: &CausalModel) -> Vec<String> {
    let format_edge = |link: &CausalLink| model.get_names(&[link.cause, link.effect]).join(">");
    let mut edges: Vec<String> = model.links.iter().map(format_edge).collect();
    edges.sort();
    edges
}

const NODE_COUNT: usize = 7;

fn generate_random_graphs() -> impl Iterator<Item = Digraph> {
    let mut rng = SplitMix64::seed_from_u64(4);
    (0..40).map(move |_| {
        let pairs =
            (0..NODE_COUNT).flat_map(|effect| (0..effect).map(move |cause| Edge { cause, effect }));
        Digraph::new(
            NODE_COUNT,
            pairs.filter(|_| rng.next_u64() % 5 < 2).collect(),
        )
    })
}

fn iter_node_pairs() -> impl Iterator<Item = (NodeId, NodeId)> {
    (0..NODE_COUNT)
        .flat_map(|x| (0..NODE_COUNT).map(move |y| (x, y)))
        .filter(|(x, y)| x != y)
}

fn enumerate_subsets(nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
    let build_subset = |bits: usize| {
        (0..nodes.len())
            .filter(|bit| bits >> bit & 1 == 1)
            .map(|bit| nodes[bit])
            .collect()
    };
    (0..1 << nodes.len()).map(build_subset).collect()
}

/// Enumerates all simple paths from `prefix` to `end`, ignoring edge direction.
fn enumerate_trails(graph: &Digraph, prefix: Vec<NodeId>, end: NodeId) -> Vec<Vec<NodeId>> {
    let last = *prefix.last().unwrap();
    if last == end {
        return vec![prefix];
    }
    let neighbors = graph
        .iter_parents(last)
        .chain(graph.iter_children(last))
        .filter(|id| !prefix.contains(id));
    neighbors
        .flat_map(|id| enumerate_trails(graph, [&prefix[..], &[id]].concat(), end))
        .collect()
}

/// Applies Pearl's definition of an open trail.
fn is_trail_open(graph: &Digraph, trail: &[NodeId], conditioning_set: &[NodeId]) -> bool {
    let is_ancestor = graph.mark_ancestors(conditioning_set);
    trail.windows(3).all(|triple| {
        let is_collider = [triple[0], triple[2]].iter().all(|&id| {
            graph.get_edges().contains(&Edge {
                cause: id,
                effect: triple[1],
            })
        });
        if is_collider {
            is_ancestor[triple[1]]
        } else {
            !conditioning_set.contains(&triple[1])
        }
    })
}

#[test]
fn matches_brute_force_d_separation() {
    for graph in generate_random_graphs().take(15) {
        for (x, y) in iter_node_pairs() {
            let all_trails = enumerate_trails(&graph, vec![x], y);
            for conditioning_set in enumerate_subsets(&Vec::from_iter(
                (0..NODE_COUNT).filter(|&id| id != x && id != y),
            )) {
                match graph.find_open_trail(x, y, &conditioning_set) {
                    None => assert!(!all_trails.iter().any(|trail| is_trail_open(
                        &graph,
                        trail,
                        &conditioning_set
                    ))),
                    Some(steps) => {
                        let trail: Vec<NodeId> = steps.iter().map(|step| step.node).collect();
                        assert!(
                            all_trails.contains(&trail)
                                && is_trail_open(&graph, &trail, &conditioning_set),
                            "{graph:?} {trail:?} {conditioning_set:?}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn matches_brute_force_adjustment_sets() {
    let mut multiple_set_count = 0;
    for (graph, latent) in generate_random_graphs().zip((0..2 * NODE_COUNT).cycle()) {
        for (x, y) in iter_node_pairs() {
            let mut back_door_trails = enumerate_trails(&graph, vec![x], y);
            back_door_trails.retain(|trail| {
                graph.get_edges().contains(&Edge {
                    cause: trail[1],
                    effect: x,
                })
            });
            let is_descendant = graph.mark_descendants(&[x]);
            let mut valid = enumerate_subsets(&Vec::from_iter(
                (0..NODE_COUNT).filter(|&id| id != y && id != latent && !is_descendant[id]),
            ));
            valid.retain(|set| {
                !back_door_trails
                    .iter()
                    .any(|trail| is_trail_open(&graph, trail, set))
            });
            let has_smaller = |set: &Vec<NodeId>| {
                valid
                    .iter()
                    .any(|other| other != set && other.iter().all(|id| set.contains(id)))
            };
            let mut expected: Vec<_> = valid
                .iter()
                .filter(|set| !has_smaller(set))
                .cloned()
                .collect();
            let mut actual: Vec<_> = graph
                .iter_adjustment_sets(x, y, |id| id != latent)
                .collect();
            expected.sort();
            actual.sort();
            assert_eq!(actual, expected, "{x} to {y} in {graph:?}");
            multiple_set_count += usize::from(actual.len() > 1);
        }
    }
    assert!(multiple_set_count > 20);
}

#[test]
fn matches_brute_force_strongest_paths() {
    let mut rng = SplitMix64::seed_from_u64(5);
    for graph in generate_random_graphs() {
        let strengths: Vec<f64> = graph
            .get_edges()
            .iter()
            .map(|_| (1 + rng.next_u64() % 999) as f64 / 1000.0)
            .collect();
        let get_strength = |pair: &[NodeId]| {
            Some(
                strengths[graph.get_edges().iter().position(|&edge| {
                    edge == Edge {
                        cause: pair[0],
                        effect: pair[1],
                    }
                })?],
            )
        };
        let all_trails = enumerate_trails(&graph, vec![0], NODE_COUNT - 1);
        let mut expected: Vec<f64> = all_trails
            .iter()
            .filter_map(|trail| trail.windows(2).map(get_strength).product())
            .collect();
        expected.sort_by(|a, b| b.total_cmp(a));
        expected.truncate(3);
        let actual = graph.find_strongest_paths(0, NODE_COUNT - 1, &strengths, 3);
        let actual: Vec<f64> = actual
            .iter()
            .map(|path| path.iter().map(|&edge| strengths[edge]).product())
            .collect();
        assert_eq!(actual, expected);
    }
}

#[test]
fn avoids_exponential_path_enumeration() {
    let segments: String = (0..100)
        .map(|i| format!("n{i} -> a{i} -> n{0}; n{i} -> b{i} -> n{0};", i + 1))
        .collect();
    let model = parse_model("g.dot", &format!("digraph {{ {segments} }}"));
    let summary = model.summarize_paths(
        model.resolve_variable("n0").unwrap(),
        model.resolve_variable("n100").unwrap(),
        5,
    );
    assert!(
        summary.is_truncated
            && summary.paths.len() == 5
            && summary.paths.iter().all(|path| path.links.len() == 200)
    );
}

#[test]
fn multiplies_signs_and_detects_conflicts() {
    let model = parse_model(
        "g.dot",
        "digraph { a -> b [kind=inhibits, lag=\"6M\", confidence=0.5]; b -> c [kind=prevents, lag=\"1Y\", confidence=0.8]; c -> d [kind=promotes]; a -> d [kind=inhibits] }",
    );
    let summary = model.summarize_paths(0, 2, 5);
    assert_eq!(
        (
            summary.get_common_sign(),
            summary.paths[0].lag,
            summary.paths[0].confidence
        ),
        (Some(LinkSign::Plus), 1.5, Some(0.4))
    );
    assert!(model.summarize_paths(0, 3, 1).has_conflicting_signs());
    assert!(model.summarize_paths(3, 0, 5).paths.is_empty());
}

#[test]
fn keeps_step_count_lag_with_label_or_reason() {
    for (attributes, expected) in [
        ("lag=3", "Lag 3."),
        ("lag=3, label=Shipping", "Lag 3. Shipping"),
        (
            "lag=3, label=Shipping, reason=Contracts",
            "Lag 3. Contracts",
        ),
        ("lag=3, reason=none", "Lag 3."),
        ("lag=\"3M\", reason=Contracts", "Contracts"),
    ] {
        let model = parse_model("g.dot", &format!("digraph {{ a -> b [{attributes}] }}"));
        assert_eq!(model.links[0].terms[0].reason.as_deref(), Some(expected));
    }
}

#[test]
fn parses_same_edges_from_all_formats() {
    for (file, text) in [
        (
            "g.ttl",
            ":wet acps:promotes :rain . :hose acps:isDirectCauseOf :wet . :slip acps:hasDirectCause :wet .",
        ),
        (
            "g.dot",
            "/* c */ strict digraph \"G\" { node [shape=box]; {rain hose} -> \"wet\" -> slip // end\n}",
        ),
        (
            "g.txt",
            "dag {\nbb=\"0,0,1,1\"\nrain [exposure,pos=\"1,2\"]\nwet <- rain\nhose -> wet -> slip\n}",
        ),
        (
            "g.gml",
            "graph [ directed 1 node [ id 0 label \"rain\" ] node [ id 1 label \"hose\" ] node [ id 2 label \"wet\" ] node [ id 3 label \"slip\" ] edge [ source 0 target 2 ] edge [ source 1 target 2 ] edge [ source 2 target 3 ] ]",
        ),
        (
            "g.bif",
            "network n { }\nvariable rain { type discrete [ 2 ] { y, n }; }\nvariable hose { }\nvariable wet { }\nvariable slip { }\nprobability ( rain ) { table 0.1, 0.9; }\nprobability ( wet | rain, hose ) { (y, y) 1, 0; }\nprobability ( slip | wet ) { }",
        ),
    ] {
        assert_eq!(
            format_edges(&parse_model(file, text)),
            ["hose>wet", "rain>wet", "wet>slip"],
            "{file}"
        );
    }
}

#[test]
fn treats_bidirected_edge_as_latent_confounder() {
    let model = parse_model("g.txt", "dag { x -> y  x <-> y }");
    assert_eq!(format_edges(&model), ["U_x_y>x", "U_x_y>y", "x>y"]);
    assert_eq!(
        model
            .get_graph()
            .iter_adjustment_sets(1, 2, |id| !model.is_latent(id))
            .count(),
        0
    );
}

#[test]
fn reports_error_location_and_cause() {
    for (file, text, expected) in [
        ("g.dot", "digraph {\n a -> ;\n}", "g.dot:2:7"),
        ("g.dot", "graph { a -- b }", "has no direction"),
        ("g.dot", "digraph { a -> b -> c -> a }", "a → b → c → a"),
        (
            "g.gml",
            "graph [ directed 1\n edge [ source 0 target 1 ] ]",
            "g.gml:2",
        ),
        (
            "g.ttl",
            ":a acps:promotes :b .\n:b acps:promotes , .",
            "g.ttl:2:18",
        ),
        (
            "g.ttl",
            "<< :a acps:promotes :b >> acps:hasConfidenceScore 1.2 .",
            "from 0 to 1",
        ),
        ("g.dot", &format!("digraph {}", "{".repeat(10_000)), "limit"),
    ] {
        let message = get_parse_error(file, text);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn round_trips_special_characters_in_names() {
    let document = formats::parse_document("g.dot", r#"digraph { "a \"b\" > c" -> "日経/225" [kind=inhibits, confidence=0.5, source="x\"; y"] }"#).unwrap();
    let original = document.build_model().unwrap();
    for reparsed in [
        parse_model("g.ttl", &document.to_turtle()),
        parse_model("g.dot", &original.to_dot()),
    ] {
        assert_eq!(format_edges(&reparsed), ["a \"b\" > c>日経/225"]);
        assert_eq!(reparsed.links, original.links);
    }
}

#[test]
fn merges_unicode_equivalent_names() {
    let model = parse_model(
        "g.dot",
        "digraph { Café -> b; Cafe\u{301} -> c; Cafe\u{301} <-> b }",
    );
    assert_eq!(
        model.get_names(&Vec::from_iter(0..model.variables.len())),
        ["Café", "U_Café_b", "b", "c"]
    );
}

#[test]
fn ranks_substrings_before_subsequences() {
    let model = parse_model(
        "g.dot",
        "digraph { Credit_Spread -> Corporate_Default_Spiral -> Spread }",
    );
    let search_names = |query| model.get_names(&model.search_variables(query));
    assert_eq!(search_names("spread"), ["Spread", "Credit_Spread"]);
    assert_eq!(
        search_names("cdsp"),
        ["Credit_Spread", "Corporate_Default_Spiral"]
    );
}

#[test]
fn skips_test_for_high_cardinality_column() {
    use independence::{SampleColumn, test_independence};
    let numbers = SampleColumn::Numeric((0..1300).map(|row| Some(f64::from(row % 7))).collect());
    let build_categories = |category_count: usize| {
        SampleColumn::Categorical((0..1300).map(|row| Some(row % category_count)).collect())
    };
    assert!(
        test_independence(&numbers, &build_categories(7), &[])
            .unwrap()
            .p
            < 1e-6
    );
    assert_eq!(
        test_independence(&numbers, &build_categories(600), &[]),
        None
    );
}
