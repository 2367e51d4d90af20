//! Parses numbers in table cells: `1,234.50`, `1.234,50`, `$1 234`, `(500)`, `4.2%`.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    read_options::{DecimalMark, ReadOptions},
};

pub const DECIMAL_MARK_HINT: &str = "Which is the decimal mark? Add `--decimal point` or `--decimal comma`, or write no thousands separators.";

/// Parses a column's numbers. Holds the decimal mark, or `None` if it is unknown; a single cell is
/// often ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberParser(Option<char>);

impl NumberParser {
    pub fn from_options(options: &ReadOptions) -> Self {
        Self(options.decimal.map(|mark| match mark {
            DecimalMark::Point => '.',
            DecimalMark::Comma => ',',
        }))
    }

    /// Returns the default parser for a table's columns: from `--decimal`, or else from
    /// [`Self::infer_with_separator`].
    pub fn resolve_default<'a>(
        options: &ReadOptions,
        cells: impl IntoIterator<Item = &'a str>,
        separator: u8,
    ) -> Self {
        match Self::from_options(options) {
            Self(None) => Self::infer_with_separator(cells, separator),
            explicit => explicit,
        }
    }

    /// Infers the decimal mark from `cells`. If they are ambiguous, it is a point when `separator`
    /// is a comma, and otherwise unknown.
    fn infer_with_separator<'a>(cells: impl IntoIterator<Item = &'a str>, separator: u8) -> Self {
        Self::infer_decimal_mark(cells).with_fallback(Self((separator == b',').then_some('.')))
    }

    /// Infers the decimal mark from the first cell that parses with only one of the two marks.
    pub fn infer_decimal_mark<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut marked = cells
            .into_iter()
            .filter(|cell| cell.bytes().any(|byte| matches!(byte, b'.' | b',')));
        Self(marked.find_map(
            |cell| match (parse_number(cell, '.'), parse_number(cell, ',')) {
                (Some(_), None) => Some('.'),
                (None, Some(_)) => Some(','),
                _ => None,
            },
        ))
    }

    #[must_use]
    pub fn with_fallback(self, fallback: Self) -> Self {
        Self(self.0.or(fallback.0))
    }

    pub fn parse_cell(self, cell: &str) -> Result<f64, Diagnostic> {
        let number = parse_number(cell, self.0.unwrap_or('.'))
            .ok_or_else(|| self.build_parse_error(cell))?;
        match self
            .0
            .is_none()
            .then(|| AmbiguousNumber::from_cell(cell))
            .flatten()
        {
            Some(ambiguity) => Err(ambiguity.to_diagnostic(cell).with_hint(DECIMAL_MARK_HINT)),
            None => Ok(number),
        }
    }

    fn build_parse_error(self, cell: &str) -> Diagnostic {
        let quoted_cell = quote_text(cell);
        match self.0 {
            Some(mark) if is_number(cell) => Diagnostic::new(format!(
                "{quoted_cell} does not have the decimal mark `{mark}` of the other rows"
            ))
            .with_hint("Use the same decimal mark in every row."),
            _ if cell.is_empty() => {
                Diagnostic::new("the value is empty").with_hint("Fill it in, or remove the row.")
            }
            _ => Diagnostic::new(format!("{quoted_cell} is not a number"))
                .with_hint("Write it in digits, as in 1250000.50."),
        }
    }
}

/// The two values of a cell such as `1.234`, whose mark may be a decimal or a thousands separator.
pub struct AmbiguousNumber {
    pub as_decimal: f64,
    pub as_thousands: f64,
}

impl AmbiguousNumber {
    pub fn from_cell(cell: &str) -> Option<Self> {
        let mut values = [parse_number(cell, '.')?, parse_number(cell, ',')?];
        values.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        let [as_decimal, as_thousands] = values;
        (as_decimal != as_thousands).then_some(Self {
            as_decimal,
            as_thousands,
        })
    }

    pub fn to_diagnostic(&self, cell: &str) -> Diagnostic {
        Diagnostic::new(format!(
            "{} could be {} or {}",
            quote_text(cell),
            self.as_decimal,
            self.as_thousands
        ))
    }
}

/// Formats a typed number, such as a workbook's. 1.234 is written `1.2340`, so that neither
/// `--decimal comma` nor a neighbouring text cell can make it 1234.
pub fn format_unambiguous(number: f64) -> String {
    let mut text = number.to_string();
    let has_three_decimals = text.bytes().nth_back(3) == Some(b'.');
    if has_three_decimals && AmbiguousNumber::from_cell(&text).is_some() {
        text.push('0');
    }
    text
}

/// Returns `number` times 10^`shift`, to a spreadsheet's 15 significant digits. Binary
/// multiplication would turn 0.07 into 7.000000000000001.
pub fn shift_decimal_point(number: f64, shift: i32) -> f64 {
    let scientific = format!("{number:.14e}");
    let shifted = scientific.split_once('e').and_then(|(mantissa, exponent)| {
        let exponent = exponent.parse::<i32>().ok()?.saturating_add(shift);
        format!("{mantissa}e{exponent}").parse().ok()
    });
    shifted.unwrap_or(number)
}

pub fn is_percentage(cell: &str) -> bool {
    (cell.ends_with('%') || cell.ends_with("%)") || cell.starts_with('%')) && is_number(cell)
}

/// For a column that has percentages: rejects a `cell` such as `0.07`, which may be a fraction that
/// has lost its percent format. `number` is its value.
pub fn check_percent_unit(cell: &str, number: f64) -> Result<(), Diagnostic> {
    if number == 0.0 || number.abs() >= 1.0 || cell.contains('%') {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "{} has no percent sign, unlike other rows, and could be {number}% or {}%",
        quote_text(cell),
        shift_decimal_point(number, 2)
    ))
    .with_hint("Write it with a percent sign."))
}

/// Prefixes a cell's error with the title of its column.
pub fn add_column_title(title: &str, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic {
        message: format!(
            "in the column {}, {}",
            quote_text(title),
            diagnostic.message
        ),
        ..diagnostic
    }
}

pub fn is_number(cell: &str) -> bool {
    parse_number(cell, '.')
        .or_else(|| parse_number(cell, ','))
        .is_some()
}

/// Returns whether `cell` is a missing-value marker.
pub fn is_missing(cell: &str) -> bool {
    !cell.ends_with(|c: char| c.is_ascii_digit())
        && [
            "", ".", "..", "...", "…", ":", "-", "--", "---", "–", "—", "na", "n/a", "n.a.",
            "#n/a", "#n/a n/a", "#nv", "<na>", "nd", "nan", "null", "none",
        ]
        .iter()
        .any(|mark| cell.eq_ignore_ascii_case(mark))
}

fn parse_number(cell: &str, decimal: char) -> Option<f64> {
    // Fast path: most cells have no symbols or digit grouping.
    let is_plain_byte =
        |byte: u8| byte.is_ascii_digit() || byte == b'-' || (byte, decimal) == (b'.', '.');
    if cell.bytes().all(is_plain_byte)
        && let Ok(number) = cell.parse::<f64>()
    {
        return number.is_finite().then_some(number);
    }
    let is_affix = |c: char| c.is_whitespace() || "$€£¥₹₩%".contains(c);
    let trimmed = cell.trim_matches(is_affix);
    let bracketed = trimmed
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let negated = bracketed
        .or(trimmed.strip_prefix(['-', '−', '–']))
        .or(trimmed.strip_suffix('-'));
    let digits = negated
        .unwrap_or(trimmed.strip_prefix('+').unwrap_or(trimmed))
        .trim_matches(is_affix);

    let (integer_part, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups: Vec<&str> = integer_part
        .split(|c: char| c.is_whitespace() || ".,'’".contains(c))
        .collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Indian digit grouping has two-digit middle groups.
        let has_valid_groups =
            (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3;
        (has_valid_groups && middle.iter().all(|group| matches!(group.len(), 2 | 3)))
            .then_some(())?;
    }
    let normalized = if fraction.is_empty() {
        groups.concat()
    } else {
        format!("{}.{fraction}", groups.concat())
    };
    let magnitude: f64 = normalized
        .parse()
        .ok()
        .filter(|magnitude: &f64| magnitude.is_finite() && !normalized.starts_with(['-', '+']))?;
    Some(if negated.is_some() {
        -magnitude
    } else {
        magnitude
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_column(cells: &[&str], separator: u8) -> Result<Vec<f64>, Diagnostic> {
        let parser = NumberParser::infer_with_separator(cells.iter().copied(), separator);
        cells.iter().map(|cell| parser.parse_cell(cell)).collect()
    }

    #[test]
    fn parses_symbols_signs_and_digit_groups() {
        let cells = [
            "$1,250,000.50",
            "(500)",
            "-$3",
            "−4",
            "5-",
            "1 000",
            "1'000",
            "12,34,567",
            "4.2%",
            "1.5E+06",
            ".5",
        ];
        assert_eq!(
            parse_column(&cells, b',').unwrap(),
            [
                1_250_000.5,
                -500.0,
                -3.0,
                -4.0,
                -5.0,
                1e3,
                1e3,
                1_234_567.0,
                4.2,
                1.5e6,
                0.5
            ]
        );
    }

    #[test]
    fn infers_decimal_mark_from_unambiguous_cell() {
        assert_eq!(
            parse_column(&["1.234", "2,5"], b';').unwrap(),
            [1234.0, 2.5]
        );
        assert_eq!(
            parse_column(&["1.234", "0.125"], b';').unwrap(),
            [1.234, 0.125]
        );
    }

    #[test]
    fn rejects_ambiguous_or_mixed_column() {
        assert_eq!(
            parse_column(&["500.000"], b';').unwrap_err().message,
            "`500.000` could be 500 or 500000"
        );
        assert!(parse_column(&["1.5", "2,5"], b';').is_err());
        for cell in ["inf", "NaN", "1e999", "--1", "1,23,4", "five"] {
            assert!(parse_column(&[cell], b',').is_err(), "{cell}");
        }
    }
}
