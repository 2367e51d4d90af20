//! The pricing terms that instruments compile to, and that holdings share.

use adam_model::world::VariableId;

use super::option::OptionPricer;

/// A gain for each unit held, which is zero at the start. A `usize` is the index of an earlier
/// term.
#[derive(Clone, Debug)]
pub(crate) enum PricingTerm {
    /// β·(x / x₀ − 1), and never less than −1 unless β is 1.
    Price {
        variable: VariableId,
        initial: f64,
        beta: f64,
    },
    /// x₀ / x − 1
    Inverse {
        variable: VariableId,
        initial: f64,
    },
    /// Σ weight·(x − x₀)
    Change(Vec<VariableChange>),
    /// e^(−D·Δy) − 1, the return of a single payment with duration D.
    Discount {
        change: usize,
        duration: f64,
    },
    /// e^(−D·Δy)·Δy², which carries the convexity due to the dispersion of payments over time.
    Convexity {
        change: usize,
        discount: usize,
    },
    /// A stock's return including its idiosyncratic shock: (1 + r)·e^(s·z − s²/2) − 1.
    Company {
        market: usize,
        score: usize,
    },
    /// The change in an option's price.
    Option {
        pricer: OptionPricer,
        start: f64,
        underlying: usize,
        vix: usize,
    },
    Product(usize, usize),
}

impl PricingTerm {
    /// Returns a copy whose term and company indices are mapped through `terms` and `companies`.
    pub(crate) fn remap_indices(&self, terms: &[usize], companies: &[usize]) -> Self {
        let mut remapped = self.clone();
        match &mut remapped {
            Self::Price { .. } | Self::Inverse { .. } | Self::Change(_) => {}
            Self::Discount { change, .. } => *change = terms[*change],
            Self::Company { market, score } => {
                *market = terms[*market];
                *score = companies[*score];
            }
            Self::Convexity {
                change: left,
                discount: right,
            }
            | Self::Option {
                underlying: left,
                vix: right,
                ..
            }
            | Self::Product(left, right) => {
                *left = terms[*left];
                *right = terms[*right];
            }
        }
        remapped
    }
}

/// `weight`·(x − `initial`), where x is `variable`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VariableChange {
    pub variable: VariableId,
    pub weight: f64,
    pub initial: f64,
}

/// An amount held of the term with index `term`.
#[derive(Clone, Copy, Debug)]
pub struct WeightedTerm {
    pub term: usize,
    pub weight: f64,
}

/// Returns the mean loss on `weights`, given each term's mean gain.
pub(crate) fn compute_weighted_loss(weights: &[WeightedTerm], means: &[f64]) -> f64 {
    0.0 - weights
        .iter()
        .map(|entry| entry.weight * means[entry.term])
        .sum::<f64>()
}
