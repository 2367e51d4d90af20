//! The interface that every command implements, and the one path by which commands execute.

mod authorization;
mod page;
mod parser;
mod reply;
mod table;
mod traits;

use adam_core::error::Error;

pub(crate) use self::{authorization::authorize_command, table::define_commands};
pub use self::{
    authorization::authorize_unattended_command,
    page::Page,
    parser::ignore_value_case,
    reply::CommandReply,
    traits::{CommandArgs, CommandEffect, CommandOutput},
};
use crate::{
    commands::{Command, CommandResult},
    context::CommandContext,
    options::CountOrAll,
    services::{option_check::check_options, output_check::check_outputs, tokens::require_role},
};

/// Checks the caller's role, the options and the output paths, and then executes `command`.
pub(crate) fn dispatch_command(
    context: &CommandContext,
    command: Command,
) -> Result<CommandResult, Error> {
    let args = command.as_args();
    require_role(&context.engine, args.get_required_role())?;
    check_options(&context.engine.workspace, args)?;
    check_outputs(&context.engine, args, Command::parse_input_files)?;
    command.execute_unchecked(context)
}

impl Command {
    /// Makes a list command return every item unless `--limit` is set, for scripts that do not
    /// paginate.
    pub fn remove_default_page_limit(&mut self) {
        if let Some(page) = self.as_args_mut().get_page_mut() {
            page.limit.get_or_insert(CountOrAll::ALL);
        }
    }
}
