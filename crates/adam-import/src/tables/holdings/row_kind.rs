//! Distinguishes positions from totals, headings and footers.

use adam_core::names::normalize_name;
use adam_portfolio::{PositionField, PositionRecord};

use super::{AMOUNT_FIELDS, HoldingsPurpose, IDENTIFIER_FIELDS, section::HoldingsSection};
use crate::tables::{
    grid::{GridRow, is_comment},
    numbers::{is_missing, is_number},
};

/// Relative tolerance for matching a total row to a sum of rounded amounts; a heuristic.
const TOTAL_TOLERANCE: f64 = 1e-4;
/// The longest root of a US stock or fund symbol.
const MAX_TICKER_LENGTH: usize = 5;
const TOTAL_LABELS: [&str; 8] = [
    "total",
    "totals",
    "subtotal",
    "grandtotal",
    "sum",
    "accounttotal",
    "positionstotal",
    "portfoliototal",
];

pub(super) enum RowKind {
    Position,
    Total,
    /// A heading, footer, comment or row of units.
    Annotation,
    /// A row without an amount that is not recognizable as a holding.
    MissingAmount,
}

/// Classifies the rows of a section, in order.
pub(super) struct RowClassifier<'a> {
    section: &'a HoldingsSection<'a>,
    purpose: HoldingsPurpose,
    /// The line of the last row that has an amount.
    last_amount_line: Option<u64>,
    /// The sum of the values or weights of all positions so far.
    total: f64,
    /// The same sum since the last total row.
    subtotal: f64,
}

fn has_amount(section: &HoldingsSection, row: &GridRow) -> bool {
    AMOUNT_FIELDS
        .iter()
        .any(|&field| section.get_cell(row, field).is_some_and(is_number))
}

impl<'a> RowClassifier<'a> {
    pub fn new(section: &'a HoldingsSection<'a>, purpose: HoldingsPurpose) -> Self {
        let last_amount_row = section.rows.iter().rfind(|row| has_amount(section, row));
        Self {
            section,
            purpose,
            last_amount_line: last_amount_row.map(|row| row.line),
            total: 0.0,
            subtotal: 0.0,
        }
    }

    pub fn add_position(&mut self, position: &PositionRecord) {
        let amount = position
            .get_number(PositionField::Value)
            .or(position.get_number(PositionField::Weight))
            .unwrap_or(0.0);
        self.total += amount;
        self.subtotal += amount;
    }

    pub fn reset_subtotal(&mut self) {
        self.subtotal = 0.0;
    }

    pub fn classify_row(&self, index: usize) -> RowKind {
        let section = self.section;
        let row = &section.rows[index];
        if self.is_total(row) {
            return RowKind::Total;
        }
        let is_amount_blank = AMOUNT_FIELDS
            .iter()
            .all(|&field| section.get_cell(row, field).is_none());
        let lacks_amount = self.purpose == HoldingsPurpose::Holdings && is_amount_blank;
        // A holding without an amount is listed as unpriced, so that a limit check cannot pass
        // because its value is missing.
        if lacks_amount
            && !is_comment(row)
            && self.is_holding_row(index, Some(row.line) < self.last_amount_line)
        {
            RowKind::Position
        } else if !is_amount_blank && self.is_units_row(row) || self.is_text_row(row) {
            RowKind::Annotation
        } else if lacks_amount && section.get_cell(row, PositionField::Variable).is_none() {
            RowKind::MissingAmount
        } else {
            RowKind::Position
        }
    }

    /// Returns whether `row` directly follows the header and has only units, such as `(USD)`.
    fn is_units_row(&self, row: &GridRow) -> bool {
        let mut names = IDENTIFIER_FIELDS
            .iter()
            .flat_map(|&field| self.section.get_cell(row, field));
        self.purpose == HoldingsPurpose::Holdings
            && row.line == self.section.header.line + 1
            && names.all(|name| name.starts_with(['(', '[']))
            && !row
                .iter_non_empty()
                .any(|cell| cell.contains(|c: char| c.is_ascii_digit()))
    }

    /// Returns whether `row` is a comment or a single text cell. In a table with a `variable` column,
    /// such a cell is a position unless it is below the last amount.
    fn is_text_row(&self, row: &GridRow) -> bool {
        let is_single_text = row.iter_non_empty().count() == 1 && !has_amount(self.section, row);
        let has_variable_column = self.section.columns.contains_key(&PositionField::Variable);
        is_comment(row)
            || is_single_text && (Some(row.line) > self.last_amount_line || !has_variable_column)
    }

    /// Returns whether the row at `index`, which has no amount, is a holding rather than a heading
    /// or a footer.
    fn is_holding_row(&self, index: usize, is_inside_table: bool) -> bool {
        let section = self.section;
        let row = &section.rows[index];
        let is_ticker = |symbol: &str| {
            let root = symbol.split(['.', '-', '/']).next().unwrap_or_default();
            (1..=MAX_TICKER_LENGTH).contains(&root.len())
                && root.bytes().all(|byte| byte.is_ascii_uppercase())
                && !PositionRecord::is_class_name(symbol)
                && normalize_name(symbol) != "cash"
        };
        let has_field = |field: &PositionField| section.get_cell(row, *field).is_some();
        if section
            .get_cell(row, PositionField::Symbol)
            .is_some_and(is_ticker)
        {
            return true;
        }
        let Some(name) = IDENTIFIER_FIELDS
            .iter()
            .find_map(|&field| section.get_cell(row, field))
        else {
            return false;
        };
        if row.iter_non_empty().count() > 1 {
            let value_column = section.columns.get(&PositionField::Value);
            let has_missing_marker =
                value_column.is_some_and(|&column| !row.get_cell(column).is_empty());
            return is_inside_table || has_field(&PositionField::Class) || has_missing_marker;
        }
        // A table with headings begins with one, or separates them with a blank line.
        let has_headings = section.rows[0].iter_non_empty().count() == 1;
        let follows_previous_row = index > 0 && section.rows[index - 1].line + 1 == row.line;
        let word_count = name.split_whitespace().count();
        let is_class_heading = word_count <= 2 && PositionRecord::is_class_name(name);
        // A footer is a sentence or a label, and a holding has a proper name.
        let is_proper_name = word_count > 1
            && !name.contains(':')
            && !(name.split_whitespace()).any(|word| word.starts_with(char::is_lowercase));
        !has_headings
            && follows_previous_row
            && !is_class_heading
            && (is_inside_table || is_proper_name)
    }

    /// Returns whether `row` is a total. Fund and company names also contain "total", so unless the
    /// label is exactly one of `TOTAL_LABELS`, the amount must equal the running
    /// total or subtotal.
    fn is_total(&self, row: &GridRow) -> bool {
        let section = self.section;
        let has_variable = section
            .get_cell(row, PositionField::Variable)
            .is_some_and(|name| !TOTAL_LABELS.contains(&normalize_name(name).as_str()));
        let has_symbol = section
            .get_cell(row, PositionField::Symbol)
            .is_some_and(|symbol| !normalize_name(symbol).contains("total"));
        let has_words = || {
            row.iter_non_empty()
                .filter(|cell| cell.contains(char::is_alphabetic))
                .count()
                > 1
        };
        if has_variable
            || has_symbol
            || section.get_cell(row, PositionField::Price).is_some() && has_words()
        {
            return false;
        }
        let labels: Vec<String> = row
            .iter_non_empty()
            .filter(|cell| !is_number(cell) && !is_missing(cell))
            .map(normalize_name)
            .collect();
        let amount = [PositionField::Value, PositionField::Weight]
            .into_iter()
            .find_map(|field| {
                section
                    .parse_number(field, section.get_cell(row, field)?)
                    .ok()
            });
        let matches_sum = amount.is_some_and(|amount| {
            [self.total, self.subtotal]
                .iter()
                .any(|sum| amount != 0.0 && (sum - amount).abs() <= TOTAL_TOLERANCE * amount.abs())
        });
        let is_nameless = IDENTIFIER_FIELDS
            .iter()
            .all(|&field| section.get_cell(row, field).is_none());
        labels
            .iter()
            .any(|label| TOTAL_LABELS.contains(&label.as_str()))
            || matches_sum && (is_nameless || labels.iter().any(|label| label.contains("total")))
    }
}
