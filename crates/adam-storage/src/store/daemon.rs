//! The daemon that owns a workspace's database. Clients spawn it on demand, and it exits when idle.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{self, BufReader, BufWriter, Write},
    ops::ControlFlow,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    process, thread,
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;

use super::{
    StoreError,
    database::StoreDatabase,
    directory::StoreDirectory,
    resolve_socket_path,
    wire::{self, Handshake, PROTOCOL_VERSION, StoreRequest, StoreResponse},
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Short enough that a disconnected client's watch does not keep the daemon alive for long.
pub(super) const WATCH_TIMEOUT: Duration = Duration::from_secs(25);
/// The time for which a client that has stopped reading a dump may block other clients.
const DUMP_WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Maximum wait for a killed daemon to release sled's lock; a heuristic.
const DATABASE_LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// A file that the daemon owns, with its device and inode to detect removal or replacement.
struct OwnedFile {
    path: PathBuf,
    identity: Option<FileIdentity>,
}

#[derive(PartialEq)]
struct FileIdentity {
    device: u64,
    inode: u64,
}

impl OwnedFile {
    fn new(path: PathBuf) -> Self {
        let identity = path.metadata().ok().map(|metadata| FileIdentity {
            device: metadata.dev(),
            inode: metadata.ino(),
        });
        Self { path, identity }
    }

    fn is_unchanged(&self) -> bool {
        Self::new(self.path.clone()).identity == self.identity
    }
}

struct StoreDaemon {
    database: StoreDatabase,
    lock: OwnedFile,
    socket: OwnedFile,
}

/// Serves the store in `directory` until it is idle or the directory is removed. Returns
/// immediately if another daemon holds the lock. The error is JSON, for the client that spawned it.
pub fn serve_store(directory: &Path) -> Result<(), String> {
    // Start a new session, so that Ctrl+C or closing the terminal ends only the client.
    rustix::process::setsid().ok();
    // sled's panics become errors; printing them would corrupt the JSON on standard error.
    std::panic::set_hook(Box::new(|_| {}));
    run_daemon(&StoreDirectory(directory.to_owned()))
        .map_err(|store_error| serde_json::json!(store_error).to_string())
}

fn run_daemon(directory: &StoreDirectory) -> Result<(), StoreError> {
    directory.read_format_version()?;
    let mut lock = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(directory.get_daemon_lock_path())?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        locked => locked.map_err(io::Error::from)?,
    }
    let lock_file = OwnedFile::new(directory.get_daemon_lock_path());
    directory.release_reserved_space();
    lock.set_len(0)?;
    lock.write_all(format!("{}\n", process::id()).as_bytes())?;
    let database = open_database_with_retry(directory)?;
    directory.reserve_disk_space();
    let socket = resolve_socket_path(&directory.0)?;
    fs::remove_file(&socket).ok();
    let listener = UnixListener::bind(&socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    let daemon = StoreDaemon {
        database,
        lock: lock_file,
        socket: OwnedFile::new(socket),
    };
    daemon.accept_connections(&listener);
    Ok(())
}

/// Opens the database, retrying because sled's lock can briefly outlive a killed daemon's lock.
fn open_database_with_retry(directory: &StoreDirectory) -> Result<StoreDatabase, StoreError> {
    let deadline = Instant::now() + DATABASE_LOCK_TIMEOUT;
    loop {
        match StoreDatabase::open_directory(directory) {
            Err(StoreError::Unavailable(reason))
                if reason.contains("could not acquire lock") && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(10));
            }
            opened => return opened,
        }
    }
}

impl StoreDaemon {
    fn accept_connections(&self, listener: &UnixListener) {
        let poll_timeout = Timespec {
            tv_sec: 1,
            tv_nsec: 0,
        };
        let mut last_busy = Instant::now();
        thread::scope(|scope| {
            while self.lock.is_unchanged()
                && self.socket.is_unchanged()
                && last_busy.elapsed() < IDLE_TIMEOUT
            {
                if poll(
                    &mut [PollFd::new(listener, PollFlags::IN)],
                    Some(&poll_timeout),
                )
                .is_ok_and(|ready| ready > 0)
                {
                    let Ok((stream, _)) = listener.accept() else {
                        break;
                    };
                    scope.spawn(move || {
                        // Ignore clients that disconnect mid-request.
                        if self
                            .handle_connection(&stream)
                            .is_ok_and(|control_flow| control_flow.is_break())
                        {
                            self.exit_process();
                        }
                    });
                    last_busy = Instant::now();
                }
            }
            self.exit_process();
        });
    }

    /// Exits without cleanup: acknowledged commits are durable, and clients retry the rest. sled is
    /// not dropped, since it deletes files by path, and those may now belong to another store.
    fn exit_process(&self) -> ! {
        if self.socket.is_unchanged() {
            fs::remove_file(&self.socket.path).ok();
        }
        process::exit(0)
    }

    fn handle_connection(&self, stream: &UnixStream) -> io::Result<ControlFlow<()>> {
        let handshake = Handshake {
            protocol: PROTOCOL_VERSION,
            program: env!("CARGO_PKG_VERSION").to_owned(),
        };
        wire::send_message(stream, &handshake)?;
        let database = &self.database;
        Ok(match wire::receive_message(&mut BufReader::new(stream))? {
            StoreRequest::Get(keys) => send_response(stream, &database.get_records(&keys)),
            StoreRequest::Scan(scan) => send_response(stream, &database.scan_records(&scan)),
            StoreRequest::Watch { prefix, after } => send_response(
                stream,
                &database.wait_for_changes(&prefix, after, WATCH_TIMEOUT),
            ),
            StoreRequest::Commit { id, changes } => {
                send_response(stream, &database.commit_changes(&id, &changes))
            }
            StoreRequest::Dump => {
                stream.set_write_timeout(Some(DUMP_WRITE_TIMEOUT))?;
                let mut writer = BufWriter::new(stream);
                let mut is_connected = true;
                let dump_result = database.dump_records(|record| {
                    is_connected = is_connected
                        && wire::send_message(&mut writer, &StoreResponse::Ok(record)).is_ok();
                });
                match is_connected {
                    true => send_response(writer, &dump_result),
                    false => ControlFlow::Continue(()),
                }
            }
            StoreRequest::Stop => ControlFlow::Break(()),
        })
    }
}

/// Sends `response`, and breaks on any store error, because sled fails permanently after one failed
/// write, even once disk space is available.
fn send_response(
    mut writer: impl Write,
    response: &StoreResponse<impl Serialize>,
) -> ControlFlow<()> {
    wire::send_message(&mut writer, response)
        .and_then(|()| writer.flush())
        .ok();
    match response {
        Ok(_) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }
}
