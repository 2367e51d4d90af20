//! A `--shock` option, resolved against a world and with its defaults applied.

use adam_core::{diagnostic::Diagnostic, time::Period};
use adam_model::{
    scenario::{EventMode, ShockTransform},
    world::{VariableId, World},
};
use adam_render::format;

use super::{get_default_mode, is_yield_curve_name, list_yield_tenors, round_float_noise};
use crate::options::{Shift, ShockSize, ShockSpec};

/// One move, which becomes one event.
pub(super) struct ResolvedMove {
    pub label: String,
    pub size: ShockSize,
    /// The shocks to the named variable, or to every tenor, followed by the `propagated_count`
    /// shocks to other tenors.
    pub shocks: Vec<ResolvedShock>,
    pub propagated_count: usize,
    pub ramp: Option<Period>,
    pub hold: Option<Period>,
    pub mode: EventMode,
}

pub(super) struct ResolvedShock {
    pub variable: VariableId,
    pub transform: ShockTransform,
    pub size: f64,
}

impl ResolvedMove {
    pub fn new(requested_move: &ShockSpec, world: &World) -> Result<Self, Diagnostic> {
        let (label, ids) = if is_yield_curve_name(&requested_move.variable, world) {
            (
                "the yield curve".to_owned(),
                list_yield_tenors(world)
                    .into_iter()
                    .map(|tenor| tenor.variable)
                    .collect(),
            )
        } else {
            let id = world.resolve_variable(&requested_move.variable)?;
            (world[id].label.clone(), vec![id])
        };
        let first = &world[ids[0]];
        let resolve_shock = |&id: &VariableId| {
            requested_move
                .size
                .to_shift(&world[id])
                .map(|Shift { transform, size }| ResolvedShock {
                    variable: id,
                    transform,
                    size,
                })
        };
        Ok(Self {
            label,
            size: match requested_move.size {
                ShockSize::Percent(points) | ShockSize::Points(points) if first.is_rate() => {
                    ShockSize::BasisPoints(round_float_noise(100.0 * points))
                }
                size => size,
            },
            shocks: ids.iter().map(resolve_shock).collect::<Result<_, _>>()?,
            propagated_count: 0,
            ramp: requested_move
                .ramp
                .or(first.what_if.ramp_period)
                .filter(|ramp| !ramp.is_zero()),
            hold: requested_move.hold,
            mode: requested_move.mode.unwrap_or(get_default_mode(first)),
        })
    }

    pub fn get_propagated_shocks(&self) -> &[ResolvedShock] {
        &self.shocks[self.shocks.len() - self.propagated_count..]
    }

    pub fn get_duration(&self) -> Period {
        match (self.ramp, self.hold) {
            (Some(period), None) | (None, Some(period)) => period,
            (ramp, hold) => {
                Period::from_days(count_days(ramp).saturating_add(count_days(hold)).max(1))
            }
        }
    }

    /// Returns a summary such as "oil price to 150".
    pub fn format_summary(&self, world: &World) -> String {
        let get_direction = |size: f64| if size < 0.0 { "down" } else { "up" };
        let size = match self.size {
            ShockSize::Percent(size) => format!("{} {}%", get_direction(size), size.abs()),
            ShockSize::BasisPoints(size) => format!("{} {} bp", get_direction(size), size.abs()),
            ShockSize::Points(size) => format!("{} {}", get_direction(size), size.abs()),
            ShockSize::Times(factor) => format!("times {factor}"),
            ShockSize::Level(level) => format!(
                "to {level}{}",
                if world[self.shocks[0].variable].is_rate() {
                    "%"
                } else {
                    ""
                }
            ),
        };
        format!("{} {size}", self.label)
    }

    pub fn format_description(&self, world: &World, is_overlay: bool) -> String {
        let ramp_text = self.ramp.map_or(" at once".to_owned(), |ramp| {
            format!(" over {}", ramp.format_long())
        });
        let reference = match self.size {
            _ if !is_overlay => "",
            ShockSize::Level(_) => " in place of its path in the scenario",
            _ => " on top of its path in the scenario",
        };
        let hold = match self.hold {
            Some(hold) => format!("held for {}", hold.format_long()),
            None if is_overlay => "held to the end".to_owned(),
            None => "then free to move".to_owned(),
        };
        let summary = self.format_summary(world);
        format::capitalize_first(&format!("{summary}{ramp_text}{reference}, and {hold}."))
    }
}

pub(super) fn count_days(period: Option<Period>) -> u32 {
    period.map_or(0, |period| (365.0 * period.get_years()).round() as u32)
}
