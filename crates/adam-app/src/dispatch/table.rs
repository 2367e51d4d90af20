//! The macro that expands the command table.

/// Defines `Command`, `CommandResult` and the dispatch between them from rows of the form
/// `Variant(module: Args -> Output)`. A row's doc comment is the command's summary in the help.
macro_rules! define_commands {
    ($($(#[$attribute:meta])* $name:ident($module:ident: $args:ident -> $output:ident),)*) => {
        #[derive(
            Clone, Debug, PartialEq,
            clap::Subcommand, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
        )]
        #[serde(tag = "command", rename_all = "camelCase")]
        pub enum Command {
            $($(#[$attribute])* $name(Box<$module::$args>),)*
        }

        /// The output of any command. It serializes as that output alone.
        #[derive(serde::Serialize, schemars::JsonSchema)]
        #[serde(untagged)]
        pub enum CommandResult {
            $($name(Box<$module::$output>),)*
        }

        $(impl From<$module::$args> for Command {
            fn from(args: $module::$args) -> Self {
                Self::$name(Box::new(args))
            }
        })*

        impl Command {
            pub fn as_args(&self) -> &dyn $crate::dispatch::CommandArgs {
                match self {
                    $(Self::$name(args) => &**args,)*
                }
            }

            pub fn as_args_mut(&mut self) -> &mut dyn $crate::dispatch::CommandArgs {
                match self {
                    $(Self::$name(args) => &mut **args,)*
                }
            }

            /// Calls the handler without the checks that `dispatch_command` applies.
            pub(crate) fn execute_unchecked(
                self,
                context: &$crate::context::CommandContext,
            ) -> Result<CommandResult, adam_core::error::Error> {
                Ok(match self {
                    $(Self::$name(args) => {
                        CommandResult::$name(Box::new($module::execute(context, *args)?))
                    })*
                })
            }
        }

        impl CommandResult {
            pub fn as_output(&self) -> &dyn $crate::dispatch::CommandOutput {
                match self {
                    $(Self::$name(output) => &**output,)*
                }
            }

            pub fn render_blocks(&self) -> Vec<adam_render::Block> {
                match self {
                    $(Self::$name(output) => $module::render(output),)*
                }
            }
        }
    };
}

pub(crate) use define_commands;
