//! Loads a run's archived paths as training data.

use std::{fs, io::Cursor, panic};

use adam_core::{digest::compute_sha256, error::Error};
use polars::prelude::*;

use super::{
    Lake, METADATA_FILE, PATHS_FILE, RunId, RunMetadata, map_file_error, read_metadata_json,
};

/// A run's metadata and archived paths. The bytes are read once, so the parsed data matches `hash`.
pub struct PathDataset {
    pub metadata: RunMetadata,
    /// The SHA-256 of the hashes of the metadata and the paths.
    pub hash: String,
    paths: Vec<u8>,
}

impl Lake {
    pub fn load_dataset(&self, run: &RunId) -> Result<PathDataset, Error> {
        let directory = self.get_run_directory(run);
        let metadata = read_metadata_json(&directory)
            .map_err(map_file_error(&directory.join(METADATA_FILE)))?;
        let paths = fs::read(directory.join(PATHS_FILE))
            .map_err(map_file_error(&directory.join(PATHS_FILE)))?;
        Ok(PathDataset {
            hash: compute_sha256(compute_sha256(&metadata) + &compute_sha256(&paths)),
            metadata: RunMetadata::parse(&metadata)
                .map_err(map_file_error(&self.get_run_directory(run)))?,
            paths,
        })
    }
}

impl PathDataset {
    /// Returns the column for each of `names`, ordered by path and then by report date.
    pub fn into_columns(self, names: &[String]) -> Result<Vec<Vec<f64>>, String> {
        let read_columns = || -> PolarsResult<_> {
            let frame = ParquetReader::new(Cursor::new(self.paths)).finish()?;
            names
                .iter()
                .map(|name| {
                    Ok(frame
                        .column(name)?
                        .f64()?
                        .iter()
                        .map(|value| value.unwrap_or(f64::NAN))
                        .collect())
                })
                .collect()
        };
        // The Parquet reader can panic on corrupt size fields.
        panic::catch_unwind(panic::AssertUnwindSafe(read_columns))
            .map_err(|_| "it is not Parquet".to_owned())?
            .map_err(|error| error.to_string())
    }
}
