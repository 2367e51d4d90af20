//! Reads positions from a fund's or broker's export, or from a mapping file.

mod header;
mod position;
mod row_kind;
mod section;
mod weights;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    read_options::ReadOptions,
};
use adam_portfolio::{PositionField, PositionRecord};
use jiff::civil::Date;

use self::{
    header::{build_missing_header_error, is_header, is_trade_header},
    section::HoldingsSection,
};
use super::{
    dates::DateParser,
    grid::{Grid, GridRow},
};

const IDENTIFIER_FIELDS: [PositionField; 4] = [
    PositionField::Symbol,
    PositionField::Name,
    PositionField::Variable,
    PositionField::Identifier,
];
const AMOUNT_FIELDS: [PositionField; 4] = [
    PositionField::Value,
    PositionField::Weight,
    PositionField::Quantity,
    PositionField::Notional,
];

pub struct HoldingsTable {
    pub positions: Vec<PositionRecord>,
    /// The as-of date stated in a title or footer.
    pub date: Option<Date>,
    /// Every row below the header that is not a position.
    pub skipped: Vec<Diagnostic>,
    /// Whether weights have a percent sign, and so are not fractions however small their sum.
    has_percent_weights: bool,
}

/// What the rows of a holdings table describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoldingsPurpose {
    Holdings,
    /// Rows that specify how holdings are priced. They need no amounts.
    Mapping,
}

impl HoldingsTable {
    pub fn from_grid(
        grid: &Grid,
        purpose: HoldingsPurpose,
        options: &ReadOptions,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut holdings = Self {
            positions: Vec::new(),
            date: find_as_of_date(grid),
            skipped: grid.skipped.clone(),
            has_percent_weights: false,
        };
        let headers: Vec<usize> = (0..grid.rows.len())
            .filter(|&index| is_header(&grid.rows[index], purpose))
            .collect();
        if headers.is_empty() {
            diagnostics.add_error(build_missing_header_error(grid));
        }
        for (&first, &end) in headers
            .iter()
            .zip(headers.iter().skip(1).chain([&grid.rows.len()]))
        {
            let section =
                HoldingsSection::new(grid, &grid.rows[first], &grid.rows[first + 1..end], options);
            if is_trade_header(section.header) {
                diagnostics.add_warning(
                    grid.locate_row(section.header).build_diagnostic(
                        "this table lists trades and not holdings, and is left out",
                    ),
                );
            } else {
                section.check_titles(purpose, diagnostics);
                section.read_positions(purpose, &mut holdings, diagnostics);
            }
        }
        if holdings.positions.is_empty() && diagnostics.errors.is_empty() {
            diagnostics.add_error(
                SourceLocation::from_file(&grid.file)
                    .build_diagnostic("the table has no holdings")
                    .with_hint("Add rows under the header."),
            );
        }
        holdings
    }
}

/// Returns the date after "as of" or "downloaded" in a title or footer. Ambiguous dates are
/// month-first, as brokers that use these phrases write them.
fn find_as_of_date(grid: &Grid) -> Option<Date> {
    /// Words searched after the phrase; a heuristic that allows for a time before the date.
    const MAX_SEARCHED_WORDS: usize = 6;
    /// The most cells in a title or footer row; a heuristic.
    const MAX_TITLE_CELLS: usize = 3;
    let find_date = |row: &GridRow| {
        let text = row.cells.join(" ").to_lowercase();
        let (_, rest) = text
            .split_once("as of")
            .or_else(|| text.split_once("downloaded"))?;
        let words: Vec<&str> = rest.split_whitespace().take(MAX_SEARCHED_WORDS).collect();
        let mut spans = [3, 1].into_iter().flat_map(|length| words.windows(length));
        spans.find_map(|span| {
            DateParser::infer_from_cells([&*span.join(" ")])
                .with_fallback(DateParser::from_day_first(Some(false)))
                .parse_cell(&span.join(" "))
                .ok()
        })
    };
    Some(
        grid.rows
            .iter()
            .filter(|row| row.iter_non_empty().count() <= MAX_TITLE_CELLS)
            .find_map(find_date)?
            .date(),
    )
}
