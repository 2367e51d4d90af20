//! A linear program with labelled constraints, so that conflicting ones can be reported.

use std::{collections::BTreeSet, ops::Range, sync::mpsc, thread};

use adam_core::{diagnostic::Diagnostic, progress::Progress};
use clarabel::{
    algebra::CscMatrix,
    solver::{
        DefaultInfo, DefaultSettings, DefaultSolution, DefaultSolver, IPSolver, NonnegativeConeT,
        SolverStatus, ZeroConeT,
    },
};

use crate::wsm::SimulationError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConstraintKind {
    /// A constraint that defines the variables, and that no user limit controls.
    Structural,
    Cash,
    Short,
    Cost,
    Turnover,
    Position,
    Return,
}

impl ConstraintKind {
    fn get_option_name(self) -> &'static str {
        match self {
            Self::Structural => "",
            Self::Cash => "not borrowing",
            Self::Short => "--max-short",
            Self::Cost => "--max-cost",
            Self::Turnover => "--max-turnover",
            Self::Position => "--max-position",
            Self::Return => "--min-return",
        }
    }
}

#[derive(Clone, Debug)]
struct ConstraintRow {
    kind: ConstraintKind,
    /// A sparse vector of coefficients, by variable index.
    terms: Vec<(usize, f64)>,
    right_hand_side: f64,
}

/// Minimises Σ cost·variable.
#[derive(Clone, Debug, Default)]
pub struct LinearProgram {
    pub costs: Vec<f64>,
    equalities: Vec<ConstraintRow>,
    inequalities: Vec<ConstraintRow>,
}

pub(super) struct ProgramSolution {
    /// `None` if the program is infeasible.
    pub variables: Option<Vec<f64>>,
    /// The reduced cost of each inactive variable. If the program is infeasible, only a variable
    /// with a negative value can make it feasible.
    pub reduced_costs: Vec<f64>,
}

impl LinearProgram {
    /// Adds `count` unbounded variables with zero cost, and returns their indices.
    pub fn add_variables(&mut self, count: usize) -> Range<usize> {
        self.costs.resize(self.costs.len() + count, 0.0);
        self.costs.len() - count..self.costs.len()
    }

    pub fn add_equality(&mut self, terms: impl IntoIterator<Item = (usize, f64)>, value: f64) {
        self.equalities.push(ConstraintRow {
            kind: ConstraintKind::Structural,
            terms: terms.into_iter().collect(),
            right_hand_side: value,
        });
    }

    pub fn add_inequality(
        &mut self,
        kind: ConstraintKind,
        terms: impl IntoIterator<Item = (usize, f64)>,
        upper_bound: f64,
    ) {
        self.inequalities.push(ConstraintRow {
            kind,
            terms: terms.into_iter().collect(),
            right_hand_side: upper_bound,
        });
    }

    /// Solves the program with the variables for which `is_inactive` is true fixed at zero.
    pub(super) fn solve_restricted(
        &self,
        is_inactive: impl Fn(usize) -> bool,
        progress: &dyn Progress,
    ) -> Result<ProgramSolution, SimulationError> {
        let is_needed = |row: &&ConstraintRow| {
            row.right_hand_side < 0.0 || row.terms.iter().any(|term| !is_inactive(term.0))
        };
        let inequalities = self.inequalities.iter().filter(is_needed);
        let rows: Vec<&ConstraintRow> = self.equalities.iter().chain(inequalities).collect();
        let active_columns: Vec<usize> = (0..self.costs.len())
            .filter(|&column| !is_inactive(column))
            .collect();
        let costs: Vec<f64> = active_columns
            .iter()
            .map(|&column| self.costs[column])
            .collect();
        let right_hand_sides: Vec<f64> = rows.iter().map(|row| row.right_hand_side).collect();
        let matrix = build_constraint_matrix(&rows, self.costs.len(), &is_inactive);
        let solution = run_solver(
            &costs,
            &matrix,
            &right_hand_sides,
            self.equalities.len(),
            progress,
        )?;

        let is_feasible =
            [SolverStatus::Solved, SolverStatus::AlmostSolved].contains(&solution.status);
        let mut variables = vec![0.0; self.costs.len()];
        for (&column, value) in active_columns.iter().zip(solution.x) {
            variables[column] = value;
        }
        let mut reduced_costs = if is_feasible {
            self.costs.clone()
        } else {
            vec![0.0; self.costs.len()]
        };
        for (ConstraintRow { terms, .. }, dual) in rows.iter().zip(solution.z) {
            terms
                .iter()
                .for_each(|&(column, value)| reduced_costs[column] += dual * value);
        }
        Ok(ProgramSolution {
            variables: is_feasible.then_some(variables),
            reduced_costs,
        })
    }

    /// Returns an error if the program is infeasible, naming a minimal set of conflicting limits.
    pub(super) fn check_feasibility(&self, progress: &dyn Progress) -> Result<(), SimulationError> {
        let is_infeasible = |kinds: &[ConstraintKind]| {
            let inequalities = self
                .inequalities
                .iter()
                .filter(|row| row.kind == ConstraintKind::Structural || kinds.contains(&row.kind));
            Ok::<_, SimulationError>(
                Self {
                    costs: vec![0.0; self.costs.len()],
                    equalities: self.equalities.clone(),
                    inequalities: inequalities.cloned().collect(),
                }
                .solve_restricted(|_| false, progress)?
                .variables
                .is_none(),
            )
        };
        let all_kinds: BTreeSet<ConstraintKind> = self
            .inequalities
            .iter()
            .map(|inequality| inequality.kind)
            .filter(|&kind| kind != ConstraintKind::Structural)
            .collect();
        let mut conflicting_kinds = Vec::from_iter(all_kinds.clone());
        if all_kinds.is_empty() || !is_infeasible(&conflicting_kinds)? {
            return Ok(());
        }
        for kind in all_kinds {
            let others: Vec<ConstraintKind> = conflicting_kinds
                .iter()
                .copied()
                .filter(|&other| other != kind)
                .collect();
            if is_infeasible(&others)? {
                conflicting_kinds = others;
            }
        }
        let names: Vec<&str> = conflicting_kinds
            .iter()
            .map(|kind| kind.get_option_name())
            .collect();
        Err(SimulationError::Rejected(match names[..] {
            [name] => Diagnostic::new(format!("no allocation of these holdings satisfies {name}"))
                .with_hint("Relax that constraint."),
            _ => Diagnostic::new(format!(
                "these limits cannot all be met: {}",
                names.join(" and ")
            ))
            .with_hint("Relax one of the constraints."),
        }))
    }
}

/// Builds the sparse matrix of the active columns.
fn build_constraint_matrix(
    rows: &[&ConstraintRow],
    column_count: usize,
    is_inactive: impl Fn(usize) -> bool,
) -> CscMatrix {
    let mut columns = vec![Vec::new(); column_count];
    for (row, ConstraintRow { terms, .. }) in rows.iter().enumerate() {
        for &(column, value) in terms
            .iter()
            .filter(|term| term.1 != 0.0 && !is_inactive(term.0))
        {
            columns[column].push((row, value));
        }
    }
    let mut column_starts = vec![0];
    let mut entries = Vec::new();
    for column in (0..column_count).filter(|&column| !is_inactive(column)) {
        entries.append(&mut columns[column]);
        column_starts.push(entries.len());
    }
    let (row_indices, values) = entries.into_iter().unzip();
    CscMatrix::new(
        rows.len(),
        column_starts.len() - 1,
        column_starts,
        row_indices,
        values,
    )
}

/// Returns an optimal solution or a certificate of infeasibility. The first `equality_count` rows
/// are equalities.
fn run_solver(
    costs: &[f64],
    matrix: &CscMatrix,
    right_hand_sides: &[f64],
    equality_count: usize,
    progress: &dyn Progress,
) -> Result<DefaultSolution<f64>, SimulationError> {
    let cones = [
        ZeroConeT(equality_count),
        NonnegativeConeT(right_hand_sides.len() - equality_count),
    ];
    let build_error = |reason: String| {
        Diagnostic::new(format!("the linear program solver failed: {reason}"))
            .with_hint("Check the magnitudes of the returns and the limits.")
    };
    let settings = DefaultSettings {
        verbose: false,
        ..DefaultSettings::default()
    };
    let mut solver = DefaultSolver::new(
        &CscMatrix::zeros((costs.len(), costs.len())),
        costs,
        matrix,
        right_hand_sides,
        &cones,
        settings,
    )
    .map_err(|error| build_error(error.to_string()))?;
    // The solver's callback must be `'static`, so it sends each iteration over a channel and
    // terminates the solver when the receiver is dropped.
    let (sender, iterations) = mpsc::channel();
    solver.set_termination_callback(move |_: &DefaultInfo<f64>| sender.send(()).is_err());
    thread::scope(|scope| {
        let monitor = scope.spawn(move || {
            iterations
                .iter()
                .try_for_each(|()| progress.report_progress(0.0))
        });
        solver.solve();
        solver.unset_termination_callback();
        monitor.join().unwrap_or(Ok(()))
    })?;
    match solver.solution.status {
        SolverStatus::Solved
        | SolverStatus::AlmostSolved
        | SolverStatus::PrimalInfeasible
        | SolverStatus::AlmostPrimalInfeasible => Ok(solver.solution),
        other => Err(build_error(other.to_string()).into()),
    }
}
