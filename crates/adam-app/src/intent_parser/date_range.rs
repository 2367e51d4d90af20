//! Parses the date range in a question about a table.

use adam_core::time::{MONTH_NAMES, WEEKDAY_NAMES, find_name_ordinal};
use jiff::civil::{Date, Weekday};

use super::lexer::PrefixMatch;

/// Numbers that are read as a year; a heuristic.
const PLAUSIBLE_YEARS: std::ops::Range<i16> = 1900..2200;
/// The longest interval between leap days, so that "29 February" always resolves.
const MAX_LEAP_YEAR_GAP: i16 = 8;

const PREPOSITIONS: [&str; 11] = [
    "since", "from", "after", "on", "in", "during", "between", "and", "to", "until", "last",
];

/// A date range, as options of `investigate`.
#[derive(Debug, PartialEq, Eq)]
pub enum DateRange {
    Unspecified,
    /// This number of days, ending yesterday.
    Last(u32),
    Since(Date),
    Between(Date, Date),
}

/// An inclusive range of days.
struct DateSpan {
    first: Date,
    last: Date,
}

impl DateRange {
    /// Returns `None` if `words` contain a time expression that cannot be parsed. A date without a
    /// year is its latest occurrence up to `today`.
    pub fn parse(words: &[String], today: Date) -> Option<Self> {
        let words: Vec<&str> = words
            .iter()
            .map(String::as_str)
            .filter(|word| *word != "the")
            .collect();
        let mut spans = Vec::new();
        let mut others = Vec::new();
        let mut index = 0;
        while index < words.len() {
            let before = index.checked_sub(1).map_or("", |before| words[before]);
            match parse_date_span(&words[index..], PREPOSITIONS.contains(&before), today) {
                Some(PrefixMatch { value, word_count }) => {
                    spans.push((before, value));
                    index += word_count;
                }
                None => {
                    others.push(words[index]);
                    index += 1;
                }
            }
        }
        let is_number =
            |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && !word.ends_with('%');
        let is_unparsed_time = |word: &&str| {
            is_number(word) && word.contains([':', '/', '-'])
                || ["ago", "before"].contains(word)
                || word.len() > 3 && parse_month(word).is_some()
        };
        if others.iter().any(is_unparsed_time) {
            return None;
        }
        let recency_index = others
            .iter()
            .position(|word| ["last", "past", "this"].contains(word));
        Some(
            match (&spans[..], recency_index.map(|index| &others[index + 1..])) {
                ([("since" | "from", span)], _) => Self::Since(span.first),
                ([("after", span)], _) => Self::Since(span.last.tomorrow().ok()?),
                ([("to" | "until", _)], _) => return None,
                ([(_, span)], _) => Self::Between(span.first, span.last),
                ([(_, start), (_, end)], _) if start.first <= end.last => {
                    Self::Between(start.first, end.last)
                }
                ([], Some([number, unit, ..])) if parse_count(number).is_some() => {
                    Self::Last(parse_count(number)?.checked_mul(get_unit_days(unit)?)?)
                }
                ([], Some([unit, ..])) if get_unit_days(unit).is_some() => {
                    Self::Last(get_unit_days(unit)?)
                }
                ([], _)
                    if !others.iter().any(is_number)
                        && !others.contains(&"last")
                        && !others.contains(&"since") =>
                {
                    Self::Unspecified
                }
                _ => return None,
            },
        )
    }

    pub fn to_options(&self) -> Vec<String> {
        let format_option =
            |name: &str, value: &dyn ToString| vec![format!("--{name}"), value.to_string()];
        match self {
            Self::Unspecified => Vec::new(),
            Self::Last(days) => format_option("last", days),
            Self::Since(first) => format_option("from", first),
            Self::Between(first, last) => {
                [format_option("from", first), format_option("to", last)].concat()
            }
        }
    }
}

/// Returns whether `word` can be part of a time expression.
pub fn is_time_word(word: &str) -> bool {
    PREPOSITIONS.contains(&word)
        || ["past", "this", "of", "ago", "yesterday", "today"].contains(&word)
        || word.starts_with(|c: char| c.is_ascii_digit()) && !word.ends_with('%')
        || parse_count(word).or(get_unit_days(word)).is_some()
        || parse_month(word)
            .or(find_name_ordinal(word, &WEEKDAY_NAMES))
            .is_some()
}

/// Parses the date or month at the start of `words`.
fn parse_date_span(
    words: &[&str],
    follows_preposition: bool,
    today: Date,
) -> Option<PrefixMatch<DateSpan>> {
    let get_word = |index: usize| words.get(index).copied().unwrap_or_default();
    let parse_year = |index: usize| {
        get_word(index)
            .parse::<i16>()
            .ok()
            .filter(|year| PLAUSIBLE_YEARS.contains(year))
    };
    let subtract_days = |days: u32| {
        today
            .checked_sub(jiff::Span::new().try_days(days).ok()?)
            .ok()
    };
    let find_latest_date = |month: i8, day: i8, year: Option<i16>| match year {
        Some(year) => Date::new(year, month, day).ok(),
        None => (0..MAX_LEAP_YEAR_GAP).find_map(|years_back| {
            Date::new(today.year() - years_back, month, day)
                .ok()
                .filter(|date| *date <= today)
        }),
    };
    let build_date = |month: Option<i8>, day: Option<i8>, word_count: usize| {
        Some((
            find_latest_date(month?, day?, parse_year(word_count))?,
            word_count + usize::from(parse_year(word_count).is_some()),
        ))
    };
    let of_len = usize::from(get_word(1) == "of");
    let one_day = match get_word(0) {
        "today" => Some((today, 1)),
        "yesterday" => subtract_days(1).zip(Some(1)),
        first if get_word(2) == "ago" => parse_count(first)
            .zip(get_unit_days(get_word(1)))
            .and_then(|(count, days)| subtract_days(count.checked_mul(days)?))
            .zip(Some(3)),
        first => (first.parse().ok().zip(Some(1)))
            .or_else(|| {
                build_date(
                    parse_month(get_word(1 + of_len)),
                    parse_day(first),
                    2 + of_len,
                )
            })
            .or_else(|| build_date(parse_month(first), parse_day(get_word(1)), 2))
            .or_else(|| {
                let ordinal =
                    find_name_ordinal(first, &WEEKDAY_NAMES).filter(|_| first.ends_with("day"))?;
                today
                    .nth_weekday(-1, Weekday::from_monday_one_offset(ordinal).ok()?)
                    .ok()
                    .zip(Some(1))
            }),
    };
    if let Some((date, word_count)) = one_day {
        return Some(PrefixMatch::new(
            DateSpan {
                first: date,
                last: date,
            },
            word_count,
        ));
    }
    // "May" and "march" are also ordinary words, so a month alone requires a preposition.
    let (first, word_count) = build_date(
        parse_month(get_word(0)).filter(|_| follows_preposition),
        Some(1),
        1,
    )?;
    let last = first.last_of_month();
    Some(PrefixMatch::new(DateSpan { first, last }, word_count))
}

fn parse_month(word: &str) -> Option<i8> {
    find_name_ordinal(word, &MONTH_NAMES)
}

fn parse_day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"]
        .into_iter()
        .find_map(|suffix| word.strip_suffix(suffix));
    digits.unwrap_or(word).parse().ok()
}

fn parse_count(word: &str) -> Option<u32> {
    const NUMBERS: [&str; 12] = [
        "a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
        "eleven",
    ];
    let word_index = NUMBERS.iter().position(|name| *name == word);
    word_index
        .map(|number| number.max(1) as u32)
        .or(word.parse().ok())
}

fn get_unit_days(unit: &str) -> Option<u32> {
    match unit.trim_end_matches('s') {
        "day" => Some(1),
        "week" => Some(7),
        "fortnight" => Some(14),
        "month" => Some(30),
        "quarter" => Some(91),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_date_expressions_against_reference_date() {
        let cases = [
            ("what may have caused this", Some("")),
            ("down 10% last week", Some("--last 7")),
            ("in the past three weeks", Some("--last 21")),
            ("since 22 december", Some("--from 2026-12-22")),
            ("since the 1st of jan", Some("--from 2027-01-01")),
            ("after feb 29", Some("--from 2024-03-01")),
            ("since monday", Some("--from 2026-12-28")),
            ("since 10 days ago", Some("--from 2026-12-23")),
            ("yesterday", Some("--from 2027-01-01 --to 2027-01-01")),
            ("in may", Some("--from 2026-05-01 --to 2026-05-31")),
            (
                "between march 3 2011 and 2011-04-05",
                Some("--from 2011-03-03 --to 2011-04-05"),
            ),
            ("on 31 april", None),
            ("since 3/4", None),
            ("since the launch", None),
            ("before 22 december", None),
            ("last year", None),
        ];
        for (text, options) in cases {
            let words: Vec<String> = text.split(' ').map(String::from).collect();
            let date_range = DateRange::parse(&words, jiff::civil::date(2027, 1, 2));
            assert_eq!(
                date_range
                    .map(|date_range| date_range.to_options().join(" "))
                    .as_deref(),
                options,
                "{text}"
            );
        }
    }
}
