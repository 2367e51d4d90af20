//! A user's SPARQL query, and its result in one of the W3C's formats.

use std::{borrow::Cow, collections::HashSet};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits,
};
use adam_model::{
    causal::{build_variable_iri, expand_iri, inference::build_dataset},
    world::rdf::PREFIXES,
};
use adam_render::sheet::escape_formula;
use oxigraph::{
    io::{RdfFormat, RdfSerializer},
    model::{Literal, NamedNode, Term, Variable},
    sparql::{
        QueryResults, SparqlEvaluator,
        results::{QueryResultsFormat, QueryResultsSerializer},
    },
};
use serde::{Deserialize, Serialize};
use spargebra::{Query as Algebra, SparqlParser, algebra::GraphPattern, term::GroundTerm};

use super::dataset::{get_description_mut, parse_description, select_graphs};
use crate::options::{SparqlProtocolOptions, SparqlResultFormat};

/// A value for a query's variable.
struct VariableBinding {
    variable: Variable,
    value: GroundTerm,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SparqlQuery {
    pub text: String,
    /// Each is `NAME=VALUE`.
    pub bindings: Vec<String>,
    /// Each model's name and Turtle.
    pub models: Vec<(String, String)>,
    #[serde(rename = "infers")]
    pub uses_inference: bool,
    /// If `None`, SPARQL results JSON or Turtle.
    pub format: Option<SparqlResultFormat>,
    pub protocol: Option<SparqlProtocolOptions>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SparqlResponse {
    pub is_graph: bool,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SparqlError {
    /// The query or its dataset description is malformed.
    Invalid(Diagnostic),
    /// The client accepts no format of the query's form.
    NotAcceptable(Diagnostic),
    /// The query is valid, and its evaluation failed or exceeded a limit.
    Evaluation(Diagnostic),
}

impl SparqlQuery {
    /// Evaluates the query. This may not terminate, so callers run it in a process that they can
    /// kill.
    pub fn evaluate_query(&self) -> Result<SparqlResponse, SparqlError> {
        let algebra = self.parse_algebra().map_err(SparqlError::Invalid)?;
        let is_graph = matches!(
            algebra,
            Algebra::Construct { .. } | Algebra::Describe { .. }
        );
        let format = self
            .select_format(is_graph)
            .map_err(SparqlError::NotAcceptable)?;
        let text = self
            .execute_algebra(algebra, format)
            .map_err(SparqlError::Evaluation)?;
        Ok(SparqlResponse { is_graph, text })
    }

    /// Parses the text, and applies the bindings and the protocol's dataset description to it.
    fn parse_algebra(&self) -> Result<Algebra, Diagnostic> {
        let parser = PREFIXES
            .into_iter()
            .try_fold(SparqlParser::new(), |parser, (name, iri)| {
                parser.with_prefix(name, iri)
            });
        let mut algebra = parser
            .map_err(describe_failure)?
            .parse_query(&blank_empty_prefixes(&self.text))
            .map_err(|cause| describe_syntax_error(&cause.to_string()))?;
        let (Algebra::Select { pattern, .. }
        | Algebra::Ask { pattern, .. }
        | Algebra::Construct { pattern, .. }
        | Algebra::Describe { pattern, .. }) = &mut algebra;
        for binding in &self.bindings {
            let VariableBinding { variable, value } = parse_binding(binding)?;
            bind_variable(pattern, variable, value, true);
        }
        if let Some(options) = &self.protocol
            && let Some(description) = parse_description(options)?
        {
            *get_description_mut(&mut algebra) = Some(description);
        }
        Ok(algebra)
    }

    fn select_format(&self, is_graph: bool) -> Result<Option<SparqlResultFormat>, Diagnostic> {
        let Some(options) = &self.protocol else {
            return Ok(self.format);
        };
        let format = if is_graph {
            options.graph_format.ok_or(
                "CONSTRUCT and DESCRIBE return text/turtle, application/n-triples, \
                 application/rdf+xml or application/ld+json.",
            )
        } else {
            options.result_format.ok_or(
                "SELECT and ASK return application/sparql-results+json, \
                 application/sparql-results+xml, text/csv or text/tab-separated-values.",
            )
        };
        format.map(Some).map_err(|hint| {
            Diagnostic::new("the Accept header allows no media type of this query's form")
                .with_hint(hint)
        })
    }

    fn execute_algebra(
        &self,
        mut algebra: Algebra,
        format: Option<SparqlResultFormat>,
    ) -> Result<String, Diagnostic> {
        let mut dataset = build_dataset(&self.models, self.uses_inference)?;
        if let Some(description) = get_description_mut(&mut algebra).take() {
            dataset = select_graphs(&dataset, &description);
        }
        let results = SparqlEvaluator::new()
            .for_query(algebra)
            .on_queryable_dataset(&dataset)
            .execute()
            .map_err(describe_failure)?;
        let mut bytes = BoundedBuffer(Vec::new());
        let outcome = write_results(results, format, &mut bytes);
        if bytes.0.len() as u64 > limits::QUERY_RESULT_BYTES.max {
            return Err(limits::QUERY_RESULT_BYTES.build_exceeded_error());
        }
        outcome.map_err(describe_failure)?;
        let text = String::from_utf8_lossy(&bytes.0);
        Ok(match format {
            Some(SparqlResultFormat::Tsv) => text
                .split_inclusive(['\t', '\n'])
                .map(escape_tsv_cell)
                .collect(),
            _ => text.into_owned(),
        })
    }
}

fn describe_failure(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("the query failed: {cause}"))
}

/// Replaces each declaration of a standard prefix that has no IRI with spaces, which preserves
/// column numbers. Text copied from a web page often loses the `<…>` of `PREFIX acps: <…>` as if it
/// were an HTML tag, and the standard prefixes are predeclared.
fn blank_empty_prefixes(query: &str) -> String {
    let mut text = String::new();
    let mut rest = query;
    loop {
        let Some(after) = rest.trim_start().strip_prefix("PREFIX ") else {
            return text + rest;
        };
        let Some((name, after)) = after.split_once(':') else {
            return text + rest;
        };
        let end = after
            .trim_start()
            .starts_with('<')
            .then(|| after.find('>'))
            .flatten();
        let (declaration, after) =
            rest.split_at(rest.len() - after.len() + end.map_or(0, |end| end + 1));
        let is_stub = end.is_none()
            && PREFIXES
                .iter()
                .any(|(declared_prefix, _)| *declared_prefix == name.trim());
        text.extend(
            declaration
                .chars()
                .map(|c| if is_stub && c != '\n' { ' ' } else { c }),
        );
        rest = after;
    }
}

/// Converts a parser message of the form `error at LINE:COLUMN: expected …` to a diagnostic,
/// omitting a long list of expected tokens.
fn describe_syntax_error(message: &str) -> Diagnostic {
    /// About one line of a terminal.
    const MAX_REASON_BYTES: usize = 80;
    let parse_location = || {
        let mut parts = message.strip_prefix("error at ")?.splitn(3, ':');
        let location = SourceLocation::from_line_column(
            "query",
            parts.next()?.parse().ok()?,
            parts.next()?.parse().ok()?,
        );
        let reason = parts.next()?.trim();
        let reason = if reason.contains("Prefix not found") {
            "a prefix is not declared"
        } else {
            reason
        };
        Some(
            location.build_diagnostic(if reason.len() < MAX_REASON_BYTES {
                format!("this is not valid SPARQL: {reason}")
            } else {
                "this is not valid SPARQL".to_owned()
            }),
        )
    };
    parse_location()
        .unwrap_or_else(|| Diagnostic::new(format!("this is not valid SPARQL: {message}")))
        .with_hint("Only SELECT, ASK, CONSTRUCT and DESCRIBE are allowed.")
}

/// Binds `variable` in the algebra, equivalently to a `VALUES` clause at the start of the `WHERE`
/// clause.
fn bind_variable(
    pattern: &mut GraphPattern,
    variable: Variable,
    value: GroundTerm,
    is_outermost: bool,
) {
    use GraphPattern::*;
    match pattern {
        Project { inner, .. } if is_outermost => bind_variable(inner, variable, value, false),
        Slice { inner, .. } | Distinct { inner } | Reduced { inner } if is_outermost => {
            bind_variable(inner, variable, value, true)
        }
        OrderBy { inner, .. }
        | Group { inner, .. }
        | Extend { inner, .. }
        | Filter { inner, .. }
        | Join { left: inner, .. }
        | LeftJoin { left: inner, .. }
        | Minus { left: inner, .. } => bind_variable(inner, variable, value, false),
        _ => {
            let values = Values {
                variables: vec![variable],
                bindings: vec![vec![Some(value)]],
            };
            *pattern = Join {
                left: Box::new(values),
                right: Box::new(std::mem::take(pattern)),
            };
        }
    }
}

fn parse_binding(binding: &str) -> Result<VariableBinding, Diagnostic> {
    let build_diagnostic = || {
        Diagnostic::new(format!("{} is not a binding", quote_text(binding)))
            .with_hint("Write NAME=VALUE, as in effect=:SP500_Index.")
    };
    let (name, value) = binding.split_once('=').ok_or_else(build_diagnostic)?;
    let value: GroundTerm = match (
        value.split_once(':'),
        value
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>')),
    ) {
        (_, Some(full_iri)) => NamedNode::new(full_iri)
            .map_err(|_| build_diagnostic())?
            .into(),
        (Some(("", name)), _) => build_variable_iri(name).into(),
        (Some((prefix, _)), _)
            if PREFIXES
                .iter()
                .any(|(declared_prefix, _)| *declared_prefix == prefix) =>
        {
            NamedNode::new(expand_iri(value).into_string())
                .map_err(|_| build_diagnostic())?
                .into()
        }
        // A join compares terms, not values, so a number is parsed as a SPARQL literal.
        _ => value
            .parse::<Literal>()
            .ok()
            .filter(|_| !value.starts_with('"'))
            .unwrap_or_else(|| Literal::from(value))
            .into(),
    };
    Ok(VariableBinding {
        variable: Variable::new(name.trim_start_matches(['?', '$']))
            .map_err(|_| build_diagnostic())?,
        value,
    })
}

fn write_results(
    results: QueryResults,
    format: Option<SparqlResultFormat>,
    out: &mut BoundedBuffer,
) -> Result<(), Box<dyn std::error::Error>> {
    use SparqlResultFormat::*;
    let get_tabular_format = || match format {
        None | Some(Json) => Ok(QueryResultsFormat::Json),
        Some(Xml) => Ok(QueryResultsFormat::Xml),
        Some(Csv) => Ok(QueryResultsFormat::Csv),
        Some(Tsv) => Ok(QueryResultsFormat::Tsv),
        Some(Turtle | Ntriples) => Err("SELECT and ASK give json, xml, csv or tsv"),
    };
    match results {
        QueryResults::Boolean(answer) => {
            _ = QueryResultsSerializer::from_format(get_tabular_format()?)
                .serialize_boolean_to_writer(out, answer)?
        }
        QueryResults::Solutions(rows) => {
            let mut writer = QueryResultsSerializer::from_format(get_tabular_format()?)
                .serialize_solutions_to_writer(out, rows.variables().to_vec())?;
            for row in rows {
                let row = row?;
                if format == Some(Csv) {
                    let cells: Vec<_> = row
                        .iter()
                        .map(|(name, term)| (name, escape_csv_term(term)))
                        .collect();
                    writer.serialize(cells.iter().map(|(name, term)| (*name, term)))?;
                } else {
                    writer.serialize(&row)?;
                }
            }
            writer.finish()?;
        }
        QueryResults::Graph(triples) => {
            let format = match format {
                None | Some(Turtle) => RdfFormat::Turtle,
                Some(Ntriples) => RdfFormat::NTriples,
                Some(Xml) => RdfFormat::RdfXml,
                Some(Json) => RdfFormat::JsonLd {
                    profile: Default::default(),
                },
                Some(Csv | Tsv) => {
                    return Err("CONSTRUCT and DESCRIBE give turtle, ntriples, json or xml".into());
                }
            };
            let prefixes = PREFIXES.into_iter().filter(|_| format == RdfFormat::Turtle);
            let mut writer = prefixes
                .into_iter()
                .try_fold(RdfSerializer::from_format(format), |writer, (name, iri)| {
                    writer.with_prefix(name, iri)
                })?
                .for_writer(out);
            let mut seen = HashSet::new();
            for triple in triples {
                let triple = triple?;
                if !seen.contains(&triple) {
                    writer.serialize_triple(&triple)?;
                    seen.insert(triple);
                }
            }
            writer.finish()?;
        }
    }
    Ok(())
}

/// Escapes a term against formula injection, because CSV keeps only its text. A negative number is
/// not a formula.
fn escape_csv_term(term: &Term) -> Term {
    let text = match term {
        Term::Literal(literal) if literal.value().parse::<f64>().is_err() => literal.value(),
        Term::NamedNode(node) => node.as_str(),
        _ => return term.clone(),
    };
    Literal::from(escape_formula(text)).into()
}

/// Escapes a TSV cell against formula injection; a spreadsheet would strip its quotes and evaluate
/// it. The cell is Turtle, so a `\u` escape of the formula character denotes the same term.
fn escape_tsv_cell(cell: &str) -> Cow<'_, str> {
    let is_formula = |text: &str| escape_formula(text) != text;
    match cell
        .strip_prefix('"')
        .and_then(|rest| rest.rsplit_once('"'))
    {
        Some((text, suffix)) if is_formula(text) && text.parse::<f64>().is_err() => {
            let escape_char = |c: char| match c.to_string() {
                sign if is_formula(&sign) => format!("\\u{:04X}", u32::from(c)),
                other => other,
            };
            format!(
                "\"{}\"{suffix}",
                text.chars().map(escape_char).collect::<String>()
            )
            .into()
        }
        _ => cell.into(),
    }
}

/// A buffer that rejects writes once it exceeds `limits::QUERY_RESULT`.
struct BoundedBuffer(Vec<u8>);

impl std::io::Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() as u64 > limits::QUERY_RESULT_BYTES.max {
            Ok(0)
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
