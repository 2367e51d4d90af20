//! Store errors.

use std::io;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum StoreError {
    /// The stored data is corrupt; retrying will not help.
    #[error("the store is corrupt: {0}")]
    #[serde(rename = "Damaged")]
    Corrupted(String),
    #[error("the store is in format {0}, which a newer Adam wrote; upgrade Adam to open it")]
    #[serde(rename = "Newer")]
    NewerFormat(u64),
    #[error("the store cannot be used: {0}")]
    Unavailable(String),
}

impl StoreError {
    pub(super) fn from_corruption(reason: impl ToString) -> Self {
        Self::Corrupted(reason.to_string())
    }
}

impl From<io::Error> for StoreError {
    fn from(cause: io::Error) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        use io::ErrorKind::*;
        match error {
            sled::Error::Io(cause) => match cause.kind() {
                NotFound => Self::from_corruption("one of its files is missing"),
                UnexpectedEof => Self::from_corruption("one of its files is truncated"),
                InvalidData => Self::from_corruption(cause),
                Other => cause.into(),
                // sled passes errors between threads as an error kind and `Debug` text.
                kind => io::Error::from(kind).into(),
            },
            sled::Error::Corruption { .. } => Self::from_corruption("part of it cannot be read"),
            other => Self::from_corruption(other),
        }
    }
}
