//! The assumptions of a scenario and its world, as parameters for sensitivity analysis.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::{self, normalize_name},
    time::Period,
};

use crate::{
    expression::{Condition, NumericExpression},
    scenario::{
        Scenario, ScenarioEvent, Shock, ShockDistribution, ShockFunction, ShockTransform, Trigger,
    },
    world::{Variable, VariableId, World},
};

/// A parameter that a sweep can vary. Indices refer to events, and to shocks within them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SweepParameter {
    /// A multiplier on every shock of the scenario, on those of one event, or on one shock.
    Severity(Option<(usize, Option<usize>)>),
    /// The typical value that a shock sets if it is applied to the variable's initial value.
    Size(usize, usize),
    /// An event's duration, in days.
    Duration(usize),
    /// The constant in an event's trigger condition.
    Threshold(usize),
    /// A multiplier on the weights from a cause to an effect.
    Link(VariableId, VariableId),
}

/// A parameter and its values when it is scaled down and up.
#[derive(Clone, Copy, Debug)]
pub struct Perturbation {
    pub parameter: SweepParameter,
    pub weaker: f64,
    pub stronger: f64,
}

impl SweepParameter {
    /// Returns `None` if `name` is a variable that the scenario does not shock.
    pub fn from_name(
        name: &str,
        scenario: &Scenario,
        world: &World,
    ) -> Result<Option<Self>, Diagnostic> {
        if let Some((cause, effect)) = name.split_once("->").or(name.split_once('→')) {
            return Self::from_link(
                world.resolve_variable(cause.trim())?,
                world.resolve_variable(effect.trim())?,
                world,
            )
            .map(Some);
        }
        let iter_event_ids = || scenario.events.iter().map(|event| event.id.as_str());
        let (event, attribute) = name.split_once('.').unwrap_or((name, "severity"));
        match iter_event_ids().position(|id| normalize_name(id) == normalize_name(event)) {
            Some(event) => Self::from_event(event, attribute, scenario, world).map(Some),
            None if normalize_name(name) == "severity" && iter_event_ids().next().is_some() => {
                Ok(Some(Self::Severity(None)))
            }
            None if name.contains('.') && world.lookup_variable(name).is_none() => {
                let diagnostic =
                    Diagnostic::new(format!("the scenario has no event {}", quote_text(event)));
                Err(diagnostic.with_hint(names::suggest_name(event, iter_event_ids())))
            }
            None => Self::from_variable(name, scenario, world),
        }
    }

    fn from_link(cause: VariableId, effect: VariableId, world: &World) -> Result<Self, Diagnostic> {
        if world
            .get_incoming_links(effect)
            .iter()
            .any(|link| link.cause == cause)
        {
            return Ok(Self::Link(cause, effect));
        }
        let cause = &world[cause].name;
        let effect = &world[effect].name;
        let diagnostic = Diagnostic::new(format!("the world has no link from {cause} to {effect}"));
        Err(diagnostic.with_hint("Give the cause first."))
    }

    fn from_event(
        index: usize,
        attribute: &str,
        scenario: &Scenario,
        world: &World,
    ) -> Result<Self, Diagnostic> {
        let event = &scenario.events[index];
        let id = quote_text(&event.id);
        match normalize_name(attribute).as_str() {
            "severity" => Ok(Self::Severity(Some((index, None)))),
            "duration" => Ok(Self::Duration(index)),
            "threshold" if find_threshold_mut(&mut event.trigger.clone()).is_some() => {
                Ok(Self::Threshold(index))
            }
            "threshold" => Err(Diagnostic::new(format!(
                "the trigger of {id} is not a single comparison of a variable with a number"
            ))),
            _ => Self::find_shock_size(index, event, world.resolve_variable(attribute)?)
                .ok_or_else(|| {
                    Diagnostic::new(format!("{id} does not shock {}", quote_text(attribute)))
                        .with_hint("Name one of its variables, or severity, duration or threshold.")
                }),
        }
    }

    fn from_variable(
        name: &str,
        scenario: &Scenario,
        world: &World,
    ) -> Result<Option<Self>, Diagnostic> {
        let id = world.resolve_variable(name)?;
        let events = scenario.events.iter().enumerate();
        let sizes: Vec<Self> = events
            .filter_map(|(index, event)| Self::find_shock_size(index, event, id))
            .collect();
        if sizes.len() <= 1 {
            return Ok(sizes.first().copied());
        }
        let choices: Vec<String> = sizes
            .iter()
            .map(|size| size.format_name(scenario, world))
            .collect();
        let diagnostic = Diagnostic::new(format!("several events shock {}", quote_text(name)));
        Err(diagnostic.with_hint(format!("Choose {}.", choices.join(" or "))))
    }

    /// Returns the size parameter of the shock that `event` applies to `id`, if there is one.
    fn find_shock_size(index: usize, event: &ScenarioEvent, id: VariableId) -> Option<Self> {
        let shock = event.shocks.iter().position(|shock| shock.variable == id)?;
        Some(Self::Size(index, shock))
    }

    /// Returns the name in the form that [`SweepParameter::from_name`] parses.
    pub fn format_name(self, scenario: &Scenario, world: &World) -> String {
        let format_qualified =
            |event: usize, attribute: &str| format!("{}.{attribute}", scenario.events[event].id);
        match self {
            Self::Severity(None) => "severity".to_owned(),
            Self::Severity(Some((event, None))) => format_qualified(event, "severity"),
            Self::Severity(Some((event, Some(shock)))) | Self::Size(event, shock) => {
                format_qualified(
                    event,
                    &world[scenario.events[event].shocks[shock].variable].name,
                )
            }
            Self::Duration(event) => format_qualified(event, "duration"),
            Self::Threshold(event) => format_qualified(event, "threshold"),
            Self::Link(cause, effect) => format!("{}->{}", world[cause].name, world[effect].name),
        }
    }

    /// Returns each parameter that can affect `priced_variables`, with its values when it is scaled
    /// by 1 − `fraction` and 1 + `fraction`.
    pub fn list_parameters(
        scenario: &Scenario,
        world: &World,
        priced_variables: impl IntoIterator<Item = VariableId>,
        fraction: f64,
    ) -> Vec<Perturbation> {
        /// Shorter events are not varied, because durations are rounded to whole days; a heuristic.
        const MIN_VARIED_DURATION_DAYS: f64 = 4.0;
        let factors = [1.0 - fraction, 1.0 + fraction];
        let mut parameters = Vec::new();
        for (index, event) in scenario.events.iter().enumerate() {
            parameters.extend(
                (0..event.shocks.len())
                    .map(|shock| (Self::Severity(Some((index, Some(shock)))), factors)),
            );
            let days = 365.0 * event.duration.get_years();
            parameters.extend(
                (days >= MIN_VARIED_DURATION_DAYS
                    && event
                        .shocks
                        .iter()
                        .all(|shock| matches!(shock.function, ShockFunction::Parametric(..))))
                .then(|| (Self::Duration(index), factors.map(|factor| factor * days))),
            );
            let scale_threshold = |Threshold { id, level }: Threshold<'_>| {
                factors.map(|factor| world[id].initial + factor * (*level - world[id].initial))
            };
            parameters.extend(
                find_threshold_mut(&mut event.trigger.clone())
                    .map(scale_threshold)
                    .map(|levels| (Self::Threshold(index), levels)),
            );
        }
        let relevant_variables: Vec<VariableId> = world.iter_ancestors(priced_variables).collect();
        let weighted = world.links.iter().filter(|link| {
            link.mechanism.get_weight().is_some()
                && relevant_variables.binary_search(&link.effect).is_ok()
        });
        let pairs: indexmap::IndexSet<_> = weighted.map(|link| (link.cause, link.effect)).collect();
        parameters.extend(
            pairs
                .into_iter()
                .map(|(cause, effect)| (Self::Link(cause, effect), factors)),
        );
        parameters
            .into_iter()
            .map(|(parameter, [weaker, stronger])| Perturbation {
                parameter,
                weaker,
                stronger,
            })
            .collect()
    }

    pub fn apply_value(
        self,
        value: f64,
        scenario: &mut Scenario,
        world: &mut World,
    ) -> Result<(), Diagnostic> {
        match self {
            Self::Severity(scope) => {
                let events = scenario
                    .events
                    .iter_mut()
                    .enumerate()
                    .filter(|(index, _)| scope.is_none_or(|(event, _)| event == *index));
                let shocks = events
                    .flat_map(|(_, event)| event.shocks.iter_mut().enumerate())
                    .filter(|(index, _)| {
                        scope
                            .and_then(|(_, shock)| shock)
                            .is_none_or(|shock| shock == *index)
                    });
                for (_, shock) in shocks {
                    rescale_shock(shock, value, &world[shock.variable])?;
                }
            }
            Self::Size(event, shock) => {
                let shock = &mut scenario.events[event].shocks[shock];
                let ShockFunction::Parametric(shift, size) = &mut shock.function else {
                    return Err(Diagnostic::new(format!(
                        "{} follows a time series, so its shock has no single size to vary",
                        world[shock.variable].name
                    ))
                    .with_hint("Vary its event's severity."));
                };
                *size =
                    size.with_center(shift.compute_size(world[shock.variable].initial, value))?;
            }
            Self::Duration(event) => {
                scenario.events[event].duration = Period::from_days(value.round().max(1.0) as u32)
            }
            Self::Threshold(event) => find_threshold_mut(&mut scenario.events[event].trigger)
                .into_iter()
                .for_each(|threshold| *threshold.level = value),
            Self::Link(cause, effect) => {
                for link in world
                    .links
                    .iter_mut()
                    .filter(|link| (link.cause, link.effect) == (cause, effect))
                {
                    link.mechanism = link
                        .mechanism
                        .with_weight(value * link.mechanism.get_coefficient());
                }
            }
        }
        Ok(())
    }
}

/// The variable and level that a trigger's condition compares.
struct Threshold<'a> {
    id: VariableId,
    level: &'a mut f64,
}

fn find_threshold_mut(trigger: &mut Trigger) -> Option<Threshold<'_>> {
    match trigger {
        Trigger::OnCondition {
            condition:
                Condition::Compare(NumericExpression::Variable(id), _, NumericExpression::Number(level))
                | Condition::Compare(NumericExpression::Number(level), _, NumericExpression::Variable(id)),
            ..
        } => Some(Threshold { id: *id, level }),
        _ => None,
    }
}

/// Multiplies a shock's typical change from the initial level by `factor`. Its dispersion is
/// unchanged.
fn rescale_shock(shock: &mut Shock, factor: f64, variable: &Variable) -> Result<(), Diagnostic> {
    let scale_level = |level: f64| {
        variable.scale.to_value(
            variable.scale.to_state(variable.initial)
                + factor
                    * (variable.scale.to_state(level) - variable.scale.to_state(variable.initial)),
        )
    };
    match &mut shock.function {
        ShockFunction::Override(series) => series
            .0
            .iter_mut()
            .for_each(|(_, level)| *level = scale_level(*level)),
        ShockFunction::Parametric(ShockTransform::AbsoluteValue, size) => {
            *size = size.with_center(scale_level(size.get_center()))?
        }
        ShockFunction::Parametric(_, size) if factor == 0.0 => {
            *size = ShockDistribution::Fixed(0.0)
        }
        ShockFunction::Parametric(_, size) => {
            *size = size.with_center(factor * size.get_center())?
        }
    }
    Ok(())
}
