//! Differences between two versions of a model.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::CausalModel;
use crate::world::rdf::format_xsd_duration;

/// A change to one property of a variable or link. If `property` is `None`, the subject itself was
/// added or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ModelDifference {
    pub subject: String,
    pub property: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
}

type PropertiesBySubject = BTreeMap<String, BTreeMap<String, String>>;

impl CausalModel {
    pub fn compute_differences(&self, newer: &Self) -> Vec<ModelDifference> {
        let before = self.collect_properties();
        let after = newer.collect_properties();
        let mut differences = Vec::new();
        for subject in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let mut push_difference = |property, before, after| {
                differences.push(ModelDifference {
                    subject: subject.clone(),
                    property,
                    before,
                    after,
                })
            };
            let (Some(before), Some(after)) = (before.get(subject), after.get(subject)) else {
                let format_properties = |subjects: &PropertiesBySubject| {
                    Some(
                        subjects
                            .get(subject)?
                            .iter()
                            .map(|(name, value)| format!("{name} {value}"))
                            .collect::<Vec<_>>()
                            .join(", "),
                    )
                };
                push_difference(None, format_properties(&before), format_properties(&after));
                continue;
            };
            for property in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                if before.get(property) != after.get(property) {
                    push_difference(
                        Some(property.clone()),
                        before.get(property).cloned(),
                        after.get(property).cloned(),
                    );
                }
            }
        }
        differences
    }

    fn collect_properties(&self) -> PropertiesBySubject {
        let mut subjects = PropertiesBySubject::new();
        for variable in &self.variables {
            let shorten_property = |(name, value): (&String, &String)| {
                (
                    name.rsplit(':')
                        .next()
                        .unwrap_or(name)
                        .replace("hasDataSource", "source"),
                    value.clone(),
                )
            };
            let properties = subjects.entry(variable.name.clone()).or_default();
            properties.extend(variable.properties.iter().map(shorten_property));
            properties.insert("label".to_owned(), variable.label.clone());
            properties.extend(
                (!variable.aliases.is_empty())
                    .then(|| ("aliases".to_owned(), variable.aliases.join(", "))),
            );
        }
        for link in &self.links {
            for (index, term) in link.terms.iter().enumerate() {
                let term_suffix = if index > 0 {
                    format!(" (term {})", index + 1)
                } else {
                    String::new()
                };
                let subject = format!(
                    "{} → {}{term_suffix}",
                    self.variables[link.cause].name, self.variables[link.effect].name
                );
                let weights = term.mechanisms.iter().map(|mechanism| {
                    (
                        mechanism.get_property_name(),
                        Some(mechanism.get_coefficient().to_string()),
                    )
                });
                let metadata = [
                    ("kind", Some(term.kind.get_keyword().to_owned())),
                    ("lag", term.lag.and_then(format_xsd_duration)),
                    (
                        "standard error",
                        term.standard_error.map(|error| error.to_string()),
                    ),
                    (
                        "confidence",
                        term.confidence.map(|confidence| confidence.to_string()),
                    ),
                    ("source", term.source.clone()),
                    ("reason", term.reason.clone()),
                ];
                subjects.insert(
                    subject,
                    weights
                        .chain(metadata)
                        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
                        .collect(),
                );
            }
        }
        subjects
    }
}
