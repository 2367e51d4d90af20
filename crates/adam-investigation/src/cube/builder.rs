//! Builds a cube from rows in any order.

use std::collections::BTreeMap;

use adam_core::{diagnostic::Diagnostic, limits};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexSet;

use super::{Cube, CubeQuery, LastPeriodStatus};
use crate::{
    compute_median,
    time_scale::{MAX_GRID_SPARSITY, SECONDS_PER_DAY, TimeExtent},
};

/// Fraction of the bin width by which a partial last period ends earlier than is typical; a
/// heuristic.
const PARTIAL_PERIOD_MARGIN: f64 = 0.05;

#[derive(PartialEq, Eq, Hash)]
struct CellKey {
    leaf: u32,
    /// The bits of the period's start time.
    period_bits: u64,
}

struct CachedCell {
    leaf: usize,
    time: f64,
    cell: usize,
}

/// A period that has rows.
struct ObservedPeriod {
    start: f64,
    latest_row_time: f64,
}

/// A cell's position in the finished cube, by which it sorts, and its index in the builder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortedCell {
    leaf: usize,
    period: u32,
    source_index: usize,
}

struct PeriodGrid {
    starts: Vec<f64>,
    /// `None` if the periods are not evenly spaced.
    width: Option<f64>,
}

/// Accumulates rows or pre-aggregated groups of rows.
pub struct CubeBuilder<'a> {
    query: &'a CubeQuery,
    values: Vec<IndexSet<String, RandomState>>,
    leaves: IndexSet<Vec<u32>, RandomState>,
    /// The index of each cell in `sums` and `latest`.
    cells: HashMap<CellKey, u32>,
    sums: Vec<f64>,
    /// The time of each cell's latest row.
    latest: Vec<f64>,
    /// A cache of the previous row's leaf, time and cell, which adjacent rows often share.
    previous: CachedCell,
}

impl<'a> CubeBuilder<'a> {
    pub fn new(query: &'a CubeQuery) -> Self {
        Self {
            query,
            values: vec![IndexSet::default(); query.dimensions.len()],
            leaves: IndexSet::default(),
            cells: HashMap::default(),
            sums: Vec::new(),
            latest: Vec::new(),
            previous: CachedCell {
                leaf: 0,
                time: f64::NAN,
                cell: 0,
            },
        }
    }

    /// Returns the code that represents `value` of `dimension` in a key.
    pub fn intern_value(&mut self, dimension: usize, value: &str) -> u32 {
        let values = &mut self.values[dimension];
        let index = values.get_index_of(value);
        index.unwrap_or_else(|| values.insert_full(value.to_owned()).0) as u32
    }

    /// Adds `sums` to the cell for `key` and `time`. For a group of rows, `time` is the latest. A
    /// row whose `time` is NaN is skipped.
    #[inline]
    pub fn add_row(&mut self, time: f64, key: &[u32], sums: &[f64]) -> Result<(), Diagnostic> {
        if time.is_nan() || self.query.until.is_some_and(|until| time >= until) {
            return Ok(());
        }
        let previous_key = self.leaves.get_index(self.previous.leaf);
        let is_same_leaf = previous_key.is_some_and(|previous_key| previous_key.iter().eq(key));
        if !is_same_leaf || time != self.previous.time {
            let leaf = if is_same_leaf {
                self.previous.leaf
            } else {
                let leaf = self.leaves.get_index_of(key);
                leaf.unwrap_or_else(|| self.leaves.insert_full(key.to_vec()).0)
            };
            let cell = self.get_or_insert_cell(leaf, time)?;
            self.previous = CachedCell { leaf, time, cell };
        }
        let totals = self.sums[self.previous.cell * sums.len()..].iter_mut();
        totals.zip(sums).for_each(|(total, sum)| *total += sum);
        Ok(())
    }

    fn get_or_insert_cell(&mut self, leaf: usize, time: f64) -> Result<usize, Diagnostic> {
        let period = self
            .query
            .bins
            .map_or(time, |bins| bins.get_bin_start(time));
        let entry = self.cells.entry(CellKey {
            leaf: leaf as u32,
            period_bits: period.to_bits(),
        });
        let next_cell = self.latest.len();
        let cell = *entry.or_insert(next_cell as u32) as usize;
        if cell == next_cell {
            limits::CUBE_CELLS.check_amount(next_cell as u64 + 1)?;
            self.sums
                .resize((next_cell + 1) * self.query.get_stride(), 0.0);
            self.latest.push(time);
        }
        self.latest[cell] = self.latest[cell].max(time);
        Ok(cell)
    }

    /// Returns the non-empty periods in chronological order.
    fn collect_periods(&self) -> Vec<ObservedPeriod> {
        let mut observed = HashMap::<u64, f64>::default();
        for (key, &cell) in &self.cells {
            let latest = observed.entry(key.period_bits).or_insert(f64::MIN);
            *latest = latest.max(self.latest[cell as usize]);
        }
        let observed = observed.into_iter().map(|(start, latest)| ObservedPeriod {
            start: f64::from_bits(start),
            latest_row_time: latest,
        });
        let mut observed: Vec<ObservedPeriod> = observed.collect();
        observed.sort_unstable_by(|a, b| a.start.total_cmp(&b.start));
        observed
    }

    /// Returns the sorted values in use for each dimension, and re-encodes `leaves` against them.
    fn sort_values(&self, leaves: &mut [Vec<u32>]) -> Vec<Vec<String>> {
        let sort_dimension = |(dimension, values): (usize, &IndexSet<String, _>)| {
            let mut used: Vec<u32> = leaves.iter().map(|leaf| leaf[dimension]).collect();
            used.sort_unstable();
            used.dedup();
            used.sort_unstable_by_key(|&value| &values[value as usize]);
            let mut ranks = vec![0; values.len()];
            for (rank, &value) in (0..).zip(&used) {
                ranks[value as usize] = rank;
            }
            for leaf in leaves.iter_mut() {
                leaf[dimension] = ranks[leaf[dimension] as usize];
            }
            used.iter()
                .map(|&value| values[value as usize].clone())
                .collect()
        };
        self.values.iter().enumerate().map(sort_dimension).collect()
    }

    /// `leaf_ranks` maps each of the builder's leaves to its index in the cube.
    fn sort_cells(&self, leaf_ranks: &[usize], periods: &[f64]) -> Vec<SortedCell> {
        let cells = self.cells.iter().map(|(key, &cell)| {
            let time = f64::from_bits(key.period_bits);
            SortedCell {
                leaf: leaf_ranks[key.leaf as usize],
                period: periods.partition_point(|start| *start < time - 1e-6) as u32,
                source_index: cell as usize,
            }
        });
        let mut cells = Vec::from_iter(cells);
        cells.sort_unstable();
        cells
    }

    /// Builds the cube. Values, leaves and cells are sorted, so the result is independent of row
    /// order.
    pub fn build_cube(self, extent: &TimeExtent, query_text: String) -> Result<Cube, Diagnostic> {
        let observed = self.collect_periods();
        let Some((last, earlier)) = observed.split_last() else {
            return Err(
                Diagnostic::new("the table has no rows before the end of the window")
                    .with_hint("Check --to."),
            );
        };
        let typical_end_offset = compute_median(
            earlier
                .iter()
                .map(|period| period.latest_row_time - period.start),
        );
        let starts = observed.iter().map(|period| period.start).collect();
        let bin_width = self.query.bins.map(|bins| bins.width);
        let PeriodGrid {
            starts: mut periods,
            width,
        } = fill_period_gaps(starts, bin_width, extent.min_gap)?;
        // If the table continues past `until`, trailing empty periods are an outage and are
        // included. A bin's last second represents its end.
        let until = self.query.until.filter(|&until| until <= extent.last);
        let is_complete = |start: f64| {
            until.is_some_and(|until| start + bin_width.map_or(0.0, |width| width - 1.0) < until)
        };
        if let (Some(width), Some(until)) = (width, until) {
            limits::PERIODS.check_amount(((until - periods[0]) / width) as u64)?;
            let later = (1..).map(|index| last.start + f64::from(index) * width);
            periods.extend(later.take_while(|&start| is_complete(start)));
        }

        let mut unsorted = Vec::from_iter(self.leaves.iter().cloned());
        let values = self.sort_values(&mut unsorted);
        let mut leaves = unsorted.clone();
        leaves.sort_unstable();
        let find_rank = |leaf: &Vec<u32>| leaves.partition_point(|other| other < leaf);
        let ranks: Vec<usize> = unsorted.iter().map(find_rank).collect();
        let cells = self.sort_cells(&ranks, &periods);

        let stride = self.query.get_stride();
        let sums = cells
            .iter()
            .flat_map(|cell| &self.sums[cell.source_index * stride..][..stride]);
        Ok(Cube {
            time_scale: extent.time_scale.clone(),
            dimensions: self.query.dimensions.clone(),
            last_period_status: match bin_width {
                _ if is_complete(periods[periods.len() - 1]) => LastPeriodStatus::Complete,
                Some(width)
                    if last.latest_row_time >= extent.last
                        && last.latest_row_time - last.start
                            < typical_end_offset - PARTIAL_PERIOD_MARGIN * width =>
                {
                    LastPeriodStatus::Partial
                }
                _ => LastPeriodStatus::Unknown,
            },
            leaf_offsets: (0..=leaves.len())
                .map(|leaf| cells.partition_point(|cell| cell.leaf < leaf))
                .collect(),
            cell_periods: cells.iter().map(|cell| cell.period).collect(),
            sums: sums.copied().collect(),
            values,
            leaves,
            periods,
            width,
            time_labels: BTreeMap::new(),
            query: query_text,
            notes: Vec::new(),
            stride,
        })
    }
}

/// Returns the period starts with empty periods filled in, and the period width, if `width` is set
/// or `starts` mostly lie `min_gap` apart. Otherwise returns `starts` unchanged.
fn fill_period_gaps(
    starts: Vec<f64>,
    width: Option<f64>,
    min_gap: f64,
) -> Result<PeriodGrid, Diagnostic> {
    let first = starts[0];
    let span = starts[starts.len() - 1] - starts[0];
    let is_evenly_spaced = min_gap.is_finite()
        && starts
            .iter()
            .all(|start| ((start - first) / min_gap).fract() == 0.0)
        && (min_gap == SECONDS_PER_DAY
            || span / min_gap <= MAX_GRID_SPARSITY * starts.len() as f64);
    let Some(width) = width.or(is_evenly_spaced.then_some(min_gap)) else {
        return limits::PERIODS
            .check_amount(starts.len() as u64)
            .map(|()| PeriodGrid {
                starts,
                width: None,
            });
    };
    limits::PERIODS.check_amount((span / width) as u64)?;
    let all_starts = (0..=(span / width).round() as u64).map(|index| first + index as f64 * width);
    Ok(PeriodGrid {
        starts: all_starts.collect(),
        width: Some(width),
    })
}
