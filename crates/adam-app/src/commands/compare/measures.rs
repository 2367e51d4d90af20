//! The loss measures that are compared, and their differences from the first run.

use adam_render::format::{
    add_plus_sign, format_amount_and_share, format_date, format_error_estimate, format_money,
};
use adam_simulation::{
    results::{IsoDateTime, PortfolioResult, RunResult},
    risk::DifferenceEstimate,
};
use adam_storage::lake::{RunId, RunMetadata};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparedRun {
    pub run_id: RunId,
    pub scenario: String,
    pub peak_date: IsoDateTime,
    #[serde(flatten)]
    pub values: PerMeasure<f64>,
    /// Each measure minus that of the first run, or null for the first run.
    #[serde(rename = "gaps")]
    pub differences: Option<PerMeasure<DifferenceEstimate>>,
}

impl ComparedRun {
    pub(super) fn from_runs(runs: &[RunMetadata]) -> Vec<Self> {
        let compare_run = |(index, run): (usize, &RunMetadata)| {
            let portfolio = &run.result.portfolio;
            let reference = &runs[0].result.portfolio;
            Self {
                run_id: run.run_id.clone(),
                scenario: run.result.scenario.clone(),
                peak_date: portfolio.peak_date,
                values: PerMeasure::from_fn(|measure| measure.get_estimate(portfolio).value),
                differences: (index > 0).then(|| {
                    PerMeasure::from_fn(|measure| measure.estimate_difference(reference, portfolio))
                }),
            }
        };
        runs.iter().enumerate().map(compare_run).collect()
    }
}

/// One value for each loss measure. Those not named `peak…` are at the last step.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PerMeasure<T> {
    pub peak_loss: T,
    pub peak_var99: T,
    pub peak_es99: T,
    pub mean_loss: T,
    pub var99: T,
}

impl<T> PerMeasure<T> {
    fn from_fn(compute_value: impl Fn(Measure) -> T) -> Self {
        Self {
            peak_loss: compute_value(Measure::PeakLoss),
            peak_var99: compute_value(Measure::PeakVar99),
            peak_es99: compute_value(Measure::PeakEs99),
            mean_loss: compute_value(Measure::FinalLoss),
            var99: compute_value(Measure::FinalVar99),
        }
    }
}

#[derive(Clone, Copy)]
enum Measure {
    PeakLoss,
    PeakVar99,
    PeakEs99,
    FinalLoss,
    FinalVar99,
}

/// A value and its Monte Carlo standard error.
struct Estimate {
    value: f64,
    error: f64,
}

impl Measure {
    const ALL: [Self; 5] = [
        Self::PeakLoss,
        Self::PeakVar99,
        Self::PeakEs99,
        Self::FinalLoss,
        Self::FinalVar99,
    ];

    fn get_title(self) -> &'static str {
        match self {
            Self::PeakLoss => "Mean loss at peak",
            Self::PeakVar99 => "Stressed VaR 99% at peak",
            Self::PeakEs99 => "Stressed ES 99% at peak",
            Self::FinalLoss => "Mean loss at end",
            Self::FinalVar99 => "Stressed VaR 99% at end",
        }
    }

    fn get_estimate(self, PortfolioResult { peak, horizon, .. }: &PortfolioResult) -> Estimate {
        let (value, error) = match self {
            Self::PeakLoss => (peak.mean, peak.mean_error),
            Self::PeakVar99 => (peak.at99.var, peak.at99.var_error),
            Self::PeakEs99 => (peak.at99.es, peak.at99.es_error),
            Self::FinalLoss => (horizon.mean, horizon.mean_error),
            Self::FinalVar99 => (horizon.at99.var, horizon.at99.var_error),
        };
        Estimate { value, error }
    }

    fn estimate_difference(
        self,
        reference: &PortfolioResult,
        other: &PortfolioResult,
    ) -> DifferenceEstimate {
        let from = self.get_estimate(reference);
        let to = self.get_estimate(other);
        DifferenceEstimate::from_independent((from.value, from.error), (to.value, to.error))
    }
}

/// Returns the rows of the loss table: the dates, and then each measure and its differences.
pub(super) fn build_measure_rows(runs: &[RunMetadata]) -> Vec<Vec<String>> {
    let build_date_row = |title: &str, get_date: fn(&RunResult) -> IsoDateTime| {
        let dates = runs.iter().map(|run| format_date(get_date(&run.result).0));
        [title.to_owned()].into_iter().chain(dates).collect()
    };
    let mut rows = vec![
        build_date_row("Peak date", |run| run.portfolio.peak_date),
        build_date_row("End date", |run| run.end),
    ];
    let iter_portfolios = || runs.iter().map(|run| &run.result.portfolio);
    for measure in Measure::ALL {
        let values = iter_portfolios().map(|portfolio| {
            format_amount_and_share(
                measure.get_estimate(portfolio).value,
                portfolio.get_net_value(),
            )
        });
        let differences = iter_portfolios().skip(1).map(|portfolio| {
            format_difference(measure.estimate_difference(&runs[0].result.portfolio, portfolio))
        });
        rows.push(
            [measure.get_title().to_owned()]
                .into_iter()
                .chain(values)
                .collect(),
        );
        rows.push(
            ["  less A".to_owned(), String::new()]
                .into_iter()
                .chain(differences)
                .collect(),
        );
    }
    rows
}

fn format_difference(estimate: DifferenceEstimate) -> String {
    format!(
        "{} ±{}{}",
        add_plus_sign(format_money(estimate.difference)),
        format_error_estimate(estimate.error),
        if estimate.exceeds_error { "*" } else { " " }
    )
}
