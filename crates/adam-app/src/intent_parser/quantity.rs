//! Numbers with their units, in figures or in words.

use super::{lexer::PrefixMatch, lexicon::stem_word};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: QuantityUnit,
    /// Whether it was written with a plus or a minus.
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuantityUnit {
    Unitless,
    Percent,
    BasisPoints,
    Points,
    Money,
    Times,
    /// A time unit, identified by its period suffix such as `D` or `M`.
    Time(char),
}

const SMALL_NUMBERS: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = [
    "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety",
];
/// Maps a fraction's name to its denominator.
const FRACTIONS: [(&str, f64); 8] = [
    ("half", 2.0),
    ("third", 3.0),
    ("quarter", 4.0),
    ("fifth", 5.0),
    ("sixth", 6.0),
    ("eighth", 8.0),
    ("tenth", 10.0),
    ("twentieth", 20.0),
];

fn parse_below_hundred(words: &[&str]) -> Option<PrefixMatch<f64>> {
    let parse_small = |word: &&str| SMALL_NUMBERS.iter().position(|name| name == word);
    let first = words.first()?;
    let Some(tens) = TENS.iter().position(|name| name == first) else {
        return Some(PrefixMatch::new(parse_small(first)? as f64, 1));
    };
    let units = words
        .get(1)
        .and_then(parse_small)
        .filter(|units| (1..10).contains(units));
    Some(PrefixMatch::new(
        (10 * (tens + 2) + units.unwrap_or(0)) as f64,
        1 + usize::from(units.is_some()),
    ))
}

/// Parses the number at the start of `words`.
pub fn parse_number(words: &[&str]) -> Option<PrefixMatch<f64>> {
    let first = *words.first()?;
    let (mut value, mut word_count) = match words {
        ["a", "hundred" | "thousand" | "million" | "billion", ..] => (1.0, 1),
        ["a", "couple", "of", ..] => (2.0, 3),
        _ if first.ends_with(|last: char| last.is_ascii_digit()) => (first.parse().ok()?, 1),
        _ => parse_below_hundred(words).map(|number| (number.value, number.word_count))?,
    };
    loop {
        let rest = &words[word_count..];
        (value, word_count) = match rest {
            ["and", "a", "half", ..] => (value + 0.5, word_count + 3),
            ["point", digit, ..] if SMALL_NUMBERS[..10].contains(digit) => (
                value + parse_below_hundred(&[digit])?.value / 10.0,
                word_count + 2,
            ),
            ["hundred", after @ ..] => {
                let and_len = usize::from(after.first() == Some(&"and"));
                let (remainder, count) = parse_below_hundred(&after[and_len..])
                    .map_or((0.0, 0), |number| {
                        (number.value, number.word_count + and_len)
                    });
                (100.0 * value + remainder, word_count + 1 + count)
            }
            ["k" | "thousand", ..] => (1e3 * value, word_count + 1),
            ["million" | "mm" | "mn", ..] | ["m", "paths" | "sims" | "simulations", ..] => {
                (1e6 * value, word_count + 1)
            }
            ["billion" | "bn", ..] => (1e9 * value, word_count + 1),
            _ => return Some(PrefixMatch::new(value, word_count)),
        };
    }
}

/// Parses the unit at the start of `words`.
pub fn parse_unit(words: &[&str]) -> PrefixMatch<QuantityUnit> {
    let (unit, word_count) = match words {
        [
            "percentage" | "percent" | "pct" | "%",
            "point" | "points" | "pt" | "pts",
            ..,
        ]
        | ["index" | "vol", "points", ..] => (QuantityUnit::Points, 2),
        ["per", "cent", ..] => (QuantityUnit::Percent, 2),
        ["basis", "point" | "points" | "pts", ..] => (QuantityUnit::BasisPoints, 2),
        ["trading" | "business" | "working", "day" | "days", ..] => (QuantityUnit::Time('B'), 2),
        [] => (QuantityUnit::Unitless, 0),
        [word, ..] => (
            match *word {
                "%" | "percent" | "pct" | "pc" => QuantityUnit::Percent,
                "bp" | "bps" | "bips" | "beeps" => QuantityUnit::BasisPoints,
                "point" | "points" | "pt" | "pts" | "pp" | "ppt" | "ppts" | "vols" => {
                    QuantityUnit::Points
                }
                "$" | "dollars" | "bucks" | "usd" => QuantityUnit::Money,
                "x" | "times" | "fold" => QuantityUnit::Times,
                "d" | "day" | "days" => QuantityUnit::Time('D'),
                "w" | "wk" | "wks" | "week" | "weeks" => QuantityUnit::Time('W'),
                "m" | "mo" | "mos" | "mth" | "mths" | "month" | "months" => QuantityUnit::Time('M'),
                "quarters" => QuantityUnit::Time('Q'),
                "y" | "yr" | "yrs" | "year" | "years" => QuantityUnit::Time('Y'),
                _ => return PrefixMatch::new(QuantityUnit::Unitless, 0),
            },
            1,
        ),
    };
    PrefixMatch::new(unit, word_count)
}

/// Parses the quantity at the start of `words`.
pub fn parse_quantity(words: &[&str]) -> Option<PrefixMatch<Quantity>> {
    let build_unsigned = |value: f64, unit: QuantityUnit, word_count: usize| {
        Some(PrefixMatch::new(
            Quantity {
                value,
                unit,
                is_signed: false,
            },
            word_count,
        ))
    };
    let multipliers = [
        ("double", 2.0),
        ("triple", 3.0),
        ("treble", 3.0),
        ("quadruple", 4.0),
        ("halve", 0.5),
    ];
    match words {
        ["minus" | "negative", rest @ ..] if parse_number(rest).is_some() => {
            let PrefixMatch {
                value: quantity,
                word_count,
            } = parse_quantity(rest)?;
            return Some(PrefixMatch::new(
                Quantity {
                    value: -quantity.value,
                    is_signed: true,
                    ..quantity
                },
                word_count + 1,
            ));
        }
        ["twice", ..] => return build_unsigned(2.0, QuantityUnit::Times, 1),
        ["in", "half", ..] => return build_unsigned(0.5, QuantityUnit::Times, 2),
        ["x", rest @ ..] => {
            return parse_number(rest).and_then(|PrefixMatch { value, word_count }| {
                build_unsigned(value, QuantityUnit::Times, word_count + 1)
            });
        }
        ["half", "a", "year", ..] => return build_unsigned(6.0, QuantityUnit::Time('M'), 3),
        ["a", "fortnight", ..] => return build_unsigned(2.0, QuantityUnit::Time('W'), 2),
        [word, ..] => {
            if let Some(&(_, factor)) = multipliers
                .iter()
                .find(|(name, _)| stem_word(name) == stem_word(word))
            {
                return build_unsigned(factor, QuantityUnit::Times, 1);
            }
        }
        [] => return None,
    }
    let article = [
        &["a", "single"][..],
        &["a", "full"],
        &["a", "whole"],
        &["the", "next"],
        &["the", "coming"],
        &["next"],
        &["a"],
        &["an"],
    ]
    .into_iter()
    .find(|article| words.starts_with(article));
    let parsed_number = parse_number(words);
    let PrefixMatch {
        value,
        mut word_count,
    } = parsed_number.unwrap_or(PrefixMatch::new(1.0, article.map_or(0, <[_]>::len)));
    let is_signed = words[0].starts_with(['+', '-']);
    let fraction = words.get(word_count).and_then(|word| {
        FRACTIONS
            .iter()
            .find(|(fraction_name, _)| stem_word(fraction_name) == stem_word(word))
    });
    if let Some(&(_, denominator)) = fraction.filter(|&&(fraction_name, denominator)| {
        value < denominator
            && (word_count > 0 || fraction_name == "half" || parse_unit(&words[1..]).word_count > 0)
    }) {
        word_count += 1;
        let link_len = [&["of", "a"][..], &["a"]]
            .into_iter()
            .find(|link| words[word_count..].starts_with(link))
            .map_or(0, <[_]>::len);
        return match parse_unit(&words[word_count + link_len..]) {
            PrefixMatch {
                value: unit @ (QuantityUnit::Points | QuantityUnit::Percent),
                word_count: count,
            } => build_unsigned(value / denominator, unit, word_count + link_len + count),
            _ => build_unsigned(
                (1e4 * value / denominator).round() / 100.0,
                QuantityUnit::Percent,
                word_count,
            ),
        };
    }
    let unit = parse_unit(&words[word_count..]);
    match unit.value {
        _ if word_count == 0 => None,
        QuantityUnit::Unitless if parsed_number.is_none() || words[..word_count] == ["one"] => None,
        QuantityUnit::Money if parsed_number.is_none() => None,
        _ => Some(PrefixMatch::new(
            Quantity {
                value,
                unit: unit.value,
                is_signed,
            },
            word_count + unit.word_count,
        )),
    }
}
