//! Turtle parsing, and SPARQL access to the properties of each resource.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt::{self, Write},
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits, names,
    time::Period,
};
use jiff::Span;
use oxigraph::{
    io::{RdfFormat, RdfParser, RdfSyntaxError},
    model::{Dataset, NamedNode, Quad, Term},
    sparql::{QueryResults, QuerySolution, SparqlEvaluator},
};

use super::reader::LINK_PREDICATES;

pub const DATA_NAMESPACE: &str = "https://adam.system/data/";

/// Prefixes that a world may use without declaring them.
pub const PREFIXES: [(&str, &str); 7] = [
    ("acps", "https://adam.system/ontologies/v20.0/causal#"),
    ("wsm", "https://adam.system/ontologies/v20.0/wsm#"),
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
    ("", DATA_NAMESPACE),
];

/// Parses Turtle into statements, in file order.
pub fn parse_turtle(file: &str, text: &str) -> Result<Vec<Quad>, Diagnostic> {
    // The declarations are prepended to the first line, so that line numbers are preserved.
    let mut preamble = format!("@base <{DATA_NAMESPACE}> . ");
    preamble.extend(PREFIXES.map(|(name, iri)| format!("@prefix {name}: <{iri}> . ")));
    let source = format!("{preamble}{text}");
    check_nesting_depth(file, text)?;
    let build_syntax_error = |error: RdfSyntaxError| {
        let offset = error
            .location()
            .map_or(0, |range| range.start.offset as usize);
        let location = SourceLocation::from_offset(
            file,
            text,
            text.floor_char_boundary(offset.saturating_sub(preamble.len())),
        );
        let message = error.to_string();
        let reason = message
            .split_once(": ")
            .map_or(message.as_str(), |(_position, reason)| reason);
        location.build_diagnostic(format!("this is not valid Turtle: {reason}"))
    };
    let mut count = 0;
    let mut size = ByteCounter(0);
    let check_limits = |statement: Result<Quad, _>| {
        let statement = statement.map_err(build_syntax_error)?;
        write!(size, "{statement}").ok();
        count += 1;
        (limits::STATEMENTS.check_amount(count))
            .and(limits::EXPANDED_MODEL_BYTES.check_amount(size.0))
            .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(file)))?;
        Ok(statement)
    };
    let statements = RdfParser::from_format(RdfFormat::Turtle).for_slice(&source);
    statements.map(check_limits).collect()
}

/// Counts the bytes that are written to it.
struct ByteCounter(u64);

impl fmt::Write for ByteCounter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.len() as u64;
        Ok(())
    }
}

/// Limits the nesting of triple terms, the only construct that the parser handles recursively.
fn check_nesting_depth(file: &str, text: &str) -> Result<(), Diagnostic> {
    let mut depth = 0_u64;
    for (offset, bracket) in text.match_indices(['(', ')']) {
        if bracket == "(" && text[..offset].ends_with("<<") {
            depth += 1;
            (limits::GRAPH_DEPTH.check_amount(depth)).map_err(|diagnostic| {
                diagnostic.with_location(&SourceLocation::from_offset(file, text, offset))
            })?;
        } else if text[offset..].starts_with(")>>") {
            depth = depth.saturating_sub(1);
        }
    }
    Ok(())
}

/// Builds an evaluator with `PREFIXES` declared. It has no network access.
fn build_evaluator() -> Result<SparqlEvaluator, oxigraph::model::IriParseError> {
    let with_prefix = |evaluator: SparqlEvaluator, (name, iri)| evaluator.with_prefix(name, iri);
    PREFIXES
        .into_iter()
        .try_fold(SparqlEvaluator::new(), with_prefix)
}

/// A parsed Turtle file.
pub struct RdfGraph<'a> {
    file: &'a str,
    text: &'a str,
    statements: Dataset,
}

impl<'a> RdfGraph<'a> {
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self, Vec<Diagnostic>> {
        let statements = parse_turtle(file, text).map_err(|diagnostic| vec![diagnostic])?;
        Ok(Self {
            file,
            text,
            statements: statements.into_iter().collect(),
        })
    }

    pub fn run_select(&self, query: &str) -> Result<Vec<QuerySolution>, Diagnostic> {
        let execute_query = || -> Result<_, Box<dyn std::error::Error>> {
            match build_evaluator()?
                .parse_query(query)?
                .on_queryable_dataset(&self.statements)
                .execute()?
            {
                QueryResults::Solutions(rows) => Ok(rows.collect::<Result<_, _>>()?),
                _ => Err("not a SELECT query".into()),
            }
        };
        execute_query().map_err(|error| {
            SourceLocation::from_file(self.file)
                .build_diagnostic(format!("the world could not be queried: {error}"))
        })
    }

    /// Returns the first line that starts with `subject`, since RDF statements carry no source
    /// positions.
    pub fn locate_subject(&self, subject: &str) -> SourceLocation {
        let starts_with_subject = |line: &str| {
            let first_token = line
                .trim_start_matches(['<', ' ', '\t'])
                .split([' ', '\t', '>'])
                .next();
            let name = first_token.and_then(|word| word.rsplit([':', '/', '#']).next());
            name.is_some_and(|name| decode_percent_escapes(name) == subject)
        };
        match self.text.lines().position(starts_with_subject) {
            Some(index) => SourceLocation::from_line(self.file, index as u64 + 1),
            None => SourceLocation::from_file(self.file),
        }
    }
}

/// Builds a variable's IRI, percent-encoding characters that an IRI cannot contain.
pub fn build_variable_iri(name: &str) -> NamedNode {
    const ESCAPED_CHARS: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'_')
        .remove(b'-')
        .remove(b'.');
    NamedNode::new_unchecked(format!(
        "{DATA_NAMESPACE}{}",
        percent_encoding::utf8_percent_encode(name, ESCAPED_CHARS)
    ))
}

/// Returns the decoded part of an IRI after its last `#` or `/`; the inverse of
/// [`build_variable_iri`].
pub fn get_local_name(node: &NamedNode) -> String {
    decode_percent_escapes(node.as_str().rsplit(['#', '/']).next().unwrap_or_default()).into_owned()
}

fn decode_percent_escapes(name: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy()
}

/// Returns a literal's text, or an IRI's local name.
pub fn get_term_text(term: &Term) -> String {
    match term {
        Term::Literal(literal) => literal.value().to_owned(),
        Term::NamedNode(node) => get_local_name(node),
        other => other.to_string(),
    }
}

/// Abbreviates an IRI with one of `PREFIXES`, as in `wsm:drift`.
pub fn to_prefixed_name(term: &Term) -> Option<String> {
    let Term::NamedNode(node) = term else {
        return None;
    };
    PREFIXES
        .iter()
        .find_map(|(name, iri)| Some(format!("{name}:{}", node.as_str().strip_prefix(iri)?)))
}

/// Parses an `xsd:duration` into years, taking a year as 12 months or 365 days.
pub fn parse_duration_years(text: &str) -> Option<f64> {
    let span: Span = text
        .parse()
        .ok()
        .filter(|span: &Span| !span.is_negative())?;
    let months = f64::from(span.get_years()) * 12.0 + f64::from(span.get_months());
    let hours = f64::from(span.get_hours())
        + span.get_minutes() as f64 / 60.0
        + span.get_seconds() as f64 / 3600.0;
    let days = f64::from(span.get_weeks()) * 7.0 + f64::from(span.get_days()) + hours / 24.0;
    Some(months / 12.0 + days / 365.0)
}

/// Formats a positive lag as an `xsd:duration`, in the longest unit that divides it exactly.
pub fn format_xsd_duration(years: f64) -> Option<String> {
    /// Absorbs floating-point error from converting months or days to years and back.
    const INTEGER_TOLERANCE: f64 = 1e-6;
    let to_integer_count = |per_year: f64| {
        Some((years * per_year).round())
            .filter(|count| (count - years * per_year).abs() < INTEGER_TOLERANCE)
    };
    (years > 0.0).then(|| match (to_integer_count(12.0), to_integer_count(365.0)) {
        (Some(months), _) => format!("P{months}M"),
        (None, Some(days)) => format!("P{days}D"),
        (None, None) => format!("PT{}S", (years * 365.0 * 86_400.0).round()),
    })
}

/// The properties of one resource. Reading a property consumes it, so any that remain at the end
/// are unknown or misspelled.
#[derive(Default)]
pub struct PropertyReader {
    values: BTreeMap<String, Vec<String>>,
    requested: Vec<&'static str>,
    pub diagnostics: Vec<Diagnostic>,
}

impl PropertyReader {
    /// Adds a solution's `?property ?value`.
    pub fn add_solution(&mut self, row: &QuerySolution) {
        if let (Some(property), Some(value)) = (
            row.get("property").and_then(to_prefixed_name),
            row.get("value"),
        ) {
            self.values
                .entry(property)
                .or_default()
                .push(get_term_text(value));
        }
    }

    /// Takes all values of `property`, sorted and deduplicated.
    pub fn take_all(&mut self, property: &'static str) -> Vec<String> {
        self.requested.push(property);
        let mut values = self.values.remove(property).unwrap_or_default();
        values.sort();
        values.dedup();
        values
    }

    /// Takes the first value of a descriptive property, which may have several (one per language,
    /// for example).
    pub fn take_text(&mut self, property: &'static str) -> Option<String> {
        self.take_all(property).into_iter().next()
    }

    /// Takes a single value and converts it with `parse`. `expected` describes valid values in the
    /// error message.
    pub fn take_single<T>(
        &mut self,
        property: &'static str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let values = self.take_all(property);
        if values.len() > 1 {
            self.diagnostics.push(
                Diagnostic::new(format!("{property} has {} values", values.len()))
                    .with_hint("Keep one."),
            );
        }
        let value = values.first()?;
        let parsed = parse(value);
        if parsed.is_none() {
            self.diagnostics.push(
                Diagnostic::new(format!("{property} is {}", quote_text(value)))
                    .with_hint(format!("It must be {expected}.")),
            );
        }
        parsed
    }

    pub fn take_number_where(
        &mut self,
        property: &'static str,
        expected: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Option<f64> {
        self.take_single(property, expected, |text| {
            text.parse()
                .ok()
                .filter(|&x: &f64| x.is_finite() && is_valid(x))
        })
    }

    pub fn take_number(&mut self, property: &'static str) -> Option<f64> {
        self.take_number_where(property, "a number", |_| true)
    }

    pub fn take_period(&mut self, property: &'static str) -> Option<Period> {
        self.take_single(property, "a period such as 1D", |text| {
            text.parse()
                .ok()
                .filter(|period: &Period| !period.is_zero())
        })
    }

    pub fn has_property(&self, property: &str) -> bool {
        self.values.contains_key(property)
    }

    /// Returns the accumulated diagnostics, plus one for each unread property that is in the `wsm:`
    /// namespace or resembles a requested one.
    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        for property in self
            .values
            .keys()
            .filter(|property| !property.starts_with("rdf:"))
        {
            let is_link = LINK_PREDICATES.contains(&property.as_str());
            let is_typo = || {
                !is_link
                    && names::find_closest_name(property, self.requested.iter().copied()).is_some()
            };
            if property.starts_with("wsm:") || is_typo() {
                let hint = names::suggest_name(property, self.requested.iter().copied());
                self.diagnostics.push(
                    Diagnostic::new(format!("{} is not a known property", quote_text(property)))
                        .with_hint(hint),
                );
            }
        }
        self.diagnostics
    }
}
