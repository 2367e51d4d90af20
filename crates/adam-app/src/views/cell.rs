//! Formats values for the cells of list tables.

/// Characters shown in a table cell; a heuristic that keeps a row on one terminal line.
const MAX_CELL_CHARS: usize = 60;

/// Truncates `text` to [`MAX_CELL_CHARS`] characters and appends an ellipsis if it was longer.
pub(crate) fn truncate_cell(text: &str) -> String {
    text.char_indices()
        .nth(MAX_CELL_CHARS)
        .map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
