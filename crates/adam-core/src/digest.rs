//! Cryptographic hashes, for data that must resist tampering.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn compute_sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns the SHA-256 of the compact JSON of `value`, in hexadecimal.
pub fn hash_json(value: &Value) -> String {
    compute_sha256(value.to_string())
}

/// Returns the first 8 characters of a hash or ID, for display and typing.
pub fn abbreviate_hash(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}
