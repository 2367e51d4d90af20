//! Renders the change points and anomalies of one metric.

use adam_investigation::findings::ChartPoint;
use adam_render::{
    Block, Table,
    format::{format_count, format_list, format_number},
};

use super::{DetectOutput, DetectedAnomaly, MetricSeries};
use crate::views::incident::render_series_chart;

const MAX_SHOWN_ANOMALIES: usize = 15;
const MAX_SHOWN_CHANGE_POINTS: usize = 8;

pub fn render(output: &DetectOutput) -> Vec<Block> {
    let mut blocks = render_series(&output.series);
    let next_step = if output.anomalies.is_empty() {
        blocks.push(Block::new_text(
            "No anomaly was detected in the total; a single slice may still have one.",
        ));
        "tests every slice over the latest periods, or since --from"
    } else {
        blocks.push(render_anomaly_table(output));
        "investigates the newest anomaly"
    };
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_ANOMALIES,
        output.anomalies.len(),
        "anomalies",
    ));
    let next_step = output
        .latest_id
        .as_ref()
        .map(|id| format!("`investigate {id}` {next_step}."));
    blocks.extend(
        output
            .notes
            .iter()
            .chain(&next_step)
            .map(Block::new_dim_text),
    );
    blocks
}

fn render_series(series: &MetricSeries) -> Vec<Block> {
    let MetricSeries {
        metric,
        table_label,
        cube,
        change_periods,
        fitted_points,
    } = series;
    let period_count = format_count(cube.periods.len() as u64, "period");
    let change_points = format_list(
        change_periods
            .iter()
            .map(|&period| cube.format_period(period)),
        MAX_SHOWN_CHANGE_POINTS,
    );
    let mut blocks = vec![
        Block::new_heading(metric, format!("{table_label} · {period_count}")),
        Block::new_text(if change_periods.is_empty() {
            "No change point was detected.".to_owned()
        } else {
            format!("Change points: {change_points}.")
        }),
    ];
    let find_point_index =
        |&period: &usize| fitted_points.partition_point(|point| point.period < period);
    blocks.extend(render_series_chart(
        metric,
        "fitted",
        &Vec::from_iter(
            fitted_points
                .iter()
                .map(|point| ChartPoint::new(cube, point)),
        ),
        &Vec::from_iter(change_periods.iter().map(find_point_index)),
    ));
    blocks
}

fn render_anomaly_table(output: &DetectOutput) -> Block {
    let cube = &output.series.cube;
    let build_row = |anomaly: &DetectedAnomaly| {
        [
            anomaly.id.clone(),
            format!("{:?}", anomaly.kind).to_lowercase(),
            cube.format_period(anomaly.periods.start),
            cube.format_period(anomaly.periods.end - 1),
            format_number(anomaly.actual),
            format_number(anomaly.expected),
        ]
    };
    let newest = output.anomalies.iter().rev().take(MAX_SHOWN_ANOMALIES);
    Block::Table(
        Table::new(["ID", "Kind", "From", "To"])
            .with_numeric_columns(["Mean per period", "Expected"])
            .with_rows(newest.map(build_row)),
    )
}
