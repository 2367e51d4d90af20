//! All statements of a model in source order, so that edits are lossless.

use std::{collections::HashMap, fmt::Write};

use adam_core::diagnostic::Diagnostic;
use indexmap::{IndexMap, IndexSet};
use oxigraph::model::{
    BlankNode, NamedNode, NamedOrBlankNode, Term, Triple,
    vocab::{rdf, xsd},
};

use super::LinkKind;
use crate::world::rdf::{DATA_NAMESPACE, PREFIXES, parse_turtle};

pub(super) type PropertySet = IndexSet<(NamedNode, Term)>;

#[derive(Clone, Debug, Default)]
pub struct ModelDocument {
    pub(super) file: String,
    pub(super) subjects: IndexMap<NamedOrBlankNode, PropertySet>,
    pub(super) annotations: Vec<TripleAnnotation>,
}

/// The properties attached to one reified statement.
#[derive(Clone, Debug)]
pub(super) struct TripleAnnotation {
    pub triple: Triple,
    pub name: Option<NamedNode>,
    pub properties: PropertySet,
}

impl TripleAnnotation {
    pub fn from_triple(triple: Triple) -> Self {
        Self {
            triple,
            name: None,
            properties: PropertySet::new(),
        }
    }
}

/// Expands a prefixed name such as `wsm:drift` to an IRI.
pub fn expand_iri(prefixed: &str) -> NamedNode {
    let (prefix, local) = prefixed.split_once(':').unwrap_or(("", prefixed));
    let namespace = PREFIXES
        .iter()
        .find(|(name, _)| *name == prefix)
        .map_or(DATA_NAMESPACE, |(_, iri)| iri);
    NamedNode::new_unchecked(format!("{namespace}{local}"))
}

/// The predicates that state links.
pub(super) struct LinkPredicates(Vec<LinkPredicate>);

struct LinkPredicate {
    iri: NamedNode,
    kind: LinkKind,
    /// Whether the subject is the cause.
    is_inverse: bool,
}

pub(super) struct LinkStatement<'a> {
    pub cause: &'a NamedNode,
    pub effect: &'a NamedNode,
    pub kind: LinkKind,
}

impl LinkPredicates {
    pub fn new() -> Self {
        let direct = LinkKind::ALL.map(|kind| LinkPredicate {
            iri: expand_iri(kind.get_predicate()),
            kind,
            is_inverse: false,
        });
        let inverse = LinkPredicate {
            iri: expand_iri("acps:isDirectCauseOf"),
            kind: LinkKind::Causes,
            is_inverse: true,
        };
        Self(direct.into_iter().chain([inverse]).collect())
    }

    /// Returns `None` if the statement is not a link.
    pub fn match_statement<'a>(
        &self,
        subject: &'a NamedOrBlankNode,
        predicate: &NamedNode,
        object: &'a Term,
    ) -> Option<LinkStatement<'a>> {
        let &LinkPredicate {
            kind, is_inverse, ..
        } = self
            .0
            .iter()
            .find(|candidate| candidate.iri == *predicate)?;
        let (NamedOrBlankNode::NamedNode(subject), Term::NamedNode(object)) = (subject, object)
        else {
            return None;
        };
        Some(if is_inverse {
            LinkStatement {
                cause: subject,
                effect: object,
                kind,
            }
        } else {
            LinkStatement {
                cause: object,
                effect: subject,
                kind,
            }
        })
    }

    pub fn match_triple<'a>(&self, triple: &'a Triple) -> Option<LinkStatement<'a>> {
        self.match_statement(&triple.subject, &triple.predicate, &triple.object)
    }
}

impl ModelDocument {
    /// Parses Turtle. A link that is only annotated is also asserted, since the simulator uses it.
    pub fn parse(file: &str, text: &str) -> Result<Self, Diagnostic> {
        let mut document = Self {
            file: file.to_owned(),
            ..Self::default()
        };
        for quad in parse_turtle(file, text)? {
            document.add_statement(quad.subject, quad.predicate, quad.object);
        }
        let find_reified_triple = |properties: &PropertySet| {
            let mut reified_triples =
                properties
                    .iter()
                    .enumerate()
                    .filter_map(|(index, property)| match property {
                        (predicate, Term::Triple(triple)) if *predicate == rdf::REIFIES => {
                            Some((index, (**triple).clone()))
                        }
                        _ => None,
                    });
            reified_triples
                .next()
                .filter(|_| reified_triples.next().is_none())
        };
        for (subject, mut properties) in std::mem::take(&mut document.subjects) {
            let Some((index, triple)) = find_reified_triple(&properties) else {
                document.subjects.insert(subject, properties);
                continue;
            };
            properties.shift_remove_index(index);
            let name = if let NamedOrBlankNode::NamedNode(name) = subject {
                Some(name)
            } else {
                None
            };
            document.annotations.push(TripleAnnotation {
                triple,
                name,
                properties,
            });
        }
        let predicates = LinkPredicates::new();
        let links: Vec<Triple> = document
            .annotations
            .iter()
            .map(|annotation| annotation.triple.clone())
            .filter(|triple| predicates.match_triple(triple).is_some())
            .collect();
        links
            .into_iter()
            .for_each(|link| document.add_statement(link.subject, link.predicate, link.object));
        Ok(document)
    }

    pub(super) fn add_statement(
        &mut self,
        subject: impl Into<NamedOrBlankNode>,
        predicate: NamedNode,
        object: impl Into<Term>,
    ) {
        self.subjects
            .entry(subject.into())
            .or_default()
            .insert((predicate, object.into()));
    }

    /// Returns all triples, including those of annotations.
    pub(super) fn collect_triples(&self) -> Vec<Triple> {
        let build_triples = |subject: NamedOrBlankNode, properties: &PropertySet| {
            properties
                .iter()
                .map(|(predicate, object)| {
                    Triple::new(subject.clone(), predicate.clone(), object.clone())
                })
                .collect::<Vec<_>>()
        };
        let mut triples: Vec<Triple> = self
            .subjects
            .iter()
            .flat_map(|(subject, properties)| build_triples(subject.clone(), properties))
            .collect();
        for annotation in &self.annotations {
            let reifier: NamedOrBlankNode = annotation
                .name
                .clone()
                .map_or_else(|| BlankNode::default().into(), Into::into);
            triples.push(Triple::new(
                reifier.clone(),
                rdf::REIFIES,
                annotation.triple.clone(),
            ));
            triples.extend(build_triples(reifier, &annotation.properties));
        }
        triples
    }

    /// Serializes each subject followed by the annotations on its statements. Parsing the output
    /// and serializing it again gives the same text.
    pub fn to_turtle(&self) -> String {
        let mut writer = TurtleWriter {
            text: "# In a link, the subject is the effect and the object is the cause.\n"
                .to_owned(),
            blank_node_ids: HashMap::new(),
        };
        writer
            .text
            .extend(PREFIXES.map(|(name, iri)| format!("@prefix {name}: <{iri}> .\n")));
        let mut annotations: IndexMap<&NamedOrBlankNode, Vec<&TripleAnnotation>> = IndexMap::new();
        for annotation in self
            .annotations
            .iter()
            .filter(|annotation| !annotation.properties.is_empty())
        {
            annotations
                .entry(&annotation.triple.subject)
                .or_default()
                .push(annotation);
        }
        for (subject, properties) in self
            .subjects
            .iter()
            .filter(|(_, properties)| !properties.is_empty())
        {
            let subject_text = writer.format_term(&subject.clone().into());
            writer.write_subject(&subject_text, properties);
            annotations
                .get_mut(subject)
                .into_iter()
                .flat_map(std::mem::take)
                .for_each(|annotation| writer.write_annotation(annotation));
        }
        annotations
            .into_values()
            .flatten()
            .for_each(|annotation| writer.write_annotation(annotation));
        writer.text
    }
}

struct TurtleWriter {
    text: String,
    /// Blank nodes are numbered as they appear, since a parser names them at random.
    blank_node_ids: HashMap<BlankNode, usize>,
}

impl TurtleWriter {
    fn write_subject(&mut self, subject: &str, properties: &PropertySet) {
        write!(self.text, "\n{subject}").ok();
        let mut previous_predicate = None;
        for (predicate, object) in properties {
            let object = self.format_term(object);
            let name = if *predicate == rdf::TYPE {
                "a".to_owned()
            } else {
                compact_iri(predicate)
            };
            match previous_predicate.replace(predicate) {
                Some(previous_predicate) if previous_predicate == predicate => {
                    write!(self.text, ",\n        {object}")
                }
                Some(_) => write!(self.text, " ;\n    {name} {object}"),
                None => write!(self.text, "\n    {name} {object}"),
            }
            .ok();
        }
        self.text += " .\n";
    }

    fn write_annotation(&mut self, annotation: &TripleAnnotation) {
        let name = annotation
            .name
            .as_ref()
            .map(|name| format!(" ~ {}", compact_iri(name)))
            .unwrap_or_default();
        let subject = format!("<< {}{name} >>", self.format_triple(&annotation.triple));
        self.write_subject(&subject, &annotation.properties);
    }

    fn format_triple(&mut self, triple: &Triple) -> String {
        format!(
            "{} {} {}",
            self.format_term(&triple.subject.clone().into()),
            compact_iri(&triple.predicate),
            self.format_term(&triple.object)
        )
    }

    fn format_term(&mut self, term: &Term) -> String {
        match term {
            Term::NamedNode(node) => compact_iri(node),
            Term::BlankNode(node) => {
                let next_id = self.blank_node_ids.len();
                format!(
                    "_:b{}",
                    self.blank_node_ids.entry(node.clone()).or_insert(next_id)
                )
            }
            Term::Literal(literal) => {
                let text = literal.value();
                let datatype = literal.datatype();
                let is_digits =
                    |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
                let is_bare = match text.strip_prefix('-').unwrap_or(text).split_once('.') {
                    Some((integer, fraction)) => {
                        datatype == xsd::DECIMAL && is_digits(integer) && is_digits(fraction)
                    }
                    None => {
                        datatype == xsd::INTEGER
                            && is_digits(text.strip_prefix('-').unwrap_or(text))
                            || datatype == xsd::BOOLEAN && ["true", "false"].contains(&text)
                    }
                };
                let full_text = literal.to_string();
                match full_text.strip_suffix(&datatype.to_string()) {
                    _ if is_bare => text.to_owned(),
                    Some(quoted) => quoted.to_owned() + &compact_iri(&datatype.into_owned()),
                    None => full_text,
                }
            }
            Term::Triple(triple) => format!("<<( {} )>>", self.format_triple(triple)),
        }
    }
}

/// Abbreviates an IRI with a standard prefix if possible, and otherwise wraps it in angle brackets.
pub fn compact_iri(node: &NamedNode) -> String {
    let is_plain = |local: &&str| {
        !local.is_empty() && local.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let apply_prefix = |&(name, iri): &(&str, &str)| {
        Some(format!(
            "{name}:{}",
            node.as_str().strip_prefix(iri).filter(is_plain)?
        ))
    };
    PREFIXES
        .iter()
        .find_map(apply_prefix)
        .unwrap_or_else(|| node.to_string())
}
