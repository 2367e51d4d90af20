//! The simulation kernel: advances [`LANES`] consecutive paths together, one step at a time.

use adam_core::{
    progress::{Cancelled, Progress},
    simd::{LANES, LaneMask, LaneRow, SimdRow},
    statistics::compute_mean,
    time::Step,
};
use fearless_simd::{Simd, dispatch};

use super::{
    Simulation,
    equation::{ShockIndex, StateBounds},
    event::EventStart,
    event_state::{EventState, StepContext},
    history::{StateHistory, VariableSlot},
    noise::{LaneGenerators, NormalRow, ROWS_PER_DRAW},
};

/// The simulation state of [`LANES`] consecutive paths.
pub struct PathBlock<'a> {
    simulation: Simulation<'a>,
    first_path: u64,
    step: Step,
    /// The index of the first report at or after `step`.
    next_report: usize,
    history: StateHistory,
    streams: LaneGenerators,
    noise: Vec<NormalRow>,
    /// Corrections to the noise of each step and variable, up to the last observation.
    corrections: Vec<NormalRow>,
    /// Whether `corrections` replace the random noise instead of being added to it.
    has_fixed_noise: bool,
    factors: Vec<LaneRow>,
    event_states: Vec<EventState>,
}

/// Converts simulated block steps to fractions of a [`Progress`] stage.
#[derive(Clone, Copy)]
pub struct ProgressMeter<'a> {
    progress: &'a dyn Progress,
    progress_per_step: f64,
}

impl<'a> ProgressMeter<'a> {
    /// Creates a meter for a stage that simulates `block_count` blocks to the last step.
    pub fn new(progress: &'a dyn Progress, simulation: Simulation, block_count: u64) -> Self {
        Self::with_last_step(
            progress,
            simulation.plan.calendar.get_last_step(),
            block_count,
        )
    }

    /// Creates a meter for a stage that simulates `block_count` blocks up to `step`.
    pub fn with_last_step(progress: &'a dyn Progress, step: Step, block_count: u64) -> Self {
        Self {
            progress,
            progress_per_step: 1.0 / (block_count as f64 * f64::from(step)),
        }
    }

    /// Returns a meter that checks for cancellation but reports no progress.
    pub fn to_uncounted(self) -> Self {
        Self {
            progress_per_step: 0.0,
            ..self
        }
    }
}

impl<'a> PathBlock<'a> {
    pub fn new(simulation: Simulation<'a>, first_path: u64) -> Self {
        let plan = simulation.plan;
        let mut block = Self {
            simulation,
            first_path,
            step: 0,
            next_report: 0,
            history: StateHistory::new(&plan.slots, simulation.simd_level),
            streams: LaneGenerators::default(),
            noise: vec![NormalRow([0.0; LANES]); plan.slots.len().next_multiple_of(ROWS_PER_DRAW)],
            corrections: Vec::new(),
            has_fixed_noise: false,
            factors: vec![[0.0; LANES]; plan.factors.len()],
            event_states: Vec::new(),
        };
        block.reset_paths(first_path);
        block
    }

    /// Creates a block whose only noise is `corrections`.
    pub fn with_fixed_noise(simulation: Simulation<'a>, corrections: Vec<NormalRow>) -> Self {
        Self {
            corrections,
            has_fixed_noise: true,
            ..Self::new(simulation, 0)
        }
    }

    /// Resets the block to step 0 of the paths that start at `first_path`.
    pub fn reset_paths(&mut self, first_path: u64) {
        let Simulation { plan, seed, .. } = self.simulation;
        self.first_path = first_path;
        self.step = 0;
        self.next_report = 0;
        self.history.reset_states(&plan.slots);
        self.streams = LaneGenerators::new(seed, first_path);
        self.event_states = plan.events.iter().map(EventState::new).collect();
        for (index, event) in plan.events.iter().enumerate() {
            if let EventStart::At(step) = event.start {
                self.schedule_dependent_events(index, LaneMask::ALL, step);
            }
        }
    }

    pub fn get_event_states(&self) -> &[EventState] {
        &self.event_states
    }

    /// Writes every variable's current values, in the world's order.
    pub fn write_values(&self, output: &mut [LaneRow]) {
        for (&slot, row) in self.simulation.plan.slots.iter().zip(output.iter_mut()) {
            self.history.write_values(slot, self.step, row);
        }
        if self
            .simulation
            .plan
            .frozen_factors
            .get_factors(self.step)
            .is_some()
        {
            self.clamp_values(output);
        }
        let plan = self.simulation.plan;
        for (slot, row) in plan.slots.iter().zip(output) {
            plan.overlay.shift_values(slot.variable, self.step, row);
        }
    }

    /// Returns the mean of a variable's current state over the block's paths, without any overlay.
    pub fn compute_mean_state(&self, slot: VariableSlot) -> f64 {
        compute_mean(self.history.get_states(slot.ring, self.step, 0))
    }

    /// Applies the floors and caps that a frozen step skips, except to values that an event pins.
    fn clamp_values(&self, values: &mut [LaneRow]) {
        let plan = self.simulation.plan;
        for (equation, nonlinear) in plan
            .get_equations(self.step)
            .iter()
            .filter_map(|equation| Some((equation, equation.nonlinear.as_ref()?)))
        {
            let Some(StateBounds { floor, cap }) = nonlinear.bounds else {
                continue;
            };
            let variable = equation.variable as usize;
            let mut pinned_states = [f64::NAN; LANES];
            for &ShockIndex { event, shock } in &nonlinear.pins {
                self.event_states[event].pin_states(
                    &plan.events[event],
                    shock,
                    self.step,
                    &mut pinned_states,
                );
            }
            let [floor, cap] =
                [floor, cap].map(|state| plan.slots[variable].transform.to_value(state));
            for (value, _) in values[variable]
                .iter_mut()
                .zip(pinned_states)
                .filter(|(_, pinned_state)| pinned_state.is_nan())
            {
                *value = value.clamp(floor, cap);
            }
        }
    }

    /// Returns the target state of `shock` minus the current state of its variable.
    pub fn compute_residual(&self, event: usize, shock: usize) -> LaneRow {
        let planned = &self.simulation.plan.events[event];
        let states = self
            .history
            .get_states(planned.shocks[shock].slot.ring, self.step, 0);
        let mut targets = *states;
        self.event_states[event].pin_states(planned, shock, self.step, &mut targets);
        std::array::from_fn(|lane| targets[lane] - states[lane])
    }

    /// Computes the factors that the next step would have if they were not frozen.
    pub fn compute_next_factors(&mut self) -> &[LaneRow] {
        let plan = self.simulation.plan;
        for (factor, row) in plan.factors.iter().zip(&mut self.factors) {
            factor.write_factors(&self.history, &plan.overlay, self.step + 1, row);
        }
        &self.factors
    }

    /// Returns the factors of the most recent step.
    pub fn get_factors(&self) -> &[LaneRow] {
        &self.factors
    }

    /// Frees `corrections` once the block has passed the last observation.
    pub fn release_corrections(&mut self) {
        if self.step >= self.simulation.plan.frozen_factors.get_last_step() {
            self.corrections = Vec::new();
        }
    }

    /// Simulates up to `step`, checking for cancellation after each slice of steps.
    pub fn advance_to_step(&mut self, step: Step, meter: ProgressMeter) -> Result<(), Cancelled> {
        if let Some(conditioning) = self
            .simulation
            .plan
            .conditioning
            .as_ref()
            .filter(|_| self.step == 0 && step > 0)
        {
            conditioning.compute_corrections(
                self.simulation,
                self.first_path,
                meter,
                &mut self.corrections,
            )?;
        }
        /// Variable steps between cancellation checks. A heuristic that trades latency for
        /// overhead.
        const VARIABLE_STEPS_PER_SLICE: usize = 32_768;
        let steps_per_slice = (VARIABLE_STEPS_PER_SLICE / self.noise.len()).max(1) as Step;
        while self.step < step {
            let step_count = steps_per_slice.min(step - self.step);
            dispatch!(self.simulation.simd_level, simd => for _ in 0..step_count { self.advance_one_step(simd) });
            meter
                .progress
                .report_progress(meter.progress_per_step * f64::from(step_count))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn advance_one_step<S: Simd>(&mut self, simd: S) {
        let plan = self.simulation.plan;
        self.evaluate_triggers();
        self.step += 1;
        self.streams
            .fill_noise(simd, &mut self.noise, &plan.mixtures);
        self.prepare_step(simd);
        let step = self.step;
        let history = &mut self.history;
        let is_bounded = self.step > plan.frozen_factors.get_last_step();
        for equation in plan.get_equations(step) {
            let noise = &self.noise[equation.variable as usize];
            let Some(nonlinear) = &equation.nonlinear else {
                equation.store_states(
                    simd,
                    step,
                    history,
                    equation.evaluate_linear(simd, step, history, noise),
                );
                continue;
            };
            let mut states =
                equation.evaluate_nonlinear(nonlinear, simd, step, history, noise, &self.factors);
            if is_bounded {
                states = nonlinear.clamp_states(simd, states);
            }
            for &ShockIndex { event, shock } in &nonlinear.pins {
                if self.event_states[event].active != LaneMask::NONE
                    && plan.events[event].shocks[shock].may_pin_at(step)
                {
                    let mut row = [0.0; LANES];
                    states.store_row(&mut row);
                    self.event_states[event].pin_states(&plan.events[event], shock, step, &mut row);
                    states = SimdRow::from_row(simd, &row);
                }
            }
            equation.store_states(simd, step, history, states);
        }
    }

    /// At a report step, schedules every event whose condition is true to start at the next report.
    fn evaluate_triggers(&mut self) {
        let plan = self.simulation.plan;
        let reports = plan.calendar.get_report_points();
        if reports[self.next_report].step != self.step {
            return;
        }
        self.next_report += 1;
        for (index, event) in plan.events.iter().enumerate() {
            let pending = self.event_states[index].pending;
            if let EventStart::When(predicate) = &event.start
                && pending != LaneMask::NONE
            {
                let triggered =
                    LaneMask(predicate.evaluate_mask(&self.history, plan, self.step).0 & pending.0);
                if triggered != LaneMask::NONE {
                    self.event_states[index]
                        .schedule_start(triggered, reports[self.next_report].step);
                    self.schedule_dependent_events(
                        index,
                        triggered,
                        reports[self.next_report].step,
                    );
                }
            }
        }
    }

    /// Schedules the events that follow `parent_event`, which starts at `step` on `paths`.
    fn schedule_dependent_events(&mut self, parent_event: usize, paths: LaneMask, step: Step) {
        let plan = self.simulation.plan;
        for (index, dependent_event) in plan.events.iter().enumerate() {
            if let EventStart::After { event, delay } = dependent_event.start
                && event == parent_event
                && let Some(step) = plan
                    .calendar
                    .find_next_report_step(step.saturating_add(delay))
            {
                self.event_states[index].schedule_start(paths, step);
                self.schedule_dependent_events(index, paths, step);
            }
        }
    }

    /// Updates events, noise and factors for the current step, before its equations are evaluated.
    #[inline(always)]
    fn prepare_step<S: Simd>(&mut self, simd: S) {
        let Simulation { plan, seed, .. } = self.simulation;
        let last_step = plan.calendar.get_last_step();
        let context = StepContext {
            step: self.step,
            last_step,
            seed,
            first_path: self.first_path,
            history: &self.history,
        };
        for (event_state, event) in self.event_states.iter_mut().zip(&plan.events) {
            event_state.update_activity(event, &context);
            event_state.correlate_noise(event, &context, &mut self.noise);
        }
        match plan.frozen_factors.get_factors(self.step) {
            Some(frozen) => self
                .factors
                .iter_mut()
                .zip(frozen)
                .for_each(|(row, &factor)| *row = [factor; LANES]),
            None => {
                for (factor, row) in plan.factors.iter().zip(&mut self.factors) {
                    factor.write_factors(&self.history, &plan.overlay, self.step, row);
                }
                if !self.has_fixed_noise {
                    return;
                }
            }
        }
        if self.has_fixed_noise {
            self.noise.fill(NormalRow([0.0; LANES]));
        }
        let corrections = self
            .corrections
            .chunks(plan.slots.len())
            .nth(self.step as usize - 1)
            .unwrap_or_default();
        for (noise, corrections) in self.noise.iter_mut().zip(corrections) {
            noise.add_row(simd, corrections);
        }
    }
}
