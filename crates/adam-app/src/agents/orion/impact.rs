//! The Business Impact Agent: computes the realized loss and projects its continuation.

use adam_core::{diagnostic::Diagnostic, error::Error, statistics::compute_mean};
use adam_investigation::{
    cube::CubeQuery,
    findings::{
        BusinessImpact, ConfidenceInterval, CustomerImpact, ImpactProjection, ImpactSeverity,
        RootCause,
    },
    study::{WindowComparison, WindowStudy},
    subject::{InvestigationProfile, TableRole},
    time_scale::{SECONDS_PER_DAY, TimeScale},
};
use adam_render::format::format_count;

use super::{
    data::AggregatedTable, data_analysis::SearchedTables, impl_agent_metadata,
    root_cause::Contribution, validate_finite,
};
use crate::agents::{Agent, AgentContext};

pub struct BusinessImpactAgent<'a> {
    pub tables: &'a SearchedTables<'a>,
    pub profile: &'a InvestigationProfile,
    pub context: AgentContext,
}

// Severity thresholds on |contribution / expected level|; heuristic round values.
const CRITICAL_THRESHOLD: f64 = 0.25;
const HIGH_THRESHOLD: f64 = 0.1;
const MEDIUM_THRESHOLD: f64 = 0.03;
/// Minimum expected rows in the window for a customer to count as regular. Under a Poisson model,
/// such a customer has no rows by chance at most 5% of the time.
const MIN_REGULAR_ROWS: f64 = 3.0;
/// Fraction of the expected value below which a regular customer is at risk; a heuristic.
const AT_RISK_FRACTION: f64 = 0.5;
/// The number of earlier windows whose mean churn is the baseline; a heuristic.
const MAX_CHURN_PLACEBOS: usize = 8;
const MAX_SLICES_PER_DIMENSION: usize = 5;
const PROJECTION_DAYS: [u32; 2] = [30, 90];

impl Agent for BusinessImpactAgent<'_> {
    impl_agent_metadata!("BusinessImpactAgent", "assess_impact", "Measures the loss against the expected level, and projects it over 30 and 90 days.", Vec<RootCause> => BusinessImpact);

    fn execute_skill(&self, causes: &Vec<RootCause>) -> Result<BusinessImpact, Error> {
        let main = &self.tables.main;
        let top_cause = causes.first().filter(|cause| cause.is_significant());
        let study = main.get_study();
        let search = &main.search;
        let Contribution {
            amount: realized,
            interval,
        } = main.compute_contribution(0);

        let find_largest_slices = |slices: std::ops::Range<usize>| {
            let mut slices: Vec<usize> = slices.collect();
            let divisor = main.compute_divisor();
            let get_excess = |slice: usize| search.statistics[0][slice].effect.excess;
            slices.sort_by(|&a, &b| get_excess(b).abs().total_cmp(&get_excess(a).abs()));
            slices
                .into_iter()
                .take(MAX_SLICES_PER_DIMENSION)
                .map(|slice| {
                    (
                        search.get_filter(slice).into_values().collect(),
                        get_excess(slice) / divisor,
                    )
                })
                .collect()
        };
        let support = top_cause
            .into_iter()
            .flat_map(|cause| &cause.signals)
            .find(|signal| signal.role == TableRole::Support)
            .and_then(|signal| Some(signal.metric_change.actual? - signal.metric_change.expected?));
        let expected = study.compute_levels(&search.collect_leaves(0)).expected;
        Ok(BusinessImpact {
            realized,
            interval,
            projected: top_cause.map_or(Vec::new(), |cause| project_impact(cause, study)),
            by_dimension: search
                .iter_dimension_slices()
                .map(|(name, slices)| (name.clone(), find_largest_slices(slices)))
                .collect(),
            customers: self
                .tables
                .data
                .customers
                .as_ref()
                .and_then(|aggregate| assess_customers(aggregate, self.tables.data.from)),
            support_cost: support
                .zip(
                    self.profile
                        .related
                        .get(&TableRole::Support)
                        .and_then(|support| support.cost),
                )
                .map(|(extra_volume, cost)| extra_volume * cost),
            severity: match top_cause.map_or(0.0, |cause| (cause.contribution / expected).abs()) {
                CRITICAL_THRESHOLD.. => ImpactSeverity::Critical,
                HIGH_THRESHOLD.. => ImpactSeverity::High,
                MEDIUM_THRESHOLD.. => ImpactSeverity::Medium,
                _ => ImpactSeverity::Low,
            },
            method: describe_method(study, interval.is_some()),
            query: main.query.to_owned(),
        })
    }

    fn validate_output(&self, impact: &BusinessImpact) -> Result<(), Diagnostic> {
        validate_finite(
            impact
                .projected
                .iter()
                .map(|projection| projection.amount)
                .chain([impact.realized]),
        )
    }
}

/// Projects the contribution of `cause` over 30 and 90 days. Requires a sum over dates and a window
/// of at least one day.
fn project_impact(cause: &RootCause, study: &WindowStudy) -> Vec<ImpactProjection> {
    let cube = study.cube;
    if cube.time_scale != TimeScale::Dates
        || study.measures[0].denominator.is_some()
        || study.count_baseline_periods() < 2
    {
        return Vec::new();
    }
    let last = cube.periods.len() - 1;
    let width = cube
        .width
        .unwrap_or((cube.periods[last] - cube.periods[0]) / last as f64);
    let span = study.actual.window.len() as f64 * width / SECONDS_PER_DAY;
    let project = |days: u32| {
        let extrapolate = |amount: f64| amount * f64::from(days) / span;
        ImpactProjection {
            days,
            amount: extrapolate(cause.contribution),
            interval: cause.interval.map(|interval| ConfidenceInterval {
                low: extrapolate(interval.low),
                high: extrapolate(interval.high),
            }),
        }
    };
    PROJECTION_DAYS
        .into_iter()
        .filter(|_| span >= 1.0)
        .map(project)
        .collect()
}

fn describe_method(study: &WindowStudy, has_interval: bool) -> String {
    let periods = format_count(study.count_baseline_periods() as u64, "period");
    let has_seasonality =
        study.seasonality.cycle_length > 1 && study.measures[0].denominator.is_none();
    let seasonality_note = if has_seasonality {
        ", adjusted for seasonality"
    } else {
        ""
    };
    let windows = format_count(study.placebos.len() as u64, "earlier window");
    let intervals = match (has_interval, study.has_history) {
        (false, _) => String::new(),
        (true, true) => format!(" Intervals are 90%, from the forecast errors of {windows}."),
        (true, false) => " Intervals are 90%, from the spread of those periods.".to_owned(),
    };
    format!("Expected is the level of the {periods} before{seasonality_note}.{intervals}")
}

#[derive(Default)]
struct CustomerCounts {
    regular: usize,
    lost: usize,
    at_risk: usize,
}

fn assess_customers(
    AggregatedTable {
        cube,
        measures,
        query,
    }: &AggregatedTable,
    from: f64,
) -> Option<CustomerImpact> {
    let study = WindowStudy::new(cube, measures, from)
        .ok()
        .filter(|_| measures[0].denominator.is_none())?;
    let count_customers = |comparison: &WindowComparison| {
        let current = cube.compute_totals(std::slice::from_ref(&comparison.window));
        let before = cube.compute_totals(&comparison.reference);
        let scale = study.compute_reference_scale(comparison);
        let per_customer = current
            .chunks(cube.stride)
            .zip(before.chunks(cube.stride))
            .zip(&cube.values[0]);
        let regulars = per_customer
            .filter(|((_, before), name)| {
                !name.is_empty() && scale * before[CubeQuery::ROW_COUNT_INDEX] >= MIN_REGULAR_ROWS
            })
            .map(|(sums, _)| sums);
        let mut counts = CustomerCounts::default();
        for (current, before) in regulars {
            let row_count = current[CubeQuery::ROW_COUNT_INDEX];
            let numerator = measures[0].numerator;
            let is_below_expected =
                current[numerator] < AT_RISK_FRACTION * scale * before[numerator];
            counts.regular += 1;
            counts.lost += usize::from(row_count == 0.0);
            counts.at_risk += usize::from(row_count > 0.0 && is_below_expected);
        }
        counts
    };
    let counts = count_customers(&study.actual);
    let baseline_count = study.has_history.then(|| {
        let placebo_counts = study
            .placebos
            .iter()
            .take(MAX_CHURN_PLACEBOS)
            .map(count_customers);
        compute_mean(&Vec::from_iter(
            placebo_counts.map(|counts| (counts.lost + counts.at_risk) as f64),
        ))
    });
    Some(CustomerImpact {
        regular_count: counts.regular,
        lost_count: counts.lost,
        at_risk_count: counts.at_risk,
        baseline_count,
        query: query.clone(),
    })
}
