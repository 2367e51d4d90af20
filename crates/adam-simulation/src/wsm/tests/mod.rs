//! Tests the simulator against closed-form results on small worlds.

use adam_core::{
    diagnostic::Diagnostics,
    progress::{NoProgress, Progress},
    time::{format_iso, parse_datetime},
    time_series::TimeSeries,
};
use adam_model::{
    scenario::{Scenario, SeriesSource},
    world::{Variable, VariableId, World},
};
use adam_portfolio::{Holding, Portfolio};
use fearless_simd::Level;

use super::*;

/// A world, a compiled timeline, and a holding of 100 in the variable `P` if it exists.
struct SimulationFixture {
    world: World,
    plan: SimulationPlan,
    warnings: Vec<Diagnostic>,
}

/// Parses a series from the file name itself: `2026-01-05=10 2026-01-09=30`.
struct InlineSeriesSource;

impl SeriesSource for InlineSeriesSource {
    fn load_series(
        &mut self,
        file: &str,
        _: Option<&str>,
        _: &Variable,
    ) -> Result<TimeSeries, Diagnostic> {
        let points = file.split(' ').filter_map(|point| point.split_once('='));
        Ok(TimeSeries(
            points
                .map(|(date, value)| (parse_datetime(date).unwrap(), value.parse().unwrap()))
                .collect(),
        ))
    }
}

fn format_event(id: &str, trigger: &str, duration: &str, shocks: &str) -> String {
    format!(
        "{{ eventID: {id}, trigger: {{ {trigger} }}, duration: {duration}, eventDefinition: {{ shockParameters: [{shocks}] }} }}"
    )
}

fn format_fixed_shock(variable: &str, function: &str, size: f64) -> String {
    format!("{{ variable: {variable}, shockFunction: {{ {function}: {size} }} }}")
}

fn format_sampled_shock(variable: &str, function: &str, distribution: &str) -> String {
    format!(
        "{{ variable: {variable}, shockFunction: {function}, distribution: {{ {distribution} }} }}"
    )
}

impl SimulationFixture {
    /// Runs from 1 January 2026 to `end`. `world` declares variables as `:A a acps:Variable`, or
    /// `:A ~`.
    fn new(world: &str, end: &str, timestep: &str, events: &[String]) -> Self {
        Self::try_new(world, end, timestep, events).unwrap()
    }

    fn try_new(
        world: &str,
        end: &str,
        timestep: &str,
        events: &[String],
    ) -> Result<Self, Vec<Diagnostic>> {
        let turtle = format!(
            ":m a acps:CausalModel . {}",
            world.replace('~', "a acps:Variable ; wsm:initialValue")
        );
        let world = World::from_turtle("w.ttl", &turtle).unwrap();
        let yaml = format!(
            "schemaVersion: bssds/1.0\nglobalParameters: {{ simulationStartDate: 2026-01-01, simulationEndDate: {end}, timestep: {timestep} }}\ntimeline: [{}]",
            events.join(", ")
        );
        let mut diagnostics = Diagnostics::default();
        let plan = Scenario::parse_yaml(
            "s.yaml",
            &yaml,
            &world,
            &mut InlineSeriesSource,
            &mut diagnostics,
        )
        .and_then(|scenario| SimulationPlan::compile_scenario(&world, &scenario, &mut diagnostics));
        Ok(Self {
            warnings: diagnostics.into_result()?,
            plan: plan.unwrap(),
            world,
        })
    }

    fn with_ten_days(world: &str, events: &[String]) -> Self {
        Self::new(world, "2026-01-11", "1D", events)
    }

    /// Returns the values of `variable` at every report, for each of `paths`.
    fn simulate_paths(&self, variable: &str, paths: std::ops::Range<u64>) -> Vec<Vec<f64>> {
        let ids: [VariableId; 1] = [self.world.resolve_variable(variable).unwrap()];
        let values: Vec<f64> = Simulation::new(&self.plan, 1)
            .iter_path_batches(paths, &ids, &NoProgress)
            .flat_map(|batch| batch.unwrap().1.remove(0))
            .collect();
        values
            .chunks(self.plan.calendar.get_report_points().len())
            .map(<[f64]>::to_vec)
            .collect()
    }

    fn simulate_first_path(&self, variable: &str) -> Vec<f64> {
        self.simulate_paths(variable, 0..1).remove(0)
    }

    fn run_simulation(
        &self,
        simulation: Simulation,
        path_count: u64,
        progress: &dyn Progress,
    ) -> Result<SimulationOutcome, SimulationError> {
        let portfolio = Portfolio {
            name: "p".into(),
            holdings: vec![Holding::from_variable("Held", "P", 100.0)],
            date: jiff::civil::Date::ZERO,
            skipped_rows: Vec::new(),
        };
        simulation.simulate_portfolio(
            path_count,
            &Exposure::new(&portfolio, &self.world),
            progress,
        )
    }

    fn run_paths(&self, path_count: u64) -> SimulationOutcome {
        self.run_simulation(Simulation::new(&self.plan, 1), path_count, &NoProgress)
            .unwrap()
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = actual.len() == expected.len()
        && actual
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close, "found {actual:?}, expected {expected:?}");
}

fn compute_correlation(pairs: &[(f64, f64)]) -> f64 {
    let compute_mean =
        |f: &dyn Fn(&(f64, f64)) -> f64| pairs.iter().map(f).sum::<f64>() / pairs.len() as f64;
    let x = compute_mean(&|p| p.0);
    let y = compute_mean(&|p| p.1);
    compute_mean(&|p| (p.0 - x) * (p.1 - y))
        / (compute_mean(&|p| (p.0 - x).powi(2)) * compute_mean(&|p| (p.1 - y).powi(2))).sqrt()
}

const PRICE_VARIABLE: &str = ":P ~ 100 ; wsm:scale wsm:Log .";
const JANUARY_3_TRIGGER: &str = "onDate: 2026-01-03";

mod determinism;
mod equations;
mod events;
mod observations;
mod results;
