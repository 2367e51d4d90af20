//! The review pages of a report. They are stored with its approval request, whose hash covers them.

use adam_model::world::World;
use adam_portfolio::Portfolio;
use adam_render::{
    AxisUnits, Block, LossScale, OverlayChart, OverlayPoint, OverlaySeries, Table,
    format::{
        add_plus_sign, capitalize_first, format_count, format_date, format_money, format_percent,
    },
};
use adam_simulation::regimes::{
    RegimeModel,
    comparison::{IntervalEstimate, ModelComparison, ModelTrial, StrategyResult, WeeklyRecord},
};

use crate::{
    services::risk_model::evaluations::RedTeamReport,
    views::{proposal::ReviewPage, regimes::format_rules},
};

pub(super) fn build_review_pages(
    report: &RedTeamReport,
    candidate_model: &RegimeModel,
    baseline_model: &RegimeModel,
    world: &World,
    portfolio: &Portfolio,
) -> Vec<ReviewPage> {
    vec![
        ReviewPage::new("Report", render_findings(report, portfolio)),
        ReviewPage::new(
            format!("Transcript of {}", report.candidate_version),
            render_transcript(&report.comparison.candidate, candidate_model, world),
        ),
        ReviewPage::new(
            format!("Transcript of {}", report.baseline_version),
            render_transcript(&report.comparison.baseline, baseline_model, world),
        ),
    ]
}

fn render_findings(report: &RedTeamReport, portfolio: &Portfolio) -> Vec<Block> {
    vec![
        Block::new_heading(
            format!("Red team: {}", report.format_title()),
            format!(
                "{} · {} ({}) · {} · seed {}",
                report.scenario,
                report.portfolio,
                format_money(portfolio.compute_total_value()),
                format_count(report.paths, "path"),
                report.seed
            ),
        ),
        Block::new_text(format_headline(report, portfolio)),
        render_comparison_table(report),
        render_value_chart(&report.comparison, portfolio),
        Block::new_dim_text(format!(
            "Each week, each holds as much of the portfolio as keeps its predicted two-week \
             shortfall within {}.",
            format_money(report.budget)
        )),
    ]
}

fn format_headline(report: &RedTeamReport, portfolio: &Portfolio) -> String {
    let comparison = &report.comparison;
    let threshold = ModelTrial::compute_materiality_threshold(portfolio.compute_capital());
    let describe_difference =
        |difference: IntervalEstimate| match difference.compute_significant_sign(threshold) {
            ..0 => "a lower",
            0 => "no clearly different",
            1.. => "a higher",
        };
    format!(
        "{}. Following {} and not {} gives {} final value, and {} shortfall.",
        capitalize_first(&comparison.verdict.to_string()),
        report.candidate_version,
        report.baseline_version,
        describe_difference(comparison.final_value),
        describe_difference(comparison.es)
    )
}

fn render_comparison_table(report: &RedTeamReport) -> Block {
    let comparison = &report.comparison;
    let build_row = |label: &str,
                     unhedged_amount: f64,
                     get_amount: fn(&StrategyResult) -> f64,
                     difference: IntervalEstimate| {
        let [low, high] = difference
            .interval
            .map(|bound| add_plus_sign(format_money(bound)));
        [
            label.to_owned(),
            format_money(unhedged_amount),
            format_money(get_amount(&comparison.baseline)),
            format_money(get_amount(&comparison.candidate)),
            add_plus_sign(format_money(difference.estimate)),
            format!("{low} to {high}"),
        ]
    };
    let [unhedged_value, unhedged_es] = comparison.unhedged;
    let rows = [
        build_row(
            "Final value",
            unhedged_value,
            |result| result.final_value,
            comparison.final_value,
        ),
        build_row(
            "95% shortfall",
            unhedged_es,
            |result| result.es,
            comparison.es,
        ),
        build_row("Cost", 0.0, |result| result.cost, comparison.cost),
    ];
    let table = Table::new([""]).with_numeric_columns([
        "No advice",
        &report.baseline_version,
        &report.candidate_version,
        "Difference",
        "95% interval",
    ]);
    Block::Table(table.with_rows(rows))
}

fn render_value_chart(comparison: &ModelComparison, portfolio: &Portfolio) -> Block {
    let scale = LossScale::new(portfolio.get_net_value());
    let build_series = |letter, outcome: &StrategyResult| {
        let points = outcome.weekly_records.iter().map(|week| OverlayPoint {
            date: week.date.0,
            value: scale.scale_amount(week.value - portfolio.compute_total_value()),
        });
        OverlaySeries {
            letter,
            points: points.collect(),
        }
    };
    Block::from(OverlayChart::new(
        "Mean gain or loss: C is the candidate, and B the baseline",
        scale.select_units(AxisUnits::Change),
        &[
            build_series('C', &comparison.candidate),
            build_series('B', &comparison.baseline),
        ],
    ))
}

fn render_transcript(outcome: &StrategyResult, model: &RegimeModel, world: &World) -> Vec<Block> {
    let build_row = |week: &WeeklyRecord| {
        let (modal_regime, fraction) = week
            .regimes
            .iter()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .unwrap_or((0, &0.0));
        [
            format_date(week.date.0),
            format!("{} on {}", modal_regime + 1, format_percent(*fraction)),
            format_money(week.predicted_es),
            format_percent(week.retained_fraction),
            format_money(week.value),
        ]
    };
    let regimes = (1..)
        .zip(&model.regimes)
        .map(|(number, regime): (u32, _)| [number.to_string(), format_rules(regime, world)]);
    vec![
        Block::Table(
            Table::new(["Week of", "Commonest regime"])
                .with_numeric_columns(["Predicted ES", "Advises keeping", "Value"])
                .with_rows(outcome.weekly_records.iter().map(build_row)),
        ),
        Block::Table(Table::new(["", "Regime"]).with_rows(regimes)),
    ]
}
