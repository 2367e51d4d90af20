//! Readers for CSV, Parquet and spreadsheet files, and for PostgreSQL.

pub mod encoding;
pub mod files;
pub mod network;
pub mod sources;
pub mod tables;
