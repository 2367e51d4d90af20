//! Durability and recovery when processes, disks and files fail.

mod backup;
mod corruption;
mod disk;
mod encoding;
mod fixtures;
#[cfg(target_os = "linux")]
mod interrupts;
mod kills;
mod protocols;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use adam_app::{
    engine::{Caller, Engine},
    services::conversation::{ConversationTurn, record_turn},
};
use adam_storage::{
    store::{KeyPrefix, Store},
    workspace::Workspace,
};
use serde_json::Value;

use crate::{harness::*, proposal::*};

const ADAM: &str = env!("CARGO_BIN_EXE_adam");

impl TestWorkspace {
    /// Creates a workspace with an example of each kind of stored data.
    fn new_populated() -> Self {
        let workspace = Self::new();
        workspace.run_text(RUN);
        workspace.deploy_agent(&build_proposal("DoublerAgent"), CODE);
        for command in [
            "token create ann --role reviewer",
            "kg import w.ttl --name pair",
            "kg link Oil Airlines --impact -0.5 --model pair",
            "profile demo",
        ] {
            workspace.run_text(command);
        }
        workspace.write_file("home/scenarios/mine.yaml", SCENARIO);
        workspace.write_file("home/prompts/persona.md", "Be terse.");
        workspace.write_file("home/config.toml", "[run]\nseed = 7\n");
        let turn = ConversationTurn::User("what if 原油 doubles?".to_owned());
        record_turn(&workspace.open_engine(), None, &turn).unwrap();
        workspace
    }

    /// Returns an engine, which holds the workspace open until it is dropped.
    fn open_engine(&self) -> Engine {
        let workspace = Workspace::open_path(&self.home).unwrap();
        Engine::new(workspace, ADAM.into(), Caller::Script)
    }

    fn open_store(&self) -> Store {
        Store::new(self.home.join("store"), ADAM.into())
    }

    fn read_records(&self) -> Vec<(String, String)> {
        self.open_store()
            .scan_encoded(KeyPrefix::<()>::new("").scan_all())
            .unwrap()
            .into_iter()
            .map(|record| (record.key.as_str().to_owned(), record.text))
            .collect()
    }

    fn get_run_directory(&self, run: &Value) -> PathBuf {
        self.home.join("lake").join(run["runId"].as_str().unwrap())
    }
}

/// Returns the contents of every file under `directory`, by relative path.
fn read_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut contents = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        let path = entry.path();
        if path.is_dir() {
            let nested = read_files(&path).into_iter();
            contents.extend(nested.map(|(file, bytes)| (name.join(file), bytes)));
        } else if path.is_file() {
            contents.insert(name, fs::read(path).unwrap());
        }
    }
    contents
}

fn write_files(directory: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    for (name, bytes) in files {
        fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
        fs::write(directory.join(name), bytes).unwrap();
    }
}
