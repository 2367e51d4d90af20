//! The Data Analysis Agent: summaries, trends, tests, correlations and data quality.

use adam_core::{diagnostic::Diagnostic, error::Error, statistics::compute_mean};
use adam_investigation::{
    SIGNIFICANT_CONFIDENCE,
    cube::CubeQuery,
    findings::{MetricChange, RelatedSignal, WindowAnalysis},
    slices::SliceSearch,
    study::{MetricLevels, WindowStudy},
    subject::{InvestigationSubject, TableRole},
};
use adam_render::format::format_count;
use indexmap::IndexMap;

use super::{
    MIN_BASELINE_PERIODS,
    data::{AggregatedTable, InvestigationData},
    impl_agent_metadata, validate_finite,
};
use crate::agents::{Agent, AgentContext};

/// The fewest points for a trend or correlation; a heuristic that leaves two degrees of freedom.
const MIN_FIT_POINTS: usize = 4;
/// Keeps the z-score of a series with no variance finite, so that it can be written as JSON.
const MAX_Z_SCORE: f64 = 1e6;

/// A table with its slice search results.
pub struct SearchedTable<'a> {
    pub search: SliceSearch<'a>,
    pub query: &'a str,
}

/// The searched tables that all investigation agents read.
pub struct SearchedTables<'a> {
    pub data: &'a InvestigationData,
    pub main: SearchedTable<'a>,
    pub related: IndexMap<TableRole, SearchedTable<'a>>,
    /// One message for each related table that was loaded but could not be analysed.
    pub analysis_errors: Vec<String>,
}

pub struct DataAnalysisAgent<'a> {
    pub tables: &'a SearchedTables<'a>,
    pub context: AgentContext,
}

/// The difference between a period's actual and expected values.
struct Residual {
    /// The start of the period.
    time: f64,
    value: f64,
}

struct LineFit {
    slope: f64,
    correlation: f64,
}

/// Fits `ys` to `xs` by least squares. Returns `None` for too few points or zero variance.
fn fit_line(xs: &[f64], ys: &[f64]) -> Option<LineFit> {
    if xs.len() < MIN_FIT_POINTS {
        return None;
    }
    let center = |values: &[f64]| {
        let mean = compute_mean(values);
        Vec::from_iter(values.iter().map(|value| value - mean))
    };
    let sum_products = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
    let xs = center(xs);
    let ys = center(ys);
    let xx = sum_products(&xs, &xs);
    let xy = sum_products(&xs, &ys);
    let correlation = xy / (xx * sum_products(&ys, &ys)).sqrt();
    correlation.is_finite().then_some(LineFit {
        slope: xy / xx,
        correlation,
    })
}

impl<'a> SearchedTables<'a> {
    /// `related` holds the study, or the error, for each of `data.related`.
    pub fn new(
        data: &'a InvestigationData,
        main: &'a WindowStudy<'a>,
        related: &'a [Result<WindowStudy<'a>, Diagnostic>],
    ) -> Result<Self, Diagnostic> {
        let search_table = |study, AggregatedTable { query, .. }: &'a AggregatedTable| {
            Ok(SearchedTable {
                search: SliceSearch::new(study)?,
                query,
            })
        };
        let mut tables = Self {
            data,
            main: search_table(main, &data.main)?,
            related: IndexMap::new(),
            analysis_errors: Vec::new(),
        };
        for ((role, aggregate), study) in data.related.iter().zip(related) {
            match study
                .as_ref()
                .map_err(Diagnostic::clone)
                .and_then(|study| search_table(study, aggregate))
            {
                Ok(table) => _ = tables.related.insert(*role, table),
                Err(diagnostic) => tables.analysis_errors.push(format!(
                    "The {role} table could not be analysed: {diagnostic}"
                )),
            }
        }
        Ok(tables)
    }
}

impl SearchedTable<'_> {
    pub fn get_study(&self) -> &WindowStudy<'_> {
        self.search.study
    }

    pub fn compute_metric_change(&self, slice: usize) -> MetricChange {
        let study = self.get_study();
        let leaves = self.search.collect_leaves(slice);
        let MetricLevels { actual, expected } = study.compute_levels(&leaves);
        let keep_finite = |value: f64| Some(value).filter(|value| value.is_finite());
        let (periods, ratios): (Vec<f64>, Vec<f64>) = study
            .build_fitted_series(&leaves)
            .into_iter()
            .filter(|point| point.period < study.actual.window.start)
            .map(|point| (point.period as f64, point.actual / point.expected))
            .unzip();
        MetricChange {
            actual: keep_finite(actual),
            expected: keep_finite(expected),
            change: keep_finite((actual - expected) / expected.abs()),
            z: self.search.statistics[0][slice]
                .z
                .clamp(-MAX_Z_SCORE, MAX_Z_SCORE),
            confidence: self.search.confidences[slice],
            trend: fit_line(&periods, &ratios).map(|fit| fit.slope),
            onset: study.cube.format_period_json(study.find_onset(&leaves)),
            query: self.query.to_owned(),
        }
    }

    fn compute_residuals(&self, slice: usize) -> Vec<Residual> {
        self.get_study()
            .build_fitted_series(&self.search.collect_leaves(slice))
            .into_iter()
            .map(|point| Residual {
                time: self.get_study().cube.periods[point.period],
                value: point.compute_residual(),
            })
            .collect()
    }

    /// Builds the signal for `slice` of this table, correlated with `main_slice` of the main table.
    pub fn build_signal(
        &self,
        role: TableRole,
        slice: usize,
        main: &Self,
        main_slice: usize,
    ) -> RelatedSignal {
        let main_residuals = main.compute_residuals(main_slice);
        let (residuals, paired_main_residuals): (Vec<f64>, Vec<f64>) = self
            .compute_residuals(slice)
            .into_iter()
            .filter_map(|residual| {
                let index = main_residuals
                    .binary_search_by(|other| other.time.total_cmp(&residual.time))
                    .ok()?;
                Some((residual.value, main_residuals[index].value))
            })
            .unzip();
        RelatedSignal {
            role,
            slice: self.search.get_filter(slice),
            metric_change: self.compute_metric_change(slice),
            correlation: fit_line(&residuals, &paired_main_residuals).map(|fit| fit.correlation),
            onset_time: self.get_study().cube.periods[self
                .get_study()
                .find_onset(&self.search.collect_leaves(slice))],
        }
    }

    /// Returns the most significant slice, or 0 (the total) if no slice is significant.
    pub fn find_top_slice(&self) -> usize {
        let first = self
            .search
            .rank_candidates(1)
            .first()
            .map(|candidate| candidate.slice);
        first
            .filter(|&slice| {
                self.search.confidences[slice] >= SIGNIFICANT_CONFIDENCE
                    && !self.search.is_table_wide(slice)
            })
            .unwrap_or(0)
    }
}

impl Agent for DataAnalysisAgent<'_> {
    impl_agent_metadata!("DataAnalysisAgent", "analyse_data", "Summarises and tests a metric and its related tables, and reports on their quality.", InvestigationSubject => WindowAnalysis);

    fn execute_skill(&self, _: &InvestigationSubject) -> Result<WindowAnalysis, Error> {
        let SearchedTables {
            data,
            main,
            related,
            analysis_errors,
        } = self.tables;
        let study = main.get_study();
        let cube = &data.main.cube;
        let mut quality = data.notes.clone();
        let window = &study.actual.window;
        let sum_column = |sum: usize| {
            cube.compute_series(cube.get_leaf_range(), sum)
                .iter()
                .sum::<f64>() as u64
        };
        let row_count = sum_column(CubeQuery::ROW_COUNT_INDEX);
        let empty_period_count = window
            .clone()
            .filter(|&period| {
                study.seasonality.get_factor(period) > 0.0 && !study.seasonality.has_rows(period)
            })
            .count();

        quality.extend(study.is_last_period_excluded.then(|| {
            format!(
                "The last period, {}, is incomplete, and is excluded.",
                cube.format_period(window.end)
            )
        }));
        quality.extend((empty_period_count > 0).then(|| {
            format!(
                "The window has {} with no rows at all.",
                format_count(empty_period_count as u64, "normally active period")
            )
        }));
        quality.extend(
            (study.count_baseline_periods() < MIN_BASELINE_PERIODS).then(|| {
                format!(
                    "The baseline is only {}, so confidence is capped.",
                    format_count(study.count_baseline_periods() as u64, "period")
                )
            }),
        );
        let top_slice = main.find_top_slice();
        let onset = study.find_onset(&main.search.collect_leaves(top_slice));
        if onset < window.start && main.search.confidences[top_slice] >= SIGNIFICANT_CONFIDENCE {
            let onset = cube.format_period(onset);
            quality.push(format!(
                "The change began before the window. Use --from {onset} to measure all of it."
            ));
        }
        let metric = main.compute_metric_change(0);
        if metric.actual.is_none() || metric.expected.is_none() {
            return Err(Diagnostic::new(format!(
                "the metric has no value in the {}",
                if metric.actual.is_none() {
                    "window"
                } else {
                    "baseline"
                }
            ))
            .with_hint("Check --from and the metric's columns.")
            .into());
        }
        Ok(WindowAnalysis {
            from: cube.format_period_json(window.start),
            to: cube.format_period_json(window.end - 1),
            baseline_periods: study.count_baseline_periods(),
            window_periods: window.len(),
            rows: row_count,
            metric,
            related: related
                .iter()
                .map(|(role, table)| {
                    table.build_signal(*role, table.find_top_slice(), main, top_slice)
                })
                .collect(),
            data_quality: quality,
            missing: [&data.missing[..], analysis_errors].concat(),
            queries: data
                .iter_queries()
                .map(|aggregate| (aggregate.query.clone(), aggregate.cube.query.clone()))
                .collect(),
        })
    }

    fn validate_output(&self, analysis: &WindowAnalysis) -> Result<(), Diagnostic> {
        validate_finite([analysis.metric.z, analysis.metric.confidence])
    }
}
