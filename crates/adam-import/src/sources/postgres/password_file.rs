//! libpq's password file, whose lines are `host:port:dbname:user:password`.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

#[derive(Clone, Copy)]
pub struct PasswordKey<'a> {
    pub host: &'a str,
    pub port: &'a str,
    pub dbname: &'a str,
    pub user: &'a str,
}

/// Returns the password on the first line that matches `key`. As in libpq, a file that is missing,
/// or that group or others can access, is ignored.
pub fn find_password(path: &Path, key: PasswordKey) -> Option<String> {
    let metadata = fs::metadata(path).ok()?;
    if !metadata.is_file() || metadata.mode() & 0o077 != 0 {
        return None;
    }
    let text = fs::read_to_string(path).ok()?;
    let mut lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|line| match_line(line, key))
}

fn match_line(mut line: &str, key: PasswordKey) -> Option<String> {
    for expected in [key.host, key.port, key.dbname, key.user] {
        match line.strip_prefix("*:") {
            Some(remainder) => line = remainder,
            None if take_field(&mut line) == expected => {}
            None => return None,
        }
    }
    Some(take_field(&mut line)).filter(|password| !password.is_empty())
}

/// Consumes a field and its colon. A backslash escapes the next character.
fn take_field(line: &mut &str) -> String {
    let mut characters = line.chars();
    let mut field = String::new();
    while let Some(character) = characters.next().filter(|&character| character != ':') {
        field.push(match character {
            '\\' => characters.next().unwrap_or(character),
            _ => character,
        });
    }
    *line = characters.as_str();
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_fields_literally_or_by_wildcard() {
        let key = PasswordKey {
            host: "::1",
            port: "5432",
            dbname: "shop",
            user: "ann",
        };
        let password = match_line(r"\:\:1:*:shop:ann:a\:b\\", key);
        assert_eq!(password.as_deref(), Some(r"a:b\"));
        for line in ["*:5433:*:*:secret", r"*:*:\*:ann:secret", "*:*:*"] {
            assert_eq!(match_line(line, key), None, "{line}");
        }
    }
}
