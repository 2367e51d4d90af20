//! Contiguous storage for one column of a long table, in the type that its file declares.

use std::{borrow::Cow, hash::BuildHasher};

use adam_core::{diagnostic::Diagnostic, time::format_iso};
use foldhash::fast::FixedState;
use jiff::{SignedDuration, civil::DateTime};
use rayon::prelude::*;

#[derive(Clone)]
pub enum TypedColumn {
    Text(DictionaryColumn),
    /// Finite values, with NaN for a missing value.
    Numbers(Vec<f64>),
    /// Seconds since the Unix epoch, with NaN for a missing value.
    Timestamps(Vec<f64>),
}

/// A dictionary-encoded text column: each row holds the code of an entry, so a repeated value is
/// parsed once. Entries are in order of first occurrence and may contain duplicates.
#[derive(Clone, Default)]
pub struct DictionaryColumn {
    /// The concatenated entries. `TABLE_BYTES` keeps their offsets within 32 bits.
    text: String,
    end_offsets: Vec<u32>,
    codes: Vec<u32>,
    /// A direct-mapped cache of recent entries, indexed by text hash.
    entry_cache: Vec<CachedEntry>,
}

/// An entry's code, and its byte range in the dictionary's text.
#[derive(Clone, Copy)]
struct CachedEntry {
    code: u32,
    start: u32,
    end: u32,
}

pub struct RowError {
    pub row: usize,
    pub diagnostic: Diagnostic,
}

/// One number per row, optionally dictionary-encoded.
pub struct NumericValues<'a> {
    pub entries: Cow<'a, [f64]>,
    /// The entry index of each row. If `None`, `entries` is indexed by row.
    pub codes: Option<&'a [u32]>,
}

impl TypedColumn {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(texts) => texts.codes.len(),
            Self::Numbers(values) | Self::Timestamps(values) => values.len(),
        }
    }

    /// Returns the cell as it would appear in a CSV export.
    pub fn format_cell(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Text(texts) => texts.get_entry(texts.codes[row] as usize).into(),
            Self::Numbers(values) | Self::Timestamps(values) if values[row].is_nan() => "".into(),
            Self::Numbers(values) => values[row].to_string().into(),
            Self::Timestamps(seconds) => format_iso(convert_to_datetime(seconds[row])).into(),
        }
    }
}

impl DictionaryColumn {
    /// A heuristic, small enough for the slots to stay in the CPU cache.
    const CACHE_SLOTS: usize = 1 << 12;
    /// The fewest entries given to a thread; a heuristic that amortizes the scheduling overhead.
    const MIN_TASK_ENTRIES: usize = 4096;

    #[inline(always)]
    pub fn push(&mut self, cell: &str) {
        let slot = FixedState::default().hash_one(cell) as usize % Self::CACHE_SLOTS;
        let code = match self.entry_cache.get(slot) {
            Some(&CachedEntry { code, start, end })
                if self.text.as_bytes().get(start as usize..end as usize)
                    == Some(cell.as_bytes()) =>
            {
                code
            }
            _ => self.add_entry(cell, slot),
        };
        self.codes.push(code);
    }

    fn add_entry(&mut self, cell: &str, slot: usize) -> u32 {
        let code = self.end_offsets.len() as u32;
        let start = self.text.len() as u32;
        self.text.push_str(cell);
        self.end_offsets.push(self.text.len() as u32);
        // The first entry initializes every cache slot.
        let entry = CachedEntry {
            code,
            start,
            end: self.text.len() as u32,
        };
        self.entry_cache.resize(Self::CACHE_SLOTS, entry);
        self.entry_cache[slot] = entry;
        code
    }

    pub fn append_column(&mut self, other: &Self) {
        let byte_offset = self.text.len() as u32;
        let code_offset = self.end_offsets.len() as u32;
        self.text.push_str(&other.text);
        self.end_offsets
            .extend(other.end_offsets.iter().map(|end| byte_offset + end));
        self.codes
            .extend(other.codes.iter().map(|code| code_offset + code));
    }

    pub fn get_codes(&self) -> &[u32] {
        &self.codes
    }

    #[inline]
    pub fn get_entry(&self, code: usize) -> &str {
        let start = code
            .checked_sub(1)
            .map_or(0, |previous_code| self.end_offsets[previous_code]);
        &self.text[start as usize..self.end_offsets[code] as usize]
    }

    pub fn iter_entries(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.end_offsets.len()).map(|code| self.get_entry(code))
    }

    /// Parses the entries in parallel. An invalid entry becomes NaN, unless it occurs in a row for
    /// which `is_data_row` is true; then the first such row and its diagnostic are returned.
    pub fn parse_entries(
        &self,
        parse_entry: impl Fn(&str) -> Result<f64, Diagnostic> + Sync,
        is_data_row: impl Fn(usize) -> bool,
    ) -> Result<NumericValues<'_>, RowError> {
        let codes = (0..self.end_offsets.len())
            .into_par_iter()
            .with_min_len(Self::MIN_TASK_ENTRIES);
        let (entries, is_invalid): (Vec<f64>, Vec<bool>) = codes
            .map(|code| {
                parse_entry(self.get_entry(code)).map_or((f64::NAN, true), |value| (value, false))
            })
            .unzip();
        if is_invalid.contains(&true) {
            for (row, &code) in self.codes.iter().enumerate() {
                if is_invalid[code as usize] && is_data_row(row) {
                    parse_entry(self.get_entry(code as usize))
                        .map_err(|diagnostic| RowError { row, diagnostic })?;
                }
            }
        }
        Ok(NumericValues {
            entries: entries.into(),
            codes: Some(&self.codes),
        })
    }
}

impl NumericValues<'_> {
    #[inline]
    pub fn get_value(&self, row: usize) -> f64 {
        self.entries[self.codes.map_or(row, |codes| codes[row] as usize)]
    }
}

/// Converts Unix `seconds` to a datetime, rounded to the microsecond, which is the precision of an
/// `f64` timestamp.
pub fn convert_to_datetime(seconds: f64) -> DateTime {
    let since_epoch = SignedDuration::from_micros((1e6 * seconds).round() as i64);
    DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(since_epoch)
}
