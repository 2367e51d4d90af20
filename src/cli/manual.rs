//! One man page with every command, from the command table.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

const TRAILING_SECTIONS: &str = r".SH ENVIRONMENT
.TP
.B ADAM_HOME
The workspace directory. By default it is adam in the platform's data directory.
.TP
.B ADAM_LLM_URL, ADAM_LLM_MODEL, ADAM_LLM_KEY
A language model, which is optional. Without these or config.toml, nothing is sent anywhere.
.TP
.B NO_COLOR
Turns colour off.
.SH EXIT STATUS
0 on success, 2 for invalid input, 3 if a loss limit was breached, and 1 for anything else.
";

type SectionRenderer = fn(&Man, &mut dyn Write) -> io::Result<()>;

pub fn render_man_page(program: Command) -> io::Result<String> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ];
    let mut page = render_sections(&program, &sections)? + ".SH COMMANDS\n";
    for command in collect_commands(&program) {
        let local_command = command.clone().mut_args(|argument| {
            let is_global = argument.is_global_set() || argument.get_id() == "help";
            argument.hide(is_global)
        });
        page += &format!(".SS {}\n", command.get_bin_name().unwrap_or_default());
        let text = render_sections(
            &local_command,
            &[
                Man::render_description_section,
                Man::render_synopsis_section,
                Man::render_options_section,
            ],
        )?;
        page.extend(text.split_inclusive('\n').map(|line| {
            if line.starts_with(".SH") {
                ".PP\n"
            } else {
                line
            }
        }));
    }
    // Each section repeats the apostrophe definition; keep only the first.
    let (definitions, lines): (Vec<&str>, Vec<&str>) = page
        .split_inclusive('\n')
        .partition(|line| line.contains(".ds Aq"));
    Ok(definitions
        .into_iter()
        .take(2)
        .chain(lines)
        .chain([TRAILING_SECTIONS])
        .collect())
}

/// Returns the visible descendants of `parent` that can run without a subcommand.
fn collect_commands(parent: &Command) -> Vec<&Command> {
    let visible = parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    visible
        .flat_map(|command| {
            (!command.is_subcommand_required_set())
                .then_some(command)
                .into_iter()
                .chain(collect_commands(command))
        })
        .collect()
}

fn render_sections(command: &Command, sections: &[SectionRenderer]) -> io::Result<String> {
    let man = Man::new(command.clone());
    let mut text = Vec::new();
    sections
        .iter()
        .try_for_each(|section| section(&man, &mut text))?;
    String::from_utf8(text).map_err(io::Error::other)
}
