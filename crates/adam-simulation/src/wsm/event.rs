//! A compiled event: dates and periods are converted to steps, and values to states.

use adam_core::{
    diagnostic::Diagnostic,
    time::{Calendar, Period, Step},
};
use adam_model::{
    scenario::{
        EventMode, GaussianCopula, Scenario, ScenarioEvent, Shock, ShockDistribution,
        ShockFunction, ShockTransform, Trigger,
    },
    world::{VariableId, VariableScale},
};

use super::{
    history::{StateTransform, VariableSlot},
    noise::StreamId,
    predicate::TriggerPredicate,
};

#[derive(Clone, Debug)]
pub struct PlannedEvent {
    pub stream_id: StreamId,
    pub mode: EventMode,
    pub start: EventStart,
    pub duration_steps: Step,
    pub shocks: Vec<PlannedShock>,
    pub copula: GaussianCopula,
}

#[derive(Clone, Debug)]
pub enum EventStart {
    At(Step),
    When(TriggerPredicate),
    After { event: usize, delay: Step },
    Never,
}

#[derive(Clone, Debug)]
pub struct PlannedShock {
    pub variable: VariableId,
    pub slot: VariableSlot,
    pub trajectory: ShockTrajectory,
}

/// The sequence of states that a shock imposes on its variable.
#[derive(Clone, Debug)]
pub enum ShockTrajectory {
    /// Reaches a sampled target in `ramp_steps` equal steps, then stays constant.
    Sampled {
        shift: ShockTransform,
        size: ShockDistribution,
        ramp_steps: Step,
    },
    /// Has `states[i]` at step `first_step + i`, and interpolates towards `states[0]` before that.
    Series { first_step: Step, states: Vec<f64> },
    /// Has `states[step]` where that is `Some`; the variable is unconstrained at other steps.
    Points(Vec<Option<f64>>),
}

impl PlannedEvent {
    pub fn from_event(
        event: &ScenarioEvent,
        scenario: &Scenario,
        calendar: &Calendar,
        slots: &[VariableSlot],
    ) -> Result<Self, Diagnostic> {
        let start = match &event.trigger {
            Trigger::OnDate(date) => EventStart::At(
                calendar
                    .find_event_step(*date)
                    .map_err(|diagnostic| diagnostic.with_location(&event.location))?,
            ),
            Trigger::OnCondition { condition, .. } => {
                EventStart::When(TriggerPredicate::from_condition(condition, slots))
            }
            Trigger::AfterEvent { id, delay } => EventStart::After {
                event: (scenario.events.iter().position(|other| other.id == *id)).ok_or_else(
                    || {
                        event
                            .location
                            .build_diagnostic(format!("the timeline has no event `{id}`"))
                    },
                )?,
                delay: delay.map_or(0, |delay| calendar.count_steps(delay.get_years())),
            },
        };
        let compile_shock = |shock| PlannedShock::from_shock(shock, event.mode, calendar, slots);
        let mut planned = Self {
            stream_id: StreamId::from_name(&event.id),
            mode: event.mode,
            start,
            duration_steps: to_step_count(event.duration, calendar),
            shocks: event
                .shocks
                .iter()
                .map(compile_shock)
                .collect::<Result<_, _>>()?,
            copula: event.copula.clone(),
        };
        if let (true, &Trigger::OnDate(date)) = (event.is_overlay, &event.trigger) {
            // An overlay is scheduled on simulated steps, and so does not wait for a report.
            let first_step = calendar.find_step_after_start(date).unwrap_or(1);
            let end_step = (event
                .duration
                .add_to_datetime(calendar.get_date(first_step), 1))
            .and_then(|end| calendar.find_step_after_start(end))
            .unwrap_or(calendar.get_last_step() + 1);
            planned.start = EventStart::At(first_step);
            planned.duration_steps = (end_step - first_step).max(planned.count_ramp_steps());
        }
        Ok(planned)
    }

    /// Returns the number of steps, at least one, until every shock has its full size. A series
    /// takes the whole duration.
    pub fn count_ramp_steps(&self) -> Step {
        let counts = self.shocks.iter().map(|shock| match shock.trajectory {
            ShockTrajectory::Sampled {
                ramp_steps: ramp, ..
            } => ramp,
            ShockTrajectory::Series { .. } | ShockTrajectory::Points(_) => self.duration_steps,
        });
        counts.max().unwrap_or(1)
    }
}

fn to_step_count(period: Period, calendar: &Calendar) -> Step {
    calendar.count_steps(period.get_years()).max(1)
}

impl PlannedShock {
    fn from_shock(
        shock: &Shock,
        mode: EventMode,
        calendar: &Calendar,
        slots: &[VariableSlot],
    ) -> Result<Self, Diagnostic> {
        let slot = slots[shock.variable.0];
        let build_out_of_range_error = || {
            shock
                .location
                .build_diagnostic("every date in the file is outside the run")
                .with_hint("Give values between simulationStartDate and simulationEndDate.")
        };
        let trajectory = match &shock.function {
            ShockFunction::Parametric(shift, size) => ShockTrajectory::Sampled {
                shift: *shift,
                size: size.clone(),
                ramp_steps: shock.ramp.map_or(1, |ramp| to_step_count(ramp, calendar)),
            },
            ShockFunction::Override(series) if mode == EventMode::Observe => {
                let step_states = series.0.iter().filter_map(|&(date, value)| {
                    Some((
                        calendar.find_step_after_start(date)?,
                        slot.transform.to_state(value),
                    ))
                });
                // If several values map to one step, the latest is used.
                let mut states = vec![None; calendar.get_last_step() as usize + 1];
                step_states.for_each(|(step, state)| states[step as usize] = Some(state));
                if states.iter().all(Option::is_none) {
                    return Err(build_out_of_range_error());
                }
                ShockTrajectory::Points(states)
            }
            ShockFunction::Override(series) => {
                let steps = 0..=calendar.get_last_step();
                let states: Vec<f64> = steps
                    .filter_map(|step| series.interpolate_value(calendar.get_date(step)))
                    .map(|x| slot.transform.to_state(x))
                    .collect();
                if states.is_empty()
                    || series
                        .0
                        .last()
                        .is_some_and(|&(last_date, _)| last_date < calendar.get_date(0))
                {
                    return Err(build_out_of_range_error());
                }
                ShockTrajectory::Series {
                    first_step: calendar.get_last_step() + 1 - states.len() as Step,
                    states,
                }
            }
        };
        Ok(Self {
            variable: shock.variable,
            slot,
            trajectory,
        })
    }

    /// Returns false if the variable is unconstrained at `step` on every path.
    #[inline(always)]
    pub fn may_pin_at(&self, step: Step) -> bool {
        !matches!(&self.trajectory, ShockTrajectory::Points(states) if states[step as usize].is_none())
    }

    /// Returns the state at `step` for an event that started at `start`, interpolating from
    /// `start_state` to the target. Returns `None` if the variable is unconstrained at `step`.
    #[inline(always)]
    pub fn compute_state(
        &self,
        start: Step,
        step: Step,
        start_state: f64,
        sampled_target: f64,
    ) -> Option<f64> {
        let (target, arrival_step) = match &self.trajectory {
            ShockTrajectory::Sampled {
                ramp_steps: ramp, ..
            } => (sampled_target, start.saturating_add(ramp - 1)),
            ShockTrajectory::Series { first_step, states } => (
                states[step.saturating_sub(*first_step) as usize],
                *first_step,
            ),
            ShockTrajectory::Points(states) => (states[step as usize]?, step),
        };
        Some(if step >= arrival_step {
            target
        } else {
            start_state
                + (target - start_state) * f64::from(step - start + 1)
                    / f64::from(arrival_step - start + 1)
        })
    }

    /// Returns the derivative of [`Self::compute_state`] with respect to the state before the
    /// event, by finite difference.
    pub fn compute_carry(&self, start: Step, step: Step) -> Option<f64> {
        const FINITE_DIFFERENCE_STEP: f64 = 1.0 / 1024.0;
        let transform = self.slot.transform;
        let compute_state_from = |start_state: f64| match &self.trajectory {
            ShockTrajectory::Sampled { shift, size, .. } => self.compute_state(
                start,
                step,
                start_state,
                compute_target_state(*shift, size.get_center(), start_state, transform).state,
            ),
            _ => self.compute_state(start, step, start_state, start_state),
        };
        let initial_state = transform.to_state(transform.initial);
        Some(
            (compute_state_from(initial_state + FINITE_DIFFERENCE_STEP)?
                - compute_state_from(initial_state)?)
                / FINITE_DIFFERENCE_STEP,
        )
    }
}

pub struct ShockTarget {
    pub state: f64,
    /// Whether the shock's size was impossible, and was limited.
    pub is_clamped: bool,
}

/// Returns the state that a shock of `size` sets from `previous_state`. A decline is limited to
/// 100% on the level scale and 99.9% on the log scale.
pub fn compute_target_state(
    shift: ShockTransform,
    size: f64,
    previous_state: f64,
    transform: StateTransform,
) -> ShockTarget {
    const MIN_PRICE_FRACTION: f64 = 0.001;
    let build_unclamped = |state| ShockTarget {
        state,
        is_clamped: false,
    };
    let convert_price = |value: f64| {
        if value > 0.0 {
            build_unclamped(transform.to_state(value))
        } else {
            ShockTarget {
                state: previous_state + libm::log(MIN_PRICE_FRACTION),
                is_clamped: true,
            }
        }
    };
    match (transform.scale, shift) {
        (VariableScale::Level, ShockTransform::PercentageChange) => ShockTarget {
            state: previous_state * (1.0 + size).max(0.0),
            is_clamped: size < -1.0,
        },
        (VariableScale::Level, ShockTransform::AbsoluteValue) => build_unclamped(size),
        (VariableScale::Level, ShockTransform::AbsoluteChange) => {
            build_unclamped(previous_state + size)
        }
        (VariableScale::Log, ShockTransform::PercentageChange) if size > -1.0 => {
            build_unclamped(previous_state + libm::log1p(size))
        }
        (VariableScale::Log, ShockTransform::PercentageChange) => convert_price(0.0),
        (VariableScale::Log, ShockTransform::AbsoluteValue) => convert_price(size),
        (VariableScale::Log, ShockTransform::AbsoluteChange) => {
            convert_price(transform.to_value(previous_state) + size)
        }
    }
}
