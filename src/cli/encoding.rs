//! Rejects non-UTF-8 arguments and environment values at startup, because paths and settings are
//! stored as text.

use std::env;

use adam_core::diagnostic::Diagnostic;

pub fn check_arguments() -> Result<(), Diagnostic> {
    let mut arguments = env::args_os().enumerate().skip(1);
    match arguments.find(|(_, argument)| argument.to_str().is_none()) {
        Some((index, argument)) => Err(Diagnostic::new(format!(
            "argument {index} is not valid UTF-8: {}",
            argument.display()
        ))
        .with_hint("Type it in UTF-8; if it is a path, rename the file.")),
        None => Ok(()),
    }
}

/// Checks `HOME`, every `ADAM_*` variable and the working directory. No value is shown, since it
/// may be a key.
pub fn check_environment() -> Result<(), Diagnostic> {
    for (name, value) in env::vars_os() {
        let is_read = name == "HOME" || name.as_encoded_bytes().starts_with(b"ADAM_");
        if is_read && value.to_str().is_none() {
            let name = name.display();
            return Err(Diagnostic::new(format!(
                "the environment variable {name} is not valid UTF-8"
            ))
            .with_hint(format!("Set {name} to a UTF-8 value.")));
        }
    }
    match env::current_dir() {
        Ok(directory) if directory.to_str().is_none() => Err(Diagnostic::new(format!(
            "the working directory is not valid UTF-8: {}",
            directory.display()
        ))
        .with_hint("Rename it, or run Adam from another directory.")),
        _ => Ok(()),
    }
}
