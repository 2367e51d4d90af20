//! Reads links from their annotations, and the causes that are declared without an annotation.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    graph::Edge,
    names,
};

use super::{
    FEEDBACK_PREDICATE, INVERSE_PREDICATE, LINK_PREDICATES, PropertyGroup, WorldReader,
    group_properties,
};
use crate::world::{
    Link, LinkEvidence, Mechanism, VariableId, WeightPrior, World,
    rdf::{PropertyReader, get_term_text, parse_duration_years, to_prefixed_name},
};

const ANNOTATIONS_QUERY: &str = "SELECT ?note ?subject ?predicate ?object ?property ?value {
    ?note rdf:reifies ?link ; ?property ?value
    BIND(SUBJECT(?link) AS ?subject)
    BIND(PREDICATE(?link) AS ?predicate)
    BIND(OBJECT(?link) AS ?object) }";

const DECLARED_CAUSES_QUERY: &str = "SELECT ?effect ?cause {
    ?effect acps:hasDirectCause | acps:promotes | acps:inhibits | acps:enables | acps:prevents
        | ^acps:isDirectCauseOf ?cause }";

impl WorldReader<'_> {
    pub(super) fn read_links(&mut self) -> Result<Vec<Link>, Diagnostic> {
        let mut links = Vec::new();
        let mut detached_lags = Vec::new();
        for PropertyGroup {
            row,
            mut properties,
        } in group_properties(self.graph.run_select(ANNOTATIONS_QUERY)?, "note")
        {
            let (Some(subject), Some(predicate), Some(object)) =
                (row.get("subject"), row.get("predicate"), row.get("object"))
            else {
                continue;
            };
            let predicate = to_prefixed_name(predicate).unwrap_or_else(|| get_term_text(predicate));
            let subject = get_term_text(subject);
            let object = get_term_text(object);
            let (effect, cause) = if predicate == INVERSE_PREDICATE {
                (&object, &subject)
            } else {
                (&subject, &object)
            };
            let mechanisms = read_mechanisms(&predicate, &mut properties);
            let evidence = read_evidence(&mut properties);
            let prior = WeightPrior::from_properties(&mut properties);
            let lag = properties.take_single(
                "acps:temporalLag",
                "a duration such as P3D",
                parse_duration_years,
            );
            if !mechanisms.is_empty() && !LINK_PREDICATES.contains(&predicate.as_str()) {
                properties.diagnostics.push(
                    Diagnostic::new(format!("{} is not a kind of link", quote_text(&predicate)))
                        .with_hint(names::suggest_name(&predicate, LINK_PREDICATES)),
                );
            }
            match (self.resolve_id(effect), self.resolve_id(cause)) {
                (Ok(effect), Ok(cause)) if mechanisms.is_empty() => {
                    detached_lags.extend(lag.map(|_| (effect, cause)))
                }
                (Ok(effect), Ok(cause)) => {
                    links.extend(mechanisms.into_iter().map(|mechanism| Link {
                        effect,
                        cause,
                        lag: lag.unwrap_or(0.0),
                        mechanism,
                        is_feedback: predicate == FEEDBACK_PREDICATE,
                        evidence: evidence.clone(),
                        prior,
                    }))
                }
                (Err(diagnostic), _) | (_, Err(diagnostic)) if !mechanisms.is_empty() => {
                    properties.diagnostics.push(diagnostic)
                }
                _ => {}
            }
            self.report_errors(
                &subject,
                &format!("{cause} → {effect}"),
                properties.into_diagnostics(),
            );
        }
        // SPARQL's row order is unspecified.
        World::sort_links(&mut links);
        self.reject_detached_lags(&detached_lags, &links);
        Ok(links)
    }

    /// Reports lags that are annotated separately from their weight. Each `<< … >>` is a distinct
    /// annotation, so such a lag would be silently ignored.
    fn reject_detached_lags(&mut self, detached_lags: &[(VariableId, VariableId)], links: &[Link]) {
        for pair @ (effect, cause) in detached_lags {
            if links
                .binary_search_by_key(pair, |link| (link.effect, link.cause))
                .is_ok()
            {
                let effect = self.names[effect.0].clone();
                let cause = &self.names[cause.0];
                let diagnostic = Diagnostic::new(
                    "acps:temporalLag is in a separate annotation from the weight that it delays",
                )
                .with_hint(
                    "Put both in one annotation: \
                         `<< … >> wsm:impact 0.5 ; acps:temporalLag \"P3D\" .`",
                );
                self.report_errors(&effect, &format!("{cause} → {effect}"), vec![diagnostic]);
            }
        }
    }

    pub(super) fn read_unweighted_links(
        &self,
        links: &[Link],
    ) -> Result<Vec<Edge<VariableId>>, Diagnostic> {
        let mut pairs = Vec::new();
        for row in self.graph.run_select(DECLARED_CAUSES_QUERY)? {
            let resolve_column = |column: &str| self.resolve_id(&get_term_text(&row[column])).ok();
            if let (Some(cause), Some(effect)) = (resolve_column("cause"), resolve_column("effect"))
            {
                pairs.push(Edge { cause, effect });
            }
        }
        pairs.retain(|&Edge { cause, effect }| {
            let key = |link: &Link| (link.effect, link.cause, link.is_feedback);
            links
                .binary_search_by_key(&(effect, cause, false), key)
                .is_err()
        });
        pairs.sort();
        pairs.dedup();
        Ok(pairs)
    }
}

fn read_evidence(properties: &mut PropertyReader) -> LinkEvidence {
    LinkEvidence {
        reason: properties.take_text("rdfs:comment"),
        source: properties.take_text("acps:hasDataSource"),
        standard_error: properties.take_number("wsm:standardError"),
        confidence: properties.take_number_where("acps:hasConfidenceScore", "from 0 to 1", |x| {
            (0.0..=1.0).contains(&x)
        }),
    }
}

fn read_mechanisms(predicate: &str, properties: &mut PropertyReader) -> Vec<Mechanism> {
    let gate = properties
        .take_number("wsm:threshold")
        .and_then(|threshold| match predicate {
            "acps:enables" => Some(Mechanism::Enables(threshold)),
            "acps:prevents" => Some(Mechanism::Prevents(threshold)),
            _ => {
                properties.diagnostics.push(
                    Diagnostic::new("only a gate has a wsm:threshold")
                        .with_hint("Use acps:enables or acps:prevents."),
                );
                None
            }
        });
    let weights = [
        properties.take_number("wsm:impact").map(Mechanism::Impact),
        properties.take_number("wsm:pull").map(Mechanism::Pull),
        properties.take_number("wsm:anchor").map(Mechanism::Anchor),
        properties
            .take_number("wsm:accrual")
            .map(Mechanism::Accrual),
    ];
    weights.into_iter().flatten().chain(gate).collect()
}
