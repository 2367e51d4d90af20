//! A bundle: one self-contained JSON file with every input of a run.

use std::{fs::File, io::Read, path::Path};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    digest::compute_sha256,
    error::Error,
    limits,
    time_series::TimeSeries,
};
use adam_import::files::read_text;
use adam_simulation::{
    results::{IsoDateTime, RunResult},
    risk::LossSummary,
    wsm::ALGORITHM_VERSION,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    lake::{RunId, RunInputs, RunMetadata, ScenarioInput},
    workspace::write_atomically,
};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    /// The first field in the file, so that its key identifies a bundle.
    #[serde(rename = "adamBundle")]
    format_version: u32,
    /// The run that the bundle was created from, unless the seed or path count has been overridden.
    pub original: Option<OriginalRun>,
    pub seed: u64,
    #[serde(rename = "paths")]
    pub path_count: u64,
    pub inputs: RunInputs,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OriginalRun {
    pub run_id: RunId,
    #[schemars(with = "String")]
    pub created: Timestamp,
    /// The version of Adam, and of its simulator's algorithm.
    pub program: String,
    pub algorithm: u32,
    #[serde(flatten)]
    pub figures: RunFigures,
}

/// The results that a replay must reproduce. `digest` covers the world's paths only, not the
/// portfolio.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunFigures {
    pub digest: String,
    pub value: f64,
    pub peak_date: IsoDateTime,
    pub peak: LossSummary,
    pub horizon: LossSummary,
}

impl From<&RunResult> for RunFigures {
    fn from(
        RunResult {
            digest, portfolio, ..
        }: &RunResult,
    ) -> Self {
        Self {
            digest: digest.clone(),
            value: portfolio.value,
            peak_date: portfolio.peak_date,
            peak: portfolio.peak,
            horizon: portfolio.horizon,
        }
    }
}

impl RunFigures {
    /// Returns the figures of `result` to compare with these. The peak is taken at `self.peak_date`
    /// if `result` valued that step, even if it reports another as its peak.
    pub fn select_comparable(&self, result: &RunResult) -> Self {
        let figures = Self::from(result);
        match result.portfolio.negligible_peak {
            Some(peak) if IsoDateTime(peak.date) == self.peak_date => Self {
                peak_date: self.peak_date,
                peak: peak.loss,
                ..figures
            },
            _ => figures,
        }
    }

    pub fn has_same_losses(&self, other: &Self) -> bool {
        self.value == other.value
            && self.peak_date == other.peak_date
            && self.peak == other.peak
            && self.horizon == other.horizon
    }
}

impl From<RunMetadata> for Bundle {
    fn from(run: RunMetadata) -> Self {
        Self {
            original: Some(OriginalRun {
                figures: RunFigures::from(&run.result),
                run_id: run.run_id,
                created: run.created,
                program: run.program,
                algorithm: run.algorithm,
            }),
            ..Self::new(run.inputs, run.result.seed, run.result.path_count)
        }
    }
}

impl Bundle {
    pub fn new(inputs: RunInputs, seed: u64, path_count: u64) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            original: None,
            seed,
            path_count,
            inputs,
        }
    }

    /// Detects a bundle by its leading bytes, regardless of its extension. A pipe is not read, since
    /// that would consume it.
    pub fn is_bundle_file(path: &Path) -> bool {
        let mut start = Vec::new();
        path.is_file()
            && File::open(path)
                .and_then(|file| file.take(32).read_to_end(&mut start))
                .is_ok()
            && memchr::memmem::find(&start, b"\"adamBundle\"").is_some()
    }

    pub fn from_file(path: &Path) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct FormatHeader {
            adam_bundle: u32,
        }
        let location = SourceLocation::from_file(&path.display().to_string());
        if path.exists() && !Self::is_bundle_file(path) {
            return Err(location
                .build_diagnostic("this is not a bundle")
                .with_hint("`bundle RUN FILE` makes one."));
        }
        let text = read_text(path, limits::BUNDLE_BYTES)?;
        let build_corruption_error = |cause: &dyn std::fmt::Display| {
            location
                .build_diagnostic(format!("the bundle is corrupt: {cause}"))
                .with_hint("Copy it again, or recreate it with `bundle RUN FILE`.")
        };
        let FormatHeader { adam_bundle } =
            serde_json::from_str(&text).map_err(|cause| build_corruption_error(&cause))?;
        if adam_bundle > FORMAT_VERSION {
            return Err(location
                .build_diagnostic("a newer Adam made this bundle")
                .with_hint("Upgrade Adam to open it."));
        }
        let bundle: Self =
            serde_json::from_str(&text).map_err(|cause| build_corruption_error(&cause))?;
        match bundle.inputs.scenarios.iter().all(has_valid_series) {
            true => Ok(bundle),
            false => Err(build_corruption_error(&"a series is empty or out of order")),
        }
    }

    pub fn write_file(&self, path: &Path) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(self)
            .map_err(|cause| Error::from_cause("the bundle could not be written", cause))?;
        write_atomically(path, &text, true)
    }

    /// Returns a hash that is equal for bundles that produce the same run in this simulator version.
    pub fn compute_fingerprint(&self) -> String {
        compute_sha256(
            serde_json::to_vec(&(ALGORITHM_VERSION, self.seed, self.path_count, &self.inputs))
                .unwrap_or_default(),
        )
    }
}

fn has_valid_series(scenario: &ScenarioInput) -> bool {
    let series = match scenario {
        ScenarioInput::Bssds { series, .. } => series,
        ScenarioInput::Table(table) if table.columns.is_empty() => return false,
        ScenarioInput::Table(table) => &table.columns,
    };
    series
        .values()
        .all(|TimeSeries(points)| !points.is_empty() && points.is_sorted_by(|a, b| a.0 < b.0))
}
