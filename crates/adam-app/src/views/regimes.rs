//! Renders the regime risk model for review.

use adam_model::world::{VariableScale, World};
use adam_portfolio::{Exposure, NetValue};
use adam_render::{
    Block, Table,
    format::{
        format_fixed, format_level, format_market_move, format_money, format_percent,
        format_thousands,
    },
};
use adam_simulation::regimes::{Regime, RegimeModel, RegimeRule, training::ValidationMetrics};

const BASIS_POINTS_PER_UNIT: f64 = 1e4;

/// A row of the metrics table.
pub struct MetricsRow {
    pub label: String,
    pub metrics: ValidationMetrics,
}

fn format_condition(rule: RegimeRule, world: &World) -> String {
    let variable = &world.variables[rule.feature.variable];
    let threshold = f64::from(rule.threshold);
    let comparator = if rule.is_above { "above" } else { "at most" };
    match (rule.feature.is_change, variable.scale) {
        (false, _) => format!(
            "{} {comparator} {}",
            variable.label,
            format_level(threshold, variable.is_rate())
        ),
        (true, VariableScale::Log) => format!(
            "change in {} {comparator} {}",
            variable.label,
            format_market_move(1.0, libm::exp(threshold), false, true)
        ),
        (true, VariableScale::Level) => format!(
            "change in {} {comparator} {}",
            variable.label,
            format_market_move(0.0, threshold, variable.is_rate(), false)
        ),
    }
}

pub fn format_rules(regime: &Regime, world: &World) -> String {
    let rules: Vec<String> = regime
        .rules
        .iter()
        .map(|&rule| format_condition(rule, world))
        .collect();
    if rules.is_empty() {
        "any market".to_owned()
    } else {
        rules.join("; ")
    }
}

/// Renders the metrics of several model versions on the same held-out examples.
pub fn render_metrics(rows: Vec<MetricsRow>, portfolio: &str) -> Vec<Block> {
    let note = format!(
        "On {} held-out fortnights of {portfolio}. VaR should be breached on 5%, and a lower \
         pinball loss is better.",
        format_thousands(rows[0].metrics.example_count as u64)
    );
    let build_row = |MetricsRow { label, metrics }| {
        [
            label,
            format_percent(metrics.breach_rate),
            format_fixed(BASIS_POINTS_PER_UNIT * metrics.pinball_loss, 2) + " bp",
            format_percent(metrics.predicted_es),
            format_percent(metrics.realised_es),
        ]
    };
    vec![
        Block::Table(
            Table::new([""])
                .with_numeric_columns(["Breaches", "Pinball", "Predicted ES", "Realised ES"])
                .with_rows(rows.into_iter().map(build_row)),
        ),
        Block::new_dim_text(note),
    ]
}

pub fn render_regimes(
    model: &RegimeModel,
    world: &World,
    exposure: &Exposure,
    net_value: NetValue,
) -> Vec<Block> {
    let format_loss = |loss| {
        net_value
            .to_fraction(loss)
            .map_or_else(|| format_money(loss), format_percent)
    };
    let mut regimes: Vec<_> = model
        .regimes
        .iter()
        .zip(model.forecast_risks(world, exposure))
        .collect();
    regimes.sort_by(|(_, a), (_, b)| a.es.total_cmp(&b.es));
    let rows = regimes.into_iter().map(|(regime, forecast)| {
        [
            format_rules(regime, world),
            format_percent(regime.fraction),
            format_loss(forecast.var),
            format_loss(forecast.es),
        ]
    });
    vec![
        Block::Table(
            Table::new(["Regime"])
                .with_numeric_columns(["Weeks", "VaR", "ES"])
                .with_rows(rows),
        ),
        Block::new_dim_text(
            "A change is over the last two weeks. VaR and ES are at 95%, over the next two.",
        ),
    ]
}
