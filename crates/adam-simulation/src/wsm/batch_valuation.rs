//! Values many portfolios on one set of paths. Each result equals that of a separate run.

use std::collections::BTreeMap;

use adam_core::{
    progress::Progress,
    simd::{LANES, LaneRow},
};
use adam_portfolio::{ExposureSet, TermWeights};
use jiff::civil::DateTime;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    DatedLoss, Simulation, SimulationError,
    accumulator::{PerCheckpoint, compute_digest, distribute_blocks},
    block::{PathBlock, ProgressMeter},
    headline::PeakCandidate,
    sample::{PilotSample, SAMPLE_PATHS},
};
use crate::risk::{LossAccumulator, LossSummary};

/// One portfolio's loss statistics at its peak loss step and at the horizon.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PortfolioLosses {
    pub peak_date: DateTime,
    pub peak: LossSummary,
    pub horizon: LossSummary,
    /// The step with the largest mean loss, if the last step replaces it as the headline.
    #[serde(default)]
    pub negligible_peak: Option<DatedLoss>,
}

/// The losses of several portfolios on the same paths.
pub struct BatchValuation {
    /// The digest of the paths.
    pub digest: u64,
    pub losses: Vec<PortfolioLosses>,
}

impl Simulation<'_> {
    /// Returns the digest of paths `0..path_count` and the losses of each portfolio in `exposures`.
    pub fn value_portfolios(
        self,
        path_count: u64,
        exposures: &ExposureSet,
        progress: &dyn Progress,
    ) -> Result<BatchValuation, SimulationError> {
        self.plan.validate_path_count(path_count)?;
        let meter = self.create_meter(progress, path_count, 1, path_count);
        let peak_reports = PilotSample::new(
            self,
            &exposures.terms,
            &exposures.portfolio_weights,
            path_count,
        )
        .find_peak_reports(meter)?;
        let valuator = BatchValuator::new(self, exposures, &peak_reports, meter);

        let sample_path_count = path_count.min(SAMPLE_PATHS) as usize;
        let sample = (0..sample_path_count)
            .into_par_iter()
            .step_by(LANES)
            .map(|first_path| {
                valuator.value_block(
                    &mut PathBlock::new(self, 0),
                    first_path as u64,
                    LANES.min(sample_path_count - first_path),
                )
            });
        let sample: Vec<BlockLosses> = sample.collect::<Result<_, _>>()?;
        let empty_accumulator = BatchAccumulator::from_sample(&sample, exposures);
        let partial_totals = distribute_blocks(sample_path_count as u64..path_count, |blocks| {
            let mut accumulator = empty_accumulator.clone();
            let mut block = PathBlock::new(self, 0);
            for (first_path, lane_count) in blocks {
                accumulator.add_block(&valuator.value_block(&mut block, first_path, lane_count)?);
            }
            Ok::<_, SimulationError>(accumulator)
        });
        let mut total = empty_accumulator;
        sample
            .iter()
            .for_each(|block_losses| total.add_block(block_losses));
        for partial_total in partial_totals {
            total.merge_accumulator(partial_total?);
        }

        let reports = self.plan.calendar.get_report_points();
        let summarize_portfolio = |(([peak, horizon], report), weights): (
            (PerCheckpoint<LossAccumulator>, usize),
            &TermWeights,
        )| {
            let peak = PeakCandidate {
                plan: self.plan,
                report,
                loss: self.summarize_losses(peak)?,
                gross_value: weights.compute_gross_weight(),
            };
            let horizon = self.summarize_losses(horizon)?;
            let negligible_peak = peak.find_negligible_peak(&horizon);
            Ok(PortfolioLosses {
                peak_date: reports[negligible_peak.map_or(report, |_| reports.len() - 1)].date,
                peak: negligible_peak.map_or(peak.loss, |_| horizon),
                horizon,
                negligible_peak,
            })
        };
        let portfolios = total
            .losses
            .into_par_iter()
            .zip(peak_reports)
            .zip(&exposures.portfolio_weights);
        let portfolio_losses = portfolios.map(summarize_portfolio);
        Ok(BatchValuation {
            digest: total.digest,
            losses: portfolio_losses.collect::<Result<_, SimulationError>>()?,
        })
    }
}

/// Advances a block through every report at which some portfolio is valued.
struct BatchValuator<'a> {
    simulation: Simulation<'a>,
    exposures: &'a ExposureSet,
    checkpoints_by_report: BTreeMap<usize, Vec<PortfolioCheckpoint>>,
    meter: ProgressMeter<'a>,
}

#[derive(Clone, Copy)]
struct PortfolioCheckpoint {
    portfolio: usize,
    /// 0 is the peak, and 1 the horizon.
    checkpoint: usize,
}

/// The digest and losses of one block of paths.
struct BlockLosses {
    lane_count: usize,
    digest: u64,
    /// Indexed by portfolio.
    losses: Vec<PerCheckpoint<LaneRow>>,
}

impl<'a> BatchValuator<'a> {
    fn new(
        simulation: Simulation<'a>,
        exposures: &'a ExposureSet,
        peak_reports: &[usize],
        meter: ProgressMeter<'a>,
    ) -> Self {
        let last_report = simulation.plan.calendar.get_report_points().len() - 1;
        let mut checkpoints_by_report = BTreeMap::<_, Vec<_>>::new();
        for (portfolio, &peak_report) in peak_reports.iter().enumerate() {
            for (checkpoint, report) in [peak_report, last_report].into_iter().enumerate() {
                checkpoints_by_report
                    .entry(report)
                    .or_default()
                    .push(PortfolioCheckpoint {
                        portfolio,
                        checkpoint,
                    });
            }
        }
        Self {
            simulation,
            exposures,
            checkpoints_by_report,
            meter,
        }
    }

    fn value_block(
        &self,
        block: &mut PathBlock,
        first_path: u64,
        lane_count: usize,
    ) -> Result<BlockLosses, SimulationError> {
        let Self {
            simulation,
            exposures,
            ..
        } = *self;
        let calendar = &simulation.plan.calendar;
        let mut valuation = simulation.build_valuation(&exposures.terms, first_path);
        let mut values = vec![[0.0; LANES]; simulation.plan.slots.len()];
        let mut losses = vec![[[0.0; LANES]; 2]; exposures.portfolio_weights.len()];
        block.reset_paths(first_path);
        for (&report, checkpoints) in &self.checkpoints_by_report {
            let step = calendar.get_report_points()[report].step;
            block.advance_to_step(step, self.meter)?;
            block.write_values(&mut values);
            valuation.compute_losses(calendar.get_elapsed_years(step), &values);
            for &PortfolioCheckpoint {
                portfolio,
                checkpoint,
            } in checkpoints
            {
                losses[portfolio][checkpoint] = valuation.compute_losses_for(
                    &exposures.portfolio_weights[portfolio],
                    calendar.get_elapsed_years(step),
                );
            }
        }
        let is_divergent = |row: &LaneRow| {
            !row[..lane_count]
                .iter()
                .all(|value| value.abs() < super::outcome::DIVERGENCE_THRESHOLD)
        };
        match values.iter().position(is_divergent) {
            Some(variable) => Err(simulation
                .build_divergence_error(variable, calendar.get_report_points().len() - 1)
                .into()),
            None => Ok(BlockLosses {
                lane_count,
                digest: compute_digest(block, first_path, &values, lane_count),
                losses,
            }),
        }
    }
}

/// Accumulates the [`BlockLosses`] of any number of blocks.
#[derive(Clone)]
struct BatchAccumulator {
    digest: u64,
    losses: Vec<PerCheckpoint<LossAccumulator>>,
}

impl BatchAccumulator {
    fn from_sample(sample: &[BlockLosses], exposures: &ExposureSet) -> Self {
        let build_accumulator = |portfolio: usize, checkpoint: usize| {
            let losses = sample.iter().flat_map(|block_losses| {
                &block_losses.losses[portfolio][checkpoint][..block_losses.lane_count]
            });
            LossAccumulator::from_sample(
                &losses.copied().collect::<Vec<_>>(),
                exposures.portfolio_weights[portfolio].compute_gross_weight(),
            )
        };
        let portfolios = (0..exposures.portfolio_weights.len()).into_par_iter();
        Self {
            digest: 0,
            losses: portfolios
                .map(|portfolio| {
                    [
                        build_accumulator(portfolio, 0),
                        build_accumulator(portfolio, 1),
                    ]
                })
                .collect(),
        }
    }

    fn add_block(&mut self, block_losses: &BlockLosses) {
        self.digest = self.digest.wrapping_add(block_losses.digest);
        for (losses, row) in self
            .losses
            .iter_mut()
            .flatten()
            .zip(block_losses.losses.iter().flatten())
        {
            losses.add_losses(&row[..block_losses.lane_count]);
        }
    }

    fn merge_accumulator(&mut self, other: Self) {
        self.digest = self.digest.wrapping_add(other.digest);
        for (losses, other) in self
            .losses
            .iter_mut()
            .flatten()
            .zip(other.losses.into_iter().flatten())
        {
            losses.merge_losses(other);
        }
    }
}
