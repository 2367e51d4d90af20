//! Reads a scenario's calendar and timeline, and validates them against a world.
//!
//! Schema validation has already reported missing and wrongly typed values, so they are skipped
//! here without another error and the rest is still validated.

use std::collections::HashMap;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    limits, names,
    time::{Calendar, parse_datetime},
    time_series::TimeSeries,
};

use super::{
    EventMode, Scenario, ScenarioEvent, ScenarioSpan, Shock, ShockFunction, Trigger,
    letter_case::normalize_enum_case, schema, shock::CorrelatedShocks, yaml::YamlNode,
};
use crate::{
    expression::Condition,
    world::{Variable, World},
};

/// Loads the files that `timeseries_override` names, so that this layer performs no I/O.
pub trait SeriesSource {
    fn load_series(
        &mut self,
        file: &str,
        column: Option<&str>,
        variable: &Variable,
    ) -> Result<TimeSeries, Diagnostic>;
}

/// A scenario's name and description, which can be read without a world.
#[derive(Clone, Debug)]
pub struct ScenarioMetadata {
    pub name: String,
    pub description: String,
}

impl ScenarioMetadata {
    pub fn from_yaml(file: &str, text: &str) -> Result<Self, Diagnostic> {
        Ok(Self::from_node(file, &YamlNode::parse(file, text)?))
    }

    fn from_node(file: &str, root: &YamlNode) -> Self {
        let get_text = |key| {
            Some(
                root.get("scenarioMetadata")?
                    .get(key)?
                    .as_str()?
                    .trim()
                    .to_owned(),
            )
        };
        Self {
            name: get_text("name").unwrap_or_else(|| file.to_owned()),
            description: get_text("description").unwrap_or_default(),
        }
    }
}

impl Scenario {
    /// Parses BSSDS, adding errors and warnings to `diagnostics`. Returns `None` if it added an
    /// error.
    pub fn parse_yaml(
        file: &str,
        text: &str,
        world: &World,
        series_source: &mut dyn SeriesSource,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let initial_error_count = diagnostics.errors.len();
        let mut root = diagnostics.record_result(YamlNode::parse(file, text))?;
        normalize_enum_case(&mut root);
        diagnostics
            .errors
            .extend(schema::validate_schema(file, &root));
        let scenario = ScenarioReader {
            file,
            world,
            series_source,
            diagnostics,
            step_count: 0,
            override_value_count: 0,
        }
        .read_scenario(&root);
        scenario.filter(|_| diagnostics.errors.len() == initial_error_count)
    }

    /// Returns the YAML with `section.field` set to `value`.
    pub fn set_yaml_field(
        file: &str,
        text: &str,
        [section, field]: [&str; 2],
        value: &str,
    ) -> Result<String, Diagnostic> {
        let mut root = YamlNode::parse(file, text)?.to_json();
        let section = root
            .as_object_mut()
            .map(|root| root.entry(section).or_insert_with(|| serde_json::json!({})));
        section
            .and_then(|section| section.as_object_mut())
            .map(|section| section.insert(field.to_owned(), value.into()));
        to_yaml(file, &root)
    }

    /// Returns the YAML with its aliases and merge keys expanded.
    pub fn expand_yaml(file: &str, text: &str) -> Result<String, Diagnostic> {
        to_yaml(file, &YamlNode::parse(file, text)?.to_json())
    }
}

/// Returns the files that a scenario's `timeseries_override` shocks name, or none if `text` is not
/// valid YAML.
pub fn list_series_files(text: &str) -> Vec<String> {
    fn collect_files(node: &YamlNode, files: &mut Vec<String>) {
        files.extend(
            node.get("file")
                .and_then(YamlNode::as_str)
                .map(str::to_owned),
        );
        let children = node.get_entries().iter().map(|(_, child)| child);
        for child in children.chain(node.get_items()) {
            collect_files(child, files);
        }
    }
    let mut files = Vec::new();
    if let Ok(root) = YamlNode::parse("", text) {
        collect_files(&root, &mut files);
    }
    files
}

fn to_yaml(file: &str, root: &serde_json::Value) -> Result<String, Diagnostic> {
    serde_yaml::to_string(root)
        .map_err(|error| SourceLocation::from_file(file).build_diagnostic(error.to_string()))
}

fn validate_overlay(event: &ScenarioEvent) -> Result<(), Diagnostic> {
    let is_fixed = |shock: &Shock| matches!(&shock.function, ShockFunction::Parametric(_, size) if size.is_fixed());
    if matches!(event.trigger, Trigger::OnDate(_))
        && event.shocks.iter().all(is_fixed)
        && event.copula.is_independent()
    {
        return Ok(());
    }
    Err(Diagnostic::new(
        "an overlay event requires an onDate trigger, fixed sizes and no correlations",
    )
    .with_hint("Change the event, or remove `overlay: true`."))
}

pub(super) struct ScenarioReader<'a> {
    file: &'a str,
    pub world: &'a World,
    pub series_source: &'a mut dyn SeriesSource,
    pub diagnostics: &'a mut Diagnostics,
    /// The number of steps in the run, or 0 until the calendar is built.
    pub step_count: u64,
    /// The number of values loaded from override files so far.
    pub override_value_count: u64,
}

impl ScenarioReader<'_> {
    pub fn locate_node(&self, node: &YamlNode) -> SourceLocation {
        SourceLocation::from_line(self.file, node.line)
    }

    /// Records an error at `node` and returns `None`.
    pub fn record_error<T>(&mut self, node: &YamlNode, diagnostic: Diagnostic) -> Option<T> {
        self.record_result(node, Err(diagnostic))
    }

    pub fn record_result<T>(
        &mut self,
        node: &YamlNode,
        result: Result<T, Diagnostic>,
    ) -> Option<T> {
        let location = self.locate_node(node);
        self.diagnostics
            .record_result(result.map_err(|diagnostic| diagnostic.with_location(&location)))
    }

    /// Parses the text under `key`, if there is any.
    pub fn parse_field<T>(
        &mut self,
        parent: &YamlNode,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let node = parent.get(key)?;
        self.record_result(node, parse(node.as_str()?))
    }

    fn read_scenario(&mut self, root: &YamlNode) -> Option<Scenario> {
        /// The path count if `monteCarloRuns` is omitted.
        const DEFAULT_PATH_COUNT: u64 = 1000;
        let globals = root.get("globalParameters");
        let span = globals.and_then(|globals| self.read_span(globals));
        let calendar = span.zip(globals).and_then(|(span, globals)| {
            self.record_result(globals, span.build_calendar(self.world))
        });
        self.step_count = calendar
            .as_ref()
            .map_or(0, |calendar| calendar.get_last_step().into());
        let path_count = globals
            .and_then(|globals| globals.get("monteCarloRuns"))
            .map_or(Some(DEFAULT_PATH_COUNT), |node| {
                let path_count = node.as_f64()? as u64;
                self.record_result(
                    node,
                    limits::PATHS.check_amount(path_count).map(|()| path_count),
                )
            });
        for (_, primitive) in root
            .get("eventPrimitives")
            .map_or(&[][..], YamlNode::get_entries)
        {
            self.read_shocks(primitive);
        }
        let timeline = root.get("timeline")?;
        self.record_result(
            timeline,
            limits::EVENTS.check_amount(timeline.get_items().len() as u64),
        )?;
        self.validate_event_ids(timeline.get_items());
        let events: Vec<_> = timeline
            .get_items()
            .iter()
            .map(|entry| self.read_event(entry, calendar.as_ref()))
            .collect();
        let ScenarioMetadata { name, description } = ScenarioMetadata::from_node(self.file, root);
        Some(Scenario {
            name,
            description,
            span: span?,
            path_count: path_count?,
            events: events.into_iter().collect::<Option<_>>()?,
        })
    }

    fn read_span(&mut self, globals: &YamlNode) -> Option<ScenarioSpan> {
        let start = self.parse_field(globals, "simulationStartDate", parse_datetime);
        let end = self.parse_field(globals, "simulationEndDate", parse_datetime);
        let timestep = self.parse_field(globals, "timestep", str::parse);
        Some(ScenarioSpan {
            start: start?,
            end: end?,
            timestep: timestep?,
        })
    }

    /// Checks that event IDs are unique and that each `afterEvent` chain ends at an event with a
    /// date or a condition.
    fn validate_event_ids(&mut self, entries: &[YamlNode]) {
        let mut predecessors = HashMap::new();
        for entry in entries {
            let Some((node, id)) = entry
                .get("eventID")
                .and_then(|node| Some((node, node.as_str()?)))
            else {
                continue;
            };
            let predecessor = entry
                .get("trigger")
                .and_then(|trigger| trigger.get("afterEvent"));
            if predecessors.insert(id, predecessor).is_some() {
                self.diagnostics.add_error(
                    self.locate_node(node)
                        .build_diagnostic(format!("the eventID {} is used twice", quote_text(id)))
                        .with_hint("Rename one."),
                );
            }
        }
        let mut ids: Vec<&str> = predecessors.keys().copied().collect();
        ids.sort_unstable();
        for (id, node) in predecessors
            .iter()
            .filter_map(|(&id, &node)| Some((id, node?)))
        {
            let Some(predecessor) = node.as_str() else {
                continue;
            };
            let chain =
                std::iter::successors(Some(predecessor), |id| (*predecessors.get(id)?)?.as_str());
            if !predecessors.contains_key(predecessor) {
                let hint = names::suggest_name(predecessor, ids.iter().copied());
                self.diagnostics.add_error(
                    self.locate_node(node)
                        .build_diagnostic(format!(
                            "the timeline has no event {}",
                            quote_text(predecessor)
                        ))
                        .with_hint(hint),
                );
            } else if chain
                .take(entries.len())
                .any(|predecessor| predecessor == id)
            {
                let diagnostic = self.locate_node(node).build_diagnostic(format!(
                    "{} depends on itself through afterEvent, so it can never be triggered",
                    quote_text(id)
                ));
                self.diagnostics.add_error(
                    diagnostic.with_hint("Give one event of the chain a date or a condition."),
                );
            }
        }
    }

    fn read_event(
        &mut self,
        entry: &YamlNode,
        calendar: Option<&Calendar>,
    ) -> Option<ScenarioEvent> {
        let trigger = entry
            .get("trigger")
            .and_then(|trigger| self.read_trigger(trigger, calendar));
        let duration = self.parse_field(entry, "duration", str::parse::<adam_core::time::Period>);
        let ramp = self.parse_field(entry, "ramp", str::parse);
        let definition = entry.get("eventDefinition")?;
        let CorrelatedShocks { mut shocks, copula } = self.read_shocks(definition)?;
        let mode = self.read_mode(
            entry.get("mode").or(definition.get("mode")),
            trigger.as_ref(),
        )?;
        let duration = duration?;
        for shock in &mut shocks {
            shock.ramp = shock.ramp.or(ramp);
            if let Some(ramp) = shock
                .ramp
                .filter(|ramp| ramp.get_years() > duration.get_years())
            {
                let diagnostic = shock.location.build_diagnostic(format!(
                    "the ramp of {ramp} is longer than the event's duration of {duration}"
                ));
                self.diagnostics.add_error(
                    diagnostic
                        .with_hint("Lengthen the duration, or the shock never reaches its size."),
                );
            }
        }
        let overlay = entry.get("overlay").filter(|node| node.to_json() == true);
        let event = ScenarioEvent {
            id: entry.get("eventID")?.as_str()?.to_owned(),
            description: definition
                .get("description")
                .and_then(YamlNode::as_str)
                .unwrap_or_default()
                .trim()
                .to_owned(),
            trigger: trigger?,
            mode,
            is_overlay: overlay.is_some(),
            duration,
            shocks,
            copula,
            location: self.locate_node(entry),
        };
        if let Some(node) = overlay {
            self.record_result(node, validate_overlay(&event))?;
        }
        Some(event)
    }

    fn read_mode(
        &mut self,
        node: Option<&YamlNode>,
        trigger: Option<&Trigger>,
    ) -> Option<EventMode> {
        match (
            node.filter(|node| node.as_str() == Some("observe")),
            trigger,
        ) {
            (None, _) => Some(EventMode::Intervene),
            (Some(_), None | Some(Trigger::OnDate(_))) => Some(EventMode::Observe),
            (Some(node), _) => self.record_error(
                node,
                Diagnostic::new("an event with `mode: observe` requires an onDate trigger")
                    .with_hint("Use an onDate trigger, or `mode: intervene`."),
            ),
        }
    }

    fn read_trigger(&mut self, node: &YamlNode, calendar: Option<&Calendar>) -> Option<Trigger> {
        let world = self.world;
        let on_date = self.parse_field(node, "onDate", |text| {
            let date = parse_datetime(text)?;
            calendar
                .map(|calendar| calendar.find_event_step(date))
                .transpose()?;
            Ok(Trigger::OnDate(date))
        });
        let on_condition = self.parse_field(node, "onCondition", |text| {
            let condition = Condition::parse(text, |name| world.resolve_variable(name))?;
            Ok(Trigger::OnCondition {
                text: text.trim().to_owned(),
                condition,
            })
        });
        let delay = self.parse_field(node, "delay", str::parse);
        let after_event = self.parse_field(node, "afterEvent", |id| {
            Ok(Trigger::AfterEvent {
                id: id.to_owned(),
                delay,
            })
        });
        let kind_count = ["onDate", "onCondition", "afterEvent"]
            .iter()
            .filter(|key| node.get(key).is_some())
            .count();
        let has_delay = node.get("delay").is_some();
        // Any other key is a misspelled trigger kind, which schema validation has reported.
        let has_unknown_key = node.get_entries().len() > kind_count + usize::from(has_delay);
        if kind_count != 1 && !has_unknown_key {
            return self.record_error(
                node,
                Diagnostic::new("a trigger is of exactly one kind")
                    .with_hint("Give one of onDate, onCondition and afterEvent."),
            );
        }
        if has_delay && node.get("afterEvent").is_none() && !has_unknown_key {
            return self.record_error(
                node,
                Diagnostic::new("only afterEvent takes a delay").with_hint("Remove the delay."),
            );
        }
        on_date.or(on_condition).or(after_event)
    }
}
