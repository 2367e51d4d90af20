//! Least squares with an intercept, normal priors, bounds and instruments.

use std::ops::RangeInclusive;

use adam_core::statistics::compute_mean;
use nalgebra::{DMatrix, DVector};

/// A regressor whose standard deviation is below this fraction of its mean is constant up to
/// rounding.
const MIN_RELATIVE_VARIATION: f64 = 1e-12;
/// Fixed-point iterations between the weights and the noise variance; a heuristic.
const NOISE_ITERATIONS: usize = 4;
/// Relative pivot below which regressors are collinear; a round value above f64 rounding error.
const PIVOT_TOLERANCE: f64 = 1e-11;

pub struct Regressor<'a> {
    pub values: Vec<f64>,
    pub instrument: Option<&'a [f64]>,
    pub prior: f64,
    /// The prior's standard deviation. Zero fixes the weight at `prior`, and infinity ignores the
    /// prior.
    pub prior_sd: f64,
    pub bounds: RangeInclusive<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct CoefficientEstimate {
    pub weight: f64,
    /// The standard error. `None` if the weight was fixed or the regressor is constant.
    pub error: Option<f64>,
    /// The estimate before clamping, if the weight is at a bound.
    pub unclamped_weight: Option<f64>,
}

pub struct RegressionResult {
    pub estimates: Vec<CoefficientEstimate>,
    pub intercept: f64,
    pub residuals: Vec<f64>,
}

/// The regressors are linearly dependent.
pub struct CollinearityError;

pub fn compute_variance(values: &[f64]) -> f64 {
    let center = compute_mean(values);
    values.iter().map(|x| (x - center).powi(2)).sum::<f64>() / values.len() as f64
}

pub fn fit_regression(
    y: &[f64],
    regressors: &[Regressor],
) -> Result<RegressionResult, CollinearityError> {
    let mut estimates: Vec<CoefficientEstimate> = regressors
        .iter()
        .map(|x| CoefficientEstimate {
            weight: x.prior,
            error: None,
            unclamped_weight: None,
        })
        .collect();
    let has_variation = |x: &Regressor| {
        compute_variance(&x.values).sqrt() > MIN_RELATIVE_VARIATION * compute_mean(&x.values).abs()
    };
    let mut free: Vec<usize> = (0..regressors.len())
        .filter(|&i| regressors[i].prior_sd > 0.0 && has_variation(&regressors[i]))
        .collect();
    let compute_residuals = |estimates: &[CoefficientEstimate], excluded: &[usize]| {
        let mut residuals = y.to_vec();
        for (_, (x, estimate)) in regressors
            .iter()
            .zip(estimates)
            .enumerate()
            .filter(|(i, _)| !excluded.contains(i))
        {
            residuals
                .iter_mut()
                .zip(&x.values)
                .for_each(|(residual, x)| *residual -= estimate.weight * x);
        }
        residuals
    };
    while !free.is_empty() {
        let free_regressors: Vec<&Regressor> = free.iter().map(|&i| &regressors[i]).collect();
        let solution =
            solve_posterior_mode(&compute_residuals(&estimates, &free), &free_regressors)?;
        for (&i, estimate) in free.iter().zip(solution) {
            estimates[i] = estimate;
        }
        let Some(index) = free
            .iter()
            .position(|&i| !regressors[i].bounds.contains(&estimates[i].weight))
        else {
            break;
        };
        let i = free.remove(index);
        estimates[i].unclamped_weight = Some(estimates[i].weight);
        estimates[i].weight = estimates[i]
            .weight
            .clamp(*regressors[i].bounds.start(), *regressors[i].bounds.end());
    }
    let residuals = compute_residuals(&estimates, &[]);
    let intercept = compute_mean(&residuals);
    Ok(RegressionResult {
        estimates,
        intercept,
        residuals: residuals.iter().map(|x| x - intercept).collect(),
    })
}

/// Returns the posterior mode (X̂ᵀX̂ + σ²P)⁻¹(X̂ᵀy + σ²P·prior), where P is the priors' precision
/// and X̂ is X projected on its instruments. Each weight has a heteroskedasticity-robust (sandwich)
/// standard error.
fn solve_posterior_mode(
    y: &[f64],
    regressors: &[&Regressor],
) -> Result<Vec<CoefficientEstimate>, CollinearityError> {
    let row_count = y.len();
    let regressor_count = regressors.len();
    let standardize = |values: &[f64]| {
        let center = compute_mean(values);
        let scale = compute_variance(values).sqrt().max(f64::MIN_POSITIVE);
        (
            DVector::from_iterator(row_count, values.iter().map(|x| (x - center) / scale)),
            scale,
        )
    };
    let (columns, scales): (Vec<_>, Vec<f64>) =
        regressors.iter().map(|x| standardize(&x.values)).unzip();
    let x = DMatrix::from_columns(&columns);
    let projected = if regressors.iter().any(|x| x.instrument.is_some()) {
        let columns: Vec<_> = regressors
            .iter()
            .map(|x| standardize(x.instrument.unwrap_or(&x.values)).0)
            .collect();
        let z = DMatrix::from_columns(&columns);
        &z * (invert_matrix(z.tr_mul(&z))? * z.tr_mul(&x))
    } else {
        x.clone()
    };
    let y = DVector::from_column_slice(y).add_scalar(-compute_mean(y));
    let prior = DVector::from_fn(regressor_count, |i, _| regressors[i].prior * scales[i]);
    let precision = DMatrix::from_diagonal(&DVector::from_fn(regressor_count, |i, _| {
        (regressors[i].prior_sd * scales[i]).powi(-2)
    }));
    let gram = projected.tr_mul(&projected);
    let moment = projected.tr_mul(&y);
    let degrees_of_freedom = row_count.saturating_sub(regressor_count + 1).max(1) as f64;

    // The priors' weight depends on the noise variance, which depends on the fit.
    let mut weights = prior.clone();
    let mut inverse_precision = DMatrix::zeros(regressor_count, regressor_count);
    let mut residuals = y.clone();
    let mut noise_variance = 0.0;
    for _ in 0..NOISE_ITERATIONS {
        noise_variance = residuals.norm_squared() / degrees_of_freedom;
        inverse_precision = invert_matrix(&gram + &precision * noise_variance)?;
        weights = &inverse_precision * (&moment + &precision * &prior * noise_variance);
        residuals = &y - &x * &weights;
    }
    let scores = DMatrix::from_fn(row_count, regressor_count, |row, i| {
        projected[(row, i)] * residuals[row]
    });
    let score_covariance = scores.tr_mul(&scores) * (row_count as f64 / degrees_of_freedom)
        + precision * noise_variance * noise_variance;
    let covariance = &inverse_precision * score_covariance * &inverse_precision;
    Ok((0..regressor_count)
        .map(|i| CoefficientEstimate {
            weight: weights[i] / scales[i],
            error: Some(covariance[(i, i)].max(0.0).sqrt() / scales[i]),
            unclamped_weight: None,
        })
        .collect())
}

fn invert_matrix(matrix: DMatrix<f64>) -> Result<DMatrix<f64>, CollinearityError> {
    let diagonal = matrix.diagonal();
    let factor = matrix.cholesky().ok_or(CollinearityError)?;
    let is_independent =
        |i: usize| factor.l_dirty()[(i, i)].powi(2) > PIVOT_TOLERANCE * diagonal[i];
    (0..diagonal.len())
        .all(is_independent)
        .then(|| factor.inverse())
        .ok_or(CollinearityError)
}
