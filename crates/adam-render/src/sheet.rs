//! A table of typed cells, for export to spreadsheets and other programs.

use std::borrow::Cow;

use adam_core::{diagnostic::Diagnostic, limits, time::format_iso};
use jiff::civil::DateTime;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    pub name: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<SheetCell>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SheetCell {
    Empty,
    Text(String),
    Number(f64),
    Count(u64),
    Money(f64),
    /// A fraction, which a spreadsheet shows in percent.
    Fraction(f64),
    Date(DateTime),
}

impl Sheet {
    pub fn new<S: Into<String>, R: Into<Vec<SheetCell>>>(
        name: &str,
        columns: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            columns: columns.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().map(Into::into).collect(),
        }
    }

    /// Checks `row_count` and `column_count` against the Excel export limits.
    pub fn validate_size(row_count: usize, column_count: usize) -> Result<(), Diagnostic> {
        limits::SHEET_ROWS.check_amount(row_count as u64)?;
        limits::SHEET_COLUMNS.check_amount(column_count as u64)?;
        limits::SHEET_CELLS.check_amount((row_count * column_count) as u64)
    }
}

impl SheetCell {
    pub fn to_number(&self) -> Option<f64> {
        match *self {
            Self::Number(number) | Self::Money(number) | Self::Fraction(number) => Some(number),
            Self::Count(count) => Some(count as f64),
            Self::Empty | Self::Text(_) | Self::Date(_) => None,
        }
    }

    pub fn to_date(&self) -> Option<DateTime> {
        if let Self::Date(datetime) = self {
            Some(*datetime)
        } else {
            None
        }
    }

    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Date(datetime) => Some(format_iso(*datetime)),
            _ => self.to_number().map(|number| number.to_string()),
        }
    }
}

impl From<&str> for SheetCell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for SheetCell {
    fn from(text: String) -> Self {
        if text.is_empty() {
            Self::Empty
        } else {
            Self::Text(text)
        }
    }
}

impl<T: Into<SheetCell>> From<Option<T>> for SheetCell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

/// Escapes CSV text by inserting an apostrophe wherever a spreadsheet could parse a formula.
///
/// A spreadsheet that expects semicolons or tabs starts a cell after each of them and after each
/// line break, so those positions are escaped too.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    const FORMULA_PREFIXES: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if !text.contains(FORMULA_PREFIXES) {
        return text.into();
    }
    let is_formula = |cell: &str| {
        cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"')
            .starts_with(FORMULA_PREFIXES)
    };
    let cells = text.split_inclusive([';', '\t', '\r', '\n']).enumerate();
    let escape_cell =
        |(index, cell): (usize, &'_ str)| match is_formula(if index == 0 { text } else { cell }) {
            true => format!("'{cell}"),
            false => cell.to_owned(),
        };
    cells.map(escape_cell).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_formula_prefix_after_every_delimiter() {
        for (text, expected) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\t=1", "'\t'=1"),
            ("a;=1+1", "a;'=1+1"),
            ("a\n\"-1", "a\n'\"-1"),
            ("Anheuser-Busch; A+", "Anheuser-Busch; A+"),
        ] {
            assert_eq!(escape_formula(text), expected);
        }
    }
}
