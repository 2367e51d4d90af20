//! The Monte Carlo simulator, and the risk analyses that are built on it.

pub mod attribution;
pub mod backtest;
pub mod calibration;
pub mod hedging;
pub mod regimes;
pub mod results;
pub mod reverse_explanation;
pub mod risk;
pub mod wsm;
