//! Causal models for browsing and querying (ACPS/1.0), with or without parameters.
//!
//! ```
//! let document = adam_model::causal::formats::parse_document("rain.dot", "digraph { Rain -> Wet <-
//! Sprinkler }").unwrap();
//! let model = document.build_model().unwrap();
//! let [rain, sprinkler, wet] = ["rain", "sprinkler", "wet"].map(|name|
//! model.resolve_variable(name).unwrap());
//! assert!(model.get_graph().find_open_trail(rain, sprinkler, &[]).is_none());
//! assert!(model.get_graph().find_open_trail(rain, sprinkler, &[wet]).is_some());
//! ```

pub mod attribution;
mod causal_path;
mod diff;
mod digraph;
mod document;
pub mod edit;
pub mod falsification;
pub mod formats;
pub mod independence;
pub mod inference;
mod reader;
mod search;
mod separation;
mod strength;
#[cfg(test)]
mod tests;
pub mod transmission;

use std::{collections::BTreeMap, ops::Mul};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::world::Mechanism;

pub use self::{
    causal_path::{CausalPath, CausalPathSummary},
    diff::ModelDifference,
    digraph::{Digraph, NodeId},
    document::{ModelDocument, compact_iri, expand_iri},
    separation::TrailStep,
};
pub use crate::world::rdf::build_variable_iri;

/// A validated model whose non-feedback links are acyclic. All edges run from cause to effect.
#[derive(Clone, Debug)]
pub struct CausalModel {
    pub label: String,
    /// Sorted by name.
    pub variables: Vec<CausalVariable>,
    /// One for each pair, sorted by effect and cause.
    pub links: Vec<CausalLink>,
    /// Edge `i` corresponds to `links[i]`.
    graph: Digraph,
    topological_order: Vec<NodeId>,
    /// Each variable's name, label and aliases, normalized.
    normalized_names: Vec<(String, NodeId)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CausalVariable {
    pub name: String,
    pub iri: String,
    pub label: String,
    pub aliases: Vec<String>,
    /// All other properties, such as `wsm:volatility`, as written. Multiple values are
    /// comma-separated.
    pub properties: BTreeMap<String, String>,
}

/// The combined direct effect of one variable on another.
#[derive(Clone, Debug, PartialEq)]
pub struct CausalLink {
    pub cause: NodeId,
    pub effect: NodeId,
    /// At least one.
    pub terms: Vec<LinkTerm>,
    /// The sign of the weights if there are any, since those are simulated, and otherwise that of
    /// the kind.
    pub sign: Option<LinkSign>,
    /// The fraction of the effect's typical move that a typical move of the cause produces.
    pub strength: Option<f64>,
}

/// One annotation of a link.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkTerm {
    pub kind: LinkKind,
    /// Its weights and threshold, by the names of their properties.
    #[serde(flatten, serialize_with = "serialize_mechanisms")]
    #[schemars(with = "BTreeMap<String, f64>")]
    pub mechanisms: Vec<Mechanism>,
    /// In years.
    #[serde(rename = "lagYears")]
    pub lag: Option<f64>,
    pub standard_error: Option<f64>,
    pub confidence: Option<f64>,
    pub source: Option<String>,
    pub reason: Option<String>,
}

/// The predicate that states a link.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum LinkKind {
    #[default]
    Causes,
    Promotes,
    Inhibits,
    Enables,
    Prevents,
    /// Acts at least one step later, and so may close a loop.
    Feedback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LinkSign {
    #[serde(rename = "+")]
    Plus,
    #[serde(rename = "-")]
    Minus,
}

impl Mul for LinkSign {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if self == other {
            Self::Plus
        } else {
            Self::Minus
        }
    }
}

impl LinkSign {
    pub fn get_symbol(self) -> &'static str {
        if self == Self::Plus { "+" } else { "−" }
    }

    pub fn from_number(number: f64) -> Option<Self> {
        (number != 0.0).then_some(if number > 0.0 {
            Self::Plus
        } else {
            Self::Minus
        })
    }
}

impl LinkKind {
    pub const ALL: [Self; 6] = [
        Self::Causes,
        Self::Promotes,
        Self::Inhibits,
        Self::Enables,
        Self::Prevents,
        Self::Feedback,
    ];

    /// Returns the command-line keyword.
    pub fn get_keyword(self) -> &'static str {
        match self {
            Self::Causes => "causes",
            Self::Promotes => "promotes",
            Self::Inhibits => "inhibits",
            Self::Enables => "enables",
            Self::Prevents => "prevents",
            Self::Feedback => "feedback",
        }
    }

    /// Returns the RDF predicate, whose subject is the effect.
    fn get_predicate(self) -> &'static str {
        match self {
            Self::Causes => "acps:hasDirectCause",
            Self::Promotes => "acps:promotes",
            Self::Inhibits => "acps:inhibits",
            Self::Enables => "acps:enables",
            Self::Prevents => "acps:prevents",
            Self::Feedback => "wsm:feedbackFrom",
        }
    }

    fn get_sign(self) -> Option<LinkSign> {
        match self {
            Self::Promotes | Self::Enables => Some(LinkSign::Plus),
            Self::Inhibits | Self::Prevents => Some(LinkSign::Minus),
            Self::Causes | Self::Feedback => None,
        }
    }

    fn from_sign(sign: Option<LinkSign>) -> Self {
        match sign {
            Some(LinkSign::Plus) => Self::Promotes,
            Some(LinkSign::Minus) => Self::Inhibits,
            None => Self::Causes,
        }
    }

    /// Whether stating `other` as well would be redundant. Every kind except `Feedback` implies
    /// `Causes`.
    fn implies_kind(self, other: Self) -> bool {
        self == other || other == Self::Causes && self != Self::Feedback
    }

    fn is_gate(self) -> bool {
        matches!(self, Self::Enables | Self::Prevents)
    }
}

impl CausalVariable {
    pub fn get_property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub fn get_number(&self, name: &str) -> Option<f64> {
        self.get_property(name)?.parse().ok()
    }

    pub fn is_measured(&self) -> bool {
        !matches!(self.get_property("acps:isMeasured"), Some("false" | "0"))
    }
}

fn serialize_mechanisms<S: serde::Serializer>(
    mechanisms: &[Mechanism],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        mechanisms
            .iter()
            .map(|mechanism| (mechanism.get_property_name(), mechanism.get_coefficient())),
    )
}

impl CausalLink {
    /// Whether it acts only at later steps.
    pub fn is_feedback(&self) -> bool {
        self.terms
            .iter()
            .all(|term| term.kind == LinkKind::Feedback)
    }

    /// Returns the kind that summarizes all terms of the link. It is never `Feedback`.
    pub fn get_kind(&self) -> LinkKind {
        let gate = self
            .terms
            .iter()
            .map(|term| term.kind)
            .find(|kind| kind.is_gate());
        gate.filter(|gate| gate.get_sign() == self.sign)
            .unwrap_or(LinkKind::from_sign(self.sign))
    }

    /// Returns the shortest lag of any term, in years.
    pub fn get_min_lag(&self) -> f64 {
        let lags = self.terms.iter().map(|term| term.lag.unwrap_or(0.0));
        lags.fold(f64::INFINITY, f64::min)
    }

    /// Returns the highest confidence of any term, since the link exists if any term does.
    pub fn get_confidence(&self) -> Option<f64> {
        self.terms
            .iter()
            .filter_map(|term| term.confidence)
            .reduce(f64::max)
    }

    /// Returns the score by which links and causal paths are sorted.
    pub fn get_ranking_score(&self) -> f64 {
        (self.strength.or(self.get_confidence())).unwrap_or(strength::UNWEIGHTED_STRENGTH)
    }
}

/// The result of [`CausalModel::build_acyclic_subgraph`].
pub struct AcyclicSubgraph {
    pub graph: Digraph,
    /// Whether feedback links were dropped to break a cycle.
    pub has_loop: bool,
}

impl CausalModel {
    /// Returns the graph of all links, including feedback.
    pub fn get_graph(&self) -> &Digraph {
        &self.graph
    }

    pub fn iter_incoming_links(&self, effect: NodeId) -> impl Iterator<Item = &CausalLink> {
        self.graph
            .get_incoming_edges(effect)
            .iter()
            .map(|&link| &self.links[link])
    }

    /// Returns the index of the link from `cause` to `effect`.
    pub fn find_link_index(&self, cause: NodeId, effect: NodeId) -> Option<usize> {
        let key = |link: &CausalLink| (link.effect, link.cause);
        self.links.binary_search_by_key(&(effect, cause), key).ok()
    }

    /// Returns the indices of the links on one `side` of variable `id`, strongest first.
    pub fn list_adjacent_links(&self, side: LinkSide, id: NodeId) -> Vec<usize> {
        let mut links = match side {
            LinkSide::Causes => self.graph.get_incoming_edges(id).to_vec(),
            LinkSide::Effects => self.graph.get_outgoing_edges(id).to_vec(),
        };
        links.sort_by(|&a, &b| {
            self.links[b]
                .get_ranking_score()
                .total_cmp(&self.links[a].get_ranking_score())
        });
        links
    }

    /// Whether it has parameters to simulate.
    pub fn has_parameters(&self) -> bool {
        (self.variables.iter()).any(|variable| variable.get_property("wsm:initialValue").is_some())
    }

    /// Whether `id` is a latent variable, such as one that represents a bidirected edge.
    pub fn is_latent(&self, id: NodeId) -> bool {
        !self.variables[id].is_measured()
    }

    pub fn get_names(&self, ids: &[NodeId]) -> Vec<&str> {
        ids.iter()
            .map(|&id| self.variables[id].name.as_str())
            .collect()
    }

    pub fn get_label(&self, id: NodeId) -> &str {
        &self.variables[id].label
    }

    /// Returns the subgraph on which the back-door criterion is sound for `endpoints`, and whether
    /// feedback links were dropped because they close a cycle among the ancestors.
    pub fn build_acyclic_subgraph(&self, endpoints: [NodeId; 2]) -> AcyclicSubgraph {
        let is_ancestor = self.graph.mark_ancestors(&endpoints);
        let subgraph = self
            .graph
            .filter_edges(|link| is_ancestor[self.links[link].effect]);
        match subgraph.sort_topologically() {
            Ok(_) => AcyclicSubgraph {
                graph: subgraph,
                has_loop: false,
            },
            Err(_) => AcyclicSubgraph {
                graph: self
                    .graph
                    .filter_edges(|link| !self.links[link].is_feedback()),
                has_loop: true,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkSide {
    Causes,
    Effects,
}

impl LinkSide {
    /// Returns the endpoint of `link` on this side.
    pub fn get_endpoint(self, link: &CausalLink) -> NodeId {
        match self {
            Self::Causes => link.cause,
            Self::Effects => link.effect,
        }
    }
}
