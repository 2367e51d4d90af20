//! A command's result, as a front end receives it.

use std::fmt;

use adam_core::error::{Error, ExitStatus};
use adam_render::Block;

use crate::commands::CommandResult;

/// A typed result and its blocks, which are rendered on the job's thread.
pub struct CommandReply {
    pub result: CommandResult,
    pub blocks: Vec<Block>,
}

impl CommandReply {
    pub fn new(result: CommandResult) -> Self {
        Self {
            blocks: result.render_blocks(),
            result,
        }
    }

    pub fn to_json(&self) -> Result<serde_json::Value, Error> {
        serde_json::to_value(&self.result)
            .map_err(|cause| Error::from_cause("the result could not be written as JSON", cause))
    }

    pub fn get_exit_status(&self) -> ExitStatus {
        self.result.as_output().get_exit_status()
    }

    pub fn get_next_cursor(&self) -> Option<String> {
        self.result.as_output().get_next_cursor()
    }
}

impl fmt::Debug for CommandReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandReply")
            .field("blocks", &self.blocks)
            .finish_non_exhaustive()
    }
}
