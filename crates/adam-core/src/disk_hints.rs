//! Recovery hints for disk errors.

use crate::{diagnostic::Diagnostic, error::Error};

struct DiskHint {
    /// Message substrings from the OS and from Rust. polars and sled expose only the message.
    patterns: &'static [&'static str],
    hint: &'static str,
}

const DISK_HINTS: [DiskHint; 3] = [
    DiskHint {
        patterns: &[
            "no space left on device",
            "no storage space",
            "quota exceeded",
        ],
        hint: "The disk is full; previously stored data is intact. Free disk space, \
               for example with `adam prune`, and retry.",
    },
    DiskHint {
        patterns: &["file too large"],
        hint: "Previously stored data is intact. Raise the file size limit (`ulimit \
               -f`) and retry.",
    },
    DiskHint {
        patterns: &["read-only file", "permission denied"],
        hint: "Even read-only commands need write access to the workspace. Make it \
               writable, or set ADAM_HOME to a writable copy.",
    },
];

/// Adds a recovery hint to `error` if it has none and its message matches a disk error.
pub fn add_disk_hint(error: Error) -> Error {
    let Error::Failed(diagnostic @ Diagnostic { hint: None, .. }) = error else {
        return error;
    };
    let message = diagnostic.message.to_lowercase();
    let hint = DISK_HINTS.iter().find(|entry| {
        entry
            .patterns
            .iter()
            .any(|pattern| message.contains(pattern))
    });
    Error::Failed(Diagnostic {
        hint: hint.map(|entry| entry.hint.to_owned()),
        ..diagnostic
    })
}
