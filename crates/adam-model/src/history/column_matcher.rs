//! Matches table columns to world variables.

use std::{cmp::Reverse, collections::HashSet};

use adam_core::{
    diagnostic::{Diagnostics, SourceLocation},
    time_series::{DatedValue, TimeSeriesColumn, TimeSeriesTable},
};
use jiff::civil::Date;
use serde::Serialize;

use super::{
    ExchangeRates, HistoricalSeries, MarketHistory, SeriesAssignment, SeriesPurpose, UnitCheck,
    basket::{build_basket_series, find_basket_members},
    column::{
        ColumnRef, find_column_variable, find_generic_column, get_file_name, get_file_stem,
        rank_generic_header,
    },
};
use crate::world::{VariableId, VariableScale, World};

/// The columns of one file that were not used, for the same reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct UnusedColumns {
    pub file: String,
    pub columns: Vec<String>,
    pub reason: String,
}

impl MarketHistory {
    /// Matches columns to variables, ignoring rows dated after `cutoff`.
    pub fn from_tables(
        world: &World,
        tables: &[TimeSeriesTable],
        assignments: &[SeriesAssignment],
        cutoff: Date,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let read_rates = |table| ExchangeRates::from_table(world, table, SeriesPurpose::History);
        let exchange_rates: Vec<ExchangeRates> = tables.iter().map(read_rates).collect();
        let mut candidates: Vec<Vec<(ColumnRef, Option<f64>)>> =
            vec![Vec::new(); world.variables.len()];
        for assignment in assignments {
            if let Some((id, column_ref)) =
                diagnostics.record_result(assignment.resolve_column(world, tables))
            {
                candidates[id.0].push((column_ref, assignment.factor));
            }
        }
        let assigned: Vec<bool> = candidates
            .iter()
            .map(|candidates| !candidates.is_empty())
            .collect();
        let mut used_columns: HashSet<*const TimeSeriesColumn> = candidates
            .iter()
            .flatten()
            .map(|(column_ref, _)| &raw const *column_ref.column)
            .collect();
        let assigned_columns = used_columns.clone();
        for (table, rates) in tables.iter().zip(&exchange_rates) {
            let is_unassigned =
                |column: &TimeSeriesColumn| !assigned_columns.contains(&&raw const *column);
            for (id, column_ref) in match_columns(world, table, rates) {
                if !assigned[id.0] && is_unassigned(column_ref.column) {
                    candidates[id.0].push((column_ref, None));
                }
            }
            for series in &rates.series {
                if !assigned[series.variable.0] && series.sources.iter().copied().all(is_unassigned)
                {
                    candidates[series.variable.0].push((
                        ColumnRef {
                            table,
                            column: &series.column,
                        },
                        None,
                    ));
                    used_columns.extend(series.sources.iter().map(|&source| &raw const *source));
                }
            }
        }
        let mut history = Self {
            series: Vec::new(),
            unused_columns: Vec::new(),
        };
        for (id, candidates) in world.iter_ids().zip(&candidates) {
            let members = find_basket_members(world, id, tables).filter(|_| candidates.is_empty());
            let used = candidates
                .iter()
                .map(|&(column_ref, _)| column_ref)
                .chain(members.iter().flatten().copied());
            used_columns.extend(used.map(|column_ref| &raw const *column_ref.column));
            let series = match members {
                Some(members) => build_basket_series(&members, cutoff, world[id].initial),
                None => history.splice_series(world, id, candidates, cutoff, diagnostics),
            };
            history.series.push(series);
        }
        for (table, rates) in tables.iter().zip(&exchange_rates) {
            for column in table
                .columns
                .iter()
                .filter(|&column| !used_columns.contains(&&raw const *column))
            {
                let reason = match rates.diagnose_ambiguity(column) {
                    Some(diagnostic) => {
                        diagnostics.add_warning(diagnostic);
                        "its base currency and direction are not established"
                    }
                    None => "no variable has this name",
                };
                history.record_unused_column(ColumnRef { table, column }, reason);
            }
        }
        history.derive_missing_series(world, diagnostics);
        history
    }

    /// Returns the finest and longest candidate series, extended with the candidates that are
    /// consistent with it.
    fn splice_series(
        &mut self,
        world: &World,
        id: VariableId,
        candidates: &[(ColumnRef, Option<f64>)],
        cutoff: Date,
        diagnostics: &mut Diagnostics,
    ) -> Option<HistoricalSeries> {
        let variable = &world[id];
        let mut series_list = Vec::new();
        for &(column_ref, factor) in candidates {
            let Some(mut series) = column_ref.read_series(factor.unwrap_or(1.0), cutoff) else {
                self.record_unused_column(column_ref, "it begins too late");
                continue;
            };
            let location = SourceLocation::from_file(&column_ref.table.file);
            if factor.is_none() {
                // The whole column is checked, since rows after `cutoff` also show its unit.
                let points: Vec<_> = column_ref
                    .table
                    .iter_dated_values(column_ref.column)
                    .collect();
                let check = UnitCheck {
                    world,
                    variable: id,
                    column: &column_ref.column.name,
                    points: &points,
                    symbols: column_ref.column.symbols,
                    purpose: SeriesPurpose::History,
                    has_percent_sibling: false,
                };
                if let Err(diagnostic) = check.validate_unit() {
                    diagnostics.add_error(diagnostic.with_location(&location));
                }
            }
            let (valid, invalid): (Vec<DatedValue>, Vec<DatedValue>) = series
                .get_points()
                .iter()
                .partition(|point| variable.scale == VariableScale::Level || point.value > 0.0);
            if let Some(&DatedValue { date: day, value }) = invalid.first() {
                let suffix = if invalid.len() > 1 {
                    format!(", and {} more such values,", invalid.len() - 1)
                } else {
                    String::new()
                };
                let diagnostic = location.build_diagnostic(format!(
                    "{value} on {day}{suffix} cannot be a value of {}, which is always above zero",
                    variable.name
                ));
                diagnostics.add_warning(diagnostic.with_hint("It is treated as a missing value."));
                let Some(positive) = HistoricalSeries::new(valid, series.source) else {
                    continue;
                };
                series = positive;
            }
            series_list.push((series, column_ref));
        }
        series_list.sort_by_key(|(series, _)| {
            (
                series.frequency,
                Reverse(series.get_points().len()),
                series.source.clone(),
            )
        });
        let mut series_list = series_list.into_iter();
        let (mut combined, _) = series_list.next()?;
        for (series, column_ref) in series_list {
            if let Err(reason) = combined.extend_with_series(&series, variable.scale) {
                self.record_unused_column(column_ref, reason);
            }
        }
        Some(combined)
    }

    fn record_unused_column(&mut self, ColumnRef { table, column }: ColumnRef, reason: &str) {
        let file = get_file_name(table);
        match self
            .unused_columns
            .iter_mut()
            .find(|unused| unused.file == file && unused.reason == reason)
        {
            Some(unused) => unused.columns.push(column.name.clone()),
            None => self.unused_columns.push(UnusedColumns {
                file,
                columns: vec![column.name.clone()],
                reason: reason.to_owned(),
            }),
        }
    }
}

/// Returns the columns whose headers name a variable, or else the main column if the file name
/// identifies one. Columns of `rates` are excluded.
fn match_columns<'a>(
    world: &World,
    table: &'a TimeSeriesTable,
    rates: &ExchangeRates,
) -> Vec<(VariableId, ColumnRef<'a>)> {
    let match_column = |column| {
        Some((
            find_column_variable(world, column)?,
            ColumnRef { table, column },
        ))
    };
    let columns = table
        .columns
        .iter()
        .filter(|column| !rates.contains_column(column));
    let mut matches: Vec<_> = columns.filter_map(match_column).collect();
    // A ticker header spans the open, high, low and volume columns as well as the close.
    let is_ticker_match =
        |column_ref: &ColumnRef| world.lookup_variable(&column_ref.column.name).is_none();
    matches.sort_by_key(|(id, column_ref)| {
        (
            *id,
            is_ticker_match(column_ref),
            rank_generic_header(column_ref.column),
        )
    });
    matches.dedup_by(|(id, later), (earlier, _)| id == earlier && is_ticker_match(later));
    if matches.is_empty() {
        let stem = get_file_stem(table);
        let mut words = stem
            .split(['_', '-', ' ', '.'])
            .filter_map(|word| world.lookup_variable(word));
        let id = world.lookup_variable(&stem).or_else(|| {
            words
                .next()
                .filter(|&first| words.all(|other| other == first))
        });
        let generic_column = find_generic_column(table).filter(|main| !rates.contains_column(main));
        matches.extend(id.zip(generic_column.map(|column| ColumnRef { table, column })));
    }
    matches
}
