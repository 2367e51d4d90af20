//! Content-addressed storage, by SHA-256, for agent code, failed input samples and risk models.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use adam_core::{diagnostic::SourceLocation, digest::compute_sha256, error::Error};

use super::{Workspace, write_atomically};

#[derive(Clone, Copy, Debug)]
pub enum BlobKind {
    Code,
    Sample,
    /// A version of the risk model.
    Model,
}

#[derive(Clone, Debug)]
pub struct SampleFile {
    pub hash: String,
    /// The time since the file was written or renewed.
    pub age: Duration,
}

impl Workspace {
    /// Stores `text` and returns its hash.
    pub fn store_blob(&self, kind: BlobKind, text: &str) -> Result<String, Error> {
        let hash = compute_sha256(text);
        if self.load_blob(kind, &hash).is_err() {
            write_atomically(&self.get_blob_path(kind, &hash), text, true)?;
        } else if let BlobKind::Sample = kind {
            self.renew_sample(&hash);
        }
        Ok(hash)
    }

    /// Loads a blob and verifies its hash, so that only tested and approved code runs.
    pub fn load_blob(&self, kind: BlobKind, hash: &str) -> Result<String, Error> {
        let path = self.get_blob_path(kind, hash);
        let build_error = |reason: String| {
            Error::Failed(
                SourceLocation::from_file(&path.display().to_string())
                    .build_diagnostic(reason)
                    .with_hint("Restore it, or propose a new version."),
            )
        };
        match fs::read_to_string(&path) {
            Ok(text) if compute_sha256(&text) == hash => Ok(text),
            Ok(_) => Err(build_error(
                "the file has been changed since it was stored: its hash does not match".to_owned(),
            )),
            Err(cause) => Err(build_error(format!("the file cannot be read: {cause}"))),
        }
    }

    pub fn list_samples(&self) -> Vec<SampleFile> {
        let describe_entry = |entry: fs::DirEntry| {
            let modified = entry.metadata().ok()?.modified().ok()?;
            Some(SampleFile {
                hash: entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".json")?
                    .to_owned(),
                age: modified.elapsed().unwrap_or_default(),
            })
        };
        let entries = fs::read_dir(self.root.join("samples"))
            .into_iter()
            .flatten();
        entries.flatten().filter_map(describe_entry).collect()
    }

    /// Resets a sample's age. Failure is ignored, because the sample only expires sooner.
    pub fn renew_sample(&self, hash: &str) {
        let file = File::open(self.get_blob_path(BlobKind::Sample, hash));
        file.and_then(|file| file.set_modified(SystemTime::now()))
            .ok();
    }

    pub fn delete_sample(&self, hash: &str) -> Result<(), Error> {
        let path = self.get_blob_path(BlobKind::Sample, hash);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::from_cause(
                format!("{} could not be deleted", path.display()),
                cause,
            )),
            _ => Ok(()),
        }
    }

    fn get_blob_path(&self, kind: BlobKind, hash: &str) -> PathBuf {
        self.root.join(match kind {
            BlobKind::Code => format!("agents/{hash}.py"),
            BlobKind::Model => format!("models/{hash}.json"),
            BlobKind::Sample => format!("samples/{hash}.json"),
        })
    }
}
