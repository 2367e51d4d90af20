//! The arguments of every `approve` and `reject` subcommand.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct DecisionArgs {
    /// The ID of the item under review, as `list` shows it
    #[arg(value_name = "ID")]
    pub id: String,
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// The hash of the reviewed content; required for a decision on code
    #[arg(long, value_name = "HASH")]
    pub hash: Option<String>,
}
