//! A holding whose return is a multiple of a variable's return.

use adam_core::diagnostic::quote_text;
use adam_model::world::VariableId;

use super::{
    GridPoint, InstrumentCompiler, PricedPosition, PricingTerm, TermKey, WeightedTerm,
    interpolate_on_grid,
};

/// A beta is interpolated between the two nearest multiples of this.
const BETA_STEP: f64 = 0.25;

impl InstrumentCompiler<'_> {
    pub(super) fn resolve_price_variable(&self, name: &str) -> Result<VariableId, String> {
        let id = self
            .world
            .lookup_variable(name)
            .filter(|&id| self.world[id].initial != 0.0);
        id.ok_or_else(|| format!("the world has no price {}", quote_text(name)))
    }

    pub(super) fn compile_price(
        &mut self,
        variable: VariableId,
        beta: f64,
        is_single_term: bool,
    ) -> PricedPosition {
        let initial = self.world[variable].initial;
        let build_term = |beta| PricingTerm::Price {
            variable,
            initial,
            beta,
        };
        let intern_grid_term = |GridPoint { index, weight }| WeightedTerm {
            term: self.intern_term(
                TermKey::Price(variable, index),
                build_term(index as f64 * BETA_STEP),
            ),
            weight,
        };
        let weights: Vec<_> = interpolate_on_grid(beta, BETA_STEP)
            .map(intern_grid_term)
            .collect();
        if is_single_term && weights.len() > 1 {
            return PricedPosition::from_term(Some(variable), self.push_term(build_term(beta)));
        }
        PricedPosition {
            variable: Some(variable),
            weights,
            is_pooled: false,
        }
    }
}
