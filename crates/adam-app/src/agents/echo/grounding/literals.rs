//! Parses dates and figures from lexemes. The intent parser's `quantity` module reads the value and
//! unit of a figure, and this module adds the precision with which it was written.

use std::ops::Range;

use adam_core::time::MONTH_NAMES;

use super::lexer::TextLexeme;
use crate::intent_parser::quantity::{self, Quantity, QuantityUnit};

// Tolerances of figures that are written in words. They are heuristics.
/// For one decimal place, as in "four point five".
const SPELLED_DECIMAL_TOLERANCE: f64 = 0.05;
/// For a multiple, as in "twice".
const SPELLED_MULTIPLE_TOLERANCE: f64 = 0.1;
const SPELLED_INTEGER_TOLERANCE: f64 = 0.5;
/// Half of a numeral's last digit, plus a margin so that a tie may be rounded either way.
const ROUNDING_TOLERANCE: f64 = 0.5001;
/// The minimum significant digits of an integer with trailing zeros. Facts are formatted to three.
const EXACT_SIGNIFICANT_DIGITS: usize = 3;
const ORDINAL_SUFFIXES: [&str; 4] = ["st", "nd", "rd", "th"];

/// A value parsed from the start of a sequence of lexemes.
pub struct Parsed<T> {
    pub value: T,
    pub lexeme_count: usize,
}

/// A quantity and the tolerance implied by its rounding.
#[derive(Clone, Copy, Debug)]
pub struct ParsedFigure {
    pub quantity: Quantity,
    pub tolerance: f64,
    pub has_decimals: bool,
}

/// A date in which a component that was not stated is `None`.
#[derive(Clone, Copy, Debug)]
pub struct PartialDate {
    pub year: Option<i16>,
    pub month: Option<i16>,
    pub day: Option<i16>,
}

impl PartialDate {
    pub fn new(year: i16, month: i16, day: i16) -> Self {
        Self {
            year: Some(year),
            month: Some(month),
            day: Some(day),
        }
    }

    /// Returns whether every component that both dates state is equal.
    pub fn is_consistent_with(self, other: Self) -> bool {
        let is_consistent = |a: Option<i16>, b: Option<i16>| a.zip(b).is_none_or(|(a, b)| a == b);
        is_consistent(self.year, other.year)
            && is_consistent(self.month, other.month)
            && is_consistent(self.day, other.day)
    }

    pub fn to_date(self) -> Option<jiff::civil::Date> {
        jiff::civil::Date::new(self.year?, self.month? as i8, self.day? as i8).ok()
    }
}

/// Parses a date at the start of `lexemes`, whose keys are `keys`. Day numbers up to 99 and any
/// four-digit year are accepted beside a month's name, so that an invalid date is rejected as one.
pub fn parse_date(lexemes: &[TextLexeme], keys: &[&str]) -> Option<Parsed<PartialDate>> {
    let parse_number = |index: usize, range: Range<i16>| {
        keys.get(index)?
            .parse()
            .ok()
            .filter(|value| range.contains(value))
    };
    let parse_month = |index: usize| {
        let lexeme = lexemes.get(index).filter(|lexeme| {
            lexeme.text.starts_with(char::is_uppercase) && lexeme.key.len() >= 3
        })?;
        MONTH_NAMES
            .iter()
            .position(|month| {
                month.starts_with(&lexeme.key) && (lexeme.key.len() <= 4 || *month == lexeme.key)
            })
            .map(|index| index as i16 + 1)
    };
    let skip_keys = |mut index: usize, skipped: &[&str]| {
        while keys.get(index).is_some_and(|key| skipped.contains(key)) {
            index += 1;
        }
        index
    };
    if let (Some(year), Some(month), Some(day)) = (
        parse_number(0, 1900..2200),
        parse_number(1, 1..13),
        parse_number(2, 1..32),
    ) {
        return Some(Parsed {
            value: PartialDate::new(year, month, day),
            lexeme_count: 3,
        });
    }
    let (month, day, consumed) = match (parse_number(0, 1..100), parse_month(0)) {
        (Some(day), _) => {
            let month_index = skip_keys(1, &[&ORDINAL_SUFFIXES[..], &["of"]].concat());
            (parse_month(month_index)?, Some(day), month_index + 1)
        }
        (_, Some(month)) => parse_number(1, 1..100)
            .filter(|_| quantity::parse_unit(&keys[2..]).word_count == 0)
            .map_or((month, None, 1), |day| {
                (month, Some(day), skip_keys(2, &ORDINAL_SUFFIXES))
            }),
        _ => return None,
    };
    let year_index = skip_keys(consumed, &[","]);
    let year = parse_number(year_index, 1000..10_000);
    (keys[0] != "may" || day.or(year).is_some()).then_some(Parsed {
        value: PartialDate {
            year,
            month: Some(month),
            day,
        },
        lexeme_count: year.map_or(consumed, |_| year_index + 1),
    })
}

/// Parses a figure at the start of `keys`. `is_approximate` means that a word such as "about"
/// precedes it.
pub fn parse_figure(keys: &[&str], is_approximate: bool) -> Option<Parsed<ParsedFigure>> {
    let parsed = quantity::parse_quantity(keys)?;
    let mut quantity = parsed.value;
    let lexeme_count = parsed.word_count;
    if quantity.unit == QuantityUnit::Money {
        quantity.unit = QuantityUnit::Unitless;
    }
    let numeral = keys[0].trim_start_matches(['+', '-']);
    let value = match numeral.parse::<f64>() {
        Ok(numeral_value) if numeral.starts_with(|c: char| c.is_ascii_digit()) => {
            let step = compute_rounding_step(numeral, is_approximate);
            let scale = if numeral_value > 0.0 {
                quantity.value.abs() / numeral_value
            } else {
                1.0
            };
            ParsedFigure {
                quantity,
                tolerance: ROUNDING_TOLERANCE * step * scale,
                has_decimals: step < 1.0,
            }
        }
        _ if is_idiom(quantity, keys) => return None,
        _ => ParsedFigure {
            quantity,
            tolerance: compute_spelled_tolerance(quantity, &keys[..lexeme_count]),
            has_decimals: false,
        },
    };
    Some(Parsed {
        value,
        lexeme_count,
    })
}

/// Returns the place value of the last significant digit of `numeral`.
fn compute_rounding_step(numeral: &str, is_approximate: bool) -> f64 {
    if let Some((_, decimals)) = numeral.split_once('.') {
        return 10f64.powi(-(decimals.len() as i32));
    }
    let min_digits = if is_approximate {
        1
    } else {
        EXACT_SIGNIFICANT_DIGITS
    };
    let significant_digits = numeral.trim_end_matches('0').len().max(min_digits);
    10f64.powi(numeral.len().saturating_sub(significant_digits) as i32)
}

/// Matches phrases such as "a day later" and "half year", which are not quantities.
fn is_idiom(quantity: Quantity, keys: &[&str]) -> bool {
    matches!(quantity.unit, QuantityUnit::Time(_)) && quantity.value == 1.0
        || keys.starts_with(&["half", "year"])
}

fn compute_spelled_tolerance(quantity: Quantity, words: &[&str]) -> f64 {
    let scale = [1e9, 1e6, 1e3]
        .into_iter()
        .find(|scale| quantity.value >= *scale)
        .unwrap_or(1.0);
    let tolerance = if words.contains(&"point") && words.len() > 2 {
        SPELLED_DECIMAL_TOLERANCE
    } else if quantity.unit == QuantityUnit::Times {
        SPELLED_MULTIPLE_TOLERANCE
    } else {
        SPELLED_INTEGER_TOLERANCE
    };
    tolerance * scale
}
