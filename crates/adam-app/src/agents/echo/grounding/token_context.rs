//! Infers a token's subject, measure and direction from the surrounding words.

use std::ops::Range;

use super::{
    evidence::FactSubject,
    lexicon::{
        AGGREGATE, APPROXIMATION, COMPARISON, GAIN, HYPOTHETICAL, LOSS, LexiconCategory, PORTFOLIO,
        PREPOSITION, PRONOUN, is_decrease_word, is_increase_word,
    },
    tokenizer::{TextToken, TextTokenKind},
};
use crate::intent_parser::quantity::Quantity;

// Search distances, in tokens. They are heuristics.
/// From a figure to a word that gives its direction or negates it.
pub const MODIFIER_DISTANCE: usize = 3;
/// From a figure to a following market that may be its subject.
const MARKET_DISTANCE: usize = 6;
/// From a figure to a following market that rules out the whole portfolio as its subject.
const COMPONENT_DISTANCE: usize = 3;

pub struct TokenContext<'a> {
    tokens: &'a [TextToken],
    index: usize,
    sentence: Range<usize>,
    clause: Range<usize>,
}

impl TextToken {
    pub fn is_in(&self, list: LexiconCategory) -> bool {
        matches!(self.kind, TextTokenKind::Word) && list.contains_word(&self.word)
    }

    pub fn is_figure(&self) -> bool {
        matches!(
            self.kind,
            TextTokenKind::Figure(_) | TextTokenKind::Citation(_)
        )
    }

    fn filter_subjects(&self, predicate: fn(&FactSubject) -> bool) -> Vec<FactSubject> {
        match &self.kind {
            TextTokenKind::Name(subjects) => subjects
                .iter()
                .filter(|subject| predicate(subject))
                .cloned()
                .collect(),
            _ => Vec::new(),
        }
    }

    fn get_markets(&self) -> Vec<FactSubject> {
        self.filter_subjects(|subject| {
            !matches!(subject, FactSubject::Event(_) | FactSubject::Run(_))
        })
    }

    /// Returns 1 for a rise or gain, and -1 for a fall or loss.
    pub fn get_direction(&self) -> Option<f64> {
        let word = matches!(self.kind, TextTokenKind::Word).then_some(self.word.as_str())?;
        (LOSS.contains_word(word) || is_decrease_word(word))
            .then_some(-1.0)
            .or((GAIN.contains_word(word) || is_increase_word(word)).then_some(1.0))
    }
}

impl<'a> TokenContext<'a> {
    pub fn new(tokens: &'a [TextToken], index: usize) -> Self {
        let find_bounds = |is_delimiter: fn(&TextToken) -> bool| {
            tokens[..index]
                .iter()
                .rposition(is_delimiter)
                .map_or(0, |offset| offset + 1)
                ..tokens[index..]
                    .iter()
                    .position(is_delimiter)
                    .map_or(tokens.len(), |offset| index + offset)
                    .max(index + 1)
        };
        Self {
            tokens,
            index,
            sentence: find_bounds(|token| {
                matches!(
                    token.kind,
                    TextTokenKind::Delimiter {
                        ends_sentence: true
                    }
                )
            }),
            clause: find_bounds(|token| matches!(token.kind, TextTokenKind::Delimiter { .. })),
        }
    }

    pub fn get_sentence(&self) -> &'a [TextToken] {
        &self.tokens[self.sentence.clone()]
    }

    pub fn get_clause(&self) -> &'a [TextToken] {
        &self.tokens[self.clause.clone()]
    }

    /// Iterates backwards over the preceding tokens of this sentence and the previous one.
    pub fn iter_preceding(&self) -> impl Iterator<Item = &'a TextToken> + use<'a> {
        let start = Self::new(self.tokens, self.sentence.start.saturating_sub(2))
            .sentence
            .start;
        self.tokens[start.min(self.index)..self.index].iter().rev()
    }

    /// Iterates backwards over the preceding tokens of the clause.
    pub fn iter_clause_before(&self) -> impl Iterator<Item = &'a TextToken> + use<'a> {
        self.tokens[self.clause.start..self.index].iter().rev()
    }

    /// Iterates over the following tokens of the clause, up to the next figure.
    pub fn iter_clause_after(&self) -> impl Iterator<Item = &'a TextToken> + use<'a> {
        self.tokens[self.index + 1..self.clause.end]
            .iter()
            .take_while(|token| !token.is_figure())
    }

    fn iter_sentence_before(&self) -> impl Iterator<Item = &'a TextToken> + use<'a> {
        self.tokens[self.sentence.start..self.index].iter().rev()
    }

    pub fn is_preceded_by(&self, words: &[&str]) -> bool {
        self.iter_clause_before()
            .find(|token| !token.is_in(APPROXIMATION))
            .is_some_and(|token| words.contains(&token.word.as_str()))
    }

    /// Returns the markets named within `max_distance` tokens after this one, as in "436k from
    /// equities".
    fn find_markets_after(&self, max_distance: usize) -> Vec<FactSubject> {
        let mut after = self.iter_clause_after().take(max_distance);
        match after.position(|token| token.is_in(PREPOSITION) || !token.get_markets().is_empty()) {
            Some(offset) if self.tokens[self.index + 1 + offset].is_in(PREPOSITION) => after
                .take_while(|token| !token.is_in(PORTFOLIO))
                .map(TextToken::get_markets)
                .find(|markets| !markets.is_empty())
                .unwrap_or_default(),
            Some(0) => self.tokens[self.index + 1].get_markets(),
            _ => Vec::new(),
        }
    }

    /// Returns the markets or holdings that the token refers to.
    pub fn resolve_markets(&self) -> Vec<FactSubject> {
        let is_subject = |&index: &usize| {
            !self.tokens[index].get_markets().is_empty()
                && !self.tokens[index.saturating_sub(2)..index]
                    .iter()
                    .any(|token| token.is_in(COMPARISON))
        };
        let find_nearest = |from: usize| {
            (from..self.index)
                .rfind(is_subject)
                .map(|index| self.tokens[index].get_markets())
        };
        let clause_markets = [
            find_nearest(self.clause.start).unwrap_or_default(),
            self.find_markets_after(MARKET_DISTANCE),
        ]
        .concat();
        let has_pronoun = self
            .iter_sentence_before()
            .any(|token| token.is_in(PRONOUN));
        match clause_markets.is_empty() {
            true if self
                .iter_clause_before()
                .any(|token| token.is_in(PORTFOLIO)) =>
            {
                clause_markets
            }
            true => find_nearest(self.sentence.start)
                .or_else(|| {
                    self.iter_preceding()
                        .map(TextToken::get_markets)
                        .find(|markets| has_pronoun && !markets.is_empty())
                })
                .or_else(|| {
                    self.tokens[self.index..self.sentence.end]
                        .iter()
                        .map(TextToken::get_markets)
                        .find(|markets| {
                            self.iter_clause_after().any(|token| token.is_in(PRONOUN))
                                && !markets.is_empty()
                        })
                })
                .unwrap_or_default(),
            false => clause_markets,
        }
    }

    /// Returns whether the token refers to a market or holding, as opposed to the whole portfolio.
    pub fn refers_to_component(&self, is_aggregate: impl Fn(&TextToken) -> bool) -> bool {
        // Matches phrases such as "the largest share of the 570k average loss".
        if self
            .iter_clause_before()
            .take(2)
            .map(|token| token.word.as_str())
            .eq(["the", "of"])
            && self.iter_clause_after().take(1).any(&is_aggregate)
        {
            return false;
        }
        let names_market = |token: &TextToken| !token.get_markets().is_empty();
        let nearest = self
            .iter_sentence_before()
            .find(|token| names_market(token) || token.is_in(PORTFOLIO));
        let is_in_clause = self.iter_clause_before().any(names_market);
        !self.find_markets_after(COMPONENT_DISTANCE).is_empty()
            || nearest.is_some_and(names_market)
                && (is_in_clause
                    || !self
                        .get_clause()
                        .iter()
                        .any(|token| is_aggregate(token) || token.is_in(PORTFOLIO)))
    }

    /// Returns the nearest subjects that satisfy `predicate`, searching the clause, the rest of the
    /// sentence, then the previous sentence.
    pub fn find_nearest_subjects(&self, predicate: fn(&FactSubject) -> bool) -> Vec<FactSubject> {
        let later = self.tokens[self.index..self.sentence.end].iter();
        let mut candidates = self
            .iter_clause_before()
            .chain(self.iter_clause_after())
            .chain(self.iter_sentence_before())
            .chain(later)
            .chain(self.iter_preceding());
        candidates
            .find_map(|token| {
                Some(token.filter_subjects(predicate)).filter(|subjects| !subjects.is_empty())
            })
            .unwrap_or_default()
    }

    /// Returns `var` or `es` if the text assigns that measure to the token. A figure in parentheses
    /// or after "or" inherits the measure of the preceding figure.
    pub fn resolve_measure(&self) -> Option<&'a str> {
        let is_measure = |token: &&TextToken| ["var", "es"].contains(&token.word.as_str());
        let is_bare = self.get_clause().iter().all(|token| {
            token.get_direction().is_none()
                && !token.is_in(AGGREGATE)
                && token.get_markets().is_empty()
        });
        let before = if is_bare {
            self.iter_sentence_before()
                .find(|token| {
                    is_measure(token)
                        || token.is_in(AGGREGATE)
                        || token.is_in(GAIN)
                        || !token.get_markets().is_empty()
                })
                .filter(is_measure)
        } else {
            self.iter_clause_before().find(is_measure)
        };
        self.iter_clause_after()
            .take(1)
            .find(is_measure)
            .or(before)
            .map(|token| token.word.as_str())
    }

    /// Returns the direction word just after the token, or else the nearest one before it.
    pub fn find_direction_word(&self) -> Option<&'a TextToken> {
        let has_direction = |token: &&TextToken| token.get_direction().is_some();
        let next = self
            .iter_clause_after()
            .take_while(|token| !token.is_in(PREPOSITION) && !token.is_in(HYPOTHETICAL))
            .take(MODIFIER_DISTANCE)
            .find(has_direction);
        next.or_else(|| self.iter_sentence_before().find(has_direction))
    }

    /// Returns 1 or -1, or 0 if the figure's sign contradicts the direction word.
    pub fn resolve_direction(&self, written: Option<Quantity>) -> Option<f64> {
        let sign = written
            .filter(|written| written.is_signed)
            .map(|written| written.value.signum());
        match (
            sign,
            self.iter_clause_before()
                .chain(self.iter_clause_after().take(1))
                .find_map(TextToken::get_direction),
        ) {
            (Some(sign), Some(word)) if sign != word && !self.is_preceded_by(&["to", "at"]) => {
                Some(0.0)
            }
            _ => sign.or(self.find_direction_word()?.get_direction()),
        }
    }

    /// Like [`TokenContext::resolve_direction`], except that a rising loss is still a loss.
    pub fn resolve_pnl_direction(&self, written: Option<Quantity>) -> Option<f64> {
        let is_noun = |token: &&TextToken| token.is_in(LOSS) || token.is_in(GAIN);
        match self.find_direction_word() {
            _ if written.is_some_and(|written| written.is_signed) => {
                self.resolve_direction(written)
            }
            Some(word)
                if !is_noun(&word)
                    && (self.is_preceded_by(&["to"])
                        || self
                            .iter_clause_before()
                            .any(|token| ["loss", "losses"].contains(&token.word.as_str()))) =>
            {
                self.iter_preceding().find(is_noun)?.get_direction()
            }
            word => word?.get_direction(),
        }
    }
}
