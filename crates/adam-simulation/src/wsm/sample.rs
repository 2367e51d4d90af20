//! The pilot sample: the first paths of a run, summarized at every report.
//!
//! Its blocks advance in lockstep, a chunk of reports at a time, so that each step's values are
//! summarized across the sample and dropped. Memory does not grow with the step count.

use adam_core::{
    progress::Cancelled,
    simd::{LANES, LaneRow},
    statistics::compute_sum,
    time::{ReportPoint, Step},
};
use adam_portfolio::{BlockValuator, Exposure, TermWeights};
use rayon::prelude::*;

use super::{
    Simulation,
    block::{PathBlock, ProgressMeter},
};

/// The maximum number of paths in the pilot sample.
pub const SAMPLE_PATHS: u64 = 2048;

pub struct PilotSample<'a> {
    simulation: Simulation<'a>,
    path_count: usize,
    blocks: Vec<SampleBlock<'a>>,
    portfolios: &'a [TermWeights],
    /// One for each portfolio.
    peaks: Vec<RunningPeak>,
    completed_report_count: usize,
}

/// The report with the largest mean loss so far.
#[derive(Clone, Copy)]
pub struct RunningPeak {
    pub report: usize,
    mean_loss: f64,
}

struct SampleBlock<'a> {
    block: PathBlock<'a>,
    valuation: BlockValuator<'a>,
    /// For each report of the current chunk, a row for each variable and then a row of losses.
    rows: Vec<LaneRow>,
    /// For each of those reports, each term's sum over the block's paths.
    sums: Vec<f64>,
}

impl<'a> PilotSample<'a> {
    /// Creates a sample that tracks the peak loss of each of `portfolios`, which use the terms of
    /// `exposure`.
    pub fn new(
        simulation: Simulation<'a>,
        exposure: &'a Exposure,
        portfolios: &'a [TermWeights],
        path_count: u64,
    ) -> Self {
        let path_count = path_count.min(SAMPLE_PATHS);
        let build_block = |first_path| SampleBlock {
            block: PathBlock::new(simulation, first_path),
            valuation: simulation.build_valuation(exposure, first_path),
            rows: Vec::new(),
            sums: Vec::new(),
        };
        let no_loss = RunningPeak {
            report: simulation.plan.calendar.get_report_points().len() - 1,
            mean_loss: 0.0,
        };
        Self {
            simulation,
            path_count: path_count as usize,
            blocks: (0..path_count).step_by(LANES).map(build_block).collect(),
            portfolios,
            peaks: vec![no_loss; portfolios.len()],
            completed_report_count: 0,
        }
    }

    /// Simulates to the horizon and returns, for each report, a summary of each variable and then
    /// of the loss. `on_losses` is called with every report's losses in order, and with the peaks
    /// so far.
    pub fn summarize_reports<T: Send>(
        &mut self,
        meter: ProgressMeter,
        summarize_row: impl Fn(&[f64]) -> T + Sync,
        mut on_losses: impl FnMut(usize, &[f64], &[RunningPeak]),
    ) -> Result<Vec<T>, Cancelled> {
        let series_count = self.simulation.plan.slots.len() + 1;
        let mut summaries = Vec::with_capacity(
            self.simulation.plan.calendar.get_report_points().len() * series_count,
        );
        let mut losses = Vec::new();
        for report_chunk in self.chunk_remaining_reports() {
            self.advance_blocks(report_chunk, meter)?;
            for report in 0..report_chunk.len() {
                let losses = self.gather_row((report + 1) * series_count - 1, &mut losses);
                on_losses(summaries.len() / series_count + report, losses, &self.peaks);
            }
            summaries.append(
                &mut self.summarize_rows(report_chunk.len() * series_count, &summarize_row),
            );
        }
        Ok(summaries)
    }

    /// Summarizes the first `row_count` rows across the sample. Each block is read a tile of rows
    /// at a time, because the hardware prefetcher cannot track one stream per block.
    fn summarize_rows<T: Send>(
        &self,
        row_count: usize,
        summarize_row: impl Fn(&[f64]) -> T + Sync,
    ) -> Vec<T> {
        const ROWS_PER_TILE: usize = 8;
        /// Keeps scheduling overhead small relative to the work per task; a heuristic.
        const MIN_TILES_PER_TASK: usize = 4;
        let block_count = self.blocks.len();
        let summarize_tile = |tile: &mut Vec<LaneRow>, first_row: usize| {
            let tile_row_count = ROWS_PER_TILE.min(row_count - first_row);
            tile.resize(tile_row_count * block_count, [0.0; LANES]);
            for (block, sample_block) in self.blocks.iter().enumerate() {
                for (index, row) in sample_block.rows[first_row..][..tile_row_count]
                    .iter()
                    .enumerate()
                {
                    tile[index * block_count + block] = *row;
                }
            }
            let sample_rows = tile
                .chunks(block_count)
                .map(|row| &row.as_flattened()[..self.path_count]);
            sample_rows.map(&summarize_row).collect::<Vec<T>>()
        };
        let tiles = (0..row_count)
            .into_par_iter()
            .step_by(ROWS_PER_TILE)
            .with_min_len(MIN_TILES_PER_TASK);
        tiles
            .map_init(Vec::new, summarize_tile)
            .flatten_iter()
            .collect()
    }

    /// Simulates any remaining reports and returns each portfolio's peak report: the one with the
    /// largest mean loss, or the last if no mean loss is positive.
    pub fn find_peak_reports(&mut self, meter: ProgressMeter) -> Result<Vec<usize>, Cancelled> {
        for report_chunk in self.chunk_remaining_reports() {
            self.advance_blocks(report_chunk, meter)?;
        }
        Ok(self.peaks.iter().map(|peak| peak.report).collect())
    }

    /// Returns the remaining reports in chunks.
    fn chunk_remaining_reports(&self) -> std::slice::Chunks<'a, ReportPoint> {
        /// Rows that each block buffers between summaries, sized to keep a chunk in cache.
        const TARGET_CHUNK_ROWS: usize = 128;
        /// Row limit for a larger world, whose blocks do not fit in cache together. Each block then
        /// advances several steps per load of its history.
        const MAX_CHUNK_ROWS: usize = 4096;
        /// Reports per chunk in such a world; a heuristic.
        const MAX_CHUNK_REPORTS: usize = 8;
        let plan = self.simulation.plan;
        let chunk_length = match plan.slots.len() + 1 {
            series_count @ ..=TARGET_CHUNK_ROWS => TARGET_CHUNK_ROWS.div_ceil(series_count),
            series_count => (MAX_CHUNK_ROWS / series_count).clamp(1, MAX_CHUNK_REPORTS),
        };
        let reports = plan.calendar.get_report_points();
        let last_observed_step = plan.frozen_factors.get_last_step();
        // A block holds the corrections of every step until it passes its last observation. If
        // reports are sparser than steps, it is cheaper to pass all observations in one chunk.
        let observed_report_count =
            reports.partition_point(|report| report.step < last_observed_step) + 1;
        let min_chunk_length = if 2 * observed_report_count < last_observed_step as usize {
            observed_report_count
        } else {
            0
        };
        reports[self.completed_report_count..].chunks(chunk_length.max(min_chunk_length))
    }

    fn advance_blocks(
        &mut self,
        report_chunk: &[ReportPoint],
        meter: ProgressMeter,
    ) -> Result<(), Cancelled> {
        let plan = self.simulation.plan;
        let series_count = plan.slots.len() + 1;
        let path_count = self.path_count;
        let has_portfolios = !self.portfolios.is_empty();
        self.blocks
            .par_iter_mut()
            .enumerate()
            .try_for_each(|(index, sample_block)| {
                let SampleBlock {
                    block,
                    valuation,
                    rows,
                    sums,
                } = sample_block;
                let lane_count = LANES.min(path_count - index * LANES);
                rows.resize(report_chunk.len() * series_count, [0.0; LANES]);
                sums.clear();
                for (report, rows) in report_chunk.iter().zip(rows.chunks_mut(series_count)) {
                    block.advance_to_step(report.step, meter)?;
                    block.release_corrections();
                    block.write_values(rows);
                    rows[series_count - 1] = valuation
                        .compute_losses(plan.calendar.get_elapsed_years(report.step), rows);
                    if has_portfolios {
                        sums.extend(
                            valuation
                                .get_term_gains()
                                .iter()
                                .map(|gains| compute_sum(&gains[..lane_count])),
                        );
                    }
                }
                Ok(())
            })?;
        self.update_peaks();
        self.completed_report_count += report_chunk.len();
        Ok(())
    }

    fn update_peaks(&mut self) {
        let mut sums = vec![0.0; self.blocks[0].sums.len()];
        for sample_block in &self.blocks {
            sums.iter_mut()
                .zip(&sample_block.sums)
                .for_each(|(sum, block_sum)| *sum += block_sum);
        }
        let term_count = self.blocks[0].valuation.get_term_gains().len().max(1);
        for (report, sums) in (self.completed_report_count..).zip(sums.chunks(term_count)) {
            for (portfolio, peak) in self.portfolios.iter().zip(&mut self.peaks) {
                let loss = portfolio.compute_mean_loss(sums) / self.path_count as f64;
                if loss > peak.mean_loss {
                    *peak = RunningPeak {
                        report,
                        mean_loss: loss,
                    };
                }
            }
        }
    }

    /// Returns the values of `variable` at the last report. The sample must have reached the
    /// horizon.
    pub fn collect_horizon_values(&self, variable: usize) -> Vec<f64> {
        let series_count = self.simulation.plan.slots.len() + 1;
        self.gather_row(
            self.blocks[0].rows.len() - series_count + variable,
            &mut Vec::new(),
        )
        .to_vec()
    }

    /// Returns the start steps of `event` on the paths where it was triggered. The sample must have
    /// reached the horizon.
    pub fn collect_start_steps(&self, event: usize) -> Vec<Step> {
        (0..self.path_count)
            .filter_map(|path| {
                self.blocks[path / LANES].block.get_event_states()[event]
                    .get_start_step(path % LANES)
            })
            .collect()
    }

    fn gather_row<'v>(&self, row: usize, values: &'v mut Vec<LaneRow>) -> &'v [f64] {
        values.clear();
        values.extend(
            self.blocks
                .iter()
                .map(|sample_block| sample_block.rows[row]),
        );
        &values.as_flattened()[..self.path_count]
    }
}
