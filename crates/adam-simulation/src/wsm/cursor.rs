//! Simulates paths to caller-chosen steps, for analyses that a standard run does not cover.

use std::ops::Range;

use adam_core::{
    progress::{Cancelled, Progress, ScaledProgress},
    simd::{LANES, LaneRow},
    time::Step,
};
use adam_portfolio::{BlockValuator, Exposure};
use fearless_simd::Level;
use rayon::prelude::*;

use super::{
    SAMPLE_PATHS, Simulation,
    block::{PathBlock, ProgressMeter},
    headline::PeakCandidate,
    noise,
    sample::PilotSample,
};
use crate::risk::LossSummary;

/// The first path index that no run uses, so that paths from here on are out of sample.
pub const OUT_OF_SAMPLE_FIRST_PATH: u64 = 1 << 32;

/// The mean loss and mean term gains at one step.
#[derive(Clone, Debug)]
pub struct StepMeans {
    pub loss: f64,
    /// Indexed by exposure term.
    pub terms: Vec<f64>,
}

/// A forward-only cursor over the steps of one block of paths.
pub struct BlockCursor<'a> {
    simulation: Simulation<'a>,
    block: PathBlock<'a>,
    meter: ProgressMeter<'a>,
    first_path: u64,
    values: Vec<LaneRow>,
    /// The number of lanes that are within the requested path range.
    pub path_count: usize,
}

impl<'a> BlockCursor<'a> {
    /// Advances to `step` and returns every variable's values.
    pub fn advance_to_step(&mut self, step: Step) -> Result<&[LaneRow], Cancelled> {
        self.block.advance_to_step(step, self.meter)?;
        self.block.write_values(&mut self.values);
        Ok(&self.values)
    }

    pub fn build_valuation(&self, exposure: &'a Exposure) -> BlockValuator<'a> {
        self.simulation.build_valuation(exposure, self.first_path)
    }
}

/// The loss statistics at the peak report of a run.
pub struct PeakLoss {
    pub report_index: usize,
    pub loss: LossSummary,
}

impl<'a> Simulation<'a> {
    /// Maps `visit_block` over the blocks of `paths`, in parallel. `paths.start` must be a multiple
    /// of [`LANES`], and no cursor may advance past `last_step`.
    pub fn map_blocks<T: Send>(
        self,
        paths: Range<u64>,
        last_step: Step,
        progress: &'a dyn Progress,
        visit_block: impl Fn(BlockCursor<'a>) -> Result<T, Cancelled> + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let block_count = (paths.end - paths.start).div_ceil(LANES as u64);
        let meter = ProgressMeter::with_last_step(progress, last_step.max(1), block_count);
        let build_cursor = |first_path: u64| BlockCursor {
            simulation: self,
            block: PathBlock::new(self, first_path),
            meter,
            first_path,
            values: vec![[0.0; LANES]; self.plan.slots.len()],
            path_count: LANES.min((paths.end - first_path) as usize),
        };
        (0..block_count)
            .into_par_iter()
            .map(|block| visit_block(build_cursor(paths.start + block * LANES as u64)))
            .collect()
    }

    pub fn compute_step_means(
        self,
        step: Step,
        path_count: u64,
        exposure: &'a Exposure,
        progress: &'a dyn Progress,
    ) -> Result<StepMeans, Cancelled> {
        let sums: Vec<Vec<f64>> =
            self.map_blocks(0..path_count, step, progress, |mut cursor| {
                let mut valuation = cursor.build_valuation(exposure);
                let losses = valuation.compute_losses(
                    self.plan.calendar.get_elapsed_years(step),
                    cursor.advance_to_step(step)?,
                );
                Ok(valuation
                    .get_term_gains()
                    .iter()
                    .chain([&losses])
                    .map(|row| row[..cursor.path_count].iter().sum())
                    .collect())
            })?;
        let compute_mean =
            |index: usize| sums.iter().map(|sums| sums[index]).sum::<f64>() / path_count as f64;
        Ok(StepMeans {
            loss: compute_mean(exposure.get_term_count()),
            terms: (0..exposure.get_term_count()).map(compute_mean).collect(),
        })
    }

    /// Returns the loss at `step` for each of `exposures` on each of `paths`.
    pub fn simulate_losses(
        self,
        step: Step,
        paths: Range<u64>,
        exposures: &[&'a Exposure],
        progress: &'a dyn Progress,
    ) -> Result<Vec<Vec<f64>>, Cancelled> {
        let path_count = (paths.end - paths.start) as usize;
        let blocks: Vec<Vec<LaneRow>> = self.map_blocks(paths, step, progress, |mut cursor| {
            let mut valuations: Vec<_> = exposures
                .iter()
                .map(|exposure| cursor.build_valuation(exposure))
                .collect();
            let values = cursor.advance_to_step(step)?;
            Ok(valuations
                .iter_mut()
                .map(|valuation| {
                    valuation.compute_losses(self.plan.calendar.get_elapsed_years(step), values)
                })
                .collect())
        })?;
        Ok((0..exposures.len())
            .map(|index| {
                blocks
                    .iter()
                    .flat_map(|block| block[index])
                    .take(path_count)
                    .collect()
            })
            .collect())
    }

    /// Returns the peak report of a run and its loss statistics, without computing the other
    /// results.
    pub fn find_peak_loss(
        self,
        path_count: u64,
        exposure: &Exposure,
        progress: &dyn Progress,
    ) -> Result<PeakLoss, Cancelled> {
        let calendar = &self.plan.calendar;
        let half_progress = ScaledProgress(progress, 0.5);
        let meter = ProgressMeter::new(
            &half_progress,
            self,
            path_count.min(SAMPLE_PATHS).div_ceil(LANES as u64),
        );
        let portfolios = std::slice::from_ref(exposure.get_term_weights());
        let report =
            PilotSample::new(self, exposure, portfolios, path_count).find_peak_reports(meter)?[0];
        let summarize_report = |report: usize, progress: &dyn Progress| {
            let step = calendar.get_report_points()[report].step;
            let losses = self.simulate_losses(step, 0..path_count, &[exposure], progress)?;
            Ok(LossSummary::from_losses(&mut losses.concat()))
        };
        let peak = PeakCandidate {
            plan: self.plan,
            report,
            loss: summarize_report(report, &half_progress)?,
            gross_value: exposure.get_term_weights().compute_gross_weight(),
        };
        if peak.can_be_negligible() {
            let last_report = calendar.get_report_points().len() - 1;
            let horizon = summarize_report(last_report, &ScaledProgress(progress, 0.0))?;
            if peak.is_negligible(&horizon) {
                return Ok(PeakLoss {
                    report_index: last_report,
                    loss: horizon,
                });
            }
        }
        Ok(PeakLoss {
            report_index: report,
            loss: peak.loss,
        })
    }
}

/// Returns the loss of `exposure` after `years` in each of `market_count` market states.
/// `get_value` takes a market index and a variable index.
pub fn compute_market_losses(
    exposure: &Exposure,
    years: f64,
    market_count: usize,
    variable_count: usize,
    get_value: impl Fn(usize, usize) -> f64 + Sync,
) -> Vec<f64> {
    let value_block = |first_market: usize| {
        let values: Vec<LaneRow> = (0..variable_count)
            .map(|variable| {
                std::array::from_fn(|lane| {
                    get_value((first_market + lane).min(market_count - 1), variable)
                })
            })
            .collect();
        BlockValuator::new(exposure, Level::new(), |name| {
            noise::sample_antithetic_normals(name, 0, first_market as u64)
        })
        .compute_losses(years, &values)
    };
    let mut losses = (0..market_count)
        .into_par_iter()
        .step_by(LANES)
        .map(value_block)
        .collect::<Vec<LaneRow>>()
        .into_flattened();
    losses.truncate(market_count);
    losses
}
