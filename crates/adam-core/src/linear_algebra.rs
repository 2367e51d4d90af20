//! Dot products and Cholesky factorization.
//!
//! Library implementations reject singular matrices and do not guarantee
//! bit-identical results across machines.

use fearless_simd::{Level, dispatch};

use crate::simd::{LaneRow, SimdRow};

/// The order in which a dot product is summed. The two round differently from eight terms on, so a
/// caller cannot change its order without changing simulated paths.
#[derive(Clone, Copy, Debug)]
pub enum SummationOrder {
    /// That of [`compute_dot_product`].
    Sequential,
    /// Four partial sums, which allow auto-vectorization.
    Interleaved,
}

/// Returns Σ `a[i]·b[i]` over the shorter slice, summed in order.
#[inline]
pub fn compute_dot_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl SummationOrder {
    /// Returns the dot product over the length of `a`.
    #[inline]
    fn sum_products(self, a: &[f64], b: &[f64]) -> f64 {
        if let Self::Sequential = self {
            return compute_dot_product(a, b);
        }
        let (b, b_remainder) = b[..a.len()].as_chunks::<4>();
        let (a, a_remainder) = a.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for (a, b) in a.iter().zip(b) {
            sums = std::array::from_fn(|i| sums[i] + a[i] * b[i]);
        }
        sums.into_iter()
            .chain(a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b))
            .sum()
    }
}

/// The factorization L·Lᵀ, omitting each row that is linearly dependent on earlier rows.
#[derive(Clone, Debug, Default)]
pub struct Cholesky {
    /// The lower triangle of L. The diagonal is zero in a dependent row.
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    /// Factorizes a symmetric matrix. `get_entry(i, j)` is called for j ≤ i. A row is dependent
    /// unless its pivot exceeds `pivot_tolerance` times its diagonal entry.
    pub fn new(
        size: usize,
        get_entry: impl Fn(usize, usize) -> f64,
        pivot_tolerance: f64,
        order: SummationOrder,
    ) -> Self {
        let mut rows: Vec<Vec<f64>> = Vec::with_capacity(size);
        for i in 0..size {
            let mut row = Vec::with_capacity(i + 1);
            for (j, previous_row) in rows.iter().enumerate() {
                row.push(if previous_row[j] == 0.0 {
                    0.0
                } else {
                    (get_entry(i, j) - order.sum_products(&row, previous_row)) / previous_row[j]
                });
            }
            let pivot = get_entry(i, i) - order.sum_products(&row, &row);
            row.push(if pivot > pivot_tolerance * get_entry(i, i) {
                pivot.sqrt()
            } else {
                0.0
            });
            rows.push(row);
        }
        Self { rows }
    }

    /// Returns the lower triangle of L.
    pub fn get_rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    pub fn iter_dependent_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&i| self.rows[i][i] == 0.0)
    }

    /// Replaces each lane's right-hand side with its solution, which is zero in dependent rows.
    pub fn solve_in_place(&self, level: Level, right_hand_sides: &mut [LaneRow]) {
        let invert_pivot = |pivot: f64| if pivot == 0.0 { 0.0 } else { 1.0 / pivot };
        dispatch!(level, simd => {
            for (i, row) in self.rows.iter().enumerate() {
                let mut sum = SimdRow::from_row(simd, &right_hand_sides[i]);
                for (weight, solution) in row.iter().zip(&right_hand_sides[..i]) {
                    sum = sum.add_scaled(-weight, SimdRow::from_row(simd, solution));
                }
                sum.mul_scalar(invert_pivot(row[i])).store_row(&mut right_hand_sides[i]);
            }
            for (i, row) in self.rows.iter().enumerate().rev() {
                let solution = SimdRow::from_row(simd, &right_hand_sides[i]).mul_scalar(invert_pivot(row[i]));
                solution.store_row(&mut right_hand_sides[i]);
                for (weight, right_hand_side) in row.iter().zip(&mut right_hand_sides[..i]) {
                    SimdRow::from_row(simd, right_hand_side).add_scaled(-weight, solution).store_row(right_hand_side);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factorizes_textbook_matrix_in_either_order() {
        let matrix = [[4., 12., -16.], [12., 37., -43.], [-16., -43., 98.]];
        for order in [SummationOrder::Sequential, SummationOrder::Interleaved] {
            assert_eq!(
                Cholesky::new(3, |i, j| matrix[i][j], 1e-12, order).get_rows(),
                [vec![2.], vec![6., 1.], vec![-8., 5., 3.]]
            );
        }
    }
}
