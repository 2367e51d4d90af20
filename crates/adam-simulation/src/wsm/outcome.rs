//! Runs a complete simulation: the pilot sample, its baseline and then every path.

use adam_core::{
    diagnostic::Diagnostic,
    progress::Progress,
    simd::LANES,
    statistics::compute_mean,
    time::{Step, format_iso},
};
use adam_portfolio::Exposure;
use jiff::civil::DateTime;

use super::{
    DatedLoss, Shard, Simulation, SimulationError,
    accumulator::{EventAccumulator, PathAccumulator, PerCheckpoint},
    block::ProgressMeter,
    headline::PeakCandidate,
    pilot::PilotResult,
    sample::{PilotSample, SAMPLE_PATHS},
};
use crate::risk::{
    LossAccumulator, LossDistribution, LossSummary, MomentAccumulator, PercentileBand,
};

/// Magnitude above which a value counts as divergent: it has no economic meaning, and its square
/// could overflow.
pub(super) const DIVERGENCE_THRESHOLD: f64 = 1e100;

/// The statistics of a run. Variables and events are in the order of the plan.
pub struct SimulationOutcome {
    pub digest: u64,
    pub sample_path_count: u64,
    pub dates: Vec<DateTime>,
    pub variables: Vec<BandSeries>,
    pub loss: BandSeries,
    /// The step with the sample's largest mean loss, or the last if that loss is negligible.
    pub peak: CheckpointSummary,
    /// The step with the sample's largest mean loss, if that is not `peak`.
    pub negligible_peak: Option<DatedLoss>,
    pub horizon: CheckpointSummary,
    /// Each variable at the last step, over every path.
    pub horizon_values: Vec<PercentileBand>,
    /// Statistics of each sample path's maximum loss over time.
    pub path_peak_loss: LossSummary,
    /// Every path's loss at the peak step, or the sample's if there is a `negligible_peak`.
    pub distribution: LossDistribution,
    pub events: Vec<EventOutcome>,
}

/// One quantity at every report, over the sample.
#[derive(Clone, Debug, PartialEq)]
pub struct BandSeries {
    pub bands: Vec<PercentileBand>,
    /// The mean without events, using common random numbers.
    pub baseline: Vec<f64>,
}

/// A report at which every path is valued.
pub struct CheckpointSummary {
    pub report: usize,
    pub loss: LossSummary,
    /// Computed on the pilot sample.
    pub baseline_loss: LossSummary,
    /// Indexed by variable.
    pub means: Vec<f64>,
    /// Indexed by exposure term.
    pub term_means: Vec<f64>,
}

pub struct EventOutcome {
    /// The number of paths on which the event was triggered.
    pub triggered_count: u64,
    /// The number of paths on which a sampled shock size was infeasible and was clamped.
    pub clamped_count: u64,
    /// The median start date in the sample.
    pub median_date: Option<DateTime>,
    /// The mean loss at the peak and at the horizon, on the paths where the event was triggered.
    pub loss_if_triggered: Option<PerCheckpoint<f64>>,
}

/// The losses of the baseline simulation.
struct BaselineLosses {
    /// The mean at every report.
    means: Vec<f64>,
    summaries: PerCheckpoint<LossSummary>,
}

impl Simulation<'_> {
    /// Simulates paths `0..path_count` and values `exposure` on them.
    pub fn simulate_portfolio(
        self,
        path_count: u64,
        exposure: &Exposure,
        progress: &dyn Progress,
    ) -> Result<SimulationOutcome, SimulationError> {
        self.plan.validate_path_count(path_count)?;
        let meter = self.create_meter(progress, path_count, 2, path_count);
        let pilot = PilotResult::from_simulation(self, exposure, path_count, meter)?;
        let accumulator = pilot.accumulate_paths(0..path_count, meter)?;
        self.build_outcome(pilot, accumulator, meter)
    }

    /// Simulates one shard of [`Simulation::simulate_portfolio`].
    pub fn simulate_shard(
        self,
        path_count: u64,
        shard: Shard,
        exposure: &Exposure,
        progress: &dyn Progress,
    ) -> Result<PathAccumulator, SimulationError> {
        self.plan.validate_sharding(path_count, shard.count)?;
        let path_range = shard.get_path_range(path_count);
        let meter = self.create_meter(progress, path_count, 1, path_range.end - path_range.start);
        Ok(
            PilotResult::from_simulation(self, exposure, path_count, meter)?
                .accumulate_paths(path_range, meter)?,
        )
    }

    /// Builds the result of [`Simulation::simulate_portfolio`] from the merged accumulators of all
    /// shards.
    pub fn finalize_shards(
        self,
        accumulator: PathAccumulator,
        exposure: &Exposure,
        progress: &dyn Progress,
    ) -> Result<SimulationOutcome, SimulationError> {
        let meter = self.create_meter(progress, accumulator.get_path_count(), 2, 0);
        let pilot =
            PilotResult::from_simulation(self, exposure, accumulator.get_path_count(), meter)?;
        if !accumulator.has_same_pilot(&pilot.empty_accumulator) {
            let diagnostic =
                Diagnostic::new("the shards' first paths differ from those simulated here");
            return Err(diagnostic
                .with_hint("Use the same build of Adam on every machine.")
                .into());
        }
        self.build_outcome(pilot, accumulator, meter)
    }

    /// Creates a meter for a stage that simulates the pilot sample of `path_count` paths
    /// `sample_pass_count` times, plus `extra_path_count` paths.
    pub(super) fn create_meter(
        self,
        progress: &dyn Progress,
        path_count: u64,
        sample_pass_count: u64,
        extra_path_count: u64,
    ) -> ProgressMeter<'_> {
        let count_blocks = |path_count: u64| path_count.div_ceil(LANES as u64);
        ProgressMeter::new(
            progress,
            self,
            sample_pass_count * count_blocks(path_count.min(SAMPLE_PATHS))
                + count_blocks(extra_path_count),
        )
    }

    fn build_outcome(
        self,
        pilot: PilotResult,
        accumulator: PathAccumulator,
        meter: ProgressMeter,
    ) -> Result<SimulationOutcome, SimulationError> {
        let PilotResult {
            exposure,
            bands,
            checkpoints,
            mut path_peak_losses,
            start_steps,
            horizon_distribution: last_distribution,
            ..
        } = pilot;
        let path_count = accumulator.get_path_count();
        let sample_path_count = path_peak_losses.len() as u64;
        let reports = self.plan.calendar.get_report_points();
        let series_count = self.plan.slots.len() + 1;
        let BaselineLosses {
            means: baseline,
            summaries: baseline_losses,
        } = self.simulate_baseline(exposure, sample_path_count, checkpoints, meter)?;
        if let Some(variable) = accumulator.moments.iter().find_map(|variable_moments| {
            variable_moments
                .iter()
                .position(|moments| !moments.is_finite())
        }) {
            return Err(self.build_divergence_error(variable, checkpoints[1]).into());
        }

        let [peak, horizon] = accumulator
            .losses
            .map(|losses| self.summarize_losses(losses));
        let losses = [peak?, horizon?];
        let peak = PeakCandidate {
            plan: self.plan,
            report: checkpoints[0],
            loss: losses[0],
            gross_value: exposure.get_term_weights().compute_gross_weight(),
        };
        let negligible_peak = peak.find_negligible_peak(&losses[1]);
        let reported_checkpoints = [usize::from(negligible_peak.is_some()), 1];
        let [peak, horizon] = reported_checkpoints.map(|index| CheckpointSummary {
            report: checkpoints[index],
            loss: losses[index],
            baseline_loss: baseline_losses[index],
            means: accumulator.moments[index]
                .iter()
                .map(MomentAccumulator::compute_mean)
                .collect(),
            term_means: accumulator.terms[index]
                .iter()
                .map(MomentAccumulator::compute_mean)
                .collect(),
        });
        let horizon_values = if path_count == sample_path_count {
            bands[horizon.report * series_count..][..series_count - 1].to_vec()
        } else {
            accumulator.moments[1]
                .iter()
                .zip(&accumulator.horizon_histograms)
                .map(|(moments, histogram)| histogram.compute_band(moments))
                .collect()
        };
        let build_series = |series: usize| BandSeries {
            bands: bands[series..]
                .iter()
                .step_by(series_count)
                .copied()
                .collect(),
            baseline: baseline[series..]
                .iter()
                .step_by(series_count)
                .copied()
                .collect(),
        };
        Ok(SimulationOutcome {
            digest: accumulator.digest,
            sample_path_count,
            dates: reports.iter().map(|report| report.date).collect(),
            variables: (0..series_count - 1).map(build_series).collect(),
            loss: build_series(series_count - 1),
            peak,
            negligible_peak,
            horizon,
            horizon_values,
            path_peak_loss: LossSummary::from_losses(&mut path_peak_losses),
            distribution: negligible_peak.map_or(accumulator.distribution, |_| last_distribution),
            events: accumulator
                .events
                .iter()
                .zip(start_steps)
                .map(|(event, start_steps)| {
                    self.build_event_outcome(event, start_steps, reported_checkpoints)
                })
                .collect(),
        })
    }

    /// Returns the sample's baseline means at every report, and its baseline losses at
    /// `checkpoints`.
    fn simulate_baseline(
        self,
        exposure: &Exposure,
        path_count: u64,
        checkpoints: PerCheckpoint<usize>,
        meter: ProgressMeter,
    ) -> Result<BaselineLosses, SimulationError> {
        let plan = self.plan.to_baseline();
        let mut summaries = [LossSummary::default(); 2];
        let means = PilotSample::new(
            Simulation {
                plan: &plan,
                ..self
            },
            exposure,
            &[],
            path_count,
        )
        .summarize_reports(meter, compute_mean, |report, losses, _| {
            for (summary, _) in summaries
                .iter_mut()
                .zip(checkpoints)
                .filter(|&(_, checkpoint)| checkpoint == report)
            {
                *summary = LossSummary::from_losses(&mut losses.to_vec());
            }
        })?;
        self.check_divergence(means.iter().map(|mean| mean.abs()))?;
        Ok(BaselineLosses { means, summaries })
    }

    pub(super) fn summarize_losses(
        self,
        losses: LossAccumulator,
    ) -> Result<LossSummary, Diagnostic> {
        match losses.get_moments().is_finite() {
            true => Ok(losses.into_summary()),
            false => Err(self.build_divergence_error(
                self.plan.slots.len(),
                self.plan.calendar.get_report_points().len() - 1,
            )),
        }
    }

    fn build_event_outcome(
        self,
        accumulator: &EventAccumulator,
        mut start_steps: Vec<Step>,
        checkpoints: PerCheckpoint<usize>,
    ) -> EventOutcome {
        start_steps.sort_unstable();
        let triggered_count = accumulator.losses[0].get_count();
        EventOutcome {
            triggered_count,
            clamped_count: accumulator.clamped_count,
            median_date: start_steps
                .get(start_steps.len() / 2)
                .map(|&step| self.plan.calendar.get_date(step)),
            loss_if_triggered: (triggered_count > 0)
                .then(|| checkpoints.map(|index| accumulator.losses[index].compute_mean())),
        }
    }

    /// Returns an error if any of `magnitudes` diverges. They are ordered by report, then by
    /// variable with the loss last.
    pub(super) fn check_divergence(
        self,
        mut magnitudes: impl Iterator<Item = f64>,
    ) -> Result<(), Diagnostic> {
        let series_count = self.plan.slots.len() + 1;
        match magnitudes
            .position(|magnitude| magnitude.is_nan() || magnitude > DIVERGENCE_THRESHOLD)
        {
            Some(index) => {
                Err(self.build_divergence_error(index % series_count, index / series_count))
            }
            None => Ok(()),
        }
    }

    pub(super) fn build_divergence_error(self, variable: usize, report: usize) -> Diagnostic {
        let name = self
            .plan
            .variable_names
            .get(variable)
            .map_or("the portfolio's loss", String::as_str);
        let date = format_iso(self.plan.calendar.get_report_points()[report].date);
        Diagnostic::new(format!("{name} grows without bound by {date}")).with_hint(
            "Check the sizes of shocks and links, and any feedback loop; one that is \
             stable daily can diverge at a longer step.",
        )
    }
}
