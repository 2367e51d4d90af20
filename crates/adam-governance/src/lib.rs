//! Agent proposals, their lifecycle and the audit log.

pub mod audit;
pub mod proposal;
