//! Tests a family of independence claims on one sample, controlling the family-wise error rate.

use adam_core::progress::{Cancelled, Progress};

use super::{
    NodeId,
    independence::{
        IndependenceClaim, IndependenceTestResult, SampleColumn, apply_holm_correction,
        test_independence,
    },
};

/// Family-wise error rate at which a claim is rejected; the conventional 5%.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub struct TestedClaim {
    pub claim: IndependenceClaim,
    /// `None` if the sample cannot test the claim.
    pub test: Option<IndependenceTestResult>,
    /// The p-value after the Holm correction over all testable claims.
    pub adjusted_p: Option<f64>,
}

impl TestedClaim {
    pub fn is_rejected(&self) -> bool {
        self.adjusted_p.is_some_and(|p| p < SIGNIFICANCE_LEVEL)
    }
}

/// Tests `claims` on `columns`, which are indexed by variable ID. Returns them in ascending order of
/// p-value, followed by the untestable ones.
pub fn test_claims(
    claims: Vec<IndependenceClaim>,
    columns: &[Option<SampleColumn>],
    progress: &dyn Progress,
) -> Result<Vec<TestedClaim>, Cancelled> {
    let fraction_per_claim = 1.0 / claims.len() as f64;
    let mut results = Vec::with_capacity(claims.len());
    for claim in claims {
        results.push(TestedClaim {
            test: test_claim(&claim, columns),
            claim,
            adjusted_p: None,
        });
        progress.report_progress(fraction_per_claim)?;
    }
    let get_sort_key = |result: &TestedClaim| result.test.map_or(f64::INFINITY, |test| test.p);
    results.sort_by(|a, b| get_sort_key(a).total_cmp(&get_sort_key(b)));
    let p_values: Vec<f64> = results
        .iter()
        .filter_map(|result| Some(result.test?.p))
        .collect();
    for (result, adjusted_p) in results.iter_mut().zip(apply_holm_correction(&p_values)) {
        result.adjusted_p = Some(adjusted_p);
    }
    Ok(results)
}

fn test_claim(
    claim: &IndependenceClaim,
    columns: &[Option<SampleColumn>],
) -> Option<IndependenceTestResult> {
    let get_column = |&id: &NodeId| columns.get(id)?.as_ref();
    let conditioning_columns: Vec<_> = claim
        .conditioning_set
        .iter()
        .map(get_column)
        .collect::<Option<_>>()?;
    test_independence(
        get_column(&claim.x)?,
        get_column(&claim.y)?,
        &conditioning_columns,
    )
}
