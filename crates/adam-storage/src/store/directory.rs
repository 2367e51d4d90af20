//! The store's files, and workarounds for sled 0.34.
//!
//! sled treats an unreadable log as truncated by a crash, and silently opens an earlier or empty
//! state. To detect this, the last commit's number is also kept outside the directory, in the
//! `.seal` commit marker file.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::FallocateFlags;

use super::StoreError;

/// The version of the records' layout. Format 1 has no checksum.
pub const STORE_FORMAT_VERSION: u64 = 2;

/// The size of a sled log segment.
pub const SEGMENT_BYTES: usize = 512 << 10;

/// Disk space that is released when the disk is full. Opening sled writes to it, so without this
/// reserve even `prune` would fail.
const RESERVE_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug)]
pub struct StoreDirectory(pub PathBuf);

/// Makes the commits of an open database durable.
pub struct CommitSyncer {
    directory: StoreDirectory,
    log: File,
    commit_marker: File,
    /// The highest log offset whose blob is synced. Blob files are named by their log offset.
    synced_blob_offset: u64,
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

struct DirectoryEntry {
    name: String,
    path: PathBuf,
}

fn list_files(directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
    let entries = ignore_not_found(fs::read_dir(directory))?
        .into_iter()
        .flatten();
    entries
        .map(|entry| {
            entry.map(|file| DirectoryEntry {
                name: file.file_name().display().to_string(),
                path: file.path(),
            })
        })
        .collect()
}

/// Reads the number in `path`, or `None` if the file is missing or a crash left it empty.
fn read_number(path: &Path) -> Result<Option<u64>, StoreError> {
    let bytes = ignore_not_found(fs::read(path))?.filter(|bytes| !bytes.is_empty());
    let parse_number = |bytes: Vec<u8>| {
        let to_parse_error = |_| {
            StoreError::from_corruption(format!("{} does not contain a number", path.display()))
        };
        String::from_utf8_lossy(&bytes)
            .trim()
            .parse()
            .map_err(to_parse_error)
    };
    bytes.map(parse_number).transpose()
}

/// Validates the segment headers. sled keeps writing to a segment with a corrupt header, and
/// discards those writes at the next start. A header is the inverted CRC of two log positions,
/// followed by those positions; a free segment's header is all zeros.
fn check_segments(log: &File) -> Result<(), StoreError> {
    let mut header = [0; 20];
    let last = log.metadata()?.len().saturating_sub(header.len() as u64);
    for start in (0..last).step_by(SEGMENT_BYTES) {
        log.read_exact_at(&mut header, start)?;
        let mut crc = flate2::Crc::new();
        crc.update(&header[4..]);
        if header != [0; 20] && header[..4] != (!crc.sum()).to_le_bytes() {
            return Err(StoreError::from_corruption("part of it cannot be read"));
        }
    }
    Ok(())
}

impl StoreDirectory {
    pub fn get_sled_path(&self) -> PathBuf {
        self.0.join("sled")
    }

    fn get_log_path(&self) -> PathBuf {
        self.0.join("sled/db")
    }

    fn get_commit_marker_path(&self) -> PathBuf {
        self.0.with_extension("seal")
    }

    pub fn get_daemon_lock_path(&self) -> PathBuf {
        self.0.join("keeper.lock")
    }

    /// Reads the format version. Writes nothing, so a newer store is rejected unmodified.
    pub fn read_format_version(&self) -> Result<Option<u64>, StoreError> {
        match read_number(&self.0.join("format"))? {
            Some(newer_version) if newer_version > STORE_FORMAT_VERSION => {
                Err(StoreError::NewerFormat(newer_version))
            }
            version => Ok(version),
        }
    }

    pub fn write_format_version(&self) -> io::Result<()> {
        let temp_path = self.0.join("format.new");
        fs::write(&temp_path, format!("{STORE_FORMAT_VERSION}\n"))?;
        File::open(&temp_path)?.sync_all()?;
        fs::rename(temp_path, self.0.join("format"))?;
        File::open(&self.0)?.sync_all()
    }

    /// Returns the number of acknowledged commits, if it is known.
    pub fn read_commit_count(&self) -> Result<Option<u64>, StoreError> {
        read_number(&self.get_commit_marker_path())
    }

    /// Validates the log and removes incomplete snapshots before sled opens the directory.
    pub fn prepare_for_open(&self) -> Result<(), StoreError> {
        if self
            .read_commit_count()?
            .is_some_and(|commit_count| commit_count > 0)
        {
            let log = ignore_not_found(File::open(self.get_log_path()))?;
            check_segments(
                &log.ok_or_else(|| StoreError::from_corruption("its database is missing"))?,
            )?;
        }
        // If killed while opening, sled leaves a partial snapshot, which it would later load as the
        // latest.
        for DirectoryEntry { name, path } in list_files(&self.get_sled_path())? {
            if name.ends_with(".generating") {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Allocates the reserve file if there is enough free space. Failure is not fatal.
    pub fn reserve_disk_space(&self) {
        let has_free_space = rustix::fs::statvfs(&self.0)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) > 2 * RESERVE_BYTES);
        if let Some(Ok(file)) = has_free_space.then(|| File::create_new(self.0.join("reserve"))) {
            rustix::fs::fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES).ok();
        }
    }

    /// Deletes the reserve file if the disk is nearly full.
    pub fn release_reserved_space(&self) {
        if rustix::fs::statvfs(&self.0)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE_BYTES / 2)
        {
            fs::remove_file(self.0.join("reserve")).ok();
        }
    }

    /// Copies the log and its blobs, from which sled can rebuild its other files, and the snapshots
    /// if `with_snapshots` is set.
    pub fn copy_log(&self, destination: &Self, with_snapshots: bool) -> io::Result<()> {
        destination.remove_database()?;
        for subdirectory in ["sled", "sled/blobs"] {
            fs::create_dir_all(destination.0.join(subdirectory))?;
            for DirectoryEntry { name, path } in list_files(&self.0.join(subdirectory))? {
                let should_copy = name != "conf" && (with_snapshots || !name.starts_with("snap."));
                if should_copy && path.is_file() {
                    fs::copy(path, destination.0.join(subdirectory).join(name))?;
                }
            }
        }
        match self.read_format_version() {
            Ok(Some(_)) => fs::copy(self.0.join("format"), destination.0.join("format")).map(drop),
            _ => destination.write_format_version(),
        }
    }

    pub fn remove_database(&self) -> io::Result<()> {
        ignore_not_found(fs::remove_dir_all(self.get_sled_path()))?;
        ignore_not_found(fs::remove_file(self.get_commit_marker_path())).map(drop)
    }
}

impl CommitSyncer {
    pub fn new(directory: &StoreDirectory, commit_count: u64) -> Result<Self, StoreError> {
        let mut options = File::options();
        options.create(true).write(true).truncate(false).mode(0o600);
        let mut syncer = Self {
            directory: directory.clone(),
            log: File::open(directory.get_log_path())?,
            commit_marker: options.open(directory.get_commit_marker_path())?,
            synced_blob_offset: 0,
        };
        let is_new = syncer.commit_marker.metadata()?.len() == 0;
        syncer.sync_commits(commit_count)?;
        if is_new {
            syncer.commit_marker.sync_all()?;
            for created_directory in directory.get_sled_path().ancestors().take(3) {
                File::open(created_directory)?.sync_all()?;
            }
        }
        Ok(syncer)
    }

    /// Syncs the log and blobs and updates the commit marker. On Linux, sled's `flush` is only
    /// `sync_file_range`, which flushes neither the file length nor the disk cache, and sled never
    /// syncs blobs.
    pub fn sync_commits(&mut self, commit_count: u64) -> Result<(), StoreError> {
        if self.log.metadata()?.nlink() == 0 {
            return Err(StoreError::from_corruption("its database is missing"));
        }
        let blobs = self.directory.get_sled_path().join("blobs");
        let synced_offset = self.synced_blob_offset;
        for DirectoryEntry { name, path } in list_files(&blobs)? {
            if let Some(offset) = name.parse().ok().filter(|&offset| offset > synced_offset) {
                ignore_not_found(File::open(path).and_then(|blob| blob.sync_data()))?;
                self.synced_blob_offset = self.synced_blob_offset.max(offset);
            }
        }
        if self.synced_blob_offset > synced_offset {
            File::open(blobs)?.sync_all()?;
        }
        self.log.sync_data()?;
        // A single-sector overwrite. It needs no sync, since a marker that lags cannot cause a
        // false corruption report.
        let line = format!("{commit_count:020}\n");
        Ok(self.commit_marker.write_all_at(line.as_bytes(), 0)?)
    }
}
