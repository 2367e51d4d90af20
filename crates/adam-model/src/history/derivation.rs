//! Derives series for variables that have no data from the series of other variables.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    time::Period,
    time_series::{DatedValue, Frequency, TimeSeries},
};

use super::{HistoricalSeries, MarketHistory};
use crate::{
    expression::NumericExpression,
    world::{GrowthPair, VariableId, VariableScale, World},
};

/// Consecutive quarter ends are at most 92 days apart, so a gap of this length means a quarter is
/// missing.
const MAX_QUARTER_GAP_DAYS: i32 = 100;

impl MarketHistory {
    pub(super) fn derive_missing_series(&mut self, world: &World, diagnostics: &mut Diagnostics) {
        for GrowthPair { growth, level } in world.iter_growth_pairs() {
            match (self.get_series(growth), self.get_series(level)) {
                (None, Some(series)) => {
                    self.series[growth.0] = build_derived_series(
                        compute_quarterly_growth(series),
                        &[level],
                        series.source.clone(),
                        None,
                    )
                }
                (Some(series), None) if series.frequency == Frequency::Quarterly => {
                    let proxy = format!("{}, compounded", world[growth].name);
                    self.series[level.0] = build_derived_series(
                        compound_growth(series, world[level].initial),
                        &[growth],
                        series.source.clone(),
                        Some(proxy),
                    );
                }
                _ => {}
            }
        }
        for &id in world.get_topological_order() {
            if let (None, Some(formula)) = (
                self.get_series(id),
                &world[id].calibration_hints.proxy_formula,
            ) {
                let add_context = |diagnostic: Diagnostic| Diagnostic {
                    message: format!("{}: in wsm:standIn, {}", world[id].name, diagnostic.message),
                    ..diagnostic
                };
                let parsed = diagnostics.record_result(
                    NumericExpression::parse(formula, |name| world.resolve_variable(name))
                        .map_err(add_context),
                );
                self.series[id.0] = parsed.and_then(|parsed| {
                    self.evaluate_proxy_formula(&parsed, formula, world[id].scale)
                });
            }
        }
    }

    /// Evaluates `formula` on the dates of its lowest-frequency input.
    fn evaluate_proxy_formula(
        &self,
        formula: &NumericExpression,
        text: &str,
        scale: VariableScale,
    ) -> Option<HistoricalSeries> {
        let ids = formula.collect_variables();
        let inputs: Vec<&HistoricalSeries> = ids
            .iter()
            .map(|&id| self.get_series(id))
            .collect::<Option<_>>()?;
        let coarsest = inputs.iter().max_by_key(|series| series.frequency)?;
        let evaluate_point = |&DatedValue { date, .. }: &DatedValue| {
            let value = formula.compute_value(&|id| self.get_series(id)?.get_value_at(date))?;
            scale
                .to_state(value)
                .is_finite()
                .then_some(DatedValue { date, value })
        };
        let sources: Vec<&str> = inputs.iter().map(|series| series.source.as_str()).collect();
        build_derived_series(
            coarsest
                .get_points()
                .iter()
                .filter_map(evaluate_point)
                .collect(),
            &ids,
            sources.join(" and "),
            Some(text.to_owned()),
        )
    }
}

fn build_derived_series(
    points: Vec<DatedValue>,
    input_ids: &[VariableId],
    source: String,
    proxy: Option<String>,
) -> Option<HistoricalSeries> {
    let mut series = HistoricalSeries::new(points, source)?;
    series.derived_from = input_ids.to_vec();
    series.proxy = proxy;
    Some(series)
}

/// Returns the annualised growth, in percent, of each quarter's average over the previous
/// quarter's.
fn compute_quarterly_growth(level: &HistoricalSeries) -> Vec<DatedValue> {
    let get_quarter_end = |day| Frequency::Quarterly.get_period_end(day);
    let averages: Vec<DatedValue> = level
        .get_points()
        .chunk_by(|a, b| get_quarter_end(a.date) == get_quarter_end(b.date))
        .map(|points| DatedValue {
            date: get_quarter_end(points[0].date),
            value: points.iter().map(|point| point.value).sum::<f64>() / points.len() as f64,
        })
        .filter(|average| level.get_value_at(average.date).is_some())
        .collect();
    averages
        .array_windows()
        .filter(|[previous, current]| {
            (current.date - previous.date).get_days() < MAX_QUARTER_GAP_DAYS
        })
        .map(|[previous, current]| DatedValue {
            date: current.date,
            value: 100.0 * ((current.value / previous.value).powi(4) - 1.0),
        })
        .collect()
}

/// Compounds the latest contiguous run of quarterly growth rates into levels that end at
/// `final_level`.
fn compound_growth(growth: &HistoricalSeries, final_level: f64) -> Vec<DatedValue> {
    let contiguous = growth
        .get_points()
        .chunk_by(|a, b| (b.date - a.date).get_days() < MAX_QUARTER_GAP_DAYS)
        .next_back();
    let rates = TimeSeries(
        contiguous
            .unwrap_or_default()
            .iter()
            .map(|rate| (rate.date.into(), rate.value))
            .collect(),
    );
    let TimeSeries(levels) = rates.compound_rates(1.0, Period::QUARTER.get_years());
    let end = levels.last().map_or(1.0, |&(_, level)| level);
    levels
        .into_iter()
        .map(|(datetime, level)| DatedValue {
            date: datetime.date(),
            value: final_level * level / end,
        })
        .collect()
}
