//! A scenario compiled against a world into flat arrays, which the kernel evaluates without
//! lookups.

use std::sync::Arc;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    limits,
    time::{Calendar, Step},
};
use adam_model::{
    scenario::{EventMode, Scenario},
    world::{Mechanism, VariableId, World},
};

use super::{
    conditioning::Conditioning,
    equation::{Equation, EquationCompiler, cap_lag_steps},
    event::{EventStart, PlannedEvent},
    factor::{FrozenFactors, StateFactor},
    history::{RingBuffer, StateTransform, VariableSlot},
    noise::NormalMixture,
    overlap,
    overlay::Overlay,
};

#[derive(Clone, Debug)]
pub struct SimulationPlan {
    pub(super) calendar: Calendar,
    /// `variable_names` and `slots` have one element per variable, in the world's order.
    pub(super) variable_names: Vec<String>,
    pub(super) slots: Vec<VariableSlot>,
    pub(super) mixtures: Vec<NormalMixture>,
    pub(super) factors: Vec<StateFactor>,
    pub(super) frozen_factors: FrozenFactors,
    pub(super) conditioning: Option<Arc<Conditioning>>,
    pub(super) events: Vec<PlannedEvent>,
    pub(super) overlay: Arc<Overlay>,
    /// The step by which every event has reached its full size.
    pub(super) arrival_step: Step,
    /// In topological order, causes first.
    equations: Vec<Equation>,
    /// The equations of the last step, which may be shorter than the others.
    last_step_equations: Vec<Equation>,
}

/// The inputs that all plans of one scenario share.
pub(super) struct PlanBuilder<'a> {
    pub world: &'a World,
    calendar: Calendar,
    slots: Vec<VariableSlot>,
    arrival_step: Step,
}

impl PlanBuilder<'_> {
    /// Builds a plan. `scenario` supplies the ids of observed `events` for errors, by index.
    pub fn build_plan(
        &self,
        events: Vec<PlannedEvent>,
        overlay: Overlay,
        scenario: &Scenario,
    ) -> Result<SimulationPlan, Diagnostic> {
        let world = self.world;
        let mut compiler = EquationCompiler {
            world,
            calendar: &self.calendar,
            slots: &self.slots,
            factors: Vec::new(),
            events: &events,
        };
        let mut compile_equations = |step_fraction| {
            world
                .get_topological_order()
                .iter()
                .map(|&id| compiler.compile_equation(id, step_fraction))
                .collect()
        };
        let mut plan = SimulationPlan {
            equations: compile_equations(1.0),
            last_step_equations: compile_equations(self.calendar.get_last_step_fraction()),
            variable_names: world
                .variables
                .iter()
                .map(|variable| variable.name.clone())
                .collect(),
            mixtures: world
                .iter_ids()
                .filter_map(|id| Some(NormalMixture::new(id.0, world[id].tails?)))
                .collect(),
            factors: compiler.factors,
            frozen_factors: FrozenFactors::default(),
            conditioning: None,
            calendar: self.calendar.clone(),
            slots: self.slots.clone(),
            events,
            overlay: Arc::new(overlay),
            arrival_step: self.arrival_step,
        };
        if let Some(conditioning) = Conditioning::from_plan(&plan, scenario)? {
            plan.frozen_factors = conditioning.get_frozen_factors().clone();
            plan.conditioning = Some(Arc::new(conditioning));
        }
        Ok(plan)
    }
}

impl SimulationPlan {
    /// Compiles `scenario` against `world`, adding errors and warnings to `diagnostics`.
    pub fn compile_scenario(
        world: &World,
        scenario: &Scenario,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        diagnostics.record_result(limits::EVENTS.check_amount(scenario.events.len() as u64))?;
        let calendar = diagnostics.record_result(scenario.span.build_calendar(world))?;
        diagnostics
            .record_result(limits::REPORTED_VALUES.check_amount(
                (calendar.get_report_points().len() * world.variables.len()) as u64,
            ))?;
        let slots = diagnostics.record_result(allocate_slots(world, &calendar))?;
        let events = scenario
            .events
            .iter()
            .map(|event| PlannedEvent::from_event(event, scenario, &calendar, &slots));
        let mut events: Vec<PlannedEvent> = diagnostics.record_result(events.collect())?;
        overlap::report_timeline_warnings(world, scenario, &events, &calendar, diagnostics);

        let builder = PlanBuilder {
            world,
            arrival_step: overlap::find_arrival_step(&events),
            calendar,
            slots,
        };
        let overlay = diagnostics.record_result(Overlay::extract_from_events(
            &builder,
            scenario,
            &mut events,
        ))?;
        diagnostics.record_result(builder.build_plan(events, overlay, scenario))
    }

    pub fn get_calendar(&self) -> &Calendar {
        &self.calendar
    }

    /// Returns the variable names, in the order that every result uses.
    pub fn get_variable_names(&self) -> &[String] {
        &self.variable_names
    }

    /// Rejects a `path_count` that is zero or exceeds the path or work limit.
    pub fn validate_path_count(&self, path_count: u64) -> Result<(), Diagnostic> {
        if path_count == 0 {
            return Err(Diagnostic::new("a run needs at least one path").with_hint("Try 10,000."));
        }
        limits::PATHS.check_amount(path_count)?;
        limits::SIMULATED_VALUES.check_amount(self.count_simulated_values(path_count))
    }

    /// Checks the limits for a run of `path_count` paths in `shard_count` equal shards.
    pub fn validate_sharding(&self, path_count: u64, shard_count: u64) -> Result<(), Diagnostic> {
        limits::SHARDS.check_amount(shard_count)?;
        limits::SHARDED_PATHS.check_amount(path_count)?;
        self.validate_path_count(path_count.div_ceil(shard_count))
    }

    /// Returns the product of the path, step and variable counts.
    pub fn count_simulated_values(&self, path_count: u64) -> u64 {
        path_count
            .saturating_mul(u64::from(self.calendar.get_last_step()) * self.slots.len() as u64)
    }

    /// Returns the plan with the same world and random numbers but no events.
    pub(super) fn to_baseline(&self) -> Self {
        Self {
            events: Vec::new(),
            overlay: Arc::default(),
            frozen_factors: FrozenFactors::default(),
            conditioning: None,
            ..self.with_filtered_pins(|_| false)
        }
    }

    /// Returns the plan in which only dated events start and only interventions pin their
    /// variables.
    pub(super) fn to_unconditioned(&self) -> Self {
        let mut plan = self.with_filtered_pins(|event| event.mode == EventMode::Intervene);
        for event in plan
            .events
            .iter_mut()
            .filter(|event| !matches!(event.start, EventStart::At(_)))
        {
            event.start = EventStart::Never;
        }
        plan
    }

    fn with_filtered_pins(&self, should_keep: impl Fn(&PlannedEvent) -> bool) -> Self {
        let mut plan = self.clone();
        for nonlinear in plan
            .equations
            .iter_mut()
            .chain(&mut plan.last_step_equations)
            .filter_map(|equation| equation.nonlinear.as_mut())
        {
            nonlinear
                .pins
                .retain(|pin| should_keep(&self.events[pin.event]));
        }
        plan
    }

    pub(super) fn get_equations(&self, step: Step) -> &[Equation] {
        if step == self.calendar.get_last_step() {
            &self.last_step_equations
        } else {
            &self.equations
        }
    }
}

/// Allocates each variable as much history as its longest-lagged link reads. A variable with no
/// lagged reader is updated in place, and so stays in the L1 cache.
fn allocate_slots(world: &World, calendar: &Calendar) -> Result<Vec<VariableSlot>, Diagnostic> {
    let mut max_lags = vec![(0, None); world.variables.len()];
    for link in &world.links {
        let (states, changes) = &mut max_lags[link.cause.0];
        let lag = cap_lag_steps(
            link.count_lag_steps(calendar.get_period().get_years()),
            calendar,
        );
        match link.mechanism {
            Mechanism::Impact(_) => *changes = Some(lag).max(*changes),
            Mechanism::Accrual(_) => *states = lag.max(*states),
            _ => *states = (lag + 1).max(*states),
        }
    }
    let mut next_row = 0;
    let allocate_slot = |(variable, (states, changes)): (VariableId, (_, Option<Step>))| {
        let ring = RingBuffer::new(next_row, states);
        let slot = VariableSlot {
            variable,
            ring,
            changes: changes.map(|lag_steps| RingBuffer::new(ring.get_end_row(), lag_steps)),
            transform: StateTransform::from_variable(&world[variable]),
        };
        next_row = slot.get_end_row();
        limits::LAG_HISTORY_STEPS
            .check_amount(next_row.into())
            .map(|()| slot)
    };
    world.iter_ids().zip(max_lags).map(allocate_slot).collect()
}
