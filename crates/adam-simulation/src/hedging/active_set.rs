//! Column generation: tracks which portfolio weights are active in the linear program.
//!
//! The optimal portfolio of a thousand assets holds few of them, and the solver's work is quadratic
//! in their number. Most weights are therefore fixed at zero, and are activated when their reduced
//! cost is negative. The weights sum to one, so the lowest reduced cost bounds the remaining
//! improvement.

use super::linear_program::ProgramSolution;

/// The minimum limit on weights activated per iteration. A heuristic that trades iterations for
/// program size.
const MIN_BATCH_SIZE: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnStatus {
    Inactive,
    Active,
    /// Activated and later deactivated.
    Dropped,
    /// Activated a second time. It stays active, which guarantees termination.
    Locked,
}

/// The status of each of a program's first variables.
#[derive(Default)]
pub struct ActiveSet(Vec<ColumnStatus>);

impl ActiveSet {
    pub fn with_weight_count(weight_count: usize) -> Self {
        let get_initial_status = |weight| {
            if weight < MIN_BATCH_SIZE {
                ColumnStatus::Active
            } else {
                ColumnStatus::Inactive
            }
        };
        Self((0..weight_count).map(get_initial_status).collect())
    }

    pub fn is_inactive(&self, variable: usize) -> bool {
        matches!(
            self.0.get(variable),
            Some(ColumnStatus::Inactive | ColumnStatus::Dropped)
        )
    }

    pub fn count_inactive(&self) -> usize {
        (0..self.0.len())
            .filter(|&weight| self.is_inactive(weight))
            .count()
    }

    /// Activates the columns with the lowest reduced costs below `-tolerance`, and deactivates
    /// unused ones. Returns whether any column was activated.
    pub(super) fn activate_columns(
        &mut self,
        ProgramSolution {
            variables,
            reduced_costs,
        }: &ProgramSolution,
        tolerance: f64,
    ) -> bool {
        let is_improving =
            |&weight: &usize| self.is_inactive(weight) && reduced_costs[weight] < -tolerance;
        let mut entering: Vec<usize> = (0..self.0.len()).filter(is_improving).collect();
        if entering.is_empty() {
            return false;
        }
        entering.sort_by(|&a, &b| reduced_costs[a].total_cmp(&reduced_costs[b]));
        for (status, amount) in self.0.iter_mut().zip(variables.iter().flatten()) {
            if *status == ColumnStatus::Active && *amount < super::ZERO_TOLERANCE {
                *status = ColumnStatus::Dropped;
            }
        }
        entering.truncate(MIN_BATCH_SIZE.max((self.0.len() - self.count_inactive()) / 2));
        for weight in entering {
            let is_new = self.0[weight] == ColumnStatus::Inactive;
            self.0[weight] = if is_new {
                ColumnStatus::Active
            } else {
                ColumnStatus::Locked
            };
        }
        true
    }

    /// Resets the statuses for a new set of paths, so that any weight can be deactivated once more.
    pub fn reset_statuses(&mut self) {
        for status in &mut self.0 {
            *status = match status {
                ColumnStatus::Inactive | ColumnStatus::Dropped => ColumnStatus::Inactive,
                ColumnStatus::Active | ColumnStatus::Locked => ColumnStatus::Active,
            };
        }
    }
}
