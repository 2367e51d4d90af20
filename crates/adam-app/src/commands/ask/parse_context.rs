//! The workspace's entities that a sentence may refer to.

use std::{
    cell::OnceCell, collections::BTreeSet, env, fs, panic::resume_unwind, path::Path, thread,
};

use adam_core::{error::Error, names::normalize_name, read_options::ReadOptions};
use adam_import::{
    files::expand_home,
    tables::{NullTranslator, ParsedTable, is_table},
};
use adam_model::{history::find_column_variable, world::World};
use adam_render::format::get_file_name;
use adam_storage::workspace::ResourceKind;
use indexmap::IndexSet;
use jiff::civil::Date;

use crate::{
    commands::{Command, run::RunArgs},
    engine::{Engine, get_local_time},
    intent_parser::{
        self, Incident, ParseContext, ProfileMetrics, ProposalDescription, RunDescription,
        ScenarioTitle,
    },
    services::{
        catalog::list_scenarios,
        incidents::{find_open_incident, profiles::list_metric_names},
        inputs::load_world,
        lifecycle::{agent_directory::list_agent_names, records::list_proposal_ids},
        memory::find_session_last_run,
        portfolio::get_default_portfolio_path,
        run_index::{RunEntry, list_recent_runs},
    },
};

/// The number of recent runs searched for a follow-up's base run and for portfolios.
const MAX_RECENT_RUNS: usize = 100;

/// The number of other portfolios that a question offers; a heuristic.
const MAX_OFFERED_PORTFOLIOS: usize = 4;

pub(super) struct WorkspaceParseContext<'a> {
    engine: &'a Engine,
    pub world: World,
    scenarios: Vec<ScenarioTitle>,
    /// The arguments common to a pending question's choices. A reply modifies these instead of the
    /// last run.
    offered_run: Option<RunArgs>,
    recent_runs: OnceCell<Vec<RunEntry>>,
}

impl<'a> WorkspaceParseContext<'a> {
    pub fn new(engine: &'a Engine, offered_run: Option<RunArgs>) -> Result<Self, Error> {
        let (world, scenarios) = thread::scope(|scope| {
            let scenarios = scope.spawn(|| {
                intent_parser::preload_lexicon();
                list_scenarios(&engine.workspace)
                    .into_iter()
                    .map(|entry| ScenarioTitle {
                        name: entry.name,
                        title: entry.title,
                    })
                    .collect()
            });
            (
                load_world(engine, None),
                scenarios
                    .join()
                    .unwrap_or_else(|panic| resume_unwind(panic)),
            )
        });
        Ok(Self {
            engine,
            world: world?.world,
            scenarios,
            offered_run,
            recent_runs: OnceCell::new(),
        })
    }

    /// Returns the recent runs, with this conversation's last run first. Store errors are ignored
    /// here; the command that follows reports them.
    fn get_recent_runs(&self) -> &[RunEntry] {
        self.recent_runs.get_or_init(|| {
            let mut runs =
                list_recent_runs(&self.engine.store, MAX_RECENT_RUNS).unwrap_or_default();
            let session_run = find_session_last_run(self.engine).ok();
            runs.sort_by_key(|entry| Some(&entry.run_id) != session_run.as_ref());
            runs
        })
    }

    /// Lists the portfolios of recent runs, most recent first, then the default portfolio.
    fn list_portfolios(&self) -> IndexSet<String> {
        let resolve_portfolio = |entry: &RunEntry| {
            let directory = entry
                .origin
                .as_ref()
                .map(|origin| origin.directory.clone())
                .unwrap_or_default();
            directory.join(&entry.portfolio).canonicalize().ok()
        };
        let files = self.get_recent_runs().iter().map(resolve_portfolio).chain([
            get_default_portfolio_path(&self.engine.store)
                .ok()
                .flatten()
                .and_then(|file| file.canonicalize().ok()),
        ]);
        files
            .map(|file| file.map_or("sample".to_owned(), |file| to_relative_path(&file)))
            .collect()
    }
}

/// Returns `file` relative to the working directory if it is inside it, and otherwise unchanged.
fn to_relative_path(file: &Path) -> String {
    let working_directory = env::current_dir().unwrap_or_default();
    file.strip_prefix(working_directory)
        .unwrap_or(file)
        .display()
        .to_string()
}

impl ParseContext for WorkspaceParseContext<'_> {
    fn get_world(&self) -> &World {
        &self.world
    }

    fn get_scenarios(&self) -> &[ScenarioTitle] {
        &self.scenarios
    }

    fn get_default_scenario(&self) -> String {
        self.engine
            .workspace
            .load_config()
            .unwrap_or_default()
            .run
            .scenario
    }

    fn get_last_run(&self) -> Option<RunArgs> {
        self.offered_run.clone().or_else(|| {
            let origin = self.get_recent_runs().first()?.origin.as_ref()?;
            let Ok(Command::Run(mut run)) = Command::from_words(&origin.command) else {
                return None;
            };
            for file in run
                .iter_files_mut()
                .filter(|file| origin.directory.join(&file.0).exists())
            {
                file.0 = to_relative_path(&origin.directory.join(&file.0));
            }
            Some(*run)
        })
    }

    fn list_other_portfolios(&self) -> Vec<String> {
        let mut others: Vec<String> = self.list_portfolios().into_iter().skip(1).collect();
        if others.len() > 1 {
            others.retain(|name| name != "sample");
        }
        others.truncate(MAX_OFFERED_PORTFOLIOS);
        others
    }

    fn find_portfolio_file(&self, word: &str) -> Option<String> {
        let matches_word = |file: &String| {
            let stem = Path::new(file)
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            let mut parts = stem.split(['_', '-', ' ']).map(normalize_name);
            word.len() > 2
                && is_table(Path::new(file))
                && parts.any(|part| part == normalize_name(word))
        };
        self.list_portfolios()
            .into_iter()
            .find(matches_word)
            .or_else(|| {
                let local_files = fs::read_dir(".")
                    .ok()?
                    .flatten()
                    .filter_map(|entry| entry.file_name().into_string().ok());
                let [file_name] = local_files
                    .filter(matches_word)
                    .collect::<Vec<_>>()
                    .try_into()
                    .ok()?;
                (word.starts_with(char::is_uppercase) && !self.is_scenario(&file_name))
                    .then_some(file_name)
            })
    }

    fn list_scenario_files(&self) -> Vec<String> {
        let run_sources = self
            .get_recent_runs()
            .iter()
            .filter_map(|entry| Some((&entry.origin.as_ref()?.directory, &entry.sources)));
        let run_sources = run_sources.flat_map(|(directory, sources)| {
            sources.iter().map(move |source| directory.join(source))
        });
        let local_files = fs::read_dir(".")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().into());
        let files = run_sources.chain(local_files).filter(|path| {
            (is_table(path) || ResourceKind::Scenarios.matches_extension(path)) && path.is_file()
        });
        files
            .map(|path| to_relative_path(&path))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    fn list_recent_runs(&self) -> Vec<RunDescription> {
        let describe_run = |run: &RunEntry| {
            let files = run
                .sources
                .iter()
                .chain([&run.portfolio])
                .map(|file| get_file_name(file));
            RunDescription {
                id: run.run_id.to_string(),
                search_text: files.chain([&*run.scenario]).collect(),
            }
        };
        self.get_recent_runs().iter().map(describe_run).collect()
    }

    fn get_current_date(&self) -> Date {
        get_local_time().date()
    }

    fn find_open_incident(&self) -> Option<Incident> {
        find_open_incident(&self.engine.store).ok()?
    }

    fn list_proposals(&self) -> Vec<ProposalDescription> {
        let proposals = list_proposal_ids(self.engine).unwrap_or_default();
        proposals
            .into_iter()
            .map(|(id, summary)| ProposalDescription { id, summary })
            .collect()
    }

    fn list_agent_ids(&self) -> Vec<String> {
        let agents = list_agent_names(self.engine).unwrap_or_default();
        agents.into_iter().map(|(id, _)| id).collect()
    }

    fn list_profile_metrics(&self) -> Vec<ProfileMetrics> {
        list_metric_names(&self.engine.workspace)
    }

    fn is_scenario(&self, file: &str) -> bool {
        let time_series =
            ParsedTable::from_file(&expand_home(file), &ReadOptions::default(), &NullTranslator)
                .and_then(|table| table.to_time_series());
        time_series.is_ok_and(|table| {
            table
                .columns
                .iter()
                .any(|column| find_column_variable(&self.world, column).is_some())
        })
    }
}
