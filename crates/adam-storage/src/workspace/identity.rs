//! File identity comparison.

use std::{os::unix::fs::MetadataExt, path::Path};

/// Compares device and inode, so links, `..` and case-insensitive file systems are handled.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    match (first.metadata(), second.metadata()) {
        (Ok(first), Ok(second)) => first.dev() == second.dev() && first.ino() == second.ino(),
        _ => false,
    }
}
