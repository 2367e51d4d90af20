//! Multiple portfolios on one shared list of pricing terms, so that each term is evaluated once.

use std::collections::HashMap;

use super::{Exposure, TermWeights, WeightedTerm};

/// Each portfolio's losses are bit-identical to those from valuing it alone.
#[derive(Debug, Default)]
pub struct ExposureSet {
    /// All terms, with no weights.
    pub terms: Exposure,
    pub portfolio_weights: Vec<TermWeights>,
}

impl<'a> FromIterator<&'a Exposure> for ExposureSet {
    fn from_iter<I: IntoIterator<Item = &'a Exposure>>(exposures: I) -> Self {
        let mut shared = Exposure::default();
        let mut portfolio_weights = Vec::new();
        // Key on the `Debug` text: `f64` is not `Hash`, but its formatting round-trips exactly.
        let mut term_indices = HashMap::<String, usize>::new();
        for exposure in exposures {
            let intern_company = |company: &String| shared.companies.insert_full(company.clone()).0;
            let companies: Vec<usize> = exposure.companies.iter().map(intern_company).collect();
            let mut remapped_indices = Vec::new();
            for term in &exposure.terms {
                let term = term.remap_indices(&remapped_indices, &companies);
                remapped_indices.push(*term_indices.entry(format!("{term:?}")).or_insert_with(
                    || {
                        shared.terms.push(term);
                        shared.terms.len() - 1
                    },
                ));
            }
            let mut term_weights = exposure.term_weights.clone();
            for WeightedTerm { term, .. } in term_weights
                .weights
                .iter_mut()
                .chain(&mut term_weights.pool.weights)
            {
                *term = remapped_indices[*term];
            }
            portfolio_weights.push(term_weights);
        }
        Self {
            terms: shared,
            portfolio_weights,
        }
    }
}
