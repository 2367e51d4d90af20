//! Opens a table file. The format is detected from its leading bytes, since extensions are often
//! wrong.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits::TABLE_BYTES,
    media::MediaFormat,
};
use flate2::read::MultiGzDecoder;
use zip::{ZipArchive, result::ZipError};

use super::{
    TableTranslator,
    delimited::DelimitedReader,
    grid::Grid,
    parquet::ParquetTable,
    stream::{ByteReader, CancellableReader, TextStream, convert_io_error},
    workbook,
};
use crate::files::open_file;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const XLS_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";
const PARQUET_MAGIC: &[u8] = b"PAR1";
/// Bytes searched for the first character of JSON or markup; a heuristic bound on leading whitespace.
const MARKUP_SAMPLE_BYTES: usize = 1 << 16;

/// Returns whether `path` has the extension of a table format.
pub fn is_table(path: &Path) -> bool {
    const EXTENSIONS: &str = "csv tsv tab txt gz zip xlsx xlsm xlsb xls ods parquet";
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .split(' ')
        .any(|candidate| extension.eq_ignore_ascii_case(candidate))
}

/// Returns false only if the file is known to have another format. A pipe is not read, since that
/// would consume it, and an I/O error is left for the table reader to report.
pub fn is_possible_workbook(path: &Path) -> bool {
    let mut signature = [0; 4];
    !path.is_file()
        || File::open(path)
            .and_then(|mut file| file.read_exact(&mut signature))
            .is_err()
        || [GZIP_MAGIC, ZIP_MAGIC, XLS_MAGIC]
            .iter()
            .any(|magic| signature.starts_with(magic))
}

/// A table file that has been read only as far as needed to detect its format.
pub enum TableReader<'a> {
    Delimited(DelimitedReader<'a>),
    Parquet(Box<ParquetTable>),
    Grid(Grid),
}

impl<'a> TableReader<'a> {
    /// Opens `path` and passes the reader to `consume`. The file may be delimited text, a workbook,
    /// Parquet or a format that `translator` supports, optionally gzipped or as the only file in a
    /// zip archive. For a workbook, `sheet` defaults to the visible sheet with the most numeric
    /// rows.
    pub fn read_file<T>(
        path: &Path,
        sheet: Option<&str>,
        translator: &dyn TableTranslator,
        consume: impl FnOnce(TableReader) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let file = path.display().to_string();
        open_file(path, TABLE_BYTES)
            .and_then(|bytes| {
                TableReader::from_stream(
                    &file,
                    Box::new(CancellableReader {
                        inner: bytes,
                        progress: translator,
                    }),
                    sheet,
                    translator,
                )
            })
            .and_then(consume)
            .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(&file)))
    }

    fn from_stream(
        file: &'a str,
        bytes: ByteReader<'a>,
        sheet: Option<&str>,
        translator: &dyn TableTranslator,
    ) -> Result<Self, Diagnostic> {
        let stream = peek_signature(bytes)?;
        let PeekedStream { signature, bytes } = if stream.signature.starts_with(GZIP_MAGIC) {
            peek_signature(Box::new(MultiGzDecoder::new(stream.bytes)))?
        } else if stream.signature == ZIP_MAGIC {
            let extracted = extract_single_file(read_all_bytes(stream.bytes)?)?;
            peek_signature(Box::new(Cursor::new(extracted)))?
        } else {
            stream
        };
        match &signature[..] {
            ZIP_MAGIC | XLS_MAGIC => {
                return workbook::read_workbook(file, &read_all_bytes(bytes)?, sheet)
                    .map(Self::Grid);
            }
            PARQUET_MAGIC => {
                return Ok(Self::Parquet(Box::new(ParquetTable::from_bytes(
                    file,
                    read_all_bytes(bytes)?,
                )?)));
            }
            _ => {}
        }
        let mut text = TextStream::new(file, bytes);
        let prefix = text.peek_window(MARKUP_SAMPLE_BYTES)?.text;
        if prefix.trim_start().starts_with(['<', '{', '['])
            && let Some(media) = MediaFormat::detect_format(file, text.read_remaining()?)?
        {
            return translator
                .translate_to_grid(file, media, text.read_remaining()?)
                .map(Self::Grid);
        }
        DelimitedReader::new(file, text).map(Self::Delimited)
    }

    /// Returns the first `max_rows` rows. For Parquet, the header is not counted.
    pub fn peek_rows(&mut self, max_rows: usize) -> Result<Grid, Diagnostic> {
        match self {
            Self::Delimited(text) => text.peek_rows(max_rows),
            Self::Parquet(parquet) => parquet.read_frame(max_rows)?.into_grid(),
            Self::Grid(grid) => Ok(grid.copy_first_rows(max_rows)),
        }
    }

    pub fn read_grid(self) -> Result<Grid, Diagnostic> {
        match self {
            Self::Delimited(text) => text.read_grid(),
            Self::Parquet(parquet) => parquet.read_frame(usize::MAX)?.into_grid(),
            Self::Grid(grid) => Ok(grid),
        }
    }
}

impl Grid {
    /// Reads a table file of any supported format.
    pub fn from_file(
        path: &Path,
        sheet: Option<&str>,
        translator: &dyn TableTranslator,
    ) -> Result<Self, Diagnostic> {
        TableReader::read_file(path, sheet, translator, |reader| reader.read_grid())
    }
}

struct PeekedStream<'a> {
    /// The first four bytes.
    signature: Vec<u8>,
    /// The entire stream, including `signature`.
    bytes: ByteReader<'a>,
}

fn peek_signature(mut bytes: ByteReader) -> Result<PeekedStream, Diagnostic> {
    let mut signature = Vec::new();
    bytes
        .by_ref()
        .take(4)
        .read_to_end(&mut signature)
        .map_err(convert_io_error)?;
    Ok(PeekedStream {
        signature: signature.clone(),
        bytes: Box::new(Cursor::new(signature).chain(bytes)),
    })
}

fn read_all_bytes(bytes: impl Read) -> Result<Vec<u8>, Diagnostic> {
    let mut buffer = Vec::new();
    read_within_limit(bytes, &mut buffer).map(|()| buffer)
}

/// Returns the only file in the archive, or else the archive itself, which may be a workbook.
fn extract_single_file(bytes: Vec<u8>) -> Result<Vec<u8>, Diagnostic> {
    let mut output = Vec::new();
    let map_zip_error = |cause: ZipError| convert_io_error(cause.into());
    // Workbook parts are also decompressed, to check `TABLE_BYTES`: calamine has no size limit.
    let mut archive = ZipArchive::new(Cursor::new(&bytes)).map_err(map_zip_error)?;
    let mut file_count = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(map_zip_error)?;
        if entry.is_file() && !entry.name_raw().starts_with(b"__MACOSX/") {
            let start = output.len();
            let is_open_document = entry.name_raw() == b"content.xml";
            file_count += 1;
            read_within_limit(entry, &mut output)?;
            if is_open_document {
                TABLE_BYTES.check_amount(workbook::estimate_expanded_size(
                    &String::from_utf8_lossy(&output[start..]),
                ))?;
            }
        }
    }
    Ok(if file_count == 1 { output } else { bytes })
}

/// Appends `reader` to `output`. Fails if `output` would exceed `TABLE_BYTES`.
fn read_within_limit(reader: impl Read, output: &mut Vec<u8>) -> Result<(), Diagnostic> {
    let remaining_bytes = TABLE_BYTES.max + 1 - output.len() as u64;
    reader
        .take(remaining_bytes)
        .read_to_end(output)
        .map_err(convert_io_error)?;
    TABLE_BYTES.check_amount(output.len() as u64)
}

#[cfg(test)]
mod tests {
    use adam_core::progress::{Cancelled, Progress};

    use super::*;

    struct CancelledTranslator;

    impl Progress for CancelledTranslator {
        fn report_progress(&self, _: f64) -> Result<(), Cancelled> {
            Err(Cancelled)
        }
    }

    impl TableTranslator for CancelledTranslator {
        fn translate_to_grid(&self, _: &str, _: MediaFormat, _: &str) -> Result<Grid, Diagnostic> {
            unreachable!("the file is delimited text")
        }
    }

    #[test]
    fn stops_reading_when_cancelled() {
        let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/portfolios/funds.csv"));
        assert!(Grid::from_file(path, None, &crate::tables::NullTranslator).is_ok());
        assert!(Grid::from_file(path, None, &CancelledTranslator).is_err());
    }
}
