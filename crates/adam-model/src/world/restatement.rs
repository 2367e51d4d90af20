//! Restates a world's initial values as of another date.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Mechanism, VariableId, World};

/// Initial values as of a date, by variable name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InitialState {
    pub date: Date,
    pub levels: BTreeMap<String, InitialLevel>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InitialLevel {
    pub value: f64,
    pub date: Date,
    /// The proxy used in place of the variable's own series.
    pub proxy: Option<String>,
}

/// A value at most this many days old counts as that of the last trading day.
const MAX_FRESH_AGE_DAYS: i32 = 5;

impl World {
    /// Replaces the initial values with those in `start`. A variable that `start` omits is shifted
    /// with its causes, so that no spread or ratio mixes two dates, and keeps the date of its
    /// original value.
    pub fn restate_initial_values(&mut self, start: &InitialState) {
        let mut shifts = vec![0.0; self.variables.len()];
        for id in self.topological_order.clone() {
            let propagated_shift = self.compute_propagated_shift(id, &shifts);
            let as_of = self.as_of;
            let variable = &mut self[id];
            let previous_state = variable.scale.to_state(variable.initial);
            let date = match start.levels.get(&variable.name) {
                Some(level) => {
                    variable.initial = level.value;
                    variable.floor = variable.floor.map(|floor| floor.min(level.value));
                    variable.cap = variable.cap.map(|cap| cap.max(level.value));
                    variable.proxy = level.proxy.clone().or(variable.proxy.take());
                    Some(level.date)
                }
                None if propagated_shift == 0.0 => variable.value_date.or(as_of),
                None => {
                    variable.initial = variable
                        .clamp_value(variable.scale.to_value(previous_state + propagated_shift));
                    variable.value_date.or(as_of)
                }
            };
            variable.value_date =
                date.filter(|&date| (start.date - date).get_days().abs() > MAX_FRESH_AGE_DAYS);
            shifts[id.0] = variable.scale.to_state(variable.initial) - previous_state;
        }
        self.as_of = Some(start.date);
    }

    /// Returns the permanent shift in the state of `id` that results from permanent `shifts` in the
    /// states of its direct causes.
    pub fn compute_propagated_shift(&self, id: VariableId, shifts: &[f64]) -> f64 {
        let get_long_run_weight = |mechanism| match mechanism {
            Mechanism::Anchor(weight) => weight,
            Mechanism::Impact(weight) if self[id].reversion == 0.0 => weight,
            _ => 0.0,
        };
        let direct_links = self
            .get_incoming_links(id)
            .iter()
            .filter(|link| !link.is_feedback);
        direct_links
            .map(|link| get_long_run_weight(link.mechanism) * shifts[link.cause.0])
            .sum()
    }
}
