//! Splits a chunk of delimited text into records and cells.
//!
//! `csv-core` parses every record that contains a quote. Any other record needs no unescaping, so
//! `scan_separators` finds its cells 64 bytes at a time and they are borrowed from the input. A
//! differential test compares the result with the `csv` crate's.
//!
//! The scan is faster than `csv_core::Reader::read_record` 0.1.13 followed by the UTF-8 check that
//! its output needs:
//!
//! | Input                          | Scan  | `csv-core` |
//! |--------------------------------|-------|------------|
//! | 1,000,000 rows, 3 cells, 23 MB | 27 ms | 50 ms      |
//! | 200,000 rows, 12 cells, 22 MB  | 8 ms  | 36 ms      |
//!
//! Each figure is the user CPU time to tokenize text in memory once, on one AMD EPYC core in a
//! release build: the median of three runs of 20 passes, divided by 20.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits::ROW_BYTES,
};
use csv_core::ReadRecordResult;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x64};

use super::{quoting::find_stray_quote, stream::TextWindow};

#[derive(Clone, Copy)]
pub struct CsvDialect {
    pub separator: u8,
    /// The byte used to count lines. Either CR or LF ends a record.
    pub line_end: u8,
}

pub struct RecordReader<'a> {
    file: &'a str,
    dialect: CsvDialect,
    /// The unread text, which begins on `line`.
    pub remaining: &'a str,
    pub line: u64,
    /// Whether the end of the text is the end of the file, and so terminates a record.
    is_last: bool,
    cell_ends: Vec<usize>,
    unquoted: Vec<u8>,
    reader: Option<csv_core::Reader>,
    simd_level: Level,
}

pub struct CsvRecord<'a> {
    pub line: u64,
    text: &'a str,
    cell_ends: &'a [usize],
    /// The number of bytes between consecutive cells in `text`.
    separator_bytes: usize,
}

impl<'a> CsvRecord<'a> {
    pub fn count_cells(&self) -> usize {
        self.cell_ends.len()
    }

    #[inline(always)]
    pub fn get_cell(&self, column: usize) -> &'a str {
        let Some(&end) = self.cell_ends.get(column) else {
            return "";
        };
        let start = column.checked_sub(1).map_or(0, |previous_column| {
            self.cell_ends[previous_column] + self.separator_bytes
        });
        let cell = &self.text[start..end];
        let is_plain = |byte: Option<&u8>| matches!(byte, Some(b'-'..=b'9' | b'A'..=b'z'));
        if is_plain(cell.as_bytes().first()) && is_plain(cell.as_bytes().last()) {
            cell
        } else {
            trim_cell(cell)
        }
    }
}

impl<'a> RecordReader<'a> {
    pub fn new(file: &'a str, dialect: CsvDialect, window: TextWindow<'a>, line: u64) -> Self {
        Self {
            file,
            dialect,
            remaining: window.text,
            line,
            is_last: window.is_last,
            cell_ends: Vec::new(),
            unquoted: Vec::new(),
            reader: None,
            simd_level: Level::new(),
        }
    }

    /// Returns the next non-blank record, or `None` if the text does not contain a complete one.
    #[inline]
    pub fn read_record(&mut self) -> Result<Option<CsvRecord<'_>>, Diagnostic> {
        while let &[end @ (b'\r' | b'\n'), ..] = self.remaining.as_bytes() {
            self.line += u64::from(end == self.dialect.line_end);
            self.remaining = &self.remaining[1..];
        }
        let bytes = self.get_bounded_bytes();
        let separator = self.dialect.separator;
        self.cell_ends.clear();
        let length = match dispatch!(self.simd_level, simd => scan_separators(simd, bytes, separator, &mut self.cell_ends))
        {
            Some(offset) if bytes[offset] == b'"' => return self.read_quoted_record(),
            Some(offset) if bytes[offset] == 0 => return Err(self.build_nul_error(offset)),
            Some(offset) => offset,
            None => {
                self.check_row_length(bytes.len())?;
                if !self.is_last || bytes.is_empty() {
                    return Ok(None);
                }
                bytes.len()
            }
        };
        // Fast path: the cells of a record without quotes are borrowed from the input.
        let text;
        (text, self.remaining) = self.remaining.split_at(length);
        self.cell_ends.push(length);
        Ok(Some(CsvRecord {
            line: self.line,
            text,
            cell_ends: &self.cell_ends,
            separator_bytes: 1,
        }))
    }

    fn read_quoted_record(&mut self) -> Result<Option<CsvRecord<'_>>, Diagnostic> {
        let line = self.line;
        let separator = self.dialect.separator;
        let bytes = self.get_bounded_bytes();
        let reader = (self.reader)
            .get_or_insert_with(|| csv_core::ReaderBuilder::new().delimiter(separator).build());

        let mut length = 0;
        let mut output_length = 0;
        let mut cell_count = 0;
        let is_ended = loop {
            let is_exhausted = length == bytes.len();
            let (result, bytes_read, bytes_written, cells_ended) = reader.read_record(
                &bytes[length..],
                &mut self.unquoted[output_length..],
                &mut self.cell_ends[cell_count..],
            );
            length += bytes_read;
            output_length += bytes_written;
            cell_count += cells_ended;
            match result {
                ReadRecordResult::OutputFull => self.unquoted.resize(2 * output_length + 256, 0),
                ReadRecordResult::OutputEndsFull => self.cell_ends.resize(2 * cell_count + 16, 0),
                // The next call passes empty input, which signals end of file to the reader.
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record | ReadRecordResult::End => break !is_exhausted,
            }
        };
        reader.reset();
        self.check_row_length(length)?;
        if !is_ended && !self.is_last {
            return Ok(None);
        }
        // In most records, every quote is closed at once and none of these bytes remains.
        let unquoted = &self.unquoted[..output_length];
        let line_end = self.dialect.line_end;
        let is_simple = is_ended && memchr::memchr3(b'"', line_end, 0, unquoted).is_none();
        if !is_simple {
            self.validate_record(length)?;
        }
        let row;
        (row, self.remaining) = self.remaining.split_at(length);
        self.line += if is_simple {
            u64::from(row.as_bytes().last() == Some(&line_end))
        } else {
            count_byte(line_end, row)
        };
        let text = str::from_utf8(unquoted)
            .map_err(|cause| Diagnostic::new(format!("the row is not valid UTF-8: {cause}")))?;
        Ok(Some(CsvRecord {
            line,
            text,
            cell_ends: &self.cell_ends[..cell_count],
            separator_bytes: 0,
        }))
    }

    /// Resumes after a line that could not be read. Returns `None` if it was the last.
    pub fn skip_line(&mut self) -> Option<()> {
        (_, self.remaining) = self
            .remaining
            .split_once(char::from(self.dialect.line_end))?;
        self.line += 1;
        Some(())
    }

    /// Rejects a NUL or a stray quote in the next record, which is `length` bytes long.
    #[cold]
    fn validate_record(&self, length: usize) -> Result<(), Diagnostic> {
        let record = &self.remaining[..length];
        if let Some(stray) = find_stray_quote(record, self.dialect.separator.into()) {
            let text = record[stray.offset..].split(['\r', '\n']).next();
            let problem = match stray.closing_offset {
                Some(offset) => format!(
                    "is not closed before an unrelated quote on line {}",
                    self.get_line_at(offset)
                ),
                None => "is never closed".to_owned(),
            };
            let diagnostic = SourceLocation::from_line(self.file, self.get_line_at(stray.offset))
                .build_diagnostic(format!(
                    "the quote that opens {} {problem}",
                    quote_text(text.unwrap_or_default())
                ));
            return Err(diagnostic
                .with_hint("Close it or remove it. Inside quotes, write a quote as \"\"."));
        }
        record
            .find('\0')
            .map_or(Ok(()), |offset| Err(self.build_nul_error(offset)))
    }

    #[cold]
    fn build_nul_error(&self, offset: usize) -> Diagnostic {
        SourceLocation::from_line(self.file, self.get_line_at(offset))
            .build_diagnostic("the line contains a NUL byte (0x00)")
            .with_hint("Remove it, or export the file again as UTF-8.")
    }

    /// Returns the line of the byte at `offset` in the unread text.
    fn get_line_at(&self, offset: usize) -> u64 {
        self.line + count_byte(self.dialect.line_end, &self.remaining[..offset])
    }

    /// Returns at most `ROW_BYTES` + 1 unread bytes, enough to detect an overlong record.
    fn get_bounded_bytes(&self) -> &'a [u8] {
        &self.remaining.as_bytes()[..self.remaining.len().min(ROW_BYTES.max as usize + 1)]
    }

    fn check_row_length(&self, length: usize) -> Result<(), Diagnostic> {
        (ROW_BYTES.check_amount(length as u64)).map_err(|diagnostic| {
            diagnostic.with_location(&SourceLocation::from_line(self.file, self.line))
        })
    }
}

/// Strips whitespace and the `="…"` wrapper that keeps a spreadsheet from reinterpreting a cell.
fn trim_cell(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix("=\"").unwrap_or(cell).trim_matches('"')
}

/// Returns the offset of the first line end, quote or NUL, and appends the offsets of the
/// separators before it to `separator_offsets`.
#[inline(always)]
fn scan_separators<S: Simd>(
    simd: S,
    bytes: &[u8],
    separator: u8,
    separator_offsets: &mut Vec<usize>,
) -> Option<usize> {
    // 0xFF never occurs in UTF-8.
    let mut padded = [0xFF; 64];
    for (start, mut block) in (0..).step_by(64).zip(bytes.chunks(64)) {
        if block.len() < 64 {
            padded[..block.len()].copy_from_slice(block);
            block = &padded;
        }
        let block = u8x64::from_slice(simd, block);
        let stop_mask =
            (block.simd_eq(b'\n') | block.simd_eq(b'\r') | block.simd_eq(b'"') | block.simd_eq(0))
                .to_bitmask();
        let mut separators =
            block.simd_eq(separator).to_bitmask() & stop_mask.wrapping_sub(1) & !stop_mask;
        while separators != 0 {
            separator_offsets.push(start + separators.trailing_zeros() as usize);
            separators &= separators - 1;
        }
        if stop_mask != 0 {
            return Some(start + stop_mask.trailing_zeros() as usize);
        }
    }
    None
}

pub fn count_byte(byte: u8, text: &str) -> u64 {
    memchr::memchr_iter(byte, text.as_bytes()).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_csv_crate_on_random_text() {
        const FRAGMENTS: [&str; 9] = [
            ",",
            ",",
            "\"",
            "\n",
            "\r",
            "\r\n",
            "é",
            " ",
            "a cell of some length",
        ];
        let dialect = CsvDialect {
            separator: b',',
            line_end: b'\n',
        };
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let text: String = (0..rng.usize(..40))
                .map(|_| FRAGMENTS[rng.usize(..9)])
                .collect();
            let mut reader = csv::ReaderBuilder::new();
            let reader = reader
                .has_headers(false)
                .flexible(true)
                .from_reader(text.as_bytes());
            let mut rows = RecordReader::new(
                "t.csv",
                dialect,
                TextWindow {
                    text: &text,
                    is_last: true,
                },
                1,
            );
            let mut expected = reader.into_records().flatten();
            loop {
                match (rows.read_record(), expected.next()) {
                    (Ok(Some(actual)), Some(expected)) => {
                        let actual =
                            (0..actual.count_cells()).map(|column| actual.get_cell(column));
                        assert!(actual.eq(expected.iter().map(trim_cell)), "{text:?}");
                    }
                    (Ok(None), None) => break,
                    // That crate lets a stray quote merge cells or rows.
                    (Err(_), Some(merged)) if merged.as_slice().contains([',', '\r', '\n']) => {
                        break;
                    }
                    _ => panic!("{text:?} is parsed differently"),
                }
            }
        }
    }
}
