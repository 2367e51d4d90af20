//! The active windows of events, and warnings about overlapping or truncated events.

use std::ops::Range;

use adam_core::{
    diagnostic::{Diagnostics, quote_text},
    time::{Calendar, Step, format_iso},
};
use adam_model::{
    scenario::{Scenario, ShockFunction},
    world::World,
};

use super::event::{EventStart, PlannedEvent};

/// The steps in which an event is active, counted from the start of the run or from the start of
/// the conditional event `anchor`.
struct ActiveWindow {
    anchor: Option<usize>,
    steps: Range<Step>,
}

impl ActiveWindow {
    fn from_event(events: &[PlannedEvent], index: usize) -> Self {
        let mut current = index;
        let mut offset = 0_u32;
        let anchor = loop {
            match events[current].start {
                EventStart::At(step) => {
                    offset = offset.saturating_add(step);
                    break None;
                }
                EventStart::When(_) | EventStart::Never => break Some(current),
                EventStart::After { event, delay } => {
                    current = event;
                    offset = offset.saturating_add(delay);
                }
            }
        };
        Self {
            anchor,
            steps: offset..offset.saturating_add(events[index].duration_steps),
        }
    }
}

/// Returns the step by which every event has reached its full size. It is [`Step::MAX`] if there is
/// no event, or if one is conditional and so can start at any step.
pub fn find_arrival_step(events: &[PlannedEvent]) -> Step {
    let arrivals = events.iter().enumerate().map(|(index, event)| {
        let ActiveWindow { anchor, steps } = ActiveWindow::from_event(events, index);
        match anchor {
            None => steps.start.saturating_add(event.count_ramp_steps() - 1),
            Some(_) => Step::MAX,
        }
    });
    arrivals.max().unwrap_or(Step::MAX)
}

pub fn report_timeline_warnings(
    world: &World,
    scenario: &Scenario,
    planned: &[PlannedEvent],
    calendar: &Calendar,
    diagnostics: &mut Diagnostics,
) {
    let windows: Vec<ActiveWindow> = (0..planned.len())
        .map(|index| ActiveWindow::from_event(planned, index))
        .collect();
    let mut windows_by_variable = vec![Vec::new(); world.variables.len()];
    for (event, window) in scenario.events.iter().zip(&windows) {
        let id = quote_text(&event.id);
        if window.steps.start > calendar.get_last_step() {
            diagnostics.add_warning(
                event
                    .location
                    .build_diagnostic(format!("{id} would begin after the run ends"))
                    .with_hint("Shorten its delay."),
            );
        }
        // An overlay is added to other events, so it overwrites none.
        for shock in event.shocks.iter().filter(|_| !event.is_overlay) {
            let conflict = windows_by_variable[shock.variable.0].iter().rev().find_map(
                |&(earlier, other): &(&String, &ActiveWindow)| {
                    let overlaps = window.steps.start < other.steps.end
                        && other.steps.start < window.steps.end;
                    if window.anchor == other.anchor {
                        overlaps.then_some((earlier, "overlap"))
                    } else {
                        Some((earlier, "may overlap"))
                    }
                },
            );
            if let Some((earlier, verb)) = conflict {
                let message = format!(
                    "{} and {id} {verb} on {}",
                    quote_text(earlier),
                    world[shock.variable].name
                );
                diagnostics.add_warning(event.location.build_diagnostic(message).with_hint(
                    format!(
                        "While they overlap, the later timeline entry, {id}, takes precedence."
                    ),
                ));
            }
            windows_by_variable[shock.variable.0].push((&event.id, window));

            if let (ShockFunction::Override(series), None) = (&shock.function, window.anchor)
                && window.steps.end <= calendar.get_last_step()
                && let Some(&(unused_date, _)) = series
                    .0
                    .iter()
                    .find(|&&(date, _)| date >= calendar.get_date(window.steps.end))
            {
                let message = format!(
                    "{id} ends before the file's value for {}",
                    format_iso(unused_date)
                );
                diagnostics.add_warning(
                    shock
                        .location
                        .build_diagnostic(message)
                        .with_hint("Lengthen the duration to follow the whole file."),
                );
            }
        }
    }
}
