//! A trigger's condition, tested on every path of a block at once.

use adam_core::{
    simd::{LANES, LaneMask, LaneRow},
    time::Step,
};
use adam_model::expression::{ComparisonOperator, Condition, NumericExpression};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::{
    SimulationPlan,
    history::{StateHistory, VariableSlot},
};

#[derive(Clone, Debug)]
pub enum TriggerPredicate {
    /// Compares a variable with a constant in state space. This avoids an exponential, and a
    /// variable pinned at 80 compares exactly equal to 80.
    Threshold(VariableSlot, ComparisonOperator, f64),
    Compare(NumericExpression, ComparisonOperator, NumericExpression),
    Not(Box<TriggerPredicate>),
    And(Box<TriggerPredicate>, Box<TriggerPredicate>),
    Or(Box<TriggerPredicate>, Box<TriggerPredicate>),
}

impl TriggerPredicate {
    pub fn from_condition(condition: &Condition, slots: &[VariableSlot]) -> Self {
        let compile_operand = |condition| Box::new(Self::from_condition(condition, slots));
        match condition {
            Condition::Compare(
                NumericExpression::Variable(id),
                comparison,
                NumericExpression::Number(value),
            ) => Self::Threshold(
                slots[id.0],
                *comparison,
                slots[id.0].transform.to_state(*value),
            ),
            Condition::Compare(
                number @ NumericExpression::Number(_),
                comparison,
                variable @ NumericExpression::Variable(_),
            ) => Self::from_condition(
                &Condition::Compare(variable.clone(), comparison.swap_operands(), number.clone()),
                slots,
            ),
            Condition::Compare(left, comparison, right) => {
                Self::Compare(left.clone(), *comparison, right.clone())
            }
            Condition::Not(condition) => Self::Not(compile_operand(condition)),
            Condition::And(left, right) => Self::And(compile_operand(left), compile_operand(right)),
            Condition::Or(left, right) => Self::Or(compile_operand(left), compile_operand(right)),
        }
    }

    /// Returns the mask of paths on which the condition is true at `step`.
    pub fn evaluate_mask(
        &self,
        history: &StateHistory,
        plan: &SimulationPlan,
        step: Step,
    ) -> LaneMask {
        let evaluate_operand = |inner: &Self| inner.evaluate_mask(history, plan, step).0;
        let evaluate_side = |quantity| evaluate_quantity(quantity, history, plan, step);
        match self {
            Self::Threshold(slot, comparison, state) => compare_rows(
                history.level,
                history.get_states(slot.ring, step, 0),
                *comparison,
                &[state - plan.overlay.get_offset(slot.variable, step); LANES],
            ),
            Self::Compare(left, comparison, right) => compare_rows(
                history.level,
                &evaluate_side(left),
                *comparison,
                &evaluate_side(right),
            ),
            Self::Not(inner) => LaneMask(!evaluate_operand(inner)),
            Self::And(left, right) => LaneMask(evaluate_operand(left) & evaluate_operand(right)),
            Self::Or(left, right) => LaneMask(evaluate_operand(left) | evaluate_operand(right)),
        }
    }
}

fn compare_rows(
    level: Level,
    left: &LaneRow,
    comparison: ComparisonOperator,
    right: &LaneRow,
) -> LaneMask {
    let mut bits = 0;
    dispatch!(level, simd => for start in (0..LANES).step_by(8) {
        let left = f64x8::from_slice(simd, &left[start..start + 8]);
        let right = f64x8::from_slice(simd, &right[start..start + 8]);
        let is_satisfied = match comparison {
            ComparisonOperator::Less => left.simd_lt(right),
            ComparisonOperator::LessOrEqual => left.simd_le(right),
            ComparisonOperator::Equal => left.simd_eq(right),
            ComparisonOperator::NotEqual => left.simd_ne(right),
            ComparisonOperator::GreaterOrEqual => left.simd_ge(right),
            ComparisonOperator::Greater => left.simd_gt(right),
        };
        bits |= is_satisfied.to_bitmask() << start;
    });
    LaneMask(bits as u32)
}

fn evaluate_quantity(
    quantity: &NumericExpression,
    history: &StateHistory,
    plan: &SimulationPlan,
    step: Step,
) -> LaneRow {
    let mut row = [0.0; LANES];
    match quantity {
        NumericExpression::Number(number) => row.fill(*number),
        NumericExpression::Variable(id) => {
            history.write_values(plan.slots[id.0], step, &mut row);
            plan.overlay.shift_values(*id, step, &mut row);
        }
        NumericExpression::Binary(left, operator, right) => {
            row = evaluate_quantity(left, history, plan, step);
            for (left, right) in row
                .iter_mut()
                .zip(evaluate_quantity(right, history, plan, step))
            {
                *left = operator.apply_to_operands(*left, right);
            }
        }
    }
    row
}
