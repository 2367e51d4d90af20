//! Parses a command from its words.

use clap::Subcommand;

use crate::{commands::Command, options::InputFile};

impl Command {
    /// Parses a command from its words, the first of which is its name.
    pub fn from_words(words: &[String]) -> Result<Self, clap::Error> {
        clap::FromArgMatches::from_arg_matches(&Self::build_parser().try_get_matches_from(words)?)
    }

    /// Returns the input files that the command line `words` names.
    pub fn parse_input_files(words: &[String]) -> Result<Vec<InputFile>, clap::Error> {
        let matches = Self::build_parser().try_get_matches_from(words)?;
        let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
        let files = levels.flat_map(|level| {
            level
                .ids()
                .filter_map(|id| level.try_get_many::<InputFile>(id.as_str()).ok().flatten())
        });
        Ok(files.flatten().cloned().collect())
    }

    /// Builds the multicall clap parser: the first argument is the command name, not the program
    /// name.
    pub fn build_parser() -> clap::Command {
        ignore_value_case(Self::augment_subcommands(
            clap::Command::new("adam")
                .multicall(true)
                .disable_help_subcommand(true),
        ))
    }
}

/// Makes every enumerated value of `command` and of its subcommands match in any letter case.
pub fn ignore_value_case(command: clap::Command) -> clap::Command {
    command
        .mut_args(|argument| {
            let takes_values = argument.get_action().takes_values();
            argument.ignore_case(takes_values)
        })
        .mut_subcommands(ignore_value_case)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_clap_debug_assertions() {
        Command::build_parser().debug_assert();
    }
}
