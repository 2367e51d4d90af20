//! Compares the subject, measure, time and direction of a known value with the words around a figure.

use super::{
    evidence::{FactScope, FactSubject, KnownValue, SignConvention, TimePoint},
    lexicon::{
        AGGREGATE, BASELINE, BOUND, END, GAIN, LexiconCategory, NEGATION, PATH_PEAK, PEAK,
        TRIGGERED,
    },
    literals::ParsedFigure,
    token_context::{MODIFIER_DISTANCE, TokenContext},
    tokenizer::TextToken,
};
use crate::intent_parser::quantity::{Quantity, QuantityUnit};

/// Ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchQuality {
    Exact,
    /// Nothing is contradicted, but a required qualifier is missing.
    Underspecified,
    WrongDirection,
    WrongSubject,
}

pub fn contains_listed_word(tokens: &[TextToken], list: LexiconCategory) -> bool {
    tokens.iter().any(|token| token.is_in(list))
}

/// Matches "where it is triggered" and "if triggered".
fn is_conditional_on_event(clause: &[TextToken]) -> bool {
    contains_listed_word(clause, TRIGGERED) && clause.iter().any(|token| token.word == "where")
        || clause
            .array_windows()
            .any(|[first, second]| first.word == "if" && second.is_in(TRIGGERED))
}

fn classify_match(is_wrong: bool, is_underspecified: bool) -> MatchQuality {
    if is_wrong {
        MatchQuality::WrongSubject
    } else if is_underspecified {
        MatchQuality::Underspecified
    } else {
        MatchQuality::Exact
    }
}

impl FactScope {
    fn match_context(&self, context: &TokenContext) -> MatchQuality {
        let match_subject = |expected: &Option<FactSubject>,
                             predicate: fn(&FactSubject) -> bool| {
            let stated = context.find_nearest_subjects(predicate);
            expected.as_ref().map_or(MatchQuality::Exact, |expected| {
                classify_match(
                    !stated.is_empty() && !stated.contains(expected),
                    stated.is_empty(),
                )
            })
        };
        let markets = context.resolve_markets();
        let measure = context.resolve_measure();
        let sentence = context.get_sentence();
        let clause = context.get_clause();
        let is_stated = |list| {
            contains_listed_word(sentence, list)
                || context.iter_preceding().any(|token| token.is_in(list))
        };
        let is_comparand = context
            .iter_preceding()
            .take(2)
            .any(|token| ["than", "against", "versus"].contains(&token.word.as_str()));
        let is_baseline_clause = contains_listed_word(clause, BASELINE)
            && clause.iter().filter(|token| token.is_figure()).count() == 1
            && self.event.is_none();
        let is_other_time_point = |expected, other| {
            contains_listed_word(sentence, other)
                && !contains_listed_word(sentence, expected)
                && contains_listed_word(clause, other)
        };
        let qualities = [
            match self.markets.is_empty() {
                true => classify_match(
                    context.refers_to_component(|token| token.is_in(AGGREGATE)),
                    false,
                ),
                false => classify_match(
                    !markets.is_empty()
                        && !markets.iter().any(|stated| self.markets.contains(stated)),
                    markets.is_empty(),
                ),
            },
            match_subject(&self.event, |subject| {
                matches!(subject, FactSubject::Event(_))
            }),
            match_subject(&self.run, |subject| matches!(subject, FactSubject::Run(_))),
            classify_match(
                measure.is_some() && measure != self.measure,
                measure != self.measure,
            ),
            classify_match(
                is_baseline_clause && !self.is_baseline,
                self.is_baseline && !is_stated(BASELINE) && !is_comparand,
            ),
            classify_match(
                self.event.is_none() && self.markets.is_empty() && is_conditional_on_event(clause),
                false,
            ),
            classify_match(
                false,
                self.time_point == Some(TimePoint::PathPeak) && !is_stated(PATH_PEAK),
            ),
            classify_match(
                self.time_point == Some(TimePoint::Peak) && is_other_time_point(PEAK, END)
                    || self.time_point == Some(TimePoint::End) && is_other_time_point(END, PEAK),
                false,
            ),
        ];
        qualities.into_iter().fold(MatchQuality::Exact, Ord::max)
    }
}

impl KnownValue {
    fn matches_direction(&self, context: &TokenContext, written: Option<Quantity>) -> bool {
        let direction = context.resolve_direction(written);
        let sign = self.value.signum();
        let is_cited = written.is_none();
        let nearby_direction = context
            .iter_clause_before()
            .take(MODIFIER_DISTANCE)
            .find_map(TextToken::get_direction);
        let has_matching_sign = written.is_none_or(|written| written.value * sign >= 0.0);
        match self.sign_convention {
            SignConvention::Loss if is_cited => {
                nearby_direction.is_none() || context.resolve_pnl_direction(None) == Some(-sign)
            }
            SignConvention::Move if is_cited => {
                nearby_direction.is_none_or(|direction| direction == sign)
                    && !context.is_preceded_by(&["to"])
            }
            SignConvention::Loss => context.resolve_pnl_direction(written).unwrap_or(-1.0) == -sign,
            SignConvention::Move => {
                direction == Some(sign) && !context.is_preceded_by(&["to", "at"])
            }
            SignConvention::Amount
                if self.scope.measure.is_some()
                    && sign < 0.0
                    && contains_listed_word(context.get_clause(), GAIN) =>
            {
                true
            }
            SignConvention::Amount => {
                has_matching_sign
                    && !(self.scope.measure.is_some()
                        && context
                            .iter_clause_before()
                            .chain(context.iter_clause_after().take(1))
                            .any(|token| token.is_in(GAIN)))
            }
            SignConvention::Level(start) if context.is_preceded_by(&["to"]) => {
                has_matching_sign
                    && context
                        .iter_clause_before()
                        .find_map(TextToken::get_direction)
                        .is_none_or(|direction| direction * (self.value - start) >= 0.0)
            }
            SignConvention::Level(_) => {
                has_matching_sign
                    && !context.is_preceded_by(&["by"])
                    && context
                        .iter_clause_before()
                        .next()
                        .is_none_or(|word| word.get_direction().is_none())
            }
            SignConvention::Quoted(expected) => expected
                .zip(direction)
                .map_or(has_matching_sign, |(expected, direction)| {
                    expected == direction
                }),
        }
    }

    /// Matches this value's scope and direction against `context`. `written` is `None` for a
    /// citation, which supplies its own direction if the text states none.
    pub fn match_context(&self, context: &TokenContext, written: Option<Quantity>) -> MatchQuality {
        let is_negated = context
            .iter_clause_before()
            .take(MODIFIER_DISTANCE)
            .any(|token| token.is_in(NEGATION))
            || context
                .iter_clause_before()
                .next()
                .is_some_and(|token| token.is_in(BOUND));
        let scope_quality = match self.sign_convention {
            SignConvention::Quoted(_) => {
                let stated = context.resolve_markets();
                classify_match(
                    stated.is_empty() != self.scope.markets.is_empty()
                        && !matches!(self.unit, QuantityUnit::Time(_))
                        || !stated.is_empty()
                            && !stated
                                .iter()
                                .any(|stated| self.scope.markets.contains(stated)),
                    false,
                )
            }
            _ => self.scope.match_context(context),
        };
        scope_quality.max(if self.matches_direction(context, written) && !is_negated {
            MatchQuality::Exact
        } else {
            MatchQuality::WrongDirection
        })
    }

    pub fn is_within_rounding(&self, written: &ParsedFigure) -> bool {
        /// Maximum relative error of a figure without decimals; a heuristic that rejects coarse
        /// rounding of small values, such as 1.4 written as 1.
        const MAX_RELATIVE_ERROR: f64 = 0.1;
        let rounds_to_zero_bp = self.value.abs() < 0.5 && self.unit == QuantityUnit::BasisPoints;
        let difference = (self.value.abs() - written.quantity.value.abs()).abs();
        self.unit == written.quantity.unit
            && difference <= written.tolerance
            && (written.has_decimals
                || difference <= MAX_RELATIVE_ERROR * self.value.abs()
                || rounds_to_zero_bp)
    }
}
