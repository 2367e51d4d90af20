//! Builds and validates a [`CausalModel`] from a document's statements.

use std::collections::{BTreeMap, HashMap};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    graph::Edge,
    limits, names,
};
use indexmap::IndexSet;
use oxigraph::model::{NamedNode, NamedOrBlankNode, Term, vocab::rdf};

use super::{
    CausalLink, CausalModel, CausalVariable, Digraph, LinkKind, LinkSign, LinkTerm as Annotation,
    ModelDocument, NodeId,
    document::{LinkPredicates, LinkStatement, PropertySet, compact_iri, expand_iri},
    strength,
};
use crate::world::{
    Mechanism,
    rdf::{get_local_name, parse_duration_years},
};

impl ModelDocument {
    /// Iterates over the subjects whose `rdf:type` is `class`.
    pub(super) fn iter_instances(&self, class: &str) -> impl Iterator<Item = &NamedOrBlankNode> {
        let type_statement = (rdf::TYPE.into_owned(), Term::from(expand_iri(class)));
        self.subjects
            .iter()
            .filter(move |(_, properties)| properties.contains(&type_statement))
            .map(|(subject, _)| subject)
    }

    /// Returns the nodes that are declared as variables, included in the model, or an endpoint of a
    /// link.
    pub(super) fn collect_variable_nodes(&self) -> IndexSet<&NamedNode> {
        let predicates = LinkPredicates::new();
        let includes = expand_iri("acps:includesVariable");
        let mut variables = IndexSet::new();
        for subject in self.iter_instances("acps:Variable") {
            if let NamedOrBlankNode::NamedNode(node) = subject {
                variables.insert(node);
            }
        }
        for (subject, properties) in &self.subjects {
            for (predicate, object) in properties {
                match (
                    object,
                    predicates.match_statement(subject, predicate, object),
                ) {
                    (_, Some(link)) => variables.extend([link.cause, link.effect]),
                    (Term::NamedNode(node), None) if *predicate == includes => {
                        variables.extend([node])
                    }
                    _ => {}
                }
            }
        }
        variables
    }

    pub fn build_model(&self) -> Result<CausalModel, Diagnostic> {
        self.read_model()
            .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(&self.file)))
    }

    fn read_model(&self) -> Result<CausalModel, Diagnostic> {
        let mut models = self.iter_instances("acps:CausalModel");
        let label = models.next().and_then(|model| {
            group_property_values(&self.subjects[model])
                .remove("rdfs:label")?
                .into_iter()
                .min()
        });
        if models.next().is_some() {
            return Err(
                Diagnostic::new("the file has more than one acps:CausalModel")
                    .with_hint("Keep one model in a file."),
            );
        }
        let mut variables: Vec<CausalVariable> = self
            .collect_variable_nodes()
            .into_iter()
            .map(|node| self.read_variable(node))
            .collect();
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        if variables.is_empty() {
            return Err(Diagnostic::new("there are no variables or links")
                .with_hint("In Turtle, write links as `:Effect acps:hasDirectCause :Cause .`"));
        }
        if let Some(pair) = variables
            .windows(2)
            .find(|pair| pair[0].name == pair[1].name)
        {
            return Err(Diagnostic::new(format!(
                "two variables are named {}",
                quote_text(&pair[0].name)
            ))
            .with_hint("Rename one."));
        }
        let mut links = self.read_links(&variables)?;
        limits::GRAPH_SIZE.check_amount((variables.len() + links.len()) as u64)?;
        let graph = Digraph::new(
            variables.len(),
            links
                .iter()
                .map(|link| Edge {
                    cause: link.cause,
                    effect: link.effect,
                })
                .collect(),
        );
        let topological_order = graph
            .filter_edges(|link| !links[link].is_feedback())
            .sort_topologically()
            .map_err(|cycle| {
                let names: Vec<&str> = cycle
                    .iter()
                    .map(|&id| variables[id].name.as_str())
                    .collect();
                Diagnostic::new(format!(
                    "the direct causes form a cycle: {}",
                    names.join(" → ")
                ))
                .with_hint(
                    "Remove one of these links, or make it feedback, which acts a step later.",
                )
            })?;
        assign_signs_and_strengths(&mut links, &variables, &graph, &topological_order);
        Ok(CausalModel {
            label: label.unwrap_or_default(),
            normalized_names: collect_normalized_names(&variables),
            variables,
            links,
            graph,
            topological_order,
        })
    }

    fn read_variable(&self, node: &NamedNode) -> CausalVariable {
        let mut values = self
            .subjects
            .get(&NamedOrBlankNode::from(node.clone()))
            .map(group_property_values)
            .unwrap_or_default();
        let name = get_local_name(node);
        for predicate in LinkKind::ALL
            .map(LinkKind::get_predicate)
            .into_iter()
            .chain(["rdf:type", "acps:isDirectCauseOf"])
        {
            values.remove(predicate);
        }
        CausalVariable {
            label: values
                .remove("rdfs:label")
                .and_then(|labels| labels.into_iter().min())
                .unwrap_or_else(|| name.clone()),
            aliases: values.remove("wsm:alias").unwrap_or_default(),
            properties: values
                .into_iter()
                .map(|(property, values)| (property, values.join(", ")))
                .collect(),
            iri: node.as_str().to_owned(),
            name,
        }
    }

    fn read_links(&self, variables: &[CausalVariable]) -> Result<Vec<CausalLink>, Diagnostic> {
        let predicates = LinkPredicates::new();
        let ids: HashMap<&str, NodeId> = variables
            .iter()
            .enumerate()
            .map(|(id, variable)| (variable.iri.as_str(), id))
            .collect();
        let mut pairs: BTreeMap<(NodeId, NodeId), Vec<Annotation>> = BTreeMap::new();
        for annotation in &self.annotations {
            let Some(LinkStatement {
                cause,
                effect,
                kind,
            }) = predicates.match_triple(&annotation.triple)
            else {
                continue;
            };
            let add_link_context = |diagnostic: Diagnostic| Diagnostic {
                message: format!(
                    "{} → {}: {}",
                    get_local_name(cause),
                    get_local_name(effect),
                    diagnostic.message
                ),
                ..diagnostic
            };
            let term = parse_link_term(kind, &annotation.properties).map_err(add_link_context)?;
            pairs
                .entry((ids[effect.as_str()], ids[cause.as_str()]))
                .or_default()
                .push(term);
        }
        for (subject, properties) in &self.subjects {
            for LinkStatement {
                cause,
                effect,
                kind,
            } in properties.iter().filter_map(|(predicate, object)| {
                predicates.match_statement(subject, predicate, object)
            }) {
                let terms = pairs
                    .entry((ids[effect.as_str()], ids[cause.as_str()]))
                    .or_default();
                if !terms.iter().any(|term| term.kind.implies_kind(kind)) {
                    terms.push(Annotation {
                        kind,
                        ..Annotation::default()
                    });
                }
            }
        }
        Ok(pairs
            .into_iter()
            .map(|((effect, cause), terms)| CausalLink {
                cause,
                effect,
                terms,
                sign: None,
                strength: None,
            })
            .collect())
    }
}

fn collect_normalized_names(variables: &[CausalVariable]) -> Vec<(String, NodeId)> {
    let normalize_names = |(id, v): (NodeId, &CausalVariable)| {
        [&v.name, &v.label]
            .into_iter()
            .chain(&v.aliases)
            .map(|text| (names::normalize_name(text), id))
            .collect::<Vec<_>>()
    };
    let mut spellings: Vec<_> = variables
        .iter()
        .enumerate()
        .flat_map(normalize_names)
        .collect();
    spellings.dedup();
    spellings
}

/// Returns each property's values as text, keyed by prefixed name.
fn group_property_values(properties: &PropertySet) -> BTreeMap<String, Vec<String>> {
    let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (predicate, object) in properties {
        values
            .entry(compact_iri(predicate))
            .or_default()
            .push(match object {
                Term::Literal(literal) => literal.value().to_owned(),
                Term::NamedNode(node) => compact_iri(node).trim_matches(['<', '>']).to_owned(),
                other => other.to_string(),
            });
    }
    values
}

fn parse_link_term(kind: LinkKind, properties: &PropertySet) -> Result<Annotation, Diagnostic> {
    let values = group_property_values(properties);
    let get_text = |property: &str| values.get(property).map(|values| values.join("; "));
    let parse_property = |property: &str, expected: &str, parse: fn(&str) -> Option<f64>| {
        let build_error = |text: &str| {
            Diagnostic::new(format!("{property} is {}", quote_text(text)))
                .with_hint(format!("It must be {expected}."))
        };
        get_text(property)
            .map(|text| parse(&text).ok_or_else(|| build_error(&text)))
            .transpose()
    };
    let parse_number = |property: &str| {
        parse_property(property, "one number", |text| {
            text.parse().ok().filter(|x: &f64| x.is_finite())
        })
    };
    let gate = if kind == LinkKind::Prevents {
        Mechanism::Prevents
    } else {
        Mechanism::Enables
    };
    let mut mechanisms = Vec::new();
    for mechanism in [
        Mechanism::Impact,
        Mechanism::Pull,
        Mechanism::Anchor,
        Mechanism::Accrual,
        gate,
    ] {
        mechanisms.extend(
            parse_number(&format!("wsm:{}", mechanism(0.0).get_property_name()))?.map(mechanism),
        );
    }
    Ok(Annotation {
        kind,
        mechanisms,
        lag: parse_property(
            "acps:temporalLag",
            "a duration such as P3D",
            parse_duration_years,
        )?,
        standard_error: parse_number("wsm:standardError")?,
        confidence: parse_property("acps:hasConfidenceScore", "from 0 to 1", |text| {
            text.parse().ok().filter(|x| (0.0..=1.0).contains(x))
        })?,
        source: get_text("acps:hasDataSource"),
        reason: get_text("rdfs:comment"),
    })
}

/// Sets each link's `sign` and `strength`.
fn assign_signs_and_strengths(
    links: &mut [CausalLink],
    variables: &[CausalVariable],
    graph: &Digraph,
    order: &[NodeId],
) {
    let get_number = |id: NodeId, property| variables[id].get_number(property).unwrap_or(0.0);
    let compute_gain = |link: &CausalLink| {
        let mechanisms = link.terms.iter().flat_map(|term| &term.mechanisms);
        mechanisms
            .filter_map(|mechanism| {
                mechanism.compute_gain(get_number(link.effect, "wsm:reversion"))
            })
            .reduce(|a, b| a + b)
    };
    let gains: Vec<Option<f64>> = links.iter().map(compute_gain).collect();
    let idiosyncratic_moves: Vec<f64> = (0..variables.len())
        .map(|id| {
            strength::compute_idiosyncratic_move(
                get_number(id, "wsm:volatility"),
                get_number(id, "wsm:reversion"),
            )
        })
        .collect();
    let strengths = strength::compute_strengths(
        graph,
        &gains,
        &strength::compute_typical_moves(graph, order, &gains, &idiosyncratic_moves),
    );
    for ((link, gain), strength) in links.iter_mut().zip(gains).zip(strengths) {
        let mut declared_signs = link.terms.iter().filter_map(|term| term.kind.get_sign());
        let first = declared_signs.next();
        link.sign = gain
            .and_then(LinkSign::from_number)
            .or(first.filter(|&first| declared_signs.all(|other| other == first)));
        link.strength = strength;
    }
}
