//! What a command declares about its arguments and its output.

use adam_core::{diagnostic::Diagnostic, error::ExitStatus, read_options::ReadOptions};
use adam_storage::workspace::Workspace;

use crate::{
    options::{PageOptions, TokenRole},
    services::{option_check::TableInputs, output_check::FileUsage},
};

/// The side effects that a command may have, in increasing order of privilege.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandEffect {
    Read,
    Simulate,
    Change,
    /// Requires a human user.
    Approve,
}

impl CommandEffect {
    /// Returns the minimum token role for a command with this effect that sets no role of its own.
    pub fn get_default_role(self) -> TokenRole {
        match self {
            Self::Read => TokenRole::Viewer,
            _ => TokenRole::Reviewer,
        }
    }
}

/// The properties of a command that are checked before it executes.
pub trait CommandArgs {
    fn get_effect(&self) -> CommandEffect;

    /// Returns the minimum token role that may execute the command.
    fn get_required_role(&self) -> TokenRole {
        self.get_effect().get_default_role()
    }

    /// Returns whether the command needs only its input files, so that it can run without a
    /// workspace.
    fn is_standalone(&self) -> bool {
        false
    }

    /// Rejects options that have no effect given the values of other options.
    fn validate_options(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Returns `--dates`, `--decimal` and `--sheet`, if they are to be checked against
    /// [`CommandArgs::list_table_inputs`].
    fn get_read_options(&self) -> Option<&ReadOptions> {
        None
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        TableInputs::default()
    }

    /// Returns the files that the command writes, and the inputs that those must not overwrite.
    fn get_file_usage(&self) -> FileUsage<'_> {
        FileUsage::default()
    }

    /// Returns the pagination options, if the command lists numbered items.
    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        None
    }
}

/// What a front end needs to know about an output besides its JSON and its blocks.
pub trait CommandOutput {
    fn get_exit_status(&self) -> ExitStatus {
        ExitStatus::Success
    }

    /// If the output is a truncated list, returns the `--before` value of its next page.
    fn get_next_cursor(&self) -> Option<String> {
        None
    }
}
