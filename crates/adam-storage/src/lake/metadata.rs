//! A run's `metadata.json`: the inputs needed to reproduce it, and its results.

use std::{collections::BTreeMap, fmt};

use adam_core::{diagnostic::Diagnostic, time_series::TimeSeries};
use adam_model::{
    scenario::ScenarioTable,
    world::{InitialState, World},
};
use adam_portfolio::Portfolio;
use adam_simulation::results::RunResult;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::DateStrides;
use crate::workspace::SourceText;

/// Ten hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct RunId(String);

/// A run ID is used as a directory name, so it is also validated on deserialization.
impl TryFrom<String> for RunId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("a run's ID is ten hexadecimal digits")
    }
}

impl RunId {
    const DIGIT_COUNT: usize = 10;

    /// Generates an ID that begins with a letter from a to d, so that spreadsheets do not parse it
    /// as a number.
    pub fn generate_random() -> Self {
        Self(format!(
            "{:x}",
            fastrand::u64(0xa0_0000_0000..0xe0_0000_0000)
        ))
    }

    pub fn parse(text: &str) -> Option<Self> {
        (text.len() == Self::DIGIT_COUNT && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunMetadata {
    pub format: u32,
    pub run_id: RunId,
    pub created: Timestamp,
    /// The version of Adam, and of its simulator's algorithm.
    pub program: String,
    pub algorithm: u32,
    pub inputs: RunInputs,
    pub result: RunResult,
    /// The analysis text generated when the run was created.
    pub analysis: String,
    /// Present if the run was stored within the default size limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strides: Option<DateStrides>,
}

/// The inputs that, with the seed and path count in the result, determine a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInputs {
    pub scenarios: Vec<ScenarioInput>,
    pub world: SourceText,
    /// The levels that replaced the world's own initial values.
    pub start: Option<InitialState>,
    pub portfolio: Portfolio,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "format", rename_all = "camelCase")]
pub enum ScenarioInput {
    Bssds {
        #[serde(flatten)]
        source: SourceText,
        /// The values that were read for each `timeseries_override`.
        series: BTreeMap<String, TimeSeries>,
    },
    Table(ScenarioTable),
}

impl ScenarioInput {
    /// Returns the scenario's name or file name.
    pub fn get_name(&self) -> &str {
        match self {
            Self::Bssds { source, .. } => &source.name,
            Self::Table(table) => &table.file,
        }
    }
}

impl RunInputs {
    /// Parses the world and applies the run's initial levels.
    pub fn load_world(&self) -> Result<World, Vec<Diagnostic>> {
        let mut world = World::from_turtle(&self.world.name, &self.world.text)?;
        self.start
            .iter()
            .for_each(|start| world.restate_initial_values(start));
        Ok(world)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum MetadataError {
    #[error("a newer Adam wrote this run; upgrade Adam to open it")]
    NewerFormat,
    #[error("the run's metadata is corrupt: {0}")]
    Corrupted(#[from] serde_json::Error),
}

impl RunMetadata {
    /// The version of the lake's layout.
    pub const FORMAT_VERSION: u32 = 1;

    pub fn get_strides(&self) -> DateStrides {
        self.strides.unwrap_or(DateStrides::EVERY_DATE)
    }

    pub(super) fn parse(json: &[u8]) -> Result<Self, MetadataError> {
        #[derive(Deserialize)]
        struct FormatHeader {
            format: u32,
        }
        let parsed = serde_json::from_slice::<Self>(json);
        let format = match &parsed {
            Ok(metadata) => Some(metadata.format),
            Err(_) => serde_json::from_slice(json)
                .ok()
                .map(|FormatHeader { format }| format),
        };
        if format > Some(Self::FORMAT_VERSION) {
            return Err(MetadataError::NewerFormat);
        }
        Ok(parsed?)
    }
}
