//! Compiles scenario texts and tables, read from files or archived with a run, to a validated plan.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, quote_text},
    error::Error,
    read_options::ReadOptions,
    time::{Period, Step},
    time_series::{CellSymbols, DatedValue, TimeSeries},
};
use adam_import::tables::{NullTranslator, ParsedTable, TableTranslator, read_series};
use adam_model::{
    history::{SeriesPurpose, UnitCheck},
    scenario::{Scenario, ScenarioSpan, SeriesSource, ShockFunction},
    world::{Variable, World},
};
use adam_portfolio::Exposure;
use adam_simulation::{
    attribution::Resimulation,
    wsm::{ALGORITHM_VERSION, Simulation, SimulationPlan},
};
use adam_storage::{
    lake::{RunMetadata, ScenarioInput},
    workspace::SourceText,
};

use crate::services::what_if::get_start_date;

/// A stored run, ready to be simulated again.
pub struct LoadedRun {
    pub metadata: RunMetadata,
    pub world: World,
    pub scenario: Scenario,
    pub plan: SimulationPlan,
}

impl LoadedRun {
    pub fn new(mut metadata: RunMetadata) -> Result<Self, Error> {
        let world = metadata.inputs.load_world()?;
        let CompiledScenario { scenario, plan } = recompile_run(&world, &mut metadata)?;
        Ok(Self {
            metadata,
            world,
            scenario,
            plan,
        })
    }

    pub fn create_simulation(&self) -> Simulation<'_> {
        Simulation::new(&self.plan, self.metadata.result.seed)
    }

    /// Returns the parameters for simulating the run's sample again, up to its peak loss.
    pub fn create_resimulation(&self) -> Resimulation<'_> {
        create_resimulation(&self.metadata, &self.world, &self.scenario, &self.plan)
    }

    /// Returns the step of the run's peak loss.
    pub fn find_peak_step(&self) -> Step {
        find_peak_step(&self.metadata, &self.plan)
    }
}

/// Like [`LoadedRun::create_resimulation`], for a caller that does not own `metadata`.
pub(crate) fn create_resimulation<'a>(
    metadata: &'a RunMetadata,
    world: &'a World,
    scenario: &'a Scenario,
    plan: &SimulationPlan,
) -> Resimulation<'a> {
    let portfolio = &metadata.inputs.portfolio;
    Resimulation {
        world,
        scenario,
        portfolio,
        exposure: Exposure::new(portfolio, world),
        seed: metadata.result.seed,
        step: find_peak_step(metadata, plan),
        path_count: metadata.result.sample_path_count,
    }
}

fn find_peak_step(metadata: &RunMetadata, plan: &SimulationPlan) -> Step {
    let peak_date = metadata.result.portfolio.peak_date.0;
    let reports = plan.get_calendar().get_report_points();
    let index = reports.partition_point(|report| report.date < peak_date);
    reports[index.min(reports.len() - 1)].step
}

/// Compiles a `scenario` that has already been validated and since modified only by Adam.
pub(crate) fn compile_plan(world: &World, scenario: &Scenario) -> Result<SimulationPlan, Error> {
    let mut diagnostics = Diagnostics::default();
    Ok(
        SimulationPlan::compile_scenario(world, scenario, &mut diagnostics)
            .ok_or(diagnostics.errors)?,
    )
}

/// Returns a scenario with no events and a daily timestep, from the world's date to `horizon`.
pub(crate) fn build_baseline_scenario(
    world: &World,
    horizon: Period,
) -> Result<Scenario, Diagnostic> {
    let start = get_start_date(world).into();
    let end = horizon
        .add_to_datetime(start, 1)
        .filter(|end| *end > start)
        .ok_or_else(|| {
            Diagnostic::new("the horizon is zero, or ends after the last supported date")
                .with_hint("Give one such as 3M.")
        })?;
    Ok(Scenario::build_baseline(ScenarioSpan {
        start,
        end,
        timestep: Period::DAY,
    }))
}

/// A scenario and its simulation plan.
pub(crate) struct CompiledScenario {
    pub scenario: Scenario,
    pub plan: SimulationPlan,
}

/// Combines `inputs` into one scenario and compiles it. Returns `None` if it adds an error to
/// `diagnostics`.
pub(crate) fn compile_inputs(
    world: &World,
    inputs: &mut [ScenarioInput],
    read_options: (&ReadOptions, &dyn TableTranslator),
    diagnostics: &mut Diagnostics,
) -> Option<CompiledScenario> {
    let scenario = parse_scenarios(world, inputs, read_options, diagnostics)?;
    let plan = SimulationPlan::compile_scenario(world, &scenario, diagnostics)?;
    Some(CompiledScenario { scenario, plan })
}

/// Compiles an archived run's scenario and plan. Fails if the run used another version of the
/// simulator's algorithm.
pub(crate) fn recompile_run(
    world: &World,
    metadata: &mut RunMetadata,
) -> Result<CompiledScenario, Error> {
    if metadata.algorithm != ALGORITHM_VERSION {
        let diagnostic = Diagnostic::new(format!(
            "Adam {} made this run with another version of the simulator",
            metadata.program
        ));
        return Err(Error::Failed(
            diagnostic.with_hint("Use that version, or make the run again."),
        ));
    }
    compile_archived(world, &mut metadata.inputs.scenarios)
}

/// Compiles scenarios that were archived with their series, without reading any file.
pub(crate) fn compile_archived(
    world: &World,
    scenarios: &mut [ScenarioInput],
) -> Result<CompiledScenario, Error> {
    let mut diagnostics = Diagnostics::default();
    let compiled = compile_inputs(
        world,
        scenarios,
        (&ReadOptions::default(), &NullTranslator),
        &mut diagnostics,
    );
    Ok(compiled.ok_or(diagnostics.errors)?)
}

pub(crate) fn parse_scenarios(
    world: &World,
    inputs: &mut [ScenarioInput],
    read_options: (&ReadOptions, &dyn TableTranslator),
    diagnostics: &mut Diagnostics,
) -> Option<Scenario> {
    let parse_input = |input: &mut ScenarioInput| match input {
        ScenarioInput::Bssds { source, series } => {
            let mut files = SeriesFiles {
                source,
                read_options,
                cache: series,
            };
            Scenario::parse_yaml(&source.name, &source.text, world, &mut files, diagnostics)
        }
        ScenarioInput::Table(table) => diagnostics.record_result(table.build_scenario(world)),
    };
    let scenarios: Vec<Option<Scenario>> = inputs.iter_mut().map(parse_input).collect();
    let mut scenarios = scenarios
        .into_iter()
        .collect::<Option<Vec<_>>>()?
        .into_iter();
    let first = scenarios.next()?;
    diagnostics.record_result(scenarios.try_fold(first, Scenario::merge_scenario))
}

/// Adds an error for each `timeseries_override` of `input` that is not in its variable's unit. Any
/// other error in `input` is left to [`compile_inputs`].
pub(crate) fn validate_override_units(
    world: &World,
    input: &mut ScenarioInput,
    read_options: (&ReadOptions, &dyn TableTranslator),
    diagnostics: &mut Diagnostics,
) {
    // Most scenarios have no series, and need not be parsed an extra time.
    if !matches!(input, ScenarioInput::Bssds { source, .. } if source.text.contains("file")) {
        return;
    }
    let inputs = std::slice::from_mut(input);
    let Some(scenario) = parse_scenarios(world, inputs, read_options, &mut Diagnostics::default())
    else {
        return;
    };
    for shock in scenario.events.iter().flat_map(|event| &event.shocks) {
        let ShockFunction::Override(TimeSeries(points)) = &shock.function else {
            continue;
        };
        let points = points.iter().map(|&(time, value)| DatedValue {
            date: time.date(),
            value,
        });
        let check = UnitCheck {
            world,
            variable: shock.variable,
            column: &world[shock.variable].name,
            points: &points.collect::<Vec<_>>(),
            symbols: CellSymbols::default(),
            purpose: SeriesPurpose::Scenario,
            has_percent_sibling: false,
        };
        if let Err(diagnostic) = check.validate_unit() {
            diagnostics.add_error(diagnostic.with_location(&shock.location));
        }
    }
}

/// Caches each series that it reads, so that an archived run does not need the files.
struct SeriesFiles<'a> {
    source: &'a SourceText,
    read_options: (&'a ReadOptions, &'a dyn TableTranslator),
    cache: &'a mut BTreeMap<String, TimeSeries>,
}

impl SeriesSource for SeriesFiles<'_> {
    fn load_series(
        &mut self,
        file: &str,
        column: Option<&str>,
        variable: &Variable,
    ) -> Result<TimeSeries, Diagnostic> {
        let key = format!("{file}#{}", column.unwrap_or(&variable.name));
        if let Some(series) = self.cache.get(&key) {
            return Ok(series.clone());
        }
        let path = self.source.resolve_path(file).ok_or_else(|| {
            Diagnostic::new(format!(
                "the series file {} is not archived with the scenario",
                quote_text(file)
            ))
        })?;
        // Drops the table's location, so that the error is reported at the scenario's line.
        let table = ParsedTable::from_file(&path, self.read_options.0, self.read_options.1)
            .map_err(|diagnostic| Diagnostic::new(diagnostic.to_string()))?;
        let series = read_series(&table, column, variable)?;
        Ok(self.cache.entry(key).or_insert(series).clone())
    }
}
