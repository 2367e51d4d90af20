//! Sums, moments and root finding, with results that are identical on every machine.

/// Returns Σ f(x), summed in a machine-independent order that allows auto-vectorization.
#[inline(always)]
pub fn sum_mapped(values: &[f64], f: impl Fn(f64) -> f64) -> f64 {
    let (chunks, remainder) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        for (sum, &x) in sums.iter_mut().zip(chunk) {
            *sum += f(x);
        }
    }
    sums.into_iter()
        .chain(remainder.iter().map(|&x| f(x)))
        .sum()
}

pub fn compute_sum(values: &[f64]) -> f64 {
    sum_mapped(values, |x| x)
}

/// Returns the mean of non-empty `values`. Equal values give exactly that value.
pub fn compute_mean(values: &[f64]) -> f64 {
    values[0] + sum_mapped(values, |x| x - values[0]) / values.len() as f64
}

/// Returns the point between `low` and `high` at which `predicate` becomes true, by bisection.
pub fn bisect_root(mut low: f64, mut high: f64, predicate: impl Fn(f64) -> bool) -> f64 {
    /// Narrows the interval by 2⁻⁴⁰, which is about 1e-12.
    const BISECTION_ITERATIONS: usize = 40;
    for _ in 0..BISECTION_ITERATIONS {
        let middle = 0.5 * (low + high);
        *if predicate(middle) {
            &mut high
        } else {
            &mut low
        } = middle;
    }
    0.5 * (low + high)
}

/// Returns the sample standard deviation, or zero for a single value.
pub fn compute_standard_deviation(values: &[f64], mean: f64) -> f64 {
    (sum_mapped(values, |x| (x - mean) * (x - mean)) / (values.len() - 1).max(1) as f64).sqrt()
}
