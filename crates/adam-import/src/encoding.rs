//! Decodes users' files: chardetng detects the encoding, and encoding_rs decodes it.

use std::{borrow::Cow, collections::BTreeSet};

use adam_core::diagnostic::{Diagnostic, SourceLocation};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding};

/// The detector's locale hint. Without one, it reads `£` and `ø` in a short Windows-1252 file as
/// Central European or Baltic letters.
const WESTERN_DOMAIN: &[u8] = b"uk";
/// The detector is much slower than the decoder, so it is given only this many non-ASCII words.
const SAMPLE_WORD_COUNT: usize = 256;

/// Decodes a file chunk by chunk. The encoding is detected in the first chunk that is not ASCII.
pub struct TextDecoder {
    file: String,
    decoder: Option<Decoder>,
    newline_count: u64,
}

impl TextDecoder {
    pub fn new(file: &str) -> Self {
        Self {
            file: file.to_owned(),
            decoder: None,
            newline_count: 0,
        }
    }

    /// Until this is true, a chunk must not end inside a character.
    pub fn has_encoding(&self) -> bool {
        self.decoder.is_some()
    }

    /// Appends the chunk's text to `output`. A malformed byte sequence is an error.
    pub fn decode_chunk(
        &mut self,
        chunk: &[u8],
        is_last: bool,
        output: &mut String,
    ) -> Result<(), Diagnostic> {
        if self.decoder.is_none() && !chunk.is_ascii() {
            self.decoder = Some(detect_encoding(chunk).new_decoder());
        }
        let mut ascii_decoder = encoding_rs::UTF_8.new_decoder();
        let decoder = self.decoder.as_mut().unwrap_or(&mut ascii_decoder);
        let start = output.len();
        let capacity = decoder.max_utf8_buffer_length_without_replacement(chunk.len());
        output.reserve(capacity.unwrap_or_default());
        let (result, _) = decoder.decode_to_string_without_replacement(chunk, output, is_last);
        self.newline_count +=
            memchr::memchr_iter(b'\n', &output.as_bytes()[start..]).count() as u64;
        if result == DecoderResult::InputEmpty {
            return Ok(());
        }
        let diagnostic = SourceLocation::from_line(&self.file, self.newline_count + 1)
            .build_diagnostic(format!(
                "the line is not valid {}, which is the encoding of the text before it",
                decoder.encoding().name()
            ));
        Err(diagnostic.with_hint("Correct the line, or save the whole file as UTF-8."))
    }
}

/// Decodes all of `bytes`, with U+FFFD for each malformed sequence.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    detect_encoding(bytes).decode(bytes).0
}

/// Detects the encoding of `bytes`. A byte-order mark overrides the result during decoding.
fn detect_encoding(bytes: &[u8]) -> &'static Encoding {
    // Bytes below `@` are not part of a two-byte character. Each distinct word counts once, or a
    // symbol that is repeated on every row would outweigh the locale hint.
    let sample: BTreeSet<&[u8]> = bytes
        .split_inclusive(|&byte| byte < b'@')
        .filter(|word| !word.is_ascii())
        .take(SAMPLE_WORD_COUNT)
        .collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    for word in sample {
        detector.feed(word, false);
    }
    detector.feed(&[], true);
    detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn decodes_repeated_western_words_and_symbols() {
        let words = "Café|£1,000|£m|500 €|Tromsø|Così|fête|naïve|Œuvre|SPDR®|L’Oréal|3¼%|¥1000|São";
        for word in words.split('|') {
            for text in [word.to_owned(), format!("x;{word};1\n").repeat(500)] {
                for encoding in [WINDOWS_1252, UTF_8] {
                    assert_eq!(decode_text(&encoding.encode(&text).0), text);
                }
            }
        }
    }

    #[test]
    fn decodes_non_latin_scripts_and_utf_16() {
        for (encoding, text) in [
            (WINDOWS_1251, "Газпром,Сбербанк России\n"),
            (SHIFT_JIS, "トヨタ自動車,ソニーグループ\n"),
        ] {
            assert_eq!(decode_text(&encoding.encode(text).0), text);
        }
        assert_eq!(decode_text(b"\xff\xfeC\0\xe9\0"), "Cé");
        assert_eq!(decode_text(b"\xfe\xff\0C\0\xe9"), "Cé");
        assert_eq!(decode_text(b"\xef\xbb\xbfC\xc3\xa9"), "Cé");
    }

    #[test]
    fn reports_line_of_encoding_change() {
        let mut decoder = TextDecoder::new("t.csv");
        let mut text = String::new();
        decoder
            .decode_chunk("a\né\n".as_bytes(), false, &mut text)
            .unwrap();
        let diagnostic = decoder
            .decode_chunk(b"b\nCaf\xe9\n", true, &mut text)
            .unwrap_err();
        assert_eq!(diagnostic.location, SourceLocation::from_line("t.csv", 4));
    }
}
