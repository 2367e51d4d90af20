//! The agent lifecycle, from a recorded failure to a deployed agent. Each arrow is an event in a
//! persistent queue, handled once by whichever process holds the queue's lock.
//!
//! ```text
//! failures → monitor → gap → Forge → proposal → review → Alchemist → (review) → deployment
//! ```

mod access;
pub mod agent_directory;
pub(crate) mod build;
pub(crate) mod call;
pub(crate) mod decision;
pub(crate) mod delegation;
pub(crate) mod deployment;
pub(crate) mod monitor;
pub(crate) mod proposal_generation;
pub mod queue;
pub mod records;
pub(crate) mod samples;
pub mod visible_proposal;
