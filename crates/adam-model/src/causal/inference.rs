//! Models as one dataset to query, with the statements that the ontology implies.
//!
//! Each model is a named graph, and what is inferred from it is another. The default graph is their
//! union.

use std::collections::HashSet;

use adam_core::diagnostic::Diagnostic;
use oxigraph::model::{Dataset, GraphName, NamedNode, NamedOrBlankNode, Term, Triple};

use super::{ModelDocument, build_variable_iri, expand_iri};
use crate::world::rdf::DATA_NAMESPACE;

const ONTOLOGY: &str = concat!(
    include_str!("../../ontology/acps.ttl"),
    include_str!("../../ontology/wsm.ttl")
);
const GRAPH_NAMESPACE: &str = "https://adam.system/models/";

/// Builds the dataset from `(name, Turtle)` pairs.
pub fn build_dataset(
    models: &[(String, String)],
    include_inferred: bool,
) -> Result<Dataset, Diagnostic> {
    let ontology = ModelDocument::parse("acps.ttl", ONTOLOGY)?.collect_triples();
    let mut dataset = Dataset::new();
    let mut add_graph = |name: &str, triples: &[Triple]| {
        let graph = GraphName::from(NamedNode::new_unchecked(format!("{GRAPH_NAMESPACE}{name}")));
        for triple in triples {
            dataset.insert(triple.as_ref().in_graph(&graph));
            dataset.insert(triple.as_ref().in_graph(&GraphName::DefaultGraph));
        }
    };
    add_graph("ontology", &ontology);
    for (name, text) in models {
        let mut document = ModelDocument::parse(name, text)?;
        document.declare_model(name);
        let name = build_variable_iri(name).as_str()[DATA_NAMESPACE.len()..].to_owned();
        let asserted = document.collect_triples();
        add_graph(&name, &asserted);
        if include_inferred {
            add_graph(
                &format!("{name}/inferred"),
                &infer_triples(&asserted, &ontology),
            );
        }
    }
    Ok(dataset)
}

/// Returns the triples that `rdfs:subPropertyOf` and `owl:inverseOf` entail from `asserted`.
fn infer_triples(asserted: &[Triple], ontology: &[Triple]) -> Vec<Triple> {
    // Each rule is `(predicate, implied predicate, is_inverse)`.
    let mut rules: Vec<(&NamedNode, &NamedNode, bool)> = Vec::new();
    for Triple {
        subject,
        predicate,
        object,
    } in ontology
    {
        match (subject, object) {
            (NamedOrBlankNode::NamedNode(property), Term::NamedNode(related))
                if *predicate == expand_iri("rdfs:subPropertyOf") =>
            {
                rules.push((property, related, false))
            }
            (NamedOrBlankNode::NamedNode(property), Term::NamedNode(related))
                if *predicate == expand_iri("owl:inverseOf") =>
            {
                rules.extend([(property, related, true), (related, property, true)])
            }
            _ => {}
        }
    }
    let mut triples: Vec<Triple> = asserted
        .iter()
        .filter(|triple| rules.iter().any(|rule| *rule.0 == triple.predicate))
        .cloned()
        .collect();
    let mut seen: HashSet<Triple> = triples.iter().cloned().collect();
    let asserted_count = triples.len();
    let mut cursor = 0;
    while let Some(Triple {
        subject,
        predicate,
        object,
    }) = triples.get(cursor).cloned()
    {
        cursor += 1;
        for &(_, implied, is_inverse) in rules.iter().filter(|rule| *rule.0 == predicate) {
            let triple = match &object {
                Term::NamedNode(object) if is_inverse => {
                    Triple::new(object.clone(), implied.clone(), subject.clone())
                }
                _ if is_inverse => continue,
                _ => Triple::new(subject.clone(), implied.clone(), object.clone()),
            };
            triples.extend(seen.insert(triple.clone()).then_some(triple));
        }
    }
    triples.split_off(asserted_count)
}
