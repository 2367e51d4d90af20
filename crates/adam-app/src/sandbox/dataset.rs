//! The RDF dataset that a query's `FROM` clauses, or a protocol request's parameters, describe.

use adam_core::diagnostic::{Diagnostic, quote_text};
use oxigraph::model::{Dataset, GraphNameRef, NamedNode, TripleRef};
use spargebra::{Query, algebra::QueryDataset};

use crate::options::SparqlProtocolOptions;

/// Returns the query's `FROM` and `FROM NAMED` clauses.
pub fn get_description_mut(query: &mut Query) -> &mut Option<QueryDataset> {
    let (Query::Select { dataset, .. }
    | Query::Ask { dataset, .. }
    | Query::Construct { dataset, .. }
    | Query::Describe { dataset, .. }) = query;
    dataset
}

/// Returns `None` if the request has neither `default-graph-uri` nor `named-graph-uri`.
pub fn parse_description(
    options: &SparqlProtocolOptions,
) -> Result<Option<QueryDataset>, Diagnostic> {
    let default = parse_iris("default-graph-uri", &options.default_graph_uris)?;
    let named = parse_iris("named-graph-uri", &options.named_graph_uris)?;
    let is_specified = !default.is_empty() || !named.is_empty();
    Ok(is_specified.then_some(QueryDataset {
        default,
        named: Some(named),
    }))
}

fn parse_iris(parameter: &str, values: &[String]) -> Result<Vec<NamedNode>, Diagnostic> {
    let parse_iri = |value: &String| {
        NamedNode::new(value).map_err(|cause| {
            let value = quote_text(value);
            Diagnostic::new(format!(
                "{parameter} {value} is not an absolute IRI: {cause}"
            ))
            .with_hint("A model's graph is https://adam.system/models/NAME.")
        })
    };
    values.iter().map(parse_iri).collect()
}

/// Copies the described graphs out of `source`. The default graph is the merge of its members, so a
/// triple that is in several occurs once; the query engine would match it once for each.
pub fn select_graphs(source: &Dataset, description: &QueryDataset) -> Dataset {
    let default_quads = description
        .default
        .iter()
        .flat_map(|name| source.quads_for_graph_name(name))
        .map(|quad| TripleRef::from(quad).in_graph(GraphNameRef::DefaultGraph));
    let named_quads = description
        .named
        .iter()
        .flatten()
        .flat_map(|name| source.quads_for_graph_name(name));
    default_quads.chain(named_quads).collect()
}
