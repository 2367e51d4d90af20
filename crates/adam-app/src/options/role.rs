//! The arguments of the commands on tokens and the audit log.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each role includes the permissions of the preceding ones.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    ValueEnum,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum TokenRole {
    /// Reads
    Viewer,
    /// Also submits proposals, reports failures, and deploys and calls agents
    Agent,
    /// Also approves and rejects
    Reviewer,
}
