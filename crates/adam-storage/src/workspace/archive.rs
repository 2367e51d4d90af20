//! The backup format: a tar file with a manifest, the store's records, the workspace's files and,
//! last, their checksums.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use adam_core::progress::Progress;
use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{Archive, Builder, EntryType, Header};

use super::{
    DATA_DIRECTORIES, PendingFile, Workspace, create_private_directory,
    pending_file::get_parent_directory,
};

const MANIFEST_FILE: &str = "adam-backup.json";
pub const RECORDS_FILE: &str = "store.jsonl";
const CHECKSUMS_FILE: &str = "SHA256SUMS";
const TOP_LEVEL_FILES: [&str; 3] = ["config.toml", "draft.yaml", "secrets.toml"];
/// The size of I/O buffers; a heuristic that amortizes system calls.
const BUFFER_BYTES: usize = 1 << 20;
/// A bound on what is read from a file that may not be a backup.
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupManifest {
    /// The store's format version.
    pub format: u64,
    pub program: String,
    pub created: Timestamp,
    #[serde(rename = "records")]
    pub record_count: u64,
    /// The files whose secrets were excluded.
    #[serde(rename = "withheld")]
    pub redacted_files: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error("the backup is corrupt: {0}")]
    Corrupted(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A reader that hashes and counts the bytes read, and fails on cancellation.
struct HashingReader<'a, R> {
    inner: R,
    hash: Sha256,
    byte_count: u64,
    progress: &'a dyn Progress,
}

impl<'a, R: Read> HashingReader<'a, R> {
    fn new(inner: R, progress: &'a dyn Progress) -> Self {
        Self {
            inner,
            hash: Sha256::new(),
            byte_count: 0,
            progress,
        }
    }

    /// Formats the hash as a line of `sha256sum` output.
    fn into_checksum_line(self, name: &Path) -> String {
        let hash = hex::encode(self.hash.finalize());
        format!("{hash}  {}\n", name.display())
    }
}

impl<R: Read> Read for HashingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress
            .report_progress(0.0)
            .map_err(io::Error::other)?;
        let count = self.inner.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.byte_count += count as u64;
        Ok(count)
    }
}

fn add_path_context(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}

impl Workspace {
    /// Returns the files to back up, relative to the root. Symlinks are followed, so their targets'
    /// contents are included.
    pub fn list_backup_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut pending: Vec<PathBuf> = DATA_DIRECTORIES
            .iter()
            .chain(&TOP_LEVEL_FILES)
            .map(PathBuf::from)
            .collect();
        let mut files = Vec::new();
        while let Some(name) = pending.pop() {
            let path = self.root.join(&name);
            match path.metadata() {
                Ok(metadata) if metadata.is_file() => files.push(name),
                Ok(metadata) if metadata.is_dir() => {
                    for entry in fs::read_dir(&path).map_err(add_path_context(&path))? {
                        let file_name = entry?.file_name();
                        let is_temporary = file_name == ".drafts"
                            || file_name.as_encoded_bytes().starts_with(b".tmp");
                        pending.extend((!is_temporary).then(|| name.join(file_name)));
                    }
                }
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(add_path_context(&path)(cause));
                }
                _ => {}
            }
        }
        files.sort();
        Ok(files)
    }

    /// Copies the workspace file `name` to `destination` with owner-only permissions.
    pub fn copy_private_file(&self, name: &Path, destination: &Path) -> io::Result<()> {
        create_private_directory(get_parent_directory(destination))?;
        let copy = PendingFile::create_private(destination)?;
        io::copy(&mut File::open(self.root.join(name))?, &mut copy.as_file())?;
        copy.persist_file(true)
    }

    /// Returns whether a restore would move the contents of `directory`.
    pub fn is_replaced_by_restore(&self, directory: &Path) -> bool {
        let mut parts = DATA_DIRECTORIES.iter().chain(&["store"]);
        parts.any(|part| {
            let path = self.root.join(part).canonicalize();
            path.is_ok_and(|path| directory.starts_with(path))
        })
    }
}

pub struct BackupWriter<'a> {
    tar: Builder<Box<dyn Write + 'a>>,
    checksums: String,
    progress: &'a dyn Progress,
}

/// Writes the manifest, the entries that `add_entries` adds, and the checksums.
pub fn write_backup(
    file: &File,
    is_compressed: bool,
    manifest: &BackupManifest,
    progress: &dyn Progress,
    add_entries: impl FnOnce(&mut BackupWriter) -> io::Result<()>,
) -> io::Result<()> {
    let write_archive = |out: &mut dyn Write| {
        let mut writer = BackupWriter {
            tar: Builder::new(Box::new(out)),
            checksums: String::new(),
            progress,
        };
        writer.add_text(
            Path::new(MANIFEST_FILE),
            &serde_json::to_string_pretty(manifest)?,
        )?;
        add_entries(&mut writer)?;
        let checksums = std::mem::take(&mut writer.checksums);
        writer.add_text(Path::new(CHECKSUMS_FILE), &checksums)?;
        writer.tar.finish()
    };
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
    if is_compressed {
        let mut gzip = GzEncoder::new(&mut out, Compression::fast());
        write_archive(&mut gzip).and_then(|()| gzip.try_finish())?;
    } else {
        write_archive(&mut out)?;
    }
    out.flush().and_then(|()| file.sync_all())
}

impl BackupWriter<'_> {
    pub fn add_text(&mut self, name: &Path, text: &str) -> io::Result<()> {
        let now = Timestamp::now().as_second();
        self.add_entry(name, text.as_bytes(), text.len() as u64, now)
    }

    pub fn add_file(&mut self, name: &Path, mut file: &File) -> io::Result<()> {
        let metadata = file.rewind().and_then(|()| file.metadata())?;
        self.add_entry(name, file, metadata.len(), metadata.mtime())
    }

    /// Adds the file at `path`, or skips it if it was pruned after being listed.
    pub fn add_path(&mut self, name: &Path, path: &Path) -> io::Result<()> {
        match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            file => self.add_file(name, &file.map_err(add_path_context(path))?),
        }
    }

    fn add_entry(&mut self, name: &Path, data: impl Read, size: u64, time: i64) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(size);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(time.max(0).cast_unsigned());
        let mut data = HashingReader::new(data.take(size), self.progress);
        self.tar.append_data(&mut header, name, &mut data)?;
        if data.byte_count < size {
            return Err(add_path_context(name)(io::Error::other(
                "it changed as it was read",
            )));
        }
        self.checksums += &data.into_checksum_line(name);
        Ok(())
    }
}

fn open_archive(path: &Path) -> io::Result<Archive<Box<dyn Read>>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    Ok(Archive::new(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(GzDecoder::new(file)),
        _ => Box::new(file),
    }))
}

/// Reads the manifest. Returns `None` if `path` is not a backup.
pub fn read_manifest(path: &Path) -> Option<BackupManifest> {
    let mut archive = open_archive(path).ok()?;
    let first = archive.entries().ok()?.next()?.ok()?;
    (first.path().ok()? == Path::new(MANIFEST_FILE))
        .then(|| serde_json::from_reader(first.take(MAX_MANIFEST_BYTES)).ok())?
}

/// Returns whether `name` has only normal components and lies in a workspace file or data
/// directory, which prevents path traversal.
fn is_workspace_path(name: &Path) -> bool {
    let to_normal_component = |part| match part {
        Component::Normal(part) => Some(part),
        _ => None,
    };
    match name
        .components()
        .map(to_normal_component)
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some([file]) => TOP_LEVEL_FILES
            .iter()
            .chain(&[MANIFEST_FILE, RECORDS_FILE])
            .any(|allowed| allowed == file),
        Some([directory, ..]) => DATA_DIRECTORIES.iter().any(|allowed| allowed == directory),
        _ => false,
    }
}

/// Extracts into the empty directory `destination` with owner-only permissions, and fails unless
/// every checksum matches.
pub fn extract_backup(
    path: &Path,
    destination: &Path,
    progress: &dyn Progress,
) -> Result<(), ExtractError> {
    // Discard tar's message, which may quote corrupt bytes.
    let to_corruption_error = |_| ExtractError::Corrupted("part of it cannot be read".to_owned());
    let mut archive = open_archive(path)?;
    let mut checksums = String::new();
    for directory in DATA_DIRECTORIES {
        create_private_directory(&destination.join(directory))?;
    }
    for entry in archive.entries().map_err(to_corruption_error)? {
        let entry = entry.map_err(to_corruption_error)?;
        let name = entry.path().map_err(to_corruption_error)?.into_owned();
        let size = entry.size();
        if name == Path::new(CHECKSUMS_FILE) {
            let expected = io::read_to_string(entry.take(checksums.len() as u64 + 1));
            compare_checksums(&checksums, &expected.map_err(to_corruption_error)?)?;
            return Ok(fs::remove_file(destination.join(MANIFEST_FILE))?);
        }
        let target = destination.join(&name);
        if !(entry.header().entry_type().is_file() && is_workspace_path(&name)) || target.exists() {
            let reason = format!("{} is not a valid workspace entry", name.display());
            return Err(ExtractError::Corrupted(reason));
        }
        create_private_directory(target.parent().unwrap_or(destination))?;
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(target)?;
        let mut data = BufReader::with_capacity(BUFFER_BYTES, HashingReader::new(entry, progress));
        while let chunk @ [_, ..] = data.fill_buf().map_err(to_corruption_error)? {
            let count = file.write_all(chunk).map(|()| chunk.len())?;
            data.consume(count);
        }
        if data.get_ref().byte_count < size {
            break;
        }
        file.sync_all()?;
        checksums += &data.into_inner().into_checksum_line(&name);
    }
    Err(ExtractError::Corrupted("it is truncated".to_owned()))
}

fn compare_checksums(actual: &str, expected: &str) -> Result<(), ExtractError> {
    if actual == expected {
        return Ok(());
    }
    let changed = actual.lines().zip(expected.lines()).find(|(a, b)| a != b);
    let name = changed.and_then(|(line, _)| line.split_once("  "));
    Err(ExtractError::Corrupted(format!(
        "{} does not match its checksum",
        name.map_or(CHECKSUMS_FILE, |(_, name)| name)
    )))
}
