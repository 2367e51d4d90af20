//! Launches the user's external editor.

use std::{env, path::Path, process::Command};

/// Opens `file` in `$VISUAL` or `$EDITOR` and waits for it to exit. As in git, the variable is a
/// shell command and `file` is its argument.
pub fn edit_file(file: &Path) -> Result<(), String> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|editor| !editor.is_empty()))
        .unwrap_or("vi".to_owned());
    match Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file)
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{editor} failed with {status}")),
        Err(cause) => Err(format!("{editor} could not be started: {cause}")),
    }
}
