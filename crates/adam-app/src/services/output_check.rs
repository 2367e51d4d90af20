//! Checks that no command overwrites one of its inputs.
//!
//! A command's inputs are the files that it names, the inputs of the stored results that it
//! exports, and the files that every command may read: the workspace's data, the default portfolio
//! and the configured world.

use std::{
    fs,
    path::{Path, PathBuf},
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
};
use adam_import::{files::expand_home, tables::is_table};
use adam_model::scenario::list_series_files;
use adam_storage::{
    cluster::ShardFile,
    lake::{RunMetadata, ScenarioInput},
    workspace::{ResourceKind, Workspace, is_same_file},
};

use crate::{
    dispatch::CommandArgs,
    engine::Engine,
    options::{InputFile, OutputFile},
    services::{
        incidents::investigations::list_investigation_inputs,
        portfolio::list_default_portfolio_files,
        run_index::{find_origin, load_run_metadata},
    },
};

/// The workspace entries that are reserved for Adam's data.
const WORKSPACE_INPUTS: [&str; 8] = [
    "config.toml",
    "secrets.toml",
    "store",
    "lake",
    "versions",
    "worlds",
    "scenarios",
    "profiles",
];

/// The names of the runs that a command may read without naming them.
pub(crate) const RECENT_RUNS: [&str; 2] = ["last", "previous"];

type InputFileParser = fn(&[String]) -> Result<Vec<InputFile>, clap::Error>;

/// The files that a command names, by direction.
#[derive(Default)]
pub struct FileUsage<'a> {
    pub outputs: Vec<&'a Path>,
    pub inputs: Vec<&'a InputFile>,
    /// The names of stored runs and investigations.
    pub results: Vec<&'a str>,
}

impl<'a> FileUsage<'a> {
    pub fn add_outputs(&mut self, files: impl IntoIterator<Item = &'a OutputFile>) {
        self.outputs
            .extend(files.into_iter().map(|file| file.0.as_path()));
    }
}

/// Fails if a file that the command would write is one of its inputs, under any name.
/// `parse_input_files` returns the input files that a stored command line names.
pub(crate) fn check_outputs(
    engine: &Engine,
    args: &dyn CommandArgs,
    parse_input_files: InputFileParser,
) -> Result<(), Error> {
    let usage = args.get_file_usage();
    let existing_outputs: Vec<PathBuf> = (usage.outputs.iter().map(expand_home))
        .filter(|path| path.is_file())
        .collect();
    if existing_outputs.is_empty() {
        return Ok(());
    }
    let workspace = &engine.workspace;
    let mut inputs: Vec<PathBuf> = (usage.inputs.iter())
        .flat_map(|input| expand_input(workspace, &input.0, Path::new("")))
        .collect();
    if !args.is_standalone() {
        inputs.extend(list_default_inputs(engine));
        for name in usage.results {
            inputs.extend(list_investigation_inputs(&engine.store, name));
            // The handler reports an unknown run name.
            if let Ok(run) = load_run_metadata(engine, name) {
                inputs.extend(list_run_inputs(engine, &run, parse_input_files)?);
            }
        }
    }
    for output in existing_outputs {
        let cause = if inputs.iter().any(|input| is_same_file(input, &output)) {
            "is an input of the command, or of the result that it writes"
        } else if is_workspace_input(workspace, &output) {
            "holds the workspace's own data"
        } else {
            continue;
        };
        let diagnostic =
            Diagnostic::new(format!("the output file {cause}, and would be overwritten"));
        return Err(diagnostic
            .with_location(&SourceLocation::from_file(&output.display().to_string()))
            .with_hint("Choose another name for the output.")
            .into());
    }
    Ok(())
}

/// Best effort, since `backup` must work on a workspace whose settings or store are damaged.
fn list_default_inputs(engine: &Engine) -> Vec<PathBuf> {
    let workspace = &engine.workspace;
    let configured = workspace
        .load_config()
        .into_iter()
        .flat_map(|config| [config.run.world, config.run.scenario])
        .flat_map(|name| expand_input(workspace, &name, Path::new("")));
    let portfolio = list_default_portfolio_files(&engine.store);
    configured.chain(portfolio.unwrap_or_default()).collect()
}

fn list_run_inputs(
    engine: &Engine,
    run: &RunMetadata,
    parse_input_files: InputFileParser,
) -> Result<Vec<PathBuf>, Error> {
    let inputs = &run.inputs;
    let mut names: Vec<String> = (inputs.scenarios.iter().map(ScenarioInput::get_name))
        .chain([inputs.portfolio.name.as_str(), inputs.world.name.as_str()])
        .map(str::to_owned)
        .collect();
    // Only the command that made the run names its history and its mapping.
    let mut directory = PathBuf::new();
    if let Some(origin) = find_origin(&engine.store, run)? {
        let files = parse_input_files(&origin.command).unwrap_or_default();
        names.extend(files.into_iter().map(|file| file.0));
        directory = origin.directory;
    }
    let expand_name = |name: &String| expand_input(&engine.workspace, name, &directory);
    Ok(names.iter().flat_map(expand_name).collect())
}

/// Lists every file that the argument `name` can refer to in `directory`: the file, the parts
/// of `a+b`, a directory's files, and the series that a scenario refers to.
fn expand_input(workspace: &Workspace, name: &str, directory: &Path) -> Vec<PathBuf> {
    let is_read_from_directory = |path: &PathBuf| {
        is_table(path)
            || ResourceKind::Scenarios.matches_extension(path)
            || path
                .extension()
                .is_some_and(|extension| extension == ShardFile::EXTENSION)
    };
    let mut files = Vec::new();
    let mut scenarios = Vec::new();
    for part in name.split('+').filter(|part| *part != name).chain([name]) {
        let path = directory.join(expand_home(part));
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        files.extend(
            entries
                .map(|entry| entry.path())
                .filter(is_read_from_directory),
        );
        files.push(path);
        scenarios.extend(workspace.load_named_resource(ResourceKind::Scenarios, part));
    }
    let scenario_files = files
        .iter()
        .filter(|path| ResourceKind::Scenarios.matches_extension(path));
    scenarios.extend(
        scenario_files
            .map(|path| workspace.load_resource(ResourceKind::Scenarios, &path.to_string_lossy())),
    );
    for scenario in scenarios.into_iter().flatten() {
        let series = list_series_files(&scenario.text);
        files.extend(series.iter().filter_map(|file| scenario.resolve_path(file)));
    }
    files
}

fn is_workspace_input(workspace: &Workspace, path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else {
        return false;
    };
    WORKSPACE_INPUTS
        .iter()
        .filter_map(|entry| workspace.get_root().join(entry).canonicalize().ok())
        .any(|entry| path.starts_with(entry))
}
