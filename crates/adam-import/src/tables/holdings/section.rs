//! Reads the rows under one header.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, quote_text},
    names::normalize_name,
    read_options::ReadOptions,
};
use adam_portfolio::{PositionField, PositionRecord};

use super::{
    HoldingsPurpose, HoldingsTable,
    header::map_field_columns,
    row_kind::{RowClassifier, RowKind},
};
use crate::tables::{
    dates::DateParser,
    grid::{Grid, GridRow},
    numbers::{NumberParser, add_column_title, check_percent_unit, is_missing, is_percentage},
};

/// A header and the rows under it. A broker's file may have one for each account.
pub(super) struct HoldingsSection<'a> {
    pub grid: &'a Grid,
    pub header: &'a GridRow,
    pub rows: &'a [GridRow],
    pub columns: BTreeMap<PositionField, usize>,
    /// The parser for each numeric column.
    pub number_parsers: BTreeMap<PositionField, NumberParser>,
    pub date_parser: DateParser,
}

impl<'a> HoldingsSection<'a> {
    pub fn new(
        grid: &'a Grid,
        header: &'a GridRow,
        rows: &'a [GridRow],
        options: &ReadOptions,
    ) -> Self {
        let mut columns = map_field_columns(header);
        let get_cells = |column: usize| rows.iter().map(move |row| row.get_cell(column));
        columns.retain(|_, &mut column| {
            normalize_name(header.get_cell(column)) != "type"
                || get_cells(column).any(PositionRecord::is_class_name)
        });
        let numeric = columns.iter().filter(|(field, _)| field.is_number());
        let default_parser = NumberParser::resolve_default(
            options,
            numeric.clone().flat_map(|(_, &column)| get_cells(column)),
            grid.separator,
        );
        let number_parsers = numeric
            .map(|(&field, &column)| {
                (
                    field,
                    NumberParser::infer_decimal_mark(get_cells(column))
                        .with_fallback(default_parser),
                )
            })
            .collect();
        let date_parser = DateParser::infer_from_cells(
            columns
                .get(&PositionField::Maturity)
                .into_iter()
                .flat_map(|&column| get_cells(column)),
        )
        .with_fallback(DateParser::from_options(options));
        Self {
            grid,
            header,
            rows,
            columns,
            number_parsers,
            date_parser,
        }
    }

    pub fn get_cell(&self, row: &'a GridRow, field: PositionField) -> Option<&'a str> {
        Some(row.get_cell(*self.columns.get(&field)?)).filter(|cell| !is_missing(cell))
    }

    pub fn read_positions(
        &self,
        purpose: HoldingsPurpose,
        holdings: &mut HoldingsTable,
        diagnostics: &mut Diagnostics,
    ) {
        let mut classifier = RowClassifier::new(self, purpose);
        let mut position_rows = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let location = self.grid.locate_row(row);
            let build_skip_note = |reason: &str| {
                let text = quote_text(&row.join_cells());
                location.build_diagnostic(format!("{text} is left out: {reason}"))
            };
            match classifier.classify_row(index) {
                RowKind::Total => {
                    holdings.skipped.push(build_skip_note("a total"));
                    classifier.reset_subtotal();
                }
                RowKind::Annotation => holdings.skipped.push(build_skip_note("not a holding")),
                RowKind::MissingAmount => {
                    diagnostics.add_warning(build_skip_note("it has no value or quantity"))
                }
                RowKind::Position => {
                    let result = self
                        .parse_position(row, purpose)
                        .map_err(|diagnostic| diagnostic.with_location(&location));
                    if let Some(position) = diagnostics.record_result(result) {
                        classifier.add_position(&position);
                        holdings.positions.push(position);
                        position_rows.push(row);
                    }
                }
            }
        }
        for field in [
            PositionField::Weight,
            PositionField::Coupon,
            PositionField::Yield,
        ] {
            diagnostics.record_result(self.check_percent_units(field, &position_rows));
        }
        holdings.has_percent_weights |= [PositionField::Weight, PositionField::Value]
            .into_iter()
            .any(|field| self.has_percentages(field, &position_rows));
    }

    fn has_percentages(&self, field: PositionField, rows: &[&GridRow]) -> bool {
        rows.iter()
            .any(|row| self.get_cell(row, field).is_some_and(is_percentage))
    }

    fn check_percent_units(
        &self,
        field: PositionField,
        rows: &[&GridRow],
    ) -> Result<(), Diagnostic> {
        if !self.has_percentages(field, rows) {
            return Ok(());
        }
        let title = self.header.get_cell(self.columns[&field]);
        for row in rows {
            if let Some(cell) = self.get_cell(row, field) {
                check_percent_unit(cell, self.parse_number(field, cell)?).map_err(
                    |diagnostic| {
                        add_column_title(title, diagnostic)
                            .with_location(&self.grid.locate_row(row))
                    },
                )?;
            }
        }
        Ok(())
    }
}
