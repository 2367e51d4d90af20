//! Evaluates an exposure's pricing terms on a block of paths.

use adam_core::simd::{LANES, LaneRow, build_row, compute_row_exp};
use fearless_simd::{Level, Simd, dispatch};

use crate::{
    Exposure, TermWeights, WeightedTerm,
    instruments::{PricingTerm, VariableChange},
};

/// A stock's annual idiosyncratic volatility: the part that its market and sector do not explain.
const SPECIFIC_VOLATILITY: f64 = 0.25;

/// Values a portfolio on one block of paths.
pub struct BlockValuator<'a> {
    exposure: &'a Exposure,
    level: Level,
    /// A standard normal for each of `Exposure::iter_specific_risks`.
    scores: Vec<LaneRow>,
    /// The annual volatility of each specific risk.
    specific_volatility: f64,
    terms: Vec<LaneRow>,
}

impl<'a> BlockValuator<'a> {
    pub fn new(
        exposure: &'a Exposure,
        level: Level,
        sample_scores: impl Fn(&str) -> LaneRow,
    ) -> Self {
        Self {
            exposure,
            level,
            scores: exposure.iter_specific_risks().map(sample_scores).collect(),
            specific_volatility: SPECIFIC_VOLATILITY,
            terms: vec![[0.0; LANES]; exposure.terms.len()],
        }
    }

    /// Creates a valuator with zero idiosyncratic volatility.
    pub fn without_specific_risk(exposure: &'a Exposure, level: Level) -> Self {
        Self {
            specific_volatility: 0.0,
            ..Self::new(exposure, level, |_| [0.0; LANES])
        }
    }

    /// Returns the loss on each path at time `years`, given every variable's `values`.
    pub fn compute_losses(&mut self, years: f64, values: &[LaneRow]) -> LaneRow {
        dispatch!(self.level, simd => for (index, term) in self.exposure.terms.iter().enumerate() {
            self.terms[index] = self.compute_term_gains(simd, term, years, values);
        });
        self.compute_losses_for(&self.exposure.term_weights, years)
    }

    /// Returns the losses for any weights on the same terms, as of the last call to
    /// [`Self::compute_losses`].
    pub fn compute_losses_for(
        &self,
        TermWeights { weights, pool }: &TermWeights,
        years: f64,
    ) -> LaneRow {
        dispatch!(self.level, simd => {
            let gains = self.sum_weighted_terms(weights);
            match self.scores.last().filter(|_| !pool.weights.is_empty()) {
                None => build_row(|i| 0.0 - gains[i]),
                Some(score) => {
                    let pool_value: f64 = pool.weights.iter().map(|entry| entry.weight).sum();
                    let pooled = self.sum_weighted_terms(&pool.weights);
                    let specific_factors = self.compute_specific_factors(simd, score, pool.concentration, years);
                    build_row(|i| 0.0 - gains[i] - (pool_value + pooled[i]) * (specific_factors[i] - 1.0))
                }
            }
        })
    }

    /// Returns each term's gains, as of the last call to [`Self::compute_losses`].
    pub fn get_term_gains(&self) -> &[LaneRow] {
        &self.terms
    }

    #[inline(always)]
    fn sum_weighted_terms(&self, weights: &[WeightedTerm]) -> LaneRow {
        let mut sums = [0.0; LANES];
        for &WeightedTerm { term, weight } in weights {
            let gains = &self.terms[term];
            sums = build_row(|i| sums[i] + weight * gains[i]);
        }
        sums
    }

    /// Returns the idiosyncratic growth factors, which are lognormal with mean one.
    #[inline(always)]
    fn compute_specific_factors<S: Simd>(
        &self,
        simd: S,
        scores: &LaneRow,
        concentration: f64,
        years: f64,
    ) -> LaneRow {
        let deviation = concentration * self.specific_volatility * years.sqrt();
        compute_row_exp(
            simd,
            build_row(|i| deviation * (scores[i] - 0.5 * deviation)),
        )
    }

    #[inline(always)]
    fn compute_term_gains<S: Simd>(
        &self,
        simd: S,
        term: &PricingTerm,
        years: f64,
        values: &[LaneRow],
    ) -> LaneRow {
        let terms = &self.terms;
        match *term {
            PricingTerm::Price {
                variable,
                initial,
                beta,
            } => {
                let prices = &values[variable.0];
                let min_gain = if beta == 1.0 { f64::MIN } else { -1.0 };
                build_row(|i| (beta / initial * (prices[i] - initial)).max(min_gain))
            }
            PricingTerm::Inverse { variable, initial } => {
                build_row(|i| initial / values[variable.0][i] - 1.0)
            }
            PricingTerm::Change(ref parts) => {
                let mut sums = [0.0; LANES];
                for &VariableChange {
                    variable,
                    weight,
                    initial,
                } in parts
                {
                    sums = build_row(|i| sums[i] + weight * (values[variable.0][i] - initial));
                }
                sums
            }
            PricingTerm::Discount { change, duration } => {
                let ratios = compute_row_exp(simd, build_row(|i| -duration * terms[change][i]));
                build_row(|i| ratios[i] - 1.0)
            }
            PricingTerm::Convexity { change, discount } => {
                build_row(|i| (1.0 + terms[discount][i]) * terms[change][i] * terms[change][i])
            }
            PricingTerm::Company { market, score } => {
                let specific_factors =
                    self.compute_specific_factors(simd, &self.scores[score], 1.0, years);
                build_row(|i| (1.0 + terms[market][i]) * specific_factors[i] - 1.0)
            }
            PricingTerm::Option {
                ref pricer,
                start,
                underlying,
                vix,
            } => {
                let prices = pricer.compute_prices(simd, &terms[underlying], &terms[vix]);
                build_row(|i| prices[i] - start)
            }
            PricingTerm::Product(left, right) => build_row(|i| terms[left][i] * terms[right][i]),
        }
    }
}
