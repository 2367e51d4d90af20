//! SIMD rows with one value per path of a block, and their arithmetic.
//!
//! Results are bit-identical on every instruction set, because only + − × ÷ and an always-fused
//! multiply-add are used.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};

/// The number of paths in a block: enough to hide instruction latency, and few enough to stay in
/// cache.
pub const LANES: usize = 32;

pub type LaneRow = [f64; LANES];

/// A set of lanes, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneMask(pub u32);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn from_fn(predicate: impl Fn(usize) -> bool) -> Self {
        let mut bits = 0;
        for lane in 0..LANES {
            bits |= u32::from(predicate(lane)) << lane;
        }
        Self(bits)
    }

    #[inline(always)]
    pub fn iter_lanes(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
            self.0 &= self.0.wrapping_sub(1);
            lane
        })
    }
}

/// A row held in vector registers.
#[derive(Clone, Copy)]
pub struct SimdRow<S: Simd>([f64x8<S>; LANES / 8]);

impl<S: Simd> SimdRow<S> {
    #[inline(always)]
    pub fn from_scalar(simd: S, value: f64) -> Self {
        Self([f64x8::splat(simd, value); LANES / 8])
    }

    #[inline(always)]
    pub fn from_row(simd: S, row: &LaneRow) -> Self {
        let mut result = Self::from_scalar(simd, 0.0);
        for chunk in 0..LANES / 8 {
            result.0[chunk] = f64x8::from_slice(simd, &row[8 * chunk..8 * chunk + 8]);
        }
        result
    }

    #[inline(always)]
    pub fn from_f32_row(simd: S, row: &[f32; LANES]) -> Self {
        let (a, b) = fearless_simd::f32x16::from_slice(simd, &row[..16]).widen();
        let (c, d) = fearless_simd::f32x16::from_slice(simd, &row[16..]).widen();
        Self([a, b, c, d])
    }

    #[inline(always)]
    pub fn store_row(self, row: &mut LaneRow) {
        for chunk in 0..LANES / 8 {
            self.0[chunk].store_slice(&mut row[8 * chunk..8 * chunk + 8]);
        }
    }

    #[inline(always)]
    pub fn zip_map(
        mut self,
        other: Self,
        combine: impl Fn(f64x8<S>, f64x8<S>) -> f64x8<S>,
    ) -> Self {
        for chunk in 0..LANES / 8 {
            self.0[chunk] = combine(self.0[chunk], other.0[chunk]);
        }
        self
    }

    #[inline(always)]
    pub fn mul_scalar(self, weight: f64) -> Self {
        self.zip_map(
            self,
            #[inline(always)]
            |value, _| value * weight,
        )
    }

    #[inline(always)]
    pub fn mul_row(self, other: Self) -> Self {
        self.zip_map(
            other,
            #[inline(always)]
            |value, other| value * other,
        )
    }

    /// Returns `self + weight · other`.
    #[inline(always)]
    pub fn add_scaled(self, weight: f64, other: Self) -> Self {
        self.zip_map(
            other,
            #[inline(always)]
            |sum, other| other.mul_add_precise(weight, sum),
        )
    }
}

/// Equivalent to `array::from_fn`, but always inlined, so that it uses the caller's SIMD level.
#[inline(always)]
pub fn build_row(get_value: impl Fn(usize) -> f64) -> LaneRow {
    let mut row = [0.0; LANES];
    for (lane, output) in row.iter_mut().enumerate() {
        *output = get_value(lane);
    }
    row
}

/// Returns `eˣ` for each lane, bit-identical to [`compute_scaled_exp`].
#[inline(always)]
pub fn compute_row_exp<S: Simd>(simd: S, mut row: LaneRow) -> LaneRow {
    for chunk in row.as_chunks_mut::<8>().0 {
        compute_exp(f64x8::from_slice(simd, chunk)).store_slice(chunk);
    }
    row
}

/// Writes `scale · eˣ` for each lane, to within 2 ULP. The result is exactly `scale` at 0.
pub fn compute_scaled_exp(level: Level, scale: f64, row: &LaneRow, output: &mut LaneRow) {
    dispatch!(level, simd => {
        for (x, output) in row.as_chunks::<8>().0.iter().zip(output.as_chunks_mut::<8>().0) {
            (compute_exp(f64x8::from_slice(simd, x)) * scale).store_slice(output);
        }
    });
}

/// Writes x as k·ln 2 + r, sums the Taylor series of eʳ, and adds k to the exponent.
#[inline(always)]
pub fn compute_exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    /// Adding this rounds to an integer and leaves it, with the exponent bias, in the lowest bits.
    const ROUNDING_BIAS: f64 = 1.5 * (1_u64 << 52) as f64 + 1023.0;
    /// The part of ln 2 that `LN_2` rounds off.
    const LN_2_REMAINDER: f64 = 2.319_046_813_846_299_6e-17;
    // Within these bounds the result is a finite, normal `f64`.
    const MAX_ARGUMENT: f64 = 709.0;
    const MIN_ARGUMENT: f64 = -708.0;
    const INVERSE_FACTORIALS: [f64; 13] = {
        let mut terms = [1.0; 13];
        let mut n = 1;
        while n < 13 {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let splat = |value| f64x8::splat(x.simd, value);
    // Use selects so that NaN propagates, which `min` and `max` do not guarantee.
    let x = x.simd_gt(MAX_ARGUMENT).select(splat(MAX_ARGUMENT), x);
    let x = x.simd_lt(MIN_ARGUMENT).select(splat(MIN_ARGUMENT), x);
    let rounded = x.mul_add_precise(LOG2_E, ROUNDING_BIAS);
    let k = rounded - ROUNDING_BIAS;
    let r = k.mul_add_precise(-LN_2_REMAINDER, k.mul_add_precise(-LN_2, x));
    // Evaluate even and odd powers separately, which halves the dependency chain.
    let square = r * r;
    let mut even = splat(INVERSE_FACTORIALS[12]);
    let mut odd = splat(0.0);
    for n in (0..6).rev() {
        even = even.mul_add_precise(square, INVERSE_FACTORIALS[2 * n]);
        odd = odd.mul_add_precise(square, INVERSE_FACTORIALS[2 * n + 1]);
    }
    odd.mul_add_precise(r, even) * f64x8::from_bits(rounded.to_bits() << 52)
}

/// Returns the logarithm of positive `x`. Writes x as 2ᵏ·m with m between √½ and √2, and sums ln m
/// = 2·(s + s³/3 + s⁵/5 + …), where s = (m − 1) / (m + 1).
#[inline(always)]
pub fn compute_ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    const SQRT_HALF_BITS: u64 = FRAC_1_SQRT_2.to_bits();
    const MANTISSA: u64 = (1 << 52) - 1;
    /// Setting the lowest bits of this value to an integer adds that integer to it.
    const INTEGER_BIAS: f64 = (1_u64 << 52) as f64;
    const COEFFICIENTS: [f64; 10] = {
        let mut terms = [2.0; 10];
        let mut n = 1;
        while n < 10 {
            terms[n] /= (2 * n + 1) as f64;
            n += 1;
        }
        terms
    };
    // This carries into the exponent exactly when the mantissa exceeds √2.
    let bits = x.to_bits() + (1.0_f64.to_bits() - SQRT_HALF_BITS);
    let k = f64x8::<S>::from_bits((bits >> 52) | INTEGER_BIAS.to_bits()) - (INTEGER_BIAS + 1023.0);
    let m = f64x8::<S>::from_bits((bits & MANTISSA) + SQRT_HALF_BITS);
    let s = (m - 1.0) / (m + 1.0);
    k.mul_add_precise(LN_2, s * evaluate_polynomial(COEFFICIENTS, s * s))
}

/// Returns Σ `coefficients[n]`·xⁿ, by Horner's rule.
#[inline(always)]
pub fn evaluate_polynomial<S: Simd, const N: usize>(
    coefficients: [f64; N],
    x: f64x8<S>,
) -> f64x8<S> {
    let mut sum = f64x8::splat(x.simd, coefficients[N - 1]);
    for n in (0..N - 1).rev() {
        sum = sum.mul_add_precise(x, coefficients[n]);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_std_exp() {
        for start in (-700..700).step_by(7) {
            let row: LaneRow = std::array::from_fn(|lane| f64::from(start) + lane as f64 * 0.173);
            let mut actual = [0.0; LANES];
            compute_scaled_exp(Level::new(), 1.0, &row, &mut actual);
            for (x, actual) in row.iter().zip(actual) {
                assert!((actual / x.exp() - 1.0).abs() < 1e-15, "{x}");
            }
        }
    }

    #[test]
    fn matches_std_ln_at_every_simd_width() {
        let compute_ln_at =
            |level, x| dispatch!(level, simd => compute_ln(f64x8::splat(simd, x)).to_array()[0]);
        for x in (-4000..4000)
            .map(|n| 1.013_f64.powi(n))
            .chain([FRAC_1_SQRT_2, 1.0 + 1e-12])
        {
            let actual = compute_ln_at(Level::new(), x);
            assert!((actual - x.ln()).abs() <= 1e-15 * x.ln().abs(), "{x}");
            assert_eq!(actual, compute_ln_at(Level::baseline(), x));
        }
    }
}
