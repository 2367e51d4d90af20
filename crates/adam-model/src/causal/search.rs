//! Exact and fuzzy lookup of a model's variables.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names,
};

use super::{CausalModel, NodeId};

impl CausalModel {
    /// Returns the variable with exactly this name.
    pub fn find_by_exact_name(&self, name: &str) -> Option<NodeId> {
        self.variables
            .binary_search_by(|v| v.name.as_str().cmp(name))
            .ok()
    }

    /// Returns the unique variable with this name, label or alias, ignoring case.
    pub fn resolve_variable(&self, name: &str) -> Result<NodeId, Diagnostic> {
        if let Some(id) = self.find_by_exact_name(name) {
            return Ok(id);
        }
        let normalized = names::normalize_name(name);
        let matches = self
            .normalized_names
            .iter()
            .filter(|(candidate, _)| *candidate == normalized);
        let mut ids: Vec<NodeId> = matches.map(|&(_, id)| id).collect();
        ids.dedup();
        match ids[..] {
            [id] => Ok(id),
            [] => {
                let closest_name = self
                    .search_variables(name)
                    .first()
                    .map_or(name, |&id| &self.variables[id].name);
                let candidates = self.variables.iter().map(|v| v.name.as_str());
                Err(
                    Diagnostic::new(format!("the model has no variable {}", quote_text(name)))
                        .with_hint(names::suggest_name(closest_name, candidates)),
                )
            }
            _ => Err(
                Diagnostic::new(format!("{} names more than one variable", quote_text(name)))
                    .with_hint(format!("Write {}.", self.get_names(&ids).join(" or "))),
            ),
        }
    }

    /// Returns the variables that match `query`, best first: those that contain it as a
    /// subsequence, or else the closest by edit distance.
    pub fn search_variables(&self, query: &str) -> Vec<NodeId> {
        let query = names::normalize_name(query);
        if query.is_empty() {
            return (0..self.variables.len()).collect();
        }
        let mut best_scores: Vec<Option<MatchScore>> = vec![None; self.variables.len()];
        for (candidate, id) in &self.normalized_names {
            best_scores[*id] = score_match(&query, candidate)
                .into_iter()
                .chain(best_scores[*id])
                .min();
        }
        let mut ranked: Vec<(MatchScore, NodeId)> = (best_scores.into_iter().zip(0..))
            .filter_map(|(score, id)| Some((score?, id)))
            .collect();
        ranked.sort_unstable();
        if ranked.is_empty() {
            let closest_name = names::find_closest_name(
                &query,
                self.normalized_names
                    .iter()
                    .map(|(candidate, _)| &**candidate),
            );
            let matches = self
                .normalized_names
                .iter()
                .find(|(candidate, _)| Some(&**candidate) == closest_name);
            return matches.map(|&(_, id)| id).into_iter().collect();
        }
        ranked.into_iter().map(|(_, id)| id).collect()
    }
}

/// Lower is better, comparing the fields in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MatchScore {
    /// The number of contiguous runs of matched characters.
    run_count: usize,
    is_non_prefix: bool,
    candidate_length: usize,
}

fn score_match(query: &str, candidate: &str) -> Option<MatchScore> {
    let mut run_count = 0;
    let mut rest = candidate;
    for c in query.chars() {
        let skipped = rest.find(c)?;
        run_count += usize::from(skipped > 0 || run_count == 0);
        rest = &rest[skipped + c.len_utf8()..];
    }
    let start = candidate.find(query);
    Some(MatchScore {
        run_count: start.map_or(run_count, |_| 1),
        is_non_prefix: start != Some(0),
        candidate_length: candidate.len(),
    })
}
