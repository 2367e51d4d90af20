//! The Root Cause Agent: ranks slices or graph nodes, each with its evidence.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    SIGNIFICANT_CONFIDENCE,
    findings::{
        CauseEvidence, ChangePattern, ConfidenceInterval, MetricChange, PatternClass,
        RelatedSignal, RootCause, describe_in_slice, describe_slice,
    },
    mechanisms::{self, ChangeOrigin},
    slices::CandidateSlice,
    subject::TableRole,
};
use adam_model::causal::NodeId;
use adam_render::format::{add_plus_sign, format_number, format_percent, format_time_value};

use super::{
    MIN_BASELINE_PERIODS,
    data_analysis::{SearchedTable, SearchedTables},
    graph::{MeasuredGraph, NodeSource},
    impl_agent_metadata, validate_finite,
};
use crate::agents::{Agent, AgentContext};

pub struct RootCauseAgent<'a> {
    pub tables: &'a SearchedTables<'a>,
    pub metric: &'a str,
    pub context: AgentContext,
}

fn describe_metric_change(label: &str, metric_change: &MetricChange) -> CauseEvidence {
    let [actual, expected] = [metric_change.actual, metric_change.expected]
        .map(|level| level.map_or("nothing".to_owned(), format_number));
    let change = metric_change
        .change
        .map(|change| format!(" ({})", add_plus_sign(format_percent(change))))
        .unwrap_or_default();
    let onset = format_time_value(&metric_change.onset);
    CauseEvidence {
        observation: format!(
            "{label} was {actual} against {expected} expected{change}, from {onset}."
        ),
        query: metric_change.query.clone(),
    }
}

/// A slice's part of the metric's change, in the metric's units.
pub struct Contribution {
    pub amount: f64,
    /// The 90% confidence interval.
    pub interval: Option<ConfidenceInterval>,
}

impl SearchedTable<'_> {
    /// Returns the divisor that converts a slice's excess to the metric's units.
    pub fn compute_divisor(&self) -> f64 {
        let study = self.get_study();
        let cube = self.get_study().cube;
        study.measures[0].denominator.map_or(1.0, |denominator| {
            cube.compute_series(cube.get_leaf_range(), denominator)[study.actual.window.clone()]
                .iter()
                .sum()
        })
    }

    /// Returns the contribution of `slice` to the metric's change.
    pub fn compute_contribution(&self, slice: usize) -> Contribution {
        let statistics = self.search.statistics[0][slice];
        let divisor = self.compute_divisor();
        let amount = statistics.effect.excess / divisor;
        let margin = statistics.margin.map(|margin| margin / divisor.abs());
        Contribution {
            amount,
            interval: margin.map(|margin| ConfidenceInterval {
                low: amount - margin,
                high: amount + margin,
            }),
        }
    }
}

/// Cap on confidence in a seasonal change, as a fraction of the significance threshold; a heuristic
/// that keeps such a cause below the threshold.
const SEASONAL_CONFIDENCE_FACTOR: f64 = 0.8;
/// Minimum |z| for a secondary measure to be cited as evidence; the conventional three-sigma rule.
const MIN_EVIDENCE_Z_SCORE: f64 = 3.0;
const MAX_CAUSES: usize = 5;
const MAX_ALTERNATIVES: usize = 3;

impl Agent for RootCauseAgent<'_> {
    impl_agent_metadata!("RootCauseAgent", "find_causes", "Ranks the slices or upstream variables that a change came from, with confidence computed from the evidence.", ChangePattern => Vec<RootCause>);

    fn execute_skill(&self, pattern: &ChangePattern) -> Result<Vec<RootCause>, Error> {
        let main = &self.tables.main;
        let mut causes: Vec<RootCause> = match &self.tables.data.graph {
            Some(graph) => graph
                .find_origins(main.get_study())
                .iter()
                .map(|origin| self.build_node_cause(graph, origin))
                .collect(),
            None => {
                let mut candidates = main.search.rank_candidates(MAX_CAUSES);
                // If all slices moved together, report the total, because a large slice would rank
                // first by size alone.
                if matches!(
                    pattern.classification,
                    PatternClass::Systemic | PatternClass::External | PatternClass::Seasonal
                ) && main.find_top_slice() == 0
                    && main.get_study().count_baseline_periods() >= MIN_BASELINE_PERIODS
                {
                    candidates = vec![CandidateSlice {
                        slice: 0,
                        alternatives: candidates.iter().map(|candidate| candidate.slice).collect(),
                    }];
                }
                candidates
                    .iter()
                    .map(|candidate| self.build_slice_cause(candidate))
                    .collect()
            }
        };
        let total_contribution = main.compute_contribution(0).amount;
        for (number, cause) in (1..).zip(&mut causes) {
            cause.id = format!("h{number}");
            cause.fraction = Some(cause.contribution / total_contribution)
                .filter(|fraction| fraction.is_finite());
            if pattern.classification == PatternClass::Seasonal {
                cause.confidence = cause
                    .confidence
                    .min(SEASONAL_CONFIDENCE_FACTOR * SIGNIFICANT_CONFIDENCE);
                cause.alternatives.insert(
                    0,
                    "seasonality: a similar change occurred a year earlier".to_owned(),
                );
            }
        }
        Ok(causes)
    }

    fn validate_output(&self, causes: &Vec<RootCause>) -> Result<(), Diagnostic> {
        validate_finite(
            causes
                .iter()
                .flat_map(|cause| [cause.confidence, cause.contribution]),
        )
    }
}

impl RootCauseAgent<'_> {
    fn build_slice_cause(
        &self,
        &CandidateSlice {
            slice,
            ref alternatives,
        }: &CandidateSlice,
    ) -> RootCause {
        let main = &self.tables.main;
        let search = &main.search;
        let study = main.get_study();
        let slice_key = main.search.get_filter(slice);
        let Contribution {
            amount: contribution,
            interval,
        } = main.compute_contribution(slice);
        let mix = study.measures[0]
            .denominator
            .map(|_| search.statistics[0][slice].effect.mix / main.compute_divisor());
        let mut evidence = self.collect_slice_evidence(slice, mix.map(|mix| mix / contribution));
        let related_signals = self.tables.related.iter().filter_map(|(role, table)| {
            Some(table.build_signal(*role, table.search.find_slice(&slice_key)?, main, slice))
        });
        let mut signals: Vec<RelatedSignal> = related_signals
            .filter(|signal| signal.metric_change.confidence >= SIGNIFICANT_CONFIDENCE)
            .collect();
        signals.sort_by(|a, b| a.onset_time.total_cmp(&b.onset_time));
        evidence.extend(signals.iter().map(|signal| {
            describe_metric_change(
                &describe_in_slice(signal.role, &signal.slice),
                &signal.metric_change,
            )
        }));
        let onset_time = study.cube.periods[study.find_onset(&search.collect_leaves(slice))];
        let (earlier, later): (Vec<_>, Vec<_>) = signals.iter().partition(|signal| {
            signal.onset_time <= onset_time && signal.role != TableRole::Support
        });
        let list_roles = |signals: Vec<&RelatedSignal>| {
            signals
                .into_iter()
                .map(|signal| signal.role.to_string())
                .collect::<Vec<_>>()
        };
        RootCause {
            confidence: search.confidences[slice],
            contribution,
            interval,
            rate: mix.map(|mix| contribution - mix),
            mix,
            evidence,
            causal_path: [
                list_roles(earlier),
                vec![self.metric.to_owned()],
                list_roles(later),
            ]
            .concat(),
            alternatives: alternatives
                .iter()
                .take(MAX_ALTERNATIVES)
                .map(|&other| describe_slice(&search.get_filter(other)))
                .collect(),
            slice: Some(slice_key),
            signals,
            ..RootCause::default()
        }
    }

    /// Describes the change in `slice` of the main table. For a ratio metric, `mix_fraction` is the
    /// part of the slice's contribution that is due to a shift in weights.
    fn collect_slice_evidence(
        &self,
        slice: usize,
        mix_fraction: Option<f64>,
    ) -> Vec<CauseEvidence> {
        let main = &self.tables.main;
        let search = &main.search;
        let study = main.get_study();
        let mut evidence = vec![describe_metric_change(
            &describe_in_slice(self.metric, &search.get_filter(slice)),
            &main.compute_metric_change(slice),
        )];
        let mut add_evidence = |observation| {
            evidence.push(CauseEvidence {
                observation,
                query: main.query.to_owned(),
            })
        };
        match mix_fraction {
            Some(fraction @ 0.5..) => add_evidence(format!(
                "It is mostly a change of mix: {} of it is due to weight shifting between rows with different rates.",
                format_percent(fraction.min(1.0))
            )),
            Some(fraction) if fraction.is_finite() => add_evidence(format!(
                "It is a change of rate, with {} due to mix.",
                format_percent(fraction.max(0.0))
            )),
            _ => {}
        }
        for (measure, statistics) in study
            .measures
            .iter()
            .zip(search.statistics.iter().map(|statistics| statistics[slice]))
            .filter(|(_, statistics)| {
                statistics.z.abs() >= MIN_EVIDENCE_Z_SCORE && statistics.effect.size > 0.0
            })
        {
            let change = statistics.effect.excess / statistics.effect.size;
            measure.aspect.iter().for_each(|aspect| {
                add_evidence(format!(
                    "Within that, {aspect} changed by {}.",
                    add_plus_sign(format_percent(if measure.denominator.is_some() {
                        libm::expm1(change)
                    } else {
                        change
                    }))
                ))
            });
        }
        evidence
    }

    fn build_node_cause(&self, graph: &MeasuredGraph, origin: &ChangeOrigin) -> RootCause {
        let (NodeSource::Values(aggregate) | NodeSource::Columns { aggregate, .. }) = &graph.nodes;
        let model = &graph.model;
        let get_node_name = |id: NodeId| {
            aggregate
                .cube
                .values
                .iter()
                .flatten()
                .find(|value| model.resolve_variable(value) == Ok(id))
                .map_or(model.get_label(id), String::as_str)
                .to_owned()
        };
        let node_name = get_node_name(origin.node);
        let before = format_number(origin.levels.baseline);
        let after = format_number(origin.levels.window);
        RootCause {
            slice: aggregate
                .cube
                .dimensions
                .first()
                .map(|dimension| [(dimension.clone(), node_name.clone())].into()),
            confidence: origin.confidence,
            contribution: origin.contribution,
            evidence: vec![CauseEvidence {
                observation: format!(
                    "{node_name} went from {before} to {after}, by more than its causes account for."
                ),
                query: aggregate.query.clone(),
            }],
            causal_path: mechanisms::find_causal_path(model.get_graph(), origin.node, graph.target)
                .into_iter()
                .map(get_node_name)
                .collect(),
            alternatives: vec![format!(
                "a cause of {node_name} that is not in the graph or the table"
            )],
            variable: Some(node_name),
            ..RootCause::default()
        }
    }
}
