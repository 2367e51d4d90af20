//! Accumulates nodes and edges with untyped attributes, and converts them to RDF statements.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
    names::{self, normalize_name, normalize_unicode},
};
use indexmap::{IndexMap, IndexSet};
use oxigraph::model::{Literal, vocab::rdf};

use crate::{
    causal::{
        LinkKind, ModelDocument,
        document::{PropertySet, expand_iri},
        edit::{get_weight_sign, parse_property_value, set_property},
    },
    world::rdf::build_variable_iri,
};

/// Attribute values by lower-case name.
pub type AttributeMap = BTreeMap<String, String>;

#[derive(Default)]
pub struct GraphBuilder {
    variables: IndexMap<String, PropertySet>,
    links: Vec<ImportedLink>,
    /// Pairs with a latent common cause.
    confounded_pairs: IndexSet<[String; 2]>,
    /// One statement can expand to many edges, so these counters measure the expanded graph.
    edge_count: usize,
    byte_count: u64,
}

struct ImportedLink {
    cause: String,
    effect: String,
    kind: LinkKind,
    properties: PropertySet,
}

const COMMENT_PROPERTY: &str = "rdfs:comment";

/// Maps edge attributes to RDF properties, in the order that they are applied. `label` often holds
/// a reason or lag.
const LINK_ATTRIBUTES: [(&str, &str); 10] = [
    ("impact", "wsm:impact"),
    ("pull", "wsm:pull"),
    ("anchor", "wsm:anchor"),
    ("accrual", "wsm:accrual"),
    ("threshold", "wsm:threshold"),
    ("lag", "acps:temporalLag"),
    ("confidence", "acps:hasConfidenceScore"),
    ("source", "acps:hasDataSource"),
    ("label", COMMENT_PROPERTY),
    ("reason", COMMENT_PROPERTY),
];

/// Converts edge attributes to RDF properties. A lag given as a step count has no duration, so it
/// is kept at the start of the comment.
fn parse_link_properties(attributes: &AttributeMap) -> Result<PropertySet, Diagnostic> {
    let mut properties = PropertySet::new();
    let mut lag_comment = None;
    for (key, property) in LINK_ATTRIBUTES {
        let Some(text) = attributes.get(key).filter(|text| !text.is_empty()) else {
            continue;
        };
        if key == "lag" && text.parse::<u32>().is_ok_and(|steps| steps > 0) {
            let comment = lag_comment.insert(format!("Lag {text}."));
            set_property(
                &mut properties,
                COMMENT_PROPERTY,
                Some(Literal::from(comment.as_str()).into()),
            );
            continue;
        }
        let mut value = parse_property_value(property, text)?;
        if let (COMMENT_PROPERTY, Some(lag)) = (property, &lag_comment) {
            let comment = value.map_or_else(|| lag.clone(), |_| format!("{lag} {text}"));
            value = Some(Literal::from(comment).into());
        }
        set_property(&mut properties, property, value);
    }
    Ok(properties)
}

impl GraphBuilder {
    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.contains_key(&*normalize_unicode(name))
    }

    /// Adds the memory for copies of `names` and `attributes` to the total, and checks it against
    /// the limit.
    pub(super) fn account_memory(
        &mut self,
        names: &[&str],
        attributes: &AttributeMap,
    ) -> Result<(), Diagnostic> {
        const ENTRY_OVERHEAD_BYTES: usize = 100;
        let entries = attributes
            .iter()
            .map(|(key, value)| ENTRY_OVERHEAD_BYTES + key.len() + value.len());
        self.byte_count += names
            .iter()
            .map(|name| name.len())
            .chain(entries)
            .sum::<usize>() as u64;
        limits::EXPANDED_MODEL_BYTES.check_amount(self.byte_count)
    }

    /// Adds or updates a variable. `defaults` apply only at its first mention.
    pub fn add_variable(
        &mut self,
        name: &str,
        defaults: &AttributeMap,
        explicit: &AttributeMap,
    ) -> Result<(), Diagnostic> {
        if name.trim().is_empty() || name.chars().all(|c| c == '.') {
            return Err(Diagnostic::new("a variable has no name").with_hint("Give it one."));
        }
        let name = &*normalize_unicode(name);
        let is_new = !self.has_variable(name);
        self.account_memory(&[name], explicit)?;
        if is_new {
            self.account_memory(&[], defaults)?;
            self.variables.insert(name.to_owned(), PropertySet::new());
        }
        for (key, value) in defaults.iter().filter(|_| is_new).chain(explicit) {
            let is_false = ["no", "false", "0"].contains(&normalize_name(value).as_str());
            let (property, value) = match key.as_str() {
                "label" if !value.trim().is_empty() && value != "\\N" => {
                    ("rdfs:label", Literal::from(value.as_str()))
                }
                "latent" | "unobserved" => ("acps:isMeasured", is_false.into()),
                "observed" | "measured" => ("acps:isMeasured", (!is_false).into()),
                _ => continue,
            };
            set_property(&mut self.variables[name], property, Some(value.into()));
        }
        self.check_size()
    }

    pub fn add_link(
        &mut self,
        cause: &str,
        effect: &str,
        attributes: &AttributeMap,
    ) -> Result<(), Diagnostic> {
        self.account_memory(&[], attributes)?;
        self.edge_count += 1;
        let properties = parse_link_properties(attributes)?;
        let kind = match attributes
            .get("kind")
            .or(attributes.get("sign"))
            .map(|keyword| keyword.trim().to_lowercase())
            .as_deref()
        {
            None | Some("") => LinkKind::from_sign(get_weight_sign(&properties)),
            Some("+" | "1" | "+1" | "positive") => LinkKind::Promotes,
            Some("-" | "−" | "-1" | "negative") => LinkKind::Inhibits,
            Some(keyword) => LinkKind::ALL
                .into_iter()
                .find(|kind| kind.get_keyword() == keyword)
                .ok_or_else(|| {
                    Diagnostic::new(format!("{} is not a kind of link", quote_text(keyword)))
                        .with_hint(names::suggest_name(
                            keyword,
                            LinkKind::ALL.map(LinkKind::get_keyword),
                        ))
                })?,
        };
        for name in [cause, effect] {
            self.add_variable(name, &AttributeMap::new(), &AttributeMap::new())?;
        }
        let [cause, effect] = [cause, effect].map(|name| normalize_unicode(name).into_owned());
        self.links.push(ImportedLink {
            cause,
            effect,
            kind,
            properties,
        });
        self.check_size()
    }

    pub fn add_confounded_pair(&mut self, first: &str, second: &str) -> Result<(), Diagnostic> {
        self.account_memory(&[first, second], &AttributeMap::new())?;
        // It becomes a variable and two links.
        self.edge_count += 3;
        let mut pair = [first, second].map(|name| normalize_unicode(name).into_owned());
        pair.sort();
        self.confounded_pairs.insert(pair);
        self.check_size()
    }

    pub(super) fn build_undirected_error(first: &str, second: &str) -> Diagnostic {
        Diagnostic::new(format!(
            "the edge between {} and {} has no direction",
            quote_text(first),
            quote_text(second)
        ))
        .with_hint("Write `->` from cause to effect, or `<->` for a latent common cause.")
    }

    fn check_size(&self) -> Result<(), Diagnostic> {
        limits::GRAPH_SIZE.check_amount((self.variables.len() + self.edge_count) as u64)
    }

    pub fn into_document(mut self, file: &str) -> ModelDocument {
        for [first, second] in std::mem::take(&mut self.confounded_pairs) {
            let mut name = format!("U_{first}_{second}");
            while self.has_variable(&name) {
                name.push('_');
            }
            let initial_properties = [
                (
                    "rdfs:label",
                    Literal::from(format!("hidden cause of {first} and {second}")),
                ),
                ("acps:isMeasured", false.into()),
            ];
            self.variables.insert(
                name.clone(),
                initial_properties
                    .into_iter()
                    .map(|(property, value)| (expand_iri(property), value.into()))
                    .collect(),
            );
            self.links
                .extend([first, second].map(|effect| ImportedLink {
                    cause: name.clone(),
                    effect,
                    kind: LinkKind::Causes,
                    properties: PropertySet::new(),
                }));
        }
        let mut document = ModelDocument {
            file: file.to_owned(),
            ..ModelDocument::default()
        };
        for (name, properties) in self.variables {
            let type_statement = (rdf::TYPE.into_owned(), expand_iri("acps:Variable").into());
            let mut merged: PropertySet = [
                type_statement,
                (
                    expand_iri("rdfs:label"),
                    Literal::from(name.as_str()).into(),
                ),
            ]
            .into_iter()
            .collect();
            merged.retain(|(property, _)| {
                !properties.iter().any(|(existing, _)| existing == property)
            });
            merged.extend(properties);
            document
                .subjects
                .insert(build_variable_iri(&name).into(), merged);
        }
        for ImportedLink {
            cause,
            effect,
            kind,
            properties,
        } in self.links
        {
            document.insert_link(
                build_variable_iri(&cause),
                build_variable_iri(&effect),
                kind,
                None,
                properties,
            );
        }
        document
    }
}

impl ModelDocument {
    /// Declares a model called `name` if there is none, and has it include every variable.
    pub fn declare_model(&mut self, name: &str) {
        let existing_model = self.iter_instances("acps:CausalModel").next().cloned();
        let model = existing_model.unwrap_or_else(|| {
            let model = build_variable_iri(&format!("model_{name}"));
            let initial_properties = [
                (
                    rdf::TYPE.into_owned(),
                    expand_iri("acps:CausalModel").into(),
                ),
                (expand_iri("rdfs:label"), Literal::from(name).into()),
            ];
            self.subjects.shift_insert(
                0,
                model.clone().into(),
                initial_properties.into_iter().collect(),
            );
            model.into()
        });
        for variable in self
            .collect_variable_nodes()
            .into_iter()
            .cloned()
            .collect::<Vec<_>>()
        {
            self.add_statement(
                model.clone(),
                expand_iri("acps:includesVariable"),
                variable.clone(),
            );
            self.add_statement(
                variable,
                rdf::TYPE.into_owned(),
                expand_iri("acps:Variable"),
            );
        }
    }
}
