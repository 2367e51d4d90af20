//! Limits on the number of results that graph queries find and display.

use adam_core::{diagnostic::Diagnostic, limits};
use adam_render::Block;

use crate::options::CountOrAll;

/// Maximum number of results in text output; a heuristic. JSON output has all of them.
pub(super) const MAX_DISPLAYED_RESULTS: usize = 40;

/// Returns the number of results that `--limit` requests.
pub(super) fn resolve_result_limit(
    limit: Option<CountOrAll>,
    default_limit: usize,
) -> Result<usize, Diagnostic> {
    let max_count = match limit {
        None => default_limit as u64,
        Some(CountOrAll::ALL) => limits::LISTED_RESULTS.max,
        Some(CountOrAll(count)) => count,
    };
    limits::LISTED_RESULTS.check_amount(max_count)?;
    Ok(max_count as usize)
}

pub(super) fn render_truncation_note(result_count: usize) -> Option<Block> {
    Block::new_truncation_note(MAX_DISPLAYED_RESULTS, result_count, "results")
}
