//! Ring buffers of a block's recent states, each as long as the longest lag that reads it.

use adam_core::{
    simd::{LANES, LaneRow, SimdRow, compute_scaled_exp},
    time::Step,
};
use adam_model::world::{Variable, VariableId, VariableScale};
use fearless_simd::{Level, Simd};

/// Maps a variable's value x to the state in which its equation is linear: x itself, or ln(x / x₀),
/// so that an unchanged price equals its initial value exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StateTransform {
    pub scale: VariableScale,
    pub initial: f64,
}

impl StateTransform {
    pub fn from_variable(variable: &Variable) -> Self {
        Self {
            scale: variable.scale,
            initial: variable.initial,
        }
    }

    /// Converts `value` to a state. On the log scale, a non-positive value maps to negative
    /// infinity.
    pub fn to_state(self, value: f64) -> f64 {
        match self.scale {
            VariableScale::Level => value,
            VariableScale::Log => libm::log(value.max(0.0) / self.initial),
        }
    }

    /// Returns the point on the variable's scale that corresponds to state 0.
    pub fn get_origin(self) -> f64 {
        self.scale.to_state(self.to_value(0.0))
    }

    pub fn to_value(self, state: f64) -> f64 {
        match self.scale {
            VariableScale::Level => state,
            VariableScale::Log => self.initial * libm::exp(state),
        }
    }
}

/// A variable's rows in a [`StateHistory`], used cyclically. The row count is a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RingBuffer {
    first_row: u32,
    mask: u32,
}

impl RingBuffer {
    /// Creates a buffer at `first_row` that retains `lag_steps` steps before the current one.
    pub fn new(first_row: u32, lag_steps: Step) -> Self {
        Self {
            first_row,
            mask: (lag_steps + 1).next_power_of_two() - 1,
        }
    }

    pub fn get_end_row(self) -> u32 {
        self.first_row + self.mask + 1
    }

    #[inline(always)]
    fn get_row_index(self, step: Step, lag_steps: Step) -> usize {
        (self.first_row + (step.wrapping_sub(lag_steps) & self.mask)) as usize
    }
}

/// The storage location of a variable's states, and their transform to values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VariableSlot {
    pub variable: VariableId,
    pub ring: RingBuffer,
    /// Each step's change of state, if an impact reads it.
    pub changes: Option<RingBuffer>,
    pub transform: StateTransform,
}

impl VariableSlot {
    /// Returns the first row after this variable's rows.
    pub fn get_end_row(&self) -> u32 {
        self.changes.unwrap_or(self.ring).get_end_row()
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedRow(LaneRow);

pub struct StateHistory {
    rows: Vec<AlignedRow>,
    pub level: Level,
}

impl StateHistory {
    pub fn new(slots: &[VariableSlot], level: Level) -> Self {
        let row_count = slots.last().map_or(0, |slot| slot.get_end_row());
        Self {
            rows: vec![AlignedRow([0.0; LANES]); row_count as usize],
            level,
        }
    }

    /// Sets step 0 and all earlier steps to the initial values.
    pub fn reset_states(&mut self, slots: &[VariableSlot]) {
        self.rows.fill(AlignedRow([0.0; LANES]));
        for &VariableSlot {
            ring, transform, ..
        } in slots
        {
            self.rows[ring.first_row as usize..ring.get_end_row() as usize]
                .fill(AlignedRow([transform.to_state(transform.initial); LANES]));
        }
    }

    /// Returns the states `lag_steps` steps before `step`.
    #[inline(always)]
    pub fn get_states(&self, ring: RingBuffer, step: Step, lag_steps: Step) -> &LaneRow {
        &self.rows[ring.get_row_index(step, lag_steps)].0
    }

    #[inline(always)]
    pub fn get_states_mut(&mut self, ring: RingBuffer, step: Step) -> &mut LaneRow {
        &mut self.rows[ring.get_row_index(step, 0)].0
    }

    /// Adds `weight · amount` to the row `lag_steps` steps before `step`.
    #[inline(always)]
    pub fn add_scaled_row<S: Simd>(
        &mut self,
        simd: S,
        ring: RingBuffer,
        step: Step,
        lag_steps: Step,
        weight: f64,
        amount: SimdRow<S>,
    ) {
        let row = &mut self.rows[ring.get_row_index(step, lag_steps)].0;
        SimdRow::from_row(simd, row)
            .add_scaled(weight, amount)
            .store_row(row);
    }

    /// Returns the row at `step` and zeroes it for reuse.
    #[inline(always)]
    pub fn take_row<S: Simd>(&mut self, simd: S, ring: RingBuffer, step: Step) -> SimdRow<S> {
        SimdRow::from_row(
            simd,
            &std::mem::replace(self.get_states_mut(ring, step), [0.0; LANES]),
        )
    }

    /// Writes the values at `step`, in the variable's own units.
    pub fn write_values(&self, slot: VariableSlot, step: Step, output: &mut LaneRow) {
        let states = self.get_states(slot.ring, step, 0);
        match slot.transform.scale {
            VariableScale::Level => *output = *states,
            VariableScale::Log => {
                compute_scaled_exp(self.level, slot.transform.initial, states, output)
            }
        }
    }
}
