//! The shard file format: a line with the format version and checksum, a JSON line with the label, a
//! JSON line with the bundle (null except in the first shard), and the postcard-encoded accumulator.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    limits,
};
use adam_import::files::read_bytes;
use adam_simulation::wsm::{ALGORITHM_VERSION, PathAccumulator, Shard};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{bundle::Bundle, workspace::write_atomically};

const MAGIC: &str = "adam shard 1 ";
/// An upper bound on the header and label lines together.
const MAX_LABEL_BYTES: u64 = 1024;

/// Identifies a shard and the run that it belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardLabel {
    /// The bundle's fingerprint.
    #[serde(rename = "run")]
    pub fingerprint: String,
    pub shard: Shard,
    pub seed: u64,
    #[serde(rename = "paths")]
    pub path_count: u64,
    pub algorithm: u32,
}

pub struct ShardFile {
    pub label: ShardLabel,
    /// The header shard carries the inputs, so that merging needs no other file.
    pub bundle: Option<Bundle>,
    pub accumulator: PathAccumulator,
}

fn build_corruption_error(path: &Path) -> Diagnostic {
    let diagnostic = SourceLocation::from_file(&path.display().to_string())
        .build_diagnostic("this shard is corrupt or truncated");
    diagnostic.with_hint("Simulate it again.")
}

impl ShardLabel {
    pub fn new(bundle: &Bundle, shard: Shard) -> Self {
        Self {
            fingerprint: bundle.compute_fingerprint(),
            shard,
            seed: bundle.seed,
            path_count: bundle.path_count,
            algorithm: ALGORITHM_VERSION,
        }
    }

    /// Reads only the label, without verifying the checksum.
    pub fn from_file(path: &Path) -> Result<Self, Diagnostic> {
        let location = SourceLocation::from_file(&path.display().to_string());
        let file = File::open(path).map_err(|cause| {
            location.build_diagnostic(format!("the shard cannot be read: {cause}"))
        })?;
        let mut lines = BufReader::new(file.take(MAX_LABEL_BYTES))
            .lines()
            .map_while(Result::ok);
        if !lines.next().is_some_and(|line| line.starts_with(MAGIC)) {
            let diagnostic =
                location.build_diagnostic("this is not a shard that this version of Adam wrote");
            return Err(diagnostic.with_hint("`run BUNDLE --shard I/N` makes one."));
        }
        lines
            .next()
            .and_then(|line| serde_json::from_str(&line).ok())
            .ok_or_else(|| build_corruption_error(path))
    }

    /// The name includes the fingerprint, so that shards of different runs can share a directory.
    pub fn format_file_name(&self) -> String {
        let Shard { number, count } = self.shard;
        format!(
            "{}-{number}-of-{count}.{}",
            adam_core::digest::abbreviate_hash(&self.fingerprint),
            ShardFile::EXTENSION
        )
    }
}

impl ShardFile {
    pub const EXTENSION: &str = "shard";

    pub fn from_file(path: &Path) -> Result<Self, Diagnostic> {
        let bytes = read_bytes(path, limits::SHARD_BYTES)?;
        let parse_file = || {
            let (header, body) = bytes.split_at(memchr::memchr(b'\n', &bytes)? + 1);
            let mut lines = (header == format_header_line(body).as_bytes())
                .then(|| body.splitn(3, |&byte| byte == b'\n'))?;
            Some(Self {
                label: serde_json::from_slice(lines.next()?).ok()?,
                bundle: serde_json::from_slice(lines.next()?).ok()?,
                accumulator: postcard::from_bytes(lines.next()?).ok()?,
            })
        };
        parse_file().ok_or_else(|| build_corruption_error(path))
    }

    /// Writes the file atomically and returns its size in bytes.
    pub fn write_file(&self, path: &Path) -> Result<u64, Error> {
        let encode_file = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let lines = [
                serde_json::to_vec(&self.label)?,
                serde_json::to_vec(&self.bundle)?,
                Vec::new(),
            ];
            let mut bytes = lines.join(&b'\n');
            postcard::to_extend(&self.accumulator, &mut bytes)?;
            bytes.splice(..0, format_header_line(&bytes).into_bytes());
            Ok(bytes)
        };
        let bytes = encode_file()
            .map_err(|cause| Error::from_cause("the shard could not be written", cause))?;
        write_atomically(path, &bytes, true).map(|()| bytes.len() as u64)
    }
}

fn format_header_line(body: &[u8]) -> String {
    format!("{MAGIC}{:016x}\n", xxh3_64(body))
}
