//! A tokenizer for DOT, dagitty, GML and BIF: words, quoted strings, arrows and punctuation.

use adam_core::diagnostic::{Diagnostic, SourceLocation, quote_text};

#[derive(Clone, Debug, PartialEq)]
pub enum GraphToken<'a> {
    Word(&'a str),
    Quoted(String),
    /// Punctuation, or an arrow.
    Punctuation(&'a str),
    End,
}

/// Ordered so that each symbol precedes its prefixes.
const PUNCTUATION: [&str; 19] = [
    "<->", "@-@", "@->", "<-@", "->", "<-", "--", "{", "}", "[", "]", "(", ")", ";", ",", "=", "|",
    ":", "<",
];

pub struct GraphScanner<'a> {
    file: &'a str,
    text: &'a str,
    pub token: GraphToken<'a>,
    /// The byte range of the current token.
    pub start: usize,
    end: usize,
}

impl<'a> GraphScanner<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Result<Self, Diagnostic> {
        let mut scanner = Self {
            file,
            text,
            token: GraphToken::End,
            start: 0,
            end: 0,
        };
        scanner.advance_token().map(|()| scanner)
    }

    pub fn advance_token(&mut self) -> Result<(), Diagnostic> {
        self.skip_comments()?;
        let rest = &self.text[self.start..];
        let match_punctuation = |rest: &str| {
            PUNCTUATION
                .into_iter()
                .find(|symbol| rest.starts_with(symbol))
        };
        let (token, length) = if rest.is_empty() {
            (GraphToken::End, 0)
        } else if let Some(body) = rest.strip_prefix('"') {
            let QuotedString { text, length } =
                parse_quoted_string(body).ok_or_else(|| self.build_unclosed_error("quotation"))?;
            (GraphToken::Quoted(text), length + 1)
        } else if let Some(symbol) = match_punctuation(rest) {
            (GraphToken::Punctuation(symbol), symbol.len())
        } else {
            let is_word_end = |&(offset, c): &(usize, char)| {
                !c.is_alphanumeric()
                    && (c.is_whitespace()
                        || c == '"'
                        || match_punctuation(&rest[offset..]).is_some())
            };
            let length = rest
                .char_indices()
                .find(is_word_end)
                .map_or(rest.len(), |(offset, _)| offset);
            (GraphToken::Word(&rest[..length]), length)
        };
        self.token = token;
        self.end = self.start + length;
        Ok(())
    }

    fn skip_comments(&mut self) -> Result<(), Diagnostic> {
        loop {
            let rest = self.text[self.end..].trim_start();
            self.start = self.text.len() - rest.len();
            let length = if rest.starts_with("//") || rest.starts_with('#') {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else if rest.starts_with("/*") {
                rest.find("*/")
                    .ok_or_else(|| self.build_unclosed_error("comment"))?
                    + 2
            } else {
                return Ok(());
            };
            self.end = self.start + length;
        }
    }

    /// Consumes `symbol` if it is the current token, and returns whether it was.
    pub fn consume_symbol(&mut self, symbol: &str) -> Result<bool, Diagnostic> {
        let is_match = self.token == GraphToken::Punctuation(symbol);
        if is_match {
            self.advance_token()?;
        }
        Ok(is_match)
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> Result<(), Diagnostic> {
        (self.consume_symbol(symbol)?.then_some(()))
            .ok_or_else(|| self.build_expected_error(&quote_text(symbol)))
    }

    /// Whether the current token is one of `keywords`, unquoted and ignoring case.
    pub fn is_keyword(&self, keywords: &[&str]) -> bool {
        let is_keyword = |word: &str| {
            keywords
                .iter()
                .any(|keyword| word.eq_ignore_ascii_case(keyword))
        };
        matches!(self.token, GraphToken::Word(word) if is_keyword(word))
    }

    /// Consumes a word or a quoted string. `description` names the expected token in the error.
    pub fn consume_name(&mut self, description: &str) -> Result<String, Diagnostic> {
        let name = match &self.token {
            GraphToken::Word(word) => (*word).to_owned(),
            GraphToken::Quoted(text) => text.clone(),
            _ => return Err(self.build_expected_error(description)),
        };
        self.advance_token().map(|()| name)
    }

    /// Skips from the current opening bracket past its matching closing bracket.
    pub fn skip_brackets(&mut self, open: char, close: char) -> Result<(), Diagnostic> {
        let mut depth = 0;
        let mut in_quotes = false;
        let is_closing = |c: char| {
            in_quotes ^= c == '"';
            depth += i64::from(c == open && !in_quotes) - i64::from(c == close && !in_quotes);
            depth == 0
        };
        let rest = &self.text[self.start..];
        if !rest.starts_with(open) {
            return Err(self.build_expected_error(&quote_text(&open.to_string())));
        }
        self.end = self.start
            + rest
                .find(is_closing)
                .ok_or_else(|| self.build_unclosed_error("bracket"))?
            + 1;
        self.advance_token()
    }

    pub fn build_expected_error(&self, description: &str) -> Diagnostic {
        let actual = match self.token {
            GraphToken::End => "the end of the file".to_owned(),
            _ => quote_text(&self.text[self.start..self.end]),
        };
        self.locate_offset(self.start)
            .build_diagnostic(format!("expected {description}, but found {actual}"))
    }

    fn build_unclosed_error(&self, description: &str) -> Diagnostic {
        let diagnostic = self
            .locate_offset(self.start)
            .build_diagnostic(format!("this {description} is never closed"));
        diagnostic.with_hint("Close it, or check that the file is not truncated.")
    }

    pub fn locate_offset(&self, offset: usize) -> SourceLocation {
        SourceLocation::from_offset(self.file, self.text, offset)
    }
}

struct QuotedString {
    text: String,
    /// The number of source bytes consumed.
    length: usize,
}

/// Returns the unescaped text up to the closing quote, and the bytes consumed, including that
/// quote.
fn parse_quoted_string(body: &str) -> Option<QuotedString> {
    let mut text = String::new();
    let mut chars = body.char_indices();
    loop {
        match chars.next()? {
            (offset, '"') => {
                return Some(QuotedString {
                    text,
                    length: offset + 1,
                });
            }
            (_, '\\') => match chars.next()?.1 {
                // DOT's line breaks within a label.
                'n' | 'l' | 'r' => text.push(' '),
                '\n' => {}
                c @ ('"' | '\\') => text.push(c),
                c => text.extend(['\\', c]),
            },
            (_, c) => text.push(c),
        }
    }
}
