//! The measures derived from a metric: the metric itself, its row count and its factors.

use super::{
    cube::{Cube, CubeQuery},
    metric::{Metric, MetricTerm},
};

/// The factors of a product that get a measure of their own; a heuristic bound on cost.
const MAX_FACTORS: usize = 4;

/// The terms to sum for a metric, and the measures over those sums, the metric's own first.
pub struct DerivedMeasures {
    pub terms: Vec<MetricTerm>,
    pub measures: Vec<Measure>,
}

/// A measure's value in one period, and the value that a model expects.
#[derive(Clone, Copy, Debug)]
pub struct FittedPoint {
    pub period: usize,
    pub actual: f64,
    pub expected: f64,
}

impl FittedPoint {
    pub fn compute_residual(&self) -> f64 {
        self.actual - self.expected
    }
}

/// One of a cube's sums, or a ratio of two.
#[derive(Clone, Debug)]
pub struct Measure {
    /// The description of a derived measure, or `None` for the metric itself.
    pub aspect: Option<String>,
    pub numerator: usize,
    pub denominator: Option<usize>,
}

impl Measure {
    /// Besides the metric itself, a sum yields its row count and the mean log magnitude of each
    /// factor, which expose a lost feed or a wrong price more clearly.
    pub fn derive_from_metric(metric: &Metric) -> DerivedMeasures {
        let mut terms: Vec<MetricTerm> = [metric.numerator.clone()]
            .into_iter()
            .chain(metric.denominator.clone())
            .collect();
        let mut measures = vec![Self {
            aspect: None,
            numerator: CubeQuery::get_sum_index(0),
            denominator: metric
                .denominator
                .as_ref()
                .map(|_| CubeQuery::get_sum_index(1)),
        }];
        if metric.denominator.is_none() && !metric.numerator.collect_columns().is_empty() {
            measures.push(Self {
                aspect: Some("the number of rows".to_owned()),
                numerator: CubeQuery::ROW_COUNT_INDEX,
                denominator: None,
            });
            for factor in metric
                .numerator
                .collect_factors()
                .into_iter()
                .take(MAX_FACTORS)
            {
                measures.push(Self {
                    aspect: Some(format!("the typical {factor}")),
                    numerator: CubeQuery::get_sum_index(terms.len()),
                    denominator: Some(CubeQuery::get_count_index(terms.len())),
                });
                terms.push(MetricTerm::LogMagnitude(Box::new(MetricTerm::Column(
                    factor.to_owned(),
                ))));
            }
        }
        DerivedMeasures { terms, measures }
    }

    /// Returns the value in each period over `leaves`. A ratio is NaN where its denominator is
    /// zero.
    pub fn compute_series(&self, cube: &Cube, leaves: &[usize]) -> Vec<f64> {
        let mut series = cube.compute_series(leaves.iter().copied(), self.numerator);
        if let Some(denominator) = self.denominator {
            series
                .iter_mut()
                .zip(cube.compute_series(leaves.iter().copied(), denominator))
                .for_each(|(numerator, denominator)| {
                    *numerator = if denominator == 0.0 {
                        f64::NAN
                    } else {
                        *numerator / denominator
                    }
                });
        }
        series
    }
}
