//! A table's rows, aggregated by period and by each combination of dimension values (a leaf).

mod builder;

use std::{collections::BTreeMap, ops::Range};

use adam_core::limits;
use serde_json::Value;

use super::{
    metric::MetricTerm,
    time_scale::{TimeBins, TimeScale},
};

use crate::time_scale::TimeValue;

pub use self::builder::CubeBuilder;

/// The aggregation requested from a source.
#[derive(Clone, Debug)]
pub struct CubeQuery {
    pub dimensions: Vec<String>,
    pub terms: Vec<MetricTerm>,
    pub bins: Option<TimeBins>,
    /// The exclusive end time of the rows.
    pub until: Option<f64>,
}

impl CubeQuery {
    /// A cell holds its row count, followed by each term's sum and count of non-missing rows.
    pub const ROW_COUNT_INDEX: usize = 0;

    pub fn get_sum_index(term: usize) -> usize {
        1 + 2 * term
    }

    pub fn get_count_index(term: usize) -> usize {
        2 + 2 * term
    }

    /// Returns the number of sums per cell.
    pub fn get_stride(&self) -> usize {
        Self::get_sum_index(self.terms.len())
    }
}

/// Whether the last period is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastPeriodStatus {
    /// The table has rows after the period.
    Complete,
    /// The period's rows end earlier in the day or hour than those of other periods.
    Partial,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Cube {
    pub time_scale: TimeScale,
    pub dimensions: Vec<String>,
    /// The sorted values of each dimension.
    pub values: Vec<Vec<String>>,
    /// For each leaf, its index into `values` for every dimension.
    pub leaves: Vec<Vec<u32>>,
    /// The start time of each period. Evenly spaced periods are included even if they have no rows.
    pub periods: Vec<f64>,
    pub width: Option<f64>,
    pub last_period_status: LastPeriodStatus,
    /// The source text of each unbinned period's time, keyed by the bits of the time.
    pub time_labels: BTreeMap<u64, String>,
    /// The query that the source executed.
    pub query: String,
    /// Data quality notes from the source.
    pub notes: Vec<String>,
    pub stride: usize,
    /// Compressed sparse row layout: the offset of each leaf's cells in `cell_periods` and `sums`.
    leaf_offsets: Vec<usize>,
    cell_periods: Vec<u32>,
    sums: Vec<f64>,
}

pub struct MeanRatio {
    pub mean: f64,
    /// The number of periods in which the ratio is defined.
    pub period_count: f64,
}

impl Cube {
    /// Iterates over the period and sums of each cell of `leaf` within `periods`.
    fn iter_cells(
        &self,
        leaf: usize,
        periods: &Range<usize>,
    ) -> impl Iterator<Item = (usize, &[f64])> {
        let first = self.leaf_offsets[leaf];
        let leaf_periods = &self.cell_periods[self.leaf_offsets[leaf]..self.leaf_offsets[leaf + 1]];
        let [from, to] = [periods.start, periods.end].map(|period| {
            first + leaf_periods.partition_point(|&cell_period| (cell_period as usize) < period)
        });
        (from..to).map(|cell| {
            (
                self.cell_periods[cell] as usize,
                &self.sums[cell * self.stride..][..self.stride],
            )
        })
    }

    /// Returns each leaf's sums over `periods`, in leaf-major order.
    pub fn compute_totals(&self, periods: &[Range<usize>]) -> Vec<f64> {
        let mut totals = vec![0.0; self.leaves.len() * self.stride];
        for (leaf, totals) in totals.chunks_mut(self.stride).enumerate() {
            for (_, sums) in periods
                .iter()
                .flat_map(|periods| self.iter_cells(leaf, periods))
            {
                totals
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(total, sum)| *total += sum);
            }
        }
        totals
    }

    /// Returns the mean of a ratio over those of `periods` in which it is defined for `leaf`.
    pub fn compute_mean_ratio(
        &self,
        leaf: usize,
        periods: &[Range<usize>],
        numerator: usize,
        denominator: usize,
    ) -> MeanRatio {
        let cells = periods
            .iter()
            .flat_map(|periods| self.iter_cells(leaf, periods))
            .filter(|(_, sums)| sums[denominator] > 0.0);
        let (sum, count) = cells.fold((0.0, 0.0), |(sum, count), (_, sums)| {
            (sum + sums[numerator] / sums[denominator], count + 1.0)
        });
        MeanRatio {
            mean: sum / count,
            period_count: count,
        }
    }

    /// Returns the sum at index `sum` for each period, over `leaves`.
    pub fn compute_series(&self, leaves: impl IntoIterator<Item = usize>, sum: usize) -> Vec<f64> {
        let mut series = vec![0.0; self.periods.len()];
        let all_periods = 0..self.periods.len();
        leaves
            .into_iter()
            .flat_map(|leaf| self.iter_cells(leaf, &all_periods))
            .for_each(|(period, sums)| series[period] += sums[sum]);
        series
    }

    /// Returns a cube with only `leaf` and no dimensions.
    #[must_use]
    pub fn extract_leaf(&self, leaf: usize) -> Self {
        let cells = self.leaf_offsets[leaf]..self.leaf_offsets[leaf + 1];
        let sums = self.sums[cells.start * self.stride..cells.end * self.stride].to_vec();
        Self {
            dimensions: Vec::new(),
            values: Vec::new(),
            leaves: vec![Vec::new()],
            leaf_offsets: vec![0, cells.len()],
            cell_periods: self.cell_periods[cells].to_vec(),
            sums,
            ..self.clone()
        }
    }

    /// Returns the source's notes, and a note on the number of rows where the metric (term 0) has
    /// no value.
    pub fn collect_quality_notes(&self) -> Vec<String> {
        let cells = self.sums.chunks(self.stride);
        let missing_count: f64 = cells
            .map(|sums| sums[CubeQuery::ROW_COUNT_INDEX] - sums[CubeQuery::get_count_index(0)])
            .sum();
        let note = match missing_count as u64 {
            0 => None,
            1 => Some("Left out 1 row on which the metric has no value.".to_owned()),
            row_count => Some(format!(
                "Left out {} rows on which the metric has no value.",
                limits::format_thousands(row_count)
            )),
        };
        self.notes.iter().cloned().chain(note).collect()
    }

    /// Returns whether `dimension` has several values within at least 10% of the periods. One that
    /// does not, such as the month name, is confounded with time and would explain any change.
    pub fn is_varying_within_periods(&self, dimension: usize) -> bool {
        let mut seen: Vec<Option<(u32, bool)>> = vec![None; self.periods.len()];
        for leaf in self.get_leaf_range() {
            let value = self.leaves[leaf][dimension];
            for (period, _) in self.iter_cells(leaf, &(0..self.periods.len())) {
                let (first, differs) = seen[period].get_or_insert((value, false));
                *differs |= *first != value;
            }
        }
        let periods = seen.iter().flatten();
        10 * periods.clone().filter(|(_, differs)| *differs).count() >= periods.count()
    }

    pub fn get_leaf_range(&self) -> Range<usize> {
        0..self.leaves.len()
    }

    /// Returns the leaves that match `filter`, ignoring dimensions that the cube lacks.
    pub fn find_matching_leaves<'a>(
        &self,
        filter: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Vec<usize> {
        let constraints: Vec<(usize, &String)> = filter
            .into_iter()
            .filter_map(|(name, value)| {
                Some((
                    self.dimensions
                        .iter()
                        .position(|dimension_name| dimension_name.eq_ignore_ascii_case(name))?,
                    value,
                ))
            })
            .collect();
        self.get_leaf_range()
            .filter(|&leaf| {
                constraints.iter().all(|&(dimension, value)| {
                    self.values[dimension][self.leaves[leaf][dimension] as usize] == *value
                })
            })
            .collect()
    }

    pub fn format_period(&self, period: usize) -> String {
        self.time_scale.format_time(self.periods[period])
    }

    /// Returns the time of `period` as JSON, in the table's own format.
    pub fn format_period_json(&self, period: usize) -> Value {
        serde_json::json!(self.get_period_time(period))
    }

    pub fn get_period_time(&self, period: usize) -> TimeValue {
        self.time_scale.to_time_value(
            self.periods[period],
            self.time_labels.get(&self.periods[period].to_bits()),
        )
    }
}
