//! An event's correlations, as a Gaussian copula.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
    linear_algebra::{Cholesky, SummationOrder, compute_dot_product},
};
use nalgebra::DMatrix;

use super::{Shock, ShockFunction, reader::ScenarioReader, yaml::YamlNode};
use crate::world::VariableId;

/// Turns independent normal scores into correlated ones.
///
/// The scores are those of the event's shocks, in order, followed by one for each variable that is
/// named in a correlation but not shocked: the sum of its noise over the event.
#[derive(Clone, Debug, Default)]
pub struct GaussianCopula {
    pub unshocked: Vec<VariableId>,
    /// The indices of the correlated scores.
    score_indices: Vec<usize>,
    /// The factorization of their correlation matrix.
    factor: Cholesky,
}

impl GaussianCopula {
    pub fn is_independent(&self) -> bool {
        self.score_indices.is_empty()
    }

    pub fn correlate_scores(&self, scores: &mut [f64]) {
        // Each row reads only its own and earlier scores, so iterate in reverse to update in place.
        for (&score_index, row) in self.score_indices.iter().zip(self.factor.get_rows()).rev() {
            scores[score_index] = row
                .iter()
                .zip(&self.score_indices)
                .map(|(weight, &other)| weight * scores[other])
                .sum();
        }
    }
}

struct CorrelationEntry<'a> {
    variables: [VariableId; 2],
    rho: f64,
    node: &'a YamlNode,
}

impl ScenarioReader<'_> {
    /// Reads an event's correlations. `is_complete` is false if an error caused a shock to be
    /// omitted from `shocks`.
    pub(super) fn read_copula(
        &mut self,
        entries: &[YamlNode],
        shocks: &[Shock],
        is_complete: bool,
    ) -> Option<GaussianCopula> {
        let initial_error_count = self.diagnostics.errors.len();
        let mut pairs = Vec::new();
        for node in entries
            .iter()
            .filter_map(|entry| entry.get("correlationMatrix"))
        {
            self.read_correlations(node, is_complete.then_some(shocks), &mut pairs);
        }
        let Some(first) = pairs.first() else {
            return Some(GaussianCopula::default());
        };
        let mut correlated_ids: Vec<VariableId> =
            pairs.iter().flat_map(|pair| pair.variables).collect();
        correlated_ids.sort();
        correlated_ids.dedup();
        self.record_result(
            first.node,
            limits::CORRELATED_VARIABLES.check_amount(correlated_ids.len() as u64),
        )?;
        let matrix = self.build_correlation_matrix(&correlated_ids, &pairs)?;
        let labels: Vec<&str> = correlated_ids
            .iter()
            .map(|&id| self.world[id].name.as_str())
            .collect();
        let factor = self.record_result(
            first.node,
            factorize_with_shrinkage(&matrix)
                .ok_or_else(|| build_indefinite_error(&matrix, &labels)),
        )?;

        let mut copula = GaussianCopula {
            factor,
            ..GaussianCopula::default()
        };
        for id in correlated_ids {
            let shock = shocks.iter().position(|shock| shock.variable == id);
            let varies = match shock.map(|index| &shocks[index].function) {
                Some(ShockFunction::Parametric(_, size)) => !size.is_fixed(),
                Some(ShockFunction::Override(_)) => false,
                None => self.world[id].volatility > 0.0,
            };
            if !varies {
                let message = format!(
                    "{} does not vary in this event, so its correlations have no effect",
                    quote_text(&self.world[id].name)
                );
                self.diagnostics.add_warning(
                    self.locate_node(first.node)
                        .build_diagnostic(message)
                        .with_hint("Give its shock a distribution, or the variable a positive wsm:volatility."),
                );
            }
            copula.score_indices.push(shock.unwrap_or_else(|| {
                copula.unshocked.push(id);
                shocks.len() + copula.unshocked.len() - 1
            }));
        }
        (self.diagnostics.errors.len() == initial_error_count).then_some(copula)
    }

    /// Reads any accepted layout of `correlationMatrix` as a list of pairs.
    fn read_correlations<'n>(
        &mut self,
        node: &'n YamlNode,
        shocks: Option<&[Shock]>,
        pairs: &mut Vec<CorrelationEntry<'n>>,
    ) -> Option<()> {
        let rows: Vec<&YamlNode> = node
            .get("matrix")
            .unwrap_or(node)
            .get_items()
            .iter()
            .filter(|row| !row.get_items().is_empty())
            .collect();
        let is_name = |cell: &YamlNode| cell.as_str().is_some();
        let (names, rows): (Vec<&YamlNode>, _) =
            match (node.get("variables"), rows.first()?.get_items()) {
                (Some(names), _) => (names.get_items().iter().collect(), &rows[..]),
                (None, header) if header.iter().all(is_name) => {
                    (header.iter().collect(), &rows[1..])
                }
                (None, [_, second, ..]) if is_name(second) => {
                    pairs.extend(
                        rows.into_iter()
                            .filter_map(|row| self.read_correlation_row(row)),
                    );
                    return Some(());
                }
                (None, [first, ..]) if is_name(first) => (
                    rows.iter().map(|row| &row.get_items()[0]).collect(),
                    &rows[..],
                ),
                (None, _) => (Vec::new(), &rows[..]),
            };
        let ids: Vec<Option<VariableId>> = match names[..] {
            [] => shocks?.iter().map(|shock| Some(shock.variable)).collect(),
            _ => names
                .iter()
                .map(|name| self.resolve_variable(name))
                .collect(),
        };
        let numbers: Vec<Vec<f64>> = rows
            .iter()
            .map(|row| {
                row.get_items()
                    .iter()
                    .filter_map(YamlNode::as_f64)
                    .collect()
            })
            .collect();
        if numbers.len() != ids.len() || numbers.iter().any(|row| row.len() != ids.len()) {
            let diagnostic = Diagnostic::new(format!(
                "this is not a square matrix over {} variables",
                ids.len()
            ));
            return self.record_error(
                node,
                diagnostic.with_hint(
                    "Write rows of [variableA, variableB, rho], or `variables` and `matrix`.",
                ),
            );
        }
        for ((row, numbers), &a) in rows.iter().zip(numbers).zip(&ids) {
            pairs.extend(numbers.into_iter().zip(&ids).filter_map(|(rho, &b)| {
                Some(CorrelationEntry {
                    variables: [a?, b?],
                    rho,
                    node: row,
                })
            }));
        }
        Some(())
    }

    fn read_correlation_row<'n>(&mut self, row: &'n YamlNode) -> Option<CorrelationEntry<'n>> {
        match row.get_items() {
            [a, b, rho]
                if a.as_str().is_some() && b.as_str().is_some() && rho.as_f64().is_some() =>
            {
                let a = self.resolve_variable(a);
                let b = self.resolve_variable(b);
                Some(CorrelationEntry {
                    variables: [a?, b?],
                    rho: rho.as_f64()?,
                    node: row,
                })
            }
            _ => self.record_error(
                row,
                Diagnostic::new("this is not a correlation")
                    .with_hint("Write [variableA, variableB, rho]."),
            ),
        }
    }

    fn resolve_variable(&mut self, name: &YamlNode) -> Option<VariableId> {
        self.record_result(name, self.world.resolve_variable(name.as_str()?))
    }

    /// Builds the correlation matrix over `correlated_ids`. Unlisted pairs have zero correlation.
    fn build_correlation_matrix(
        &mut self,
        correlated_ids: &[VariableId],
        pairs: &[CorrelationEntry],
    ) -> Option<DMatrix<f64>> {
        let mut entries = DMatrix::from_fn(correlated_ids.len(), correlated_ids.len(), |i, j| {
            (i == j).then_some(1.0)
        });
        let mut is_valid = true;
        for &CorrelationEntry {
            variables,
            rho,
            node,
        } in pairs
        {
            let [i, j] = variables.map(|id| correlated_ids.partition_point(|&other| other < id));
            let [a, b] = variables.map(|id| &self.world[id].name);
            let diagnostic = match entries[(i, j)] {
                _ if rho.abs() > 1.0 => {
                    Diagnostic::new(format!("the correlation of {a} and {b} is {rho}"))
                        .with_hint("It must be from -1 to 1.")
                }
                Some(other) if other != rho => Diagnostic::new(format!(
                    "the correlation of {a} and {b} is both {other} and {rho}"
                ))
                .with_hint("A matrix is symmetric, with ones on its diagonal."),
                _ => {
                    entries[(i, j)] = Some(rho);
                    entries[(j, i)] = Some(rho);
                    continue;
                }
            };
            self.diagnostics
                .add_error(diagnostic.with_location(&self.locate_node(node)));
            is_valid = false;
        }
        is_valid.then(|| entries.map(|rho| rho.unwrap_or(0.0)))
    }
}

/// Returns the Cholesky factor. Rounding a valid matrix to four decimals, as the error hint does,
/// can make it indefinite, so on failure the off-diagonal entries are shrunk by the maximum
/// rounding error.
fn factorize_with_shrinkage(matrix: &DMatrix<f64>) -> Option<Cholesky> {
    /// Half a unit in the fourth decimal.
    const ENTRY_ROUNDING_ERROR: f64 = 5e-5;
    let max_rounding_error = ENTRY_ROUNDING_ERROR * (matrix.nrows() - 1) as f64;
    factorize_correlations(matrix)
        .or_else(|| factorize_correlations(&(matrix / (1.0 + max_rounding_error))))
}

/// Factorizes a correlation matrix, taking the diagonal as ones. Returns `None` unless it is
/// positive semidefinite.
fn factorize_correlations(matrix: &DMatrix<f64>) -> Option<Cholesky> {
    /// A round value above f64 rounding error.
    const PIVOT_TOLERANCE: f64 = 1e-12;
    let get_entry = |i, j| if i == j { 1.0 } else { matrix[(i, j)] };
    let factor = Cholesky::new(
        matrix.nrows(),
        get_entry,
        PIVOT_TOLERANCE,
        SummationOrder::Sequential,
    );
    let rows = factor.get_rows();
    // A dependent row's column of the factor is zero, so earlier columns must explain its entries.
    let is_explained = |j: usize| {
        let compute_residual =
            |i: usize| get_entry(i, j) - compute_dot_product(&rows[i], &rows[j][..j]);
        compute_residual(j) >= -PIVOT_TOLERANCE
            && (j + 1..rows.len()).all(|i| compute_residual(i).powi(2) <= PIVOT_TOLERANCE)
    };
    let is_semidefinite = factor.iter_dependent_rows().all(is_explained);
    is_semidefinite.then_some(factor)
}

fn build_indefinite_error(matrix: &DMatrix<f64>, names: &[&str]) -> Diagnostic {
    let nearest = find_nearest_correlation(matrix);
    let rows: Vec<String> = (0..names.len())
        .flat_map(|i| (i + 1..names.len()).map(move |j| (i, j)))
        .map(|(i, j)| format!("[{}, {}, {:.4}]", names[i], names[j], nearest[(i, j)]))
        .collect();
    let eigenvalue = matrix.symmetric_eigenvalues().min();
    let eigenvalue = if eigenvalue > -0.001 {
        format!("{eigenvalue:.1e}")
    } else {
        format!("{eigenvalue:.3}")
    };
    Diagnostic::new(format!(
        "the correlation matrix is not positive semidefinite: it has the \
         eigenvalue {eigenvalue}"
    ))
    .with_hint(format!(
        "The nearest valid correlations are {}.",
        rows.join(", ")
    ))
}

/// Finds the nearest correlation matrix by Higham's (2002) alternating projections, with Dykstra's
/// correction.
fn find_nearest_correlation(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    /// Bounds the work spent on an error hint; a heuristic.
    const MAX_ITERATIONS: usize = 100;
    /// Well below the four decimals that the hint prints.
    const CONVERGENCE_TOLERANCE: f64 = 1e-7;
    let mut nearest = matrix.clone();
    let mut correction = DMatrix::zeros(matrix.nrows(), matrix.ncols());
    for _ in 0..MAX_ITERATIONS {
        let corrected = &nearest - &correction;
        let mut eigen = corrected.clone().symmetric_eigen();
        eigen.eigenvalues.apply(|value| *value = value.max(0.0));
        let projected = eigen.recompose();
        correction = &projected - corrected;
        nearest = projected.clone();
        nearest.fill_diagonal(1.0);
        if (&nearest - projected).amax() < CONVERGENCE_TOLERANCE {
            break;
        }
    }
    nearest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_eigenvalue_and_nearest_valid_matrix() {
        let matrix = DMatrix::from_row_slice(3, 3, &[1., 1., 0., 1., 1., 1., 0., 1., 1.]);
        assert!(factorize_with_shrinkage(&matrix).is_none());
        assert_eq!(
            build_indefinite_error(&matrix, &["A", "B", "C"]).to_string(),
            "the correlation matrix is not positive semidefinite: it has the eigenvalue -0.414. \
             The nearest valid correlations are [A, B, 0.7607], [A, C, 0.1573], [B, C, 0.7607]."
        );
    }

    #[test]
    fn accepts_suggested_matrix() {
        assert!(
            factorize_with_shrinkage(&DMatrix::from_row_slice(
                3,
                3,
                &[1., 0.7607, 0.1573, 0.7607, 1., 0.7607, 0.1573, 0.7607, 1.]
            ))
            .is_some()
        );
    }

    #[test]
    fn accepts_perfect_correlation() {
        let matrix = DMatrix::from_row_slice(3, 3, &[1., -1., 0.6, -1., 1., -0.6, 0.6, -0.6, 1.]);
        assert_eq!(
            factorize_correlations(&matrix).unwrap().get_rows(),
            [vec![1.0], vec![-1.0, 0.0], vec![0.6, 0.0, 0.8]]
        );
    }
}
