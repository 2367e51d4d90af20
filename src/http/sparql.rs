//! The query operation of the SPARQL 1.1 Protocol, over every model. There is no update.

use std::{borrow::Cow, sync::Arc};

use adam_app::{
    commands::{
        Command, CommandResult,
        kg::{
            KgAction, KgArgs, KgOutput,
            query::{QueryArgs, QueryOutput},
        },
    },
    engine::Engine,
    options::{SparqlProtocolOptions, SparqlResultFormat},
};
use adam_core::diagnostic::{Diagnostic, quote_text};
use axum::{
    body::Bytes,
    extract::{State, rejection::BytesRejection},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use mediatype::{MediaType, ReadParams, names};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::json;

use super::{
    ApiError,
    auth::ServerState,
    execute_command,
    extractors::{CallerEngine, QueryParams},
    negotiation::AcceptHeader,
    openapi::{ErrorResponse, OperationBuilder},
};

const FORM_MEDIA_TYPE: &str = "application/x-www-form-urlencoded";
const QUERY_MEDIA_TYPE: &str = "application/sparql-query";
const JSON_RESULTS_MEDIA_TYPE: &str = "application/sparql-results+json";

/// A representation of a query's result.
#[derive(Clone, Copy)]
struct Representation {
    content_type: &'static str,
    format: SparqlResultFormat,
}

/// For SELECT and ASK. The first is the default.
const RESULT_OFFERS: [Representation; 6] = [
    Representation::new(JSON_RESULTS_MEDIA_TYPE, SparqlResultFormat::Json),
    Representation::new("application/sparql-results+xml", SparqlResultFormat::Xml),
    Representation::new("text/csv; charset=utf-8", SparqlResultFormat::Csv),
    Representation::new(
        "text/tab-separated-values; charset=utf-8",
        SparqlResultFormat::Tsv,
    ),
    Representation::new("application/json", SparqlResultFormat::Json),
    Representation::new("application/xml", SparqlResultFormat::Xml),
];

/// For CONSTRUCT and DESCRIBE. The first is the default.
const GRAPH_OFFERS: [Representation; 6] = [
    Representation::new("text/turtle; charset=utf-8", SparqlResultFormat::Turtle),
    Representation::new("application/n-triples", SparqlResultFormat::Ntriples),
    Representation::new("application/rdf+xml", SparqlResultFormat::Xml),
    Representation::new("application/ld+json", SparqlResultFormat::Json),
    Representation::new("application/json", SparqlResultFormat::Json),
    Representation::new("application/xml", SparqlResultFormat::Xml),
];

impl Representation {
    const fn new(content_type: &'static str, format: SparqlResultFormat) -> Self {
        Self {
            content_type,
            format,
        }
    }

    fn select_preferred(accept: &AcceptHeader, offers: &[Self]) -> Option<Self> {
        let index = accept.select_offer(offers.iter().map(|offer| offer.content_type))?;
        offers.get(index).copied()
    }
}

/// The names and values of a query string or a form, in which a name may be repeated.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct SparqlParameters(Vec<(String, String)>);

impl SparqlParameters {
    /// HTML forms submit their blank fields, so an empty value counts as absent.
    fn get_values(&self, name: &str) -> Vec<String> {
        let pairs = self.0.iter();
        pairs
            .filter(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.clone())
            .collect()
    }

    fn get_query(&self) -> Result<String, Diagnostic> {
        if !self.get_values("update").is_empty() {
            return Err(Diagnostic::new("the `update` parameter is not supported")
                .with_hint("This endpoint is read-only. Send `query`."));
        }
        let [query] = <[String; 1]>::try_from(self.get_values("query")).map_err(|queries| {
            Diagnostic::new(format!("expected 1 query, found {}", queries.len()))
                .with_hint("Send one `query` parameter, or an application/sparql-query body.")
        })?;
        Ok(query)
    }

    fn add_body(&mut self, headers: &HeaderMap, body: &[u8]) -> Result<(), ApiError> {
        let content_type = headers
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let is_utf8 = |media_type: &MediaType| {
            let charset = media_type.get_param(names::CHARSET);
            charset.is_none_or(|charset| charset.unquoted_str().eq_ignore_ascii_case("utf-8"))
        };
        let essence = MediaType::parse(content_type)
            .ok()
            .filter(is_utf8)
            .map(|media_type| media_type.essence().to_string().to_lowercase());
        match essence.as_deref() {
            Some(QUERY_MEDIA_TYPE) => {
                let query = str::from_utf8(body)
                    .map_err(|error| Diagnostic::new(format!("the body is not UTF-8: {error}")))?;
                self.0.push(("query".to_owned(), query.to_owned()));
            }
            Some(FORM_MEDIA_TYPE) => {
                let form: Self = serde_urlencoded::from_bytes(body)
                    .map_err(|error| Diagnostic::new(format!("the form is malformed: {error}")))?;
                self.0.extend(form.0);
            }
            _ => {
                let message = format!("Content-Type {} is not supported", quote_text(content_type));
                return Err(ApiError::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    Diagnostic::new(message).with_hint(
                        "Send application/sparql-query, or a form with `query`, in UTF-8.",
                    ),
                ));
            }
        }
        Ok(())
    }
}

/// Describes the dataset parameters, which GET and POST both accept in the query string.
impl JsonSchema for SparqlParameters {
    fn schema_name() -> Cow<'static, str> {
        "SparqlDataset".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        build_dataset_schema()
    }
}

fn build_dataset_schema() -> Schema {
    json_schema!({
        "type": "object",
        "properties": {
            "default-graph-uri": {
                "description": "Graphs to merge into the default graph. This or named-graph-uri \
                                replaces the query's FROM and FROM NAMED.",
                "type": "array",
                "items": { "type": "string", "format": "iri" },
                "examples": [["https://adam.system/models/builtin"]],
            },
            "named-graph-uri": {
                "description": "The graphs that GRAPH can match.",
                "type": "array",
                "items": { "type": "string", "format": "iri" },
            },
        },
    })
}

pub fn describe_get(operation: &mut OperationBuilder) {
    let schema = json!({ "type": "string", "examples": ["SELECT * { ?s ?p ?o } LIMIT 1"] });
    operation.add_parameter("query", "query", true, schema);
    describe_results(operation);
}

pub fn describe_post(operation: &mut OperationBuilder) {
    let form = json_schema!({
        "allOf": [build_dataset_schema()],
        "type": "object",
        "required": ["query"],
        "properties": { "query": { "type": "string" } },
    });
    operation.add_request_content(FORM_MEDIA_TYPE, form);
    operation.add_request_content(QUERY_MEDIA_TYPE, json_schema!({ "type": "string" }));
    operation.add_error(ErrorResponse::UNSUPPORTED_MEDIA_TYPE);
    describe_results(operation);
}

fn describe_results(operation: &mut OperationBuilder) {
    for Representation { content_type, .. } in RESULT_OFFERS.into_iter().chain(GRAPH_OFFERS) {
        let media_type = content_type
            .split_once(';')
            .map_or(content_type, |(essence, _)| essence);
        let schema = (media_type == JSON_RESULTS_MEDIA_TYPE)
            .then(|| json_schema!({ "type": "object", "required": ["head"] }));
        operation.add_response_content(media_type, schema);
    }
    operation.add_error(ErrorResponse::NOT_ACCEPTABLE);
    operation.add_error(ErrorResponse::QUERY_FAILED);
}

pub async fn handle_get(
    engine: CallerEngine,
    State(state): State<Arc<ServerState>>,
    headers: HeaderMap,
    QueryParams(parameters): QueryParams<SparqlParameters>,
) -> Result<Response, ApiError> {
    execute_query(&engine, &state, &headers, &parameters).await
}

pub async fn handle_post(
    engine: CallerEngine,
    State(state): State<Arc<ServerState>>,
    headers: HeaderMap,
    QueryParams(mut parameters): QueryParams<SparqlParameters>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, ApiError> {
    parameters.add_body(&headers, &body?)?;
    execute_query(&engine, &state, &headers, &parameters).await
}

/// Only the sandbox parses a query, so a format is negotiated for each form that it may have.
async fn execute_query(
    engine: &Engine,
    state: &ServerState,
    headers: &HeaderMap,
    parameters: &SparqlParameters,
) -> Result<Response, ApiError> {
    let accept = AcceptHeader::parse(headers);
    let result_offer = Representation::select_preferred(&accept, &RESULT_OFFERS);
    let graph_offer = Representation::select_preferred(&accept, &GRAPH_OFFERS);
    let query = QueryArgs {
        sparql: Some(parameters.get_query()?),
        protocol: Some(SparqlProtocolOptions {
            default_graph_uris: parameters.get_values("default-graph-uri"),
            named_graph_uris: parameters.get_values("named-graph-uri"),
            result_format: result_offer.map(|offer| offer.format),
            graph_format: graph_offer.map(|offer| offer.format),
        }),
        ..QueryArgs::default()
    };
    let command = Command::from(KgArgs {
        action: KgAction::Query(query),
        model: None,
    });
    let _permit = state.job_slots.acquire().await;
    let CommandResult::Kg(output) = execute_command(engine, command).await?.result else {
        unreachable!("a command returns its own output type");
    };
    let KgOutput::Query(QueryOutput::Protocol(result)) = *output else {
        unreachable!("a query with protocol options returns a protocol response");
    };
    let offer = if result.is_graph {
        graph_offer
    } else {
        result_offer
    };
    let offer = offer.expect("the sandbox rejects a query whose form has no format");
    let response_headers = [
        (header::CONTENT_TYPE, offer.content_type),
        (header::VARY, "Accept"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((response_headers, result.text).into_response())
}
