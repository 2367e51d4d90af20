//! `hedge --returns`: the allocation over a table's columns that minimizes expected shortfall.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    error::Error,
    limits,
    time_series::TimeSeriesColumn,
};
use adam_import::{files::expand_home, tables::ParsedTable};
use adam_render::{
    Block, Table,
    format::{format_count, format_percent, format_significant},
};
use adam_simulation::hedging::{RiskMeasures, optimize_weights};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::HedgeArgs;
use crate::{
    context::CommandContext,
    options::{AmountOrFraction, InputFile},
};

/// A column is taken for prices if it has more rows than this, all above [`MIN_PRICE_VALUE`]; a
/// heuristic.
const PRICE_DETECTION_ROWS: usize = 10;

/// A return above 50% in every period is implausible; a heuristic.
const MIN_PRICE_VALUE: f64 = 0.5;

/// Smallest weight listed (0.05%); a heuristic that hides negligible allocations.
const MIN_LISTED_WEIGHT: f64 = 5e-4;

const MAX_SHOWN_WARNINGS: usize = 5;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AllocationOutput {
    #[serde(skip)]
    pub file: String,
    /// Each asset's fraction of the allocation, in the table's column order.
    pub weights: IndexMap<String, f64>,
    pub var: f64,
    pub es: f64,
    pub mean_return: f64,
    pub level: f64,
    #[serde(rename = "rows")]
    pub row_count: usize,
}

pub(super) fn execute(
    context: &CommandContext,
    InputFile(file): &InputFile,
    args: &HedgeArgs,
) -> Result<AllocationOutput, Error> {
    let max_weight = match args.max_position {
        Some(AmountOrFraction::Amount(_)) => {
            return Err(Diagnostic::new(
                "with --returns, --max-position must be a weight, not an amount",
            )
            .with_hint("Give a percentage, such as 25%.")
            .into());
        }
        Some(AmountOrFraction::Fraction(fraction)) => Some(fraction),
        None => None,
    };
    let stage = context.start_stage("Optimising the allocation".to_owned());
    let table = ParsedTable::from_file(&expand_home(file), &args.read_options, context)?;
    let warnings = Vec::from_iter(
        table
            .skipped
            .iter()
            .take(MAX_SHOWN_WARNINGS)
            .map(Block::new_warning),
    );
    let (names, returns): (Vec<String>, Vec<Vec<f64>>) =
        parse_asset_returns(table)?.into_iter().unzip();
    for warning in warnings {
        context.emit_notice(warning);
    }
    let weights = optimize_weights(&returns, args.level, args.min_return, max_weight, &stage)?;
    let risk = RiskMeasures::from_allocation(&returns, &weights, args.level);
    Ok(AllocationOutput {
        file: file.clone(),
        weights: names.into_iter().zip(weights).collect(),
        var: risk.var,
        es: risk.es,
        mean_return: -risk.mean_loss,
        level: args.level,
        row_count: returns[0].len(),
    })
}

pub(super) fn render(output: &AllocationOutput) -> Vec<Block> {
    let mut allocations: Vec<_> = (output.weights.iter())
        .filter(|(_, weight)| **weight >= MIN_LISTED_WEIGHT)
        .collect();
    allocations.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    vec![
        Block::new_heading(
            "Minimum expected shortfall allocation",
            format!(
                "{} · {} · {}",
                output.file,
                format_count(output.weights.len() as u64, "asset"),
                format_count(output.row_count as u64, "row")
            ),
        ),
        Block::new_text(format!(
            "At {}, its expected shortfall is {} and its VaR {}. Its mean return is {}.",
            format_percent(output.level),
            format_significant(output.es, 4),
            format_significant(output.var, 4),
            format_significant(output.mean_return, 4)
        )),
        Block::Table(
            Table::new(["Asset"])
                .with_numeric_columns(["Weight"])
                .with_rows(
                    allocations
                        .into_iter()
                        .map(|(name, weight)| [name.clone(), format_percent(*weight)]),
                ),
        ),
        Block::new_dim_text(
            "These figures are in sample, so they understate the out-of-sample risk.",
        ),
    ]
}

/// Returns whether `column` only numbers the rows, like the index that pandas writes by default.
fn is_row_index(column: &TimeSeriesColumn) -> bool {
    let is_sequence_from = |first: f64| {
        column
            .values
            .iter()
            .enumerate()
            .all(|(row, value)| *value == Some(first + row as f64))
    };
    column.values.len() > 2 && (is_sequence_from(0.0) || is_sequence_from(1.0))
}

/// Returns each asset's returns as fractions. Skips rows with no values, such as the first row
/// after differencing.
fn parse_asset_returns(mut table: ParsedTable) -> Result<IndexMap<String, Vec<f64>>, Diagnostic> {
    if let Some(diagnostic) = table
        .texts
        .iter()
        .find_map(|column| column.parse_error.clone())
    {
        return Err(diagnostic);
    }
    table.numbers.retain(|column| !is_row_index(column));
    limits::ASSETS.check_amount(table.numbers.len() as u64)?;
    let rows: Vec<usize> = (0..table.lines.len())
        .filter(|&row| {
            table
                .numbers
                .iter()
                .any(|column| column.values[row].is_some())
        })
        .collect();
    let mut assets = IndexMap::new();
    for TimeSeriesColumn {
        name,
        values,
        symbols,
        ..
    } in table.numbers
    {
        let build_missing_error = |row: usize| {
            SourceLocation::from_line(&table.file, table.lines[row])
                .build_diagnostic(format!("{} has no return", quote_text(&name)))
                .with_hint("Fill it in, or remove the row or the column.")
        };
        let mut returns: Vec<f64> = rows
            .iter()
            .map(|&row| values[row].ok_or_else(|| build_missing_error(row)))
            .collect::<Result<_, _>>()?;
        if symbols.has_percent_sign {
            returns.iter_mut().for_each(|value| *value /= 100.0);
        }
        if returns.len() > PRICE_DETECTION_ROWS
            && returns.iter().all(|&value| value > MIN_PRICE_VALUE)
        {
            return Err(SourceLocation::from_file(&table.file)
                .build_diagnostic(format!(
                    "{} looks like prices, and not returns",
                    quote_text(&name)
                ))
                .with_hint("Give each period's change, as 0.01 for 1%."));
        }
        assets.insert(name, returns);
    }
    match rows.len() {
        0 | 1 => Err(SourceLocation::from_file(&table.file)
            .build_diagnostic("the table has fewer than 2 rows of returns")
            .with_hint("Give a column for each asset, and a row for each period or path.")),
        _ => Ok(assets),
    }
}
