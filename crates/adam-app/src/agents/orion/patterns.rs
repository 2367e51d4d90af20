//! The Anomaly Investigation Agent: determines an anomaly's onset, propagation and classification.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    SIGNIFICANT_CONFIDENCE,
    findings::{ChangePattern, ChartPoint, PatternClass, WindowAnalysis, describe_in_slice},
};

use super::{data_analysis::SearchedTables, impl_agent_metadata, validate_finite};
use crate::agents::{Agent, AgentContext};

pub struct AnomalyInvestigationAgent<'a> {
    pub tables: &'a SearchedTables<'a>,
    pub metric: &'a str,
    pub context: AgentContext,
}

/// Ratios of last year's relative change to this year's that count as seasonal; a heuristic.
const SEASONAL_RATIO_RANGE: std::ops::Range<f64> = 0.7..1.5;

impl Agent for AnomalyInvestigationAgent<'_> {
    impl_agent_metadata!("AnomalyInvestigationAgent", "examine_pattern", "Finds an anomaly's onset and spread, and says whether it is localised, systemic, seasonal or external.", WindowAnalysis => ChangePattern);

    fn execute_skill(&self, analysis: &WindowAnalysis) -> Result<ChangePattern, Error> {
        let main = &self.tables.main;
        let top_slice = self.tables.main.find_top_slice();
        let study = main.get_study();
        let leaves = main.search.collect_leaves(top_slice);
        let significant_signals: Vec<_> = analysis
            .related
            .iter()
            .filter(|signal| signal.metric_change.confidence >= SIGNIFICANT_CONFIDENCE)
            .collect();
        let is_yearly = study
            .find_prior_year_comparison()
            .is_some_and(|previous_year| {
                SEASONAL_RATIO_RANGE.contains(
                    &(study.compute_relative_change(&previous_year)
                        / study.compute_relative_change(&study.actual)),
                )
            });
        let classification = match () {
            () if main.search.confidences[top_slice] < SIGNIFICANT_CONFIDENCE => PatternClass::None,
            () if is_yearly && main.search.confidences[0] >= SIGNIFICANT_CONFIDENCE => {
                PatternClass::Seasonal
            }
            () if top_slice != 0 => PatternClass::Localised,
            () if significant_signals.is_empty() && !analysis.related.is_empty() => {
                PatternClass::External
            }
            () => PatternClass::Systemic,
        };
        let onset = study.find_onset(&leaves);
        let series = study.build_fitted_series(&leaves);
        let mut onsets: Vec<(f64, String)> = significant_signals
            .iter()
            .map(|signal| (signal.onset_time, signal.role.to_string()))
            .chain([(study.cube.periods[onset], self.metric.to_owned())])
            .collect();
        onsets.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(ChangePattern {
            classification,
            onset: study.cube.format_period_json(onset),
            propagation: onsets.into_iter().map(|(_, name)| name).collect(),
            onset_index: series.partition_point(|point| point.period < onset),
            chart_series: series
                .into_iter()
                .filter(|point| point.expected.is_finite())
                .map(|point| ChartPoint::new(study.cube, &point))
                .collect(),
            chart_title: describe_in_slice(self.metric, &main.search.get_filter(top_slice)),
        })
    }

    fn validate_output(&self, pattern: &ChangePattern) -> Result<(), Diagnostic> {
        validate_finite(pattern.chart_series.iter().map(|point| point.actual))
    }
}
