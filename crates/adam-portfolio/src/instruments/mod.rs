//! The instruments that a holding can be. Each file has one instrument's contract terms, and its
//! compilation to the [`PricingTerm`]s that holdings share.

pub(crate) mod bond;
mod currency;
mod equity;
mod linear;
mod option;
mod pricing_term;

use std::collections::HashMap;

use adam_model::world::{VariableId, World};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use self::bond::YieldTerm;
pub(crate) use self::pricing_term::{PricingTerm, VariableChange, compute_weighted_loss};
pub use self::{
    bond::CreditClass, equity::EquitySpec, option::OptionContract, pricing_term::WeightedTerm,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Instrument {
    Cash,
    /// Worth `value · x[t] / x[0]` at a beta of one.
    #[serde(rename = "follows")]
    Linear {
        variable: String,
        beta: f64,
    },
    Equity(EquitySpec),
    Bond {
        duration: f64,
        convexity: f64,
        credit: CreditClass,
    },
    Option {
        contract: OptionContract,
        underlying: Box<Instrument>,
    },
    /// An instrument that cannot be priced. It is excluded from every loss and listed next to it.
    #[serde(rename_all = "camelCase")]
    Unknown {
        reason: String,
        /// Whether its value or notional is also unknown, so that its loss is unbounded.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_size_unknown: bool,
    },
}

/// How one holding is priced.
#[derive(Clone, Debug, Default)]
pub struct PricedPosition {
    /// The holding's primary risk factor. Cash has none.
    pub variable: Option<VariableId>,
    /// Whether its idiosyncratic risk is pooled, and so excluded from
    /// [`PricedPosition::compute_mean_loss`].
    pub is_pooled: bool,
    weights: Vec<WeightedTerm>,
}

impl PricedPosition {
    /// Builds a position of one unit of `term`.
    fn from_term(variable: Option<VariableId>, term: usize) -> Self {
        Self {
            variable,
            is_pooled: false,
            weights: vec![WeightedTerm { term, weight: 1.0 }],
        }
    }

    /// Returns the mean loss, given each term's mean.
    pub fn compute_mean_loss(&self, means: &[f64]) -> f64 {
        compute_weighted_loss(&self.weights, means)
    }

    /// Returns the terms whose weighted sum is the gain.
    pub fn get_weights(&self) -> &[WeightedTerm] {
        &self.weights
    }

    pub(crate) fn into_scaled(mut self, amount: f64) -> Self {
        self.weights
            .iter_mut()
            .for_each(|entry| entry.weight *= amount);
        self
    }
}

/// Identifies a term that holdings share.
#[derive(PartialEq, Eq, Hash)]
enum TermKey {
    Price(VariableId, i64),
    Inverse(VariableId),
    Discount(usize),
    Convexity(usize),
    Company(usize, usize),
    Vix,
    Product(usize, usize),
}

/// Compiles instruments to one list of terms.
pub(crate) struct InstrumentCompiler<'a> {
    world: &'a World,
    /// The issuers whose idiosyncratic risk has a term of its own.
    companies: &'a IndexSet<String>,
    terms: Vec<PricingTerm>,
    term_indices: HashMap<TermKey, usize>,
    /// By credit class and index on the duration grid.
    yields: HashMap<(CreditClass, i64), YieldTerm>,
}

impl<'a> InstrumentCompiler<'a> {
    pub fn new(world: &'a World, companies: &'a IndexSet<String>) -> Self {
        Self {
            world,
            companies,
            terms: Vec::new(),
            term_indices: HashMap::new(),
            yields: HashMap::new(),
        }
    }

    pub fn into_terms(self) -> Vec<PricingTerm> {
        self.terms
    }

    /// Compiles the gain on one unit. `is_single_term` forces exactly one term, as an option's
    /// underlying requires.
    pub fn compile_instrument(
        &mut self,
        instrument: &Instrument,
        is_single_term: bool,
    ) -> Result<PricedPosition, String> {
        match instrument {
            Instrument::Cash if is_single_term => {
                Err("an option on cash cannot be priced".to_owned())
            }
            Instrument::Cash => Ok(PricedPosition::default()),
            Instrument::Linear { variable, beta } => Ok(self.compile_price(
                self.resolve_price_variable(variable)?,
                *beta,
                is_single_term,
            )),
            Instrument::Equity(equity) => self.compile_equity(equity, is_single_term),
            &Instrument::Bond {
                duration, credit, ..
            } if is_single_term => self.compile_zero_coupon_bond(duration, credit),
            &Instrument::Bond {
                duration,
                convexity,
                credit,
            } => self.compile_bond(duration, convexity, credit),
            Instrument::Option {
                contract,
                underlying,
            } => self.compile_option(contract, underlying),
            Instrument::Unknown { reason, .. } => Err(reason.clone()),
        }
    }

    fn push_term(&mut self, term: PricingTerm) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    fn intern_term(&mut self, key: TermKey, term: PricingTerm) -> usize {
        if let Some(&index) = self.term_indices.get(&key) {
            return index;
        }
        let index = self.push_term(term);
        *self.term_indices.entry(key).or_insert(index)
    }
}

/// A multiple of a grid's step, and its weight in a linear interpolation.
struct GridPoint {
    index: i64,
    weight: f64,
}

/// Returns the grid points on either side of `value`.
fn interpolate_on_grid(value: f64, step: f64) -> impl Iterator<Item = GridPoint> {
    let lower = (value / step).floor() as i64;
    let fraction = (value / step).rem_euclid(1.0);
    [
        GridPoint {
            index: lower,
            weight: 1.0 - fraction,
        },
        GridPoint {
            index: lower + 1,
            weight: fraction,
        },
    ]
    .into_iter()
    .filter(|point| point.weight > 0.0)
}
