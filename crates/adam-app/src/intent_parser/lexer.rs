//! Splits a sentence into words, numerals and punctuation.

#[derive(Clone, Debug, PartialEq)]
pub struct Lexeme<'a> {
    /// Lowercase text. A numeral keeps its sign and decimal point.
    pub word: String,
    /// The original whitespace-delimited or quoted text that contains this lexeme.
    pub raw: &'a str,
    pub is_file: bool,
}

/// A value parsed from the start of a list of words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PrefixMatch<T> {
    pub value: T,
    /// The number of words consumed.
    pub word_count: usize,
}

impl<T> PrefixMatch<T> {
    pub fn new(value: T, word_count: usize) -> Self {
        Self { value, word_count }
    }
}

const EXTENSIONS: [&str; 26] = [
    "csv", "tsv", "txt", "xls", "xlsx", "ods", "parquet", "gz", "yaml", "yml", "ttl", "dot", "gv",
    "gml", "bif", "mmd", "json", "jsonl", "ndjson", "geojson", "xml", "html", "htm", "md", "pdf",
    "adam",
];
const SURROUNDING_PUNCTUATION: [char; 12] =
    ['.', ',', '?', '!', ';', ':', '(', ')', '\'', '`', '‘', '’'];

pub fn get_extension(file: &str) -> String {
    file.rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase())
        .unwrap_or_default()
}

pub fn is_file(raw: &str) -> bool {
    EXTENSIONS.contains(&get_extension(raw).as_str())
}

pub fn split_lexemes(text: &str) -> Vec<Lexeme<'_>> {
    let mut lexemes = Vec::new();
    for (index, segment) in text.split(['"', '“', '”']).enumerate() {
        let is_quoted = index % 2 == 1;
        let chunks = if is_quoted && is_file(segment) {
            vec![segment]
        } else {
            segment.split_whitespace().collect()
        };
        for chunk in chunks {
            let trimmed = chunk
                .trim_end_matches(SURROUNDING_PUNCTUATION)
                .trim_start_matches(&SURROUNDING_PUNCTUATION[1..]);
            let raw = if is_quoted { segment } else { trimmed };
            let rest = if is_file(trimmed) {
                lexemes.push(Lexeme {
                    word: trimmed.to_lowercase(),
                    raw: trimmed,
                    is_file: true,
                });
                &chunk[chunk.trim_end_matches(SURROUNDING_PUNCTUATION).len()..]
            } else {
                chunk
            };
            lexemes.extend(split_chunk(rest).into_iter().map(|word| Lexeme {
                word,
                raw,
                is_file: false,
            }));
        }
    }
    lexemes
}

/// Splits a chunk such as `-$1,200.5bp,` into `-1200.5`, `$`, `bp` and `,`.
fn split_chunk(chunk: &str) -> Vec<String> {
    let normalized = chunk
        .to_lowercase()
        .replace(['−', '–'], "-")
        .replace("->", "→")
        .replace("w/", "with ");
    let characters: Vec<char> = normalized.chars().collect();
    let is_digit = |index: usize| characters.get(index).is_some_and(char::is_ascii_digit);
    let mut parts = Vec::new();
    let mut index = 0;
    while let Some(&first) = characters.get(index) {
        let is_word_start = index == 0 || !characters[index - 1].is_alphanumeric() || first == '+';
        let sign_len = usize::from(is_word_start && ['+', '-'].contains(&first));
        let currency_len = usize::from(
            characters
                .get(index + sign_len)
                .is_some_and(|symbol| ['$', '€', '£'].contains(symbol)),
        );
        let mut end = index + sign_len + currency_len;
        if is_digit(end)
            || (is_word_start && characters.get(end) == Some(&'.') && is_digit(end + 1))
        {
            let is_group_separator = |end: usize| {
                characters[end] == ','
                    && (1..=3).all(|next| is_digit(end + next))
                    && !is_digit(end + 4)
            };
            while is_digit(end)
                || (is_digit(end + 1) && (characters[end] == '.' || is_group_separator(end)))
            {
                end += 1;
            }
            parts.push(
                characters[index..end]
                    .iter()
                    .filter(|character| "+-.0123456789".contains(**character))
                    .collect(),
            );
            parts.extend((currency_len == 1).then(|| "$".to_owned()));
        } else if first.is_alphabetic() {
            end = index
                + characters[index..]
                    .iter()
                    .take_while(|character| {
                        character.is_alphabetic() || ['&', '\'', '’'].contains(character)
                    })
                    .count();
            parts.push(
                characters[index..end]
                    .iter()
                    .filter(|character| character.is_alphabetic())
                    .collect(),
            );
        } else {
            end = index + 1;
            let is_inner =
                first == '.' && characters.get(end).is_some_and(|next| next.is_alphabetic());
            let symbol = match first {
                ',' | ';' | ':' | '(' | ')' | '—' => Some(','),
                '-' | '/' if characters.len() == 1 => Some(','),
                '.' | '?' | '!' if !is_inner => Some('.'),
                '+' => Some('&'),
                '%' | '$' | '=' | '@' | '→' | '&' => Some(first),
                _ => None,
            };
            parts.extend(symbol.map(String::from));
        }
        index = end;
    }
    parts
}
