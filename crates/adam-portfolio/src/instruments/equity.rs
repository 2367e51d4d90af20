//! A stock or an equity fund, which follows its sector or the broad market.

use serde::{Deserialize, Serialize};

use super::{Instrument, InstrumentCompiler, PricedPosition, PricingTerm, TermKey, WeightedTerm};
use crate::market;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct EquitySpec {
    /// The beta to the broad market. Without one, the holding tracks its sector, or else the
    /// market.
    pub beta: Option<f64>,
    pub sector: Option<String>,
    /// The issuing company, which adds idiosyncratic risk. A fund has none.
    pub issuer: Option<String>,
}

impl Instrument {
    /// Returns the issuing company, if this is a single stock.
    pub(crate) fn get_issuer(&self) -> Option<&String> {
        match self {
            Self::Equity(equity) => equity.issuer.as_ref(),
            _ => None,
        }
    }
}

impl InstrumentCompiler<'_> {
    pub(super) fn compile_equity(
        &mut self,
        equity: &EquitySpec,
        is_single_term: bool,
    ) -> Result<PricedPosition, String> {
        let EquitySpec {
            beta,
            sector,
            issuer,
        } = equity;
        let sector = sector
            .as_ref()
            .filter(|_| beta.is_none())
            .and_then(|sector| market::find_sector_variable(self.world, sector));
        let variable =
            sector.map_or_else(|| self.resolve_price_variable(market::EQUITY_INDEX), Ok)?;
        let company = issuer
            .as_ref()
            .and_then(|issuer| self.companies.get_index_of(issuer));
        let mut position = self.compile_price(
            variable,
            beta.unwrap_or(1.0),
            is_single_term || company.is_some(),
        );
        if let (Some(score), [WeightedTerm { term: market, .. }]) =
            (company, &mut position.weights[..])
        {
            let term = PricingTerm::Company {
                market: *market,
                score,
            };
            *market = self.intern_term(TermKey::Company(*market, score), term);
        }
        Ok(position)
    }
}
