//! Labels for VaR and ES that are conditional on a scenario, which must not be read as ordinary VaR.

use jiff::civil::DateTime;

use super::{Block, format::format_date};

/// Column titles, for a table that has each row's date and is followed by [`render_table_note`].
pub const VAR_95_TITLE: &str = "Stressed\nVaR 95%";
pub const VAR_99_TITLE: &str = "Stressed\nVaR 99%";
pub const ES_99_TITLE: &str = "Stressed\nES 99%";

/// Returns `stressed VaR (99%, at 3 Jan 2026)`, where `measure` is `VaR` or `ES`.
pub fn format_label(measure: &str, datetime: DateTime) -> String {
    format!("stressed {measure} (99%, at {})", format_date(datetime))
}

/// States what a table's stressed figures are conditional on, such as a scenario's name.
pub fn render_table_note(scenario: &str) -> Block {
    Block::new_dim_text(format!(
        "Stressed VaR and ES are under {scenario}, at the date shown. They are not ordinary VaR \
         and ES."
    ))
}
