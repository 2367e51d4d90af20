//! Verifies a figure, date, citation or directional claim against the evidence.

use std::ops::Range;

use adam_core::time::Period;

use super::{
    GroundingEvidence,
    evidence::{FactSubject, KnownDate, KnownValue, SignConvention, TimePoint},
    lexicon::{BASELINE, HYPOTHETICAL, NEGATION, PEAK, PORTFOLIO},
    literals::{ParsedFigure, PartialDate},
    matching::{MatchQuality, contains_listed_word},
    token_context::{MODIFIER_DISTANCE, TokenContext},
    tokenizer::{TextToken, TextTokenKind},
};
use crate::{
    agents::echo::{FactValue, RunFact},
    intent_parser::quantity::{Quantity, QuantityUnit},
};

/// The unitless figures that may be a year.
const YEAR_RANGE: Range<f64> = 1900.0..2100.0;
/// The allowed error of a stated interval between two dates; a heuristic.
const INTERVAL_RELATIVE_TOLERANCE: f64 = 0.1;
/// Half a unit, which is the error of rounding an interval to a whole number.
const MAX_INTERVAL_TOLERANCE: f64 = 0.5;
/// The tokens after a name that are searched for the object of its verb; a heuristic.
const OBJECT_DISTANCE: usize = 4;

pub enum TokenVerdict<'a> {
    /// Holds the matched fact and, for a citation, its replacement text.
    Accepted {
        fact: Option<&'a RunFact>,
        replacement: Option<String>,
    },
    Rejected(&'static str),
}

const ACCEPTED_WITHOUT_FACT: TokenVerdict = TokenVerdict::Accepted {
    fact: None,
    replacement: None,
};

impl GroundingEvidence {
    pub(super) fn verify_figure(
        &self,
        written: &ParsedFigure,
        context: &TokenContext,
        restated: Option<&RunFact>,
    ) -> TokenVerdict<'_> {
        let Quantity { value, unit, .. } = written.quantity;
        let candidates = self
            .figures
            .iter()
            .filter(|known_value| known_value.is_within_rounding(written));
        // A percentage in parentheses after an amount must belong to that amount.
        let has_fraction = |fact: &&RunFact| {
            unit == QuantityUnit::Percent
                && matches!(
                    fact.value,
                    FactValue::Loss {
                        fraction: Some(_),
                        ..
                    } | FactValue::Money {
                        fraction: Some(_),
                        ..
                    }
                )
        };
        let candidates = candidates.filter(|known_value| {
            restated.filter(has_fraction).is_none_or(|fact| {
                known_value.fact.is_some_and(|index| {
                    self.facts[index].value.format_magnitude().split(' ').next()
                        == fact.value.format_magnitude().split(' ').next()
                })
            })
        });
        let best = candidates
            .map(|known_value| {
                (
                    known_value.match_context(context, Some(written.quantity)),
                    known_value,
                )
            })
            .min_by_key(|&(quality, _)| quality);
        match best {
            Some((MatchQuality::Exact, known_value)) => TokenVerdict::Accepted {
                fact: known_value.fact.map(|index| &self.facts[index]),
                replacement: None,
            },
            _ if self.is_conventional_figure(value, unit, context) => ACCEPTED_WITHOUT_FACT,
            Some((MatchQuality::Underspecified, _)) => {
                TokenVerdict::Rejected("does not say what it is of")
            }
            Some((MatchQuality::WrongDirection, _)) => {
                TokenVerdict::Rejected("does not have the direction of its fact")
            }
            Some((MatchQuality::WrongSubject, _)) => {
                TokenVerdict::Rejected("is a figure of something else")
            }
            None => TokenVerdict::Rejected("is not among the facts"),
        }
    }

    /// Returns whether the figure needs no fact: a confidence level, a year of the run, or the
    /// interval between two of its dates.
    fn is_conventional_figure(
        &self,
        value: f64,
        unit: QuantityUnit,
        context: &TokenContext,
    ) -> bool {
        let is_followed_by = |words: &[&str]| {
            context
                .iter_clause_after()
                .take(2)
                .any(|token| words.contains(&token.word.as_str()))
        };
        let has_tail_measure = context
            .get_sentence()
            .iter()
            .any(|token| ["var", "es"].contains(&token.word.as_str()));
        let iter_dates = || {
            self.dates
                .iter()
                .filter_map(|known_date| known_date.date.to_date())
        };
        match unit {
            QuantityUnit::Percent if value == 99.0 => {
                is_followed_by(&["var", "es", "confidence", "level", "figures", "tail"])
                    && has_tail_measure
                    || context.is_preceded_by(&["at"])
                        && context
                            .iter_clause_before()
                            .take(2)
                            .any(|token| ["var", "es"].contains(&token.word.as_str()))
                    || is_followed_by(&["figures"])
                    || matches!(
                        context
                            .iter_preceding()
                            .take(2)
                            .map(|token| &*token.word)
                            .collect::<Vec<_>>()[..],
                        ["(", "var" | "es"]
                    )
            }
            QuantityUnit::Percent if value == 1.0 => {
                has_tail_measure
                    && (context.is_preceded_by(&["worst"])
                        || is_followed_by(&["paths", "outcomes", "cases", "chance"]))
            }
            QuantityUnit::Unitless if YEAR_RANGE.contains(&value) => {
                iter_dates().any(|date| f64::from(date.year()) == value)
                    || self.is_known_word(&value.to_string())
                        && context.find_direction_word().is_none()
            }
            QuantityUnit::Unitless if [2.0, 3.0].contains(&value) => {
                context.is_preceded_by(&["the", "these", "those"])
            }
            QuantityUnit::Time(letter) => {
                format!("1{letter}").parse::<Period>().is_ok_and(|period| {
                    iter_dates().any(|from| {
                        iter_dates().any(|to| {
                            (f64::from((to - from).get_days()) / 365.0 / period.get_years() - value)
                                .abs()
                                < (INTERVAL_RELATIVE_TOLERANCE * value).min(MAX_INTERVAL_TOLERANCE)
                        })
                    })
                })
            }
            _ => false,
        }
    }

    pub(super) fn verify_date(
        &self,
        stated: PartialDate,
        context: &TokenContext,
    ) -> TokenVerdict<'_> {
        let is_event = |token: &TextToken| match &token.kind {
            TextTokenKind::Name(subjects) => matches!(subjects[..], [FactSubject::Event(_)]),
            _ => false,
        };
        let clause = context.get_clause();
        let is_matching_date = |KnownDate { fact, date, scope }: &&KnownDate| {
            stated.is_consistent_with(*date)
                && match () {
                    () if fact.is_none() => true,
                    () if contains_listed_word(clause, PEAK) => {
                        scope.time_point == Some(TimePoint::Peak) || !scope.markets.is_empty()
                    }
                    () if clause.iter().any(is_event)
                        && !clause.iter().any(TextToken::is_figure) =>
                    {
                        scope.event.as_ref().is_some_and(|expected| {
                            context
                                .find_nearest_subjects(|subject| {
                                    matches!(subject, FactSubject::Event(_))
                                })
                                .contains(expected)
                        })
                    }
                    () => true,
                }
        };
        self.dates.iter().find(is_matching_date).map_or(
            TokenVerdict::Rejected("is not the date that the facts give"),
            |KnownDate { fact, .. }| TokenVerdict::Accepted {
                fact: fact.map(|index| &self.facts[index]),
                replacement: None,
            },
        )
    }

    pub(super) fn verify_citation(&self, id: &str, context: &TokenContext) -> TokenVerdict<'_> {
        let Some(index) = self.facts.iter().position(|fact| fact.id == id) else {
            return TokenVerdict::Rejected("is not the ID of a fact");
        };
        let fact = &self.facts[index];
        let known_value = self
            .figures
            .iter()
            .find(|known_value| known_value.fact == Some(index));
        let states_direction = context
            .iter_clause_before()
            .take(MODIFIER_DISTANCE)
            .any(|token| token.get_direction().is_some());
        let figure = if states_direction {
            fact.value.format_magnitude()
        } else {
            fact.value.to_string()
        };
        let is_named = context
            .get_sentence()
            .iter()
            .any(|token| matches!(token.kind, TextTokenKind::Name(_)) || token.is_in(PORTFOLIO));
        let replacement = match known_value.map_or(MatchQuality::Exact, |known_value| {
            known_value.match_context(context, None)
        }) {
            MatchQuality::Exact if is_named || known_value.is_none() => figure,
            MatchQuality::Exact | MatchQuality::Underspecified => {
                format!("{figure} [{}]", fact.label)
            }
            MatchQuality::WrongDirection => return TokenVerdict::Rejected("goes the other way"),
            MatchQuality::WrongSubject => {
                return TokenVerdict::Rejected("is a figure of something else");
            }
        };
        TokenVerdict::Accepted {
            fact: Some(fact),
            replacement: Some(replacement),
        }
    }

    /// Verifies a directional claim without a figure, such as "oil rose".
    pub(super) fn verify_name(
        &self,
        subjects: &[FactSubject],
        context: &TokenContext,
    ) -> TokenVerdict<'_> {
        let verb = context
            .iter_clause_after()
            .take(2)
            .take_while(|token| matches!(token.kind, TextTokenKind::Word))
            .find(|token| token.get_direction().is_some());
        let is_plain_claim = !context.get_clause().iter().any(TextToken::is_figure)
            && !contains_listed_word(context.get_sentence(), HYPOTHETICAL)
            && !contains_listed_word(context.get_sentence(), BASELINE)
            && !contains_listed_word(context.get_clause(), NEGATION);
        let get_direction = |known_value: &KnownValue| match known_value.sign_convention {
            SignConvention::Move => Some(known_value.value.signum()),
            SignConvention::Loss => Some(-known_value.value.signum()),
            _ => None,
        };
        let subject_values = self.figures.iter().filter(|known_value| {
            known_value
                .scope
                .markets
                .iter()
                .any(|market| subjects.contains(market))
        });
        let directions: Vec<f64> = subject_values.filter_map(get_direction).collect();
        // In "oil lifts inflation" the direction applies to the object.
        let has_object = context
            .iter_clause_after()
            .take(OBJECT_DISTANCE)
            .any(|token| matches!(token.kind, TextTokenKind::Name(_)));
        match verb.and_then(TextToken::get_direction) {
            Some(stated)
                if is_plain_claim
                    && !has_object
                    && !directions.is_empty()
                    && !directions.contains(&stated) =>
            {
                TokenVerdict::Rejected("moves the other way")
            }
            _ => ACCEPTED_WITHOUT_FACT,
        }
    }
}
