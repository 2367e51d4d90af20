//! Aggregates a file's or a run's table in memory.

use std::{collections::HashMap, ops::Range};

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    cube::{Cube, CubeBuilder, CubeQuery},
    metric::MetricTerm,
    time_scale::{TimeExtent, TimeGap, TimeScale},
};
use rayon::prelude::*;

use super::{CubeSource, build_aggregate_sql, format_sql_with_parameters, quote_identifier};
use crate::tables::{EventTable, NumericValues};

/// Rows evaluated per batch; a heuristic, small enough to stay in the CPU cache.
const BATCH_ROWS: usize = 4096;
/// Batches evaluated in parallel while the previous ones are accumulated.
const PARALLEL_BATCHES: usize = 16;

/// The contributions of consecutive rows to their cube cells.
struct RowBatch {
    first_row: usize,
    /// In row-major order.
    sums: Vec<f64>,
}

struct EncodedDimension<'a> {
    /// The dictionary code of each row.
    row_codes: &'a [u32],
    /// The cube's code for each dictionary entry.
    cube_codes: Vec<u32>,
}

pub struct InMemorySource {
    name: String,
    time: String,
    events: EventTable,
    extent: TimeExtent,
}

impl InMemorySource {
    pub fn new(name: &str, time: &str, events: EventTable) -> Self {
        let entries = events.get_times().entries;
        let runs = entries.chunk_by(|a, b| a == b).map(|run| run[0]);
        let mut times: Vec<f64> = runs.filter(|time| !time.is_nan()).collect();
        times.par_sort_unstable_by(f64::total_cmp);
        times.dedup();
        let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
        let mut longest_gaps: Vec<TimeGap> = Vec::new();
        for &[from, to] in times.array_windows() {
            if longest_gaps
                .get(TimeExtent::GAP_COUNT - 1)
                .is_none_or(|shortest| to - from > shortest.get_length())
            {
                longest_gaps.insert(
                    longest_gaps.partition_point(|gap| gap.get_length() >= to - from),
                    TimeGap { from, to },
                );
                longest_gaps.truncate(TimeExtent::GAP_COUNT);
            }
        }
        let extent = TimeExtent {
            time_scale: events.time_scale.clone(),
            first: times[0],
            last: times[times.len() - 1],
            distinct_count: times.len() as u64,
            min_gap: gaps.fold(f64::INFINITY, f64::min),
            longest_gaps,
        };
        Self {
            name: name.to_owned(),
            time: time.to_owned(),
            events,
            extent,
        }
    }

    fn add_rows(&self, query: &CubeQuery, builder: &mut CubeBuilder) -> Result<(), Diagnostic> {
        let events = &self.events;
        let terms = TermEvaluator::new(query, &self.events)?;
        let mut dimensions = Vec::new();
        for (dimension, name) in query.dimensions.iter().enumerate() {
            let texts = events.get_text_column(events.find_column(name)?);
            let values = texts
                .iter_entries()
                .map(|value| builder.intern_value(dimension, value));
            dimensions.push(EncodedDimension {
                row_codes: texts.get_codes(),
                cube_codes: values.collect(),
            });
        }

        let times = events.get_times();
        let row_count = events.count_rows();
        let evaluate_batches = |first: usize| -> Vec<RowBatch> {
            let starts = (first..row_count.min(first + BATCH_ROWS * PARALLEL_BATCHES))
                .into_par_iter()
                .step_by(BATCH_ROWS);
            let evaluate_batch = |start: usize| RowBatch {
                first_row: start,
                sums: terms.evaluate_rows(start..row_count.min(start + BATCH_ROWS)),
            };
            starts.map(evaluate_batch).collect()
        };
        let mut add_batches = |batches: &[RowBatch]| {
            let mut key = vec![0; dimensions.len()];
            for batch in batches {
                for (row, sums) in
                    (batch.first_row..).zip(batch.sums.chunks_exact(query.get_stride()))
                {
                    for (code, dimension) in key.iter_mut().zip(&dimensions) {
                        *code = dimension.cube_codes[dimension.row_codes[row] as usize];
                    }
                    builder.add_row(times.get_value(row), &key, sums)?;
                }
            }
            Ok::<_, Diagnostic>(())
        };
        // On a pool thread, `rayon::join` does not block to inject its jobs.
        rayon::scope(|_| {
            let mut batches = evaluate_batches(0);
            let mut next_row = 0;
            while !batches.is_empty() {
                next_row += BATCH_ROWS * PARALLEL_BATCHES;
                let result;
                (result, batches) =
                    rayon::join(|| add_batches(&batches), || evaluate_batches(next_row));
                result?;
            }
            Ok(())
        })
    }
}

struct TermEvaluator<'a> {
    query: &'a CubeQuery,
    columns: HashMap<&'a str, NumericValues<'a>>,
    /// A term of a single text column is evaluated once per dictionary entry.
    precomputed: Vec<Option<NumericValues<'a>>>,
}

impl<'a> TermEvaluator<'a> {
    fn new(query: &'a CubeQuery, events: &'a EventTable) -> Result<Self, Diagnostic> {
        let mut columns = HashMap::new();
        for name in query.terms.iter().flat_map(MetricTerm::collect_columns) {
            if !columns.contains_key(name) {
                columns.insert(name, events.parse_numbers(events.find_column(name)?)?);
            }
        }
        let precompute_term = |term: &MetricTerm| {
            let [name] = term.collect_columns()[..] else {
                return None;
            };
            let NumericValues { entries, codes } = &columns[name];
            (codes.is_some() && 2 * entries.len() < events.count_rows()).then(|| NumericValues {
                entries: term
                    .evaluate_rows(entries.len(), &|_| entries.to_vec())
                    .into(),
                codes: *codes,
            })
        };
        Ok(Self {
            query,
            precomputed: query.terms.iter().map(precompute_term).collect(),
            columns,
        })
    }

    /// Returns the contribution of each of `rows` to its cube cell, in row-major order.
    fn evaluate_rows(&self, rows: Range<usize>) -> Vec<f64> {
        let stride = self.query.get_stride();
        let gather_rows =
            |values: &NumericValues| rows.clone().map(|row| values.get_value(row)).collect();
        let mut sums = vec![1.0; rows.len() * stride];
        for (index, (term, precomputed)) in
            self.query.terms.iter().zip(&self.precomputed).enumerate()
        {
            let values: Vec<f64> = match precomputed {
                Some(values) => gather_rows(values),
                None => term.evaluate_rows(rows.len(), &|name| gather_rows(&self.columns[name])),
            };
            for (sums, value) in sums.chunks_exact_mut(stride).zip(values) {
                let is_present = value.is_finite();
                sums[CubeQuery::get_sum_index(index)] = if is_present { value } else { 0.0 };
                sums[CubeQuery::get_count_index(index)] = f64::from(is_present);
            }
        }
        sums
    }
}

impl CubeSource for InMemorySource {
    fn get_column_names(&self) -> &[String] {
        self.events.get_titles()
    }

    fn get_dimension_candidates(&self) -> &[String] {
        self.events.get_dimension_candidates()
    }

    fn get_time_extent(&self) -> &TimeExtent {
        &self.extent
    }

    fn build_cube(&self, query: &CubeQuery) -> Result<Cube, Error> {
        let events = &self.events;
        let resolve_title =
            |name: &String| Ok(events.get_title(events.find_column(name)?).to_owned());
        let query = CubeQuery {
            dimensions: query
                .dimensions
                .iter()
                .map(resolve_title)
                .collect::<Result<_, Diagnostic>>()?,
            ..query.clone()
        };
        let mut builder = CubeBuilder::new(&query);
        self.add_rows(&query, &mut builder)?;

        let time = match events.time_scale {
            TimeScale::Dates => format!("extract(epoch FROM {})", quote_identifier(&self.time)),
            _ => quote_identifier(&self.time),
        };
        let query_text = format_sql_with_parameters(
            &build_aggregate_sql(
                &query,
                &quote_identifier(&self.name),
                &time,
                quote_identifier,
                quote_identifier,
            ),
            &query,
        );
        let mut cube = builder.build_cube(
            &self.extent,
            format!("-- Summed in memory, as by\n{query_text}"),
        )?;
        cube.notes.clone_from(&events.notes);
        if query.bins.is_none() {
            let times = events.get_times().entries;
            for (entry, time) in times.iter().enumerate().filter(|(_, time)| !time.is_nan()) {
                let label = cube.time_labels.entry(time.to_bits());
                label.or_insert_with(|| events.format_time(entry));
            }
        }
        Ok(cube)
    }
}
