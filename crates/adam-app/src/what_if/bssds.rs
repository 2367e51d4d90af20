//! Writes a what-if as a BSSDS scenario. The text is stored with the run, so the order of the
//! fields is fixed.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::Diagnostic,
    time::{Period, format_iso},
};
use adam_model::scenario::EventMode;
use adam_render::format::{capitalize_first, format_list};
use jiff::civil::DateTime;
use serde::Serialize;

use super::{
    WhatIf, add_period,
    resolved_move::{ResolvedMove, count_days},
    round_float_noise,
};

/// The default number of paths of a what-if.
const PATH_COUNT: u64 = 10_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_version: &'static str,
    scenario_metadata: ScenarioMetadata,
    global_parameters: GlobalParameters,
    timeline: Vec<Event<'a>>,
}

#[derive(Serialize)]
struct ScenarioMetadata {
    name: String,
    description: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GlobalParameters {
    simulation_start_date: String,
    simulation_end_date: String,
    timestep: String,
    monte_carlo_runs: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(rename = "eventID")]
    event_id: String,
    trigger: Trigger,
    duration: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    overlay: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ramp: Option<String>,
    event_definition: EventDefinition<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Trigger {
    on_date: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventDefinition<'a> {
    description: String,
    shock_parameters: Vec<ShockParameter<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ShockParameter<'a> {
    variable: &'a str,
    /// One entry, from the transform's key to the size.
    shock_function: BTreeMap<&'static str, f64>,
}

impl WhatIf<'_> {
    pub fn build_bssds(&self) -> Result<String, Diagnostic> {
        let span = self.span;
        let trigger_time = add_period(span.start, Period::DAY)?
            .min(add_period(span.start, span.timestep)?)
            .min(span.end);
        let timeline: Vec<Event> = self
            .moves
            .iter()
            .map(|resolved_move| self.build_event(resolved_move, trigger_time))
            .collect();
        let descriptions: Vec<&str> = timeline
            .iter()
            .map(|event| event.event_definition.description.as_str())
            .collect();
        let document = Document {
            schema_version: "bssds/1.0",
            scenario_metadata: ScenarioMetadata {
                name: self.format_title(),
                description: descriptions.join(" "),
            },
            global_parameters: GlobalParameters {
                simulation_start_date: format_iso(span.start),
                simulation_end_date: format_iso(span.end),
                timestep: span.timestep.to_string(),
                monte_carlo_runs: PATH_COUNT,
            },
            timeline,
        };
        serde_yaml::to_string(&document).map_err(|cause| Diagnostic::new(cause.to_string()))
    }

    fn build_event(&self, resolved_move: &ResolvedMove, trigger_time: DateTime) -> Event<'_> {
        let is_overlay = self.underlying.is_some();
        let duration = if is_overlay && resolved_move.hold.is_none() {
            let span_days = (self.span.end.date() - self.span.start.date()).get_days();
            let ramp_days = count_days(resolved_move.ramp).saturating_add(1);
            Period::from_days((span_days.unsigned_abs() + 1).max(ramp_days))
        } else {
            resolved_move.get_duration()
        };
        let shocks = resolved_move.shocks.iter().map(|shock| ShockParameter {
            variable: &self.world[shock.variable].name,
            shock_function: BTreeMap::from([(
                shock.transform.get_key(),
                round_float_noise(shock.size),
            )]),
        });
        Event {
            event_id: self.choose_event_id(&resolved_move.label),
            trigger: Trigger {
                on_date: format_iso(trigger_time),
            },
            duration: duration.to_string(),
            overlay: is_overlay,
            ramp: resolved_move.ramp.map(|ramp| ramp.to_string()),
            event_definition: EventDefinition {
                description: resolved_move.format_description(self.world, is_overlay),
                shock_parameters: shocks.collect(),
                mode: (resolved_move.mode == EventMode::Observe).then_some("observe"),
            },
        }
    }

    /// Returns `label` in Pascal case followed by `Shock`, with a number appended if the underlying
    /// scenario already has that ID.
    fn choose_event_id(&self, label: &str) -> String {
        let words = label.trim_start_matches("the ").split([' ', '-']);
        let mut stem: String = words.map(capitalize_first).collect();
        stem.retain(char::is_alphanumeric);
        let events = self.underlying.map_or(&[][..], |scenario| &scenario.events);
        let mut id = format!("{stem}Shock");
        let mut number = 1;
        while events.iter().any(|event| event.id == id) {
            number += 1;
            id = format!("{stem}Shock{number}");
        }
        id
    }

    fn format_title(&self) -> String {
        let summaries = self
            .moves
            .iter()
            .map(|resolved_move| resolved_move.format_summary(self.world));
        format!("What if: {}", format_list(summaries, 4))
    }
}
