//! Tokenizes a sentence into named entities and cue words.

use adam_core::time::Period;
use adam_model::world::World;

use super::{
    lexer::{self, Lexeme, PrefixMatch},
    lexicon::{Cue, CueSet, Lexicon, LexiconEntry, is_cue_word},
    quantity::{self, Quantity, QuantityUnit},
};
use crate::options::ShockSpec;

/// A shorter hexadecimal word is not read as an ID; a heuristic.
pub const MIN_ID_LENGTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind {
    /// A word that is not in the lexicon has no cues.
    Word(CueSet),
    Variable {
        name: String,
        is_inverse: bool,
    },
    Scenario(String),
    Quantity(Quantity),
    Period(Period),
    File,
    /// A comma, or with `true` the end of a sentence.
    Punctuation(bool),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// Its words, in lower case.
    pub text: String,
    /// Its first word as typed.
    pub raw: &'a str,
}

impl Token<'_> {
    pub fn has_cue(&self, cue: Cue) -> bool {
        matches!(self.kind, TokenKind::Word(cues) if cues.contains(cue))
    }

    pub fn has_any_cue(&self, cues: &[Cue]) -> bool {
        cues.iter().any(|&cue| self.has_cue(cue))
    }

    /// Returns whether the token's text is one of `phrases`, for rules that depend on a specific
    /// word instead of a cue.
    pub fn matches_phrase(&self, phrases: &[&str]) -> bool {
        phrases.contains(&self.text.as_str())
    }

    pub fn is_word(&self) -> bool {
        matches!(self.kind, TokenKind::Word(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, TokenKind::Word(cues) if cues.is_empty())
    }

    pub fn as_variable(&self) -> Option<&str> {
        match &self.kind {
            TokenKind::Variable { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn as_quantity(&self) -> Option<Quantity> {
        match self.kind {
            TokenKind::Quantity(quantity) => Some(quantity),
            _ => None,
        }
    }

    pub fn is_clause_boundary(&self) -> bool {
        matches!(self.kind, TokenKind::Punctuation(_)) || self.has_cue(Cue::Conjunction)
    }
}

#[derive(Clone)]
pub struct Sentence<'a> {
    pub tokens: Vec<Token<'a>>,
}

#[derive(Clone, Copy)]
pub struct VariableToken<'a> {
    pub index: usize,
    pub name: &'a str,
}

#[derive(Clone, Copy)]
pub struct QuantityToken {
    pub index: usize,
    pub quantity: Quantity,
}

struct Tokenizer<'a> {
    lexicon: &'a Lexicon,
    world: &'a World,
    /// Whether "oil shock" is a variable and a word, and not a scenario.
    prefers_variables: bool,
}

impl<'a> Sentence<'a> {
    pub fn new(text: &'a str, lexicon: &Lexicon, world: &World, prefers_variables: bool) -> Self {
        let lexemes: Vec<Lexeme> = lexer::split_lexemes(text);
        let words: Vec<&str> = lexemes.iter().map(|lexeme| lexeme.word.as_str()).collect();
        let tokenizer = Tokenizer {
            lexicon,
            world,
            prefers_variables,
        };
        let mut tokens = Vec::new();
        let mut index = 0;
        while let Some(lexeme) = lexemes.get(index) {
            let PrefixMatch {
                value: kind,
                word_count,
            } = match words[index] {
                _ if lexeme.is_file => PrefixMatch::new(TokenKind::File, 1),
                punctuation @ ("," | ".") => {
                    PrefixMatch::new(TokenKind::Punctuation(punctuation == "."), 1)
                }
                _ => tokenizer.read_token(&words[index..], lexeme.raw, &tokens),
            };
            tokens.push(Token {
                kind,
                text: words[index..index + word_count].join(" "),
                raw: lexeme.raw,
            });
            index += word_count;
        }
        Self { tokens }
    }

    /// Returns a sentence of the tokens in `range`.
    pub fn extract_range(
        &self,
        range: impl std::slice::SliceIndex<[Token<'a>], Output = [Token<'a>]>,
    ) -> Self {
        Self {
            tokens: self.tokens[range].to_vec(),
        }
    }

    pub fn has_cue(&self, cue: Cue) -> bool {
        self.find_cue(cue).is_some()
    }

    pub fn has_any_cue(&self, cues: &[Cue]) -> bool {
        self.tokens.iter().any(|token| token.has_any_cue(cues))
    }

    pub fn has_phrase(&self, phrases: &[&str]) -> bool {
        self.tokens
            .iter()
            .any(|token| token.matches_phrase(phrases))
    }

    pub fn find_cue(&self, cue: Cue) -> Option<usize> {
        self.tokens.iter().position(|token| token.has_cue(cue))
    }

    pub fn count_unknown_words(&self) -> usize {
        self.tokens
            .iter()
            .filter(|token| token.is_unknown())
            .count()
    }

    /// Returns each distinct variable with the index of its first token.
    pub fn collect_variables(&self) -> Vec<VariableToken<'_>> {
        let mut variables: Vec<VariableToken> = Vec::new();
        for (index, name) in self
            .tokens
            .iter()
            .enumerate()
            .filter_map(|(index, token)| Some((index, token.as_variable()?)))
        {
            if variables.iter().all(|preceding| preceding.name != name) {
                variables.push(VariableToken { index, name });
            }
        }
        variables
    }

    pub fn collect_scenarios(&self) -> Vec<String> {
        let names = self.tokens.iter().filter_map(|token| match &token.kind {
            TokenKind::Scenario(name) => Some(name.clone()),
            _ => None,
        });
        indexmap::IndexSet::<String>::from_iter(names)
            .into_iter()
            .collect()
    }

    pub fn collect_files(&self) -> Vec<&'a str> {
        self.tokens
            .iter()
            .filter(|token| token.kind == TokenKind::File)
            .map(|token| token.raw)
            .collect()
    }

    pub fn has_quantity(&self) -> bool {
        self.tokens
            .iter()
            .any(|token| matches!(token.kind, TokenKind::Quantity(_) | TokenKind::Period(_)))
    }

    /// Returns the token before `index`, skipping approximators such as "about".
    pub fn find_previous_token(&self, index: usize) -> Option<&Token<'a>> {
        self.tokens[..index]
            .iter()
            .rfind(|token| !token.has_cue(Cue::About))
    }

    /// Returns the token range of the clause that contains `index`.
    pub fn get_clause_range(&self, index: usize) -> std::ops::Range<usize> {
        let start = self.tokens[..index]
            .iter()
            .rposition(Token::is_clause_boundary)
            .map_or(0, |boundary| boundary + 1);
        let length = self.tokens[index..]
            .iter()
            .skip(1)
            .position(Token::is_clause_boundary);
        start..length.map_or(self.tokens.len(), |length| index + 1 + length)
    }
}

impl Tokenizer<'_> {
    /// Returns the kind of the token at the start of `words`.
    fn read_token(&self, words: &[&str], raw: &str, preceding: &[Token]) -> PrefixMatch<TokenKind> {
        let follows_cue = |cues: &[Cue]| {
            preceding
                .iter()
                .rfind(|token| !token.has_cue(Cue::About))
                .is_some_and(|token| token.has_any_cue(cues))
        };
        let is_variable = |entry: &LexiconEntry| matches!(entry, LexiconEntry::Variable { .. });
        let hides_variable = self.prefers_variables
            && self
                .lexicon
                .find_longest_match(words, is_variable)
                .is_some();
        let phrase = self.lexicon.find_longest_match(words, |entry| match entry {
            LexiconEntry::Scenario(_) => !hides_variable,
            LexiconEntry::Cues(cues) if cues.contains(Cue::Quote) => {
                preceding.iter().any(|token| {
                    token
                        .as_variable()
                        .is_some_and(|name| self.is_currency(name))
                })
            }
            _ => true,
        });
        let build_unknown =
            |word_count: usize| PrefixMatch::new(TokenKind::Word(CueSet::default()), word_count);
        let lexeme_count = lexer::split_lexemes(raw).len();
        if is_label(words, raw, lexeme_count)
            && phrase.is_none_or(|phrase| phrase.word_count < lexeme_count)
        {
            return build_unknown(lexeme_count);
        }
        let parsed = parse_leading_quantity(words, preceding);
        let is_ordinal = lexeme_count > 1
            && parsed.is_some()
            && matches!(words, [_, "am" | "pm" | "st" | "nd" | "rd" | "th", ..]);
        if is_ordinal || is_confidence_level(words) {
            return build_unknown(2);
        }
        if let Some(PrefixMatch {
            value: parsed,
            word_count,
        }) = parsed
        {
            let next_word = words.get(word_count).copied().unwrap_or_default();
            let is_phrase = match phrase.map(|phrase| (phrase.value, phrase.word_count)) {
                Some((LexiconEntry::Variable { .. }, length))
                    if length == word_count && matches!(parsed.unit, QuantityUnit::Time(_)) =>
                {
                    false
                }
                // "2008" is a scenario unless it is a seed, a count or a level.
                Some((LexiconEntry::Scenario(_), length)) if length == word_count => {
                    let is_level = follows_cue(&[Cue::To])
                        && preceding
                            .iter()
                            .any(|token| token.as_variable().is_some() || token.has_cue(Cue::Seed));
                    parsed.unit == QuantityUnit::Unitless
                        && !(is_level
                            || follows_cue(&[Cue::Seed])
                            || is_cue_word(next_word, Cue::Paths))
                }
                Some((_, length)) => length >= word_count && (length > 1 || words[0].len() <= 2),
                None => false,
            };
            if !is_phrase {
                let is_span = is_cue_word(next_word, Cue::Horizon)
                    || is_cue_word(next_word, Cue::Outcome)
                    || follows_cue(&[Cue::Horizon])
                    || preceding.last().is_some_and(|token| {
                        token.matches_phrase(&["for", "over", "within"])
                            || token.has_cue(Cue::To)
                                && preceding.iter().any(|token| token.has_cue(Cue::Horizon))
                    });
                return self.classify_quantity(
                    parsed,
                    word_count,
                    words,
                    is_span || words[word_count - 1].ends_with('s'),
                );
            }
        }
        let Some(PrefixMatch {
            value: entry,
            word_count,
        }) = phrase
        else {
            return build_unknown(1);
        };
        match entry {
            LexiconEntry::Cues(cues) => PrefixMatch::new(TokenKind::Word(*cues), word_count),
            LexiconEntry::Scenario(name) => {
                PrefixMatch::new(TokenKind::Scenario(name.clone()), word_count)
            }
            LexiconEntry::Variable { name, is_inverse } => PrefixMatch::new(
                TokenKind::Variable {
                    name: name.clone(),
                    is_inverse: *is_inverse,
                },
                word_count + self.count_trailing_nouns(name, &words[word_count..]),
            ),
        }
    }

    fn is_currency(&self, name: &str) -> bool {
        self.world.lookup_variable(name).is_some_and(|id| {
            [
                self.world[id].unit.as_deref().unwrap_or_default(),
                &self.world[id].label,
            ]
            .iter()
            .any(|text| text.contains(" per "))
        })
    }

    /// Classifies a quantity. "Ten-year" is a yield unless the surrounding words make it a period.
    fn classify_quantity(
        &self,
        parsed: Quantity,
        word_count: usize,
        words: &[&str],
        is_span: bool,
    ) -> PrefixMatch<TokenKind> {
        let QuantityUnit::Time(letter) = parsed.unit else {
            return PrefixMatch::new(TokenKind::Quantity(parsed), word_count);
        };
        let (value, letter) = match letter {
            'Y' if parsed.value.fract() != 0.0 => (12.0 * parsed.value, 'M'),
            _ => (parsed.value, letter),
        };
        let period_text = format!("{value}{letter}");
        // "The 3-month T-bill" is a yield too.
        let is_tenor = |entry: &LexiconEntry| {
            let LexiconEntry::Variable { name, .. } = entry else {
                return false;
            };
            let tenor = self
                .world
                .lookup_variable(name)
                .and_then(|id| self.world[id].what_if.tenor);
            tenor.is_some_and(|tenor| tenor > 0.0)
        };
        let is_yield = words
            .get(word_count)
            .is_some_and(|noun| is_cue_word(noun, Cue::RateNoun))
            || !is_span
                && words
                    .get(word_count)
                    .is_some_and(|word| word.starts_with(char::is_alphabetic))
                && self
                    .lexicon
                    .find_longest_match(&words[word_count..], is_tenor)
                    .is_some();
        match (
            self.world.lookup_variable(&period_text).filter(|_| {
                is_yield || !is_span && (letter == 'Y' || words[word_count - 1] == "m")
            }),
            period_text.parse(),
        ) {
            (Some(id), _) => {
                let name = self.world[id].name.clone();
                let word_count =
                    word_count + self.count_trailing_nouns(&name, &words[word_count..]);
                PrefixMatch::new(
                    TokenKind::Variable {
                        name,
                        is_inverse: false,
                    },
                    word_count,
                )
            }
            (None, Ok(period)) if !is_yield => {
                PrefixMatch::new(TokenKind::Period(period), word_count)
            }
            _ => PrefixMatch::new(TokenKind::Quantity(parsed), word_count),
        }
    }

    /// Counts the leading `words` that only name the variable's category, such as "prices" in "oil
    /// prices".
    fn count_trailing_nouns(&self, name: &str, words: &[&str]) -> usize {
        let variable = self
            .world
            .lookup_variable(name)
            .filter(|_| name != ShockSpec::CURVE)
            .map(|id| &self.world[id]);
        let is_matching_noun = |word: &&&str| match variable {
            None => is_cue_word(word, Cue::RateNoun),
            Some(variable) if variable.is_rate() => is_cue_word(word, Cue::RateNoun),
            Some(variable) => {
                is_cue_word(word, Cue::PriceNoun)
                    || (variable.unit.as_deref() == Some("index")
                        && is_cue_word(word, Cue::ShareNoun))
            }
        };
        let count = words.iter().take_while(is_matching_noun).count();
        // In "spread over a year", "spread" is a verb.
        count - usize::from(count > 0 && words[count - 1..].starts_with(&["spread", "over"]))
    }
}

/// Returns whether `raw`, whose `lexeme_count` lexemes begin `words`, is a name such as "q3" or
/// "spx20", or a run ID. Its digits are not a quantity.
fn is_label(words: &[&str], raw: &str, lexeme_count: usize) -> bool {
    let is_id = raw.len() >= MIN_ID_LENGTH
        && raw.chars().all(|c| c.is_ascii_hexdigit())
        && raw.parse::<f64>().is_err();
    (is_id || words[0].starts_with(char::is_alphabetic))
        && raw.contains(|c: char| c.is_ascii_digit())
        && !raw.contains(['%', '=', '+', '-', ' ', '$'])
        && words[0] != "x"
        && lexeme_count <= words.len()
        && raw.to_lowercase().starts_with(words[0])
}

/// Returns whether `words` begin with a confidence level, as in "99% VaR".
fn is_confidence_level(words: &[&str]) -> bool {
    const MEASURES: [&str; 9] = [
        "var",
        "es",
        "cvar",
        "expected",
        "value",
        "confidence",
        "level",
        "tail",
        "shortfall",
    ];
    matches!(words, ["95" | "99" | "97.5", "%", noun, ..] if MEASURES.contains(noun))
        || matches!(
            words,
            [
                "95" | "99" | "97.5",
                "%",
                "baseline" | "stressed",
                "var",
                ..
            ]
        )
}

/// Parses the quantity at the start of `words`. "Over a quarter"
/// is a period, and "for a quarter drop" is a size.
fn parse_leading_quantity(words: &[&str], preceding: &[Token]) -> Option<PrefixMatch<Quantity>> {
    let build_unsigned = |value, unit| Quantity {
        value,
        unit,
        is_signed: false,
    };
    if words[0] == "parity" {
        return Some(PrefixMatch::new(
            build_unsigned(1.0, QuantityUnit::Unitless),
            1,
        ));
    }
    let PrefixMatch {
        value: parsed,
        word_count,
    } = quantity::parse_quantity(words)?;
    let is_time = parsed.unit == QuantityUnit::Percent
        && words[word_count - 1].starts_with("quarter")
        && preceding
            .last()
            .is_some_and(|token| token.has_any_cue(&[Cue::Over, Cue::Hold]))
        && words
            .get(word_count)
            .is_none_or(|next| !is_cue_word(next, Cue::Up) && !is_cue_word(next, Cue::Down));
    Some(PrefixMatch::new(
        if is_time {
            build_unsigned(parsed.value / 25.0, QuantityUnit::Time('Q'))
        } else {
            parsed
        },
        word_count,
    ))
}
