//! Causal models, the simulated world, scenarios and market history.

pub mod causal;
pub mod expression;
pub mod history;
pub mod scenario;
pub mod sensitivity;
pub mod world;
