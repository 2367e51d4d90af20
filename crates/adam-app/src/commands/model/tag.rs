//! `model tag`: tags runs as training datasets, which triggers retraining.

use adam_core::error::Error;
use adam_render::{Block, format::format_count};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    services::{
        risk_model::datasets::{TaggingOutcome, tag_runs},
        run_index::find_run,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct TagArgs {
    #[arg(value_name = "RUN", default_value = "last")]
    pub runs: Vec<String>,
}

pub(super) fn execute(context: &CommandContext, args: &TagArgs) -> Result<TaggingOutcome, Error> {
    let run_ids: Vec<_> = args
        .runs
        .iter()
        .map(|run| find_run(&context.engine.store, run))
        .collect::<Result<_, _>>()?;
    tag_runs(context, &run_ids)
}

pub(crate) fn render(outcome: &TaggingOutcome) -> Vec<Block> {
    let runs = format_count(outcome.added_count as u64, "run");
    let text = match &outcome.trained_version {
        _ if outcome.added_count == 0 => {
            "Every run is tagged already, so the model is not retrained.".to_owned()
        }
        Some(id) => format!(
            "Tagged {runs}, and trained {id}. `model show {id}` has its metrics, `redteam \
             SCENARIO` evaluates it, and `model approve {id}` or /review makes it current."
        ),
        None if outcome.trains_in_background => format!(
            "Tagged {runs}. A new version of the risk model is being trained, and will be \
             submitted for review."
        ),
        None => {
            format!("Tagged {runs}, but training produced no version. `audit` shows the reason.")
        }
    };
    vec![Block::new_text(text)]
}
