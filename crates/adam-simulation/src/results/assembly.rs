//! Assembles a [`RunResult`] from a simulation outcome, adding names, dates and holdings.

use adam_model::{
    causal::transmission::{TransmissionPath, trace_transmission_paths},
    scenario::{EventMode, Scenario, Trigger},
    world::{Variable, VariableId, VariableScale, World},
};
use adam_portfolio::{Exposure, Instrument, Portfolio};
use indexmap::{IndexMap, IndexSet};

use super::{
    EventResult, IsoDateTime, PeakDeviation, PortfolioResult, PositionResult, RunResult, RunSeries,
    TriggerResult, UnmappedHolding, VariableResult, VariableRole,
};
use crate::wsm::{BandSeries, SimulationOutcome};

/// The result of a run and its time series.
pub struct AssembledRun {
    pub result: RunResult,
    pub series: RunSeries,
}

impl RunResult {
    pub fn assemble_run(
        world: &World,
        scenario: &Scenario,
        portfolio: &Portfolio,
        exposure: &Exposure,
        seed: u64,
        path_count: u64,
        outcome: SimulationOutcome,
    ) -> AssembledRun {
        let roles = classify_variables(world, scenario);
        let portfolio = PortfolioResult::new(world, portfolio, exposure, &outcome);
        let result = Self {
            causal_paths: trace_causal_paths(world, scenario, exposure, &outcome),
            scenario: scenario.name.clone(),
            world: world.label.clone(),
            world_as_of: world.as_of.map(IsoDateTime::from),
            start: IsoDateTime(outcome.dates[0]),
            end: IsoDateTime(outcome.dates[outcome.horizon.report]),
            seed,
            path_count,
            sample_path_count: outcome.sample_path_count,
            digest: format!("{:016x}", outcome.digest),
            events: build_event_results(scenario, path_count, &outcome),
            variables: world
                .iter_ids()
                .map(|id| {
                    (
                        world[id].name.clone(),
                        VariableResult::new(world, id, roles[id.0], &outcome),
                    )
                })
                .collect(),
            portfolio,
        };
        let variables = result
            .variables
            .keys()
            .cloned()
            .zip(outcome.variables)
            .collect();
        AssembledRun {
            result,
            series: RunSeries {
                dates: outcome.dates,
                variables,
                loss: outcome.loss,
            },
        }
    }
}

fn classify_variables(world: &World, scenario: &Scenario) -> Vec<VariableRole> {
    let iter_observed = || scenario.iter_shocked_variables(EventMode::Observe);
    let iter_intervened = || scenario.iter_shocked_variables(EventMode::Intervene);
    let reached = world.mark_descendants(
        world
            .iter_ancestors(iter_observed())
            .chain(iter_intervened()),
    );
    let to_role = |is_reached| {
        if is_reached {
            VariableRole::Propagated
        } else {
            VariableRole::Unaffected
        }
    };
    let mut roles: Vec<VariableRole> = reached.into_iter().map(to_role).collect();
    for id in iter_observed().chain(iter_intervened()) {
        roles[id.0] = VariableRole::Shocked;
    }
    roles
}

fn build_event_results(
    scenario: &Scenario,
    path_count: u64,
    outcome: &SimulationOutcome,
) -> IndexMap<String, EventResult> {
    let mut events = IndexMap::new();
    for (event, event_outcome) in scenario.events.iter().zip(&outcome.events) {
        let trigger_probability = event_outcome.triggered_count as f64 / path_count as f64;
        let result = EventResult {
            description: event.description.clone(),
            trigger: match &event.trigger {
                Trigger::OnDate(date) => TriggerResult::OnDate(IsoDateTime(*date)),
                Trigger::OnCondition { text, .. } => TriggerResult::OnCondition(text.clone()),
                Trigger::AfterEvent { id, .. } => TriggerResult::AfterEvent(id.clone()),
            },
            observed: event.mode == EventMode::Observe,
            trigger_probability,
            trigger_probability_error: (trigger_probability * (1.0 - trigger_probability)
                / path_count as f64)
                .sqrt(),
            median_date: event_outcome.median_date.map(IsoDateTime),
            clamped_count: event_outcome.clamped_count,
            peak_loss_if_triggered: event_outcome.loss_if_triggered.map(|[peak, _]| peak),
            mean_loss_if_triggered: event_outcome.loss_if_triggered.map(|[_, horizon]| horizon),
        };
        events.insert(event.id.clone(), result);
    }
    events
}

impl VariableResult {
    fn new(world: &World, id: VariableId, role: VariableRole, outcome: &SimulationOutcome) -> Self {
        let variable = &world[id];
        let BandSeries { bands, baseline } = &outcome.variables[id.0];
        let compute_deviation = |report: usize| (bands[report].mean - baseline[report]).abs();
        let peak_report = (0..bands.len()).fold(0, |best, report| {
            if compute_deviation(report) > compute_deviation(best) {
                report
            } else {
                best
            }
        });
        /// Caps the standardized deviation at 1,000 for a variable with no dispersion; a round
        /// value.
        const MIN_RELATIVE_SD: f64 = 1e-3;
        let spread = bands[peak_report]
            .sd
            .max(MIN_RELATIVE_SD * compute_deviation(peak_report))
            .max(f64::MIN_POSITIVE);
        Self {
            label: variable.label.clone(),
            is_rate: variable.is_rate(),
            is_price: variable.scale == VariableScale::Log && !variable.is_rate(),
            role,
            start: variable.initial,
            last: outcome.horizon_values[id.0],
            baseline_mean: baseline[outcome.horizon.report],
            peak_mean: outcome.peak.means[id.0],
            peak_deviation: PeakDeviation {
                date: IsoDateTime(outcome.dates[peak_report]),
                mean: bands[peak_report].mean,
                baseline_mean: baseline[peak_report],
                standardized_deviation: compute_deviation(peak_report) / spread,
            },
            proxy: variable.proxy.clone(),
            value_date: variable.value_date.map(IsoDateTime::from),
        }
    }
}

impl PortfolioResult {
    fn new(
        world: &World,
        portfolio: &Portfolio,
        exposure: &Exposure,
        outcome: &SimulationOutcome,
    ) -> Self {
        let mut positions = Vec::new();
        let mut unmapped = Vec::new();
        let mut assumed_fraction = 0.0;
        for ((holding, position), fraction) in portfolio
            .holdings
            .iter()
            .zip(exposure.get_positions())
            .zip(portfolio.iter_size_fractions())
        {
            let name = holding.name.clone();
            let line = holding.line;
            let value = holding.value;
            match position {
                Ok(position) => {
                    assumed_fraction += if holding.assumptions.is_empty() {
                        0.0
                    } else {
                        fraction
                    };
                    positions.push(PositionResult {
                        name,
                        line,
                        variable: position.variable.map(|id| world[id].name.clone()),
                        value,
                        peak_loss: position.compute_mean_loss(&outcome.peak.term_means),
                        mean_loss: position.compute_mean_loss(&outcome.horizon.term_means),
                    });
                }
                Err(reason) => unmapped.push(UnmappedHolding {
                    name,
                    line,
                    value,
                    fraction,
                    reason: reason.clone(),
                }),
            }
        }
        let peak = outcome.peak.loss;
        let horizon = outcome.horizon.loss;
        Self {
            name: portfolio.name.clone(),
            value: portfolio.compute_total_value(),
            base: portfolio.compute_total_value(),
            mean_loss: horizon.mean,
            sd_loss: horizon.sd,
            var99: horizon.at99.var,
            es99: horizon.at99.es,
            peak_date: IsoDateTime(outcome.dates[outcome.peak.report]),
            peak_loss: peak.mean,
            peak_var99: peak.at99.var,
            peak_es99: peak.at99.es,
            peak,
            horizon,
            negligible_peak: outcome.negligible_peak,
            baseline_peak: outcome.peak.baseline_loss,
            baseline_horizon: outcome.horizon.baseline_loss,
            path_peak_loss: outcome.path_peak_loss,
            distribution: outcome.distribution.clone(),
            positions,
            unmapped,
            omitted_risks: list_omitted_risks(portfolio),
            assumed_fraction,
        }
    }
}

fn list_omitted_risks(portfolio: &Portfolio) -> Vec<String> {
    let get_omitted_risks = |instrument: &Instrument| match instrument {
        Instrument::Cash => &["interest"][..],
        Instrument::Linear { .. } => &["dividends", "coupons"],
        Instrument::Equity(_) => &["dividends"],
        Instrument::Bond { .. } => &["coupons", "defaults", "downgrades", "the ageing of bonds"],
        Instrument::Option { .. } => &["the ageing of options", "early exercise"],
        Instrument::Unknown { .. } => &[],
    };
    let risks: IndexSet<&str> = portfolio
        .holdings
        .iter()
        .flat_map(|holding| get_omitted_risks(&holding.instrument))
        .copied()
        .collect();
    risks.into_iter().map(str::to_owned).collect()
}

fn trace_causal_paths(
    world: &World,
    scenario: &Scenario,
    exposure: &Exposure,
    outcome: &SimulationOutcome,
) -> Vec<TransmissionPath> {
    const MAX_TRACED_VARIABLES: usize = 4;
    let report = outcome.peak.report;
    let compute_deviation = |(variable, trace): (&Variable, &BandSeries)| {
        variable.scale.to_state(trace.bands[report].mean)
            - variable.scale.to_state(trace.baseline[report])
    };
    let deviations: Vec<f64> = world
        .variables
        .iter()
        .zip(&outcome.variables)
        .map(compute_deviation)
        .collect();
    let mut losses: IndexMap<VariableId, f64> = IndexMap::new();
    for position in exposure.get_positions().iter().flatten() {
        position.variable.inspect(|&id| {
            *losses.entry(id).or_default() += position.compute_mean_loss(&outcome.peak.term_means)
        });
    }
    losses.sort_by(|_, a, _, b| b.abs().total_cmp(&a.abs()));
    let traced_variables: Vec<VariableId> = losses
        .into_keys()
        .filter(|id| deviations[id.0] != 0.0)
        .take(MAX_TRACED_VARIABLES)
        .collect();
    let mut shocking_events = vec![None; world.variables.len()];
    for (event, _) in scenario
        .events
        .iter()
        .zip(&outcome.events)
        .filter(|(_, event)| {
            event
                .median_date
                .is_some_and(|date| date <= outcome.dates[report])
        })
    {
        event.shocks.iter().for_each(|shock| {
            shocking_events[shock.variable.0] = Some((event.id.as_str(), event.mode))
        });
    }
    trace_transmission_paths(world, &shocking_events, &deviations, &traced_variables)
}
