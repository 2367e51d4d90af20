//! Derives the series of a world's exchange rates from a table's currency columns. A column is used
//! only if its base currency and its direction are established, by its label or by its values.

mod label;

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    names::normalize_name,
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};

use self::label::Currency;
pub use self::label::{CurrencyLabel, CurrencyPair};
use super::{
    column::{find_column_variable, find_generic_column, get_file_name, rank_generic_header},
    units::{ReferenceObservation, SeriesPurpose},
};
use crate::world::{VariableId, World};

/// A value that is within this log gap of the world's level, and within [`AGREEMENT_YEARS`] of its
/// date, identifies the pair that it is a rate of.
const AGREEMENT_GAP: f64 = 0.03;
const AGREEMENT_YEARS: f64 = 0.1;
/// The same for a scenario's first value, in a column that is named with its variable's alias.
const SCENARIO_AGREEMENT_GAP: f64 = 0.15;
// The next three gaps are heuristics that allow for market moves between the two dates.
/// A column that differs from a variable's level by more than this ratio is a currency, not that
/// variable.
const MAX_ALIAS_RATIO: f64 = 3.0;
/// The largest log gap between a recent ECB dollar column and the world's euro rate.
const MAX_ECB_GAP: f64 = 0.1;
/// The largest ratio between an undirected rate and the world's level that can establish its
/// direction.
const MAX_ORIENTATION_RATIO: f64 = 4.0;
/// Dollars per euro, which has been 0.82 to 1.60 since 1999.
const EURO_RATE_RANGE: std::ops::Range<f64> = 0.82..1.61;

/// The exchange rates in one table.
pub struct ExchangeRates<'a> {
    world: &'a World,
    table: &'a TimeSeriesTable,
    purpose: SeriesPurpose,
    /// The best column of each label comes first.
    columns: Vec<CurrencyColumn<'a>>,
    pub series: Vec<ExchangeRateSeries<'a>>,
}

/// A variable's values, in its own direction.
pub struct ExchangeRateSeries<'a> {
    pub variable: VariableId,
    pub column: TimeSeriesColumn,
    /// The table's columns that it was computed from.
    pub sources: Vec<&'a TimeSeriesColumn>,
}

#[derive(Clone, Copy)]
struct CurrencyColumn<'a> {
    label: CurrencyLabel,
    column: &'a TimeSeriesColumn,
}

/// `numerator / denominator`, where a missing column is 1.
#[derive(Clone, Copy, Default)]
struct ColumnRatio<'a> {
    numerator: Option<&'a TimeSeriesColumn>,
    denominator: Option<&'a TimeSeriesColumn>,
}

impl<'a> ColumnRatio<'a> {
    fn from_column(column: &'a TimeSeriesColumn) -> Self {
        Self {
            numerator: Some(column),
            denominator: None,
        }
    }

    fn to_inverse(self) -> Self {
        Self {
            numerator: self.denominator,
            denominator: self.numerator,
        }
    }

    fn compute_column(self, row_count: usize) -> TimeSeriesColumn {
        let get_value = |column: Option<&TimeSeriesColumn>, row: usize| {
            column.map_or(Some(1.0), |column| column.values[row])
        };
        let divide = |row| {
            let ratio = get_value(self.numerator, row)? / get_value(self.denominator, row)?;
            ratio.is_finite().then_some(ratio)
        };
        let numerator = self.numerator.map_or("1", |column| &column.name);
        TimeSeriesColumn {
            name: self.denominator.map_or(numerator.to_owned(), |column| {
                format!("{numerator} / {}", column.name)
            }),
            aliases: Vec::new(),
            symbols: Default::default(),
            values: (0..row_count).map(divide).collect(),
        }
    }
}

impl<'a> ExchangeRates<'a> {
    pub fn from_table(
        world: &'a World,
        table: &'a TimeSeriesTable,
        purpose: SeriesPurpose,
    ) -> Self {
        let mut rates = Self {
            world,
            table,
            purpose,
            columns: Vec::new(),
            series: Vec::new(),
        };
        if rates.iter_pairs().next().is_none() {
            return rates;
        }
        rates.columns = (table.columns.iter())
            .filter_map(|column| {
                let label = rates.parse_label(column)?;
                Some(CurrencyColumn { label, column })
            })
            .collect();
        rates
            .columns
            .sort_by_key(|entry| rank_generic_header(entry.column));
        if rates.is_ecb_table() {
            for entry in &mut rates.columns {
                if let CurrencyLabel::Bare(quote) = entry.label {
                    let base = Currency::EUR;
                    entry.label = CurrencyLabel::Pair(CurrencyPair { base, quote });
                }
            }
        }
        let derive_series = |(variable, pair)| {
            let ratio = (rates.find_labelled_rate(variable, pair))
                .or_else(|| rates.find_cross_rate(pair))
                .or_else(|| rates.find_bare_cross_rate(variable, pair))
                .or_else(|| rates.find_bare_rate(variable, pair))?;
            let sources = [ratio.numerator, ratio.denominator];
            Some(ExchangeRateSeries {
                variable,
                column: ratio.compute_column(table.dates.len()),
                sources: sources.into_iter().flatten().collect(),
            })
        };
        rates.series = rates.iter_pairs().filter_map(derive_series).collect();
        rates
    }

    /// Whether `column` is labelled as an exchange rate, and so must not be matched by its name.
    pub fn contains_column(&self, column: &TimeSeriesColumn) -> bool {
        (self.columns.iter()).any(|entry| std::ptr::eq(entry.column, column))
    }

    pub fn is_source(&self, column: &TimeSeriesColumn) -> bool {
        let mut sources = self.series.iter().flat_map(|series| &series.sources);
        sources.any(|&source| std::ptr::eq(source, column))
    }

    /// Returns an error if `column` may be the series of a variable that has none in this table,
    /// but its base or its direction could not be established.
    pub fn diagnose_ambiguity(&self, column: &TimeSeriesColumn) -> Option<Diagnostic> {
        let mut entries = self.columns.iter();
        let entry = entries.find(|entry| std::ptr::eq(entry.column, column))?;
        let (variable, _) = self.iter_pairs().find(|&(variable, pair)| {
            self.series.iter().all(|series| series.variable != variable)
                && match entry.label {
                    CurrencyLabel::Pair(_) => false,
                    CurrencyLabel::Undirected(labelled_pair) => {
                        labelled_pair == pair || labelled_pair == pair.to_inverse()
                    }
                    CurrencyLabel::Bare(currency) => {
                        currency != Currency::USD && pair.contains_currency(currency)
                    }
                }
        })?;
        let variable = &self.world[variable];
        let diagnostic = SourceLocation::from_file(&self.table.file).build_diagnostic(format!(
            "the base currency and direction of column {} cannot be established, so it is not \
             matched to {} ({})",
            quote_text(&column.name),
            variable.name,
            variable.unit.as_deref().unwrap_or_default()
        ));
        Some(diagnostic.with_hint("Name the column for its pair, as in `GBPUSD` or `GBP per EUR`."))
    }

    fn iter_pairs(&self) -> impl Iterator<Item = (VariableId, CurrencyPair)> {
        let world = self.world;
        (world.iter_ids()).filter_map(|id| Some((id, CurrencyPair::from_variable(&world[id])?)))
    }

    fn parse_label(&self, column: &'a TimeSeriesColumn) -> Option<CurrencyLabel> {
        let headers = std::iter::once(&column.name).chain(&column.aliases);
        let header_label = headers
            .filter_map(|header| CurrencyLabel::parse_header(header))
            .min_by_key(|label| !matches!(label, CurrencyLabel::Pair(_)));
        let Some(id) = find_column_variable(self.world, column) else {
            return header_label.or_else(|| self.parse_file_label(column));
        };
        let variable = &self.world[id];
        match (CurrencyPair::from_variable(variable), header_label?) {
            (Some(_), _) if normalize_name(&column.name) == normalize_name(&variable.name) => None,
            // A series code such as DEXUSUK, above a row of units such as `USD`.
            (Some(_), _) if self.has_header_without_label(column, id) => None,
            (Some(_), label) => Some(label),
            // `US dollar` is both a currency and an alias of the dollar index.
            (None, label) => {
                let observation = self.find_observation(id, ColumnRatio::from_column(column))?;
                let is_currency = CurrencyLabel::parse_header(&column.name).is_some()
                    && observation.compute_log_gap(variable.initial) > libm::log(MAX_ALIAS_RATIO);
                is_currency.then_some(label)
            }
        }
    }

    fn has_header_without_label(&self, column: &TimeSeriesColumn, variable: VariableId) -> bool {
        let mut headers = std::iter::once(&column.name).chain(&column.aliases);
        headers.any(|header| {
            self.world.lookup_variable(header) == Some(variable)
                && CurrencyLabel::parse_header(header).is_none()
        })
    }

    /// Parses the file name as the label of a column with a generic header, unless it also names a
    /// variable that is not an exchange rate, as `gold_usd.csv` does.
    fn parse_file_label(&self, column: &TimeSeriesColumn) -> Option<CurrencyLabel> {
        find_generic_column(self.table).filter(|&main| std::ptr::eq(main, column))?;
        let name = get_file_name(self.table);
        let names_other_variable = |word| {
            (self.world.lookup_variable(word))
                .is_some_and(|id| CurrencyPair::from_variable(&self.world[id]).is_none())
        };
        if name.split(['_', '-', ' ', '.']).any(names_other_variable) {
            return None;
        }
        let label = CurrencyLabel::parse_file_name(&name)?;
        let stem = name.split('.').next().unwrap_or_default();
        let is_alias = self.world.lookup_variable(stem).is_some()
            && CurrencyLabel::parse_header(stem).is_none();
        (!is_alias).then_some(label)
    }

    fn find_column(&self, label: CurrencyLabel) -> Option<&'a TimeSeriesColumn> {
        let entry = self.columns.iter().find(|entry| entry.label == label)?;
        Some(entry.column)
    }

    fn find_bare_column(&self, currency: Currency) -> Option<&'a TimeSeriesColumn> {
        self.find_column(CurrencyLabel::Bare(currency))
    }

    fn find_observation(
        &self,
        variable: VariableId,
        ratio: ColumnRatio,
    ) -> Option<ReferenceObservation> {
        let column = ratio.compute_column(self.table.dates.len());
        let points = self
            .table
            .iter_dated_values(&column)
            .filter(|point| point.value > 0.0);
        match self.purpose {
            SeriesPurpose::History => {
                ReferenceObservation::find_nearest(self.world, &self.world[variable], points)
            }
            SeriesPurpose::Scenario => ReferenceObservation::find_nearest(
                self.world,
                &self.world[variable],
                points.take(1),
            ),
        }
    }

    /// Detects the ECB's reference rates, which are units per euro under bare codes that begin
    /// `USD,JPY`.
    fn is_ecb_table(&self) -> bool {
        let (Some(dollar), None) = (
            self.find_bare_column(Currency::USD),
            self.find_bare_column(Currency::EUR),
        ) else {
            return false;
        };
        if normalize_name(&get_file_name(self.table)).contains("eurofxref") {
            return true;
        }
        let labels = self.columns.iter().map(|entry| entry.label);
        let has_layout = labels
            .take(2)
            .eq([Currency::USD, Currency::JPY].map(CurrencyLabel::Bare))
            && [Currency::GBP, Currency::CHF]
                .into_iter()
                .all(|currency| self.find_bare_column(currency).is_some());
        let euro = CurrencyPair {
            base: Currency::EUR,
            quote: Currency::USD,
        };
        // The dollar column must be a plausible euro rate.
        let is_euro_rate = |(variable, _)| {
            self.find_observation(variable, ColumnRatio::from_column(dollar))
                .is_some_and(|point| {
                    EURO_RATE_RANGE.contains(&point.value)
                        && (!point.is_within_years(AGREEMENT_YEARS)
                            || point.compute_log_gap(self.world[variable].initial) < MAX_ECB_GAP)
                })
        };
        has_layout
            && self
                .iter_pairs()
                .filter(|&(_, pair)| pair == euro)
                .any(is_euro_rate)
    }

    /// Finds a column labelled with `pair` or its inverse.
    fn find_labelled_rate(
        &self,
        variable: VariableId,
        pair: CurrencyPair,
    ) -> Option<ColumnRatio<'a>> {
        let find_ratio = |label| self.find_column(label).map(ColumnRatio::from_column);
        find_ratio(CurrencyLabel::Pair(pair))
            .or_else(|| {
                find_ratio(CurrencyLabel::Pair(pair.to_inverse())).map(ColumnRatio::to_inverse)
            })
            .or_else(|| {
                let ratio = find_ratio(CurrencyLabel::Undirected(pair))
                    .or_else(|| find_ratio(CurrencyLabel::Undirected(pair.to_inverse())))?;
                self.orient_by_values(variable, ratio)
            })
    }

    /// Finds the ratio of two labelled rates that have the same base or the same quote currency.
    fn find_cross_rate(&self, pair: CurrencyPair) -> Option<ColumnRatio<'a>> {
        self.columns.iter().find_map(|entry| {
            let CurrencyLabel::Pair(leg) = entry.label else {
                return None;
            };
            let other_leg = if leg.quote == pair.quote {
                CurrencyPair {
                    quote: pair.base,
                    ..leg
                }
            } else if leg.base == pair.base {
                CurrencyPair {
                    base: pair.quote,
                    ..leg
                }
            } else {
                return None;
            };
            Some(ColumnRatio {
                numerator: Some(entry.column),
                denominator: Some(self.find_column(CurrencyLabel::Pair(other_leg))?),
            })
        })
    }

    /// Returns `ratio` or its inverse, whichever has the direction of `variable`, if the values
    /// establish it.
    fn orient_by_values(
        &self,
        variable: VariableId,
        ratio: ColumnRatio<'a>,
    ) -> Option<ColumnRatio<'a>> {
        [ratio, ratio.to_inverse()].into_iter().find(|&ratio| {
            let level = self.world[variable].initial;
            self.find_observation(variable, ratio).is_some_and(|point| {
                point.matches_direction(level)
                    && point.compute_log_gap(level) < libm::log(MAX_ORIENTATION_RATIO)
            })
        })
    }

    /// Returns the rate of `pair`, assuming that the bare columns are units of their currency per
    /// unit of one base.
    fn divide_bare_columns(&self, pair: CurrencyPair) -> Option<ColumnRatio<'a>> {
        Some(ColumnRatio {
            numerator: Some(self.find_bare_column(pair.quote)?),
            denominator: Some(self.find_bare_column(pair.base)?),
        })
    }

    /// Finds the ratio of two bare columns, in which their common base cancels. If its own values
    /// do not establish its direction, another such ratio is used; a yen rate always establishes
    /// it.
    fn find_bare_cross_rate(
        &self,
        variable: VariableId,
        pair: CurrencyPair,
    ) -> Option<ColumnRatio<'a>> {
        let ratio = self.divide_bare_columns(pair)?;
        self.orient_by_values(variable, ratio).or_else(|| {
            let is_per_base = self.iter_pairs().find_map(|(other_variable, other_pair)| {
                let other = self.divide_bare_columns(other_pair)?;
                let oriented = self.orient_by_values(other_variable, other)?;
                Some(std::ptr::eq(oriented.numerator?, other.numerator?))
            })?;
            Some(if is_per_base {
                ratio
            } else {
                ratio.to_inverse()
            })
        })
    }

    /// Finds a bare column of one currency of `pair`, if the other is the table's base. The base is
    /// established if every rate that it implies agrees with the world's level.
    fn find_bare_rate(&self, variable: VariableId, pair: CurrencyPair) -> Option<ColumnRatio<'a>> {
        let base = [pair.base, pair.quote]
            .into_iter()
            .find(|&currency| self.find_bare_column(currency).is_none())?;
        let mut rate = None;
        for (id, other_pair) in self
            .iter_pairs()
            .filter(|(_, pair)| pair.contains_currency(base))
        {
            let mut currencies = [other_pair.base, other_pair.quote].into_iter();
            if let Some(column) = currencies.find_map(|currency| self.find_bare_column(currency)) {
                let ratio = self.find_agreeing_ratio(id, column)?;
                rate = rate.or((id == variable).then_some(ratio));
            }
        }
        rate
    }

    /// Returns `column` or its inverse, whichever agrees with the initial value of `variable`.
    fn find_agreeing_ratio(
        &self,
        variable: VariableId,
        column: &'a TimeSeriesColumn,
    ) -> Option<ColumnRatio<'a>> {
        let direct = ColumnRatio::from_column(column);
        let level = self.world[variable].initial;
        let is_scenario_alias = self.purpose == SeriesPurpose::Scenario
            && find_column_variable(self.world, column) == Some(variable);
        if is_scenario_alias
            && self
                .find_observation(variable, direct)?
                .compute_log_gap(level)
                <= SCENARIO_AGREEMENT_GAP
        {
            return Some(direct);
        }
        [direct, direct.to_inverse()].into_iter().find(|&ratio| {
            self.find_observation(variable, ratio).is_some_and(|point| {
                point.is_within_years(AGREEMENT_YEARS)
                    && point.compute_log_gap(level) <= AGREEMENT_GAP
            })
        })
    }
}
