//! The conditional independences that a model implies, and statistical tests of them.

use std::collections::{BTreeMap, HashMap};

use adam_core::linear_algebra::compute_dot_product;
use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::{CausalModel, NodeId};

/// `x` and `y` are independent conditional on `conditioning_set`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndependenceClaim {
    pub x: NodeId,
    pub y: NodeId,
    pub conditioning_set: Vec<NodeId>,
}

impl CausalModel {
    /// Yields, for each nonadjacent pair of `measured` variables, a minimal d-separating set, or
    /// `None` if there is none.
    pub fn iter_implied_independences<'a>(
        &'a self,
        measured: &'a [bool],
    ) -> impl Iterator<Item = Option<IndependenceClaim>> {
        let iter_measured = || {
            self.topological_order
                .iter()
                .copied()
                .filter(|&id| measured[id])
        };
        let pairs = iter_measured().flat_map(move |y| {
            iter_measured()
                .take_while(move |&x| x != y)
                .map(move |x| (x, y))
        });
        let nonadjacent_pairs = pairs.filter(|&(x, y)| {
            self.find_link_index(x, y)
                .or(self.find_link_index(y, x))
                .is_none()
        });
        nonadjacent_pairs.map(|(x, y)| {
            let conditioning_set = self.graph.iter_separators(y, x, |id| measured[id]).next()?;
            Some(IndependenceClaim {
                x,
                y,
                conditioning_set,
            })
        })
    }
}

/// A variable's value in each row, where it has one.
#[derive(Clone, Debug)]
pub enum SampleColumn {
    Numeric(Vec<Option<f64>>),
    /// Numbered from 0.
    Categorical(Vec<Option<usize>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndependenceTestResult {
    /// The number of rows with a value for every variable of the claim.
    pub rows: usize,
    /// The partial correlation, or Cramér's V for categories.
    pub association: f64,
    pub p: f64,
}

impl SampleColumn {
    pub fn from_categories<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Self {
        Self::Categorical(encode_categories(cells))
    }

    /// Whether consecutive rows are strongly autocorrelated, as price and rate levels are. Such
    /// series correlate spuriously and must be differenced before testing.
    pub fn is_autocorrelated(&self) -> bool {
        let Self::Numeric(values) = self else {
            return false;
        };
        let values: Vec<f64> = values.iter().flatten().copied().collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let sum_of_squares: f64 = values.iter().map(|x| (x - mean).powi(2)).sum();
        let squared_differences: f64 = values
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).powi(2))
            .sum();
        /// The Durbin–Watson statistic is 2 for independent rows; 0.4 corresponds to a lag-1
        /// autocorrelation of 0.8, a heuristic cutoff.
        const DURBIN_WATSON_THRESHOLD: f64 = 0.4;
        squared_differences < DURBIN_WATSON_THRESHOLD * sum_of_squares
    }

    /// Replaces each number with its change since the row before.
    pub fn apply_first_difference(&mut self) {
        if let Self::Numeric(values) = self {
            let mut previous = None;
            for value in values {
                *value = value
                    .zip(std::mem::replace(&mut previous, *value))
                    .map(|(current, before)| current - before);
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Numeric(values) => values.len(),
            Self::Categorical(codes) => codes.len(),
        }
    }

    fn has_value(&self, row: usize) -> bool {
        match self {
            Self::Numeric(values) => values[row].is_some(),
            Self::Categorical(codes) => codes[row].is_some(),
        }
    }

    /// Returns the column as regressors: itself, or an indicator for each category but the first.
    /// Returns `None` above `MAX_CATEGORIES`, where the cost would be cubic in the row count.
    fn build_regressors(&self, rows: &[usize]) -> Option<Vec<Vec<f64>>> {
        const MAX_CATEGORIES: usize = 500;
        match self {
            Self::Numeric(values) => {
                Some(vec![rows.iter().filter_map(|&row| values[row]).collect()])
            }
            Self::Categorical(codes) => {
                let build_indicator = |code| {
                    rows.iter()
                        .map(|&row| f64::from(codes[row] == Some(code)))
                        .collect()
                };
                let max_code = codes.iter().flatten().copied().max().unwrap_or(0);
                (max_code < MAX_CATEGORIES).then(|| (1..=max_code).map(build_indicator).collect())
            }
        }
    }
}

fn encode_categories<T: std::hash::Hash + Eq>(
    values: impl Iterator<Item = Option<T>>,
) -> Vec<Option<usize>> {
    let mut codes = HashMap::new();
    let mut encode_value = |value| {
        let next_code = codes.len();
        *codes.entry(value).or_insert(next_code)
    };
    values.map(|value| value.map(&mut encode_value)).collect()
}

/// Tests that `x` and `y` are independent given `conditioning_set`. Returns `None` if the data is
/// insufficient.
pub fn test_independence(
    x: &SampleColumn,
    y: &SampleColumn,
    conditioning_set: &[&SampleColumn],
) -> Option<IndependenceTestResult> {
    let iter_columns = || [x, y].into_iter().chain(conditioning_set.iter().copied());
    let rows: Vec<usize> = (0..x.len())
        .filter(|&row| iter_columns().all(|column| column.has_value(row)))
        .collect();
    let codes = iter_columns().map(|column| match column {
        SampleColumn::Categorical(codes) => {
            Some(rows.iter().filter_map(|&row| codes[row]).collect())
        }
        SampleColumn::Numeric(_) => None,
    });
    let TestStatistic {
        association,
        statistic,
        degrees_of_freedom,
    } = match codes.collect::<Option<Vec<Vec<usize>>>>() {
        Some(codes) => compute_chi_squared(&codes[0], &codes[1], &codes[2..]),
        None => compute_partial_correlation(x, y, conditioning_set, &rows)?,
    };
    let p = ChiSquared::new(degrees_of_freedom).ok()?.sf(statistic);
    (p.is_finite() && association.is_finite()).then_some(IndependenceTestResult {
        rows: rows.len(),
        association,
        p,
    })
}

struct TestStatistic {
    association: f64,
    /// Has a χ² distribution under independence.
    statistic: f64,
    degrees_of_freedom: f64,
}

/// Computes Pearson's χ², summed over the strata of `conditioning_set`. The association is
/// Cramér's V.
fn compute_chi_squared(x: &[usize], y: &[usize], conditioning_set: &[Vec<usize>]) -> TestStatistic {
    let mut strata: BTreeMap<Vec<usize>, BTreeMap<[usize; 2], f64>> = BTreeMap::new();
    for row in 0..x.len() {
        let stratum = strata
            .entry(conditioning_set.iter().map(|codes| codes[row]).collect())
            .or_default();
        *stratum.entry([x[row], y[row]]).or_default() += 1.0;
    }
    let mut statistic = 0.0;
    let mut degrees_of_freedom = 0.0;
    let mut max_statistic = 0.0;
    for cells in strata.values() {
        let margins = [0, 1].map(|side| {
            let mut sums = BTreeMap::<usize, f64>::new();
            cells
                .iter()
                .for_each(|(cell, count)| *sums.entry(cell[side]).or_default() += count);
            sums
        });
        let compute_cell_ratio = |(&[x, y], count): (&[usize; 2], &f64)| {
            count * count / (margins[0][&x] * margins[1][&y])
        };
        let count: f64 = cells.values().sum();
        statistic += count * (cells.iter().map(compute_cell_ratio).sum::<f64>() - 1.0).max(0.0);
        let [x_degrees, y_degrees] = margins.map(|sums| sums.len() as f64 - 1.0);
        degrees_of_freedom += x_degrees * y_degrees;
        max_statistic += count * x_degrees.min(y_degrees);
    }
    TestStatistic {
        association: (statistic / max_statistic).sqrt(),
        statistic,
        degrees_of_freedom,
    }
}

/// Returns the correlation of the residuals from regression on `conditioning_set`, the squared
/// Fisher z and the degrees of freedom. A column with several categories has several correlations,
/// and the statistic is then Pillai's trace.
fn compute_partial_correlation(
    x: &SampleColumn,
    y: &SampleColumn,
    conditioning_set: &[&SampleColumn],
    rows: &[usize],
) -> Option<TestStatistic> {
    /// Keeps `atanh` finite for perfectly correlated columns.
    const MAX_CORRELATION: f64 = 1.0 - 1e-15;
    let mut fixed_basis = vec![vec![1.0; rows.len()]];
    for column in conditioning_set {
        fixed_basis.extend(column.build_regressors(rows)?);
    }
    let fixed_basis = orthonormalize_vectors(fixed_basis, &[]);
    let [x, y] = [x.build_regressors(rows)?, y.build_regressors(rows)?]
        .map(|regressors| orthonormalize_vectors(regressors, &fixed_basis));
    let residual_degrees = rows
        .len()
        .checked_sub(fixed_basis.len() + x.len() + y.len() + 1)? as f64
        + 1.0;
    let cosines: Vec<f64> = x
        .iter()
        .flat_map(|x| y.iter().map(|y| compute_dot_product(x, y)))
        .collect();
    Some(match cosines.as_slice() {
        [] => return None,
        [r] => TestStatistic {
            association: *r,
            statistic: residual_degrees * r.abs().min(MAX_CORRELATION).atanh().powi(2),
            degrees_of_freedom: 1.0,
        },
        correlations => {
            let trace = compute_dot_product(correlations, correlations);
            TestStatistic {
                association: (trace / x.len().min(y.len()) as f64).sqrt(),
                statistic: residual_degrees * trace,
                degrees_of_freedom: correlations.len() as f64,
            }
        }
    })
}

/// Returns an orthonormal basis for the part of `vectors` orthogonal to the orthonormal
/// `fixed_basis`, by Gram–Schmidt.
fn orthonormalize_vectors(vectors: Vec<Vec<f64>>, fixed_basis: &[Vec<f64>]) -> Vec<Vec<f64>> {
    /// Relative norm below which a vector is linearly dependent; a round value above f64 rounding
    /// error.
    const RANK_TOLERANCE: f64 = 1e-10;
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for mut vector in vectors {
        let initial_norm = compute_dot_product(&vector, &vector).sqrt();
        for unit in fixed_basis.iter().chain(&basis) {
            let projection = compute_dot_product(&vector, unit);
            vector
                .iter_mut()
                .zip(unit)
                .for_each(|(x, unit)| *x -= projection * unit);
        }
        let norm = compute_dot_product(&vector, &vector).sqrt();
        if norm > RANK_TOLERANCE * initial_norm {
            basis.push(vector.into_iter().map(|x| x / norm).collect());
        }
    }
    basis
}

/// Applies Holm's adjustment to p-values, which controls the family-wise error rate.
pub fn apply_holm_correction(p: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).collect();
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let mut adjusted = vec![1.0; p.len()];
    let mut running_max = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        running_max = running_max.max(p[index] * (p.len() - rank) as f64).min(1.0);
        adjusted[index] = running_max;
    }
    adjusted
}
