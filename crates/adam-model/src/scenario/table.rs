//! Converts a time series table, such as the Federal Reserve's, to a scenario that conditions on
//! its values.

use std::{collections::BTreeMap, path::Path};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    time::Period,
    time_series::{CellSymbols, DatedValue, Frequency, TimeSeries, TimeSeriesTable},
};
use indexmap::IndexSet;
use jiff::civil::{Date, DateTime};
use serde::{Deserialize, Serialize};

use super::{
    EventMode, GaussianCopula, Scenario, ScenarioEvent, ScenarioSpan, Shock, ShockFunction, Trigger,
};
use crate::{
    history::{ExchangeRates, MAX_FRACTION, SeriesPurpose, UnitCheck, find_column_variable},
    world::{GrowthPair, VariableId, VariableScale, World},
};

const DEFAULT_PATH_COUNT: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioTable {
    pub file: String,
    pub title: String,
    /// The ID of the single event in the scenario.
    pub event: String,
    /// One period before the first row.
    pub start: Date,
    pub timestep: String,
    /// By variable name.
    pub columns: BTreeMap<String, TimeSeries>,
    /// The columns as read from the file. Empty for a stored table, which is not validated again.
    #[serde(skip)]
    source_columns: Vec<SourceColumn>,
}

/// A column that is matched to a variable, including any row at the start date.
#[derive(Clone, Debug, PartialEq)]
struct SourceColumn {
    header: String,
    variable: VariableId,
    points: Vec<DatedValue>,
    symbols: CellSymbols,
}

impl ScenarioTable {
    /// Matches the columns of `table` to variables. Returns `None` if it adds an error to
    /// `diagnostics`.
    pub fn new(
        table: &TimeSeriesTable,
        title: Option<&str>,
        world: &World,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let location = SourceLocation::from_file(&table.file);
        let initial_error_count = diagnostics.errors.len();
        // A single row is treated as quarterly if its date is a quarter end.
        let fallback_frequency = if Frequency::Quarterly.get_period_end(table.dates[0].date())
            == table.dates[0].date()
        {
            Frequency::Quarterly
        } else {
            Frequency::Daily
        };
        let frequency = Frequency::from_dates(&table.dates).unwrap_or(fallback_frequency);
        let source_columns = match_columns(table, frequency, world, diagnostics);
        let to_series = |column: &SourceColumn| {
            let points = column
                .points
                .iter()
                .map(|point| (point.date.into(), point.value));
            (
                world[column.variable].name.clone(),
                TimeSeries(points.collect()),
            )
        };
        let mut columns: BTreeMap<_, _> = source_columns.iter().map(to_series).collect();
        if columns.is_empty() && diagnostics.errors.len() == initial_error_count {
            diagnostics.add_error(
                location
                    .build_diagnostic("no column names a variable of the world")
                    .with_hint("`variables` lists them. Give a portfolio with --portfolio."),
            );
        }
        let start = infer_start_date(table, frequency, &columns, world).ok_or_else(|| {
            location.build_diagnostic("the first date is outside the supported date range")
        });
        let start = diagnostics.record_result(start)?;
        for TimeSeries(points) in columns.values_mut() {
            points.retain(|(date, _)| date.date() > start);
        }
        columns.retain(|_, TimeSeries(points)| !points.is_empty());
        let title = title.map_or_else(|| get_file_stem(&table.file), str::to_owned);
        let table = Self {
            file: table.file.clone(),
            title,
            event: get_file_stem(&table.file),
            start,
            timestep: frequency.to_period().to_string(),
            columns,
            source_columns,
        };
        (diagnostics.errors.len() == initial_error_count).then_some(table)
    }

    /// Adds an error for each column that is not in its variable's unit. `world` must be at the
    /// levels that the table starts from.
    pub fn validate_units(&self, world: &World, diagnostics: &mut Diagnostics) {
        let has_percent_sibling = self.source_columns.iter().any(|column| {
            world[column.variable].is_rate()
                && column
                    .points
                    .iter()
                    .any(|point| point.value.abs() > MAX_FRACTION)
        });
        for column in &self.source_columns {
            let check = UnitCheck {
                world,
                variable: column.variable,
                column: &column.header,
                points: &column.points,
                symbols: column.symbols,
                purpose: SeriesPurpose::Scenario,
                has_percent_sibling,
            };
            if let Err(diagnostic) = check.validate_unit() {
                diagnostics
                    .add_error(diagnostic.with_location(&SourceLocation::from_file(&self.file)));
            }
        }
    }

    /// Shortens each event ID to its last word, such as `Domestic`, if those words are distinct.
    pub fn shorten_event_ids(tables: &mut [&mut Self]) {
        let get_last_word = |table: &Self| {
            table
                .event
                .rsplit(['_', '-', ' '])
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let words: IndexSet<String> = tables.iter().map(|table| get_last_word(table)).collect();
        if words.len() == tables.len()
            && words
                .iter()
                .all(|word| word.len() > 3 && word.chars().all(char::is_alphabetic))
        {
            tables
                .iter_mut()
                .zip(words)
                .for_each(|(table, word)| table.event = word);
        }
    }

    /// Builds the scenario. If a growth rate is given for every period and its level is not, the
    /// level is derived by compounding.
    pub fn build_scenario(&self, world: &World) -> Result<Scenario, Diagnostic> {
        let location = SourceLocation::from_file(&self.file);
        let start = DateTime::from(self.start);
        let timestep = self.timestep.parse::<Period>()?;
        let mut columns: BTreeMap<_, _> = self
            .columns
            .iter()
            .map(|(name, series)| Ok((world.resolve_variable(name)?, series.clone())))
            .collect::<Result<_, Diagnostic>>()?;
        let is_contiguous = |TimeSeries(points): &&TimeSeries| {
            (1..)
                .zip(points)
                .all(|(count, point)| timestep.add_to_datetime(start, count) == Some(point.0))
        };
        for GrowthPair { growth, level } in world.iter_growth_pairs() {
            if let Some(levels) = columns
                .get(&growth)
                .filter(is_contiguous)
                .map(|rates| rates.compound_rates(world[level].initial, timestep.get_years()))
            {
                columns.entry(level).or_insert(levels);
            }
        }
        let end = columns
            .values()
            .flat_map(|series| series.0.last())
            .map(|&(date, _)| date)
            .max()
            .unwrap_or(start);
        let build_shock = |(variable, series)| Shock {
            variable,
            function: ShockFunction::Override(series),
            ramp: None,
            location: location.clone(),
        };
        let event = ScenarioEvent {
            id: self.event.clone(),
            description: String::new(),
            trigger: Trigger::OnDate(start),
            mode: EventMode::Observe,
            is_overlay: false,
            duration: Period::from_days((end.date() - self.start).get_days().unsigned_abs()),
            shocks: columns.into_iter().map(build_shock).collect(),
            copula: GaussianCopula::default(),
            location: location.clone(),
        };
        Ok(Scenario {
            name: self.title.clone(),
            description: String::new(),
            span: ScenarioSpan {
                start,
                end,
                timestep,
            },
            path_count: DEFAULT_PATH_COUNT,
            events: vec![event],
        })
    }
}

/// Returns the series of each variable that a column names, or that exchange rate columns
/// determine.
fn match_columns(
    table: &TimeSeriesTable,
    frequency: Frequency,
    world: &World,
    diagnostics: &mut Diagnostics,
) -> Vec<SourceColumn> {
    let location = SourceLocation::from_file(&table.file);
    let rates = ExchangeRates::from_table(world, table, SeriesPurpose::Scenario);
    let mut matched: Vec<_> = (rates.series.iter())
        .map(|series| (series.variable, &series.column))
        .collect();
    for column in table.columns.iter().filter(|c| !rates.is_source(c)) {
        if let Some(diagnostic) = rates.diagnose_ambiguity(column) {
            diagnostics.add_error(diagnostic);
            continue;
        }
        let is_rate = rates.contains_column(column);
        if let Some(id) = find_column_variable(world, column).filter(|_| !is_rate) {
            matched.push((id, column));
            continue;
        }
        let diagnostic = location.build_diagnostic(format!(
            "the column {} does not match a variable of the world",
            quote_text(&column.name)
        ));
        match world
            .find_closest_variable(&column.name)
            .filter(|_| !is_rate)
        {
            Some(id) => diagnostics
                .add_error(diagnostic.with_hint(format!("Did you mean `{}`?", world[id].name))),
            None => diagnostics.add_warning(diagnostic.with_hint("The column is ignored.")),
        }
    }

    let mut columns: Vec<SourceColumn> = Vec::new();
    for (id, column) in matched {
        let points: Vec<DatedValue> = table
            .iter_dated_values(column)
            .map(|point| DatedValue {
                date: frequency.normalize_date(point.date),
                ..point
            })
            .collect();
        if let Some(DatedValue { date, value }) = points
            .iter()
            .find(|point| world[id].scale == VariableScale::Log && point.value <= 0.0)
        {
            let diagnostic = location.build_diagnostic(format!(
                "{} is {value} on {date}, but {} is always above zero",
                quote_text(&column.name),
                world[id].name
            ));
            diagnostics.add_error(diagnostic.with_hint(
                "Give levels, not returns, and leave a cell empty where there is none.",
            ));
        } else if columns.iter().any(|earlier| earlier.variable == id) {
            diagnostics.add_error(
                location
                    .build_diagnostic(format!("two columns match the variable {}", world[id].name))
                    .with_hint("Keep one."),
            );
        } else {
            columns.push(SourceColumn {
                header: column.name.clone(),
                variable: id,
                points,
                symbols: column.symbols,
            });
        }
    }
    columns
}

/// Returns the world's `as_of` date if the first row repeats the initial values or is the next
/// trading day, and otherwise the date one period before that row.
fn infer_start_date(
    table: &TimeSeriesTable,
    frequency: Frequency,
    columns: &BTreeMap<String, TimeSeries>,
    world: &World,
) -> Option<Date> {
    /// Relative difference within which a first row repeats the initial value; a heuristic
    /// allowance for rounding and revisions.
    const INITIAL_VALUE_TOLERANCE: f64 = 0.05;
    /// The gap to the next trading day across a four-day span, as from Friday to Tuesday.
    const MAX_TRADING_GAP_DAYS: i32 = 4;
    let first_date = frequency.normalize_date(table.dates[0].date());
    let repeats_start = |(name, TimeSeries(points)): (&String, &TimeSeries)| {
        let initial = world
            .lookup_variable(name)
            .map_or(f64::NAN, |id| world[id].initial);
        points.first().is_none_or(|&(date, value)| {
            date.date() != first_date
                || (value - initial).abs() <= INITIAL_VALUE_TOLERANCE * initial.abs()
        })
    };
    let is_start = |&as_of: &Date| match (first_date - as_of).get_days() {
        0 => table.dates.len() > 1 && columns.iter().all(repeats_start),
        1..=MAX_TRADING_GAP_DAYS => frequency <= Frequency::Daily,
        _ => false,
    };
    world
        .as_of
        .filter(is_start)
        .or_else(|| frequency.to_period().subtract_from_date(first_date))
}

fn get_file_stem(file: &str) -> String {
    Path::new(file)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Returns the name of the `International` file that the Federal Reserve publishes with a
/// `Domestic` scenario file.
pub fn derive_international_file_name(file: &str) -> Option<String> {
    let (prefix, suffix) = file.rsplit_once("Domestic")?;
    Some(format!("{prefix}International{suffix}"))
}
