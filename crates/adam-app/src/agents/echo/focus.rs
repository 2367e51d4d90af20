//! The holding or variable that an analysis focuses on.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::{self, normalize_name},
};
use adam_model::world::World;
use adam_portfolio::{Exposure, Portfolio};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct AnalysisFocus {
    /// None for cash.
    pub variable: Option<String>,
    pub holdings: Vec<String>,
}

impl AnalysisFocus {
    /// Resolves `name` to, in order of precedence: a holding with that name, a variable, or the
    /// only holding whose name contains it.
    pub fn from_name(name: &str, world: &World, portfolio: &Portfolio) -> Result<Self, Diagnostic> {
        let exposure = Exposure::new(portfolio, world);
        let priced: Vec<_> = portfolio
            .holdings
            .iter()
            .zip(exposure.get_positions())
            .collect();
        let normalized_name = normalize_name(name);
        let partial_matches: Vec<_> = priced
            .iter()
            .filter(|(holding, _)| {
                !normalized_name.is_empty()
                    && normalize_name(&holding.name).contains(&normalized_name)
            })
            .collect();
        let exact_match = partial_matches
            .iter()
            .find(|(holding, _)| normalize_name(&holding.name) == normalized_name);
        let (holding, pricing) = match (
            exact_match,
            world.lookup_variable(name),
            &partial_matches[..],
        ) {
            (None, Some(id), _) => {
                let holdings = priced
                    .iter()
                    .filter(|(_, pricing)| {
                        pricing
                            .as_ref()
                            .is_ok_and(|position| position.variable == Some(id))
                    })
                    .map(|(holding, _)| holding.name.clone());
                return Ok(Self {
                    variable: Some(world[id].name.clone()),
                    holdings: holdings.collect(),
                });
            }
            (Some(matched), ..) | (None, None, [matched]) => matched,
            _ => {
                let candidates = portfolio
                    .holdings
                    .iter()
                    .map(|holding| holding.name.as_str())
                    .chain(world.variables.iter().map(|v| v.label.as_str()));
                return Err(Diagnostic::new(format!(
                    "{} does not name exactly one holding or variable",
                    quote_text(name)
                ))
                .with_hint(names::suggest_name(name, candidates)));
            }
        };
        let position = pricing.as_ref().map_err(|reason| {
            Diagnostic::new(format!(
                "{} is not priced: {reason}",
                quote_text(&holding.name)
            ))
            .with_hint("Say what it is in a mapping file.")
        })?;
        let variable = position.variable.map(|id| world[id].name.clone());
        Ok(Self {
            variable,
            holdings: vec![holding.name.clone()],
        })
    }
}
