//! Splits text into words, numerals and punctuation.

use adam_core::names::normalize_name;

pub struct TextLexeme<'a> {
    /// A normalized word, a numeral without its commas, or a punctuation mark.
    pub key: String,
    pub text: &'a str,
    pub start: usize,
}

pub fn split_lexemes(text: &str) -> Vec<TextLexeme<'_>> {
    let mut lexemes = Vec::<TextLexeme>::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let find_run_end = |from: usize, should_continue: &dyn Fn(char, &str) -> bool| {
            rest[from..]
                .char_indices()
                .find(|&(index, c)| !should_continue(c, &rest[from + index + c.len_utf8()..]))
                .map_or(rest.len(), |(index, _)| from + index)
        };
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let is_sign = ['+', '-', '−'].contains(&first)
            && !text[..start].ends_with(|c: char| c.is_alphanumeric() || c == '%');
        let unsigned =
            rest[if is_sign { first.len_utf8() } else { 0 }..].trim_start_matches(['$', '€', '£']);
        let follows_numeral = text[..start].ends_with(|c: char| c.is_ascii_digit());
        let (length, key) = if first == '{'
            && let Some(end) = rest
                .find('}')
                .filter(|&end| !rest[1..end].contains(['{', '\n']))
        {
            (end + 1, rest[..=end].to_owned())
        } else if starts_with_digit(unsigned) {
            let length = find_run_end(rest.len() - unsigned.len(), &|c, after| {
                c.is_ascii_digit() || (['.', ','].contains(&c) && starts_with_digit(after))
            });
            (
                length,
                rest[..length]
                    .replace('−', "-")
                    .replace([',', '$', '€', '£'], ""),
            )
        } else if first.is_alphanumeric() {
            let length = find_run_end(0, &|c, after| {
                c.is_alphanumeric()
                    || (['_', '&', '\'', '’', '.'].contains(&c)
                        && after.starts_with(char::is_alphanumeric))
            });
            let word = rest[..length].trim_end_matches("'s").trim_end_matches("’s");
            (
                length,
                match word {
                    "M" | "m" if follows_numeral => "million".to_owned(),
                    "B" | "b" if follows_numeral => "billion".to_owned(),
                    _ => normalize_name(word),
                },
            )
        } else if rest.starts_with("://") {
            (3, "://".to_owned())
        } else {
            let is_significant = ".,;:!?()%<>=→{}\n—".contains(first);
            (
                first.len_utf8(),
                if is_significant {
                    first.to_string()
                } else {
                    String::new()
                },
            )
        };
        lexemes.extend((!key.is_empty()).then(|| TextLexeme {
            key,
            text: &rest[..length],
            start,
        }));
        start += length;
    }
    lexemes
}
