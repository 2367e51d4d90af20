//! Resolves and compiles a batch's scenarios.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
};
use adam_import::{
    files::expand_home,
    tables::{NullTranslator, ParsedTable, is_table},
};
use adam_model::{
    scenario::derive_international_file_name,
    world::{InitialState, World},
};
use adam_render::{
    Block,
    format::{format_list, get_file_name},
};
use adam_simulation::{results::IsoDateTime, wsm::SimulationPlan};
use adam_storage::workspace::ResourceKind;

use super::{labels::build_labels, simulation::compute_fingerprint};
use crate::{
    context::CommandContext,
    options::{InputFile, ScenarioOptions, WhatIfOptions},
    services::{
        input_files::{expand_directory, split_scenario_parts},
        inputs::{compilation::CompiledScenario, prepare_inputs},
    },
};

const MAX_LISTED_HISTORY_FILES: usize = 4;

/// The options that select one scenario of a batch.
pub(super) struct NamedScenarioOptions {
    name: String,
    options: ScenarioOptions,
}

/// A scenario's file or name, with the history that it starts from.
struct ScenarioFile {
    file: InputFile,
    history: Vec<InputFile>,
}

pub(super) struct CompiledScenarios {
    pub scenarios: Vec<BatchScenario>,
    /// The world at each distinct initial state. Scenarios with different start dates may take
    /// different levels from a history, so portfolios are priced once in each.
    pub worlds: Vec<World>,
}

/// A scenario, ready to be simulated.
pub(super) struct BatchScenario {
    pub name: String,
    pub title: String,
    pub plan: SimulationPlan,
    pub path_count: u64,
    pub end: IsoDateTime,
    /// The index of its starting levels among the batch's distinct initial states.
    pub initial_state_index: usize,
    /// Changes whenever its paths would.
    pub fingerprint: String,
}

/// Splits the batch's options into one set for each scenario and each shock.
pub(super) fn expand_scenario_options(
    context: &CommandContext,
    batch_options: &ScenarioOptions,
) -> Result<Vec<NamedScenarioOptions>, Diagnostic> {
    let workspace = &context.engine.workspace;
    let mut scenario_files = Vec::new();
    let with_history = |file| ScenarioFile {
        file,
        history: batch_options.history.clone(),
    };
    for name in &batch_options.scenarios {
        let is_in_workspace = workspace
            .find_canonical_name(ResourceKind::Scenarios, &name.0)
            .is_some();
        if !is_in_workspace && expand_home(&name.0).is_dir() {
            scenario_files.extend(list_directory_scenarios(context, name, batch_options)?);
        } else {
            scenario_files.push(with_history(name.clone()));
        }
    }
    if scenario_files.is_empty() && batch_options.what_if.shock.is_empty() {
        let workspace_names = workspace
            .list_resource_names(ResourceKind::Scenarios)
            .into_iter();
        scenario_files.extend(workspace_names.map(InputFile).map(with_history));
    }
    let build_options = |scenarios, shock, history| ScenarioOptions {
        scenarios,
        history,
        what_if: WhatIfOptions {
            shock,
            horizon: batch_options.what_if.horizon.clone(),
        },
        ..batch_options.clone()
    };
    let files: Vec<InputFile> = scenario_files
        .iter()
        .map(|scenario| scenario.file.clone())
        .collect();
    let scenarios =
        build_labels(&files)?
            .into_iter()
            .zip(scenario_files)
            .map(|(name, scenario)| NamedScenarioOptions {
                name,
                options: build_options(
                    split_scenario_parts(&scenario.file),
                    Vec::new(),
                    scenario.history,
                ),
            });
    let shocks = batch_options
        .what_if
        .shock
        .iter()
        .map(|shock| NamedScenarioOptions {
            name: shock.to_string(),
            options: build_options(
                Vec::new(),
                vec![shock.clone()],
                batch_options.history.clone(),
            ),
        });
    Ok(scenarios.chain(shocks).collect())
}

/// Returns each scenario in `directory` with the history that it starts from. The Federal
/// Reserve publishes its scenarios next to historical tables, in which every row is labelled
/// `Actual`.
fn list_directory_scenarios(
    context: &CommandContext,
    directory: &InputFile,
    batch_options: &ScenarioOptions,
) -> Result<Vec<ScenarioFile>, Diagnostic> {
    let canonicalize_path = |path: &Path| path.canonicalize().ok();
    let history_paths: Vec<_> = batch_options
        .history
        .iter()
        .filter_map(|file| canonicalize_path(&expand_home(&file.0)))
        .collect();
    let is_history = |path: &PathBuf| {
        canonicalize_path(path).is_some_and(|path| history_paths.contains(&path))
            || is_table(path)
                && ParsedTable::from_file(path, &batch_options.read_options, &NullTranslator)
                    .is_ok_and(|table| {
                        table
                            .find_caption()
                            .is_some_and(|name| name.eq_ignore_ascii_case("actual"))
                    })
    };
    let paths = expand_directory(directory, "scenarios", |path| {
        is_table(path) || ResourceKind::Scenarios.matches_extension(path)
    })?;
    let (history_tables, scenarios): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_history);
    if scenarios.is_empty() {
        let diagnostic = SourceLocation::from_file(&directory.0)
            .build_diagnostic("the directory has history tables but no scenarios");
        return Err(diagnostic.with_hint("Pass the directory to --history."));
    }
    let to_input_file = |path: &PathBuf| InputFile(path.display().to_string());
    let directory_history: Vec<InputFile> = history_tables
        .iter()
        .filter(|_| batch_options.history.is_empty())
        .map(to_input_file)
        .collect();
    if !directory_history.is_empty() {
        let names = format_list(
            directory_history.iter().map(|file| get_file_name(&file.0)),
            MAX_LISTED_HISTORY_FILES,
        );
        context.emit_notice(Block::new_dim_text(format!(
            "The tables in {directory} start from the history in {names}."
        )));
    }
    let with_history = |path: &PathBuf| {
        let history = if is_table(path) && !directory_history.is_empty() {
            &directory_history
        } else {
            &batch_options.history
        };
        ScenarioFile {
            file: to_input_file(path),
            history: history.clone(),
        }
    };
    Ok(pair_international_tables(
        scenarios.iter().map(with_history).collect(),
    ))
}

/// Compiles each scenario, omitting those that add an error to `diagnostics`. `path_count`
/// overrides the scenarios' own.
pub(super) fn compile_scenarios(
    context: &CommandContext,
    scenario_options: Vec<NamedScenarioOptions>,
    path_count: Option<u64>,
    diagnostics: &mut Diagnostics,
) -> Result<CompiledScenarios, Error> {
    let mut scenarios = Vec::new();
    let mut worlds = Vec::new();
    let mut initial_states: Vec<Option<InitialState>> = Vec::new();
    for NamedScenarioOptions { name, options } in scenario_options {
        let mut local_diagnostics = Diagnostics::default();
        let mut inputs = prepare_inputs(
            &context.to_quiet_context(),
            &options,
            &mut local_diagnostics,
        )?;
        let compiled =
            inputs.compile_scenarios(&options.read_options, context, &mut local_diagnostics);
        let location = SourceLocation::from_file(&name);
        let errors = local_diagnostics.errors.into_iter();
        diagnostics
            .errors
            .extend(errors.map(|error| error.with_location(&location)));
        diagnostics.warnings.append(&mut local_diagnostics.warnings);

        let fingerprint = compute_fingerprint(&(&inputs.scenarios, &inputs.source, &inputs.start));
        let known_index = initial_states
            .iter()
            .position(|state| *state == inputs.start);
        let initial_state_index = known_index.unwrap_or(initial_states.len());
        if known_index.is_none() {
            initial_states.push(inputs.start);
            worlds.push(inputs.world);
        }
        scenarios.extend(
            compiled.map(|CompiledScenario { scenario, plan }| BatchScenario {
                name,
                title: scenario.name,
                end: IsoDateTime(scenario.span.end),
                plan,
                path_count: path_count.unwrap_or(scenario.path_count),
                initial_state_index,
                fingerprint,
            }),
        );
    }
    Ok(CompiledScenarios { scenarios, worlds })
}

/// Combines each domestic table and its international counterpart into one scenario.
fn pair_international_tables(mut scenarios: Vec<ScenarioFile>) -> Vec<ScenarioFile> {
    let mut files: HashSet<String> = scenarios
        .iter()
        .map(|scenario| scenario.file.0.clone())
        .collect();
    for scenario in &mut scenarios {
        let InputFile(domestic_file) = &mut scenario.file;
        if !domestic_file.contains('+')
            && let Some(international_file) = derive_international_file_name(domestic_file)
            && files.remove(&international_file)
        {
            *domestic_file = format!("{domestic_file}+{international_file}");
            files.insert(domestic_file.clone());
        }
    }
    scenarios.retain(|scenario| files.contains(&scenario.file.0));
    scenarios
}
