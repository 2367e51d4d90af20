//! Saved profiles, each of which describes a table's columns and metrics.

use std::{fs, path::PathBuf};

use adam_core::{diagnostic::Diagnostic, error::Error, limits};
use adam_import::files::{expand_home, read_text};
use adam_investigation::subject::{InvestigationProfile, is_database, redact_passwords};
use adam_storage::workspace::{Workspace, parse_toml, write_atomically};

use crate::{intent_parser::ProfileMetrics, services::incidents::tables::is_run};

/// Prepares `profile` for storage by removing passwords and making file paths absolute.
pub(crate) fn normalize_profile(mut profile: InvestigationProfile) -> InvestigationProfile {
    for source in [&mut profile.table.source]
        .into_iter()
        .chain(
            profile
                .related
                .values_mut()
                .map(|related| &mut related.table.source),
        )
        .chain(&mut profile.graph)
    {
        let file = expand_home(&*source)
            .canonicalize()
            .ok()
            .filter(|path| path.is_file());
        *source = file.map_or_else(
            || redact_passwords(source),
            |path| path.display().to_string(),
        );
    }
    profile
}

pub(crate) fn get_profile_path(workspace: &Workspace, name: &str) -> PathBuf {
    workspace.get_root().join(format!("profiles/{name}.toml"))
}

pub(crate) fn list_profile_names(workspace: &Workspace) -> Vec<String> {
    let files = fs::read_dir(workspace.get_root().join("profiles"))
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<String> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
        .collect();
    names.sort();
    names
}

/// Loads the profile `name`. Relative paths are resolved against the profile's directory.
pub(crate) fn load_table_profile(
    workspace: &Workspace,
    name: &str,
) -> Result<InvestigationProfile, Diagnostic> {
    let path = get_profile_path(workspace, name);
    let mut profile: InvestigationProfile = parse_toml(
        &path.display().to_string(),
        &read_text(&path, limits::SETTINGS_BYTES)?,
    )?;
    for table in [&mut profile.table]
        .into_iter()
        .chain(
            profile
                .related
                .values_mut()
                .map(|related| &mut related.table),
        )
        .filter(|table| !is_database(&table.source) && !is_run(&table.source))
    {
        table.source = path
            .with_file_name("")
            .join(expand_home(&table.source))
            .display()
            .to_string();
    }
    Ok(profile)
}

/// Returns each readable profile's name and the names of its metrics.
pub(crate) fn list_metric_names(workspace: &Workspace) -> Vec<ProfileMetrics> {
    list_profile_names(workspace)
        .into_iter()
        .filter_map(|profile| {
            let metrics = load_table_profile(workspace, &profile).ok()?.metrics;
            Some(ProfileMetrics {
                profile,
                metrics: metrics.into_keys().collect(),
            })
        })
        .collect()
}

pub(crate) fn write_profile(
    workspace: &Workspace,
    name: &str,
    profile: &InvestigationProfile,
    should_replace: bool,
) -> Result<PathBuf, Error> {
    let path = get_profile_path(workspace, name);
    let text = toml::to_string(profile)
        .map_err(|cause| Error::from_cause("the profile could not be written", cause))?;
    write_atomically(&path, &text, should_replace).map(|()| path)
}
