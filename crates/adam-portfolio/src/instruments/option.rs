//! Black–Scholes pricing of European options, without dividends.

use adam_core::{
    simd::{LANES, LaneRow, compute_exp, compute_ln, evaluate_polynomial},
    statistics::bisect_root,
};
use fearless_simd::{Level, Simd, dispatch, f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::{Instrument, InstrumentCompiler, PricedPosition, PricingTerm, TermKey, VariableChange};
use crate::market;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OptionContract {
    pub is_put: bool,
    pub strike: f64,
    pub years: f64,
    /// The quantity times the multiplier.
    pub units: f64,
    pub rate: f64,
    /// The underlying's price and the implied volatility, at the start.
    pub spot: f64,
    pub volatility: f64,
}

impl OptionContract {
    /// Sets `spot` and the volatility implied by the price `mark`, clamped to the range 1% to
    /// 1,000%.
    #[must_use]
    pub(crate) fn with_implied_volatility(self, mark: f64, spot: f64) -> Self {
        const MIN_VOLATILITY: f64 = 0.01;
        const MAX_VOLATILITY: f64 = 10.0;
        let build_contract = |volatility| Self {
            spot,
            volatility,
            ..self
        };
        build_contract(bisect_root(MIN_VOLATILITY, MAX_VOLATILITY, |volatility| {
            build_contract(volatility).compute_price() >= mark
        }))
    }

    /// Sets `volatility` and the spot price implied by the price `mark`.
    #[must_use]
    pub(crate) fn with_implied_spot(self, mark: f64, volatility: f64) -> Self {
        /// Bounds the search to spots within a factor of e⁴ ≈ 55 of the strike; a heuristic.
        const MAX_LOG_MONEYNESS: f64 = 4.0;
        let build_contract = |moneyness| Self {
            spot: self.strike * libm::exp(moneyness),
            volatility,
            ..self
        };
        build_contract(bisect_root(
            -MAX_LOG_MONEYNESS,
            MAX_LOG_MONEYNESS,
            |moneyness| (build_contract(moneyness).compute_price() >= mark) != self.is_put,
        ))
    }

    fn compute_price(&self) -> f64 {
        OptionPricer::new(self).compute_initial_price()
    }
}

impl InstrumentCompiler<'_> {
    pub(super) fn compile_option(
        &mut self,
        contract: &OptionContract,
        underlying: &Instrument,
    ) -> Result<PricedPosition, String> {
        let underlying = self.compile_instrument(underlying, true)?;
        let vix = self
            .world
            .lookup_variable(market::VOLATILITY_INDEX)
            .map(|variable| VariableChange {
                variable,
                weight: 1.0,
                initial: self.world[variable].initial,
            });
        let vix = self.intern_term(TermKey::Vix, PricingTerm::Change(vix.into_iter().collect()));
        let pricer = OptionPricer::new(contract);
        let term = self.push_term(PricingTerm::Option {
            pricer,
            start: pricer.compute_initial_price(),
            underlying: underlying.weights[0].term,
            vix,
        });
        Ok(PricedPosition::from_term(underlying.variable, term))
    }
}

/// A contract with its path-independent quantities precomputed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OptionPricer {
    is_put: bool,
    spot: f64,
    volatility: f64,
    /// Discounted from the expiry.
    strike: f64,
    root_years: f64,
}

impl OptionPricer {
    pub fn new(contract: &OptionContract) -> Self {
        Self {
            is_put: contract.is_put,
            spot: contract.spot,
            volatility: contract.volatility,
            strike: contract.strike * libm::exp(-contract.rate * contract.years),
            root_years: contract.years.sqrt(),
        }
    }

    /// Returns the price at the initial spot and volatility.
    pub fn compute_initial_price(&self) -> f64 {
        dispatch!(Level::new(), simd => {
            let zero = f64x8::splat(simd, 0.0);
            self.compute_price_vector(zero, zero).to_array()[0]
        })
    }

    /// Returns the price on each path, given the underlying's return and the change in VIX.
    #[inline(always)]
    pub fn compute_prices<S: Simd>(&self, simd: S, returns: &LaneRow, vix: &LaneRow) -> LaneRow {
        let mut prices = [0.0; LANES];
        for start in (0..LANES).step_by(8) {
            let returns = f64x8::from_slice(simd, &returns[start..start + 8]);
            let vix = f64x8::from_slice(simd, &vix[start..start + 8]);
            self.compute_price_vector(returns, vix)
                .store_slice(&mut prices[start..start + 8]);
        }
        prices
    }

    /// Prices eight paths. Volatility moves one-for-one with VIX, down to a quarter of its initial
    /// value.
    #[inline(always)]
    fn compute_price_vector<S: Simd>(&self, returns: f64x8<S>, vix: f64x8<S>) -> f64x8<S> {
        const PEAK_DENSITY: f64 = 0.398_942_280_401_432_7;
        /// Keeps the logarithm finite after a total loss.
        const MIN_SPOT_RATIO: f64 = 1e-9;
        /// Keeps volatility positive when VIX falls; a heuristic.
        const MIN_VOLATILITY_RATIO: f64 = 0.25;
        let spot = (returns + 1.0).max_precise(MIN_SPOT_RATIO) * self.spot;
        let strike = f64x8::splat(spot.simd, self.strike);
        let volatility =
            (vix * 0.01 + self.volatility).max_precise(MIN_VOLATILITY_RATIO * self.volatility);
        let total_volatility = volatility * self.root_years;
        let d1 = compute_ln(spot * (1.0 / self.strike)) / total_volatility + total_volatility * 0.5;
        // S·φ(d₁) = K·φ(d₂), which avoids a second exponential.
        let weight = spot * compute_exp(d1 * d1 * -0.5) * PEAK_DENSITY;
        let call = compute_scaled_cdf(d1, spot, weight)
            - compute_scaled_cdf(d1 - total_volatility, strike, weight);
        if self.is_put {
            call - spot + strike
        } else {
            call
        }
    }
}

/// Returns `amount`·Φ(d), given `weight` = `amount`·φ(d). The normal tail is accurate to 8e-8
/// (Abramowitz and Stegun 26.2.17).
#[inline(always)]
fn compute_scaled_cdf<S: Simd>(d: f64x8<S>, amount: f64x8<S>, weight: f64x8<S>) -> f64x8<S> {
    const MILLS_RATIO: [f64; 5] = [
        0.319_381_530,
        -0.356_563_782,
        1.781_477_937,
        -1.821_255_978,
        1.330_274_429,
    ];
    let t = f64x8::splat(d.simd, 1.0) / d.abs().mul_add_precise(0.231_641_9, 1.0);
    let tail = weight * t * evaluate_polynomial(MILLS_RATIO, t);
    d.simd_gt(0.0).select(amount - tail, tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hull's worked example: a call worth 4.76 and a put worth 0.81.
    const CALL: OptionContract = OptionContract {
        is_put: false,
        strike: 40.0,
        years: 0.5,
        units: 1.0,
        rate: 0.1,
        spot: 42.0,
        volatility: 0.2,
    };
    const PUT: OptionContract = OptionContract {
        is_put: true,
        ..CALL
    };

    #[test]
    fn matches_textbook_prices() {
        assert!(
            (CALL.compute_price() - 4.7594).abs() < 1e-4
                && (PUT.compute_price() - 0.8086).abs() < 1e-4
        );
    }

    #[test]
    fn matches_erfc_reference_prices() {
        let returns: LaneRow = std::array::from_fn(|lane| 0.06 * lane as f64 - 0.9);
        let vix: LaneRow = std::array::from_fn(|lane| 9.0 * (lane % 7) as f64 - 18.0);
        let compute_normal_cdf = |d: f64| 0.5 * libm::erfc(-d / 2_f64.sqrt());
        let actual = dispatch!(Level::new(), simd => OptionPricer::new(&PUT).compute_prices(simd, &returns, &vix));
        for lane in 0..LANES {
            let spot = 42.0 * (1.0 + returns[lane]);
            let strike = 40.0 * (-0.05_f64).exp();
            let total_volatility = (0.2 + vix[lane] / 100.0).max(0.05) * 0.5_f64.sqrt();
            let d1 = (spot / strike).ln() / total_volatility + total_volatility / 2.0;
            let expected =
                strike * compute_normal_cdf(total_volatility - d1) - spot * compute_normal_cdf(-d1);
            assert!((actual[lane] - expected).abs() < 1e-5, "lane {lane}");
        }
    }

    #[test]
    fn implies_volatility_or_spot_from_mark() {
        for (contract, mark) in [(CALL, 4.7594), (PUT, 0.8086)] {
            assert!((contract.with_implied_volatility(mark, 42.0).volatility - 0.2).abs() < 1e-4);
            assert!((contract.with_implied_spot(mark, 0.2).spot - 42.0).abs() < 1e-3);
        }
    }
}
