//! Backtests a world's one-step forecasts of a variable, each fitted on earlier rows only.

mod coverage;
mod forecast;
mod pinball;
#[cfg(test)]
mod tests;

use adam_core::{diagnostic::Diagnostic, progress::Progress, time_series::Frequency};
use adam_model::{
    history::MarketHistory,
    world::{VariableId, World},
};
use jiff::civil::Date;
use rayon::prelude::*;

use self::forecast::OneStepForecaster;
use crate::{
    calibration::{Calibration, CalibrationSettings},
    wsm::SimulationError,
};

pub use self::{
    coverage::{BaselZone, CoverageReport, LikelihoodRatioTest},
    pinball::compute_pinball_loss,
};

/// The expected fraction of rows that fall below their forecast.
pub const TAIL_PROBABILITY: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct QuantileForecast {
    pub date: Date,
    /// The value on the row before.
    pub previous: f64,
    pub first_percentile: f64,
    pub actual: f64,
}

impl QuantileForecast {
    pub fn is_breached(&self) -> bool {
        self.actual < self.first_percentile
    }
}

/// Forecasts each row of variable `id` from `first_date` on. The world is refitted with `settings`
/// before each quarter, on the data available at that time.
pub fn compute_forecasts(
    structure: &World,
    history: &MarketHistory,
    id: VariableId,
    first_date: Date,
    settings: CalibrationSettings,
    progress: &dyn Progress,
) -> Result<Vec<QuantileForecast>, SimulationError> {
    let name = &structure[id].name;
    let record = history.get_series(id).ok_or_else(|| {
        Diagnostic::new(format!("no table has a series for {name}"))
            .with_hint(format!("Assign a column with --series {name}=COLUMN."))
    })?;
    let points = record.get_points();
    let rows: Vec<usize> = (points
        .partition_point(|point| point.date < first_date)
        .max(1)..points.len())
        .collect();
    if rows.is_empty() {
        let diagnostic = Diagnostic::new(format!(
            "the series for {name} ends on {}, with nothing to forecast",
            record.get_last_point().date
        ));
        return Err(diagnostic.with_hint("Choose an earlier --from.").into());
    }
    let get_quarter_end = |row: usize| Frequency::Quarterly.get_period_end(points[row].date);
    let quarters: Vec<&[usize]> = rows
        .chunk_by(|&a, &b| get_quarter_end(a) == get_quarter_end(b))
        .collect();
    let cause_history = history.restrict_to_ancestors(structure, id);
    let forecast_quarter = |rows: &&[usize]| -> Result<Vec<QuantileForecast>, SimulationError> {
        progress.report_progress(1.0 / quarters.len() as f64)?;
        let as_of = points[rows[0] - 1].date;
        let calibration = Calibration::new(
            structure,
            &cause_history,
            &cause_history.build_initial_state(structure, as_of),
            CalibrationSettings { as_of, ..settings },
        )?;
        let forecaster = OneStepForecaster::new(&calibration.world, history, id, record);
        let forecast_row = |&row: &usize| QuantileForecast {
            date: points[row].date,
            previous: points[row - 1].value,
            first_percentile: forecaster.forecast_quantile(row, TAIL_PROBABILITY),
            actual: points[row].value,
        };
        Ok(rows.iter().map(forecast_row).collect())
    };
    let quarters: Result<Vec<_>, _> = quarters.par_iter().map(forecast_quarter).collect();
    Ok(quarters?.concat())
}
