//! Overlay events, whose effects are added to the paths that the other events produce.
//!
//! An ordinary event on a variable that another event holds or observes is overwritten, and its
//! effects on held variables are blocked. An overlay is superposed instead:
//!
//! ```text
//! reported state = simulated state + offset
//! offset = noise-free path with only the overlay events − noise-free path with no events
//! ```
//!
//! Triggers, gates and volatility drivers read the reported state.

use std::{collections::BTreeMap, ops::Range};

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    progress::NoProgress,
    simd::LaneRow,
    time::Step,
};
use adam_model::{
    scenario::{EventMode, Scenario, ShockFunction, ShockTransform},
    world::{VariableId, VariableScale, World},
};

use super::{
    Simulation, SimulationPlan,
    block::{PathBlock, ProgressMeter},
    conditioning::Conditioning,
    event::{
        EventStart, PlannedEvent, PlannedShock, ShockTarget, ShockTrajectory, compute_target_state,
    },
    plan::PlanBuilder,
};

/// The offsets of every variable, in the world's order. Empty if a scenario has no overlay event.
#[derive(Debug, Default)]
pub struct Overlay(Vec<VariableOverlay>);

#[derive(Debug)]
struct VariableOverlay {
    scale: VariableScale,
    /// The state offset at each step from 0.
    offsets: Vec<f64>,
    /// The offset does not move a value across these bounds.
    floor: f64,
    cap: f64,
}

/// Noise-free states, indexed by variable and then by step.
type MeanPaths = Vec<Vec<f64>>;

/// The steps of one overlay event.
struct OverlaySchedule {
    /// From the first step to the end of the duration.
    active: Range<Step>,
    /// The step at which the slowest shock reaches its size.
    arrival: Step,
}

impl Overlay {
    /// Returns the amount that is added to the state of `variable` at `step`.
    #[inline(always)]
    pub fn get_offset(&self, variable: VariableId, step: Step) -> f64 {
        self.0
            .get(variable.0)
            .map_or(0.0, |overlay| overlay.offsets[step as usize])
    }

    /// Converts the simulated `values` of `variable` at `step` to reported values.
    #[inline(always)]
    pub fn shift_values(&self, variable: VariableId, step: Step, values: &mut LaneRow) {
        if let Some(overlay) = self.0.get(variable.0) {
            overlay.shift_values(step, values);
        }
    }

    /// Computes the offsets, and removes from `events` the shocks that they represent. An
    /// `absolute_value` shock remains, holding its variable at the path that its offset is measured
    /// from, so that the level is met on every path.
    pub fn extract_from_events(
        builder: &PlanBuilder,
        scenario: &Scenario,
        events: &mut [PlannedEvent],
    ) -> Result<Self, Diagnostic> {
        let is_overlay: Vec<bool> = scenario.events.iter().map(|e| e.is_overlay).collect();
        if !is_overlay.contains(&true) {
            return Ok(Self::default());
        }
        reject_conflicting_levels(builder.world, scenario)?;
        let indices = (0..events.len()).filter(|&index| is_overlay[index]);
        let overlays: Vec<PlannedEvent> = indices.clone().map(|i| events[i].clone()).collect();
        for index in indices.clone() {
            events[index].shocks.clear();
            events[index].mode = EventMode::Intervene;
        }

        let underlying = builder.build_plan(events.to_vec(), Self::default(), scenario)?;
        let underlying_paths = compute_mean_paths(&underlying);
        let baseline_paths = compute_mean_paths(&underlying.to_baseline());
        let direct_offsets = compute_direct_offsets(&overlays, &underlying_paths);
        let response = builder.build_plan(
            build_response_events(&overlays, &direct_offsets, &baseline_paths),
            Self::default(),
            &scenario.select_events(&is_overlay),
        )?;
        let mut offsets = compute_mean_paths(&response);
        for (states, baseline) in offsets.iter_mut().zip(&baseline_paths) {
            for (state, baseline) in states.iter_mut().zip(baseline) {
                *state -= baseline;
            }
        }

        for (index, overlay) in indices.zip(&overlays) {
            for shock in &overlay.shocks {
                // Observations are met only to the precision of the noise, which is f32.
                let direct = &direct_offsets[&shock.variable];
                let active = OverlaySchedule::new(overlay)
                    .active
                    .map(|step| step as usize);
                for step in active.take_while(|&step| step < direct.len()) {
                    offsets[shock.variable.0][step] = direct[step];
                }
                if let ShockTrajectory::Sampled {
                    shift: ShockTransform::AbsoluteValue,
                    ..
                } = shock.trajectory
                {
                    let states = underlying_paths[shock.variable.0].clone();
                    events[index].shocks.push(build_series_shock(shock, states));
                }
            }
        }
        let build_variable = |(id, offsets)| {
            let variable = &builder.world[id];
            let is_bounded = |_: &f64| !direct_offsets.contains_key(&id);
            VariableOverlay {
                scale: variable.scale,
                offsets,
                floor: variable.floor.filter(is_bounded).unwrap_or(f64::MIN),
                cap: variable.cap.filter(is_bounded).unwrap_or(f64::MAX),
            }
        };
        let variables = builder.world.iter_ids().zip(offsets).map(build_variable);
        Ok(Self(variables.collect()))
    }
}

impl VariableOverlay {
    #[inline(never)]
    fn shift_values(&self, step: Step, values: &mut LaneRow) {
        let offset = self.offsets[step as usize];
        let shifted = match self.scale {
            VariableScale::Level => values.map(|value| value + offset),
            VariableScale::Log => {
                let factor = libm::exp(offset);
                values.map(|value| value * factor)
            }
        };
        for (value, shifted) in values.iter_mut().zip(shifted) {
            *value = shifted.clamp(self.floor.min(*value), self.cap.max(*value));
        }
    }
}

impl OverlaySchedule {
    fn new(event: &PlannedEvent) -> Self {
        let start = match event.start {
            EventStart::At(step) => step,
            _ => Step::MAX,
        };
        Self {
            active: start..start.saturating_add(event.duration_steps),
            arrival: start.saturating_add(event.count_ramp_steps() - 1),
        }
    }
}

/// Rejects an absolute level on a variable that another event shocks: a level replaces the path, so
/// it is not additive.
fn reject_conflicting_levels(world: &World, scenario: &Scenario) -> Result<(), Diagnostic> {
    let shocks = || {
        let events = scenario.events.iter();
        events.flat_map(|event| event.shocks.iter().map(move |shock| (event, shock)))
    };
    let levels = shocks().filter(|(event, shock)| {
        event.is_overlay
            && matches!(
                shock.function,
                ShockFunction::Parametric(ShockTransform::AbsoluteValue, _)
            )
    });
    for (event, level) in levels {
        if let Some((other, _)) =
            shocks().find(|(other, shock)| other.id != event.id && shock.variable == level.variable)
        {
            let variable = &world[level.variable];
            let example = if variable.is_rate() { "+100bp" } else { "+20%" };
            return Err(Diagnostic::new(format!(
                "a level of {} cannot be added to the scenario, because its event {} already sets \
                 that variable",
                variable.name,
                quote_text(&other.id)
            ))
            .with_hint(format!(
                "Give a change, such as '{} {example}', or run the level without the scenario.",
                variable.name
            )));
        }
    }
    Ok(())
}

/// Simulates the dated events of `plan` without noise. Drawn sizes are averaged over one block.
fn compute_mean_paths(plan: &SimulationPlan) -> MeanPaths {
    let unconditioned_plan = plan.to_unconditioned();
    let simulation = Simulation::new(&unconditioned_plan, 0);
    let meter = ProgressMeter::new(&NoProgress, simulation, 1);
    let mut block = plan.conditioning.as_deref().map_or_else(
        || PathBlock::with_fixed_noise(simulation, Vec::new()),
        Conditioning::build_mean_path,
    );
    let mut paths = vec![Vec::new(); plan.slots.len()];
    for step in 0..=plan.calendar.get_last_step() {
        // `Unwatched` never cancels.
        if block.advance_to_step(step, meter).is_ok() {
            for (path, &slot) in paths.iter_mut().zip(&plan.slots) {
                path.push(block.compute_mean_state(slot));
            }
        }
    }
    paths
}

/// Returns the offset of each shocked variable at every step, summed over the events that shock it.
fn compute_direct_offsets(
    overlays: &[PlannedEvent],
    underlying_paths: &MeanPaths,
) -> BTreeMap<VariableId, Vec<f64>> {
    let mut offsets = BTreeMap::new();
    for event in overlays {
        for shock in &event.shocks {
            let ShockTrajectory::Sampled {
                shift,
                size,
                ramp_steps: ramp,
            } = &shock.trajectory
            else {
                continue;
            };
            let path = &underlying_paths[shock.variable.0];
            let totals: &mut Vec<f64> = offsets
                .entry(shock.variable)
                .or_insert_with(|| vec![0.0; path.len()]);
            let steps = totals.iter_mut().zip(path);
            let active = steps.skip(OverlaySchedule::new(event).active.start as usize);
            for (elapsed_steps, (total, state)) in (1..=event.duration_steps).zip(active) {
                let previous_state = state + *total;
                let ShockTarget {
                    state: target_state,
                    ..
                } = compute_target_state(
                    *shift,
                    size.get_center(),
                    previous_state,
                    shock.slot.transform,
                );
                *total += (target_state - previous_state)
                    * (f64::from(elapsed_steps) / f64::from(*ramp)).min(1.0);
            }
        }
    }
    offsets
}

/// Builds events that pin each shocked variable at its baseline plus its direct offset. The first
/// `overlays.len()` are in the order of `overlays`.
///
/// An observed shock is observed until it reaches its full size and is an intervention afterwards:
/// observing a mean-reverting variable for the whole duration would keep moving its causes.
fn build_response_events(
    overlays: &[PlannedEvent],
    direct_offsets: &BTreeMap<VariableId, Vec<f64>>,
    baseline_paths: &MeanPaths,
) -> Vec<PlannedEvent> {
    let mut events = Vec::new();
    let mut interventions = Vec::new();
    for overlay in overlays {
        let shift_baseline = |shock: &PlannedShock| {
            let baseline = baseline_paths[shock.variable.0].iter();
            let offsets = &direct_offsets[&shock.variable];
            build_series_shock(shock, baseline.zip(offsets).map(|(a, b)| a + b).collect())
        };
        let mut event = PlannedEvent {
            shocks: overlay.shocks.iter().map(shift_baseline).collect(),
            ..overlay.clone()
        };
        let OverlaySchedule { active, arrival } = OverlaySchedule::new(overlay);
        let intervention_start = arrival.saturating_add(1);
        if event.mode == EventMode::Observe && intervention_start < active.end {
            interventions.push(PlannedEvent {
                mode: EventMode::Intervene,
                start: EventStart::At(intervention_start),
                duration_steps: active.end - intervention_start,
                ..event.clone()
            });
            event.duration_steps = intervention_start - active.start;
        }
        events.push(event);
    }
    events.append(&mut interventions);
    events
}

/// Builds a shock to the variable of `shock` that follows `states`, which begin at step 0.
fn build_series_shock(shock: &PlannedShock, states: Vec<f64>) -> PlannedShock {
    PlannedShock {
        trajectory: ShockTrajectory::Series {
            first_step: 0,
            states,
        },
        ..*shock
    }
}
