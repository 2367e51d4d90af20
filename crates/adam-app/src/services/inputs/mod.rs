//! Resolves the names in a command to a world at its starting levels and the scenarios to run in
//! it.

pub mod compilation;

use std::{collections::BTreeMap, sync::PoisonError};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    read_options::ReadOptions,
};
use adam_import::{
    files::expand_home,
    tables::{ParsedTable, TableTranslator, is_table},
};
use adam_model::{
    history::MarketHistory,
    scenario::ScenarioTable,
    world::{InitialState, World},
};
use adam_render::{
    Block,
    format::{format_count, format_date},
};
use adam_storage::{
    lake::ScenarioInput,
    workspace::{ResourceKind, SourceText, Workspace},
};
use jiff::civil::Date;

use crate::{
    context::CommandContext,
    engine::Engine,
    options::{InputFile, ScenarioOptions},
    services::{
        input_files::load_time_series_tables,
        inputs::compilation::{
            CompiledScenario, compile_inputs, parse_scenarios, validate_override_units,
        },
        model_versions::{load_model_source, parse_source_version, warn_implicit_draft},
        what_if::apply_what_if,
    },
};

/// A world at its starting levels, and the scenarios to simulate in it.
pub(crate) struct PreparedInputs {
    pub world: World,
    pub source: SourceText,
    pub start: Option<InitialState>,
    pub scenarios: Vec<ScenarioInput>,
    /// The interpretation of the what-if, if any, whose scenario is the last in `scenarios`.
    pub interpretation: Vec<String>,
}

impl PreparedInputs {
    /// Returns `None` if it adds an error to `diagnostics`.
    pub fn compile_scenarios(
        &mut self,
        read_options: &ReadOptions,
        context: &CommandContext,
        diagnostics: &mut Diagnostics,
    ) -> Option<CompiledScenario> {
        compile_inputs(
            &self.world,
            &mut self.scenarios,
            (read_options, context),
            diagnostics,
        )
    }
}

/// A world and the source text that it was parsed from.
pub(crate) struct LoadedWorld {
    pub world: World,
    pub source: SourceText,
}

/// Loads the named world, or the configured one.
pub(crate) fn load_world(engine: &Engine, name: Option<&InputFile>) -> Result<LoadedWorld, Error> {
    let source = load_model_source(engine, name)?;
    let lock_cache = || {
        engine
            .last_world
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    let cached = lock_cache().clone().filter(|(cached, _)| *cached == source);
    let mut world = cached.map_or_else(
        || World::from_turtle(&source.name, &source.text),
        |(_, world)| Ok(world),
    )?;
    *lock_cache() = Some((source.clone(), world.clone()));
    if let Some(version) = parse_source_version(&source) {
        world.label = format!("{} (version {version})", world.label);
    }
    Ok(LoadedWorld { world, source })
}

/// Returns `None` if it adds an error to `diagnostics`. A YAML file's series are added during
/// compilation.
fn read_scenario_input(
    workspace: &Workspace,
    InputFile(name): &InputFile,
    world: &World,
    read_options: &ReadOptions,
    translator: &dyn TableTranslator,
    diagnostics: &mut Diagnostics,
) -> Option<ScenarioInput> {
    let path = expand_home(name);
    // A scenario may itself be JSON.
    let is_record_format = path.extension().is_some_and(|extension| {
        ["jsonl", "ndjson", "geojson", "xml"]
            .iter()
            .any(|record_extension| extension.eq_ignore_ascii_case(record_extension))
    });
    if !is_table(&path) && !is_record_format {
        let source =
            diagnostics.record_result(workspace.load_resource(ResourceKind::Scenarios, name))?;
        return Some(ScenarioInput::Bssds {
            source,
            series: BTreeMap::new(),
        });
    }
    let table =
        diagnostics.record_result(ParsedTable::from_file(&path, read_options, translator))?;
    if table.dates.is_none() {
        diagnostics.add_error(
            SourceLocation::from_file(name)
                .build_diagnostic("this table has no dates, so it cannot be a scenario")
                .with_hint("Give a portfolio with --portfolio."),
        );
        return None;
    }
    diagnostics.warnings.extend_from_slice(&table.skipped);
    ScenarioTable::new(
        &diagnostics.record_result(table.to_time_series())?,
        table.find_caption(),
        world,
        diagnostics,
    )
    .map(ScenarioInput::Table)
}

/// Loads the world and scenarios of `scenario_options`. Fails if a file cannot be read; other
/// errors are left to [`compile_inputs`].
pub(crate) fn prepare_inputs(
    context: &CommandContext,
    scenario_options: &ScenarioOptions,
    diagnostics: &mut Diagnostics,
) -> Result<PreparedInputs, Error> {
    let LoadedWorld { mut world, source } =
        load_world(&context.engine, scenario_options.world.as_ref())?;
    warn_implicit_draft(context, scenario_options.world.as_ref(), &source);
    let read_input = |name| {
        read_scenario_input(
            &context.engine.workspace,
            name,
            &world,
            &scenario_options.read_options,
            context,
            diagnostics,
        )
    };
    let scenarios: Vec<_> = scenario_options.scenarios.iter().map(read_input).collect();
    let mut scenarios: Vec<_> = scenarios
        .into_iter()
        .collect::<Option<_>>()
        .ok_or_else(|| diagnostics.errors.clone())?;

    let tables = scenarios.iter_mut().filter_map(|input| match input {
        ScenarioInput::Table(table) => Some(table),
        ScenarioInput::Bssds { .. } => None,
    });
    ScenarioTable::shorten_event_ids(&mut tables.collect::<Vec<_>>());

    let mut start = None;
    if !scenario_options.history.is_empty() {
        // A what-if with no scenario starts where the history ends. An invalid scenario has no
        // start date, and compilation reports its errors.
        let parsed = parse_scenarios(
            &world,
            &mut scenarios,
            (&scenario_options.read_options, context),
            &mut Diagnostics::default(),
        );
        if let Some(day) = parsed
            .map(|scenario| scenario.span.start.date())
            .or(scenarios.is_empty().then_some(Date::MAX))
        {
            let levels = load_starting_levels(context, &world, scenario_options, day, diagnostics)?;
            world.restate_initial_values(&levels);
            start = Some(levels);
        }
    }
    let interpretation = apply_what_if(scenario_options, &world, &mut scenarios, context)?;
    for input in &mut scenarios {
        match input {
            ScenarioInput::Table(table) => {
                match validate_table_start(table, &world, start.as_ref()) {
                    Ok(()) => table.validate_units(&world, diagnostics),
                    Err(diagnostic) => diagnostics.add_error(diagnostic),
                }
            }
            ScenarioInput::Bssds { .. } => {
                validate_override_units(
                    &world,
                    input,
                    (&scenario_options.read_options, context),
                    diagnostics,
                );
            }
        }
    }
    Ok(PreparedInputs {
        world,
        source,
        start,
        scenarios,
        interpretation,
    })
}

/// Returns the last values on or before `day`. If the whole history is after `day`, returns its
/// final values.
pub(crate) fn load_starting_levels(
    context: &CommandContext,
    world: &World,
    scenario_options: &ScenarioOptions,
    day: Date,
    diagnostics: &mut Diagnostics,
) -> Result<InitialState, Error> {
    let tables = load_time_series_tables(
        context,
        &scenario_options.history,
        &scenario_options.read_options,
        diagnostics,
    )?;
    let begins_later = tables.iter().all(|table| table.dates[0].date() > day);
    let until = if begins_later { Date::MAX } else { day };
    let history =
        MarketHistory::from_tables(world, &tables, &scenario_options.series, until, diagnostics);
    let Some(last_date) = history.get_last_date() else {
        let diagnostic = SourceLocation::from_file(&tables[0].file)
            .build_diagnostic(format!("the history has no value of any variable by {day}"));
        return Err(diagnostic
            .with_hint(
                "`variables` lists their names, and --series VARIABLE=COLUMN matches others.",
            )
            .into());
    };
    let start = history.build_initial_state(world, last_date);
    let has_ignored_rows = tables
        .iter()
        .any(|table| table.dates.last().is_some_and(|end| end.date() > until));
    let ignored_rows_note = if has_ignored_rows {
        " Rows after the scenario's start are not used."
    } else {
        ""
    };
    context.emit_notice(Block::new_dim_text(format!(
        "{} from the history, as of {}.{ignored_rows_note}",
        format_count(start.levels.len() as u64, "starting level"),
        format_date(last_date.into())
    )));
    Ok(start)
}

/// Fails if the world's levels are not from the table's start date, since the table's absolute
/// levels cannot be spliced onto those of another date.
fn validate_table_start(
    table: &ScenarioTable,
    world: &World,
    start: Option<&InitialState>,
) -> Result<(), Diagnostic> {
    /// Largest gap between dates that count as the same; a heuristic that allows for weekends and
    /// holidays.
    const MAX_GAP_DAYS: i32 = 5;
    let is_near = |day: Date| (table.start - day).get_days().abs() <= MAX_GAP_DAYS;
    let reject_table = |reason: String| {
        let diagnostic = SourceLocation::from_file(&table.file).build_diagnostic(format!(
            "the table starts from {}, but {reason}",
            table.start
        ));
        Err(diagnostic.with_hint(format!(
            "Add --history with a file that has the levels of {}, such as the historic table \
             that was published with it.",
            table.start
        )))
    };
    let is_stale = |name: &&String| {
        start.is_some_and(|start| {
            !start
                .levels
                .get(*name)
                .is_some_and(|level| is_near(level.date))
        })
    };
    match (world.as_of, start) {
        (Some(as_of), None) if !is_near(as_of) => {
            reject_table(format!("the world is as of {as_of}"))
        }
        (Some(as_of), Some(_)) if !is_near(as_of) => {
            reject_table(format!("the history ends on {as_of}"))
        }
        _ => {
            let is_spliced = |name: &&String| {
                is_stale(name)
                    && world
                        .lookup_variable(name)
                        .is_some_and(|id| world[id].value_date.is_some())
            };
            table
                .columns
                .keys()
                .find(is_spliced)
                .map_or(Ok(()), |name| {
                    reject_table(format!("the history has no level of {name} then"))
                })
        }
    }
}
