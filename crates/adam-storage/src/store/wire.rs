//! The daemon's socket protocol, in JSON lines: a handshake, one request, and its response.

use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Incremented on every incompatible change between daemon and client.
pub const PROTOCOL_VERSION: u32 = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: u32,
    pub program: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum StoreRequest {
    /// Answered with each key's value, if it has one.
    Get(Vec<String>),
    /// Answered with keys and their values.
    Scan(ScanRequest),
    /// Answered with [`WatchResult`] after a later commit or the watch timeout.
    Watch { prefix: String, after: Option<u64> },
    /// Answered with whether the preconditions held. Repeating an ID changes nothing.
    Commit { id: String, changes: Vec<RawChange> },
    /// Answered with one response per record of a consistent snapshot, and then an empty one.
    Dump,
    /// The daemon exits without responding.
    Stop,
}

/// The records whose keys begin with a prefix, in the order of their keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanRequest {
    pub prefix: String,
    #[serde(rename = "last_first")]
    pub is_descending: bool,
    /// Excludes this key and all keys before it in scan order.
    #[serde(rename = "past")]
    pub cursor: Option<String>,
    pub limit: usize,
}

/// One part of an atomic commit, with its record encoded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RawChange {
    /// Nothing is written unless the key has this value, or has none.
    Require(String, Option<String>),
    Put(String, String),
    Remove(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WatchResult {
    /// The latest commit, from which the next watch resumes.
    pub sequence: u64,
    /// The keys that were written, or `None` if the log no longer covers the range and the client
    /// must reread everything.
    pub keys: Option<Vec<String>>,
}

pub type StoreResponse<T> = Result<T, super::StoreError>;

pub fn send_message(mut writer: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    writer.write_all(&line)
}

pub fn receive_message<T: DeserializeOwned>(reader: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line)?)
}
