//! A portfolio compiled to weights on shared pricing terms, so that simulation cost is nearly
//! independent of the number of holdings.

use std::collections::BTreeMap;

use adam_model::world::{VariableId, World};
use indexmap::IndexSet;

use crate::{
    Holding, Instrument, Portfolio, PricedPosition, WeightedTerm,
    instruments::{InstrumentCompiler, PricingTerm, compute_weighted_loss},
};

#[derive(Clone, Debug, Default)]
pub struct Exposure {
    pub(super) terms: Vec<PricingTerm>,
    pub(super) term_weights: TermWeights,
    /// The companies that options are held on, whose shares must move with those options.
    pub(super) companies: IndexSet<String>,
    positions: Vec<Result<PricedPosition, String>>,
}

/// One portfolio's weight on each term.
#[derive(Clone, Debug, Default)]
pub struct TermWeights {
    pub(super) weights: Vec<WeightedTerm>,
    pub(super) pool: SpecificRiskPool,
}

impl TermWeights {
    /// Returns the mean loss, given each term's mean. The pool's idiosyncratic return has mean
    /// zero.
    pub fn compute_mean_loss(&self, means: &[f64]) -> f64 {
        compute_weighted_loss(&self.weights, means)
    }

    /// Returns the sum of the absolute weights, a scale for the losses.
    pub fn compute_gross_weight(&self) -> f64 {
        self.weights.iter().map(|entry| entry.weight.abs()).sum()
    }
}

/// The idiosyncratic risks of all stocks without a term of their own, modelled as one company.
#[derive(Clone, Debug, Default)]
pub(super) struct SpecificRiskPool {
    /// The gross amount on each term, negative if the pool is mostly short.
    pub weights: Vec<WeightedTerm>,
    /// √Σv² / Σ|v|, which is 1 for one company and shrinks with more.
    pub concentration: f64,
}

impl Exposure {
    pub fn new(portfolio: &Portfolio, world: &World) -> Self {
        let holdings = &portfolio.holdings;
        let companies: IndexSet<String> = holdings
            .iter()
            .filter_map(|holding| match &holding.instrument {
                Instrument::Option { underlying, .. } => underlying.get_issuer().cloned(),
                _ => None,
            })
            .collect();
        let mut compiler = InstrumentCompiler::new(world, &companies);
        let mut pooled_weights = BTreeMap::<&str, Vec<WeightedTerm>>::new();
        let mut positions = Vec::with_capacity(holdings.len());
        for holding in holdings {
            let pool = (holding.instrument.get_issuer())
                .filter(|&issuer| !companies.contains(issuer))
                .map(|issuer| pooled_weights.entry(issuer).or_default());
            positions.push(compile_holding(&mut compiler, holding, pool));
        }
        pooled_weights.retain(|_, weights| !weights.is_empty());
        let weights = positions
            .iter()
            .flatten()
            .flat_map(PricedPosition::get_weights);
        Self {
            terms: compiler.into_terms(),
            term_weights: TermWeights {
                weights: sum_weights_by_term(weights.copied()),
                pool: SpecificRiskPool::new(&pooled_weights),
            },
            companies,
            positions,
        }
    }

    /// Returns, for each holding, its pricing or the reason that it cannot be priced.
    pub fn get_positions(&self) -> &[Result<PricedPosition, String>] {
        &self.positions
    }

    /// Whether any holding depends on a variable.
    pub fn has_risk(&self) -> bool {
        self.positions
            .iter()
            .flatten()
            .any(|position| position.variable.is_some())
    }

    /// Iterates over the variables that the loss depends on, possibly with duplicates.
    pub fn iter_variables(&self) -> impl Iterator<Item = VariableId> {
        self.terms.iter().flat_map(|term| match term {
            PricingTerm::Price { variable, .. } | PricingTerm::Inverse { variable, .. } => {
                vec![*variable]
            }
            PricingTerm::Change(parts) => parts.iter().map(|part| part.variable).collect(),
            _ => Vec::new(),
        })
    }

    pub fn get_term_count(&self) -> usize {
        self.terms.len()
    }

    /// Returns the weights of the whole portfolio.
    pub fn get_term_weights(&self) -> &TermWeights {
        &self.term_weights
    }

    /// Iterates over the names of the idiosyncratic risks. The last, with an empty name, is the
    /// pool.
    pub(super) fn iter_specific_risks(&self) -> impl Iterator<Item = &str> {
        self.companies.iter().map(String::as_str).chain([""])
    }
}

/// Compiles `holding`, and adds its weights in its own currency to `pool`, if there is one.
fn compile_holding(
    compiler: &mut InstrumentCompiler,
    holding: &Holding,
    pool: Option<&mut Vec<WeightedTerm>>,
) -> Result<PricedPosition, String> {
    let currency_quote = holding
        .currency
        .as_ref()
        .map(|code| compiler.resolve_currency(code))
        .transpose()?;
    let amount = match &holding.instrument {
        Instrument::Option { contract, .. } => contract.units,
        _ => holding.exposure,
    };
    let mut position = compiler
        .compile_instrument(&holding.instrument, false)?
        .into_scaled(amount);
    if let Some(pool) = pool {
        position.is_pooled = true;
        pool.extend(position.get_weights());
    }
    if let Some(quote) = currency_quote {
        compiler.add_currency_risk(&mut position, quote, holding.value);
    }
    Ok(position)
}

/// Sums the weights of each term, sorted by term index.
fn sum_weights_by_term(weights: impl Iterator<Item = WeightedTerm>) -> Vec<WeightedTerm> {
    let mut sums = BTreeMap::new();
    weights.for_each(|entry| *sums.entry(entry.term).or_default() += entry.weight);
    sums.into_iter()
        .map(|(term, weight)| WeightedTerm { term, weight })
        .collect()
}

impl SpecificRiskPool {
    fn new(weights_by_company: &BTreeMap<&str, Vec<WeightedTerm>>) -> Self {
        let net_values: Vec<f64> = weights_by_company
            .values()
            .map(|weights| weights.iter().map(|entry| entry.weight).sum())
            .collect();
        let sum_transformed =
            |transform: fn(f64) -> f64| net_values.iter().map(|&net| transform(net)).sum::<f64>();
        let gross = sum_transformed(f64::abs);
        let direction = sum_transformed(|net| net * net.abs()).signum();
        let oriented = weights_by_company
            .values()
            .zip(&net_values)
            .filter(|&(_, &net)| net != 0.0);
        let oriented = oriented.flat_map(|(weights, net)| {
            weights
                .iter()
                .map(move |&WeightedTerm { term, weight }| WeightedTerm {
                    term,
                    weight: direction * net.signum() * weight,
                })
        });
        Self {
            weights: sum_weights_by_term(oriented),
            concentration: sum_transformed(|net| net * net).sqrt() / gross.max(f64::MIN_POSITIVE),
        }
    }
}
