//! Parallel reader for text delimited by commas, semicolons, tabs or vertical bars.

use std::{collections::HashMap, ops::Range};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::{ROW_BYTES, TABLE_CELLS},
};
use rayon::prelude::*;

use super::{
    grid::Grid,
    record_reader::{CsvDialect, CsvRecord, RecordReader, count_byte},
    stream::{TextStream, TextWindow},
};

/// Bytes of text read at a time. It must hold the longest allowed row.
const WINDOW_BYTES: usize = 2 * ROW_BYTES.max as usize;
/// The smallest chunk given to a thread; a heuristic that amortizes the scheduling overhead.
const MIN_CHUNK_BYTES: usize = 50_000;
/// Bytes examined to detect the dialect; a heuristic, large enough for the sampled rows.
const DIALECT_SAMPLE_BYTES: usize = 1 << 20;
/// Rows examined to detect the separator; a heuristic, enough to outnumber title rows.
const DIALECT_SAMPLE_ROWS: usize = 200;

/// A destination for parsed records. Chunks are parsed in parallel into separate sinks, which are
/// then appended in order.
pub trait RecordSink: Send + Sized {
    fn add_record(&mut self, record: &CsvRecord) -> Result<(), Diagnostic>;

    fn append_sink(&mut self, other: Self) -> Result<(), Diagnostic>;
}

pub struct DelimitedReader<'a> {
    file: &'a str,
    dialect: CsvDialect,
    text: TextStream<'a>,
}

impl Grid {
    pub fn parse(file: &str, text: &str) -> Result<Self, Diagnostic> {
        (DelimitedReader::new(file, text.into()).and_then(DelimitedReader::read_grid))
            .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(file)))
    }
}

impl RecordSink for Grid {
    fn add_record(&mut self, record: &CsvRecord) -> Result<(), Diagnostic> {
        let cells = (0..record.count_cells()).map(|column| record.get_cell(column).into());
        self.push(record.line, cells.collect())
    }

    fn append_sink(&mut self, mut other: Self) -> Result<(), Diagnostic> {
        self.rows.append(&mut other.rows);
        Ok(())
    }
}

/// Counts cells against `TABLE_CELLS` without storing them.
struct CellCounter(u64);

impl RecordSink for CellCounter {
    fn add_record(&mut self, record: &CsvRecord) -> Result<(), Diagnostic> {
        self.append_sink(Self(record.count_cells() as u64))
    }

    fn append_sink(&mut self, other: Self) -> Result<(), Diagnostic> {
        self.0 += other.0;
        TABLE_CELLS.check_amount(self.0)
    }
}

impl<'a> DelimitedReader<'a> {
    pub fn new(file: &'a str, mut text: TextStream<'a>) -> Result<Self, Diagnostic> {
        let prefix = text.peek_window(DIALECT_SAMPLE_BYTES)?;
        reject_non_text(prefix.text)?;
        let has_cr_line_endings =
            count_byte(b'\r', prefix.text) > 2 * count_byte(b'\n', prefix.text);
        let line_end = if has_cr_line_endings { b'\r' } else { b'\n' };
        let separator = match prefix.text.strip_prefix("sep=").map(str::as_bytes) {
            // Excel's `sep=` directive.
            Some(&[separator @ ..0x80, b'\r' | b'\n', ..]) => {
                text.consume_bytes("sep=,".len());
                separator
            }
            _ => detect_separator(prefix, line_end),
        };
        Ok(Self {
            file,
            dialect: CsvDialect {
                separator,
                line_end,
            },
            text,
        })
    }

    pub fn read_grid(self) -> Result<Grid, Diagnostic> {
        let Self {
            file,
            dialect,
            mut text,
        } = self;
        // A cell takes at least one byte of text but far more memory once parsed, so a text that
        // could exceed `TABLE_CELLS` is counted first.
        if text.read_remaining()?.len() as u64 > TABLE_CELLS.max {
            text.read_and_rewind(|text| read_records(file, dialect, text, &|| CellCounter(0)))?;
        }
        read_records(file, dialect, &mut text, &|| {
            Grid::new(file, dialect.separator)
        })
    }

    /// Returns the first `max_rows` rows without consuming them.
    pub fn peek_rows(&mut self, max_rows: usize) -> Result<Grid, Diagnostic> {
        let mut grid = Grid::new(self.file, self.dialect.separator);
        let mut rows = RecordReader::new(
            self.file,
            self.dialect,
            self.text.peek_window(WINDOW_BYTES)?,
            1,
        );
        while grid.rows.len() < max_rows
            && let Some(record) = rows.read_record()?
        {
            grid.add_record(&record)?;
        }
        Ok(grid)
    }

    pub fn read_into_sink<S: RecordSink>(
        mut self,
        create_sink: &(impl Fn() -> S + Sync),
    ) -> Result<S, Diagnostic> {
        read_records(self.file, self.dialect, &mut self.text, create_sink)
    }
}

/// A byte range of a window that is parsed by one thread.
struct TextChunk {
    range: Range<usize>,
    first_line: u64,
}

struct ParsedChunk<S> {
    sink: S,
    /// The offset in the window of the first byte that was not parsed, which is on `end_line`.
    end_offset: usize,
    end_line: u64,
}

fn read_records<S: RecordSink>(
    file: &str,
    dialect: CsvDialect,
    text: &mut TextStream,
    create_sink: &(impl Fn() -> S + Sync),
) -> Result<S, Diagnostic> {
    let mut merged = create_sink();
    let mut line = 1;
    loop {
        let window = text.peek_window(WINDOW_BYTES)?;
        let parse_chunk =
            |chunk: &TextChunk| chunk.parse_records(file, dialect, window, create_sink());
        let chunks = split_into_chunks(window.text, line, dialect.line_end);
        let results: Vec<_> = chunks.par_iter().map(parse_chunk).collect();
        let mut consumed_bytes = 0;
        for (chunk, result) in chunks.iter().zip(results) {
            // The boundary before this chunk fell inside a quoted cell, so its result is discarded
            // and the rest of the window is parsed serially.
            let is_misaligned = chunk.range.start != consumed_bytes;
            let parsed = if is_misaligned {
                parse_chunk(&TextChunk {
                    range: consumed_bytes..window.text.len(),
                    first_line: line,
                })?
            } else {
                result?
            };
            merged.append_sink(parsed.sink)?;
            consumed_bytes = parsed.end_offset;
            line = parsed.end_line;
            if is_misaligned {
                break;
            }
        }
        if window.is_last {
            return Ok(merged);
        }
        text.consume_bytes(consumed_bytes);
    }
}

impl TextChunk {
    /// Parses the complete records in this chunk of `window` into `sink`.
    fn parse_records<S: RecordSink>(
        &self,
        file: &str,
        dialect: CsvDialect,
        window: TextWindow,
        mut sink: S,
    ) -> Result<ParsedChunk<S>, Diagnostic> {
        let chunk_window = TextWindow {
            text: &window.text[self.range.clone()],
            is_last: window.is_last && self.range.end == window.text.len(),
        };
        let mut reader = RecordReader::new(file, dialect, chunk_window, self.first_line);
        while let Some(record) = reader.read_record()? {
            sink.add_record(&record)?;
        }
        Ok(ParsedChunk {
            sink,
            end_offset: self.range.end - reader.remaining.len(),
            end_line: reader.line,
        })
    }
}

/// Splits `text` at line ends into one chunk per thread.
fn split_into_chunks(text: &str, mut line: u64, line_end: u8) -> Vec<TextChunk> {
    let length = MIN_CHUNK_BYTES.max(text.len() / rayon::current_num_threads());
    let mut chunks = Vec::new();
    let mut start = 0;
    while let Some(rest) = text.as_bytes().get(start + length..)
        && let Some(offset) =
            memchr::memchr(line_end, rest).filter(|offset| rest.len() - offset > MIN_CHUNK_BYTES)
    {
        let end = start + length + offset + 1;
        chunks.push(TextChunk {
            range: start..end,
            first_line: line,
        });
        line += count_byte(line_end, &text[start..end]);
        start = end;
    }
    chunks.push(TextChunk {
        range: start..text.len(),
        first_line: line,
    });
    chunks
}

fn reject_non_text(text: &str) -> Result<(), Diagnostic> {
    /// Leading characters examined; a heuristic that covers a binary format's header.
    const SAMPLE_CHARS: usize = 200;
    /// Control characters that text with a NUL may contain; a heuristic.
    const MAX_CONTROL_CHARS: usize = 3;
    let prefix: String = text.trim_start().chars().take(SAMPLE_CHARS).collect();
    // An isolated NUL is reported with its line when the row is read.
    let is_control = |c: char| c.is_control() && !c.is_whitespace();
    let is_binary = prefix.contains('\0')
        && prefix.trim_end_matches('\0').matches(is_control).count() > MAX_CONTROL_CHARS
        || prefix.starts_with('\0');
    let description = match () {
        () if prefix.is_empty() => "empty",
        () if prefix.starts_with("%PDF") || is_binary => "not text, a workbook or Parquet",
        () => return Ok(()),
    };
    Err(Diagnostic::new(format!("the file is {description}"))
        .with_hint("Save the table as CSV or as .xlsx."))
}

/// Returns the separator that gives the most rows the same cell count. A comma loses a tie, since
/// it may be a decimal mark.
fn detect_separator(prefix: TextWindow, line_end: u8) -> u8 {
    let count_consistent_rows = |&separator: &u8| {
        let mut rows = RecordReader::new(
            "",
            CsvDialect {
                separator,
                line_end,
            },
            prefix,
            1,
        );
        // A malformed row is reported later, once the separator is known.
        let widths = std::iter::from_fn(|| match rows.read_record() {
            Ok(record) => Some(record?.count_cells()),
            Err(_) => rows.skip_line().map(|()| 0),
        });
        let mut rows_by_width: HashMap<usize, usize> = HashMap::new();
        for width in widths.take(DIALECT_SAMPLE_ROWS).filter(|&width| width > 1) {
            *rows_by_width.entry(width).or_default() += 1;
        }
        rows_by_width.into_values().max()
    };
    b",|;\t"
        .iter()
        .copied()
        .max_by_key(count_consistent_rows)
        .unwrap_or(b',')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_line_numbers_for_all_line_endings() {
        for end in ["\n", "\r\n", "\r"] {
            let grid =
                Grid::parse("t.csv", &["Title", "", "a;b", ";", "1,5;2,5;"].join(end)).unwrap();
            let actual: Vec<_> = grid
                .rows
                .iter()
                .map(|row| (row.line, row.cells.join("/")))
                .collect();
            assert_eq!(
                actual,
                [
                    (1, "Title".into()),
                    (3, "a/b".into()),
                    (5, "1,5/2,5".into())
                ],
                "{end:?}"
            );
        }
    }

    #[test]
    fn reads_quoted_rows_across_window_boundaries() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut expected = Vec::new();
        let mut line = 1;
        for row in 0..9_000 {
            let lines = [0, 1, 150][rng.usize(..3)];
            let note = format!(
                "{}.",
                "a \"quoted\", long line of prosé, running on\n".repeat(lines)
            );
            writer.write_record([&row.to_string(), &note]).unwrap();
            expected.push((line, format!("{row}/{note}")));
            line += 1 + lines as u64;
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert!(text.len() > 2 * WINDOW_BYTES);
        let stream = TextStream::new("t.csv", Box::new(std::io::Cursor::new(text)));
        let delimited = DelimitedReader::new("t.csv", stream).unwrap();
        let grid = delimited
            .read_into_sink(&|| Grid::new("t.csv", b','))
            .unwrap();
        let actual = grid.rows.iter().map(|row| (row.line, row.cells.join("/")));
        assert!(actual.eq(expected));
    }
}
