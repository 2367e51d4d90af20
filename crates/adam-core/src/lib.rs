//! Diagnostics, limits, names, dates and numeric primitives that every other crate uses.

pub mod diagnostic;
pub mod digest;
pub mod disk_hints;
pub mod error;
pub mod graph;
pub mod limits;
pub mod linear_algebra;
pub mod media;
pub mod names;
pub mod number;
pub mod progress;
pub mod read_options;
pub mod simd;
pub mod statistics;
pub mod time;
pub mod time_series;
