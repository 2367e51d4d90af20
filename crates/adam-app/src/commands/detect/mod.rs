//! `detect`: finds the change points and anomalies of a table's metric.

mod view;

use std::ops::Range;

use adam_core::error::Error;
use adam_investigation::{
    change_points::{Anomaly, AnomalyKind, ChangeDetection, detect_changes},
    cube::Cube,
    measure::FittedPoint,
    subject::redact_passwords,
    time_scale::{SECONDS_PER_DAY, TimeScale, TimeValue, to_unix_seconds},
};
use adam_render::format::format_count;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::view::render;
use crate::{
    agents::orion::{MetricTotal, load_metric},
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::get_local_time,
    llm::LlmObserver,
    options::{MetricOptions, RootCauseOptions},
    services::{
        incidents::{
            anomalies::store_anomalies, profiles::normalize_profile, subject::resolve_subject,
            tables::TableSources,
        },
        run_index::start_store_daemon,
    },
};

/// The number of newest anomalies that are stored and reported; a heuristic.
const MAX_STORED_ANOMALIES: usize = 200;

/// Number of periods without data after which a table is reported as stale; a heuristic that
/// tolerates a weekend in daily data.
const STALE_PERIOD_COUNT: f64 = 3.0;

/// The length assumed for calendar months, which have no fixed width.
const MAX_MONTH_SECONDS: f64 = 31.0 * SECONDS_PER_DAY;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DetectArgs {
    #[command(flatten)]
    #[serde(rename = "measure")]
    pub metric_options: MetricOptions,
}

impl CommandArgs for DetectArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DetectOutput {
    pub change_points: Vec<TimeValue>,
    /// In chronological order.
    pub anomalies: Vec<DetectedAnomaly>,
    #[serde(rename = "stale")]
    pub is_stale: bool,
    pub notes: Vec<String>,
    pub query: String,
    #[serde(skip)]
    series: MetricSeries,
    /// The ID of the newest anomaly, or of the whole table if there is none.
    #[serde(skip)]
    latest_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct DetectedAnomaly {
    pub id: String,
    pub kind: AnomalyKind,
    pub from: TimeValue,
    pub to: TimeValue,
    /// The mean per period.
    pub actual: f64,
    pub expected: f64,
    #[serde(skip)]
    periods: Range<usize>,
}

/// The metric's series, for display.
struct MetricSeries {
    metric: String,
    table_label: String,
    cube: Cube,
    /// The first period of each segment after the first.
    change_periods: Vec<usize>,
    fitted_points: Vec<FittedPoint>,
}

impl CommandOutput for DetectOutput {}

pub(crate) fn execute(context: &CommandContext, args: DetectArgs) -> Result<DetectOutput, Error> {
    let mut subject = resolve_subject(context, &args.metric_options, &RootCauseOptions::default())?;
    start_store_daemon(&context.engine);
    context.report_status("Reading the table".to_owned());
    let MetricTotal { cube, measure } =
        load_metric(&subject, &TableSources::new(context, &args.metric_options))?;
    let mut changes = detect_changes(&cube, &measure);
    changes
        .anomalies
        .drain(..changes.anomalies.len().saturating_sub(MAX_STORED_ANOMALIES));
    let profile = &subject.profile;
    let table_label = profile
        .label
        .clone()
        .unwrap_or_else(|| redact_passwords(&profile.table.source));
    subject.profile = normalize_profile(subject.profile);
    let ids = store_anomalies(context, &subject, &cube, &changes.anomalies)?;
    let stale_age_seconds = compute_stale_age_seconds(&cube);
    let describe_anomaly = |(id, anomaly): (&String, &Anomaly)| DetectedAnomaly {
        id: id.clone(),
        kind: anomaly.kind,
        from: cube.get_period_time(anomaly.periods.start),
        to: cube.get_period_time(anomaly.periods.end - 1),
        actual: anomaly.actual,
        expected: anomaly.expected,
        periods: anomaly.periods.clone(),
    };
    Ok(DetectOutput {
        change_points: Vec::from_iter(
            changes
                .points
                .iter()
                .map(|&period| cube.get_period_time(period)),
        ),
        anomalies: Vec::from_iter(ids.iter().zip(&changes.anomalies).map(describe_anomaly)),
        is_stale: stale_age_seconds.is_some(),
        notes: collect_notes(&cube, &changes, stale_age_seconds),
        query: cube.query.clone(),
        latest_id: ids.last().cloned(),
        series: MetricSeries {
            metric: subject.metric,
            table_label,
            cube,
            change_periods: changes.points,
            fitted_points: changes.fitted_series,
        },
    })
}

/// Returns the age of the last period if the table is stale.
fn compute_stale_age_seconds(cube: &Cube) -> Option<f64> {
    let age_seconds = to_unix_seconds(get_local_time()) - cube.periods.last()?;
    let period_seconds = cube.width.unwrap_or(MAX_MONTH_SECONDS).max(SECONDS_PER_DAY);
    (cube.time_scale == TimeScale::Dates && age_seconds > STALE_PERIOD_COUNT * period_seconds)
        .then_some(age_seconds)
}

fn collect_notes(
    cube: &Cube,
    changes: &ChangeDetection,
    stale_age_seconds: Option<f64>,
) -> Vec<String> {
    let mut notes = cube.collect_quality_notes();
    let end_label = cube.format_period(cube.periods.len() - 1);
    if changes.is_last_period_excluded {
        notes.push(format!(
            "The last period, {end_label}, is incomplete and is excluded."
        ));
    }
    if let Some(age_seconds) = stale_age_seconds {
        let days = format_count((age_seconds / SECONDS_PER_DAY) as u64, "day");
        notes.push(format!(
            "The data is stale: it ends at {end_label}, {days} ago."
        ));
    }
    notes
}
