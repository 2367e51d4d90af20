//! A causal graph whose nodes are measured in a table, and the search for the nodes where a change
//! originated.

use std::ops::Range;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    limits,
    names::normalize_name,
    statistics::compute_mean,
};
use adam_import::sources::CubeSource;
use adam_investigation::{
    cube::{Cube, CubeQuery},
    flow::{self, NodeTraffic, TrafficSample},
    mechanisms::{self, ByPhase, ChangeOrigin, NodeMoments, Phase},
    metric::{Metric, MetricTerm},
    slices::get_max_confidence,
    study::WindowStudy,
};
use adam_model::causal::{CausalModel, NodeId};
use indexmap::IndexSet;

use super::{
    MIN_BASELINE_PERIODS,
    data::{AggregatedTable, TableAggregator},
};

/// Minimum number of baseline periods for regressing a node on its parents; the conventional
/// large-sample threshold.
const MIN_REGRESSION_PERIODS: usize = 30;

/// A quantity whose mean is a first or second moment of the nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MomentTerm {
    Node(NodeId),
    /// The smaller ID is first.
    Product(NodeId, NodeId),
}

type MomentTerms = IndexSet<MomentTerm>;

pub struct MeasuredGraph {
    pub model: CausalModel,
    pub target: NodeId,
    pub nodes: NodeSource,
}

pub enum NodeSource {
    /// The nodes are the values of this cube's only dimension.
    Values(AggregatedTable),
    /// The nodes are columns, and the cube holds these terms.
    Columns {
        aggregate: AggregatedTable,
        terms: MomentTerms,
    },
}

impl MeasuredGraph {
    /// If the nodes are the values of a dimension of `main`, `main` is reduced to the target's
    /// rows.
    pub fn new(
        model: CausalModel,
        target: Option<&str>,
        metric: &Metric,
        source: &dyn CubeSource,
        aggregator: &mut TableAggregator,
        main: &mut AggregatedTable,
    ) -> Result<Self, Error> {
        let find_column = |id: NodeId| {
            let names = [&model.variables[id].name, &model.variables[id].label]
                .map(|name| normalize_name(name));
            source
                .get_column_names()
                .iter()
                .find(|title| names.contains(&normalize_name(title)))
        };
        let target = resolve_target(&model, target, metric)?;
        let name = quote_text(model.get_label(target));
        let nodes = match (find_column(target), &main.cube.dimensions[..]) {
            (Some(_), _) => {
                let terms = collect_moment_terms(&model, target, |id| find_column(id).is_some())?;
                let build_term =
                    |id: NodeId| MetricTerm::Column(find_column(id).cloned().unwrap_or_default());
                let build_metric_term = |&term: &MomentTerm| match term {
                    MomentTerm::Node(id) => build_term(id),
                    MomentTerm::Product(first, second) => {
                        build_term(first).apply_operator('*', build_term(second))
                    }
                };
                let metric_terms = terms.iter().map(build_metric_term).collect();
                NodeSource::Columns {
                    aggregate: aggregator.aggregate_terms(source, metric_terms)?,
                    terms,
                }
            }
            (None, [dimension]) => {
                let is_target = |value: &String| model.resolve_variable(value) == Ok(target);
                let leaf = main.cube.values[0]
                    .iter()
                    .position(is_target)
                    .ok_or_else(|| {
                        let dimension = quote_text(dimension);
                        Diagnostic::new(format!(
                            "the target {name} is neither a column nor a value of {dimension}"
                        ))
                    })?;
                let target_aggregate = AggregatedTable {
                    cube: main.cube.extract_leaf(leaf),
                    measures: main.measures.clone(),
                    query: main.query.clone(),
                };
                NodeSource::Values(std::mem::replace(main, target_aggregate))
            }
            (None, _) => {
                return Err(Diagnostic::new(format!("the target {name} is not a column"))
                    .with_hint("A graph's nodes are the table's columns, or the values of one --by column.")
                    .into());
            }
        };
        Ok(Self {
            model,
            target,
            nodes,
        })
    }

    /// Returns the nodes where the change originated, in rank order.
    pub fn find_origins(&self, study: &WindowStudy) -> Vec<ChangeOrigin> {
        let aggregate = match &self.nodes {
            NodeSource::Columns { aggregate, terms } => {
                return self.find_origins_in_columns(study, &aggregate.cube, terms);
            }
            NodeSource::Values(aggregate) => aggregate,
        };
        let node_series = self.collect_node_series(aggregate);
        let traffic = Vec::from_iter(
            node_series
                .iter()
                .map(|series| compute_traffic(series, study)),
        );
        if study.actual.window.start >= MIN_REGRESSION_PERIODS {
            let get_measured_series = |node: NodeId| {
                if traffic[node].is_some() {
                    &node_series[node][..]
                } else {
                    &[]
                }
            };
            return self.find_origins_by_regression(study, get_measured_series);
        }
        let cap_confidence = |origin: ChangeOrigin| ChangeOrigin {
            confidence: origin.confidence.min(get_max_confidence(study)),
            ..origin
        };
        let origins = flow::rank_traffic_origins(self.model.get_graph(), self.target, &traffic);
        origins.into_iter().map(cap_confidence).collect()
    }

    fn find_origins_in_columns(
        &self,
        study: &WindowStudy,
        cube: &Cube,
        terms: &MomentTerms,
    ) -> Vec<ChangeOrigin> {
        let graph = self.model.get_graph();
        let period_ranges = split_periods(study);
        let totals = ByPhase::from_fn(|phase| cube.compute_totals(&[period_ranges[phase].clone()]));
        let compute_mean = |term: MomentTerm, phase: Phase| {
            let term = terms.get_index_of(&term)?;
            Some(
                totals[phase][CubeQuery::get_sum_index(term)]
                    / totals[phase][CubeQuery::get_count_index(term)],
            )
            .filter(|mean| mean.is_finite())
        };
        let covariance = |a: NodeId, b: NodeId, phase: Phase| {
            Some(
                compute_mean(MomentTerm::Product(a.min(b), a.max(b)), phase)?
                    - compute_mean(MomentTerm::Node(a), phase)?
                        * compute_mean(MomentTerm::Node(b), phase)?,
            )
        };
        let compute_means = |node: NodeId| {
            ByPhase::try_from_fn(|phase| compute_mean(MomentTerm::Node(node), phase))
        };
        let counts = ByPhase::from_fn(|phase| totals[phase][CubeQuery::ROW_COUNT_INDEX]);
        let moments = NodeMoments {
            means: (0..graph.get_node_count()).map(compute_means).collect(),
            counts,
            covariance: &|a, b, phase| covariance(a, b, phase).unwrap_or(0.0),
        };
        // The metric may be the target's sum instead of its mean.
        let scale = if study.measures[0].denominator.is_some() {
            1.0
        } else {
            counts.window
        };
        let max_confidence = if counts.baseline < MIN_BASELINE_PERIODS as f64 {
            get_max_confidence(study)
        } else {
            1.0
        };
        let scale_origin = |origin: ChangeOrigin| ChangeOrigin {
            contribution: scale * origin.contribution,
            confidence: origin.confidence.min(max_confidence),
            ..origin
        };
        mechanisms::rank_mechanism_shifts(graph, self.target, &moments)
            .into_iter()
            .map(scale_origin)
            .collect()
    }

    /// Returns each node's metric and volume per period; empty for a node that is not in the table.
    fn collect_node_series(
        &self,
        AggregatedTable { cube, measures, .. }: &AggregatedTable,
    ) -> Vec<Vec<TrafficSample>> {
        let measure = &measures[0];
        let mut node_series = vec![Vec::new(); self.model.variables.len()];
        for (leaf, value) in cube.values[0].iter().enumerate() {
            if let Ok(node) = self.model.resolve_variable(value) {
                let volumes = match measure.denominator {
                    Some(denominator) => cube.compute_series([leaf], denominator),
                    None => vec![1.0; cube.periods.len()],
                };
                node_series[node] = measure
                    .compute_series(cube, &[leaf])
                    .into_iter()
                    .zip(volumes)
                    .map(|(level, volume)| TrafficSample { level, volume })
                    .collect();
            }
        }
        node_series
    }

    fn find_origins_by_regression<'a>(
        &self,
        study: &WindowStudy,
        series: impl Fn(NodeId) -> &'a [TrafficSample],
    ) -> Vec<ChangeOrigin> {
        let graph = self.model.get_graph();
        let period_ranges = split_periods(study);
        let iter_levels = |node: NodeId, phase: Phase| {
            let periods = series(node)
                .get(period_ranges[phase].clone())
                .unwrap_or_default();
            periods.iter().map(|period| period.level)
        };
        let compute_means = |node: NodeId| {
            ByPhase::try_from_fn(|phase| compute_finite_mean(iter_levels(node, phase)))
        };
        let means = Vec::from_iter((0..graph.get_node_count()).map(compute_means));
        let covariance = |a: NodeId, b: NodeId, phase: Phase| {
            let get_mean = |node: NodeId| means[node].map_or(0.0, |levels| levels[phase]);
            let paired_levels = iter_levels(a, phase).zip(iter_levels(b, phase));
            compute_finite_mean(paired_levels.map(|(x, y)| (x - get_mean(a)) * (y - get_mean(b))))
                .unwrap_or(0.0)
        };
        let moments = NodeMoments {
            means: means.clone(),
            counts: ByPhase::from_fn(|phase| period_ranges[phase].len() as f64),
            covariance: &covariance,
        };
        mechanisms::rank_mechanism_shifts(graph, self.target, &moments)
    }
}

fn split_periods(study: &WindowStudy) -> ByPhase<Range<usize>> {
    let window = study.actual.window.clone();
    ByPhase {
        baseline: 0..window.start,
        window,
    }
}

/// Returns the mean of the finite `values`, or `None` if there are none.
fn compute_finite_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    (!values.is_empty()).then(|| compute_mean(&values))
}

/// Returns `None` unless the node was measured both before and within the window.
fn compute_traffic(series: &[TrafficSample], study: &WindowStudy) -> Option<NodeTraffic> {
    let after = series.get(study.actual.window.clone())?.to_vec();
    let before = study
        .actual
        .reference
        .iter()
        .flat_map(|periods| &series[periods.clone()]);
    let (sum, volume) = before.filter(|period| period.level.is_finite()).fold(
        (0.0, 0.0),
        |(sum, total_volume), period| {
            (
                sum + period.level * period.volume,
                total_volume + period.volume,
            )
        },
    );
    (volume > 0.0 && after.iter().any(|period| period.level.is_finite())).then(|| NodeTraffic {
        baseline: TrafficSample {
            level: sum / volume,
            volume,
        },
        window: after,
    })
}

/// Resolves the target node: `requested_name`, or else the metric's first column, or else the only
/// sink.
fn resolve_target(
    model: &CausalModel,
    requested_name: Option<&str>,
    metric: &Metric,
) -> Result<NodeId, Diagnostic> {
    let sinks: Vec<NodeId> = (0..model.variables.len())
        .filter(|&id| model.get_graph().iter_children(id).next().is_none())
        .collect();
    let default_target = metric
        .numerator
        .collect_columns()
        .first()
        .and_then(|column| model.resolve_variable(column).ok())
        .or(sinks.first().copied().filter(|_| sinks.len() == 1));
    requested_name.map_or_else(
        || {
            default_target.ok_or_else(|| {
                Diagnostic::new("the graph has more than one node without outgoing edges")
                    .with_hint("Name the affected node with --target.")
            })
        },
        |name| model.resolve_variable(name),
    )
}

/// Returns a term for the target and each measured ancestor, and a product term for each pair among
/// a node and its parents.
fn collect_moment_terms(
    model: &CausalModel,
    target: NodeId,
    is_measured: impl Fn(NodeId) -> bool,
) -> Result<MomentTerms, Diagnostic> {
    let graph = model.get_graph();
    let mut terms = IndexSet::new();
    let upstream = graph.mark_ancestors(&[target]);
    for node in (0..graph.get_node_count())
        .filter(|&node| (upstream[node] || node == target) && is_measured(node))
    {
        let family: Vec<NodeId> = graph
            .iter_parents(node)
            .filter(|&cause| is_measured(cause))
            .chain([node])
            .collect();
        terms.insert(MomentTerm::Node(node));
        terms.extend(family.iter().flat_map(|&first| {
            family
                .iter()
                .filter(move |&&second| first <= second)
                .map(move |&second| MomentTerm::Product(first, second))
        }));
    }
    limits::GRAPH_TERMS
        .check_amount(terms.len() as u64)
        .map(|()| terms)
}
