//! The arguments of `kg`.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a SPARQL 1.1 Protocol request specifies besides its query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SparqlProtocolOptions {
    /// Either list, unless both are empty, replaces the query's `FROM` and `FROM NAMED` clauses.
    pub default_graph_uris: Vec<String>,
    pub named_graph_uris: Vec<String>,
    /// The negotiated format for SELECT and ASK, if the client accepts any.
    pub result_format: Option<SparqlResultFormat>,
    /// The negotiated format for CONSTRUCT and DESCRIBE, if the client accepts any.
    pub graph_format: Option<SparqlResultFormat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SparqlResultFormat {
    /// SPARQL results JSON, or JSON-LD for a graph
    Json,
    /// SPARQL results XML, or RDF/XML for a graph
    Xml,
    Csv,
    Tsv,
    Turtle,
    Ntriples,
}
