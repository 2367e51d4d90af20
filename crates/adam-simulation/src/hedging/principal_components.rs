//! Principal components of exposure terms.
//!
//! A bond portfolio has hundreds of terms but only a few yields. The solver's work is quadratic in
//! the columns of a path's row, so it receives principal components instead of terms.

use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

/// A component is dropped if it is smaller than this fraction of the median term.
const MIN_RELATIVE_SIZE: f64 = 1e-4;

/// Fixed, so that sums do not depend on the thread count. The size is a heuristic.
const PATHS_PER_CHUNK: usize = 2048;

pub struct PrincipalComponents {
    /// The exposure to each component (row) of one unit of each term (column).
    pub loadings: DMatrix<f64>,
    /// Each component's gain, in path-major order.
    pub gains: Vec<f64>,
}

/// Computes the principal components of `gains`, which has each term's gain in path-major order.
/// `sizes` is each term's largest exposure per unit traded.
pub fn compute_principal_components(gains: &[f64], sizes: &[f64]) -> PrincipalComponents {
    let term_count = sizes.len();
    let iter_chunks = || {
        gains
            .par_chunks(PATHS_PER_CHUNK * term_count)
            .map(|paths| DMatrixView::from_slice(paths, term_count, paths.len() / term_count))
    };
    let products: Vec<DMatrix<f64>> = iter_chunks()
        .map(|paths| paths * paths.transpose())
        .collect();
    let sum: DMatrix<f64> = products.into_iter().sum();
    let scaled = DMatrix::from_fn(term_count, term_count, |a, b| {
        sum[(a, b)] * sizes[a] * sizes[b]
    });

    let mut second_moments: Vec<f64> = scaled.diagonal().iter().copied().collect();
    let median_moment = *second_moments
        .select_nth_unstable_by(term_count / 2, f64::total_cmp)
        .1;
    let eigen = scaled.symmetric_eigen();
    let min_eigenvalue =
        (MIN_RELATIVE_SIZE.powi(2) * median_moment).max(f64::EPSILON * eigen.eigenvalues.max());
    let retained: Vec<usize> = (0..term_count)
        .filter(|&index| eigen.eigenvalues[index] >= min_eigenvalue)
        .collect();
    let build_weighted_matrix = |apply_size: fn(f64, f64) -> f64| {
        DMatrix::from_fn(retained.len(), term_count, |factor, term| {
            apply_size(eigen.eigenvectors[(term, retained[factor])], sizes[term])
        })
    };
    let projection = build_weighted_matrix(|direction, size| direction * size);
    PrincipalComponents {
        loadings: build_weighted_matrix(|direction, size| direction / size),
        gains: iter_chunks()
            .flat_map_iter(|paths| Vec::from((&projection * paths).data))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use adam_core::linear_algebra::compute_dot_product;

    use super::*;

    #[test]
    fn reduces_rank_two_terms_to_two_components() {
        let paths = [[0.1, -0.2], [0.3, 0.05], [-0.4, 0.01]]
            .map(|[a, b]| [a, b, 1e-3 * (a + b), a - 2.0 * b]);
        let PrincipalComponents { loadings, gains } =
            compute_principal_components(paths.as_flattened(), &[1.0, 1.0, 500.0, 2.0]);
        assert_eq!(loadings.nrows(), 2);
        let exposures = [1.0, -2.0, 300.0, 0.5];
        let amounts = loadings * nalgebra::DVector::from_row_slice(&exposures);

        for (terms, factors) in paths.iter().zip(gains.chunks(2)) {
            assert!(
                (compute_dot_product(terms, &exposures)
                    - compute_dot_product(factors, amounts.as_slice()))
                .abs()
                    < 1e-12
            );
        }
    }
}
