//! Edits to a model's statements. Each edit preserves all statements that it does not name.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    time::Period,
};
use oxigraph::model::{
    Literal, NamedNode, NamedOrBlankNode, Term, Triple,
    vocab::{rdf, xsd},
};

use super::{
    CausalVariable, LinkKind, LinkSign, ModelDocument,
    document::{LinkPredicates, PropertySet, TripleAnnotation, expand_iri},
};
use crate::world::rdf::{build_variable_iri, format_xsd_duration, parse_duration_years};

const WEIGHT_PROPERTIES: [&str; 4] = ["wsm:impact", "wsm:pull", "wsm:anchor", "wsm:accrual"];
const SOURCE_PROPERTY: &str = "acps:hasDataSource";
const LAG_PROPERTY: &str = "acps:temporalLag";
const CONFIDENCE_PROPERTY: &str = "acps:hasConfidenceScore";
/// Refers to whichever weight property a link has, or to `wsm:impact` if it has none.
pub const ANY_WEIGHT: &str = "weight";

/// A property's prefixed name and its new value as entered. The value `none` removes the property.
pub type PropertyAssignment<'a> = (&'static str, &'a str);

/// Parses `text` as a value of `property`. Returns `None` if the property is to be removed.
pub(super) fn parse_property_value(property: &str, text: &str) -> Result<Option<Term>, Diagnostic> {
    let name = property.rsplit(':').next().unwrap_or(property);
    let build_error = |expected: &str| {
        Diagnostic::new(format!("the {name} is {}", quote_text(text)))
            .with_hint(format!("It must be {expected}."))
    };
    let term: Term = match (property, text.trim().to_lowercase().as_str()) {
        (_, "none") => return Ok(None),
        ("rdfs:label" | "rdfs:comment" | "wsm:unit" | SOURCE_PROPERTY, _) => {
            Literal::from(text).into()
        }
        ("wsm:scale", "level") => expand_iri("wsm:Level").into(),
        ("wsm:scale", "log") => expand_iri("wsm:Log").into(),
        ("wsm:scale", _) => return Err(build_error("level or log")),
        ("acps:isMeasured", token) => Literal::from(
            token
                .parse::<bool>()
                .map_err(|_| build_error("true or false"))?,
        )
        .into(),
        (LAG_PROPERTY, token) => {
            let years = token
                .parse()
                .ok()
                .map(Period::get_years)
                .or_else(|| parse_duration_years(text))
                .or((token == "0").then_some(0.0));
            let Some(lag) =
                format_xsd_duration(years.ok_or_else(|| build_error("a period such as 5D or 6M"))?)
            else {
                return Ok(None);
            };
            Literal::new_typed_literal(lag, xsd::DURATION).into()
        }
        (_, token) => {
            let number = token
                .parse()
                .ok()
                .filter(|x: &f64| x.is_finite())
                .ok_or_else(|| build_error("a number"))?;
            if property == CONFIDENCE_PROPERTY && !(0.0..=1.0).contains(&number) {
                return Err(build_error("from 0 to 1"));
            }
            Literal::new_typed_literal(
                number.to_string(),
                if number.fract() == 0.0 {
                    xsd::INTEGER
                } else {
                    xsd::DECIMAL
                },
            )
            .into()
        }
    };
    Ok(Some(term))
}

fn get_property<'a>(properties: &'a PropertySet, property: &str) -> Option<&'a Term> {
    let property = expand_iri(property);
    properties
        .iter()
        .find(|(existing, _)| *existing == property)
        .map(|(_, value)| value)
}

/// Replaces the value of `property` at its existing index, or removes it if `value` is `None`.
pub(super) fn set_property(properties: &mut PropertySet, property: &str, value: Option<Term>) {
    let property = expand_iri(property);
    let index = properties
        .iter()
        .position(|(existing, _)| *existing == property);
    properties.retain(|(existing, _)| *existing != property);
    if let Some(value) = value {
        properties.shift_insert(index.unwrap_or(properties.len()), (property, value));
    }
}

fn to_named_node(variable: &CausalVariable) -> NamedNode {
    NamedNode::new_unchecked(&variable.iri)
}

impl ModelDocument {
    pub fn add_variable(&mut self, name: &str) -> CausalVariable {
        let node = build_variable_iri(name);
        self.add_statement(
            node.clone(),
            rdf::TYPE.into_owned(),
            expand_iri("acps:Variable"),
        );
        let model = self.iter_instances("acps:CausalModel").next().cloned();
        if let Some(model) = model {
            self.add_statement(model, expand_iri("acps:includesVariable"), node.clone());
        }
        CausalVariable {
            name: name.to_owned(),
            iri: node.into_string(),
            ..CausalVariable::default()
        }
    }

    /// Applies `assignments` to a variable. Manually set parameters are recorded as assumed in the
    /// data source, ahead of the previous source.
    pub fn set_variable(
        &mut self,
        variable: &CausalVariable,
        assignments: &[PropertyAssignment],
        author: &str,
    ) -> Result<(), Diagnostic> {
        let properties = self
            .subjects
            .entry(to_named_node(variable).into())
            .or_default();
        for &(property, text) in assignments {
            set_property(properties, property, parse_property_value(property, text)?);
        }
        let parameters = assignments
            .iter()
            .filter_map(|(property, _)| property.strip_prefix("wsm:"))
            .filter(|&name| name != "unit");
        let parameters: Vec<&str> = parameters.collect();
        if !parameters.is_empty() {
            let previous_source = variable
                .get_property(SOURCE_PROPERTY)
                .map(|source| format!("; otherwise {source}"))
                .unwrap_or_default();
            set_property(
                properties,
                SOURCE_PROPERTY,
                Some(
                    Literal::from(format!(
                        "assumed: {} set by {author}{previous_source}",
                        parameters.join(", ")
                    ))
                    .into(),
                ),
            );
        }
        if parameters.contains(&"initialValue") {
            set_property(properties, "wsm:valueDate", None);
        }
        Ok(())
    }

    /// Removes a variable, its links and its uses as a volatility driver.
    pub fn remove_variable(&mut self, variable: &CausalVariable) {
        let subject = NamedOrBlankNode::from(to_named_node(variable));
        let object = Term::from(to_named_node(variable));
        self.subjects.shift_remove(&subject);
        for properties in self.subjects.values_mut() {
            if get_property(properties, "wsm:volatilityDriver") == Some(&object) {
                for property in [
                    "wsm:volatilityReference",
                    "wsm:volatilityOffset",
                    "wsm:volatilityCap",
                ] {
                    set_property(properties, property, None);
                }
            }
            properties.retain(|(_, value)| *value != object);
        }
        self.annotations.retain(|annotation| {
            annotation.triple.subject != subject && annotation.triple.object != object
        });
    }

    /// Removes and returns all statements and annotations between `cause` and `effect`. An
    /// unannotated statement gets an empty annotation.
    fn take_link(
        &mut self,
        cause: &CausalVariable,
        effect: &CausalVariable,
    ) -> Vec<(LinkKind, TripleAnnotation)> {
        let predicates = LinkPredicates::new();
        let cause = to_named_node(cause);
        let effect = to_named_node(effect);
        let match_kind = |triple: &Triple| {
            predicates
                .match_triple(triple)
                .filter(|link| *link.cause == cause && *link.effect == effect)
                .map(|link| link.kind)
        };
        let annotations = self
            .annotations
            .extract_if(.., |annotation| match_kind(&annotation.triple).is_some());
        let mut annotations: Vec<(LinkKind, TripleAnnotation)> = annotations
            .filter_map(|annotation| Some((match_kind(&annotation.triple)?, annotation)))
            .collect();
        for subject in [&effect, &cause] {
            self.subjects
                .entry(subject.clone().into())
                .or_default()
                .retain(|(predicate, object)| {
                    let triple = Triple::new(subject.clone(), predicate.clone(), object.clone());
                    let Some(kind) = match_kind(&triple) else {
                        return true;
                    };
                    if !annotations
                        .iter()
                        .any(|&(existing_kind, _)| existing_kind.implies_kind(kind))
                    {
                        annotations.push((kind, TripleAnnotation::from_triple(triple)));
                    }
                    false
                });
        }
        annotations
    }

    pub(super) fn insert_link(
        &mut self,
        cause: NamedNode,
        effect: NamedNode,
        kind: LinkKind,
        name: Option<NamedNode>,
        properties: PropertySet,
    ) {
        let triple = Triple::new(
            effect.clone(),
            expand_iri(kind.get_predicate()),
            cause.clone(),
        );
        self.add_statement(effect, triple.predicate.clone(), cause);
        self.annotations
            .extend((!properties.is_empty()).then_some(TripleAnnotation {
                triple,
                name,
                properties,
            }));
    }

    pub fn remove_link(&mut self, cause: &CausalVariable, effect: &CausalVariable) {
        self.take_link(cause, effect);
    }

    /// Updates or adds the link term with the 1-based index `term`.
    pub fn set_link(
        &mut self,
        [cause, effect]: [&CausalVariable; 2],
        kind: Option<LinkKind>,
        term: Option<usize>,
        assignments: &[PropertyAssignment],
        author: &str,
    ) -> Result<(), Diagnostic> {
        let mut annotations = self.take_link(cause, effect);
        let index = match (term, annotations.len()) {
            (None, ..=1) => 0,
            (Some(term), count) if (1..=count + 1).contains(&term) => term - 1,
            (_, count) => {
                let diagnostic = Diagnostic::new(format!(
                    "the link from {} to {} has {count} terms",
                    cause.name, effect.name
                ));
                return Err(diagnostic.with_hint(format!(
                    "Choose with --term 1 to {count}, as `kg causes` lists them, or add term {}.",
                    count + 1
                )));
            }
        };
        if index == annotations.len() {
            let triple = Triple::new(
                to_named_node(effect),
                expand_iri(LinkKind::Causes.get_predicate()),
                to_named_node(cause),
            );
            let kind = annotations
                .first()
                .map_or(LinkKind::Causes, |&(kind, _)| kind);
            annotations.push((kind, TripleAnnotation::from_triple(triple)));
        }
        let (term_kind, TripleAnnotation { properties, .. }) = &mut annotations[index];
        set_term(properties, assignments, author)?;
        *term_kind = resolve_kind(*term_kind, kind, get_weight_sign(properties))?;
        for (kind, annotation) in annotations {
            self.insert_link(
                to_named_node(cause),
                to_named_node(effect),
                kind,
                annotation.name,
                annotation.properties,
            );
        }
        Ok(())
    }
}

/// Applies `assignments` to a term. A manually set weight or lag is an assumption, so the evidence
/// for the old value is removed.
fn set_term(
    properties: &mut PropertySet,
    assignments: &[PropertyAssignment],
    author: &str,
) -> Result<(), Diagnostic> {
    let is_evidence = |(property, _): &PropertyAssignment| {
        [CONFIDENCE_PROPERTY, SOURCE_PROPERTY, "rdfs:comment"].contains(property)
    };
    if !assignments.iter().all(is_evidence) {
        if get_property(properties, "wsm:standardError").is_some() {
            set_property(properties, "wsm:standardError", None);
            set_property(properties, CONFIDENCE_PROPERTY, None);
        }
        let source = Literal::from(format!("assumed: set by {author}"));
        set_property(properties, SOURCE_PROPERTY, Some(source.into()));
    }
    for &(property, text) in assignments {
        let is_present = |weight: &&str| get_property(properties, weight).is_some();
        let property = match property {
            ANY_WEIGHT => WEIGHT_PROPERTIES
                .into_iter()
                .find(is_present)
                .unwrap_or(WEIGHT_PROPERTIES[0]),
            named => named,
        };
        set_property(properties, property, parse_property_value(property, text)?);
    }
    Ok(())
}

/// Returns a term's kind, given the `requested` kind and the `sign` of its weight.
fn resolve_kind(
    current: LinkKind,
    requested: Option<LinkKind>,
    sign: Option<LinkSign>,
) -> Result<LinkKind, Diagnostic> {
    match (requested, current) {
        (Some(kind @ (LinkKind::Promotes | LinkKind::Inhibits)), _)
            if sign.is_some() && sign != kind.get_sign() =>
        {
            let message = format!(
                "a link that {} cannot have a weight of the other sign",
                kind.get_keyword()
            );
            Err(Diagnostic::new(message).with_hint("Give --weight too."))
        }
        (None, LinkKind::Causes | LinkKind::Promotes | LinkKind::Inhibits) if sign.is_some() => {
            Ok(LinkKind::from_sign(sign))
        }
        _ => Ok(requested.unwrap_or(current)),
    }
}

pub(super) fn get_weight_sign(properties: &PropertySet) -> Option<LinkSign> {
    match WEIGHT_PROPERTIES
        .into_iter()
        .find_map(|weight| get_property(properties, weight))?
    {
        Term::Literal(literal) => LinkSign::from_number(literal.value().parse().ok()?),
        _ => None,
    }
}
