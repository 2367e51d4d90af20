//! Renders domain results as blocks.

pub mod cell;
pub mod graph;
pub mod incident;
pub mod loss_explanation;
pub mod proposal;
pub mod regimes;
pub mod report;
pub mod run;
