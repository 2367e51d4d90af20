//! Limits that bound a document's size for any input. They are heuristics, set above what ordinary
//! input reaches.

pub const MAX_NAME_CHARS: usize = 200;
pub const MAX_CELL_CHARS: usize = 500;
pub const MAX_PARAGRAPH_CHARS: usize = 10_000;
pub const MAX_TABLE_ROWS: usize = 600;

pub fn truncate_text(text: &mut String, max_chars: usize) {
    if let Some((end, _)) = text.char_indices().nth(max_chars) {
        text.replace_range(end.., "…");
    }
}
