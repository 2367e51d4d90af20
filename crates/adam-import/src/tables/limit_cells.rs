//! Parses the cells of a limits table: `15%`, `0.15`, `250,000` or `2.5M`.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    read_options::ReadOptions,
};
use adam_simulation::risk::loss_limit::{LossLimit, LossStatistic};

use super::{
    grid::{Grid, GridRow, build_row_width_error},
    numbers::{
        AmbiguousNumber, NumberParser, add_column_title, is_number, is_percentage,
        shift_decimal_point,
    },
};

/// Reads the limits in each row under a header.
pub struct LimitReader<'a> {
    header: &'a GridRow,
    columns: Vec<LimitColumn>,
    /// Uses only the decimal mark from `--decimal`.
    explicit_parser: NumberParser,
}

struct LimitColumn {
    index: usize,
    statistic: LossStatistic,
    number_parser: NumberParser,
}

impl<'a> LimitReader<'a> {
    pub fn new(grid: &Grid, header: &'a GridRow, rows: &[GridRow], options: &ReadOptions) -> Self {
        let list_columns = || {
            let titles = header.cells.iter().enumerate();
            titles.filter_map(|(index, title)| Some((index, LossStatistic::from_name(title)?)))
        };
        let list_numbers = |index| {
            rows.iter()
                .map(move |row| strip_magnitude(row.get_cell(index)))
        };
        let all_numbers = list_columns().flat_map(|(index, _)| list_numbers(index));
        let default_parser = NumberParser::resolve_default(options, all_numbers, grid.separator);
        let columns = list_columns().map(|(index, statistic)| LimitColumn {
            index,
            statistic,
            number_parser: NumberParser::infer_decimal_mark(list_numbers(index))
                .with_fallback(default_parser),
        });
        Self {
            header,
            columns: columns.collect(),
            explicit_parser: NumberParser::from_options(options),
        }
    }

    /// Returns one result for each non-empty limit cell.
    pub fn read_row(&self, row: &GridRow) -> Vec<Result<LossLimit, Diagnostic>> {
        let width = self.header.cells.len();
        let mut surplus_cells = row.cells.iter().skip(width);
        if surplus_cells.any(|cell| is_number(strip_magnitude(cell))) {
            return vec![Err(build_row_width_error(row.cells.len(), width))];
        }
        let columns = self.columns.iter();
        columns
            .filter(|column| !row.get_cell(column.index).is_empty())
            .map(|column| {
                self.read_cell(row.get_cell(column.index), column)
                    .map_err(|diagnostic| {
                        add_column_title(self.header.get_cell(column.index), diagnostic)
                    })
            })
            .collect()
    }

    fn read_cell(&self, cell: &str, column: &LimitColumn) -> Result<LossLimit, Diagnostic> {
        let digits = strip_magnitude(cell);
        let magnitude = cell[digits.len()..].trim();
        let digits = digits.replace('_', "");
        let number = column.number_parser.parse_cell(&digits)?;
        let is_percent = is_percentage(&digits);
        // An amount does not have three decimal places, and a percentage is not in the thousands.
        if let Some(ambiguity) =
            AmbiguousNumber::from_cell(&digits).filter(|_| magnitude.is_empty())
        {
            let is_plausible = if is_percent {
                number == ambiguity.as_decimal
            } else {
                number == ambiguity.as_thousands
                    || self.explicit_parser.parse_cell(&digits) == Ok(number)
            };
            if !is_plausible {
                return Err(ambiguity.to_diagnostic(cell).with_hint(
                    "Write it without a thousands separator or a third decimal place, or give the \
                     whole table's decimal mark with `--decimal`.",
                ));
            }
        }
        let normalized = if is_percent {
            format!("{number}%")
        } else if magnitude.is_empty() && number < 1.0 {
            format!("{}%", shift_decimal_point(number, 2))
        } else {
            format!("{number}{magnitude}")
        };
        let max_loss = normalized.parse().map_err(|cause| {
            Diagnostic::new(format!("{} is not a limit: {cause}", quote_text(cell)))
        })?;
        Ok(LossLimit {
            statistic: column.statistic,
            threshold: max_loss,
        })
    }
}

/// Returns `cell` without a magnitude suffix such as `k`, `M` or `bn`.
fn strip_magnitude(cell: &str) -> &str {
    match cell.trim_end_matches(char::is_alphabetic).trim_end() {
        "" => cell,
        digits => digits,
    }
}
