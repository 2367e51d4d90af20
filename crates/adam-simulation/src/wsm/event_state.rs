//! The state of one event on each path of a block: pending, scheduled, active or finished.

use adam_core::{
    simd::{LANES, LaneMask, LaneRow},
    time::Step,
};
use rand_distr::{Distribution, StandardNormal};

use super::{
    event::{EventStart, PlannedEvent, ShockTrajectory, compute_target_state},
    history::StateHistory,
    noise::NormalRow,
};

const NEVER: Step = Step::MAX;

pub struct EventState {
    /// The step at which the event begins on each path, once that is known.
    start_steps: [Step; LANES],
    /// The paths on which the event is not scheduled yet.
    pub pending: LaneMask,
    /// The paths on which the event pins its variables at the current step.
    pub active: LaneMask,
    /// The paths on which a sampled shock size was infeasible and was clamped.
    pub clamped: LaneMask,
    /// The next step at which the event begins or ends on some path.
    next_transition_step: Step,
    /// One for each shock.
    endpoints: Vec<ShockEndpoints>,
    /// For each correlated variable without a shock, the required sum of its remaining noise.
    remaining_noise: Vec<LaneRow>,
    normal_scores: Vec<f64>,
}

/// The block state that an event reads when it starts.
pub struct StepContext<'a> {
    pub step: Step,
    pub last_step: Step,
    pub seed: u64,
    pub first_path: u64,
    pub history: &'a StateHistory,
}

#[derive(Clone, Default)]
struct ShockEndpoints {
    /// The states before the event.
    start_states: LaneRow,
    target_states: LaneRow,
}

impl EventState {
    pub fn new(event: &PlannedEvent) -> Self {
        let mut state = Self {
            start_steps: [NEVER; LANES],
            pending: LaneMask::ALL,
            active: LaneMask::NONE,
            clamped: LaneMask::NONE,
            next_transition_step: NEVER,
            endpoints: vec![ShockEndpoints::default(); event.shocks.len()],
            remaining_noise: vec![[0.0; LANES]; event.copula.unshocked.len()],
            normal_scores: vec![0.0; event.shocks.len() + event.copula.unshocked.len()],
        };
        if let EventStart::At(step) = event.start {
            state.schedule_start(LaneMask::ALL, step);
        }
        state
    }

    /// Schedules the event to start at `step` on those of `paths` where it is pending.
    pub fn schedule_start(&mut self, paths: LaneMask, step: Step) {
        for lane in LaneMask(paths.0 & self.pending.0).iter_lanes() {
            self.start_steps[lane] = step;
            self.next_transition_step = self.next_transition_step.min(step);
        }
        self.pending.0 &= !paths.0;
    }

    /// Returns the step at which the event starts on path `lane`, if it is scheduled.
    pub fn get_start_step(&self, lane: usize) -> Option<Step> {
        Some(self.start_steps[lane]).filter(|&step| step != NEVER)
    }

    /// Returns the target state of each shock on path `lane`.
    pub fn iter_targets(&self, lane: usize) -> impl Iterator<Item = f64> {
        self.endpoints
            .iter()
            .map(move |endpoints| endpoints.target_states[lane])
    }

    /// Starts and ends the event on the paths where a transition is due.
    #[inline(always)]
    pub fn update_activity(&mut self, event: &PlannedEvent, context: &StepContext) {
        if context.step >= self.next_transition_step {
            self.apply_transitions(event, context);
        }
    }

    #[inline(never)]
    fn apply_transitions(&mut self, event: &PlannedEvent, context: &StepContext) {
        let compute_end_step = |start: Step| start.saturating_add(event.duration_steps);
        self.active = LaneMask::from_fn(|lane| {
            (self.start_steps[lane]..compute_end_step(self.start_steps[lane]))
                .contains(&context.step)
        });
        let transition_steps = self
            .start_steps
            .iter()
            .flat_map(|&start| [start, compute_end_step(start)]);
        self.next_transition_step = transition_steps
            .filter(|&step| step > context.step)
            .min()
            .unwrap_or(NEVER);
        for lane in LaneMask::from_fn(|lane| self.start_steps[lane] == context.step).iter_lanes() {
            self.start_event(event, lane, context);
        }
    }

    fn start_event(&mut self, event: &PlannedEvent, lane: usize, context: &StepContext) {
        let mut generator = event
            .stream_id
            .create_generator(context.seed, context.first_path + lane as u64);
        self.normal_scores
            .fill_with(|| StandardNormal.sample(&mut generator));
        event.copula.correlate_scores(&mut self.normal_scores);
        for (
            (
                shock,
                ShockEndpoints {
                    start_states,
                    target_states,
                },
            ),
            &score,
        ) in event
            .shocks
            .iter()
            .zip(&mut self.endpoints)
            .zip(&self.normal_scores)
        {
            start_states[lane] = context.history.get_states(shock.slot.ring, context.step, 1)[lane];
            if let ShockTrajectory::Sampled { shift, size, .. } = &shock.trajectory {
                let target = compute_target_state(
                    *shift,
                    size.compute_quantile(score),
                    start_states[lane],
                    shock.slot.transform,
                );
                target_states[lane] = target.state;
                self.clamped.0 |= u32::from(target.is_clamped) << lane;
            }
        }
        let remaining_steps =
            self.count_remaining_steps(event, lane, context.step, context.last_step);
        for (remaining_noise, &score) in self
            .remaining_noise
            .iter_mut()
            .zip(&self.normal_scores[event.shocks.len()..])
        {
            remaining_noise[lane] = f64::from(score as f32) * remaining_steps.sqrt();
        }
    }

    fn count_remaining_steps(
        &self,
        event: &PlannedEvent,
        lane: usize,
        step: Step,
        last_step: Step,
    ) -> f64 {
        (self.start_steps[lane]
            .saturating_add(event.duration_steps)
            .min(last_step + 1)
            - step)
            .into()
    }

    /// Conditions the noise of each correlated variable so that its sum over the event matches its
    /// normal score. This is a Brownian bridge, so each step's noise keeps its marginal variance.
    pub fn correlate_noise(
        &mut self,
        event: &PlannedEvent,
        context: &StepContext,
        noise: &mut [NormalRow],
    ) {
        for (index, variable) in event.copula.unshocked.iter().enumerate() {
            for lane in self.active.iter_lanes() {
                let remaining_steps =
                    self.count_remaining_steps(event, lane, context.step, context.last_step);
                let remaining_noise = &mut self.remaining_noise[index][lane];
                let step_noise = &mut noise[variable.0].0[lane];
                *step_noise = (*remaining_noise / remaining_steps
                    + (1.0 - 1.0 / remaining_steps).sqrt() * f64::from(*step_noise))
                    as f32;
                *remaining_noise -= f64::from(*step_noise);
            }
        }
    }

    /// Overwrites `states` on the paths where the event is active.
    #[inline(never)]
    pub fn pin_states(&self, event: &PlannedEvent, shock: usize, step: Step, states: &mut LaneRow) {
        let ShockEndpoints {
            start_states,
            target_states,
        } = &self.endpoints[shock];
        for lane in self.active.iter_lanes() {
            match event.shocks[shock].compute_state(
                self.start_steps[lane],
                step,
                start_states[lane],
                target_states[lane],
            ) {
                Some(state) => states[lane] = state,
                // A step that has no value in the series has none on any path.
                None => return,
            }
        }
    }
}
