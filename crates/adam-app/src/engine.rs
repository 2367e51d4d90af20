//! A front end's handles to the workspace, the store and the lake, and the identity of its caller.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use adam_model::world::World;
use adam_storage::{
    lake::Lake,
    store::Store,
    workspace::{SourceText, Workspace},
};

use crate::{
    commands::Command,
    job::Job,
    services::{memory::ConversationMemory, tokens::TokenBearer},
};

/// Executes commands for one front end. Engines share a workspace only through its store and lake.
#[derive(Clone, Debug)]
pub struct Engine {
    pub(crate) workspace: Workspace,
    pub(crate) store: Store,
    pub(crate) lake: Lake,
    pub(crate) program: PathBuf,
    pub(crate) caller: Caller,
    /// The owner of the token that authorizes the commands, or `None` for the system user.
    pub(crate) bearer: Option<TokenBearer>,
    /// Whether it serves `/commands` to reviewers' tokens.
    pub(crate) offers_commands: bool,
    /// In-process conversation state. For `Caller::Script` the state is in the store instead.
    pub(crate) memory: Arc<Mutex<ConversationMemory>>,
    /// Cache of the last parsed world, which the next command almost always uses too.
    pub(crate) last_world: Arc<Mutex<Option<(SourceText, World)>>>,
}

/// The kind of front end that submits commands to an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A one-shot process. Uses a model draft only if the command names it.
    Script,
    /// The terminal UI. Jobs run at a lower priority, so that input stays responsive when all cores
    /// are busy.
    Chat,
    /// Like `Script`, but the client generates its own text, so no language model is called.
    Assistant,
    /// Like `Script`, but long-running, so queued work is processed in the background.
    Server,
}

impl Engine {
    /// `program` is the path of the `adam` binary, which also runs the store daemon and the
    /// sandbox.
    pub fn new(workspace: Workspace, program: PathBuf, caller: Caller) -> Self {
        Self {
            store: Store::new(workspace.get_store_path(), program.clone()),
            program,
            caller,
            bearer: None,
            offers_commands: false,
            memory: Arc::default(),
            last_world: Arc::default(),
            lake: Lake::new(workspace.get_lake_path()),
            workspace,
        }
    }

    /// Sets whether the server offers `/commands`, whose results already show reviewers the
    /// portfolio.
    #[must_use]
    pub fn with_commands_offered(self, offers_commands: bool) -> Self {
        Self {
            offers_commands,
            ..self
        }
    }

    pub fn get_workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Starts `command` on a new thread and returns immediately.
    pub fn submit_command(&self, command: Command) -> Job {
        Job::spawn_command(self.clone(), command)
    }
}

/// Returns the current date and time in the system time zone.
pub(crate) fn get_local_time() -> jiff::civil::DateTime {
    jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now())
}
