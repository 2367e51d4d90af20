//! Tokenizes text into names, figures, dates, citations and other words.

use std::ops::Range;

use super::{
    GroundingEvidence,
    evidence::FactSubject,
    lexer::{TextLexeme, split_lexemes},
    lexicon::{self, APPROXIMATION, COMMON, CONJUNCTION, MARKETS, PORTFOLIO},
    literals::{Parsed, ParsedFigure, PartialDate, parse_date, parse_figure},
};

#[derive(Debug)]
pub struct TextToken {
    pub kind: TextTokenKind,
    /// The normalized form of the word.
    pub word: String,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum TextTokenKind {
    Word,
    /// Holds every subject that the name may refer to; may be empty for text quoted verbatim from a
    /// fact.
    Name(Vec<FactSubject>),
    UnknownName,
    Figure(ParsedFigure),
    Date(PartialDate),
    Citation(String),
    Delimiter {
        ends_sentence: bool,
    },
}

const SENTENCE_END: TextTokenKind = TextTokenKind::Delimiter {
    ends_sentence: true,
};
const CLAUSE_END: TextTokenKind = TextTokenKind::Delimiter {
    ends_sentence: false,
};

/// Returns whether the first lexeme is a proper noun, judged by its capitalization and position.
fn is_proper_noun(lexemes: &[TextLexeme], starts_sentence: bool) -> bool {
    let lexeme = &lexemes[0];
    let next = lexemes.get(1);
    let is_capital = lexeme.text.starts_with(char::is_uppercase);
    let precedes_verb = next.is_some_and(|next| {
        lexicon::is_increase_word(&next.key)
            || lexicon::is_decrease_word(&next.key)
            || [
                "is", "are", "was", "has", "shows", "ends", "follows", "fires", "moves",
            ]
            .contains(&next.key.as_str())
    });
    let is_derived = ["ly", "ing", "ed"]
        .iter()
        .any(|suffix| lexeme.key.ends_with(suffix))
        || lexicon::is_increase_word(&lexeme.key)
        || lexicon::is_decrease_word(&lexeme.key);
    let is_modifier = lexeme.text.starts_with(char::is_alphabetic)
        && !CONJUNCTION.contains_word(&lexeme.key)
        && !lexicon::is_increase_word(&lexeme.key)
        && !lexicon::is_decrease_word(&lexeme.key);
    let is_plain = !is_derived
        && !CONJUNCTION.contains_word(&lexeme.key)
        && lexeme.text.starts_with(char::is_alphabetic);
    !COMMON.contains_word(&lexeme.key)
        && lexeme.key.len() > 1
        && (MARKETS.contains_word(&lexeme.key)
            || lexeme
                .text
                .chars()
                .skip(1)
                .any(|c| c.is_uppercase() || c.is_numeric())
            || is_capital && (!starts_sentence || precedes_verb && is_plain)
            || is_modifier
                && next.is_some_and(|next| {
                    ["index", "futures", "etf", "sector"].contains(&next.key.as_str())
                }))
}

/// Returns whether the first lexeme starts a clause and precedes a direction verb, as in "lumber
/// fell".
fn is_clause_subject(lexemes: &[TextLexeme], preceding_tokens: &[TextToken]) -> bool {
    let starts_clause = preceding_tokens
        .iter()
        .rfind(|token| token.word != "the")
        .is_none_or(|token| {
            matches!(token.kind, TextTokenKind::Delimiter { .. })
                || ["as", "with", "when"].contains(&token.word.as_str())
        });
    let is_direction_word =
        |word: &str| lexicon::is_increase_word(word) || lexicon::is_decrease_word(word);
    let word = &*lexemes[0].key;
    let verb = lexemes[1..]
        .iter()
        .find(|next| !["is", "are", "was", "prices"].contains(&next.key.as_str()));
    starts_clause
        && verb.is_some_and(|verb| is_direction_word(&verb.key))
        && word.starts_with(char::is_alphabetic)
        && !COMMON.contains_word(word)
        && !PORTFOLIO.contains_word(word)
        && !is_direction_word(word)
        && !["ly", "ing", "ed"]
            .iter()
            .any(|suffix| word.ends_with(suffix))
}

/// Classifies the first lexeme, which does not start a known name, a compound, a date or a figure.
fn classify_lexeme(
    lexemes: &[TextLexeme],
    preceding_tokens: &[TextToken],
    evidence: &GroundingEvidence,
) -> TextTokenKind {
    let starts_sentence = preceding_tokens.last().is_none_or(|token| {
        matches!(
            token.kind,
            TextTokenKind::Delimiter {
                ends_sentence: true
            }
        ) || token.word == ":"
    });
    match lexemes[0].key.as_str() {
        "." | "!" | "?" | "\n" => SENTENCE_END,
        "," | ";" | ":" | "(" | ")" | "—" => CLAUSE_END,
        word if CONJUNCTION.contains_word(word) => CLAUSE_END,
        cited if cited.len() > 2 && cited.starts_with('{') => {
            TextTokenKind::Citation(cited[1..cited.len() - 1].trim().to_owned())
        }
        word if word.contains(char::is_numeric) && !evidence.is_known_word(word) => {
            TextTokenKind::UnknownName
        }
        "hundreds" | "thousands" | "millions" | "billions" | "trillion" | "dozen" | "dozens" => {
            TextTokenKind::UnknownName
        }
        word if is_proper_noun(lexemes, starts_sentence) => match evidence.is_known_word(word) {
            true => TextTokenKind::Name(vec![FactSubject::Other]),
            false => TextTokenKind::UnknownName,
        },
        _ if is_clause_subject(lexemes, preceding_tokens) => {
            TextTokenKind::Name(vec![FactSubject::Other])
        }
        _ => TextTokenKind::Word,
    }
}

/// Parses the token at the start of `lexemes`, whose keys are `keys`.
fn parse_token(
    lexemes: &[TextLexeme],
    keys: &[&str],
    preceding_tokens: &[TextToken],
    evidence: &GroundingEvidence,
) -> Parsed<TextTokenKind> {
    let previous = preceding_tokens.last();
    let is_list_number = previous.is_none_or(|token| token.word == "\n")
        && keys[0].len() == 1
        && keys[0].parse::<u8>().is_ok()
        && matches!(keys.get(1), Some(&("." | ")")));
    let is_approximate = || previous.is_some_and(|token| APPROXIMATION.contains_word(&token.word));
    let compound = lexicon::match_compound(keys);
    let name = evidence
        .match_longest_name(keys)
        .filter(|name| compound.is_none_or(|compound| name.lexeme_count > compound.word_count));
    let (value, lexeme_count) = if let Some(name) = name {
        let has_noun = keys.get(name.lexeme_count).is_some_and(|noun| {
            ["spread", "rate", "yield", "price", "prices", "index"].contains(noun)
        });
        (
            TextTokenKind::Name(name.value.to_vec()),
            name.lexeme_count + usize::from(has_noun),
        )
    } else if let Some(compound) = compound {
        (TextTokenKind::Word, compound.word_count)
    } else if let Some(date) = parse_date(lexemes, keys) {
        (TextTokenKind::Date(date.value), date.lexeme_count)
    } else if is_list_number {
        (SENTENCE_END, 2)
    } else if let Some(figure) = parse_figure(keys, is_approximate()) {
        (TextTokenKind::Figure(figure.value), figure.lexeme_count)
    } else {
        (classify_lexeme(lexemes, preceding_tokens, evidence), 1)
    };
    Parsed {
        value,
        lexeme_count,
    }
}

pub fn tokenize_text(text: &str, evidence: &GroundingEvidence) -> Vec<TextToken> {
    let lexemes = split_lexemes(text);
    let keys: Vec<&str> = lexemes.iter().map(|lexeme| lexeme.key.as_str()).collect();
    let mut tokens = Vec::new();
    let mut index = 0;
    while index < lexemes.len() {
        let Parsed {
            value: kind,
            lexeme_count,
        } = parse_token(&lexemes[index..], &keys[index..], &tokens, evidence);
        let word = lexicon::match_compound(&keys[index..])
            .filter(|_| matches!(kind, TextTokenKind::Word))
            .map_or(keys[index], |compound| compound.canonical_word);
        let last = &lexemes[index + lexeme_count - 1];
        tokens.push(TextToken {
            kind,
            word: word.to_owned(),
            span: lexemes[index].start..last.start + last.text.len(),
        });
        index += lexeme_count;
    }
    tokens
}
