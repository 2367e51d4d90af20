//! The causal model of the economy, as the simulator sees it.
//!
//! ```
//! let world = adam_model::world::World::from_turtle("tiny.ttl", r#"
//!     :tiny a acps:CausalModel ; acps:includesVariable :Oil, :Airlines .
//!     :Oil wsm:scale wsm:Log ; wsm:initialValue 60 .
//!     :Airlines wsm:scale wsm:Log ; wsm:initialValue 100 .
//!     :Airlines acps:inhibits :Oil .
//!     << :Airlines acps:inhibits :Oil >> wsm:impact -0.4 .
//! "#).unwrap();
//! assert_eq!(world[world.links[0].cause].name, "Oil");
//! ```

mod calibration_hints;
mod discretization;
mod equation;
mod link;
pub mod rdf;
mod reader;
mod restatement;

mod variable;
mod what_if_metadata;
mod writer;

use std::{
    collections::HashMap,
    ops::{Index, IndexMut},
};

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    graph::Edge,
    names,
    time::Period,
};
use jiff::civil::Date;

pub use self::{
    calibration_hints::{CalibrationHints, VariableParameter, WeightPrior},
    discretization::{LinkWeights, StepCoefficients},
    equation::{EquationTerm, StepEquation},
    link::{Link, LinkEvidence, Mechanism},
    restatement::{InitialLevel, InitialState},
    variable::{MixtureComponent, TailMixture, Variable, VariableScale, VolatilityDriver},
    what_if_metadata::{HistoricalMove, WhatIfMetadata},
};

/// A variable's index in its world, whose variables are sorted by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub usize);

/// A validated model: its non-feedback links are acyclic, and every parameter is in range.
#[derive(Clone, Debug)]
pub struct World {
    pub label: String,
    pub as_of: Option<Date>,
    /// The step that the parameters were fitted for. No run is simulated at a coarser one.
    pub step: Option<Period>,
    pub variables: Vec<Variable>,
    /// Sorted by effect, cause and lag.
    pub links: Vec<Link>,
    /// The links that are declared without a weight, and so have no effect in a simulation.
    pub unweighted_links: Vec<Edge<VariableId>>,
    topological_order: Vec<VariableId>,
    ids_by_normalized_name: HashMap<String, Vec<VariableId>>,
}

/// A `level`, and the variable that is its annualised `growth` rate in percent.
#[derive(Clone, Copy, Debug)]
pub struct GrowthPair {
    pub growth: VariableId,
    pub level: VariableId,
}

impl World {
    pub fn iter_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.variables.len()).map(VariableId)
    }

    /// Returns all variables, each after its direct causes.
    pub fn get_topological_order(&self) -> &[VariableId] {
        &self.topological_order
    }

    pub fn iter_growth_pairs(&self) -> impl Iterator<Item = GrowthPair> {
        /// Converts a rate in percent to a change of the logarithm.
        const PERCENT_ACCRUAL: Mechanism = Mechanism::Accrual(0.01);
        let is_compounding = |link: &&Link| {
            link.mechanism == PERCENT_ACCRUAL
                && self[link.effect].scale == VariableScale::Log
                && self.get_incoming_links(link.effect).len() == 1
        };
        self.links
            .iter()
            .filter(is_compounding)
            .map(|link| GrowthPair {
                growth: link.cause,
                level: link.effect,
            })
    }

    /// Returns the links that end at `effect`.
    pub fn get_incoming_links(&self, effect: VariableId) -> &[Link] {
        let start = self.links.partition_point(|link| link.effect < effect);
        let end = self.links.partition_point(|link| link.effect <= effect);
        &self.links[start..end]
    }

    /// Sorts links into the canonical order, since floating-point sums depend on the order of their
    /// terms.
    pub fn sort_links(links: &mut [Link]) {
        let key = |link: &Link| {
            (
                link.effect,
                link.cause,
                link.is_feedback,
                link.lag,
                link.mechanism,
            )
        };
        links.sort_by(|a, b| {
            key(a)
                .partial_cmp(&key(b))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
    }

    /// Returns the unique variable with this name, label or alias, ignoring case.
    pub fn lookup_variable(&self, name: &str) -> Option<VariableId> {
        let exact_match = self
            .variables
            .binary_search_by(|v| v.name.as_str().cmp(name))
            .ok();
        exact_match.map(VariableId).or_else(|| {
            match self
                .ids_by_normalized_name
                .get(&names::normalize_name(name))?[..]
            {
                [id] => Some(id),
                _ => None,
            }
        })
    }

    /// As [`World::lookup_variable`], but returns an error with a suggestion if `name` is unknown
    /// or ambiguous.
    pub fn resolve_variable(&self, name: &str) -> Result<VariableId, Diagnostic> {
        if let Some(id) = self.lookup_variable(name) {
            return Ok(id);
        }
        match self
            .ids_by_normalized_name
            .get(&names::normalize_name(name))
        {
            Some(ids) => {
                let names: Vec<&str> = ids.iter().map(|&id| self[id].name.as_str()).collect();
                Err(
                    Diagnostic::new(format!("{} names more than one variable", quote_text(name)))
                        .with_hint(format!("Write {}.", names.join(" or "))),
                )
            }
            None => {
                let closest_name = self
                    .find_closest_variable(name)
                    .map_or(name, |id| &self[id].name);
                let candidates = self.variables.iter().map(|v| v.name.as_str());
                Err(
                    Diagnostic::new(format!("the world has no variable {}", quote_text(name)))
                        .with_hint(names::suggest_name(closest_name, candidates)),
                )
            }
        }
    }

    /// Returns the variable for which the unknown `name` is most likely a typo.
    pub fn find_closest_variable(&self, name: &str) -> Option<VariableId> {
        let closest_name =
            names::find_closest_name(name, self.variables.iter().flat_map(Variable::iter_names))?;
        self.ids_by_normalized_name
            .get(&names::normalize_name(closest_name))?
            .first()
            .copied()
    }

    /// Returns, for each variable, whether it is in `sources` or reachable from one through links
    /// or volatility drivers.
    pub fn mark_descendants(&self, sources: impl IntoIterator<Item = VariableId>) -> Vec<bool> {
        let drivers = self
            .iter_ids()
            .filter_map(|id| Some((self[id].volatility_driver?.variable, id)));
        self.mark_reachable(
            self.links
                .iter()
                .map(|link| (link.cause, link.effect))
                .chain(drivers),
            sources,
        )
    }

    /// Iterates over `effects` and their ancestors, in ID order.
    pub fn iter_ancestors(
        &self,
        effects: impl IntoIterator<Item = VariableId>,
    ) -> impl Iterator<Item = VariableId> {
        let reached = self.mark_reachable(
            self.links.iter().map(|link| (link.effect, link.cause)),
            effects,
        );
        self.iter_ids().filter(move |id| reached[id.0])
    }

    fn mark_reachable(
        &self,
        edges: impl Iterator<Item = (VariableId, VariableId)>,
        sources: impl IntoIterator<Item = VariableId>,
    ) -> Vec<bool> {
        let mut successors = vec![Vec::new(); self.variables.len()];
        edges.for_each(|(from, to)| successors[from.0].push(to));
        let mut reached = vec![false; self.variables.len()];
        let mut stack: Vec<VariableId> = sources.into_iter().collect();
        while let Some(VariableId(index)) = stack.pop() {
            reached[index] = true;
            stack.append(&mut successors[index]);
        }
        reached
    }
}

impl Index<VariableId> for World {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }
}

impl IndexMut<VariableId> for World {
    fn index_mut(&mut self, id: VariableId) -> &mut Variable {
        &mut self.variables[id.0]
    }
}
