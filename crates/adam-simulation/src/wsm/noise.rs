//! Per-path random number generation.
//!
//! The generator is xoshiro128+ (Blackman and Vigna), with one stream per lane. Its lowest four
//! bits are weak and affect only the least significant digits of a sample.

use adam_core::simd::{LANES, LaneRow};
use adam_model::world::TailMixture;
use fearless_simd::{Simd, f32x16, prelude::*};
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::{
    SplitMix64,
    rand_core::{Rng, SeedableRng},
};
use xxhash_rust::xxh3::xxh3_128;

/// Standard normals, one per lane. They are `f32`, which halves their cost; states are `f64`.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct NormalRow(pub [f32; LANES]);

impl NormalRow {
    #[inline(always)]
    pub fn assign_from_f64(&mut self, row: &LaneRow) {
        for (normal, &value) in self.0.iter_mut().zip(row) {
            *normal = value as f32;
        }
    }

    /// Adds `other` with explicit SIMD, because the compiler would vectorize across rows with
    /// gathers.
    #[inline(always)]
    pub fn add_row<S: Simd>(&mut self, simd: S, other: &Self) {
        for (chunk, other) in self
            .0
            .as_chunks_mut::<16>()
            .0
            .iter_mut()
            .zip(other.0.as_chunks::<16>().0)
        {
            (f32x16::from_slice(simd, chunk) + f32x16::from_slice(simd, other)).store_slice(chunk);
        }
    }
}

/// Rows of noise are drawn this many at a time.
pub const ROWS_PER_DRAW: usize = 4;

/// Identifies a random stream of a path. Different identifiers give independent numbers.
#[derive(Clone, Copy, Debug)]
pub struct StreamId(u64);

impl StreamId {
    const NOISE: Self = Self(0);

    pub fn from_name(id: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(id.as_bytes()))
    }

    fn derive_key(self, seed: u64, path: u64) -> u128 {
        xxh3_128([self.0, seed, path].map(u64::to_le_bytes).as_flattened())
    }

    /// Creates a scalar generator for the few samples that `path` needs outside the kernel.
    pub fn create_generator(self, seed: u64, path: u64) -> impl Rng {
        SplitMix64::seed_from_u64(self.derive_key(seed, path) as u64)
    }
}

/// A mixture of two normals with unit variance.
#[derive(Clone, Copy, Debug)]
pub struct NormalMixture {
    pub variable: usize,
    /// A step uses the tail component if a random word, read as `i32`, is below this.
    threshold: i32,
    body: NormalParameters,
    tail: NormalParameters,
}

#[derive(Clone, Copy, Debug)]
struct NormalParameters {
    mean: f32,
    standard_deviation: f32,
}

impl NormalMixture {
    pub fn new(variable: usize, tails: TailMixture) -> Self {
        let [body, tail] = tails
            .compute_components()
            .map(|component| NormalParameters {
                mean: component.mean as f32,
                standard_deviation: component.standard_deviation as f32,
            });
        let threshold = ((tails.probability - 0.5) * (1_u64 << 32) as f64) as i32;
        Self {
            variable,
            threshold,
            body,
            tail,
        }
    }
}

/// Returns a standard normal for each path of a block, which depends on `name` and not on simulated
/// states. Paths form antithetic pairs, so the samples add no error to a mean.
pub fn sample_antithetic_normals(name: &str, seed: u64, first_path: u64) -> LaneRow {
    let stream_id = StreamId(!StreamId::from_name(name).0);
    std::array::from_fn(|lane| {
        let path = first_path + lane as u64;
        let score: f64 = StandardNormal.sample(&mut stream_id.create_generator(seed, path / 2));
        f64::from(if path.is_multiple_of(2) {
            score
        } else {
            -score
        } as f32)
    })
}

/// The generator states of a block, indexed by state word and then by lane.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct LaneGenerators([[u32; LANES]; 4]);

impl LaneGenerators {
    pub fn new(seed: u64, first_path: u64) -> Self {
        let mut generators = Self::default();
        for lane in 0..LANES {
            let key = StreamId::NOISE.derive_key(seed, first_path + lane as u64);
            for (index, word) in generators.0.iter_mut().enumerate() {
                word[lane] = (key >> (32 * index)) as u32;
            }
        }
        generators
    }

    /// Samples one step's noise: a row for each variable, to which `mixtures` then add fat tails.
    ///
    /// Three words yield four normals: two radii and two 16-bit angles.
    #[inline(always)]
    pub fn fill_noise<S: Simd>(
        &mut self,
        simd: S,
        rows: &mut [NormalRow],
        mixtures: &[NormalMixture],
    ) {
        for start in (0..LANES).step_by(S::u32s::LEN) {
            let get_lane_range = || start..start + S::u32s::LEN;
            let mut state = [S::u32s::splat(simd, 0); 4];
            for (word, stored) in state.iter_mut().zip(&self.0) {
                *word = S::u32s::from_slice(simd, &stored[get_lane_range()]);
            }
            for row_group in rows.as_chunks_mut::<ROWS_PER_DRAW>().0 {
                let first_radius = generate_word::<S>(&mut state);
                let angles = generate_word::<S>(&mut state);
                let second_radius = generate_word::<S>(&mut state);
                let [a, b] = sample_normal_pair(simd, first_radius, angles);
                let [c, d] = sample_normal_pair(simd, second_radius, angles << 16);
                for (row, normals) in row_group.iter_mut().zip([a, b, c, d]) {
                    normals.store_slice(&mut row.0[get_lane_range()]);
                }
            }
            for mixture in mixtures {
                let is_tail = generate_word::<S>(&mut state)
                    .bitcast::<S::i32s>()
                    .simd_lt(mixture.threshold);
                let body = mixture.body;
                let tail = mixture.tail;
                let mean = is_tail.select(
                    S::f32s::splat(simd, tail.mean),
                    S::f32s::splat(simd, body.mean),
                );
                let standard_deviation = is_tail.select(
                    S::f32s::splat(simd, tail.standard_deviation),
                    S::f32s::splat(simd, body.standard_deviation),
                );
                let row = &mut rows[mixture.variable].0[get_lane_range()];
                S::f32s::from_slice(simd, row)
                    .mul_add_precise(standard_deviation, mean)
                    .store_slice(row);
            }
            for (word, stored) in state.iter().zip(&mut self.0) {
                word.store_slice(&mut stored[get_lane_range()]);
            }
        }
    }
}

#[inline(always)]
fn generate_word<S: Simd>([a, b, c, d]: &mut [S::u32s; 4]) -> S::u32s {
    let word = *a + *d;
    let shifted = *b << 9;
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = (*d << 11) | (*d >> 21);
    word
}

/// Applies the Box-Muller transform. The angle covers a half circle, selected by the top bit of
/// `radius_word`. The radius has 31 bits, so the tails reach 6.5 standard deviations.
#[inline(always)]
fn sample_normal_pair<S: Simd>(simd: S, radius_word: S::u32s, angle_word: S::u32s) -> [S::f32s; 2] {
    const SIGN: u32 = 1 << 31;
    /// sin(πx/2) / x and cos(πx/2) as polynomials in x², within 2e-6 and 7e-6 on [-1, 1].
    const SINE: [f32; 4] = [-0.004_370_8, 0.079_500_325, -0.645_925_8, 1.570_795_2];
    const COSINE: [f32; 4] = [-0.019_094_246, 0.252_578_02, -1.233_483_7, 0.999_993_26];

    let radius = compute_minus_two_ln(simd, (radius_word & !SIGN) | 1).sqrt();
    let radius = S::f32s::from_bits(radius.to_bits() | (radius_word & SIGN));
    let x = angle_word.bitcast::<S::i32s>().to_float::<S::f32s>() * (1.0 / SIGN as f32);
    let square = x * x;
    [
        radius * evaluate_polynomial(simd, COSINE, square),
        radius * (x * evaluate_polynomial(simd, SINE, square)),
    ]
}

/// Returns −2 ln(n / 2³¹), from n = 2ᵉ · (1 + f) with 1 + f between √½ and √2.
#[inline(always)]
fn compute_minus_two_ln<S: Simd>(simd: S, n: S::u32s) -> S::f32s {
    const SQRT_HALF_BITS: i32 = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
    const MANTISSA: i32 = (1 << 23) - 1;
    /// −2 ln(1 + f) / f within 2e-5, as a polynomial in f² whose coefficients are linear in f. This
    /// form halves the longest dependency chain in the kernel.
    const LOG: [[f32; 2]; 3] = [
        [0.286_766_26, -0.441_405_98],
        [0.507_956_6, -0.665_135_56],
        [0.999_807_24, -2.000_009_3],
    ];

    let bits = n
        .bitcast::<S::i32s>()
        .to_float::<S::f32s>()
        .bitcast::<S::i32s>()
        - (SQRT_HALF_BITS + (31 << 23));
    let exponent = (bits >> 23).to_float::<S::f32s>();
    let f = ((bits & MANTISSA) + SQRT_HALF_BITS).bitcast::<S::f32s>() - 1.0;
    let linear_terms = [
        evaluate_polynomial(simd, LOG[0], f),
        evaluate_polynomial(simd, LOG[1], f),
        evaluate_polynomial(simd, LOG[2], f),
    ];
    f.mul_add_precise(
        evaluate_polynomial(simd, linear_terms, f * f),
        exponent * (-2.0 * std::f32::consts::LN_2),
    )
}

/// Evaluates a polynomial by Horner's rule. `coefficients` start at the highest power.
#[inline(always)]
fn evaluate_polynomial<S: Simd, const N: usize>(
    simd: S,
    coefficients: [impl SimdInto<S::f32s, S> + Copy; N],
    x: S::f32s,
) -> S::f32s {
    let mut sum: S::f32s = coefficients[0].simd_into(simd);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add_precise(x, coefficient);
    }
    sum
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{FRAC_PI_2, SQRT_2};

    use fearless_simd::{Level, dispatch};
    use rand_xoshiro::Xoshiro128Plus;

    use super::*;

    fn sample_noise(rows: usize, mixtures: &[NormalMixture], steps: usize) -> Vec<Vec<NormalRow>> {
        let mut generators = LaneGenerators::new(7, 0);
        let sample_step = |_| {
            let mut rows = vec![NormalRow([0.0; LANES]); rows];
            dispatch!(Level::new(), simd => generators.fill_noise(simd, &mut rows, mixtures));
            rows
        };
        (0..steps).map(sample_step).collect()
    }

    #[test]
    fn matches_box_muller_on_reference_generator() {
        let rows = &sample_noise(2000, &[], 1)[0];
        for lane in [0, 17, 31] {
            let mut reference =
                Xoshiro128Plus::from_seed(StreamId::NOISE.derive_key(7, lane as u64).to_le_bytes());
            for row_group in rows.chunks(4) {
                let [first_radius, angles, second_radius] = [(); 3].map(|()| reference.next_u32());
                for (pair, (word, angle)) in row_group
                    .chunks(2)
                    .zip([(first_radius, angles), (second_radius, angles << 16)])
                {
                    let angle = f64::from(angle as i32) / 2_f64.powi(31) * FRAC_PI_2;
                    let sign = if word >> 31 == 1 { -1.0 } else { 1.0 };
                    let radius = sign
                        * (-2.0 * (f64::from(word & 0x7fff_ffff | 1) / 2_f64.powi(31)).ln()).sqrt();
                    assert!((f64::from(pair[0].0[lane]) - radius * angle.cos()).abs() < 5e-5);
                    assert!((f64::from(pair[1].0[lane]) - radius * angle.sin()).abs() < 5e-5);
                }
            }
        }
    }

    #[test]
    fn generates_independent_normals_from_shared_word() {
        let steps = sample_noise(4, &[], 10_000);
        for (i, j) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
            let products: Vec<f64> = steps
                .iter()
                .flat_map(|rows| {
                    (0..LANES).map(|lane| f64::from(rows[i].0[lane] * rows[j].0[lane]))
                })
                .collect();
            let compute_moment =
                |power| products.iter().map(|x| x.powi(power)).sum::<f64>() / products.len() as f64;
            assert!(
                compute_moment(1).abs() < 0.007 && (compute_moment(2) - 1.0).abs() < 0.02,
                "rows {i} and {j}"
            );
        }
    }

    #[test]
    fn matches_normal_tail_probabilities() {
        let values: Vec<f32> = sample_noise(64, &[], 1000)
            .into_iter()
            .flatten()
            .flat_map(|row| row.0)
            .collect();
        for threshold in [0.0, 1.0, 2.0, 3.0, 4.0] {
            let expected = values.len() as f64 * 0.5 * libm::erfc(f64::from(threshold) / SQRT_2);
            for sign in [-1.0, 1.0] {
                let exceedance_count =
                    values.iter().filter(|&&x| sign * x > threshold).count() as f64;
                assert!(
                    (exceedance_count - expected).abs() < 4.0 * expected.sqrt(),
                    "{exceedance_count} beyond {}",
                    sign * threshold
                );
            }
        }
    }

    #[test]
    fn preserves_variance_and_raises_kurtosis_in_mixture() {
        let mixture = NormalMixture::new(
            0,
            adam_model::world::TailMixture {
                probability: 0.1,
                shift: 0.0,
                scale: 3.0,
            },
        );
        let values: Vec<f64> = sample_noise(4, &[mixture], 20_000)
            .iter()
            .flat_map(|rows| rows[0].0)
            .map(f64::from)
            .collect();
        let compute_moment =
            |power| values.iter().map(|x| x.powi(power)).sum::<f64>() / values.len() as f64;
        assert!((compute_moment(2) - 1.0).abs() < 0.015);
        // 3 · (0.9 + 0.1 · 81) / (0.9 + 0.1 · 9)²
        assert!(
            (compute_moment(4) - 8.33).abs() < 0.3,
            "{}",
            compute_moment(4)
        );
    }
}
