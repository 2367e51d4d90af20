//! The exchange rate risk of a holding in a foreign currency.

use super::{InstrumentCompiler, PricedPosition, PricingTerm, TermKey, WeightedTerm};
use crate::market::{CurrencyQuote, find_currency_quote};

impl InstrumentCompiler<'_> {
    pub fn resolve_currency(&self, code: &str) -> Result<CurrencyQuote, String> {
        find_currency_quote(self.world, code)
            .ok_or_else(|| format!("the world has no exchange rate for {code}"))
    }

    /// Replaces the gain of `position` with (`value` + gain)·(1 + f) − `value`, where f is the
    /// currency's return.
    pub fn add_currency_risk(
        &mut self,
        position: &mut PricedPosition,
        quote: CurrencyQuote,
        value: f64,
    ) {
        let variable = quote.variable;
        let currency = if quote.is_inverse {
            let initial = self.world[variable].initial;
            self.intern_term(
                TermKey::Inverse(variable),
                PricingTerm::Inverse { variable, initial },
            )
        } else {
            self.compile_price(variable, 1.0, false).weights[0].term
        };
        for WeightedTerm { term, weight } in position.weights.clone() {
            let term = self.intern_term(
                TermKey::Product(term, currency),
                PricingTerm::Product(term, currency),
            );
            position.weights.push(WeightedTerm { term, weight });
        }
        position.weights.push(WeightedTerm {
            term: currency,
            weight: value,
        });
        position.variable.get_or_insert(variable);
    }
}
