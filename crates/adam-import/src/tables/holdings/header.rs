//! Recognizes and validates the header of a holdings table.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    names::{self, normalize_name},
};
use adam_portfolio::PositionField;

use super::{AMOUNT_FIELDS, HoldingsPurpose, IDENTIFIER_FIELDS, section::HoldingsSection};
use crate::tables::{
    grid::{Grid, GridRow},
    numbers::is_number,
};

/// Leading rows searched for a misspelled header; a heuristic bound on the length of a preamble.
const MAX_SEARCHED_ROWS: usize = 20;

/// Returns the column of each field that `row` names. Of several titles for one field, the most
/// preferred wins, and then the leftmost.
pub(super) fn map_field_columns(row: &GridRow) -> BTreeMap<PositionField, usize> {
    let mut matches: Vec<_> = row
        .cells
        .iter()
        .enumerate()
        .filter_map(|(column, title)| Some((PositionField::from_header(title)?, column)))
        .collect();
    matches.sort_unstable();
    matches
        .into_iter()
        .rev()
        .map(|(header, column)| (header.field, column))
        .collect()
}

pub(super) fn is_header(row: &GridRow, purpose: HoldingsPurpose) -> bool {
    if row.cells.len() < 2 || row.iter_non_empty().any(is_number) {
        return false;
    }
    let columns = map_field_columns(row);
    let has_any_field =
        |fields: &[PositionField]| fields.iter().any(|field| columns.contains_key(field));
    has_any_field(&IDENTIFIER_FIELDS)
        && (has_any_field(&AMOUNT_FIELDS)
            || purpose == HoldingsPurpose::Mapping && columns.len() > 1)
}

pub(super) fn is_trade_header(header: &GridRow) -> bool {
    const TRADE_TITLES: [&str; 3] = ["tradedate", "transactiontype", "settlementdate"];
    header
        .iter_non_empty()
        .any(|title| TRADE_TITLES.contains(&normalize_name(title).as_str()))
}

impl HoldingsSection<'_> {
    /// Rejects duplicate or misspelled column titles, which would silently change how positions are
    /// priced.
    pub(super) fn check_titles(&self, purpose: HoldingsPurpose, diagnostics: &mut Diagnostics) {
        let location = self.grid.locate_row(self.header);
        for (column, title) in self.header.cells.iter().enumerate() {
            let known_titles = ["variable", "duration", "convexity", "multiplier"];
            match PositionField::from_header(title).map(|header| header.field) {
                Some(field @ (PositionField::Variable | PositionField::Value))
                    if self.columns[&field] != column
                        && normalize_name(title)
                            == normalize_name(self.header.get_cell(self.columns[&field])) =>
                {
                    diagnostics.add_error(
                        location
                            .build_diagnostic(format!(
                                "the column {} appears twice in the header",
                                quote_text(title)
                            ))
                            .with_hint("Keep one."),
                    );
                }
                None if purpose == HoldingsPurpose::Mapping
                    && !title.is_empty()
                    && !["note", "comment", "remark"]
                        .contains(&normalize_name(title).trim_end_matches('s'))
                    || names::find_closest_name(title, known_titles)
                        .is_some_and(|suggestion| normalize_name(title) != suggestion)
                        && PositionField::from_header(title).is_none() =>
                {
                    diagnostics.add_error(
                        location
                            .build_diagnostic(format!("unknown column {}", quote_text(title)))
                            .with_hint(names::suggest_name(title, PositionField::iter_headers())),
                    );
                }
                _ => {}
            }
        }
    }
}

pub(super) fn build_missing_header_error(grid: &Grid) -> Diagnostic {
    let cells = grid
        .rows
        .iter()
        .take(MAX_SEARCHED_ROWS)
        .flat_map(|row| row.cells.iter().map(move |cell| (row, cell)));
    let mut misspellings = cells
        .filter(|(_, cell)| PositionField::from_header(cell).is_none())
        .filter_map(|(row, cell)| {
            Some((
                row,
                cell,
                names::find_closest_name(
                    cell,
                    ["variable", "value", "symbol", "quantity", "weight"],
                )?,
            ))
        });
    match misspellings.next() {
        Some((row, cell, suggestion)) => grid
            .locate_row(row)
            .build_diagnostic(format!("unknown column {}", quote_text(cell)))
            .with_hint(format!("Did you mean `{suggestion}`?")),
        None => SourceLocation::from_file(&grid.file)
            .build_diagnostic("no portfolio header row was found")
            .with_hint(
                "It needs `symbol`, `name` or `variable`, and `value`, `weight` or `quantity` with \
             `price`.",
            ),
    }
}
