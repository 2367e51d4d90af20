//! Converts what-if moves, with defaults applied, to a BSSDS scenario and a text description.

mod bssds;
mod resolved_move;
mod yield_curve;

use adam_core::{diagnostic::Diagnostic, time::Period};
use adam_model::{
    scenario::{EventMode, Scenario, ScenarioSpan},
    world::{Variable, VariableId, World},
};
use adam_render::format::{format_date, format_list, format_market_move};
use jiff::civil::{Date, DateTime};

pub use self::yield_curve::{YieldTenor, is_yield_curve_name, list_yield_tenors};
use self::{
    resolved_move::{ResolvedMove, ResolvedShock, count_days},
    yield_curve::propagate_curve_shocks,
};
use crate::options::WhatIfOptions;

/// Days that the default horizon extends past the longest move, at least; a heuristic that leaves
/// time for lagged effects.
const MIN_DAYS_AFTER_MOVES: u32 = 180;

pub struct WhatIf<'a> {
    world: &'a World,
    span: ScenarioSpan,
    /// None if the span is the underlying scenario's.
    horizon: Option<Period>,
    /// The scenario that the moves are added to.
    underlying: Option<&'a Scenario>,
    moves: Vec<ResolvedMove>,
}

pub fn get_default_mode(variable: &Variable) -> EventMode {
    if variable.what_if.is_symptom {
        EventMode::Observe
    } else {
        EventMode::Intervene
    }
}

pub(crate) fn add_period(start: DateTime, period: Period) -> Result<DateTime, Diagnostic> {
    period.add_to_datetime(start, 1).ok_or_else(|| {
        Diagnostic::new("the horizon ends after the last supported date")
            .with_hint("Shorten --horizon.")
    })
}

/// Rounds `number` to 10 significant digits to remove floating-point noise.
pub fn round_float_noise(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

impl<'a> WhatIf<'a> {
    pub fn new(args: &WhatIfOptions, world: &'a World, start: Date) -> Result<Self, Diagnostic> {
        let moves = resolve_moves(args, world)?;
        let max_days = moves
            .iter()
            .map(|resolved_move| count_days(Some(resolved_move.get_duration())))
            .max()
            .unwrap_or(0);
        let default_horizon = format!(
            "{}Y",
            max_days.saturating_add(MIN_DAYS_AFTER_MOVES).div_ceil(365)
        );
        let horizon = args.horizon.as_ref().unwrap_or(&default_horizon).parse()?;
        Ok(Self {
            world,
            span: ScenarioSpan {
                start: start.into(),
                end: add_period(start.into(), horizon)?,
                timestep: Period::DAY,
            },
            horizon: Some(horizon),
            underlying: None,
            moves,
        })
    }

    /// Creates a what-if whose moves are added to `underlying`, over its span and at its timestep.
    /// Without `--horizon`, the span is extended to the end of the longest move.
    pub fn create_overlay(
        args: &WhatIfOptions,
        world: &'a World,
        underlying: &'a Scenario,
    ) -> Result<Self, Diagnostic> {
        let mut what_if = Self::new(args, world, underlying.span.start.date())?;
        what_if.underlying = Some(underlying);
        what_if.span = underlying.span;
        what_if.horizon = what_if.horizon.filter(|_| args.horizon.is_some());
        if let Some(horizon) = what_if.horizon {
            what_if.span.end = add_period(what_if.span.start, horizon)?;
            return Ok(what_if);
        }
        let has_duration =
            |resolved_move: &&ResolvedMove| resolved_move.ramp.or(resolved_move.hold).is_some();
        for resolved_move in what_if.moves.iter().filter(has_duration) {
            let end = add_period(what_if.span.start, resolved_move.get_duration())?;
            what_if.span.end = what_if.span.end.max(end);
        }
        Ok(what_if)
    }

    /// Returns the interpretation: a line for each move, and one for the horizon.
    pub fn describe_interpretation(&self) -> Vec<String> {
        let format_line = |resolved_move: &ResolvedMove| {
            let format_propagated = |shock: &ResolvedShock| {
                let change = format_market_move(0.0, shock.size, true, false);
                format!("{} {change}", self.world[shock.variable].label)
            };
            let propagated = match resolved_move.get_propagated_shocks() {
                [] => String::new(),
                propagated => format!(
                    " With it go {}.",
                    format_list(propagated.iter().map(format_propagated), 8)
                ),
            };
            let mode_note = match resolved_move.mode {
                EventMode::Intervene => {
                    "It is imposed, so only its effects move; \"observe it instead\" moves its causes too."
                }
                EventMode::Observe => {
                    "It is observed, so its causes move too; \"impose it instead\" moves only its effects."
                }
            };
            let description =
                resolved_move.format_description(self.world, self.underlying.is_some());
            format!("{description}{propagated} {mode_note}")
        };
        let start = format_date(self.span.start);
        let span = match self.horizon {
            Some(horizon) => format!("The horizon is {} from {start}.", horizon.format_long()),
            None => format!(
                "The horizon is from {start} to {}.",
                format_date(self.span.end)
            ),
        };
        self.moves.iter().map(format_line).chain([span]).collect()
    }
}

fn resolve_moves(args: &WhatIfOptions, world: &World) -> Result<Vec<ResolvedMove>, Diagnostic> {
    let mut moves: Vec<ResolvedMove> = args
        .shock
        .iter()
        .map(|requested_move| ResolvedMove::new(requested_move, world))
        .collect::<Result<_, _>>()?;
    for (index, ResolvedMove { label, .. }) in moves.iter().enumerate() {
        if moves[..index].iter().any(|earlier| earlier.label == *label) {
            return Err(Diagnostic::new(format!("{label} is moved twice"))
                .with_hint("Give it one move, or write a scenario with two events."));
        }
    }
    // A move of a single tenor takes precedence over a move of the whole curve.
    let single_variables: Vec<VariableId> = moves
        .iter()
        .filter(|resolved_move| resolved_move.shocks.len() == 1)
        .map(|resolved_move| resolved_move.shocks[0].variable)
        .collect();
    let is_unclaimed = |shock: &ResolvedShock| !single_variables.contains(&shock.variable);
    for resolved_move in &mut moves {
        if resolved_move.shocks.iter().any(is_unclaimed) {
            resolved_move.shocks.retain(is_unclaimed);
        }
    }
    propagate_curve_shocks(&mut moves, world);
    Ok(moves)
}
