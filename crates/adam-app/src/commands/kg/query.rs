//! `kg query`: evaluates a SPARQL query in the sandbox.

use adam_core::{error::Error, limits};
use adam_import::files::{expand_home, read_text};
use adam_model::causal::compact_iri;
use adam_render::{Block, Table, format::format_count};
use adam_storage::workspace::{ResourceKind, Workspace};
use clap::{Args, ValueHint};
use oxigraph::model::NamedNode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    context::CommandContext,
    engine::Engine,
    options::{InputFile, SparqlProtocolOptions, SparqlResultFormat},
    sandbox::{SparqlQuery, SparqlResponse, query::run_query},
    services::{causal_models::parse_model_document, model_versions::load_model_source},
};

/// Maximum number of solutions in the table; a heuristic.
const MAX_DISPLAYED_ROWS: usize = 200;

/// Default `--timeout`. A heuristic: long enough for interactive queries, and stops a runaway join.
const DEFAULT_TIMEOUT_SECONDS: u64 = 10;

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct QueryArgs {
    /// SELECT, ASK, CONSTRUCT or DESCRIBE; the usual prefixes are declared
    #[arg(value_name = "SPARQL", required_unless_present = "file")]
    pub sparql: Option<String>,
    /// Read the query from a file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "sparql")]
    pub file: Option<InputFile>,
    /// Give ?NAME a value: an :iri, an <iri>, a number or text; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    #[serde(default)]
    pub bind: Vec<String>,
    /// A W3C format [default: a table, or Turtle for a graph]
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub format: Option<SparqlResultFormat>,
    /// Exclude inferred triples
    #[arg(long)]
    #[serde(default)]
    pub stated: bool,
    /// The time limit [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Set only by the HTTP endpoint, which then receives [`QueryOutput::Protocol`].
    #[arg(skip)]
    #[serde(skip)]
    pub protocol: Option<SparqlProtocolOptions>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum QueryOutput {
    /// The SPARQL Results JSON of a SELECT or ASK query without `--format`.
    Solutions(Value),
    Json(JsonResult),
    /// A result in any format other than JSON.
    Text {
        text: String,
        #[serde(skip)]
        has_explicit_format: bool,
    },
    /// The response to a SPARQL 1.1 Protocol request.
    #[schemars(skip)]
    Protocol(SparqlResponse),
}

/// A result that was requested as JSON.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct JsonResult {
    pub document: Value,
    /// The document as the sandbox serialized it.
    #[serde(skip)]
    text: String,
}

pub(super) fn execute(
    context: &CommandContext,
    model_name: Option<&InputFile>,
    args: QueryArgs,
) -> Result<QueryOutput, Error> {
    let engine = &context.engine;
    let text = match args.file {
        Some(file) => read_text(&expand_home(&file.0), limits::QUERY_BYTES)?,
        None => args.sparql.unwrap_or_default(),
    };
    let timeout_seconds = args.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS).max(1);
    limits::QUERY_BYTES.check_amount(text.len() as u64)?;
    limits::QUERY_SECONDS.check_amount(timeout_seconds)?;
    let model_names = match model_name {
        Some(name) => vec![name.clone()],
        None => list_default_models(&engine.workspace),
    };
    let mut models = Vec::new();
    for name in model_names {
        let turtle = load_turtle(engine, &name)?;
        models.push((name.0, turtle));
    }
    let query = SparqlQuery {
        text,
        bindings: args.bind,
        models,
        uses_inference: !args.stated,
        format: args.format,
        protocol: args.protocol,
    };
    let progress = context.start_stage("Querying".to_owned());
    let response = run_query(&engine.program, &query, timeout_seconds, &progress)?;
    if query.protocol.is_some() {
        return Ok(QueryOutput::Protocol(response));
    }
    let SparqlResponse { is_graph, text } = response;
    let has_explicit_format = args.format.is_some();
    Ok(match serde_json::from_str(&text) {
        Ok(results) if !has_explicit_format && !is_graph => QueryOutput::Solutions(results),
        Ok(document) => QueryOutput::Json(JsonResult { document, text }),
        Err(_) => QueryOutput::Text {
            text,
            has_explicit_format,
        },
    })
}

pub(super) fn render(output: &QueryOutput) -> Vec<Block> {
    match output {
        QueryOutput::Solutions(results) => render_solutions(results),
        QueryOutput::Text {
            text,
            has_explicit_format: false,
        } if text.is_empty() => vec![Block::new_dim_text("No statements.")],
        QueryOutput::Text { text, .. } | QueryOutput::Json(JsonResult { text, .. }) => {
            vec![Block::Verbatim(text.clone())]
        }
        QueryOutput::Protocol(_) => Vec::new(),
    }
}

/// Lists every model except `structure`, whose priors would be indistinguishable from the built-in
/// world's weights.
fn list_default_models(workspace: &Workspace) -> Vec<InputFile> {
    workspace
        .list_resource_names(ResourceKind::Worlds)
        .into_iter()
        .filter(|name| name != "structure")
        .map(InputFile)
        .collect()
}

fn load_turtle(engine: &Engine, model_name: &InputFile) -> Result<String, Error> {
    let source = load_model_source(engine, Some(model_name))?;
    if source.directory.is_none() || source.name.ends_with(".ttl") {
        return Ok(source.text);
    }
    Ok(parse_model_document(&source)?.to_turtle())
}

/// Renders a SPARQL Results JSON document.
fn render_solutions(results: &Value) -> Vec<Block> {
    let (Some(column_names), Some(rows)) = (
        results["head"]["vars"].as_array(),
        results["results"]["bindings"].as_array(),
    ) else {
        return vec![Block::new_text(if results["boolean"] == true {
            "Yes."
        } else {
            "No."
        })];
    };
    let column_names: Vec<&str> = column_names.iter().filter_map(Value::as_str).collect();
    let cells = rows.iter().take(MAX_DISPLAYED_ROWS).map(|row| {
        column_names
            .iter()
            .map(|&column_name| format_term(&row[column_name]))
            .collect::<Vec<_>>()
    });
    let table = (!column_names.is_empty() && !rows.is_empty())
        .then(|| Block::Table(Table::new(column_names.clone()).with_rows(cells)));
    let truncation_note = if rows.len() > MAX_DISPLAYED_ROWS {
        format!(", of which these are the first {MAX_DISPLAYED_ROWS}; --format csv gives all")
    } else {
        String::new()
    };
    table
        .into_iter()
        .chain([Block::new_dim_text(format!(
            "{}{truncation_note}.",
            format_count(rows.len() as u64, "row")
        ))])
        .collect()
}

fn format_term(term: &Value) -> String {
    let text = term["value"].as_str().unwrap_or_default();
    match term["type"].as_str() {
        Some("uri") => compact_iri(&NamedNode::new_unchecked(text)),
        Some("bnode") => format!("_:{text}"),
        Some("triple") => format!(
            "<<( {} )>>",
            ["subject", "predicate", "object"]
                .map(|part| format_term(&term["value"][part]))
                .join(" ")
        ),
        _ => text.to_owned(),
    }
}
