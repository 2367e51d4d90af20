//! Compares the shocks of a draft with the largest moves in the world's history.

use adam_model::{
    scenario::{Scenario, ShockFunction},
    world::{Variable, VariableScale, World},
};
use adam_render::{
    Block, Table,
    format::{format_date, format_level, format_market_move},
};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct DraftShock {
    pub event: String,
    pub variable: String,
    /// The typical move, and the level that it reaches.
    pub assumed: String,
    /// The largest one-year move in the same direction in the world's history.
    #[serde(rename = "worstInHistory")]
    pub historical_extreme: String,
    #[serde(rename = "beyondHistory")]
    pub exceeds_history: bool,
}

impl DraftShock {
    /// Describes a move of `variable` from its initial value to `level`.
    fn new(event: &str, variable: &Variable, level: f64) -> Self {
        let Variable { initial, scale, .. } = *variable;
        let format_change = |level: f64| {
            format_market_move(
                initial,
                level,
                variable.is_rate(),
                scale == VariableScale::Log,
            )
        };
        let extreme_move = if level < initial {
            variable.what_if.largest_fall
        } else {
            variable.what_if.largest_rise
        };
        Self {
            event: event.to_owned(),
            variable: variable.label.clone(),
            assumed: format!(
                "{} to {}",
                format_change(level),
                format_level(level, variable.is_rate())
            ),
            historical_extreme: extreme_move.map_or("no history".to_owned(), |extreme_move| {
                format!(
                    "{} by {}",
                    format_change(scale.to_value(scale.to_state(initial) + extreme_move.change)),
                    format_date(extreme_move.to.into())
                )
            }),
            exceeds_history: extreme_move.is_some_and(|extreme_move| {
                (scale.to_state(level) - scale.to_state(initial)).abs() > extreme_move.change.abs()
            }),
        }
    }
}

pub(super) fn describe_shocks(scenario: &Scenario, world: &World) -> Vec<DraftShock> {
    let mut shocks = Vec::new();
    for event in &scenario.events {
        for shock in &event.shocks {
            if let ShockFunction::Parametric(transform, size) = &shock.function {
                let variable = &world[shock.variable];
                let level = transform.apply_size(variable.initial, size.get_center());
                shocks.push(DraftShock::new(&event.id, variable, level));
            }
        }
    }
    shocks
}

pub(super) fn render_shocks(shocks: &[DraftShock]) -> Block {
    let rows = shocks.iter().map(|shock| {
        [
            shock.event.as_str(),
            &shock.variable,
            &shock.assumed,
            &shock.historical_extreme,
            if shock.exceeds_history {
                "exceeded"
            } else {
                ""
            },
        ]
        .map(str::to_owned)
    });
    Block::Table(
        Table::new(["Event", "Variable"])
            .with_numeric_columns(["Assumed", "Largest 1-year move"])
            .with_text_columns([""])
            .with_rows(rows),
    )
}
