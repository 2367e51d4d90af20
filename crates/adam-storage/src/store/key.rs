//! Typed keys, and the scans and changes built from them. A record's type follows from its key.

use std::{borrow::Cow, fmt::Display, marker::PhantomData};

use adam_core::error::Error;
use serde::Serialize;

use super::wire::{RawChange, ScanRequest};

/// The key of one record, which is a `T` encoded as JSON.
#[derive(Debug)]
pub struct RecordKey<T> {
    text: Cow<'static, str>,
    record_type: PhantomData<fn() -> T>,
}

impl<T> RecordKey<T> {
    pub const fn new(text: &'static str) -> Self {
        Self {
            text: Cow::Borrowed(text),
            record_type: PhantomData,
        }
    }

    pub fn from_string(text: String) -> Self {
        Self {
            text: Cow::Owned(text),
            record_type: PhantomData,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns a prefix that matches this key, for watching it.
    pub fn to_prefix(&self) -> KeyPrefix<T> {
        KeyPrefix {
            text: self.text.clone(),
            ..KeyPrefix::new("")
        }
    }
}

/// The common prefix of a set of keys whose records are all of type `T`.
#[derive(Debug)]
pub struct KeyPrefix<T> {
    text: Cow<'static, str>,
    key_filter: fn(&str) -> bool,
    record_type: PhantomData<fn() -> T>,
}

impl<T> KeyPrefix<T> {
    pub const fn new(text: &'static str) -> Self {
        Self::new_filtered(text, |_| true)
    }

    /// Creates a prefix that is shared with records of another type. Scans skip the keys for which
    /// `key_filter` returns `false`.
    pub const fn new_filtered(text: &'static str, key_filter: fn(&str) -> bool) -> Self {
        Self {
            text: Cow::Borrowed(text),
            key_filter,
            record_type: PhantomData,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the longer prefix that ends in `suffix`.
    pub fn build_prefix(&self, suffix: impl Display) -> Self {
        Self {
            text: Cow::Owned(format!("{}{suffix}", self.text)),
            key_filter: self.key_filter,
            record_type: PhantomData,
        }
    }

    pub fn build_key(&self, suffix: impl Display) -> RecordKey<T> {
        RecordKey::from_string(format!("{}{suffix}", self.text))
    }

    /// Returns a key that sorts by `number`, which is padded to the 20 digits of `u64::MAX`.
    pub fn build_numbered_key(&self, number: u64) -> RecordKey<T> {
        self.build_key(format_args!("{number:020}"))
    }

    /// Returns the number in a key that [`Self::build_numbered_key`] built.
    pub fn parse_key_number(&self, key: &RecordKey<T>) -> Option<u64> {
        key.as_str().strip_prefix(self.as_str())?.parse().ok()
    }

    /// Returns a scan of the first `limit` records, in key order.
    pub fn scan_ascending(&self, limit: usize) -> Scan<T> {
        Scan {
            request: ScanRequest {
                prefix: self.text.to_string(),
                is_descending: false,
                cursor: None,
                limit,
            },
            key_filter: self.key_filter,
            record_type: PhantomData,
        }
    }

    /// Returns a scan of the last `limit` records, in reverse key order.
    pub fn scan_descending(&self, limit: usize) -> Scan<T> {
        let mut scan = self.scan_ascending(limit);
        scan.request.is_descending = true;
        scan
    }

    /// Returns a scan of all records, in key order.
    pub fn scan_all(&self) -> Scan<T> {
        self.scan_ascending(usize::MAX)
    }

    /// Returns a scan, in reverse key order, of the last `limit` records with a numbered key below
    /// `before`.
    pub fn scan_page(&self, before: Option<u64>, limit: usize) -> Scan<T> {
        let cursor = before.map(|number| self.build_numbered_key(number));
        self.scan_descending(limit).with_cursor(cursor.as_ref())
    }
}

/// A range of the records under a [`KeyPrefix`].
#[derive(Debug)]
#[must_use]
pub struct Scan<T> {
    pub(super) request: ScanRequest,
    pub(super) key_filter: fn(&str) -> bool,
    record_type: PhantomData<fn() -> T>,
}

impl<T> Scan<T> {
    /// Excludes `cursor` and all keys before it in scan order.
    pub fn with_cursor(mut self, cursor: Option<&RecordKey<T>>) -> Self {
        self.request.cursor = cursor.map(|key| key.as_str().to_owned());
        self
    }
}

/// A record as it is stored, before decoding.
#[derive(Debug)]
pub struct EncodedRecord<T> {
    pub key: RecordKey<T>,
    pub text: String,
}

/// One part of an atomic commit.
#[derive(Clone, Debug)]
pub struct StoreChange(pub(super) RawChange);

impl StoreChange {
    /// Creates a precondition that `key` still holds `record`, or is still absent if `record` is
    /// `None`. Nothing in the commit is written unless it holds.
    pub fn require_value<T: Serialize>(
        key: &RecordKey<T>,
        record: Option<&T>,
    ) -> Result<Self, Error> {
        let text = record.map(encode_record).transpose()?;
        Ok(Self(RawChange::Require(key.as_str().to_owned(), text)))
    }

    pub fn put_record<T: Serialize>(key: &RecordKey<T>, record: &T) -> Result<Self, Error> {
        Ok(Self::put_text(key, encode_record(record)?))
    }

    /// Stores a record that is already encoded, byte for byte.
    pub fn put_text<T>(key: &RecordKey<T>, text: String) -> Self {
        Self(RawChange::Put(key.as_str().to_owned(), text))
    }

    pub fn remove_record<T>(key: &RecordKey<T>) -> Self {
        Self(RawChange::Remove(key.as_str().to_owned()))
    }
}

fn encode_record(record: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(record)
        .map_err(|cause| Error::from_cause("a record could not be written", cause))
}
