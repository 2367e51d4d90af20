//! Black-swan scenarios (BSSDS/1.0), parsed and validated against a world.
//!
//! Parsing has three stages, each of which continues after an error: `yaml` records each value's
//! line, `schema` validates the structure, and `reader` validates the semantics.

mod correlation;
mod distribution;
mod letter_case;
mod reader;
mod schema;
mod shock;
mod table;
mod yaml;

pub use correlation::GaussianCopula;
pub use distribution::ShockDistribution;
pub use reader::{ScenarioMetadata, SeriesSource, list_series_files};
pub use table::{ScenarioTable, derive_international_file_name};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    time::{Calendar, Period},
    time_series::TimeSeries,
};
use jiff::civil::DateTime;

use crate::{
    expression::Condition,
    world::{VariableId, World},
};

/// A timeline of events over a date range, with all variable names resolved.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    pub span: ScenarioSpan,
    pub path_count: u64,
    pub events: Vec<ScenarioEvent>,
}

/// The dates that a scenario covers, and how often it reports.
#[derive(Clone, Copy, Debug)]
pub struct ScenarioSpan {
    pub start: DateTime,
    pub end: DateTime,
    pub timestep: Period,
}

#[derive(Clone, Debug)]
pub struct ScenarioEvent {
    pub id: String,
    pub description: String,
    pub trigger: Trigger,
    pub mode: EventMode,
    /// Whether its effects are added to the other events' paths. An overlay has an `OnDate` trigger
    /// and fixed sizes.
    pub is_overlay: bool,
    pub duration: Period,
    pub shocks: Vec<Shock>,
    pub copula: GaussianCopula,
    pub location: SourceLocation,
}

/// How an event's values enter the model: by intervention or by conditioning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventMode {
    /// The variables are set (do-operator), which changes only their descendants.
    Intervene,
    /// The variables are conditioned on, which also changes their causes and those causes' other
    /// effects.
    Observe,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    OnDate(DateTime),
    OnCondition { text: String, condition: Condition },
    AfterEvent { id: String, delay: Option<Period> },
}

/// The values that one variable takes while its event lasts.
#[derive(Clone, Debug)]
pub struct Shock {
    pub variable: VariableId,
    pub function: ShockFunction,
    pub ramp: Option<Period>,
    pub location: SourceLocation,
}

#[derive(Clone, Debug)]
pub enum ShockFunction {
    Parametric(ShockTransform, ShockDistribution),
    Override(TimeSeries),
}

/// How a sampled size m transforms the pre-event value x into the shocked value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShockTransform {
    /// x · (1 + m)
    PercentageChange,
    /// m
    AbsoluteValue,
    /// x + m
    AbsoluteChange,
}

impl ShockTransform {
    const ALL: [Self; 3] = [
        Self::PercentageChange,
        Self::AbsoluteValue,
        Self::AbsoluteChange,
    ];

    /// Returns the key of this function in BSSDS.
    pub fn get_key(self) -> &'static str {
        match self {
            Self::PercentageChange => "percentage_change",
            Self::AbsoluteValue => "absolute_value",
            Self::AbsoluteChange => "absolute_change",
        }
    }

    /// Returns the size that transforms `before` into `after`.
    pub fn compute_size(self, before: f64, after: f64) -> f64 {
        match self {
            Self::PercentageChange => after / before - 1.0,
            Self::AbsoluteValue => after,
            Self::AbsoluteChange => after - before,
        }
    }

    pub fn apply_size(self, before: f64, size: f64) -> f64 {
        match self {
            Self::PercentageChange => before * (1.0 + size),
            Self::AbsoluteValue => size,
            Self::AbsoluteChange => before + size,
        }
    }
}

impl ScenarioSpan {
    pub fn build_calendar(self, world: &World) -> Result<Calendar, Diagnostic> {
        Calendar::new(self.start, self.end, self.timestep, world.step)
    }
}

impl Scenario {
    /// Builds a scenario with no events and one path.
    pub fn build_baseline(span: ScenarioSpan) -> Self {
        Self {
            name: "No events".to_owned(),
            description: String::new(),
            span,
            path_count: 1,
            events: Vec::new(),
        }
    }

    /// Merges two scenarios, over the union of their date ranges and at the finer timestep.
    pub fn merge_scenario(mut self, other: Self) -> Result<Self, Diagnostic> {
        if let Some(duplicate) = other
            .events
            .iter()
            .find(|event| self.events.iter().any(|existing| existing.id == event.id))
        {
            let message = format!(
                "two of the scenarios have an event {}",
                quote_text(&duplicate.id)
            );
            return Err(duplicate
                .location
                .build_diagnostic(message)
                .with_hint("Rename one of the events."));
        }
        if self.name != other.name {
            self.name = format!("{} + {}", self.name, other.name);
        }
        self.description = format!("{} {}", self.description, other.description);
        self.span.start = self.span.start.min(other.span.start);
        self.span.end = self.span.end.max(other.span.end);
        if other.span.timestep.get_years() < self.span.timestep.get_years() {
            self.span.timestep = other.span.timestep;
        }
        self.path_count = self.path_count.max(other.path_count);
        self.events.extend(other.events);
        Ok(self)
    }

    /// Returns a copy with only the `selected` events. An event whose `afterEvent` predecessor is
    /// removed is removed too.
    #[must_use]
    pub fn select_events(&self, selected: &[bool]) -> Self {
        let mut events: Vec<&ScenarioEvent> = self
            .events
            .iter()
            .zip(selected)
            .filter(|&(_, &selected)| selected)
            .map(|(event, _)| event)
            .collect();
        let is_orphan = |event: &ScenarioEvent, events: &[&ScenarioEvent]| match &event.trigger {
            Trigger::AfterEvent { id, .. } => events.iter().all(|other| other.id != *id),
            _ => false,
        };
        while let Some(orphan_index) = events.iter().position(|event| is_orphan(event, &events)) {
            events.remove(orphan_index);
        }
        Self {
            events: events.into_iter().cloned().collect(),
            name: self.name.clone(),
            description: String::new(),
            ..*self
        }
    }

    /// Iterates over the variables that are shocked by events in `mode`.
    pub fn iter_shocked_variables(&self, mode: EventMode) -> impl Iterator<Item = VariableId> {
        self.events
            .iter()
            .filter(move |event| event.mode == mode)
            .flat_map(|event| &event.shocks)
            .map(|shock| shock.variable)
    }
}
