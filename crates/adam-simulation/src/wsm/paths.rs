//! Generates complete paths for the archive and for export. Paths can be generated in any order.

use std::ops::Range;

use adam_core::{
    progress::{Cancelled, Progress},
    simd::LANES,
};
use adam_model::world::VariableId;
use rayon::prelude::*;

use super::{
    Simulation,
    block::{PathBlock, ProgressMeter},
};

impl<'a> Simulation<'a> {
    /// Yields `paths` in batches of bounded size: each batch's path range, and for each of
    /// `variables` a column ordered by path and then by report.
    pub fn iter_path_batches(
        self,
        paths: Range<u64>,
        variables: &'a [VariableId],
        progress: &'a dyn Progress,
    ) -> impl Iterator<Item = Result<(Range<u64>, Vec<Vec<f64>>), Cancelled>> + Send + 'a {
        const TARGET_BATCH_VALUES: usize = 1 << 20;
        const MAX_BATCH_VALUES: usize = 1 << 24;
        let values_per_path = self.plan.calendar.get_report_points().len() * variables.len();
        // Use whole blocks, unless that exceeds `MAX_BATCH_VALUES`; surplus lanes are then
        // discarded.
        let batch_size = (TARGET_BATCH_VALUES / values_per_path / LANES * LANES)
            .max(LANES)
            .min(MAX_BATCH_VALUES / values_per_path)
            .max(1);
        let batches = paths
            .clone()
            .step_by(batch_size)
            .map(move |first_path| first_path..paths.end.min(first_path + batch_size as u64));
        let block_count = batches
            .clone()
            .map(|batch| (batch.end - batch.start).div_ceil(LANES as u64))
            .sum();
        let meter = ProgressMeter::new(progress, self, block_count);
        batches.map(move |batch| {
            Ok((
                batch.clone(),
                self.simulate_columns(batch, variables, meter)?,
            ))
        })
    }

    fn simulate_columns(
        self,
        paths: Range<u64>,
        variables: &[VariableId],
        meter: ProgressMeter,
    ) -> Result<Vec<Vec<f64>>, Cancelled> {
        let report_count = self.plan.calendar.get_report_points().len();
        let mut columns =
            vec![vec![0.0; (paths.end - paths.start) as usize * report_count]; variables.len()];
        let mut column_chunks: Vec<_> = columns
            .iter_mut()
            .map(|column| column.chunks_mut(LANES * report_count))
            .collect();
        let blocks: Vec<(u64, Vec<&mut [f64]>)> = paths
            .step_by(LANES)
            .map(|first_path| {
                (
                    first_path,
                    column_chunks
                        .iter_mut()
                        .filter_map(Iterator::next)
                        .collect(),
                )
            })
            .collect();
        blocks
            .into_par_iter()
            .try_for_each(|(first_path, mut column_chunks)| {
                self.fill_block_columns(first_path, variables, &mut column_chunks, meter)
            })?;
        Ok(columns)
    }

    /// Transposes one block's rows into `columns`, eight reports at a time so as to write whole
    /// cache lines.
    fn fill_block_columns(
        self,
        first_path: u64,
        variables: &[VariableId],
        columns: &mut [&mut [f64]],
        meter: ProgressMeter,
    ) -> Result<(), Cancelled> {
        const REPORTS_PER_TILE: usize = 8;
        let reports = self.plan.calendar.get_report_points();
        let variable_count = self.plan.slots.len();
        let mut block = PathBlock::new(self, first_path);
        let mut rows = vec![[0.0; LANES]; REPORTS_PER_TILE * variable_count];
        for (tile, tile_reports) in reports.chunks(REPORTS_PER_TILE).enumerate() {
            for (report, rows) in tile_reports.iter().zip(rows.chunks_mut(variable_count)) {
                block.advance_to_step(report.step, meter)?;
                block.write_values(rows);
            }
            for (column, variable) in columns.iter_mut().zip(variables) {
                for (lane, path) in column.chunks_mut(reports.len()).enumerate() {
                    for (index, value) in path[tile * REPORTS_PER_TILE..][..tile_reports.len()]
                        .iter_mut()
                        .enumerate()
                    {
                        *value = rows[index * variable_count + variable.0][lane];
                    }
                }
            }
        }
        Ok(())
    }
}
