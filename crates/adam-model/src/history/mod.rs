//! Historical data for a world: one series for each variable that the user's tables cover.

mod assignment;
mod basket;
mod column;
mod column_matcher;
mod currency;
mod derivation;
mod series;
#[cfg(test)]
mod tests;
mod units;

use adam_core::time::Period;
use jiff::civil::Date;

use crate::world::{InitialLevel, InitialState, VariableId, World};

pub use self::{
    assignment::SeriesAssignment,
    column::find_column_variable,
    column_matcher::UnusedColumns,
    currency::{CurrencyLabel, ExchangeRates},
    series::HistoricalSeries,
    units::{MAX_FRACTION, SeriesPurpose, UnitCheck},
};

#[derive(Clone, Debug)]
pub struct MarketHistory {
    /// Indexed by variable ID.
    series: Vec<Option<HistoricalSeries>>,
    pub unused_columns: Vec<UnusedColumns>,
}

impl MarketHistory {
    pub fn get_series(&self, id: VariableId) -> Option<&HistoricalSeries> {
        self.series[id.0].as_ref()
    }

    pub fn iter_series(&self) -> impl Iterator<Item = &HistoricalSeries> {
        self.series.iter().flatten()
    }

    /// Returns only the series that affect `id`, and those that `structure` needs for its initial
    /// values.
    #[must_use]
    pub fn restrict_to_ancestors(&self, structure: &World, id: VariableId) -> Self {
        let mut needed: Vec<bool> = structure
            .variables
            .iter()
            .map(|v| {
                !v.calibration_hints.has_initial_value || !structure.unweighted_links.is_empty()
            })
            .collect();
        for cause in structure.iter_ancestors([id]) {
            needed[cause.0] = true;
            structure[cause]
                .volatility_driver
                .inspect(|driver| needed[driver.variable.0] = true);
        }
        let select_series =
            |other: VariableId| self.get_series(other).filter(|_| needed[other.0]).cloned();
        Self {
            series: structure.iter_ids().map(select_series).collect(),
            unused_columns: Vec::new(),
        }
    }

    /// Returns the finest period of any series. Weekdays are chosen if more series have trading
    /// days than calendar days.
    pub fn find_finest_period(&self) -> Period {
        let iter_periods = || self.iter_series().map(HistoricalSeries::infer_period);
        let count_period = |step| iter_periods().filter(|&period| period == step).count();
        match iter_periods().min_by(|a, b| a.get_years().total_cmp(&b.get_years())) {
            Some(Period::DAY) if count_period(Period::WEEKDAY) > count_period(Period::DAY) => {
                Period::WEEKDAY
            }
            finest => finest.unwrap_or(Period::DAY),
        }
    }

    pub fn get_last_date(&self) -> Option<Date> {
        self.iter_series()
            .map(|series| series.get_last_point().date)
            .max()
    }

    /// Returns each variable's last value on or before `date`.
    pub fn build_initial_state(&self, world: &World, date: Date) -> InitialState {
        let get_level = |id: VariableId| {
            let series = self.get_series(id)?;
            let latest = series.get_points_until(date).last()?;
            let date = if series.is_rebased { date } else { latest.date };
            Some((
                world[id].name.clone(),
                InitialLevel {
                    value: latest.value,
                    date,
                    proxy: series.proxy.clone(),
                },
            ))
        };
        InitialState {
            date,
            levels: world.iter_ids().filter_map(get_level).collect(),
        }
    }
}
