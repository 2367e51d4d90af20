//! The nonlinear part of a world: state-dependent factors on an equation's noise or links.

use adam_core::{simd::LaneRow, time::Step};
use adam_model::world::{VariableId, VolatilityDriver};

use super::{
    history::{RingBuffer, StateHistory, VariableSlot},
    overlay::Overlay,
};

#[derive(Clone, Debug, PartialEq)]
pub enum StateFactor {
    /// A function of the previous value of the variable in this slot.
    Volatility(VariableSlot, VolatilityDriver),
    /// 1 while every gate is open, and otherwise 0.
    Gates(Vec<LinkGate>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkGate {
    pub variable: VariableId,
    pub ring: RingBuffer,
    pub lag_steps: Step,
    pub threshold: f64,
    pub is_open_above: bool,
}

impl StateFactor {
    /// Writes the factor for `step`, before that step's equations have run.
    #[inline(always)]
    pub fn write_factors(
        &self,
        history: &StateHistory,
        overlay: &Overlay,
        step: Step,
        factors: &mut LaneRow,
    ) {
        match self {
            Self::Volatility(slot, driver) => {
                history.write_values(*slot, step - 1, factors);
                overlay.shift_values(slot.variable, step - 1, factors);
                for factor in factors {
                    *factor = driver.compute_multiplier(*factor);
                }
            }
            Self::Gates(gates) => {
                factors.fill(1.0);
                for gate in gates {
                    let threshold = gate.threshold
                        - overlay.get_offset(gate.variable, step.saturating_sub(gate.lag_steps));
                    for (factor, &cause) in
                        factors
                            .iter_mut()
                            .zip(history.get_states(gate.ring, step, gate.lag_steps))
                    {
                        *factor = if (cause > threshold) == gate.is_open_above {
                            *factor
                        } else {
                            0.0
                        };
                    }
                }
            }
        }
    }
}

/// Factors that are equal on all paths, which makes the world linear up to their last step. Floors
/// and caps then apply only to reported values.
#[derive(Clone, Debug, Default)]
pub struct FrozenFactors {
    /// For each step from 1 on, each factor's value.
    pub steps: Vec<Vec<f64>>,
}

impl FrozenFactors {
    pub fn get_last_step(&self) -> Step {
        self.steps.len() as Step
    }

    pub fn get_factors(&self, step: Step) -> Option<&[f64]> {
        self.steps
            .get(step.checked_sub(1)? as usize)
            .map(Vec::as_slice)
    }
}
