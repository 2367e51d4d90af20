//! The lake: one directory of Parquet and JSON files per run, directly readable by other tools.
//!
//! A run is written to a staging directory, synced, and then renamed, so a directory named by a run
//! ID is always complete.

mod budget;
mod dataset;
mod frames;
mod metadata;
mod metadata_files;
mod table_writer;

use std::{
    borrow::Cow,
    fs::{self, File},
    io,
    num::NonZeroUsize,
    panic,
    path::{Path, PathBuf},
};

use adam_core::{diagnostic::SourceLocation, digest::compute_sha256, error::Error};
use adam_simulation::results::RunSeries;
use polars::prelude::{ParquetReader, SerReader};
use tempfile::TempDir;

use self::{
    metadata::MetadataError,
    metadata_files::{MetadataFiles, read_metadata_json},
};
use crate::workspace::write_atomically;

pub use budget::{DateStrides, RunShape};
pub use frames::{
    build_forecast_frame, build_loss_frame, build_summary_frame, convert_frame_to_sheet,
};
pub use metadata::{RunId, RunInputs, RunMetadata, ScenarioInput};
pub use table_writer::{TableFormat, TableWriter};

const STAGING_DIRECTORY: &str = ".drafts";
const METADATA_FILE: &str = "metadata.json";
const SUMMARY_FILE: &str = "summary.parquet";
const LOSS_FILE: &str = "loss.parquet";
const PATHS_FILE: &str = "paths.parquet";
/// Checksums of the summary and loss files. polars does not verify page checksums, so a corrupt
/// byte would be read as a different number.
const CHECKSUM_FILE: &str = "SHA256SUMS";

#[derive(Clone, Debug)]
pub struct Lake {
    root: PathBuf,
}

/// A run that is being written. Dropping it removes its directory.
pub struct StagedRun<'a> {
    lake: &'a Lake,
    directory: TempDir,
    /// Every writer holds this shared lock, so acquiring it exclusively proves that all staged runs
    /// are stale.
    _shared_lock: File,
}

fn map_file_error<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| {
        // polars reports a failed write as a file "out of specification", so only the I/O cause is
        // kept.
        let cause = cause.to_string();
        let root_cause = cause.rsplit("underlying IO error: ").next();
        Error::Failed(
            SourceLocation::from_file(&path.display().to_string())
                .build_diagnostic(root_cause.unwrap_or(&cause)),
        )
    }
}

fn map_corruption_error<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| {
        let diagnostic = SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic(format!("the file is corrupt: {cause}"));
        Error::Failed(
            diagnostic.with_hint("`adam restore --repair` regenerates the run from its inputs."),
        )
    }
}

/// Returns the line of [`CHECKSUM_FILE`] for the file `name`, in `sha256sum` format.
fn compute_checksum_line(directory: &Path, name: &str) -> io::Result<String> {
    Ok(format!(
        "{}  {name}\n",
        compute_sha256(fs::read(directory.join(name))?)
    ))
}

impl Lake {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn get_run_directory(&self, run: &RunId) -> PathBuf {
        self.root.join(run.as_str())
    }

    fn get_staging_directory(&self) -> PathBuf {
        self.root.join(STAGING_DIRECTORY)
    }

    pub fn stage_run(&self) -> Result<StagedRun<'_>, Error> {
        self.remove_stale_staging()?;
        let create_staged_run = || -> io::Result<_> {
            let staging = self.get_staging_directory();
            fs::create_dir_all(&staging)?;
            let lock = File::open(&staging)?;
            lock.lock_shared()?;
            Ok(StagedRun {
                lake: self,
                directory: TempDir::new_in(staging)?,
                _shared_lock: lock,
            })
        };
        create_staged_run().map_err(map_file_error(&self.root))
    }

    /// Removes the staged runs of killed processes, unless a writer is active.
    pub fn remove_stale_staging(&self) -> Result<(), Error> {
        let remove_entries = || -> io::Result<()> {
            let staging = self.get_staging_directory();
            if !fs::read_dir(&staging).is_ok_and(|mut entries| entries.next().is_some()) {
                return Ok(());
            }
            let lock = File::open(&staging)?;
            if lock.try_lock().is_ok() {
                fs::read_dir(staging)?.try_for_each(|entry| fs::remove_dir_all(entry?.path()))?;
            }
            Ok(())
        };
        remove_entries().map_err(map_file_error(&self.root))
    }

    /// Returns every published run, whether or not it is in the index.
    pub fn list_runs(&self) -> Result<Vec<RunId>, Error> {
        let entries = fs::read_dir(&self.root).map_err(map_file_error(&self.root))?;
        Ok(entries
            .flatten()
            .filter_map(|entry| RunId::parse(entry.file_name().to_str()?))
            .collect())
    }

    pub fn read_metadata(&self, run: &RunId) -> Result<RunMetadata, Error> {
        let path = self.get_run_directory(run).join(METADATA_FILE);
        let build_unrecoverable_error =
            |cause: String| {
                let diagnostic =
                    SourceLocation::from_file(&path.display().to_string()).build_diagnostic(cause);
                Error::Failed(diagnostic.with_hint(
                    "Copy the run's directory from a backup, or simulate the run again.",
                ))
            };
        match read_metadata_json(&self.get_run_directory(run)) {
            Ok(json) => RunMetadata::parse(&json).map_err(|error| match error {
                MetadataError::Corrupted(_) => build_unrecoverable_error(error.to_string()),
                MetadataError::NewerFormat => map_file_error(&path)(error),
            }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(build_unrecoverable_error(cause.to_string()))
            }
            Err(cause) => Err(map_file_error(&path)(cause)),
        }
    }

    /// Reads the traces of a run whose tables are not downsampled.
    pub fn read_traces(&self, run: &RunId) -> Result<RunSeries, Error> {
        let directory = self.get_run_directory(run);
        frames::verify_checksum(&directory, SUMMARY_FILE)
            .and(frames::verify_checksum(&directory, LOSS_FILE))?;
        frames::read_traces(&directory.join(SUMMARY_FILE), &directory.join(LOSS_FILE))
            .map_err(map_corruption_error(&directory))
    }

    /// Fails if the run's summary or loss file is corrupt.
    pub fn check_traces(&self, run: &RunMetadata) -> Result<(), Error> {
        if run.get_strides() == DateStrides::EVERY_DATE {
            return self.read_traces(&run.run_id).map(drop);
        }
        let directory = self.get_run_directory(&run.run_id);
        frames::verify_checksum(&directory, SUMMARY_FILE)
            .and(frames::verify_checksum(&directory, LOSS_FILE))
    }

    pub fn replace_traces(&self, run: &RunMetadata, traces: &RunSeries) -> Result<(), Error> {
        write_traces(
            &self.get_run_directory(&run.run_id),
            traces,
            run.get_strides(),
        )
    }

    /// Returns a writer that replaces the run's archived paths.
    pub fn replace_paths(&self, run: &RunId) -> Result<TableWriter, Error> {
        TableWriter::create_file(
            &self.get_run_directory(run).join(PATHS_FILE),
            TableFormat::Parquet,
        )
    }

    /// Returns the row count of the archived paths. Fails if the Parquet footer is truncated.
    pub fn count_archived_rows(&self, run: &RunId) -> Result<u64, Error> {
        let path = self.get_run_directory(run).join(PATHS_FILE);
        let Ok(file) = File::open(&path) else {
            return Ok(0);
        };
        match panic::catch_unwind(|| ParquetReader::new(file).num_rows().ok()) {
            Ok(Some(row_count)) => Ok(row_count as u64),
            _ => Err(map_corruption_error(&path)("it is truncated")),
        }
    }

    /// Returns the size in bytes of the run's archived paths, if it has any.
    pub fn get_paths_size(&self, run: &RunId) -> Option<u64> {
        Some(
            self.get_run_directory(run)
                .join(PATHS_FILE)
                .metadata()
                .ok()?
                .len(),
        )
    }

    pub fn delete_paths(&self, run: &RunId) -> Result<(), Error> {
        remove_paths(&self.get_run_directory(run))
    }
}

fn remove_paths(directory: &Path) -> Result<(), Error> {
    let path = directory.join(PATHS_FILE);
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(map_file_error(&path)(cause)),
        _ => Ok(()),
    }
}

fn write_traces(directory: &Path, traces: &RunSeries, strides: DateStrides) -> Result<(), Error> {
    let downsample = |stride: NonZeroUsize| match stride.get() {
        1 => Cow::Borrowed(traces),
        _ => Cow::Owned(budget::downsample_traces(traces, stride)),
    };
    let variables: Vec<&str> = traces.variables.keys().map(String::as_str).collect();
    let mut checksums = String::new();
    for (name, frame) in [
        (
            SUMMARY_FILE,
            build_summary_frame(&downsample(strides.summary), &variables, true),
        ),
        (LOSS_FILE, build_loss_frame(&downsample(strides.loss))),
    ] {
        TableWriter::create_file(&directory.join(name), TableFormat::Parquet)?
            .write_batches([Ok(frame)])?;
        checksums += &compute_checksum_line(directory, name).map_err(map_file_error(directory))?;
    }
    write_atomically(&directory.join(CHECKSUM_FILE), &checksums, true)
}

impl StagedRun<'_> {
    pub fn create_paths_writer(&self) -> Result<TableWriter, Error> {
        TableWriter::create_file(
            &self.directory.path().join(PATHS_FILE),
            TableFormat::Parquet,
        )
    }

    /// If `metadata` has strides, the run is size-limited, and they are set so that it fits.
    pub fn write_results(
        &self,
        metadata: &mut RunMetadata,
        traces: &RunSeries,
    ) -> Result<(), Error> {
        let directory = self.directory.path();
        let mut files =
            MetadataFiles::from_metadata(metadata).map_err(map_file_error(directory))?;
        if let Some(assumed_strides) = metadata.strides {
            let shape = RunShape {
                date_count: traces.dates.len() as u64,
                variable_count: traces.variables.len() as u64,
            };
            let path_bytes = directory
                .join(PATHS_FILE)
                .metadata()
                .map_or(0, |file| file.len());
            if !shape.is_within_budget(files.count_bytes() + path_bytes) {
                remove_paths(directory)?;
            }
            metadata.strides = Some(shape.choose_strides(files.count_bytes()));
            if metadata.strides != Some(assumed_strides) {
                files =
                    MetadataFiles::from_metadata(metadata).map_err(map_file_error(directory))?;
            }
        }
        write_traces(directory, traces, metadata.get_strides())?;
        files.write_files(directory)
    }

    /// Renames the staging directory to the run ID. Once this returns, the run is durable.
    pub fn publish_run(mut self, run: &RunId) -> Result<(), Error> {
        let target = self.lake.get_run_directory(run);
        let rename_and_sync = || -> io::Result<()> {
            fs::rename(self.directory.path(), &target)?;
            File::open(&self.lake.root)?.sync_all()
        };
        rename_and_sync().map_err(map_file_error(&target))?;
        self.directory.disable_cleanup(true);
        Ok(())
    }
}
