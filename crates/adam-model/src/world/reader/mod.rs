//! Reads and validates a [`World`] from RDF statements.

mod links;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, HashMap};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    graph::{Edge, sort_topologically},
    names,
};
use oxigraph::{model::Term, sparql::QuerySolution};

use super::{
    Link, Variable, VariableId, World,
    rdf::{PropertyReader, RdfGraph, get_term_text},
};

const MODELS_QUERY: &str =
    "SELECT ?model ?property ?value { ?model a acps:CausalModel ; ?property ?value }";

const INVERSE_PREDICATE: &str = "acps:isDirectCauseOf";
const FEEDBACK_PREDICATE: &str = "wsm:feedbackFrom";
pub(super) const LINK_PREDICATES: [&str; 7] = [
    "acps:hasDirectCause",
    "acps:promotes",
    "acps:inhibits",
    "acps:enables",
    "acps:prevents",
    INVERSE_PREDICATE,
    FEEDBACK_PREDICATE,
];

impl World {
    /// Parses the single `acps:CausalModel` in a Turtle file, or returns all validation errors.
    pub fn from_turtle(file: &str, text: &str) -> Result<Self, Vec<Diagnostic>> {
        Self::parse_world(file, text, true)
    }

    /// As [`World::from_turtle`], for a model that is to be calibrated and so needs no initial
    /// values.
    pub fn from_turtle_structure(file: &str, text: &str) -> Result<Self, Vec<Diagnostic>> {
        Self::parse_world(file, text, false)
    }

    fn parse_world(
        file: &str,
        text: &str,
        requires_initial_values: bool,
    ) -> Result<Self, Vec<Diagnostic>> {
        let graph = RdfGraph::parse(file, text)?;
        let mut reader = WorldReader {
            graph: &graph,
            location: SourceLocation::from_file(file),
            requires_initial_values,
            names: Vec::new(),
            diagnostics: Diagnostics::default(),
        };
        let world = reader
            .read_world()
            .map_err(|diagnostic| vec![diagnostic.with_location(&reader.location)])?;
        reader.diagnostics.into_result().map(|_| world)
    }
}

struct WorldReader<'a> {
    graph: &'a RdfGraph<'a>,
    location: SourceLocation,
    requires_initial_values: bool,
    /// The variables' names, sorted.
    names: Vec<String>,
    diagnostics: Diagnostics,
}

/// The name and properties of the `acps:CausalModel` resource.
struct ModelResource {
    name: String,
    properties: PropertyReader,
}

impl WorldReader<'_> {
    fn read_world(&mut self) -> Result<World, Diagnostic> {
        let ModelResource {
            name,
            properties: mut model,
        } = self.read_model()?;
        let label = model
            .take_text("rdfs:label")
            .unwrap_or_else(|| name.clone());
        let as_of = model.take_single("wsm:asOf", "a date such as 2025-12-31", |text| {
            text.parse().ok()
        });
        let step = model.take_period("wsm:step");
        let horizon = model.take_period("wsm:horizon");
        self.report_errors(&name, &name, model.into_diagnostics());

        let mut variables = self.read_variables()?;
        for Variable {
            calibration_hints, ..
        } in &mut variables
        {
            calibration_hints.horizon = calibration_hints.horizon.or(horizon);
        }
        let links = self.read_links()?;
        let unweighted = self.read_unweighted_links(&links)?;
        let topological_order = self.sort_variables(&links, &unweighted)?;
        let mut ids_by_normalized_name: HashMap<String, Vec<VariableId>> = HashMap::new();
        for (index, variable) in variables.iter().enumerate() {
            for alias in variable.iter_names() {
                let ids = ids_by_normalized_name
                    .entry(names::normalize_name(alias))
                    .or_default();
                ids.push(VariableId(index));
                ids.dedup();
            }
        }
        Ok(World {
            label,
            as_of,
            step,
            variables,
            links,
            unweighted_links: unweighted,
            topological_order,
            ids_by_normalized_name,
        })
    }

    fn read_model(&self) -> Result<ModelResource, Diagnostic> {
        let mut models = group_properties(self.graph.run_select(MODELS_QUERY)?, "model");
        match (models.pop(), models.is_empty()) {
            (Some(group), true) => Ok(ModelResource { name: get_term_text(&group.row["model"]), properties: group.properties }),
            (None, _) => Err(Diagnostic::new("the file has no acps:CausalModel").with_hint(
                "Declare one, as in `:world a acps:CausalModel ; acps:includesVariable :A, :B .`",
            )),
            (Some(_), false) => Err(Diagnostic::new("the file has more than one acps:CausalModel")
                .with_hint("Keep one model in a file.")),
        }
    }

    fn sort_variables(
        &self,
        links: &[Link],
        unweighted: &[Edge<VariableId>],
    ) -> Result<Vec<VariableId>, Diagnostic> {
        let direct_links = links.iter().filter(|link| !link.is_feedback);
        let mut edges: Vec<Edge> = direct_links
            .map(|link| Edge {
                cause: link.cause.0,
                effect: link.effect.0,
            })
            .collect();
        edges.extend(unweighted.iter().map(|edge| Edge {
            cause: edge.cause.0,
            effect: edge.effect.0,
        }));
        edges.sort();
        edges.dedup();
        let order = sort_topologically(self.names.len(), &edges).map_err(|cycle| {
            let names: Vec<&str> = cycle
                .iter()
                .map(|&index| self.names[index].as_str())
                .collect();
            Diagnostic::new(format!(
                "the direct causes form a cycle: {}",
                names.join(" → ")
            ))
            .with_hint("Write one of these links as wsm:feedbackFrom, with a lag.")
        })?;
        Ok(order.into_iter().map(VariableId).collect())
    }

    fn resolve_id(&self, name: &str) -> Result<VariableId, Diagnostic> {
        self.names
            .binary_search_by(|candidate| candidate.as_str().cmp(name))
            .map(VariableId)
            .map_err(|_| {
                Diagnostic::new(format!("the model has no variable {}", quote_text(name)))
                    .with_hint(names::suggest_name(
                        name,
                        self.names.iter().map(String::as_str),
                    ))
            })
    }

    fn report_errors(&mut self, subject: &str, context: &str, diagnostics: Vec<Diagnostic>) {
        // Locating a subject scans the file, so only the first errors get a line number.
        const MAX_LOCATED_ERRORS: usize = 100;
        for diagnostic in diagnostics {
            let location = if self.diagnostics.errors.len() < MAX_LOCATED_ERRORS {
                self.graph.locate_subject(subject)
            } else {
                self.location.clone()
            };
            self.diagnostics.add_error(Diagnostic {
                location,
                message: format!("{context}: {}", diagnostic.message),
                hint: diagnostic.hint,
            });
        }
    }
}

/// A resource's properties and its first query row.
struct PropertyGroup {
    row: QuerySolution,
    properties: PropertyReader,
}

/// Groups `?property ?value` rows by the resource in column `key`, and returns each group with its
/// first row.
fn group_properties(rows: Vec<QuerySolution>, key: &str) -> Vec<PropertyGroup> {
    let mut groups: BTreeMap<String, (Option<QuerySolution>, PropertyReader)> = BTreeMap::new();
    for row in rows {
        let (first_row, properties) = groups
            .entry(row.get(key).map(Term::to_string).unwrap_or_default())
            .or_default();
        properties.add_solution(&row);
        first_row.get_or_insert(row);
    }
    groups
        .into_values()
        .filter_map(|(first_row, properties)| {
            Some(PropertyGroup {
                row: first_row?,
                properties,
            })
        })
        .collect()
}
