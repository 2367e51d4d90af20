//! The pilot run, which fixes the checkpoints and accumulator scales before the other paths are
//! simulated. Every shard computes the same result.

use std::ops::Range;

use adam_core::{progress::Cancelled, time::Step};
use adam_portfolio::Exposure;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Simulation, SimulationError,
    accumulator::{EventAccumulator, PathAccumulator, PerCheckpoint},
    block::ProgressMeter,
    sample::{PilotSample, SAMPLE_PATHS},
};
use crate::risk::{
    LossAccumulator, LossDistribution, MomentAccumulator, PercentileBand, QuantileHistogram,
};

pub struct PilotResult<'a> {
    simulation: Simulation<'a>,
    pub exposure: &'a Exposure,
    /// For each report, the band of each variable and then of the loss.
    pub bands: Vec<PercentileBand>,
    /// The indices of the peak report and the last report.
    pub checkpoints: PerCheckpoint<usize>,
    /// Each sample path's maximum loss over time.
    pub path_peak_losses: Vec<f64>,
    /// For each event, its start steps in the sample.
    pub start_steps: Vec<Vec<Step>>,
    /// The sample's losses at the last step.
    pub horizon_distribution: LossDistribution,
    /// An accumulator with no paths, whose fixed-point units and histogram edges are set.
    pub empty_accumulator: PathAccumulator,
}

impl<'a> PilotResult<'a> {
    pub fn from_simulation(
        simulation: Simulation<'a>,
        exposure: &'a Exposure,
        path_count: u64,
        meter: ProgressMeter,
    ) -> Result<Self, SimulationError> {
        let plan = simulation.plan;
        let last_report = plan.calendar.get_report_points().len() - 1;
        let series_count = plan.slots.len() + 1;
        let mut sample = PilotSample::new(
            simulation,
            exposure,
            std::slice::from_ref(exposure.get_term_weights()),
            path_count,
        );
        let mut path_peak_losses = vec![f64::NEG_INFINITY; path_count.min(SAMPLE_PATHS) as usize];
        let mut losses = PerCheckpoint::<Vec<f64>>::default();
        let bands = sample.summarize_reports(
            meter,
            PercentileBand::from_values,
            |report, report_losses, peaks| {
                path_peak_losses
                    .iter_mut()
                    .zip(report_losses)
                    .for_each(|(path_peak, &loss)| *path_peak = path_peak.max(loss));
                for (checkpoint_losses, checkpoint) in
                    losses.iter_mut().zip([peaks[0].report, last_report])
                {
                    if report == checkpoint {
                        report_losses.clone_into(checkpoint_losses);
                    }
                }
            },
        )?;
        simulation.check_divergence(bands.iter().map(|band| band.mean.abs() + band.sd))?;
        let checkpoints = [sample.find_peak_reports(meter)?[0], last_report];

        let checkpoint_bands =
            checkpoints.map(|report| &bands[report * series_count..][..series_count]);
        let statistics = checkpoint_bands
            .into_iter()
            .flatten()
            .flat_map(|band| band.to_array());
        let gross_value = exposure.get_term_weights().compute_gross_weight();
        let event = EventAccumulator {
            clamped_count: 0,
            losses: checkpoint_bands
                .map(|bands| MomentAccumulator::from_band(&bands[series_count - 1])),
        };
        let mut horizon_distribution = LossDistribution::from_sample(&losses[1], gross_value);
        horizon_distribution.add_losses(&losses[1]);
        let empty_accumulator = PathAccumulator {
            pilot_hash: xxh3_64(&statistics.flat_map(f64::to_le_bytes).collect::<Vec<_>>()),
            digest: 0,
            terms: [(); 2]
                .map(|()| vec![MomentAccumulator::new(0.0, 1.0); exposure.get_term_count()]),
            moments: checkpoint_bands.map(|bands| {
                bands[..series_count - 1]
                    .iter()
                    .map(MomentAccumulator::from_band)
                    .collect()
            }),
            horizon_histograms: (0..series_count - 1)
                .map(|variable| {
                    QuantileHistogram::from_sample(&mut sample.collect_horizon_values(variable))
                })
                .collect(),
            events: vec![event; plan.events.len()],
            distribution: LossDistribution::from_sample(&losses[0], gross_value),
            losses: losses.map(|sample| LossAccumulator::from_sample(&sample, gross_value)),
        };
        Ok(Self {
            simulation,
            exposure,
            bands,
            checkpoints,
            path_peak_losses,
            start_steps: (0..plan.events.len())
                .map(|event| sample.collect_start_steps(event))
                .collect(),
            horizon_distribution,
            empty_accumulator,
        })
    }

    pub fn accumulate_paths(
        &self,
        paths: Range<u64>,
        meter: ProgressMeter,
    ) -> Result<PathAccumulator, Cancelled> {
        let reports = self.simulation.plan.calendar.get_report_points();
        let steps = self.checkpoints.map(|report| reports[report].step);
        self.empty_accumulator
            .accumulate_paths(self.simulation, self.exposure, steps, paths, meter)
    }
}
