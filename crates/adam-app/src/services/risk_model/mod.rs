//! The risk model's lifecycle: datasets are tagged, and a version is trained on them, evaluated by
//! the red team, and approved.

pub mod datasets;
pub mod evaluations;
pub mod promotion;
pub mod registry;
pub mod training;
