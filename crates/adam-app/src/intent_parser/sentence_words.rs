//! A sentence as a plain list of words, for requests that do not refer to the world.

use adam_core::names::normalize_name;

use super::stem_word;

pub struct SentenceWords<'a> {
    pub text: &'a str,
    /// The words in their original case, without surrounding punctuation.
    pub raw: Vec<&'a str>,
    pub lowercase: Vec<String>,
}

/// Returns whether `word` has the same stem as one of the space-separated `keywords`.
pub fn is_keyword(word: &str, keywords: &str) -> bool {
    keywords
        .split(' ')
        .any(|keyword| stem_word(keyword) == stem_word(word))
}

impl<'a> SentenceWords<'a> {
    pub fn new(text: &'a str) -> Self {
        let trim_punctuation = |word: &'a str| {
            let word = word.trim_end_matches(|c: char| ".,?!;:\"".contains(c));
            word.trim_start_matches('"')
        };
        let raw: Vec<&str> = text.split_whitespace().map(trim_punctuation).collect();
        let lowercase = raw
            .iter()
            .map(|word| word.to_lowercase().replace('’', "'"))
            .collect();
        Self {
            text,
            raw,
            lowercase,
        }
    }

    pub fn find_keyword(&self, keywords: &str) -> Option<usize> {
        self.lowercase
            .iter()
            .position(|word| is_keyword(word, keywords))
    }

    pub fn has_keyword(&self, keywords: &str) -> bool {
        self.find_keyword(keywords).is_some()
    }

    pub fn has_phrase(&self, phrase: &str) -> bool {
        self.lowercase.join(" ").contains(phrase)
    }

    /// Returns whether up to three consecutive words spell `name`, as "page views" spells
    /// `page_view`.
    pub fn mentions_name(&self, name: &str) -> bool {
        let mut phrases = (1..=3).flat_map(|length| self.lowercase.windows(length));
        phrases.any(|phrase| {
            stem_word(&normalize_name(&phrase.concat())) == stem_word(&normalize_name(name))
        })
    }

    /// Returns whether the first `word_count` words include a negation.
    pub fn is_negated(&self, word_count: usize) -> bool {
        let is_negation =
            |word: &String| ["not", "never", "dont"].contains(&&**word) || word.ends_with("n't");
        self.lowercase[..word_count].iter().any(is_negation)
    }
}
