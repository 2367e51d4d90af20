//! A run's metadata on disk: `metadata.json`, and `metadata.json.gz` if it is too large for that.

use std::{
    fs,
    io::{self, Read, Write},
    path::Path,
};

use adam_core::error::Error;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::json;

use super::{METADATA_FILE, RunMetadata, budget::METADATA_BYTES};
use crate::workspace::write_atomically;

const COMPRESSED_METADATA_FILE: &str = "metadata.json.gz";
/// Larger JSON is not indented.
const MAX_INDENTED_BYTES: usize = 500_000;
/// A heuristic that trades size for speed.
const GZIP_LEVEL: u32 = 4;

pub struct MetadataFiles {
    json: Vec<u8>,
    /// The complete metadata, gzipped, if `json` omits the inputs and the lists of variables and
    /// holdings.
    compressed: Option<Vec<u8>>,
}

impl MetadataFiles {
    pub fn from_metadata(metadata: &RunMetadata) -> io::Result<Self> {
        let mut json = serde_json::to_vec(metadata)?;
        let mut compressed = None;
        if json.len() <= MAX_INDENTED_BYTES {
            json = serde_json::to_vec_pretty(metadata)?;
        } else if metadata.strides.is_some() && json.len() as u64 > METADATA_BYTES {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::new(GZIP_LEVEL));
            encoder.write_all(&json)?;
            compressed = Some(encoder.finish()?);
            json = encode_summary(metadata)?;
        }
        Ok(Self { json, compressed })
    }

    pub fn count_bytes(&self) -> u64 {
        (self.json.len() + self.compressed.as_ref().map_or(0, Vec::len)) as u64
    }

    pub fn write_files(&self, directory: &Path) -> Result<(), Error> {
        if let Some(compressed) = &self.compressed {
            write_atomically(&directory.join(COMPRESSED_METADATA_FILE), compressed, true)?;
        }
        write_atomically(&directory.join(METADATA_FILE), &self.json, true)
    }
}

/// Encodes the fields needed by queries over every run's `metadata.json`. An omitted list is null.
fn encode_summary(metadata: &RunMetadata) -> serde_json::Result<Vec<u8>> {
    let mut result = serde_json::to_value(&metadata.result)?;
    for pointer in ["/variables", "/portfolio/positions", "/portfolio/unmapped"] {
        result.pointer_mut(pointer).map(serde_json::Value::take);
    }
    serde_json::to_vec_pretty(&json!({
        "format": metadata.format,
        "runId": metadata.run_id,
        "created": metadata.created,
        "program": metadata.program,
        "algorithm": metadata.algorithm,
        "result": result,
        "analysis": metadata.analysis,
        "strides": metadata.strides,
        "complete": COMPRESSED_METADATA_FILE,
    }))
}

/// Returns the complete metadata JSON of the run in `directory`.
pub fn read_metadata_json(directory: &Path) -> io::Result<Vec<u8>> {
    match fs::File::open(directory.join(COMPRESSED_METADATA_FILE)) {
        Ok(file) => {
            let mut json = Vec::new();
            GzDecoder::new(file).read_to_end(&mut json)?;
            Ok(json)
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            fs::read(directory.join(METADATA_FILE))
        }
        Err(cause) => Err(cause),
    }
}
