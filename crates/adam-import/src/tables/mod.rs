//! Readers for user-supplied tables, as exported by spreadsheets, brokers and data publishers.
//!
//! A file of any format is parsed into a [`Grid`] of cells. Layout detection separates the header
//! and data rows from titles and footers, and the data rows become a [`Table`] of dates and
//! numbers. For an [`EventTable`], which is long and has named columns, only the requested columns
//! are read.

mod column;
mod date_column;
mod dates;
mod delimited;
mod edges;
mod events;
mod file;
mod grid;
mod header;
mod holdings;
mod layout;
mod limit_cells;
mod numbers;
mod parquet;
#[cfg(test)]
mod pricing_tests;
mod quoting;
mod record_reader;
mod schema_inference;
mod selection;
mod series;
mod stream;
mod table;
mod translator;
mod workbook;

pub use column::NumericValues;
pub use edges::read_edges;
pub use events::{EventTable, read_date};
pub use file::{is_possible_workbook, is_table};
pub use grid::{Grid, GridRow};
pub use holdings::{HoldingsPurpose, HoldingsTable};
pub use limit_cells::LimitReader;
pub use schema_inference::{infer_schema, read_schema};
pub use series::read_series;
pub use table::ParsedTable;
pub use translator::{NullTranslator, TableTranslator};
