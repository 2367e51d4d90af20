//! Decodes a file's text one window at a time, so that a long table is never entirely in memory.

use std::io::{self, BufReader, Read};

use adam_core::{diagnostic::Diagnostic, limits::TABLE_BYTES, progress::Progress};

use crate::{encoding::TextDecoder, files::describe_read_error};

/// Bytes decoded at a time; a heuristic, small enough to stay in the CPU cache.
const CHUNK_BYTES: u64 = 1 << 18;

pub type ByteReader<'a> = Box<dyn Read + 'a>;

/// A range of a file's text.
#[derive(Clone, Copy)]
pub struct TextWindow<'a> {
    pub text: &'a str,
    /// Whether the end of `text` is the end of the file.
    pub is_last: bool,
}

pub struct TextStream<'a> {
    text: String,
    /// The number of bytes of `text` that have been consumed.
    offset: usize,
    /// `None` after end of file.
    source: Option<DecodingReader<'a>>,
}

struct DecodingReader<'a> {
    reader: BufReader<ByteReader<'a>>,
    decoder: TextDecoder,
    bytes: Vec<u8>,
    bytes_read: u64,
}

impl DecodingReader<'_> {
    /// Appends the text of the next chunk to `output`, and returns whether it was the last.
    fn decode_chunk(&mut self, output: &mut String) -> Result<bool, Diagnostic> {
        self.bytes.clear();
        let mut chunk = self.reader.by_ref().take(CHUNK_BYTES);
        chunk
            .read_to_end(&mut self.bytes)
            .map_err(convert_io_error)?;
        let is_last = chunk.limit() > 0;
        // Encoding detection needs whole characters, so the chunk is extended to an ASCII byte.
        chunk.set_limit(CHUNK_BYTES);
        let mut following_bytes = chunk.bytes();
        while !self.decoder.has_encoding()
            && self.bytes.last().is_some_and(|byte| !byte.is_ascii())
            && let Some(byte) = following_bytes.next()
        {
            self.bytes.push(byte.map_err(convert_io_error)?);
        }
        self.bytes_read += self.bytes.len() as u64;
        TABLE_BYTES.check_amount(self.bytes_read)?;
        self.decoder.decode_chunk(&self.bytes, is_last, output)?;
        Ok(is_last)
    }
}

impl From<&str> for TextStream<'_> {
    fn from(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            offset: 0,
            source: None,
        }
    }
}

impl<'a> TextStream<'a> {
    pub fn new(file: &str, reader: ByteReader<'a>) -> Self {
        let source = DecodingReader {
            reader: BufReader::new(reader),
            decoder: TextDecoder::new(file),
            bytes: Vec::new(),
            bytes_read: 0,
        };
        Self {
            text: String::new(),
            offset: 0,
            source: Some(source),
        }
    }

    /// Returns the next `length` bytes, rounded up to a character boundary.
    pub fn peek_window(&mut self, length: usize) -> Result<TextWindow<'_>, Diagnostic> {
        while let Some(source) = &mut self.source
            && self.text.len() - self.offset < length
        {
            self.text.drain(..std::mem::take(&mut self.offset));
            let is_last = source.decode_chunk(&mut self.text)?;
            self.source.take_if(|_| is_last);
        }
        let remaining = &self.text[self.offset..];
        let text = &remaining[..remaining.ceil_char_boundary(length)];
        Ok(TextWindow {
            text,
            is_last: self.source.is_none() && text.len() == remaining.len(),
        })
    }

    /// Returns all unconsumed text.
    pub fn read_remaining(&mut self) -> Result<&str, Diagnostic> {
        self.peek_window(usize::MAX).map(|window| window.text)
    }

    pub fn consume_bytes(&mut self, length: usize) {
        self.offset += length;
    }

    /// Calls `read` and then restores the offset. This loads all remaining text into memory.
    pub fn read_and_rewind<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        self.read_remaining()?;
        let start = self.offset;
        read(self).inspect(|_| self.offset = start)
    }
}

/// A reader that fails once its job is cancelled.
pub struct CancellableReader<'a, R> {
    pub inner: R,
    pub progress: &'a dyn Progress,
}

impl<R: Read> Read for CancellableReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress
            .report_progress(0.0)
            .map_err(io::Error::other)?;
        self.inner.read(buffer)
    }
}

/// Converts `cause` to a diagnostic. An error without an OS error code comes from decompression.
pub fn convert_io_error(cause: io::Error) -> Diagnostic {
    match cause.raw_os_error() {
        Some(_) => describe_read_error(cause),
        None => Diagnostic::new(format!("the file cannot be decompressed: {cause}"))
            .with_hint("Download or save it again."),
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{UTF_8, WINDOWS_1252};

    use super::*;

    #[test]
    fn decodes_first_non_ascii_character_near_chunk_boundary() {
        let boundary = 4 * CHUNK_BYTES as usize;
        for offset in boundary - 4..boundary + 2 {
            let expected = "x".repeat(offset) + "é €,1\n";
            for encoding in [UTF_8, WINDOWS_1252] {
                let bytes = encoding.encode(&expected).0;
                let mut stream = TextStream::new("t.csv", Box::new(&*bytes));
                assert!(
                    stream.read_remaining().unwrap() == expected,
                    "{encoding:?} at {offset}"
                );
            }
        }
    }
}
