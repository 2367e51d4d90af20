//! Parses one row into a position.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::normalize_name,
};
use adam_portfolio::{PositionField, PositionRecord};
use jiff::civil::Date;

use super::{AMOUNT_FIELDS, HoldingsPurpose, section::HoldingsSection};
use crate::tables::{
    date_column::convert_numeric_date,
    grid::{GridRow, build_row_width_error},
    numbers::{add_column_title, is_number, is_percentage, shift_decimal_point},
};

/// The largest magnitude of a number; a heuristic, far above any real amount.
const MAX_MAGNITUDE: f64 = 1e24;

impl HoldingsSection<'_> {
    pub fn parse_position(
        &self,
        row: &GridRow,
        purpose: HoldingsPurpose,
    ) -> Result<PositionRecord, Diagnostic> {
        if row.cells.len() > self.header.cells.len() {
            return Err(build_row_width_error(
                row.cells.len(),
                self.header.cells.len(),
            ));
        }
        let mut position = PositionRecord {
            line: row.line,
            ..PositionRecord::default()
        };
        for (&field, &column) in &self.columns {
            if let Some(cell) = self.get_cell(row, field) {
                self.set_field(&mut position, field, cell)
                    .map_err(|diagnostic| {
                        add_column_title(self.header.get_cell(column), diagnostic)
                    })?;
            }
        }
        if purpose == HoldingsPurpose::Holdings
            && position.get_text(PositionField::Variable).is_some()
            && AMOUNT_FIELDS
                .iter()
                .all(|&field| position.get_number(field).is_none())
        {
            return Err(
                Diagnostic::new("the value is empty").with_hint("Fill it in, or remove the row.")
            );
        }
        // A price with a percent sign is a percentage of the quantity, which is the face value.
        if self
            .get_cell(row, PositionField::Price)
            .is_some_and(is_percentage)
        {
            position
                .numbers
                .entry(PositionField::Multiplier)
                .or_insert(0.01);
        }
        if position.get_number(PositionField::Value).is_some() {
            position.numbers.remove(&PositionField::Weight);
        }
        Ok(position)
    }

    fn set_field(
        &self,
        position: &mut PositionRecord,
        field: PositionField,
        cell: &str,
    ) -> Result<(), Diagnostic> {
        match field {
            PositionField::Maturity => position.maturity = self.parse_maturity(cell)?,
            PositionField::Value if cell.contains('%') => {
                position
                    .numbers
                    .insert(PositionField::Weight, self.parse_number(field, cell)?);
            }
            PositionField::Beta if is_percentage(cell) => {
                let percent = self.parse_number(field, cell)?;
                position
                    .numbers
                    .insert(field, shift_decimal_point(percent, -2));
            }
            _ if field.is_number() => {
                position
                    .numbers
                    .insert(field, self.parse_number(field, cell)?);
            }
            _ => {
                position.texts.insert(field, cell.to_owned());
            }
        }
        Ok(())
    }

    /// Returns `None` for a perpetual bond, a future's contract month (YYYYMM), or the null date of
    /// .NET and SQL exports.
    fn parse_maturity(&self, cell: &str) -> Result<Option<Date>, Diagnostic> {
        let is_contract_month = cell.len() == 6 && is_number(cell);
        if normalize_name(cell).starts_with("perp")
            || is_contract_month
            || cell.starts_with("0001-01-01")
        {
            return Ok(None);
        }
        let converted = convert_numeric_date(cell);
        let datetime = self
            .date_parser
            .parse_cell(converted.as_deref().unwrap_or(cell))?;
        Ok(Some(datetime.date()))
    }

    pub fn parse_number(&self, field: PositionField, cell: &str) -> Result<f64, Diagnostic> {
        match self.number_parsers[&field].parse_cell(cell.trim_start_matches('<'))? {
            number if number.abs() > MAX_MAGNITUDE => Err(Diagnostic::new(format!(
                "{} is over the limit of {MAX_MAGNITUDE:e}",
                quote_text(cell)
            ))
            .with_hint("Check the cell.")),
            number => Ok(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use adam_core::{diagnostic::Diagnostics, read_options::ReadOptions};
    use jiff::civil::date;

    use crate::tables::{Grid, HoldingsPurpose, HoldingsTable};

    #[test]
    fn reads_null_date_as_no_maturity() {
        let text = "Symbol,Value,Maturity\nAAPL,100,0001-01-01\nBOND,200,2030-06-30\n";
        let table = HoldingsTable::from_grid(
            &Grid::parse("p.csv", text).unwrap(),
            HoldingsPurpose::Holdings,
            &ReadOptions::default(),
            &mut Diagnostics::default(),
        );
        let maturities = Vec::from_iter(table.positions.iter().map(|position| position.maturity));
        assert_eq!(maturities, [None, Some(date(2030, 6, 30))]);
    }
}
